#include "export/derive/custom.h"

#include <string.h>

#include "export/derive/derive.h"

static const char *without_default(tg_arena *arena, const char *op)
{
    return tg_ends_with(op, ".default") ? tg_string(arena, op, strrchr(op, '.') - op) : op;
}

const char *tg_custom_name(tg_arena *arena, const char *op)
{
    op = without_default(arena, op);
    const char *dot = strchr(op, '.');
    return dot ? tg_format(arena, "%.*s::%s", (int)(dot - op), op, dot + 1) : op;
}

const char *tg_custom_function_name(tg_arena *arena, const char *op)
{
    return tg_identifier(arena, without_default(arena, op));
}

/* A name without a library's in front could be that of any helper in the source. */
static bool has_source(tg_arena *arena, const tg_customs *customs, const char *op)
{
    return customs->functions.count && strchr(op, '.') &&
           tg_map_get(&customs->functions, tg_custom_function_name(arena, op));
}

bool tg_is_custom(tg_arena *arena, const tg_customs *customs, const tg_registry *registry,
                  const char *op)
{
    return has_source(arena, customs, op) ||
           (customs->allows_fallback && !tg_registry_knows(registry, op));
}

void tg_reject_unsupported(tg_builder *b, const char *model, tg_origins calls)
{
    tg_map counts = {.arena = b->arena};
    tg_origins firsts = {0};
    TG_EACH(call, calls) {
        if (!tg_map_get(&counts, (*call)->op)) {
            tg_map_put(&counts, (*call)->op, TG_NEW(b->arena, size_t, 1));
            TG_PUSH(b->arena, firsts, *call);
        }
        ++*(size_t *)tg_map_get(&counts, (*call)->op);
    }
    tg_text list = {.arena = b->arena};
    TG_EACH(first, firsts) {
        size_t count = *(size_t *)tg_map_get(&counts, (*first)->op);
        const char *place = tg_origin_text(b->arena, *first);
        const tg_frame *frame = tg_origin_frame(*first);
        tg_text_printf(&list, "\n  %s, %zu time%s%s%s", (*first)->op, count, count > 1 ? "s" : "",
                       !*place     ? ""
                       : count > 1 ? ", first at "
                                   : ", at ",
                       place);
        if (frame && frame->code)
            tg_text_printf(&list, "\n      %s", frame->code);
    }
    TG_EACH(first, firsts) {
        if (!tg_starts_with((*first)->op, "higher_order.")) {
            tg_text_printf(&list,
                           "\nfix: define %s in C and pass --op-source FILE.c, or leave it to the "
                           "host with --allow-fallback",
                           tg_custom_function_name(b->arena, (*first)->op));
            break;
        }
    }
    if (firsts.count)
        tg_reject(b, TG_UNSUPPORTED, "%s uses %zu op%s that tgexport does not support:%s", model,
                  firsts.count, firsts.count > 1 ? "s" : "", list.data);
}

typedef TG_LIST(tg_tensor *) tensors;

static bool is_listed(const tg_phrase *list, const char *name)
{
    TG_EACH(item, list->items)
        if (strcmp(item->text, name) == 0)
            return true;
    return false;
}

/* Goes through the tensors among the arguments, in order, and lists those that are written to. */
static void note_arguments(tg_builder *b, const tg_derivation *d, const tg_statement *statement,
                           const tg_phrase *phrase, tg_arg *arg, tensors *written)
{
    for (size_t i = 0; i < phrase->items.count; i++)
        note_arguments(b, d, statement, &phrase->items.items[i], &arg->items[i], written);
    tg_tensor *tensor = tg_tensor_named(d, phrase);
    if (!tensor)
        return;
    tensor->storage->is_shared |= statement->shares;
    if (!(arg->is_written = is_listed(&statement->written, phrase->text)))
        return;
    TG_EACH(other, *written)
        if ((*other)->storage == tensor->storage)
            tg_reject(b, TG_UNSUPPORTED, "it may write to two arguments that share their memory");
    TG_PUSH(b->arena, *written, tensor);
}

/* NULL for each size that only the call itself can tell. */
static tg_shape expected_shape(tg_builder *b, tg_derivation *d, const tg_variable *variable)
{
    if (!variable->is_tensor)
        tg_reject(b, TG_MALFORMED,
                  "each result of a custom op needs a type, as in `y: float32[n, ?k]`");
    tg_shape shape = {0};
    TG_EACH(phrase, variable->sizes.items) {
        tg_expr size = tg_size_if_known(b, d, phrase);
        if (size)
            tg_require(b, tg_expr_ge(b->s, size, tg_fixed(b, 0)), "to make a tensor");
        tg_shape_push(b, &shape, size);
    }
    return shape;
}

void tg_derive_custom(tg_builder *b, tg_derivation *d, const tg_statement *statement, tg_arg args)
{
    const char *op = statement->label;
    tensors written = {0};
    note_arguments(b, d, statement, &statement->value, &args, &written);
    tg_expect(b, written.count == statement->written.items.count,
              "only its own arguments after `writes`");
    tg_shape *shapes = TG_NEW(b->arena, tg_shape, statement->results.count);
    for (size_t i = 0; i < statement->results.count; i++)
        shapes[i] = expected_shape(b, d, &statement->results.items[i]);

    tg_callee callee = {has_source(b->arena, &d->trace->customs, op) ? TG_FROM_SOURCE
                                                                     : TG_FROM_HOST,
                        tg_custom_name(b->arena, op), tg_custom_function_name(b->arena, op)};
    tg_value node = tg_invoke(b, callee, args.items, args.count);
    for (size_t i = 0; i < statement->results.count; i++)
        tg_result_new(b, node, statement->results.items[i].dtype, shapes[i]);
    TG_EACH(tensor, written)
        tg_tensor_write(b, *tensor,
                        tg_result_new(b, node, (*tensor)->value->dtype, (*tensor)->value->shape));
    for (size_t i = 0; i < statement->results.count; i++)
        tg_define_result(b, d, &statement->results.items[i], node->results.items[i], NULL)
            ->tensor->storage->is_shared = statement->shares;
}

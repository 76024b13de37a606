/* Derives a call: of an op, of a custom op, or of a function of sizes. */
#include <string.h>

#include "export/derive/custom.h"
#include "export/derive/derive.h"
#include "symshape/parse.h"

static bool is_size_function(const char *name)
{
    return !tg_starts_with(name, "aten.") && tg_expr_has_function(name);
}

/* Such as max(a, b), where the arguments are numbers. NULL if it is an op. */
static tg_value call_on_numbers(tg_builder *b, const char *function, const tg_arg *args,
                                size_t count)
{
    tg_expr *numbers = TG_NEW(b->arena, tg_expr, count);
    if (!is_size_function(function))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        if (!args[i].value || !args[i].value->is_weak)
            return NULL;
        numbers[i] = args[i].value->as.scalar;
    }
    tg_expr e = tg_expr_apply(b->s, function, numbers, count);
    if (!e)
        tg_reject(b, TG_UNSUPPORTED, "it is not supported on these numbers");
    tg_require_defined(b, e);
    return strcmp(function, "bool") == 0 ? tg_truth_value(b, e) : tg_weak(b, e);
}

static bool is_shape_argument(const tg_call *call, const tg_arg *arg)
{
    return !call->makes_tensor &&
           (tg_starts_with(arg->name, "size") || strcmp(arg->name, "shape") == 0 ||
            strcmp(arg->name, "repeats") == 0);
}

static void note_literals(tg_builder *b, tg_derivation *d, const tg_call *call)
{
    TG_EACH(arg, call->args) {
        bool is_order =
            strcmp(arg->name, "ord") == 0 || strcmp(arg->name, "p") == 0; /* of a norm */
        if (arg->is_operand && arg->is_given && !is_order)
            TG_PUSH(b->arena, d->literals, {arg->name, arg->value, b->origin});
        for (size_t i = 0; i < arg->count && call->makes_tensor; i++)
            TG_PUSH(b->arena, d->literals, {arg->name, arg->items[i].value, b->origin});
        if (is_shape_argument(call, arg) && call->args.items[0].value && call->results.count == 1)
            TG_PUSH(b->arena, d->shapings,
                    {arg, call->args.items[0].value, call->results.items[0], b->origin});
    }
}

static const char *shapes_in(tg_arena *arena, const tg_arg *arg)
{
    if (arg->value)
        return arg->value->is_weak ? "" : tg_shape_text(arena, &arg->value->shape);
    tg_text text = {.arena = arena};
    for (size_t i = 0; i < arg->count; i++) {
        const char *shapes = shapes_in(arena, &arg->items[i]);
        tg_text_printf(&text, "%s%s", *shapes && text.length ? ", " : "", shapes);
    }
    return tg_text_string(&text);
}

static void begin_call(tg_builder *b, const char *op, const tg_arg *args)
{
    tg_origin *origin = TG_NEW(b->arena, tg_origin, 1);
    *origin = b->origin ? *b->origin : (tg_origin){.module = ""};
    origin->op = op;
    origin->operands = shapes_in(b->arena, args);
    b->origin = origin;
}

/* As in PyTorch, an `out` that is empty takes the result's shape. */
static void fit_out(tg_builder *b, tg_tensor *out, tg_value result)
{
    if (result->dtype != out->value->dtype)
        tg_reject(b, TG_UNSUPPORTED,
                  "an `out` of another dtype than the result's is not supported");
    if (tg_expr_is(tg_shape_count(b->s, &out->value->shape), 0) &&
        out->storage->depth == b->graph->regions.count)
        *out = *tg_tensor_new(b, result);
    if (result->shape.rank != out->value->shape.rank)
        tg_reject(b, TG_UNSUPPORTED, "an `out` of another rank than the result's is not supported");
    for (int axis = 0; axis < tg_rank(result); axis++)
        tg_require_equal(b, result->shape.sizes[axis], out->value->shape.sizes[axis],
                         "to write to `out`");
}

static bool decides_real_type(const tg_arg *arg)
{
    bool decides = arg->kind == TG_ARG_DTYPE ||
                   (arg->value && !arg->value->is_weak && !arg->value->is_literal &&
                    !tg_dtype_is_whole(arg->value->dtype));
    for (size_t i = 0; i < arg->count && !decides; i++)
        decides = decides_real_type(&arg->items[i]);
    return decides;
}

/* An archive does not name the default dtype. It shows in a real result that no argument explains.
 */
static tg_dtype default_real_for(tg_derivation *d, const tg_statement *statement,
                                 const tg_arg *args)
{
    const tg_variable *result = statement->results.items;
    if (decides_real_type(args))
        return TG_FLOAT32;
    if (d->trace->traced_by && result && result->is_tensor && !tg_dtype_is_whole(result->dtype))
        d->default_real = tg_dtype_real(result->dtype);
    return d->default_real;
}

static tg_statement with_results_named(tg_builder *b, const char *stem, tg_statement statement,
                                       size_t count)
{
    for (size_t i = 0; i < count; i++)
        TG_PUSH(b->arena, statement.results, {tg_result_name(b->arena, stem, i, count)});
    return statement;
}

const char *tg_result_name(tg_arena *arena, const char *stem, size_t index, size_t count)
{
    return count == 1 ? stem : tg_format(arena, "%s_%zu", stem, index);
}

static void call_op(tg_builder *b, tg_derivation *d, const tg_statement *statement, tg_arg args)
{
    const char *last = args.count ? args.items[args.count - 1].name : NULL;
    bool has_out = last && strcmp(last, "out") == 0;
    args.count -= has_out;
    tg_tensor *self = tg_tensor_named(d, has_out ? &statement->value.items.items[args.count]
                                                 : statement->value.items.items);
    begin_call(b, tg_registry_choose(b, d->registry, statement->label, args.items, args.count),
               &args);
    b->default_real = default_real_for(d, statement, &args);
    tg_call call = tg_call_op(b, d->registry, b->origin->op, args.items, args.count,
                              statement->results.items, statement->results.count);
    b->default_real = TG_FLOAT32;
    note_literals(b, d, &call);
    const tg_statement named =
        with_results_named(b, d->result_stem, *statement, d->result_stem ? call.results.count : 0);
    statement = &named;
    d->result_count = call.results.count;
    if (call.aliasing == TG_WRITES || has_out) {
        tg_expect(b, self && call.results.count == 1, "a tensor to write to");
        if (has_out)
            fit_out(b, self, call.results.items[0]);
        tg_tensor_write(b, self, call.results.items[0]);
        call.results.items[0] = tg_tensor_read(b, self);
    }
    bool aliases =
        has_out || (call.aliasing == TG_MAY_ALIAS ? statement->shares : call.aliasing != TG_COPIES);
    tg_expect_results(b, statement, call.results.count);
    for (size_t i = 0; i < statement->results.count; i++) {
        if (aliases && args.count &&
            i < args.items[0].count) /* each of a list has its own result */
            self = tg_tensor_named(d, &statement->value.items.items[0].items.items[i]);
        tg_define_result(b, d, &statement->results.items[i], call.results.items[i],
                         aliases ? self : NULL);
    }
}

void tg_derive_call(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    tg_arg args = tg_phrase_value(b, d, &statement->value);
    tg_value number = statement->results.count == 1
                          ? call_on_numbers(b, statement->label, args.items, args.count)
                          : NULL;
    if (number) {
        tg_define(b, d, statement->results.items[0].name, (tg_named){.number = number});
    } else if (tg_is_custom(b->arena, &d->trace->customs, d->registry, statement->label)) {
        begin_call(b, statement->label, &args);
        tg_derive_custom(b, d, statement, args);
    } else {
        call_op(b, d, statement, args);
    }
}

void tg_expect_known_ops(tg_builder *b, const tg_derivation *d)
{
    tg_origins unsupported = {0};
    TG_EACH(statement, d->trace->statements)
        if (statement->kind == TG_CALL && !tg_registry_knows(d->registry, statement->label) &&
            !is_size_function(statement->label) &&
            !tg_is_custom(b->arena, &d->trace->customs, d->registry, statement->label))
            TG_PUSH(b->arena, unsupported, statement->origin);
    tg_reject_unsupported(b, d->trace->name, unsupported);
}

/* Writes a step: the addresses of its buffers, and then its work. */
#include <inttypes.h>

#include "codegen/emit/writer.h"

static void declare_buffer(tg_writer *w, const tg_step *step, const tg_buffer *buffer)
{
    static const char *const homes[] = {[TG_IN_SLOT] = "slot",
                                        [TG_IN_INPUT] = "input",
                                        [TG_IN_STATE] = "state",
                                        [TG_IN_OUTPUT] = "output"};
    const char *type = tg_dtypes[buffer->dtype].c_type, *name = buffer->name;
    if (buffer->home == TG_IN_WEIGHTS) {
        tg_line(w, "const %s *%s = (const %s *)(run->weights + %" PRId64 ");", type, name, type,
                buffer->index);
        return;
    }
    const char *home =
        tg_format(w->arena, "run->%s[%" PRId64 "]", homes[buffer->home], buffer->index);
    if (!buffer->grows || (buffer->first_step != step && step->renews != buffer)) {
        tg_line(w, "%s *%s = %s;", type, name, home);
    } else if (step->kind == TG_INVOKE_STEP) {
        tg_line(w, "void **%s = &%s;", name, home);
    } else {
        tg_buffer sized = *buffer;
        sized.count =
            step->renews == buffer ? tg_shape_count(w->s, &step->as.loop.shape) : buffer->count;
        tg_line(w, "%s *%s = run->reserve(run, &%s, %s);", type, name, home,
                tg_size_c(w, tg_buffer_bytes(w->s, &sized)));
        tg_line(w, "if (!%s)\n        return;", name);
    }
}

static void write_assignment(tg_writer *w, const tg_symbol *symbol, const char *value)
{
    tg_line(w, "run->%s[%zu] = %s;", tg_expr_is_real(symbol->expr) ? "real" : "dim", symbol->index,
            value);
}

static void write_definitions(tg_writer *w, const tg_definition *definitions, size_t count)
{
    for (size_t i = 0; i < count; i++)
        tg_line(w, "const int64_t next%zu = %s;", i, tg_size_c(w, definitions[i].value));
    for (size_t i = 0; i < count; i++)
        write_assignment(w, definitions[i].symbol, tg_format(w->arena, "next%zu", i));
}

static void write_jump(tg_writer *w, tg_expr unless, const tg_step *lands_after)
{
    if (unless)
        tg_line(w, "if (!(%s))", tg_size_c(w, unless));
    tg_line(w, "%srun->next = %zu;", unless ? "    " : "",
            lands_after ? lands_after->number + 1 : 0);
}

static bool has_pages(const tg_buffer *buffer)
{
    return buffer->home == TG_IN_STATE && !tg_changes_size(buffer);
}

static void write_work(tg_writer *w, const tg_step *step)
{
    const tg_place *place = step->as.place;
    switch (step->kind) {
    case TG_CALL_STEP:
        tg_write_call(w, &step->as.call);
        break;
    case TG_LOOP_STEP:
        tg_declare_loop(w, &step->as.loop);
        if (has_pages(step->as.loop.operands.items->place->buffer))
            tg_line(w, "run->note_write(run, &loop);");
        tg_line(w, "run->kernels->loop(run, &loop);");
        break;
    case TG_INVOKE_STEP:
        tg_write_invocation(w, step);
        break;
    case TG_IOTA_STEP:
        tg_line(w, "for (int64_t i = 0; i < %s; i++)",
                tg_scalar_c(w, TG_INT64, place->buffer->count));
        tg_line(w, "    %s[i] = i;", tg_address_c(w, place));
        break;
    case TG_RANDOM_STEP:
        tg_line(w, "run->kernels->random(run, %s, %s);", tg_address_c(w, place),
                tg_size_c(w, place->buffer->count));
        break;
    case TG_STORE_STEP:
        tg_line(w, "*%s = %s;", tg_address_c(w, place),
                tg_scalar_c(w, place->buffer->dtype, step->as.value));
        break;
    case TG_LOAD_STEP:
        write_assignment(w, step->as.symbol,
                         tg_format(w->arena, "(%s)[0]%s", tg_address_c(w, place),
                                   place->buffer->dtype == TG_BOOL ? " != 0" : ""));
        break;
    case TG_DEFINE_STEP:
        write_definitions(w, step->as.definitions.items, step->as.definitions.count);
        break;
    case TG_EXCHANGE_STEP:
        tg_line(w, "run->exchange(run, %" PRId64 ", %" PRId64 ");", step->as.index,
                place->buffer->index);
        break;
    case TG_EXTEND_STEP:
        tg_line(w, "run->extend(run, %" PRId64 ", %s);", step->as.index,
                tg_size_c(w, step->as.value));
        break;
    case TG_CHECK_STEP:
        tg_write_check(w, step->node, place);
        break;
    case TG_REQUIRE_STEP:
        tg_write_guard(w, step->node->as.guard);
        break;
    case TG_JUMP_STEP:
        write_jump(w, step->as.jump.unless, step->as.jump.lands_after);
        break;
    }
}

tg_function_body *tg_write_step(tg_writer *w, const tg_step *step)
{
    tg_function_body *body = tg_begin_function(w);
    if (step->undoes)
        tg_text_printf(&body->checks, "    if (run->next <= %zu)\n        return;\n",
                       step->undoes->number);
    w->region_depth += (int)step->conditions.count;
    TG_EACH(condition, step->conditions) {
        const char *holds = tg_size_c(w, *condition);
        tg_text_printf(&body->checks, "    if (!(%s))\n        return;\n", holds);
    }
    TG_EACH(buffer, step->buffers)
        declare_buffer(w, step, *buffer);
    write_work(w, step);
    w->region_depth -= (int)step->conditions.count;
    return body;
}

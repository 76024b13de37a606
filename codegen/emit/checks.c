/* The code that refuses calls, and what it says. */
#include <inttypes.h>
#include <string.h>

#include "codegen/emit/writer.h"
#include "symshape/print.h"

/* A call of run->refuse in the making. */
typedef struct {
    tg_writer *w;
    tg_text format, arguments;
} refusal;

static refusal refusal_new(tg_writer *w)
{
    return (refusal){w, {.arena = w->arena}, {.arena = w->arena}};
}

/* Adds text, in which a '%' is only that. */
static TG_PRINTF(2) void say(refusal *r, const char *format, ...)
{
    tg_text text = {.arena = r->w->arena};
    va_list arguments;
    va_start(arguments, format);
    tg_text_vprintf(&text, format, arguments);
    va_end(arguments);
    for (const char *c = tg_text_string(&text); *c; c++)
        tg_text_append(&r->format, *c == '%' ? "%%" : c, *c == '%' ? 2 : 1);
}

/* Adds the value of a C expression of type int64_t. */
static void show(refusal *r, const char *value)
{
    tg_text_printf(&r->format, "%%ld");
    tg_text_printf(&r->arguments, ", %s", value);
}

static void show_size(refusal *r, tg_expr size)
{
    if (tg_expr_is_int(size))
        say(r, "%" PRId64, size->value);
    else
        show(r, tg_scalar_c(r->w, TG_INT64, size));
}

const char *tg_place_in_model(tg_arena *arena, const char *before, const tg_origin *origin)
{
    const char *place = tg_origin_text(arena, origin);
    const tg_frame *frame = tg_origin_frame(origin);
    const char *function = frame && frame->function ? frame->function : "";
    return *place ? tg_format(arena, "%s %s%s%s", before, place, *function ? " in " : "", function)
                  : "";
}

static void say_where(refusal *r, const char *before, const tg_origin *origin)
{
    say(r, "%s", tg_place_in_model(r->w->arena, before, origin));
}

static void refuse_if(refusal *r, const char *condition)
{
    tg_line(r->w, "if (%s) {", condition);
    tg_line(r->w, "    run->refuse(run, %s%s);", tg_quote_c(r->w->arena, r->format.data),
            tg_text_string(&r->arguments));
    tg_line(r->w, "    return;");
    tg_line(r->w, "}");
}

void tg_find_filled_states(tg_writer *w)
{
    TG_EACH(node, w->graph->nodes) {
        const char *line =
            (*node)->primitive == TG_PASTE ? tg_origin_text(w->arena, (*node)->origin) : "";
        tg_value whole = *line ? tg_unviewed((*node)->operands[0]) : NULL;
        if (whole && whole->primitive == TG_STATE && !tg_map_get(&w->filled_states, line))
            tg_map_put(&w->filled_states, line,
                       (void *)w->graph->states.items[whole->as.index].name);
    }
}

/* Data leads outside the state that a line writes to when that is a cache with no more room. */
static void say_if_full(refusal *r, const tg_origin *origin)
{
    const char *state = tg_map_get(&r->w->filled_states, tg_origin_text(r->w->arena, origin));
    if (state)
        say(r,
            ". That line writes to the state %s: if it is a cache, the cache is full. Reset the "
            "state, or export the model with more room",
            state);
}

/* The input that `x` rearranges or converts, or NULL. */
static const char *input_behind(const tg_graph *graph, tg_value x)
{
    while (tg_is_view(x) || tg_is_op(x, TG_CAST))
        x = x->operands[0];
    return x->primitive == TG_INPUT ? graph->inputs.items[x->as.index].name : NULL;
}

void tg_write_check(tg_writer *w, tg_value node, const tg_place *values)
{
    tg_value x = node->operands[0];
    const char *input = input_behind(w->graph, x);
    tg_line(w, "const int64_t *bad = run->kernels->find_outside(%s, %s, %s, %s);",
            tg_address_c(w, values), tg_size_c(w, tg_shape_count(w->s, &x->shape)),
            tg_size_c(w, node->as.check.min), tg_size_c(w, node->as.check.max));
    refusal r = refusal_new(w);
    if (node->as.check.subject) {
        say(&r, input ? "%s holds " : "%s is ", input ? input : node->as.check.subject);
        show(&r, "*bad");
        say(&r, ", but %s must be in ", node->as.check.rule);
        show_size(&r, node->as.check.min);
        say(&r, "..");
        show_size(&r, node->as.check.max);
    } else {
        say(&r, "%s", node->as.check.rule);
    }
    say_where(&r, ", at", node->origin);
    say_if_full(&r, node->origin);
    refuse_if(&r, "bad");
}

/* A rule on an input's shape has no line of its own, so it gets the one that first uses the input.
 */
static void say_first_use(refusal *r, size_t input)
{
    const tg_terminal *terminal = &r->w->graph->inputs.items[input];
    say_where(r, tg_format(r->w->arena, "; %s is first used at", terminal->name),
              terminal->first_use);
}

static const char *binding_c(tg_writer *w, const tg_binding *binding)
{
    if (binding->axis == TG_NO_AXIS)
        return tg_format(w->arena, "*(const int64_t *)run->input[%zu]", binding->input);
    return tg_format(w->arena, "run->shape[%zu][%d]", binding->input, binding->axis);
}

/* Says "x.shape[0] is 5 (dim0)" for each dimension of `e`, and the like of its symbols from data.
 * Returns the last dimension's binding. */
static const tg_binding *say_dims(refusal *r, tg_expr e)
{
    tg_writer *w = r->w;
    bool *used = TG_NEW(w->arena, bool, w->s->symbols.count);
    tg_expr_mark_symbols(e, used);
    const tg_binding *last = NULL;
    TG_EACH(binding, w->graph->bindings) {
        if (!binding->defines || !used[binding->defines->index])
            continue;
        say(r, "%s%s is ", last ? " and " : "", binding->defines->source);
        show(r, binding_c(w, binding));
        if (strcmp(binding->defines->source, binding->defines->name) != 0)
            say(r, " (%s)", tg_expr_text(w->arena, binding->expr));
        last = binding;
    }
    const char *joint = last ? " and " : "";
    TG_EACH(at, w->s->symbols) {
        const tg_symbol *symbol = *at;
        if (!used[symbol->index] || !symbol->expr->is_from_data)
            continue;
        say(r, "%s%s, %s, is ", joint, symbol->name, symbol->source);
        tg_text_printf(&r->format, "%s", tg_expr_is_real(symbol->expr) ? "%g" : "%ld");
        tg_text_printf(&r->arguments, ", %s", tg_size_c(w, symbol->expr));
        joint = " and ";
    }
    return last;
}

static void define_dim(tg_writer *w, const tg_binding *binding)
{
    int64_t factor, offset;
    size_t index = tg_expr_as_linear(binding->expr, &factor, &offset)->index;
    const char *value = binding_c(w, binding);
    if (factor != 1 || offset)
        value = tg_format(w->arena, "tg_floordiv(%s - (%" PRId64 "), %" PRId64 ")", value, offset,
                          factor);
    tg_line(w, "const int64_t %s = run->dim[%zu] = %s;", w->dim_names[index], index, value);
}

static void check_binding(tg_writer *w, const tg_binding *binding)
{
    refusal r = refusal_new(w);
    const char *given = binding_c(w, binding), *rule = tg_expr_text(w->arena, binding->expr);
    const char *condition = tg_format(w->arena, "%s != %s", given, tg_size_c(w, binding->expr));
    say(&r, "%s is ", tg_binding_text(w->graph, binding));
    show(&r, given);
    if (binding->defines) {
        say(&r, ", but it must be %s for a whole %s of at least 0", rule, binding->defines->name);
        condition =
            tg_format(w->arena, "%s || %s < 0", condition, w->dim_names[binding->defines->index]);
    } else if (tg_expr_is_int(binding->expr)) {
        say(&r, ", but the model takes %s", rule);
    } else {
        say(&r, ", but it must equal %s, and ", rule);
        say_dims(&r, binding->expr);
    }
    say_first_use(&r, binding->input);
    refuse_if(&r, condition);
}

void tg_write_guard(tg_writer *w, const tg_guard *guard)
{
    refusal r = refusal_new(w);
    const tg_binding *binding = say_dims(&r, guard->condition);
    const char *rule = tg_expr_text(w->arena, guard->condition);
    if (guard->kind == TG_GUARD_RANGE)
        say(&r, ", but %s must be %s", tg_expr_text(w->arena, guard->subject),
            tg_range_text(w->arena, guard->range));
    else if (guard->reason)
        say(&r, ", but the model needs %s %s", rule, guard->reason);
    else
        say(&r,
            ", but the model was traced for %s (either its code branches on this, or PyTorch's "
            "tracer assumed it: the archive does not say which)",
            rule);
    if (guard->kind == TG_GUARD_RANGE && tg_is_assumed_size(w->graph, guard->subject))
        say(&r, " (for a size of 1, trace from Python or with Dim(min=1))");
    if (guard->origin)
        say_where(&r, ", at", guard->origin);
    else if (binding)
        say_first_use(&r, binding->input);
    if (guard->condition->is_from_data)
        say_if_full(&r, guard->origin);
    refuse_if(&r, tg_format(w->arena, "!(%s)", tg_size_c(w, guard->condition)));
}

tg_function_body *tg_write_guards(tg_writer *w)
{
    tg_function_body *check = tg_begin_function(w);
    TG_EACH(binding, w->graph->bindings)
        if (binding->defines)
            define_dim(w, binding);
    TG_EACH(binding, w->graph->bindings)
        if (!binding->defines || !binding->expr->symbol)
            check_binding(w, binding);
    TG_EACH(guard, w->s->guards) {
        if ((*guard)->kind == TG_GUARD_RANGE)
            tg_write_guard(w, *guard);
        else if (!(*guard)->is_deferred)
            tg_size_c(w, (*guard)->condition); /* notes its terms */
    }
    TG_EACH(term, w->risky_terms)
        tg_line(w, "if (!%s)\n        return;", tg_fits_c(w, *term));
    TG_EACH(guard, w->s->guards)
        if ((*guard)->kind != TG_GUARD_RANGE && !(*guard)->is_deferred)
            tg_write_guard(w, *guard);
    memset(check->uses_dim, 0, w->s->symbols.count); /* it defines them itself */
    return check;
}

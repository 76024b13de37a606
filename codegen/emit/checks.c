/* The code that refuses calls, and what it says. */
#include <inttypes.h>
#include <string.h>

#include "codegen/lower/lowering.h"
#include "symshape/print.h"

/* A call of run->refuse in the making. */
typedef struct {
    tg_lowering *l;
    tg_text format, arguments;
} refusal;

static refusal refusal_new(tg_lowering *l)
{
    return (refusal){l, {.arena = l->arena}, {.arena = l->arena}};
}

/* Adds text, in which a '%' is only that. */
static TG_PRINTF(2) void say(refusal *r, const char *format, ...)
{
    tg_text text = {.arena = r->l->arena};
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
        show(r, tg_scalar_c(r->l, TG_INT64, size));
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
    say(r, "%s", tg_place_in_model(r->l->arena, before, origin));
}

static void refuse_if(refusal *r, const char *condition)
{
    tg_line(r->l, "if (%s) {", condition);
    tg_line(r->l, "    run->refuse(run, %s%s);", tg_quote_c(r->l->arena, r->format.data),
            tg_text_string(&r->arguments));
    tg_line(r->l, "    return;");
    tg_line(r->l, "}");
}

/* The input that `x` rearranges or converts, or NULL. */
static const char *input_behind(const tg_graph *graph, tg_value x)
{
    while (tg_is_view(x) || tg_is_op(x, TG_CAST))
        x = x->operands[0];
    return x->primitive == TG_INPUT ? graph->inputs.items[x->as.index].name : NULL;
}

void tg_lower_check(tg_lowering *l, tg_value node)
{
    tg_value x = node->operands[0];
    const tg_place *values = tg_dense_place(l, x);
    const char *input = input_behind(l->graph, x);
    tg_begin_step(l, "check");
    tg_line(l, "const int64_t *bad = run->kernels->find_outside(%s, %s, %s, %s);",
            tg_address_c(l, values), tg_size_c(l, tg_shape_count(l->s, &x->shape)),
            tg_size_c(l, node->as.check.min), tg_size_c(l, node->as.check.max));
    refusal r = refusal_new(l);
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
    refuse_if(&r, "bad");
}

/* A rule on an input's shape has no line of its own, so it gets the one that first uses the input.
 */
static void say_first_use(refusal *r, size_t input)
{
    const tg_terminal *terminal = &r->l->graph->inputs.items[input];
    say_where(r, tg_format(r->l->arena, "; %s is first used at", terminal->name),
              terminal->first_use);
}

static const char *binding_c(tg_lowering *l, const tg_binding *binding)
{
    if (binding->axis == TG_NO_AXIS)
        return tg_format(l->arena, "*(const int64_t *)run->input[%zu]", binding->input);
    return tg_format(l->arena, "run->shape[%zu][%d]", binding->input, binding->axis);
}

/* Says "x.shape[0] is 5 (dim0)" for each dimension of `e`, and the like of its symbols from data.
 * Returns the last dimension's binding. */
static const tg_binding *say_dims(refusal *r, tg_expr e)
{
    tg_lowering *l = r->l;
    bool *used = TG_NEW(l->arena, bool, l->s->symbols.count);
    tg_expr_mark_symbols(e, used);
    const tg_binding *last = NULL;
    TG_EACH(binding, l->graph->bindings) {
        if (!binding->defines || !used[binding->defines->index])
            continue;
        say(r, "%s%s is ", last ? " and " : "", binding->defines->source);
        show(r, binding_c(l, binding));
        if (strcmp(binding->defines->source, binding->defines->name) != 0)
            say(r, " (%s)", tg_expr_text(l->arena, binding->expr));
        last = binding;
    }
    const char *joint = last ? " and " : "";
    TG_EACH(at, l->s->symbols) {
        const tg_symbol *symbol = *at;
        if (!used[symbol->index] || !symbol->expr->is_from_data)
            continue;
        say(r, "%s%s, %s, is ", joint, symbol->name, symbol->source);
        tg_text_printf(&r->format, "%s", tg_expr_is_real(symbol->expr) ? "%g" : "%ld");
        tg_text_printf(&r->arguments, ", %s", tg_size_c(l, symbol->expr));
        joint = " and ";
    }
    return last;
}

static void define_dim(tg_lowering *l, const tg_binding *binding)
{
    int64_t factor, offset;
    size_t index = tg_expr_as_linear(binding->expr, &factor, &offset)->index;
    const char *value = binding_c(l, binding);
    if (factor != 1 || offset)
        value = tg_format(l->arena, "tg_floordiv(%s - (%" PRId64 "), %" PRId64 ")", value, offset,
                          factor);
    tg_line(l, "const int64_t %s = run->dim[%zu] = %s;", l->dim_names[index], index, value);
}

static void check_binding(tg_lowering *l, const tg_binding *binding)
{
    refusal r = refusal_new(l);
    const char *given = binding_c(l, binding), *rule = tg_expr_text(l->arena, binding->expr);
    const char *condition = tg_format(l->arena, "%s != %s", given, tg_size_c(l, binding->expr));
    say(&r, "%s is ", tg_binding_text(l->graph, binding));
    show(&r, given);
    if (binding->defines) {
        say(&r, ", but it must be %s for a whole %s of at least 0", rule, binding->defines->name);
        condition =
            tg_format(l->arena, "%s || %s < 0", condition, l->dim_names[binding->defines->index]);
    } else if (tg_expr_is_int(binding->expr)) {
        say(&r, ", but the model takes %s", rule);
    } else {
        say(&r, ", but it must equal %s, and ", rule);
        say_dims(&r, binding->expr);
    }
    say_first_use(&r, binding->input);
    refuse_if(&r, condition);
}

static void check_guard(tg_lowering *l, const tg_guard *guard)
{
    refusal r = refusal_new(l);
    const tg_binding *binding = say_dims(&r, guard->condition);
    const char *rule = tg_expr_text(l->arena, guard->condition);
    if (guard->kind == TG_GUARD_RANGE)
        say(&r, ", but %s must be %s", tg_expr_text(l->arena, guard->subject),
            tg_range_text(l->arena, guard->range));
    else if (guard->kind == TG_GUARD_NEEDED)
        say(&r, ", but the model needs %s %s", rule, guard->reason);
    else
        say(&r,
            ", but the model was traced for %s (either its code branches on this, or PyTorch's "
            "tracer assumed it: the archive does not say which)",
            rule);
    if (guard->kind == TG_GUARD_RANGE && tg_is_assumed_size(l->graph, guard->subject))
        say(&r, " (for a size of 1, trace from Python or with Dim(min=1))");
    if (guard->origin)
        say_where(&r, ", at", guard->origin);
    else if (binding)
        say_first_use(&r, binding->input);
    refuse_if(&r, tg_format(l->arena, "!(%s)", tg_size_c(l, guard->condition)));
}

void tg_lower_requirement(tg_lowering *l, tg_value node)
{
    tg_begin_step(l, "guard");
    check_guard(l, node->as.guard);
}

tg_function_body *tg_write_guards(tg_lowering *l)
{
    tg_function_body *check = tg_begin_function(l);
    TG_EACH(binding, l->graph->bindings)
        if (binding->defines)
            define_dim(l, binding);
    TG_EACH(binding, l->graph->bindings)
        if (!binding->defines || !binding->expr->symbol)
            check_binding(l, binding);
    TG_EACH(guard, l->s->guards) {
        if ((*guard)->kind == TG_GUARD_RANGE)
            check_guard(l, *guard);
        else if (!(*guard)->is_deferred)
            tg_size_c(l, (*guard)->condition); /* notes its terms */
    }
    TG_EACH(term, l->risky_terms)
        tg_line(l, "if (!%s)\n        return;", tg_fits_c(l, *term));
    TG_EACH(guard, l->s->guards)
        if ((*guard)->kind != TG_GUARD_RANGE && !(*guard)->is_deferred)
            check_guard(l, *guard);
    memset(check->uses_dim, 0, l->s->symbols.count); /* it defines them itself */
    return check;
}

#include "export/verify/promise.h"

#include "symshape/evaluate.h"
#include "symshape/print.h"

/* With the bounds that are left out still open. */
static tg_promise as_declared(const tg_derivation *d)
{
    tg_shapes *s = d->graph->shapes;
    tg_promise promise = {s, TG_NEW(s->arena, bool, s->symbols.count),
                          TG_NEW(s->arena, tg_range, s->symbols.count)};
    TG_EACH(symbol, s->symbols) {
        promise.ranges[(*symbol)->index] = (*symbol)->promised;
        promise.is_promised[(*symbol)->index] = tg_is_bounded((*symbol)->promised);
    }
    return promise;
}

tg_promise tg_promise_of(const tg_derivation *d)
{
    tg_promise promise = as_declared(d);
    TG_EACH(symbol, promise.s->symbols) {
        tg_range *range = &promise.ranges[(*symbol)->index];
        int64_t traced = (*symbol)->hint;
        if (range->min == -TG_UNBOUNDED)
            range->min = traced < range->max ? traced : range->max;
        if (range->max == TG_UNBOUNDED)
            range->max = traced > range->min ? traced : range->min;
    }
    return promise;
}

static bool is_remainder(tg_expr e, void *context)
{
    (void)context;
    return e->kind == TG_EXPR_MOD;
}

static tg_violation_kind kind_of(tg_shapes *s, const tg_guard *guard)
{
    size_t symbols = 0;
    TG_EACH(symbol, s->symbols)
        symbols += tg_mentions(guard->condition, *symbol);
    if (symbols > 1 && guard->condition->kind == TG_EXPR_ZERO)
        return TG_RELATED;
    if (guard->kind == TG_GUARD_RECORDED && guard->origin)
        return TG_BRANCH_ON_SIZE;
    if (tg_expr_any(guard->condition, is_remainder, NULL))
        return TG_INDIVISIBLE;
    return guard->kind == TG_GUARD_RECORDED ? TG_BRANCH_ON_SIZE : TG_OUT_OF_RANGE;
}

static const char *need_of(tg_arena *arena, const tg_guard *guard)
{
    const char *condition = tg_expr_text(arena, guard->condition);
    if (guard->reason)
        return tg_format(arena, "the model needs %s %s", condition, guard->reason);
    if (guard->kind == TG_GUARD_RANGE)
        return tg_format(arena,
                         guard->origin ? "the model declares that %s is %s"
                                       : "the model was traced only for sizes where %s is %s",
                         tg_expr_text(arena, guard->subject), tg_range_text(arena, guard->range));
    return tg_format(arena,
                     guard->origin ? "the model branches on it, and was traced only for %s"
                                   : "the model was traced only for %s",
                     condition);
}

/* A promised axis that `guard` speaks of, or else one of `symbol`. */
static const tg_declared *axis_in(const tg_derivation *d, const tg_guard *guard,
                                  const tg_symbol *symbol)
{
    const tg_declared *found = NULL;
    TG_EACH(axis, d->declared) {
        const tg_symbol *own = tg_is_bounded(axis->spec->promise) ? tg_symbol_of(axis) : NULL;
        if (own && tg_mentions(guard->condition, own))
            return axis;
        found = own == symbol && !found ? axis : found;
    }
    return found;
}

static bool is_too_small(const tg_violation *violation)
{
    const tg_symbol *symbol = tg_symbol_of(violation->axis);
    return symbol && violation->kind == TG_OUT_OF_RANGE &&
           violation->example[symbol->index] < symbol->hint;
}

/* One of each kind for an axis is enough, and one for each end of its range. */
static void add_once(tg_verdict *verdict, tg_violation violation)
{
    TG_EACH(other, verdict->violations)
        if (other->guard == violation.guard ||
            (other->axis == violation.axis && other->kind == violation.kind &&
             is_too_small(other) == is_too_small(&violation)))
            return;
    TG_PUSH(verdict->derivation->graph->arena, verdict->violations, violation);
}

static void note_open(tg_verdict *verdict, const tg_declared *axis, const tg_guard *guard,
                      bool is_strict)
{
    tg_graph *graph = verdict->derivation->graph;
    const char *condition = tg_expr_text(graph->arena, guard->condition);
    const char *doubt = tg_format(
        graph->arena, "%s could not be proved, and the range has too many sizes to try", condition);
    if (is_strict)
        add_once(verdict, (tg_violation){TG_UNPROVED, doubt, axis, guard->origin, guard});
    else
        TG_PUSH(graph->arena, graph->warnings,
                tg_format(graph->arena, "--dynamic %s: %s, so each call checks it",
                          tg_dynamic_text(graph->arena, axis->spec), doubt));
}

void tg_find_causes(tg_verdict *verdict)
{
    const tg_derivation *d = verdict->derivation;
    tg_arena *arena = d->graph->arena;
    tg_derivation *plain = tg_derivation_new(arena, d->trace, d->dynamics);
    plain->doubts_tracer = true;
    if (!tg_derive(plain, &(tg_error){.message.arena = arena}))
        return;
    tg_shapes *s = plain->graph->shapes; /* the same SPECs have made the same symbols */
    TG_EACH(violation, verdict->violations) {
        TG_EACH(guard, s->guards) {
            tg_number truth;
            if (violation->example && !violation->origin && kind_of(s, *guard) == violation->kind &&
                tg_evaluate((*guard)->condition, violation->example, &truth) && !truth.integer) {
                violation->cause = *guard;
                violation->origin = (*guard)->origin;
            }
        }
    }
}

/* Whether each symbol of the guard has both of its bounds promised. */
static bool is_covered(const tg_promise *declared, const tg_guard *guard)
{
    TG_EACH(symbol, declared->s->symbols) {
        tg_range range = declared->ranges[(*symbol)->index];
        if ((range.min == -TG_UNBOUNDED || range.max == TG_UNBOUNDED) &&
            tg_mentions(guard->condition, *symbol))
            return false;
    }
    return true;
}

/* Sizes of 0 and 1 are special to broadcasting and the tracer, so others convince more. */
static tg_outcome test_guard(const tg_promise *promise, size_t index)
{
    tg_outcome outcome = tg_test_guard(promise, index);
    if (!outcome.broken)
        return outcome;
    tg_promise plain = *promise;
    plain.ranges =
        tg_duplicate(plain.s->arena, plain.ranges, plain.s->symbols.count, sizeof(tg_range));
    for (size_t i = 0; i < plain.s->symbols.count; i++)
        plain.ranges[i].min =
            plain.ranges[i].min < 2 && plain.ranges[i].max >= 2 ? 2 : plain.ranges[i].min;
    tg_outcome other =
        outcome.broken->condition->kind == TG_EXPR_ZERO ? tg_test_guard(&plain, index) : outcome;
    return other.broken == outcome.broken ? other : outcome;
}

void tg_verify_promises(tg_verdict *verdict, const bool *is_excused, bool is_strict)
{
    const tg_derivation *d = verdict->derivation;
    tg_shapes *s = d->graph->shapes;
    tg_promise declared = as_declared(d), promise = tg_promise_of(d);
    for (size_t i = 0; i < s->symbols.count; i++)
        promise.is_promised[i] &= !is_excused[i];
    TG_LIST(tg_guard *) kept = {0};
    for (size_t i = 0; i < s->guards.count; i++) {
        tg_guard *guard = s->guards.items[i];
        tg_outcome outcome = test_guard(&promise, i);
        const tg_guard *broken = outcome.broken;
        if (broken)
            add_once(verdict, (tg_violation){kind_of(s, broken), need_of(s->arena, broken),
                                             axis_in(d, broken, outcome.symbol), broken->origin,
                                             broken, outcome.values});
        else if (outcome.is_open)
            note_open(verdict, axis_in(d, guard, outcome.symbol), guard, is_strict);
        if (!outcome.symbol || outcome.is_open || !is_covered(&declared, guard))
            TG_PUSH(s->arena, kept, guard);
    }
    if (verdict->violations.count)
        return;
    s->guards.count = 0;
    TG_EACH(axis, d->declared)
        if (tg_is_bounded(axis->spec->promise))
            tg_impose_range(s, axis->size, axis->spec->promise);
    TG_EACH(guard, kept)
        TG_PUSH(s->arena, s->guards, *guard);
}

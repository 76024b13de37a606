#include "export/verify/verify.h"

#include <inttypes.h>

#include "export/verify/promise.h"
#include "symshape/evaluate.h"
#include "symshape/prover.h"
#include "symshape/witness.h"

/* An equation, such as h // 8 == 8, that only sizes next to the traced one fit. */
static bool leaves_few(tg_shapes *s, const tg_guard *guard, const tg_symbol *symbol, tg_range *out)
{
    enum { FEW = 64, TRIED = 4096 };
    if (guard->condition->kind != TG_EXPR_ZERO || symbol->hint > INT32_MAX)
        return false;
    TG_EACH(other, s->symbols)
        if (tg_mentions(guard->condition, *other) != (*other == symbol))
            return false;
    int64_t *values = (int64_t *)tg_hints(s), *size = &values[symbol->index];
    *out = (tg_range){symbol->hint, symbol->hint};
    for (*size = symbol->hint > TRIED ? symbol->hint - TRIED : 1; *size < symbol->hint + TRIED;
         ++*size) {
        tg_number truth;
        if (tg_evaluate(guard->condition, values, &truth) && truth.integer)
            *out = (tg_range){*size < out->min ? *size : out->min,
                              *size > out->max ? *size : out->max};
    }
    return out->max - out->min < FEW;
}

static bool find_narrowing(tg_verdict *verdict, const tg_declared *axis)
{
    tg_graph *graph = verdict->derivation->graph;
    tg_range left;
    if (axis->spec->demand != TG_MUST_VARY || tg_is_bounded(axis->spec->promise) ||
        !axis->size->symbol)
        return false;
    TG_EACH(guard, graph->shapes->guards) {
        if (!leaves_few(graph->shapes, *guard, axis->size->symbol, &left))
            continue;
        TG_PUSH(graph->arena, verdict->violations,
                {TG_FIXED,
                 tg_format(graph->arena, "the model leaves it only the sizes %s",
                           tg_range_spelled(graph->arena, left)),
                 axis, (*guard)->origin, *guard});
        return true;
    }
    return false;
}

static bool find_pin(tg_verdict *verdict, const tg_declared *axis)
{
    tg_graph *graph = verdict->derivation->graph;
    const tg_symbol *symbol = tg_symbol_of(axis);
    const tg_guard *guard = symbol ? tg_pinning_guard(graph->shapes, symbol) : NULL;
    tg_range promise = axis->spec->promise;
    bool is_pinned = guard ? promise.min != promise.max
                           : tg_expr_is_int(axis->size) && axis->spec->demand == TG_MUST_VARY;
    const char *why = guard && guard->kind == TG_GUARD_RECORDED ? guard->reason : NULL;
    if (is_pinned)
        TG_PUSH(graph->arena, verdict->violations,
                {TG_FIXED,
                 tg_format(graph->arena, "the model fixes it to %" PRId64 "%s%s", axis->traced,
                           why ? " " : "", why ? why : ""),
                 axis, guard ? guard->origin : NULL, guard});
    return is_pinned;
}

/* A static trace has lost each size that Python read, so only the user can vouch for it. */
static void distrust(tg_verdict *verdict, const tg_declared *axis)
{
    const tg_derivation *d = verdict->derivation;
    tg_arena *arena = d->graph->arena;
    const size_t before = verdict->violations.count;
    if (!axis->is_thawed || !d->trace->traced_by)
        return;
    bool is_mixed = tg_find_mixing(verdict, axis), is_suspect = tg_find_suspects(verdict, axis);
    if (!d->trace->is_trusted) {
        if (!is_mixed && !is_suspect)
            TG_PUSH(arena, verdict->violations,
                    {TG_STATIC_TRACE,
                     "it was traced static, and such a trace holds only at that size", axis});
        return;
    }
    for (size_t i = before; i < verdict->violations.count; i++) {
        const char *place = tg_origin_text(arena, verdict->violations.items[i].origin);
        TG_PUSH(arena, d->graph->warnings,
                tg_format(arena, "%s.shape[%d] is made dynamic, but %s%s%s", axis->input,
                          axis->axis, verdict->violations.items[i].finding, *place ? ", at " : "",
                          place));
    }
    verdict->violations.count = before;
}

static void warn_of_thawing(const tg_derivation *d)
{
    tg_graph *graph = d->graph;
    tg_text list = {.arena = graph->arena};
    TG_EACH(axis, d->declared) {
        if (axis->is_thawed && d->trace->traced_by) {
            TG_PUSH(graph->arena, graph->thawed,
                    tg_format(graph->arena, "%s.shape[%d]", axis->input, axis->axis));
            tg_text_printf(&list, "%s%s", list.length ? ", " : "",
                           graph->thawed.items[graph->thawed.count - 1]);
        }
    }
    if (list.length)
        TG_PUSH(graph->arena, graph->warnings,
                tg_format(graph->arena,
                          "%s was traced static and is made dynamic. Sizes that the model read in "
                          "Python cannot be seen in such a trace: compare the results at another "
                          "size, or trace again with torch.export.Dim",
                          list.data));
}

static void find_violations(tg_verdict *verdict, bool is_strict)
{
    const tg_derivation *d = verdict->derivation;
    tg_arena *arena = d->graph->arena;
    size_t count = d->graph->shapes->symbols.count;
    bool *is_done = TG_NEW(arena, bool, count), *is_pinned = TG_NEW(arena, bool, count);
    static const tg_demand strongest_first[] = {TG_MUST_VARY, TG_MAY_VARY};
    for (size_t i = 0; i < TG_COUNT(strongest_first); i++) {
        TG_EACH(axis, d->declared) {
            const tg_symbol *symbol = tg_symbol_of(axis);
            if (axis->spec->demand != strongest_first[i] || (symbol && is_done[symbol->index]))
                continue;
            bool is_fixed = find_pin(verdict, axis) || find_narrowing(verdict, axis);
            if (symbol && !(is_pinned[symbol->index] = is_fixed))
                distrust(verdict, axis);
            if (symbol)
                is_done[symbol->index] = is_fixed || axis->is_thawed;
        }
    }
    TG_EACH(branch, d->data_branches)
        TG_PUSH(
            arena, verdict->violations,
            {TG_BRANCH_ON_DATA,
             tg_format(
                 arena,
                 "the model branches on the data in %s, and a trace holds only one of the branches",
                 d->trace->traced_by ? "a tensor" : branch->name),
             .origin = branch->origin, .site = TG_HERE});
    tg_verify_promises(verdict, is_pinned, is_strict);
    warn_of_thawing(d);
}

static bool has_empty_promise(const tg_derivation *d, tg_error *error)
{
    tg_promise promise = tg_promise_of(d);
    TG_EACH(symbol, promise.s->symbols) {
        tg_range range = promise.ranges[(*symbol)->index];
        if (promise.is_promised[(*symbol)->index] &&
            (range.min > range.max ||
             (range.max < 0 && tg_bounds(promise.s, (*symbol)->expr).min >= 0)))
            return !tg_fail(error, TG_BAD_ARGUMENT,
                            "--dynamic: no value of %s fits the ranges that are given for it",
                            (*symbol)->name);
    }
    return false;
}

static const tg_violation *first_for_auto(const tg_verdict *verdict)
{
    TG_EACH(violation, verdict->violations)
        if (violation->axis && violation->axis->spec->demand == TG_MAY_VARY)
            return violation;
    return NULL;
}

/* An axis that is `auto` and cannot be dynamic is made static, and all is derived anew. */
static bool judge(tg_arena *arena, const tg_trace *trace, tg_dynamics dynamics, bool is_strict,
                  bool is_logged, tg_verdict *out, tg_error *error)
{
    for (;;) {
        *out = (tg_verdict){
            tg_derivation_new(arena, trace, tg_duplicate(arena, &dynamics, 1, sizeof dynamics))};
        out->derivation->graph->shapes->is_logged = is_logged;
        if (!tg_derive(out->derivation, error) || has_empty_promise(out->derivation, error))
            return false;
        find_violations(out, is_strict);
        const tg_violation *violation = first_for_auto(out);
        if (!violation)
            return true;
        dynamics = tg_with_static(out->derivation, tg_symbol_of(violation->axis));
    }
}

/* What is tried is what the user would type. */
static bool respell(tg_arena *arena, tg_dynamics *dynamics, tg_error *error)
{
    TG_EACH(dynamic, *dynamics)
        if (!tg_dynamic_parse(arena, tg_dynamic_text(arena, dynamic), dynamic, error))
            return false;
    return true;
}

/* Mends one violation after another. If that leads nowhere, it starts again and gives up more. */
static void find_remedy(tg_arena *arena, const tg_trace *trace, bool is_strict, tg_verdict *verdict)
{
    enum { ATTEMPTS = 3 };
    size_t most_rounds = 4 + 2 * verdict->derivation->declared.count;
    for (int attempt = 0; attempt < ATTEMPTS && !verdict->has_remedy; attempt++) {
        tg_error ignored = {.message.arena = arena};
        tg_verdict trial = *verdict;
        for (size_t round = 0; round < most_rounds && !verdict->has_remedy; round++) {
            if (!tg_propose(&trial, attempt, &verdict->remedy) ||
                !respell(arena, &verdict->remedy, &ignored) ||
                !judge(arena, trace, verdict->remedy, is_strict, false, &trial, &ignored))
                break;
            verdict->has_remedy = !trial.violations.count;
        }
    }
}

bool tg_verify(tg_arena *arena, const tg_trace *trace, bool is_strict, tg_verdict *out,
               tg_error *error)
{
    if (!judge(arena, trace, trace->dynamics, is_strict, true, out, error))
        return false;
    if (out->violations.count) {
        tg_find_causes(out);
        find_remedy(arena, trace, is_strict, out);
    }
    return true;
}

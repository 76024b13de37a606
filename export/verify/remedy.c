/* Proposes SPECs in place of those that are violated. verify.c tries each before it is shown. */
#include "export/verify/promise.h"
#include "symshape/polynomial.h"

/* The symbol becomes factor * name + offset. A bound of `values`, which are the old symbol's, is
 * promised only where one was before. */
typedef struct {
    const char *name;
    int64_t factor, offset;
    tg_range values;
    bool is_static;
} change;

static tg_dynamic changed(const tg_declared *axis, const char *input, change c)
{
    tg_dynamic spec = {input, axis->axis, TG_STAYS_FIXED, .factor = 1, .promise = TG_NO_BOUNDS};
    int64_t factor = 1, offset = 0;
    if (c.is_static)
        return spec;
    tg_expr_as_linear(axis->size, &factor, &offset);
    spec = (tg_dynamic){input,       axis->axis,        TG_MUST_VARY,
                        c.name,      factor * c.factor, factor * c.offset + offset,
                        TG_NO_BOUNDS};
    if (axis->spec->promise.min > -TG_UNBOUNDED && tg_is_bounded(c.values))
        spec.promise.min = factor * c.values.min + offset;
    if (axis->spec->promise.max < TG_UNBOUNDED && tg_is_bounded(c.values))
        spec.promise.max = factor * c.values.max + offset;
    return spec;
}

/* A SPEC whose axes all have the symbol is rewritten. Any other is kept, with exceptions after it.
 */
static tg_dynamics with_change(const tg_derivation *d, const tg_symbol *symbol, change c)
{
    tg_arena *arena = d->graph->arena;
    tg_dynamics specs = {0};
    TG_EACH(spec, *d->dynamics) {
        size_t others = 0, done = 0;
        TG_EACH(axis, d->declared)
            others += axis->spec == spec && tg_symbol_of(axis) != symbol;
        if (others)
            TG_PUSH(arena, specs, *spec);
        bool is_whole = !others && !c.is_static;
        TG_EACH(axis, d->declared)
            if (axis->spec == spec && tg_symbol_of(axis) == symbol && !(is_whole && done++))
                TG_PUSH(arena, specs, changed(axis, is_whole ? spec->input : axis->input, c));
    }
    return specs;
}

tg_dynamics tg_with_static(const tg_derivation *d, const tg_symbol *symbol)
{
    return with_change(d, symbol, (change){.is_static = true});
}

static const char *unused_name(const tg_derivation *d)
{
    const char *name = "k";
    for (int number = 2; tg_map_get(&d->symbol_names, name); number++)
        name = tg_format(d->graph->arena, "k%d", number);
    return name;
}

/* From a*n - m + b == 0, where both are promised, declares m as a*n + b. */
static bool propose_relation(const tg_derivation *d, tg_expr condition, tg_dynamics *out)
{
    tg_expr sum = condition->kind == TG_EXPR_ZERO ? condition->args[0] : condition;
    if (sum->kind != TG_EXPR_SUM || sum->count != 2 || !sum->args[0]->symbol ||
        !sum->args[1]->symbol)
        return false;
    const bool *is_promised = tg_promise_of(d).is_promised;
    for (int i = 1; i >= 0 && is_promised[sum->args[0]->symbol->index] &&
                    is_promised[sum->args[1]->symbol->index];
         i--) {
        int64_t sign = -sum->coefficients[i], factor = sign * sum->coefficients[!i];
        if ((sign == 1 || sign == -1) && factor > 0) {
            *out = with_change(
                d, sum->args[i]->symbol,
                (change){sum->args[!i]->symbol->name, factor, sign * sum->value, TG_NO_BOUNDS});
            return true;
        }
    }
    return false;
}

static bool propose_narrower(const tg_derivation *d, const tg_symbol *symbol, tg_dynamics *out)
{
    tg_promise promise = tg_promise_of(d);
    tg_range values;
    int64_t stride;
    if (!tg_widest_run(&promise, symbol, &values, &stride))
        return false;
    *out = with_change(d, symbol,
                       (change){stride > 1 ? unused_name(d) : symbol->name, stride,
                                tg_floor_modulo(values.min, stride), values});
    return true;
}

bool tg_propose(const tg_verdict *verdict, int attempt, tg_dynamics *out)
{
    const tg_derivation *d = verdict->derivation;
    const tg_violation *violation = verdict->violations.items;
    const tg_symbol *symbol = tg_symbol_of(violation->axis);
    bool is_about_range = tg_concern_of(violation->kind) == TG_ABOUT_PROMISE;
    if (!symbol)
        return false;
    if (!is_about_range || attempt >= 2)
        *out = tg_with_static(d, symbol);
    else if (attempt == 1 || violation->kind == TG_UNPROVED ||
             !(propose_relation(d, violation->guard->condition, out) ||
               propose_narrower(d, symbol, out)))
        *out = with_change(d, symbol, (change){symbol->name, 1, 0, TG_NO_BOUNDS});
    return true;
}

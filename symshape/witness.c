#include "symshape/witness.h"

#include "symshape/evaluate.h"
#include "symshape/prover.h"

enum { NEAR = 64, FAR = 4096, FARTHEST = 1 << 30, SCATTERED_POINTS = 1 << 14 };

typedef struct {
    tg_shapes *s;
    tg_expr condition;
    TG_LIST(const tg_symbol *) varied;
    TG_LIST(tg_expr) facts; /* about those */
    tg_range *ranges;       /* by symbol */
    int64_t *values;
} search;

const int64_t *tg_hints(const tg_shapes *s)
{
    int64_t *values = TG_NEW(s->arena, int64_t, s->symbols.count);
    TG_EACH(symbol, s->symbols)
        values[(*symbol)->index] = (*symbol)->hint;
    return values;
}

void tg_set_hints(tg_shapes *s, const int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!s->symbols.items[i]->expr->is_from_data)
            s->symbols.items[i]->hint = values[i];
}

static bool holds(const search *x, tg_expr condition)
{
    tg_number truth;
    return tg_evaluate(condition, x->values, &truth) && truth.integer;
}

static bool is_witness(const search *x)
{
    if (!holds(x, x->condition))
        return false;
    TG_EACH(fact, x->facts)
        if (!holds(x, *fact))
            return false;
    return true;
}

/* Gives `value` to `symbol`, or for NULL to all that vary. The others have their hints. */
static bool works_with(search *x, const tg_symbol *symbol, int64_t value)
{
    TG_EACH(each, x->varied) {
        const size_t i = (*each)->index;
        const bool is_set = !symbol || symbol == *each;
        x->values[i] = tg_clamped(is_set ? value : (*each)->hint, x->ranges[i]);
        if (symbol == *each && x->values[i] != value)
            return false;
    }
    return is_witness(x);
}

static bool works_along_a_line(search *x, int64_t first_distance, int64_t last_distance)
{
    for (int64_t distance = first_distance; distance <= last_distance;
         distance += distance < FAR ? 1 : distance / 8)
        for (int64_t sign = 1; sign >= -1; sign -= 2) {
            TG_EACH(symbol, x->varied)
                if (works_with(x, *symbol, (*symbol)->hint + sign * distance))
                    return true;
            if (x->varied.count > 1 &&
                works_with(x, NULL, x->varied.items[0]->hint + sign * distance))
                return true;
        }
    return false;
}

/* As in n == 50000. */
static bool works_at_number_in(tg_expr e, void *context)
{
    search *x = context;
    for (size_t i = 0; e->kind == TG_EXPR_SUM && e->value > INT64_MIN && i < e->count; i++)
        TG_EACH(symbol, x->varied)
            if (works_with(x, *symbol, -e->value / e->coefficients[i]))
                return true;
    return false;
}

/* In boxes of every scale, at the low end of each range. The sequence is always the same. */
static bool works_somewhere(search *x)
{
    uint64_t state = 1;
    for (int tried = 0; tried < SCATTERED_POINTS; tried++) {
        TG_EACH(symbol, x->varied) {
            const tg_range range = x->ranges[(*symbol)->index];
            state = state * 6364136223846793005U + 1442695040888963407U;
            const int64_t offset = (int64_t)(state >> 33) % (4 << (state >> 20) % 10);
            const int64_t low = range.min > -FAR ? range.min : -offset / 2 * 3;
            x->values[(*symbol)->index] = tg_clamped(low + offset, range);
        }
        if (is_witness(x))
            return true;
    }
    return false;
}

/* Lists the facts about what varies. If `spreads`, the other symbols of those vary too. */
static void gather(search *x, bool *is_varied, bool spreads)
{
    tg_shapes *s = x->s;
    x->varied.count = x->facts.count = 0;
    TG_EACH(fact, s->facts) {
        bool matters = false;
        for (size_t i = 0; i < s->symbols.count && !matters && !(*fact)->is_from_data; i++)
            matters = is_varied[i] && tg_mentions(*fact, s->symbols.items[i]);
        if (matters && spreads)
            tg_expr_mark_symbols(*fact, is_varied);
        if (matters)
            TG_PUSH(s->arena, x->facts, *fact);
    }
    TG_EACH(symbol, s->symbols) {
        if (!is_varied[(*symbol)->index])
            continue;
        const tg_range known = tg_bounds(s, (*symbol)->expr), promised = (*symbol)->promised;
        x->ranges[(*symbol)->index] =
            (tg_range){tg_clamped(promised.min, known), tg_clamped(promised.max, known)};
        TG_PUSH(s->arena, x->varied, *symbol);
    }
}

const int64_t *tg_find_witness(tg_shapes *s, tg_expr condition)
{
    search x = {s, condition, .ranges = TG_NEW(s->arena, tg_range, s->symbols.count),
                .values = (int64_t *)tg_hints(s)};
    if (holds(&x, condition))
        return x.values;
    bool *is_varied = TG_NEW(s->arena, bool, s->symbols.count);
    tg_expr_mark_symbols(condition, is_varied);
    for (size_t tried_count = 0;;) {
        gather(&x, is_varied, false);
        if (x.varied.count == tried_count)
            return NULL;
        if (works_along_a_line(&x, 0, NEAR) || tg_expr_any(condition, works_at_number_in, &x) ||
            works_along_a_line(&x, NEAR + 1, FAR) || (x.varied.count > 1 && works_somewhere(&x)) ||
            works_along_a_line(&x, FAR, FARTHEST))
            return x.values;
        tried_count = x.varied.count;
        gather(&x, is_varied, true);
    }
}

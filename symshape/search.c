#include "symshape/search.h"

#include <string.h>

#include "symshape/evaluate.h"
#include "symshape/parse.h"

#include "symshape/print.h"
#include "symshape/prover.h"

/* A point takes tens of nanoseconds, so these keep a question within about a second. */
enum { MOST_POINTS = 1 << 20, MOST_REPAIR_STEPS = 1 << 24, NEIGHBOURS = 1 << 12 };

typedef struct {
    tg_shapes *s;
    size_t count;         /* of symbols */
    const bool *is_fixed; /* repairs leave these alone */
    int64_t *values, *saved;
    bool **uses; /* by guard and symbol */
    int64_t steps_left;
} point;

static point point_new(tg_shapes *s, const bool *is_fixed)
{
    size_t count = s->symbols.count;
    point p = {s,
               count,
               is_fixed,
               TG_NEW(s->arena, int64_t, count),
               TG_NEW(s->arena, int64_t, count),
               TG_NEW(s->arena, bool *, s->guards.count),
               MOST_REPAIR_STEPS};
    for (size_t i = 0; i < count; i++)
        p.values[i] = s->symbols.items[i]->hint;
    for (size_t i = 0; i < s->guards.count; i++)
        tg_expr_mark_symbols(s->guards.items[i]->condition,
                             p.uses[i] = TG_NEW(s->arena, bool, count));
    return p;
}

static bool holds(const point *p, size_t guard)
{
    tg_number truth;
    return tg_evaluate(p->s->guards.items[guard]->condition, p->values, &truth) && truth.integer;
}

/* Of the guards that `matter`, or of all for NULL. The number of guards if none fails. */
static size_t first_failing(const point *p, const bool *matter)
{
    size_t guard = 0;
    while (guard < p->s->guards.count && ((matter && !matter[guard]) || holds(p, guard)))
        guard++;
    return guard;
}

/* Tries `value` for a free symbol, alone and then with those that were traced equal to it. */
static bool try_value(point *p, const bool *matter, size_t guard, size_t symbol, int64_t value)
{
    tg_symbol *const *symbols = p->s->symbols.items;
    p->steps_left--;
    for (int with_twins = 0; with_twins < 2 && value >= 0; with_twins++) {
        for (size_t i = 0; i < p->count; i++)
            if (i == symbol ||
                (with_twins && !p->is_fixed[i] && symbols[i]->hint == symbols[symbol]->hint))
                p->values[i] = value;
        if (holds(p, guard) && first_failing(p, matter) > guard)
            return true;
        memcpy(p->values, p->saved, p->count * sizeof *p->values);
    }
    return false;
}

/* Looks for a value of a free symbol that gets past `guard`: first among the likely, then nearby.
 */
static bool repair(point *p, const bool *matter, size_t guard)
{
    memcpy(p->saved, p->values, p->count * sizeof *p->values);
    int64_t reach = 64;
    for (size_t i = 0; i < p->count; i++)
        reach = p->values[i] < MOST_POINTS && 8 * p->values[i] > reach ? 8 * p->values[i] : reach;
    for (size_t symbol = 0; symbol < p->count; symbol++) {
        if (p->is_fixed[symbol] || !p->uses[guard][symbol])
            continue;
        int64_t now = p->values[symbol];
        for (size_t other = 0; other < p->count; other++)
            if (try_value(p, matter, guard, symbol,
                          other == symbol ? p->s->symbols.items[symbol]->hint : p->values[other]))
                return true;
        for (int64_t distance = 1; distance <= reach && p->steps_left > 0; distance++)
            if (try_value(p, matter, guard, symbol, now + distance) ||
                try_value(p, matter, guard, symbol, now - distance))
                return true;
    }
    return false;
}

/* The first guard that fails however the free symbols are chosen, as far as repairs find. */
static size_t first_broken(point *p, const bool *matter)
{
    size_t guard;
    while ((guard = first_failing(p, matter)) < p->s->guards.count && repair(p, matter, guard))
        continue;
    return guard;
}

typedef struct {
    const tg_promise *promise;
    tg_shapes *copy;
    tg_expr *symbols; /* of the copy */
} witness;

/* A free symbol takes the value that an equation gives it, or else its traced one. */
static tg_expr in_copy(void *context, const char *name)
{
    witness *w = context;
    TG_EACH(at, w->promise->s->symbols) {
        const tg_symbol *symbol = *at;
        tg_problem problem;
        if (strcmp(symbol->name, name) != 0)
            continue;
        if (w->symbols[symbol->index] || !symbol->equal_to)
            return w->symbols[symbol->index] ? w->symbols[symbol->index]
                                             : tg_expr_int(w->copy, symbol->hint);
        return tg_expr_parse(w->copy, tg_expr_text(w->copy->arena, symbol->equal_to), in_copy, w,
                             &problem);
    }
    return NULL;
}

/* In a copy of the shapes that knows the promise and none of the guards. */
static bool is_proved(const tg_promise *promise, tg_expr condition)
{
    tg_arena scratch = {0};
    witness w = {promise, tg_shapes_new(&scratch),
                 TG_NEW(&scratch, tg_expr, promise->s->symbols.count)};
    TG_EACH(at, promise->s->symbols) {
        tg_range range = promise->ranges[(*at)->index];
        if (promise->is_promised[(*at)->index])
            w.symbols[(*at)->index] =
                tg_expr_symbol(w.copy, (*at)->name, NULL, tg_clamped((*at)->hint, range), range);
    }
    tg_problem problem;
    tg_expr copied =
        tg_expr_parse(w.copy, tg_expr_text(&scratch, condition), in_copy, &w, &problem);
    bool proved = copied && tg_proves(w.copy, copied);
    tg_arena_free(&scratch);
    return proved;
}

static point promised_point(const tg_promise *promise)
{
    point p = point_new(promise->s, promise->is_promised);
    for (size_t i = 0; i < p.count; i++)
        p.values[i] =
            promise->is_promised[i] ? tg_clamped(p.values[i], promise->ranges[i]) : p.values[i];
    return p;
}

/* Marks the guards that speak of `symbols`, and of the symbols that those tie to them through a
 * free one. `symbols` grows by what the guards speak of. */
static bool *entangled(const point *p, bool *symbols)
{
    bool *matter = TG_NEW(p->s->arena, bool, p->s->guards.count),
         *carriers = tg_duplicate(p->s->arena, symbols, p->count, 1);
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t guard = 0; guard < p->s->guards.count; guard++) {
            bool touches = false;
            for (size_t i = 0; i < p->count; i++)
                touches |= carriers[i] && p->uses[guard][i];
            for (size_t i = 0; i < p->count && touches && !matter[guard]; i++) {
                symbols[i] |= p->uses[guard][i];
                carriers[i] |= p->uses[guard][i] && !p->is_fixed[i];
                grew = true;
            }
            matter[guard] |= touches;
        }
    }
    return matter;
}

/* Goes to point `number` of the box of the `varied` symbols, counted from its lowest corner or from
 * its highest. False if it has no such point. */
static bool go_to(point *p, const tg_promise *promise, const bool *varied, int64_t number,
                  bool is_from_top)
{
    for (size_t i = 0; i < p->count; i++) {
        tg_range range = promise->ranges[i];
        if (varied[i] && promise->is_promised[i]) {
            int64_t width = range.max - range.min + 1;
            p->values[i] = is_from_top ? range.max - number % width : range.min + number % width;
            number /= width;
        }
    }
    return number == 0;
}

/* The symbols of a guard, and those that its free symbols are tied to. */
static bool *symbols_behind(const point *p, size_t guard, bool *out_has_free)
{
    bool *symbols = TG_NEW(p->s->arena, bool, p->count);
    *out_has_free = false;
    for (size_t i = 0; i < p->count; i++)
        *out_has_free |= symbols[i] = p->uses[guard][i] && !p->is_fixed[i];
    entangled(p, symbols);
    for (size_t i = 0; i < p->count; i++)
        symbols[i] |= p->uses[guard][i];
    return symbols;
}

tg_outcome tg_test_guard(const tg_promise *promise, size_t index)
{
    tg_shapes *s = promise->s;
    point p = promised_point(promise);
    bool has_free, *varied = symbols_behind(&p, index, &has_free);
    tg_outcome outcome = {0};
    for (size_t i = p.count; i--;)
        outcome.symbol =
            varied[i] && promise->is_promised[i] ? s->symbols.items[i] : outcome.symbol;
    if (!outcome.symbol || is_proved(promise, s->guards.items[index]->condition))
        return outcome;
    bool *matter = entangled(&p, tg_duplicate(s->arena, varied, p.count, 1));
    bool is_too_large = go_to(&p, promise, varied, MOST_POINTS, false);
    for (int64_t tried = 0; tried < MOST_POINTS && p.steps_left > 0; tried++) {
        bool is_from_top = is_too_large && tried >= MOST_POINTS / 2;
        if (!go_to(&p, promise, varied, is_from_top ? tried - MOST_POINTS / 2 : tried, is_from_top))
            break;
        size_t broken = !has_free && holds(&p, index) ? s->guards.count : first_broken(&p, matter);
        if (broken == s->guards.count || p.steps_left <= 0 || (broken < index && outcome.broken))
            continue;
        outcome.broken = s->guards.items[broken];
        outcome.values = tg_duplicate(s->arena, p.values, p.count, sizeof *p.values);
        if (broken >= index)
            break;
    }
    outcome.is_open = !outcome.broken && (is_too_large || p.steps_left <= 0);
    return outcome;
}

const tg_guard *tg_pinning_guard(tg_shapes *s, const tg_symbol *symbol)
{
    bool *is_fixed = TG_NEW(s->arena, bool, s->symbols.count);
    is_fixed[symbol->index] = true;
    point p = point_new(s, is_fixed);
    int64_t traced = symbol->hint;
    bool is_proved_fixed = tg_proves_equal(s, symbol->expr, tg_expr_int(s, traced));
    size_t culprit = s->guards.count;
    for (int64_t distance = 1; distance <= NEIGHBOURS && traced < INT64_MAX / (NEIGHBOURS + 1);
         distance++) {
        const int64_t others[] = {traced + distance, traced * (distance + 1), traced - distance};
        for (size_t i = 0; i < TG_COUNT(others); i++) {
            if (others[i] == traced || others[i] < (traced > 0)) /* an empty axis is no variety */
                continue;
            p.values[symbol->index] = others[i];
            size_t broken = first_broken(&p, NULL);
            if (broken == s->guards.count || (p.steps_left <= 0 && !is_proved_fixed))
                return NULL;
            culprit = culprit == s->guards.count || broken > culprit ? broken : culprit;
        }
        if (is_proved_fixed)
            break;
    }
    return culprit < s->guards.count ? s->guards.items[culprit] : NULL;
}

typedef struct {
    const tg_promise *promise;
    point p;
    size_t symbol;
    bool *others, *matter; /* the other symbols that share a guard with it, and those guards */
    bool at_corners;       /* of the others' ranges; otherwise where they were traced */
} line;

static bool works_at(line *l, int64_t value)
{
    l->p.values[l->symbol] = value;
    for (int is_top = 0; is_top <= l->at_corners; is_top++) {
        if (l->at_corners)
            go_to(&l->p, l->promise, l->others, 0, is_top);
        if (first_broken(&l->p, l->matter) < l->p.s->guards.count)
            return false;
    }
    return true;
}

/* The best run among `works`, in its indices. Its stride is a gap between neighbours that work. */
static int64_t best_run(const bool *works, int64_t count, tg_range *out, int64_t *out_stride)
{
    enum { MOST_STRIDES = 8 };
    int64_t strides[MOST_STRIDES] = {1}, stride_count = 1, best = 0;
    for (int64_t i = 0, last = -1; i < count && stride_count < MOST_STRIDES;
         last = works[i] ? i : last, i++) {
        bool is_new = works[i] && last >= 0;
        for (int64_t j = 0; j < stride_count; j++)
            is_new &= strides[j] != i - last;
        if (is_new)
            strides[stride_count++] = i - last;
    }
    for (int64_t j = 0; j < stride_count; j++) {
        for (int64_t first = 0, stride = strides[j]; first < count; first++) {
            int64_t length = 0;
            while ((first < stride || !works[first - stride]) && first + length * stride < count &&
                   works[first + length * stride])
                length++;
            if (length > best) {
                best = length;
                *out = (tg_range){first, first + (length - 1) * stride};
                *out_stride = stride;
            }
        }
    }
    return best;
}

/* How many more strides work beyond `last`, if those that do are all at the start. */
static int64_t further_strides(line *l, int64_t last, int64_t stride, int64_t limit)
{
    int64_t low = 0, high = (limit - last) / stride;
    while (low < high) {
        int64_t middle = high - (high - low) / 2;
        if (works_at(l, last + middle * stride))
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

bool tg_widest_run(const tg_promise *promise, const tg_symbol *symbol, tg_range *out_range,
                   int64_t *out_stride)
{
    tg_arena *arena = promise->s->arena;
    tg_range range = promise->ranges[symbol->index];
    int64_t count = range.max - range.min < MOST_POINTS ? range.max - range.min + 1 : MOST_POINTS;
    bool *works = TG_NEW(arena, bool, count);
    for (int at_corners = 1; at_corners >= 0; at_corners--) {
        line l = {promise, promised_point(promise), symbol->index,
                  TG_NEW(arena, bool, promise->s->symbols.count), .at_corners = at_corners};
        l.others[l.symbol] = true;
        l.matter = entangled(&l.p, l.others);
        l.others[l.symbol] = false;
        for (int64_t i = 0; i < count; i++)
            works[i] = works_at(&l, range.min + i);
        if (best_run(works, count, out_range, out_stride) > at_corners) {
            bool reaches_end = out_range->max + *out_stride >= count;
            *out_range = (tg_range){range.min + out_range->min, range.min + out_range->max};
            out_range->max += reaches_end ? *out_stride * further_strides(&l, out_range->max,
                                                                          *out_stride, range.max)
                                          : 0;
            return true;
        }
    }
    return false;
}

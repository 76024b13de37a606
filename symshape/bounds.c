/* Interval arithmetic. A bound that passes 64 bits becomes no bound. */
#include <math.h>

#include "symshape/polynomial.h"
#include "symshape/prover.h"

/* Holds any product of two bounds, and INFINITE stays clear of them all. */
__extension__ typedef __int128 wide;
#define INFINITE ((wide)1 << 126)

static const tg_range everything = {-TG_UNBOUNDED, TG_UNBOUNDED};

static wide widen(int64_t bound)
{
    return bound == TG_UNBOUNDED ? INFINITE : bound <= -TG_UNBOUNDED ? -INFINITE : bound;
}

static int64_t clamp(wide value, int64_t min, int64_t max)
{
    return value < min ? min : value > max ? max : (int64_t)value;
}

static tg_range narrow(wide min, wide max)
{
    return (tg_range){clamp(min, -TG_UNBOUNDED, TG_UNBOUNDED - 1),
                      clamp(max, 1 - TG_UNBOUNDED, TG_UNBOUNDED)};
}

static wide smaller(wide a, wide b)
{
    return a < b ? a : b;
}

static wide larger(wide a, wide b)
{
    return a > b ? a : b;
}

static tg_range add(tg_range a, tg_range b)
{
    bool has_min = a.min > -TG_UNBOUNDED && b.min > -TG_UNBOUNDED;
    bool has_max = a.max < TG_UNBOUNDED && b.max < TG_UNBOUNDED;
    return narrow(has_min ? (wide)a.min + b.min : -INFINITE,
                  has_max ? (wide)a.max + b.max : INFINITE);
}

/* The bounds of a function that is monotonic in each operand. */
static tg_range corners(tg_range a, tg_range b, wide (*function)(int64_t, int64_t))
{
    wide p = function(a.min, b.min), q = function(a.min, b.max);
    wide r = function(a.max, b.min), t = function(a.max, b.max);
    return narrow(smaller(smaller(p, q), smaller(r, t)), larger(larger(p, q), larger(r, t)));
}

/* No bound times anything but 0 reaches TG_UNBOUNDED again, so it needs no case of its own. */
static wide times(int64_t a, int64_t b)
{
    return (wide)a * b;
}

/* for b > 0 */
static wide over(int64_t a, int64_t b)
{
    return widen(a) == a ? tg_floor_divide(a, b) : widen(a);
}

/* for a > 0 and b >= 0 */
static wide raised(int64_t a, int64_t b)
{
    wide result = 1;
    while (a > 1 && b-- > 0 && result < TG_UNBOUNDED)
        result *= a;
    return result;
}

static tg_range exactly(int64_t value)
{
    return narrow(value, value);
}

static tg_range scaled(int64_t factor, tg_range a)
{
    return corners(exactly(factor), a, times);
}

static tg_range intersect(tg_range a, tg_range b)
{
    return narrow(larger(a.min, b.min), smaller(a.max, b.max));
}

static tg_range sum_bounds(tg_shapes *s, tg_expr e)
{
    tg_range bounds = exactly(e->value);
    for (size_t i = 0; i < e->count; i++)
        bounds = add(bounds, scaled(e->coefficients[i], tg_bounds(s, e->args[i])));
    int64_t scale, offset;
    tg_expr core = tg_expr_core(s, e, &scale, &offset);
    return intersect(bounds, add(scaled(scale, core->knowledge->assumed), exactly(offset)));
}

/* Bounds a real that is an integer times or over a positive number. Rounding is monotonic, so the
 * ends are computed just as the value is. */
static bool real_bounds(tg_shapes *s, tg_expr e, double ends[2])
{
    if (e->kind == TG_EXPR_TO_REAL) {
        tg_range bounds = tg_bounds(s, e->args[0]);
        ends[0] = bounds.min == -TG_UNBOUNDED ? -INFINITY : (double)bounds.min;
        ends[1] = bounds.max == TG_UNBOUNDED ? INFINITY : (double)bounds.max;
        return true;
    }
    if ((e->kind != TG_EXPR_REAL_MUL && e->kind != TG_EXPR_REAL_DIV) ||
        e->args[1]->kind != TG_EXPR_REAL || !isnormal(e->args[1]->real) || e->args[1]->real < 0 ||
        !real_bounds(s, e->args[0], ends))
        return false;
    for (int i = 0; i < 2; i++)
        ends[i] =
            e->kind == TG_EXPR_REAL_MUL ? ends[i] * e->args[1]->real : ends[i] / e->args[1]->real;
    return true;
}

static tg_range rounded_bounds(tg_shapes *s, tg_expr e)
{
    static double (*const rounders[])(double) = {[TG_EXPR_FLOOR] = floor,
                                                 [TG_EXPR_CEIL] = ceil,
                                                 [TG_EXPR_TRUNC] = trunc,
                                                 [TG_EXPR_ROUND] = nearbyint};
    double ends[2];
    if (!real_bounds(s, e->args[0], ends))
        return everything;
    for (int i = 0; i < 2; i++)
        ends[i] = rounders[e->kind](fmax(-0x1p64, fmin(ends[i], 0x1p64)));
    return narrow((wide)ends[0], (wide)ends[1]);
}

static tg_range binary_bounds(tg_expr_kind kind, tg_range a, tg_range b)
{
    switch (kind) {
    case TG_EXPR_MIN:
        return narrow(smaller(a.min, b.min), smaller(a.max, b.max));
    case TG_EXPR_MAX:
        return narrow(larger(a.min, b.min), larger(a.max, b.max));
    case TG_EXPR_POWER:
        return a.min > 0 && b.min >= 0 ? corners(a, b, raised) : everything;
    case TG_EXPR_BIT_AND:
        if (a.min < 0 && b.min < 0)
            return everything;
        return narrow(0, smaller(a.min < 0 ? INFINITE : a.max, b.min < 0 ? INFINITE : b.max));
    case TG_EXPR_FLOORDIV:
        if (b.min > 0)
            return corners(a, b, over);
        return b.min == 0 ? narrow(smaller(a.min, 0), larger(a.max, 0)) : everything;
    default:
        if (b.min < 0)
            return everything;
        return narrow(0, smaller(larger(widen(b.max) - 1, 0), a.min >= 0 ? a.max : INFINITE));
    }
}

/* a % d is known if a % c is, for a multiple c of d. */
static tg_range known_remainder(const tg_shapes *s, tg_expr e)
{
    tg_expr a = e->args[0], d = e->args[1];
    TG_EACH(fact, s->facts) {
        if ((*fact)->kind != TG_EXPR_ZERO || !tg_expr_is_int(d) || d->value <= 0)
            continue;
        tg_expr atom = (*fact)->args[0];
        atom = atom->kind == TG_EXPR_SUM ? atom->args[0] : atom;
        tg_range known = atom->knowledge->assumed;
        if (atom->kind == TG_EXPR_MOD && atom->args[0] == a && known.min == known.max &&
            tg_expr_is_int(atom->args[1]) && atom->args[1]->value % d->value == 0)
            return exactly(tg_floor_modulo(known.min, d->value));
    }
    return everything;
}

static tg_range structural_bounds(tg_shapes *s, tg_expr e)
{
    if (tg_expr_is_condition(e))
        return (tg_range){0, 1};
    if (e->symbol)
        return everything;
    if (e->kind == TG_EXPR_SUM)
        return sum_bounds(s, e);
    if (e->kind == TG_EXPR_GROUP)
        return tg_bounds(s, e->args[0]);
    if (tg_sort_of(e->kind) == TG_ROUNDING_SORT)
        return rounded_bounds(s, e);
    if (e->kind != TG_EXPR_PRODUCT)
        return intersect(binary_bounds(e->kind, tg_bounds(s, e->args[0]), tg_bounds(s, e->args[1])),
                         e->kind == TG_EXPR_MOD ? known_remainder(s, e) : everything);
    tg_range bounds = exactly(1);
    for (size_t i = 0; i < e->count; i++)
        bounds = corners(bounds, tg_bounds(s, e->args[i]), times);
    return bounds;
}

tg_range tg_bounds(tg_shapes *s, tg_expr e)
{
    if (tg_expr_is_int(e))
        return exactly(e->value);
    struct tg_knowledge *known = e->knowledge;
    if (known->bounds_age != s->age + 1) {
        known->bounds = intersect(structural_bounds(s, e), known->assumed);
        known->bounds_age = s->age + 1;
    }
    return known->bounds;
}

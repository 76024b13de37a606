/* Evenly spaced numbers, windows, and differences and sums along an axis. */
#include <math.h>

#include "export/ops/op.h"

/* In float64. Each half is counted from its own end, so that both ends are exact. As in PyTorch,
 * the ends and the step are first rounded to `rounded`, since the last bit shows in a search for a
 * bin. */
static tg_value evenly_spaced(tg_builder *b, const tg_call *call, tg_dtype rounded, bool is_whole)
{
    tg_expr count = tg_arg_size(b, call, "steps"), one = tg_fixed(b, 1);
    tg_require(b, tg_expr_ge(b->s, count, tg_fixed(b, 0)), "to make a tensor");
    tg_value ends[2];
    for (int i = 0; i < 2; i++) {
        ends[i] = tg_cast(b, tg_arg_tensor(b, call, i ? "end" : "start"), rounded);
        ends[i] = is_whole ? tg_unary_op(b, TG_TRUNC, ends[i]) : ends[i];
    }
    tg_value gaps = tg_weak(b, tg_expr_max(b->s, tg_expr_sub(b->s, count, one), one));
    tg_value step = tg_cast(b, tg_div(b, tg_sub(b, ends[1], ends[0]), gaps), TG_FLOAT64),
             places = tg_cast(b, tg_iota(b, count), TG_FLOAT64);
    tg_value half =
        tg_weak(b, tg_expr_max(b->s, tg_expr_floordiv(b->s, count, tg_fixed(b, 2)), one));
    tg_value from_start = tg_add(b, ends[0], tg_mul(b, step, places));
    return tg_where(b, tg_less(b, places, half), from_start,
                    tg_sub(b, ends[1], tg_mul(b, step, tg_sub(b, gaps, places))));
}

static tg_value space(tg_builder *b, tg_call *call)
{
    const tg_dtype dtype = tg_arg_dtype(b, call, b->default_real);
    tg_value base = tg_arg_optional(b, call, "base");
    tg_value x = evenly_spaced(b, call, dtype == TG_FLOAT32 && !base ? dtype : TG_FLOAT64,
                               tg_dtype_is_whole(dtype));
    call->makes_tensor = true;
    return tg_cast(b, base ? tg_pow(b, base, x) : x, dtype);
}

enum { HANN, HAMMING, BLACKMAN, BARTLETT };

static tg_value window(tg_builder *b, tg_call *call)
{
    static const double terms[][3] = {{0.5, 0.5}, {0.54, 0.46}, {0.42, 0.5, 0.08}};
    tg_expr count = tg_arg_size(b, call, "window_length");
    tg_require(b, tg_expr_ge(b->s, count, tg_fixed(b, 0)), "to make a tensor");
    bool is_periodic = !tg_arg_is_given(call, "periodic") || tg_arg_bool(b, call, "periodic");
    tg_value x = tg_div(b, tg_cast(b, tg_iota(b, count), TG_FLOAT64),
                        tg_weak(b, tg_expr_linear(b->s, 1, count, is_periodic - 1)));
    tg_value y = tg_sub(b, tg_int(b, 1), tg_abs(b, tg_sub(b, tg_add(b, x, x), tg_int(b, 1))));
    for (int i = 0; i < 3 && call->op->variant != BARTLETT; i++) {
        tg_value wave = tg_unary_op(b, TG_COS, tg_mul(b, x, tg_real(b, 2 * M_PI * i)));
        wave = tg_mul(b, wave, tg_real(b, terms[call->op->variant][i] * (i == 1 ? -1 : 1)));
        y = i ? tg_add(b, y, wave) : wave;
    }
    y = tg_where(b, tg_truth_value(b, tg_expr_eq(b->s, count, tg_fixed(b, 1))), tg_int(b, 1), y);
    return tg_cast(b, y, tg_arg_dtype(b, call, b->default_real));
}

/* All but the last element of an axis or, if `is_later`, all but the first. */
static tg_value neighbours(tg_builder *b, tg_value x, int axis, bool is_later)
{
    tg_expr size = tg_size(b, x, axis), zero = tg_fixed(b, 0);
    tg_expr count = tg_expr_max(b->s, tg_expr_linear(b->s, 1, size, -1), zero);
    return tg_narrow(b, x, axis, is_later ? tg_expr_sub(b->s, size, count) : zero, count);
}

static tg_value steps_of(tg_builder *b, tg_value x, int axis)
{
    tg_value later = neighbours(b, x, axis, true);
    return tg_binary_op(b, x->dtype == TG_BOOL ? TG_XOR : TG_SUB, later,
                        neighbours(b, x, axis, false));
}

static tg_value difference(tg_builder *b, tg_call *call)
{
    enum { MOST_ROUNDS = 1000 };
    tg_value x = tg_arg_self(b, call), parts[3];
    int axis = tg_arg_axis(b, call, "dim", tg_rank(x));
    int64_t rounds = tg_arg_int(b, call, "n");
    tg_expect(b, rounds >= 0 && rounds <= MOST_ROUNDS, "at most a thousand differences");
    size_t count = 0;
    for (int i = 0; i < 3 && rounds; i++)
        if ((parts[count] =
                 tg_arg_optional(b, call, (const char *[]){"prepend", "self", "append"}[i])))
            count++;
    for (size_t i = 0; i < count; i++)
        x = tg_cast(b, x, tg_dtype_promote(x->dtype, parts[i]->dtype));
    for (size_t i = 0; i < count; i++)
        parts[i] = tg_cast(b, parts[i], x->dtype);
    for (x = count ? tg_cat(b, parts, count, axis) : x; rounds--;)
        x = steps_of(b, x, axis);
    return x;
}

static tg_value trapezoids(tg_builder *b, tg_call *call)
{
    tg_value y = tg_arg_self(b, call), x = tg_arg_optional(b, call, "x");
    int axis = tg_arg_axis(b, call, "dim", tg_rank(y));
    if (x && tg_rank(x) == 1)
        x = tg_along(b, x, axis, tg_rank(y));
    while (x && tg_rank(x) < tg_rank(y))
        x = tg_unsqueeze(b, x, 0);
    tg_value widths = x ? steps_of(b, x, axis) : tg_arg_tensor(b, call, "dx");
    tg_value areas =
        tg_mul(b, tg_add(b, neighbours(b, y, axis, false), neighbours(b, y, axis, true)), widths);
    tg_value total =
        call->op->variant
            ? tg_scan(b, TG_SUM, areas, axis)
            : tg_drop_axes(b, tg_reduce_axes(b, TG_SUM, areas, 1U << axis), 1U << axis);
    return tg_div(b, total, tg_int(b, 2));
}

/* Of the parabola through three neighbours, at the one that is `at`: 0, 1 or 2. `x` and `y` have
 * the first of each three, then the second, and then the third. */
static tg_value parabola_slope(tg_builder *b, const tg_value x[3], const tg_value y[3], int at)
{
    tg_value left = tg_div(b, tg_sub(b, y[1], y[0]), tg_sub(b, x[1], x[0]));
    tg_value right = tg_div(b, tg_sub(b, y[2], y[1]), tg_sub(b, x[2], x[1]));
    tg_value bend = tg_div(b, tg_sub(b, right, left), tg_sub(b, x[2], x[0]));
    return tg_add(b, left,
                  tg_mul(b, bend, tg_add(b, tg_sub(b, x[at], x[0]), tg_sub(b, x[at], x[1]))));
}

static tg_value slope_along(tg_builder *b, tg_value y, tg_value x, int axis, int64_t edge_order)
{
    tg_expr size = tg_size(b, y, axis), one = tg_fixed(b, 1);
    tg_require(b, tg_expr_gt(b->s, size, tg_fixed(b, edge_order)), "to have a slope at the edges");
    tg_value parts[3];
    for (int at = 0; at < 3; at++) {
        const int points = at == 1 ? 3 : (int)edge_order + 1;
        tg_value xs[3] = {0}, ys[3] = {0};
        for (int i = 0; i < points; i++) {
            tg_expr start = tg_expr_linear(b->s, at == 2, size, at == 2 ? i - points : i);
            tg_expr length = at == 1 ? tg_expr_linear(b->s, 1, size, -2) : one;
            xs[i] = tg_narrow(b, x, axis, start, length);
            ys[i] = tg_narrow(b, y, axis, start, length);
        }
        parts[at] = points == 3 ? parabola_slope(b, xs, ys, at)
                                : tg_div(b, tg_sub(b, ys[1], ys[0]), tg_sub(b, xs[1], xs[0]));
    }
    return tg_cat(b, parts, 3, axis);
}

/* The spacing is a number, a list of them, or a list of coordinates. */
static tg_value gradient(tg_builder *b, tg_call *call)
{
    tg_value y = tg_to_float(b, tg_arg_self(b, call));
    tg_exprs axes = tg_arg_sizes(b, call, "dim");
    const tg_arg *spacing = tg_arg_named(call, "spacing");
    const size_t count = tg_arg_is_given(call, "dim") ? axes.count : (size_t)tg_rank(y);
    int64_t edge_order = tg_arg_int(b, call, "edge_order");
    tg_expect(b,
              (edge_order == 1 || edge_order == 2) &&
                  (spacing->kind != TG_ARG_LIST || spacing->count == count),
              "an edge order of 1 or 2, and a spacing for each axis");
    for (size_t i = 0; i < count; i++) {
        int axis =
            tg_axis(b, axes.count ? tg_static_int(b, axes.items[i]) : (int64_t)i, tg_rank(y));
        tg_value x = spacing->count ? spacing->items[i].value : spacing->value;
        if (!x || !tg_rank(x))
            x = tg_mul(b, tg_cast(b, tg_iota(b, tg_size(b, y, axis)), TG_FLOAT64),
                       x ? x : tg_int(b, 1));
        x = tg_along(b, tg_expand(b, tg_cast(b, x, TG_FLOAT64), TG_SHAPE(tg_size(b, y, axis))),
                     axis, tg_rank(y));
        tg_return(b, call, tg_cast(b, slope_along(b, y, x, axis, edge_order), y->dtype));
    }
    return NULL;
}

#define SPACED ".default|Tensor_Tensor|Tensor_Scalar|Scalar_Tensor(start, end, steps, "
#define WINDOW(name, kind)                                                  \
    {name "(window_length, dtype=None)", window, kind},                     \
    {                                                                       \
        name ".periodic(window_length, periodic, dtype=None)", window, kind \
    }

const tg_op tg_series_ops[] = {
    {"linspace" SPACED "dtype=None)", space},
    {"logspace" SPACED "base=10.0, dtype=None)", space},
    WINDOW("hann_window", HANN),
    WINDOW("hamming_window", HAMMING),
    WINDOW("blackman_window", BLACKMAN),
    WINDOW("bartlett_window", BARTLETT),
    {"diff(self, n=1, dim=-1, prepend=None, append=None)", difference},
    {"trapezoid.x(y, x, dim=-1)", trapezoids, false},
    {"trapezoid.dx(y, dx=1, dim=-1)", trapezoids, false},
    {"trapz.x(y, x, dim=-1)", trapezoids, false},
    {"trapz.dx(y, dx=1, dim=-1)", trapezoids, false},
    {"cumulative_trapezoid.x(y, x, dim=-1)", trapezoids, true},
    {"cumulative_trapezoid.dx(y, dx=1, dim=-1)", trapezoids, true},
    {"gradient.scalarint|scalararray|array|scalarrayint|scalarrayarray|tensorarrayint|tensorarray("
     "self, spacing=None, dim=None, edge_order=1)",
     gradient},
    {0},
};

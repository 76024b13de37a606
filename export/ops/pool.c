/* Pooling over one to three axes. A row's variant is the number of axes. */
#include <math.h>

#include "export/ops/window.h"

static tg_value image_of(tg_builder *b, const tg_call *call)
{
    tg_value x = tg_channels_last(b, tg_arg_self(b, call), call->op->variant);

    for (int axis = 1; axis <= 3; axis++)
        tg_require(b, tg_expr_gt(b->s, x->shape.sizes[axis], tg_fixed(b, 0)),
                   "to have an image to pool");
    return x;
}

static tg_value as_given(tg_builder *b, const tg_call *call, tg_value y)
{
    return tg_channels_first(b, y, call->op->variant, tg_rank(tg_arg_self(b, call)));
}

typedef struct {
    tg_value x;     /* channels last */
    tg_shape shape; /* of the result, likewise */
    tg_sliding sliding;
    bool is_adaptive;
} windows;

static windows windows_of(tg_builder *b, const tg_call *call)
{
    const int axes = call->op->variant;
    windows w = {image_of(b, call), .is_adaptive = tg_arg_is_given(call, "output_size")};
    w.shape = w.x->shape;
    if (w.is_adaptive) {
        tg_window_arg(b, call, "output_size", axes, 1, 0, w.shape.sizes + 1);
        return w;
    }
    tg_window_arg(b, call, "kernel_size", axes, 1, 1, w.sliding.kernel);
    tg_window_arg(b, call, tg_arg_sizes(b, call, "stride").count ? "stride" : "kernel_size", axes,
                  1, 1, w.sliding.stride);
    tg_window_arg(b, call, "padding", axes, 0, 0, w.sliding.padding);
    tg_window_arg(b, call, "dilation", axes, 1, 1, w.sliding.dilation);
    for (int axis = 0; axis < 3; axis++)
        w.shape.sizes[1 + axis] = tg_window_count(b, w.shape.sizes[1 + axis], &w.sliding, axis,
                                                  tg_arg_bool(b, call, "ceil_mode"));
    return w;
}

static tg_taps taps_of(tg_builder *b, const windows *w)
{
    return tg_window_taps(b, w->x->shape.sizes + 1, w->shape.sizes + 1,
                          w->is_adaptive ? NULL : &w->sliding);
}

enum { IMAGE_AXES = 0xe, TAP_AXIS = 1 << 2 };

/* For other types than float32. A mean of integers is truncated. */
static tg_value pool_plainly(tg_builder *b, const windows *w, tg_pooling pooling)
{
    const tg_taps taps = taps_of(b, w);
    tg_value x = tg_as_wide(b, w->x),
             lowest = x->dtype == TG_INT64 ? tg_int(b, -INT64_MAX) : tg_real(b, -INFINITY);
    const bool takes_max = pooling == TG_MAX_POOL;
    tg_value y =
        tg_reduce_axes(b, takes_max ? TG_LARGEST : TG_SUM,
                       tg_read_taps(b, x, &taps, takes_max ? lowest : tg_int(b, 0)), TAP_AXIS);
    if (!takes_max && pooling != TG_SUM_POOL) {
        tg_value counts = tg_reduce_axes(
            b, TG_SUM, pooling == TG_MEAN_POOL ? taps.is_inside : taps.is_counted, 2);
        y = tg_binary_op(b, TG_DIV, y, tg_unsqueeze(b, counts, 2));
    }
    return tg_reshape(b, tg_cast(b, y, w->x->dtype), &w->shape);
}

static tg_value pooled(tg_builder *b, const windows *w, tg_pooling pooling)
{
    if (w->is_adaptive && tg_expr_is(tg_shape_product(b->s, &w->shape, 1, 4), 1))
        return pooling == TG_MAX_POOL ? tg_reduce_axes(b, TG_LARGEST, w->x, IMAGE_AXES)
                                      : tg_mean(b, w->x, IMAGE_AXES);
    if (w->x->dtype != TG_FLOAT32)
        return pool_plainly(b, w, pooling);
    tg_value y = tg_node_new(b, TG_POOL, TG_FLOAT32, &w->shape, &w->x, 1);
    y->as.layer.sliding = w->sliding;
    y->as.layer.pooling = pooling;
    y->as.layer.adaptive = w->is_adaptive;
    return y;
}

static tg_value pool(tg_builder *b, const tg_call *call, tg_pooling pooling)
{
    const windows w = windows_of(b, call);
    return as_given(b, call, pooled(b, &w, pooling));
}

static tg_value max_pool(tg_builder *b, tg_call *call)
{
    return pool(b, call, TG_MAX_POOL);
}

/* The first pixel of a window that has its largest value, or the last that is NaN. */
static tg_value max_pool_with_indices(tg_builder *b, tg_call *call)
{
    const windows w = windows_of(b, call);
    const tg_taps taps = taps_of(b, &w);
    tg_value y = pooled(b, &w, TG_MAX_POOL), largest = tg_unsqueeze(b, tg_flatten(b, y, 1, 4), 2);
    tg_value values = tg_read_taps(b, w.x, &taps, tg_int(b, 0)),
             pixels = tg_unsqueeze(b, taps.pixels, 2);
    tg_value wins = tg_and(b, tg_equal(b, values, largest), tg_unsqueeze(b, taps.is_inside, 2));
    tg_value ranks = tg_where(b, wins, pixels, tg_int(b, INT64_MAX));
    tg_value best = tg_reduce_axes(
        b, TG_SMALLEST, tg_where(b, tg_is_nan(b, values), tg_neg(b, pixels), ranks), TAP_AXIS);
    tg_return(b, call, as_given(b, call, y));
    return as_given(b, call, tg_reshape(b, tg_abs(b, best), &w.shape));
}

static tg_value avg_pool(tg_builder *b, tg_call *call)
{
    tg_value divisor = tg_arg_optional(b, call, "divisor_override");
    if (divisor)
        return tg_binary_op(b, TG_DIV, pool(b, call, TG_SUM_POOL), divisor);
    return pool(b, call,
                tg_arg_bool(b, call, "count_include_pad") ? TG_MEAN_POOL_WITH_PADDING
                                                          : TG_MEAN_POOL);
}

/* Over two axes this is a resize, which is fast whether channels are first or last, few or many. */
static tg_value adaptive_avg_pool(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_expr sizes[3];
    tg_window_arg(b, call, "output_size", call->op->variant, 1, 0, sizes);
    if (call->op->variant != 2 || tg_rank(x) != 4 || !tg_dtype_is_float(x->dtype) ||
        tg_expr_is(tg_expr_mul(b->s, sizes[1], sizes[2]), 1))
        return pool(b, call, TG_MEAN_POOL);
    for (int axis = 2; axis < 4; axis++)
        tg_require(b, tg_expr_gt(b->s, x->shape.sizes[axis], tg_fixed(b, 0)),
                   "to have an image to pool");
    tg_value y =
        tg_node_new(b, TG_RESIZE, x->dtype,
                    TG_SHAPE(x->shape.sizes[0], x->shape.sizes[1], sizes[1], sizes[2]), &x, 1);
    y->as.resize.mode = TG_AREA;
    y->as.resize.factors[0] = y->as.resize.factors[1] = tg_expr_real(b->s, 0);
    return y;
}

#define MAX "(self, kernel_size, stride=[], padding=0, dilation=1, ceil_mode=False)"
#define MEAN "(self, kernel_size, stride=[], padding=0, ceil_mode=False, count_include_pad=True"

const tg_op tg_pool_ops[] = {
    {"max_pool1d" MAX, max_pool, 1},
    {"max_pool2d" MAX, max_pool, 2},
    {"max_pool3d" MAX, max_pool, 3},
    {"max_pool1d_with_indices" MAX, max_pool_with_indices, 1},
    {"max_pool2d_with_indices" MAX, max_pool_with_indices, 2},
    {"max_pool3d_with_indices" MAX, max_pool_with_indices, 3},
    {"avg_pool1d" MEAN ")", avg_pool, 1},
    {"avg_pool2d" MEAN ", divisor_override=None)", avg_pool, 2},
    {"avg_pool3d" MEAN ", divisor_override=None)", avg_pool, 3},
    {"adaptive_avg_pool1d(self, output_size)", adaptive_avg_pool, 1},
    {"adaptive_avg_pool2d(self, output_size)", adaptive_avg_pool, 2},
    {"adaptive_avg_pool3d(self, output_size)", adaptive_avg_pool, 3},
    {"_adaptive_avg_pool2d(self, output_size)", adaptive_avg_pool, 2},
    {"_adaptive_avg_pool3d(self, output_size)", adaptive_avg_pool, 3},
    {"adaptive_max_pool1d(self, output_size)", max_pool_with_indices, 1},
    {"adaptive_max_pool2d(self, output_size)", max_pool_with_indices, 2},
    {"adaptive_max_pool3d(self, output_size)", max_pool_with_indices, 3},
    {0},
};

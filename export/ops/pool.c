/* Pooling over one to three axes. A row's variant is the number of axes. */
#include "export/ops/window.h"

/* With ceil_mode a last, partial window counts, unless it would start in the padding behind. */
static tg_expr pooled_size(tg_builder *b, tg_expr size, const tg_sliding *sliding, int axis,
                           bool ceil_mode)
{
    tg_shapes *s = b->s;
    tg_expr stride = sliding->stride[axis], padding = sliding->padding[axis];
    tg_expr before_end = tg_expr_add(s, size, padding);
    tg_expr slack =
        tg_expr_sub(s, tg_expr_add(s, before_end, padding), tg_window_reach(b, sliding, axis));
    tg_expr steps = tg_expr_floordiv(s, slack, stride);
    if (ceil_mode) {
        tg_expr last_start = tg_expr_floordiv(s, tg_expr_linear(s, 1, before_end, -1), stride);
        steps = tg_expr_min(s, tg_expr_ceildiv(s, slack, stride), last_start);
    }
    tg_require(b, tg_expr_ge(s, steps, tg_fixed(b, 0)), "to fit the window in the padded input");
    return tg_expr_linear(s, 1, steps, 1);
}

static tg_value image_of(tg_builder *b, const tg_call *call)
{
    tg_value x = tg_channels_last(b, tg_arg_self(b, call), call->op->variant);
    tg_expect_float32(b, x);
    for (int axis = 1; axis <= 3; axis++)
        tg_require(b, tg_expr_gt(b->s, x->shape.sizes[axis], tg_fixed(b, 0)),
                   "to have an image to pool");
    return x;
}

static tg_value as_given(tg_builder *b, const tg_call *call, tg_value y)
{
    return tg_channels_first(b, y, call->op->variant, tg_rank(tg_arg_self(b, call)));
}

static tg_value pool(tg_builder *b, const tg_call *call, tg_pooling pooling)
{
    tg_value x = image_of(b, call);
    int axes = call->op->variant;
    tg_sliding sliding;
    tg_window_arg(b, call, "kernel_size", axes, 1, 1, sliding.kernel);
    tg_window_arg(b, call, tg_arg_sizes(b, call, "stride").count ? "stride" : "kernel_size", axes,
                  1, 1, sliding.stride);
    tg_window_arg(b, call, "padding", axes, 0, 0, sliding.padding);
    tg_window_arg(b, call, "dilation", axes, 1, 1, sliding.dilation);
    tg_shape shape = x->shape;
    for (int axis = 0; axis < 3; axis++)
        shape.sizes[1 + axis] = pooled_size(b, shape.sizes[1 + axis], &sliding, axis,
                                            tg_arg_bool(b, call, "ceil_mode"));
    tg_value y = tg_node_new(b, TG_POOL, x->dtype, &shape, &x, 1);
    y->as.layer.sliding = sliding;
    y->as.layer.pooling = pooling;
    return as_given(b, call, y);
}

static tg_value max_pool(tg_builder *b, tg_call *call)
{
    return pool(b, call, TG_MAX_POOL);
}

static tg_value with_indices(tg_builder *b, tg_call *call, tg_value y)
{
    tg_return(b, call, y);
    return tg_missing(b, TG_INT64, &y->shape, "the indices of max pooling");
}

static tg_value max_pool_with_indices(tg_builder *b, tg_call *call)
{
    return with_indices(b, call, max_pool(b, call));
}

static tg_value avg_pool(tg_builder *b, tg_call *call)
{
    tg_value divisor = tg_arg_optional(b, call, "divisor_override");
    if (divisor)
        return tg_div(b, pool(b, call, TG_SUM_POOL), divisor);
    return pool(b, call,
                tg_arg_bool(b, call, "count_include_pad") ? TG_MEAN_POOL_WITH_PADDING
                                                          : TG_MEAN_POOL);
}

static tg_value adaptive_pool(tg_builder *b, const tg_call *call, tg_pooling pooling)
{
    enum { IMAGE_AXES = 0xe };
    tg_value x = image_of(b, call);
    tg_shape shape = x->shape;
    tg_window_arg(b, call, "output_size", call->op->variant, 1, 0, shape.sizes + 1);
    if (tg_expr_is(tg_shape_product(b->s, &shape, 1, 4), 1))
        return as_given(b, call,
                        pooling == TG_MAX_POOL ? tg_reduce_axes(b, TG_LARGEST, x, IMAGE_AXES)
                                               : tg_mean(b, x, IMAGE_AXES));
    tg_value y = tg_node_new(b, TG_POOL, x->dtype, &shape, &x, 1);
    y->as.layer.pooling = pooling;
    y->as.layer.adaptive = true;
    return as_given(b, call, y);
}

/* Over two axes this is a resize, which is fast whether channels are first or last, few or many. */
static tg_value adaptive_avg_pool(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_expr sizes[3];
    tg_window_arg(b, call, "output_size", call->op->variant, 1, 0, sizes);
    if (call->op->variant != 2 || tg_rank(x) != 4 || !tg_dtype_is_float(x->dtype) ||
        tg_expr_is(tg_expr_mul(b->s, sizes[1], sizes[2]), 1))
        return adaptive_pool(b, call, TG_MEAN_POOL);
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

static tg_value adaptive_max_pool(tg_builder *b, tg_call *call)
{
    return with_indices(b, call, adaptive_pool(b, call, TG_MAX_POOL));
}

#define MAX "(self, kernel_size, stride=[], padding=0, dilation=1, ceil_mode=False)"
#define MEAN "(self, kernel_size, stride=[], padding=0, ceil_mode=False, count_include_pad=True"

const tg_op tg_pool_ops[] = {
    {"max_pool1d" MAX, max_pool, 1},
    {"max_pool2d" MAX, max_pool, 2},
    {"max_pool3d" MAX, max_pool, 3},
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
    {"adaptive_max_pool1d(self, output_size)", adaptive_max_pool, 1},
    {"adaptive_max_pool2d(self, output_size)", adaptive_max_pool, 2},
    {"adaptive_max_pool3d(self, output_size)", adaptive_max_pool, 3},
    {0},
};

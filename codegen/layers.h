/* A layer is a matmul or a convolution. Passes and lowering both ask these things of one. */
#ifndef TG_CODEGEN_LAYERS_H
#define TG_CODEGEN_LAYERS_H

#include "export/graph/graph.h"

static inline bool tg_is_layer(tg_value node)
{
    return node->primitive == TG_MATMUL || node->primitive == TG_CONV;
}

static inline bool tg_is_max_pool(tg_value node)
{
    return node->primitive == TG_POOL && node->as.layer.pooling == TG_MAX_POOL;
}

static inline bool tg_is_small_group(int64_t channels)
{
    return channels == 1 || channels == 2 || channels == 4 || channels == 8;
}

/* Small groups with a filter for each channel have a kernel and a weight layout of their own. */
static inline bool tg_is_depthwise(tg_value node)
{
    if (node->primitive != TG_CONV || node->as.layer.groups < 2)
        return false;
    tg_expr filters = node->shape.sizes[4];
    return tg_expr_is_int(filters) &&
           tg_expr_is(node->operands[TG_X]->shape.sizes[4], filters->value) &&
           tg_is_small_group(filters->value / node->as.layer.groups);
}

/* Of a convolution or a pool. */
static inline int64_t tg_groups_of(tg_value node)
{
    return node->primitive == TG_CONV ? node->as.layer.groups : 1;
}

/* How far a convolution's last window reaches past the end of one of its three axes. */
static inline tg_expr tg_padding_behind(tg_shapes *s, tg_value conv, int axis)
{
    const tg_sliding *w = &conv->as.layer.sliding;
    tg_expr last = tg_expr_add(
        s, tg_expr_mul(s, tg_expr_linear(s, 1, conv->shape.sizes[1 + axis], -1), w->stride[axis]),
        tg_expr_mul(s, tg_expr_linear(s, 1, w->kernel[axis], -1), w->dilation[axis]));
    tg_expr end = tg_expr_add(s, conv->operands[TG_X]->shape.sizes[1 + axis], w->padding[axis]);
    return tg_expr_max(s, tg_expr_sub(s, tg_expr_linear(s, 1, last, 1), end), tg_expr_int(s, 0));
}

/* The rows of a matmul's result, or the pixels of a convolution's. */
static inline tg_expr tg_rows_of(tg_shapes *s, tg_value node)
{
    return tg_shape_product(s, &node->shape, 0, tg_rank(node) - 1);
}

#endif

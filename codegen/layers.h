/* A layer is a matmul or a convolution. Passes and lowering both ask these things of one. */
#ifndef TG_CODEGEN_LAYERS_H
#define TG_CODEGEN_LAYERS_H

#include "export/graph/graph.h"

static inline bool tg_is_layer(tg_value node)
{
    return node->primitive == TG_MATMUL || node->primitive == TG_CONV;
}

/* One filter for each channel, which has a kernel and a weight layout of its own. */
static inline bool tg_is_depthwise(tg_value node)
{
    int64_t groups = node->as.layer.groups;
    return node->primitive == TG_CONV && groups > 1 && tg_expr_is(node->shape.sizes[4], groups) &&
           tg_expr_is(node->operands[TG_X]->shape.sizes[4], groups);
}

/* Of a convolution or a pool. */
static inline int64_t tg_groups_of(tg_value node)
{
    return node->primitive == TG_CONV ? node->as.layer.groups : 1;
}

/* The rows of a matmul's result, or the pixels of a convolution's. */
static inline tg_expr tg_rows_of(tg_shapes *s, tg_value node)
{
    return tg_shape_product(s, &node->shape, 0, tg_rank(node) - 1);
}

#endif

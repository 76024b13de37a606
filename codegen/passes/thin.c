/* Gives other forms to the layers that would leave most of a register tile, or a vector, empty. */
#include <math.h>

#include "codegen/passes/passes.h"
#include "export/ops/matmul.h"
#include "export/ops/op.h"
#include "symshape/evaluate.h"
#include "symshape/prover.h"

/* Whether each of its matrices is narrower than a panel, and there are many to do. */
static bool is_tiny(tg_value x, tg_value w)
{
    enum { LONGEST_SIDE = 8 };
    const tg_expr *size = w->shape.sizes;
    for (int axis = 1; axis < 3; axis++)
        if (!tg_expr_is_int(size[axis]) || size[axis]->value < (tg_expr_is(size[0], 1) ? 2 : 1) ||
            size[axis]->value > LONGEST_SIDE)
            return false;
    return tg_hint(size[0]) * tg_hint(x->shape.sizes[1]) >= 256;
}

/* Whether it sums the outer products of many short rows, as a covariance does. Turning and packing
 * those would take longer than the sums. */
static bool is_sum_over_rows(tg_builder *b, tg_value x, tg_value w)
{
    enum { LONGEST_ROW = 64, FEWEST_ROWS = 1024 };
    tg_layout first, second;
    return !w->is_constant && tg_hint(x->shape.sizes[1]) <= LONGEST_ROW &&
           tg_hint(w->shape.sizes[2]) <= LONGEST_ROW && tg_hint(w->shape.sizes[1]) >= FEWEST_ROWS &&
           tg_layout_trace(b->s, x, &first) && tg_expr_is(first.strides[1], 1) &&
           tg_layout_trace(b->s, w, &second) && tg_expr_is(second.strides[2], 1);
}

/* One with one column, or with one row and a matrix that would be packed in each call, is a sum of
 * elementwise products. That reads each factor once, where it lies, and sums in blocks. */
static tg_value unpacked(tg_builder *b, tg_value node)
{
    tg_value x = node->operands[TG_X], w = node->operands[TG_W];
    if (is_tiny(x, w) && !node->is_constant)
        return tg_plain_product(b, x, w, TG_PRODUCTS);
    if (tg_expr_is(node->shape.sizes[2], 1))
        return tg_reduce_axes(b, TG_SUM, tg_mul(b, x, tg_swap_axes(b, w, 1, 2)), 1U << 2);
    if (tg_expr_is(node->shape.sizes[1], 1) && !w->is_constant)
        return tg_reduce_axes(b, TG_SUM, tg_mul(b, w, tg_swap_axes(b, x, 1, 2)), 1U << 1);
    return is_sum_over_rows(b, x, w) ? tg_turned_product(b, tg_swap_axes(b, x, 1, 2), w) : NULL;
}

/* With one tap and many channels, turning the input into planes would take longer than the sums. */
static bool is_not_worth_turning(tg_value conv)
{
    tg_value w = conv->operands[TG_W];
    const tg_expr *size = w->shape.sizes;
    return size[1]->value * size[2]->value * size[3]->value == 1 && size[4]->value >= TG_PANEL &&
           tg_unviewed(conv->operands[TG_X])->primitive != TG_INPUT;
}

/* Whether its lines fill vectors better than its filters do. */
static bool has_few_filters(tg_value conv)
{
    enum { FEW_FILTERS = 4, FEW_GROUPS = 8, SHORTEST_LINE = 16 };
    const int64_t groups = conv->as.layer.groups;
    tg_expr filters = conv->shape.sizes[4];
    return filters->value <= FEW_FILTERS * groups &&
           (!tg_is_depthwise(conv) || filters->value < FEW_GROUPS) &&
           tg_expr_is(conv->as.layer.sliding.stride[2], 1) &&
           tg_hint(conv->shape.sizes[3]) >= SHORTEST_LINE;
}

/* [first, 3 axes, groups * rest] as [first, groups, rest, 3 axes] */
static tg_value in_planes(tg_builder *b, tg_value x, tg_expr groups)
{
    const tg_expr *size = x->shape.sizes;
    return tg_reshape(b, tg_move_axis(b, x, 4, 1),
                      TG_SHAPE(size[0], groups, tg_expr_floordiv(b->s, size[4], groups), size[1],
                               size[2], size[3]));
}

/* Pads the last three axes of `planes` as far as the windows of `layer` reach. */
static tg_value padded_for(tg_builder *b, tg_value layer, tg_value planes, tg_expr filler)
{
    tg_expr before[TG_MAX_RANK] = {0}, after[TG_MAX_RANK] = {0};
    for (int axis = 0, first = tg_rank(planes) - 3; axis < 3; axis++) {
        before[first + axis] = layer->as.layer.sliding.padding[axis];
        after[first + axis] = tg_padding_behind(b->s, layer, axis);
    }
    return tg_pad(b, planes, before, after, filler);
}

static tg_value correlated(tg_builder *b, tg_value conv)
{
    tg_shapes *s = b->s;
    const tg_sliding *window = &conv->as.layer.sliding;
    const tg_expr *size = conv->shape.sizes;
    tg_value x = conv->operands[TG_X], w = conv->operands[TG_W];
    tg_expr groups = tg_fixed(b, conv->as.layer.groups);
    tg_expr filters = tg_expr_floordiv(s, size[4], groups);
    w = tg_reshape(b, tg_move_axis(b, w, 4, 1),
                   TG_SHAPE(groups, filters, w->shape.sizes[4], window->kernel[0],
                            window->kernel[1], window->kernel[2]));
    tg_value operands[] = {padded_for(b, conv, in_planes(b, x, groups), tg_fixed(b, 0)),
                           w,
                           tg_weak(b, window->stride[0]),
                           tg_weak(b, window->stride[1]),
                           tg_weak(b, window->dilation[0]),
                           tg_weak(b, window->dilation[1]),
                           tg_weak(b, window->dilation[2])};
    tg_value y =
        tg_result_new(b, tg_invoke_kernel(b, TG_CORRELATE, operands, TG_COUNT(operands)),
                      TG_FLOAT32, *TG_SHAPE(size[0], groups, filters, size[1], size[2], size[3]));
    return tg_move_axis(b, tg_flatten(b, y, 1, 3), 1, 4);
}

/* Small groups with several filters for each channel are repeated until they have one. */
static tg_value with_repeated_groups(tg_builder *b, tg_value conv)
{
    tg_value x = conv->operands[TG_X], w = conv->operands[TG_W];
    const int64_t groups = conv->as.layer.groups, channels = w->shape.sizes[4]->value,
                  filters = conv->shape.sizes[4]->value / groups;
    if (groups == 1 || !tg_is_small_group(channels) || filters <= channels || filters >= TG_PANEL ||
        filters % channels)
        return NULL;
    const tg_expr *size = x->shape.sizes;
    tg_shape shape = *TG_SHAPE(size[0], size[1], size[2], size[3], tg_fixed(b, groups),
                               tg_fixed(b, 1), tg_fixed(b, channels));
    x = tg_reshape(b, x, &shape);
    shape.sizes[5] = tg_fixed(b, filters / channels);
    x = tg_flatten(b, tg_expand(b, x, &shape), 4, 7);
    tg_value y =
        tg_node_new(b, TG_CONV, TG_FLOAT32, &conv->shape, (tg_value[]){x, w, NULL, NULL}, 4);
    y->as = conv->as;
    y->as.layer.groups *= filters / channels;
    return y;
}

/* False for a mean that divides some windows by fewer taps than the kernel has along `axis`. */
static bool counts_all_taps(tg_shapes *s, tg_value pool, int axis)
{
    const tg_pooling kind = pool->as.layer.pooling;
    tg_expr padding = pool->as.layer.sliding.padding[axis];
    if (kind == TG_MAX_POOL || kind == TG_SUM_POOL)
        return true;
    return (kind == TG_MEAN_POOL_WITH_PADDING || tg_expr_is(padding, 0)) &&
           tg_proves_at_most(s, tg_padding_behind(s, pool, axis), padding);
}

/* Whether a pool is better done along the lines of its planes: it has few channels, or would take
 * less time than turning the input. */
static bool pools_in_planes(tg_builder *b, tg_value pool)
{
    enum { FEW_CHANNELS = 8, FEW_TAPS = 4, LONGEST_SIDE = 32 };
    const tg_sliding *w = &pool->as.layer.sliding;
    int64_t taps = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (pool->as.layer.adaptive || !tg_expr_is_int(w->kernel[axis]) ||
            w->kernel[axis]->value > LONGEST_SIDE || !counts_all_taps(b->s, pool, axis))
            return false;
        taps *= w->kernel[axis]->value;
    }
    return tg_hint(pool->shape.sizes[4]) < FEW_CHANNELS ||
           (taps <= FEW_TAPS && tg_unviewed(pool->operands[TG_X])->primitive == TG_INPUT);
}

/* One axis after another, as a chain of ops on shifted views. */
static tg_value pooled_in_planes(tg_builder *b, tg_value pool)
{
    const tg_sliding *w = &pool->as.layer.sliding;
    const bool takes_max = pool->as.layer.pooling == TG_MAX_POOL;
    tg_value x = padded_for(b, pool, tg_move_axis(b, pool->operands[TG_X], 4, 1),
                            tg_expr_real(b->s, takes_max ? -INFINITY : 0));
    int64_t taps = 1;
    for (int axis = 0; axis < 3; taps *= w->kernel[axis++]->value) {
        tg_view view = tg_view_whole(b, x);
        view.shape.sizes[2 + axis] = pool->shape.sizes[1 + axis];
        view.step[2 + axis] = w->stride[axis];
        tg_value y = tg_view_of(b, x, &view);
        for (int64_t tap = 1; tap < w->kernel[axis]->value; tap++) {
            view.start[2 + axis] = tg_expr_linear(b->s, tap, w->dilation[axis], 0);
            y = tg_binary_op(b, takes_max ? TG_MAX : TG_ADD, y, tg_view_of(b, x, &view));
        }
        x = y;
    }
    if (!takes_max && pool->as.layer.pooling != TG_SUM_POOL)
        x = tg_div(b, x, tg_int(b, taps));
    return tg_move_axis(b, x, 1, 4);
}

static tg_value reshaped(tg_builder *b, tg_value node, void *context)
{
    (void)context;
    if (node->primitive == TG_MATMUL && tg_dtype_is_float(node->dtype))
        return unpacked(b, node);
    if (node->primitive == TG_POOL)
        return pools_in_planes(b, node) ? pooled_in_planes(b, node) : NULL;
    if (node->primitive != TG_CONV || node->is_constant ||
        !tg_shape_is_static(&node->operands[TG_W]->shape) || tg_expr_is(node->shape.sizes[4], 0))
        return NULL;
    tg_value repeated =
        node->shape.sizes[4]->value >= TG_PANEL / 2 ? with_repeated_groups(b, node) : NULL;
    return repeated                                               ? repeated
           : has_few_filters(node) && !is_not_worth_turning(node) ? correlated(b, node)
                                                                  : NULL;
}

bool tg_rewrite_thin_products(tg_builder *b)
{
    return tg_rewrite(b, reshaped, NULL);
}

/* Rewrites that make the graph smaller and change no bit of any result. */
#include "codegen/passes/passes.h"

static tg_value viewed(tg_builder *b, tg_value x, const tg_view *view)
{
    if (x->primitive != TG_VIEW)
        return tg_view_of(b, x, view);
    tg_view both = tg_view_compose(b, view, x);
    return tg_view_of(b, x->operands[0], &both);
}

/* A reshape that only adds or drops axes of size 1 is a view, and views compose. */
static tg_value reshape_as_view(tg_builder *b, tg_value x, const tg_shape *shape)
{
    tg_view view = tg_view_begin(b, x);
    int next = 0;
    for (int axis = 0; axis <= shape->rank; axis++) {
        while (next < tg_rank(x) && tg_expr_is(x->shape.sizes[next], 1))
            next++;
        if (axis == shape->rank)
            break;
        bool is_single = tg_expr_is(shape->sizes[axis], 1);
        if (!is_single && (next == tg_rank(x) || x->shape.sizes[next] != shape->sizes[axis]))
            return NULL;
        tg_view_push(b, &view, shape->sizes[axis], is_single ? TG_NO_AXIS : next++);
    }
    return next == tg_rank(x) ? viewed(b, x, &view) : NULL;
}

int tg_axis_split(const tg_shape *from, const tg_shape *to)
{
    int axis = 0;
    if (to->rank != from->rank + 1)
        return -1;
    while (axis < from->rank - 1 && from->sizes[axis] == to->sizes[axis])
        axis++;
    for (int later = axis + 1; later < from->rank; later++)
        if (from->sizes[later] != to->sizes[later + 1])
            return -1;
    return from->rank ? axis : -1;
}

/* split(view(reshape(x)))  ->  view(reshape(x)). The first reshape may have merged what the second
 * takes apart again, as with the batch and the heads of an attention, and would take a copy. */
static tg_value split_before_view(tg_builder *b, tg_value x, const tg_shape *shape)
{
    const int axis = tg_axis_split(&x->shape, shape);
    if (axis < 0 || x->primitive != TG_VIEW || x->operands[0]->primitive != TG_RESHAPE ||
        !tg_is_invertible(b, x) || x->as.view.source[axis] == TG_NO_AXIS ||
        tg_rank(x->operands[0]) == TG_MAX_RANK ||
        tg_expr_mul(b->s, shape->sizes[axis], shape->sizes[axis + 1]) != x->shape.sizes[axis])
        return NULL;
    tg_value merged = x->operands[0];
    const int source = x->as.view.source[axis];
    tg_shape parts = {0};
    tg_shape_push_axes(b, &parts, &merged->shape, 0, source);
    tg_shape_push_axes(b, &parts, shape, axis, axis + 2);
    tg_shape_push_axes(b, &parts, &merged->shape, source + 1, tg_rank(merged));
    tg_value split = tg_reshape(b, merged->operands[0], &parts);
    tg_view view = tg_view_begin(b, split);
    for (int own = 0; own < shape->rank; own++) {
        const int old = x->as.view.source[own - (own > axis)];
        tg_view_push(b, &view, shape->sizes[own],
                     old == TG_NO_AXIS ? old : old + (old > source || own == axis + 1));
    }
    return viewed(b, split, &view);
}

static tg_value simplify_reshape(tg_builder *b, tg_value node)
{
    tg_value x = node->operands[0];
    if (tg_uniform_value(x))
        return tg_full(b, x->dtype, &node->shape, tg_uniform_value(x));
    if (x->primitive == TG_CONSTANT && tg_shape_is_static(&node->shape))
        return tg_constant(b, x->dtype, &node->shape, x->as.data);
    if (x->primitive == TG_RESHAPE)
        return tg_reshape(b, x->operands[0], &node->shape);
    tg_value view = reshape_as_view(b, x, &node->shape);
    return view ? view : split_before_view(b, x, &node->shape);
}

static bool all_repeat_along(tg_value node, int axis)
{
    for (size_t i = 0; i < node->operand_count; i++)
        if (node->operands[i]->primitive != TG_VIEW ||
            node->operands[i]->as.view.source[axis] != TG_NO_AXIS)
            return false;
    return !tg_expr_is(node->shape.sizes[axis], 1) && !tg_expr_is(node->shape.sizes[axis], 0);
}

/* f(expand(x), expand(y))  ->  expand(f(x, y)), along the axes that all operands repeat along */
static tg_value hoist_broadcast(tg_builder *b, tg_value node)
{
    tg_shape small = node->shape;
    bool shrinks = false;
    for (int axis = 0; axis < tg_rank(node); axis++) {
        if (all_repeat_along(node, axis)) {
            small.sizes[axis] = tg_fixed(b, 1);
            shrinks = true;
        }
    }
    if (!shrinks)
        return NULL;
    tg_value operands[3] = {0};
    for (size_t i = 0; i < node->operand_count; i++) {
        tg_view view = node->operands[i]->as.view;
        view.shape = small;
        operands[i] = tg_view_of(b, node->operands[i]->operands[0], &view);
    }
    tg_value y = tg_node_new(b, TG_POINTWISE, node->dtype, &small, operands, node->operand_count);
    y->as = node->as;
    return tg_expand(b, y, &node->shape);
}

/* The c for which `x` is c, c + 1, c + 2, ..., or NULL. */
static tg_expr first_of_run(tg_builder *b, tg_value x)
{
    if (x->primitive == TG_IOTA)
        return tg_fixed(b, 0);
    return tg_is_op(x, TG_ADD) && x->operands[0]->primitive == TG_IOTA
               ? tg_uniform_value(x->operands[1])
               : NULL;
}

/* gather(x, c + iota)  ->  a slice of x. The check of the index stays, and comes first; so this is
 * not for a constant, which is computed before any check. */
static tg_value gather_as_view(tg_builder *b, tg_value node)
{
    tg_value x = node->operands[0], index = node->operands[1],
             run = index->primitive == TG_VIEW ? index->operands[0] : index;
    tg_expr first = first_of_run(b, run);
    if (!first || node->is_constant || x->primitive != TG_VIEW)
        return NULL;
    tg_view along = index == run ? tg_view_whole(b, run) : index->as.view,
            view = tg_view_begin(b, x);
    view.start[0] = tg_expr_add(b->s, first, along.start[0]);
    tg_view_push_axes(b, &view, x, 1, tg_rank(x));
    for (int axis = 0; axis < tg_rank(node); axis++) {
        if (along.source[axis] == TG_NO_AXIS)
            continue;
        if (x->as.view.source[axis + 1] != TG_NO_AXIS)
            return NULL;
        view.source[axis] = 0;
        view.step[axis] = along.step[axis];
    }
    return viewed(b, x, &view);
}

/* resize(float(x))  ->  a resize that reads the bytes of x */
static tg_value resize_bytes(tg_builder *b, tg_value node)
{
    tg_value x = node->operands[0];
    if (node->dtype != TG_FLOAT32 || !tg_is_op(x, TG_CAST) || x->operands[0]->dtype != TG_UINT8)
        return NULL;
    tg_value y = tg_node_new(b, TG_RESIZE, node->dtype, &node->shape, x->operands, 1);
    y->as = node->as;
    return y;
}

/* reduce(int64(x))  ->  a reduction that reads the narrow integers of x */
static tg_value reduce_narrow(tg_builder *b, tg_value node)
{
    tg_value x = node->operands[0];
    const tg_reduction kind = node->as.reduce.kind;
    if (x->dtype != TG_INT64 || !tg_is_op(x, TG_CAST) || node->as.reduce.scans ||
        (kind != TG_SUM && kind != TG_LARGEST && kind != TG_SMALLEST))
        return NULL;
    const tg_dtype narrow = x->operands[0]->dtype;
    if (narrow != TG_BOOL && narrow != TG_UINT8 && narrow != TG_INT32)
        return NULL;
    tg_value y = tg_node_new(b, TG_REDUCE, TG_INT64, &node->shape, x->operands, 1);
    y->as = node->as;
    return y;
}

bool tg_shows_whole_axis(const tg_view *view, int axis, tg_value x)
{
    const int source = view->source[axis];
    for (int other = 0; other < view->shape.rank; other++)
        if (other != axis && view->source[other] == source)
            return false;
    return source != TG_NO_AXIS && tg_expr_is(view->start[source], 0) &&
           tg_expr_is(view->step[axis], 1) && view->shape.sizes[axis] == x->shape.sizes[source];
}

tg_value tg_viewed_operand(tg_builder *b, tg_value x, size_t which)
{
    tg_value op = tg_unviewed(x);
    return tg_replay(b, x, op, op->operands[which]);
}

tg_value tg_view_as_laid_out(tg_builder *b, tg_value source, const tg_layout *layout)
{
    tg_view view = {.start = {layout->offset}};
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        tg_view_push(b, &view, layout->shape.sizes[axis], 0);
        view.step[axis] = layout->strides[axis];
    }
    return tg_view_of(b, tg_flatten(b, source, 0, tg_rank(source)), &view);
}

/* A batch of products with one matrix, repeated  ->  one product with all the rows */
static tg_value share_weights(tg_builder *b, tg_value node)
{
    const tg_expr *size = node->shape.sizes;
    tg_layout layout;
    tg_value source =
        tg_expr_is(size[0], 1) ? NULL : tg_layout_trace(b->s, node->operands[TG_W], &layout);
    if (!source || !tg_expr_is(layout.strides[0], 0) || node->operands[TG_RESIDUAL])
        return NULL;
    tg_expr rows = tg_expr_mul(b->s, size[0], size[1]),
            one = layout.shape.sizes[0] = tg_fixed(b, 1);
    tg_value operands[4] = {
        tg_reshape(b, node->operands[TG_X], TG_SHAPE(one, rows, layout.shape.sizes[1])),
        tg_view_as_laid_out(b, source, &layout), node->operands[TG_BIAS]};
    tg_value y = tg_node_new(b, TG_MATMUL, node->dtype, TG_SHAPE(one, rows, size[2]), operands, 4);
    y->as = node->as;
    return tg_reshape(b, y, &node->shape);
}

/* Its 0 and 1 are the same in every type. */
static bool is_cast_truth(tg_value x)
{
    return tg_is_op(x, TG_CAST) && x->operands[0]->dtype == TG_BOOL;
}

static tg_value simplify(tg_builder *b, tg_value node, void *context)
{
    (void)context;
    if (node->primitive == TG_VIEW && node->operands[0]->primitive == TG_VIEW)
        return viewed(b, node->operands[0], &node->as.view);
    if (node->primitive == TG_RESHAPE)
        return simplify_reshape(b, node);
    if (node->primitive == TG_GATHER)
        return gather_as_view(b, node);
    if (node->primitive == TG_MATMUL)
        return share_weights(b, node);
    if (node->primitive == TG_REDUCE)
        return reduce_narrow(b, node);
    if (node->primitive == TG_RESIZE)
        return resize_bytes(b, node);
    if (tg_is_op(node, TG_CAST) && is_cast_truth(node->operands[0]) &&
        !tg_dtype_is_half(node->dtype))
        return tg_cast(b, node->operands[0]->operands[0], node->dtype);
    if (tg_is_op(node, TG_CAST) && tg_dtype_is_float(node->dtype) &&
        tg_is_comparison_of(node->operands[0], node->dtype) && node->operands[0]->uses == 1)
        return tg_where(b, node->operands[0], tg_scalar(b, node->dtype, tg_fixed(b, 1)),
                        tg_int(b, 0));
    return node->primitive == TG_POINTWISE ? hoist_broadcast(b, node) : NULL;
}

bool tg_simplify(tg_builder *b)
{
    return tg_rewrite(b, simplify, NULL);
}

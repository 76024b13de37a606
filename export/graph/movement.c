#include "export/graph/movement.h"

#include <string.h>

#include "symshape/evaluate.h"
#include "symshape/prover.h"

tg_view tg_view_begin(tg_builder *b, tg_value x)
{
    tg_view view = {0};
    for (int axis = 0; axis < tg_rank(x); axis++)
        view.start[axis] = tg_fixed(b, 0);
    return view;
}

void tg_view_push(tg_builder *b, tg_view *view, tg_expr size, int source)
{
    tg_shape_push(b, &view->shape, size);
    view->source[view->shape.rank - 1] = source;
    view->step[view->shape.rank - 1] = tg_fixed(b, 1);
}

void tg_view_push_axes(tg_builder *b, tg_view *view, tg_value x, int first, int end)
{
    for (int axis = first; axis < end; axis++)
        tg_view_push(b, view, x->shape.sizes[axis], axis);
}

tg_view tg_view_whole(tg_builder *b, tg_value x)
{
    tg_view view = tg_view_begin(b, x);
    tg_view_push_axes(b, &view, x, 0, tg_rank(x));
    return view;
}

/* An axis that goes nowhere is always written the same way, so that equal views compare equal. */
static tg_view normalised(tg_builder *b, tg_view view)
{
    for (int axis = 0; axis < view.shape.rank; axis++) {
        if (tg_expr_is(view.shape.sizes[axis], 1) || tg_expr_is(view.step[axis], 0))
            view.source[axis] = TG_NO_AXIS;
        if (view.source[axis] == TG_NO_AXIS)
            view.step[axis] = tg_fixed(b, 1);
    }
    return view;
}

tg_value tg_view_of(tg_builder *b, tg_value x, const tg_view *view)
{
    tg_view own = normalised(b, *view), whole = normalised(b, tg_view_whole(b, x));
    if (memcmp(&own, &whole, sizeof own) == 0)
        return x;
    tg_value node = tg_node_new(b, TG_VIEW, x->dtype, &own.shape, &x, 1);
    node->as.view = own;
    return node;
}

tg_view tg_view_compose(tg_builder *b, const tg_view *view, tg_value inner)
{
    const tg_view *below = &inner->as.view;
    tg_view both = *view;
    memcpy(both.start, below->start, sizeof both.start);
    for (int middle = 0; middle < tg_rank(inner); middle++) {
        int source = below->source[middle];
        if (source != TG_NO_AXIS)
            both.start[source] =
                tg_expr_add(b->s, both.start[source],
                            tg_expr_mul(b->s, view->start[middle], below->step[middle]));
    }
    for (int axis = 0; axis < view->shape.rank; axis++) {
        int middle = view->source[axis];
        if (middle != TG_NO_AXIS) {
            both.source[axis] = below->source[middle];
            both.step[axis] = tg_expr_mul(b->s, view->step[axis], below->step[middle]);
        }
    }
    return both;
}

bool tg_is_invertible(tg_builder *b, tg_value node)
{
    if (node->primitive != TG_VIEW)
        return tg_is_view(node);
    const tg_view *view = &node->as.view;
    tg_shape unseen = node->operands[0]->shape; /* an axis that has been met counts as size 1 */
    for (int axis = 0; axis < tg_rank(node); axis++) {
        int source = view->source[axis];
        tg_expr size = source == TG_NO_AXIS ? tg_fixed(b, 1) : unseen.sizes[source];
        if (!tg_expr_is(view->step[axis], 1) ||
            !tg_proves_equal(b->s, size, node->shape.sizes[axis]))
            return false;
        if (source != TG_NO_AXIS)
            unseen.sizes[source] = tg_fixed(b, 1);
    }
    for (int axis = 0; axis < unseen.rank; axis++)
        if (!tg_expr_is(unseen.sizes[axis], 1) || !tg_expr_is(view->start[axis], 0))
            return false;
    return true;
}

tg_value tg_invert(tg_builder *b, tg_value node, tg_value y)
{
    const tg_shape *shape = &node->operands[0]->shape;
    if (node->primitive == TG_RESHAPE)
        return tg_reshape(b, y, shape);
    if (node->primitive != TG_VIEW)
        return tg_node_new(b, node->primitive, node->operands[0]->dtype, shape, &y, 1);
    tg_view inverse = tg_view_begin(b, y);
    for (int axis = 0; axis < shape->rank; axis++)
        tg_view_push(b, &inverse, shape->sizes[axis], TG_NO_AXIS);
    for (int axis = 0; axis < tg_rank(node); axis++)
        if (node->as.view.source[axis] != TG_NO_AXIS)
            inverse.source[node->as.view.source[axis]] = axis;
    return tg_view_of(b, y, &inverse);
}

tg_value tg_replay(tg_builder *b, tg_value viewed, tg_value root, tg_value x)
{
    tg_values chain = {0};
    for (; viewed != root; viewed = viewed->operands[0])
        TG_PUSH(b->arena, chain, viewed);
    while (chain.count) {
        tg_value link = chain.items[--chain.count];
        x = link->primitive == TG_VIEW ? tg_view_of(b, x, &link->as.view)
            : link->primitive == TG_RESHAPE
                ? tg_reshape(b, x, &link->shape)
                : tg_node_new(b, link->primitive, link->dtype, &link->shape, &x, 1);
    }
    return x;
}

tg_value tg_write_through(tg_builder *b, tg_value viewed, tg_value root, tg_value y)
{
    for (; viewed != root; viewed = viewed->operands[0])
        y = tg_is_invertible(b, viewed)
                ? tg_invert(b, viewed, y)
                : tg_paste(b, viewed->operands[0], &viewed->as.view, y, NULL);
    return y;
}

tg_value tg_reshape(tg_builder *b, tg_value x, const tg_shape *shape)
{
    if (shape->rank == x->shape.rank &&
        memcmp(shape->sizes, x->shape.sizes, shape->rank * sizeof(tg_expr)) == 0)
        return x;
    tg_require_equal(b, tg_shape_count(b->s, &x->shape), tg_shape_count(b->s, shape),
                     "to reshape a tensor");
    return tg_node_new(b, TG_RESHAPE, x->dtype, shape, &x, 1);
}

tg_value tg_flatten(tg_builder *b, tg_value x, int first, int end)
{
    tg_shape shape = {0};
    tg_shape_push_axes(b, &shape, &x->shape, 0, first);
    tg_shape_push(b, &shape, tg_shape_product(b->s, &x->shape, first, end));
    tg_shape_push_axes(b, &shape, &x->shape, end, tg_rank(x));
    return tg_reshape(b, x, &shape);
}

tg_value tg_permute(tg_builder *b, tg_value x, const int *order)
{
    tg_view view = tg_view_begin(b, x);
    for (int axis = 0; axis < tg_rank(x); axis++)
        tg_view_push(b, &view, x->shape.sizes[order[axis]], order[axis]);
    return tg_view_of(b, x, &view);
}

tg_value tg_move_axis(tg_builder *b, tg_value x, int from, int to)
{
    tg_axis(b, from > to ? from : to, tg_rank(x)); /* rejects one that it lacks */
    int order[TG_MAX_RANK] = {0};
    for (int axis = 0, next = 0; axis < tg_rank(x); axis++) {
        next += next == from;
        order[axis] = axis == to ? from : next++;
    }
    return tg_permute(b, x, order);
}

tg_value tg_swap_axes(tg_builder *b, tg_value x, int first, int second)
{
    int order[TG_MAX_RANK] = {0};
    for (int axis = 0; axis < tg_rank(x); axis++)
        order[axis] = axis == first ? second : axis == second ? first : axis;
    return tg_permute(b, x, order);
}

tg_value tg_unsqueeze(tg_builder *b, tg_value x, int axis)
{
    tg_view view = tg_view_begin(b, x);
    tg_view_push_axes(b, &view, x, 0, axis);
    tg_view_push(b, &view, tg_fixed(b, 1), TG_NO_AXIS);
    tg_view_push_axes(b, &view, x, axis, tg_rank(x));
    return tg_view_of(b, x, &view);
}

tg_value tg_drop_axes(tg_builder *b, tg_value x, unsigned axes)
{
    tg_view view = tg_view_begin(b, x);
    for (int axis = 0; axis < tg_rank(x); axis++)
        if (!(axes >> axis & 1))
            tg_view_push(b, &view, x->shape.sizes[axis], axis);
    return tg_view_of(b, x, &view);
}

tg_value tg_narrow(tg_builder *b, tg_value x, int axis, tg_expr start, tg_expr length)
{
    tg_expect(b, axis < tg_rank(x), "a tensor with at least one axis");
    tg_view view = tg_view_whole(b, x);
    view.start[axis] = start;
    view.shape.sizes[axis] = length;
    return tg_view_of(b, x, &view);
}

tg_value tg_flip(tg_builder *b, tg_value x, int axis)
{
    if (tg_rank(x) == 0)
        return x;
    tg_view view = tg_view_whole(b, x);
    view.start[axis] = tg_expr_linear(b->s, 1, x->shape.sizes[axis], -1);
    view.step[axis] = tg_fixed(b, -1);
    return tg_view_of(b, x, &view);
}

static const char broadcasting[] = "to broadcast one tensor to another";

static bool began_as_one(tg_expr size)
{
    return size->symbol && size->symbol->began_as_one;
}

static bool was_one(tg_expr size)
{
    return began_as_one(size) || (!size->is_from_data && tg_hint(size) == 1);
}

/* The step along an axis of size `own` that is to have the size `wanted`: 0 if it is repeated.
 * Where the prover cannot tell, it stays as it was traced, but for a size that is known to change.
 */
static tg_expr broadcast_step(tg_builder *b, tg_expr own, tg_expr wanted)
{
    tg_expr one = tg_fixed(b, 1);
    if (tg_proves_equal(b->s, own, wanted))
        return one;
    if (began_as_one(own)) {
        tg_require(b, tg_expr_or(b->s, tg_expr_eq(b->s, own, one), tg_expr_eq(b->s, own, wanted)),
                   broadcasting);
        return tg_expr_ne(b->s, own, one);
    }
    bool repeats = tg_proves_equal(b->s, own, one) || (was_one(own) && !was_one(wanted));
    tg_require_equal(b, own, repeats ? one : wanted, broadcasting);
    return tg_fixed(b, !repeats);
}

tg_value tg_expand(tg_builder *b, tg_value x, const tg_shape *shape)
{
    int added = (int)shape->rank - tg_rank(x);
    tg_expect(b, added >= 0, "a tensor with no more axes than the shape it is broadcast to");
    tg_view view = tg_view_begin(b, x);
    for (int axis = 0; axis < shape->rank; axis++) {
        tg_view_push(b, &view, shape->sizes[axis], axis < added ? TG_NO_AXIS : axis - added);
        if (axis >= added)
            view.step[axis] = broadcast_step(b, x->shape.sizes[axis - added], shape->sizes[axis]);
    }
    return tg_view_of(b, x, &view);
}

void tg_broadcast_shape(tg_builder *b, tg_shape *shape, const tg_shape *other)
{
    tg_shape wide = {shape->rank > other->rank ? shape->rank : other->rank, {0}};
    for (int64_t back = 1; back <= wide.rank; back++) {
        tg_expr x = back <= shape->rank ? shape->sizes[shape->rank - back] : tg_fixed(b, 1);
        tg_expr y = back <= other->rank ? other->sizes[other->rank - back] : tg_fixed(b, 1);
        bool takes_y = tg_proves_equal(b->s, x, tg_fixed(b, 1)) ||
                       (was_one(x) && !was_one(y) && !tg_proves_equal(b->s, y, tg_fixed(b, 1)));
        wide.sizes[wide.rank - back] = takes_y ? y : x;
    }
    *shape = wide;
}

tg_value tg_along(tg_builder *b, tg_value x, int axis, int rank)
{
    tg_expect(b, tg_rank(x) == 1, "a tensor with one axis");
    tg_view view = tg_view_begin(b, x);
    for (int i = 0; i < rank; i++)
        tg_view_push(b, &view, i == axis ? x->shape.sizes[0] : tg_fixed(b, 1),
                     i == axis ? 0 : TG_NO_AXIS);
    return tg_view_of(b, x, &view);
}

tg_value tg_cat(tg_builder *b, const tg_value *parts, size_t count, int axis)
{
    tg_shape shape = parts[0]->shape;
    for (size_t i = 1; i < count; i++) {
        tg_expect(b, parts[i]->shape.rank == shape.rank && axis < shape.rank,
                  "tensors of one rank");
        for (int other = 0; other < shape.rank; other++)
            if (other != axis)
                tg_require_equal(b, shape.sizes[other], parts[i]->shape.sizes[other],
                                 "to join tensors");
        shape.sizes[axis] =
            tg_expr_extend_sum(b->s, shape.sizes[axis], parts[i]->shape.sizes[axis]);
    }
    if (count == 1)
        return parts[0];
    tg_value node = tg_node_new(b, TG_CAT, parts[0]->dtype, &shape, parts, count);
    node->as.axis = axis;
    return node;
}

tg_value tg_join(tg_builder *b, tg_values parts, int64_t axis)
{
    tg_values kept = {0};
    TG_EACH(part, parts)
        if (tg_rank(*part) != 1 || !tg_expr_is((*part)->shape.sizes[0], 0))
            TG_PUSH(b->arena, kept, *part);
    if (!kept.count)
        return parts.items[0];
    return tg_cat(b, kept.items, kept.count, tg_axis(b, axis, tg_rank(kept.items[0])));
}

tg_value tg_paste(tg_builder *b, tg_value x, const tg_view *view, tg_value part, tg_value index)
{
    tg_shape shape = {0};
    tg_shape_push_axes(b, &shape, &view->shape, index != NULL, view->shape.rank);
    tg_expect(b, part->dtype == x->dtype, "tensors of one dtype");
    tg_value operands[] = {x, tg_expand(b, part, &shape),
                           index ? tg_expand(b, index, &shape) : NULL};
    tg_value node = tg_node_new(b, TG_PASTE, x->dtype, &x->shape, operands, 3);
    node->as.view = normalised(b, *view);
    return node;
}

tg_value tg_pad(tg_builder *b, tg_value x, const tg_expr *before, const tg_expr *after,
                tg_expr filler)
{
    tg_view inside = tg_view_whole(b, x);
    tg_shape shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (!before[axis])
            continue;
        inside.start[axis] = before[axis];
        shape.sizes[axis] =
            tg_expr_add(b->s, shape.sizes[axis], tg_expr_add(b->s, before[axis], after[axis]));
    }
    if (tg_shapes_match(b->s, &shape, &x->shape))
        return x;
    return tg_paste(b, tg_expand(b, tg_scalar(b, x->dtype, filler), &shape), &inside, x, NULL);
}

tg_value tg_fitted(tg_builder *b, tg_value x, int axis, tg_expr size)
{
    tg_expr own = x->shape.sizes[axis], zero = tg_fixed(b, 0);
    if (tg_proves_at_most(b->s, size, own))
        return tg_narrow(b, x, axis, zero, size);
    x = tg_narrow(b, x, axis, zero, tg_expr_min(b->s, own, size));
    const tg_view inside = tg_view_whole(b, x);
    tg_shape shape = x->shape;
    shape.sizes[axis] = size;
    return tg_paste(b, tg_expand(b, tg_scalar(b, x->dtype, zero), &shape), &inside, x, NULL);
}

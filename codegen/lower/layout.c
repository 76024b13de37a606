#include "codegen/lower/layout.h"

#include <stdlib.h>

#include "symshape/evaluate.h"
#include "symshape/prover.h"

tg_order tg_row_major(void)
{
    tg_order order;
    for (int axis = 0; axis < TG_MAX_RANK; axis++)
        order.axes[axis] = axis;
    return order;
}

static bool is_single(const tg_shape *shape, int64_t axis)
{
    return tg_expr_is(shape->sizes[axis], 1);
}

/* An axis of size 1 stays before the next, since a concatenation may lengthen it. */
tg_order tg_layout_order(const tg_layout *layout)
{
    tg_order order = tg_row_major();
    int64_t strides[TG_MAX_RANK + 1] = {0};
    for (int64_t axis = layout->shape.rank; axis--;)
        strides[axis] = is_single(&layout->shape, axis) ? strides[axis + 1]
                                                        : llabs(tg_hint(layout->strides[axis]));
    for (int axis = 1; axis < layout->shape.rank; axis++) {
        int at = axis;
        for (; at && strides[order.axes[at - 1]] < strides[axis]; at--)
            order.axes[at] = order.axes[at - 1];
        order.axes[at] = axis;
    }
    return order;
}

tg_layout tg_layout_dense(tg_shapes *s, const tg_shape *shape, tg_order order)
{
    tg_layout layout = {*shape, .offset = tg_expr_int(s, 0)};
    tg_expr stride = tg_expr_int(s, 1);
    for (int64_t i = shape->rank; i--;) {
        int axis = order.axes[i];
        layout.strides[axis] = is_single(shape, axis) ? tg_expr_int(s, 0) : stride;
        stride = tg_expr_mul(s, stride, shape->sizes[axis]);
    }
    return layout;
}

bool tg_layout_is_dense(tg_shapes *s, const tg_layout *layout, tg_order order)
{
    tg_layout dense = tg_layout_dense(s, &layout->shape, order);
    for (int axis = 0; axis < layout->shape.rank; axis++)
        if (!is_single(&layout->shape, axis) &&
            !tg_proves_equal(s, layout->strides[axis], dense.strides[axis]))
            return false;
    return true;
}

bool tg_layout_repeats(const tg_layout *layout)
{
    for (int axis = 0; axis < layout->shape.rank; axis++)
        if (!is_single(&layout->shape, axis) && tg_expr_is(layout->strides[axis], 0))
            return true;
    return false;
}

tg_layout tg_layout_view(tg_shapes *s, const tg_layout *layout, const tg_view *view)
{
    tg_layout viewed = {view->shape, .offset = layout->offset};
    for (int axis = 0; axis < layout->shape.rank; axis++)
        viewed.offset =
            tg_expr_add(s, viewed.offset, tg_expr_mul(s, view->start[axis], layout->strides[axis]));
    for (int axis = 0; axis < view->shape.rank; axis++) {
        int source = view->source[axis];
        bool stays = source == TG_NO_AXIS || is_single(&view->shape, axis);
        viewed.strides[axis] =
            stays ? tg_expr_int(s, 0) : tg_expr_mul(s, view->step[axis], layout->strides[source]);
    }
    return viewed;
}

typedef struct {
    tg_expr size, stride;
} run;

/* Merges neighbouring axes that step through memory as one would. The innermost run comes first. */
static int runs_of(tg_shapes *s, const tg_layout *layout, run *runs)
{
    int count = 0;
    for (int64_t axis = layout->shape.rank; axis--;) {
        run next = {layout->shape.sizes[axis], layout->strides[axis]};
        if (is_single(&layout->shape, axis))
            continue;
        if (count && tg_proves_equal(s, next.stride,
                                     tg_expr_mul(s, runs[count - 1].size, runs[count - 1].stride)))
            runs[count - 1].size = tg_expr_mul(s, runs[count - 1].size, next.size);
        else
            runs[count++] = next;
    }
    return count;
}

/* Each run must be split among whole axes. The outermost needs no proof: it gets what is left. */
static bool reshape(tg_shapes *s, tg_layout *layout, const tg_shape *shape)
{
    tg_expr one = tg_expr_int(s, 1), taken = one;
    run runs[TG_MAX_RANK] = {{one, one}};
    int count = runs_of(s, layout, runs), at = 0;
    tg_layout reshaped = {*shape, .offset = layout->offset};
    for (int64_t axis = shape->rank; axis--;) {
        reshaped.strides[axis] =
            is_single(shape, axis) ? tg_expr_int(s, 0) : tg_expr_mul(s, taken, runs[at].stride);
        taken = tg_expr_mul(s, taken, shape->sizes[axis]);
        if (at < count - 1 && tg_proves_equal(s, taken, runs[at].size)) {
            taken = one;
            at++;
        }
    }
    if (at < count - 1)
        return false;
    *layout = reshaped;
    return true;
}

bool tg_layout_follow(tg_shapes *s, tg_layout *layout, tg_value node)
{
    if (node->primitive == TG_RESHAPE)
        return reshape(s, layout, &node->shape);
    *layout = tg_layout_view(s, layout, &node->as.view);
    return true;
}

tg_value tg_layout_trace(tg_shapes *s, tg_value x, tg_layout *out)
{
    if (!tg_is_view(x)) {
        *out = tg_layout_dense(s, &x->shape, tg_row_major());
        return x;
    }
    tg_value base = tg_layout_trace(s, x->operands[0], out);
    return base && tg_layout_follow(s, out, x) ? base : NULL;
}

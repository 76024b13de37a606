#include "export/ops/select.h"

tg_value tg_true_positions(tg_builder *b, tg_value x)
{
    x = tg_flatten(b, tg_cast(b, x, TG_BOOL), 0, tg_rank(x));
    return tg_result_new(b, tg_invoke_kernel(b, "true_positions", &x, 1), TG_INT64,
                         *TG_SHAPE(NULL));
}

static tg_value sort(tg_builder *b, tg_value keys, tg_expr count, bool descends)
{
    keys = tg_dtype_is_float(keys->dtype) ? keys : tg_cast(b, keys, TG_INT64);
    tg_value node =
        tg_node_new(b, TG_SORT, TG_INT64, TG_SHAPE(keys->shape.sizes[0], count), &keys, 1);
    node->as.descends = descends;
    return node;
}

tg_value tg_sorted_positions(tg_builder *b, tg_value x, int axis, tg_expr count, bool descends)
{
    int last = tg_rank(x) - 1;
    if (last < 0)
        return tg_scalar(b, TG_INT64, tg_fixed(b, 0));
    x = tg_move_axis(b, x, axis, last);
    tg_shape shape = x->shape;
    shape.sizes[last] = count;
    tg_value positions = sort(b, tg_unsqueeze(b, tg_flatten(b, x, 0, last), 2), count, descends);
    return tg_move_axis(b, tg_reshape(b, positions, &shape), last, axis);
}

tg_value tg_sorted_rows(tg_builder *b, tg_value x)
{
    return tg_drop_axes(b, sort(b, tg_unsqueeze(b, x, 0), x->shape.sizes[0], false), 1);
}

tg_value tg_take_along(tg_builder *b, tg_value x, int axis, tg_value positions)
{
    if (tg_rank(x) == 0)
        return x;
    tg_view view = tg_view_begin(b, x);
    tg_view_push(b, &view, x->shape.sizes[axis], axis);
    for (int own = 0; own < tg_rank(x); own++)
        tg_view_push(b, &view, positions->shape.sizes[own], own == axis ? TG_NO_AXIS : own);
    return tg_node_new(b, TG_GATHER, x->dtype, &positions->shape,
                       (tg_value[]){tg_view_of(b, x, &view), positions}, 2);
}

tg_value tg_take(tg_builder *b, tg_value x, int axis, tg_value positions)
{
    tg_expect(b, axis < tg_rank(x), "a tensor with at least one axis");
    tg_shape shape = x->shape;
    shape.sizes[axis] = positions->shape.sizes[0];
    return tg_take_along(b, x, axis,
                         tg_expand(b, tg_along(b, positions, axis, tg_rank(x)), &shape));
}

tg_value tg_put(tg_builder *b, tg_value x, tg_value positions, tg_value values)
{
    tg_view view = tg_view_whole(b, x);
    tg_view_push(b, &view, positions->shape.sizes[0], TG_NO_AXIS);
    return tg_paste(b, x, &view, values, positions);
}

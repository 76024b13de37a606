#include "export/ops/positions.h"

#include "symshape/evaluate.h"

tg_value tg_counted_positions(tg_builder *b, tg_value x, tg_expr count)
{
    x = tg_flatten(b, tg_cast(b, x, TG_BOOL), 0, tg_rank(x));
    return tg_result_new(b, tg_invoke_kernel(b, TG_TRUE_POSITIONS, &x, 1), TG_INT64,
                         *TG_SHAPE(count));
}

tg_value tg_true_positions(tg_builder *b, tg_value x)
{
    return tg_counted_positions(b, x, NULL);
}

/* One sorted row serves all values. Otherwise each row of values has its own. */
tg_value tg_places_in(tg_builder *b, tg_value sorted, tg_value values, bool is_right)
{
    const int last = tg_rank(sorted) - 1;
    tg_expect(b, last == 0 || (last > 0 && tg_rank(values) == last + 1),
              "one sorted row, or one for each row of values");
    for (int axis = 0; axis < last; axis++)
        tg_require_equal(b, sorted->shape.sizes[axis], values->shape.sizes[axis],
                         "to have a sorted row for each row of values");
    tg_value operands[] = {sorted, values, tg_int(b, is_right)};
    const tg_dtype dtype = tg_result_type(b, operands, 2);
    for (int i = 0; i < 2; i++) {
        tg_value x = tg_as_wide(b, tg_cast(b, operands[i], dtype));
        operands[i] = tg_flatten(b, tg_flatten(b, x, last, tg_rank(x)), 0, last);
    }
    return tg_reshape(b,
                      tg_result_new(b, tg_invoke_kernel(b, TG_SEARCH_SORTED, operands, 3), TG_INT64,
                                    operands[1]->shape),
                      &values->shape);
}

static tg_value sort(tg_builder *b, tg_value keys, tg_value places, tg_expr count, bool descends)
{
    tg_value operands[] = {tg_as_wide(b, keys), places};
    tg_value node =
        tg_node_new(b, TG_SORT, TG_INT64, TG_SHAPE(keys->shape.sizes[0], count), operands, 2);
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
    tg_value positions =
        sort(b, tg_unsqueeze(b, tg_flatten(b, x, 0, last), 2), NULL, count, descends);
    return tg_move_axis(b, tg_reshape(b, positions, &shape), last, axis);
}

tg_value tg_positions_at(tg_builder *b, tg_value x, tg_value places)
{
    enum { SHORT_ROW = 64, FEW_PLACES = 8 };
    const int last = tg_rank(x) - 1;
    tg_expr size = x->shape.sizes[last];
    if ((tg_expr_is_int(size) && size->value <= SHORT_ROW) ||
        tg_hint(places->shape.sizes[last]) > FEW_PLACES)
        return tg_take_along(b, tg_sorted_positions(b, x, last, size, false), last, places);
    tg_value positions = sort(b, tg_unsqueeze(b, tg_flatten(b, x, 0, last), 2),
                              tg_flatten(b, places, 0, last), places->shape.sizes[last], false);
    return tg_reshape(b, positions, &places->shape);
}

tg_value tg_sorted_rows(tg_builder *b, tg_value x)
{
    return tg_drop_axes(b, sort(b, tg_unsqueeze(b, x, 0), NULL, x->shape.sizes[0], false), 1);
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

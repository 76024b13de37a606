/* Reading and writing at the positions of a tg_selection. */
#include "export/ops/positions.h"

tg_value tg_checked_index(tg_builder *b, tg_value index, tg_value x, int axis, bool may_be_negative)
{
    bool is_empty = tg_expr_is(tg_shape_count(b->s, &index->shape), 0); /* torch.tensor([]) */
    tg_expect(b, index->dtype == TG_INT64 || index->dtype == TG_INT32 || is_empty,
              "an index of int64 or int32");
    tg_expr size = tg_size(b, x, axis);
    index = tg_cast(b, index, TG_INT64);
    tg_check(b, index, tg_expr_linear(b->s, -may_be_negative, size, 0),
             tg_expr_linear(b->s, 1, size, -1), "an index",
             tg_format(b->arena, "an index into axis %d", axis));
    if (!may_be_negative)
        return index;
    tg_value wrapped = tg_add(b, index, tg_weak(b, size));
    return tg_where(b, tg_less(b, index, tg_int(b, 0)), wrapped, index);
}

tg_value tg_read_at(tg_builder *b, const tg_selection *at)
{
    tg_shape shape = {0};
    tg_shape_push_axes(b, &shape, &at->view.shape, 1, at->view.shape.rank);
    tg_value source = tg_view_of(b, at->source, &at->view);
    return tg_node_new(b, TG_GATHER, source->dtype, &shape,
                       (tg_value[]){source, tg_expand(b, at->index, &shape)}, 2);
}

tg_value tg_write_at(tg_builder *b, const tg_selection *at, tg_value x, tg_value values)
{
    tg_value written = tg_paste(b, at->source, &at->view, tg_cast(b, values, x->dtype), at->index);
    return tg_write_through(b, at->source, x, written);
}

tg_selection tg_whole_slices(tg_builder *b, tg_value x, int axis, tg_value index)
{
    tg_selection at = {x, tg_view_begin(b, x), index};
    tg_view_push(b, &at.view, tg_size(b, x, axis), tg_rank(x) ? axis : TG_NO_AXIS);
    tg_view_push_axes(b, &at.view, x, 0, axis);
    for (int own = 0; own < tg_rank(index); own++)
        tg_view_push(b, &at.view, index->shape.sizes[own], TG_NO_AXIS);
    tg_view_push_axes(b, &at.view, x, axis + 1, tg_rank(x));
    for (int later = axis + 1; later < tg_rank(x); later++)
        at.index = tg_unsqueeze(b, at.index, tg_rank(at.index));
    return at;
}

tg_selection tg_elements(tg_builder *b, tg_value x, int axis, tg_value index)
{
    tg_selection at = {x, tg_view_begin(b, x), tg_checked_index(b, index, x, axis, false)};
    tg_view_push(b, &at.view, tg_size(b, x, axis), tg_rank(x) ? axis : TG_NO_AXIS);
    bool is_empty = tg_expr_is(tg_shape_count(b->s, &index->shape), 0);
    tg_expect(b, is_empty || tg_rank(index) == tg_rank(x) || tg_rank(index) + tg_rank(x) == 1,
              "an index of the tensor's rank");
    for (int own = 0; own < tg_rank(index); own++) {
        bool follows = own != axis && !is_empty;
        if (follows)
            tg_require(b, tg_expr_le(b->s, index->shape.sizes[own], x->shape.sizes[own]),
                       "to stay inside an axis");
        tg_view_push(b, &at.view, index->shape.sizes[own], follows ? own : TG_NO_AXIS);
    }
    return at;
}

tg_selection tg_arg_elements(tg_builder *b, const tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return tg_elements(b, x, tg_arg_axis(b, call, "dim", tg_rank(x)),
                       tg_arg_tensor(b, call, "index"));
}

tg_selection tg_arg_slices(tg_builder *b, const tg_call *call, bool may_be_negative)
{
    tg_value x = tg_arg_self(b, call), index = tg_arg_tensor(b, call, "index");
    int axis = tg_arg_axis(b, call, "dim", tg_rank(x));
    index = tg_rank(x) ? tg_flatten(b, index, 0, tg_rank(index)) : tg_reshape(b, index, &x->shape);
    return tg_whole_slices(b, x, axis, tg_checked_index(b, index, x, axis, may_be_negative));
}

tg_value tg_scattered_values(tg_builder *b, const tg_call *call, const tg_selection *at)
{
    tg_value values = tg_arg_tensor(b, call, call->args.items[3].name);
    if (tg_expr_is(tg_shape_count(b->s, &at->index->shape), 0))
        return NULL;
    for (int axis = 0; axis < tg_rank(values); axis++) {
        tg_expr size = tg_size(b, at->index, axis);
        tg_require(b, tg_expr_le(b->s, size, values->shape.sizes[axis]),
                   "to have a value for each index");
        values = tg_narrow(b, values, axis, tg_fixed(b, 0), size);
    }
    return tg_rank(at->index) ? values : tg_reshape(b, values, &at->index->shape);
}

tg_value tg_combine(tg_builder *b, const tg_selection *at, tg_value x, tg_value values,
                    tg_reduction kind)
{
    if (tg_is_complex(x) && kind != TG_SUM)
        tg_reject_complex(b);
    tg_value result = tg_paste(b, tg_as_wide(b, at->source), &at->view,
                               tg_as_wide(b, tg_cast(b, values, x->dtype)), at->index);
    result->as.paste.combines = true;
    result->as.paste.kind = kind;
    return tg_write_through(b, at->source, x, tg_cast(b, result, x->dtype));
}

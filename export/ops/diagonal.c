/* Reading and making diagonals. */
#include "export/ops/diagonal.h"

/* In a flattened matrix, the diagonal has a step of one more than a row. */
tg_value tg_diagonal(tg_builder *b, tg_value x, tg_expr offset, int row_axis, int column_axis)
{
    tg_shapes *s = b->s;
    const int last = tg_rank(x) - 1;
    tg_expect(b, last > 0 && row_axis != column_axis, "two different axes");
    tg_expr rows = x->shape.sizes[row_axis], columns = x->shape.sizes[column_axis],
            zero = tg_fixed(b, 0);
    x = tg_move_axis(b, tg_move_axis(b, x, row_axis, last), column_axis - (column_axis > row_axis),
                     last);
    x = tg_flatten(b, x, last - 1, last + 1);
    tg_expr right = tg_expr_max(s, offset, zero), down = tg_expr_sub(s, right, offset);
    tg_view view = tg_view_whole(b, x);
    view.start[last - 1] = tg_expr_add(s, right, tg_expr_mul(s, down, columns));
    view.step[last - 1] = tg_expr_linear(s, 1, columns, 1);
    view.shape.sizes[last - 1] = tg_expr_max(
        s, tg_expr_min(s, tg_expr_sub(s, rows, down), tg_expr_sub(s, columns, right)), zero);
    return tg_view_of(b, x, &view);
}

static tg_expr offset_of(tg_builder *b, const tg_call *call)
{
    return tg_arg_size(b, call, tg_arg_is_given(call, "offset") ? "offset" : "diagonal");
}

static tg_value diagonal_of(tg_builder *b, const tg_call *call, tg_value x)
{
    bool has_axes = tg_arg_is_given(call, "dim1");
    return tg_diagonal(b, x, offset_of(b, call),
                       has_axes ? tg_arg_axis(b, call, "dim1", tg_rank(x)) : 0,
                       has_axes ? tg_arg_axis(b, call, "dim2", tg_rank(x)) : 1);
}

static tg_value diagonal(tg_builder *b, tg_call *call)
{
    return diagonal_of(b, call, tg_arg_self(b, call));
}

static tg_value with_diagonal(tg_builder *b, const tg_call *call, tg_value x, tg_value values)
{
    tg_value viewed = diagonal_of(b, call, x);
    return tg_write_through(b, viewed, x,
                            tg_expand(b, tg_cast(b, values, x->dtype), &viewed->shape));
}

static tg_value scatter(tg_builder *b, tg_call *call)
{
    return with_diagonal(b, call, tg_arg_self(b, call), tg_arg_tensor(b, call, "src"));
}

static tg_value embedded(tg_builder *b, const tg_call *call, tg_value x)
{
    tg_expr offset = offset_of(b, call);
    tg_expr side = tg_expr_add(b->s, tg_size(b, x, -1),
                               tg_expr_max(b->s, offset, tg_expr_linear(b->s, -1, offset, 0)));
    const int rank = tg_rank(x) + 1;
    unsigned axes = tg_arg_axes(b, call, "dim1", rank) | tg_arg_axes(b, call, "dim2", rank);
    tg_shape shape = {0};
    for (int axis = 0, next = 0; axis < rank; axis++)
        tg_shape_push(b, &shape, !axes || axes >> axis & 1 ? side : x->shape.sizes[next++]);
    return with_diagonal(b, call, tg_full(b, x->dtype, &shape, tg_fixed(b, 0)), x);
}

static tg_value embed(tg_builder *b, tg_call *call)
{
    return embedded(b, call, tg_arg_self(b, call));
}

static tg_value embed_flat(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return embedded(b, call, tg_flatten(b, x, 0, tg_rank(x)));
}

static tg_value either_way(tg_builder *b, tg_call *call)
{
    return (tg_rank(tg_arg_self(b, call)) == 1 ? embed : diagonal)(b, call);
}

static tg_value trace(tg_builder *b, tg_call *call)
{
    tg_value line = tg_diagonal(b, tg_arg_self(b, call), tg_fixed(b, 0), 0, 1);
    return tg_drop_axes(b, tg_reduce_axes(b, TG_SUM, line, 1), 1);
}

static tg_value fill(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    if (tg_rank(x) != 2 || tg_arg_bool(b, call, "wrap"))
        tg_reject(b, TG_UNSUPPORTED, "it is supported only on a matrix, and without wrap");
    tg_value viewed = tg_diagonal(b, x, tg_fixed(b, 0), 0, 1);
    tg_value value = tg_cast(b, tg_arg_tensor(b, call, "fill_value"), x->dtype);
    return tg_write_through(b, viewed, x, tg_expand(b, value, &viewed->shape));
}

static tg_value blocks(tg_builder *b, tg_call *call)
{
    tg_values parts = tg_arg_promoted(b, call);
    tg_expr zero = tg_fixed(b, 0), before = zero, after = zero;
    TG_EACH(part, parts) {
        while (tg_rank(*part) < 2)
            *part = tg_unsqueeze(b, *part, 0);
        after = tg_expr_add(b->s, after, (*part)->shape.sizes[1]);
    }
    TG_EACH(part, parts) {
        tg_expr columns = (*part)->shape.sizes[1];
        tg_expect(b, tg_rank(*part) == 2, "tensors with at most two axes");
        after = tg_expr_sub(b->s, after, columns);
        *part = tg_pad(b, *part, (tg_expr[]){NULL, before}, (tg_expr[]){NULL, after}, zero);
        before = tg_expr_add(b->s, before, columns);
    }
    return tg_cat(b, parts.items, parts.count, 0);
}

const tg_op tg_diagonal_ops[] = {
    {"diagonal(self, offset=0, dim1=0, dim2=1)", diagonal, 0, TG_ALIASES},
    {"linalg_diagonal(A, offset=0, dim1=-2, dim2=-1)", diagonal, 0, TG_ALIASES},
    {"diagonal_scatter(self, src, offset=0, dim1=0, dim2=1)", scatter},
    {"diag_embed(self, offset=0, dim1=-2, dim2=-1)", embed},
    {"diagflat(self, offset=0)", embed_flat},
    {"diag(self, diagonal=0)", either_way},
    {"trace(self)", trace},
    {"fill_diagonal_(self, fill_value, wrap=False)", fill, 0, TG_WRITES},
    {"block_diag(tensors)", blocks},
    {0},
};

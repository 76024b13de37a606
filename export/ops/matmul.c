/* Matrix products. */
#include "export/op.h"

/* x[..., rows, depth] times w[..., depth, columns] */
static tg_value matrix_product(tg_builder *b, tg_value x, tg_value w)
{
    tg_expr rows = tg_size(b, x, -2), depth = tg_size(b, x, -1), columns = tg_size(b, w, -1);
    tg_require_equal(b, depth, tg_size(b, w, -2), "to multiply matrices");
    tg_shape x_shape = {0}, w_shape = {0}, shape = {0};
    tg_shape_push_axes(b, &shape, &x->shape, 0, tg_rank(x) - 2);
    tg_shape_push_axes(b, &w_shape, &w->shape, 0, tg_rank(w) - 2);
    bool is_shared =
        tg_expr_is(tg_shape_count(b->s, &w_shape), 1); /* then the batch is more rows */
    tg_broadcast_shape(b, &shape, &w_shape);
    tg_expr count = tg_shape_count(b->s, &shape), one = tg_fixed(b, 1);
    if (!is_shared) {
        x_shape = w_shape = shape;
        tg_shape_push_axes(b, &x_shape, TG_SHAPE(rows, depth), 0, 2);
        tg_shape_push_axes(b, &w_shape, TG_SHAPE(depth, columns), 0, 2);
        x = tg_expand(b, x, &x_shape);
        w = tg_expand(b, w, &w_shape);
    }
    tg_expr all_rows = is_shared ? tg_expr_mul(b->s, count, rows) : rows;
    count = is_shared ? one : count;
    tg_value operands[4] = {0};
    operands[TG_X] = tg_reshape(b, x, TG_SHAPE(count, all_rows, depth));
    operands[TG_W] = tg_reshape(b, w, TG_SHAPE(count, depth, columns));
    tg_shape_push_axes(b, &shape, TG_SHAPE(rows, columns), 0, 2);
    return tg_reshape(
        b, tg_node_new(b, TG_MATMUL, TG_FLOAT32, TG_SHAPE(count, all_rows, columns), operands, 4),
        &shape);
}

/* A vector on either side counts as a matrix for the moment. */
static tg_value product(tg_builder *b, tg_value x, tg_value w)
{
    tg_expect_float32(b, x);
    tg_expect_float32(b, w);
    tg_expect(b, tg_rank(x) && tg_rank(w), "tensors with at least one axis");
    bool x_is_vector = tg_rank(x) == 1, w_is_vector = tg_rank(w) == 1;
    x = x_is_vector ? tg_unsqueeze(b, x, 0) : x;
    tg_value y = matrix_product(b, x, w_is_vector ? tg_unsqueeze(b, w, 1) : w);
    return tg_drop_axes(b, y,
                        ((unsigned)x_is_vector | (unsigned)w_is_vector << 1) << (tg_rank(y) - 2));
}

static tg_value matmul(tg_builder *b, tg_call *call)
{
    return product(b, tg_arg_self(b, call), tg_arg_tensor(b, call, call->args.items[1].name));
}

static tg_value linear(tg_builder *b, tg_call *call)
{
    tg_value w = tg_arg_tensor(b, call, "weight"), bias = tg_arg_optional(b, call, "bias");
    tg_value y =
        product(b, tg_arg_self(b, call), tg_move_axis(b, w, 0, tg_axis(b, -1, tg_rank(w))));
    return bias ? tg_add(b, y, bias) : y;
}

static tg_value scaled(tg_builder *b, tg_value x, double factor)
{
    return factor == 1 ? x : tg_mul(b, x, tg_real(b, factor));
}

/* beta * self + alpha * product. With a beta of 0, a NaN in self is not seen. */
static tg_value addmm(tg_builder *b, tg_call *call)
{
    const tg_arg *args = call->args.items;
    tg_value y =
        product(b, tg_arg_tensor(b, call, args[1].name), tg_arg_tensor(b, call, args[2].name));
    y = scaled(b, y, tg_arg_real(b, call, "alpha"));
    double beta = tg_arg_real(b, call, "beta");
    return beta == 0 ? y
                     : tg_add(b, y, tg_expand(b, scaled(b, tg_arg_self(b, call), beta), &y->shape));
}

static tg_value outer(tg_builder *b, tg_call *call)
{
    return tg_mul(b, tg_along(b, tg_arg_self(b, call), 0, 2), tg_arg_tensor(b, call, "vec2"));
}

const tg_op tg_matmul_ops[] = {
    {"matmul(self, other)", matmul},
    {"mm(self, mat2)", matmul},
    {"bmm(self, mat2)", matmul},
    {"mv(self, vec)", matmul},
    {"dot(self, tensor)", matmul},
    {"linear(input, weight, bias=None)", linear},
    {"addmm(self, mat1, mat2, beta=1, alpha=1)", addmm},
    {"addmv(self, mat, vec, beta=1, alpha=1)", addmm},
    {"baddbmm(self, batch1, batch2, beta=1, alpha=1)", addmm},
    {"outer(self, vec2)", outer},
    {0},
};

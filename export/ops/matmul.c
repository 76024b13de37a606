/* Matrix products. */
#include "export/ops/matmul.h"

static tg_value product_in_place(tg_builder *b, tg_value x, tg_value w, tg_terms terms,
                                 bool is_turned)
{
    const tg_shape shape =
        *TG_SHAPE(x->shape.sizes[0], x->shape.sizes[1 + is_turned], w->shape.sizes[2]);
    const bool is_short = !tg_dtype_is_float(x->dtype) && x->dtype != TG_INT64;
    tg_value wide[] = {is_short ? tg_cast(b, x, TG_INT32) : tg_as_wide(b, x),
                       is_short ? tg_cast(b, w, TG_INT32) : tg_as_wide(b, w), tg_int(b, terms),
                       tg_int(b, is_turned)};
    return tg_cast(
        b, tg_result_new(b, tg_invoke_kernel(b, TG_PLAIN_PRODUCT, wide, 4), wide[0]->dtype, shape),
        x->dtype);
}

tg_value tg_plain_product(tg_builder *b, tg_value x, tg_value w, tg_terms terms)
{
    return product_in_place(b, x, w, terms, false);
}

tg_value tg_turned_product(tg_builder *b, tg_value x, tg_value w)
{
    return product_in_place(b, x, w, TG_PRODUCTS, true);
}

static tg_value batched_product(tg_builder *b, tg_value x, tg_value w, tg_terms terms)
{
    const tg_shape shape = *TG_SHAPE(x->shape.sizes[0], x->shape.sizes[1], w->shape.sizes[2]);
    tg_expect(b, x->dtype == w->dtype, "factors of one dtype");
    if (terms != TG_PRODUCTS)
        return tg_plain_product(b, x, w, terms);
    return tg_node_new(b, TG_MATMUL, x->dtype, &shape, (tg_value[]){x, w, NULL, NULL}, 4);
}

/* One product of reals: each row's pairs, by a matrix with a block [[re, im], [-im, re]] for each
 * element. */
static tg_value complex_product(tg_builder *b, tg_value x, tg_value w)
{
    const int x_rank = tg_rank(x), w_rank = tg_rank(w);
    tg_expect(b, x->dtype == w->dtype, "factors of one dtype");
    tg_require_equal(b, tg_size(b, x, -1), tg_size(b, w, -2), "to multiply matrices");
    const tg_parts parts = tg_both_parts(b, w);
    tg_value rows[] = {w, tg_complex(b, tg_neg(b, parts.im), parts.re)};
    for (int i = 0; i < 2; i++)
        rows[i] = tg_unsqueeze(b, tg_flatten(b, tg_as_pairs(b, rows[i]), w_rank - 1, w_rank + 1),
                               w_rank - 1);
    tg_value blocks = tg_flatten(b, tg_cat(b, rows, 2, w_rank - 1), w_rank - 2, w_rank);
    tg_value y = tg_matrix_product(b, tg_flatten(b, tg_as_pairs(b, x), x_rank - 1, x_rank + 1),
                                   blocks, TG_PRODUCTS);
    tg_shape shape = y->shape;
    shape.sizes[shape.rank - 1] = tg_size(b, w, -1);
    tg_shape_push(b, &shape, tg_fixed(b, 2));
    return tg_from_pairs(b, tg_reshape(b, y, &shape));
}

tg_value tg_matrix_product(tg_builder *b, tg_value x, tg_value w, tg_terms terms)
{
    if (tg_is_complex(x) && terms == TG_PRODUCTS)
        return complex_product(b, x, w);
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
    x = tg_reshape(b, x, TG_SHAPE(count, all_rows, depth));
    w = tg_reshape(b, w, TG_SHAPE(count, depth, columns));
    tg_shape_push_axes(b, &shape, TG_SHAPE(rows, columns), 0, 2);
    return tg_reshape(b, batched_product(b, x, w, terms), &shape);
}

/* A vector on either side counts as a matrix for the moment. */
tg_value tg_product(tg_builder *b, tg_value x, tg_value w)
{
    tg_expect(b, tg_rank(x) && tg_rank(w), "tensors with at least one axis");
    bool x_is_vector = tg_rank(x) == 1, w_is_vector = tg_rank(w) == 1;
    x = x_is_vector ? tg_unsqueeze(b, x, 0) : x;
    tg_value y = tg_matrix_product(b, x, w_is_vector ? tg_unsqueeze(b, w, 1) : w, TG_PRODUCTS);
    return tg_drop_axes(b, y,
                        ((unsigned)x_is_vector | (unsigned)w_is_vector << 1) << (tg_rank(y) - 2));
}

enum { PLAIN, OUTER, SUMMED_BATCH, CONJUGATED };

static tg_value matmul(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return tg_product(b, call->op->variant == CONJUGATED ? tg_conjugate(b, x) : x,
                      tg_arg_tensor(b, call, call->args.items[1].name));
}

tg_value tg_linear(tg_builder *b, tg_value x, tg_value w, tg_value bias)
{
    tg_value y = tg_product(b, x, tg_move_axis(b, w, 0, tg_axis(b, -1, tg_rank(w))));
    return bias ? tg_add(b, y, bias) : y;
}

static tg_value linear(tg_builder *b, tg_call *call)
{
    return tg_linear(b, tg_arg_self(b, call), tg_arg_tensor(b, call, "weight"),
                     tg_arg_optional(b, call, "bias"));
}

static bool is_exactly(tg_builder *b, const tg_call *call, const char *name, double value)
{
    return !tg_arg_tensor(b, call, name)->is_literal && tg_arg_real(b, call, name) == value;
}

static tg_value scaled(tg_builder *b, const tg_call *call, tg_value x, const char *name)
{
    return is_exactly(b, call, name, 1)
               ? x
               : tg_mul(b, x, tg_cast(b, tg_arg_tensor(b, call, name), x->dtype));
}

static tg_value outer_product(tg_builder *b, tg_value x, tg_value y)
{
    return tg_mul(b, tg_along(b, x, 0, 2), tg_along(b, y, 1, 2));
}

/* beta * self + alpha * product. With a beta of 0, a NaN in self is not seen. */
static tg_value addmm(tg_builder *b, tg_call *call)
{
    const tg_arg *args = call->args.items;
    tg_value y = (call->op->variant == OUTER ? outer_product : tg_product)(
        b, tg_arg_tensor(b, call, args[1].name), tg_arg_tensor(b, call, args[2].name));
    if (call->op->variant == SUMMED_BATCH)
        y = tg_cast(b, tg_drop_axes(b, tg_reduce_axes(b, TG_SUM, y, 1), 1), y->dtype);
    y = scaled(b, call, y, "alpha");
    return is_exactly(b, call, "beta", 0)
               ? y
               : tg_add(b, y,
                        tg_expand(b, scaled(b, call, tg_arg_self(b, call), "beta"), &y->shape));
}

static tg_value outer(tg_builder *b, tg_call *call)
{
    return outer_product(b, tg_arg_self(b, call), tg_arg_tensor(b, call, "vec2"));
}

static tg_value several(tg_builder *b, tg_call *call)
{
    tg_values factors = tg_arg_promoted(b, call);
    for (size_t i = 1; i < factors.count; i++)
        factors.items[0] = tg_product(b, factors.items[0], factors.items[i]);
    return factors.items[0];
}

static tg_value dot_along(tg_builder *b, tg_call *call)
{
    tg_value products =
        tg_mul(b, tg_conjugate(b, tg_arg_self(b, call)), tg_arg_tensor(b, call, "y"));
    unsigned axis = tg_arg_axes(b, call, "dim", tg_rank(products));
    return tg_drop_axes(b, tg_reduce_axes(b, TG_SUM, products, axis), axis);
}

/* Without an axis, along the first that has three elements. */
static tg_value cross(tg_builder *b, tg_call *call)
{
    const char *reason = "to have vectors of three";
    tg_value x = tg_arg_self(b, call), y = tg_arg_tensor(b, call, "other"), parts[3];
    tg_expr one = tg_fixed(b, 1), three = tg_fixed(b, 3);
    int axis = tg_arg_is_given(call, "dim") ? tg_arg_axis(b, call, "dim", tg_rank(x)) : 0;
    while (!tg_arg_is_given(call, "dim") &&
           !tg_branch(b, tg_expr_eq(b->s, tg_size(b, x, axis), three), reason))
        axis++;
    tg_expect(b, tg_rank(x) == tg_rank(y), "tensors of one rank");
    tg_require_equal(b, tg_size(b, x, axis), three, reason);
    tg_require_equal(b, tg_size(b, y, axis), three, reason);
    for (int i = 0; i < 3; i++) {
        tg_expr next = tg_fixed(b, (i + 1) % 3), last = tg_fixed(b, (i + 2) % 3);
        tg_value forwards =
            tg_mul(b, tg_narrow(b, x, axis, next, one), tg_narrow(b, y, axis, last, one));
        parts[i] =
            tg_sub(b, forwards,
                   tg_mul(b, tg_narrow(b, x, axis, last, one), tg_narrow(b, y, axis, next, one)));
    }
    return tg_cat(b, parts, 3, axis);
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
    {"ger(self, vec2)", outer},
    {"addr(self, vec1, vec2, beta=1, alpha=1)", addmm, OUTER},
    {"addbmm(self, batch1, batch2, beta=1, alpha=1)", addmm, SUMMED_BATCH},
    {"vdot(self, other)", matmul, CONJUGATED},
    {"linalg_matmul(self, other)", matmul},
    {"linalg_multi_dot(tensors)", several},
    {"linalg_vecdot(x, y, dim=-1)", dot_along},
    {"cross(self, other, dim=None)", cross},
    {"linalg_cross(self, other, dim=-1)", cross},
    {0},
};

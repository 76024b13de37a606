/* Norms, distances and covariance. */
#include <math.h>

#include "export/ops/matmul.h"
#include "export/ops/matrices.h"
#include "export/ops/positions.h"

static tg_value norm_over(tg_builder *b, tg_value x, double order, unsigned axes)
{
    if (order == 2)
        return tg_sqrt(b, tg_reduce_axes(b, TG_SUM, tg_squared_size(b, x), axes));
    if (order == 0)
        return tg_reduce_axes(b, TG_SUM,
                              tg_cast(b, tg_cast(b, x, TG_BOOL), tg_dtype_real(x->dtype)), axes);
    x = tg_abs(b, x);
    if (isinf(order) || order == 1)
        return tg_reduce_axes(b,
                              order == 1  ? TG_SUM
                              : order > 0 ? TG_LARGEST
                                          : TG_SMALLEST,
                              x, axes);
    tg_value total = tg_reduce_axes(b, TG_SUM, tg_pow(b, x, tg_real(b, order)), axes);
    return tg_pow(b, total, tg_real(b, 1 / order));
}

/* It is called "ord" or "p". */
static bool has_order(const tg_call *call, const char *word)
{
    return tg_arg_equals(call, "ord", word) || tg_arg_equals(call, "p", word);
}

static double order_of(tg_builder *b, const tg_call *call)
{
    const char *name = tg_arg_is_given(call, "ord") ? "ord" : "p";
    return tg_arg_is_given(call, name) && !has_order(call, "fro") ? tg_arg_real(b, call, name) : 2;
}

static tg_value vector_norm(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_converted(b, call);
    unsigned axes = tg_arg_reduced_axes(b, call, tg_rank(x));
    return tg_arg_keeping(b, call, norm_over(b, x, order_of(b, call), axes), axes);
}

/* Over the last two axes. That of Frobenius; the sum of the singular values; or the largest or
 * smallest of those (2), or of the sums of the columns (1) or of the rows (infinity). */
static tg_value norm_of_matrices(tg_builder *b, const tg_call *call, tg_value a)
{
    const unsigned rows = 1U << (tg_rank(a) - 2), columns = 2 * rows;
    const bool is_nuclear = call->op->variant || has_order(call, "nuc");
    const double order = is_nuclear ? 2 : order_of(b, call);
    if (has_order(call, "fro"))
        return norm_over(b, a, 2, rows | columns);
    tg_expect(b, fabs(order) == 1 || fabs(order) == 2 || isinf(order),
              "an order that matrices have");
    tg_value sizes =
        fabs(order) != 2
            ? norm_over(b, a, 1, isinf(order) ? columns : rows)
            : tg_cast(b,
                      tg_unsqueeze(b,
                                   tg_singular_values(
                                       b, tg_cast(b, a, tg_dtype_promote(a->dtype, TG_FLOAT64))),
                                   tg_rank(a) - 1),
                      tg_dtype_real(a->dtype));
    const bool is_sum =
        is_nuclear || (order > 0 && tg_expr_is(tg_count_over(b, sizes, rows | columns), 0));
    return norm_over(b, sizes, is_sum ? 1 : copysign(INFINITY, order), rows | columns);
}

static tg_value matrix_norm(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_converted(b, call);
    const tg_exprs given = tg_arg_sizes(b, call, "dim");
    const unsigned axes = tg_arg_reduced_axes(b, call, tg_rank(x));
    const int last = tg_rank(x) - 1;
    tg_expect(b, __builtin_popcount(axes) == 2 && given.count <= 2, "two axes");
    const int rows = given.count ? tg_axis(b, given.items[0]->value, tg_rank(x)) : 0,
              columns = __builtin_ctz(axes & ~(1U << rows));
    tg_value norm = norm_of_matrices(
        b, call, tg_move_axis(b, tg_move_axis(b, x, rows, last), columns - (columns > rows), last));
    tg_shape shape = x->shape;
    shape.sizes[rows] = shape.sizes[columns] = tg_fixed(b, 1);
    return tg_arg_keeping(b, call, tg_reshape(b, norm, &shape), axes);
}

/* That of a singular matrix is infinite. */
static tg_value condition(tg_builder *b, tg_call *call)
{
    tg_value a = tg_arg_matrices(b, call, NULL), ratio;
    const unsigned rows = 1U << (tg_rank(a) - 2);
    if (tg_expr_is(tg_shorter_side(b, a), 0)) {
        ratio = norm_over(b, a, 1, 3 * rows);
    } else if (tg_arg_named(call, "p")->kind != TG_ARG_STRING && fabs(order_of(b, call)) == 2) {
        tg_value values = tg_singular_values(b, a),
                 top = norm_over(b, values, order_of(b, call) * INFINITY, rows);
        ratio = tg_div(b, top, norm_over(b, values, order_of(b, call) * -INFINITY, rows));
    } else {
        ratio = norm_of_matrices(b, call, tg_arg_squares(b, call, NULL));
        ratio = tg_mul(b, ratio, norm_of_matrices(b, call, tg_unchecked_inverse(b, a)));
        tg_value is_singular = tg_is_nan(b, ratio);
        ratio = tg_where(b, is_singular, tg_real(b, INFINITY), ratio);
    }
    return tg_narrowed(b, call, tg_drop_axes(b, ratio, 3 * rows));
}

static tg_value either_norm(tg_builder *b, tg_call *call)
{
    size_t axes = tg_arg_sizes(b, call, "dim").count;
    bool is_matrix = (axes ? axes : (size_t)tg_rank(tg_arg_self(b, call))) == 2;
    return (is_matrix && tg_arg_is_given(call, "ord") ? matrix_norm : vector_norm)(b, call);
}

static tg_value renorm(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), limit = tg_arg_tensor(b, call, "maxnorm");
    tg_value norm =
        norm_over(b, x, order_of(b, call), ~(1U << tg_arg_axis(b, call, "dim", tg_rank(x))));
    tg_value factor = tg_div(b, limit, tg_add(b, norm, tg_real(b, 1e-7)));
    return tg_mul(b, x, tg_where(b, tg_less(b, limit, norm), factor, tg_int(b, 1)));
}

/* The same for the rows of a table that are looked up. */
static tg_value renorm_rows(tg_builder *b, tg_call *call)
{
    tg_value table = tg_arg_self(b, call), limit = tg_arg_tensor(b, call, "max_norm");
    tg_value indices = tg_checked_index(b, tg_arg_tensor(b, call, "indices"), table, 0, true);
    indices = tg_flatten(b, indices, 0, tg_rank(indices));
    tg_value rows = tg_take(b, table, 0, indices),
             norm = norm_over(b, rows, tg_arg_real(b, call, "norm_type"), ~1U);
    tg_value factor = tg_div(b, limit, tg_add(b, norm, tg_real(b, 1e-7)));
    tg_selection at = tg_whole_slices(b, table, 0, indices);
    return tg_write_at(b, &at, table,
                       tg_where(b, tg_less(b, limit, norm), tg_mul(b, rows, factor), rows));
}

static tg_value along_last(tg_builder *b, const tg_call *call, tg_value difference)
{
    unsigned last = 1U << tg_axis(b, -1, tg_rank(difference));
    bool is_empty = tg_expr_is(tg_size(b, difference, -1), 0);
    return tg_arg_keeping(b, call, norm_over(b, difference, is_empty ? 1 : order_of(b, call), last),
                          last);
}

static tg_value distance(tg_builder *b, tg_call *call)
{
    tg_value difference = tg_sub(b, tg_arg_self(b, call), tg_arg_tensor(b, call, "other"));
    return along_last(b, call, tg_flatten(b, difference, 0, tg_rank(difference)));
}

static tg_value pairwise_distance(tg_builder *b, tg_call *call)
{
    tg_value difference = tg_sub(b, tg_arg_self(b, call), tg_arg_tensor(b, call, "x2"));
    return along_last(b, call, tg_add(b, difference, tg_arg_tensor(b, call, "eps")));
}

/* Whatever the mode, these are sums of differences: those lose nothing between close points. */
static tg_value distances_between(tg_builder *b, tg_call *call, tg_value x, tg_value y)
{
    enum { FEWEST_COLUMNS = 4 };
    tg_expect(b, tg_rank(x) >= 2 && tg_rank(y) >= 2 && tg_dtype_is_float(x->dtype),
              "matrices of reals");
    tg_require_equal(b, tg_size(b, x, -1), tg_size(b, y, -1), "to measure between points");
    const double order = order_of(b, call);
    tg_expr columns = tg_size(b, y, -2);
    if ((order == 1 || order == 2) &&
        !(tg_expr_is_int(columns) && columns->value < FEWEST_COLUMNS)) {
        tg_value sums = tg_matrix_product(b, x, tg_move_axis(b, y, tg_rank(y) - 1, tg_rank(y) - 2),
                                          order == 1 ? TG_DIFFERENCES : TG_SQUARED_DIFFERENCES);
        return order == 1 ? sums : tg_sqrt(b, sums);
    }
    return along_last(
        b, call, tg_sub(b, tg_unsqueeze(b, x, tg_rank(x) - 1), tg_unsqueeze(b, y, tg_rank(y) - 2)));
}

static tg_value all_distances(tg_builder *b, tg_call *call)
{
    return distances_between(b, call, tg_arg_self(b, call), tg_arg_tensor(b, call, "x2"));
}

static tg_value distances_within(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_expect(b, tg_rank(x) == 2, "a matrix");
    tg_expr n = x->shape.sizes[0];
    tg_value rows = tg_iota(b, n);
    tg_expr count = tg_expr_floordiv(b->s, tg_expr_mul(b->s, n, tg_expr_linear(b->s, 1, n, -1)),
                                     tg_fixed(b, 2));
    tg_value pairs = tg_counted_positions(b, tg_less(b, tg_unsqueeze(b, rows, 1), rows), count);
    return tg_take(b, tg_flatten(b, distances_between(b, call, x, x), 0, 2), 0, pairs);
}

static tg_value cosine_similarity(tg_builder *b, tg_call *call)
{
    tg_value both[] = {tg_arg_self(b, call), tg_arg_tensor(b, call, "x2")};
    tg_shape shape = both[0]->shape;
    tg_broadcast_shape(b, &shape, &both[1]->shape);
    unsigned axis = 1U << tg_arg_axis(b, call, "dim", (int)shape.rank);
    const tg_dtype dtype = tg_result_type(b, both, 2);
    for (int i = 0; i < 2; i++) {
        both[i] = tg_expand(b, tg_cast(b, both[i], dtype), &shape);
        both[i] = tg_div(
            b, both[i],
            tg_clamp(b, norm_over(b, both[i], 2, axis), tg_arg_real(b, call, "eps"), INFINITY));
    }
    return tg_drop_axes(b, tg_reduce_axes(b, TG_SUM, tg_mul(b, both[0], both[1]), axis), axis);
}

static tg_value total_of(tg_builder *b, tg_value weights)
{
    return tg_drop_axes(b, tg_reduce_axes(b, TG_SUM, weights, 1), 1);
}

/* Of the rows, with each column an observation. It may count for several, and have a weight. */
static tg_value covariance(tg_builder *b, tg_call *call)
{
    tg_value x = tg_to_float(b, tg_arg_self(b, call));
    tg_expect(b, tg_rank(x) <= 2, "at most two axes");
    while (tg_rank(x) < 2)
        x = tg_unsqueeze(b, x, 0);
    const tg_dtype real = tg_dtype_real(x->dtype);
    tg_value ones = tg_full(b, real, TG_SHAPE(x->shape.sizes[1]), tg_fixed(b, 1)), given[2];
    for (int i = 0; i < 2; i++) {
        given[i] = tg_arg_optional(b, call, i ? "aweights" : "fweights");
        if (given[i])
            tg_insist(b, tg_at_most(b, tg_int(b, 0), given[i]), "a weight is negative");
        given[i] = given[i] ? tg_expand(b, tg_cast(b, given[i], real), &ones->shape) : ones;
    }
    tg_value weights = tg_mul(b, given[0], given[1]), total = total_of(b, weights);
    x = tg_sub(b, x, tg_div(b, tg_reduce_axes(b, TG_SUM, tg_mul(b, x, weights), 2), total));
    tg_value lost = tg_div(b, total_of(b, tg_mul(b, weights, given[1])), total);
    lost = tg_arg_is_given(call, "correction")
               ? tg_mul(b, lost, tg_arg_tensor(b, call, "correction"))
               : lost;
    tg_value c = tg_div(b, tg_linear(b, x, tg_conjugate(b, tg_mul(b, x, weights)), NULL),
                        tg_clamp(b, tg_sub(b, total, lost), 0, INFINITY));
    if (call->op->variant) {
        tg_value deviations =
            tg_sqrt(b, tg_div(b, tg_reduce_axes(b, TG_SUM, tg_squared_size(b, x), 2),
                              tg_sub(b, total, lost)));
        c = tg_div(b, tg_div(b, c, deviations), tg_drop_axes(b, deviations, 2));
        c = tg_clamp(b, tg_as_pairs(b, c), -1, 1);
        c = tg_is_complex(x) ? tg_from_pairs(b, c) : c;
    }
    bool is_single = tg_branch(b, tg_expr_eq(b->s, x->shape.sizes[0], tg_fixed(b, 1)),
                               "to keep the rank that it was traced with");
    return is_single ? tg_drop_axes(b, c, 3) : c;
}

const tg_op tg_distance_ops[] = {
    {"linalg_vector_norm(self, ord=2, dim=None, keepdim=False, dtype=None)", vector_norm},
    {"norm.ScalarOpt_dim(self, p, dim, keepdim=False)", vector_norm},
    {"norm.ScalarOpt_dim_dtype(self, p, dim, keepdim, dtype)", vector_norm},
    {"norm.Scalar(self, p=2)", vector_norm},
    {"frobenius_norm.dim(self, dim, keepdim=False)", vector_norm},
    {"linalg_matrix_norm(self, ord, dim=[-2,-1], keepdim=False, dtype=None)", matrix_norm},
    {"linalg_matrix_norm.str_ord(self, ord='fro', dim=[-2,-1], keepdim=False, dtype=None)",
     matrix_norm},
    {"linalg_norm(self, ord=None, dim=None, keepdim=False, dtype=None)", either_norm},
    {"linalg_norm.ord_str(self, ord, dim=None, keepdim=False, dtype=None)", either_norm},
    {"nuclear_norm(self, keepdim=False)", matrix_norm, true},
    {"nuclear_norm.dim(self, dim, keepdim=False)", matrix_norm, true},
    {"linalg_cond(self, p=None)", condition},
    {"linalg_cond.p_str(self, p)", condition},
    {"renorm(self, p, dim, maxnorm)", renorm},
    {"embedding_renorm(self, indices, max_norm, norm_type)", renorm_rows},
    {"dist(self, other, p=2)", distance},
    {"pairwise_distance(x1, x2, p=2, eps=1e-06, keepdim=False)", pairwise_distance},
    {"cdist(x1, x2, p=2, compute_mode=None)", all_distances},
    {"_cdist_forward(x1, x2, p, compute_mode)", all_distances},
    {"_euclidean_dist(x1, x2)", all_distances},
    {"pdist(self, p=2)", distances_within},
    {"_pdist_forward(self, p=2)", distances_within},
    {"cosine_similarity(x1, x2, dim=1, eps=1e-08)", cosine_similarity},
    {"cov(self, correction=1, fweights=None, aweights=None)", covariance, false},
    {"corrcoef(self)", covariance, true},
    {0},
};

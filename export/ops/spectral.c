/* Eigenvalues of Hermitian matrices, singular values, and what follows from those. */
#include <math.h>

#include "export/ops/matmul.h"
#include "export/ops/matrices.h"
#include "symshape/prover.h"

#define IS_NOT_FINITE "a matrix has an element that is not finite"

/* The variant is the number of results. */
static tg_value diagonalise(tg_builder *b, tg_call *call)
{
    tg_value a = tg_arg_squares(b, call, NULL);
    tg_expr size = tg_size(b, a, -1);
    const bool is_upper = tg_arg_equals(call, "UPLO", "U") || tg_arg_equals(call, "UPLO", "u");
    const tg_task task =
        tg_task_new(b, TG_DIAGONALISE, 0, is_upper ? tg_adjoint(b, a) : a, NULL, 0);
    tg_value values = tg_task_result(b, &task, TG_FLOAT64, TG_SHAPE(size));
    const bool has_vectors = call->op->variant > 1 && (!tg_arg_is_given(call, "compute_v") ||
                                                       tg_arg_bool(b, call, "compute_v"));
    tg_value vectors = tg_transposed(
        b, tg_task_result(b, &task, a->dtype, TG_SHAPE(has_vectors ? size : tg_fixed(b, 0), size)));
    tg_refuse_failure(b, tg_task_failure(b, &task), IS_NOT_FINITE);
    if (!has_vectors)
        vectors = tg_nothing(b, a->dtype);
    return tg_return_narrowed(b, call, (tg_value[]){values, vectors}, call->op->variant);
}

/* U diag(values) V' */
typedef struct {
    tg_value u, values, v;
} decomposition;

typedef enum { NO_VECTORS, SOME_VECTORS, ALL_VECTORS } vectors_wanted;

/* The kernel takes no matrix that is wider than tall. One that may be either gets rows of zeros,
 * which U keeps apart from the others. */
static decomposition decomposed(tg_builder *b, tg_value a, vectors_wanted wanted)
{
    const bool is_full = wanted == ALL_VECTORS;
    tg_expr rows = tg_size(b, a, -2), columns = tg_size(b, a, -1), count = tg_shorter_side(b, a);
    if (!tg_proves_at_most(b->s, columns, rows) && tg_proves_at_most(b->s, rows, columns)) {
        const decomposition d = decomposed(b, tg_adjoint(b, a), wanted);
        return (decomposition){d.v, d.values, d.u};
    }
    tg_expr height = tg_expr_max(b->s, rows, columns);
    const tg_task task = tg_task_new(
        b, TG_FIND_SINGULAR, 0, tg_fitted(b, tg_transposed(b, a), tg_rank(a) - 1, height), NULL, 0);
    decomposition d = {.values = tg_task_result(b, &task, TG_FLOAT64, TG_SHAPE(columns))};
    tg_expr some = wanted == NO_VECTORS ? tg_fixed(b, 0) : columns;
    d.u = tg_task_result(b, &task, a->dtype, TG_SHAPE(is_full ? height : some, height));
    d.v = tg_task_result(b, &task, a->dtype, TG_SHAPE(some, columns));
    tg_refuse_failure(b, tg_task_failure(b, &task), IS_NOT_FINITE);
    d.values = tg_narrow(b, d.values, tg_rank(a) - 2, tg_fixed(b, 0), count);
    if (wanted == NO_VECTORS)
        return d;
    d.u = tg_corner(b, tg_transposed(b, d.u), rows, is_full ? rows : count);
    d.v = tg_corner(b, tg_transposed(b, d.v), NULL, is_full ? columns : count);
    return d;
}

tg_value tg_singular_values(tg_builder *b, tg_value a)
{
    return decomposed(b, a, NO_VECTORS).values;
}

static tg_value singular_values(tg_builder *b, tg_call *call)
{
    return tg_narrowed(b, call, tg_singular_values(b, tg_arg_matrices(b, call, NULL)));
}

static tg_value svd(tg_builder *b, tg_call *call)
{
    decomposition d =
        decomposed(b, tg_arg_matrices(b, call, NULL),
                   tg_arg_bool(b, call, "full_matrices") ? ALL_VECTORS : SOME_VECTORS);
    d.v = tg_adjoint(b, d.v);
    if (tg_arg_is_given(call, "compute_uv") && !tg_arg_bool(b, call, "compute_uv"))
        d.u = d.v = tg_nothing(b, d.u->dtype);
    return tg_return_narrowed(b, call, (tg_value[]){d.u, d.values, d.v}, 3);
}

/* torch.svd gives V itself, and zeros for vectors that are not asked for. */
static tg_value plain_svd(tg_builder *b, tg_call *call)
{
    const bool has_vectors = tg_arg_bool(b, call, "compute_uv");
    const decomposition d =
        decomposed(b, tg_arg_matrices(b, call, NULL),
                   has_vectors && tg_arg_bool(b, call, "some") ? SOME_VECTORS : ALL_VECTORS);
    tg_value results[] = {d.u, d.values, d.v};
    for (int i = 0; i < 3 && !has_vectors; i += 2)
        results[i] = tg_full(b, d.u->dtype, &results[i]->shape, tg_fixed(b, 0));
    return tg_return_narrowed(b, call, results, 3);
}

/* With "hermitian", only the lower triangle is read. */
static decomposition decomposed_self(tg_builder *b, const tg_call *call, vectors_wanted wanted)
{
    if (!tg_arg_bool(b, call, "hermitian"))
        return decomposed(b, tg_arg_matrices(b, call, NULL), wanted);
    tg_value a = tg_arg_squares(b, call, NULL), below = tg_triangle(b, a, false, tg_int(b, -1));
    tg_value middle = tg_identity(b, TG_BOOL, tg_size(b, a, -2), tg_size(b, a, -1)),
             beside = tg_add(b, below, tg_adjoint(b, below));
    return decomposed(b, tg_where(b, middle, tg_both_parts(b, a).re, beside), wanted);
}

static tg_value tolerance(tg_builder *b, const tg_call *call, const char *name,
                          const char *other_name)
{
    tg_value given = tg_arg_optional(b, call, tg_arg_is_given(call, name) ? name : other_name);
    return given ? tg_unsqueeze(b, tg_cast(b, given, TG_FLOAT64), tg_rank(given)) : NULL;
}

/* Which values count as more than zero. With no tolerance, those that rounding cannot have made. */
static tg_value significant(tg_builder *b, const tg_call *call, tg_value values)
{
    tg_value a = tg_arg_self(b, call), zero = tg_int(b, 0);
    tg_value absolute = tolerance(b, call, "atol", "tol"),
             relative = tolerance(b, call, "rtol", "rcond");
    if (!relative) {
        relative =
            tg_scalar(b, TG_FLOAT64, tg_expr_max(b->s, tg_size(b, a, -2), tg_size(b, a, -1)));
        relative = tg_mul(
            b, relative,
            tg_real(b, tg_arg_is_given(call, "tol") ? 0 : ldexp(2, -tg_dtypes[a->dtype].digits)));
        relative = absolute ? tg_where(b, tg_less(b, zero, absolute), zero, relative) : relative;
    }
    tg_value limit = tg_mul(b, relative, tg_fitted(b, values, tg_rank(values) - 1, tg_fixed(b, 1)));
    return tg_less(b, absolute ? tg_maximum(b, limit, absolute) : limit, values);
}

static tg_value total_of(tg_builder *b, tg_value x, int axis)
{
    return tg_drop_axes(b, tg_reduce_axes(b, TG_SUM, x, 1U << axis), 1U << axis);
}

static tg_value rank(tg_builder *b, tg_call *call)
{
    tg_value counts = significant(b, call, decomposed_self(b, call, NO_VECTORS).values);
    return total_of(b, counts, tg_rank(counts) - 1);
}

static tg_value inverse_of(tg_builder *b, decomposition d, tg_value counts)
{
    tg_value inverses = tg_div(b, tg_int(b, 1), d.values);
    inverses = tg_where(b, counts, inverses, tg_int(b, 0));
    tg_value scaled = tg_mul(b, d.v, tg_unsqueeze(b, inverses, tg_rank(inverses) - 1));
    return tg_product(b, scaled, tg_adjoint(b, d.u));
}

static tg_value pseudoinverse(tg_builder *b, tg_call *call)
{
    const decomposition d = decomposed_self(b, call, SOME_VECTORS);
    return tg_narrowed(b, call, inverse_of(b, d, significant(b, call, d.values)));
}

/* Every driver gives the shortest of the best solutions. They differ in what else they give. */
static tg_value least_squares(tg_builder *b, tg_call *call)
{
    const bool is_plain = tg_arg_equals(call, "driver", "gels"),
               has_values =
                   tg_arg_equals(call, "driver", "gelsd") || tg_arg_equals(call, "driver", "gelss");
    tg_value a = tg_arg_matrices(b, call, NULL),
             y = tg_cast(b, tg_arg_tensor(b, call, "b"), a->dtype),
             nothing = tg_nothing(b, TG_FLOAT64);
    const bool are_vectors = tg_are_vectors(b, y, a);
    y = are_vectors ? tg_unsqueeze(b, y, tg_rank(y)) : y;
    tg_expect(b, tg_rank(y) >= 2, "a right side with at least one axis");
    tg_shape shape = {0}, others = {0};
    tg_shape_push_axes(b, &shape, &a->shape, 0, tg_rank(a) - 2);
    tg_shape_push_axes(b, &others, &y->shape, 0, tg_rank(y) - 2);
    tg_broadcast_shape(b, &shape, &others);
    const int batch_axes = (int)shape.rank;
    tg_shape_push_axes(b, &shape, &a->shape, tg_rank(a) - 2, tg_rank(a));
    const decomposition d = decomposed(b, tg_expand(b, a, &shape), SOME_VECTORS);
    tg_value counts =
        is_plain ? tg_less(b, tg_int(b, 0), d.values) : significant(b, call, d.values);
    if (is_plain)
        tg_insist(b, counts, "a matrix does not have full rank");
    tg_value x = tg_product(b, inverse_of(b, d, counts), y), residuals = nothing;
    if ((is_plain || has_values) &&
        tg_branch(b, tg_expr_gt(b->s, tg_size(b, a, -2), tg_size(b, a, -1)),
                  "to have residuals or none, as it was traced"))
        residuals = total_of(b, tg_squared_size(b, tg_sub(b, tg_product(b, a, x), y)), batch_axes);
    tg_return(b, call,
              tg_narrowed(b, call, tg_drop_axes(b, x, (unsigned)are_vectors << (batch_axes + 1))));
    tg_value narrow = tg_narrowed(b, call, residuals);
    tg_return(b, call,
              has_values && residuals != nothing
                  ? tg_missing(
                        b, narrow->dtype, &narrow->shape,
                        "the residuals, whose shape goes by the rank: subtract the product instead")
                  : narrow);
    tg_return(b, call, is_plain ? tg_nothing(b, TG_INT64) : total_of(b, counts, batch_axes));
    return tg_narrowed(b, call, has_values ? d.values : nothing);
}

const tg_op tg_spectral_ops[] = {
    {"linalg_eigvalsh(self, UPLO='L')", diagonalise, 1},
    {"linalg_eigh(self, UPLO='L')", diagonalise, 2},
    {"_linalg_eigh(A, UPLO='L', compute_v=True)", diagonalise, 2},
    {"linalg_svdvals(A, driver=None)", singular_values},
    {"linalg_svd(A, full_matrices=True, driver=None)", svd},
    {"_linalg_svd(A, full_matrices=False, compute_uv=True, driver=None)", svd},
    {"svd(self, some=True, compute_uv=True)", plain_svd},
    {"linalg_matrix_rank.atol_rtol_float(self, atol=None, rtol=None, hermitian=False)", rank},
    {"linalg_matrix_rank.atol_rtol_tensor(input, atol=None, rtol=None, hermitian=False)", rank},
    {"linalg_matrix_rank(self, tol, hermitian=False)", rank},
    {"linalg_matrix_rank.tol_tensor(input, tol, hermitian=False)", rank},
    {"linalg_pinv.atol_rtol_float|atol_rtol_tensor(self, atol=None, rtol=None, hermitian=False)",
     pseudoinverse},
    {"linalg_pinv.default|rcond_tensor(self, rcond, hermitian=False)", pseudoinverse},
    {"pinverse(self, rcond=1e-15)", pseudoinverse},
    {"linalg_lstsq(self, b, rcond=None, driver=None)", least_squares},
    {0},
};

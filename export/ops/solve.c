/* Systems of equations, inverses, and powers of matrices. */
#include "export/ops/matmul.h"
#include "export/ops/matrices.h"

static tg_value substituted(tg_builder *b, tg_value triangle, tg_value x, int flags)
{
    tg_require_equal(b, tg_size(b, triangle, -1), tg_size(b, x, -2),
                     "to have a right side for each equation");
    const tg_task task = tg_task_new(b, TG_SUBSTITUTE, flags, x, triangle, 2);
    return tg_task_result(b, &task, x->dtype, TG_SHAPE(tg_size(b, x, -2), tg_size(b, x, -1)));
}

static tg_value solved(tg_builder *b, tg_lu lu, tg_value x, bool is_adjoint)
{
    if (is_adjoint) {
        tg_value factors = tg_adjoint(b, lu.factors);
        x = substituted(b, factors, substituted(b, factors, x, 0), TG_UPPER | TG_UNIT_DIAGONAL);
        return tg_swap_rows(b, x, lu.pivots, TG_BACKWARDS);
    }
    x = substituted(b, lu.factors, tg_swap_rows(b, x, lu.pivots, 0), TG_UNIT_DIAGONAL);
    return substituted(b, lu.factors, x, TG_UPPER);
}

static bool is_on_right(tg_builder *b, const tg_call *call)
{
    return tg_arg_is_given(call, "left") && !tg_arg_bool(b, call, "left");
}

/* X A = B is the adjoint of A' X' = B'. */
static tg_value solved_as_asked(tg_builder *b, const tg_call *call, tg_lu lu, tg_value x)
{
    const bool is_adjoint = tg_arg_bool(b, call, "adjoint");
    return is_on_right(b, call) ? tg_adjoint(b, solved(b, lu, tg_adjoint(b, x), !is_adjoint))
                                : solved(b, lu, x, is_adjoint);
}

bool tg_are_vectors(tg_builder *b, tg_value x, tg_value a)
{
    if (tg_rank(x) == 1 || tg_rank(x) != tg_rank(a) - 1)
        return tg_rank(x) == 1;
    tg_expr fits = tg_fixed(b, 1);
    for (int axis = 0; axis < tg_rank(x); axis++)
        fits =
            tg_expr_and(b->s, fits, tg_expr_eq(b->s, x->shape.sizes[axis], a->shape.sizes[axis]));
    return tg_branch(b, fits, "to take the right side as vectors or as a matrix, as it was traced");
}

/* The variant is the number of results. */
static tg_value solve(tg_builder *b, tg_call *call)
{
    tg_value a = tg_arg_squares(b, call, NULL),
             x = tg_cast(b, tg_arg_tensor(b, call, "B"), a->dtype);
    const bool are_vectors = tg_are_vectors(b, x, a);
    const tg_lu lu = tg_factor_lu(b, a);
    if (call->op->variant == 1 || tg_arg_bool(b, call, "check_errors"))
        tg_refuse_failure(b, lu.failure, TG_IS_SINGULAR);
    x = are_vectors ? tg_unsqueeze(b, x, tg_rank(x)) : x;
    tg_expect(b, tg_rank(x) >= 2, "a right side with at least one axis");
    x = solved_as_asked(b, call, lu, x);
    x = tg_drop_axes(b, x, (unsigned)are_vectors << (tg_rank(x) - 1));
    return tg_return_narrowed(
        b, call,
        (tg_value[]){x, call->op->variant == 2 ? lu.failure : lu.factors, lu.pivots, lu.failure},
        call->op->variant);
}

static tg_value lu_solve(tg_builder *b, tg_call *call)
{
    const bool is_linalg = call->op->variant;
    tg_lu lu = {tg_arg_squares(b, call, is_linalg ? "LU" : "LU_data")};
    lu.pivots = tg_arg_pivots(b, call, is_linalg ? "pivots" : "LU_pivots", lu.factors);
    return tg_narrowed(
        b, call, solved_as_asked(b, call, lu, tg_arg_matrices(b, call, is_linalg ? "B" : "self")));
}

static int triangle_flags(tg_builder *b, const tg_call *call, bool is_transposed)
{
    return (tg_arg_bool(b, call, "upper") != is_transposed ? TG_UPPER : 0) |
           (tg_arg_bool(b, call, "unitriangular") ? TG_UNIT_DIAGONAL : 0);
}

static tg_value solve_triangular(tg_builder *b, tg_call *call)
{
    tg_value a = tg_arg_squares(b, call, NULL), x = tg_arg_matrices(b, call, "B");
    if (!is_on_right(b, call))
        return tg_narrowed(b, call, substituted(b, a, x, triangle_flags(b, call, false)));
    a = tg_transposed(b, a);
    x = tg_transposed(b, x);
    return tg_narrowed(b, call,
                       tg_transposed(b, substituted(b, a, x, triangle_flags(b, call, true))));
}

static tg_value triangular_solve(tg_builder *b, tg_call *call)
{
    const bool is_transposed = tg_arg_bool(b, call, "transpose");
    tg_value a = tg_arg_squares(b, call, "A"), x = tg_arg_matrices(b, call, NULL);
    x = substituted(b, is_transposed ? tg_transposed(b, a) : a, x,
                    triangle_flags(b, call, is_transposed));
    tg_shape shape = x->shape;
    shape.sizes[shape.rank - 1] = tg_size(b, a, -1);
    return tg_return_narrowed(b, call, (tg_value[]){x, tg_expand(b, a, &shape)}, 2);
}

/* Without a right side, it inverts. */
static tg_value cholesky_solve(tg_builder *b, tg_call *call)
{
    const bool inverts = !tg_arg_is_given(call, "input2");
    tg_value lower = tg_arg_squares(b, call, inverts ? NULL : "input2");
    lower = tg_arg_bool(b, call, "upper") ? tg_adjoint(b, lower) : lower;
    if (inverts)
        tg_insist(b, tg_main_diagonal(b, lower), TG_IS_SINGULAR);
    tg_value x = substituted(
        b, lower, inverts ? tg_identity_like(b, lower) : tg_arg_matrices(b, call, NULL), 0);
    return tg_narrowed(b, call, substituted(b, tg_adjoint(b, lower), x, TG_UPPER));
}

static tg_value inverse_of(tg_builder *b, tg_value a, tg_value *out_failure)
{
    const tg_lu lu = tg_factor_lu(b, a);
    *out_failure = lu.failure;
    return solved(b, lu, tg_identity_like(b, a), false);
}

tg_value tg_unchecked_inverse(tg_builder *b, tg_value a)
{
    return inverse_of(b, a, &(tg_value){0});
}

/* The variant is the number of results. */
static tg_value invert(tg_builder *b, tg_call *call)
{
    tg_value results[2];
    results[0] = inverse_of(b, tg_arg_squares(b, call, NULL), &results[1]);
    if (call->op->variant == 1 || tg_arg_bool(b, call, "check_errors"))
        tg_refuse_failure(b, results[1], TG_IS_SINGULAR);
    return tg_return_narrowed(b, call, results, call->op->variant);
}

static tg_value power(tg_builder *b, tg_call *call)
{
    const int64_t exponent = tg_arg_int(b, call, "n");
    tg_value a = tg_arg_self(b, call), y = NULL, failure;
    tg_expect(b, tg_rank(a) >= 2, "matrices");
    tg_require_equal(b, tg_size(b, a, -2), tg_size(b, a, -1), "to have a square matrix");
    if (exponent < 0) {
        a = tg_narrowed(b, call, inverse_of(b, tg_arg_matrices(b, call, NULL), &failure));
        tg_refuse_failure(b, failure, TG_IS_SINGULAR);
    }
    for (uint64_t bits = exponent < 0 ? 0 - (uint64_t)exponent : (uint64_t)exponent; bits;
         bits /= 2) {
        y = bits % 2 == 0 ? y : y ? tg_product(b, y, a) : a;
        a = bits > 1 ? tg_product(b, a, a) : a;
    }
    return y ? y : tg_identity_like(b, a);
}

static tg_value exponential(tg_builder *b, tg_call *call)
{
    tg_value a = tg_arg_squares(b, call, NULL);
    const tg_task task = tg_task_new(b, TG_EXPONENTIATE, 0, a, NULL, 0);
    return tg_narrowed(
        b, call,
        tg_task_result(b, &task, a->dtype, TG_SHAPE(tg_size(b, a, -2), tg_size(b, a, -1))));
}

const tg_op tg_solve_ops[] = {
    {"linalg_solve(A, B, left=True)", solve, 1},
    {"linalg_solve_ex(A, B, left=True, check_errors=False)", solve, 2},
    {"_linalg_solve_ex(A, B, left=True, check_errors=False)", solve, 4},
    {"linalg_lu_solve(LU, pivots, B, left=True, adjoint=False)", lu_solve, true},
    {"lu_solve(self, LU_data, LU_pivots)", lu_solve, false},
    {"linalg_solve_triangular(self, B, upper, left=True, unitriangular=False)", solve_triangular},
    {"triangular_solve(self, A, upper=True, transpose=False, unitriangular=False)",
     triangular_solve},
    {"cholesky_solve(self, input2, upper=False)", cholesky_solve},
    {"cholesky_inverse(self, upper=False)", cholesky_solve},
    {"linalg_inv(A)", invert, 1},
    {"inverse(self)", invert, 1},
    {"linalg_inv_ex(A, check_errors=False)", invert, 2},
    {"linalg_matrix_power(self, n)", power},
    {"matrix_power(self, n)", power},
    {"linalg_matrix_exp(self)", exponential},
    {"matrix_exp(self)", exponential},
    {0},
};

/* The factors LU, Cholesky's and QR, and determinants. */
#include <string.h>

#include "export/ops/matmul.h"
#include "export/ops/matrices.h"

#define IS_INDEFINITE "a matrix is not positive definite"

static const tg_shape *sides_of(tg_builder *b, tg_value a)
{
    return tg_duplicate(b->arena, TG_SHAPE(tg_size(b, a, -2), tg_size(b, a, -1)), 1,
                        sizeof(tg_shape));
}

tg_lu tg_factor_lu(tg_builder *b, tg_value a)
{
    const tg_task task = tg_task_new(b, TG_FACTOR_LU, 0, a, NULL, 0);
    tg_value factors = tg_task_result(b, &task, a->dtype, sides_of(b, a));
    tg_value pivots = tg_task_result(b, &task, TG_INT32, TG_SHAPE(tg_shorter_side(b, a)));
    return (tg_lu){factors, pivots, tg_task_failure(b, &task)};
}

tg_value tg_swap_rows(tg_builder *b, tg_value x, tg_value pivots, int flags)
{
    const tg_task task = tg_task_new(b, TG_SWAP_ROWS, flags, x, pivots, 1);
    return tg_task_result(b, &task, x->dtype, sides_of(b, x));
}

tg_value tg_arg_pivots(tg_builder *b, const tg_call *call, const char *name, tg_value a)
{
    tg_value pivots = tg_arg_tensor(b, call, name);
    tg_expect(b, pivots->dtype == TG_INT32 && tg_rank(pivots), "pivots of int32");
    tg_require_equal(b, tg_size(b, pivots, -1), tg_shorter_side(b, a),
                     "to have a pivot for each step");
    tg_check(b, pivots, tg_fixed(b, 1), tg_size(b, a, -2), "a pivot", "the number of a row");
    return pivots;
}

static tg_lu factor_self(tg_builder *b, const tg_call *call)
{
    tg_expect(b, tg_arg_bool(b, call, "pivot"), "pivot=True, as PyTorch does on a CPU");
    return tg_factor_lu(b, tg_arg_matrices(b, call, NULL));
}

/* The variant is the number of results. */
static tg_value lu_factor(tg_builder *b, tg_call *call)
{
    const tg_lu lu = factor_self(b, call);
    if (call->op->variant == 2 || tg_arg_bool(b, call, "check_errors"))
        tg_refuse_failure(b, lu.failure, TG_IS_SINGULAR);
    return tg_return_narrowed(b, call, (tg_value[]){lu.factors, lu.pivots, lu.failure},
                              call->op->variant);
}

/* PyTorch ignores its check_errors. */
static tg_value lu_with_info(tg_builder *b, tg_call *call)
{
    const tg_lu lu = factor_self(b, call);
    return tg_return_narrowed(b, call, (tg_value[]){lu.factors, lu.pivots, lu.failure}, 3);
}

static tg_value unpacked(tg_builder *b, tg_call *call, tg_lu lu, bool has_triangles)
{
    const tg_dtype dtype = lu.factors->dtype;
    tg_expr rows = tg_size(b, lu.factors, -2), steps = tg_shorter_side(b, lu.factors);
    tg_value nothing = tg_nothing(b, dtype), results[] = {nothing, nothing, nothing};
    if (lu.pivots)
        results[0] = tg_swap_rows(b, tg_identity(b, dtype, rows, rows), lu.pivots, TG_BACKWARDS);
    if (has_triangles) {
        tg_value below =
            tg_triangle(b, tg_corner(b, lu.factors, NULL, steps), false, tg_int(b, -1));
        results[1] = tg_add(b, below, tg_identity(b, TG_FLOAT64, rows, steps));
        results[2] = tg_triangle(b, tg_corner(b, lu.factors, steps, NULL), true, tg_int(b, 0));
    }
    return tg_return_narrowed(b, call, results, 3);
}

static tg_value lu_whole(tg_builder *b, tg_call *call)
{
    return unpacked(b, call, factor_self(b, call), true);
}

static tg_value lu_unpack(tg_builder *b, tg_call *call)
{
    tg_lu lu = {tg_arg_matrices(b, call, NULL)};
    lu.pivots = tg_arg_bool(b, call, "unpack_pivots")
                    ? tg_arg_pivots(b, call, "LU_pivots", lu.factors)
                    : NULL;
    return unpacked(b, call, lu, tg_arg_bool(b, call, "unpack_data"));
}

static tg_value over_last(tg_builder *b, tg_reduction kind, tg_value x)
{
    const unsigned last = 1U << (tg_rank(x) - 1);
    return tg_drop_axes(b, tg_reduce_axes(b, kind, x, last), last);
}

enum { WITH_FACTORS = 1, AS_LOGARITHM = 2, WITH_SIGN = 4 };

/* Each exchange of rows changes the sign. */
static tg_value determinant(tg_builder *b, tg_call *call)
{
    const int form = call->op->variant;
    const tg_lu lu = tg_factor_lu(b, tg_arg_squares(b, call, NULL));
    tg_value terms = tg_main_diagonal(b, lu.factors), one = tg_int(b, 1), zero = tg_int(b, 0),
             results[4];
    tg_value stays = tg_equal(b, lu.pivots, tg_add(b, tg_iota(b, tg_size(b, terms, -1)), one));
    terms = tg_where(b, stays, terms, tg_neg(b, terms));
    size_t count = 0;
    if (form & AS_LOGARITHM) {
        tg_value sizes = tg_abs(b, terms), signs = tg_div(b, terms, sizes);
        tg_value sign =
            over_last(b, TG_PRODUCT, tg_where(b, tg_equal(b, sizes, zero), zero, signs));
        tg_value logarithm = over_last(b, TG_SUM, tg_ln(b, sizes));
        results[count++] = form & WITH_SIGN ? sign : tg_add(b, tg_ln(b, sign), logarithm);
        if (form & WITH_SIGN)
            results[count++] = logarithm;
    } else {
        results[count++] = over_last(b, TG_PRODUCT, terms);
    }
    if (form & WITH_FACTORS) {
        results[count++] = lu.factors;
        results[count++] = lu.pivots;
    }
    return tg_return_narrowed(b, call, results, count);
}

/* The variant is the number of results. */
static tg_value cholesky(tg_builder *b, tg_call *call)
{
    const bool is_upper = tg_arg_bool(b, call, "upper");
    tg_value a = tg_arg_squares(b, call, NULL);
    const tg_task task =
        tg_task_new(b, TG_FACTOR_CHOLESKY, 0, is_upper ? tg_adjoint(b, a) : a, NULL, 0);
    tg_value lower = tg_task_result(b, &task, a->dtype, sides_of(b, a)),
             failure = tg_task_failure(b, &task);
    if (call->op->variant == 1 || tg_arg_bool(b, call, "check_errors"))
        tg_refuse_failure(b, failure, IS_INDEFINITE);
    return tg_return_narrowed(
        b, call, (tg_value[]){is_upper ? tg_adjoint(b, lower) : lower, failure}, call->op->variant);
}

static tg_value check_errors(tg_builder *b, tg_call *call)
{
    const char *name = tg_arg_named(call, "api_name")->string;
    tg_refuse_failure(b, tg_arg_self(b, call),
                      name && strstr(name, "cholesky") ? IS_INDEFINITE : TG_IS_SINGULAR);
    return NULL;
}

typedef struct {
    tg_value vectors, factors; /* R is on and above the diagonal of the first */
} reflectors;

static reflectors reflect(tg_builder *b, tg_value a)
{
    a = tg_transposed(b, a);
    const tg_task task = tg_task_new(b, TG_REFLECT, 0, a, NULL, 0);
    tg_value vectors = tg_transposed(b, tg_task_result(b, &task, a->dtype, sides_of(b, a)));
    return (reflectors){vectors,
                        tg_task_result(b, &task, a->dtype, TG_SHAPE(tg_shorter_side(b, a)))};
}

static tg_value columns_of_q(tg_builder *b, reflectors r, tg_expr count)
{
    const tg_task task = tg_task_new(b, TG_UNREFLECT, 0, tg_transposed(b, r.vectors), r.factors, 1);
    return tg_transposed(
        b, tg_task_result(b, &task, r.vectors->dtype, TG_SHAPE(count, tg_size(b, r.vectors, -2))));
}

static tg_value reflections(tg_builder *b, tg_call *call)
{
    const reflectors r = reflect(b, tg_arg_matrices(b, call, NULL));
    return tg_return_narrowed(b, call, (tg_value[]){r.vectors, r.factors}, 2);
}

static tg_value qr(tg_builder *b, tg_call *call)
{
    tg_value a = tg_arg_matrices(b, call, NULL);
    const bool is_complete = tg_arg_is_given(call, "some")
                                 ? !tg_arg_bool(b, call, "some")
                                 : tg_arg_equals(call, "mode", "complete");
    tg_expr inner = is_complete ? tg_size(b, a, -2) : tg_shorter_side(b, a);
    const reflectors r = reflect(b, a);
    tg_value q =
        tg_arg_equals(call, "mode", "r") ? tg_nothing(b, a->dtype) : columns_of_q(b, r, inner);
    return tg_return_narrowed(
        b, call,
        (tg_value[]){q, tg_triangle(b, tg_corner(b, r.vectors, inner, NULL), true, tg_int(b, 0))},
        2);
}

static reflectors given_reflectors(tg_builder *b, const tg_call *call)
{
    tg_value vectors = tg_arg_matrices(b, call, NULL),
             factors = tg_arg_tensor(b, call, call->args.items[1].name);
    tg_require(b, tg_expr_le(b->s, tg_size(b, factors, -1), tg_shorter_side(b, vectors)),
               "to have a column for each reflector");
    return (reflectors){vectors, tg_cast(b, factors, vectors->dtype)};
}

static tg_value householder_product(tg_builder *b, tg_call *call)
{
    const reflectors r = given_reflectors(b, call);
    tg_expr columns = tg_size(b, r.vectors, -1);
    tg_require(b, tg_expr_le(b->s, columns, tg_size(b, r.vectors, -2)),
               "to have orthogonal columns");
    return tg_narrowed(b, call, columns_of_q(b, r, columns));
}

static tg_value multiply_by_q(tg_builder *b, tg_call *call)
{
    const reflectors r = given_reflectors(b, call);
    tg_value q = columns_of_q(b, r, tg_size(b, r.vectors, -2)),
             other = tg_arg_matrices(b, call, "input3");
    q = tg_arg_bool(b, call, "transpose") ? tg_adjoint(b, q) : q;
    return tg_narrowed(
        b, call, tg_arg_bool(b, call, "left") ? tg_product(b, q, other) : tg_product(b, other, q));
}

const tg_op tg_factor_ops[] = {
    {"linalg_lu_factor(A, pivot=True)", lu_factor, 2},
    {"linalg_lu_factor_ex(A, pivot=True, check_errors=False)", lu_factor, 3},
    {"_lu_with_info(self, pivot=True, check_errors=True)", lu_with_info},
    {"linalg_lu(A, pivot=True)", lu_whole},
    {"lu_unpack(LU_data, LU_pivots, unpack_data=True, unpack_pivots=True)", lu_unpack},
    {"linalg_det(A)", determinant},
    {"det(self)", determinant},
    {"_linalg_det(A)", determinant, WITH_FACTORS},
    {"logdet(self)", determinant, AS_LOGARITHM},
    {"linalg_slogdet(A)", determinant, AS_LOGARITHM | WITH_SIGN},
    {"slogdet(self)", determinant, AS_LOGARITHM | WITH_SIGN},
    {"_linalg_slogdet(A)", determinant, AS_LOGARITHM | WITH_SIGN | WITH_FACTORS},
    {"linalg_cholesky(self, upper=False)", cholesky, 1},
    {"cholesky(self, upper=False)", cholesky, 1},
    {"linalg_cholesky_ex(self, upper=False, check_errors=False)", cholesky, 2},
    {"_linalg_check_errors(info, api_name, is_matrix)", check_errors},
    {"geqrf(self)", reflections},
    {"linalg_qr(A, mode='reduced')", qr},
    {"qr(self, some=True)", qr},
    {"linalg_householder_product(input, tau)", householder_product},
    {"orgqr(self, input2)", householder_product},
    {"ormqr(self, input2, input3, left=True, transpose=False)", multiply_by_q},
    {0},
};

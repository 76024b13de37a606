/* What the ops of linear algebra are made of. They compute in float64 or complex128, on the last
 * two axes; those in front are a batch. */
#ifndef TG_EXPORT_OPS_MATRICES_H
#define TG_EXPORT_OPS_MATRICES_H

#include "export/ops/op.h"

/* ---- matrices.c ---- */

/* Each of these is widened. A NULL name is the first argument. */
tg_value tg_arg_matrices(tg_builder *b, const tg_call *call, const char *name);
tg_value tg_arg_squares(tg_builder *b, const tg_call *call, const char *name);
/* With the precision of the first argument again, if it is not of integers. */
tg_value tg_narrowed(tg_builder *b, const tg_call *call, tg_value x);
/* Gives each of `count` results that way. */
tg_value tg_return_narrowed(tg_builder *b, tg_call *call, const tg_value *results, size_t count);
/* Of shape [0], which PyTorch gives for a result that was not asked for. */
tg_value tg_nothing(tg_builder *b, tg_dtype dtype);

tg_value tg_main_diagonal(tg_builder *b, tg_value a);
tg_value tg_identity_like(tg_builder *b, tg_value a);
tg_expr tg_shorter_side(tg_builder *b, tg_value a);
/* The first rows and columns. NULL is all. */
tg_value tg_corner(tg_builder *b, tg_value a, tg_expr rows, tg_expr columns);

/* A tg_matrix_task at work. Its results are taken in order. */
typedef struct {
    tg_value node;
    tg_shape batch;
} tg_task;
/* `second` has that many axes after its batch, which is broadcast with that of `first`. It may be
 * NULL. */
tg_task tg_task_new(tg_builder *b, tg_matrix_task kind, int flags, tg_value first, tg_value second,
                    int second_axes);
tg_value tg_task_result(tg_builder *b, const tg_task *task, tg_dtype dtype, const tg_shape *each);
tg_value tg_task_failure(tg_builder *b, const tg_task *task);
void tg_refuse_failure(tg_builder *b, tg_value failure, const char *problem);

/* ---- factor.c ---- */

#define TG_IS_SINGULAR "a matrix is singular"

typedef struct {
    tg_value factors, pivots, failure;
} tg_lu;
tg_lu tg_factor_lu(tg_builder *b, tg_value a);
tg_value tg_swap_rows(tg_builder *b, tg_value x, tg_value pivots, int flags);
/* Pivots that the model gives. The call is refused if one is no row of `a`. */
tg_value tg_arg_pivots(tg_builder *b, const tg_call *call, const char *name, tg_value a);

/* ---- solve.c ---- */

/* Whether the right side `x` of the matrices `a` is taken as one vector for each. */
bool tg_are_vectors(tg_builder *b, tg_value x, tg_value a);
/* That of a singular matrix is not finite. */
tg_value tg_unchecked_inverse(tg_builder *b, tg_value a);

/* ---- spectral.c ---- */

/* Falling. */
tg_value tg_singular_values(tg_builder *b, tg_value a);

#endif

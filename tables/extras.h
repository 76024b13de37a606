/* The kernels of runtime/extras/. Each is the tg_custom_function tg_NAME, with the run as its
 * context. */
#ifndef TG_TABLES_EXTRAS_H
#define TG_TABLES_EXTRAS_H

#include "tables/invoked.h"

// clang-format off
#define TG_EXTRAS(X) \
    /* (x[rows][...], whether it is of reals, whether it is the inverse, the length) -> each row's \
     * transform, not scaled. Reals have a spectrum of length / 2 + 1, and are the result of the inverse. */ \
    X(TG_FOURIER, fourier, TG_PURE) \
    /* (a tg_matrix_task, flags, matrices[count][...], more of them or None), in float64 or complex128 */ \
    X(TG_MATRICES, matrices, TG_PURE) \
    /* (UTF-8, a tokenizer's tables) -> ids; and back. runtime/extras/text/tables.h has their form. */ \
    X(TG_ENCODE_TEXT, encode_text, TG_MAY_REFUSE) \
    X(TG_DECODE_TEXT, decode_text, TG_MAY_REFUSE)
// clang-format on

typedef enum { TG_EXTRAS(TG_ENUMERATOR) } tg_extra;

/* What is done to each matrix, with LAPACK's conventions. A ' is a matrix stored by columns. A
 * failure is an int32 that is 0, or counts from 1 where it happened. */
typedef enum {
    TG_FACTOR_LU,       /* A -> L and U in one, int32 pivots, failure */
    TG_SWAP_ROWS,       /* B, pivots -> B; TG_BACKWARDS undoes them */
    TG_SUBSTITUTE,      /* B, a triangle -> its solution; TG_UPPER, TG_UNIT_DIAGONAL */
    TG_FACTOR_CHOLESKY, /* the lower triangle of A -> L, failure */
    TG_REFLECT,         /* A' -> R' and the reflectors in one, their factors */
    TG_UNREFLECT,       /* reflectors', their factors -> as many columns of Q' as are expected */
    TG_DIAGONALISE,   /* the lower triangle of A -> rising eigenvalues, V' or none of it, failure */
    TG_FIND_SINGULAR, /* A', no wider than tall -> falling values, U' and V' as expected, failure */
    TG_EXPONENTIATE,  /* A -> exp(A) */
} tg_matrix_task;

enum { TG_BACKWARDS = 1, TG_UPPER = 1, TG_UNIT_DIAGONAL = 2 };

#endif

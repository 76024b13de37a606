/* What is asked of one matrix, and the functions that answer. */
#ifndef TG_RUNTIME_EXTRAS_MATRICES_PROBLEM_H
#define TG_RUNTIME_EXTRAS_MATRICES_PROBLEM_H

#include "runtime/extras/extras.h"

enum { MOST_RESULTS = 4 };

/* The first operand is [rows][columns]. From TG_DIAGONALISE on, the scratch has room for three
 * such, and for four more rows and columns of each. */
typedef struct {
    const void *first, *second;
    void *results[MOST_RESULTS], *scratch;
    int64_t rows, columns, flags;
    int64_t second_rows, result_rows[MOST_RESULTS];
} problem;

typedef void solver(const problem *p);

/* In the order of tg_matrix_task. */
// clang-format off
#define SOLVERS(X, isa) \
    X(isa, factor_lu) X(isa, swap_rows) X(isa, substitute) X(isa, factor_cholesky) \
    X(isa, reflect) X(isa, unreflect) X(isa, diagonalise) X(isa, find_singular) X(isa, exponentiate)
// clang-format on
#define DECLARED(isa, name) solver tg_##isa##_##name##_of_reals, tg_##isa##_##name##_of_complex;
#define DECLARED_FOR(isa) SOLVERS(DECLARED, isa)
TG_SETS(DECLARED_FOR)

#endif

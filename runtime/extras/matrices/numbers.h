/* The factorisations are written once over `number`, and compiled again with TG_COMPLEX. They work
 * on one matrix, on one thread. */
#ifndef TG_RUNTIME_EXTRAS_MATRICES_NUMBERS_H
#define TG_RUNTIME_EXTRAS_MATRICES_NUMBERS_H

#include <complex.h>
#include <float.h>
#include <math.h>
#include <string.h>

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
#define SOLVERS(X) \
    X(factor_lu)   \
    X(swap_rows)   \
    X(substitute)  \
    X(factor_cholesky) X(reflect) X(unreflect) X(diagonalise) X(find_singular) X(exponentiate)
#define DECLARED(name) solver tg_##name##_of_reals, tg_##name##_of_complex;
SOLVERS(DECLARED)

/* C's own product and quotient of complex numbers are calls into a library that a model lacks. */
#ifdef TG_COMPLEX
typedef double complex number;
#define TYPED(name) tg_##name##_of_complex

static inline number times(number a, number b)
{
    return __builtin_complex(creal(a) * creal(b) - cimag(a) * cimag(b),
                             creal(a) * cimag(b) + cimag(a) * creal(b));
}

static inline number conjugate(number a)
{
    return conj(a);
}

static inline double size_of(number a)
{
    return hypot(creal(a), cimag(a));
}

static inline number scaled(number a, double factor)
{
    return __builtin_complex(creal(a) * factor, cimag(a) * factor);
}

static inline number over(number a, number b)
{
    const double size = size_of(b);
    return scaled(times(a, scaled(conj(b), 1 / size)), 1 / size);
}
#else
typedef double number;
#define TYPED(name) tg_##name##_of_reals

static inline number times(number a, number b)
{
    return a * b;
}

static inline number conjugate(number a)
{
    return a;
}

static inline double size_of(number a)
{
    return fabs(a);
}

static inline number scaled(number a, double factor)
{
    return a * factor;
}

static inline number over(number a, number b)
{
    return a / b;
}
#endif

/* Cheaper, and what LAPACK picks pivots by. */
static inline double rough_size_of(number a)
{
    return fabs(creal(a)) + fabs(cimag(a));
}

static inline void add_multiple(number *restrict y, const number *restrict x, number factor,
                                int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        y[i] += times(factor, x[i]);
}

/* With the conjugates of `a`. */
static inline number dot(const number *a, const number *b, int64_t count)
{
    enum { SUMS = 4 };
    number sums[SUMS] = {0};
    int64_t at = 0;
    for (; at + SUMS <= count; at += SUMS)
        for (int i = 0; i < SUMS; i++)
            sums[i] += times(conjugate(a[at + i]), b[at + i]);
    for (; at < count; at++)
        sums[0] += times(conjugate(a[at]), b[at]);
    return sums[0] + sums[1] + (sums[2] + sums[3]);
}

static inline void exchange(number *a, number *b, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        const number other = b[i];
        b[i] = a[i];
        a[i] = other;
    }
}

static inline void make_identity(number *a, int64_t rows, int64_t columns)
{
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            a[i * columns + j] = i == j;
}

static inline number *copy_of_first(const problem *p, void *to)
{
    return p->rows && p->columns ? memcpy(to, p->first, p->rows * p->columns * sizeof(number)) : to;
}

/* A power of two near the largest size, so that no square of a quotient by it overflows. It is not
 * finite if a number is not. */
static inline double magnitude_of(const number *x, int64_t count)
{
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = rough_size_of(x[i]) > largest || isnan(rough_size_of(x[i])) ? rough_size_of(x[i])
                                                                              : largest;
    return !isfinite(largest) ? largest : largest < DBL_MIN ? 1 : ldexp(1, ilogb(largest));
}

/* reflections.c. A reflector is 1 - factor v v', where v begins with a 1 that is not stored. */

/* Gives the factor of the one whose adjoint leaves only a real x[0], and puts its v after that. */
number TYPED(make_reflector)(number *x, int64_t count);
void TYPED(apply_reflector)(number *x, const number *v, number factor, int64_t count);
/* Both are of matrices that are stored by columns of `height`. */
void TYPED(reflect_columns)(number *a, number *factors, int64_t columns, int64_t height);
void TYPED(unreflect_columns)(number *q, int64_t columns, const number *reflectors,
                              const number *factors, int64_t count, int64_t height);

#endif

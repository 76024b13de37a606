/* The factorisations are written once over `number`, and compiled for each instruction set, with
 * and without TG_COMPLEX. Every set rounds alike. They work on one matrix, on one thread. */
#ifndef TG_RUNTIME_EXTRAS_MATRICES_NUMBERS_H
#define TG_RUNTIME_EXTRAS_MATRICES_NUMBERS_H

#include <complex.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "runtime/extras/matrices/problem.h"
#include "runtime/kernels/isa.h"

/* C's own product and quotient of complex numbers are calls into a library that a model lacks. */
#ifdef TG_COMPLEX
typedef double complex number;
#define TYPED(name) ISA(name##_of_complex)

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
#define TYPED(name) ISA(name##_of_reals)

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

/* Of `terms` rows of x, which are `stride` apart, each times `scale` and its factor. */
static inline void add_multiples(number *restrict y, const number *restrict x, int64_t stride,
                                 const number *factors, double scale, int64_t terms, int64_t count)
{
    enum { AT_ONCE = 4 };
    for (; terms >= AT_ONCE; terms -= AT_ONCE, x += AT_ONCE * stride, factors += AT_ONCE) {
        const number f[AT_ONCE] = {scaled(factors[0], scale), scaled(factors[1], scale),
                                   scaled(factors[2], scale), scaled(factors[3], scale)};
        for (int64_t i = 0; i < count; i++)
            y[i] = y[i] + times(f[0], x[i]) + times(f[1], x[stride + i]) +
                   times(f[2], x[2 * stride + i]) + times(f[3], x[3 * stride + i]);
    }
    for (int64_t term = 0; term < terms; term++)
        add_multiple(y, x + term * stride, scaled(factors[term], scale), count);
}

/* With the conjugates of `a`. */
static inline number dot(const number *a, const number *b, int64_t count)
{
    enum { SUMS = 16 };
    number total = 0;
    int64_t at = 0;
    if (count >= SUMS) {
        number sums[SUMS] = {0};
        for (; at + SUMS <= count; at += SUMS)
#pragma GCC unroll 1 /* so that it is vectorised as a loop */
            for (int i = 0; i < SUMS; i++)
                sums[i] += times(conjugate(a[at + i]), b[at + i]);
        for (int i = 0; i < SUMS / 4; i++)
            total += sums[i] + sums[i + 4] + (sums[i + 8] + sums[i + 12]);
    }
    for (; at < count; at++)
        total += times(conjugate(a[at]), b[at]);
    return total;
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
/* The rest are of matrices that are stored by columns of `height`. This reflects their rows, with
 * room for one column in `spare`. */
void TYPED(reflect_rows)(number *a, int64_t columns, int64_t rows, int64_t height, const number *v,
                         number factor, number *spare);
/* The product of the reflectors that begin just below the diagonal of a square matrix. */
void TYPED(unreflect_below)(number *q, const number *reflectors, const number *factors,
                            int64_t size);
void TYPED(reflect_columns)(number *a, number *factors, int64_t columns, int64_t height);
void TYPED(unreflect_columns)(number *q, int64_t columns, const number *reflectors,
                              const number *factors, int64_t count, int64_t height);

#endif

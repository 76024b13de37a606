/* Householder's reflectors, with the signs that LAPACK gives them. */
#include "runtime/extras/matrices/numbers.h"

static double length_of(const number *x, int64_t count)
{
    const double unit = magnitude_of(x, count);
    double squares = 0;
    for (int64_t i = 0; i < count; i++) {
        const number part = scaled(x[i], 1 / unit);
        squares += creal(times(conjugate(part), part));
    }
    return unit * sqrt(squares);
}

number TYPED(make_reflector)(number *x, int64_t count)
{
    const number first = x[0];
    const double rest = length_of(x + 1, count - 1),
                 kept = -copysign(hypot(size_of(first), rest), creal(first));
    if ((rest == 0 && cimag(first) == 0) || fabs(kept) < DBL_MIN)
        return 0;
    const number inverse = over(1, first - kept);
    for (int64_t i = 1; i < count; i++)
        x[i] = times(x[i], inverse);
    x[0] = kept;
    return scaled(kept - first, 1 / kept);
}

void TYPED(apply_reflector)(number *x, const number *v, number factor, int64_t count)
{
    const number share = times(factor, x[0] + dot(v + 1, x + 1, count - 1));
    x[0] -= share;
    add_multiple(x + 1, v + 1, -share, count - 1);
}

void TYPED(reflect_columns)(number *a, number *factors, int64_t columns, int64_t height)
{
    for (int64_t k = 0; k < tg_smaller(columns, height); k++) {
        number *v = a + k * height + k;
        factors[k] = TYPED(make_reflector)(v, height - k);
        for (int64_t j = k + 1; j < columns; j++)
            TYPED(apply_reflector)(a + j * height + k, v, conjugate(factors[k]), height - k);
    }
}

void TYPED(unreflect_columns)(number *q, int64_t columns, const number *reflectors,
                              const number *factors, int64_t count, int64_t height)
{
    make_identity(q, columns, height);
    for (int64_t j = 0; j < columns; j++) {
        for (int64_t k = tg_smaller(count, j + 1); k--;) {
            const number *v = reflectors + k * height + k;
            TYPED(apply_reflector)(q + j * height + k, v, factors[k], height - k);
        }
    }
}

void TYPED(unreflect_below)(number *q, const number *reflectors, const number *factors,
                            int64_t size)
{
    make_identity(q, size, size);
    for (int64_t j = 1; j < size; j++) {
        for (int64_t k = j; k--;) {
            const number *v = reflectors + k * size + k + 1;
            TYPED(apply_reflector)(q + j * size + k + 1, v, factors[k], size - k - 1);
        }
    }
}

void TYPED(reflect_rows)(number *a, int64_t columns, int64_t rows, int64_t height, const number *v,
                         number factor, number *spare)
{
    memcpy(spare, a, rows * sizeof *spare);
    add_multiples(spare, a + height, height, v + 1, 1, columns - 1, rows);
    for (int64_t j = 0; j < columns; j++)
        add_multiple(a + j * height, spare, -times(factor, j ? conjugate(v[j]) : 1), rows);
}

void TYPED(reflect)(const problem *p)
{
    TYPED(reflect_columns)(copy_of_first(p, p->results[0]), p->results[1], p->rows, p->columns);
}

void TYPED(unreflect)(const problem *p)
{
    TYPED(unreflect_columns)
    (p->results[0], p->result_rows[0], p->first, p->second, p->second_rows, p->columns);
}

/* LU and Cholesky's factors, what solves with them, and the exponential. */
#include "runtime/extras/matrices/numbers.h"

/* Whether a pivot is only the rounding of what has been taken from it. In exact arithmetic, and
 * mostly in float32, it would be 0. */
static bool has_cancelled(const number *a, int64_t columns, int64_t k)
{
    double taken = 0;
    for (int64_t j = 0; j < k; j++)
        taken += rough_size_of(a[k * columns + j]) * rough_size_of(a[j * columns + k]);
    return isfinite(taken) && rough_size_of(a[k * columns + k]) <= 2 * DBL_EPSILON * taken;
}

/* Takes the pivot of column k, and changes only the columns before `end`, but for the exchange. */
static void eliminate(const problem *p, int64_t k, int64_t end)
{
    const int64_t rows = p->rows, columns = p->columns;
    number *a = p->results[0], *top = a + k * columns;
    int32_t *pivots = p->results[1], *failure = p->results[2];
    int64_t best = k;
    double largest = rough_size_of(top[k]);
    for (int64_t i = k + 1; i < rows; i++)
        if (rough_size_of(a[i * columns + k]) > largest)
            best = i, largest = rough_size_of(a[i * columns + k]);
    pivots[k] = (int32_t)best + 1;
    exchange(top, a + best * columns, best > k ? columns : 0);
    const bool is_zero = has_cancelled(a, columns, k);
    if (is_zero)
        top[k] = 0, *failure = *failure ? *failure : (int32_t)k + 1;
    for (number *row = top + columns; row < a + rows * columns; row += columns) {
        row[k] = is_zero ? 0 : over(row[k], top[k]);
        add_multiple(row + k + 1, top + k + 1, -row[k], end - k - 1);
    }
}

/* The columns after a panel take all its changes in one pass. */
void TYPED(factor_lu)(const problem *p)
{
    enum { PANEL = 8 };
    const int64_t columns = p->columns, steps = tg_smaller(p->rows, columns);
    number *a = copy_of_first(p, p->results[0]);
    *(int32_t *)p->results[2] = 0;
    for (int64_t first = 0; first < steps; first += PANEL) {
        const int64_t end = tg_smaller(first + PANEL, steps);
        for (int64_t k = first; k < end; k++)
            eliminate(p, k, end);
        for (int64_t i = first + 1; end < columns && i < p->rows; i++)
            add_multiples(a + i * columns + end, a + first * columns + end, columns,
                          a + i * columns + first, -1, tg_smaller(i, end) - first, columns - end);
    }
}

/* The pivots have been checked. To be safe, one that is outside is passed over. */
void TYPED(swap_rows)(const problem *p)
{
    number *b = copy_of_first(p, p->results[0]);
    const int32_t *pivots = p->second;
    for (int64_t i = 0; i < p->second_rows; i++) {
        const int64_t k = p->flags & TG_BACKWARDS ? p->second_rows - 1 - i : i,
                      other = (int64_t)pivots[k] - 1;
        if (other >= 0 && other < p->rows)
            exchange(b + k * p->columns, b + other * p->columns, p->columns);
    }
}

void TYPED(substitute)(const problem *p)
{
    const int64_t size = p->rows, columns = p->columns;
    const bool is_upper = p->flags & TG_UPPER;
    number *x = copy_of_first(p, p->results[0]);
    for (int64_t done = 0; done < size; done++) {
        const int64_t i = is_upper ? size - 1 - done : done, first = is_upper ? i + 1 : 0;
        const number *factors = (const number *)p->second + i * size;
        number *row = x + i * columns;
        add_multiples(row, x + first * columns, columns, factors + first, -1, done, columns);
        for (int64_t j = 0; !(p->flags & TG_UNIT_DIAGONAL) && j < columns; j++)
            row[j] = over(row[j], factors[i]);
    }
}

void TYPED(factor_cholesky)(const problem *p)
{
    const int64_t size = p->rows;
    number *a = copy_of_first(p, p->results[0]);
    int32_t *failure = p->results[1];
    *failure = 0;
    for (int64_t i = 0; i < size; i++) {
        number *row = a + i * size;
        for (int64_t j = 0; j < i; j++)
            row[j] = scaled(row[j] - dot(a + j * size, row, j), 1 / creal(a[j * size + j]));
        const double square = creal(row[i] - dot(row, row, i));
        if (!(square > 2 * DBL_EPSILON * creal(row[i])) && square != INFINITY && !*failure)
            *failure = (int32_t)i + 1;
        row[i] = sqrt(square);
        memset(row + i + 1, 0, (size - i - 1) * sizeof *row);
    }
}

static void multiply(number *y, const number *a, const number *b, int64_t size, double factor)
{
    memset(y, 0, size * size * sizeof *y);
    for (int64_t i = 0; i < size; i++)
        add_multiples(y + i * size, b, size, a + i * size, factor, size, size);
}

/* The series of a matrix that has been halved until it is small, squared as often. */
void TYPED(exponentiate)(const problem *p)
{
    enum { TERMS = 14 }; /* for a norm of up to 1/2 */
    const int64_t size = p->rows;
    const number *a = p->first;
    double norm = 0;
    for (int64_t i = 0; i < size; i++) {
        double sum = 0;
        for (int64_t j = 0; j < size; j++)
            sum += rough_size_of(a[i * size + j]);
        norm = sum > norm || isnan(sum) ? sum : norm;
    }
    const int halvings = isfinite(norm) && norm > 0.5 ? ilogb(norm) + 2 : 0;
    number *buffers[] = {p->results[0], p->scratch};
    int own = (TERMS + halvings) % 2;
    make_identity(buffers[own], size, size);
    for (int term = TERMS; term; term--, own = !own) {
        multiply(buffers[!own], a, buffers[own], size,
                 isfinite(norm) ? ldexp(1, -halvings) / term : NAN);
        for (int64_t i = 0; i < size; i++)
            buffers[!own][i * size + i] += 1;
    }
    for (int i = 0; i < halvings; i++, own = !own)
        multiply(buffers[!own], buffers[own], buffers[own], size, 1);
}

/* Eigenvalues and singular values. Matrices are stored by columns. */
#include "runtime/extras/matrices/numbers.h"

enum { MOST_SWEEPS = 60 };

/* (a, b) becomes (cosine a - sine' b, sine a + cosine b). */
static void rotate(number *restrict a, number *restrict b, double cosine, number sine,
                   int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        const number first = a[i];
        a[i] = scaled(first, cosine) - times(conjugate(sine), b[i]);
        b[i] = times(sine, first) + scaled(b[i], cosine);
    }
}

/* By `sign` times the values, with the columns of two matrices. */
static void sort(double *values, int64_t count, double sign, number *square, number *other,
                 int64_t height)
{
    for (int64_t i = 0; i < count; i++) {
        int64_t least = i;
        for (int64_t j = i + 1; j < count; j++)
            least = sign * values[j] < sign * values[least] ? j : least;
        const double value = values[least];
        values[least] = values[i];
        values[i] = value;
        exchange(square + i * count, square + least * count, count);
        exchange(other + i * height, other + least * height, height);
    }
}

/* Divides by a power of two, which it gives. What is not finite becomes 0, and a failure. */
static double normalise(number *a, int64_t count, int32_t *failure)
{
    const double unit = magnitude_of(a, count);
    *failure = !isfinite(unit);
    for (int64_t i = 0; i < count; i++)
        a[i] = *failure ? 0 : scaled(a[i], 1 / unit);
    return unit;
}

/* ---- A Hermitian matrix is reflected until it is tridiagonal and real, and then rotated. ---- */

static void reflect_both_sides(number *a, int64_t size, int64_t k, number factor, number *product)
{
    const int64_t rest = size - k - 1;
    const number *v = a + k * size + k + 1;
    number *corner = a + (k + 1) * size + k + 1;
    memset(product, 0, rest * sizeof *product);
    for (int64_t j = 0; j < rest; j++) {
        TYPED(apply_reflector)(corner + j * size, v, conjugate(factor), rest);
        add_multiple(product, corner + j * size, j ? v[j] : 1, rest);
    }
    for (int64_t j = 0; j < rest; j++)
        add_multiple(corner + j * size, product, -times(factor, j ? conjugate(v[j]) : 1), rest);
}

static void tridiagonalise(number *a, int64_t size, double *diagonal, double *beside, number *q,
                           number *spare)
{
    number *factors = spare;
    for (int64_t k = 0; k < size; k++) {
        diagonal[k] = creal(a[k * size + k]);
        beside[k] = 0;
        if (k + 1 == size)
            break;
        factors[k] = TYPED(make_reflector)(a + k * size + k + 1, size - k - 1);
        beside[k] = creal(a[k * size + k + 1]);
        reflect_both_sides(a, size, k, factors[k], spare + size);
    }
    make_identity(q, size, size);
    for (int64_t j = 1; j < size; j++)
        for (int64_t k = j; k--;)
            TYPED(apply_reflector)
    (q + j * size + k + 1, a + k * size + k + 1, factors[k], size - k - 1);
}

/* One implicit QR step on first..last, with Wilkinson's shift: a bulge is chased down. */
static void chase(double *diagonal, double *beside, int64_t first, int64_t last, number *q,
                  int64_t size)
{
    const double half = (diagonal[last - 1] - diagonal[last]) / 2, corner = beside[last - 1];
    double lead = diagonal[first] - diagonal[last] +
                  corner * corner / (half + copysign(hypot(half, corner), half)),
           bulge = beside[first];
    for (int64_t k = first; k < last; k++) {
        const double length = hypot(lead, bulge), c = length > 0 ? lead / length : 1,
                     s = length > 0 ? -bulge / length : 0;
        const double upper = diagonal[k], lower = diagonal[k + 1], between = beside[k];
        if (k > first)
            beside[k - 1] = length;
        diagonal[k] = c * c * upper - 2 * c * s * between + s * s * lower;
        diagonal[k + 1] = s * s * upper + 2 * c * s * between + c * c * lower;
        lead = beside[k] = c * s * (upper - lower) + (c * c - s * s) * between;
        if (k + 1 < last) {
            bulge = -s * beside[k + 1];
            beside[k + 1] *= c;
        }
        rotate(q + k * size, q + (k + 1) * size, c, s, size);
    }
}

static bool is_negligible(const double *diagonal, const double *beside, int64_t k)
{
    return fabs(beside[k]) <=
           DBL_EPSILON * (fabs(diagonal[k]) + fabs(diagonal[k + 1]) + DBL_EPSILON);
}

void TYPED(diagonalise)(const problem *p)
{
    const int64_t size = p->rows;
    const number *given = p->first;
    number *a = p->scratch, *q = p->results[1];
    double *values = p->results[0], *beside = (double *)(a + size * size + 2 * size);
    int32_t *failure = p->results[2];
    for (int64_t i = 0; i < size; i++) {
        for (int64_t j = 0; j < i; j++)
            a[i * size + j] = conjugate(a[j * size + i] = given[i * size + j]);
        a[i * size + i] = creal(given[i * size + i]);
    }
    const double unit = normalise(a, size * size, failure);
    tridiagonalise(a, size, values, beside, q, a + size * size);
    for (int64_t last = size - 1, steps = 0; last > 0 && !*failure;
         *failure = ++steps > MOST_SWEEPS * size) {
        int64_t first = last;
        while (first && !is_negligible(values, beside, first - 1))
            first--;
        if (first == last)
            last--;
        else
            chase(values, beside, first, last, q, size);
    }
    sort(values, size, 1, q, q, 0);
    for (int64_t i = 0; i < size; i++)
        values[i] *= unit;
}

/* ---- After Jacobi, pairs of columns are rotated until all are orthogonal. ---- */

static bool orthogonalise(number *a, number *v, int64_t i, int64_t j, int64_t count, int64_t height)
{
    number *first = a + i * height, *second = a + j * height;
    const double own = creal(dot(first, first, height)), other = creal(dot(second, second, height));
    const number shared = dot(first, second, height);
    const double size = size_of(shared), noise = DBL_EPSILON * DBL_EPSILON * DBL_EPSILON;
    if (size <= DBL_EPSILON * sqrt((double)height * own * other) ||
        fmin(own, other) < noise * noise)
        return false;
    const double ratio = (other - own) / (2 * size),
                 tangent = copysign(1, ratio) / (fabs(ratio) + sqrt(1 + ratio * ratio)),
                 cosine = 1 / sqrt(1 + tangent * tangent);
    const number sine = scaled(shared, cosine * tangent / size);
    rotate(first, second, cosine, sine, height);
    rotate(v + i * count, v + j * count, cosine, sine, count);
    return true;
}

/* Reflecting those columns gives U, and also directions for the ones that have no length. */
void TYPED(find_singular)(const problem *p)
{
    const int64_t count = p->rows, height = p->columns;
    number *a = copy_of_first(p, p->scratch), *factors = a + count * height, *u = p->results[1],
           *v = p->results[2];
    double *values = p->results[0];
    int32_t *failure = p->results[3];
    const double unit = normalise(a, count * height, failure);
    make_identity(v, count, count);
    for (int sweeps = 0, has_changed = true; has_changed && !*failure;
         *failure = ++sweeps > MOST_SWEEPS) {
        has_changed = false;
        for (int64_t i = 0; i < count; i++)
            for (int64_t j = i + 1; j < count; j++)
                has_changed |= orthogonalise(a, v, i, j, count, height);
    }
    for (int64_t i = 0; i < count; i++)
        values[i] = unit * sqrt(creal(dot(a + i * height, a + i * height, height)));
    sort(values, count, -1, v, a, height);
    TYPED(reflect_columns)(a, factors, count, height);
    TYPED(unreflect_columns)(u, p->result_rows[1], a, factors, count, height);
    for (int64_t at = 0; at < count * height; at++)
        u[at] = creal(a[at / height * (height + 1)]) < 0 ? -u[at] : u[at];
}

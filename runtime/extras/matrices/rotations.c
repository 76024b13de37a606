/* Eigenvalues and singular values. A matrix is reflected until it is a real band, whose diagonal
 * has one line beside it, and that is rotated away. Matrices are stored by columns. */
#include "runtime/extras/matrices/numbers.h"

enum { MOST_STEPS = 60 /* for each value */ };

/* Vectors that are not wanted have no height. */
typedef struct {
    number *columns;
    int64_t height;
} vectors;

typedef struct {
    int64_t size;
    double *diagonal, *beside;
    vectors left, right;
} band;

/* (a, b) becomes (cosine a - sine b, sine a + cosine b). */
typedef struct {
    double cosine, sine;
} rotation;

/* The one that makes b zero. `a` becomes their length. */
static rotation annihilate(double *a, double b)
{
    const double first = *a, square = first * first + b * b;
    *a = square > DBL_MIN / DBL_EPSILON ? sqrt(square) : hypot(first, b);
    return *a > 0 ? (rotation){first / *a, -b / *a} : (rotation){1, 0};
}

static void turn(rotation r, double *a, double *b)
{
    const double first = *a;
    *a = r.cosine * first - r.sine * *b;
    *b = r.sine * first + r.cosine * *b;
}

static void rotate(rotation r, vectors v, int64_t i, int64_t j)
{
    number *restrict a = v.columns + i * v.height, *restrict b = v.columns + j * v.height;
    for (int64_t row = 0; row < v.height; row++) {
        const number first = a[row];
        a[row] = scaled(first, r.cosine) - scaled(b[row], r.sine);
        b[row] = scaled(first, r.sine) + scaled(b[row], r.cosine);
    }
}

/* Wilkinson's: the eigenvalue of a symmetric 2 by 2 matrix that is nearer to its lower corner. */
static double shift_of(double upper, double between, double lower)
{
    const double half = (upper - lower) / 2;
    return lower - between * between / (half + copysign(hypot(half, between), half));
}

static bool is_negligible(const band *b, int64_t k)
{
    return fabs(b->beside[k]) <=
           DBL_EPSILON * (fabs(b->diagonal[k]) + fabs(b->diagonal[k + 1]) + DBL_EPSILON);
}

/* Takes steps on the last block that is not yet diagonal. False if there is no end to them. */
static bool converges(const band *b, void (*step)(const band *, int64_t first, int64_t last))
{
    for (int64_t last = b->size - 1, steps = 0; last > 0; steps++) {
        int64_t first = last;
        while (first && !is_negligible(b, first - 1))
            first--;
        if (first)
            b->beside[first - 1] = 0;
        if (steps > MOST_STEPS * b->size)
            return false;
        if (first == last)
            last--;
        else
            step(b, first, last);
    }
    return true;
}

/* By `sign` times the values, which it then multiplies by `unit`. */
static void sort(const band *b, double sign, double unit)
{
    double *values = b->diagonal;
    const vectors sides[] = {b->left, b->right};
    for (int64_t i = 0; i < b->size; i++) {
        int64_t least = i;
        for (int64_t j = i + 1; j < b->size; j++)
            least = sign * values[j] < sign * values[least] ? j : least;
        const double value = values[least];
        values[least] = values[i];
        values[i] = unit * value;
        for (const vectors *v = sides; v < sides + 2; v++)
            exchange(v->columns + i * v->height, v->columns + least * v->height, v->height);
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

/* ---- A Hermitian matrix, whose band is symmetric ---- */

static void tridiagonalise(number *a, const band *b, number *spare)
{
    const int64_t size = b->size;
    number *factors = spare + size;
    for (int64_t k = 0, rest = size - 1; k < size; k++, rest--) {
        number *v = a + k * size + k + 1, *corner = v + size;
        b->diagonal[k] = creal(v[-1]);
        if (!rest)
            break;
        factors[k] = TYPED(make_reflector)(v, rest);
        b->beside[k] = creal(*v);
        for (int64_t j = 0; j < rest; j++)
            TYPED(apply_reflector)(corner + j * size, v, conjugate(factors[k]), rest);
        TYPED(reflect_rows)(corner, rest, rest, size, v, factors[k], spare);
    }
    TYPED(unreflect_below)(b->left.columns, a, factors, b->left.height);
}

/* One implicit QR step: a bulge is chased down. */
static void chase_symmetric(const band *b, int64_t first, int64_t last)
{
    double *diagonal = b->diagonal, *beside = b->beside, bulge = beside[first],
           lead = diagonal[first] - shift_of(diagonal[last - 1], beside[last - 1], diagonal[last]);
    for (int64_t k = first; k < last; k++) {
        const rotation r = annihilate(k > first ? &beside[k - 1] : &lead, bulge);
        const double c = r.cosine, s = r.sine, upper = diagonal[k], lower = diagonal[k + 1],
                     between = beside[k];
        diagonal[k] = c * c * upper - 2 * c * s * between + s * s * lower;
        diagonal[k + 1] = s * s * upper + 2 * c * s * between + c * c * lower;
        beside[k] = c * s * (upper - lower) + (c * c - s * s) * between;
        bulge = 0;
        if (k + 1 < last)
            turn(r, &bulge, &beside[k + 1]);
        rotate(r, b->left, k, k + 1);
    }
}

void TYPED(diagonalise)(const problem *p)
{
    const int64_t size = p->rows;
    const number *given = p->first;
    number *a = p->scratch, *spare = a + size * size;
    const band b = {size,
                    p->results[0],
                    (double *)(spare + 2 * size),
                    {p->results[1], p->result_rows[1]},
                    {spare, 0}};
    int32_t *failure = p->results[2];
    for (int64_t i = 0; i < size; i++) {
        for (int64_t j = 0; j < i; j++)
            a[i * size + j] = conjugate(a[j * size + i] = given[i * size + j]);
        a[i * size + i] = creal(given[i * size + i]);
    }
    const double unit = normalise(a, size * size, failure);
    tridiagonalise(a, &b, spare);
    *failure |= !converges(&b, chase_symmetric);
    sort(&b, 1, unit);
}

/* ---- Any matrix, whose band has its line above the diagonal (Golub and Kahan) ---- */

static void bidiagonalise(number *a, int64_t height, const band *b, int64_t left_columns,
                          number *spare)
{
    const int64_t size = b->size;
    number *rows = spare + height, *column_factors = rows + size * size,
           *row_factors = column_factors + size;
    for (int64_t k = 0, rest = size - 1; k < size; k++, rest--) {
        number *column = a + k * height + k, *row = rows + k * size + k + 1;
        column_factors[k] = TYPED(make_reflector)(column, height - k);
        b->diagonal[k] = creal(*column);
        if (!rest)
            break;
        for (int64_t j = 0; j < rest; j++) {
            number *other = column + (j + 1) * height;
            TYPED(apply_reflector)(other, column, conjugate(column_factors[k]), height - k);
            row[j] = conjugate(*other);
        }
        row_factors[k] = TYPED(make_reflector)(row, rest);
        b->beside[k] = creal(*row);
        number *corner = column + height + 1;
        TYPED(reflect_rows)(corner, rest, height - k - 1, height, row, row_factors[k], spare);
    }
    TYPED(unreflect_columns)(b->left.columns, left_columns, a, column_factors, size, height);
    TYPED(unreflect_below)(b->right.columns, rows, row_factors, b->right.height);
}

/* For a zero on the diagonal at k: what lies beside it is chased along its row or its column, to
 * `end`. So the block falls apart there. */
static void isolate(const band *b, int64_t k, int64_t end)
{
    const int64_t step = end > k ? 1 : -1;
    double *beside = b->beside - (step < 0), bulge = beside[k];
    b->diagonal[k] = beside[k] = 0;
    for (int64_t j = k + step; j != end + step; j += step) {
        const rotation r = annihilate(&b->diagonal[j], bulge);
        bulge = 0;
        if (j != end)
            turn(r, &beside[j], &bulge);
        rotate(r, step > 0 ? b->left : b->right, j, k);
    }
}

/* The last zero goes first, so that rows of zeros are never mixed with others. */
static void chase_bidiagonal(const band *b, int64_t first, int64_t last)
{
    double *diagonal = b->diagonal, *beside = b->beside;
    for (int64_t k = last; k >= first; k--) {
        if (fabs(diagonal[k]) <= DBL_EPSILON * fabs(beside[k - (k == last)])) {
            isolate(b, k, k == last ? first : last);
            return;
        }
    }
    const double above = last - 1 > first ? beside[last - 2] : 0, upper = diagonal[last - 1],
                 between = beside[last - 1], lower = diagonal[last];
    double bulge = diagonal[first] * beside[first],
           lead = diagonal[first] * diagonal[first] - shift_of(upper * upper + above * above,
                                                               upper * between,
                                                               lower * lower + between * between);
    for (int64_t k = first; k < last; k++) {
        const rotation right = annihilate(k > first ? &beside[k - 1] : &lead, bulge);
        turn(right, &diagonal[k], &beside[k]);
        bulge = 0;
        turn(right, &bulge, &diagonal[k + 1]);
        const rotation left = annihilate(&diagonal[k], bulge);
        turn(left, &beside[k], &diagonal[k + 1]);
        bulge = 0;
        if (k + 1 < last)
            turn(left, &bulge, &beside[k + 1]);
        rotate(right, b->right, k, k + 1);
        rotate(left, b->left, k, k + 1);
    }
}

void TYPED(find_singular)(const problem *p)
{
    const int64_t size = p->rows, height = p->columns;
    number *a = copy_of_first(p, p->scratch), *beside = a + size * height;
    const band b = {size,
                    p->results[0],
                    (double *)beside,
                    {p->results[1], p->result_rows[1] ? height : 0},
                    {p->results[2], p->result_rows[2]}};
    int32_t *failure = p->results[3];
    const double unit = normalise(a, size * height, failure);
    bidiagonalise(a, height, &b, p->result_rows[1], beside + size);
    *failure |= !converges(&b, chase_bidiagonal);
    for (int64_t k = 0; k < size; k++) {
        for (int64_t i = 0; b.diagonal[k] < 0 && i < b.right.height; i++)
            b.right.columns[k * size + i] = -b.right.columns[k * size + i];
        b.diagonal[k] = fabs(b.diagonal[k]);
    }
    sort(&b, -1, unit);
}

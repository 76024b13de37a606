/* Transforms of any length, and of reals, in terms of those of passes.h. */
#include "runtime/extras/fourier/passes.h"

enum { COST_OF_POINT = 32, POINTS = LANES / 2, PIECE = 4096 };

/* Some work on each point of some rows. A task is a piece of a row. */
typedef struct rowwise {
    void (*work)(const struct rowwise *r, int64_t row, tg_span points);
    int64_t rows, count; /* of the points of a row that it is done for */
    const void *x;
    void *y;
    int64_t x_stride, y_stride, length;
    const point *factors;
    roots turns;
    bool is_inverse;
} rowwise;

static void run_pieces(const void *context, tg_span span, void *scratch)
{
    (void)scratch;
    const rowwise *r = context;
    const int64_t pieces = tg_divide_up(r->count, PIECE);
    for (int64_t task = span.begin; task < span.end; task++)
        r->work(r, task / pieces, tg_share(r->count, pieces, task % pieces));
}

static void for_each_row(const planner *p, rowwise r)
{
    in_spans(p, run_pieces, &r, r.rows * tg_divide_up(r.count, PIECE),
             (double)r.rows * (double)r.count * COST_OF_POINT, 0);
}

static point conjugate(point a)
{
    return (point){a.re, -a.im};
}

/* Of POINTS points that lie as they do in memory. */
INLINE vec products_of(vec a, vec b)
{
    const ivec lanes = lane_numbers();
    const vec signs = choose((lanes & 1) == 0, splat(-1), splat(1));
    return multiply_add(a, permuted(b, lanes & ~1),
                        permuted(a, lanes ^ 1) * permuted(b, lanes | 1) * signs);
}

/* ---- Any length. After Bluestein, a transform is a convolution with a chirp, of a smooth length.
 * ---- */

static bool is_smooth(int64_t length, int largest_factor)
{
    for (int factor = 2; factor <= largest_factor; factor++)
        while (length % factor == 0)
            length /= factor;
    return length == 1;
}

static int64_t smooth_from(int64_t least)
{
    const int64_t unit = tg_larger(1, (1L << (63 - __builtin_clzl(least))) / 8);
    int64_t length = tg_round_up(least, unit);
    while (!is_smooth(length, 5))
        length += unit;
    return length;
}

/* The chirp, and in `x` the row that is convolved with, over the length for the inverse to come. */
static void make_chirp(const rowwise *r, int64_t row, tg_span points)
{
    (void)row;
    point *chirp = r->y, *filter = (point *)r->x;
    for (int64_t k = points.begin; k < points.end; k++) {
        const int64_t apart = tg_smaller(k, r->count - k);
        point root =
            apart < r->length ? root_at(&r->turns, apart * apart % (2 * r->length)) : (point){0};
        root = r->is_inverse ? conjugate(root) : root;
        if (k < r->length)
            chirp[k] = root;
        filter[k] = (point){root.re / (real)r->count, -root.im / (real)r->count};
    }
}

/* Zeros follow the first `length`. */
static void multiply_points(const rowwise *r, int64_t row, tg_span points)
{
    const real *x = (const real *)r->x + 2 * row * r->x_stride, *factors = (const real *)r->factors;
    real *y = (real *)r->y + 2 * row * r->y_stride;
    const int64_t end = 2 * tg_larger(points.begin, tg_smaller(points.end, r->length));
    for (int64_t at = 2 * points.begin; at < end; at += LANES)
        store_up_to(y + at,
                    products_of(load_up_to(x + at, end - at), load_up_to(factors + at, end - at)),
                    end - at);
    memset(y + end, 0, (2 * points.end - end) * sizeof *y);
}

static void transform(planner *p, const point *x, point *y, int64_t rows, int64_t length,
                      bool is_inverse)
{
    if (is_smooth(length, LARGEST_RADIX)) {
        REAL(transform_smooth)(p, x, y, rows, length, is_inverse);
        return;
    }
    const int64_t padded = smooth_from(2 * length - 1);
    point *chirp = take(p, (double)length, sizeof *chirp),
          *filter = take(p, (double)(rows + 1) * (double)padded, sizeof *filter),
          *work = filter ? filter + padded : NULL;
    for_each_row(p, (rowwise){make_chirp, 1, padded, filter, chirp, .length = length,
                              .turns = REAL(roots_of)(p, 2 * length), is_inverse});
    for_each_row(p,
                 (rowwise){multiply_points, rows, padded, x, work, length, padded, length, chirp});
    REAL(transform_smooth)(p, filter, filter, rows + 1, padded, false);
    for_each_row(
        p, (rowwise){multiply_points, rows, padded, work, work, padded, padded, padded, filter});
    REAL(transform_smooth)(p, work, work, rows, padded, true);
    for_each_row(p,
                 (rowwise){multiply_points, rows, length, work, y, padded, length, length, chirp});
}

/* ---- Reals of an even length, which are taken as half as many complex numbers ---- */

/* (1 - i w^k) / 2, or twice its conjugate */
static void make_shares(const rowwise *r, int64_t row, tg_span points)
{
    (void)row;
    for (int64_t k = points.begin; k < points.end; k++) {
        const point w = root_at(&r->turns, k);
        ((point *)r->y)[k] =
            r->is_inverse ? (point){1 + w.im, w.re} : (point){(1 + w.im) / 2, -w.re / 2};
    }
}

/* Between the transform of the pairs and that of the reals: each point is a mix of one and of the
 * conjugate of its mirror image. */
static void untangle(const rowwise *r, int64_t row, tg_span points)
{
    const point *x = (const point *)r->x + row * r->x_stride;
    point *y = (point *)r->y + row * r->y_stride;
    const int64_t half = r->count;
    const real whole = r->is_inverse ? 2 : 1, first = x[0].re,
               other = r->is_inverse ? x[half].re : x[0].im;
    if (!points.begin && r->is_inverse)
        y[0] = (point){first + other, first - other};
    else if (!points.begin)
        y[0] = (point){first + other}, y[half] = (point){first - other};
    const ivec lanes = lane_numbers();
    int64_t k = tg_larger(points.begin, 1);
    for (const int64_t last = points.end - POINTS, start = k; start <= last && k < points.end;
         k += POINTS) {
        k = tg_smaller(k, last);
        const vec mirror = permuted(load(&x[half - k - POINTS + 1].re), lanes ^ (LANES - 2)) *
                           choose((lanes & 1) == 0, splat(1), splat(-1));
        store(&y[k].re,
              mirror * whole + products_of(load(&x[k].re) - mirror, load(&r->factors[k].re)));
    }
    for (; k < points.end; k++) {
        const point mirror = conjugate(x[half - k]),
                    part = product_of((point){x[k].re - mirror.re, x[k].im - mirror.im},
                                      r->factors[k]);
        y[k] = (point){mirror.re * whole + part.re, mirror.im * whole + part.im};
    }
}

static void transform_pairs(planner *p, const void *x, void *y, int64_t rows, int64_t half,
                            bool is_inverse)
{
    point *shares = take(p, (double)half, sizeof *shares);
    for_each_row(p, (rowwise){make_shares, 1, half, .y = shares,
                              .turns = REAL(roots_of)(p, 2 * half), is_inverse});
    if (is_inverse) {
        for_each_row(p, (rowwise){untangle, rows, half, x, y, half + 1, half, .factors = shares,
                                  .is_inverse = true});
        transform(p, y, y, rows, half, true);
        return;
    }
    point *work = take(p, (double)rows * (double)half, sizeof *work);
    transform(p, x, work, rows, half, false);
    for_each_row(p, (rowwise){untangle, rows, half, work, y, half, half + 1, .factors = shares});
}

/* ---- Reals of an odd length, which are made complex ---- */

static void widen(const rowwise *r, int64_t row, tg_span points)
{
    const point *spectrum = (const point *)r->x + row * (r->is_inverse ? r->length / 2 + 1 : 0);
    point *y = (point *)r->y + row * r->length;
    for (int64_t k = points.begin; k < points.end; k++)
        y[k] = !r->is_inverse      ? (point){((const real *)r->x)[row * r->length + k]}
               : 2 * k > r->length ? conjugate(spectrum[r->length - k])
               : k                 ? spectrum[k]
                                   : (point){spectrum->re};
}

static void narrow(const rowwise *r, int64_t row, tg_span points)
{
    const point *x = (const point *)r->x + row * r->length;
    for (int64_t k = points.begin, at = row * r->count + k; k < points.end; k++, at++) {
        if (r->is_inverse)
            ((real *)r->y)[at] = x[k].re;
        else
            ((point *)r->y)[at] = k ? x[k] : (point){x->re};
    }
}

static void transform_odd(planner *p, const void *x, void *y, int64_t rows, int64_t length,
                          bool is_inverse)
{
    point *work = take(p, (double)rows * (double)length, sizeof *work);
    for_each_row(
        p, (rowwise){widen, rows, length, x, work, .length = length, .is_inverse = is_inverse});
    transform(p, work, work, rows, length, is_inverse);
    for_each_row(p, (rowwise){narrow, rows, is_inverse ? length : length / 2 + 1, work, y,
                              .length = length, .is_inverse = is_inverse});
}

static void transform_call(planner *p, const tg_custom_argument *given, void *y)
{
    enum { X, IS_OF_REALS, IS_INVERSE, LENGTH };
    const void *x = given[X].tensor.data;
    const int64_t rows = given[X].tensor.shape[0], length = given[LENGTH].integer;
    const bool is_inverse = given[IS_INVERSE].integer;
    if (!given[IS_OF_REALS].integer)
        transform(p, x, y, rows, length, is_inverse);
    else if (length % 2)
        transform_odd(p, x, y, rows, length, is_inverse);
    else
        transform_pairs(p, x, y, rows, length / 2, is_inverse);
}

tg_status REAL(fourier)(tg_custom_call *call)
{
    planner p = {call->context};
    void *y = tg_expected_result(call, 0);
    if (!y || !call->expected->shape[0])
        return TG_OK;
    transform_call(&p, call->arguments, y);
    p = (planner){p.run, p.run->kernels->shared(p.run, p.used)};
    if (p.memory)
        transform_call(&p, call->arguments, y);
    return TG_OK;
}

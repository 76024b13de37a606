/* A vector's lanes each have a transform of their own, so the butterflies move nothing between
 * lanes. Those are the rows if there are enough, and they are short. Otherwise a row is taken as a
 * matrix, whose columns are transformed, turned and transformed again. */
#include "runtime/extras/fourier/passes.h"

#define FEW_UNROLLED _Pragma("GCC unroll 5")

enum { LONGEST_IN_LANES = 2048 }; /* whose two buffers stay in L2 */

typedef struct {
    vec re, im;
} wave;

roots REAL(roots_of)(planner *p, int64_t count)
{
    roots r = {(64 - __builtin_clzl(count)) / 2};
    const int64_t fine = 1L << r.bits, coarse = count / fine + 1;
    r.coarse = take(p, (double)coarse, sizeof *r.coarse);
    r.fine = take(p, (double)fine, sizeof *r.fine);
    for (int64_t i = 0; p->memory && i < coarse + fine; i++) {
        const double angle =
            -2 * M_PI * (double)(i < coarse ? i * fine : i - coarse) / (double)count;
        double *root = i < coarse ? r.coarse[i] : r.fine[i - coarse];
        root[0] = cos(angle);
        root[1] = sin(angle);
    }
    return r;
}

/* ---- Butterflies ---- */

INLINE wave sum(wave a, wave b)
{
    return (wave){a.re + b.re, a.im + b.im};
}

INLINE wave difference(wave a, wave b)
{
    return (wave){a.re - b.re, a.im - b.im};
}

INLINE wave times(wave a, wave b)
{
    return (wave){multiply_add(a.re, b.re, -(a.im * b.im)), multiply_add(a.re, b.im, a.im * b.re)};
}

INLINE wave turned(wave a, point by)
{
    return times(a, (wave){splat(by.re), splat(by.im)});
}

INLINE wave add_scaled(wave total, wave a, real factor)
{
    return (wave){multiply_add(a.re, splat(factor), total.re),
                  multiply_add(a.im, splat(factor), total.im)};
}

INLINE void butterfly_of_four(wave *a)
{
    const wave even = sum(a[0], a[2]), odd = sum(a[1], a[3]), near = difference(a[0], a[2]),
               far = {a[1].im - a[3].im, a[3].re - a[1].re};
    a[0] = sum(even, odd);
    a[1] = sum(near, far);
    a[2] = difference(even, odd);
    a[3] = difference(near, far);
}

/* Results j and radix - j share their cosines and their sines. */
INLINE void odd_butterfly(wave *a, int radix, const point *own_roots)
{
    wave sums[LARGEST_RADIX / 2], gaps[LARGEST_RADIX / 2];
    const wave first = a[0];
    FEW_UNROLLED
    for (int k = 0; k < radix / 2; k++) {
        sums[k] = sum(a[k + 1], a[radix - 1 - k]);
        gaps[k] = difference(a[k + 1], a[radix - 1 - k]);
        a[0] = sum(a[0], sums[k]);
    }
    FEW_UNROLLED
    for (int j = 1; j <= radix / 2; j++) {
        wave cosines = first, sines = {0};
        FEW_UNROLLED
        for (int k = 0, turn = j; k < radix / 2; k++, turn += j - (turn + j >= radix ? radix : 0)) {
            cosines = add_scaled(cosines, sums[k], own_roots[turn].re);
            sines = add_scaled(sines, gaps[k], own_roots[turn].im);
        }
        a[j] = (wave){cosines.re - sines.im, cosines.im + sines.re};
        a[radix - j] = (wave){cosines.re + sines.im, cosines.im - sines.re};
    }
}

/* One of Stockham's, after those whose radices multiply to `done`. */
INLINE void step(const wave *x, wave *y, int64_t length, int64_t done, int radix,
                 const point *table)
{
    const int64_t apart = length / radix;
    point own_roots[LARGEST_RADIX];
    for (int j = 0; j < radix; j++)
        own_roots[j] = table[j * apart];
    for (int64_t turn = 0; turn < apart; turn += done, y += (radix - 1) * done) {
        for (int64_t i = 0; i < done; i++, x++, y++) {
            wave a[LARGEST_RADIX];
            FEW_UNROLLED
            for (int k = 0; k < radix; k++)
                a[k] = x[k * apart];
            if (radix == 4)
                butterfly_of_four(a);
            else if (radix == 2)
                a[0] = sum(x[0], x[apart]), a[1] = difference(x[0], x[apart]);
            else
                odd_butterfly(a, radix, own_roots);
            FEW_UNROLLED
            for (int j = 0; j < radix; j++)
                y[j * done] = j && turn ? turned(a[j], table[j * turn]) : a[j];
        }
    }
}

static int radix_for(int64_t length)
{
    int radix = 2;
    while (length % radix)
        radix++;
    return length % 4 ? radix : 4;
}

/* Gives the buffer that has the result. */
static wave *transform_lanes(wave *x, wave *spare, int64_t length, const point *table)
{
    for (int64_t done = 1; done < length;) {
        const int radix = radix_for(length / done);
        if (radix == 4)
            step(x, spare, length, done, 4, table);
        else if (radix == 2)
            step(x, spare, length, done, 2, table);
        else if (radix == 3)
            step(x, spare, length, done, 3, table);
        else if (radix == 5)
            step(x, spare, length, done, 5, table);
        else
            step(x, spare, length, done, radix, table);
        wave *result = spare;
        spare = x;
        x = result;
        done *= radix;
    }
    return x;
}

/* ---- Between memory and lanes. `count` of those are in use. ---- */

/* The buffer is padded to whole squares. */
static void load_rows(vec *to, const point *x, int64_t length, int64_t count)
{
    for (int64_t at = 0, left = 2 * length; left > 0; at += LANES, left -= LANES) {
        vec square[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++)
            square[i] = load_up_to((const real *)(x + (i < count ? i : 0) * length) + at, left);
        transpose(square, to + at);
    }
}

static void store_rows(point *y, const vec *from, int64_t length, int64_t count)
{
    for (int64_t at = 0, left = 2 * length; left > 0; at += LANES, left -= LANES) {
        vec square[LANES];
        transpose(from + at, square);
        UNROLLED
        for (int i = 0; i < LANES; i++)
            if (i < count)
                store_up_to((real *)(y + i * length) + at, square[i], left);
    }
}

INLINE wave zipped(wave a)
{
    return (wave){interleaved(a.re, a.im, 0), interleaved(a.re, a.im, 1)};
}

/* Zipping often enough undoes a zip. */
static void load_columns(wave *to, const point *x, int64_t length, int64_t stride, int64_t count)
{
    for (int64_t i = 0; i < length; i++, x += stride) {
        __builtin_prefetch(x + LANES, 0, 2);
        __builtin_prefetch(x + LANES + LANES / 2, 0, 2);
        wave a = {load_up_to((const real *)x, 2 * count),
                  2 * count > LANES ? load_up_to((const real *)x + LANES, 2 * count - LANES)
                                    : splat(0)};
        UNROLLED
        for (int width = 1; width < LANES; width *= 2)
            a = zipped(a);
        to[i] = a;
    }
}

static void store_columns(point *y, const wave *from, int64_t length, int64_t stride, int64_t count)
{
    for (int64_t i = 0; i < length; i++, y += stride) {
        const wave a = zipped(from[i]);
        store_up_to((real *)y, a.re, 2 * count);
        if (2 * count > LANES)
            store_up_to((real *)y + LANES, a.im, 2 * count - LANES);
    }
}

/* ---- Passes ---- */

typedef enum { OF_ROWS, FIRST_OF_TWO, SECOND_OF_TWO } pass_kind;

/* `matrices`, each with `width` transforms of `length`. */
typedef struct {
    pass_kind kind;
    const point *x;
    point *y;
    int64_t matrices, width, length;
    bool is_inverse;
    point *table;
    roots whole;    /* of a matrix, for the first of two passes, */
    wave *in_lanes; /* and by position, the roots of the first LANES columns */
} pass;

/* The inverse is the transform with its results, but for the first, in the opposite order. */
static void reverse(wave *x, int64_t length)
{
    for (int64_t i = 1; i < length - i; i++) {
        const wave other = x[length - i];
        x[length - i] = x[i];
        x[i] = other;
    }
}

static void turn_columns(const pass *p, wave *x, int64_t column)
{
    const real sign = p->is_inverse ? -1 : 1;
    for (int64_t k = 1; k < p->length; k++) {
        const wave root = turned(p->in_lanes[k], root_at(&p->whole, column * k));
        x[k] = times(x[k], (wave){root.re, root.im * sign});
    }
}

static void run_groups(const void *context, tg_span span, void *scratch)
{
    const pass *p = context;
    const int64_t groups = tg_divide_up(p->width, LANES), length = p->length;
    wave *buffer = scratch;
    for (int64_t task = span.begin; task < span.end; task++) {
        const int64_t first = task % groups * LANES, count = tg_smaller(p->width - first, LANES),
                      start = task / groups * p->width * length;
        if (p->kind == OF_ROWS)
            load_rows((vec *)buffer, p->x + first * length, length, count);
        else
            load_columns(buffer, p->x + start + first, length, p->width, count);
        wave *result =
            transform_lanes(buffer, buffer + tg_round_up(length, LANES), length, p->table);
        if (p->is_inverse)
            reverse(result, length);
        if (p->kind == FIRST_OF_TWO)
            turn_columns(p, result, first);
        if (p->kind == SECOND_OF_TWO)
            store_columns(p->y + start + first, result, length, p->width, count);
        else
            store_rows(p->y + start + first * length, (const vec *)result, length, count);
    }
}

static void run_pass(planner *plan, pass p)
{
    enum { COST_OF_POINT = 64 };
    const roots own = REAL(roots_of)(plan, p.length);
    p.table = take(plan, (double)p.length, sizeof *p.table);
    for (int64_t k = 0; plan->memory && k < p.length; k++)
        p.table[k] = root_at(&own, k);
    if (p.kind == FIRST_OF_TWO) {
        p.whole = REAL(roots_of)(plan, p.length * p.width);
        p.in_lanes = take(plan, (double)p.length, sizeof *p.in_lanes);
        for (int64_t at = 0; plan->memory && at < p.length * LANES; at++) {
            const point root =
                root_at(&p.whole, at / LANES * (at % LANES < p.width ? at % LANES : 0));
            p.in_lanes[at / LANES].re[at % LANES] = root.re;
            p.in_lanes[at / LANES].im[at % LANES] = root.im;
        }
    }
    const int64_t groups = p.matrices * tg_divide_up(p.width, LANES);
    in_spans(plan, run_groups, &p, groups,
             (double)groups * LANES * (double)p.length * COST_OF_POINT,
             2 * (double)tg_round_up(p.length, LANES) * sizeof(wave));
}

void REAL(transform_smooth)(planner *p, const point *x, point *y, int64_t rows, int64_t length,
                            bool is_inverse)
{
    int64_t height = (int64_t)sqrt((double)length);
    while (length % height)
        height--;
    if (length <= LONGEST_IN_LANES && (2 * rows >= LANES || height < LANES)) {
        run_pass(p, (pass){OF_ROWS, x, y, 1, rows, length, is_inverse});
        return;
    }
    point *between = take(p, (double)rows * (double)length, sizeof *between);
    run_pass(p, (pass){FIRST_OF_TWO, x, between, rows, length / height, height, is_inverse});
    run_pass(p, (pass){SECOND_OF_TWO, between, y, rows, height, length / height, is_inverse});
}

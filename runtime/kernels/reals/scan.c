/* Running sums and products. Each lane has a line of its own, and takes its elements in order and
 * in double precision, as PyTorch does. */
#include "runtime/kernels/isa.h"
#include "runtime/kernels/vector/shuffles.h"

enum { BAND = 256, COST_OF_ELEMENT = 16 };

typedef double wide __attribute__((vector_size(LANES * sizeof(double))));

INLINE vec advance(wide *total, vec next, bool multiplies)
{
    const wide term = __builtin_convertvector(next, wide);
    *total = multiplies ? *total * term : *total + term;
    return __builtin_convertvector(*total, vec);
}

INLINE void scan_columns(const tg_reduce *r, int64_t task, bool multiplies)
{
    const int64_t stride = r->inner, bands = tg_divide_up(stride, BAND),
                  column = task % bands * BAND, width = tg_smaller(BAND, stride - column),
                  start = task / bands * r->count * stride + column;
    const real *x = (const real *)r->x + start;
    real *y = (real *)r->y + start;
    wide totals[BAND / LANES];
    for (int64_t v = 0; v * LANES < width; v++)
        totals[v] = (double)multiplies + (wide){0};
    for (int64_t i = r->count; i--; x += stride, y += stride)
        for (int64_t at = 0, left = width; left > 0; at += LANES, left -= LANES)
            store_up_to(y + at, advance(&totals[at / LANES], load_up_to(x + at, left), multiplies),
                        left);
}

/* A square at a time is turned into columns, and back. */
INLINE void scan_rows(const tg_reduce *r, int64_t task, bool multiplies)
{
    const int64_t count = r->count, first = task * LANES,
                  rows = tg_smaller(LANES, r->outer - first);
    const real *x = (const real *)r->x + first * count;
    real *y = (real *)r->y + first * count;
    wide total = (double)multiplies + (wide){0};
    for (int64_t left = count; left > 0; left -= LANES, x += LANES, y += LANES) {
        vec square[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++)
            square[i] = i < rows ? load_up_to(x + i * count, left) : splat(0);
        transpose(square, square);
        UNROLLED
        for (int i = 0; i < LANES; i++)
            square[i] = advance(&total, square[i], multiplies);
        transpose(square, square);
        UNROLLED
        for (int i = 0; i < LANES; i++)
            if (i < rows)
                store_up_to(y + i * count, square[i], left);
    }
}

INLINE void scan_as(const tg_reduce *r, tg_span tasks, bool multiplies)
{
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        if (r->inner > 1)
            scan_columns(r, task, multiplies);
        else
            scan_rows(r, task, multiplies);
    }
}

static void run_tasks(const void *context, tg_span tasks, void *scratch)
{
    (void)scratch;
    const tg_reduce *r = context;
    if (r->kind == TG_PRODUCT)
        scan_as(r, tasks, true);
    else
        scan_as(r, tasks, false);
}

bool REAL(scan)(tg_run *run, const tg_reduce *r)
{
    const bool fills_squares = tg_smaller(r->outer, r->count) > LANES / 2;
    if ((r->kind != TG_SUM && r->kind != TG_PRODUCT) || (r->inner == 1 && !fills_squares))
        return false;
    tg_run_spans(run, run_tasks, r,
                 r->inner > 1 ? r->outer * tg_divide_up(r->inner, BAND)
                              : tg_divide_up(r->outer, LANES),
                 (double)(r->outer * r->count * r->inner) * COST_OF_ELEMENT, 0);
    return true;
}

/* The scans and reductions that no vector kernel takes. */
#include <math.h>

#include "runtime/instance/run.h"

/* Reals are accumulated in double precision, whatever their type. */
typedef struct {
    double real;
    int64_t integer;
} number;

#define INLINE static inline __attribute__((always_inline))

/* Lines that are walked side by side: columns, or rows, of which one alone would wait for each
 * step. */
enum { BAND = 256, ROWS_AT_ONCE = 4 };

INLINE number load(tg_dtype type, const void *x, int64_t at)
{
    if (type == TG_INT64)
        return (number){.integer = ((const int64_t *)x)[at]};
    return (number){.real = type == TG_FLOAT32 ? ((const float *)x)[at] : ((const double *)x)[at]};
}

INLINE void store(tg_dtype type, tg_reduction kind, void *y, int64_t at, number value,
                  int64_t position)
{
    if (kind == TG_ARGMAX || kind == TG_ARGMIN)
        ((int64_t *)y)[at] = position;
    else if (type == TG_INT64)
        ((int64_t *)y)[at] = value.integer;
    else if (type == TG_FLOAT32)
        ((float *)y)[at] = (float)value.real;
    else
        ((double *)y)[at] = value.real;
}

/* NaN beats every number, and the first of equals stays. The unused member is always zero. */
INLINE bool beats(tg_reduction kind, number next, number best)
{
    if (isnan(next.real))
        return !isnan(best.real);
    if (kind == TG_LARGEST || kind == TG_ARGMAX)
        return next.real > best.real || next.integer > best.integer;
    return next.real < best.real || next.integer < best.integer;
}

/* Of a scan for an extreme, by the usual outcome first. */
INLINE bool stays(tg_dtype type, tg_reduction kind, number next, number best)
{
    const bool seeks_largest = kind == TG_LARGEST || kind == TG_ARGMAX;
    if (type == TG_INT64)
        return seeks_largest ? next.integer < best.integer : next.integer > best.integer;
    return __builtin_expect(seeks_largest ? next.real < best.real : next.real > best.real, 1) ||
           (isnan(best.real) && !isnan(next.real));
}

static double log_sum(double a, double b)
{
    return a == b ? a + M_LN2 : fmax(a, b) + log1p(exp(-fabs(a - b)));
}

/* `r` is a copy, which no store can change, and all but its sizes and arrays are constants. */
INLINE void reduce_band(tg_reduce r, int64_t line, int64_t width, int64_t spacing, double *reals,
                        int64_t *integers, int64_t *positions)
{
    int64_t at = line / r.inner * r.count * r.inner + line % r.inner;
    const bool is_real = r.type != TG_INT64;
#pragma GCC unroll 4
    for (int64_t j = 0; j < width; j++)
        reals[j] = (double)(integers[j] = r.kind == TG_PRODUCT), positions[j] = 0;
    for (int64_t i = 0; i < r.count; i++, at += r.inner) {
#pragma GCC unroll 4
        for (int64_t j = 0; j < width; j++) {
            number total = {is_real ? reals[j] : 0, is_real ? 0 : integers[j]},
                   next = load(r.type, r.x, at + j * spacing);
            if (r.kind == TG_SUM) {
                total = (number){total.real + next.real,
                                 (int64_t)((uint64_t)total.integer + (uint64_t)next.integer)};
            } else if (r.kind == TG_PRODUCT) {
                total = (number){total.real * next.real,
                                 (int64_t)((uint64_t)total.integer * (uint64_t)next.integer)};
            } else if (r.kind == TG_LOG_SUM) {
                total.real = i ? log_sum(total.real, next.real) : next.real;
            } else if (i == 0 || (r.scans ? !stays(r.type, r.kind, next, total)
                                          : beats(r.kind, next, total))) {
                total = next;
                positions[j] = i;
            }
            if (is_real)
                reals[j] = total.real;
            else
                integers[j] = total.integer;
            if (r.scans)
                store(r.type, r.kind, r.y, at + j * spacing, total, positions[j]);
        }
    }
    for (int64_t j = 0; j < width && !r.scans; j++)
        store(r.type, r.kind, r.y, line + j, (number){reals[j], integers[j]}, positions[j]);
}

/* With arrays so small that they are registers. */
#define REDUCE_ROWS(r, line, width)                                                 \
    reduce_band(r, line, width, (r).count, (double[width]){0}, (int64_t[width]){0}, \
                (int64_t[width]){0})

INLINE void reduce_bands_as(tg_reduce r, tg_dtype type, tg_reduction kind, tg_span span)
{
    const int64_t bands = tg_divide_up(r.inner, BAND);
    r.type = type, r.kind = kind;
    int64_t i = span.begin;
    if (r.inner == 1 && r.scans) {
        r.inner = r.scans = 1;
        for (; i + ROWS_AT_ONCE <= span.end; i += ROWS_AT_ONCE)
            REDUCE_ROWS(r, i, ROWS_AT_ONCE);
    }
    for (; r.inner == 1 && i < span.end; i++)
        REDUCE_ROWS(r, i, 1);
    double reals[BAND];
    int64_t integers[BAND], positions[BAND];
    for (; i < span.end; i++) {
        const int64_t column = i % bands * BAND;
        reduce_band(r, i / bands * r.inner + column, tg_smaller(BAND, r.inner - column), 1, reals,
                    integers, positions);
    }
}

static void reduce_bands(const void *context, tg_span span, void *scratch)
{
    (void)scratch;
    const tg_reduce *r = context;
#define CASE(kind, name)                                 \
    case kind:                                           \
        if (r->type == TG_FLOAT32)                       \
            reduce_bands_as(*r, TG_FLOAT32, kind, span); \
        else if (r->type == TG_FLOAT64)                  \
            reduce_bands_as(*r, TG_FLOAT64, kind, span); \
        else                                             \
            reduce_bands_as(*r, TG_INT64, kind, span);   \
        break;
    switch (r->kind) {
        TG_REDUCTIONS(CASE)
    }
}

void tg_portable_reduce(tg_run *run, const tg_reduce *r)
{
    enum { COST_OF_ELEMENT = 32 };
    const double elements = (double)r->outer * (double)r->count * (double)r->inner;
    tg_run_spans(run, reduce_bands, r, r->outer * tg_divide_up(r->inner, BAND),
                 elements * COST_OF_ELEMENT, 0);
}

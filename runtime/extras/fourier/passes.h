/* Transforms of complex rows whose length has only small factors. */
#ifndef TG_RUNTIME_EXTRAS_FOURIER_PASSES_H
#define TG_RUNTIME_EXTRAS_FOURIER_PASSES_H

#include "runtime/kernels/isa.h"
#include "runtime/kernels/vector/shuffles.h"

enum { LARGEST_RADIX = 31 };

typedef struct {
    real re, im;
} point;

/* A transform is gone through twice: without `memory` it only counts what it takes. */
typedef struct {
    tg_run *run;
    char *memory;
    double used;
} planner;

static inline void *take(planner *p, double count, size_t size)
{
    void *start = p->memory ? p->memory + (int64_t)p->used : NULL;
    p->used += ceil(count * (double)size / TG_CACHE_LINE) * TG_CACHE_LINE;
    return start;
}

static inline void in_spans(const planner *p, tg_span_work *work, const void *context,
                            int64_t total, double cost, double scratch_bytes)
{
    if (p->memory)
        p->run->kernels->spans(p->run, work, context, total, cost, scratch_bytes);
}

/* exp(-2 pi i k / count), as the product of one from each of two short tables. */
typedef struct {
    int bits;
    double (*coarse)[2], (*fine)[2];
} roots;

roots REAL(roots_of)(planner *p, int64_t count);

static inline point root_at(const roots *r, int64_t k)
{
    const double *a = r->coarse[k >> r->bits], *b = r->fine[k & ((1L << r->bits) - 1)];
    return (point){(real)(a[0] * b[0] - a[1] * b[1]), (real)(a[0] * b[1] + a[1] * b[0])};
}

static inline point product_of(point a, point b)
{
    return (point){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* The rows are dense, and `y` may be `x`. */
void REAL(transform_smooth)(planner *p, const point *x, point *y, int64_t rows, int64_t length,
                            bool is_inverse);

#endif

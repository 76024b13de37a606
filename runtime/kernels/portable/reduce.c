/* Reductions and scans, one element at a time. The kernels have vector forms of the common ones. */
#include <math.h>

#include "runtime/instance/run.h"

/* Reals are accumulated in double precision, whatever their type. */
typedef struct {
    double real;
    int64_t integer;
} number;

static number load(const tg_reduce *r, int64_t at)
{
    if (r->type == TG_INT64)
        return (number){.integer = ((const int64_t *)r->x)[at]};
    return (number){.real = r->type == TG_FLOAT32 ? ((const float *)r->x)[at]
                                                  : ((const double *)r->x)[at]};
}

static void store(const tg_reduce *r, int64_t at, number value, int64_t position)
{
    if (r->kind == TG_ARGMAX || r->kind == TG_ARGMIN)
        ((int64_t *)r->y)[at] = position;
    else if (r->type == TG_INT64)
        ((int64_t *)r->y)[at] = value.integer;
    else if (r->type == TG_FLOAT32)
        ((float *)r->y)[at] = (float)value.real;
    else
        ((double *)r->y)[at] = value.real;
}

/* NaN beats every number, and the first of equals stays. The unused member is always zero. */
static bool beats(tg_reduction kind, number next, number best)
{
    if (isnan(next.real))
        return !isnan(best.real);
    if (kind == TG_LARGEST || kind == TG_ARGMAX)
        return next.real > best.real || next.integer > best.integer;
    return next.real < best.real || next.integer < best.integer;
}

static double log_sum(double a, double b)
{
    return a == b ? a + M_LN2 : fmax(a, b) + log1p(exp(-fabs(a - b)));
}

static void reduce_lines(const void *context, tg_span span, void *scratch)
{
    (void)scratch;
    const tg_reduce *r = context;
    for (int64_t line = span.begin; line < span.end; line++) {
        int64_t at = line / r->inner * r->count * r->inner + line % r->inner, position = 0;
        number total = r->kind == TG_PRODUCT ? (number){1, 1} : (number){0, 0};
        for (int64_t i = 0; i < r->count; i++, at += r->inner) {
            number next = load(r, at);
            if (r->kind == TG_SUM) {
                total.real += next.real;
                total.integer = (int64_t)((uint64_t)total.integer + (uint64_t)next.integer);
            } else if (r->kind == TG_PRODUCT) {
                total.real *= next.real;
                total.integer = (int64_t)((uint64_t)total.integer * (uint64_t)next.integer);
            } else if (r->kind == TG_LOG_SUM) {
                total.real = i ? log_sum(total.real, next.real) : next.real;
            } else if (i == 0 ||
                       (r->scans ? !beats(r->kind, total, next) : beats(r->kind, next, total))) {
                total = next;
                position = i;
            }
            if (r->scans)
                store(r, at, total, position);
        }
        if (!r->scans)
            store(r, line, total, position);
    }
}

void tg_portable_reduce(tg_run *run, const tg_reduce *r)
{
    enum { COST_OF_ELEMENT = 64 };
    int64_t lines = r->outer * r->inner;
    tg_run_spans(run, reduce_lines, r, lines, (double)lines * (double)r->count * COST_OF_ELEMENT,
                 0);
}

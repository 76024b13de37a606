#include "aot/calibration/difference.h"

#include <math.h>
#include <string.h>

/* A result this large that is kept exactly is a mask, beside which no error would show. */
#define MASKING 1e9

typedef struct {
    double wrong, all;
} tally;

static bool is_real(const tg_array *x)
{
    return x->code == kDLFloat || x->code == kDLBfloat || x->code == kDLComplex;
}

static double real_at(const tg_array *x, size_t i)
{
    return x->bits == 32 ? ((const float *)x->data)[i] : ((const double *)x->data)[i];
}

static void add_reals(tally *t, const tg_array *exact, const tg_array *near, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const double a = real_at(exact, i), b = near ? real_at(near, i) : 0;
        if (!(fabs(a) < MASKING) && (a == b || (isnan(a) && isnan(b))))
            continue;
        t->wrong += isfinite(a - b) ? (a - b) * (a - b) : INFINITY;
        t->all += isfinite(a) ? a * a : 0;
    }
}

static void add(tg_arena *arena, tally *t, tg_array exact, tg_array near)
{
    exact = tg_array_of_parts(arena, exact);
    near = tg_array_of_parts(arena, near);
    if (is_real(&exact) && exact.bits == 16) {
        exact = tg_array_converted(arena, exact, TG_FLOAT32);
        near = tg_array_converted(arena, near, TG_FLOAT32);
    }
    const size_t bytes = exact.bits / 8, count = tg_array_bytes(&exact) / bytes;
    const bool fits = memcmp(exact.shape, near.shape, exact.rank * sizeof *exact.shape) == 0;
    if (!fits && !count)
        t->wrong++, t->all++;
    if (is_real(&exact)) {
        add_reals(t, &exact, fits ? &near : NULL, count);
        return;
    }
    t->all += (double)count;
    for (size_t at = 0; at < count * bytes; at += bytes)
        t->wrong += !fits || memcmp((char *)exact.data + at, (char *)near.data + at, bytes) != 0;
}

double tg_error_between(tg_arena *arena, tg_results exact, tg_results near)
{
    tg_map tallies = {arena};
    for (size_t i = 0; i < exact.count; i++) {
        if (!tg_map_get(&tallies, exact.items[i].name))
            tg_map_put(&tallies, exact.items[i].name, TG_NEW(arena, tally, 1));
        add(arena, tg_map_get(&tallies, exact.items[i].name), exact.items[i], near.items[i]);
    }
    double largest = 0;
    TG_EACH(result, exact) {
        const tally *t = tg_map_get(&tallies, result->name);
        const double share = t->wrong > 0 ? t->wrong / t->all : 0;
        largest = fmax(largest, is_real(result) ? sqrt(share) : share);
    }
    return largest;
}

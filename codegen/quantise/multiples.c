/* Finds the integers in weights that are multiples of a scale. */
#include <math.h>

#include "codegen/quantise/imported.h"

/* Of a weight: what a few multiplications in float32 may have done to it. */
#define ROUNDING 0x1p-21

static bool fits(const float *w, int64_t count, double scale, int8_t *values, int64_t step)
{
    for (int64_t i = 0; i < count; i++) {
        const double whole = rint(w[i] / scale);
        if (!(fabs(whole * scale - w[i]) <= ROUNDING * fabsf(w[i])) || whole > INT8_MAX)
            return false;
        values[i * step] = (int8_t)whole;
    }
    return true;
}

/* The largest weight is one of the multiples, and most likely the last. */
static bool find_scale(const float *w, int64_t count, int8_t *values, int64_t step,
                       float *out_scale)
{
    float largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = fabsf(w[i]) > fabsf(largest) ? w[i] : largest;
    for (int times = INT8_MIN; times < 0; times++) {
        *out_scale = largest == 0 ? 1 : largest / (float)times;
        if (fits(w, count, *out_scale, values, step))
            return true;
    }
    return false;
}

tg_bytes tg_stored_as_integers(tg_arena *arena, const float *w, const tg_integers *m)
{
    tg_arena passing = {0};
    tg_integers own = *m;
    own.values = TG_NEW(&passing, int8_t, m->columns * m->stride);
    own.scales = TG_NEW(&passing, float, m->columns);
    own.shifts = TG_NEW(&passing, float, m->columns);
    bool is_whole = true;
    for (int64_t n = 0; n < m->columns && is_whole; n++) {
        int8_t *values = own.values + n * m->stride;
        is_whole = find_scale(w + n * m->stride, m->depth, values, 1, &own.scales[n]);
        double sum = 0;
        for (int64_t k = 0; k < m->depth; k++)
            sum += values[k] * (TG_BYTE_ZERO - (double)m->input->zeros[k % m->input->channels]);
        own.scales[n] *= m->input->steps[0];
        own.shifts[n] = (float)(sum * own.scales[n]);
    }
    const tg_bytes stored = is_whole ? tg_store_integers(arena, &own) : (tg_bytes){0};
    tg_arena_free(&passing);
    return stored;
}

tg_bytes tg_stored_as_scaled(tg_arena *arena, const float *w, int64_t columns, int64_t depth,
                             int64_t stride)
{
    const int64_t group = tg_formats[TG_SCALED_WEIGHTS].depth,
                  panel_bytes = tg_strip_bytes(TG_SCALED_WEIGHTS, depth),
                  size = tg_divide_up(columns, TG_PANEL) * panel_bytes;
    char *data = tg_alloc(arena, size, 1);
    for (int64_t n = 0; n < columns; n++) {
        for (int64_t k = 0; k < depth; k += group) {
            float *scales =
                (void *)(data + n / TG_PANEL * panel_bytes + tg_strip_bytes(TG_SCALED_WEIGHTS, k));
            if (!find_scale(w + n * stride + k, tg_smaller(group, depth - k),
                            (int8_t *)(scales + TG_PANEL) + n % TG_PANEL, TG_PANEL,
                            &scales[n % TG_PANEL]))
                return (tg_bytes){0};
        }
    }
    return (tg_bytes){data, size};
}

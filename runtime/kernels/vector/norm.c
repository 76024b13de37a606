/* Normalisation along the last axis, and softmax along any. */
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/reals/functions.h"
#include "runtime/kernels/vector/sums.h"

enum { COST_OF_EXP = 32, BAND = 256 };

static float largest_of(const float *x, int64_t count)
{
    vec best = splat(-INFINITY);
    for (int64_t i = 0; i < count; i += LANES)
        best = larger(load_or(x + i, count - i, -INFINITY), best);
    return largest_lane(best);
}

double ISA(exponentiate)(float *y, const float *x, int64_t count, float shift)
{
    double total = 0;
    for (int64_t first = 0; first < count; first += BLOCK) {
        int64_t end = tg_smaller(first + BLOCK, count);
        vec sum = {0};
        int64_t i = first;
        for (; i + LANES <= end; i += LANES) {
            vec e = exp_of_negative(load(x + i) - shift);
            store(y + i, e);
            sum += e;
        }
        if (i < end) {
            vec e = exp_of_negative(load_or(x + i, end - i, -INFINITY) - shift);
            store_few(y + i, e, end - i);
            sum += e;
        }
        total += sum_of_lanes(sum);
    }
    return total;
}

/* y = (x - centre) * scale * weight + bias, where bias is `offset` if there is none */
static void rescale(const tg_norm *n, float *y, const float *x, float centre, float scale,
                    float offset)
{
    const float *weight = n->weight, *bias = n->bias;
    for (int64_t i = 0, left = n->columns; left > 0; i += LANES, left -= LANES) {
        vec v = (load_up_to(x + i, left) - centre) * scale;
        if (weight)
            v *= load_up_to(weight + i, left);
        store_up_to(y + i, v + (bias ? load_up_to(bias + i, left) : splat(offset)), left);
    }
}

static void normalise_rows(const void *context, tg_span rows, void *scratch)
{
    (void)scratch;
    const tg_norm *n = context;
    const double count = (double)n->columns;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const float *x = n->x + row * n->columns;
        float *y = n->y + row * n->columns;
        if (n->kind == TG_LAYER_NORM || n->kind == TG_RMS_NORM) {
            const spread s = n->kind == TG_LAYER_NORM
                                 ? spread_of(x, n->columns)
                                 : (spread){0, moments_of(x, n->columns, 0).squares / count};
            rescale(n, y, x, (float)s.mean, 1 / sqrtf((float)s.variance + n->epsilon), 0);
            continue;
        }
        float largest = largest_of(x, n->columns);
        double total = ISA(exponentiate)(y, x, n->columns, largest);
        if (n->kind == TG_SOFTMAX)
            rescale(n, y, y, 0, (float)(1 / total), 0);
        else
            rescale(n, y, x, largest, 1, (float)-log(total));
    }
}

/* A softmax of each of up to BAND columns, whose elements are n->inner apart. */
static void normalise_band(const tg_norm *n, float *y, const float *x, int64_t width)
{
    vec largest[BAND / LANES], totals[BAND / LANES];
    const int64_t end = n->columns * n->inner, vectors = tg_divide_up(width, LANES);
    const bool is_log = n->kind == TG_LOG_SOFTMAX;
#define EACH_VECTOR                                   \
    for (int64_t row = 0; row < end; row += n->inner) \
        for (int64_t v = 0, at = row, left = width; left > 0; v++, at += LANES, left -= LANES)
    for (int64_t v = 0; v < vectors; v++)
        largest[v] = splat(-INFINITY), totals[v] = splat(0);
    EACH_VECTOR
    {
        largest[v] = larger(load_up_to(x + at, left), largest[v]);
    }
    EACH_VECTOR
    {
        const vec power = exp_of_negative(load_up_to(x + at, left) - largest[v]);
        totals[v] += power;
        if (!is_log)
            store_up_to(y + at, power, left);
    }
    for (int64_t v = 0; v < vectors; v++)
        totals[v] = is_log ? logarithm(totals[v]) : 1 / totals[v];
    EACH_VECTOR
    {
        const vec own = load_up_to((is_log ? x : y) + at, left);
        store_up_to(y + at, is_log ? own - largest[v] - totals[v] : own * totals[v], left);
    }
}

static void normalise_columns(const void *context, tg_span span, void *scratch)
{
    (void)scratch;
    const tg_norm *n = context;
    const int64_t bands = tg_divide_up(n->inner, BAND);
    for (int64_t i = span.begin; i < span.end; i++) {
        const int64_t column = i % bands * BAND, at = i / bands * n->columns * n->inner + column;
        normalise_band(n, n->y + at, n->x + at, tg_smaller(BAND, n->inner - column));
    }
}

void ISA(norm)(tg_run *run, const tg_norm *n)
{
    const double elements =
        (double)n->rows * (double)n->columns * (double)(n->is_across ? n->inner : 1);
    tg_run_tally(run, NULL, 0, 2 * elements * sizeof(float));
    if (n->is_across)
        tg_run_spans(run, normalise_columns, n, n->rows * tg_divide_up(n->inner, BAND),
                     elements * COST_OF_EXP, 0);
    else if (n->columns)
        tg_run_spans(run, normalise_rows, n, n->rows, elements * COST_OF_EXP, 0);
}

/* Normalisation and softmax, along the last axis. */
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/vector/elementary.h"
#include "runtime/kernels/vector/sums.h"

enum { COST_OF_EXP = 32 };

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

/* The second pass takes out the rounding of the first, which would show where a row is nearly
 * constant. */
static float mean_of(const float *x, int64_t count)
{
    float estimate = (float)(moment(x, count, 0, false) / (double)count);
    return estimate + (float)(moment(x, count, estimate, false) / (double)count);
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
            float mean = n->kind == TG_RMS_NORM ? 0 : mean_of(x, n->columns);
            float variance = (float)(moment(x, n->columns, mean, true) / count);
            rescale(n, y, x, mean, 1 / sqrtf(variance + n->epsilon), 0);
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

void ISA(norm)(tg_run *run, const tg_norm *n)
{
    double elements = (double)n->rows * (double)n->columns;
    tg_run_tally(run, NULL, 0, 2 * elements * sizeof(float));
    if (n->columns)
        tg_run_spans(run, normalise_rows, n, n->rows, elements * COST_OF_EXP, 0);
}

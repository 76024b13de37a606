/* The sum, the mean and the variance of a long row. */
#ifndef TG_RUNTIME_KERNELS_VECTOR_SUMS_H
#define TG_RUNTIME_KERNELS_VECTOR_SUMS_H

#include "runtime/kernels/kernels.h"

/* Sums move to double precision after this many elements, so long rows lose no accuracy. */
enum { BLOCK = 512 };

/* Of x - centre. */
typedef struct {
    double sum, squares;
} moments;

INLINE moments moments_of(const float *x, int64_t count, float centre)
{
    enum { STREAMS = 4, STEP = STREAMS * LANES };
    moments total = {0};
    for (int64_t first = 0; first < count; first += BLOCK) {
        const int64_t end = tg_smaller(first + BLOCK, count);
        vec sums[STREAMS] = {0}, squares[STREAMS] = {0};
        for (int64_t i = first; i < end; i += STEP) {
            UNROLLED
            for (int64_t v = 0; v < STREAMS; v++) {
                if (i + v * LANES >= end)
                    break;
                vec offset = load_or(x + i + v * LANES, end - i - v * LANES, centre) - centre;
                sums[v] += offset;
                squares[v] = multiply_add(offset, offset, squares[v]);
            }
        }
        total.sum += sum_of_lanes(sums[0] + sums[1] + (sums[2] + sums[3]));
        total.squares += sum_of_lanes(squares[0] + squares[1] + (squares[2] + squares[3]));
    }
    return total;
}

typedef struct {
    double mean, variance;
} spread;

/* From the moments about an estimate of the mean. They take out its rounding, which would show
 * where the elements are nearly equal. */
INLINE spread spread_from(float estimate, moments m, int64_t count)
{
    const double error = m.sum / (double)count,
                 variance = m.squares / (double)count - error * error;
    return (spread){estimate + error, variance < 0 ? 0 : variance};
}

INLINE spread spread_of(const float *x, int64_t count)
{
    const float estimate = (float)(moments_of(x, count, 0).sum / (double)count);
    return spread_from(estimate, moments_of(x, count, estimate), count);
}

#endif

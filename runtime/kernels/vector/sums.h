/* The sum of a long row. */
#ifndef TG_RUNTIME_KERNELS_VECTOR_SUMS_H
#define TG_RUNTIME_KERNELS_VECTOR_SUMS_H

#include "runtime/kernels/kernels.h"

/* Sums move to double precision after this many elements, so long rows lose no accuracy. */
enum { BLOCK = 512 };

/* The sum of x - centre, or of its squares. */
INLINE double moment(const float *x, int64_t count, float centre, bool squared)
{
    double total = 0;
    for (int64_t first = 0; first < count; first += BLOCK) {
        int64_t end = tg_smaller(first + BLOCK, count);
        vec sums[2] = {{0}, {0}};
        for (int64_t i = first; i < end; i += (int64_t)2 * LANES) {
            UNROLLED
            for (int64_t v = 0; v < 2; v++) {
                if (i + v * LANES >= end)
                    break;
                vec offset = load_or(x + i + v * LANES, end - i - v * LANES, centre) - centre;
                sums[v] = squared ? multiply_add(offset, offset, sums[v]) : sums[v] + offset;
            }
        }
        total += sum_of_lanes(sums[0] + sums[1]);
    }
    return total;
}

#endif

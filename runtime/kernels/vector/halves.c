/* The routines that convert strips to and from 16 bits. */
#include "runtime/kernels/vector/halves.h"

#include "runtime/kernels/kernels.h"

#define CONVERSIONS(format)                                                    \
    void ISA(from_##format)(int64_t n, float *y, const uint16_t *x)            \
    {                                                                          \
        int64_t i = 0;                                                         \
        for (; i + LANES <= n; i += LANES)                                     \
            store(y + i, from_##format(load_halves(x + i, LANES)));            \
        if (i < n)                                                             \
            store_few(y + i, from_##format(load_halves(x + i, n - i)), n - i); \
    }                                                                          \
    void ISA(to_##format)(int64_t n, uint16_t * y, const float *x)             \
    {                                                                          \
        for (int64_t i = 0; i < n; i += LANES)                                 \
            store_halves(y + i, to_##format(load_up_to(x + i, n - i)), n - i); \
    }

CONVERSIONS(float16)
CONVERSIONS(bfloat16)

/* The order in which reals are sorted. */
#ifndef TG_RUNTIME_KERNELS_REALS_KEYS_H
#define TG_RUNTIME_KERNELS_REALS_KEYS_H

#include "runtime/kernels/vector/lanes.h"

/* Integers that compare as the reals are to: -0 equals 0, and NaN is the largest. */
INLINE ivec sorting_key(vec x)
{
    const ivec magnitude = (ivec)absolute(x), is_negative = (ivec)x < 0;
    return (ivec)choose(is_nan(x), (vec)(magnitude | MAGNITUDE_BITS),
                        (vec)((magnitude ^ is_negative) - is_negative));
}

#endif

/* Makes lines of bytes from those of TG_NIBBLE_WEIGHTS. */
#ifndef TG_RUNTIME_KERNELS_PRODUCTS_DOTS_NIBBLES_H
#define TG_RUNTIME_KERNELS_PRODUCTS_DOTS_NIBBLES_H

#include "runtime/kernels/vector/bytes.h"
#include "tables/formats.h"

enum { LINES_IN_GROUP = TG_NIBBLE_GROUP / 8 };

/* For a vector of columns in one group: a weight is nibble * size - offset. */
typedef struct {
    pairs_of_bytes sizes;
    bvec offsets;
} multipliers;

INLINE multipliers multipliers_at(const int8_t *from)
{
    const ivec bytes = widened_bytes(from, LANES), is_negative = bytes > INT8_MAX;
    const ivec sizes = ((bytes ^ is_negative) - is_negative) & UINT8_MAX,
               twice = sizes | sizes << 16;
    const ivec offsets = (twice << 3) - (twice & is_negative);
    return (multipliers){(pairs_of_bytes)twice, (bvec)(offsets | offsets << 8)};
}

/* No product passes a byte, so two are taken at once. */
INLINE uvec weights_in(uvec nibbles, int half, multipliers m)
{
    return (uvec)((bvec)((pairs_of_bytes)(nibbles >> 4 * half & 0x0f0f0f0f) * m.sizes) - m.offsets);
}

#endif

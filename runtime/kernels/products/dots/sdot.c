/* Arm's dot product of bytes, both of which are signed. */
#include "runtime/kernels/vector/lanes.h"

enum { ROWS = 6, PANELS = 1, TAKES_SIGNED = 1 };

#ifndef TG_MODELLED /* the tests bring their own instruction */
#define sdot(sums, x, w) ((uvec)vdotq_s32((int32x4_t)(sums), (int8x16_t)(x), (int8x16_t)(w)))
#endif

INLINE uvec dot(uvec sums, uvec x, uvec w)
{
    return sdot(sums, x ^ 0x80808080, w);
}

#include "runtime/kernels/products/dots/tile.h"

const tg_dot_engine tg_sdot_dots = {"sdot", ROWS, false, multiply};

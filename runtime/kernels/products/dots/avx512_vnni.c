/* AVX-512's dot product of bytes. */
#include "runtime/kernels/vector/lanes.h"

enum { ROWS = 6, PANELS = 4, TAKES_SIGNED = 0 };

#ifndef TG_MODELLED /* the tests bring their own instruction; gcc 12 copies the intrinsic's sums \
                     */
#define vpdpbusd(sums, x, w) __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(x), "v"(w))
#endif

INLINE uvec dot(uvec sums, uvec x, uvec w)
{
    vpdpbusd(sums, x, w);
    return sums;
}

#include "runtime/kernels/products/dots/tile.h"

const tg_dot_engine tg_avx512_vnni_dots = {"avx512 vnni", ROWS, false, multiply};

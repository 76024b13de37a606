/* The dot product of bytes on CPUs that have no AVX-512. */
#include "runtime/kernels/vector/lanes.h"

enum { ROWS = 6, PANELS = 1, TAKES_SIGNED = 0 };

#ifndef TG_MODELLED /* the tests bring their own instruction; gcc 12 copies the intrinsic's sums \
                     */
#define vpdpbusd(sums, x, w) __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(x), "x"(w))
#endif

INLINE uvec dot(uvec sums, uvec x, uvec w)
{
    vpdpbusd(sums, x, w);
    return sums;
}

#include "runtime/kernels/products/dots/tile.h"

const tg_dot_engine tg_avx_vnni_dots = {"avx vnni", ROWS, false, multiply};

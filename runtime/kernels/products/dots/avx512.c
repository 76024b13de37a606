/* AVX-512 without VNNI sums pairs of products in 16 bits, and pairs of those in 32. */
#include "runtime/kernels/vector/lanes.h"

enum { ROWS = 6, PANELS = 4, TAKES_SIGNED = 0 };

#ifndef TG_MODELLED /* the tests bring their own instructions */
#define vpmaddubsw(x, w) ((uvec)_mm512_maddubs_epi16((__m512i)(x), (__m512i)(w)))
#define vpmaddwd(a, b) ((uvec)_mm512_madd_epi16((__m512i)(a), (__m512i)(b)))
#endif

INLINE uvec dot(uvec sums, uvec x, uvec w)
{
    sums += vpmaddwd(vpmaddubsw(x, w), (uvec){0} + 0x10001);
    IN_REGISTER(sums);
    return sums;
}

#include "runtime/kernels/products/dots/tile.h"

const tg_dot_engine tg_avx512_dots = {"avx512", ROWS, true, multiply};

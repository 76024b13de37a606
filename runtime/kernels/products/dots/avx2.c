/* AVX2 without VNNI sums pairs of products in 16 bits, and pairs of those in 32. */
#include "runtime/kernels/vector/lanes.h"

enum { ROWS = 4, PANELS = 1, TAKES_SIGNED = 0 };

#ifndef TG_MODELLED /* the tests bring their own instructions */
#define vpmaddubsw(x, w) ((uvec)_mm256_maddubs_epi16((__m256i)(x), (__m256i)(w)))
#define vpmaddwd(a, b) ((uvec)_mm256_madd_epi16((__m256i)(a), (__m256i)(b)))
#endif

INLINE uvec dot(uvec sums, uvec x, uvec w)
{
    sums += vpmaddwd(vpmaddubsw(x, w), (uvec){0} + 0x10001);
    IN_REGISTER(sums);
    return sums;
}

#include "runtime/kernels/products/dots/tile.h"

const tg_dot_engine tg_avx2_dots = {"avx2", ROWS, true, multiply};

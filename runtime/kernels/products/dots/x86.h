/* The two ways in which x86 multiplies bytes, in vectors as wide as the file's flags allow. */
#ifndef TG_RUNTIME_KERNELS_PRODUCTS_DOTS_X86_H
#define TG_RUNTIME_KERNELS_PRODUCTS_DOTS_X86_H

#include "runtime/kernels/vector/lanes.h"

/* The tests bring their own instructions. With the intrinsic for VNNI, gcc 12 copies the sums. */
#if !defined(TG_MODELLED) && defined(__AVX512F__)
#define vpmaddubsw(x, w) ((uvec)_mm512_maddubs_epi16((__m512i)(x), (__m512i)(w)))
#define vpmaddwd(a, b) ((uvec)_mm512_madd_epi16((__m512i)(a), (__m512i)(b)))
#define vpdpbusd(sums, x, w) __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(x), "v"(w))
#elif !defined(TG_MODELLED)
#define vpmaddubsw(x, w) ((uvec)_mm256_maddubs_epi16((__m256i)(x), (__m256i)(w)))
#define vpmaddwd(a, b) ((uvec)_mm256_madd_epi16((__m256i)(a), (__m256i)(b)))
#define vpdpbusd(sums, x, w) __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(x), "x"(w))
#endif

/* Pairs of products are summed in 16 bits, and pairs of those in 32. */
INLINE uvec dot_in_pairs(uvec sums, uvec x, uvec w)
{
    sums += vpmaddwd(vpmaddubsw(x, w), (uvec){0} + 0x10001);
    IN_REGISTER(sums);
    return sums;
}

INLINE uvec dot_by_vnni(uvec sums, uvec x, uvec w)
{
    vpdpbusd(sums, x, w);
    return sums;
}

#endif

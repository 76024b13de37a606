/* Between floats and bytes. */
#ifndef TG_RUNTIME_KERNELS_VECTOR_BYTES_H
#define TG_RUNTIME_KERNELS_VECTOR_BYTES_H

#include "runtime/kernels/vector/vector.h"

typedef uint8_t bvec __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t pairs_of_bytes __attribute__((vector_size(VECTOR_BYTES)));

/* A byte to each lane, of the `left` that remain. */
INLINE ivec widened_bytes(const void *from, int64_t left)
{
    uint8_t few __attribute__((vector_size(LANES))) = {0};
    if (__builtin_expect(left < LANES, 0))
        from = memcpy(&few, from, left & (LANES - 1));
#if defined(__AVX512F__)
    return (ivec)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
#elif defined(X86)
    return (ivec)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
#else
    memmove(&few, from, sizeof few);
    return __builtin_convertvector(few, ivec);
#endif
}

INLINE vec as_floats(ivec whole)
{
    return __builtin_convertvector(whole, vec);
}

/* Of four vectors that are from 0 to 255. Halves go to the even side. */
INLINE bvec rounded_to_bytes(const vec x[4])
{
#if defined(__AVX512F__)
#define WORDS(a, b) _mm512_packs_epi32(_mm512_cvtps_epi32(a), _mm512_cvtps_epi32(b))
    return (bvec)permuted((vec)_mm512_packus_epi16(WORDS(x[0], x[1]), WORDS(x[2], x[3])),
                          (ivec){0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15});
#elif defined(X86)
#define WORDS(a, b) _mm256_packs_epi32(_mm256_cvtps_epi32(a), _mm256_cvtps_epi32(b))
    return (bvec)permuted((vec)_mm256_packus_epi16(WORDS(x[0], x[1]), WORDS(x[2], x[3])),
                          (ivec){0, 4, 1, 5, 2, 6, 3, 7});
#else
    bvec bytes = {0};
    UNROLLED
    for (int64_t i = 0; i < 4; i++) /* the addition leaves the whole number in the lowest bits */
        store_bytes((uint8_t *)&bytes + i * LANES, (ivec)(x[i] + 0x1p23f), LANES);
    return bytes;
#endif
}

INLINE void store_all_bytes(uint8_t *to, bvec bytes, int64_t left)
{
    if (__builtin_expect(left >= VECTOR_BYTES, 1))
        memcpy(to, &bytes, VECTOR_BYTES);
    else
        memcpy(to, &bytes, left);
}

INLINE bvec larger_bytes(bvec a, bvec b)
{
    const bvec is_larger = (bvec)(a > b);
    return (is_larger & a) | (~is_larger & b);
}

#endif

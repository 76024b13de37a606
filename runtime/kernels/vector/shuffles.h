/* Moving lanes. Only float32 has instructions spelled out for that. */
#ifndef TG_RUNTIME_KERNELS_VECTOR_SHUFFLES_H
#define TG_RUNTIME_KERNELS_VECTOR_SHUFFLES_H

#include "runtime/kernels/vector/lanes.h"

/* The lanes of two vectors in turn, from their first halves or their second. */
INLINE vec interleaved(vec a, vec b, int half)
{
#if defined(__AVX512F__) && !defined(TG_DOUBLES)
    const ivec order = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    return _mm512_permutex2var_ps(a, (__m512i)(order + 8 * half), b);
#elif defined(X86) && !defined(TG_DOUBLES)
    __m256 low = _mm256_unpacklo_ps(a, b), high = _mm256_unpackhi_ps(a, b);
    return half ? _mm256_permute2f128_ps(low, high, 0x31) : _mm256_permute2f128_ps(low, high, 0x20);
#elif defined(__aarch64__) && !defined(TG_WIDE) && !defined(TG_DOUBLES)
    return (vec)(half ? vzip2q_f32(a, b) : vzip1q_f32(a, b));
#else
    real both[LANES];
    UNROLLED
    for (int i = 0; i < LANES; i++)
        both[i] = (i % 2 ? b : a)[(half * LANES + i) / 2];
    return load(both);
#endif
}

/* Every other lane of `a`, and then of `b`. */
INLINE vec even_lanes(vec a, vec b)
{
#ifdef __clang__
    vec evens;
    UNROLLED
    for (int i = 0; i < LANES; i++)
        evens[i] = (2 * i < LANES ? a : b)[2 * i % LANES];
    return evens;
#else
    return __builtin_shuffle(a, b, 2 * lane_numbers());
#endif
}

/* Lane i of the result is lane order[i] of `v`. */
INLINE vec permuted(vec v, ivec order)
{
#if defined(__AVX512F__) && !defined(TG_DOUBLES)
    return _mm512_permutexvar_ps((__m512i)order, v);
#elif defined(X86) && !defined(TG_DOUBLES)
    return _mm256_permutevar8x32_ps(v, (__m256i)order);
#elif defined(__aarch64__) && !defined(TG_WIDE) && !defined(TG_DOUBLES)
    return (vec)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)(order * 0x04040404 + 0x03020100));
#else
    real lanes[LANES], moved[LANES];
    store(lanes, v);
    UNROLLED
    for (int i = 0; i < LANES; i++)
        moved[i] = lanes[order[i]];
    return load(moved);
#endif
}

/* Of LANES vectors. */
INLINE void transpose(const vec *from, vec *to)
{
    vec rows[2][LANES];
    int turn = 0;
    UNROLLED
    for (int i = 0; i < LANES; i++)
        rows[0][i] = from[i];
    UNROLLED
    for (int width = 1; width < LANES; width *= 2, turn = !turn) {
        UNROLLED
        for (int i = 0; i < LANES; i++)
            rows[!turn][i] = interleaved(rows[turn][i / 2], rows[turn][i / 2 + LANES / 2], i % 2);
    }
    UNROLLED
    for (int i = 0; i < LANES; i++)
        to[i] = rows[turn][i];
}

#endif

/* Between float32 and the two formats of 16 bits. Narrowing rounds to the nearest, and halves to
 * the even side. */
#ifndef TG_RUNTIME_KERNELS_VECTOR_HALVES_H
#define TG_RUNTIME_KERNELS_VECTOR_HALVES_H

#include "runtime/kernels/vector/vector.h"

typedef uint16_t half_lanes __attribute__((vector_size(LANES * sizeof(uint16_t))));

INLINE half_lanes load_halves(const uint16_t *from, int64_t left)
{
    half_lanes halves = {0};
    if (__builtin_expect(left >= LANES, 1))
        memcpy(&halves, from, sizeof halves);
    else
        memcpy(&halves, from, left * sizeof *from);
    return halves;
}

INLINE void store_halves(uint16_t *to, half_lanes halves, int64_t left)
{
    if (__builtin_expect(left >= LANES, 1))
        memcpy(to, &halves, sizeof halves);
    else
        memcpy(to, &halves, left * sizeof *to);
}

INLINE half_lanes low_halves(uvec patterns)
{
    return __builtin_convertvector(patterns, half_lanes);
}

INLINE uvec choose_bits(ivec mask, uvec yes, uvec no)
{
    return (uvec)choose(mask, (vec)yes, (vec)no);
}

#if defined(__AVX512F__)
#define NARROWED _mm512_cvtps_ph
#define from_float16(halves) ((vec)_mm512_cvtph_ps((__m256i)(halves)))
#define from_bfloat16(halves) ((vec)((uvec)_mm512_cvtepu16_epi32((__m256i)(halves)) << 16))
#elif defined(__AVX2__) && !defined(TG_WIDE)
#define NARROWED _mm256_cvtps_ph
#define from_float16(halves) ((vec)_mm256_cvtph_ps((__m128i)(halves)))
#define from_bfloat16(halves) ((vec)((uvec)_mm256_cvtepu16_epi32((__m128i)(halves)) << 16))
#elif defined(__aarch64__) && !defined(TG_WIDE)
#define from_float16(halves) ((vec)vcvt_f32_f16((float16x4_t)(halves)))
#define from_bfloat16(halves) ((vec)vshll_n_u16((uint16x4_t)(halves), 16))
#else
INLINE vec from_float16(half_lanes halves)
{
    const uint32_t rebias = (127 - 15) << 23;
    uvec bits = __builtin_convertvector(halves, uvec), normal = ((bits & 0x7fff) << 13) + rebias;
    ivec exponent = (ivec)bits & 0x7c00;
    vec subnormal = (vec)(normal + (1 << 23)) - 0x1p-14f;
    normal += (uvec)(exponent == 0x7c00) & rebias;
    return (vec)(choose_bits(exponent == 0, (uvec)subnormal, normal) | (bits & 0x8000) << 16);
}

INLINE vec from_bfloat16(half_lanes halves)
{
    return (vec)(__builtin_convertvector(halves, uvec) << 16);
}
#endif

INLINE half_lanes to_float16(vec x)
{
#ifdef NARROWED
    x = choose(is_nan(x), signed_as(splat(NAN), x), x);
    return (half_lanes)NARROWED(x, _MM_FROUND_TO_NEAREST_INT);
#else
    /* Adding 0.5 leaves a subnormal's pattern, rounded, in the low bits. */
    vec size = smaller(splat(0x1p16f), absolute(x));
    uvec bits = (uvec)size, subnormal = (uvec)(size + 0.5f) - (uvec)splat(0.5f);
    uvec normal = (bits - ((127 - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    uvec magnitude = choose_bits(size < 0x1p-14f, subnormal, normal);
    return low_halves(choose_bits(is_nan(x), (uvec){0} + 0x7e00, magnitude) |
                      ((uvec)x >> 16 & 0x8000));
#endif
}

INLINE half_lanes to_bfloat16(vec x)
{
    uvec bits = (uvec)x;
    return low_halves(
        choose_bits(is_nan(x), (uvec){0} + 0x7fc0, (bits + 0x7fff + (bits >> 16 & 1)) >> 16));
}

#endif

/* The vector layer. Each kernel is written once over it, and compiled once per instruction set,
 * with TG_ISA naming the set. Operators come from the compiler's vector extension; only what that
 * cannot express is spelled out per set. */
#ifndef TG_RUNTIME_KERNELS_VECTOR_VECTOR_H
#define TG_RUNTIME_KERNELS_VECTOR_VECTOR_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

/* Builds that only test would take minutes to compile the unrolled loops. */
#if defined(TG_SANITIZED) || defined(TG_WIDE)
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

/* Hides the value of an address that steps through an unrolled loop. Otherwise gcc computes each
 * step beforehand, and keeps them all on the stack. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

/* The tests set TG_WIDE to run AVX-512's shapes on any CPU. */
#if defined(__AVX512F__) || defined(TG_WIDE)
enum { LANES = 16, REGISTERS = 32 };
#elif defined(__AVX2__)
enum { LANES = 8, REGISTERS = 16 };
#elif defined(__aarch64__)
enum { LANES = 4, REGISTERS = 32 };
#else
enum { LANES = 4, REGISTERS = 16 };
#endif

typedef float vec __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t ivec __attribute__((vector_size(LANES * sizeof(float))));
typedef uint32_t uvec __attribute__((vector_size(LANES * sizeof(float))));

INLINE vec splat(float value)
{
    return value - (vec){0};
}

INLINE vec load(const float *from)
{
    vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void store(float *to, vec v)
{
    memcpy(to, &v, sizeof v);
}

/* `mask` is the result of a comparison. */
INLINE vec choose(ivec mask, vec yes, vec no)
{
    return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
}

/* Set in the first `count` lanes. */
INLINE ivec first_lanes(int64_t count)
{
    static const int32_t order[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    ivec lanes;
    memcpy(&lanes, order, sizeof lanes);
    return lanes < (int32_t)count;
}

/* For each set: a * b + c; the larger and the smaller, which give `b` if either is NaN; the square
 * root; access to fewer than LANES elements, which touches no others and reads them as 0; and the
 * lanes of two vectors in turn, from their first halves or their second. */
#if defined(__AVX512F__)
#include <immintrin.h>
#define multiply_add(a, b, c) ((vec)_mm512_fmadd_ps(a, b, c))
#define larger(a, b) ((vec)_mm512_max_ps(a, b))
#define smaller(a, b) ((vec)_mm512_min_ps(a, b))
#define square_root(a) ((vec)_mm512_sqrt_ps(a))
#define load_few(from, count) ((vec)_mm512_maskz_loadu_ps((__mmask16)((1U << (count)) - 1), from))
#define store_few(to, v, count) _mm512_mask_storeu_ps(to, (__mmask16)((1U << (count)) - 1), v)
INLINE vec interleaved(vec a, vec b, int half)
{
    const ivec order = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    return _mm512_permutex2var_ps(a, (__m512i)(order + 8 * half), b);
}
#elif defined(__AVX2__) && !defined(TG_WIDE)
#include <immintrin.h>
#define multiply_add(a, b, c) ((vec)_mm256_fmadd_ps(a, b, c))
#define larger(a, b) ((vec)_mm256_max_ps(a, b))
#define smaller(a, b) ((vec)_mm256_min_ps(a, b))
#define square_root(a) ((vec)_mm256_sqrt_ps(a))
#define load_few(from, count) ((vec)_mm256_maskload_ps(from, (__m256i)first_lanes(count)))
#define store_few(to, v, count) _mm256_maskstore_ps(to, (__m256i)first_lanes(count), v)
INLINE vec interleaved(vec a, vec b, int half)
{
    __m256 low = _mm256_unpacklo_ps(a, b), high = _mm256_unpackhi_ps(a, b);
    return half ? _mm256_permute2f128_ps(low, high, 0x31) : _mm256_permute2f128_ps(low, high, 0x20);
}
#else
#if defined(__aarch64__)
#include <arm_neon.h>
#define multiply_add(a, b, c) ((vec)vfmaq_f32(c, a, b))
#define square_root(a) ((vec)vsqrtq_f32(a))
#define interleaved(a, b, half) ((vec)((half) ? vzip2q_f32(a, b) : vzip1q_f32(a, b)))
#else
INLINE vec interleaved(vec a, vec b, int half)
{
    float both[LANES];
    UNROLLED
    for (int i = 0; i < LANES; i++)
        both[i] = (i % 2 ? b : a)[(half * LANES + i) / 2];
    return load(both);
}

INLINE vec multiply_add(vec a, vec b, vec c)
{
    return a * b + c;
}

INLINE vec square_root(vec a)
{
    for (int i = 0; i < LANES; i++)
        a[i] = sqrtf(a[i]);
    return a;
}
#endif

INLINE vec larger(vec a, vec b)
{
    return choose(a > b, a, b);
}

INLINE vec smaller(vec a, vec b)
{
    return choose(a < b, a, b);
}

static inline vec load_few(const float *from, int64_t count)
{
    vec v = {0};
    for (int i = 0; i < LANES && i < count; i++)
        v[i] = from[i];
    return v;
}

static inline void store_few(float *to, vec v, int64_t count)
{
    for (int i = 0; i < LANES && i < count; i++)
        to[i] = v[i];
}
#endif

/* Of the `left` elements that remain, as many as a vector holds. `left` is positive. */
INLINE vec load_up_to(const float *from, int64_t left)
{
    return __builtin_expect(left >= LANES, 1) ? load(from) : load_few(from, left);
}

INLINE void store_up_to(float *to, vec v, int64_t left)
{
    if (__builtin_expect(left >= LANES, 1))
        store(to, v);
    else
        store_few(to, v, left);
}

/* The same, with `filler` in the lanes that are left over. */
INLINE vec load_or(const float *from, int64_t left, float filler)
{
    if (__builtin_expect(left >= LANES, 1))
        return load(from);
    return choose(first_lanes(left), load_few(from, left), splat(filler));
}

/* The same for the bytes that fill a vector, and for one byte from each lane. */
INLINE vec load_bytes(const void *from, int64_t left)
{
    vec v = {0};
    if (__builtin_expect(left >= (int64_t)sizeof v, 1))
        return load(from);
    memcpy(&v, from, left);
    return v;
}

INLINE void store_bytes(uint8_t *to, ivec v, int64_t left)
{
    typedef uint8_t bytes __attribute__((vector_size(LANES)));
    bytes narrow = __builtin_convertvector(v, bytes);
    if (__builtin_expect(left >= LANES, 1))
        memcpy(to, &narrow, LANES);
    else
        memcpy(to, &narrow, left);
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

INLINE ivec is_nan(vec x)
{
    return ((ivec)x & INT32_MAX) > 0x7f800000;
}

/* As PyTorch has them: NaN if either is. */
INLINE vec maximum(vec a, vec b)
{
    return choose(is_nan(a), a, larger(a, b));
}

INLINE vec minimum(vec a, vec b)
{
    return choose(is_nan(a), a, smaller(a, b));
}

/* NaN stays NaN. */
INLINE vec clamped(vec x, float min, float max)
{
    return smaller(splat(max), larger(splat(min), x));
}

INLINE vec absolute(vec x)
{
    return (vec)((ivec)x & INT32_MAX);
}

/* `magnitude`, which is not negative, with the sign of `x` */
INLINE vec signed_as(vec magnitude, vec x)
{
    return (vec)((ivec)magnitude | ((ivec)x & INT32_MIN));
}

/* Halves go to the even side. From 2^23 on, every float is whole. */
INLINE vec nearest_whole(vec x)
{
    vec magnitude = absolute(x);
    return choose(magnitude < 0x1p23f, signed_as(magnitude + 0x1p23f - 0x1p23f, x), x);
}

INLINE float sum_of_lanes(vec v)
{
    UNROLLED
    for (int width = LANES / 2; width; width /= 2) {
        UNROLLED
        for (int i = 0; i < width; i++)
            v[i] += v[i + width];
    }
    return v[0];
}

/* Does not see NaN. */
INLINE float largest_lane(vec v)
{
    float largest = -INFINITY;
    UNROLLED
    for (int i = 0; i < LANES; i++)
        largest = v[i] > largest ? v[i] : largest;
    return largest;
}

#endif

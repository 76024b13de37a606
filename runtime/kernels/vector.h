/* The vector layer. Each kernel is written once over it, and compiled once per instruction set,
 * with TG_ISA naming the set. Operators come from the compiler's vector extension; only what that
 * cannot express is spelled out per set. */
#ifndef TG_KERNELS_VECTOR_H
#define TG_KERNELS_VECTOR_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

/* The tests set TG_WIDE to run AVX-512's shapes on any CPU. */
#if defined(__AVX512F__) || defined(TG_WIDE)
enum { LANES = 16, REGISTERS = 32 };
#elif defined(__AVX2__)
enum { LANES = 8, REGISTERS = 16 };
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
 * root; and access to fewer than LANES elements, which touches no others and reads them as 0. */
#if defined(__AVX512F__)
#include <immintrin.h>
#define multiply_add(a, b, c) ((vec)_mm512_fmadd_ps(a, b, c))
#define larger(a, b) ((vec)_mm512_max_ps(a, b))
#define smaller(a, b) ((vec)_mm512_min_ps(a, b))
#define square_root(a) ((vec)_mm512_sqrt_ps(a))
#define load_few(from, count) ((vec)_mm512_maskz_loadu_ps((__mmask16)((1U << (count)) - 1), from))
#define store_few(to, v, count) _mm512_mask_storeu_ps(to, (__mmask16)((1U << (count)) - 1), v)
#elif defined(__AVX2__) && !defined(TG_WIDE)
#include <immintrin.h>
#define multiply_add(a, b, c) ((vec)_mm256_fmadd_ps(a, b, c))
#define larger(a, b) ((vec)_mm256_max_ps(a, b))
#define smaller(a, b) ((vec)_mm256_min_ps(a, b))
#define square_root(a) ((vec)_mm256_sqrt_ps(a))
#define load_few(from, count) ((vec)_mm256_maskload_ps(from, (__m256i)first_lanes(count)))
#define store_few(to, v, count) _mm256_maskstore_ps(to, (__m256i)first_lanes(count), v)
#else
INLINE vec multiply_add(vec a, vec b, vec c)
{
    return a * b + c;
}

INLINE vec larger(vec a, vec b)
{
    return choose(a > b, a, b);
}

INLINE vec smaller(vec a, vec b)
{
    return choose(a < b, a, b);
}

INLINE vec square_root(vec a)
{
    for (int i = 0; i < LANES; i++)
        a[i] = sqrtf(a[i]);
    return a;
}

static inline vec load_few(const float *from, int64_t count)
{
    vec v = {0};
    for (int i = 0; i < count; i++)
        v[i] = from[i];
    return v;
}

static inline void store_few(float *to, vec v, int64_t count)
{
    for (int i = 0; i < count; i++)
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

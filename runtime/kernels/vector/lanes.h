/* The vector layer. Each kernel is written once over it, and compiled once per instruction set,
 * with TG_ISA naming the set. Those in reals/ are compiled once more with TG_DOUBLES. Operators
 * come from the compiler's vector extension; only what that cannot express is spelled out per set.
 */
#ifndef TG_RUNTIME_KERNELS_VECTOR_LANES_H
#define TG_RUNTIME_KERNELS_VECTOR_LANES_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

/* Builds that only test would take minutes to compile the unrolled loops. */
#if defined(TG_SANITIZED) || defined(TG_WIDE)
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 32")
#endif

/* Hides the value of an address that steps through an unrolled loop. Otherwise gcc computes each
 * step beforehand, and keeps them all on the stack. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

/* The same for a vector, whose additions gcc would otherwise put off until it has no registers. */
#if defined(__AVX2__) && !defined(TG_WIDE)
#define IN_REGISTER(variable) __asm__("" : "+v"(variable))
#else
#define IN_REGISTER(variable)
#endif

#ifdef TG_DOUBLES
typedef double real;
typedef int64_t lane_integer;
typedef uint64_t lane_bits;
#define BY_TYPE(of_floats, of_doubles) of_doubles
#else
typedef float real;
typedef int32_t lane_integer;
typedef uint32_t lane_bits;
#define BY_TYPE(of_floats, of_doubles) of_floats
#endif
enum { FRACTION_BITS = BY_TYPE(23, 52), EXPONENT_BIAS = BY_TYPE(127, 1023) };
#define MAGNITUDE_BITS BY_TYPE(INT32_MAX, INT64_MAX)

/* The tests set TG_WIDE to run AVX-512's shapes on any CPU. */
#if defined(__AVX512F__) || defined(TG_WIDE)
enum { VECTOR_BYTES = 64, REGISTERS = 32 };
#elif defined(__AVX2__)
enum { VECTOR_BYTES = 32, REGISTERS = 16 };
#elif defined(__aarch64__)
enum { VECTOR_BYTES = 16, REGISTERS = 32 };
#else
enum { VECTOR_BYTES = 16, REGISTERS = 16 };
#endif
enum { LANES = VECTOR_BYTES / sizeof(real) };

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef lane_integer ivec __attribute__((vector_size(VECTOR_BYTES)));
typedef lane_bits uvec __attribute__((vector_size(VECTOR_BYTES)));

INLINE vec splat(real value)
{
    return value - (vec){0};
}

INLINE vec load(const real *from)
{
    vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void store(real *to, vec v)
{
    memcpy(to, &v, sizeof v);
}

/* `mask` is the result of a comparison. */
INLINE vec choose(ivec mask, vec yes, vec no)
{
    return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
}

/* 0, 1, 2, ... */
INLINE ivec lane_numbers(void)
{
    static const lane_integer order[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    ivec lanes;
    memcpy(&lanes, order, sizeof lanes);
    return lanes;
}

/* Set in the first `count` lanes. */
INLINE ivec first_lanes(int64_t count)
{
    return lane_numbers() < (lane_integer)count;
}

/* For each set: a * b + c; the larger and the smaller, which give `b` if either is NaN; the square
 * root; whether any lane of a mask is set; and access to fewer than LANES elements, which touches
 * no others and reads them as 0. */
#if defined(__AVX512F__)
#include <immintrin.h>
#define X86(name) BY_TYPE(_mm512_##name##_ps, _mm512_##name##_pd)
#define any_lane(mask) (_mm512_test_epi32_mask((__m512i)(mask), (__m512i)(mask)) != 0)
#define load_few(from, count) ((vec)X86(maskz_loadu)((1U << (count)) - 1, from))
#define store_few(to, v, count) X86(mask_storeu)(to, (1U << (count)) - 1, v)
#define rounded_by(x, mode) ((vec)X86(roundscale)(x, (mode) | _MM_FROUND_NO_EXC))
#elif defined(__AVX2__) && !defined(TG_WIDE)
#include <immintrin.h>
#define X86(name) BY_TYPE(_mm256_##name##_ps, _mm256_##name##_pd)
#define any_lane(mask) (!_mm256_testz_si256((__m256i)(mask), (__m256i)(mask)))
#define load_few(from, count) ((vec)X86(maskload)(from, (__m256i)first_lanes(count)))
#define rounded_by(x, mode) ((vec)X86(round)(x, (mode) | _MM_FROUND_NO_EXC))

/* On AMD's CPUs a masked store takes as long as a dozen others. */
INLINE void store_few(real *to, vec v, int64_t count)
{
    const int64_t words = count * BY_TYPE(1, 2);
    float *next = (float *)to;
    __m128 rest = _mm256_castps256_ps128((__m256)v);
    if (words & 4) {
        _mm_storeu_ps(next, rest);
        rest = _mm256_extractf128_ps((__m256)v, 1), next += 4;
    }
    if (words & 2) {
        _mm_storel_epi64((void *)next, (__m128i)rest);
        rest = _mm_movehl_ps(rest, rest), next += 2;
    }
    if (words & 1)
        _mm_store_ss(next, rest);
}
#endif

#ifdef X86
#define multiply_add(a, b, c) ((vec)X86(fmadd)(a, b, c))
#define larger(a, b) ((vec)X86(max)(a, b))
#define smaller(a, b) ((vec)X86(min)(a, b))
#define square_root(a) ((vec)X86(sqrt)(a))
#else
#if defined(__aarch64__) && !defined(TG_WIDE)
#include <arm_neon.h>
#define multiply_add(a, b, c) ((vec)BY_TYPE(vfmaq_f32, vfmaq_f64)(c, a, b))
#define square_root(a) ((vec)BY_TYPE(vsqrtq_f32, vsqrtq_f64)(a))
#else
INLINE vec multiply_add(vec a, vec b, vec c)
{
    return a * b + c;
}

INLINE vec square_root(vec a)
{
    for (int i = 0; i < LANES; i++)
        a[i] = BY_TYPE(sqrtf, sqrt)(a[i]);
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

INLINE bool any_lane(ivec mask)
{
    lane_integer any = 0;
    for (int i = 0; i < LANES; i++)
        any |= mask[i];
    return any;
}

static inline vec load_few(const real *from, int64_t count)
{
    vec v = {0};
    for (int i = 0; i < LANES && i < count; i++)
        v[i] = from[i];
    return v;
}

static inline void store_few(real *to, vec v, int64_t count)
{
    for (int i = 0; i < LANES && i < count; i++)
        to[i] = v[i];
}
#endif

/* Of the `left` elements that remain, as many as a vector holds. `left` is positive. */
INLINE vec load_up_to(const real *from, int64_t left)
{
    return __builtin_expect(left >= LANES, 1) ? load(from) : load_few(from, left);
}

INLINE void store_up_to(real *to, vec v, int64_t left)
{
    if (__builtin_expect(left >= LANES, 1))
        store(to, v);
    else
        store_few(to, v, left);
}

/* The same, with `filler` in the lanes that are left over. */
INLINE vec load_or(const real *from, int64_t left, real filler)
{
    if (__builtin_expect(left >= LANES, 1))
        return load(from);
    return choose(first_lanes(left), load_few(from, left), splat(filler));
}

INLINE vec absolute(vec x)
{
    return (vec)((ivec)x & MAGNITUDE_BITS);
}

INLINE ivec is_nan(vec x)
{
    return (ivec)absolute(x) > (ivec)splat(INFINITY);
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
INLINE vec clamped(vec x, real min, real max)
{
    return smaller(splat(max), larger(splat(min), x));
}

/* `magnitude`, which is not negative, with the sign of `x` */
INLINE vec signed_as(vec magnitude, vec x)
{
    return (vec)((ivec)magnitude | ((ivec)x & ~MAGNITUDE_BITS));
}

/* Halves go to the even side. */
#ifdef X86
#define nearest_whole(x) rounded_by(x, _MM_FROUND_TO_NEAREST_INT)
#define whole_below(x) rounded_by(x, _MM_FROUND_TO_NEG_INF)
#else
INLINE vec nearest_whole(vec x)
{
    const real whole = BY_TYPE(0x1p23f, 0x1p52); /* as is every number from there on */
    vec magnitude = absolute(x);
    return choose(magnitude < whole, signed_as(magnitude + whole - whole, x), x);
}

INLINE vec whole_below(vec x)
{
    vec nearest = nearest_whole(x);
    return choose(nearest > x, nearest - 1, nearest);
}
#endif

/* Its first `width` lanes are the next `width` of `v`. The width is a power of two. */
INLINE vec next_lanes(vec v, int width)
{
#ifdef __clang__
    const vec all = v;
    for (int i = 0; i < LANES; i++)
        v[i] = all[i ^ width];
    return v;
#else
    return __builtin_shuffle(v, lane_numbers() ^ width);
#endif
}

INLINE real sum_of_lanes(vec v)
{
    UNROLLED
    for (int width = LANES / 2; width; width /= 2)
        v += next_lanes(v, width);
    return v[0];
}

/* Does not see NaN. */
INLINE real largest_lane(vec v)
{
    v = larger(v, splat(-INFINITY));
    UNROLLED
    for (int width = LANES / 2; width; width /= 2)
        v = larger(next_lanes(v, width), v);
    return v[0];
}

#endif

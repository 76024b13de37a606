/* Logarithms, and the circular and hyperbolic functions, on vectors of either type. A rare
 * argument, such as a vast angle, goes to libm. docs/models.md has the errors. */
#ifndef TG_RUNTIME_KERNELS_REALS_FUNCTIONS_H
#define TG_RUNTIME_KERNELS_REALS_FUNCTIONS_H

#include "runtime/kernels/reals/exponentials.h"

/* `usual`, but for the lanes of `is_rare`, which get `call`. In that, `lane` is their number. */
#define RETURN_OR_CALL(usual, is_rare, call)                               \
    vec result = (usual);                                                  \
    const ivec rare_lanes = (is_rare);                                     \
    if (__builtin_expect(any_lane(rare_lanes), 0)) {                       \
        for (int lane = 0; lane < LANES; lane++)                           \
            result[lane] = rare_lanes[lane] ? (real)(call) : result[lane]; \
    }                                                                      \
    return result

/* Within these, a square neither overflows nor vanishes. */
#define SMALL BY_TYPE(0x1p-60f, 0x1p-500)
#define LARGE BY_TYPE(0x1p60f, 0x1p500)

/* ---- Logarithms ---- */

/* Writes a positive x as 2^n times a number near 1, and gives the logarithm of that. */
INLINE vec log_of_fraction(vec x, vec *out_n)
{
    const ivec is_tiny = x < SMALL;
    x = choose(is_tiny, x * 0x1p60f, x);
    const ivec n = (ivec)((uvec)x - (uvec)splat((real)M_SQRT1_2)) >> FRACTION_BITS;
    *out_n = (vec)((uvec)n + (uvec)splat(ROUNDER)) -
             choose(is_tiny, splat(ROUNDER + 60), splat(ROUNDER));
    vec f = (vec)((uvec)x - ((uvec)n << FRACTION_BITS)) - 1, s = f / (f + 2), z = s * s;
    vec rest = z * SERIES(z, 4, 2 / 21.0, 2 / 19.0, 2 / 17.0, 2 / 15.0, 2 / 13.0, 2 / 11.0, 2 / 9.0,
                          2 / 7.0, 2 / 5.0, 2 / 3.0);
    return multiply_add(s, rest - f, f); /* 2 atanh(s), since 2s is f - sf */
}

/* `usual` if x is positive and finite. */
INLINE vec with_limits_of_log(vec usual, vec x)
{
    vec limit = choose(x < 0, splat(NAN), choose(x == 0, splat(-INFINITY), x));
    return choose((x > 0) & (x < INFINITY), usual, limit);
}

/* ln(x) + extra, where that is small */
INLINE vec logarithm_plus(vec x, vec extra)
{
    vec n, low = log_of_fraction(x, &n);
    low += multiply_add(n, splat(LN2_LOW), extra);
    return with_limits_of_log(multiply_add(n, splat(LN2_HIGH), low), x);
}

INLINE vec logarithm(vec x)
{
    return logarithm_plus(x, splat(0));
}

INLINE vec binary_logarithm(vec x)
{
    vec n, low = log_of_fraction(x, &n);
    return with_limits_of_log(multiply_add(low, splat((real)M_LOG2E), n), x);
}

INLINE vec logarithm_of_one_more(vec x)
{
    vec sum = 1 + x, lost = x - (sum - 1);
    return choose(sum == 1, x, logarithm_plus(sum, lost / sum));
}

/* ---- Circular functions ---- */

#define WIDEST_ANGLE 0x1p20f

/* Writes x as the result plus n quarter turns. That takes twice the digits of the result. */
INLINE vec less_quarter_turns(vec x, ivec *out_n)
{
    typedef double wide __attribute__((vector_size(LANES * sizeof(double))));
    vec turns = nearest_integer(multiply_add(x, splat((real)M_2_PI), splat(ROUNDER)), out_n);
    const wide n = __builtin_convertvector(turns, wide);
    wide r = __builtin_convertvector(x, wide) - n * 0x1.921fb544p0; /* pi / 2, 33 bits at a time */
    r = BY_TYPE(r - n * 0x1.0b4611a626331p-34,
                r - n * 0x1.0b4611a6p-34 - n * 0x1.3198a2e037073p-69);
    return __builtin_convertvector(r, vec);
}

/* Of a little more than an eighth of a turn, as is the next. */
INLINE vec small_sine(vec r)
{
    vec z = r * r;
    vec rest = SERIES(z, 4, 1 / 355687428096000.0, -1 / 1307674368000.0, 1 / 6227020800.0,
                      -1 / 39916800.0, 1 / 362880.0, -1 / 5040.0, 1 / 120.0, -1 / 6.0);
    return signed_as(absolute(multiply_add(r * z, rest, r)), r);
}

INLINE vec small_cosine(vec r)
{
    return SERIES(r * r, 6, 1 / 20922789888000.0, -1 / 87178291200.0, 1 / 479001600.0,
                  -1 / 3628800.0, 1 / 40320.0, -1 / 720.0, 1 / 24.0, -0.5, 1);
}

INLINE vec sine_after(vec x, int quarter_turns)
{
    ivec n;
    vec r = less_quarter_turns(x, &n);
    const uvec quarter = (uvec)n + quarter_turns;
    vec y = choose((quarter & 1) != 0, small_cosine(r), small_sine(r));
    return choose((quarter & 2) != 0, -y, y);
}

INLINE vec sine(vec x)
{
    RETURN_OR_CALL(sine_after(x, 0), absolute(x) > WIDEST_ANGLE, sin(x[lane]));
}

INLINE vec cosine(vec x)
{
    RETURN_OR_CALL(sine_after(x, 1), absolute(x) > WIDEST_ANGLE, cos(x[lane]));
}

INLINE vec tangent(vec x)
{
    ivec n;
    vec r = less_quarter_turns(x, &n), rise = small_sine(r), run = small_cosine(r);
    const ivec is_odd = (n & 1) != 0;
    RETURN_OR_CALL(choose(is_odd, -run, rise) / choose(is_odd, rise, run),
                   absolute(x) > WIDEST_ANGLE, tan(x[lane]));
}

/* atan2. The point is mirrored and turned until it is within a sixteenth of a turn of the x axis.
 */
INLINE vec angle_of(vec y, vec x)
{
    vec rise = absolute(y), run = absolute(x), low = smaller(rise, run), high = larger(rise, run);
    const ivec is_turned = low > high * (real)(M_SQRT2 - 1);
    vec t = choose(is_turned, low - high, low) / choose(is_turned, low + high, high);
    t = choose(high == 0, high, t);
    vec z = t * t;
    vec rest = SERIES(-z, 9, 1 / 41.0, 1 / 39.0, 1 / 37.0, 1 / 35.0, 1 / 33.0, 1 / 31.0, 1 / 29.0,
                      1 / 27.0, 1 / 25.0, 1 / 23.0, 1 / 21.0, 1 / 19.0, 1 / 17.0, 1 / 15.0,
                      1 / 13.0, 1 / 11.0, 1 / 9.0, 1 / 7.0, 1 / 5.0, 1 / 3.0);
    vec angle = multiply_add(-t * z, rest, t);
    angle = choose(is_turned, angle + (real)M_PI_4, angle);
    angle = choose(rise > run, (real)M_PI_2 - angle, angle);
    angle = choose((ivec)x < 0, (real)M_PI - angle, angle);
    RETURN_OR_CALL(signed_as(angle, y), ~(rise + run < LARGE), atan2(y[lane], x[lane]));
}

/* Of a right triangle whose hypotenuse is 1. */
INLINE vec other_side(vec x)
{
    return square_root((1 - x) * (1 + x));
}

INLINE vec hypotenuse(vec a, vec b)
{
    vec size = absolute(a) + absolute(b);
    RETURN_OR_CALL(square_root(multiply_add(a, a, b * b)),
                   ~(size < LARGE) | ((size < SMALL) & (size > 0)), hypot(a[lane], b[lane]));
}

/* ---- Hyperbolic functions ---- */

#define STEEPEST BY_TYPE(88, 709)

INLINE vec hyperbolic_sine(vec x)
{
    vec growth = exponential_less_one(absolute(x));
    RETURN_OR_CALL(signed_as(absolute(0.5f * (growth + growth / (growth + 1))), x),
                   absolute(x) > STEEPEST, sinh(x[lane]));
}

INLINE vec hyperbolic_cosine(vec x)
{
    vec growth = exponential(absolute(x));
    RETURN_OR_CALL(0.5f * growth + 0.5f / growth, absolute(x) > STEEPEST, cosh(x[lane]));
}

INLINE vec area_sine(vec x)
{
    vec t = absolute(x), y = logarithm_of_one_more(t + t * t / (1 + square_root(1 + t * t)));
    RETURN_OR_CALL(signed_as(y, x), t > LARGE, asinh(x[lane]));
}

INLINE vec area_cosine(vec x)
{
    vec over = x - 1;
    RETURN_OR_CALL(logarithm_of_one_more(over + square_root(over * (x + 1))), (x < 1) | (x > LARGE),
                   acosh(x[lane]));
}

INLINE vec area_tangent(vec x)
{
    vec t = absolute(x);
    RETURN_OR_CALL(signed_as(0.5f * logarithm_of_one_more(2 * t / (1 - t)), x), t > 1,
                   atanh(x[lane]));
}

/* ---- For operands of float32, in float64 ---- */

#ifdef TG_DOUBLES
/* Its fits have only the digits that a result of float32 needs. */
INLINE vec short_power(vec base, vec exponent)
{
    const vec size = absolute(base);
    const uvec scale = ((uvec)size - (uvec)splat(M_SQRT1_2) + (uvec)splat(1)) >> FRACTION_BITS;
    const vec f = (vec)((uvec)size - (scale << FRACTION_BITS) + (uvec)splat(1));
    const vec s = (f - 1) / (f + 1);
    vec log = multiply_add(s,
                           POLYNOMIAL(s * s, 0.34074515646643144, 0.4116718681287459,
                                      0.57708359998239578, 0.9617966732569706, 2.8853900817901588),
                           (vec)(scale + (uvec)splat(ROUNDER)) - (ROUNDER + EXPONENT_BIAS));
    log = clamped(exponent * choose(base == 0, splat(-INFINITY), log), -200, 200);
    ivec n;
    vec y = POLYNOMIAL(log - nearest_integer(log + ROUNDER, &n), 0.0001535336448141852,
                       0.001339887533738704, 0.0096184373565044862, 0.055503324689179408,
                       0.24022647913576592, 0.69314720285600462, 1);
    y *= power_of_two(n);
    if (any_lane((ivec)base < 0)) {
        const ivec is_whole = whole_below(exponent) == exponent,
                   is_even = whole_below(exponent / 2) == exponent / 2;
        y = choose(is_whole & ~is_even, signed_as(y, base), y);
        y = choose(~is_whole & (base < 0), splat(NAN), y);
    }
    RETURN_OR_CALL(y, ~(size + absolute(exponent) < INFINITY) | (exponent == 0),
                   pow(base[lane], exponent[lane]));
}
#endif

/* Up to the last float32 below 1, where `lost` is 16. */
INLINE vec short_inverse_error(vec y)
{
    const vec lost = -logarithm((1 - y) * (1 + y));
    const vec slope = POLYNOMIAL(
        square_root(lost + 3) - 3, -3.602626731417e-05, 3.895035634056e-05, 0.0003123562822257,
        -0.0004626967445912, -0.000982354915516, 0.002386329286653, 0.0003039186001585,
        -0.006197345462568, 0.007794071797237, 0.002697589740177, -0.0239954252262,
        0.03927915645336, -0.02453501363264, -0.03955469296703, 1.198375742823, 2.28642438759);
    return y * choose(lost == INFINITY, lost, slope);
}

/* It is exact while the quotient has few enough digits. */
INLINE vec short_remainder(vec a, vec b)
{
    vec size = absolute(a), step = absolute(b), count = whole_below(size / step);
    RETURN_OR_CALL(signed_as(size - count * step, a), ~((count < 0x1p28f) & (step < INFINITY)),
                   fmod(a[lane], b[lane]));
}

#endif

/* exp, erf, tanh and the activations made of them, on vectors of either type.
 *
 * A POLYNOMIAL is a minimax or Chebyshev fit on the range given with it, and errs by less than half
 * an ulp there. A SERIES is Taylor's. Infinities and NaN give what libm gives. */
#ifndef TG_RUNTIME_KERNELS_REALS_EXPONENTIALS_H
#define TG_RUNTIME_KERNELS_REALS_EXPONENTIALS_H

#include "runtime/kernels/vector/lanes.h"

/* The highest power comes first. */
INLINE vec polynomial(vec x, const real *coefficients, int count)
{
    vec sum = splat(coefficients[0]);
    UNROLLED
    for (int i = 1; i < count; i++)
        sum = multiply_add(sum, x, splat(coefficients[i]));
    return sum;
}

#define COUNT_OF(...) (int)(sizeof((const real[]){__VA_ARGS__}) / sizeof(real))
#define POLYNOMIAL(x, ...) polynomial(x, (const real[]){__VA_ARGS__}, COUNT_OF(__VA_ARGS__))
/* Of which float32 needs only the last terms. */
#define SERIES(x, float_terms, ...)                                                                \
    polynomial(x, (const real[]){__VA_ARGS__} + BY_TYPE(COUNT_OF(__VA_ARGS__) - (float_terms), 0), \
               BY_TYPE(float_terms, COUNT_OF(__VA_ARGS__)))

/* Adding this leaves the nearest integer in the low bits. */
#define ROUNDER BY_TYPE(0x1.8p23f, 0x1.8p52)
/* ln 2 in two parts. The first times an exponent is exact. */
#define LN2_HIGH BY_TYPE(0.693359375f, 0x1.62e42feep-1)
#define LN2_LOW BY_TYPE(-2.12194440e-4f, 0x1.a39ef35793c76p-33)

INLINE vec nearest_integer(vec shifted, ivec *out)
{
    *out = (ivec)((uvec)shifted - (uvec)splat(ROUNDER));
    return shifted - ROUNDER;
}

/* Writes x as the result plus n ln 2, where the result is within ln 2 / 2 of 0. */
INLINE vec less_doublings(vec x, ivec *out_n)
{
    vec n = nearest_integer(multiply_add(x, splat((real)M_LOG2E), splat(ROUNDER)), out_n);
    return multiply_add(n, splat(-LN2_LOW), multiply_add(n, splat(-LN2_HIGH), x));
}

/* For such a result, as is the next. */
INLINE vec small_exp_less_one(vec r)
{
    vec rest =
        SERIES(r, 6, 1 / 6227020800.0, 1 / 479001600.0, 1 / 39916800.0, 1 / 3628800.0, 1 / 362880.0,
               1 / 40320.0, 1 / 5040.0, 1 / 720.0, 1 / 120.0, 1 / 24.0, 1 / 6.0, 0.5);
    return multiply_add(r * r, rest, r);
}

INLINE vec small_exp(vec r)
{
    return BY_TYPE(POLYNOMIAL(r, 0.00138146128f, 0.00836871006f, 0.041668389f, 0.166665211f,
                              0.49999994f, 1, 1),
                   1 + small_exp_less_one(r));
}

INLINE vec power_of_two(ivec n)
{
    return (vec)(((uvec)n + EXPONENT_BIAS) << FRACTION_BITS);
}

/* x 2^n. Two steps reach the subnormals and infinity. */
INLINE vec doubled(vec x, ivec n)
{
    ivec half = n >> 1;
    return x * power_of_two(half) * power_of_two(n - half);
}

/* exp(x) for x <= 0. What would be subnormal is 0, because subnormals are slow. */
INLINE vec exp_of_negative(vec x)
{
    const vec lowest = splat(BY_TYPE(-87, -708));
    ivec n;
    vec fraction = small_exp(less_doublings(larger(lowest, x), &n));
    return (vec)(~(x < lowest) & (ivec)(fraction * power_of_two(n)));
}

INLINE vec exponential(vec x)
{
    ivec vanishes = x < BY_TYPE(-104, -746), n;
    vec r = less_doublings(smaller(splat(BY_TYPE(89, 710)), (vec)(~vanishes & (ivec)x)), &n);
    return (vec)(~vanishes & (ivec)doubled(small_exp(r), n));
}

INLINE vec binary_exponential(vec x)
{
    ivec n;
    x = clamped(x, BY_TYPE(-151, -1076), EXPONENT_BIAS + 1);
    vec fraction = x - nearest_integer(x + ROUNDER, &n);
    return doubled(small_exp(fraction * (real)M_LN2), n);
}

INLINE vec exponential_less_one(vec x)
{
    ivec n;
    vec small = small_exp_less_one(less_doublings(clamped(x, -40, BY_TYPE(89, 710)), &n));
    vec half_scale = power_of_two(n - 1); /* the whole might overflow */
    return choose(absolute(x) < 0x1p-60f, x,
                  2 * multiply_add(small, half_scale, half_scale - 0.5f));
}

#ifdef TG_DOUBLES
INLINE vec complementary_error(vec x)
{
    vec t = smaller(splat(28), absolute(x)), high = (vec)((ivec)t & ~(int64_t)INT32_MAX);
    vec decay = exponential(-high * high) * small_exp((high - t) * (high + t));
    /* (1 + 2t) exp(t^2) erfc(t), for t up to 28 */
    vec fit = POLYNOMIAL((t - 4) / (t + 4), -8.906208663934622e-09, -9.456271524915692e-09,
                         1.0181247475149971e-07, 5.883230632914435e-08, -8.187662562915786e-07,
                         3.0994402010831546e-07, 5.706827475068264e-06, -1.1232086023404734e-05,
                         -2.4398609353512906e-05, 0.00015062567141369432, -0.00019925669640425623,
                         -0.0007577743061693371, 0.005031969952329153, -0.016197733895959854,
                         0.03716751554242076, -0.06633036582729279, 0.09373283499798463,
                         -0.10103906603558063, 0.06809705425470212, 0.015379652102606133,
                         -0.13962111684056255, 1.2329951186255526);
    vec tail = decay * (fit / (1 + 2 * t));
    return choose(x < 0, 2 - tail, tail);
}

#define complement_of_erf complementary_error
#else
/* erfc(t) for t >= 0, to an absolute error. Past 4 it is below 2e-8, and counts as 0. */
INLINE vec complement_of_erf(vec t)
{
    vec held = smaller(splat(4.0f), t);
    vec slope =
        POLYNOMIAL(held, -2.08745714e-05f, 0.000222570365f, -0.000755752553f, -0.000982434372f,
                   0.0199648384f, -0.103087284f, -0.636564195f, -1.12838244f);
    ivec n;
    vec fraction = small_exp(less_doublings(held * slope, &n));
    return (vec)(~(t > 4.0f) & (ivec)(fraction * power_of_two(n)));
}
#endif

INLINE vec error_function(vec x)
{
    vec t = absolute(x);
    vec slope =
        BY_TYPE(POLYNOMIAL(t * t, -0.000676109688f, 0.00511598168f, -0.0268354341f, 0.112833932f,
                           -0.3761262f, 1.12837911f),
                M_2_SQRTPI * POLYNOMIAL(-t * t, 1 / 2528170444800.0, 1 / 168129561600.0,
                                        1 / 11975040000.0, 1 / 918086400.0, 1 / 76204800.0,
                                        1 / 6894720.0, 1 / 685440.0, 1 / 75600.0, 1 / 9360.0,
                                        1 / 1320.0, 1 / 216.0, 1 / 42.0, 0.1, 1 / 3.0, 1));
    return signed_as(choose(t < 0.75f, t * slope, 1.0f - complement_of_erf(t)), x);
}

INLINE vec hyperbolic_tangent(vec x)
{
    vec t = absolute(x);
#ifdef TG_DOUBLES
    vec growth = exponential_less_one(2 * smaller(splat(20), t));
    return signed_as(growth / (growth + 2), x);
#else
    vec square = t * t, decay = exp_of_negative(-2.0f * t);
    vec series = POLYNOMIAL(square, -0.0057170447f, 0.0206505861f, -0.0537434965f, 0.133314908f,
                            -0.333332837f);
    vec near_zero = multiply_add(t * square, series, t);
    return signed_as(choose(t < 0.625f, near_zero, (1.0f - decay) / (1.0f + decay)), x);
#endif
}

INLINE vec sigmoid(vec x)
{
    vec decay = exp_of_negative(-absolute(x));
    return choose(x < 0.0f, decay, splat(1)) / (1.0f + decay);
}

INLINE vec silu(vec x)
{
    return x * sigmoid(x);
}

INLINE vec gelu(vec x)
{
#ifdef TG_DOUBLES
    vec tail = 0.5 * complementary_error(absolute(x) * M_SQRT1_2);
#else
    /* The normal distribution's tail, to an absolute error. Past 5.7 it is below 1e-8. */
    vec t = absolute(x);
    vec log = POLYNOMIAL(t, 2.7367915e-05f, -0.000717574911f, 0.00790532808f, -0.0531311615f,
                         -0.45898752f, -1.15112996f, -1);
    vec shifted = log + ROUNDER;
    vec fraction = POLYNOMIAL(log - (shifted - ROUNDER), 0.00132647303f, 0.00967151373f,
                              0.0555073375f, 0.240222421f, 0.693146978f, 1);
    vec tail = (vec)((uvec)(t < 5.7f) & ((uvec)fraction + ((uvec)shifted << FRACTION_BITS)));
#endif
    return x * choose(x < 0.0f, tail, 1.0f - tail);
}

/* (1 + tanh(u)) / 2 is sigmoid(2u), and 2u is sqrt(8 / pi) * (x + 0.044715 x^3). */
INLINE vec gelu_tanh(vec x)
{
    return x * sigmoid(x * multiply_add(x * x, splat((real)0.07135481627260025),
                                        splat((real)1.5957691216057308)));
}

INLINE vec hardswish(vec x)
{
    return x * clamped(x + 3.0f, 0, 6) * ((real)1 / 6);
}

#endif

/* exp, erf, tanh and the activations made of them, on vectors.
 *
 * Each polynomial is a weighted minimax fit (Lawson's iteration at Chebyshev nodes) on the range
 * given with it, and errs by less than 6e-8 there. Infinities and NaN give what libm gives. */
#ifndef TG_RUNTIME_KERNELS_VECTOR_ELEMENTARY_H
#define TG_RUNTIME_KERNELS_VECTOR_ELEMENTARY_H

#include "runtime/kernels/vector/vector.h"

/* The highest power comes first. */
INLINE vec polynomial(vec x, const float *coefficients, int count)
{
    vec sum = splat(coefficients[0]);
    UNROLLED
    for (int i = 1; i < count; i++)
        sum = multiply_add(sum, x, splat(coefficients[i]));
    return sum;
}

#define POLYNOMIAL(x, ...)                      \
    polynomial(x, (const float[]){__VA_ARGS__}, \
               sizeof((const float[]){__VA_ARGS__}) / sizeof(float))

/* Writes exp(x) as the result times 2^n, for |x| < 2^8. */
INLINE vec exp_fraction(vec x, ivec *out_n)
{
    const vec rounder = splat(0x1.8p23f); /* adding it leaves an integer in the low bits */
    vec shifted = multiply_add(x, splat(1.44269504f), rounder), n = shifted - rounder;
    *out_n = (ivec)((uvec)shifted - (uvec)rounder);
    vec r = multiply_add(n, splat(-0.693359375f), x); /* ln 2 in two parts; the first is exact */
    r = multiply_add(n, splat(2.12194440e-4f), r);
    /* |r| <= ln 2 / 2 */
    return POLYNOMIAL(r, 0.00138146128f, 0.00836871006f, 0.041668389f, 0.166665211f, 0.49999994f, 1,
                      1);
}

INLINE vec power_of_two(ivec n)
{
    return (vec)(((uvec)n + 127) << 23);
}

/* exp(x) for x <= 0. What would be subnormal is 0, because subnormals are slow. */
INLINE vec exp_of_negative(vec x)
{
    const vec lowest = splat(-87.0f);
    ivec n;
    vec fraction = exp_fraction(larger(lowest, x), &n);
    return (vec)(~(x < lowest) & (ivec)(fraction * power_of_two(n)));
}

INLINE vec exponential(vec x)
{
    ivec vanishes = x < -104.0f, n;
    vec fraction = exp_fraction(smaller(splat(89.0f), (vec)(~vanishes & (ivec)x)), &n);
    ivec half = n >> 1; /* two steps reach the subnormals and infinity */
    return (vec)(~vanishes & (ivec)(fraction * power_of_two(half) * power_of_two(n - half)));
}

/* erfc(t) for t >= 0, to an absolute error. Past 4 it is below 2e-8, and counts as 0. */
INLINE vec complement_of_erf(vec t)
{
    vec held = smaller(splat(4.0f), t);
    vec slope =
        POLYNOMIAL(held, -2.08745714e-05f, 0.000222570365f, -0.000755752553f, -0.000982434372f,
                   0.0199648384f, -0.103087284f, -0.636564195f, -1.12838244f);
    ivec n;
    vec fraction = exp_fraction(held * slope, &n);
    return (vec)(~(t > 4.0f) & (ivec)(fraction * power_of_two(n)));
}

INLINE vec error_function(vec x)
{
    vec t = absolute(x);
    vec near_zero = t * POLYNOMIAL(t * t, -0.000676109688f, 0.00511598168f, -0.0268354341f,
                                   0.112833932f, -0.3761262f, 1.12837911f);
    return signed_as(choose(t < 0.75f, near_zero, 1.0f - complement_of_erf(t)), x);
}

INLINE vec hyperbolic_tangent(vec x)
{
    vec t = absolute(x), square = t * t, decay = exp_of_negative(-2.0f * t);
    vec series = POLYNOMIAL(square, -0.0057170447f, 0.0206505861f, -0.0537434965f, 0.133314908f,
                            -0.333332837f);
    vec near_zero = multiply_add(t * square, series, t);
    return signed_as(choose(t < 0.625f, near_zero, (1.0f - decay) / (1.0f + decay)), x);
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
    vec tail = 0.5f * complement_of_erf(absolute(x) * 0.707106781f);
    return x * choose(x < 0.0f, tail, 1.0f - tail);
}

/* (1 + tanh(u)) / 2 is sigmoid(2u), and 2u is sqrt(8 / pi) * (x + 0.044715 x^3). */
INLINE vec gelu_tanh(vec x)
{
    return x * sigmoid(x * multiply_add(x * x, splat(0.0713548163f), splat(1.59576912f)));
}

INLINE vec hardswish(vec x)
{
    return x * clamped(x + 3.0f, 0, 6) * (1.0f / 6);
}

#endif

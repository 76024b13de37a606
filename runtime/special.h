/* The special functions that generated C calls for one element at a time. */
#ifndef TG_SPECIAL_H
#define TG_SPECIAL_H

#include "runtime/scalar.h"

#define TG_ROOT_OF_TWO_PI 2.5066282746310005

/* Newton's method from Winitzki's estimate. Near 1 only erfc has the digits. */
static inline double tg_erfinv(double y)
{
    double size = fabs(y), lost = log1p(-size * size), shift = 4.330746750799873 + lost / 2;
    if (!(size < 1))
        return size == 1 ? y * TG_INFINITY : TG_NAN;
    double x = sqrt(sqrt(shift * shift - lost / 0.147) - shift);
    for (int i = 0; i < 4; i++)
        x -= (size < 0.5 ? erf(x) - size : 1 - size - erfc(x)) * exp(x * x) * 0.886226925452758;
    return copysign(x, y);
}

/* The sum of ((x / 2)^k / k!)^2. PyTorch gives NaN for an infinity. */
static inline double tg_i0(double x)
{
    double term = 1, sum = 1 + (x - x);
    for (int k = 1; term > sum * 1e-17; k++)
        sum += term *= x * x / (4.0 * k * k);
    return sum;
}

/* exp(-|x|) I(x), of order 0 or 1: by that series, or far out by the asymptotic one. */
static inline double tg_scaled_bessel(int order, double x)
{
    double size = fabs(x), term = 1, sum = 1;
    if (size < 20) {
        for (int k = 1; term > sum * 1e-17; k++)
            sum += term *= x * x / (4.0 * k * (k + order));
        return sum * exp(-size) * (order ? x / 2 : 1);
    }
    for (int k = 1; k < 32 && fabs(term) > 1e-17; k++)
        sum += term *= ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * size);
    return sum / (TG_ROOT_OF_TWO_PI * sqrt(size)) * (order && x < 0 ? -1 : 1);
}

/* In the tails, by Newton's method on log(erfc), from the first term of its expansion. */
static inline double tg_ndtri(double p)
{
    double tails = 2 * (p < 0.5 ? p : 1 - p), wanted = log(tails), x = sqrt(-wanted);
    if (!(tails > 0 && tails < 0.01))
        return p < 0 ? TG_NAN : tg_erfinv(2 * p - 1) * 1.4142135623730951;
    x = sqrt(-wanted - log(x * 1.7724538509055159));
    for (int i = 0; i < 4; i++) {
        double own = log(erfc(x));
        x += (own - wanted) * exp(own + x * x) * 0.886226925452758;
    }
    return copysign(x * 1.4142135623730951, p - 0.5);
}

/* The sum of (q + k)^-s, by Euler and Maclaurin's formula once q is far enough. Below 0, the terms
 * on the far side of 0 are a difference of two such sums. */
static inline double tg_zeta(double s, double q)
{
    static const double ratios[] = {1. / 12,         -1. / 720,     1. / 30240,
                                    -1. / 1209600,   1. / 47900160, -691. / 1307674368000,
                                    1. / 74724249600};
    if (!(s > 1) || q != q)
        return s == 1 ? TG_INFINITY : TG_NAN;
    double rest = q - floor(q), sum = 0;
    if (q <= 0 && (!(rest > 0) || s != floor(s)))
        return rest > 0 ? TG_NAN : TG_INFINITY;
    if (q < 0)
        return tg_zeta(s, rest) + pow(-1, s) * (tg_zeta(s, floor(q) + 1 - q) - tg_zeta(s, 1 - q));
    double power = pow(q, -s);
    for (; q < 8 + 2 * s && power > sum * 1e-17; power = pow(++q, -s))
        sum += power;
    if (q < 8 + 2 * s || q == TG_INFINITY)
        return sum;
    sum += pow(q, 1 - s) / (s - 1) + power / 2;
    power *= s / q;
    for (int k = 0; k < 7; k++) {
        sum += ratios[k] * power;
        power *= (s + 2 * k + 1) * (s + 2 * k + 2) / (q * q);
    }
    return sum;
}

/* x^a exp(-x) / gamma(a), by Stirling's series. */
static inline double tg_gamma_density(double a, double x)
{
    double far = a, passed = 1;
    for (; far < 16; far++)
        passed *= far;
    double square = 1 / (far * far), gap = (x - far) / far;
    double rest =
        (1. / 12 -
         (1. / 360 - (1. / 1260 - (1. / 1680 - square / 1188) * square) * square) * square) /
        far;
    double exponent =
        far * ((fabs(gap) < 0.5 ? log1p(gap) : log(x / far)) - gap) - (far - a) * log(x);
    return exp(exponent - rest) * passed * sqrt(far) / TG_ROOT_OF_TWO_PI;
}

/* For a large `a`, the first term of Temme's expansion is enough. */
static inline double tg_wide_gamma_share(double a, double x, int is_upper)
{
    double gap = (x - a) / a, eta = copysign(sqrt(2 * fmax(gap - log1p(gap), 0)), gap),
           side = is_upper ? 1 : -1;
    eta = fabs(gap) < 1e-4 ? gap * (1 - gap / 3 + gap * gap * 7 / 36) : eta;
    double term = fabs(gap) < 1e-4 ? eta / 12 - 1. / 3 : 1 / gap - 1 / eta;
    return erfc(side * eta * sqrt(a / 2)) / 2 +
           side * term * exp(-a * eta * eta / 2) / (TG_ROOT_OF_TWO_PI * sqrt(a));
}

/* The share of the gamma function's integral that lies below x, by its series; or above, by
 * Legendre's continued fraction. */
static inline double tg_gamma_share(double a, double x, int is_upper)
{
    if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || a == TG_INFINITY)))
        return TG_NAN;
    if (a == 0 || x == TG_INFINITY || x == 0 || a == TG_INFINITY)
        return (a < x) != is_upper;
    if (a > 1e6)
        return tg_wide_gamma_share(a, x, is_upper);
    int is_above = x > a + 1;
    double step = 1 / (is_above ? x + 1 - a : a), sum = step, ratio = step;
    for (double k = 1; fabs(step) > sum * 1e-17; k++) {
        double denominator = x + 1 - a + 2 * k, next = 1 / (denominator + k * (a - k) * ratio);
        sum += step *= is_above ? k * (k - a) * ratio * next : x / (a + k);
        ratio = next;
    }
    sum *= tg_gamma_density(a, x);
    return is_above == is_upper ? sum : 1 - sum;
}

#endif

/* Scalar arithmetic for generated C, with Python's and PyTorch's rules where C's differ. */
#ifndef TG_SCALAR_H
#define TG_SCALAR_H

#define TG_INFINITY (1e308 * 10)
#define TG_NAN (TG_INFINITY - TG_INFINITY)

/* What is used of libm, which has no header here: the functions of one operand, and of two. */
// clang-format off
#define TG_LIBM(ONE, TWO) \
    ONE(fabs) ONE(floor) ONE(ceil) ONE(trunc) ONE(nearbyint) ONE(sqrt) ONE(erf) ONE(erfc) \
    ONE(exp) ONE(exp2) ONE(expm1) ONE(log) ONE(log2) ONE(log10) ONE(log1p) \
    ONE(sin) ONE(cos) ONE(tan) ONE(asin) ONE(acos) ONE(atan) \
    ONE(sinh) ONE(cosh) ONE(tanh) ONE(asinh) ONE(acosh) ONE(atanh) \
    TWO(pow) TWO(atan2) TWO(hypot) TWO(fmod) TWO(copysign) TWO(fmin) TWO(fmax)
#define TG_DECLARE_ONE(name) double name(double); float name##f(float);
#define TG_DECLARE_TWO(name) double name(double, double); float name##f(float, float);
TG_LIBM(TG_DECLARE_ONE, TG_DECLARE_TWO)
// clang-format on

static inline int64_t tg_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t tg_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* Division never traps. A zero divisor is refused by a check of its own. */
static inline int64_t tg_truncdiv(int64_t a, int64_t b)
{
    return b == 0 ? 0 : b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}

static inline int64_t tg_truncmod(int64_t a, int64_t b)
{
    return b == 0 || b == -1 ? 0 : a % b;
}

static inline int64_t tg_floordiv(int64_t a, int64_t b)
{
    return tg_truncdiv(a, b) - (tg_truncmod(a, b) != 0 && (a < 0) != (b < 0));
}

static inline int64_t tg_mod(int64_t a, int64_t b)
{
    int64_t remainder = tg_truncmod(a, b);
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

static inline int64_t tg_power(int64_t base, int64_t exponent)
{
    if (exponent < 0)
        return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
    uint64_t result = 1, square = (uint64_t)base;
    for (; exponent; exponent >>= 1, square *= square)
        result *= exponent & 1 ? square : 1;
    return (int64_t)result;
}

#endif

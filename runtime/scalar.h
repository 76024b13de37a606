/* Scalar arithmetic for generated C, with Python's and PyTorch's rules where C's differ. */
#ifndef TG_SCALAR_H
#define TG_SCALAR_H

#define TG_INFINITY (1e308 * 10)
#define TG_NAN (TG_INFINITY - TG_INFINITY)

/* What is used of libm, which has no header here. */
#define TG_LIBM_1(name)  \
    double name(double); \
    float name##f(float);
#define TG_LIBM_2(name)          \
    double name(double, double); \
    float name##f(float, float);
// clang-format off
TG_LIBM_1(fabs) TG_LIBM_1(floor) TG_LIBM_1(ceil) TG_LIBM_1(trunc) TG_LIBM_1(nearbyint)
TG_LIBM_1(sqrt) TG_LIBM_1(exp) TG_LIBM_1(exp2) TG_LIBM_1(expm1) TG_LIBM_1(erf) TG_LIBM_1(erfc)
TG_LIBM_1(log) TG_LIBM_1(log2) TG_LIBM_1(log10) TG_LIBM_1(log1p)
TG_LIBM_1(sin) TG_LIBM_1(cos) TG_LIBM_1(tan) TG_LIBM_1(asin) TG_LIBM_1(acos) TG_LIBM_1(atan)
TG_LIBM_1(sinh) TG_LIBM_1(cosh) TG_LIBM_1(tanh) TG_LIBM_1(asinh) TG_LIBM_1(acosh) TG_LIBM_1(atanh)
TG_LIBM_2(pow) TG_LIBM_2(atan2) TG_LIBM_2(hypot) TG_LIBM_2(fmod) TG_LIBM_2(copysign)
TG_LIBM_2(fmin) TG_LIBM_2(fmax)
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

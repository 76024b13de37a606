/* Scalar arithmetic for generated C, with Python's and PyTorch's rules where C's differ. */
#ifndef TG_SCALAR_H
#define TG_SCALAR_H

#include "tables/pointwise.h"

#define TG_INFINITY (1e308 * 10)
#define TG_NAN (TG_INFINITY - TG_INFINITY)

/* What is used of libm, which has no header here: its rows of tables/pointwise.h, and a few more.
 */
// clang-format off
#define TG_NOT_IN_LIBM(...)
#define TG_LIBM(X) \
    TG_POINTWISE_OPS(TG_NOT_IN_LIBM, X) \
    X(, fabs, 1, ) X(, pow, 2, ) X(, fmod, 2, ) X(, fmin, 2, ) X(, fmax, 2, )
#define TG_DECLARE_1(name) double name(double); float name##f(float);
#define TG_DECLARE_2(name) double name(double, double); float name##f(float, float);
#define TG_DECLARE(op, name, operands, ...) TG_DECLARE_##operands(name)
TG_LIBM(TG_DECLARE)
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

static inline int64_t tg_bit_and(int64_t a, int64_t b)
{
    return a & b;
}

/* A shift by a negative amount, or by the width or more, leaves only the sign. */
static inline int64_t tg_shift_left(int64_t a, int64_t by)
{
    return by < 0 || by > 63 ? 0 : (int64_t)((uint64_t)a << by);
}

static inline int64_t tg_shift_right(int64_t a, int64_t by)
{
    return a >> (by < 0 || by > 63 ? 63 : by);
}

static inline int64_t tg_gcd(int64_t a, int64_t b)
{
    for (int64_t rest; b; a = b, b = rest)
        rest = tg_truncmod(a, b);
    return a < 0 ? (int64_t)(0 - (uint64_t)a) : a;
}

#endif

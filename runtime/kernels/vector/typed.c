/* The routines of TG_TYPED_ROUTINES. They are plain loops, which the compiler vectorises. */
#include "runtime/kernels/kernels.h"
#include "runtime/scalar.h"

/* No instruction divides vectors of integers. Up to 32 bits, a quotient in float64 is near enough
 * to truncate. The divisors 0 and -1 are as in runtime/scalar.h. */
INLINE int32_t short_truncdiv(int32_t a, int32_t b)
{
    const uint32_t is_odd_one = -(uint32_t)((uint32_t)b + 1 <= 1);
    const int32_t divisor = (int32_t)(((uint32_t)b & ~is_odd_one) | (1 & is_odd_one));
    return (int32_t)((uint32_t)(int32_t)((double)a / divisor) * (is_odd_one ? (uint32_t)b : 1));
}

INLINE int32_t short_truncmod(int32_t a, int32_t b)
{
    return (int32_t)(((uint32_t)a - (uint32_t)short_truncdiv(a, b) * (uint32_t)b) &
                     -(uint32_t)(b != 0));
}

INLINE int32_t rounds_down(int32_t a, int32_t b)
{
    return (short_truncmod(a, b) != 0) & ((a ^ b) < 0);
}

INLINE int32_t short_floordiv(int32_t a, int32_t b)
{
    return short_truncdiv(a, b) - rounds_down(a, b);
}

INLINE int32_t short_mod(int32_t a, int32_t b)
{
    return short_truncmod(a, b) + (b & -rounds_down(a, b));
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define FILL(name, type)                            \
    void ISA(name)(int64_t n, type * y, type value) \
    {                                               \
        for (int64_t i = 0; i < n; i++)             \
            y[i] = value;                           \
    }
#define ONE(name, to, from, formula)                 \
    void ISA(name)(int64_t n, to * y, const from *x) \
    {                                                \
        for (int64_t i = 0; i < n; i++) {            \
            const from a = x[i];                     \
            y[i] = (to)(formula);                    \
        }                                            \
    }
#define TWO(name, to, from, formula)                                \
    void ISA(name)(int64_t n, to * y, const from *x, const from *z) \
    {                                                               \
        for (int64_t i = 0; i < n; i++) {                           \
            const from a = x[i], b = z[i];                          \
            y[i] = (to)(formula);                                   \
        }                                                           \
    }
#define WHERE(name, type)                                                                    \
    void ISA(name)(int64_t n, type * y, const uint8_t *truths, const type *x, const type *z) \
    {                                                                                        \
        for (int64_t i = 0; i < n; i++) {                                                    \
            const type a = x[i], b = z[i];                                                   \
            y[i] = truths[i] ? a : b;                                                        \
        }                                                                                    \
    }
// NOLINTEND(bugprone-macro-parentheses)

TG_TYPED_ROUTINES(FILL, ONE, TWO, WHERE)

const int64_t *ISA(find_outside)(const int64_t *values, int64_t count, int64_t min, int64_t max)
{
    int64_t any = 0;
    for (int64_t i = 0; i < count; i++)
        any |= (values[i] < min) | (values[i] > max);
    while (any && *values >= min && *values <= max)
        values++;
    return any ? values : NULL;
}

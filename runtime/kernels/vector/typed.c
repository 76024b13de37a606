/* The routines of TG_TYPED_ROUTINES. They are plain loops, which the compiler vectorises. */
#include "runtime/kernels/kernels.h"
#include "runtime/scalar.h"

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

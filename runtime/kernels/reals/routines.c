/* The vector routines of tables/pointwise.h. */
#include "runtime/kernels/isa.h"
#include "runtime/kernels/reals/functions.h"

#ifdef TG_DOUBLES
/* For a routine that computes in a wider type than it reads and writes. */
typedef float narrow __attribute__((vector_size(LANES * sizeof(float))));

INLINE vec load_narrow(const float *from, int64_t left)
{
    narrow v = {0};
    if (left >= LANES)
        memcpy(&v, from, sizeof v);
    else
        memcpy(&v, from, left * sizeof *from);
    return __builtin_convertvector(v, vec);
}

INLINE void store_narrow(float *to, vec wide, int64_t left)
{
    const narrow v = __builtin_convertvector(wide, narrow);
    if (left >= LANES)
        memcpy(to, &v, sizeof v);
    else
        memcpy(to, &v, left * sizeof *to);
}
#endif

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and declarations
/* Sets each vector of y to `value`, after `loads`. */
#define ROUTINE(function, type, storing, loads, value, ...) \
    void function(int64_t n, type *y, const type *x __VA_ARGS__) \
    { \
        for (int64_t i = 0, left = n; left > 0; i += LANES, left -= LANES) { \
            const vec loads; \
            storing(y + i, value, left); \
        } \
    }
#define AND ,
#define A(loading) a = loading(x + i, left)
#define NO_ROUTINE(...)
#define UNARY(name, suffix, type, loading, storing, value) \
    ROUTINE(ISA(name##suffix), type, storing, A(loading), value, )
#define BINARY(name, suffix, type, loading, storing, value) \
    ROUTINE(ISA(name##suffix), type, storing, A(loading); const vec b = loading(z + i, left), value, AND const type *z)
#define ARITHMETIC(name, suffix, type, loading, storing, value) \
    BINARY(name, suffix, type, loading, storing, value) \
    ROUTINE(ISA(name##_scalar##suffix), type, storing, A(loading), value, AND type b)
#define BOUNDED(name, suffix, type, loading, storing, value) \
    ROUTINE(ISA(name##suffix), type, storing, A(loading), value, AND type min, type max)
// NOLINTEND(bugprone-macro-parentheses)

#ifdef TG_DOUBLES
#define FOR_EACH(form, name, value) form(name, _float64, double, load_up_to, store_up_to, value)
#define WIDENED(form, name, value) form(name, _float32, float, load_narrow, store_narrow, value)
#define IN_DOUBLES(form, name, value) FOR_EACH(form, name, value) WIDENED(form, name, value)
#else
#define FOR_EACH(form, name, value) form(name, _float32, float, load_up_to, store_up_to, value)
#define WIDENED(...)
#define IN_DOUBLES(...)
#endif

#define DEFINE_OP(op, name, count, traits, integers, reals, form, types, value) types(form, name, value)
#define DEFINE_LIBM(op, name, count, form, types, value) types(form, name, value)
// clang-format on

TG_POINTWISE_OPS(DEFINE_OP, DEFINE_LIBM)

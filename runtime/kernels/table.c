/* The table of one instruction set, and its vector routines. Both follow from tables/. */
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/vector/elementary.h"

/* Defines a routine that sets each vector of y to `value`. `loads` comes before that, and in it
 * AT(array) is the same vector of another array. */
#define ROUTINE(name, loads, value, ...)                               \
    static void strip_##name(int64_t n, float *y, __VA_ARGS__)         \
    {                                                                  \
        int64_t i = 0;                                                 \
        for (const int64_t left = LANES; i + LANES <= n; i += LANES) { \
            loads;                                                     \
            store_up_to(y + i, value, left);                           \
        }                                                              \
        const int64_t left = n - i;                                    \
        if (left > 0) {                                                \
            loads;                                                     \
            store_few(y + i, value, left);                             \
        }                                                              \
    }
#define AT(array) load_up_to((array) + i, left)
#define LOAD_A const vec a = AT(x)
#define LOAD_BOTH const vec a = AT(x), b = AT(z)

// clang-format off
#define DEFINE_NO_ROUTINE(name, value)
#define DEFINE_UNARY(name, value) ROUTINE(name, LOAD_A, value, const float *x)
#define DEFINE_BINARY(name, value) ROUTINE(name, LOAD_BOTH, value, const float *x, const float *z)
#define DEFINE_ARITHMETIC(name, value) \
    DEFINE_BINARY(name, value) ROUTINE(name##_scalar, LOAD_A, value, const float *x, float b)
#define DEFINE_BOUNDED(name, value) ROUTINE(name, LOAD_A, value, const float *x, float min, float max)
#define DEFINE_OP(op, name, count, traits, integers, reals, form, value) DEFINE_##form(name, value)
#define DEFINE_LIBM(op, name, count, form, value) DEFINE_##form(name, value)

TG_POINTWISE_OPS(DEFINE_OP, DEFINE_LIBM)
ROUTINE(fill, , splat(value), float value)

#define LIST_NO_ROUTINE(name)
#define LIST_UNARY(name) .name = strip_##name,
#define LIST_BINARY LIST_UNARY
#define LIST_BOUNDED LIST_UNARY
#define LIST_ARITHMETIC(name) LIST_UNARY(name) LIST_UNARY(name##_scalar)
#define LIST_OP(op, name, count, traits, integers, reals, form, value) LIST_##form(name)
#define LIST_LIBM(op, name, count, form, value) LIST_##form(name)
#define PORTABLE(name, ...) .name = tg_portable_##name,
#define VECTOR(name, ...) .name = ISA(name),
#define PORTABLE_INVOKED(kernel, ...) PORTABLE(__VA_ARGS__)
#define VECTOR_INVOKED(kernel, ...) VECTOR(__VA_ARGS__)
#define QUOTED(name) #name
#define NAME_OF(isa) QUOTED(isa)

const tg_kernels ISA(kernels) = {
    .name = NAME_OF(TG_ISA),
    .invoke = tg_run_invoke,
    .saturate = ISA(saturate),
    .random = tg_run_random,
    .find_outside = tg_find_outside,
    .fill = strip_fill,
    .from_float16 = ISA(from_float16),
    .from_bfloat16 = ISA(from_bfloat16),
    .to_float16 = ISA(to_float16),
    .to_bfloat16 = ISA(to_bfloat16),
    TG_CALLED_KERNELS(PORTABLE, VECTOR)
    TG_INVOKED_KERNELS(PORTABLE_INVOKED, VECTOR_INVOKED)
    TG_POINTWISE_OPS(LIST_OP, LIST_LIBM)
    TG_EACH_TYPED_ROUTINE(VECTOR)
};
// clang-format on

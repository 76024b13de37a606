/* The routines that fused loops call on their strips, and the table of one instruction set. */
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/vector/elementary.h"

/* Defines a routine that sets each vector of y to `value`, in which AT(array) is the same vector of
 * another array. */
#define ROUTINE(name, value, ...)                                    \
    static void strip_##name(int64_t n, float *y, __VA_ARGS__)       \
    {                                                                \
        int64_t i = 0;                                               \
        for (const int64_t left = LANES; i + LANES <= n; i += LANES) \
            store_up_to(y + i, value, left);                         \
        const int64_t left = n - i;                                  \
        if (left > 0)                                                \
            store_few(y + i, value, left);                           \
    }
#define AT(array) load_up_to((array) + i, left)

#define UNARY(name, value) ROUTINE(name, value, const float *x)
#define BINARY(name, value) ROUTINE(name, value, const float *a, const float *b)
#define WITH_SCALAR(name, value) ROUTINE(name, value, const float *a, float b)

ROUTINE(fill, splat(value), float value)
ROUTINE(clamp, clamped(AT(x), min, max), const float *x, float min, float max)
BINARY(add, AT(a) + AT(b))
BINARY(sub, AT(a) - AT(b))
BINARY(mul, AT(a) * AT(b))
BINARY(div, AT(a) / AT(b))
BINARY(min, minimum(AT(a), AT(b)))
BINARY(max, maximum(AT(a), AT(b)))
WITH_SCALAR(add_scalar, AT(a) + b)
WITH_SCALAR(sub_scalar, AT(a) - b)
WITH_SCALAR(mul_scalar, AT(a) * b)
WITH_SCALAR(div_scalar, AT(a) / b)
UNARY(neg, -AT(x))
UNARY(abs, absolute(AT(x)))
UNARY(nearbyint, nearest_whole(AT(x)))
UNARY(sqrt, square_root(AT(x)))
UNARY(exp, exponential(AT(x)))
UNARY(erf, error_function(AT(x)))
UNARY(tanh, hyperbolic_tangent(AT(x)))
UNARY(sigmoid, sigmoid(AT(x)))
UNARY(silu, silu(AT(x)))
UNARY(gelu, gelu(AT(x)))
UNARY(gelu_tanh, gelu_tanh(AT(x)))
UNARY(hardswish, hardswish(AT(x)))

#define LISTED(name, ...) .name = ISA(name),
#define QUOTED(name) #name
#define NAME_OF(isa) QUOTED(isa)

const tg_kernels ISA(kernels) = {.name = NAME_OF(TG_ISA),
                                 .loop = tg_run_loop,
                                 .pack = ISA(pack),
                                 .matmul = ISA(matmul),
                                 .conv = ISA(conv),
                                 .depthwise = ISA(depthwise),
                                 .pool = ISA(pool),
                                 .chain = ISA(chain),
                                 .attention = ISA(attention),
                                 .norm = ISA(norm),
                                 .reduce = ISA(reduce),
                                 .sort = tg_run_sort,
                                 .resize = ISA(resize),
                                 .invoke = tg_run_invoke,
                                 .saturate = ISA(saturate),
                                 .true_positions = tg_find_true,
                                 .repeat_positions = tg_repeat_positions,
                                 .bincount = tg_bincount,
                                 .histogram = ISA(histogram),
                                 .suppress_overlaps = tg_suppress_overlaps,
                                 .search_sorted = tg_search_sorted,
                                 .combine_at = tg_combine_at,
                                 .plain_product = tg_plain_product,
                                 .recur = tg_recur,
                                 .roi_align = ISA(roi_align),
                                 .random = tg_run_random,
                                 .find_outside = tg_find_outside,
                                 .fill = strip_fill,
                                 .clamp = strip_clamp,
                                 .add = strip_add,
                                 .sub = strip_sub,
                                 .mul = strip_mul,
                                 .div = strip_div,
                                 .min = strip_min,
                                 .max = strip_max,
                                 .add_scalar = strip_add_scalar,
                                 .sub_scalar = strip_sub_scalar,
                                 .mul_scalar = strip_mul_scalar,
                                 .div_scalar = strip_div_scalar,
                                 .neg = strip_neg,
                                 .abs = strip_abs,
                                 .nearbyint = strip_nearbyint,
                                 .sqrt = strip_sqrt,
                                 .exp = strip_exp,
                                 .erf = strip_erf,
                                 .tanh = strip_tanh,
                                 .sigmoid = strip_sigmoid,
                                 .silu = strip_silu,
                                 .gelu = strip_gelu,
                                 .gelu_tanh = strip_gelu_tanh,
                                 .hardswish = strip_hardswish,
                                 .from_float16 = ISA(from_float16),
                                 .from_bfloat16 = ISA(from_bfloat16),
                                 .to_float16 = ISA(to_float16),
                                 .to_bfloat16 = ISA(to_bfloat16),
                                 TG_EACH_TYPED_ROUTINE(LISTED)

};

/* Random numbers. They have PyTorch's distributions, but not its sequence. */
#include <math.h>

#include "export/op.h"

/* Of float64, in 0..1 without the 1. */
static tg_value uniform(tg_builder *b, tg_call *call)
{
    tg_value like = tg_arg_optional(b, call, "self");
    tg_shape shape = like ? like->shape : tg_arg_shape(b, call, "size");
    for (int axis = 0; axis < shape.rank; axis++)
        tg_require(b, tg_expr_ge(b->s, shape.sizes[axis], tg_fixed(b, 0)), "to make a tensor");
    call->makes_tensor = true;
    return tg_node_new(b, TG_RANDOM, TG_FLOAT64, &shape, NULL, 0);
}

static tg_dtype result_dtype(tg_builder *b, const tg_call *call, tg_dtype otherwise)
{
    tg_value like = tg_arg_optional(b, call, "self");
    return tg_arg_dtype(b, call, like ? like->dtype : otherwise);
}

static tg_value whole_below(tg_builder *b, tg_value fraction, tg_value count)
{
    return tg_unary_op(b, TG_FLOOR, tg_mul(b, fraction, count));
}

/* Rounding to float32 could give 1, so the bits that it lacks are cut off first. */
static tg_value rand_uniform(tg_builder *b, tg_call *call)
{
    tg_dtype dtype = result_dtype(b, call, TG_FLOAT32);
    tg_expect(b, tg_dtype_is_float(dtype), "a floating type");
    tg_value x = uniform(b, call), steps = tg_real(b, 0x1p24);
    return dtype == TG_FLOAT64 ? x : tg_cast(b, tg_div(b, whole_below(b, x, steps), steps), dtype);
}

/* Box and Muller's: sqrt(-2 log(1 - u)) cos(2 pi v) */
static tg_value rand_normal(tg_builder *b, tg_call *call)
{
    tg_value logarithm = tg_unary_op(b, TG_LOG1P, tg_unary_op(b, TG_NEG, uniform(b, call)));
    tg_value radius = tg_unary_op(b, TG_SQRT, tg_mul(b, logarithm, tg_real(b, -2)));
    tg_value angle = tg_mul(b, uniform(b, call), tg_real(b, 2 * M_PI));
    return tg_cast(b, tg_mul(b, radius, tg_unary_op(b, TG_COS, angle)),
                   result_dtype(b, call, TG_FLOAT32));
}

static tg_value rand_integer(tg_builder *b, tg_call *call)
{
    tg_expr low = tg_arg_is_given(call, "low") ? tg_arg_number(b, call, "low") : tg_fixed(b, 0);
    tg_expr count = tg_expr_sub(b->s, tg_arg_number(b, call, "high"), low);
    tg_require(b, tg_expr_gt(b->s, count, tg_fixed(b, 0)), "to draw from a range");
    if (tg_expr_is_int(count) && count->value > INT64_C(1) << 53)
        tg_reject(b, TG_UNSUPPORTED, "a range of more than 2^53 integers is not supported");
    tg_value drawn = tg_cast(b, whole_below(b, uniform(b, call), tg_weak(b, count)), TG_INT64);
    return tg_cast(b, tg_add(b, drawn, tg_weak(b, low)), result_dtype(b, call, TG_INT64));
}

const tg_op tg_random_ops[] = {
    {"rand(size, dtype=None)", rand_uniform},
    {"rand_like(self, dtype=None)", rand_uniform},
    {"randn(size, dtype=None)", rand_normal},
    {"randn_like(self, dtype=None)", rand_normal},
    {"randint(high, size, dtype=int64)", rand_integer},
    {"randint.low(low, high, size, dtype=int64)", rand_integer},
    {"randint_like(self, high, dtype=None)", rand_integer},
    {"randint_like.low_dtype(self, low, high, dtype=None)", rand_integer},
    {0},
};

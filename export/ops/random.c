/* Random numbers. They have PyTorch's distributions, but not its sequence. */
#include <math.h>

#include "export/ops/positions.h"

/* Of float64, in 0..1 without the 1. */
static tg_value uniform(tg_builder *b, tg_call *call, const tg_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        tg_require(b, tg_expr_ge(b->s, shape->sizes[axis], tg_fixed(b, 0)), "to make a tensor");
    call->makes_tensor = true;
    return tg_node_new(b, TG_RANDOM, TG_FLOAT64, shape, NULL, 0);
}

static tg_shape result_shape(tg_builder *b, const tg_call *call)
{
    tg_value like = tg_arg_optional(b, call, "self");
    return like ? like->shape : tg_arg_shape(b, call, "size");
}

static tg_dtype result_dtype(tg_builder *b, const tg_call *call, tg_dtype otherwise)
{
    tg_value like = tg_arg_optional(b, call, "self");
    return tg_arg_dtype(b, call, like ? like->dtype : otherwise);
}

static tg_value parameter(tg_builder *b, const tg_call *call, const char *name, double otherwise)
{
    return tg_arg_is_given(call, name) ? tg_arg_tensor(b, call, name) : tg_real(b, otherwise);
}

static tg_value whole_below(tg_builder *b, tg_value fraction, tg_value count)
{
    return tg_unary_op(b, TG_FLOOR, tg_mul(b, fraction, count));
}

/* Rounding to a shorter type could give 1, so the bits that it lacks are cut off first. */
static tg_value rand_uniform(tg_builder *b, tg_call *call)
{
    tg_dtype dtype = result_dtype(b, call, b->default_real);
    tg_shape shape = result_shape(b, call);
    if (tg_dtype_is_complex(dtype))
        tg_reject_complex(b);
    tg_expect(b, tg_dtype_is_float(dtype), "a floating type");
    tg_value x = uniform(b, call, &shape), steps = tg_real(b, dtype == TG_BFLOAT16  ? 0x1p8
                                                              : dtype == TG_FLOAT16 ? 0x1p11
                                                                                    : 0x1p24);
    return dtype == TG_FLOAT64 ? x : tg_cast(b, tg_div(b, whole_below(b, x, steps), steps), dtype);
}

static tg_value rand_between(tg_builder *b, tg_call *call)
{
    tg_value x = rand_uniform(b, call);
    tg_expr from = tg_arg_number(b, call, "from"), to = tg_arg_number(b, call, "to");
    tg_require(b, tg_expr_le(b->s, from, to), "to draw from a range");
    x = tg_add(b, tg_mul(b, x, tg_weak(b, tg_expr_sub(b->s, to, from))), tg_weak(b, from));
    return tg_where(b, tg_less(b, x, tg_weak(b, to)), x, tg_weak(b, from));
}

/* -log(1 - u) */
static tg_value exponential(tg_builder *b, tg_call *call, const tg_shape *shape)
{
    return tg_unary_op(b, TG_NEG,
                       tg_unary_op(b, TG_LOG1P, tg_unary_op(b, TG_NEG, uniform(b, call, shape))));
}

static tg_value rand_exponential(tg_builder *b, tg_call *call)
{
    tg_value like = tg_arg_self(b, call);
    tg_expr rate = tg_arg_number(b, call, "lambd");
    tg_require(b, tg_expr_gt(b->s, rate, tg_fixed(b, 0)), "to draw at a rate");
    return tg_cast(b, tg_div(b, exponential(b, call, &like->shape), tg_weak(b, rate)), like->dtype);
}

/* Box and Muller's: sqrt(-2 log(1 - u)) cos(2 pi v) */
static tg_value rand_normal(tg_builder *b, tg_call *call)
{
    tg_value mean = parameter(b, call, "mean", 0), deviation = parameter(b, call, "std", 1);
    tg_shape shape = result_shape(b, call);
    tg_broadcast_shape(b, &shape, &mean->shape);
    tg_broadcast_shape(b, &shape, &deviation->shape);
    tg_value radius =
        tg_unary_op(b, TG_SQRT, tg_mul(b, exponential(b, call, &shape), tg_real(b, 2)));
    tg_value angle = tg_mul(b, uniform(b, call, &shape), tg_real(b, 2 * M_PI));
    const tg_dtype dtype =
        result_dtype(b, call, tg_result_type(b, (tg_value[]){mean, deviation, tg_real(b, 0)}, 3));
    if (tg_dtype_is_complex(dtype) && tg_arg_is_given(call, "std"))
        tg_reject_complex(b);
    tg_value x = tg_dtype_is_complex(dtype)
                     ? tg_polar(b, tg_mul(b, radius, tg_real(b, M_SQRT1_2)), angle)
                     : tg_mul(b, radius, tg_unary_op(b, TG_COS, angle));
    if (tg_arg_is_given(call, "std")) {
        tg_insist(b, tg_binary_op(b, TG_LE, tg_real(b, 0), deviation),
                  "a standard deviation is negative");
        x = tg_add(b, tg_mul(b, x, deviation), mean);
    }
    return tg_cast(b, x, dtype);
}

static tg_value bernoulli(tg_builder *b, tg_call *call)
{
    tg_value like = tg_arg_self(b, call),
             chance = tg_arg_is_given(call, "p") ? tg_arg_tensor(b, call, "p") : like;
    chance = tg_cast(b, chance, TG_FLOAT64);
    tg_insist(b, tg_binary_op(b, TG_EQ, chance, tg_clamp(b, chance, 0, 1)),
              "a probability is outside 0..1");
    return tg_cast(b, tg_less(b, uniform(b, call, &like->shape), chance), like->dtype);
}

static tg_value permutation(tg_builder *b, tg_call *call)
{
    tg_expr count = tg_arg_size(b, call, "n");
    return tg_cast(b, tg_sorted_positions(b, uniform(b, call, TG_SHAPE(count)), 0, count, false),
                   result_dtype(b, call, TG_INT64));
}

/* Of weight / an exponential draw, the largest is at each position with a chance that goes by its
 * weight. */
static tg_value multinomial(tg_builder *b, tg_call *call)
{
    tg_value weights = tg_arg_self(b, call), zero = tg_real(b, 0);
    tg_expr count = tg_arg_size(b, call, "num_samples");
    int last = tg_rank(weights) - 1;
    tg_expect(b, (last == 0 || last == 1) && tg_dtype_is_float(weights->dtype),
              "real weights with one or two axes");
    tg_require(b, tg_expr_gt(b->s, count, tg_fixed(b, 0)), "to draw a sample");
    tg_insist(b,
              tg_binary_op(b, TG_AND, tg_binary_op(b, TG_LE, zero, weights),
                           tg_less(b, weights, tg_real(b, INFINITY))),
              "a weight is negative, infinite or NaN");
    tg_insist(b, tg_less(b, zero, tg_reduce_axes(b, TG_LARGEST, weights, 1U << last)),
              "all weights are zero");
    if (!tg_arg_bool(b, call, "replacement")) {
        tg_require(b, tg_expr_le(b->s, count, weights->shape.sizes[last]),
                   "to draw without replacement");
        return tg_sorted_positions(b, tg_div(b, weights, exponential(b, call, &weights->shape)),
                                   last, count, true);
    }
    weights = tg_unsqueeze(b, weights, last);
    tg_shape shape = weights->shape;
    shape.sizes[last] = count;
    tg_value chosen =
        tg_reduce_axes(b, TG_ARGMAX, tg_div(b, weights, exponential(b, call, &shape)), 2U << last);
    return tg_drop_axes(b, chosen, 2U << last);
}

static tg_value rand_integer(tg_builder *b, tg_call *call)
{
    tg_expr low = tg_arg_is_given(call, "low") ? tg_arg_number(b, call, "low") : tg_fixed(b, 0);
    tg_expr count = tg_expr_sub(b->s, tg_arg_number(b, call, "high"), low);
    tg_require(b, tg_expr_gt(b->s, count, tg_fixed(b, 0)), "to draw from a range");
    if (tg_expr_is_int(count) && count->value > INT64_C(1) << 53)
        tg_reject(b, TG_UNSUPPORTED, "a range of more than 2^53 integers is not supported");
    tg_shape shape = result_shape(b, call);
    tg_value drawn =
        tg_cast(b, whole_below(b, uniform(b, call, &shape), tg_weak(b, count)), TG_INT64);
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
    {"uniform(self, from=0, to=1, generator=None)", rand_between},
    {"normal.Tensor_float|float_Tensor|Tensor_Tensor(mean, std=1, generator=None)", rand_normal},
    {"normal.float_float(mean, std, size, generator=None, dtype=None)", rand_normal},
    {"normal_functional(self, mean=0, std=1, generator=None)", rand_normal},
    {"normal_(self, mean=0, std=1, generator=None)", rand_normal, 0, TG_WRITES},
    {"exponential(self, lambd=1, generator=None)", rand_exponential},
    {"bernoulli(self, generator=None)", bernoulli},
    {"bernoulli.p|Tensor(self, p, generator=None)", bernoulli},
    {"bernoulli_.float(self, p=0.5, generator=None)", bernoulli, 0, TG_WRITES},
    {"randperm(n, dtype=int64)", permutation},
    {"multinomial(self, num_samples, replacement=False, generator=None)", multinomial},
    {0},
};

/* Functions of one or two numbers that are made of the elementary ones. */
#include <math.h>

#include "export/ops/op.h"

static tg_value other_of(tg_builder *b, const tg_call *call)
{
    return tg_arg_tensor(b, call, call->args.items[1].name);
}

/* The first two arguments in their common type, or a real one. */
static void real_pair(tg_builder *b, const tg_call *call, tg_value *x, tg_value *y)
{
    tg_value both[] = {tg_arg_self(b, call), other_of(b, call), tg_real(b, 0)};
    *x = tg_cast(b, both[0], tg_result_type(b, both, 3));
    *y = tg_cast(b, both[1], (*x)->dtype);
}

static tg_value real_self(tg_builder *b, const tg_call *call)
{
    return tg_to_float(b, tg_arg_self(b, call));
}

static tg_value is_zero(tg_builder *b, tg_value x)
{
    return tg_equal(b, x, tg_int(b, 0));
}

static tg_value is_finite(tg_builder *b, tg_value x)
{
    return tg_less(b, tg_abs(b, x), tg_real(b, INFINITY));
}

static tg_value fraction(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return tg_sub(b, x, tg_unary_op(b, TG_TRUNC, x));
}

static tg_value round_to(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    double decimals = tg_arg_real(b, call, "decimals");
    if (tg_dtype_is_whole(x->dtype))
        return x;
    tg_value power = tg_real(b, pow(10, fabs(decimals)));
    x = tg_unary_op(b, TG_ROUND, (decimals < 0 ? tg_div : tg_mul)(b, x, power));
    return (decimals < 0 ? tg_mul : tg_div)(b, x, power);
}

static tg_value convert_angle(tg_builder *b, tg_call *call)
{
    return tg_mul(b, real_self(b, call), tg_real(b, call->op->variant ? 180 / M_PI : M_PI / 180));
}

static tg_value angle(tg_builder *b, tg_call *call)
{
    tg_value x = real_self(b, call);
    if (tg_is_complex(x))
        return tg_angle(b, x);
    tg_value is_negative = tg_less(b, x, tg_int(b, 0));
    return tg_where(b, tg_is_nan(b, x), x,
                    tg_mul(b, tg_cast(b, is_negative, x->dtype), tg_real(b, M_PI)));
}

static tg_value sign_bit(tg_builder *b, tg_call *call)
{
    return tg_less(b, tg_binary_op(b, TG_COPYSIGN, tg_real(b, 1), real_self(b, call)),
                   tg_int(b, 0));
}

static tg_value heaviside(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return tg_where(b, is_zero(b, x), other_of(b, call),
                    tg_cast(b, tg_less(b, tg_int(b, 0), x), x->dtype));
}

static tg_value float_power(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), y = other_of(b, call);
    x = tg_cast(b, x, tg_is_complex(x) || tg_is_complex(y) ? TG_COMPLEX128 : TG_FLOAT64);
    return tg_pow(b, x, tg_cast(b, y, x->dtype));
}

/* fmax and fmin: the other one, where one is NaN. */
static tg_value extreme_number(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), y = other_of(b, call);
    tg_value extreme = tg_binary_op(b, call->op->variant, x, y);
    extreme = tg_where(b, tg_is_nan(b, y), tg_cast(b, x, extreme->dtype), extreme);
    return tg_where(b, tg_is_nan(b, x), tg_cast(b, y, extreme->dtype), extreme);
}

/* x * 2^exponent, in two steps, since the power alone may be past the range. */
static tg_value scaled_by(tg_builder *b, tg_value x, tg_value exponent)
{
    tg_value half = tg_floor(b, tg_mul(b, tg_clamp(b, exponent, -2000, 2000), tg_real(b, 0.5)));
    x = tg_mul(b, x, tg_unary_op(b, TG_EXP2, half));
    return tg_mul(b, x, tg_unary_op(b, TG_EXP2, tg_sub(b, exponent, half)));
}

static tg_value load_exponent(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), exponent = other_of(b, call);
    if (tg_dtype_is_float(x->dtype) && tg_dtype_is_whole(exponent->dtype))
        return tg_cast(b, scaled_by(b, tg_cast(b, x, TG_FLOAT64), tg_cast(b, exponent, TG_FLOAT64)),
                       x->dtype);
    return tg_mul(b, x, tg_unary_op(b, TG_EXP2, exponent));
}

static tg_value split_exponent(tg_builder *b, tg_call *call)
{
    tg_value x = real_self(b, call), exponent = tg_add(b, tg_unary_op(b, TG_LOGB, x), tg_int(b, 1));
    exponent = tg_where(b, is_finite(b, exponent), exponent, tg_int(b, 0));
    tg_return(b, call, scaled_by(b, x, tg_neg(b, exponent)));
    return tg_cast(b, exponent, TG_INT32);
}

static tg_value least_multiple(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), y = other_of(b, call);
    return tg_abs(b, tg_mul(b, tg_binary_op(b, TG_DIV, x, tg_binary_op(b, TG_GCD, x, y)), y));
}

/* log(exp(x) + exp(y)), or the same to the base 2 */
static tg_value log_of_sum(tg_builder *b, tg_call *call)
{
    tg_value x, y;
    real_pair(b, call, &x, &y);
    tg_value gap =
        tg_where(b, tg_equal(b, x, y), tg_int(b, 0), tg_neg(b, tg_abs(b, tg_sub(b, x, y))));
    tg_value rest = tg_unary_op(b, TG_LOG1P, tg_unary_op(b, call->op->variant, gap));
    return tg_add(b, tg_maximum(b, x, y),
                  call->op->variant == TG_EXP ? rest : tg_mul(b, rest, tg_real(b, M_LOG2E)));
}

static tg_value logit(tg_builder *b, tg_call *call)
{
    tg_value x = real_self(b, call);
    if (tg_arg_is_given(call, "eps") && tg_arg_real(b, call, "eps") >= 0) {
        tg_value low = tg_cast(b, tg_as_rounded(b, call, tg_arg_tensor(b, call, "eps")), x->dtype);
        tg_value high = tg_as_rounded(b, call, tg_sub(b, tg_int(b, 1), low));
        x = tg_where(b, tg_less(b, x, low), low, tg_minimum(b, x, high));
    }
    return tg_ln(b, tg_div(b, x, tg_sub(b, tg_int(b, 1), x)));
}

/* x * log(y), which is 0 where x is, unless y is NaN */
static tg_value times_log(tg_builder *b, tg_call *call)
{
    tg_value x, y;
    real_pair(b, call, &x, &y);
    tg_value product = tg_mul(b, x, tg_unary_op(b, call->op->variant, y));
    return tg_where(b, tg_and(b, is_zero(b, x), tg_equal(b, y, y)), tg_int(b, 0), product);
}

static tg_value sinc(tg_builder *b, tg_call *call)
{
    tg_value x = tg_mul(b, real_self(b, call), tg_real(b, M_PI));
    return tg_where(b, is_zero(b, x), tg_int(b, 1), tg_div(b, tg_unary_op(b, TG_SIN, x), x));
}

static tg_value normal_distribution(tg_builder *b, tg_call *call)
{
    tg_value x = tg_mul(b, real_self(b, call), tg_real(b, -M_SQRT1_2));
    return tg_mul(b, tg_unary_op(b, TG_ERFC, x), tg_real(b, 0.5));
}

/* Equal, or within atol + rtol * |other|. */
static tg_value is_close(tg_builder *b, tg_call *call)
{
    tg_value x, y, close = tg_equal(b, tg_arg_self(b, call), other_of(b, call));
    real_pair(b, call, &x, &y);
    tg_value gap = tg_abs(b, tg_as_rounded(b, call, tg_sub(b, x, y))),
             relative =
                 tg_abs(b, tg_as_rounded(b, call, tg_mul(b, y, tg_arg_tensor(b, call, "rtol"))));
    tg_value allowed = tg_as_rounded(
        b, call, tg_add(b, relative, tg_as_rounded(b, call, tg_arg_tensor(b, call, "atol"))));
    close = tg_or(b, close, tg_and(b, is_finite(b, gap), tg_at_most(b, gap, allowed)));
    return tg_arg_bool(b, call, "equal_nan")
               ? tg_or(b, close, tg_and(b, tg_is_nan(b, x), tg_is_nan(b, y)))
               : close;
}

static tg_value all_hold(tg_builder *b, tg_value truths)
{
    return tg_item(b, tg_cast(b, tg_reduce_axes(b, TG_PRODUCT, truths, ~0U), TG_BOOL));
}

static tg_value all_close(tg_builder *b, tg_call *call)
{
    return all_hold(b, is_close(b, call));
}

static tg_value all_equal(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), y = other_of(b, call);
    bool are_alike = tg_rank(x) == tg_rank(y);
    for (int axis = 0; are_alike && axis < tg_rank(x); axis++)
        are_alike = tg_branch(b, tg_expr_eq(b->s, x->shape.sizes[axis], y->shape.sizes[axis]),
                              "to compare tensors");
    return are_alike ? all_hold(b, tg_equal(b, x, y)) : tg_truth_value(b, tg_fixed(b, 0));
}

#define CLOSE "(self, other, rtol=1e-05, atol=1e-08, equal_nan=False)"

const tg_op tg_function_ops[] = {
    {"frac(self)", fraction},
    {"round.decimals(self, decimals)", round_to},
    {"deg2rad(self)", convert_angle, false},
    {"rad2deg(self)", convert_angle, true},
    {"angle(self)", angle},
    {"signbit(self)", sign_bit},
    {"heaviside(self, values)", heaviside},
    {"float_power.Tensor_Tensor|Tensor_Scalar|Scalar(self, exponent)", float_power},
    {"fmax(self, other)", extreme_number, TG_MAX},
    {"fmin(self, other)", extreme_number, TG_MIN},
    {"ldexp.Tensor(self, other)", load_exponent},
    {"frexp.Tensor(self)", split_exponent},
    {"lcm(self, other)", least_multiple},
    {"logaddexp(self, other)", log_of_sum, TG_EXP},
    {"logaddexp2(self, other)", log_of_sum, TG_EXP2},
    {"logit(self, eps=None)", logit},
    {"special_logit(self, eps=None)", logit},
    {"xlogy.Tensor|Scalar_Self|Scalar_Other(self, other)", times_log, TG_LOG},
    {"special_xlogy.default|self_scalar|other_scalar(self, other)", times_log, TG_LOG},
    {"special_xlog1py.default|self_scalar|other_scalar(self, other)", times_log, TG_LOG1P},
    {"sinc(self)", sinc},
    {"special_sinc(self)", sinc},
    {"special_ndtr(self)", normal_distribution},
    {"isclose" CLOSE, is_close},
    {"allclose" CLOSE, all_close},
    {"equal(self, other)", all_equal},
    {0},
};

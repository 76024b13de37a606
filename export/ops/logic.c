/* Comparisons, bit operations, and choosing between values. */
#include <math.h>

#include "export/ops/op.h"

static tg_value binary(tg_builder *b, tg_call *call)
{
    return tg_binary_op(b, call->op->variant, tg_arg_self(b, call),
                        tg_arg_tensor(b, call, "other"));
}

static tg_value swapped(tg_builder *b, tg_call *call)
{
    return tg_binary_op(b, call->op->variant, tg_arg_tensor(b, call, "other"),
                        tg_arg_self(b, call));
}

static tg_value logical(tg_builder *b, tg_call *call)
{
    tg_value x = tg_cast(b, tg_arg_self(b, call), TG_BOOL);
    return tg_binary_op(b, call->op->variant, x,
                        tg_cast(b, tg_arg_tensor(b, call, "other"), TG_BOOL));
}

static tg_value logical_not(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return tg_binary_op(b, TG_EQ, x, tg_scalar(b, x->dtype, tg_fixed(b, 0)));
}

static tg_value bitwise_not(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return tg_binary_op(b, TG_XOR, x, tg_scalar(b, x->dtype, tg_fixed(b, -1)));
}

static tg_value is_nan(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return tg_binary_op(b, TG_NE, x, x);
}

static tg_value against_infinity(tg_builder *b, tg_call *call)
{
    const tg_parts parts = tg_both_parts(b, tg_to_float(b, tg_arg_self(b, call)));
    tg_value infinity = tg_real(b, INFINITY),
             holds = tg_binary_op(b, call->op->variant, tg_abs(b, parts.re), infinity);
    if (!parts.im)
        return holds;
    return (call->op->variant == TG_EQ ? tg_or : tg_and)(
        b, holds, tg_binary_op(b, call->op->variant, tg_abs(b, parts.im), infinity));
}

static tg_value where(tg_builder *b, tg_call *call)
{
    return tg_where(b, tg_arg_tensor(b, call, "condition"), tg_arg_tensor(b, call, "self"),
                    tg_arg_tensor(b, call, "other"));
}

static tg_value masked_fill(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return tg_where(b, tg_arg_tensor(b, call, "mask"),
                    tg_cast(b, tg_arg_tensor(b, call, "value"), x->dtype), x);
}

static tg_value triangle(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return tg_triangle(b, x, call->op->variant, tg_arg_tensor(b, call, "diagonal"));
}

static tg_value is_infinity(tg_builder *b, tg_call *call)
{
    return tg_equal(b, tg_to_float(b, tg_arg_self(b, call)),
                    tg_real(b, copysign(INFINITY, call->op->variant)));
}

const tg_op tg_logic_ops[] = {
    {"eq.Tensor|Scalar(self, other)", binary, TG_EQ},
    {"ne.Tensor|Scalar(self, other)", binary, TG_NE},
    {"lt.Tensor|Scalar(self, other)", binary, TG_LT},
    {"le.Tensor|Scalar(self, other)", binary, TG_LE},
    {"gt.Tensor|Scalar(self, other)", swapped, TG_LT},
    {"ge.Tensor|Scalar(self, other)", swapped, TG_LE},
    {"bitwise_and.Tensor|Scalar|Scalar_Tensor(self, other)", binary, TG_AND},
    {"bitwise_or.Tensor|Scalar|Scalar_Tensor(self, other)", binary, TG_OR},
    {"bitwise_xor.Tensor|Scalar|Scalar_Tensor(self, other)", binary, TG_XOR},
    {"__and__.Tensor|Scalar(self, other)", binary, TG_AND},
    {"__or__.Tensor|Scalar(self, other)", binary, TG_OR},
    {"__xor__.Tensor|Scalar(self, other)", binary, TG_XOR},
    {"bitwise_not(self)", bitwise_not},
    {"logical_and(self, other)", logical, TG_AND},
    {"logical_or(self, other)", logical, TG_OR},
    {"logical_xor(self, other)", logical, TG_XOR},
    {"logical_not(self)", logical_not},
    {"isnan(self)", is_nan},
    {"isinf(self)", against_infinity, TG_EQ},
    {"isfinite(self)", against_infinity, TG_LT},
    {"where.self|ScalarSelf|ScalarOther|Scalar(condition, self, other)", where},
    {"masked_fill.Scalar|Tensor(self, mask, value)", masked_fill},
    {"tril(self, diagonal=0)", triangle, false},
    {"triu(self, diagonal=0)", triangle, true},
    {"not_equal.Tensor|Scalar(self, other)", binary, TG_NE},
    {"less.Tensor|Scalar(self, other)", binary, TG_LT},
    {"less_equal.Tensor|Scalar(self, other)", binary, TG_LE},
    {"greater.Tensor|Scalar(self, other)", swapped, TG_LT},
    {"greater_equal.Tensor|Scalar(self, other)", swapped, TG_LE},
    {"bitwise_left_shift.Tensor|Tensor_Scalar|Scalar_Tensor(self, other)", binary, TG_SHIFT_LEFT},
    {"bitwise_right_shift.Tensor|Tensor_Scalar|Scalar_Tensor(self, other)", binary, TG_SHIFT_RIGHT},
    {"__lshift__.Tensor|Scalar(self, other)", binary, TG_SHIFT_LEFT},
    {"__rshift__.Tensor|Scalar(self, other)", binary, TG_SHIFT_RIGHT},
    {"isposinf(self)", is_infinity, 1},
    {"isneginf(self)", is_infinity, -1},
    {0},
};

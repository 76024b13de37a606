/* Arithmetic and the elementary functions. */
#include <math.h>

#include "export/ops/op.h"

static tg_value unary(tg_builder *b, tg_call *call)
{
    return tg_unary_op(b, call->op->variant, tg_arg_self(b, call));
}

static tg_value binary(tg_builder *b, tg_call *call)
{
    return tg_binary_op(b, call->op->variant, tg_arg_self(b, call),
                        tg_arg_tensor(b, call, "other"));
}

static tg_value rounded(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return tg_dtype_is_whole(x->dtype) ? x : unary(b, call);
}

/* x + alpha * y or x - alpha * y. Alpha has no say in the type. */
static tg_value add_scaled(tg_builder *b, tg_pointwise op, tg_value x, tg_value y, tg_value alpha)
{
    if (!alpha->is_weak || !tg_is_number(alpha) || tg_number_of(alpha) != 1) {
        tg_dtype dtype = tg_result_type(b, (tg_value[]){x, y}, 2);
        y = tg_cast(b, y, dtype);
        y = tg_mul(b, y, tg_cast(b, alpha, dtype));
    }
    return tg_binary_op(b, op, x, y);
}

static tg_value rounded_self(tg_builder *b, const tg_call *call)
{
    return tg_as_rounded(b, call, tg_arg_self(b, call));
}

static tg_value rounded_other(tg_builder *b, const tg_call *call)
{
    return tg_as_rounded(b, call, tg_arg_tensor(b, call, "other"));
}

static tg_value add(tg_builder *b, tg_call *call)
{
    return add_scaled(b, call->op->variant, rounded_self(b, call), rounded_other(b, call),
                      tg_arg_tensor(b, call, "alpha"));
}

static tg_value rsub(tg_builder *b, tg_call *call)
{
    return add_scaled(b, TG_SUB, rounded_other(b, call), rounded_self(b, call),
                      tg_arg_tensor(b, call, "alpha"));
}

static tg_value add_product(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_tensor(b, call, "tensor1"), y = tg_arg_tensor(b, call, "tensor2");
    tg_value term = call->op->variant == TG_MUL ? tg_mul(b, x, y) : tg_div(b, x, y);
    return add_scaled(b, TG_ADD, tg_arg_self(b, call), term, tg_arg_tensor(b, call, "value"));
}

/* C's remainder. Of integers it refuses a zero divisor, as PyTorch does. */
static tg_value truncated_remainder(tg_builder *b, tg_value x, tg_value y)
{
    tg_value remainder = tg_binary_op(b, TG_FMOD, x, y), divisor = remainder->operands[1];
    tg_expr known = tg_uniform_value(divisor);
    bool is_safe = known && tg_expr_is_int(known) && (int8_t)known->value != 0;
    if (!tg_dtype_is_float(remainder->dtype) && !is_safe)
        tg_insist(b, divisor, "an integer is divided by zero");
    return remainder;
}

/* Where flooring and truncating differ: the remainder is not zero, and its sign is not y's. */
static tg_value needs_correction(tg_builder *b, tg_value remainder)
{
    tg_value zero = tg_int(b, 0), is_negative = tg_less(b, remainder, zero);
    tg_value differs =
        tg_binary_op(b, TG_NE, is_negative, tg_less(b, remainder->operands[1], zero));
    return tg_binary_op(b, TG_AND, differs, tg_cast(b, remainder, TG_BOOL));
}

static tg_value floor_quotient(tg_builder *b, tg_value x, tg_value y)
{
    tg_value remainder = truncated_remainder(b, x, y);
    if (!tg_dtype_is_float(remainder->dtype))
        return tg_binary_op(b, TG_FLOORDIV, remainder->operands[0], remainder->operands[1]);
    tg_value correction = tg_cast(b, needs_correction(b, remainder), remainder->dtype);
    /* As Python does it: x - remainder is a multiple of y, so the quotient is all but whole. */
    tg_value whole =
        tg_unary_op(b, TG_ROUND, tg_sub(b, tg_div(b, tg_sub(b, x, remainder), y), correction));
    tg_value plain = tg_div(b, x, y);
    return tg_where(b, tg_cast(b, remainder->operands[1], TG_BOOL), whole, plain);
}

static tg_value divide(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), y = tg_arg_tensor(b, call, "other");
    if (call->op->variant == TG_FLOOR || tg_arg_equals(call, "rounding_mode", "floor"))
        return floor_quotient(b, x, y);
    if (!tg_arg_is_given(call, "rounding_mode"))
        return tg_div(b, x, y);
    if (tg_dtype_is_float(truncated_remainder(b, x, y)->dtype))
        return tg_unary_op(b, TG_TRUNC, tg_div(b, x, y));
    return tg_binary_op(b, TG_DIV, x, y);
}

static tg_value modulo(tg_builder *b, tg_call *call)
{
    tg_value remainder = truncated_remainder(b, rounded_self(b, call), rounded_other(b, call));
    if (call->op->variant == TG_TRUNC)
        return remainder;
    if (!tg_dtype_is_float(remainder->dtype))
        return tg_binary_op(b, TG_MOD, remainder->operands[0], remainder->operands[1]);
    tg_value corrected = tg_add(b, remainder, remainder->operands[1]);
    return tg_where(b, needs_correction(b, remainder), corrected, remainder);
}

static tg_value reciprocal_of(tg_builder *b, tg_value x)
{
    return tg_div(b, tg_real(b, 1), x);
}

/* The common exponents are multiplied out, as in PyTorch. */
static tg_value power(tg_builder *b, tg_call *call)
{
    tg_value x = rounded_self(b, call), y = tg_arg_tensor(b, call, "exponent");
    if (!y->is_weak || !tg_expr_is_number(y->as.scalar))
        return tg_binary_op(b, TG_POW, x, y);
    double exponent = tg_expr_number(y->as.scalar);
    x = tg_cast(b, x, tg_result_type(b, (tg_value[]){x, y}, 2));
    if (exponent == 1 || exponent == 2 || exponent == 3)
        return exponent == 1 ? x : tg_mul(b, exponent == 2 ? x : tg_mul(b, x, x), x);
    if (fabs(exponent) == 0.5)
        return exponent > 0 ? tg_unary_op(b, TG_SQRT, x) : tg_rsqrt(b, x);
    if (!tg_dtype_is_whole(x->dtype) && (exponent == -1 || exponent == -2))
        return reciprocal_of(b, exponent == -1 ? x : tg_mul(b, x, x));
    return tg_binary_op(b, TG_POW, x, y);
}

static tg_value square(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    x = x->dtype == TG_BOOL ? tg_cast(b, x, TG_INT64) : x;
    return tg_mul(b, x, x);
}

static tg_value reciprocal(tg_builder *b, tg_call *call)
{
    return reciprocal_of(b, tg_arg_self(b, call));
}

static tg_value reciprocal_root(tg_builder *b, tg_call *call)
{
    return tg_rsqrt(b, tg_arg_self(b, call));
}

static tg_value sign(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), zero = tg_int(b, 0);
    if (tg_is_complex(x)) {
        tg_value size = tg_abs(b, x), unit = tg_div(b, x, size);
        return tg_where(b, tg_equal(b, size, zero), zero, unit);
    }
    tg_value positive = tg_cast(b, tg_less(b, zero, x), x->dtype);
    return tg_sub(b, positive, tg_cast(b, tg_less(b, x, zero), x->dtype));
}

static bool is_plain_limit(tg_value limit)
{
    return !limit || (limit->is_weak && tg_expr_is_number(limit->as.scalar));
}

static tg_value clamp(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_value min = tg_arg_optional(b, call, "min"), max = tg_arg_optional(b, call, "max");
    tg_dtype dtype = tg_result_type(b, (tg_value[]){x, min ? min : x, max ? max : x}, 3);
    x = tg_cast(b, x, dtype);
    if (dtype == TG_FLOAT32 && is_plain_limit(min) && is_plain_limit(max))
        return tg_clamp(b, x, min ? tg_expr_number(min->as.scalar) : -INFINITY,
                        max ? tg_expr_number(max->as.scalar) : INFINITY);
    x = min ? tg_binary_op(b, TG_MAX, x, tg_cast(b, min, dtype)) : x;
    return max ? tg_binary_op(b, TG_MIN, x, tg_cast(b, max, dtype)) : x;
}

static tg_value lerp(tg_builder *b, tg_call *call)
{
    return tg_lerp(b, tg_arg_self(b, call), tg_arg_tensor(b, call, "end"),
                   tg_arg_tensor(b, call, "weight"));
}

static tg_value nan_to_num(tg_builder *b, tg_call *call)
{
    tg_value z = tg_arg_self(b, call), x = tg_as_pairs(b, z);
    const tg_dtype_info *stored = &tg_dtypes[x->dtype == TG_FLOAT32 ? call->rounded : x->dtype];
    const double largest = ldexp(1 - ldexp(1, -stored->digits), stored->bound);
    const struct {
        const char *name;
        double special, otherwise;
    } cases[] = {{"nan", NAN, 0}, {"posinf", INFINITY, largest}, {"neginf", -INFINITY, -largest}};
    const bool clamps = x->dtype == TG_FLOAT32 && !tg_arg_is_given(call, "posinf") &&
                        !tg_arg_is_given(call, "neginf");
    tg_value result = clamps ? tg_clamp(b, x, -largest, largest) : x;
    for (size_t i = 0; i < (clamps ? 1 : TG_COUNT(cases)) && tg_dtype_is_float(x->dtype); i++) {
        tg_value given = tg_arg_optional(b, call, cases[i].name);
        tg_value matches = i ? tg_binary_op(b, TG_EQ, x, tg_real(b, cases[i].special))
                             : tg_binary_op(b, TG_NE, x, x);
        result = tg_where(b, matches, given ? given : tg_real(b, cases[i].otherwise), result);
    }
    return x == z ? result : tg_from_pairs(b, result);
}

/* The neighbour in float32 is not that in 16 bits. */
static tg_value next_after(tg_builder *b, tg_call *call)
{
    if (call->rounded != TG_FLOAT32)
        tg_reject(b, TG_UNSUPPORTED, "it is not supported on %s", tg_dtypes[call->rounded].name);
    return binary(b, call);
}

const tg_op tg_arithmetic_ops[] = {
    {"add.Tensor|Scalar(self, other, alpha=1)", add, TG_ADD},
    {"sub.Tensor|Scalar(self, other, alpha=1)", add, TG_SUB},
    {"subtract.Tensor|Scalar(self, other, alpha=1)", add, TG_SUB},
    {"rsub.Tensor|Scalar(self, other, alpha=1)", rsub},
    {"mul.Tensor|Scalar(self, other)", binary, TG_MUL},
    {"multiply.Tensor|Scalar(self, other)", binary, TG_MUL},
    {"addcmul(self, tensor1, tensor2, value=1)", add_product, TG_MUL},
    {"addcdiv(self, tensor1, tensor2, value=1)", add_product, TG_DIV},
    {"div.Tensor|Scalar(self, other)", divide},
    {"divide.Tensor|Scalar(self, other)", divide},
    {"true_divide.Tensor|Scalar(self, other)", divide},
    {"div.Tensor_mode|Scalar_mode(self, other, rounding_mode)", divide},
    {"floor_divide.default|Scalar(self, other)", divide, TG_FLOOR},
    {"remainder.Tensor|Scalar|Scalar_Tensor(self, other)", modulo, TG_FLOOR},
    {"fmod.Tensor|Scalar(self, other)", modulo, TG_TRUNC},
    {"pow.Tensor_Scalar|Tensor_Tensor|Scalar(self, exponent)", power},
    {"pow_.Scalar|Tensor(self, exponent)", power, 0, TG_WRITES},
    {"square(self)", square},
    {"reciprocal(self)", reciprocal},
    {"rsqrt(self)", reciprocal_root},
    {"sign(self)", sign},
    {"minimum(self, other)", binary, TG_MIN},
    {"maximum(self, other)", binary, TG_MAX},
    {"min.other(self, other)", binary, TG_MIN},
    {"max.other(self, other)", binary, TG_MAX},
    {"clamp.default|Tensor(self, min=None, max=None)", clamp},
    {"clip.default|Tensor(self, min=None, max=None)", clamp},
    {"clamp_min.default|Tensor(self, min)", clamp},
    {"clamp_max.default|Tensor(self, max)", clamp},
    {"lerp.Scalar|Tensor(self, end, weight)", lerp},
    {"nan_to_num(self, nan=None, posinf=None, neginf=None)", nan_to_num},
    {"atan2(self, other)", binary, TG_ATAN2},
    {"hypot(self, other)", binary, TG_HYPOT},
    {"copysign.Tensor|Scalar(self, other)", binary, TG_COPYSIGN},
    {"floor(self)", rounded, TG_FLOOR},
    {"ceil(self)", rounded, TG_CEIL},
    {"trunc(self)", rounded, TG_TRUNC},
    {"round(self)", rounded, TG_ROUND},
    {"neg(self)", unary, TG_NEG},
    {"abs(self)", unary, TG_ABS},
    {"sqrt(self)", unary, TG_SQRT},
    {"exp(self)", unary, TG_EXP},
    {"exp2(self)", unary, TG_EXP2},
    {"expm1(self)", unary, TG_EXPM1},
    {"log(self)", unary, TG_LOG},
    {"log2(self)", unary, TG_LOG2},
    {"log10(self)", unary, TG_LOG10},
    {"log1p(self)", unary, TG_LOG1P},
    {"erf(self)", unary, TG_ERF},
    {"erfc(self)", unary, TG_ERFC},
    {"sin(self)", unary, TG_SIN},
    {"cos(self)", unary, TG_COS},
    {"tan(self)", unary, TG_TAN},
    {"asin(self)", unary, TG_ASIN},
    {"acos(self)", unary, TG_ACOS},
    {"atan(self)", unary, TG_ATAN},
    {"sinh(self)", unary, TG_SINH},
    {"cosh(self)", unary, TG_COSH},
    {"tanh(self)", unary, TG_TANH},
    {"asinh(self)", unary, TG_ASINH},
    {"acosh(self)", unary, TG_ACOSH},
    {"atanh(self)", unary, TG_ATANH},
    {"absolute(self)", unary, TG_ABS},
    {"negative(self)", unary, TG_NEG},
    {"erfinv(self)", unary, TG_ERFINV},
    {"i0(self)", unary, TG_I0},
    {"arcsin(self)", unary, TG_ASIN},
    {"arccos(self)", unary, TG_ACOS},
    {"arctan(self)", unary, TG_ATAN},
    {"arcsinh(self)", unary, TG_ASINH},
    {"arccosh(self)", unary, TG_ACOSH},
    {"arctanh(self)", unary, TG_ATANH},
    {"special_erf(self)", unary, TG_ERF},
    {"special_erfc(self)", unary, TG_ERFC},
    {"special_erfinv(self)", unary, TG_ERFINV},
    {"special_exp2(self)", unary, TG_EXP2},
    {"special_expm1(self)", unary, TG_EXPM1},
    {"special_log1p(self)", unary, TG_LOG1P},
    {"special_i0(self)", unary, TG_I0},
    {"special_expit(self)", unary, TG_SIGMOID},
    {"fix(self)", rounded, TG_TRUNC},
    {"sgn(self)", sign},
    {"arctan2(self, other)", binary, TG_ATAN2},
    {"nextafter(self, other)", next_after, TG_NEXTAFTER},
    {"gcd(self, other)", binary, TG_GCD},
    {"divide.Tensor_mode|Scalar_mode(self, other, rounding_mode)", divide},
    {0},
};

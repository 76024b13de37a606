/* Activation functions. */
#include <math.h>

#include "export/ops/op.h"

static tg_value primitive(tg_builder *b, tg_call *call)
{
    return tg_unary_op(b, call->op->variant, tg_arg_self(b, call));
}

static tg_value relu(tg_builder *b, tg_call *call)
{
    return tg_clamp(b, tg_arg_self(b, call), 0,
                    call->op->variant ? (double)call->op->variant : INFINITY);
}

static tg_value hardtanh(tg_builder *b, tg_call *call)
{
    return tg_clamp(b, tg_arg_self(b, call), tg_arg_real(b, call, "min_val"),
                    tg_arg_real(b, call, "max_val"));
}

static tg_value gelu(tg_builder *b, tg_call *call)
{
    bool is_tanh = tg_arg_equals(call, "approximate", "tanh");
    return tg_unary_op(b, is_tanh ? TG_GELU_TANH : TG_GELU, tg_arg_self(b, call));
}

/* relu6(x + 3) / 6 */
static tg_value hardsigmoid(tg_builder *b, tg_call *call)
{
    tg_value gate = tg_clamp(b, tg_add(b, tg_arg_self(b, call), tg_real(b, 3)), 0, 6);
    return tg_div(b, gate, tg_real(b, 6));
}

/* x where it is positive, `otherwise` elsewhere */
static tg_value rectified(tg_builder *b, tg_value x, tg_value otherwise)
{
    return tg_where(b, tg_less(b, tg_real(b, 0), x), x, otherwise);
}

static tg_value leaky_relu(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), slope = tg_arg_tensor(b, call, "negative_slope");
    tg_value leaked = tg_mul(b, x, slope);
    tg_expr e = tg_arg_number(b, call, "negative_slope");
    bool is_gentle = tg_expr_is_number(e) && tg_expr_number(e) > 0 && tg_expr_number(e) <= 1;
    return is_gentle ? tg_binary_op(b, TG_MAX, x, leaked) : rectified(b, x, leaked);
}

static tg_value prelu(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), weight = tg_arg_tensor(b, call, "weight");
    weight = tg_along(b, tg_flatten(b, weight, 0, tg_rank(weight)), 1, tg_rank(x));
    return rectified(b, x, tg_mul(b, x, weight));
}

/* scale * (x, or alpha * (exp(x * input_scale) - 1) where x is not positive) */
static tg_value exponential_unit(tg_builder *b, tg_value x, double alpha, double scale,
                                 double input_scale)
{
    tg_value curve = tg_unary_op(b, TG_EXPM1, tg_mul(b, x, tg_real(b, input_scale)));
    tg_value unscaled = rectified(b, x, tg_mul(b, curve, tg_real(b, alpha)));
    return tg_mul(b, unscaled, tg_real(b, scale));
}

static tg_value elu(tg_builder *b, tg_call *call)
{
    return exponential_unit(b, tg_arg_self(b, call), tg_arg_real(b, call, "alpha"),
                            tg_arg_real(b, call, "scale"), tg_arg_real(b, call, "input_scale"));
}

static tg_value selu(tg_builder *b, tg_call *call)
{
    return exponential_unit(b, tg_arg_self(b, call), 1.6732632423543772, 1.0507009873554805, 1);
}

static tg_value celu(tg_builder *b, tg_call *call)
{
    double alpha = tg_arg_real(b, call, "alpha");
    return exponential_unit(b, tg_arg_self(b, call), alpha, 1, 1 / alpha);
}

/* log(1 + exp(x)) */
static tg_value soft(tg_builder *b, tg_value x)
{
    return tg_unary_op(b, TG_LOG1P, tg_unary_op(b, TG_EXP, x));
}

static tg_value softplus(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), beta = tg_arg_tensor(b, call, "beta");
    tg_value scaled = tg_mul(b, x, beta), curve = tg_div(b, soft(b, scaled), beta);
    return tg_where(b, tg_less(b, tg_arg_tensor(b, call, "threshold"), scaled), x, curve);
}

static tg_value mish(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return tg_mul(b, x, tg_unary_op(b, TG_TANH, soft(b, x)));
}

/* min(x, 0) - log(1 + exp(-|x|)) */
static tg_value log_sigmoid(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_value tail = soft(b, tg_unary_op(b, TG_NEG, tg_unary_op(b, TG_ABS, x)));
    return tg_sub(b, tg_clamp(b, x, -INFINITY, 0), tail);
}

static tg_value threshold(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_value is_low =
        tg_binary_op(b, TG_LE, x, tg_cast(b, tg_arg_tensor(b, call, "threshold"), x->dtype));
    return tg_where(b, is_low, tg_cast(b, tg_arg_tensor(b, call, "value"), x->dtype), x);
}

/* The first half, gated by the second. */
static tg_value glu(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    int axis = tg_arg_axis(b, call, "dim", tg_rank(x));
    tg_expr size = tg_size(b, x, axis), half = tg_expr_floordiv(b->s, size, tg_fixed(b, 2));
    tg_require_equal(b, tg_expr_mod(b->s, size, tg_fixed(b, 2)), tg_fixed(b, 0),
                     "to halve an axis");
    tg_value gate = tg_unary_op(b, TG_SIGMOID, tg_narrow(b, x, axis, half, half));
    return tg_mul(b, tg_narrow(b, x, axis, tg_fixed(b, 0), half), gate);
}

static tg_value dropout(tg_builder *b, tg_call *call)
{
    tg_expect_evaluation(b, tg_arg_bool(b, call, "train") && tg_arg_real(b, call, "p") != 0);
    return tg_arg_self(b, call);
}

/* 0 within `lambd` of it. Further out, the soft form moves towards 0 by that much. */
static tg_value shrink(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    double limit = tg_arg_real(b, call, "lambd");
    if (call->op->variant)
        return tg_sub(b, x, tg_clamp(b, x, -limit, limit));
    return tg_where(b, tg_at_most(b, tg_abs(b, x), tg_as_rounded(b, call, tg_real(b, limit))),
                    tg_int(b, 0), x);
}

static tg_value random_relu(tg_builder *b, tg_call *call)
{
    tg_expect_evaluation(b, tg_arg_bool(b, call, "training"));
    tg_value x = tg_arg_self(b, call);
    double slope = (tg_arg_real(b, call, "lower") + tg_arg_real(b, call, "upper")) / 2;
    return rectified(b, x, tg_mul(b, x, tg_real(b, slope)));
}

static tg_value native_dropout(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    bool is_training = !tg_arg_is_given(call, "train") || tg_arg_bool(b, call, "train");
    tg_expect_evaluation(b, is_training && tg_arg_real(b, call, "p") != 0);
    tg_return(b, call, x);
    return tg_full(b, TG_BOOL, &x->shape, tg_fixed(b, 1));
}

const tg_op tg_activation_ops[] = {
    {"sigmoid(self)", primitive, TG_SIGMOID},
    {"silu(self)", primitive, TG_SILU},
    {"hardswish(self)", primitive, TG_HARDSWISH},
    {"relu(self)", relu},
    {"relu6(self)", relu, 6},
    {"hardtanh(self, min_val=-1, max_val=1)", hardtanh},
    {"gelu(self, approximate='none')", gelu},
    {"hardsigmoid(self)", hardsigmoid},
    {"leaky_relu(self, negative_slope=0.01)", leaky_relu},
    {"prelu(self, weight)", prelu},
    {"elu(self, alpha=1, scale=1, input_scale=1)", elu},
    {"selu(self)", selu},
    {"celu(self, alpha=1.0)", celu},
    {"softplus(self, beta=1, threshold=20)", softplus},
    {"mish(self)", mish},
    {"log_sigmoid(self)", log_sigmoid},
    {"threshold(self, threshold, value)", threshold},
    {"glu(self, dim=-1)", glu},
    {"dropout(input, p, train)", dropout, 0, TG_ALIASES},
    {"dropout_(self, p, train)", dropout, 0, TG_ALIASES},
    {"feature_dropout(input, p, train)", dropout, 0, TG_ALIASES},
    {"feature_dropout_(self, p, train)", dropout, 0, TG_ALIASES},
    {"alpha_dropout(input, p, train)", dropout, 0, TG_ALIASES},
    {"alpha_dropout_(self, p, train)", dropout, 0, TG_ALIASES},
    {"feature_alpha_dropout(input, p, train)", dropout, 0, TG_ALIASES},
    {"native_dropout(input, p, train)", native_dropout},
    {"hardshrink(self, lambd=0.5)", shrink, false},
    {"softshrink(self, lambd=0.5)", shrink, true},
    {"rrelu(self, lower=0.125, upper=0.3333333333333333, training=False, generator=None)",
     random_relu},
    {0},
};

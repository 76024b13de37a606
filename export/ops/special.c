/* The gamma function and its kin, and those of the normal distribution. They compute in float64. */
#include <math.h>

#include "export/ops/op.h"

typedef tg_value function(tg_builder *b, tg_value x);

static tg_value plus(tg_builder *b, tg_value x, double term)
{
    return tg_add(b, x, tg_real(b, term));
}

static tg_value times(tg_builder *b, tg_value x, double factor)
{
    return tg_mul(b, x, tg_real(b, factor));
}

static tg_value inverse(tg_builder *b, tg_value x)
{
    return tg_div(b, tg_real(b, 1), x);
}

static tg_value is_below(tg_builder *b, tg_value x, double limit)
{
    return tg_less(b, x, tg_real(b, limit));
}

/* `y`, but for `value` where `x` is `point`. */
static tg_value except_at(tg_builder *b, tg_value y, tg_value x, double point, double value)
{
    tg_value is_there = tg_equal(b, x, tg_real(b, point));
    return tg_where(b, is_there, tg_real(b, value), y);
}

/* From this on, that many terms of an asymptotic series in 1 / x^2 fill a float64. */
enum { FAR = 8, TERMS = 8 };
/* B(2), B(4), ... */
static const double bernoulli[TERMS] = {1. / 6,  -1. / 30,     1. / 42, -1. / 30,
                                        5. / 66, -691. / 2730, 7. / 6,  -3617. / 510};

static tg_value polynomial(tg_builder *b, tg_value x, const double *coefficients)
{
    tg_value sum = tg_real(b, coefficients[TERMS - 1]);
    for (int i = TERMS - 1; i--;)
        sum = plus(b, tg_mul(b, x, sum), coefficients[i]);
    return sum;
}

/* pi times the distance from the nearest integer, which is exact. */
static tg_value phase_of(tg_builder *b, tg_value x)
{
    return times(b, tg_sub(b, x, tg_unary_op(b, TG_ROUND, x)), M_PI);
}

/* Stirling's series for |x|, moved far if it is not, and reflected if x is negative. */
static tg_value log_gamma(tg_builder *b, tg_value x)
{
    double coefficients[TERMS];
    for (int i = 0; i < TERMS; i++)
        coefficients[i] = bernoulli[i] / ((2 * i + 2) * (2 * i + 1));
    tg_value size = tg_abs(b, x), is_near = is_below(b, size, FAR), passed = size;
    for (int i = 1; i < FAR; i++)
        passed = tg_mul(b, passed, plus(b, size, i));
    tg_value far = tg_where(b, is_near, plus(b, size, FAR), size), small = inverse(b, far);
    tg_value y = plus(b, tg_ln(b, far), -1);
    y = plus(b, tg_mul(b, y, plus(b, far, -0.5)), (log(2 * M_PI) - 1) / 2);
    y = tg_add(b, y, tg_mul(b, small, polynomial(b, tg_mul(b, small, small), coefficients)));
    passed = tg_where(b, is_near, passed, tg_real(b, 1));
    tg_value wave = tg_mul(b, size, tg_abs(b, tg_unary_op(b, TG_SIN, phase_of(b, size)))),
             is_negative = is_below(b, x, 0);
    passed = tg_where(b, is_negative, tg_div(b, passed, times(b, wave, M_1_PI)), passed);
    y = tg_sub(b, y, tg_ln(b, passed));
    y = tg_where(b, is_negative, tg_neg(b, y), y);
    return except_at(b, except_at(b, except_at(b, y, x, 1, 0), x, 2, 0), size, INFINITY, INFINITY);
}

/* From that of 1 + |x|, in the same way. */
static tg_value digamma(tg_builder *b, tg_value x)
{
    double coefficients[TERMS];
    for (int i = 0; i < TERMS; i++)
        coefficients[i] = bernoulli[i] / (2 * i + 2);
    tg_value size = tg_abs(b, x), far = plus(b, size, FAR), small = inverse(b, far),
             square = tg_mul(b, small, small);
    tg_value y = tg_mul(b, square, polynomial(b, square, coefficients));
    y = tg_add(b, y, times(b, small, 0.5));
    for (int i = 1; i < FAR; i++)
        y = tg_add(b, y, inverse(b, plus(b, size, i)));
    y = tg_sub(b, tg_ln(b, far), y);
    tg_value phase = phase_of(b, size), divisor = times(b, tg_unary_op(b, TG_TAN, phase), -M_1_PI);
    divisor = except_at(b, divisor, phase, 0, NAN);
    return tg_sub(b, y, inverse(b, tg_where(b, is_below(b, x, 0), divisor, x)));
}

static tg_value entropy(tg_builder *b, tg_value x)
{
    tg_value y = tg_neg(b, tg_mul(b, x, tg_ln(b, x))), is_negative = is_below(b, x, 0);
    return except_at(b, tg_where(b, is_negative, tg_real(b, -INFINITY), y), x, 0, 0);
}

/* exp(x^2) erfc(x), by its asymptotic series before either factor leaves the range. */
static tg_value scaled_erfc(tg_builder *b, tg_value x)
{
    enum { LAST_PLAIN = 20 };
    double coefficients[TERMS] = {M_2_SQRTPI / 2};
    for (int i = 1; i < TERMS; i++)
        coefficients[i] = coefficients[i - 1] * (0.5 - i);
    tg_value square = tg_mul(b, x, x), plain = tg_exp(b, square),
             far = tg_div(b, polynomial(b, inverse(b, square), coefficients), x);
    plain = tg_mul(b, plain, tg_unary_op(b, TG_ERFC, x));
    return tg_where(b, is_below(b, x, LAST_PLAIN), plain, far);
}

static tg_value log_of_normal(tg_builder *b, tg_value x)
{
    tg_value t = times(b, x, M_SQRT1_2),
             tail = tg_ln(b, times(b, scaled_erfc(b, tg_neg(b, t)), 0.5));
    tail = tg_sub(b, tail, tg_mul(b, t, t));
    tg_value bulk = tg_unary_op(b, TG_LOG1P, times(b, tg_unary_op(b, TG_ERFC, t), -0.5));
    return tg_where(b, is_below(b, x, -1), tail, bulk);
}

static tg_value bessel_one(tg_builder *b, tg_value x)
{
    tg_value root = tg_exp(b, times(b, tg_abs(b, x), 0.5));
    return tg_mul(b, tg_mul(b, tg_unary_op(b, TG_I1E, x), root), root);
}

static tg_value in_float64(tg_builder *b, tg_value x, function *f)
{
    x = tg_to_float(b, x);
    return tg_cast(b, f(b, tg_cast(b, x, TG_FLOAT64)), x->dtype);
}

enum { LOG_GAMMA, DIGAMMA, ENTROPY, SCALED_ERFC, LOG_OF_NORMAL, BESSEL_ONE };

static tg_value composed(tg_builder *b, tg_call *call)
{
    static function *const functions[] = {log_gamma,   digamma,       entropy,
                                          scaled_erfc, log_of_normal, bessel_one};
    return in_float64(b, tg_arg_self(b, call), functions[call->op->variant]);
}

static tg_value elementary(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), y = tg_arg_optional(b, call, "other");
    return y ? tg_binary_op(b, call->op->variant, x, y) : tg_unary_op(b, call->op->variant, x);
}

/* (-1)^(n + 1) n! zeta(n + 1, x) */
static tg_value polygamma(tg_builder *b, tg_call *call)
{
    const int64_t order = tg_arg_int(b, call, "n");
    tg_value x = tg_to_float(b, tg_arg_tensor(b, call, "self"));
    tg_expect(b, order >= 0, "an order that is not negative");
    if (!order)
        return in_float64(b, x, digamma);
    tg_value y = tg_cast(b, x, TG_FLOAT64);
    y = tg_binary_op(b, TG_ZETA, tg_real(b, (double)order + 1), y);
    return tg_cast(b, times(b, y, tgamma((double)order + 1) * (order % 2 ? 1 : -1)), x->dtype);
}

static tg_value multivariate_log_gamma(tg_builder *b, tg_call *call)
{
    const int64_t order = tg_arg_int(b, call, "p");
    tg_value x = tg_to_float(b, tg_arg_self(b, call));
    tg_expect(b, order >= 1, "at least one dimension");
    tg_value halves = times(b, tg_cast(b, tg_iota(b, tg_fixed(b, order)), TG_FLOAT64), 0.5);
    tg_value terms =
        log_gamma(b, tg_sub(b, tg_unsqueeze(b, tg_cast(b, x, TG_FLOAT64), tg_rank(x)), halves));
    tg_value sum =
        tg_drop_axes(b, tg_reduce_axes(b, TG_SUM, terms, 1U << tg_rank(x)), 1U << tg_rank(x));
    return tg_cast(b, plus(b, sum, (double)order * (double)(order - 1) / 4 * log(M_PI)), x->dtype);
}

const tg_op tg_special_ops[] = {
    {"lgamma(self)", composed, LOG_GAMMA},
    {"special_gammaln(self)", composed, LOG_GAMMA},
    {"digamma(self)", composed, DIGAMMA},
    {"special_digamma(self)", composed, DIGAMMA},
    {"special_psi(self)", composed, DIGAMMA},
    {"polygamma(n, self)", polygamma},
    {"polygamma_(self, n)", polygamma, 0, TG_WRITES},
    {"special_polygamma(n, self)", polygamma},
    {"mvlgamma(self, p)", multivariate_log_gamma},
    {"special_multigammaln(self, p)", multivariate_log_gamma},
    {"igamma(self, other)", elementary, TG_IGAMMA},
    {"special_gammainc(self, other)", elementary, TG_IGAMMA},
    {"igammac(self, other)", elementary, TG_IGAMMAC},
    {"special_gammaincc(self, other)", elementary, TG_IGAMMAC},
    {"special_zeta.default|self_scalar|other_scalar(self, other)", elementary, TG_ZETA},
    {"special_entr(self)", composed, ENTROPY},
    {"special_erfcx(self)", composed, SCALED_ERFC},
    {"special_log_ndtr(self)", composed, LOG_OF_NORMAL},
    {"special_ndtri(self)", elementary, TG_NDTRI},
    {"special_i0e(self)", elementary, TG_I0E},
    {"special_i1e(self)", elementary, TG_I1E},
    {"special_i1(self)", composed, BESSEL_ONE},
    {0},
};

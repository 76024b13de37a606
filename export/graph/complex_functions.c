/* The elementary functions of complex numbers. On a cut, the sign of a zero picks the side, as in
 * C. */
#include <math.h>

#include "export/graph/complex.h"

static tg_value of(tg_builder *b, tg_pointwise op, tg_value x)
{
    return tg_unary_op(b, op, x);
}

static tg_value scaled(tg_builder *b, tg_value x, double factor)
{
    return tg_mul(b, x, tg_real(b, factor));
}

static tg_value size_of(tg_builder *b, tg_parts z)
{
    return tg_binary_op(b, TG_HYPOT, z.re, z.im);
}

/* re + offset, with the sign of each part changed first if it `flips` */
static tg_parts shifted(tg_builder *b, tg_parts z, bool flips, int64_t offset)
{
    tg_value re = flips ? tg_neg(b, z.re) : z.re;
    re = tg_add(b, re, tg_int(b, offset));
    return (tg_parts){re, flips ? tg_neg(b, z.im) : z.im};
}

static tg_value exponential(tg_builder *b, tg_parts z, bool is_less_one)
{
    tg_value size = tg_exp(b, z.re), cosine = of(b, TG_COS, z.im),
             im = tg_mul(b, size, of(b, TG_SIN, z.im));
    im = tg_where(b, tg_cast(b, z.im, TG_BOOL), im, z.im);
    if (!is_less_one)
        return tg_complex(b, tg_mul(b, size, cosine), im);
    tg_value lost = scaled(b, tg_squared_size(b, of(b, TG_SIN, scaled(b, z.im, 0.5))), 2);
    return tg_complex(b, tg_sub(b, tg_mul(b, of(b, TG_EXPM1, z.re), cosine), lost), im);
}

static tg_value logarithm_of_one_more(tg_builder *b, tg_parts z)
{
    const tg_parts more = shifted(b, z, false, 1);
    tg_value gain = tg_mul(b, z.re, tg_add(b, z.re, tg_int(b, 2)));
    tg_value near = scaled(b, of(b, TG_LOG1P, tg_add(b, gain, tg_mul(b, z.im, z.im))), 0.5);
    tg_value far = tg_ln(b, size_of(b, more)), size = size_of(b, z);
    tg_value re = tg_where(b, tg_less(b, size, tg_real(b, 0.5)), near, far);
    return tg_complex(b, re, tg_binary_op(b, TG_ATAN2, more.im, more.re));
}

static tg_parts root(tg_builder *b, tg_parts z)
{
    tg_value half = scaled(b, size_of(b, z), 0.5), zero = tg_int(b, 0);
    tg_value larger = tg_sqrt(b, tg_add(b, half, scaled(b, tg_abs(b, z.re), 0.5)));
    tg_value smaller = tg_div(b, scaled(b, tg_abs(b, z.im), 0.5), larger),
             is_left = tg_less(b, z.re, zero);
    smaller = tg_where(b, tg_equal(b, larger, zero), zero, smaller);
    tg_value re = tg_where(b, is_left, smaller, larger);
    return (tg_parts){re,
                      tg_binary_op(b, TG_COPYSIGN, tg_where(b, is_left, larger, smaller), z.im)};
}

static tg_value hyperbolic(tg_builder *b, tg_parts z, bool is_sine)
{
    tg_value own = of(b, is_sine ? TG_SINH : TG_COSH, z.re),
             other = of(b, is_sine ? TG_COSH : TG_SINH, z.re);
    tg_value re = tg_mul(b, own, of(b, TG_COS, z.im));
    return tg_complex(b, re, tg_mul(b, other, of(b, TG_SIN, z.im)));
}

/* By the rule for a sum, with 1 - tanh^2 as 1 / cosh^2, which keeps its digits. */
static tg_value hyperbolic_tangent(tg_builder *b, tg_parts z)
{
    tg_value t = of(b, TG_TANH, z.re), s = of(b, TG_TAN, z.im), one = tg_int(b, 1);
    tg_value divisor = tg_add(b, one, tg_squared_size(b, tg_mul(b, t, s)));
    tg_value re = tg_div(b, tg_mul(b, t, tg_add(b, one, tg_mul(b, s, s))), divisor);
    return tg_complex(b, re,
                      tg_div(b, s, tg_mul(b, divisor, tg_squared_size(b, of(b, TG_COSH, z.re)))));
}

/* x y + u v, or x y - u v */
static tg_value two_products(tg_builder *b, tg_value x, tg_value y, tg_pointwise op, tg_value u,
                             tg_value v)
{
    tg_value first = tg_mul(b, x, y);
    return tg_binary_op(b, op, first, tg_mul(b, u, v));
}

/* Kahan's formulas, from the roots of 1 + z and of 1 - z or z - 1. */
static tg_value inverse_function(tg_builder *b, tg_pointwise op, tg_parts z)
{
    const tg_parts p = root(b, op == TG_ACOSH ? shifted(b, z, false, -1) : shifted(b, z, true, 1));
    const tg_parts q = root(b, shifted(b, z, false, 1));
    if (op == TG_ACOSH) {
        tg_value re = of(b, TG_ASINH, two_products(b, p.re, q.re, TG_ADD, p.im, q.im));
        return tg_complex(b, re, scaled(b, tg_binary_op(b, TG_ATAN2, p.im, q.re), 2));
    }
    tg_value im = of(b, TG_ASINH, two_products(b, p.re, q.im, TG_SUB, p.im, q.re));
    if (op == TG_ASIN)
        return tg_complex(
            b, tg_binary_op(b, TG_ATAN2, z.re, two_products(b, p.re, q.re, TG_SUB, p.im, q.im)),
            im);
    im = tg_neg(b, im);
    return tg_complex(b, scaled(b, tg_binary_op(b, TG_ATAN2, p.re, q.re), 2), im);
}

/* i z, or z / i */
static tg_value turned(tg_builder *b, tg_value z, bool is_forwards)
{
    const tg_parts p = tg_both_parts(b, z);
    return is_forwards ? tg_complex(b, tg_neg(b, p.im), p.re)
                       : tg_complex(b, p.im, tg_neg(b, p.re));
}

/* f(i z) / i */
static tg_value sideways(tg_builder *b, tg_pointwise f, tg_value z)
{
    return turned(b, of(b, f, turned(b, z, true)), false);
}

tg_value tg_complex_unary(tg_builder *b, tg_pointwise op, tg_value z)
{
    tg_parts p = tg_both_parts(b, z);
    switch (op) {
    case TG_ABS:
        return size_of(b, p);
    case TG_NEG:
        p.re = tg_neg(b, p.re);
        return tg_complex(b, p.re, tg_neg(b, p.im));
    case TG_SQRT:
        p = root(b, p);
        return tg_complex(b, p.re, p.im);
    case TG_EXP:
    case TG_EXPM1:
        return exponential(b, p, op == TG_EXPM1);
    case TG_EXP2:
        return tg_exp(b, scaled(b, z, M_LN2));
    case TG_SIGMOID:
        z = tg_exp(b, tg_neg(b, z));
        p.re = tg_int(b, 1);
        return tg_div(b, p.re, tg_add(b, z, p.re));
    case TG_LOG:
        p.re = tg_ln(b, size_of(b, p));
        return tg_complex(b, p.re, tg_angle(b, z));
    case TG_LOG2:
    case TG_LOG10:
        return scaled(b, tg_ln(b, z), op == TG_LOG2 ? M_LOG2E : M_LOG10E);
    case TG_LOG1P:
        return logarithm_of_one_more(b, p);
    case TG_SINH:
    case TG_COSH:
        return hyperbolic(b, p, op == TG_SINH);
    case TG_TANH:
        return hyperbolic_tangent(b, p);
    case TG_ASIN:
    case TG_ACOS:
    case TG_ACOSH:
        return inverse_function(b, op, p);
    case TG_ATANH:
        z = of(b, TG_LOG1P, tg_neg(b, z));
        return scaled(b, tg_sub(b, logarithm_of_one_more(b, p), z), 0.5);
    case TG_COS:
        return of(b, TG_COSH, turned(b, z, true));
    case TG_SIN:
        return sideways(b, TG_SINH, z);
    case TG_TAN:
        return sideways(b, TG_TANH, z);
    case TG_ATAN:
        return sideways(b, TG_ATANH, z);
    case TG_ASINH:
        return sideways(b, TG_ASIN, z);
    default:
        tg_reject_complex(b);
    }
}

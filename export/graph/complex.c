/* Taking complex values apart, putting them together, and their arithmetic. */
#include "export/graph/complex.h"

tg_value tg_as_pairs(tg_builder *b, tg_value z)
{
    if (!tg_is_complex(z))
        return z;
    tg_shape shape = z->shape;
    tg_shape_push(b, &shape, tg_fixed(b, 2));
    return tg_node_new(b, TG_REINTERPRET, tg_dtype_real(z->dtype), &shape, &z, 1);
}

tg_value tg_from_pairs(tg_builder *b, tg_value pairs)
{
    if (pairs->dtype != TG_FLOAT32 && pairs->dtype != TG_FLOAT64)
        tg_reject(b, TG_UNSUPPORTED, "the parts of a complex number must be float32 or float64");
    tg_expect(b, tg_rank(pairs) > 0, "a tensor with at least one axis");
    tg_require_equal(b, tg_size(b, pairs, -1), tg_fixed(b, 2),
                     "to have two parts of each complex number");
    tg_shape shape = pairs->shape;
    shape.sizes[shape.rank - 1] = tg_fixed(b, 2);
    pairs = tg_reshape(b, pairs, &shape);
    shape.rank--;
    return tg_node_new(b, TG_REINTERPRET, tg_dtype_complex(pairs->dtype), &shape, &pairs, 1);
}

tg_value tg_part_view(tg_builder *b, tg_value z, bool is_imaginary)
{
    tg_value part =
        tg_narrow(b, tg_as_pairs(b, z), tg_rank(z), tg_fixed(b, is_imaginary), tg_fixed(b, 1));
    return tg_drop_axes(b, part, 1U << tg_rank(z));
}

tg_value tg_conjugate(tg_builder *b, tg_value z)
{
    return tg_is_complex(z) ? tg_node_new(b, TG_CONJUGATE, z->dtype, &z->shape, &z, 1) : z;
}

tg_value tg_transposed(tg_builder *b, tg_value z)
{
    return tg_rank(z) < 2 ? z : tg_swap_axes(b, z, tg_rank(z) - 2, tg_rank(z) - 1);
}

tg_value tg_adjoint(tg_builder *b, tg_value z)
{
    return tg_conjugate(b, tg_transposed(b, z));
}

static bool is_joined(tg_value z)
{
    tg_value cat = z->primitive == TG_REINTERPRET ? z->operands[0] : z;
    return cat != z && cat->primitive == TG_CAT && cat->as.axis == tg_rank(z) &&
           cat->operand_count == 2 && tg_expr_is(cat->operands[0]->shape.sizes[tg_rank(z)], 1);
}

/* Parts that were put together a few views ago are taken as they were, and never stored in pairs.
 */
static tg_value part_of(tg_builder *b, tg_value z, bool is_imaginary, int views_left)
{
    if (is_joined(z))
        return tg_drop_axes(b, z->operands[0]->operands[is_imaginary], 1U << tg_rank(z));
    if (!views_left || !tg_is_view(z) || z->primitive == TG_REINTERPRET)
        return tg_part_view(b, z, is_imaginary);
    tg_value part = part_of(b, z->operands[0], is_imaginary, views_left - 1);
    if (z->primitive == TG_CONJUGATE)
        return is_imaginary ? tg_neg(b, part) : part;
    return tg_replay(b, z, z->operands[0], part);
}

tg_parts tg_both_parts(tg_builder *b, tg_value z)
{
    enum { MOST_VIEWS = 16 };
    if (!tg_is_complex(z))
        return (tg_parts){z};
    tg_value re = part_of(b, z, false, MOST_VIEWS);
    return (tg_parts){re, part_of(b, z, true, MOST_VIEWS)};
}

tg_value tg_complex(tg_builder *b, tg_value re, tg_value im)
{
    tg_value parts[] = {re, im ? im : tg_scalar(b, re->dtype, tg_fixed(b, 0))};
    tg_expect(b, re->dtype == parts[1]->dtype, "parts of one dtype");
    tg_shape shape = re->shape;
    tg_broadcast_shape(b, &shape, &parts[1]->shape);
    for (int i = 0; i < 2; i++)
        parts[i] = tg_unsqueeze(b, tg_expand(b, parts[i], &shape), (int)shape.rank);
    return tg_from_pairs(b, tg_cat(b, parts, 2, (int)shape.rank));
}

tg_value tg_complex_literal(tg_builder *b, double re, double im)
{
    tg_value real = tg_real(b, re), z = tg_complex(b, real, tg_real(b, im));
    z->is_literal = true;
    return z;
}

tg_value tg_polar(tg_builder *b, tg_value size, tg_value angle)
{
    tg_value re = tg_mul(b, size, tg_unary_op(b, TG_COS, angle));
    return tg_complex(b, re, tg_mul(b, size, tg_unary_op(b, TG_SIN, angle)));
}

tg_value tg_angle(tg_builder *b, tg_value z)
{
    const tg_parts p = tg_both_parts(b, z);
    return tg_binary_op(b, TG_ATAN2, p.im, p.re);
}

tg_value tg_squared_size(tg_builder *b, tg_value z)
{
    const tg_parts p = tg_both_parts(b, z);
    tg_value square = tg_mul(b, p.re, p.re);
    return p.im ? tg_add(b, square, tg_mul(b, p.im, p.im)) : square;
}

tg_value tg_converted(tg_builder *b, tg_value z, tg_dtype dtype)
{
    const bool keeps_both = dtype == TG_BOOL || tg_dtype_is_complex(dtype);
    return tg_cast(b, keeps_both ? z : tg_both_parts(b, z).re, dtype);
}

static tg_parts parts_as(tg_builder *b, tg_value z, tg_dtype dtype)
{
    const tg_parts p = tg_both_parts(b, z);
    tg_value re = tg_cast(b, p.re, tg_dtype_real(dtype));
    return (tg_parts){re, p.im ? tg_cast(b, p.im, re->dtype) : NULL};
}

tg_value tg_complex_cast(tg_builder *b, tg_value z, tg_dtype dtype)
{
    if (dtype != TG_BOOL && !tg_dtype_is_complex(dtype))
        tg_reject_complex(b);
    if (tg_is_complex(z) && !z->is_literal && dtype != TG_BOOL && !is_joined(z))
        return tg_from_pairs(b, tg_cast(b, tg_as_pairs(b, z), tg_dtype_real(dtype)));
    const tg_parts p = parts_as(b, z, dtype);
    return dtype == TG_BOOL ? tg_or(b, p.re, p.im) : tg_complex(b, p.re, p.im);
}

/* In these, NULL is a zero that need not be computed with. */

static tg_value times(tg_builder *b, tg_value x, tg_value y)
{
    return x && y ? tg_mul(b, x, y) : NULL;
}

static tg_value combined(tg_builder *b, tg_pointwise op, tg_value x, tg_value y)
{
    return !y ? x : x ? tg_binary_op(b, op, x, y) : op == TG_SUB ? tg_neg(b, y) : y;
}

static tg_parts product(tg_builder *b, tg_parts x, tg_parts y)
{
    tg_value terms[] = {tg_mul(b, x.re, y.re), NULL, NULL, NULL};
    terms[1] = times(b, x.im, y.im);
    terms[2] = times(b, x.re, y.im);
    terms[3] = times(b, x.im, y.re);
    tg_value re = terms[1] ? tg_sub(b, terms[0], terms[1]) : terms[0];
    return (tg_parts){re, combined(b, TG_ADD, terms[2], terms[3])};
}

/* The divisor is scaled first, so that its square stays in range. A zero divides each part. */
static tg_parts quotient(tg_builder *b, tg_parts x, tg_parts y)
{
    tg_value divisor = y.re;
    if (y.im) {
        tg_value unit = tg_abs(b, y.re);
        unit = tg_maximum(b, unit, tg_abs(b, y.im));
        tg_value is_zero = tg_equal(b, unit, tg_int(b, 0));
        tg_parts turn = {tg_div(b, y.re, unit)};
        turn.re = tg_where(b, is_zero, tg_int(b, 1), turn.re);
        turn.im = tg_neg(b, tg_div(b, y.im, unit));
        turn.im = tg_where(b, is_zero, tg_int(b, 0), turn.im);
        divisor = tg_abs(b, product(b, y, turn).re);
        x = product(b, x, turn);
    }
    tg_value re = tg_div(b, x.re, divisor);
    return (tg_parts){re, x.im ? tg_div(b, x.im, divisor) : NULL};
}

static tg_value power(tg_builder *b, tg_value x, tg_value y)
{
    x = tg_cast(b, x, TG_COMPLEX128);
    y = tg_cast(b, y, TG_COMPLEX128);
    tg_value zero = tg_int(b, 0), z = tg_exp(b, tg_mul(b, y, tg_ln(b, x)));
    tg_value vanishes = tg_equal(b, x, zero);
    vanishes = tg_and(b, vanishes, tg_less(b, zero, tg_both_parts(b, y).re));
    z = tg_where(b, vanishes, zero, z);
    return tg_where(b, tg_cast(b, y, TG_BOOL), z, tg_scalar(b, z->dtype, tg_fixed(b, 1)));
}

/* Whether `z` lies in pairs, and is as large as its combination with `other`. */
static bool fills_pairs(tg_builder *b, tg_value z, tg_value other)
{
    tg_shape shape = z->shape;
    tg_broadcast_shape(b, &shape, &other->shape);
    tg_value source = z;
    while (tg_is_view(source) && source->primitive != TG_REINTERPRET)
        source = source->operands[0];
    return tg_is_complex(z) && !is_joined(source) && tg_rank(z) &&
           tg_shapes_match(b->s, &shape, &z->shape);
}

/* The same arithmetic as on the parts, without taking the pairs apart and joining them again. NULL
 * if there is no such form. */
static tg_value on_pairs(tg_builder *b, tg_pointwise op, tg_dtype dtype, tg_value z, tg_value other)
{
    static const float signs[] = {-1, 1};
    const bool adds = op == TG_ADD || op == TG_SUB, is_real = !tg_is_complex(other);
    if (!(op == TG_MUL || (is_real ? op == TG_DIV : adds)) || !fills_pairs(b, z, other))
        return NULL;
    tg_value x = tg_as_pairs(b, tg_cast(b, z, dtype));
    if (adds)
        return tg_binary_op(b, op, x, tg_as_pairs(b, tg_cast(b, other, dtype)));
    const tg_parts p = parts_as(b, other, dtype);
    tg_value y = tg_binary_op(b, op, x, tg_unsqueeze(b, p.re, tg_rank(other)));
    if (is_real)
        return y;
    tg_value across = tg_mul(b, tg_unsqueeze(b, p.im, tg_rank(other)),
                             tg_constant(b, TG_FLOAT32, TG_SHAPE(tg_fixed(b, 2)), signs));
    return tg_add(b, y, tg_mul(b, tg_flip(b, x, tg_rank(z)), across));
}

tg_value tg_complex_binary(tg_builder *b, tg_pointwise op, tg_dtype dtype, tg_value x, tg_value y)
{
    if (op == TG_POW)
        return tg_cast(b, power(b, x, y), dtype);
    tg_value pairs = on_pairs(b, op, dtype, x, y);
    if (pairs || ((op == TG_ADD || op == TG_MUL) && (pairs = on_pairs(b, op, dtype, y, x))))
        return tg_from_pairs(b, pairs);
    tg_parts p = parts_as(b, x, dtype), q = parts_as(b, y, dtype);
    if (op == TG_MUL || op == TG_DIV) {
        p = (op == TG_MUL ? product : quotient)(b, p, q);
        return tg_complex(b, p.re, p.im);
    }
    if (op != TG_ADD && op != TG_SUB && op != TG_EQ && op != TG_NE)
        tg_reject_complex(b);
    tg_value zero = tg_int(b, 0), re = tg_binary_op(b, op, p.re, q.re);
    tg_value im = tg_binary_op(b, op, p.im ? p.im : zero, q.im ? q.im : zero);
    return (op == TG_EQ ? tg_and : op == TG_NE ? tg_or : tg_complex)(b, re, im);
}

static tg_value folded(tg_builder *b, tg_reduction kind, tg_value x, unsigned axes, bool scans)
{
    return scans ? tg_scan(b, kind, x, __builtin_ctz(axes)) : tg_reduce_axes(b, kind, x, axes);
}

/* A product is that of the sizes, at the sum of the angles. */
tg_value tg_complex_reduction(tg_builder *b, tg_reduction kind, tg_value z, unsigned axes,
                              bool scans)
{
    if (kind == TG_SUM) {
        const tg_parts p = tg_both_parts(b, z);
        tg_value re = folded(b, kind, p.re, axes, scans);
        return tg_complex(b, re, folded(b, kind, p.im, axes, scans));
    }
    if (kind != TG_PRODUCT)
        tg_reject_complex(b);
    tg_value wide = tg_cast(b, z, TG_COMPLEX128),
             size = folded(b, kind, tg_abs(b, wide), axes, scans);
    return tg_cast(b, tg_polar(b, size, folded(b, TG_SUM, tg_angle(b, wide), axes, scans)),
                   z->dtype);
}

#include "export/graph/compute.h"

#include <math.h>

#include "export/graph/complex.h"
#include "symshape/evaluate.h"

/* Tensors with axes decide, then those without, then Python numbers. A later class counts only if
 * it brings a higher category. */
tg_dtype tg_result_type(const tg_builder *b, const tg_value *values, size_t count)
{
    tg_dtype classes[3] = {TG_BOOL, TG_BOOL, TG_BOOL};
    for (size_t i = 0; i < count; i++) {
        tg_value x = values[i];
        int class = x->is_weak || x->is_literal ? 2 : tg_rank(x) == 0;
        tg_dtype dtype = x->is_literal                          ? tg_dtype_complex(b->default_real)
                         : x->is_weak && x->dtype == TG_FLOAT64 ? b->default_real
                                                                : x->dtype;
        classes[class] = tg_dtype_promote(classes[class], dtype);
    }
    tg_dtype result = classes[0];
    for (int class = 1; class < 3; class ++)
        if (tg_dtype_category(classes[class]) > tg_dtype_category(result))
            result = tg_dtype_is_float(result) ? tg_dtype_complex(result) : classes[class];
    return result;
}

static tg_value pointwise(tg_builder *b, tg_pointwise op, tg_dtype dtype, tg_value *operands,
                          size_t count)
{
    tg_shape shape = operands[0]->shape;
    for (size_t i = 1; i < count; i++)
        tg_broadcast_shape(b, &shape, &operands[i]->shape);
    for (size_t i = 0; i < count; i++)
        operands[i] = tg_expand(b, tg_widened(b, operands[i]), &shape);
    tg_value node = tg_node_new(b, TG_POINTWISE, tg_dtype_is_half(dtype) ? TG_FLOAT32 : dtype,
                                &shape, operands, count);
    node->as.pointwise.op = op;
    return tg_cast(b, node, dtype);
}

tg_value tg_cast(tg_builder *b, tg_value x, tg_dtype dtype)
{
    if (x->is_weak)
        return tg_scalar(b, dtype,
                         x->wrapped && tg_dtype_is_whole(dtype) ? x->wrapped : x->as.scalar);
    if (x->dtype == dtype && !x->is_literal)
        return x;
    if (tg_is_complex(x) || tg_dtype_is_complex(dtype))
        return tg_complex_cast(b, x, dtype);
    x = tg_dtype_is_half(dtype) ? tg_cast(b, x, TG_FLOAT32) : tg_widened(b, x);
    return x->dtype == dtype ? x : tg_conversion(b, x, dtype);
}

tg_value tg_to_float(tg_builder *b, tg_value x)
{
    return tg_dtype_is_whole(x->dtype) ? tg_cast(b, x, b->default_real) : x;
}

tg_value tg_as_wide(tg_builder *b, tg_value x)
{
    return tg_dtype_is_whole(x->dtype) ? tg_cast(b, x, TG_INT64) : tg_widened(b, x);
}

tg_value tg_unary_op(tg_builder *b, tg_pointwise op, tg_value x)
{
    x = tg_cast(b, x, tg_result_type(b, &x, 1));
    if (tg_is_complex(x))
        return tg_complex_unary(b, op, x);
    x = tg_pointwise_ops[op].of_integers ? x : tg_to_float(b, x);
    return pointwise(b, op, x->dtype, &x, 1);
}

static tg_value binary_as(tg_builder *b, tg_pointwise op, tg_dtype dtype, tg_value x, tg_value y)
{
    if (tg_dtype_is_complex(dtype))
        return tg_complex_binary(b, op, dtype, x, y);
    const tg_pointwise_info *row = &tg_pointwise_ops[op];
    /* The vector routines want a number second. */
    bool swaps = row->traits & TG_COMMUTES && x->primitive == TG_SCALAR;
    tg_value operands[2];
    operands[swaps] = tg_cast(b, x, dtype);
    operands[!swaps] = tg_cast(b, y, dtype);
    tg_expect(b, !tg_dtype_is_float(dtype) || row->of_reals, "integers or booleans");
    return pointwise(b, op, row->traits & TG_COMPARES ? TG_BOOL : dtype, operands, 2);
}

static tg_dtype common_type(const tg_builder *b, tg_value x, tg_value y, bool must_be_float)
{
    tg_dtype dtype = tg_result_type(b, (tg_value[]){x, y}, 2);
    return must_be_float && tg_dtype_is_whole(dtype) ? b->default_real : dtype;
}

tg_value tg_binary_op(tg_builder *b, tg_pointwise op, tg_value x, tg_value y)
{
    return binary_as(b, op, common_type(b, x, y, !tg_pointwise_ops[op].of_integers), x, y);
}

tg_value tg_add(tg_builder *b, tg_value x, tg_value y)
{
    return tg_binary_op(b, TG_ADD, x, y);
}

tg_value tg_sub(tg_builder *b, tg_value x, tg_value y)
{
    return tg_binary_op(b, TG_SUB, x, y);
}

tg_value tg_mul(tg_builder *b, tg_value x, tg_value y)
{
    return tg_binary_op(b, TG_MUL, x, y);
}

tg_value tg_div(tg_builder *b, tg_value x, tg_value y)
{
    return binary_as(b, TG_DIV, common_type(b, x, y, true), x, y);
}

tg_value tg_less(tg_builder *b, tg_value x, tg_value y)
{
    return tg_binary_op(b, TG_LT, x, y);
}

tg_value tg_where(tg_builder *b, tg_value condition, tg_value yes, tg_value no)
{
    tg_dtype dtype = common_type(b, yes, no, false);
    if (tg_dtype_is_complex(dtype)) {
        const tg_parts first = tg_both_parts(b, tg_cast(b, yes, dtype)),
                       second = tg_both_parts(b, tg_cast(b, no, dtype));
        tg_value re = tg_where(b, condition, first.re, second.re);
        return tg_complex(b, re, tg_where(b, condition, first.im, second.im));
    }
    tg_value operands[3];
    operands[0] = tg_cast(b, condition, TG_BOOL);
    operands[1] = tg_cast(b, yes, dtype);
    operands[2] = tg_cast(b, no, dtype);
    return pointwise(b, TG_WHERE, dtype, operands, 3);
}

tg_value tg_clamp(tg_builder *b, tg_value x, double min, double max)
{
    if (x->dtype == TG_FLOAT32 && !isnan(min) && !isnan(max)) {
        tg_value node = pointwise(b, TG_CLAMP, x->dtype, &x, 1);
        node->as.pointwise.min = min;
        node->as.pointwise.max = max;
        return node;
    }
    if (min != -INFINITY)
        x = tg_binary_op(b, TG_MAX, x, tg_cast(b, tg_real(b, min), x->dtype));
    return max == INFINITY ? x : tg_binary_op(b, TG_MIN, x, tg_cast(b, tg_real(b, max), x->dtype));
}

tg_value tg_rsqrt(tg_builder *b, tg_value x)
{
    tg_value root = tg_unary_op(b, TG_SQRT, x);
    return tg_div(b, tg_real(b, 1), root);
}

/* From whichever end is nearer, so that both ends are exact. */
tg_value tg_lerp(tg_builder *b, tg_value start, tg_value end, tg_value weight)
{
    weight = tg_cast(b, weight, start->dtype);
    tg_value span = tg_sub(b, end, start), from_start = tg_add(b, start, tg_mul(b, weight, span));
    tg_value from_end = tg_sub(b, end, tg_mul(b, span, tg_sub(b, tg_real(b, 1), weight)));
    if (tg_is_number(weight))
        return fabs(tg_number_of(weight)) < 0.5 ? from_start : from_end;
    return tg_where(b, tg_less(b, tg_abs(b, weight), tg_real(b, 0.5)), from_start, from_end);
}

tg_value tg_packed(tg_builder *b, tg_value w)
{
    const tg_expr *size = w->shape.sizes, panel = tg_fixed(b, TG_PANEL);
    return tg_node_new(b, TG_PACK, w->dtype,
                       TG_SHAPE(size[0], tg_expr_ceildiv(b->s, size[2], panel), size[1], panel), &w,
                       1);
}

tg_value tg_full(tg_builder *b, tg_dtype dtype, const tg_shape *shape, tg_expr value)
{
    return tg_expand(b, tg_scalar(b, dtype, value), shape);
}

tg_value tg_triangle(tg_builder *b, tg_value x, bool is_upper, tg_value diagonal)
{
    tg_value edge = tg_add(b, tg_along(b, tg_iota(b, tg_size(b, x, -2)), 0, 2), diagonal);
    tg_value columns = tg_iota(b, tg_size(b, x, -1));
    tg_value keeps = tg_at_most(b, is_upper ? edge : columns, is_upper ? columns : edge);
    return tg_where(b, keeps, x, tg_scalar(b, x->dtype, tg_fixed(b, 0)));
}

tg_value tg_identity(tg_builder *b, tg_dtype dtype, tg_expr rows, tg_expr columns)
{
    tg_value row = tg_along(b, tg_iota(b, rows), 0, 2);
    return tg_cast(b, tg_equal(b, row, tg_iota(b, columns)), dtype);
}

tg_expr tg_count_over(tg_builder *b, tg_value x, unsigned axes)
{
    tg_expr count = tg_fixed(b, 1);
    for (int axis = 0; axis < tg_rank(x); axis++)
        if (axes >> axis & 1)
            count = tg_expr_mul(b->s, count, x->shape.sizes[axis]);
    return count;
}

static tg_value reduction(tg_builder *b, tg_reduction kind, tg_value x, unsigned axes, bool scans)
{
    if (tg_is_complex(x))
        return tg_complex_reduction(b, kind, x, axes, scans);
    bool selects = kind != TG_SUM && kind != TG_PRODUCT && kind != TG_LOG_SUM,
         locates = kind == TG_ARGMAX || kind == TG_ARGMIN;
    if (selects && !scans)
        tg_require(b, tg_expr_ge(b->s, tg_count_over(b, x, axes), tg_fixed(b, 1)),
                   "to pick the largest or smallest element");
    tg_value wide = tg_as_wide(b, kind == TG_LOG_SUM ? tg_to_float(b, x) : x);
    tg_shape shape = x->shape;
    axes &= (1U << shape.rank) - 1;
    for (int axis = 0; axis < shape.rank && !scans; axis++)
        if (axes >> axis & 1)
            shape.sizes[axis] = tg_fixed(b, 1);
    tg_value node = tg_node_new(b, TG_REDUCE, locates ? TG_INT64 : wide->dtype, &shape, &wide, 1);
    node->as.reduce.kind = kind;
    node->as.reduce.axes = axes;
    node->as.reduce.scans = scans;
    return (selects || tg_dtype_is_half(x->dtype)) && !locates ? tg_cast(b, node, x->dtype) : node;
}

tg_value tg_reduce_axes(tg_builder *b, tg_reduction kind, tg_value x, unsigned axes)
{
    return reduction(b, kind, x, axes, false);
}

tg_value tg_scan(tg_builder *b, tg_reduction kind, tg_value x, int axis)
{
    return reduction(b, kind, x, 1U << axis, true);
}

tg_value tg_mean(tg_builder *b, tg_value x, unsigned axes)
{
    tg_value sum = tg_reduce_axes(b, TG_SUM, x, axes);
    return tg_div(b, sum, tg_weak(b, tg_count_over(b, x, axes)));
}

/* What the kernel does for float32, spelled out for other types. */
static tg_value normalise_plainly(tg_builder *b, tg_normalisation kind, tg_value x, double epsilon)
{
    unsigned last = 1U << tg_axis(b, -1, tg_rank(x));
    if (kind == TG_LAYER_NORM || kind == TG_RMS_NORM) {
        x = kind == TG_LAYER_NORM ? tg_sub(b, x, tg_mean(b, x, last)) : x;
        tg_value variance = tg_mean(b, tg_mul(b, x, x), last);
        return tg_mul(b, x, tg_rsqrt(b, tg_add(b, variance, tg_real(b, epsilon))));
    }
    if (tg_expr_is(tg_size(b, x, -1), 0))
        return x;
    x = tg_sub(b, x, tg_reduce_axes(b, TG_LARGEST, x, last));
    tg_value powers = tg_unary_op(b, TG_EXP, x), total = tg_reduce_axes(b, TG_SUM, powers, last);
    return kind == TG_SOFTMAX ? tg_div(b, powers, total)
                              : tg_sub(b, x, tg_unary_op(b, TG_LOG, total));
}

tg_value tg_normalise(tg_builder *b, tg_normalisation kind, tg_value x, tg_value weight,
                      tg_value bias, double epsilon)
{
    if (tg_is_complex(x))
        tg_reject_complex(b);
    tg_expect(b, tg_dtype_is_float(x->dtype), "a tensor of a floating type");
    const tg_shape *row = TG_SHAPE(tg_size(b, x, -1));
    weight = weight ? tg_expand(b, tg_cast(b, weight, x->dtype), row) : NULL;
    bias = bias ? tg_expand(b, tg_cast(b, bias, x->dtype), row) : NULL;
    if (x->dtype != TG_FLOAT32 || tg_rank(x) == 0) {
        x = normalise_plainly(b, kind, x, epsilon);
        x = weight ? tg_mul(b, x, weight) : x;
        return bias ? tg_add(b, x, bias) : x;
    }
    tg_value node = tg_node_new(b, TG_NORM, x->dtype, &x->shape, (tg_value[]){x, weight, bias}, 3);
    node->as.norm.kind = kind;
    node->as.norm.epsilon = epsilon;
    return node;
}

/* The first and the last element of what is made from a range by sizes alone. False for all else.
 */
static bool ends_of(tg_builder *b, tg_value x, tg_expr ends[2])
{
    if (x->primitive == TG_IOTA) {
        ends[0] = tg_fixed(b, 0);
        ends[1] = tg_expr_linear(b->s, 1, x->shape.sizes[0], -1);
        return true;
    }
    if (tg_is_view(x))
        return tg_shows_all(x) && ends_of(b, x->operands[0], ends);
    const bool is_affine = tg_is_op(x, TG_ADD) || tg_is_op(x, TG_SUB) || tg_is_op(x, TG_MUL);
    tg_expr number = is_affine && x->dtype == TG_INT64 ? tg_uniform_value(x->operands[1]) : NULL;
    if (!number || !ends_of(b, x->operands[0], ends))
        return false;
    for (int i = 0; i < 2; i++)
        ends[i] = (tg_is_op(x, TG_ADD)   ? tg_expr_add
                   : tg_is_op(x, TG_SUB) ? tg_expr_sub
                                         : tg_expr_mul)(b->s, ends[i], number);
    return true;
}

/* If sizes alone decide it, a check is a guard, and so is held against the promises. */
static bool is_guarded(tg_builder *b, tg_value x, tg_expr min, tg_expr max, const char *rule)
{
    tg_shapes *s = b->s;
    tg_expr ends[2], fits = tg_fixed(b, 1), count = tg_shape_count(s, &x->shape);
    if (!ends_of(b, x, ends))
        return false;
    for (int i = 0; i < 2; i++)
        fits = tg_expr_and(
            s, fits, tg_expr_and(s, tg_expr_ge(s, ends[i], min), tg_expr_le(s, ends[i], max)));
    fits = tg_expr_or(s, tg_expr_eq(s, count, tg_fixed(b, 0)), fits);
    if (fits->is_from_data || tg_hint(fits) != 1)
        return false;
    tg_require(b, fits, tg_format(b->arena, "to keep %s in range", rule));
    return true;
}

/* Without the copies of each element that a broadcast makes. */
static tg_value unrepeated(tg_builder *b, tg_value x)
{
    if (x->primitive != TG_VIEW)
        return x;
    tg_view view = x->as.view;
    for (int axis = 0; axis < tg_rank(x); axis++)
        if (view.source[axis] == TG_NO_AXIS)
            view.shape.sizes[axis] = tg_expr_min(b->s, view.shape.sizes[axis], tg_fixed(b, 1));
    return tg_view_of(b, x->operands[0], &view);
}

void tg_check(tg_builder *b, tg_value x, tg_expr min, tg_expr max, const char *subject,
              const char *rule)
{
    x = tg_cast(b, x, TG_INT64);
    if (subject && is_guarded(b, x, min, max, subject))
        return;
    x = unrepeated(b, x);
    tg_value node = tg_effect_new(b, TG_CHECK, &x, 1);
    node->as.check.min = min;
    node->as.check.max = max;
    node->as.check.subject = subject;
    node->as.check.rule = rule;
}

void tg_insist(tg_builder *b, tg_value truth, const char *rule)
{
    tg_check(b, tg_cast(b, truth, TG_BOOL), tg_fixed(b, 1), tg_fixed(b, 1), NULL, rule);
}

void tg_expect_float32(tg_builder *b, tg_value x)
{
    if (x && x->dtype != TG_FLOAT32)
        tg_reject(b, TG_UNSUPPORTED,
                  "only float32, float16 and bfloat16 are supported here, and this is %s",
                  tg_dtypes[x->dtype].name);
}

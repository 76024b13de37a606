/* Reductions and scans. */
#include <math.h>

#include "export/ops/op.h"

static tg_value reduce(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_converted(b, call);
    unsigned axes = tg_arg_reduced_axes(b, call, tg_rank(x));
    tg_value result = tg_reduce_axes(b, call->op->variant, x, axes);
    return tg_arg_keeping(b, call, tg_cast(b, result, tg_arg_dtype(b, call, result->dtype)), axes);
}

static tg_value scan(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_converted(b, call);
    tg_value result = tg_scan(b, call->op->variant, x, tg_arg_axis(b, call, "dim", tg_rank(x)));
    return tg_cast(b, result, tg_arg_dtype(b, call, result->dtype));
}

static tg_value mean(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_converted(b, call);
    unsigned axes = tg_arg_reduced_axes(b, call, tg_rank(x));
    return tg_arg_keeping(b, call, tg_mean(b, x, axes), axes);
}

static tg_value locate(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    unsigned axes = tg_arg_reduced_axes(b, call, tg_rank(x));
    if (tg_arg_is_given(call, "dim"))
        return tg_arg_keeping(b, call, tg_reduce_axes(b, call->op->variant, x, axes), axes);
    tg_value position = tg_reduce_axes(b, call->op->variant, tg_flatten(b, x, 0, tg_rank(x)), 1);
    return tg_arg_keeping(b, call, tg_along(b, position, 0, tg_rank(x)), axes);
}

static tg_value value_and_position(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    unsigned axes = tg_arg_reduced_axes(b, call, tg_rank(x));
    tg_reduction locator = call->op->variant == TG_LARGEST ? TG_ARGMAX : TG_ARGMIN;
    tg_return(b, call, reduce(b, call));
    tg_return(b, call, tg_arg_keeping(b, call, tg_reduce_axes(b, locator, x, axes), axes));
    return NULL;
}

/* By a sum, in float32 for its speed, of what would settle the answer. An empty list is no axis. */
static tg_value any_or_all(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    unsigned axes = tg_arg_is_given(call, "dim") ? tg_arg_axes(b, call, "dim", tg_rank(x))
                                                 : tg_arg_reduced_axes(b, call, tg_rank(x));
    const bool is_any = call->op->variant;
    tg_value zero = tg_scalar(b, x->dtype, tg_fixed(b, 0));
    tg_value settles = is_any ? tg_cast(b, x, TG_BOOL) : tg_equal(b, x, zero);
    tg_value count = tg_reduce_axes(b, TG_SUM, tg_cast(b, settles, TG_FLOAT32), axes);
    tg_value truth = (is_any ? tg_unequal : tg_equal)(b, count, tg_int(b, 0));
    return tg_arg_keeping(b, call, x->dtype == TG_UINT8 ? tg_cast(b, truth, TG_UINT8) : truth,
                          axes);
}

enum { AS_DEVIATION = 1, WITH_MEAN = 2 };

static tg_value variance(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    unsigned axes = tg_arg_reduced_axes(b, call, tg_rank(x));
    tg_expr correction =
        tg_fixed(b, !tg_arg_is_given(call, "unbiased") || tg_arg_bool(b, call, "unbiased"));
    if (tg_arg_is_given(call, "correction"))
        correction = tg_arg_number(b, call, "correction");
    tg_expr degrees =
        tg_expr_max(b->s, tg_expr_sub(b->s, tg_count_over(b, x, axes), correction), tg_fixed(b, 0));
    /* In float64 no square overflows, and equal values have exactly their mean. */
    const tg_dtype wide = tg_dtype_promote(x->dtype, TG_FLOAT64);
    tg_value centre = tg_mean(b, tg_cast(b, x, wide), axes);
    tg_value offset = tg_sub(b, tg_cast(b, x, wide), centre);
    tg_value squares = tg_reduce_axes(b, TG_SUM, tg_squared_size(b, offset), axes);
    tg_value spread = tg_div(b, squares, tg_weak(b, degrees));
    spread = call->op->variant & AS_DEVIATION ? tg_unary_op(b, TG_SQRT, spread) : spread;
    tg_return(b, call, tg_arg_keeping(b, call, tg_cast(b, spread, tg_dtype_real(x->dtype)), axes));
    return call->op->variant & WITH_MEAN
               ? tg_arg_keeping(b, call, tg_cast(b, centre, x->dtype), axes)
               : NULL;
}

static tg_value logsumexp(tg_builder *b, tg_call *call)
{
    tg_value x = tg_to_float(b, tg_arg_self(b, call)), shift = tg_real(b, 0);
    unsigned axes = tg_arg_reduced_axes(b, call, tg_rank(x));
    if (!tg_expr_is(tg_count_over(b, x, axes), 0)) {
        tg_value largest = tg_reduce_axes(b, TG_LARGEST, x, axes),
                 magnitude = tg_unary_op(b, TG_ABS, largest);
        shift = tg_where(b, tg_less(b, magnitude, tg_real(b, INFINITY)), largest, shift);
    }
    tg_value total = tg_reduce_axes(b, TG_SUM, tg_unary_op(b, TG_EXP, tg_sub(b, x, shift)), axes);
    return tg_arg_keeping(b, call, tg_add(b, tg_unary_op(b, TG_LOG, total), shift), axes);
}

static tg_value both_extremes(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    unsigned axes = tg_arg_reduced_axes(b, call, tg_rank(x));
    tg_return(b, call, tg_arg_keeping(b, call, tg_reduce_axes(b, TG_SMALLEST, x, axes), axes));
    return tg_arg_keeping(b, call, tg_reduce_axes(b, TG_LARGEST, x, axes), axes);
}

static tg_value running_extreme(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_reduction locator = call->op->variant == TG_LARGEST ? TG_ARGMAX : TG_ARGMIN;
    tg_return(b, call, scan(b, call));
    return tg_scan(b, locator, x, tg_arg_axis(b, call, "dim", tg_rank(x)));
}

/* The sum or the mean of what is not NaN. */
static tg_value of_numbers(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), is_number = tg_equal(b, x, x);
    unsigned axes = tg_arg_reduced_axes(b, call, tg_rank(x));
    x = tg_cast(b, tg_where(b, is_number, x, tg_scalar(b, x->dtype, tg_fixed(b, 0))),
                tg_arg_dtype(b, call, x->dtype));
    tg_value result = tg_reduce_axes(b, TG_SUM, x, axes);
    result =
        call->op->variant ? tg_div(b, result, tg_reduce_axes(b, TG_SUM, is_number, axes)) : result;
    return tg_arg_keeping(b, call, tg_cast(b, result, tg_arg_dtype(b, call, result->dtype)), axes);
}

/* Sums over the axes along which a tensor of "size" would be broadcast. */
static tg_value sum_to_size(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    const tg_shape shape = tg_arg_shape(b, call, "size");
    const int added = tg_rank(x) - (int)shape.rank;
    tg_expect(b, added >= 0, "no more axes than the tensor has");
    unsigned axes = (1U << added) - 1;
    for (int axis = added; axis < tg_rank(x); axis++) {
        tg_expr size = shape.sizes[axis - added];
        if (tg_branch(b, tg_expr_eq(b->s, size, x->shape.sizes[axis]), "to sum as it was traced"))
            continue;
        tg_require_equal(b, size, tg_fixed(b, 1), "to sum over an axis");
        axes |= 1U << axis;
    }
    return axes ? tg_reshape(b, tg_reduce_axes(b, TG_SUM, x, axes), &shape) : x;
}

const tg_op tg_reduce_ops[] = {
    {"sum(self, dtype=None)", reduce, TG_SUM},
    {"sum.dim_IntList(self, dim, keepdim=False, dtype=None)", reduce, TG_SUM},
    {"prod(self, dtype=None)", reduce, TG_PRODUCT},
    {"prod.dim_int(self, dim, keepdim=False, dtype=None)", reduce, TG_PRODUCT},
    {"max(self)", reduce, TG_LARGEST},
    {"min(self)", reduce, TG_SMALLEST},
    {"amax(self, dim=[], keepdim=False)", reduce, TG_LARGEST},
    {"amin(self, dim=[], keepdim=False)", reduce, TG_SMALLEST},
    {"max.dim(self, dim, keepdim=False)", value_and_position, TG_LARGEST},
    {"min.dim(self, dim, keepdim=False)", value_and_position, TG_SMALLEST},
    {"argmax(self, dim=None, keepdim=False)", locate, TG_ARGMAX},
    {"argmin(self, dim=None, keepdim=False)", locate, TG_ARGMIN},
    {"mean(self, dtype=None)", mean},
    {"mean.dim(self, dim, keepdim=False, dtype=None)", mean},
    {"any(self)", any_or_all, true},
    {"any.dim(self, dim, keepdim=False)", any_or_all, true},
    {"any.dims(self, dim=None, keepdim=False)", any_or_all, true},
    {"all(self)", any_or_all, false},
    {"_is_all_true(self)", any_or_all, false},
    {"_is_any_true(self)", any_or_all, true},
    {"all.dim(self, dim, keepdim=False)", any_or_all, false},
    {"all.dims(self, dim=None, keepdim=False)", any_or_all, false},
    {"var(self, unbiased=True)", variance},
    {"var.dim(self, dim, unbiased=True, keepdim=False)", variance},
    {"var.correction(self, dim=None, correction=None, keepdim=False)", variance},
    {"std(self, unbiased=True)", variance, AS_DEVIATION},
    {"std.dim(self, dim, unbiased=True, keepdim=False)", variance, AS_DEVIATION},
    {"std.correction(self, dim=None, correction=None, keepdim=False)", variance, AS_DEVIATION},
    {"var_mean.dim(self, dim, unbiased=True, keepdim=False)", variance, WITH_MEAN},
    {"var_mean.correction(self, dim=None, correction=None, keepdim=False)", variance, WITH_MEAN},
    {"logsumexp(self, dim, keepdim=False)", logsumexp},
    {"cumsum(self, dim, dtype=None)", scan, TG_SUM},
    {"cumprod(self, dim, dtype=None)", scan, TG_PRODUCT},
    {"logcumsumexp(self, dim)", scan, TG_LOG_SUM},
    {"cummax(self, dim)", running_extreme, TG_LARGEST},
    {"cummin(self, dim)", running_extreme, TG_SMALLEST},
    {"aminmax(self, dim=None, keepdim=False)", both_extremes},
    {"nansum(self, dim=None, keepdim=False, dtype=None)", of_numbers, false},
    {"nanmean(self, dim=None, keepdim=False, dtype=None)", of_numbers, true},
    {"sum_to_size(self, size)", sum_to_size},
    {"special_logsumexp(self, dim, keepdim=False)", logsumexp},
    {"var_mean(self, unbiased=True)", variance, WITH_MEAN},
    {"std_mean(self, unbiased=True)", variance, AS_DEVIATION | WITH_MEAN},
    {"std_mean.dim(self, dim, unbiased=True, keepdim=False)", variance, AS_DEVIATION | WITH_MEAN},
    {"std_mean.correction(self, dim=None, correction=None, keepdim=False)", variance,
     AS_DEVIATION | WITH_MEAN},
    {0},
};

/* Reductions and scans. */
#include <math.h>

#include "export/op.h"

/* The axes that "dim" lists. None, or an empty list, is all of them. */
static unsigned reduced_axes(tg_builder *b, const tg_call *call, tg_value x)
{
    unsigned axes = tg_arg_axes(b, call, "dim", tg_rank(x));
    return axes ? axes : (1U << tg_rank(x)) - 1;
}

static tg_value finished(tg_builder *b, const tg_call *call, tg_value reduced, unsigned axes)
{
    return tg_arg_bool(b, call, "keepdim") ? reduced : tg_drop_axes(b, reduced, axes);
}

/* The first argument, in the type that "dtype" asks for. */
static tg_value operand(tg_builder *b, const tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return tg_cast(b, x, tg_arg_dtype(b, call, x->dtype));
}

static tg_value reduce(tg_builder *b, tg_call *call)
{
    tg_value x = operand(b, call);
    unsigned axes = reduced_axes(b, call, x);
    tg_value result = tg_reduce_axes(b, call->op->variant, x, axes);
    return finished(b, call, tg_cast(b, result, tg_arg_dtype(b, call, result->dtype)), axes);
}

static tg_value scan(tg_builder *b, tg_call *call)
{
    tg_value x = operand(b, call);
    tg_value result = tg_scan(b, call->op->variant, x, tg_arg_axis(b, call, "dim", tg_rank(x)));
    return tg_cast(b, result, tg_arg_dtype(b, call, result->dtype));
}

static tg_value mean(tg_builder *b, tg_call *call)
{
    tg_value x = operand(b, call);
    unsigned axes = reduced_axes(b, call, x);
    return finished(b, call, tg_mean(b, x, axes), axes);
}

static tg_value locate(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    unsigned axes = reduced_axes(b, call, x);
    if (tg_arg_is_given(call, "dim"))
        return finished(b, call, tg_reduce_axes(b, call->op->variant, x, axes), axes);
    tg_value position = tg_reduce_axes(b, call->op->variant, tg_flatten(b, x, 0, tg_rank(x)), 1);
    return finished(b, call, tg_along(b, position, 0, tg_rank(x)), axes);
}

static tg_value value_and_position(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    unsigned axes = reduced_axes(b, call, x);
    tg_reduction locator = call->op->variant == TG_LARGEST ? TG_ARGMAX : TG_ARGMIN;
    tg_return(b, call, reduce(b, call));
    tg_return(b, call, finished(b, call, tg_reduce_axes(b, locator, x, axes), axes));
    return NULL;
}

/* any is a sum of truths that is not zero, and all is such a product. An empty list is no axis. */
static tg_value any_or_all(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    unsigned axes = tg_arg_is_given(call, "dim") ? tg_arg_axes(b, call, "dim", tg_rank(x))
                                                 : reduced_axes(b, call, x);
    tg_value truth =
        tg_cast(b, tg_reduce_axes(b, call->op->variant, tg_cast(b, x, TG_BOOL), axes), TG_BOOL);
    return finished(b, call, x->dtype == TG_UINT8 ? tg_cast(b, truth, TG_UINT8) : truth, axes);
}

enum { AS_DEVIATION = 1, WITH_MEAN = 2 };

static tg_value variance(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    unsigned axes = reduced_axes(b, call, x);
    tg_expr correction =
        tg_fixed(b, !tg_arg_is_given(call, "unbiased") || tg_arg_bool(b, call, "unbiased"));
    if (tg_arg_is_given(call, "correction"))
        correction = tg_arg_number(b, call, "correction");
    tg_expr degrees =
        tg_expr_max(b->s, tg_expr_sub(b->s, tg_count_over(b, x, axes), correction), tg_fixed(b, 0));
    tg_value centre = tg_mean(b, x, axes), offset = tg_sub(b, x, centre);
    tg_value squares = tg_reduce_axes(b, TG_SUM, tg_mul(b, offset, offset), axes);
    tg_value spread = tg_div(b, squares, tg_weak(b, degrees));
    spread = call->op->variant & AS_DEVIATION ? tg_unary_op(b, TG_SQRT, spread) : spread;
    tg_return(b, call, finished(b, call, spread, axes));
    return call->op->variant & WITH_MEAN ? finished(b, call, centre, axes) : NULL;
}

static tg_value norm_over(tg_builder *b, tg_value x, double order, unsigned axes)
{
    if (order == 2)
        return tg_unary_op(b, TG_SQRT, tg_reduce_axes(b, TG_SUM, tg_mul(b, x, x), axes));
    if (order == 0)
        return tg_reduce_axes(b, TG_SUM, tg_cast(b, tg_cast(b, x, TG_BOOL), x->dtype), axes);
    x = tg_unary_op(b, TG_ABS, x);
    if (isinf(order) || order == 1)
        return tg_reduce_axes(b,
                              order == 1  ? TG_SUM
                              : order > 0 ? TG_LARGEST
                                          : TG_SMALLEST,
                              x, axes);
    tg_value total = tg_reduce_axes(b, TG_SUM, tg_binary_op(b, TG_POW, x, tg_real(b, order)), axes);
    return tg_binary_op(b, TG_POW, total, tg_real(b, 1 / order));
}

static tg_value vector_norm(tg_builder *b, tg_call *call)
{
    tg_value x = operand(b, call);
    unsigned axes = reduced_axes(b, call, x);
    const char *name = call->args.items[1].name;
    double order = tg_arg_is_given(call, name) ? tg_arg_real(b, call, name) : 2;
    return finished(b, call, norm_over(b, x, order, axes), axes);
}

static tg_value logsumexp(tg_builder *b, tg_call *call)
{
    tg_value x = tg_to_float(b, tg_arg_self(b, call)), shift = tg_real(b, 0);
    unsigned axes = reduced_axes(b, call, x);
    if (!tg_expr_is(tg_count_over(b, x, axes), 0)) {
        tg_value largest = tg_reduce_axes(b, TG_LARGEST, x, axes),
                 magnitude = tg_unary_op(b, TG_ABS, largest);
        shift = tg_where(b, tg_less(b, magnitude, tg_real(b, INFINITY)), largest, shift);
    }
    tg_value total = tg_reduce_axes(b, TG_SUM, tg_unary_op(b, TG_EXP, tg_sub(b, x, shift)), axes);
    return finished(b, call, tg_add(b, tg_unary_op(b, TG_LOG, total), shift), axes);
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
    {"any(self)", any_or_all, TG_SUM},
    {"any.dim(self, dim, keepdim=False)", any_or_all, TG_SUM},
    {"any.dims(self, dim=None, keepdim=False)", any_or_all, TG_SUM},
    {"all(self)", any_or_all, TG_PRODUCT},
    {"all.dim(self, dim, keepdim=False)", any_or_all, TG_PRODUCT},
    {"all.dims(self, dim=None, keepdim=False)", any_or_all, TG_PRODUCT},
    {"var(self, unbiased=True)", variance},
    {"var.dim(self, dim, unbiased=True, keepdim=False)", variance},
    {"var.correction(self, dim=None, correction=None, keepdim=False)", variance},
    {"std(self, unbiased=True)", variance, AS_DEVIATION},
    {"std.dim(self, dim, unbiased=True, keepdim=False)", variance, AS_DEVIATION},
    {"std.correction(self, dim=None, correction=None, keepdim=False)", variance, AS_DEVIATION},
    {"var_mean.dim(self, dim, unbiased=True, keepdim=False)", variance, WITH_MEAN},
    {"var_mean.correction(self, dim=None, correction=None, keepdim=False)", variance, WITH_MEAN},
    {"linalg_vector_norm(self, ord=2, dim=None, keepdim=False, dtype=None)", vector_norm},
    {"norm.ScalarOpt_dim(self, p, dim, keepdim=False)", vector_norm},
    {"logsumexp(self, dim, keepdim=False)", logsumexp},
    {"cumsum(self, dim, dtype=None)", scan, TG_SUM},
    {"cumprod(self, dim, dtype=None)", scan, TG_PRODUCT},
    {0},
};

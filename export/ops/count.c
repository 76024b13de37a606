/* Ops that find or count elements. Most have results whose size depends on data. */
#include "export/ops/positions.h"

/* For each axis, where along it the elements are that are not zero. */
static tg_values coordinates(tg_builder *b, tg_value x, tg_value positions)
{
    tg_values axes = {0};
    for (int axis = 0; axis < tg_rank(x); axis++) {
        tg_value stride = tg_weak(b, tg_shape_product(b->s, &x->shape, axis + 1, tg_rank(x)));
        tg_value along =
            axis == tg_rank(x) - 1 ? positions : tg_binary_op(b, TG_DIV, positions, stride);
        TG_PUSH(b->arena, axes,
                axis ? tg_binary_op(b, TG_FMOD, along, tg_weak(b, x->shape.sizes[axis])) : along);
    }
    return axes;
}

static tg_value nonzero(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), positions = tg_true_positions(b, x);
    tg_values columns = coordinates(b, x, positions);
    if (!columns.count)
        return tg_full(b, TG_INT64, TG_SHAPE(positions->shape.sizes[0], tg_fixed(b, 0)),
                       tg_fixed(b, 0));
    TG_EACH(column, columns)
        *column = tg_unsqueeze(b, *column, 1);
    return tg_cat(b, columns.items, columns.count, 1);
}

/* The first rows of nonzero, filled up to a size that is given. */
static tg_value nonzero_static(tg_builder *b, tg_call *call)
{
    tg_value rows = nonzero(b, call);
    tg_expr size = tg_arg_size(b, call, "size"), zero = tg_fixed(b, 0),
            kept = tg_expr_min(b->s, rows->shape.sizes[0], size);
    tg_require(b, tg_expr_ge(b->s, size, zero), "to make a tensor");
    return tg_pad(b, tg_narrow(b, rows, 0, zero, kept), (tg_expr[]){zero, NULL},
                  (tg_expr[]){tg_expr_sub(b->s, size, kept), NULL},
                  tg_arg_size(b, call, "fill_value"));
}

static tg_value nonzero_by_axis(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    x = tg_rank(x) ? x : tg_unsqueeze(b, x, 0);
    call->results = coordinates(b, x, tg_true_positions(b, x));
    return NULL;
}

static tg_value masked_select(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), mask = tg_arg_tensor(b, call, "mask");
    tg_shape shape = x->shape;
    tg_broadcast_shape(b, &shape, &mask->shape);
    x = tg_flatten(b, tg_expand(b, x, &shape), 0, (int)shape.rank);
    return tg_take(b, x, 0, tg_true_positions(b, tg_expand(b, mask, &shape)));
}

static tg_value masked_scatter(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), mask = tg_arg_tensor(b, call, "mask"),
             source = tg_arg_tensor(b, call, "source");
    tg_shape shape = x->shape;
    tg_broadcast_shape(b, &shape, &mask->shape);
    x = tg_flatten(b, tg_expand(b, x, &shape), 0, (int)shape.rank);
    source = tg_flatten(b, tg_cast(b, source, x->dtype), 0, tg_rank(source));
    tg_value positions = tg_true_positions(b, tg_expand(b, mask, &shape));
    tg_expr count = positions->shape.sizes[0];
    tg_require(b, tg_expr_le(b->s, count, source->shape.sizes[0]),
               "to have a value for each place in a mask");
    return tg_reshape(b, tg_put(b, x, positions, tg_narrow(b, source, 0, tg_fixed(b, 0), count)),
                      &shape);
}

static tg_value count_nonzero(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    unsigned axes = tg_arg_reduced_axes(b, call, tg_rank(x));
    return tg_drop_axes(b, tg_reduce_axes(b, TG_SUM, tg_cast(b, x, TG_BOOL), axes), axes);
}

static tg_value counts_in(tg_builder *b, tg_value x, const char *rule)
{
    tg_expect(b, tg_rank(x) == 1 && !tg_dtype_is_float(x->dtype), "integers along one axis");
    x = tg_cast(b, x, TG_INT64);
    tg_check(b, x, tg_fixed(b, 0), tg_fixed(b, INT64_C(1) << 48), "a value", rule);
    return x;
}

/* Each position, as many times as `repeats` has there. */
static tg_value repeated_positions(tg_builder *b, const tg_call *call, tg_value repeats)
{
    repeats = counts_in(b, repeats, "a number of repeats");
    tg_expr count =
        tg_arg_is_given(call, "output_size") ? tg_arg_size(b, call, "output_size") : NULL;
    if (count)
        tg_require(b, tg_expr_ge(b->s, count, tg_fixed(b, 0)), "to make a tensor");
    return tg_result_new(b, tg_invoke_kernel(b, TG_REPEAT_POSITIONS, &repeats, 1), TG_INT64,
                         *TG_SHAPE(count));
}

static tg_value repeat_positions(tg_builder *b, tg_call *call)
{
    tg_value repeats = tg_arg_self(b, call);
    return tg_cast(b, repeated_positions(b, call, repeats), repeats->dtype);
}

static tg_value repeat_elements(tg_builder *b, tg_call *call)
{
    int axis;
    tg_value x = tg_arg_along_axis(b, call, &axis);
    tg_value repeats =
        tg_expand(b, tg_arg_tensor(b, call, "repeats"), TG_SHAPE(tg_size(b, x, axis)));
    return tg_take(b, x, axis, repeated_positions(b, call, repeats));
}

static tg_value bincount(tg_builder *b, tg_call *call)
{
    tg_value x = counts_in(b, tg_arg_self(b, call), "a value to count"),
             weights = tg_arg_optional(b, call, "weights");
    tg_expr fewest = tg_arg_size(b, call, "minlength");
    tg_require(b, tg_expr_ge(b->s, fewest, tg_fixed(b, 0)), "to make a tensor");
    tg_dtype dtype = !weights ? TG_INT64 : weights->dtype == TG_FLOAT32 ? TG_FLOAT32 : TG_FLOAT64;
    if (weights) {
        tg_expect(b, tg_rank(weights) == 1, "weights along one axis");
        tg_require_equal(b, weights->shape.sizes[0], x->shape.sizes[0],
                         "to have a weight for each value");
    }
    tg_value operands[] = {x, weights ? tg_cast(b, weights, dtype) : NULL, tg_weak(b, fewest)};
    return tg_result_new(b, tg_invoke_kernel(b, TG_BINCOUNT, operands, 3), dtype, *TG_SHAPE(NULL));
}

static tg_value histogram(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_expr bins = tg_arg_size(b, call, "bins");
    tg_expect(b, tg_dtype_is_float(x->dtype), "a tensor of a floating type");
    tg_require(b, tg_expr_gt(b->s, bins, tg_fixed(b, 0)), "to have a bin");
    tg_value operands[] = {tg_flatten(b, x, 0, tg_rank(x)),
                           tg_as_rounded(b, call, tg_weak(b, tg_arg_number(b, call, "min"))),
                           tg_as_rounded(b, call, tg_weak(b, tg_arg_number(b, call, "max")))};
    return tg_result_new(b, tg_invoke_kernel(b, TG_HISTOGRAM, operands, 3), x->dtype,
                         *TG_SHAPE(bins));
}

const tg_op tg_count_ops[] = {
    {"nonzero(self)", nonzero},
    {"argwhere(self)", nonzero},
    {"nonzero_numpy(self)", nonzero_by_axis},
    {"nonzero_static(self, size, fill_value=-1)", nonzero_static},
    {"count_nonzero(self, dim=None)", count_nonzero},
    {"count_nonzero.dim_IntList(self, dim)", count_nonzero},
    {"where(condition)", nonzero_by_axis},
    {"masked_select(self, mask)", masked_select},

    {"masked_scatter(self, mask, source)", masked_scatter},
    {"repeat_interleave.self_Tensor(self, repeats, dim=None, output_size=None)", repeat_elements},
    {"repeat_interleave.Tensor(repeats, output_size=None)", repeat_positions},
    {"bincount(self, weights=None, minlength=0)", bincount},
    {"histc(self, bins=100, min=0, max=0)", histogram},
    {0},
};

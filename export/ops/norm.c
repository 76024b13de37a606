/* Normalisation layers and softmax. */
#include <float.h>
#include <math.h>

#include "export/ops/op.h"

static tg_value softmax(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    int axis = tg_arg_axis(b, call, "dim", tg_rank(x)), last = tg_axis(b, -1, tg_rank(x));
    if (tg_arg_bool(b, call, "half_to_float"))
        call->rounded = TG_FLOAT32;
    x = tg_move_axis(b, tg_cast(b, x, tg_arg_dtype(b, call, x->dtype)), axis, last);
    return tg_move_axis(b, tg_normalise(b, call->op->variant, x, NULL, NULL, 0), last, axis);
}

/* A row that is all -infinity gives zeros. */
static tg_value safe_softmax(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), is_seen = tg_unequal(b, x, tg_real(b, -INFINITY));
    tg_value seen =
        tg_reduce_axes(b, TG_SUM, is_seen, 1U << tg_arg_axis(b, call, "dim", tg_rank(x)));
    return tg_where(b, seen, softmax(b, call), tg_int(b, 0));
}

static tg_value flat_parameter(tg_builder *b, const tg_call *call, const char *name)
{
    tg_value parameter = tg_arg_optional(b, call, name);
    return parameter ? tg_flatten(b, parameter, 0, tg_rank(parameter)) : NULL;
}

/* The first of the last axes, which "normalized_shape" describes. */
static int first_normalised_axis(tg_builder *b, const tg_call *call, tg_value x)
{
    tg_shape shape = tg_arg_shape(b, call, "normalized_shape");
    for (int axis = 0; axis < shape.rank; axis++)
        tg_require_equal(b, tg_size(b, x, axis - shape.rank), shape.sizes[axis],
                         "to normalise the last axes");
    tg_expect(b, shape.rank <= x->shape.rank, "a tensor with the axes to normalise");
    return tg_rank(x) - (int)shape.rank;
}

static tg_value layer_norm(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call),
             rows = tg_flatten(b, x, first_normalised_axis(b, call, x), tg_rank(x));
    double epsilon = x->dtype == TG_FLOAT32 ? FLT_EPSILON : DBL_EPSILON;
    if (tg_arg_is_given(call, "eps"))
        epsilon = tg_arg_real(b, call, "eps");
    tg_value weight = flat_parameter(b, call, "weight"), bias = flat_parameter(b, call, "bias");
    return tg_reshape(b, tg_normalise(b, call->op->variant, rows, weight, bias, epsilon),
                      &x->shape);
}

/* The further results of the native forms: the mean and 1 / deviation over the axes from `first`.
 */
static void return_statistics(tg_builder *b, tg_call *call, tg_value x, int first, bool keeps_axes)
{
    unsigned axes = ~0U << first;
    tg_value mean = tg_mean(b, x, axes), offset = tg_sub(b, x, mean);
    tg_value variance = tg_mean(b, tg_mul(b, offset, offset), axes);
    tg_return(b, call, tg_drop_axes(b, mean, keeps_axes ? 0 : axes));
    tg_value precision = tg_rsqrt(b, tg_add(b, variance, tg_arg_tensor(b, call, "eps")));
    tg_return(b, call, tg_drop_axes(b, precision, keeps_axes ? 0 : axes));
}

static tg_value native_layer_norm(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_return(b, call, layer_norm(b, call));
    return_statistics(b, call, x, first_normalised_axis(b, call, x), true);
    return NULL;
}

/* `parameter` may be NULL. */
static tg_value for_channels(tg_builder *b, tg_value x, tg_value parameter)
{
    if (!parameter)
        return NULL;
    tg_require_equal(b, tg_shape_count(b->s, &parameter->shape), tg_size(b, x, 1),
                     "to have a parameter for each channel");
    return tg_cast(b, parameter, x->dtype);
}

/* x * scale + shift, with one of each, or none, for each channel */
static tg_value per_channel(tg_builder *b, tg_value x, tg_value scale, tg_value shift)
{
    x = scale ? tg_mul(b, x, tg_along(b, for_channels(b, x, scale), 1, tg_rank(x))) : x;
    return shift ? tg_add(b, x, tg_along(b, for_channels(b, x, shift), 1, tg_rank(x))) : x;
}

static tg_value affine(tg_builder *b, const tg_call *call, tg_value x)
{
    return per_channel(b, x, tg_arg_optional(b, call, "weight"), tg_arg_optional(b, call, "bias"));
}

/* As [batch, groups, the rest]. */
static tg_value grouped(tg_builder *b, tg_value x, tg_expr groups)
{
    tg_expr channels = tg_size(b, x, 1), zero = tg_fixed(b, 0);
    tg_require(b, tg_expr_gt(b->s, groups, zero), "to put channels in groups");
    tg_require_equal(b, tg_expr_mod(b->s, channels, groups), zero, "to put channels in groups");
    tg_expr each = tg_expr_mul(b->s, tg_expr_floordiv(b->s, channels, groups),
                               tg_shape_product(b->s, &x->shape, 2, tg_rank(x)));
    return tg_reshape(b, x, TG_SHAPE(tg_size(b, x, 0), groups, each));
}

static tg_value normalise_groups(tg_builder *b, const tg_call *call, tg_expr groups)
{
    tg_value x = tg_arg_self(b, call), rows = grouped(b, x, groups);
    const double epsilon = tg_arg_real(b, call, "eps");
    if (x->dtype != TG_FLOAT32)
        return affine(
            b, call,
            tg_reshape(b, tg_normalise(b, TG_LAYER_NORM, rows, NULL, NULL, epsilon), &x->shape));
    const tg_expr *size = x->shape.sizes;
    const tg_shape shape = *TG_SHAPE(size[0], groups, tg_expr_floordiv(b->s, size[1], groups),
                                     tg_shape_product(b->s, &x->shape, 2, tg_rank(x)));
    tg_value operands[] = {tg_reshape(b, x, &shape),
                           for_channels(b, x, tg_arg_optional(b, call, "weight")),
                           for_channels(b, x, tg_arg_optional(b, call, "bias"))};
    tg_value y = tg_node_new(b, TG_NORM, TG_FLOAT32, &shape, operands, 3);
    y->as.norm.kind = TG_GROUP_NORM;
    y->as.norm.epsilon = epsilon;
    return tg_reshape(b, y, &x->shape);
}

static tg_value group_norm(tg_builder *b, tg_call *call)
{
    return normalise_groups(b, call, tg_arg_size(b, call, "num_groups"));
}

static tg_value native_group_norm(tg_builder *b, tg_call *call)
{
    tg_expr groups = tg_arg_size(b, call, "group");
    tg_return(b, call, normalise_groups(b, call, groups));
    return_statistics(b, call, grouped(b, tg_arg_self(b, call), groups), 2, false);
    return NULL;
}

/* One multiplication and one addition, which a pass folds into the layer before. */
static tg_value with_running_statistics(tg_builder *b, const tg_call *call)
{
    tg_value weight = tg_arg_optional(b, call, "weight"), bias = tg_arg_optional(b, call, "bias");
    tg_value scale = tg_rsqrt(
        b, tg_add(b, tg_arg_tensor(b, call, "running_var"), tg_arg_tensor(b, call, "eps")));
    scale = weight ? tg_mul(b, scale, weight) : scale;
    tg_value centre = tg_mul(b, tg_arg_tensor(b, call, "running_mean"), scale);
    return per_channel(b, tg_arg_self(b, call), scale,
                       bias ? tg_sub(b, bias, centre) : tg_unary_op(b, TG_NEG, centre));
}

static tg_value batch_norm(tg_builder *b, tg_call *call)
{
    if (!tg_arg_bool(b, call, "training"))
        return with_running_statistics(b, call);
    tg_expect_evaluation(b, tg_arg_is_given(call, "running_mean"));
    tg_value x = tg_arg_self(b, call),
             by_channel = tg_move_axis(b, x, tg_axis(b, 1, tg_rank(x)), 0);
    tg_value rows = tg_normalise(b, TG_LAYER_NORM, tg_flatten(b, by_channel, 1, tg_rank(x)), NULL,
                                 NULL, tg_arg_real(b, call, "eps"));
    return affine(b, call, tg_move_axis(b, tg_reshape(b, rows, &by_channel->shape), 0, 1));
}

static tg_value native_batch_norm(tg_builder *b, tg_call *call)
{
    tg_value y = batch_norm(b, call);
    tg_return(b, call, y);
    for (int i = 0; i < 2; i++)
        tg_return(b, call,
                  tg_missing(b, y->dtype, &(tg_shape){0},
                             "the statistics that batch norm saves for training"));
    return NULL;
}

static tg_value instance_norm(tg_builder *b, tg_call *call)
{
    if (!tg_arg_bool(b, call, "use_input_stats"))
        return with_running_statistics(b, call);
    tg_expect_evaluation(b, tg_arg_is_given(call, "running_mean"));
    return normalise_groups(b, call, tg_size(b, tg_arg_self(b, call), 1));
}

/* g * v / |v|, with the norm over all axes but one */
static tg_value weight_norm(tg_builder *b, tg_call *call)
{
    tg_value v = tg_arg_self(b, call);
    unsigned axes =
        tg_arg_int(b, call, "dim") == -1 ? ~0U : ~(1U << tg_arg_axis(b, call, "dim", tg_rank(v)));
    tg_value norm = tg_unary_op(b, TG_SQRT, tg_reduce_axes(b, TG_SUM, tg_mul(b, v, v), axes));
    return tg_mul(b, v, tg_div(b, tg_arg_tensor(b, call, "g"), norm));
}

static tg_value fused_rms_norm(tg_builder *b, tg_call *call)
{
    tg_return(b, call, layer_norm(b, call));
    return tg_missing(b, TG_FLOAT32, &(tg_shape){0}, "what RMS norm saves for training");
}

const tg_op tg_norm_ops[] = {
    {"softmax.int(self, dim, dtype=None)", softmax, TG_SOFTMAX},
    {"_softmax(self, dim, half_to_float)", softmax, TG_SOFTMAX},
    {"log_softmax.int(self, dim, dtype=None)", softmax, TG_LOG_SOFTMAX},
    {"_log_softmax(self, dim, half_to_float)", softmax, TG_LOG_SOFTMAX},
    {"layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05, cudnn_enable=True)",
     layer_norm, TG_LAYER_NORM},
    {"native_layer_norm(input, normalized_shape, weight, bias, eps)", native_layer_norm,
     TG_LAYER_NORM},
    {"rms_norm(input, normalized_shape, weight=None, eps=None)", layer_norm, TG_RMS_NORM},
    {"group_norm(input, num_groups, weight=None, bias=None, eps=1e-05, cudnn_enabled=True)",
     group_norm},
    {"native_group_norm(input, weight, bias, N, C, HxW, group, eps)", native_group_norm},
    {"batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps, "
     "cudnn_enabled)",
     batch_norm},
    {"_native_batch_norm_legit_no_training(input, weight, bias, running_mean, running_var, "
     "momentum, eps)",
     native_batch_norm},
    {"_native_batch_norm_legit.no_stats(input, weight, bias, training, momentum, eps)",
     native_batch_norm},
    {"instance_norm(input, weight, bias, running_mean, running_var, use_input_stats, momentum, "
     "eps, cudnn_enabled)",
     instance_norm},
    {"_weight_norm(v, g, dim=0)", weight_norm},
    {"_safe_softmax(self, dim, dtype=None)", safe_softmax, TG_SOFTMAX},
    {"special_softmax(self, dim, dtype=None)", softmax, TG_SOFTMAX},
    {"special_log_softmax(self, dim, dtype=None)", softmax, TG_LOG_SOFTMAX},
    {"native_batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps)",
     native_batch_norm},
    {"_native_batch_norm_legit(input, weight, bias, running_mean, running_var, training, momentum, "
     "eps)",
     native_batch_norm},
    {"_fused_rms_norm(input, normalized_shape, weight, eps)", fused_rms_norm, TG_RMS_NORM},
    {0},
};

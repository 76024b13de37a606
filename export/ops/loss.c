/* The losses that are also used to score a prediction. */
#include <math.h>

#include "export/ops/positions.h"

enum { EACH, MEAN, SUM }; /* the values of "reduction" */

/* A mean is the sum over that of `shares`, or over the count if that is NULL. */
static tg_value reduced(tg_builder *b, const tg_call *call, tg_value losses, tg_value shares)
{
    const int64_t reduction = tg_arg_int(b, call, "reduction");
    if (reduction == EACH)
        return losses;
    tg_value total = tg_drop_axes(b, tg_reduce_axes(b, TG_SUM, losses, ~0U), ~0U);
    if (reduction == SUM)
        return total;
    return tg_div(b, total,
                  shares ? tg_drop_axes(b, tg_reduce_axes(b, TG_SUM, shares, ~0U), ~0U)
                         : tg_weak(b, tg_shape_count(b->s, &losses->shape)));
}

static tg_value weighted(tg_builder *b, const tg_call *call, tg_value losses)
{
    tg_value weight = tg_arg_optional(b, call, "weight");
    return reduced(b, call, weight ? tg_mul(b, losses, weight) : losses, NULL);
}

static tg_value gap(tg_builder *b, tg_call *call)
{
    tg_value difference = tg_sub(b, tg_arg_self(b, call), tg_arg_tensor(b, call, "target"));
    return reduced(b, call,
                   call->op->variant ? tg_mul(b, difference, difference) : tg_abs(b, difference),
                   NULL);
}

/* Square up to a distance, and straight from there on. Huber's is that distance times the other. */
static tg_value smooth_gap(tg_builder *b, tg_call *call)
{
    const bool is_hubers = call->op->variant;
    tg_value size = tg_abs(b, tg_sub(b, tg_arg_self(b, call), tg_arg_tensor(b, call, "target"))),
             bend = tg_arg_tensor(b, call, is_hubers ? "delta" : "beta"), half = tg_real(b, 0.5);
    tg_value near = tg_mul(b, tg_mul(b, size, half), size);
    tg_value far = tg_sub(b, size, tg_mul(b, bend, half));
    near = is_hubers ? near : tg_div(b, near, bend);
    far = is_hubers ? tg_mul(b, far, bend) : far;
    return reduced(b, call, tg_where(b, tg_less(b, size, bend), near, far), NULL);
}

static tg_value divergence(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), target = tg_arg_tensor(b, call, "target"),
             zero = tg_int(b, 0);
    if (tg_arg_bool(b, call, "log_target"))
        return reduced(b, call, tg_mul(b, tg_exp(b, target), tg_sub(b, target, x)), NULL);
    tg_value own =
        tg_where(b, tg_equal(b, target, zero), zero, tg_mul(b, target, tg_ln(b, target)));
    return reduced(b, call, tg_sub(b, own, tg_mul(b, target, x)), NULL);
}

/* Logarithms stop at -100. */
static tg_value binary(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), target = tg_arg_tensor(b, call, "target");
    for (int i = 0; i < 2; i++)
        tg_insist(b, tg_equal(b, i ? target : x, tg_clamp(b, i ? target : x, 0, 1)),
                  "a probability is outside 0..1");
    tg_value no = tg_clamp(b, tg_unary_op(b, TG_LOG1P, tg_neg(b, x)), -100, INFINITY);
    tg_value yes = tg_mul(b, target, tg_clamp(b, tg_ln(b, x), -100, INFINITY));
    return weighted(b, call, tg_sub(b, tg_mul(b, tg_sub(b, target, tg_int(b, 1)), no), yes));
}

static tg_value binary_of_logits(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), target = tg_arg_tensor(b, call, "target"),
             one = tg_int(b, 1);
    tg_value tail = tg_unary_op(b, TG_LOG1P, tg_exp(b, tg_neg(b, tg_abs(b, x))));
    tg_value yes = tg_sub(b, tg_clamp(b, x, -INFINITY, 0), tail),
             boost = tg_arg_optional(b, call, "pos_weight");
    yes = boost ? tg_mul(b, yes, tg_add(b, tg_mul(b, tg_sub(b, boost, one), target), one)) : yes;
    return weighted(b, call, tg_sub(b, tg_mul(b, tg_sub(b, one, target), x), yes));
}

static tg_value mixed(tg_builder *b, tg_value x, tg_value even, double smoothing)
{
    return smoothing == 0 ? x
                          : tg_add(b, tg_mul(b, x, tg_real(b, 1 - smoothing)),
                                   tg_mul(b, even, tg_real(b, smoothing)));
}

/* Of logarithms of probabilities, with the classes last. The target is classes, or probabilities.
 */
static tg_value likelihood(tg_builder *b, const tg_call *call, tg_value logs, int axis)
{
    const int last = tg_rank(logs) - 1;
    const double smoothing =
        tg_arg_is_given(call, "label_smoothing") ? tg_arg_real(b, call, "label_smoothing") : 0;
    tg_value target = tg_arg_tensor(b, call, "target"),
             weights = tg_arg_optional(b, call, "weight");
    weights =
        tg_expand(b, weights ? weights : tg_scalar(b, logs->dtype, tg_fixed(b, 1)), &logs->shape);
    tg_value costs = tg_neg(b, tg_mul(b, logs, weights)),
             even = tg_drop_axes(b, tg_mean(b, costs, 1U << last), 1U << last);
    if (tg_dtype_is_float(target->dtype)) {
        costs = tg_reduce_axes(b, TG_SUM, tg_mul(b, costs, tg_move_axis(b, target, axis, last)),
                               1U << last);
        return reduced(b, call, mixed(b, tg_drop_axes(b, costs, 1U << last), even, smoothing),
                       NULL);
    }
    target = tg_reshape(b, tg_cast(b, target, TG_INT64), &even->shape);
    tg_value is_ignored = tg_equal(b, target, tg_arg_tensor(b, call, "ignore_index")),
             zero = tg_int(b, 0);
    tg_value classes = tg_unsqueeze(
        b, tg_checked_index(b, tg_where(b, is_ignored, zero, target), logs, last, false), last);
    tg_value shares = tg_where(
        b, is_ignored, zero, tg_drop_axes(b, tg_take_along(b, weights, last, classes), 1U << last));
    costs = mixed(b, tg_drop_axes(b, tg_take_along(b, costs, last, classes), 1U << last), even,
                  smoothing);
    return reduced(b, call, tg_where(b, is_ignored, zero, costs), shares);
}

enum { OF_LOGS, OF_LOGITS };

static tg_value of_classes(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_expect(b, tg_rank(x) > 0, "a score for each class");
    const int axis = tg_rank(x) > 1;
    x = tg_move_axis(b, x, axis, tg_rank(x) - 1);
    return likelihood(
        b, call,
        call->op->variant == OF_LOGITS ? tg_normalise(b, TG_LOG_SOFTMAX, x, NULL, NULL, 0) : x,
        axis);
}

#define CLASSES "(self, target, weight=None, reduction=1, ignore_index=-100"

const tg_op tg_loss_ops[] = {
    {"l1_loss(self, target, reduction=1)", gap, false},
    {"mse_loss(self, target, reduction=1)", gap, true},
    {"smooth_l1_loss(self, target, reduction=1, beta=1.0)", smooth_gap, false},
    {"huber_loss(self, target, reduction=1, delta=1.0)", smooth_gap, true},
    {"kl_div(self, target, reduction=1, log_target=False)", divergence},
    {"binary_cross_entropy(self, target, weight=None, reduction=1)", binary},
    {"binary_cross_entropy_with_logits(self, target, weight=None, pos_weight=None, reduction=1)",
     binary_of_logits},
    {"nll_loss_nd" CLASSES ")", of_classes, OF_LOGS},
    {"cross_entropy_loss" CLASSES ", label_smoothing=0.0)", of_classes, OF_LOGITS},
    {0},
};

/* Convolution over one to three axes, plain and transposed. */
#include "export/ops/matmul.h"
#include "export/ops/window.h"

typedef struct {
    tg_value x, w; /* channels last */
    tg_value bias; /* or NULL */
    tg_sliding sliding;
    tg_expr behind[3]; /* padding */
    int64_t groups;
} convolution;

/* For other types than float32: the windows, spelled out, times the filters of each group. */
static tg_value convolve_plainly(tg_builder *b, const convolution *c, const tg_shape *shape)
{
    const tg_taps taps = tg_window_taps(b, c->x->shape.sizes + 1, shape->sizes + 1, &c->sliding);
    tg_expr groups = tg_fixed(b, c->groups), count = taps.pixels->shape.sizes[1],
            inputs = c->w->shape.sizes[4];
    tg_value x = tg_reshape(b, tg_read_taps(b, c->x, &taps, tg_int(b, 0)),
                            TG_SHAPE(tg_shape_product(b->s, shape, 0, 4), count, groups, inputs));
    tg_value w = tg_reshape(b, c->w,
                            TG_SHAPE(groups, tg_expr_floordiv(b->s, shape->sizes[4], groups),
                                     tg_expr_mul(b->s, count, inputs)));
    tg_value y =
        tg_product(b, tg_flatten(b, tg_move_axis(b, x, 2, 0), 2, 4), tg_swap_axes(b, w, 1, 2));
    return tg_reshape(b, tg_swap_axes(b, y, 0, 1), shape);
}

static tg_value with_bias(tg_builder *b, tg_value y, tg_value bias)
{
    return bias ? tg_add(b, y, tg_expand(b, bias, TG_SHAPE(y->shape.sizes[4]))) : y;
}

static tg_value convolve(tg_builder *b, const convolution *c)
{
    tg_shapes *s = b->s;
    const tg_expr *x = c->x->shape.sizes, *w = c->w->shape.sizes;
    tg_expr zero = tg_fixed(b, 0);
    tg_require_equal(b, x[4], tg_expr_linear(s, c->groups, w[4], 0),
                     "to have the channels that the filters take");
    tg_require_equal(b, tg_expr_mod(s, w[0], tg_fixed(b, c->groups)), zero,
                     "to put filters in groups");
    tg_shape shape = {5, {x[0], [4] = w[0]}};
    for (int axis = 0; axis < 3; axis++) {
        tg_expr padded =
            tg_expr_add(s, x[1 + axis], tg_expr_add(s, c->sliding.padding[axis], c->behind[axis]));
        tg_expr slack = tg_expr_sub(s, padded, tg_window_reach(b, &c->sliding, axis));
        tg_require(b, tg_expr_ge(s, slack, zero), "to fit the kernel in the padded input");
        shape.sizes[1 + axis] =
            tg_expr_linear(s, 1, tg_expr_floordiv(s, slack, c->sliding.stride[axis]), 1);
    }
    if (c->x->dtype != TG_FLOAT32)
        return with_bias(b, convolve_plainly(b, c, &shape), c->bias);
    tg_value y =
        tg_node_new(b, TG_CONV, TG_FLOAT32, &shape, (tg_value[]){c->x, c->w, NULL, NULL}, 4);
    y->as.layer.sliding = c->sliding;
    y->as.layer.groups = c->groups;
    return with_bias(b, y, c->bias);
}

/* The filters of the plain convolution that a transposed one equals: inputs and outputs change
 * places within each group, and the taps run backwards. */
static tg_value transposed_filters(tg_builder *b, tg_value w, int64_t groups)
{
    const tg_expr *size = w->shape.sizes;
    tg_expr count = tg_fixed(b, groups), inputs = tg_expr_floordiv(b->s, size[0], count);
    w = tg_reshape(b, w, TG_SHAPE(count, inputs, size[1], size[2], size[3], size[4]));
    w = tg_flatten(b, tg_permute(b, w, (int[]){0, 5, 2, 3, 4, 1}), 0, 2);
    for (int axis = 1; axis <= 3; axis++)
        w = tg_flip(b, w, axis);
    return w;
}

/* Spreads the input out by the stride, convolves it with full padding, and crops the result. */
static tg_value convolve_transposed(tg_builder *b, convolution c, const tg_expr extra[3])
{
    tg_shapes *s = b->s;
    tg_view spread = tg_view_whole(b, c.x);
    tg_shape shape = c.x->shape;
    tg_expr cropped[3], zero = tg_fixed(b, 0);
    for (int axis = 0; axis < 3; axis++) {
        tg_expr gaps = tg_expr_linear(s, 1, shape.sizes[1 + axis], -1);
        tg_expr full = tg_expr_linear(s, 1, tg_window_reach(b, &c.sliding, axis), -1);
        tg_expr padding = tg_expr_sub(s, full, c.sliding.padding[axis]);
        spread.step[1 + axis] = c.sliding.stride[axis];
        shape.sizes[1 + axis] =
            tg_expr_linear(s, 1, tg_expr_mul(s, gaps, c.sliding.stride[axis]), 1);
        c.sliding.stride[axis] = tg_fixed(b, 1);
        c.sliding.padding[axis] = tg_expr_max(s, padding, zero);
        cropped[axis] = tg_expr_sub(s, c.sliding.padding[axis], padding);
        c.behind[axis] = tg_expr_add(s, padding, extra[axis]); /* may be negative, which crops */
    }
    if (!tg_shapes_match(s, &shape, &c.x->shape))
        c.x = tg_paste(b, tg_full(b, c.x->dtype, &shape, zero), &spread, c.x, NULL);
    c.w = transposed_filters(b, c.w, c.groups);
    tg_value y = convolve(b, &c);
    for (int axis = 0; axis < 3; axis++) {
        tg_expr kept = tg_expr_sub(s, y->shape.sizes[1 + axis], cropped[axis]);
        tg_require(b, tg_expr_gt(s, kept, zero), "to have a result after cropping");
        y = tg_narrow(b, y, 1 + axis, cropped[axis], kept);
    }
    return y;
}

/* The taps of w[inputs, 3 axes, filters] that each phase of the result has: those a stride apart.
 * Gives filters for a plain convolution, by group, phase and filter. */
static tg_value filters_by_phase(tg_builder *b, const convolution *c, const tg_expr taps[3])
{
    tg_shapes *s = b->s;
    const tg_expr *size = c->w->shape.sizes, *stride = c->sliding.stride;
    tg_expr before[5] = {0}, after[5] = {0}, groups = tg_fixed(b, c->groups), zero = tg_fixed(b, 0);
    for (int axis = 0; axis < 3; axis++) {
        before[1 + axis] = zero;
        after[1 + axis] = tg_expr_sub(s, tg_expr_mul(s, taps[axis], stride[axis]), size[1 + axis]);
    }
    tg_value w = tg_reshape(b, tg_pad(b, c->w, before, after, zero),
                            TG_SHAPE(groups, tg_expr_floordiv(s, size[0], groups), taps[0],
                                     stride[0], taps[1], stride[1], taps[2], stride[2], size[4]));
    w = tg_flatten(b, tg_permute(b, w, (int[]){0, 3, 5, 7, 8, 2, 4, 6, 1}), 0, 5);
    for (int axis = 1; axis <= 3; axis++)
        w = tg_flip(b, w, axis);
    return w;
}

static tg_value bias_by_phase(tg_builder *b, const convolution *c)
{
    const tg_expr *stride = c->sliding.stride, groups = tg_fixed(b, c->groups);
    tg_expr filters = c->w->shape.sizes[4];
    tg_expr phases = tg_expr_mul(b->s, stride[0], tg_expr_mul(b->s, stride[1], stride[2]));
    tg_value bias = tg_expand(b, c->bias, TG_SHAPE(tg_expr_mul(b->s, groups, filters)));
    bias = tg_reshape(b, bias, TG_SHAPE(groups, tg_fixed(b, 1), filters));
    /* Written out, since a layer takes no bias that repeats in a pattern. */
    tg_value all = tg_full(b, bias->dtype, TG_SHAPE(groups, phases, filters), tg_fixed(b, 0));
    const tg_view whole = tg_view_whole(b, all);
    return tg_flatten(b, tg_paste(b, all, &whole, bias, NULL), 0, 3);
}

/* Each input pixel starts a block of results as large as the stride. A plain convolution gives each
 * place in a block as channels of its own, and so multiplies by no zeros. */
static tg_value convolve_by_phases(tg_builder *b, convolution c, const tg_expr extra[3])
{
    tg_shapes *s = b->s;
    const tg_sliding given = c.sliding;
    tg_expr taps[3], kept[3], filters = c.w->shape.sizes[4], one = tg_fixed(b, 1);
    for (int axis = 0; axis < 3; axis++) {
        tg_expr size = c.x->shape.sizes[1 + axis], stride = given.stride[axis];
        tg_expr whole =
            tg_expr_add(s, tg_expr_mul(s, tg_expr_sub(s, size, one), stride), given.kernel[axis]);
        kept[axis] = tg_expr_add(s, tg_expr_add(s, whole, extra[axis]),
                                 tg_expr_linear(s, -2, given.padding[axis], 0));
        tg_require(b, tg_expr_gt(s, kept[axis], tg_fixed(b, 0)), "to have a result after cropping");
        taps[axis] = tg_expr_ceildiv(s, given.kernel[axis], stride);
        tg_expr past_last_start =
            tg_expr_sub(s, tg_expr_add(s, given.kernel[axis], extra[axis]), given.padding[axis]);
        c.behind[axis] = tg_expr_max(
            s, tg_expr_sub(s, tg_expr_ceildiv(s, past_last_start, stride), one), tg_fixed(b, 0));
        c.sliding.padding[axis] = tg_expr_sub(s, taps[axis], one);
    }
    c.bias = c.bias ? bias_by_phase(b, &c) : NULL;
    c.w = filters_by_phase(b, &c, taps);
    for (int axis = 0; axis < 3; axis++)
        c.sliding.kernel[axis] = taps[axis], c.sliding.stride[axis] = one;
    tg_value y = convolve(b, &c);
    const tg_expr *size = y->shape.sizes;
    y = tg_reshape(b, y,
                   TG_SHAPE(size[0], size[1], size[2], size[3], tg_fixed(b, c.groups),
                            given.stride[0], given.stride[1], given.stride[2], filters));
    tg_shape whole = {5, {size[0], [4] = tg_expr_linear(s, c.groups, filters, 0)}};
    for (int axis = 0; axis < 3; axis++)
        whole.sizes[1 + axis] = tg_expr_mul(s, size[1 + axis], given.stride[axis]);
    y = tg_reshape(b, tg_permute(b, y, (int[]){0, 1, 5, 2, 6, 3, 7, 4, 8}), &whole);
    for (int axis = 0; axis < 3; axis++)
        y = tg_narrow(b, y, 1 + axis, given.padding[axis], kept[axis]);
    return y;
}

/* A depthwise one is better left so, with its zeros. */
static bool has_phases(const convolution *c)
{
    bool has_stride = false;
    for (int axis = 0; axis < 3; axis++) {
        if (!tg_expr_is(c->sliding.dilation[axis], 1) || !tg_expr_is_int(c->sliding.stride[axis]) ||
            !tg_expr_is_int(c->sliding.kernel[axis]))
            return false;
        has_stride |= c->sliding.stride[axis]->value > 1;
    }
    return has_stride && (c->groups == 1 || !tg_expr_is(c->w->shape.sizes[0], c->groups));
}

static void read_padding(tg_builder *b, const tg_call *call, int axes, convolution *c)
{
    bool is_named = tg_arg_named(call, "padding")->kind == TG_ARG_STRING;
    if (!is_named)
        tg_window_arg(b, call, "padding", axes, 0, 0, c->sliding.padding);
    for (int axis = 0; axis < 3; axis++) {
        if (!is_named) {
            c->behind[axis] = c->sliding.padding[axis];
            continue;
        }
        tg_expr lost = tg_expr_linear(b->s, 1, tg_window_reach(b, &c->sliding, axis), -1);
        tg_expr total = tg_arg_equals(call, "padding", "same") ? lost : tg_fixed(b, 0);
        c->sliding.padding[axis] = tg_expr_floordiv(b->s, total, tg_fixed(b, 2));
        c->behind[axis] = tg_expr_sub(b->s, total, c->sliding.padding[axis]);
    }
}

static tg_value conv(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), w = tg_arg_tensor(b, call, "weight");
    tg_expect(b, x->dtype == w->dtype, "an input and filters of one dtype");
    int axes = tg_rank(w) - 2;
    convolution c = {.x = tg_channels_last(b, x, axes), .groups = tg_arg_int(b, call, "groups")};
    c.w = tg_channels_last(b, w, axes);
    c.bias = tg_arg_optional(b, call, "bias");
    tg_expect(b, c.groups > 0, "at least one group");
    for (int axis = 0; axis < 3; axis++) {
        c.sliding.kernel[axis] = c.w->shape.sizes[1 + axis];
        tg_require(b, tg_expr_gt(b->s, c.sliding.kernel[axis], tg_fixed(b, 0)), "to have a kernel");
        tg_require(b, tg_expr_gt(b->s, c.x->shape.sizes[1 + axis], tg_fixed(b, 0)),
                   "to have an image to convolve");
    }
    tg_window_arg(b, call, "stride", axes, 1, 1, c.sliding.stride);
    tg_window_arg(b, call, "dilation", axes, 1, 1, c.sliding.dilation);
    read_padding(b, call, axes, &c);
    tg_expr extra[3];
    tg_window_arg(b, call, "output_padding", axes, 0, 0, extra);
    bool is_transposed = call->op->variant || tg_arg_bool(b, call, "transposed");
    tg_value y = is_transposed
                     ? (has_phases(&c) ? convolve_by_phases : convolve_transposed)(b, c, extra)
                     : convolve(b, &c);
    return tg_channels_first(b, y, axes, tg_rank(x));
}

#define PLAIN "(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)"
#define NAMED_PADDING \
    ".padding(input, weight, bias=None, stride=1, padding='valid', dilation=1, groups=1)"
#define TRANSPOSED \
    "(input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1)"

const tg_op tg_conv_ops[] = {
    {"convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding, "
     "groups)",
     conv},
    {"conv1d" PLAIN, conv},
    {"conv2d" PLAIN, conv},
    {"conv3d" PLAIN, conv},
    {"conv1d" NAMED_PADDING, conv},
    {"conv2d" NAMED_PADDING, conv},
    {"conv3d" NAMED_PADDING, conv},
    {"conv_transpose1d" TRANSPOSED, conv, true},
    {"conv_transpose2d.input" TRANSPOSED, conv, true},
    {"conv_transpose3d.input" TRANSPOSED, conv, true},
    {0},
};

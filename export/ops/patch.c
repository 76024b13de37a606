/* Cutting an image into patches and putting it together again, and undoing a max pool. */
#include "export/ops/positions.h"
#include "export/ops/window.h"

/* The patches of an image of the sizes `input`, which goes by the three axes. */
static tg_taps taps_of_patches(tg_builder *b, const tg_call *call, const tg_expr input[3])
{
    tg_sliding sliding;
    tg_window_arg(b, call, "kernel_size", 2, 1, 1, sliding.kernel);
    tg_window_arg(b, call, "stride", 2, 1, 1, sliding.stride);
    tg_window_arg(b, call, "padding", 2, 0, 0, sliding.padding);
    tg_window_arg(b, call, "dilation", 2, 1, 1, sliding.dilation);
    tg_expr output[3];
    for (int axis = 0; axis < 3; axis++)
        output[axis] = tg_window_count(b, input[axis], &sliding, axis, false);
    return tg_window_taps(b, input, output, &sliding);
}

/* [..., channels, height, width] -> [..., channels * taps, patches] */
static tg_value to_columns(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), image = tg_channels_last(b, x, 2);
    const tg_taps taps = taps_of_patches(b, call, image->shape.sizes + 1);
    tg_value patches = tg_read_taps(b, image, &taps, tg_int(b, 0));
    return tg_drop_axes(b, tg_flatten(b, tg_permute(b, patches, (int[]){0, 3, 2, 1}), 1, 3),
                        tg_rank(x) == 3);
}

/* The other way, adding where patches overlap. What lies in the padding goes to one more pixel. */
static tg_value from_columns(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_expect(b, tg_rank(x) == 2 || tg_rank(x) == 3, "a matrix, or a batch of them");
    tg_expr sizes[3], zero = tg_fixed(b, 0);
    tg_window_arg(b, call, "output_size", 2, 1, 1, sizes);
    const tg_taps taps = taps_of_patches(b, call, sizes);
    const tg_expr *each = taps.pixels->shape.sizes, pixels = tg_expr_mul(b->s, sizes[1], sizes[2]);
    tg_require_equal(b, tg_size(b, x, -1), each[0], "to have a column for each patch");
    tg_shape shape = {0};
    tg_shape_push_axes(b, &shape, &x->shape, 0, tg_rank(x) - 2);
    tg_shape_push(b, &shape, tg_expr_floordiv(b->s, tg_size(b, x, -2), each[1]));
    const int axis = (int)shape.rank;
    tg_shape columns = shape, flat = shape;
    tg_shape_push_axes(b, &columns, TG_SHAPE(each[1], each[0]), 0, 2);
    tg_shape_push(b, &flat, tg_expr_linear(b->s, 1, pixels, 1));
    tg_shape_push_axes(b, &shape, TG_SHAPE(sizes[1], sizes[2]), 0, 2);
    tg_value targets =
        tg_move_axis(b, tg_where(b, taps.is_inside, taps.pixels, tg_weak(b, pixels)), 0, 1);
    tg_selection at = tg_whole_slices(b, tg_full(b, x->dtype, &flat, zero), axis, targets);
    tg_value sums = tg_combine(b, &at, at.source, tg_reshape(b, x, &columns), TG_SUM);
    return tg_reshape(b, tg_narrow(b, sums, axis, zero, pixels), &shape);
}

static tg_value unpool(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    const tg_shape image = tg_arg_shape(b, call, "output_size");
    const int axis = tg_rank(x) - (int)image.rank;
    tg_expect(b, image.rank == call->op->variant && axis > 0, "a size for each axis of the image");
    tg_shape shape = {0};
    tg_shape_push_axes(b, &shape, &x->shape, 0, axis);
    for (int own = 0; own < image.rank; own++) {
        tg_require(b, tg_expr_ge(b->s, image.sizes[own], tg_fixed(b, 0)), "to make a tensor");
        tg_shape_push(b, &shape, image.sizes[own]);
    }
    tg_value zeros = tg_flatten(b, tg_full(b, x->dtype, &shape, tg_fixed(b, 0)), axis, tg_rank(x));
    tg_value indices = tg_expand(b, tg_arg_tensor(b, call, "indices"), &x->shape);
    tg_selection at = tg_elements(b, zeros, axis, tg_flatten(b, indices, axis, tg_rank(x)));
    return tg_reshape(b, tg_write_at(b, &at, zeros, tg_flatten(b, x, axis, tg_rank(x))), &shape);
}

const tg_op tg_patch_ops[] = {
    {"im2col(self, kernel_size, dilation, padding, stride)", to_columns},
    {"col2im(self, output_size, kernel_size, dilation, padding, stride)", from_columns},
    {"max_unpool2d(self, indices, output_size)", unpool, 2},
    {"max_unpool3d(self, indices, output_size, stride, padding)", unpool, 3},
    {0},
};

/* Reading an image at positions that are not whole: grid_sample, affine_grid and roi_align. */
#include <math.h>

#include "export/ops/matmul.h"
#include "export/ops/positions.h"

static tg_value grid_sample(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), grid = tg_arg_tensor(b, call, "grid");
    const int64_t mode = tg_arg_int(b, call, "interpolation_mode"),
                  outside = tg_arg_int(b, call, "padding_mode");
    const int rank = tg_rank(x), count = rank - 2;
    tg_expect(b,
              (count == 2 || count == 3) && tg_rank(grid) == rank && tg_dtype_is_float(x->dtype) &&
                  grid->dtype == x->dtype,
              "real images of two or three axes, and a grid of their rank and type");
    tg_require_equal(b, grid->shape.sizes[0], x->shape.sizes[0], "to have a grid for each image");
    tg_require_equal(b, grid->shape.sizes[rank - 1], tg_fixed(b, count),
                     "to have a coordinate for each axis");
    tg_expect(b,
              mode >= 0 && mode <= (count == 2 ? TG_SAMPLE_CUBIC : TG_SAMPLE_NEAREST) &&
                  outside >= 0 && outside <= TG_MIRROR_OUTSIDE,
              "modes that PyTorch has for this rank");
    for (int axis = 2; axis < rank; axis++)
        tg_require(b, tg_expr_gt(b->s, x->shape.sizes[axis], tg_fixed(b, 0)),
                   "to have an image to sample");
    tg_shape shape = *TG_SHAPE(x->shape.sizes[0], x->shape.sizes[1]);
    tg_shape_push_axes(b, &shape, &grid->shape, 1, rank - 1);
    grid = tg_flatten(b, grid, 1, rank - 1);
    const tg_value operands[] = {x, grid, tg_int(b, mode), tg_int(b, outside),
                                 tg_int(b, tg_arg_bool(b, call, "align_corners"))};
    tg_value y =
        tg_result_new(b, tg_invoke_kernel(b, TG_SAMPLE, operands, TG_COUNT(operands)), x->dtype,
                      *TG_SHAPE(shape.sizes[0], shape.sizes[1], grid->shape.sizes[1]));
    return tg_reshape(b, y, &shape);
}

/* The pixels' centres, from -1 to 1, times each matrix. */
static tg_value affine_grid(tg_builder *b, tg_call *call)
{
    tg_value theta = tg_arg_self(b, call), columns[4];
    const tg_shape size = tg_arg_shape(b, call, "size");
    const int count = (int)size.rank - 2;
    tg_expect(b, (count == 2 || count == 3) && tg_rank(theta) == 3,
              "a batch of matrices, and a size of four or five axes");
    tg_shape points = {0}, shape = *TG_SHAPE(size.sizes[0]);
    tg_shape_push_axes(b, &points, &size, 2, size.rank);
    tg_shape_push_axes(b, &shape, &points, 0, count);
    tg_shape_push(b, &shape, tg_fixed(b, count));
    tg_shape_push(b, &points, tg_fixed(b, 1));
    for (int axis = 0; axis < count; axis++) {
        tg_expr n = points.sizes[axis];
        tg_require(b, tg_expr_gt(b->s, n, tg_fixed(b, 0)), "to make a grid");
        tg_value at = tg_sub(b, tg_mul(b, tg_iota(b, n), tg_int(b, 2)),
                             tg_weak(b, tg_expr_linear(b->s, 1, n, -1)));
        tg_expr span =
            tg_expr_max(b->s, tg_expr_linear(b->s, 1, n, -tg_arg_bool(b, call, "align_corners")),
                        tg_fixed(b, 1));
        at = tg_div(b, tg_cast(b, at, theta->dtype), tg_weak(b, span));
        columns[count - 1 - axis] = tg_expand(b, tg_along(b, at, axis, count + 1), &points);
    }
    columns[count] = tg_full(b, theta->dtype, &points, tg_fixed(b, 1));
    tg_value centres = tg_flatten(b, tg_cat(b, columns, count + 1, count), 0, count);
    return tg_reshape(b, tg_product(b, centres, tg_move_axis(b, theta, 1, 2)), &shape);
}

static tg_value roi_align(tg_builder *b, tg_call *call)
{
    const tg_arg *given = call->args.items;
    tg_value x = tg_arg_self(b, call), regions = tg_arg_tensor(b, call, "rois");
    tg_expect_float32(b, x);
    tg_expect(b, tg_rank(x) == 4 && tg_rank(regions) == 2 && regions->dtype == x->dtype,
              "a batch of images, and a matrix of regions of their type");
    tg_require_equal(b, regions->shape.sizes[1], tg_fixed(b, 5),
                     "to have an image and four numbers for each region");
    tg_expr rows = tg_arg_size(b, call, given[3].name),
            columns = tg_arg_size(b, call, given[4].name);
    tg_require(b, tg_expr_gt(b->s, tg_expr_min(b->s, rows, columns), tg_fixed(b, 0)),
               "to have a bin");
    tg_value operands[] = {tg_move_axis(b, x, 1, 3), regions,
                           tg_weak(b, tg_arg_number(b, call, "spatial_scale")),
                           tg_int(b, tg_arg_int(b, call, "sampling_ratio")),
                           tg_int(b, tg_arg_bool(b, call, "aligned"))};
    tg_value y =
        tg_result_new(b, tg_invoke_kernel(b, TG_ROI_ALIGN, operands, 5), x->dtype,
                      *TG_SHAPE(regions->shape.sizes[0], rows, columns, x->shape.sizes[1]));
    return tg_move_axis(b, y, 3, 1);
}

#define GRID "(input, grid, interpolation_mode, padding_mode, align_corners)"

const tg_op tg_sample_ops[] = {
    {"grid_sampler" GRID, grid_sample},
    {"grid_sampler_2d" GRID, grid_sample},
    {"grid_sampler_3d" GRID, grid_sample},
    {"affine_grid_generator(theta, size, align_corners)", affine_grid},
    {"torchvision::roi_align(input, rois, spatial_scale, pooled_height, pooled_width, "
     "sampling_ratio, aligned)",
     roi_align},
    {0},
};

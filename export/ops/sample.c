/* Reading an image at positions that are not whole: grid_sample, affine_grid and roi_align. */
#include <math.h>

#include "export/ops/matmul.h"
#include "export/ops/positions.h"

enum { BILINEAR, NEAREST, BICUBIC };
enum { ZEROS, BORDER, REFLECTION };

typedef struct {
    int64_t mode, padding;
    bool aligns_corners;
} sampling;

/* What one axis gives: the pixels to read, inside the image, and their weights. */
typedef struct {
    int count;
    tg_value pixels[4], weights[4], is_inside[4];
} neighbours;

static tg_value last_of(tg_builder *b, tg_value size)
{
    return tg_sub(b, size, tg_int(b, 1));
}

/* NaN becomes 0. */
static tg_value held_inside(tg_builder *b, tg_value at, tg_value size)
{
    return tg_where(b, tg_less(b, tg_int(b, 0), at), tg_minimum(b, at, last_of(b, size)),
                    tg_int(b, 0));
}

/* The mirrors are at the outer pixels' centres, or at their edges. */
static tg_value padded(tg_builder *b, const sampling *how, tg_value at, tg_value size)
{
    if (how->padding == REFLECTION) {
        tg_value low = tg_real(b, how->aligns_corners ? 0 : -0.5),
                 span = how->aligns_corners ? last_of(b, size) : size;
        tg_value period = tg_add(b, span, span),
                 rest = tg_binary_op(b, TG_FMOD, tg_abs(b, tg_sub(b, at, low)), period);
        at = tg_add(b, tg_minimum(b, rest, tg_sub(b, period, rest)), low);
    }
    return how->padding == ZEROS ? at : held_inside(b, at, size);
}

/* Keys's cubic with a = -0.75, at a distance that is up to 1 or, if `is_far`, from 1 to 2. */
static tg_value cubic_weight(tg_builder *b, tg_value distance, bool is_far)
{
    static const double terms[2][4] = {{1.25, -2.25, 0, 1}, {-0.75, 3.75, -6, 3}};
    tg_value sum = tg_real(b, terms[is_far][0]);
    for (int i = 1; i < 4; i++)
        sum = tg_add(b, tg_mul(b, distance, sum), tg_real(b, terms[is_far][i]));
    return sum;
}

/* From -1..1 to pixels. A cubic pads each of its neighbours instead. */
static tg_value position_of(tg_builder *b, const sampling *how, tg_value coordinate, tg_expr length)
{
    tg_value size = tg_scalar(b, coordinate->dtype, length), half = tg_real(b, 0.5);
    tg_value at = tg_mul(b, tg_add(b, coordinate, tg_int(b, 1)),
                         tg_mul(b, how->aligns_corners ? last_of(b, size) : size, half));
    at = how->aligns_corners ? at : tg_sub(b, at, half);
    return how->mode == BICUBIC ? at : padded(b, how, at, size);
}

static neighbours neighbours_of(tg_builder *b, const sampling *how, tg_value at, tg_dtype dtype,
                                tg_expr length)
{
    tg_value size = tg_scalar(b, dtype, length);
    neighbours n = {how->mode == NEAREST ? 1 : 4};
    tg_value first = tg_unary_op(b, how->mode == NEAREST ? TG_ROUND : TG_FLOOR, at),
             fraction = tg_sub(b, at, first);
    for (int i = 0; i < n.count; i++) {
        tg_value offset = tg_int(b, i - (how->mode == BICUBIC)), pixel = tg_add(b, first, offset);
        tg_value distance = tg_abs(b, tg_sub(b, fraction, offset));
        pixel = how->mode == BICUBIC ? padded(b, how, pixel, size) : pixel;
        tg_value inside = held_inside(b, pixel, size);
        n.is_inside[i] = tg_equal(b, inside, pixel);
        n.pixels[i] = tg_minimum(b, tg_cast(b, inside, TG_INT64),
                                 tg_weak(b, tg_expr_linear(b->s, 1, length, -1)));
        n.weights[i] =
            how->mode == BICUBIC ? cubic_weight(b, distance, i == 0 || i == 3) : tg_real(b, 1);
    }
    return n;
}

/* x[batch, channels, pixels] at one of the corners, whose number has a digit for each axis. */
static tg_value corner_of(tg_builder *b, tg_value x, const tg_shape *image, const neighbours *axes,
                          int corner)
{
    tg_value pixel = tg_int(b, 0), weight = tg_real(b, 1),
             is_inside = tg_truth_value(b, tg_fixed(b, 1));
    for (int axis = 0; axis < image->rank; corner /= axes[axis++].count) {
        int which = corner % axes[axis].count;
        pixel =
            tg_add(b, tg_mul(b, pixel, tg_weak(b, image->sizes[axis])), axes[axis].pixels[which]);
        weight = tg_mul(b, weight, axes[axis].weights[which]);
        is_inside = tg_and(b, is_inside, axes[axis].is_inside[which]);
    }
    pixel =
        tg_expand(b, pixel, TG_SHAPE(x->shape.sizes[0], x->shape.sizes[1], pixel->shape.sizes[2]));
    return tg_mul(b, tg_where(b, is_inside, tg_take_along(b, x, 2, pixel), tg_int(b, 0)), weight);
}

/* Of x[batch, channels, the image], at positions[batch, 1, points] on each axis. */
static tg_value sampled(tg_builder *b, const sampling *how, tg_value x, const tg_shape *image,
                        const tg_value *positions)
{
    if (how->mode == BILINEAR) {
        const tg_value operands[] = {x, positions[0], positions[1], positions[2]};
        return tg_result_new(
            b, tg_invoke_kernel(b, TG_SAMPLE, operands, 1 + image->rank), x->dtype,
            *TG_SHAPE(x->shape.sizes[0], x->shape.sizes[1], positions[0]->shape.sizes[2]));
    }
    neighbours axes[3] = {0};
    int corners = 1;
    for (int axis = 0; axis < image->rank; corners *= axes[axis++].count)
        axes[axis] = neighbours_of(b, how, positions[axis], x->dtype, image->sizes[axis]);
    x = tg_flatten(b, x, 2, tg_rank(x));
    tg_value sum = corner_of(b, x, image, axes, 0);
    for (int corner = 1; corner < corners; corner++)
        sum = tg_add(b, sum, corner_of(b, x, image, axes, corner));
    return sum;
}

static tg_value grid_sample(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), grid = tg_arg_tensor(b, call, "grid");
    const sampling how = {tg_arg_int(b, call, "interpolation_mode"),
                          tg_arg_int(b, call, "padding_mode"),
                          tg_arg_bool(b, call, "align_corners")};
    const int rank = tg_rank(x), count = rank - 2;
    tg_expect(b,
              (count == 2 || count == 3) && tg_rank(grid) == rank && tg_dtype_is_float(x->dtype) &&
                  grid->dtype == x->dtype,
              "real images of two or three axes, and a grid of their rank and type");
    tg_require_equal(b, grid->shape.sizes[0], x->shape.sizes[0], "to have a grid for each image");
    tg_require_equal(b, grid->shape.sizes[rank - 1], tg_fixed(b, count),
                     "to have a coordinate for each axis");
    tg_shape image = {0}, shape = *TG_SHAPE(x->shape.sizes[0], x->shape.sizes[1]);
    tg_shape_push_axes(b, &image, &x->shape, 2, rank);
    tg_shape_push_axes(b, &shape, &grid->shape, 1, rank - 1);
    grid = tg_move_axis(b, tg_flatten(b, grid, 1, rank - 1), 2, 1);
    tg_value positions[3] = {0};
    for (int axis = 0; axis < count; axis++) { /* the grid has the last axis first */
        tg_require(b, tg_expr_gt(b->s, image.sizes[axis], tg_fixed(b, 0)),
                   "to have an image to sample");
        positions[axis] = position_of(
            b, &how, tg_narrow(b, grid, 1, tg_fixed(b, count - 1 - axis), tg_fixed(b, 1)),
            image.sizes[axis]);
    }
    return tg_reshape(b, sampled(b, &how, x, &image, positions), &shape);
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

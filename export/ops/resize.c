/* Resizing, one axis after another. Positions are computed in the tensor's own precision and in
 * PyTorch's order, because which pixel is nearest hangs on their rounding. */
#include <math.h>

#include "export/op.h"

enum { NEAREST, NEAREST_EXACT, LINEAR };

typedef struct {
    int axis, mode;
    tg_expr from, to;
    tg_expr factor; /* as the user gave it, or NULL */
    bool aligns_corners;
} resizing;

static tg_value taken_at(tg_builder *b, tg_value x, int axis, tg_value positions)
{
    tg_view view = tg_view_begin(b, x);
    tg_shape shape = x->shape;
    shape.sizes[axis] = positions->shape.sizes[0];
    tg_view_push(b, &view, x->shape.sizes[axis], axis);
    for (int own = 0; own < shape.rank; own++)
        tg_view_push(b, &view, shape.sizes[own], own == axis ? TG_NO_AXIS : own);
    tg_value index = tg_expand(b, tg_along(b, positions, axis, tg_rank(x)), &shape);
    return tg_node_new(b, TG_GATHER, x->dtype, &shape, (tg_value[]){tg_view_of(b, x, &view), index},
                       2);
}

/* How far the input moves for one step of the output. */
static tg_value step_of(tg_builder *b, const resizing *r, tg_dtype dtype)
{
    tg_shapes *s = b->s;
    tg_expr one = tg_fixed(b, 1);
    if (r->factor && !r->aligns_corners) {
        tg_value step = tg_scalar(b, dtype, tg_expr_of_reals(s, TG_EXPR_REAL_DIV, one, r->factor));
        if (r->mode != LINEAR)
            return step;
        /* An axis that keeps its size is copied, whatever the factor. */
        return tg_where(b, tg_truth_value(b, tg_expr_eq(s, r->from, r->to)), tg_real(b, 1), step);
    }
    tg_expr from = tg_expr_linear(s, 1, r->from, -r->aligns_corners),
            to = tg_expr_linear(s, 1, r->to, -r->aligns_corners);
    return tg_div(b, tg_scalar(b, dtype, from), tg_scalar(b, dtype, tg_expr_max(s, to, one)));
}

static tg_value at_most(tg_builder *b, tg_value positions, tg_expr last)
{
    return tg_binary_op(b, TG_MIN, tg_cast(b, positions, TG_INT64), tg_weak(b, last));
}

/* Where a factor leaves a size as it is, or doubles it, without being 1 or 2, some of PyTorch's
 * kernels for nearest mode go by the sizes and others by the factor. */
static void require_one_answer(tg_builder *b, const resizing *r)
{
    for (int ratio = 1; r->factor && r->mode == NEAREST && ratio <= 2; ratio++)
        if (!tg_expr_is_number(r->factor) || tg_expr_number(r->factor) != ratio)
            tg_require(b,
                       tg_expr_or(b->s, tg_expr_eq(b->s, r->from, tg_fixed(b, 1)),
                                  tg_expr_ne(b->s, r->to, tg_expr_linear(b->s, ratio, r->from, 0))),
                       "to resize as all of PyTorch's kernels do");
}

static tg_value resize_axis(tg_builder *b, tg_value x, const resizing *r)
{
    tg_dtype real = x->dtype == TG_FLOAT64 ? TG_FLOAT64 : TG_FLOAT32;
    tg_expr last = tg_expr_linear(b->s, 1, r->from, -1);
    tg_value half = tg_real(b, 0.5), source = tg_cast(b, tg_iota(b, r->to), real);
    bool is_centred = r->mode != NEAREST && !r->aligns_corners;
    source = tg_mul(b, is_centred ? tg_add(b, source, half) : source, step_of(b, r, real));
    if (r->mode != LINEAR)
        return taken_at(b, x, r->axis, at_most(b, source, last));
    source = is_centred ? tg_clamp(b, tg_sub(b, source, half), 0, INFINITY) : source;
    tg_value before = at_most(b, source, last),
             after = at_most(b, tg_add(b, before, tg_int(b, 1)), last);
    tg_value weight =
        tg_along(b, tg_clamp(b, tg_sub(b, source, before), 0, 1), r->axis, tg_rank(x));
    tg_value near = tg_mul(b, taken_at(b, x, r->axis, before), tg_sub(b, tg_real(b, 1), weight));
    return tg_add(b, near, tg_mul(b, taken_at(b, x, r->axis, after), weight));
}

static tg_expr factor_of(tg_builder *b, const tg_call *call, size_t index, size_t count)
{
    const tg_arg *factors = tg_arg_named(call, "scale_factors");
    if (factors->kind == TG_ARG_NONE)
        return NULL;
    tg_expect(b,
              factors->count == count && factors->items[index].value &&
                  factors->items[index].value->is_weak,
              "a factor for each axis");
    return tg_expr_to_real(b->s, factors->items[index].value->as.scalar);
}

static tg_value resize(tg_builder *b, tg_call *call)
{
    tg_shapes *s = b->s;
    tg_value x = tg_arg_self(b, call);
    tg_exprs sizes = tg_arg_sizes(b, call, "output_size");
    tg_expect(b,
              tg_rank(x) > 2 &&
                  sizes.count ==
                      (tg_arg_is_given(call, "scale_factors") ? 0 : (size_t)tg_rank(x) - 2),
              "a size or a factor for each axis of an image");
    if (call->op->variant == LINEAR && !tg_dtype_is_float(x->dtype))
        tg_reject(b, TG_UNSUPPORTED, "interpolating %s is not supported", tg_dtypes[x->dtype].name);
    for (int axis = tg_rank(x) - 1; axis >= 2; axis--) {
        resizing r = {axis, call->op->variant, x->shape.sizes[axis],
                      .aligns_corners = tg_arg_bool(b, call, "align_corners")};
        r.factor = factor_of(b, call, axis - 2, tg_rank(x) - 2);
        r.to = r.factor ? tg_expr_of_reals(s, TG_EXPR_TRUNC, tg_expr_mul(s, r.from, r.factor), NULL)
                        : sizes.items[axis - 2];
        tg_require(b, tg_expr_gt(s, r.from, tg_fixed(b, 0)), "to have an image to resize");
        tg_require(b, tg_expr_gt(s, r.to, tg_fixed(b, 0)), "to have an image after resizing");
        require_one_answer(b, &r);
        x = resize_axis(b, x, &r);
    }
    return x;
}

#define BY_POSITION ".vec(input, output_size, scale_factors)"
#define BLENDED ".vec(input, output_size, align_corners, scale_factors)"

const tg_op tg_resize_ops[] = {
    {"upsample_nearest1d" BY_POSITION, resize, NEAREST},
    {"upsample_nearest2d" BY_POSITION, resize, NEAREST},
    {"upsample_nearest3d" BY_POSITION, resize, NEAREST},
    {"_upsample_nearest_exact1d" BY_POSITION, resize, NEAREST_EXACT},
    {"_upsample_nearest_exact2d" BY_POSITION, resize, NEAREST_EXACT},
    {"_upsample_nearest_exact3d" BY_POSITION, resize, NEAREST_EXACT},
    {"upsample_linear1d" BLENDED, resize, LINEAR},
    {"upsample_bilinear2d" BLENDED, resize, LINEAR},
    {"upsample_trilinear3d" BLENDED, resize, LINEAR},
    {0},
};

/* Resizing. The primitive takes two axes, so one axis gets a second of size 1, and three take two
 * turns. */
#include <string.h>

#include "export/ops/op.h"

enum { ANTIALIASED = 1 << 8 }; /* a bit beside the mode */

typedef struct {
    tg_expr from, to;
    tg_expr factor; /* as the user gave it, or 0.0 */
} change;

/* The factors are in a list, or are the last arguments. */
static tg_expr factor_of(tg_builder *b, const tg_call *call, size_t index, size_t count)
{
    const tg_arg *last = &call->args.items[call->args.count - 1];
    bool is_list = tg_arg_named(call, "scale_factors")->name;
    tg_expect(b, !is_list || last->kind == TG_ARG_NONE || last->count == count,
              "a factor for each axis");
    const tg_arg *factor = !is_list      ? last + 1 - count + index
                           : last->count ? &last->items[index]
                                         : last;
    if (factor->kind == TG_ARG_NONE)
        return tg_expr_real(b->s, 0);
    tg_expect(b, factor->value && factor->value->is_weak, "a number as a factor");
    return tg_expr_to_real(b->s, factor->value->as.scalar);
}

static change change_of(tg_builder *b, const tg_call *call, tg_value x, size_t index)
{
    tg_shapes *s = b->s;
    size_t count = tg_rank(x) - 2;
    tg_exprs sizes = tg_arg_sizes(b, call, "output_size");
    tg_expect(b, sizes.count == (tg_arg_is_given(call, "scale_factors") ? 0 : count),
              "a size or a factor for each axis of an image");
    change c = {x->shape.sizes[2 + index], NULL, factor_of(b, call, index, count)};
    c.to = sizes.count ? sizes.items[index]
                       : tg_expr_of_reals(s, TG_EXPR_TRUNC, tg_expr_mul(s, c.from, c.factor), NULL);
    tg_require(b, tg_expr_gt(s, c.from, tg_fixed(b, 0)), "to have an image to resize");
    tg_require(b, tg_expr_gt(s, c.to, tg_fixed(b, 0)), "to have an image after resizing");
    return c;
}

static change unchanged(tg_builder *b, tg_expr size)
{
    return (change){size, size, tg_expr_real(b->s, 0)};
}

static tg_value resize_planes(tg_builder *b, const tg_call *call, tg_value x, tg_expr channels,
                              change down, change across)
{
    tg_expr batch = x->shape.sizes[0];
    x = tg_reshape(b, x, TG_SHAPE(batch, channels, down.from, across.from));
    tg_value y =
        tg_node_new(b, TG_RESIZE, x->dtype, TG_SHAPE(batch, channels, down.to, across.to), &x, 1);
    y->as.resize.mode = call->op->variant & ~ANTIALIASED;
    y->as.resize.antialiases = call->op->variant & ANTIALIASED ? 1 : 0;
    y->as.resize.aligns_corners = tg_arg_bool(b, call, "align_corners");
    y->as.resize.axes = tg_rank(tg_arg_self(b, call)) - 2;
    y->as.resize.factors[0] = down.factor;
    y->as.resize.factors[1] = across.factor;
    return y;
}

static tg_value resize(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    int count = tg_rank(x) - 2;
    tg_expect(b, count > 0 && count == call->op->schema[strcspn(call->op->schema, "123")] - '0',
              "a batch of images with the op's number of axes");
    if (!tg_dtype_is_float(x->dtype) &&
        (x->dtype != TG_UINT8 || (count != 2 && tg_radius_of(call->op->variant & ~ANTIALIASED))))
        tg_reject(b, TG_UNSUPPORTED, "this does not take %s, as in PyTorch",
                  tg_dtypes[x->dtype].name);
    change changes[3] = {0};
    tg_shape shape = x->shape;
    for (int i = 0; i < count; i++)
        shape.sizes[2 + i] = (changes[i] = change_of(b, call, x, i)).to;
    tg_expr channels = shape.sizes[1];
    if (count == 1) {
        x = resize_planes(b, call, x, channels, unchanged(b, tg_fixed(b, 1)), changes[0]);
    } else if (count == 2) {
        x = resize_planes(b, call, x, channels, changes[0], changes[1]);
    } else {
        x = resize_planes(b, call, x, tg_expr_mul(b->s, channels, changes[0].from), changes[1],
                          changes[2]);
        x = resize_planes(b, call, x, channels, changes[0],
                          unchanged(b, tg_shape_product(b->s, &shape, 3, 5)));
    }
    return tg_reshape(b, x, &shape);
}

#define SCALES_1 "scales=None)"
#define SCALES_2 "scales_h=None, scales_w=None)"
#define SCALES_3 "scales_d=None, " SCALES_2
#define BOTH_FORMS(name, corners, scales, variant)                                \
    {name ".vec(input, output_size, " corners "scale_factors)", resize, variant}, \
    {                                                                             \
        name "(self, output_size, " corners scales, resize, variant               \
    }
#define CORNERS "align_corners, "

const tg_op tg_resize_ops[] = {
    BOTH_FORMS("upsample_nearest1d", "", SCALES_1, TG_NEAREST),
    BOTH_FORMS("upsample_nearest2d", "", SCALES_2, TG_NEAREST),
    BOTH_FORMS("upsample_nearest3d", "", SCALES_3, TG_NEAREST),
    BOTH_FORMS("_upsample_nearest_exact1d", "", SCALES_1, TG_NEAREST_EXACT),
    BOTH_FORMS("_upsample_nearest_exact2d", "", SCALES_2, TG_NEAREST_EXACT),
    BOTH_FORMS("_upsample_nearest_exact3d", "", SCALES_3, TG_NEAREST_EXACT),
    BOTH_FORMS("upsample_linear1d", CORNERS, SCALES_1, TG_LINEAR),
    BOTH_FORMS("upsample_bilinear2d", CORNERS, SCALES_2, TG_LINEAR),
    BOTH_FORMS("upsample_trilinear3d", CORNERS, SCALES_3, TG_LINEAR),
    BOTH_FORMS("upsample_bicubic2d", CORNERS, SCALES_2, TG_CUBIC),
    BOTH_FORMS("_upsample_bilinear2d_aa", CORNERS, SCALES_2, TG_LINEAR | ANTIALIASED),
    BOTH_FORMS("_upsample_bicubic2d_aa", CORNERS, SCALES_2, TG_CUBIC | ANTIALIASED),
    BOTH_FORMS("_upsample_lanczos2d_aa", CORNERS, SCALES_2, TG_LANCZOS | ANTIALIASED),
    {0},
};

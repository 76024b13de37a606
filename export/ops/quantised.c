/* The ops of models that PT2E or torchao has quantised, by their definitions in floats. A pass then
 * finds the layers that can stay in integers. */
#include <float.h>
#include <math.h>

#include "export/ops/matmul.h"

/* The elements that share a scale and a zero point. */
enum { WHOLE, CHANNELS, TOKENS, GROUPS, BLOCKS };

typedef struct {
    tg_value x;      /* reshaped, so that the next broadcasts to it */
    tg_shape each;   /* of the scales */
    unsigned shared; /* the axes along which they are the same */
} blocking;

static void add_axis(tg_builder *b, blocking *out, tg_shape *shape, tg_expr size, bool is_shared)
{
    out->shared |= (unsigned)is_shared << shape->rank;
    tg_shape_push(b, shape, size);
    tg_shape_push(b, &out->each, is_shared ? tg_fixed(b, 1) : size);
}

static tg_expr block_along(tg_builder *b, const tg_call *call, tg_value x, int axis)
{
    tg_expr size = x->shape.sizes[axis], one = tg_fixed(b, 1);
    const bool is_last = axis == tg_rank(x) - 1;
    switch (call->op->variant) {
    case CHANNELS:
        return axis == tg_arg_axis(b, call, "axis", tg_rank(x)) ? one : size;
    case TOKENS:
        return is_last ? size : one;
    case GROUPS:
        return is_last ? tg_expr_min(b->s, size, tg_arg_size(b, call, "group_size")) : one;
    case BLOCKS:
        return tg_arg_sizes(b, call, "block_size").items[axis];
    default:
        return size;
    }
}

static blocking in_blocks(tg_builder *b, const tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_expect(b,
              call->op->variant != BLOCKS ||
                  tg_arg_sizes(b, call, "block_size").count == (size_t)tg_rank(x),
              "a block size for each axis");
    blocking out = {0};
    tg_shape shape = {0};
    for (int axis = 0; axis < tg_rank(x); axis++) {
        tg_expr size = x->shape.sizes[axis], block = block_along(b, call, x, axis);
        if (block != size && !tg_expr_is(block, 1)) {
            tg_require(b, tg_expr_lt(b->s, tg_fixed(b, 0), block), "to have blocks");
            add_axis(b, &out, &shape, tg_expr_floordiv(b->s, size, block), false);
            size = block;
        }
        add_axis(b, &out, &shape, size, block == size);
    }
    out.x = tg_reshape(b, tg_widened(b, x), &shape);
    return out;
}

/* The scales or the zero points. None is 0. */
static tg_value parameter(tg_builder *b, const tg_call *call, const blocking *blocks, int position)
{
    tg_value x =
        tg_arg_optional(b, call, call->args.items[position + (call->op->variant == BLOCKS)].name);
    if (!x || tg_expr_is(tg_shape_count(b->s, &x->shape), 0))
        return tg_int(b, 0);
    return x->is_weak ? x : tg_reshape(b, x, &blocks->each);
}

/* A step of arithmetic on tensors of `dtype`, which may have 16 bits. */
static tg_value kept_as(tg_builder *b, tg_value x, tg_dtype dtype)
{
    return tg_dtype_is_half(dtype) ? tg_widened(b, tg_cast(b, x, dtype)) : x;
}

static double limit_of(tg_builder *b, const tg_call *call, tg_dtype dtype, bool is_upper)
{
    const char *name = is_upper ? "quant_max" : "quant_min";
    if (tg_arg_named(call, name)->kind != TG_ARG_NONE)
        return tg_arg_real(b, call, name);
    const double count = ldexp(1, 8 * tg_dtypes[dtype].bytes),
                 min = tg_dtypes[dtype].dlpack_code == tg_dtypes[TG_UINT8].dlpack_code ? 0
                                                                                       : -count / 2;
    return is_upper ? min + count - 1 : min;
}

static tg_dtype integer_type(tg_builder *b, const tg_call *call, const char *name)
{
    const tg_arg *arg = tg_arg_named(call, name);
    if (arg->kind != TG_ARG_DTYPE || tg_dtype_is_float(arg->dtype) || arg->dtype == TG_BOOL)
        tg_reject(b, TG_UNSUPPORTED, "only quantising to integers is supported");
    return arg->dtype;
}

static tg_value quantise(tg_builder *b, tg_call *call)
{
    const int kind = call->op->variant;
    const blocking blocks = in_blocks(b, call);
    const tg_dtype dtype = integer_type(b, call, kind == BLOCKS ? "output_dtype" : "dtype");
    tg_value scale = parameter(b, call, &blocks, 1), zero = parameter(b, call, &blocks, 2),
             given = tg_arg_self(b, call);
    tg_value factor =
        scale->is_weak && tg_is_number(scale) ? tg_real(b, 1 / tg_number_of(scale))
        : kind == WHOLE
            ? tg_cast(b, tg_div(b, tg_real(b, 1), tg_cast(b, scale, TG_FLOAT64)), TG_FLOAT32)
            : kept_as(b, tg_div(b, tg_real(b, 1), tg_widened(b, scale)), scale->dtype);
    const tg_dtype within =
        kind > CHANNELS && scale->dtype == given->dtype ? given->dtype : TG_FLOAT32;
    tg_value x = kept_as(b, tg_mul(b, blocks.x, factor), within);
    zero = tg_cast(b, zero, x->dtype);
    x = kind == TOKENS || kind == GROUPS
            ? tg_unary_op(b, TG_ROUND, kept_as(b, tg_add(b, x, zero), within))
            : kept_as(b, tg_add(b, tg_unary_op(b, TG_ROUND, x), zero), within);
    x = tg_clamp(b, x, limit_of(b, call, dtype, false), limit_of(b, call, dtype, true));
    return tg_reshape(b, tg_cast(b, x, dtype), &given->shape);
}

static tg_value dequantise(tg_builder *b, tg_call *call)
{
    const blocking blocks = in_blocks(b, call);
    const tg_arg *wanted =
        tg_arg_named(call, call->op->variant > CHANNELS ? "output_dtype" : "out_dtype");
    tg_value x = tg_sub(b, tg_cast(b, blocks.x, TG_FLOAT32),
                        tg_cast(b, parameter(b, call, &blocks, 2), TG_FLOAT32));
    x = tg_mul(b, x, tg_cast(b, parameter(b, call, &blocks, 1), TG_FLOAT32));
    return tg_reshape(b, tg_cast(b, x, wanted->kind == TG_ARG_DTYPE ? wanted->dtype : TG_FLOAT32),
                      &tg_arg_self(b, call)->shape);
}

/* ---- Scales from the data ---- */

typedef struct {
    tg_value low, high; /* of each block, with 0 between them */
    double min, max, least_scale;
    tg_dtype dtype; /* in which PyTorch computes */
} extent;

static extent extent_of(tg_builder *b, const tg_call *call, double min, double max,
                        double least_scale)
{
    const blocking blocks = in_blocks(b, call);
    return (extent){
        tg_clamp(b, tg_reduce_axes(b, TG_SMALLEST, blocks.x, blocks.shared), -INFINITY, 0),
        tg_clamp(b, tg_reduce_axes(b, TG_LARGEST, blocks.x, blocks.shared), 0, INFINITY),
        min,
        max,
        least_scale,
        tg_arg_self(b, call)->dtype};
}

static tg_value scale_over(tg_builder *b, const extent *e, tg_value width, double steps)
{
    tg_value scale = tg_div(b, kept_as(b, width, e->dtype), tg_real(b, steps));
    return kept_as(b, tg_clamp(b, scale, e->least_scale, INFINITY), e->dtype);
}

static tg_value largest_size(tg_builder *b, const extent *e)
{
    return tg_maximum(b, tg_neg(b, e->low), e->high);
}

static tg_value full_scale(tg_builder *b, const extent *e)
{
    return scale_over(b, e, tg_sub(b, e->high, e->low), e->max - e->min);
}

static tg_value zero_point_for(tg_builder *b, const extent *e, tg_value scale)
{
    tg_value steps = tg_unary_op(b, TG_ROUND, kept_as(b, tg_div(b, e->low, scale), e->dtype));
    return tg_clamp(b, kept_as(b, tg_sub(b, tg_real(b, e->min), steps), e->dtype), e->min, e->max);
}

static tg_value same_for_each(tg_builder *b, tg_value scale, double zero)
{
    return tg_full(b, TG_FLOAT32, &scale->shape, tg_expr_real(b->s, zero));
}

static tg_value give(tg_builder *b, tg_call *call, const tg_shape *shape, tg_value scale,
                     tg_dtype scale_type, tg_value zero, tg_dtype zero_type)
{
    tg_return(b, call, tg_reshape(b, tg_cast(b, scale, scale_type), shape));
    tg_return(b, call, tg_reshape(b, tg_cast(b, zero, zero_type), shape));
    return NULL;
}

static extent whole_extent(tg_builder *b, const tg_call *call)
{
    return extent_of(b, call, tg_arg_real(b, call, "quant_min"), tg_arg_real(b, call, "quant_max"),
                     tg_arg_real(b, call, "eps"));
}

static tg_value choose_for_tensor(tg_builder *b, tg_call *call)
{
    const extent e = whole_extent(b, call);
    tg_value scale = full_scale(b, &e);
    return give(b, call, TG_SHAPE(tg_fixed(b, 1)), scale, TG_FLOAT64, zero_point_for(b, &e, scale),
                TG_INT64);
}

static tg_value choose_symmetric(tg_builder *b, tg_call *call)
{
    const extent e = whole_extent(b, call);
    tg_value scale = scale_over(b, &e, largest_size(b, &e), (e.max - e.min) / 2);
    const double zero = integer_type(b, call, "dtype") == TG_UINT8 ? 128 : 0;
    return give(b, call, TG_SHAPE(tg_fixed(b, 1)), scale, TG_FLOAT64, same_for_each(b, scale, zero),
                TG_INT64);
}

static tg_value choose_for_tokens(tg_builder *b, tg_call *call)
{
    const extent e = extent_of(b, call, INT8_MIN, INT8_MAX, 0);
    const tg_dtype dtype = e.dtype == TG_FLOAT16 ? TG_FLOAT32 : e.dtype;
    tg_value scale = tg_div(b, tg_clamp(b, largest_size(b, &e), 1e-5, INFINITY), tg_real(b, e.max));
    return give(b, call, &scale->shape, scale, dtype, same_for_each(b, scale, 0), dtype);
}

/* The end that lies further from 0 sets the zero point. */
static tg_value choose_asymmetric_for_tokens(tg_builder *b, tg_call *call)
{
    const extent e = extent_of(b, call, INT8_MIN, INT8_MAX, FLT_EPSILON);
    tg_value scale = full_scale(b, &e), min = tg_real(b, e.min), max = tg_real(b, e.max);
    tg_value low = tg_div(b, e.low, scale), high = tg_div(b, e.high, scale);
    tg_value is_high =
        tg_less(b, tg_real(b, 0), tg_add(b, tg_add(b, min, low), tg_add(b, max, high)));
    tg_value zero =
        tg_clamp(b, tg_where(b, is_high, tg_sub(b, min, low), tg_sub(b, max, high)), e.min, e.max);
    return give(b, call, &scale->shape, scale, TG_FLOAT64, tg_unary_op(b, TG_ROUND, zero),
                TG_INT64);
}

/* Without keepdim, an axis that is one block of several elements is dropped. */
static tg_shape shape_of_blocks(tg_builder *b, const tg_call *call)
{
    const char *reason = "to give its scales their axes";
    tg_value x = tg_arg_self(b, call);
    tg_shape shape = {0};
    for (int axis = 0; axis < tg_rank(x); axis++) {
        tg_expr size = x->shape.sizes[axis], block = block_along(b, call, x, axis);
        if (tg_arg_bool(b, call, "keepdim") ||
            tg_branch(b, tg_expr_eq(b->s, block, tg_fixed(b, 1)), reason) ||
            !tg_branch(b, tg_expr_eq(b->s, block, size), reason))
            tg_shape_push(b, &shape,
                          block == size ? tg_fixed(b, 1) : tg_expr_floordiv(b->s, size, block));
    }
    return shape;
}

static tg_value choose_for_blocks(tg_builder *b, tg_call *call)
{
    const tg_dtype dtype = integer_type(b, call, "target_dtype"),
                   given = tg_arg_self(b, call)->dtype;
    const tg_arg *scale_type = tg_arg_named(call, "scale_dtype"),
                 *zero_type = tg_arg_named(call, "zero_point_dtype");
    const double least = tg_arg_named(call, "eps")->kind != TG_ARG_NONE
                             ? tg_arg_real(b, call, "eps")
                         : given == TG_FLOAT16 ? 0x1p-14
                                               : FLT_MIN;
    const extent e =
        extent_of(b, call, limit_of(b, call, dtype, false), limit_of(b, call, dtype, true), least);
    const bool is_asymmetric = tg_arg_equals(call, "mapping_type", "ASYMMETRIC");
    tg_value scale =
        is_asymmetric ? full_scale(b, &e)
        : tg_arg_equals(call, "mapping_type", "SYMMETRIC")
            ? scale_over(b, &e, largest_size(b, &e), (e.max - e.min) / 2)
            : tg_maximum(b, scale_over(b, &e, e.low, e.min), scale_over(b, &e, e.high, e.max));
    tg_value zero = is_asymmetric ? zero_point_for(b, &e, scale)
                                  : same_for_each(b, scale, trunc((e.max + e.min + 1) / 2));
    const tg_shape shape = shape_of_blocks(b, call);
    return give(b, call, &shape, scale,
                scale_type->kind == TG_ARG_DTYPE ? scale_type->dtype : given, zero,
                zero_type->kind == TG_ARG_DTYPE ? zero_type->dtype
                : is_asymmetric                 ? TG_INT32
                                                : given);
}

/* ---- Products ---- */

static tg_value integer_product(tg_builder *b, tg_call *call)
{
    return tg_product(b, tg_cast(b, tg_arg_self(b, call), TG_INT32),
                      tg_cast(b, tg_arg_tensor(b, call, "mat2"), TG_INT32));
}

static tg_value product_with_bytes(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), w = tg_cast(b, tg_arg_tensor(b, call, "mat2"), TG_FLOAT32);
    return tg_cast(b,
                   tg_mul(b, tg_linear(b, tg_widened(b, x), w, NULL),
                          tg_widened(b, tg_arg_tensor(b, call, "scales"))),
                   x->dtype);
}

#define PT2E(schema) "quantized_decomposed::" schema
#define LIMITS "quant_min, quant_max, dtype"

// clang-format off
const tg_op tg_quantised_ops[] = {
    {PT2E("quantize_per_tensor.default|tensor(input, scale, zero_point, " LIMITS ")"), quantise, WHOLE},
    {PT2E("quantize_per_channel(input, scales, zero_points, axis, " LIMITS ")"), quantise, CHANNELS},
    {PT2E("quantize_per_token(input, scales, zero_points, " LIMITS ")"), quantise, TOKENS},
    {PT2E("quantize_per_channel_group(input, scales, zero_points, " LIMITS ", group_size)"), quantise, GROUPS},
    {PT2E("dequantize_per_tensor.default|tensor(input, scale, zero_point, " LIMITS ", out_dtype=None)"), dequantise, WHOLE},
    {PT2E("dequantize_per_channel(input, scales, zero_points, axis, " LIMITS ", out_dtype=None)"), dequantise, CHANNELS},
    {PT2E("dequantize_per_token(input, scales, zero_points, " LIMITS ", output_dtype=None)"), dequantise, TOKENS},
    {PT2E("dequantize_per_channel_group(input, scales, zero_points, " LIMITS ", group_size, output_dtype=None)"), dequantise, GROUPS},
    {PT2E("choose_qparams.tensor(input, quant_min, quant_max, eps, dtype)"), choose_for_tensor, WHOLE},
    {PT2E("choose_qparams_symmetric.tensor(input, quant_min, quant_max, eps, dtype)"), choose_symmetric, WHOLE},
    {PT2E("choose_qparams_per_token(input, dtype)"), choose_for_tokens, TOKENS},
    {PT2E("choose_qparams_per_token_asymmetric(input, dtype)"), choose_asymmetric_for_tokens, TOKENS},
    {"torchao::quantize_affine(input, block_size, scale, zero_point, output_dtype, quant_min=None, quant_max=None)", quantise, BLOCKS},
    {"torchao::dequantize_affine(input, block_size, scale, zero_point, input_dtype, quant_min=None, quant_max=None, "
     "output_dtype=None)", dequantise, BLOCKS},
    {"torchao::choose_qparams_affine(input, mapping_type, block_size, target_dtype, quant_min=None, quant_max=None, eps=None, "
     "scale_dtype=None, zero_point_dtype=None, keepdim=False)", choose_for_blocks, BLOCKS},
    {"_int_mm(self, mat2)", integer_product},
    {"_weight_int8pack_mm(self, mat2, scales)", product_with_bytes},
    {0},
};
// clang-format on

/* Puts the operands of matmuls and convolutions in the form that the kernels read. For weights that
 * are constant, this work is then folded away. */
#include "codegen/passes/passes.h"
#include "export/ops/matmul.h"
#include "runtime/instance/run.h"
#include "symshape/evaluate.h"

/* With fewer channels than this, a tap is too short to be worth its own pass over the tile. */
enum { FEW_CHANNELS = 16 };

/* A view is not folded, but a copy of it is. */
static tg_value laid_out(tg_builder *b, tg_value x)
{
    return x && tg_is_view(x) ? tg_conversion(b, x, x->dtype) : x;
}

/* Its elements are words, whatever they hold. */
static tg_value packed(tg_builder *b, tg_value w, tg_weight_format format)
{
    tg_value pack = tg_packed(b, w);
    tg_expr *size = pack->shape.sizes;
    pack->as.layer.format = format;
    size[1] = tg_expr_ceildiv(b->s, w->shape.sizes[2], tg_fixed(b, tg_formats[format].columns));
    size[2] = tg_expr_ceildiv(b->s, w->shape.sizes[1], tg_fixed(b, tg_formats[format].depth));
    size[3] = tg_fixed(b, tg_formats[format].bytes / (int64_t)sizeof(float));
    return pack;
}

/* As [groups, depth, filters]. */
static tg_value filter_matrices(tg_builder *b, tg_value conv)
{
    tg_value w = conv->operands[TG_W];
    tg_expr groups = tg_fixed(b, conv->as.layer.groups);
    tg_expr filters = tg_expr_floordiv(b->s, w->shape.sizes[0], groups);
    w = tg_reshape(b, w, TG_SHAPE(groups, filters, tg_shape_product(b->s, &w->shape, 1, 5)));
    return tg_move_axis(b, w, 1, 2);
}

/* How few bits hold `w` exactly, going by how it was made. */
static tg_weight_format exact_format(tg_value w)
{
    w = tg_unviewed(w);
    if (tg_is_op(w, TG_CAST) && tg_dtype_is_half(w->operands[0]->dtype))
        return w->operands[0]->dtype == TG_FLOAT16 ? TG_FLOAT16_WEIGHTS : TG_BFLOAT16_WEIGHTS;
    tg_weight_format first = w->primitive == TG_CAT ? exact_format(w->operands[0]) : TG_FP32;
    for (size_t i = 1; i < w->operand_count && first != TG_FP32; i++)
        first = exact_format(w->operands[i]) == first ? first : TG_FP32;
    return first;
}

/* A lower precision saves time only if the weights are packed beforehand, and fill a brick. Where
 * both factors were bfloat16, it loses nothing. */
static tg_weight_format format_for(tg_builder *b, tg_value layer, tg_value matrices,
                                   tg_precision wanted)
{
    tg_value w = layer->operands[TG_W];
    const tg_expr *size = matrices->shape.sizes;
    const tg_weight_format exact = w->is_constant ? exact_format(w) : TG_FP32;
    if (tg_is_quantised(wanted))
        return layer->primitive == TG_MATMUL || wanted == TG_AT_INT8 ? TG_FP32 : exact;
    if (!w->is_constant || layer->is_constant || size[1]->value < TG_BRICK ||
        size[2]->value < TG_BRICK)
        return exact;
    if (exact == TG_BFLOAT16_WEIGHTS && exact_format(layer->operands[TG_X]) == exact &&
        tg_hint(tg_rows_of(b->s, layer)) >= TG_BRICK)
        return TG_BF16;
    return wanted == TG_AT_FP32 ? exact : (tg_weight_format)tg_format_at(wanted);
}

static tg_value prepared_weights(tg_builder *b, tg_value layer, tg_precision wanted,
                                 int64_t *out_format)
{
    tg_value w = layer->operands[TG_W];
    if (tg_is_depthwise(layer))
        return laid_out(b, tg_move_axis(b, w, 0, 4));
    tg_value matrices = layer->primitive == TG_CONV ? filter_matrices(b, layer) : w;
    *out_format = format_for(b, layer, matrices, wanted);
    return packed(b, matrices, (tg_weight_format)*out_format);
}

/* When a line of the input needs no padding, the kernel reads all its taps as one. */
static tg_value with_padded_lines(tg_builder *b, tg_value conv, tg_sliding *sliding)
{
    tg_shapes *s = b->s;
    tg_value x = conv->operands[TG_X];
    tg_expr channels = x->shape.sizes[4], zero = tg_fixed(b, 0);
    if (!tg_expr_is_int(channels) || channels->value >= FEW_CHANNELS || conv->as.layer.groups > 1 ||
        !tg_expr_is(sliding->dilation[2], 1) || tg_expr_is(sliding->padding[2], 0))
        return x;
    tg_expr before[5] = {[3] = sliding->padding[2]},
            after[5] = {[3] = tg_padding_behind(s, conv, 2)};
    sliding->padding[2] = zero;
    return tg_pad(b, x, before, after, zero);
}

static tg_value prepare(tg_builder *b, tg_value node, void *precision)
{
    if (!tg_is_layer(node))
        return NULL;
    if (node->dtype != TG_FLOAT32)
        return tg_plain_product(b, node->operands[TG_X], laid_out(b, node->operands[TG_W]),
                                TG_PRODUCTS);
    bool is_conv = node->primitive == TG_CONV;
    tg_attributes attributes = node->as;
    tg_value operands[4];
    operands[TG_X] =
        is_conv ? with_padded_lines(b, node, &attributes.layer.sliding) : node->operands[TG_X];
    operands[TG_W] =
        prepared_weights(b, node, *(tg_precision *)precision, &attributes.layer.format);
    operands[TG_BIAS] = laid_out(b, node->operands[TG_BIAS]);
    operands[TG_RESIDUAL] = node->operands[TG_RESIDUAL];
    tg_value prepared = tg_node_new(b, node->primitive, node->dtype, &node->shape, operands, 4);
    prepared->as = attributes;
    return prepared;
}

bool tg_prepare_layers(tg_builder *b, tg_precision precision)
{
    return tg_rewrite(b, prepare, &precision);
}

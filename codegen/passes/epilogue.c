/* Moves pointwise ops into the matmul or convolution before them, which then computes
 * activation(x * w + bias + residual) in one pass. Batch norm, a scale and a shift for each
 * channel, vanishes this way. The views in between are kept, after the new layer. */
#include <math.h>

#include "codegen/passes/passes.h"

/* The layer that `x` rearranges, if nothing else sees its result and it can still take more. */
static tg_value open_layer(tg_builder *b, tg_value x)
{
    while (x->uses == 1 && tg_is_invertible(b, x))
        x = x->operands[0];
    return x->uses == 1 && tg_is_layer(x) && x->as.layer.activation.op == TG_NONE ? x : NULL;
}

tg_value tg_per_channel(tg_builder *b, tg_value x, tg_value *out_source)
{
    tg_layout layout;
    tg_value source = *out_source = tg_layout_trace(b->s, x, &layout);
    int last = tg_rank(x) - 1;
    for (int axis = 0; source && axis < last; axis++)
        if (!tg_expr_is(layout.strides[axis], 0))
            return NULL;
    if (!source)
        return NULL;
    return tg_view_as_laid_out(
        b, source,
        &(tg_layout){*TG_SHAPE(x->shape.sizes[last]), {layout.strides[last]}, layout.offset});
}

static bool is_moderate(double factor)
{
    return factor == 0 || (fabs(factor) > 0x1p-60 && fabs(factor) < 0x1p40);
}

/* Whether weights times these constants neither overflow nor vanish. */
static bool are_moderate(tg_builder *b, tg_value factors)
{
    if (factors->primitive != TG_CONSTANT)
        return factors->primitive == TG_SCALAR && is_moderate(tg_expr_number(factors->as.scalar));
    const float *values = factors->as.data;
    for (int64_t i = 0, count = tg_shape_count(b->s, &factors->shape)->value; i < count; i++)
        if (!is_moderate(values[i]))
            return false;
    return true;
}

static size_t *uses_of(tg_map *uses, tg_value constant)
{
    void **slot = tg_map_slot(uses, &constant->as.data, sizeof constant->as.data);
    return *slot = *slot ? *slot : TG_NEW(uses->arena, size_t, 1);
}

void tg_note_uses(tg_builder *b, tg_map *uses)
{
    TG_EACH(node, b->graph->nodes)
        if ((*node)->primitive == TG_CONSTANT)
            *uses_of(uses, *node) += (*node)->uses;
}

/* Weights that others use too would be stored again, which one number is not worth. */
static bool scale(tg_builder *b, tg_value *operands, tg_primitive primitive, tg_value factor,
                  tg_map *uses)
{
    tg_value source, factors = tg_per_channel(b, factor, &source), w = operands[TG_W];
    if (!factors || !source->is_constant || !w->is_constant || operands[TG_RESIDUAL] ||
        !are_moderate(b, source))
        return false;
    if (tg_is_number(factor) && tg_unviewed(w)->primitive == TG_CONSTANT &&
        *uses_of(uses, tg_unviewed(w)) > 1)
        return false;
    operands[TG_W] = tg_mul(b, w, tg_along(b, factors, primitive == TG_CONV ? 0 : 2, tg_rank(w)));
    if (operands[TG_BIAS])
        operands[TG_BIAS] = tg_mul(b, operands[TG_BIAS], factors);
    return true;
}

static bool add(tg_builder *b, tg_value *operands, tg_value term)
{
    tg_value source, shifts = tg_per_channel(b, term, &source);
    if (shifts)
        operands[TG_BIAS] = operands[TG_BIAS] ? tg_add(b, operands[TG_BIAS], shifts) : shifts;
    else if (!operands[TG_RESIDUAL])
        operands[TG_RESIDUAL] = term;
    else
        return false;
    return true;
}

static tg_value fuse_operand(tg_builder *b, tg_value node, size_t which, tg_map *uses)
{
    tg_value x = node->operands[which], layer = open_layer(b, x);
    if (!layer || layer->stretch != node->stretch)
        return NULL;
    tg_attributes attributes = layer->as;
    tg_value *operands =
        tg_duplicate(b->arena, layer->operands, layer->operand_count, sizeof(tg_value));
    if (node->operand_count == 1) {
        attributes.layer.activation = node->as.pointwise;
    } else {
        tg_value other =
            tg_write_through(b, x, layer, node->operands[!which]); /* undoes the views */
        if (!(tg_is_op(node, TG_ADD) ? add(b, operands, other)
                                     : scale(b, operands, layer->primitive, other, uses)))
            return NULL;
    }
    tg_value fused = tg_node_new(b, layer->primitive, layer->dtype, &layer->shape, operands,
                                 layer->operand_count);
    fused->as = attributes;
    fused->origin = layer->origin;
    return tg_replay(b, x, layer, fused);
}

static tg_value fuse(tg_builder *b, tg_value node, void *uses)
{
    if (node->primitive != TG_POINTWISE || node->dtype != TG_FLOAT32)
        return NULL;
    tg_pointwise op = node->as.pointwise.op;
    if (op != TG_ADD && op != TG_MUL && op != TG_CLAMP && tg_pointwise_ops[op].routine != TG_UNARY)
        return NULL;
    tg_value fused = fuse_operand(b, node, 0, uses);
    return fused || node->operand_count == 1 ? fused : fuse_operand(b, node, 1, uses);
}

bool tg_fuse_epilogues(tg_builder *b, tg_map *notes)
{
    return tg_rewrite(b, fuse, notes);
}

/* Makes one matmul of those that give an attention its queries, keys and values, where they have
 * the same input. That is then read once, and the attention takes the slices where they lie. */
#include "codegen/passes/passes.h"

enum { PROJECTIONS = 3 };

/* The plain matmul that `x` is a view of, if nothing else sees it. */
static tg_value projection_of(tg_value x, tg_value attention)
{
    while (x->uses == 1 && tg_is_view(x))
        x = x->operands[0];
    if (x->uses != 1 || x->primitive != TG_MATMUL || x->stretch != attention->stretch)
        return NULL;
    tg_value bias = x->operands[TG_BIAS];
    return x->operands[TG_W]->is_constant && (!bias || bias->is_constant) &&
                   !x->operands[TG_RESIDUAL] && x->as.layer.activation.op == TG_NONE
               ? x
               : NULL;
}

static tg_value side_by_side(tg_builder *b, const tg_value *layers, size_t count)
{
    tg_value weights[PROJECTIONS], biases[PROJECTIONS];
    for (size_t i = 0; i < count; i++) {
        tg_value bias = layers[i]->operands[TG_BIAS];
        weights[i] = layers[i]->operands[TG_W];
        biases[i] =
            bias ? bias
                 : tg_full(b, TG_FLOAT32, TG_SHAPE(layers[i]->shape.sizes[2]), tg_fixed(b, 0));
    }
    tg_value operands[4] = {layers[0]->operands[TG_X], tg_cat(b, weights, count, 2),
                            tg_cat(b, biases, count, 0)};
    tg_shape shape = layers[0]->shape;
    shape.sizes[2] = operands[TG_W]->shape.sizes[2];
    tg_value merged = tg_node_new(b, TG_MATMUL, TG_FLOAT32, &shape, operands, 4);
    merged->as = layers[0]->as;
    merged->origin = layers[0]->origin;
    return merged;
}

static tg_value merge(tg_builder *b, tg_value node, void *context)
{
    (void)context;
    tg_value keys = node->primitive == TG_ATTENTION ? projection_of(node->operands[1], node) : NULL;
    tg_value layers[PROJECTIONS];
    size_t users[PROJECTIONS], count = 0;
    for (size_t i = 0; keys && i < PROJECTIONS; i++) {
        layers[count] = projection_of(node->operands[i], node);
        if (layers[count] && layers[count]->operands[TG_X] == keys->operands[TG_X])
            users[count++] = i;
    }
    if (count < 2)
        return NULL;
    tg_value merged = side_by_side(b, layers, count);
    tg_value *operands =
        tg_duplicate(b->arena, node->operands, node->operand_count, sizeof(tg_value));
    tg_expr start = tg_fixed(b, 0);
    for (size_t i = 0; i < count; i++) {
        tg_expr columns = layers[i]->shape.sizes[2];
        operands[users[i]] =
            tg_replay(b, operands[users[i]], layers[i], tg_narrow(b, merged, 2, start, columns));
        start = tg_expr_add(b->s, start, columns);
    }
    tg_value attention =
        tg_node_new(b, TG_ATTENTION, node->dtype, &node->shape, operands, node->operand_count);
    attention->as = node->as;
    return attention;
}

bool tg_merge_projections(tg_builder *b)
{
    return tg_rewrite(b, merge, NULL);
}

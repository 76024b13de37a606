/* Finds the convolutions that must be summed plainly. Winograd's algorithm leaves noise where a
 * plain sum is exactly 0 or cannot be negative. That shows in a comparison, a root, a logarithm or
 * a quotient, unless a layer's bias has covered it on the way there. */
#include "codegen/passes/passes.h"

static bool is_steep(tg_pointwise op)
{
    static const tg_pointwise steep[] = {TG_SQRT, TG_LOG,   TG_LOG2,  TG_LOG10,
                                         TG_LOGB, TG_POW,   TG_ATAN2, TG_FLOOR,
                                         TG_CEIL, TG_TRUNC, TG_FMOD,  TG_COPYSIGN};
    for (size_t i = 0; i < TG_COUNT(steep); i++)
        if (op == steep[i])
            return true;
    return false;
}

static bool varies(tg_value x)
{
    while (tg_is_view(x))
        x = x->operands[0];
    return !x->is_constant && x->primitive != TG_SCALAR;
}

static bool magnifies_noise(tg_value node)
{
    if (node->primitive == TG_ITEM)
        return true;
    if (node->primitive != TG_POINTWISE)
        return false;
    const tg_pointwise op = node->as.pointwise.op;
    if (tg_pointwise_ops[op].traits & TG_COMPARES ||
        (op == TG_CAST && !tg_dtype_is_float(node->dtype)))
        return true;
    return is_steep(op) || (op == TG_DIV && varies(node->operands[1]));
}

/* x > 0 ? x : f(x), as in an activation, has no step. */
static bool is_rectifier(tg_value node)
{
    if (!tg_is_op(node, TG_WHERE) || !tg_is_op(node->operands[0], TG_LT))
        return false;
    tg_value limit = node->operands[0]->operands[0], x = node->operands[0]->operands[1];
    return x == node->operands[1] && tg_uniform_value(limit) &&
           !tg_uniform_value(node->operands[2]);
}

static bool covers_noise(tg_value node, size_t operand)
{
    if (tg_is_layer(node))
        return operand != TG_RESIDUAL && node->operands[TG_BIAS] &&
               !tg_uniform_value(node->operands[TG_BIAS]);
    return node->primitive == TG_NORM || node->primitive == TG_ATTENTION;
}

void tg_mark_plain_sums(tg_builder *b)
{
    const tg_values nodes = b->graph->nodes;
    bool *shows = TG_NEW(b->arena, bool, nodes.count),
         *is_test = TG_NEW(b->arena, bool, nodes.count);
    for (size_t id = nodes.count; id--;) {
        tg_value node = nodes.items[id];
        if (is_rectifier(node) && node->operands[0]->uses == 1)
            is_test[node->operands[0]->id] = true;
        const tg_pointwise activation = tg_is_layer(node) ? node->as.layer.activation.op : TG_NONE;
        shows[id] |= is_steep(activation);
        if (node->primitive == TG_CONV)
            node->as.layer.sums_plainly = shows[id];
        for (size_t i = 0; i < node->operand_count && !is_test[id]; i++)
            if (node->operands[i] &&
                (magnifies_noise(node) || (shows[id] && !covers_noise(node, i))))
                shows[node->operands[i]->id] = true;
    }
}

/* Turns each complex value into reals with a last axis of 2, as it lies in memory. */
#include "codegen/passes/passes.h"

static void make_pairs(tg_builder *b, tg_value node)
{
    if (tg_is_complex(node)) {
        node->dtype = tg_dtype_real(node->dtype);
        tg_shape_push(b, &node->shape, tg_fixed(b, 2));
    }
}

static tg_value for_both_parts(tg_builder *b, tg_value index)
{
    tg_view view = tg_view_whole(b, index);
    tg_view_push(b, &view, tg_fixed(b, 2), TG_NO_AXIS);
    return tg_view_of(b, index, &view);
}

static tg_value lower(tg_builder *b, tg_value node, void *context)
{
    static const float signs[] = {1, -1};
    (void)context;
    tg_value *operands = node->operands;
    TG_EACH(result, node->results)
        make_pairs(b, *result);
    if (node->primitive == TG_REINTERPRET)
        return operands[0];
    if (node->primitive == TG_CONJUGATE)
        return tg_mul(b, operands[0], tg_constant(b, TG_FLOAT32, TG_SHAPE(tg_fixed(b, 2)), signs));
    if (!tg_is_complex(node))
        return NULL;
    make_pairs(b, node);
    if (node->primitive == TG_VIEW || node->primitive == TG_PASTE) {
        const int last = tg_rank(operands[0]) - 1;
        tg_view_push(b, &node->as.view, tg_fixed(b, 2), last);
        node->as.view.start[last] = tg_fixed(b, 0);
    }
    const size_t index = node->operand_count - 1;
    if ((node->primitive == TG_GATHER || node->primitive == TG_PASTE) && operands[index])
        operands[index] = for_both_parts(b, operands[index]);
    return NULL;
}

bool tg_lower_to_pairs(tg_builder *b)
{
    tg_terminals *lists[] = {&b->graph->inputs, &b->graph->states, &b->graph->outputs};
    for (size_t i = 0; i < TG_COUNT(lists); i++)
        TG_EACH(terminal, *lists[i])
            terminal->is_pairs |= tg_is_complex(terminal->value);
    bool has_complex = false;
    TG_EACH(node, b->graph->nodes) {
        has_complex |= tg_is_complex(*node);
        TG_EACH(result, (*node)->results)
            has_complex |= tg_is_complex(*result);
    }
    if (has_complex)
        tg_rewrite(b, lower, NULL);
    return has_complex;
}

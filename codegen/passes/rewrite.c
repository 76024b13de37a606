/* The sweep that every pass is made of. */
#include "codegen/passes/passes.h"

/* A constant of more elements than this, made from much smaller ones, is cheaper to compute on each
 * call than to ship: think of a causal mask. */
enum { LARGE_CONSTANT = 1 << 22 };

static int64_t stored_count(tg_shapes *s, tg_value x)
{
    return tg_shape_count(s, &tg_unviewed(x)->shape)->value;
}

static bool is_symbolic(tg_expr e, void *context)
{
    (void)context;
    return !tg_expr_is_number(e);
}

static bool is_constant(tg_shapes *s, tg_value node)
{
    if (tg_has_trait(node, TG_VARIES) || tg_has_effect(node) || !tg_shape_is_static(&node->shape) ||
        tg_any_attribute(node->primitive, &node->as, is_symbolic, NULL))
        return false;
    double sources = 0;
    for (size_t i = 0; i < node->operand_count; i++) {
        if (node->operands[i] && !node->operands[i]->is_constant)
            return false;
        sources += node->operands[i] ? (double)stored_count(s, node->operands[i]) : 0;
    }
    if (tg_is_view(node) || node->primitive == TG_CONSTANT || node->primitive == TG_PACK)
        return true;
    return (double)stored_count(s, node) <= LARGE_CONSTANT + 2 * sources;
}

bool tg_rewrite(tg_builder *b, tg_rule *rule, void *context)
{
    tg_values old = b->graph->nodes, *nodes = &b->graph->nodes;
    *nodes = (tg_values){0};
    bool changed = false;
    tg_moment start = tg_now(b->s);
    TG_EACH(at, old) {
        tg_value node = *at;
        for (size_t i = 0; i < node->operand_count; i++)
            if (node->operands[i] && node->operands[i]->replacement)
                node->operands[i] = node->operands[i]->replacement;
        node->is_constant = is_constant(b->s, node);
        size_t first_new = nodes->count;
        b->origin = node->origin;
        node->replacement = rule(b, node, context);
        for (size_t i = first_new; i < nodes->count; i++) {
            nodes->items[i]->is_constant = is_constant(b->s, nodes->items[i]);
            nodes->items[i]->stretch = node->stretch;
        }
        tg_graph_pass(b->graph, node);
        if (node->replacement)
            node->replacement->uses += node->uses;
        else
            TG_PUSH(b->arena, *nodes, node);
        changed |= node->replacement != NULL;
    }
    b->origin = NULL;
    tg_forget_since(b->s, start);
    tg_graph_prune(b->graph);
    return changed;
}

/* Constant folding. The constant part of the graph is emitted as a program of its own, and run. */
#include "codegen/passes/passes.h"

/* Views stay, since they are free and may repeat their operand; so do scalars, for loops to inline.
 */
static void want(tg_value x, bool *is_wanted)
{
    while (x && tg_is_view(x))
        x = x->operands[0];
    if (x && x->is_constant)
        is_wanted[x->id] |= x->primitive != TG_CONSTANT && x->primitive != TG_SCALAR;
}

/* By id: the computed constants that the rest of the graph uses. */
static bool *find_wanted(const tg_graph *graph)
{
    bool *is_wanted = TG_NEW(graph->arena, bool, graph->nodes.count);
    TG_EACH(node, graph->nodes)
        for (size_t i = 0; i < (*node)->operand_count && !(*node)->is_constant; i++)
            want((*node)->operands[i], is_wanted);
    tg_values ends = tg_graph_ends(graph);
    TG_EACH(end, ends)
        want(*end, is_wanted);
    return is_wanted;
}

static bool *find_factors(const tg_graph *graph)
{
    enum { MOST_FACTORS = 1 << 16 };
    bool *is_wanted = TG_NEW(graph->arena, bool, graph->nodes.count), has_layers = false;
    TG_EACH(node, graph->nodes) {
        has_layers |= tg_is_layer(*node);
        for (size_t i = 0; has_layers && tg_is_op(*node, TG_MUL) && !(*node)->is_constant && i < 2;
             i++)
            want((*node)->operands[i], is_wanted);
    }
    TG_EACH(node, graph->nodes)
        if (is_wanted[(*node)->id])
            is_wanted[(*node)->id] =
                tg_shape_count(graph->shapes, &(*node)->shape)->value <= MOST_FACTORS;
    return is_wanted;
}

static tg_value keep(tg_builder *b, tg_value node, void *context)
{
    (void)b, (void)node, (void)context;
    return NULL;
}

static void fold(tg_builder *b, const tg_evaluator *evaluator, bool *(*find)(const tg_graph *))
{
    tg_rewrite(b, keep, NULL); /* brings is_constant up to date */
    const bool *is_wanted = find(b->graph);
    tg_graph *constants = tg_graph_new(b->arena, b->s);
    TG_LIST(tg_bytes) results = {0};
    TG_EACH(at, b->graph->nodes) {
        tg_value node = *at;
        if (node->is_constant)
            TG_PUSH(b->arena, constants->nodes, node);
        if (is_wanted[node->id]) {
            size_t count = tg_shape_count(b->s, &node->shape)->value,
                   bytes = tg_dtypes[node->dtype].bytes;
            TG_PUSH(b->arena, constants->outputs, {"constant", node});
            TG_PUSH(b->arena, results, {NULL, count * bytes});
        }
    }
    if (!results.count)
        return;
    tg_graph_prune(constants);
    tg_code code;
    if (!tg_emit_in_place(constants, constants, &code, b->error) ||
        !evaluator->run(evaluator->context, code.source, constants, results.items, b->error))
        tg_abandon(b);
    for (size_t i = 0; i < results.count; i++) {
        tg_value node = constants->outputs.items[i].value;
        node->primitive = TG_CONSTANT;
        node->operand_count = 0;
        node->as = (tg_attributes){.data = results.items[i].data};
    }
    tg_graph_prune(b->graph);
}

void tg_fold_constants(tg_builder *b, const tg_evaluator *evaluator)
{
    fold(b, evaluator, find_wanted);
}

void tg_fold_factors(tg_builder *b, const tg_evaluator *evaluator)
{
    fold(b, evaluator, find_factors);
}

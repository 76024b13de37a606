/* Finds the layers that the runtime takes as one chain: a convolution and the depthwise one or the
 * pool after it, and a depthwise one and the pointwise one after it. */
#include "codegen/lower/chains.h"

#include "codegen/layers.h"

tg_stage_kind tg_stage_kind_of(tg_value node)
{
    return node->primitive == TG_POOL ? TG_STAGE_MAX_POOL
           : tg_is_depthwise(node)    ? TG_STAGE_DEPTHWISE
                                      : TG_STAGE_CONV;
}

static bool is_stage(tg_value node)
{
    if (tg_is_max_pool(node))
        return !node->as.layer.adaptive;
    return node->primitive == TG_CONV && node->as.layer.format == TG_FP32;
}

static bool is_pointwise(tg_value conv)
{
    const tg_expr *kernel = conv->as.layer.sliding.kernel;
    return tg_expr_is(kernel[0], 1) && tg_expr_is(kernel[1], 1) && tg_expr_is(kernel[2], 1);
}

static bool follows_on(tg_value node)
{
    tg_value x = is_stage(node) ? node->operands[TG_X] : NULL;
    if (!x || !is_stage(x) || x->primitive != TG_CONV || x->operands[TG_RESIDUAL] || x->uses != 1 ||
        x->stretch != node->stretch)
        return false;
    if (tg_stage_kind_of(node) == TG_STAGE_CONV)
        return tg_is_depthwise(x) && is_pointwise(node);
    return !tg_is_depthwise(x);
}

const bool *tg_find_inner_stages(const tg_graph *graph)
{
    bool *is_inner = TG_NEW(graph->arena, bool, graph->nodes.count);
    for (size_t id = graph->nodes.count; id--;) {
        tg_value node = graph->nodes.items[id];
        for (int count = 1; !is_inner[id] && count < TG_CHAIN_STAGES && follows_on(node); count++) {
            node = node->operands[TG_X];
            is_inner[node->id] = true;
        }
    }
    return is_inner;
}

tg_stages tg_stages_up_to(const bool *is_inner, tg_value last)
{
    tg_value x = last->operands[TG_X];
    tg_stages stages = is_inner[x->id] ? tg_stages_up_to(is_inner, x) : (tg_stages){0};
    stages.nodes[stages.count++] = last;
    return stages;
}

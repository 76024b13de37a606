/* The calls that take a method, at given sizes: what a tuner has to time. */
#include "codegen/layers.h"
#include "codegen/lower/chains.h"
#include "symshape/evaluate.h"

typedef struct {
    const int64_t *values;
    bool is_known; /* so far */
} sizing;

static int64_t size_of(sizing *at, tg_expr e)
{
    tg_number size = {0};
    at->is_known &= !e->is_from_data && tg_evaluate(e, at->values, &size) && size.integer >= 0;
    return size.integer;
}

/* A matmul is the pointwise convolution of one line, with a group for each matrix. */
static tg_conv matmul_at(sizing *at, tg_value node)
{
    const tg_expr *x = node->operands[TG_X]->shape.sizes;
    int64_t count = size_of(at, x[0]), rows = size_of(at, x[1]);
    tg_conv c = {1, 0, 0, count, {{1, 1, rows}, {1, 1, rows}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}}};
    at->is_known &= !__builtin_mul_overflow(count, size_of(at, x[2]), &c.channels) &&
                    !__builtin_mul_overflow(count, size_of(at, node->shape.sizes[2]), &c.filters);
    return c;
}

static tg_conv window_at(sizing *at, tg_value node)
{
    const tg_expr *x = node->operands[TG_X]->shape.sizes, *y = node->shape.sizes;
    const tg_sliding *sliding = &node->as.layer.sliding;
    tg_conv c = {size_of(at, x[0]), size_of(at, x[4]), size_of(at, y[4]), tg_groups_of(node)};
    for (int axis = 0; axis < 3; axis++) {
        c.window.input[axis] = size_of(at, x[1 + axis]);
        c.window.output[axis] = size_of(at, y[1 + axis]);
        c.window.kernel[axis] = size_of(at, sliding->kernel[axis]);
        c.window.stride[axis] = size_of(at, sliding->stride[axis]);
        c.window.dilation[axis] = size_of(at, sliding->dilation[axis]);
        c.window.padding[axis] = size_of(at, sliding->padding[axis]);
    }
    return c;
}

void tg_list_choices(const tg_graph *graph, const int64_t *values, tg_choices *choices)
{
    const bool *is_inner = tg_find_inner_stages(graph);
    TG_EACH(node, graph->nodes) {
        if (is_inner[(*node)->id] || !(tg_is_layer(*node) || (*node)->primitive == TG_POOL))
            continue;
        tg_stages stages = tg_stages_up_to(is_inner, *node);
        if (stages.count == 1 && (tg_stage_kind_of(*node) != TG_STAGE_CONV ||
                                  tg_is_in_integers((*node)->as.layer.format)))
            continue;
        sizing at = {values, true};
        tg_choice choice = {*node, size_of(&at, tg_rows_of(graph->shapes, *node)), {stages.count}};
        for (int i = 0; i < stages.count; i++) {
            tg_value layer = stages.nodes[i];
            tg_stage *stage = &choice.work.stages[i];
            *stage =
                (tg_stage){tg_stage_kind_of(layer),
                           (layer->primitive == TG_MATMUL ? matmul_at : window_at)(&at, layer)};
            stage->layer.format = (tg_weight_format)layer->as.layer.format;
            at.is_known &= stage->layer.channels && stage->layer.filters;
        }
        if (at.is_known && choice.rows)
            TG_PUSH(graph->arena, *choices, choice);
    }
}

#include "codegen/quantise/coded.h"

#include <math.h>

int64_t tg_depth_of_constant_layer(tg_value node)
{
    if (!tg_is_layer(node) || node->as.layer.format != TG_FP32 || tg_groups_of(node) != 1)
        return 0;
    tg_value w = node->operands[TG_W];
    const bool fits = w->primitive == TG_CONSTANT && tg_expr_is(w->shape.sizes[0], 1) &&
                      w->shape.sizes[2]->value <= TG_DEEPEST_INTEGERS;
    return fits ? w->shape.sizes[2]->value : 0;
}

float *tg_unpacked(tg_arena *arena, const float *panels, int64_t depth, int64_t columns,
                   int64_t stride)
{
    float *w = TG_NEW(arena, float, columns *stride);
    for (int64_t n = 0; n < columns; n++)
        for (int64_t k = 0; k < depth; k++)
            w[n * stride + k] = panels[(n / TG_PANEL * depth + k) * TG_PANEL + n % TG_PANEL];
    return w;
}

bool tg_may_take_bytes(tg_value layer)
{
    return !layer->operands[TG_BIAS] || layer->operands[TG_BIAS]->primitive == TG_CONSTANT;
}

bool tg_may_give_bytes(tg_value layer)
{
    return layer->as.layer.activation.op == TG_NONE || layer->as.layer.activation.op == TG_CLAMP;
}

tg_value tg_stored_constant(tg_builder *b, tg_bytes stored)
{
    return tg_constant(b, TG_FLOAT32, TG_SHAPE(tg_fixed(b, (int64_t)(stored.size / sizeof(float)))),
                       stored.data);
}

static float limit_in(const tg_integer_layer *given, double limit)
{
    return (float)(given->result ? fmin(fmax(limit, given->lowest), given->highest) : limit);
}

static tg_value finishing_rows(tg_builder *b, tg_value layer, const tg_integer_layer *given)
{
    const int64_t columns = layer->shape.sizes[tg_rank(layer) - 1]->value;
    const float *bias = layer->operands[TG_BIAS] ? layer->operands[TG_BIAS]->as.data : NULL;
    const tg_function *f = &layer->as.layer.activation;
    const tg_coding *result = given->result, *residual = given->residual.coding;
    float *rows = TG_NEW(b->arena, float, TG_FINISHING_ROWS *columns);
    for (int64_t n = 0; n < columns; n++) {
        const double factor = result ? 1.0 / result->steps[n] : 1,
                     zero = result ? result->zeros[n] : 0, step = residual ? residual->steps[n] : 0,
                     offset = residual ? residual->zeros[n] * step : 0;
        rows[TG_BIASES * columns + n] = (float)(((bias ? bias[n] : 0) - offset) * factor + zero);
        rows[TG_FACTORS * columns + n] = (float)factor;
        rows[TG_RESIDUAL_FACTORS * columns + n] = (float)(step * factor);
        rows[TG_LOWS * columns + n] =
            limit_in(given, f->op == TG_CLAMP ? f->min * factor + zero : -INFINITY);
        rows[TG_HIGHS * columns + n] =
            limit_in(given, f->op == TG_CLAMP ? f->max * factor + zero : INFINITY);
    }
    return tg_constant(b, TG_FLOAT32,
                       TG_SHAPE(tg_fixed(b, TG_FINISHING_ROWS), tg_fixed(b, columns)), rows);
}

tg_value tg_layer_in_integers(tg_builder *b, tg_value layer, const tg_integer_layer *given)
{
    const bool takes_bytes = given->x->dtype == TG_UINT8;
    const tg_value operands[] = {given->x, tg_stored_constant(b, given->weights),
                                 takes_bytes ? finishing_rows(b, layer, given)
                                             : layer->operands[TG_BIAS],
                                 given->residual.value};
    tg_value y = tg_node_new(b, layer->primitive, given->result ? TG_UINT8 : TG_FLOAT32,
                             &layer->shape, operands, TG_COUNT(operands));
    y->as = layer->as;
    y->as.layer.format = given->format;
    y->as.layer.sums_plainly = false;
    y->origin = layer->origin;
    if (takes_bytes && tg_may_give_bytes(layer))
        y->as.layer.activation = (tg_function){0};
    return y;
}

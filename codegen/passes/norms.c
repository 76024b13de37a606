/* Finds the RMS norms that a model has written out, as x * rsqrt(mean(x * x) + epsilon) and then
 * perhaps a weight. As one op they take one pass. */
#include "codegen/passes/passes.h"

/* Operand `which` of `x`, if that is `op` of it and a number. */
static tg_value beside_number(tg_value x, tg_pointwise op, size_t which, double *out_number)
{
    if (!x || !tg_is_op(x, op) || !tg_is_number(x->operands[!which]))
        return NULL;
    *out_number = tg_number_of(x->operands[!which]);
    return x->operands[which];
}

/* Whether `scale` spreads a value for each row of `x` along that row. */
static bool is_per_row(tg_value scale, tg_value x)
{
    const int last = tg_rank(x) - 1;
    if (scale->primitive != TG_VIEW || tg_rank(scale->operands[0]) != tg_rank(x))
        return false;
    for (int axis = 0; axis < last; axis++)
        if (!tg_expr_is(x->shape.sizes[axis], 1) &&
            (!tg_shows_whole_axis(&scale->as.view, axis, scale->operands[0]) ||
             scale->as.view.source[axis] != axis))
            return false;
    return true;
}

static tg_value rms_norm_of(tg_builder *b, tg_value x, tg_value scale)
{
    double one = 0, epsilon = 0, count = 0;
    tg_value root =
        is_per_row(scale, x) ? beside_number(scale->operands[0], TG_DIV, 1, &one) : NULL;
    if (!root || one != 1 || !tg_is_op(root, TG_SQRT))
        return NULL;
    tg_value sum =
        beside_number(beside_number(root->operands[0], TG_ADD, 0, &epsilon), TG_DIV, 0, &count);
    if (!sum || sum->primitive != TG_REDUCE || sum->as.reduce.kind != TG_SUM ||
        sum->as.reduce.scans || sum->as.reduce.axes != 1 << (tg_rank(x) - 1))
        return NULL;
    tg_value squares = sum->operands[0];
    tg_expr width = x->shape.sizes[tg_rank(x) - 1];
    return tg_is_op(squares, TG_MUL) && squares->operands[0] == x && squares->operands[1] == x &&
                   tg_expr_is_int(width) && (double)width->value == count
               ? tg_normalise(b, TG_RMS_NORM, x, NULL, NULL, epsilon)
               : NULL;
}

static tg_value weighted(tg_builder *b, tg_value norm, tg_value factor)
{
    if (norm->primitive != TG_NORM || norm->as.norm.kind != TG_RMS_NORM || norm->uses != 1 ||
        norm->operands[1] || norm->operands[2])
        return NULL;
    tg_value weight = tg_per_channel(b, factor, &(tg_value){0});
    return weight ? tg_normalise(b, TG_RMS_NORM, norm->operands[0], weight, NULL,
                                 norm->as.norm.epsilon)
                  : NULL;
}

static tg_value recognise(tg_builder *b, tg_value node, void *context)
{
    (void)context;
    tg_value found = NULL;
    if (!tg_is_op(node, TG_MUL) || node->dtype != TG_FLOAT32 || !tg_rank(node))
        return NULL;
    for (size_t i = 0; i < 2; i++) {
        found = found ? found : rms_norm_of(b, node->operands[i], node->operands[!i]);
        found = found ? found : weighted(b, node->operands[i], node->operands[!i]);
    }
    return found;
}

bool tg_find_norms(tg_builder *b)
{
    return tg_rewrite(b, recognise, NULL);
}

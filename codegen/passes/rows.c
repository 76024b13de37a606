/* Computes only the rows of a matmul that are used, such as a language model's last:
 *
 *     select(f(x * w))  ->  f(select(x) * w)
 */
#include "codegen/passes/passes.h"

enum { DEEPEST = 6 };

static tg_expr last_size(const tg_shape *shape)
{
    return shape->sizes[shape->rank - 1];
}

/* The matmul whose rows are those of `x`, if nothing else sees it. */
static tg_value matmul_of(tg_value x, size_t stretch)
{
    tg_value y = x->primitive == TG_RESHAPE ? x->operands[0] : x;
    return x->uses == 1 && y->uses == 1 && y->primitive == TG_MATMUL && y->stretch == stretch &&
                   !y->is_constant && tg_rank(x) && tg_expr_is(y->shape.sizes[0], 1) &&
                   last_size(&y->shape) == last_size(&x->shape)
               ? y
               : NULL;
}

static bool leads_to_matmul(tg_value x, size_t stretch, int depth)
{
    const bool passes =
        depth && x->primitive == TG_POINTWISE && x->uses == 1 && x->stretch == stretch;
    for (size_t i = 0; passes && i < x->operand_count; i++)
        if (leads_to_matmul(x->operands[i], stretch, depth - 1))
            return true;
    return matmul_of(x, stretch);
}

/* What `view` shows of the rows of `x`, once they are arranged as those of `like`. */
static tg_value rows_of(tg_builder *b, tg_value x, tg_value like, tg_view view)
{
    tg_shape shape = like->shape;
    view.shape.sizes[view.shape.rank - 1] = shape.sizes[shape.rank - 1] = last_size(&x->shape);
    x = tg_view_of(b, tg_reshape(b, x, &shape), &view);
    return tg_unsqueeze(b, tg_flatten(b, x, 0, tg_rank(x) - 1), 0);
}

static tg_value selected(tg_builder *b, tg_value x, const tg_view *view, size_t stretch)
{
    if (!leads_to_matmul(x, stretch, DEEPEST))
        return tg_view_of(b, x, view);
    tg_value matmul = matmul_of(x, stretch), op = matmul ? matmul : x;
    tg_value *operands = tg_duplicate(b->arena, op->operands, op->operand_count, sizeof(tg_value));
    tg_shape shape = view->shape;
    for (size_t i = 0; i < op->operand_count; i++) {
        if (!matmul)
            operands[i] = selected(b, operands[i], view, stretch);
        else if (operands[i] && (i == TG_X || i == TG_RESIDUAL))
            operands[i] = rows_of(b, operands[i], x, *view);
    }
    if (matmul)
        shape = *TG_SHAPE(tg_fixed(b, 1), tg_size(b, operands[TG_X], 1), last_size(&shape));
    tg_value y = tg_node_new(b, op->primitive, op->dtype, &shape, operands, op->operand_count);
    y->as = op->as;
    y->origin = op->origin;
    return tg_reshape(b, y, &view->shape);
}

/* Whether a view leaves elements out, and shows none twice. */
static bool is_selection(tg_builder *b, tg_value node)
{
    unsigned sources = 0;
    for (int axis = 0; axis < tg_rank(node); axis++) {
        const int source = node->as.view.source[axis];
        if (tg_expr_is(node->shape.sizes[axis], 1))
            continue;
        if (source == TG_NO_AXIS || sources >> source & 1)
            return false;
        sources |= 1U << source;
    }
    return tg_shape_count(b->s, &node->shape) != tg_shape_count(b->s, &node->operands[0]->shape);
}

static tg_value select_first(tg_builder *b, tg_value node, void *context)
{
    (void)context;
    if (node->primitive != TG_VIEW || !tg_rank(node))
        return NULL;
    tg_value x = node->operands[0];
    const int last = tg_rank(node) - 1;
    if (node->as.view.source[last] != tg_rank(x) - 1 ||
        !tg_shows_whole_axis(&node->as.view, last, x) ||
        !leads_to_matmul(x, node->stretch, DEEPEST) || !is_selection(b, node))
        return NULL;
    return selected(b, x, &node->as.view, node->stretch);
}

bool tg_select_rows_first(tg_builder *b)
{
    return tg_rewrite(b, select_first, NULL);
}

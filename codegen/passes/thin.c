/* Products that would leave most of a register tile empty. One with one column, or with one row and
 * a matrix that would be packed in each call, is a sum of elementwise products. That reads each
 * factor once, where it lies, and sums in blocks. */
#include "codegen/passes/passes.h"
#include "export/ops/matmul.h"
#include "symshape/evaluate.h"

/* Whether each of its matrices is narrower than a panel, and there are many to do. */
static bool is_tiny(tg_value x, tg_value w)
{
    enum { LONGEST_SIDE = 8 };
    const tg_expr *size = w->shape.sizes;
    for (int axis = 1; axis < 3; axis++)
        if (!tg_expr_is_int(size[axis]) || size[axis]->value < 2 ||
            size[axis]->value > LONGEST_SIDE)
            return false;
    return tg_hint(size[0]) * tg_hint(x->shape.sizes[1]) >= 256;
}

static tg_value unpacked(tg_builder *b, tg_value node, void *context)
{
    (void)context;
    if (node->primitive != TG_MATMUL)
        return NULL;
    tg_value x = node->operands[TG_X], w = node->operands[TG_W];
    if (tg_expr_is(node->shape.sizes[2], 1))
        return tg_reduce_axes(b, TG_SUM, tg_mul(b, x, tg_swap_axes(b, w, 1, 2)), 1U << 2);
    if (tg_expr_is(node->shape.sizes[1], 1) && !w->is_constant)
        return tg_reduce_axes(b, TG_SUM, tg_mul(b, w, tg_swap_axes(b, x, 1, 2)), 1U << 1);
    return is_tiny(x, w) && !node->is_constant ? tg_plain_product(b, x, w) : NULL;
}

bool tg_rewrite_thin_products(tg_builder *b)
{
    return tg_rewrite(b, unpacked, NULL);
}

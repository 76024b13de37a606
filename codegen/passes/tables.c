/* An embedding whose table is also the matrix of an output layer is read from the packed matrix, so
 * that the table is not stored twice. Row i of it is column i % TG_PANEL of panel i / TG_PANEL. */
#include "codegen/passes/passes.h"

typedef struct {
    const void *data;
    int64_t dtype, rows, width;
} table;

/* Keeps the table's elements as they are. */
static bool is_exact(tg_value pack, tg_dtype dtype)
{
    const int64_t precision = pack->as.layer.precision;
    return dtype == TG_FLOAT32   ? precision == TG_FP32
           : dtype == TG_FLOAT16 ? precision == TG_FLOAT16_WEIGHTS
                                 : precision == TG_BFLOAT16_WEIGHTS;
}

static tg_value note(tg_builder *b, tg_value node, void *notes)
{
    if (node->primitive != TG_PACK || !node->is_constant)
        return NULL;
    tg_value w = node->operands[0];
    tg_layout layout;
    tg_value source = tg_layout_trace(
        b->s, tg_is_op(tg_unviewed(w), TG_CAST) ? tg_viewed_operand(b, w, 0) : w, &layout);
    const tg_expr *size = w->shape.sizes;
    if (source && source->primitive == TG_CONSTANT && is_exact(node, source->dtype) &&
        tg_expr_is(size[0], 1) && tg_expr_is(layout.offset, 0) &&
        tg_expr_is(layout.strides[1], 1) && layout.strides[2] == size[1])
        *tg_map_slot(notes,
                     &(table){source->as.data, source->dtype, size[2]->value, size[1]->value},
                     sizeof(table)) = node;
    return NULL;
}

void tg_note_packed_tables(tg_builder *b, tg_map *notes)
{
    tg_rewrite(b, note, notes);
}

/* Whether it shows whole rows or their beginnings, by its first axis. */
static bool shows_rows(const tg_layout *layout)
{
    int along = 0;
    for (int axis = 1; axis < layout->shape.rank; axis++) {
        tg_expr size = layout->shape.sizes[axis];
        if (tg_expr_is(layout->strides[axis], 0))
            continue;
        if (along++ || !tg_expr_is(layout->strides[axis], 1) || !tg_expr_is_int(size) ||
            size->value > layout->strides[0]->value)
            return false;
    }
    return tg_expr_is(layout->offset, 0);
}

static tg_value from_packed(tg_builder *b, tg_value node, void *notes)
{
    tg_layout layout;
    tg_value source =
        node->primitive == TG_GATHER ? tg_layout_trace(b->s, node->operands[0], &layout) : NULL;
    if (!source || source->primitive != TG_CONSTANT || !tg_expr_is_int(layout.shape.sizes[0]) ||
        !tg_expr_is_int(layout.strides[0]) || !shows_rows(&layout))
        return NULL;
    const table key = {source->as.data, source->dtype, layout.shape.sizes[0]->value,
                       layout.strides[0]->value};
    tg_value pack = *tg_map_slot(notes, &key, sizeof key);
    if (!pack || pack->primitive != TG_CONSTANT)
        return NULL;
    const int64_t count = pack->shape.sizes[1]->value * key.width * TG_PANEL;
    tg_value packed = tg_constant(b, source->dtype, TG_SHAPE(tg_fixed(b, count)), pack->as.data);
    for (int axis = 1; axis < layout.shape.rank; axis++)
        layout.strides[axis] = tg_expr_linear(b->s, TG_PANEL, layout.strides[axis], 0);
    layout.shape.sizes[0] = tg_fixed(b, count - (key.width - 1) * TG_PANEL);
    layout.strides[0] = tg_fixed(b, 1);

    tg_value index = node->operands[1], rows = tg_unviewed(index);
    tg_value column = tg_and(b, rows, tg_int(b, TG_PANEL - 1));
    tg_value starts = tg_add(b, tg_mul(b, tg_sub(b, rows, column), tg_int(b, key.width)), column);
    tg_value operands[] = {tg_view_as_laid_out(b, packed, &layout),
                           tg_replay(b, index, rows, starts)};
    return tg_node_new(b, TG_GATHER, node->dtype, &node->shape, operands, 2);
}

bool tg_gather_from_packed(tg_builder *b, tg_map *notes)
{
    return tg_rewrite(b, from_packed, notes);
}

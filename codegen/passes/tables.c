/* An embedding whose table is also the matrix of an output layer is read from the packed matrix, so
 * that the table is not stored twice. */
#include "codegen/passes/passes.h"
#include "export/ops/op.h"

typedef struct {
    const void *data;
    int64_t dtype, rows, width;
} table_key;

/* The one that keeps the table's elements as they are. */
static tg_weight_format format_of(tg_dtype dtype)
{
    return dtype == TG_FLOAT32   ? TG_FP32
           : dtype == TG_FLOAT16 ? TG_FLOAT16_WEIGHTS
                                 : TG_BFLOAT16_WEIGHTS;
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
    if (source && source->primitive == TG_CONSTANT &&
        (source->dtype == TG_FLOAT32 || tg_dtype_is_half(source->dtype)) &&
        node->as.layer.format == format_of(source->dtype) && tg_expr_is(size[0], 1) &&
        tg_expr_is(layout.offset, 0) && tg_expr_is(layout.strides[1], 1) &&
        layout.strides[2] == size[1])
        *tg_map_slot(notes,
                     &(table_key){source->as.data, source->dtype, size[2]->value, size[1]->value},
                     sizeof(table_key)) = node;
    return NULL;
}

void tg_note_packed_tables(tg_builder *b, tg_map *notes)
{
    tg_rewrite(b, note, notes);
}

/* The one axis of the result along which it reads the beginning of a row, or TG_NO_AXIS. */
static int axis_along_rows(const tg_layout *table, const tg_layout *index)
{
    int along = TG_NO_AXIS;
    for (int axis = 0; axis < index->shape.rank; axis++) {
        tg_expr size = index->shape.sizes[axis], stride = table->strides[axis + 1];
        if (tg_expr_is(stride, 0))
            continue;
        if (along != TG_NO_AXIS || !tg_expr_is(stride, 1) || !tg_expr_is(index->strides[axis], 0) ||
            !tg_expr_is_int(size) || size->value > table->strides[0]->value)
            return TG_NO_AXIS;
        along = axis;
    }
    return tg_expr_is(table->offset, 0) ? along : TG_NO_AXIS;
}

bool tg_is_lookup(tg_shapes *s, tg_value node, tg_lookup *out)
{
    tg_layout table, index;
    tg_value source =
        node->primitive == TG_GATHER ? tg_layout_trace(s, node->operands[0], &table) : NULL;
    if (!source || source->primitive != TG_CONSTANT || !tg_expr_is_int(table.shape.sizes[0]) ||
        !tg_expr_is_int(table.strides[0]) || !tg_layout_trace(s, node->operands[1], &index))
        return false;
    *out = (tg_lookup){source, table.shape.sizes[0]->value, table.strides[0]->value,
                       axis_along_rows(&table, &index)};
    return out->axis != TG_NO_AXIS &&
           out->rows * out->width <= tg_shape_count(s, &source->shape)->value;
}

tg_value tg_look_up_in_packed(tg_builder *b, tg_value node, const tg_lookup *lookup,
                              tg_value packed, tg_weight_format format)
{
    tg_value index = tg_drop_axes(b, node->operands[1], 1U << lookup->axis);
    tg_value arguments[] = {packed, tg_int(b, format), tg_int(b, lookup->rows),
                            tg_flatten(b, index, 0, tg_rank(index))};
    tg_shape shape = index->shape;
    tg_shape_push(b, &shape, tg_fixed(b, lookup->width));
    tg_value rows = tg_result_new(
        b, tg_invoke_kernel(b, TG_GATHER_COLUMNS, arguments, TG_COUNT(arguments)), TG_FLOAT32,
        *TG_SHAPE(arguments[3]->shape.sizes[0], tg_fixed(b, lookup->width)));
    const int last = tg_rank(index);
    rows = tg_narrow(b, tg_reshape(b, rows, &shape), last, tg_fixed(b, 0),
                     node->shape.sizes[lookup->axis]);
    return tg_cast(b, tg_move_axis(b, rows, last, lookup->axis), node->dtype);
}

static tg_value from_packed(tg_builder *b, tg_value node, void *notes)
{
    tg_lookup lookup;
    if (!tg_is_lookup(b->s, node, &lookup))
        return NULL;
    const table_key key = {lookup.table->as.data, node->dtype, lookup.rows, lookup.width};
    tg_value pack = *tg_map_slot(notes, &key, sizeof key);
    if (!pack || pack->primitive != TG_CONSTANT)
        return NULL;
    tg_value packed = tg_constant(b, TG_FLOAT32, &pack->shape, pack->as.data);
    return tg_look_up_in_packed(b, node, &lookup, packed, format_of(node->dtype));
}

bool tg_gather_from_packed(tg_builder *b, tg_map *notes)
{
    return tg_rewrite(b, from_packed, notes);
}

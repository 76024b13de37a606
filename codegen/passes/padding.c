/* Leaves out the padded positions of a batch of sequences, where no result depends on them.
 *
 * A value is seen as a matrix with a row for each position of each sequence. A row is live if an
 * attention's mask shows it as a key, if a pooling gives it weight, or if it is a sequence's first
 * and is picked. An op is spared the other rows if all its users are, or read only live ones. It
 * then works on the live rows packed together, and those who want them in their places get zeros
 * between.
 */
#include <string.h>

#include "codegen/passes/passes.h"
#include "export/ops/positions.h"
#include "symshape/evaluate.h"

enum { DEEPEST = 6 };

/* Rows are live where `value`, or for `is_inverse` its opposite, is not zero. */
typedef struct {
    tg_value value;
    bool is_inverse;
} weighting;

typedef struct {
    tg_builder *b;
    tg_value seed;   /* the first attention with this mask */
    tg_value is_key; /* what that is made of */
    tg_layout key_layout;
    tg_expr batch, length, rows;

    bool *is_needed, *is_spared; /* by id; the first means all its rows */
    TG_LIST(weighting) weightings;
    bool picks_first;

    tg_value is_live, positions; /* once they are made */
} padding;

/* ---- Rows ---- */

/* 0 unless `x` is so many elements for each position. */
static int64_t width_of(const padding *p, tg_value x)
{
    tg_expr count = tg_shape_count(p->b->s, &x->shape);
    int64_t width = 1;
    for (int axis = tg_rank(x); axis-- && tg_expr_is_int(x->shape.sizes[axis]);) {
        width *= x->shape.sizes[axis]->value;
        if (tg_expr_linear(p->b->s, width, p->rows, 0) == count)
            return width;
    }
    return 0;
}

/* The source of `x`, with its layout as [rows, width]; or NULL. */
static tg_value trace_rows(const padding *p, tg_value x, tg_layout *out)
{
    const int64_t width = width_of(p, x);
    tg_value source = width ? tg_layout_trace(p->b->s, x, out) : NULL;
    struct tg_node as_matrix = {TG_RESHAPE, .shape = *TG_SHAPE(p->rows, tg_fixed(p->b, width))};
    return source && tg_layout_follow(p->b->s, out, &as_matrix) ? source : NULL;
}

/* Whether the axes from `first` on, but for `skipped`, stay within the first row. */
static bool stays_in_row(const tg_layout *layout, int first, int skipped, int64_t width)
{
    int64_t reach = tg_expr_is_int(layout->offset) ? layout->offset->value : width;
    for (int axis = first; axis < layout->shape.rank; axis++) {
        tg_expr size = layout->shape.sizes[axis], stride = layout->strides[axis];
        if (axis == skipped || tg_expr_is(stride, 0))
            continue;
        if (!tg_expr_is_int(size) || !tg_expr_is_int(stride) || stride->value < 0)
            return false;
        reach += (size->value - 1) * stride->value;
    }
    return reach < width;
}

static bool steps(const tg_layout *layout, int axis, tg_expr size, tg_expr stride)
{
    return layout->shape.sizes[axis] == size &&
           (tg_expr_is(size, 1) || layout->strides[axis] == stride);
}

static bool steps_by_sequence(const padding *p, const tg_layout *layout, int64_t width)
{
    return layout->shape.rank &&
           steps(layout, 0, p->batch, tg_expr_linear(p->b->s, width, p->length, 0));
}

/* Whether each row of `x` comes from the same row of its source. */
static bool keeps_rows(const padding *p, tg_value x)
{
    tg_layout layout;
    tg_value source = trace_rows(p, x, &layout);
    const int64_t width = source ? width_of(p, source) : 0;
    return width && tg_expr_is(layout.strides[0], width) && stays_in_row(&layout, 1, -1, width);
}

/* The same for an operand of an attention. */
static bool heads_keep_rows(const padding *p, tg_value x)
{
    tg_layout layout;
    tg_value source = tg_layout_trace(p->b->s, x, &layout);
    const int64_t width = source ? width_of(p, source) : 0;
    return width && steps_by_sequence(p, &layout, width) &&
           steps(&layout, 2, p->length, tg_fixed(p->b, width)) &&
           stays_in_row(&layout, 1, 2, width);
}

static bool shows_first_rows(const padding *p, tg_value x)
{
    tg_layout layout;
    tg_value source = tg_layout_trace(p->b->s, x, &layout);
    const int64_t width = source ? width_of(p, source) : 0;
    if (width && tg_expr_is(p->batch, 1))
        return stays_in_row(&layout, 0, -1, width);
    const int first = width && layout.shape.rank > 1 && tg_expr_is(layout.shape.sizes[0], 1);
    return width && layout.shape.rank && stays_in_row(&layout, 0, first, width) &&
           steps(&layout, first, p->batch, tg_expr_linear(p->b->s, width, p->length, 0));
}

/* ---- Which ops are spared ---- */

/* What an attention's mask is made of, if that goes by sequence and key alone. */
static tg_value key_mask_of(tg_builder *b, tg_value attention, tg_layout *out)
{
    tg_value is_seen = tg_seen_keys(b, attention->operands[TG_MASK]);
    tg_layout layout;
    tg_value source = is_seen ? tg_layout_trace(b->s, is_seen, &layout) : NULL;
    if (!source || !tg_expr_is(layout.strides[1], 0) || !tg_expr_is(layout.strides[2], 0))
        return NULL;
    *out = (tg_layout){*TG_SHAPE(layout.shape.sizes[0], layout.shape.sizes[3]),
                       {layout.strides[0], layout.strides[3]},
                       layout.offset};
    return source;
}

static bool has_same_keys(const padding *p, tg_value attention)
{
    tg_layout layout;
    return key_mask_of(p->b, attention, &layout) == p->is_key &&
           memcmp(&layout, &p->key_layout, sizeof layout) == 0;
}

static bool is_late(const padding *p, tg_value x)
{
    return x->id > p->is_key->id;
}

static bool works_by_rows(const padding *p, tg_value node)
{
    const int64_t width = width_of(p, node);
    if (!width || !is_late(p, node) || node->stretch != p->seed->stretch || node->is_constant)
        return false;
    if (node->primitive == TG_ATTENTION)
        return node->shape.sizes[0] == p->batch && node->shape.sizes[1] == p->length;
    if (node->primitive == TG_MATMUL)
        return tg_expr_is(node->shape.sizes[0], 1) && node->shape.sizes[1] == p->rows &&
               width_of(p, node->operands[TG_X]);
    if (node->primitive == TG_NORM)
        return node->as.norm.kind != TG_GROUP_NORM &&
               tg_expr_is(node->shape.sizes[tg_rank(node) - 1], width);
    return node->primitive == TG_POINTWISE;
}

static bool has_rows_of_result(tg_value node, size_t operand)
{
    return node->primitive == TG_POINTWISE || !operand ||
           (node->primitive == TG_MATMUL && operand == TG_RESIDUAL);
}

static bool is_from_data(tg_expr e, void *context)
{
    (void)context;
    return e->is_from_data;
}

/* Whether it can be computed as early as the mask. */
static bool can_come_early(const padding *p, tg_value x, int depth)
{
    if (!is_late(p, x))
        return true;
    bool can = depth &&
               (tg_is_view(x) || x->primitive == TG_POINTWISE || x->primitive == TG_SCALAR) &&
               !tg_shape_count(p->b->s, &x->shape)->is_from_data &&
               !tg_any_attribute(x->primitive, &x->as, is_from_data, NULL);
    for (size_t i = 0; can && i < x->operand_count; i++)
        can = can_come_early(p, x->operands[i], depth - 1);
    return can;
}

/* Whether `node` multiplies the rows of its operand by a mask, or chooses them by one. */
static bool note_weighting(padding *p, tg_value node, size_t operand)
{
    const bool chooses = tg_is_op(node, TG_WHERE) && operand;
    tg_layout layout;
    if (!(chooses || tg_is_op(node, TG_MUL)) || !works_by_rows(p, node) ||
        !keeps_rows(p, node->operands[operand]))
        return false;
    tg_value mask = node->operands[chooses ? 0 : !operand];
    if (!trace_rows(p, mask, &layout) || !tg_expr_is(layout.strides[1], 0) ||
        !can_come_early(p, mask, DEEPEST) || can_come_early(p, node->operands[operand], DEEPEST))
        return false;
    TG_PUSH(p->b->arena, p->weightings, {mask, operand == 2});
    return true;
}

static bool reads_only_live_rows(padding *p, tg_value node, size_t operand)
{
    tg_value x = node->operands[operand];
    if (node->primitive == TG_ATTENTION)
        return operand < TG_MASK && heads_keep_rows(p, x) &&
               (operand == TG_QUERIES ? p->is_spared[node->id] : has_same_keys(p, node));
    if (p->is_spared[node->id])
        return has_rows_of_result(node, operand) && keeps_rows(p, x);
    if (shows_first_rows(p, x))
        return p->picks_first = true;
    return note_weighting(p, node, operand);
}

/* True if an attention is among them. Otherwise there is little to gain. */
static bool find_spared(padding *p, size_t node_count)
{
    const tg_graph *graph = p->b->graph;
    p->is_needed = TG_NEW(p->b->arena, bool, node_count);
    p->is_spared = TG_NEW(p->b->arena, bool, node_count);
    tg_values ends = tg_graph_ends(graph);
    TG_EACH(end, ends) {
        const bool picks = shows_first_rows(p, *end);
        p->picks_first |= picks;
        p->is_needed[tg_unviewed(*end)->id] |= !picks;
    }
    bool gains = false;
    for (size_t id = node_count; --id > p->is_key->id;) {
        tg_value node = graph->nodes.items[id];
        p->is_spared[id] = !p->is_needed[id] && works_by_rows(p, node);
        gains |= p->is_spared[id] && node->primitive == TG_ATTENTION;
        for (size_t i = 0; i < node->operand_count && !tg_is_view(node); i++)
            if (node->operands[i] && !reads_only_live_rows(p, node, i))
                p->is_needed[tg_unviewed(node->operands[i])->id] = true;
    }
    return gains;
}

/* ---- Packing ---- */

static tg_value computed_early(const padding *p, tg_value x)
{
    if (!is_late(p, x))
        return x;
    tg_value operands[3] = {0};
    for (size_t i = 0; i < x->operand_count; i++)
        operands[i] = computed_early(p, x->operands[i]);
    tg_value copy =
        tg_node_new(p->b, x->primitive, x->dtype, &x->shape, operands, x->operand_count);
    copy->as = x->as;
    return copy;
}

static void find_live_rows(padding *p)
{
    tg_builder *b = p->b;
    p->is_live = tg_view_as_laid_out(b, p->is_key, &p->key_layout);
    if (p->picks_first)
        p->is_live = tg_or(b, p->is_live, tg_equal(b, tg_iota(b, p->length), tg_int(b, 0)));
    TG_EACH(each, p->weightings) {
        tg_value mask = computed_early(p, each->value);
        mask = tg_drop_axes(
            b, tg_reshape(b, mask, TG_SHAPE(p->batch, p->length, tg_fixed(b, width_of(p, mask)))),
            1U << 2);
        p->is_live = tg_or(b, p->is_live,
                           tg_binary_op(b, each->is_inverse ? TG_EQ : TG_NE, mask, tg_int(b, 0)));
    }
    b->origin = p->seed->origin;
    p->positions = tg_true_positions(b, p->is_live);
    tg_symbol *count = p->positions->shape.sizes[0]->symbol;
    count->name = "live_rows";
    count->hint = tg_hint(p->rows);
}

static bool is_unpacking(const padding *p, tg_value x)
{
    return x->primitive == TG_PASTE && x->operands[2] &&
           tg_unviewed(x->operands[2]) == p->positions;
}

/* As [live rows, width]. */
static tg_value packed(const padding *p, tg_value x)
{
    tg_builder *b = p->b;
    tg_layout layout;
    tg_value source = trace_rows(p, x, &layout);
    const bool is_packed = source && is_unpacking(p, source) && keeps_rows(p, x);
    if (!is_packed && !(source && tg_expr_is(layout.strides[0], 0)))
        return tg_take(b, tg_reshape(b, x, TG_SHAPE(p->rows, tg_fixed(b, width_of(p, x)))), 0,
                       p->positions);
    layout.shape.sizes[0] = p->positions->shape.sizes[0];
    if (!is_packed)
        return tg_view_as_laid_out(b, source, &layout);
    tg_view view = tg_view_whole(b, source->operands[1]);
    view.shape = layout.shape;
    view.start[1] = layout.offset;
    view.step[1] = layout.strides[1];
    return tg_view_of(b, source->operands[1], &view);
}

static tg_value unpacked(const padding *p, tg_value rows, const tg_shape *shape)
{
    tg_builder *b = p->b;
    tg_value zeros =
        tg_full(b, rows->dtype, TG_SHAPE(p->rows, rows->shape.sizes[1]), tg_fixed(b, 0));
    const tg_selection at = tg_whole_slices(b, zeros, 0, p->positions);
    return tg_reshape(b, tg_write_at(b, &at, zeros, rows), shape);
}

static tg_value spare(tg_builder *b, tg_value node, void *context)
{
    padding *p = context;
    if (!p->is_live && is_late(p, node) && node->stretch == p->seed->stretch &&
        !tg_marks_region(node))
        find_live_rows(p);
    b->origin = node->origin;
    if (!p->is_spared[node->id])
        return NULL;
    tg_value *operands =
        tg_duplicate(b->arena, node->operands, node->operand_count, sizeof(tg_value));
    tg_shape shape = node->shape;
    if (node->primitive == TG_ATTENTION) {
        tg_value is_live = tg_unsqueeze(b, tg_unsqueeze(b, p->is_live, 1), 3);
        tg_blind_queries(
            b, operands,
            tg_expand(b, is_live, TG_SHAPE(p->batch, shape.sizes[2], p->length, tg_fixed(b, 1))));
    } else {
        shape =
            *TG_SHAPE(tg_fixed(b, 1), p->positions->shape.sizes[0], tg_fixed(b, width_of(p, node)));
        for (size_t i = 0; i < node->operand_count; i++)
            if (operands[i] && has_rows_of_result(node, i))
                operands[i] = tg_unsqueeze(b, packed(p, operands[i]), 0);
    }
    tg_value y =
        tg_node_new(b, node->primitive, node->dtype, &shape, operands, node->operand_count);
    y->as = node->as;
    return node->primitive == TG_ATTENTION ? y : unpacked(p, tg_drop_axes(b, y, 1), &node->shape);
}

static bool skip_for(tg_builder *b, tg_value attention, tg_map *tried)
{
    const size_t node_count = b->graph->nodes.count;
    padding p = {b, attention};
    p.is_key = key_mask_of(b, attention, &p.key_layout);
    void **is_tried = tg_map_slot(tried, &p.is_key, sizeof(tg_value));
    bool gains = p.is_key && !p.is_key->is_constant && !*is_tried;
    *is_tried = attention;
    if (gains) {
        p.batch = p.key_layout.shape.sizes[0];
        p.length = p.key_layout.shape.sizes[1];
        p.rows = tg_expr_mul(b->s, p.batch, p.length);
        gains = !tg_expr_is(p.length, 1) && !p.rows->is_from_data &&
                !p.key_layout.offset->is_from_data && !p.key_layout.strides[0]->is_from_data &&
                !p.key_layout.strides[1]->is_from_data && find_spared(&p, node_count);
    }
    b->graph->nodes.count = node_count; /* without the views that were made to look */
    return gains && tg_rewrite(b, spare, &p);
}

bool tg_skip_padding(tg_builder *b)
{
    tg_map tried = {b->arena};
    bool changed = false;
    for (size_t id = 0; id < b->graph->nodes.count; id++)
        if (b->graph->nodes.items[id]->primitive == TG_ATTENTION)
            changed |= skip_for(b, b->graph->nodes.items[id], &tried);
    return changed;
}

/* The primitives that are one call of a kernel: their operands are put in a layout that it takes,
 * and its structure from runtime/program.h is filled in. */
#include <inttypes.h>

#include "codegen/lower/lowering.h"

static void begin_call(tg_lowering *l, tg_value node, const char *structure)
{
    tg_begin_step(l, tg_format(l->arena, "%s -> %s", tg_primitive_name(node->primitive),
                               tg_type_text(l->arena, node)));
    tg_line(l, "const %s call = {", structure);
}

static void end_call(tg_lowering *l, const char *kernel)
{
    tg_line(l, "};");
    tg_line(l, "run->kernels->%s(run, &call);", kernel);
}

static void field(tg_lowering *l, const char *name, const char *value)
{
    tg_line(l, "    .%s = %s,", name, value);
}

static void size_field(tg_lowering *l, const char *name, tg_expr size)
{
    field(l, name, tg_size_c(l, size));
}

void tg_place_field(tg_lowering *l, const char *name, const tg_place *place)
{
    if (place)
        field(l, name, tg_address_c(l, place));
}

static tg_place *row_major_result(tg_lowering *l, tg_value node)
{
    return tg_place_new(l, node->dtype, &node->shape, tg_row_major());
}

static tg_place *lower_attention(tg_lowering *l, tg_value node)
{
    static const char *const names[] = {"q", "k", "v", "mask"};
    tg_place *places[4], *y = row_major_result(l, node);
    for (int i = 0; i < 4; i++)
        places[i] = tg_place_in_rows(l, node->operands[i]);
    const tg_expr *q = node->operands[0]->shape.sizes, *v = node->operands[2]->shape.sizes;
    begin_call(l, node, "tg_attention");
    tg_line(l, "    .batch = %s, .heads = %s, .key_heads = %s,", tg_size_c(l, q[0]),
            tg_size_c(l, q[1]), tg_size_c(l, v[1]));
    tg_line(l, "    .queries = %s, .keys = %s, .depth = %s, .value_depth = %s,", tg_size_c(l, q[2]),
            tg_size_c(l, v[2]), tg_size_c(l, q[3]), tg_size_c(l, v[3]));
    tg_line(l, "    .causal = %" PRId64 ", .scale = %s,", node->as.attention.causal,
            tg_scalar_c(l, TG_FLOAT32, node->as.attention.scale));
    for (int i = 0; i < 4 && places[i]; i++)
        tg_line(l, "    .%s = {%s, %s},", names[i], tg_address_c(l, places[i]),
                tg_sizes_c(l, places[i]->layout.strides, 3));
    tg_place_field(l, "y", y);
    end_call(l, "attention");
    return y;
}

static tg_place *lower_norm(tg_lowering *l, tg_value node)
{
    static const char *const kinds[] = {"TG_NORM_LAYER", "TG_NORM_RMS", "TG_NORM_SOFTMAX",
                                        "TG_NORM_LOG_SOFTMAX"};
    static const char *const names[] = {"x", "weight", "bias"};
    tg_place *places[3], *y = row_major_result(l, node);
    for (int i = 0; i < 3; i++)
        places[i] = tg_dense_place(l, node->operands[i]);
    int last = tg_rank(node) - 1;
    begin_call(l, node, "tg_norm");
    field(l, "kind", kinds[node->as.norm.kind]);
    size_field(l, "rows", tg_shape_product(l->s, &node->shape, 0, last));
    size_field(l, "columns", node->shape.sizes[last]);
    field(l, "epsilon", tg_float_c(l, node->as.norm.epsilon));
    for (int i = 0; i < 3; i++)
        tg_place_field(l, names[i], places[i]);
    tg_place_field(l, "y", y);
    end_call(l, "norm");
    return y;
}

static const char *type_name(tg_value x)
{
    static const char *const names[] = {[TG_UINT8] = "UINT8",
                                        [TG_INT64] = "INT64",
                                        [TG_FLOAT32] = "FLOAT32",
                                        [TG_FLOAT64] = "FLOAT64"};
    return names[x->dtype];
}

static tg_place *lower_sort(tg_lowering *l, tg_value node)
{
    tg_place *x = tg_dense_place(l, node->operands[0]), *y = row_major_result(l, node);
    const tg_expr *size = node->operands[0]->shape.sizes;
    begin_call(l, node, "tg_sort");
    tg_line(l, "    .type = TG_OF_%s, .descends = %" PRId64 ",", type_name(node->operands[0]),
            node->as.descends);
    tg_line(l, "    .count = %s, .rows = %s, .keys = %s, .kept = %s,", tg_size_c(l, size[0]),
            tg_size_c(l, size[1]), tg_size_c(l, size[2]), tg_size_c(l, node->shape.sizes[1]));
    tg_place_field(l, "x", x);
    tg_place_field(l, "y", y);
    end_call(l, "sort");
    return y;
}

/* Channels that are last stay so. Otherwise each is an image of its own. */
static tg_place *lower_resize(tg_lowering *l, tg_value node)
{
    static const char *const modes[] = {"NEAREST", "NEAREST_EXACT", "LINEAR",
                                        "CUBIC",   "LANCZOS",       "AREA"};
    const tg_order channels_last = {{0, 2, 3, 1}};
    tg_value operand = node->operands[0];
    tg_place *x = tg_place_of(l, operand);
    bool is_planar = !tg_layout_is_dense(l->s, &x->layout, channels_last);
    x = is_planar ? tg_dense_place(l, operand) : x;
    tg_place *y =
        tg_place_new(l, node->dtype, &node->shape, is_planar ? tg_row_major() : channels_last);
    begin_call(l, node, "tg_resize");
    tg_line(l, "    .mode = TG_RESIZE_%s, .type = TG_RESIZE_%s%s,", modes[node->as.resize.mode],
            operand->dtype == node->dtype ? "" : "UINT8_TO_", type_name(node));
    tg_line(l, "    .aligns_corners = %d, .antialiases = %d, .is_2d = %d,",
            node->as.resize.aligns_corners, node->as.resize.antialiases, node->as.resize.axes == 2);
    size_field(l, "count", tg_shape_product(l->s, &node->shape, 0, 1 + is_planar));
    size_field(l, "channels", tg_shape_product(l->s, &node->shape, 1 + is_planar, 2));
    tg_line(l, "    .input = %s, .output = %s, .factors = %s,",
            tg_sizes_c(l, operand->shape.sizes + 2, 2), tg_sizes_c(l, node->shape.sizes + 2, 2),
            tg_sizes_c(l, node->as.resize.factors, 2));
    tg_place_field(l, "x", x);
    tg_place_field(l, "y", y);
    end_call(l, "resize");
    return y;
}

enum { OUTER, REDUCED, INNER };

/* The elements before, in and after the reduced axes. False if those do not lie together. */
static bool split_around(tg_shapes *s, const tg_shape *shape, unsigned axes, tg_order order,
                         tg_expr counts[3])
{
    counts[OUTER] = counts[REDUCED] = counts[INNER] = tg_expr_int(s, 1);
    for (int i = 0, part = OUTER; i < shape->rank; i++) {
        int axis = order.axes[i];
        bool is_reduced = axes >> axis & 1;
        if (tg_expr_is(shape->sizes[axis], 1))
            continue;
        if (is_reduced && part == INNER)
            return false;
        part = is_reduced ? REDUCED : part == OUTER ? OUTER : INNER;
        counts[part] = tg_expr_mul(s, counts[part], shape->sizes[axis]);
    }
    return true;
}

static tg_order reduced_last(int rank, unsigned axes)
{
    tg_order order = tg_row_major();
    for (int is_reduced = 0, next = 0; is_reduced < 2; is_reduced++)
        for (int axis = 0; axis < rank; axis++)
            if ((int)(axes >> axis & 1) == is_reduced)
                order.axes[next++] = axis;
    return order;
}

static tg_place *lower_reduce(tg_lowering *l, tg_value node)
{
    static const char *const kinds[] = {"SUM",    "PRODUCT", "MAX",    "MIN",
                                        "ARGMAX", "ARGMIN",  "LOG_SUM"};
    tg_value operand = node->operands[0];
    unsigned axes = node->as.reduce.axes;
    tg_place *x = tg_place_of(l, operand);
    tg_order order = tg_layout_order(&x->layout);
    tg_expr counts[3];
    if (!split_around(l->s, &operand->shape, axes, order, counts) ||
        !tg_layout_is_dense(l->s, &x->layout, order)) {
        order = reduced_last(tg_rank(operand), axes);
        x = tg_copy_in_order(l, x, order);
        split_around(l->s, &operand->shape, axes, order, counts);
    }
    tg_place *y = tg_place_new(l, node->dtype, &node->shape, order);

    begin_call(l, node, "tg_reduce");
    tg_line(l, "    .kind = TG_REDUCE_%s, .type = TG_OF_%s, .scans = %" PRId64 ",",
            kinds[node->as.reduce.kind], type_name(operand), node->as.reduce.scans);
    tg_line(l, "    .outer = %s, .count = %s, .inner = %s,", tg_size_c(l, counts[OUTER]),
            tg_size_c(l, counts[REDUCED]), tg_size_c(l, counts[INNER]));
    tg_place_field(l, "x", x);
    tg_place_field(l, "y", y);
    end_call(l, "reduce");
    return y;
}

tg_place *tg_lower_call(tg_lowering *l, tg_value node)
{
    static tg_place *(*const lowerings[])(tg_lowering *, tg_value) = {
        [TG_MATMUL] = tg_lower_layer, [TG_CONV] = tg_lower_layer, [TG_PACK] = tg_lower_pack,
        [TG_POOL] = tg_lower_layer,   [TG_NORM] = lower_norm,     [TG_ATTENTION] = lower_attention,
        [TG_REDUCE] = lower_reduce,   [TG_SORT] = lower_sort,     [TG_RESIZE] = lower_resize,
    };
    return lowerings[node->primitive](l, node);
}

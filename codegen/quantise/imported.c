#include "codegen/quantise/imported.h"

#include <math.h>
#include <string.h>

#include "export/ops/op.h"

enum { SMALLEST_MATRIX = 1 << 10 };

/* (bytes - zero) * step. All three have one shape. */
typedef struct {
    tg_value bytes, zero, step;
} dequantised;

/* A layer that has been put in integers, for the sake of what rounds its result. */
typedef struct {
    tg_value original;
    tg_integer_layer given;
} restored;

static bool is_byte(tg_dtype dtype)
{
    return dtype == TG_INT8 || dtype == TG_UINT8;
}

bool tg_has_byte_weights(const tg_graph *graph)
{
    TG_EACH(node, graph->nodes)
        if ((*node)->primitive == TG_CONSTANT && is_byte((*node)->dtype) && tg_rank(*node) > 1)
            return true;
    return false;
}

/* ---- Patterns. Each looks through views. ---- */

/* If *x is this op: its first operand takes its place, and *out_other is any second. */
static bool peel(tg_builder *b, tg_value *x, tg_pointwise op, tg_value *out_other)
{
    if (!tg_is_op(tg_unviewed(*x), op))
        return false;
    if (out_other)
        *out_other = tg_viewed_operand(b, *x, 1);
    *x = tg_viewed_operand(b, *x, 0);
    return true;
}

static bool peel_number(tg_builder *b, tg_value *x, tg_pointwise op, double *out)
{
    tg_value root = tg_unviewed(*x);
    if (!tg_is_op(root, op) || !tg_is_number(root->operands[1]))
        return false;
    *out = (float)tg_number_of(root->operands[1]);
    return peel(b, x, op, NULL);
}

static tg_value flipped(tg_builder *b, tg_value bytes)
{
    return tg_binary_op(b, TG_XOR, bytes, tg_int(b, TG_BYTE_ZERO));
}

/* Signed ones get TG_BYTE_ZERO added. */
static tg_value as_unsigned(tg_builder *b, tg_value bytes)
{
    double mask;
    tg_value x = bytes, root = tg_unviewed(bytes);
    if (bytes->dtype == TG_UINT8)
        return bytes;
    if (peel(b, &x, TG_CAST, NULL) && x->dtype == TG_UINT8 && peel_number(b, &x, TG_XOR, &mask) &&
        mask == TG_BYTE_ZERO)
        return x;
    return tg_replay(b, bytes, root, flipped(b, tg_cast(b, root, TG_UINT8)));
}

static tg_value from_unsigned(tg_builder *b, tg_value bytes, tg_dtype dtype)
{
    return dtype == TG_UINT8 ? bytes : tg_cast(b, flipped(b, bytes), dtype);
}

static bool is_dequantised(tg_builder *b, tg_value x, dequantised *out)
{
    if (!x || !peel(b, &x, TG_MUL, &out->step))
        return false;
    if (!peel(b, &x, TG_SUB, &out->zero))
        out->zero = tg_full(b, TG_FLOAT32, &x->shape, tg_fixed(b, 0));
    if (!peel(b, &x, TG_CAST, NULL) || !is_byte(x->dtype))
        return false;
    out->bytes = x;
    return true;
}

static const tg_coding *uniform_coding(tg_builder *b, tg_value like, double step, double zero)
{
    tg_expr channels = like->shape.sizes[tg_rank(like) - 1];
    if (!tg_expr_is_int(channels) || !(step > 0 && isnormal((float)step)) || zero != rint(zero) ||
        zero < 0 || zero > UINT8_MAX)
        return NULL;
    tg_coding *coding = TG_NEW(b->arena, tg_coding, 1);
    *coding = (tg_coding){channels->value, TG_NEW(b->arena, float, channels->value),
                          TG_NEW(b->arena, float, channels->value)};
    for (int64_t i = 0; i < channels->value; i++)
        coding->steps[i] = (float)step, coding->zeros[i] = (float)zero;
    return coding;
}

static double offset_of(tg_dtype dtype)
{
    return dtype == TG_INT8 ? TG_BYTE_ZERO : 0;
}

/* As unsigned bytes, if `x` is dequantised by two numbers. Otherwise as it is. */
static tg_coded as_coded(tg_builder *b, tg_value x)
{
    dequantised d;
    if (!is_dequantised(b, x, &d) || !tg_is_number(d.step) || !tg_is_number(d.zero))
        return (tg_coded){x};
    const tg_coding *coding = uniform_coding(b, x, tg_number_of(d.step),
                                             tg_number_of(d.zero) + offset_of(d.bytes->dtype));
    return coding ? (tg_coded){as_unsigned(b, d.bytes), coding} : (tg_coded){x};
}

/* ---- Layers ---- */

static int64_t columns_of(tg_value layer)
{
    return layer->shape.sizes[tg_rank(layer) - 1]->value;
}

/* [columns][stride] */
typedef struct {
    const float *w;
    int64_t depth, stride;
} weights;

static tg_integer_layer layer_on(tg_builder *b, tg_value node, weights w, tg_coded x)
{
    const tg_integers m = {columns_of(node), w.depth, w.stride, TG_FULL_BYTE_WEIGHTS,
                           .input = x.coding};
    return (tg_integer_layer){x.value, tg_stored_as_integers(b->arena, w.w, &m), m.format};
}

static tg_value with_fixed_scale(tg_builder *b, tg_value node, weights w, tg_map *layers)
{
    const tg_coded x = as_coded(b, node->operands[TG_X]);
    tg_integer_layer given =
        x.coding && tg_may_take_bytes(node) ? layer_on(b, node, w, x) : (tg_integer_layer){0};
    if (!given.weights.size)
        return NULL;
    given.residual = as_coded(b, node->operands[TG_RESIDUAL]);
    tg_value y = tg_layer_in_integers(b, node, &given);
    *tg_map_slot(layers, &y, sizeof(tg_value)) =
        tg_duplicate(b->arena, &(restored){node, given}, 1, sizeof(restored));
    return y;
}

/* Of x[1, rows, depth], if it is the same along the depth. */
static tg_value for_each_row(tg_builder *b, tg_value x)
{
    tg_layout layout;
    return tg_layout_trace(b->s, x, &layout) && tg_expr_is(layout.strides[2], 0)
               ? tg_narrow(b, x, 2, tg_fixed(b, 0), tg_fixed(b, 1))
               : NULL;
}

static tg_value column_sums(tg_builder *b, weights w, int64_t columns)
{
    float *sums = TG_NEW(b->arena, float, columns);
    for (int64_t n = 0; n < columns; n++) {
        double sum = 0;
        for (int64_t k = 0; k < w.depth; k++)
            sum += w.w[n * w.stride + k];
        sums[n] = (float)sum;
    }
    return tg_constant(b, TG_FLOAT32, TG_SHAPE(tg_fixed(b, columns)), sums);
}

/* ((bytes - zero) * step) w = step * ((bytes - 128) w + (128 - zero) * the sums of w) */
static tg_value with_scales_from_data(tg_builder *b, tg_value node, weights w)
{
    dequantised d;
    if (!is_dequantised(b, node->operands[TG_X], &d))
        return NULL;
    tg_value step = for_each_row(b, d.step), zero = for_each_row(b, d.zero);
    if (!step || !zero)
        return NULL;
    const tg_integer_layer given =
        layer_on(b, node, w,
                 (tg_coded){as_unsigned(b, d.bytes), uniform_coding(b, d.bytes, 1, TG_BYTE_ZERO)});
    if (!given.weights.size)
        return NULL;
    tg_value plain = tg_node_new(b, TG_MATMUL, TG_FLOAT32, &node->shape,
                                 (tg_value[]){given.x, NULL, NULL, NULL}, 4);
    tg_value rest = tg_sub(b, tg_real(b, TG_BYTE_ZERO - offset_of(d.bytes->dtype)), zero);
    tg_value y = tg_add(b, tg_layer_in_integers(b, plain, &given),
                        tg_mul(b, rest, column_sums(b, w, columns_of(node))));
    y = tg_mul(b, y, step);
    for (int i = TG_BIAS; i <= TG_RESIDUAL; i++)
        y = node->operands[i] ? tg_add(b, y, node->operands[i]) : y;
    return tg_activated(b, y, node->as.layer.activation);
}

/* Its input is floats, and rounding that would change the results. So only the weights are small.
 */
static void store_scaled(tg_builder *b, tg_value node, weights w)
{
    const tg_bytes stored = tg_stored_as_scaled(b->arena, w.w, columns_of(node), w.depth, w.stride);
    if (!stored.size)
        return;
    node->operands[TG_W] = tg_stored_constant(b, stored);
    node->as.layer.format = TG_SCALED_WEIGHTS;
}

static tg_value restore_layer(tg_builder *b, tg_value node, int64_t depth, tg_map *layers)
{
    tg_arena passing = {0};
    const int64_t stride = tg_round_up(depth, TG_ROTATED);
    const weights w = {
        tg_unpacked(&passing, node->operands[TG_W]->as.data, depth, columns_of(node), stride),
        depth, stride};
    tg_value y = with_fixed_scale(b, node, w, layers);
    if (!y && node->primitive == TG_MATMUL)
        y = with_scales_from_data(b, node, w);
    if (!y && node->primitive == TG_MATMUL)
        store_scaled(b, node, w);
    tg_arena_free(&passing);
    return y;
}

/* The result of a product of int32, if its rows were bytes and its weights are. */
static tg_value restore_sums(tg_builder *b, tg_value node)
{
    tg_value call = node->operands[0];
    if (node->dtype != TG_INT32 || call->primitive != TG_INVOKE ||
        call->as.callee->provider != TG_FROM_KERNELS ||
        strcmp(call->as.callee->function, "plain_product") != 0 ||
        !tg_expr_is(call->as.callee->numbers.items[0], TG_PRODUCTS))
        return NULL;
    tg_value x = call->operands[0], w = call->operands[1];
    if (w->primitive != TG_CONSTANT || !tg_expr_is(w->shape.sizes[0], 1) ||
        !peel(b, &x, TG_CAST, NULL) || !is_byte(x->dtype))
        return NULL;
    const int64_t depth = w->shape.sizes[1]->value, columns = columns_of(w);
    if (depth > TG_DEEPEST_INTEGERS || depth * columns < SMALLEST_MATRIX)
        return NULL;
    tg_integers m = {columns,
                     depth,
                     tg_round_up(depth, TG_ROTATED),
                     TG_FULL_BYTE_WEIGHTS,
                     .scales = TG_NEW(b->arena, float, columns),
                     .input = uniform_coding(b, x, 1, TG_BYTE_ZERO)};
    m.shifts = m.scales;
    m.values = TG_NEW(b->arena, int8_t, columns * m.stride);
    int32_t *rest = TG_NEW(b->arena, int32_t, columns);
    for (int64_t at = 0; at < depth * columns; at++) {
        const int32_t weight = ((const int32_t *)w->as.data)[at];
        if (weight < INT8_MIN || weight > INT8_MAX)
            return NULL;
        m.values[at % columns * m.stride + at / columns] = (int8_t)weight;
        rest[at % columns] += TG_BYTE_ZERO * weight;
    }
    tg_value operands[4] = {as_unsigned(b, x),
                            tg_stored_constant(b, tg_store_integers(b->arena, &m))};
    tg_value y = tg_node_new(b, TG_MATMUL, TG_INT32, &node->shape, operands, TG_COUNT(operands));
    y->as.layer.format = m.format;
    return x->dtype == TG_INT8
               ? y
               : tg_add(b, y, tg_constant(b, TG_INT32, TG_SHAPE(w->shape.sizes[2]), rest));
}

/* The largest of some bytes stands for the largest of their floats. */
static tg_value restore_pool(tg_builder *b, tg_value node)
{
    const tg_coded x = as_coded(b, node->operands[TG_X]);
    if (!x.coding || !x.coding->channels)
        return NULL;
    tg_value y = tg_node_new(b, TG_POOL, TG_UINT8, &node->shape, &x.value, 1);
    y->as = node->as;
    return tg_mul(b, tg_sub(b, tg_cast(b, y, TG_FLOAT32), tg_real(b, x.coding->zeros[0])),
                  tg_real(b, x.coding->steps[0]));
}

/* ---- What quantises ---- */

/* round(x * factor) + zero, kept between limits, as unsigned bytes */
typedef struct {
    tg_value x;
    double factor, zero, lowest, highest;
    bool is_in_layer;  /* the rounding is the activation of x */
    bool has_one_user; /* all the way */
} quantised;

static bool has_one_user_down_to(tg_value x, tg_value root)
{
    while (x != root && x->uses == 1)
        x = x->operands[0];
    return x->uses == 1;
}

/* The factor and the rounding may have moved into the layer before them. */
static bool is_quantised(tg_builder *b, tg_value cast, quantised *out)
{
    tg_value x = cast->operands[0], limits = tg_unviewed(x);
    if (x->dtype != TG_FLOAT32 || !peel(b, &x, TG_CLAMP, NULL))
        return false;
    const double offset = offset_of(cast->dtype);
    *out = (quantised){NULL, 1, 0, limits->as.pointwise.min + offset,
                       limits->as.pointwise.max + offset};
    peel_number(b, &x, TG_ADD, &out->zero);
    out->zero += offset;
    if (peel(b, &x, TG_ROUND, NULL))
        peel_number(b, &x, TG_MUL, &out->factor);
    else if (!tg_is_layer(tg_unviewed(x)) || tg_unviewed(x)->as.layer.activation.op != TG_ROUND)
        return false;
    else
        out->is_in_layer = true;
    out->x = x;
    out->has_one_user = has_one_user_down_to(cast->operands[0], tg_unviewed(x));
    return out->lowest >= 0 && out->highest <= UINT8_MAX && out->lowest <= out->highest &&
           out->lowest == rint(out->lowest) && out->highest == rint(out->highest);
}

static tg_value same_bytes_again(tg_builder *b, const quantised *q)
{
    dequantised d;
    const bool is_same = is_dequantised(b, q->x, &d) && tg_is_number(d.step) &&
                         tg_is_number(d.zero) &&
                         fabs(tg_number_of(d.step) * q->factor - 1) < 0x1p-20 &&
                         tg_number_of(d.zero) + offset_of(d.bytes->dtype) == q->zero &&
                         q->lowest == 0 && q->highest == UINT8_MAX;
    return is_same ? as_unsigned(b, d.bytes) : NULL;
}

static tg_value bytes_from_layer(tg_builder *b, const quantised *q, tg_map *layers)
{
    tg_value layer = tg_unviewed(q->x);
    const restored *known = *tg_map_slot(layers, &layer, sizeof(tg_value));
    if (!known || !q->has_one_user ||
        (known->given.residual.value && !known->given.residual.coding))
        return NULL;
    struct tg_node original = *known->original;
    if (q->is_in_layer)
        original.as.layer.activation = (tg_function){0};
    tg_integer_layer given = known->given;
    given.result = uniform_coding(b, layer, 1 / q->factor, q->zero);
    given.lowest = (float)q->lowest;
    given.highest = (float)q->highest;
    return given.result && tg_may_give_bytes(&original)
               ? tg_replay(b, q->x, layer, tg_layer_in_integers(b, &original, &given))
               : NULL;
}

static tg_value restore(tg_builder *b, tg_value node, void *layers)
{
    const int64_t depth = tg_depth_of_constant_layer(node);
    if (depth && depth * columns_of(node) >= SMALLEST_MATRIX)
        return restore_layer(b, node, depth, layers);
    if (node->primitive == TG_RESULT)
        return restore_sums(b, node);
    if (tg_is_max_pool(node))
        return restore_pool(b, node);
    quantised q;
    if (!tg_is_op(node, TG_CAST) || !is_byte(node->dtype) || !is_quantised(b, node, &q))
        return NULL;
    tg_value bytes = same_bytes_again(b, &q);
    bytes = bytes ? bytes : bytes_from_layer(b, &q, layers);
    return bytes ? from_unsigned(b, bytes, node->dtype) : NULL;
}

bool tg_restore_integers(tg_builder *b)
{
    return tg_rewrite(b, restore, &(tg_map){b->arena});
}

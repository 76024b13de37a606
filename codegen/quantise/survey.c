/* Finds the layers and the tables that gain from integers, and the tensors that may become bytes.
 */
#include <math.h>
#include <xxhash.h>

#include "codegen/quantise/quantiser.h"

/* Below these, the padding and the passes over the rows take all that there is to gain. */
enum { LEAST_DEPTH = 32, LEAST_WINDOW = 16, SMALLEST_MATRIX = 1 << 12, SMALLEST_TABLE = 1 << 20 };

static bool are_finite(const float *values, int64_t count)
{
    bool is_finite = true;
    for (int64_t i = 0; i < count; i++)
        is_finite &= fabsf(values[i]) < 0x1p60f; /* and so are their squares */
    return is_finite;
}

static tg_matrix **slot_for(tg_quantiser *q, const tg_matrix *m)
{
    const size_t count = tg_round_up(m->columns, TG_PANEL) * m->depth;
    const XXH128_hash_t hash = XXH3_128bits(m->panels, count * sizeof(float));
    const uint64_t key[] = {hash.low64, hash.high64, m->depth, m->columns,
                            m->input ? m->input->coding.channels : 0};
    return (tg_matrix **)tg_map_slot(&q->by_contents, key, sizeof key);
}

static tg_matrix *add_matrix(tg_quantiser *q, tg_matrix **slot, tg_matrix m)
{
    if (!are_finite(m.panels, tg_round_up(m.columns, TG_PANEL) * m.depth))
        return NULL;
    m.format = tg_format_at(q->precision);
    *slot = tg_duplicate(q->arena, &m, 1, sizeof m);
    TG_PUSH(q->arena, q->matrices, *slot);
    return *slot;
}

static void add_use(tg_quantiser *q, tg_surveyed_entry *e, tg_use use)
{
    if (use.matrix)
        e->uses[use.node->id] = tg_duplicate(q->arena, &use, 1, sizeof use);
}

static tg_ranges *ranges_of(tg_quantiser *q, tg_surveyed_entry *e, tg_value x)
{
    if (x && !e->ranges[x->id]) {
        const int64_t channels = x->shape.sizes[tg_rank(x) - 1]->value;
        const tg_ranges ranges = {NULL, TG_NEW(q->arena, float, channels),
                                  TG_NEW(q->arena, float, channels),
                                  TG_NEW(q->arena, float, channels), .coding.channels = channels};
        e->ranges[x->id] = tg_duplicate(q->arena, &ranges, 1, sizeof ranges);
    }
    return x ? e->ranges[x->id] : NULL;
}

static void join(tg_ranges *a, tg_ranges *b)
{
    if (tg_joint_ranges(a) != tg_joint_ranges(b))
        tg_joint_ranges(b)->same_as = tg_joint_ranges(a);
}

static bool varies(tg_expr size, void *context)
{
    (void)context;
    return !tg_expr_is_int(size);
}

static bool is_grouped(tg_value node)
{
    return node->primitive == TG_CONV && node->as.layer.groups > 1;
}

/* By id. Those are faster as a chain in floats than with a change of type on each side. */
static const bool *find_neighbours_of_groups(const tg_graph *graph)
{
    bool *is_neighbour = TG_NEW(graph->arena, bool, graph->nodes.count);
    TG_EACH(node, graph->nodes) {
        if (is_grouped(*node))
            is_neighbour[(*node)->operands[TG_X]->id] = true;
        if ((*node)->primitive == TG_CONV && is_grouped((*node)->operands[TG_X]))
            is_neighbour[(*node)->id] = true;
    }
    return is_neighbour;
}

static void survey_layer(tg_quantiser *q, tg_surveyed_entry *e, tg_value node)
{
    const bool is_conv = node->primitive == TG_CONV;
    tg_matrix m = {node, tg_depth_of_constant_layer(node)};
    if (m.depth < (is_conv ? LEAST_WINDOW : LEAST_DEPTH))
        return;
    m.columns = node->shape.sizes[tg_rank(node) - 1]->value;
    m.panels = node->operands[TG_W]->as.data;
    if (m.columns < TG_PANEL || (!is_conv && m.columns * m.depth < SMALLEST_MATRIX) ||
        (is_conv && (q->precision != TG_AT_INT8 || !tg_may_take_bytes(node) ||
                     tg_any_attribute(TG_CONV, &node->as, varies, NULL))))
        return;
    m.input = is_conv ? ranges_of(q, e, node->operands[TG_X]) : NULL;
    m.is_multiplied = true;
    tg_matrix **slot = slot_for(q, &m), *matrix = *slot ? *slot : add_matrix(q, slot, m);
    if (matrix && is_conv)
        join(matrix->input, m.input);
    add_use(q, e,
            (tg_use){node, matrix, is_conv ? ranges_of(q, e, node->operands[TG_RESIDUAL]) : NULL});
}

static void survey_layers(tg_quantiser *q, tg_surveyed_entry *e)
{
    const bool *is_left = find_neighbours_of_groups(e->graph);
    TG_EACH(node, e->graph->nodes)
        if (!is_left[(*node)->id] || (*node)->primitive != TG_CONV)
            survey_layer(q, e, *node);
    for (size_t id = e->graph->nodes.count; id--;) {
        tg_value node = e->graph->nodes.items[id];
        if (tg_is_max_pool(node) && e->ranges[id])
            join(e->ranges[id], ranges_of(q, e, node->operands[TG_X]));
    }
}

static const float *table_as_panels(tg_quantiser *q, tg_arena *arena, const tg_lookup *lookup)
{
    const tg_kernels *k = q->run->kernels;
    const int64_t count = lookup->rows * lookup->width;
    const float *table = lookup->table->as.data;
    if (tg_dtype_is_half(lookup->table->dtype)) {
        float *wide = TG_NEW(arena, float, count);
        (lookup->table->dtype == TG_FLOAT16 ? k->from_float16 : k->from_bfloat16)(
            count, wide, lookup->table->as.data);
        table = wide;
    }
    float *panels = TG_NEW(arena, float, tg_round_up(lookup->rows, TG_PANEL) * lookup->width);
    k->pack(q->run,
            &(tg_pack){1, lookup->width, lookup->rows, table, {0, 1, lookup->width}, panels});
    return panels;
}

/* A small table is only worth it if it is also the matrix of a layer. */
static void survey_lookup(tg_quantiser *q, tg_surveyed_entry *e, tg_value node)
{
    tg_lookup lookup;
    if (!tg_is_lookup(e->graph->shapes, node, &lookup) || lookup.width < LEAST_DEPTH ||
        lookup.width > TG_DEEPEST_INTEGERS ||
        (node->dtype != TG_FLOAT32 && !tg_dtype_is_half(node->dtype)))
        return;
    tg_arena passing = {0};
    tg_matrix m = {node, lookup.width, lookup.rows, table_as_panels(q, &passing, &lookup)};
    tg_matrix **slot = slot_for(q, &m);
    if (!*slot && m.columns * m.depth >= SMALLEST_TABLE) {
        m.panels = tg_duplicate(q->arena, m.panels, tg_round_up(m.columns, TG_PANEL) * m.depth,
                                sizeof(float));
        add_matrix(q, slot, m);
    }
    tg_arena_free(&passing);
    if (!*slot)
        return;
    (*slot)->is_looked_up = true;
    (*slot)->format =
        TG_BYTE_WEIGHTS; /* as an output layer, it would double the error of nibbles */
    add_use(q, e, (tg_use){node, *slot});
}

tg_quantiser *tg_quantiser_new(const tg_graph *graph, tg_precision precision, tg_run *run)
{
    tg_arena *arena = graph->arena;
    tg_quantiser *q = TG_NEW(arena, tg_quantiser, 1);
    *q = (tg_quantiser){arena, run, precision, .by_contents.arena = arena};
    TG_EACH_ENTRY(each, graph)
        TG_PUSH(arena, q->entries,
                {each, TG_NEW(arena, tg_use *, each->nodes.count),
                 TG_NEW(arena, tg_ranges *, each->nodes.count)});
    TG_EACH(e, q->entries)
        survey_layers(q, e);
    TG_EACH(e, q->entries)
        TG_EACH(node, e->graph->nodes)
            survey_lookup(q, e, *node);
    return q;
}

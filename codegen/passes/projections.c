/* Makes one matmul of those that have the same input: queries, keys and values, or a gate and what
 * it lets through. The input is then read once, the threads meet once, and the users take their
 * columns where they lie. */
#include <string.h>

#include "codegen/passes/passes.h"

enum { MOST_MEMBERS = 3 }; /* more would only keep their results for longer */

/* The same in every entry point. */
typedef struct {
    const void *data;
    int64_t offset;
} weight_name;

typedef struct {
    weight_name names[MOST_MEMBERS];
    tg_value members[MOST_MEMBERS], merged;
    size_t count;
} group;

typedef enum { BY_LOOPS, BY_ATTENTION, DENSELY } reading;

static weight_name name_of(tg_shapes *s, tg_value w)
{
    weight_name name = {0};
    for (tg_layout layout; tg_is_view(w) || w->primitive == TG_POINTWISE; w = w->operands[0]) {
        name.offset += tg_layout_trace(s, w, &layout) ? layout.offset->value : 0;
        if (tg_unviewed(w)->primitive == TG_CONSTANT)
            break;
    }
    name.data = tg_unviewed(w)->primitive == TG_CONSTANT ? tg_unviewed(w)->as.data : w;
    return name;
}

/* By id: the most that any user asks of a value's layout. */
static reading *find_readings(const tg_graph *graph)
{
    reading *readings = TG_NEW(graph->arena, reading, graph->nodes.count);
    tg_values ends = tg_graph_ends(graph);
    TG_EACH(end, ends)
        readings[tg_unviewed(*end)->id] = DENSELY;
    TG_EACH(at, graph->nodes) {
        const tg_primitive user = (*at)->primitive;
        for (size_t i = 0; i < (*at)->operand_count && !tg_is_view(*at); i++) {
            const reading own = user == TG_POINTWISE || user == TG_CAT || (user == TG_PASTE && i)
                                    ? BY_LOOPS
                                : user == TG_ATTENTION ? BY_ATTENTION
                                                       : DENSELY;
            reading *most =
                (*at)->operands[i] ? &readings[tg_unviewed((*at)->operands[i])->id] : NULL;
            if (most && *most < own)
                *most = own;
        }
    }
    return readings;
}

static bool is_projection(tg_value node)
{
    return node->primitive == TG_MATMUL && node->dtype == TG_FLOAT32 && !node->is_constant &&
           node->operands[TG_W]->is_constant;
}

/* An activation has to move to the loop that takes it. */
static bool may_merge(tg_value node, reading how)
{
    tg_value bias = node->operands[TG_BIAS];
    return (!bias || bias->is_constant) && !node->operands[TG_RESIDUAL] &&
           how <= (node->as.layer.activation.op == TG_NONE ? BY_ATTENTION : BY_LOOPS);
}

/* By id. Each projection has one, if only for itself. */
static group **find_groups(tg_builder *b)
{
    const reading *readings = find_readings(b->graph);
    group **groups = TG_NEW(b->arena, group *, b->graph->nodes.count),
          **by_input = TG_NEW(b->arena, group *, b->graph->nodes.count);
    TG_EACH(at, b->graph->nodes) {
        tg_value node = *at;
        if (!is_projection(node))
            continue;
        group *alone = NULL, **open = may_merge(node, readings[node->id])
                                          ? &by_input[node->operands[TG_X]->id]
                                          : &alone;
        if (!*open || (*open)->count == MOST_MEMBERS ||
            (*open)->members[0]->stretch != node->stretch)
            *open = TG_NEW(b->arena, group, 1);
        group *g = groups[node->id] = *open;
        g->names[g->count] = name_of(b->s, node->operands[TG_W]);
        g->members[g->count++] = node;
    }
    return groups;
}

static const group **note_for(tg_map *notes, const weight_name *name)
{
    return (const group **)tg_map_slot(notes, name, sizeof *name);
}

static bool has_same_weights(const group *a, const group *b)
{
    return memcmp(a->names, b->names, sizeof a->names) == 0;
}

/* A weight that is in two different groups would be stored with each, so neither is merged. */
void tg_note_projections(tg_builder *b, tg_map *notes)
{
    static const group several;
    group **groups = find_groups(b);
    TG_EACH(node, b->graph->nodes) {
        const group *g = groups[(*node)->id];
        for (size_t i = 0; g && i < g->count; i++) {
            const group **note = note_for(notes, &g->names[i]);
            *note = !*note || has_same_weights(*note, g) ? g : &several;
        }
    }
}

static bool is_to_merge(tg_map *notes, const group *g)
{
    for (size_t i = 0; i < g->count; i++)
        if (!has_same_weights(*note_for(notes, &g->names[i]), g))
            return false;
    return g->count > 1;
}

static tg_value side_by_side(tg_builder *b, const group *g)
{
    tg_value weights[MOST_MEMBERS] = {0}, biases[MOST_MEMBERS] = {0}, first = g->members[0];
    bool has_bias = false;
    for (size_t i = 0; i < g->count; i++) {
        tg_value bias = g->members[i]->operands[TG_BIAS];
        weights[i] = g->members[i]->operands[TG_W];
        biases[i] =
            bias ? bias
                 : tg_full(b, TG_FLOAT32, TG_SHAPE(g->members[i]->shape.sizes[2]), tg_fixed(b, 0));
        has_bias |= bias != NULL;
    }
    tg_value operands[4] = {first->operands[TG_X], tg_cat(b, weights, g->count, 2),
                            has_bias ? tg_cat(b, biases, g->count, 0) : NULL};
    tg_shape shape = first->shape;
    shape.sizes[2] = operands[TG_W]->shape.sizes[2];
    return tg_node_new(b, TG_MATMUL, TG_FLOAT32, &shape, operands, 4);
}

tg_value tg_activated(tg_builder *b, tg_value x, tg_function function)
{
    if (function.op == TG_NONE)
        return x;
    tg_value y = tg_node_new(b, TG_POINTWISE, x->dtype, &x->shape, &x, 1);
    y->as.pointwise = function;
    return y;
}

static tg_value columns_for(tg_builder *b, group *g, tg_value member)
{
    g->merged = g->merged ? g->merged : side_by_side(b, g);
    tg_expr start = tg_fixed(b, 0);
    for (size_t i = 0; g->members[i] != member; i++)
        start = tg_expr_add(b->s, start, g->members[i]->shape.sizes[2]);
    return tg_activated(b, tg_narrow(b, g->merged, 2, start, member->shape.sizes[2]),
                        member->as.layer.activation);
}

typedef struct {
    group **groups;
    tg_map *notes;
    tg_value activation; /* the last that has left its matmul */
} merging;

static tg_value merge(tg_builder *b, tg_value node, void *context)
{
    merging *m = context;
    if (tg_is_view(node) && node->operands[0] == m->activation && tg_is_invertible(b, node))
        return m->activation =
                   tg_activated(b, tg_viewed_operand(b, node, 0), m->activation->as.pointwise);
    group *g = m->groups[node->id];
    if (!g || !is_to_merge(m->notes, g))
        return NULL;
    tg_value y = columns_for(b, g, node);
    m->activation = y->primitive == TG_POINTWISE ? y : m->activation;
    return y;
}

/* So that the first of a group finds the weights of the last. */
static void put_constants_first(tg_graph *graph)
{
    tg_values nodes = {0};
    for (int turn = 0; turn < 2; turn++)
        TG_EACH(node, graph->nodes)
            if ((*node)->is_constant != turn)
                TG_PUSH(graph->arena, nodes, *node);
    graph->nodes = nodes;
    tg_graph_prune(graph);
}

bool tg_merge_projections(tg_builder *b, tg_map *notes)
{
    put_constants_first(b->graph);
    return tg_rewrite(b, merge, &(merging){find_groups(b), notes});
}

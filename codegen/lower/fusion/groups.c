/* Decides which pointwise ops and gathers share a loop, and which loops are run by the reduction,
 * concatenation or paste that takes their result. */
#include "codegen/lower/lowering.h"

enum { MOST_OPS = 32 };

typedef struct {
    int ops, arrays; /* the second without the leader's result */
} load;

static bool has_room(load host, load more)
{
    return host.ops + more.ops <= MOST_OPS && host.arrays + more.arrays < TG_LOOP_OPERANDS;
}

static int array_operands(tg_value node)
{
    int count = node->primitive == TG_GATHER;
    for (size_t i = 0; i < node->operand_count && node->primitive != TG_GATHER; i++)
        count += !tg_is_number(node->operands[i]);
    return count;
}

/* Until `x` is reached, its entry holds the loop of its users so far, or `x` if there is no one. */
static void note_user(tg_value *leaders, tg_value x, tg_value leader)
{
    if (x)
        leaders[x->id] = leader && (!leaders[x->id] || leaders[x->id] == leader) ? leader : x;
}

static bool is_sink_for(tg_value node, tg_value x, size_t operand)
{
    if (node->primitive == TG_REDUCE)
        return tg_has_vector_form(node->as.reduce.kind, x->dtype, node->as.reduce.scans);
    return node->primitive == TG_CAT || (node->primitive == TG_PASTE && operand == 1);
}

static void find_sinks(tg_lowering *l)
{
    l->sinks = TG_NEW(l->arena, tg_value, l->graph->nodes.count);
    TG_EACH(node, l->graph->nodes) {
        for (size_t i = 0; i < (*node)->operand_count; i++) {
            tg_value x = (*node)->operands[i];
            if (!x)
                continue;
            const bool is_nested = x->primitive == TG_CAT && (*node)->primitive == TG_CAT;
            if (is_sink_for(*node, x, i) && (l->loop_leaders[x->id] || is_nested) && x->uses == 1 &&
                x->stretch == (*node)->stretch)
                l->sinks[x->id] = *node;
        }
    }
}

/* The first step that reads a value. Only one that is a loop, and the only one at that time, can
 * also compute it. */
typedef struct {
    size_t time;
    tg_value loop;
} first_read;

static void note_read(first_read *first, size_t time, tg_value loop)
{
    if (!first->time || time < first->time)
        *first = (first_read){time, loop};
    else if (time == first->time && loop != first->loop)
        first->loop = NULL;
}

/* A loop whose result has several users joins the first of them, which then writes that result too.
 */
static void find_side_results(tg_lowering *l, load *loads)
{
    const tg_graph *graph = l->graph;
    tg_value *leaders = l->loop_leaders;
    first_read *reads = TG_NEW(l->arena, first_read, graph->nodes.count);
    l->is_side_result = TG_NEW(l->arena, bool, graph->nodes.count);
    for (size_t id = graph->nodes.count; id--;) {
        tg_value node = graph->nodes.items[id], host = reads[id].loop;
        if (leaders[id] == node && node->primitive == TG_POINTWISE && host && !l->sinks[host->id] &&
            host->stretch == node->stretch && has_room(loads[host->id], loads[id])) {
            loads[host->id].ops += loads[id].ops;
            loads[host->id].arrays += loads[id].arrays;
            l->is_side_result[id] = true;
            leaders[id] = host;
        } else if (leaders[id]) {
            leaders[id] = leaders[leaders[id]->id];
        }
        for (size_t i = 0; i < node->operand_count; i++)
            if (node->operands[i])
                note_read(&reads[node->operands[i]->id], leaders[id] ? leaders[id]->id : id,
                          node->primitive == TG_POINTWISE ? leaders[id] : NULL);
    }
}

/* A node joins the loop of its users if they are all in one, there is room in it, and no region
 * begins or ends between them. */
void tg_group_pointwise(tg_lowering *l)
{
    const tg_graph *graph = l->graph;
    tg_value *leaders = l->loop_leaders = TG_NEW(l->arena, tg_value, graph->nodes.count);
    load *loads = TG_NEW(l->arena, load, graph->nodes.count);
    tg_values ends = tg_graph_ends(graph);
    TG_EACH(end, ends)
        note_user(leaders, *end, NULL);
    for (size_t id = graph->nodes.count; id--;) {
        tg_value node = graph->nodes.items[id], leader = NULL;
        if (node->primitive == TG_POINTWISE || node->primitive == TG_GATHER) {
            const bool fits = has_room(loads[leaders[id]->id], (load){1, array_operands(node) - 1});
            leader = fits && leaders[id]->stretch == node->stretch ? leaders[id] : node;
            loads[leader->id].ops++;
            loads[leader->id].arrays += array_operands(node) - (leader != node);
        }
        leaders[id] = leader;
        for (size_t i = 0; i < node->operand_count; i++)
            note_user(leaders, node->operands[i], node->primitive == TG_GATHER ? NULL : leader);
    }
    find_sinks(l);
    find_side_results(l, loads);
}

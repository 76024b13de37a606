/* Keeps the keys and values of attention in float16, which halves what each token reads. A cache is
 * a state that begins as zeros, is only added to or written over, and that only attention reads. */
#include "codegen/quantise/quantiser.h"
#include "export/graph/invariants.h"

typedef struct {
    bool *is_cache, *is_attended; /* by state */
    bool has_changed;
    int64_t *holders; /* by id: 1 more than the cache whose elements it holds, or 0 */
} caches;

static int64_t holder_of(const caches *c, tg_value x)
{
    return x ? c->holders[x->id] : 0;
}

static void rule_out(caches *c, int64_t holder)
{
    c->has_changed |= holder && c->is_cache[holder - 1];
    if (holder)
        c->is_cache[holder - 1] = false;
}

/* For a value that has the elements of both. */
static int64_t joined(caches *c, int64_t first, int64_t second)
{
    if (first && second && first != second)
        rule_out(c, first), rule_out(c, second);
    return first ? first : second;
}

static bool ends_branch(tg_value node)
{
    return node->primitive == TG_ELSE || (node->primitive == TG_END && node->as.partner);
}

static bool passes_on(tg_value node, size_t operand)
{
    return tg_is_view(node) || node->primitive == TG_CAT ||
           (node->primitive == TG_PASTE && operand == 0 && !node->as.paste.combines);
}

static void follow_attention(caches *c, tg_value node)
{
    const int64_t keys = holder_of(c, node->operands[TG_KEYS]),
                  values = holder_of(c, node->operands[TG_VALUES]);
    if (keys && values)
        c->is_attended[keys - 1] = c->is_attended[values - 1] = true;
    else
        rule_out(c, keys), rule_out(c, values);
}

static int64_t follow(caches *c, tg_value node)
{
    if (node->primitive == TG_STATE)
        return c->is_cache[node->as.index] ? node->as.index + 1 : 0;
    if (node->primitive == TG_RESULT && ends_branch(node->operands[0])) {
        tg_value end = node->operands[0];
        return joined(c, holder_of(c, end->operands[node->as.result.index]),
                      holder_of(c, end->as.partner->operands[node->as.result.index]));
    }
    const bool attends = node->primitive == TG_ATTENTION;
    if (attends)
        follow_attention(c, node);
    int64_t holder = 0;
    for (size_t i = 0; i < node->operand_count && !ends_branch(node); i++) {
        if (passes_on(node, i))
            holder = joined(c, holder, holder_of(c, node->operands[i]));
        else if (!attends || (i != TG_KEYS && i != TG_VALUES))
            rule_out(c, holder_of(c, node->operands[i]));
    }
    return holder;
}

static void follow_entry(caches *c, const tg_graph *graph)
{
    c->holders = TG_NEW(graph->arena, int64_t, graph->nodes.count);
    TG_EACH(node, graph->nodes)
        c->holders[(*node)->id] = follow(c, *node);
    TG_EACH(output, graph->outputs)
        rule_out(c, holder_of(c, output->value));
    TG_EACH(input, graph->inputs)
        rule_out(c, holder_of(c, input->update));
    for (size_t i = 0; i < graph->states.count; i++)
        joined(c, (int64_t)i + 1, holder_of(c, graph->states.items[i].update));
}

static void narrow(tg_builder *b, tg_value *x)
{
    if (*x && (*x)->dtype != TG_FLOAT16)
        *x = tg_conversion(b, *x, TG_FLOAT16);
}

static tg_value halve(tg_builder *b, tg_value node, void *context)
{
    const caches *c = context;
    if (ends_branch(node)) {
        tg_value end = node->primitive == TG_END ? node : node->as.partner;
        for (size_t i = 0; i < node->operand_count; i++) {
            tg_value result = end->results.items[i];
            if (node != end && (holder_of(c, node->operands[i]) || holder_of(c, end->operands[i])))
                result->dtype = TG_FLOAT16;
            if (result->dtype == TG_FLOAT16)
                narrow(b, &node->operands[i]);
        }
    } else if (c->holders[node->id]) {
        node->dtype = TG_FLOAT16;
        for (size_t i = 0; i < node->operand_count; i++)
            if (node->primitive == TG_CAT || (node->primitive == TG_PASTE && i == 1))
                narrow(b, &node->operands[i]);
    }
    return NULL;
}

static void halve_entry(tg_builder *b, void *context)
{
    caches *c = context;
    follow_entry(c, b->graph);
    tg_rewrite(b, halve, c);
    for (size_t i = 0; i < b->graph->states.count; i++) {
        if (c->is_cache[i]) {
            narrow(b, &b->graph->states.items[i].update);
            b->graph->states.items[i].initial.size /= 2;
        }
    }
    tg_graph_prune(b->graph);
    tg_verify_graph(b, "halve-caches");
}

bool tg_halve_caches(tg_graph *graph, tg_error *error)
{
    const size_t count = graph->states.count;
    caches c = {TG_NEW(graph->arena, bool, count), .has_changed = true};
    for (size_t i = 0; i < count; i++)
        c.is_cache[i] = graph->states.items[i].value->dtype == TG_FLOAT32 &&
                        tg_is_all_zeros(graph->states.items[i].initial);
    while (c.has_changed) {
        c.has_changed = false;
        c.is_attended = TG_NEW(graph->arena, bool, count);
        TG_EACH_ENTRY(each, graph)
            follow_entry(&c, each);
        for (size_t i = 0; i < count; i++)
            rule_out(&c, c.is_attended[i] ? 0 : (int64_t)i + 1);
    }
    TG_EACH_ENTRY(each, graph)
        if (!tg_build(each, halve_entry, &c, error))
            return false;
    return true;
}

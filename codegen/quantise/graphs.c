/* The graphs that the quantiser makes, each from a copy of that in floats. */
#include "codegen/quantise/quantiser.h"
#include "export/graph/entries.h"
#include "export/graph/invariants.h"
#include "export/ops/op.h"

typedef struct {
    tg_quantiser *q;
    const tg_surveyed_entry *entry;
    tg_rule *rule;
    bool *gives_bytes; /* by id, as is the next */
    tg_value *encoded; /* of floats */
} rewriting;

static const tg_use *use_at(const rewriting *r, tg_value node)
{
    const tg_use *use = r->entry->uses[node->id];
    return use && use->matrix->format != TG_FP32 ? use : NULL;
}

/* NULL if it has none. */
static const tg_coding *coding_at(const rewriting *r, tg_value x)
{
    const tg_ranges *ranges = x ? tg_joint_ranges(r->entry->ranges[x->id]) : NULL;
    return ranges && ranges->coding.steps ? &ranges->coding : NULL;
}

static bool takes_bytes(const rewriting *r, tg_value node)
{
    return tg_is_max_pool(node) ? r->gives_bytes[node->id]
                                : node->primitive == TG_CONV && use_at(r, node);
}

/* A result is bytes if all that use it take those. */
static void find_bytes(rewriting *r)
{
    const tg_graph *graph = r->entry->graph;
    TG_EACH(at, graph->nodes) {
        tg_value node = *at,
                 residual = node->primitive == TG_CONV ? node->operands[TG_RESIDUAL] : NULL;
        r->gives_bytes[node->id] =
            coding_at(r, node) &&
            (tg_is_max_pool(node) || (takes_bytes(r, node) && tg_may_give_bytes(node) &&
                                      (!residual || coding_at(r, residual))));
    }
    tg_values ends = tg_graph_ends(graph);
    TG_EACH(end, ends)
        r->gives_bytes[(*end)->id] = false;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        TG_EACH(at, graph->nodes) {
            tg_value node = *at;
            for (size_t i = 0; i < node->operand_count && !takes_bytes(r, node); i++) {
                if (node->operands[i] && r->gives_bytes[node->operands[i]->id])
                    r->gives_bytes[node->operands[i]->id] = false, has_changed = true;
            }
            tg_value pooled = tg_is_max_pool(node) ? node->operands[TG_X] : NULL;
            if (pooled && r->gives_bytes[node->id] && !r->gives_bytes[pooled->id])
                r->gives_bytes[node->id] = false, has_changed = true;
        }
    }
}

static tg_value encode(tg_builder *b, tg_value x, const tg_coding *coding)
{
    tg_value sum = tg_reduce_axes(b, TG_SUM, x, (1U << tg_rank(x)) - 1);
    tg_insist(b, tg_equal(b, sum, sum),
              "the input of an int8 convolution has a NaN, which no byte stands for");
    float *factors = TG_NEW(b->arena, float, coding->channels);
    for (int64_t i = 0; i < coding->channels; i++)
        factors[i] = 1 / coding->steps[i];
    const tg_shape *shape = TG_SHAPE(tg_fixed(b, coding->channels));
    x = tg_add(b, tg_mul(b, x, tg_constant(b, TG_FLOAT32, shape, factors)),
               tg_constant(b, TG_FLOAT32, shape, coding->zeros));
    return tg_conversion(b, tg_unary_op(b, TG_ROUND, tg_clamp(b, x, 0, UINT8_MAX)), TG_UINT8);
}

/* An operand of `node`, in bytes. */
static tg_value bytes_of(tg_builder *b, const rewriting *r, tg_value node, int which)
{
    tg_value x = node->operands[which], original = r->entry->uses[node->id]->node->operands[which];
    if (x->dtype == TG_UINT8)
        return x;
    tg_value *known = &r->encoded[original->id];
    if (!*known || (*known)->stretch != node->stretch)
        *known = encode(b, x, coding_at(r, original));
    (*known)->stretch = node->stretch;
    return *known;
}

static tg_value in_integers(tg_builder *b, const rewriting *r, tg_value node, const tg_use *use)
{
    const tg_matrix *m = use->matrix;
    tg_lookup lookup;
    if (tg_is_lookup(b->s, use->node, &lookup))
        return tg_look_up_in_packed(b, node, &lookup, tg_stored_constant(b, m->stored), m->format);
    tg_integer_layer layer = {m->input ? bytes_of(b, r, node, TG_X) : node->operands[TG_X],
                              m->stored,
                              m->format,
                              {node->operands[TG_RESIDUAL]},
                              r->gives_bytes[node->id] ? coding_at(r, node) : NULL,
                              0,
                              UINT8_MAX};
    if (layer.residual.value && (layer.result || layer.residual.value->dtype == TG_UINT8))
        layer.residual = (tg_coded){bytes_of(b, r, node, TG_RESIDUAL),
                                    coding_at(r, use->node->operands[TG_RESIDUAL])};
    return tg_layer_in_integers(b, node, &layer);
}

/* `second` may be NULL. */
static void show(tg_builder *b, const rewriting *r, const char *op, tg_value node, tg_value first,
                 tg_value second)
{
    const tg_arg args[] = {
        {.kind = TG_ARG_TENSOR, .value = tg_int(b, (int64_t)r->q->watched.count)},
        {.kind = TG_ARG_TENSOR, .value = first},
        {.kind = second ? TG_ARG_TENSOR : TG_ARG_NONE, .value = second}};
    TG_PUSH(b->arena, r->q->watched, r->entry->uses[node->id]);
    tg_invoke(b, (tg_callee){TG_FROM_HOST, op}, args, TG_COUNT(args));
}

static tg_value observe(tg_builder *b, tg_value node, void *context)
{
    const tg_use *use = use_at(context, node);
    if (use && tg_is_layer(node))
        show(b, context, TG_OBSERVER, node, node->operands[TG_X],
             use->residual ? node->operands[TG_RESIDUAL] : NULL);
    return NULL;
}

static tg_value compare(tg_builder *b, tg_value node, void *context)
{
    const tg_use *use = use_at(context, node);
    if (!use)
        return NULL;
    tg_value exact = tg_node_new(b, node->primitive, node->dtype, &node->shape, node->operands,
                                 node->operand_count);
    exact->as = node->as;
    show(b, context, TG_COMPARER, node, tg_widened(b, exact),
         tg_widened(b, in_integers(b, context, node, use)));
    return exact;
}

static tg_value quantise(tg_builder *b, tg_value node, void *context)
{
    const rewriting *r = context;
    const tg_use *use = use_at(r, node);
    if (tg_is_max_pool(node) && r->gives_bytes[node->id])
        node->dtype = TG_UINT8;
    return use ? in_integers(b, r, node, use) : NULL;
}

static void rewrite_entry(tg_builder *b, void *context)
{
    rewriting *r = context;
    r->gives_bytes = TG_NEW(b->arena, bool, b->graph->nodes.count);
    r->encoded = TG_NEW(b->arena, tg_value, b->graph->nodes.count);
    if (r->rule == quantise)
        find_bytes(r);
    tg_rewrite(b, r->rule, r);
    tg_verify_graph(b, "quantise");
}

static tg_graph *rewritten(tg_quantiser *q, tg_rule *rule, tg_error *error)
{
    tg_graph *graph = tg_graph_copy(q->entries.items->graph);
    rewriting r = {q, q->entries.items, rule};
    for (tg_graph *each = graph; each; each = each->next, r.entry++)
        if (!tg_build(each, rewrite_entry, &r, error))
            return NULL;
    return graph;
}

tg_graph *tg_observing_graph(tg_quantiser *q, tg_error *error)
{
    return rewritten(q, observe, error);
}

tg_graph *tg_comparing_graph(tg_quantiser *q, tg_error *error)
{
    TG_EACH(m, q->matrices)
        (*m)->error.differences = (*m)->error.results = 0;
    return rewritten(q, compare, error);
}

tg_graph *tg_quantised_graph(tg_quantiser *q, tg_error *error)
{
    tg_graph *graph = rewritten(q, quantise, error);
    return graph && tg_halve_caches(graph, error) ? graph : NULL;
}

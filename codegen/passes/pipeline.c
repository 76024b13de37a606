/* The pipeline, and the sweep that every pass is made of. */
#include "codegen/passes/passes.h"
#include "support/log.h"

/* A constant of more elements than this, made from much smaller ones, is cheaper to compute on each
 * call than to ship: think of a causal mask. */
enum { LARGE_CONSTANT = 1 << 22 };

static int64_t stored_count(tg_shapes *s, tg_value x)
{
    while (tg_is_view(x))
        x = x->operands[0];
    return tg_shape_count(s, &x->shape)->value;
}

static bool has_static_attributes(tg_value node)
{
    if (node->primitive == TG_SCALAR || node->primitive == TG_ATTENTION)
        return tg_expr_is_number(node->primitive == TG_SCALAR ? node->as.scalar
                                                              : node->as.attention.scale);
    if (node->primitive == TG_RESIZE)
        return tg_expr_is_number(node->as.resize.factors[0]) &&
               tg_expr_is_number(node->as.resize.factors[1]);
    bool is_static = true;
    if (node->primitive == TG_VIEW || node->primitive == TG_PASTE) {
        const tg_view *view = &node->as.view;
        for (int axis = 0; axis < view->shape.rank; axis++)
            is_static &=
                tg_expr_is_int(view->step[axis]) && tg_expr_is_int(view->shape.sizes[axis]);
        for (int axis = 0; axis < TG_MAX_RANK && view->start[axis]; axis++)
            is_static &= tg_expr_is_int(view->start[axis]);
    } else if (node->primitive == TG_CONV ||
               (node->primitive == TG_POOL && !node->as.layer.adaptive)) {
        const tg_sliding *w = &node->as.layer.sliding;
        for (int axis = 0; axis < 3; axis++)
            is_static &= tg_shape_is_static(
                TG_SHAPE(w->kernel[axis], w->stride[axis], w->dilation[axis], w->padding[axis]));
    }
    return is_static;
}

static bool is_constant(tg_shapes *s, tg_value node)
{
    if (node->primitive == TG_INPUT || node->primitive == TG_STATE || tg_has_effect(node) ||
        !tg_shape_is_static(&node->shape) || !has_static_attributes(node))
        return false;
    double sources = 0;
    for (size_t i = 0; i < node->operand_count; i++) {
        if (node->operands[i] && !node->operands[i]->is_constant)
            return false;
        sources += node->operands[i] ? (double)stored_count(s, node->operands[i]) : 0;
    }
    if (tg_is_view(node) || node->primitive == TG_CONSTANT || node->primitive == TG_PACK)
        return true;
    return (double)stored_count(s, node) <= LARGE_CONSTANT + 2 * sources;
}

bool tg_rewrite(tg_builder *b, tg_rule *rule, void *context)
{
    tg_values old = b->graph->nodes, *nodes = &b->graph->nodes;
    *nodes = (tg_values){0};
    bool changed = false;
    tg_moment start = tg_now(b->s);
    TG_EACH(at, old) {
        tg_value node = *at;
        for (size_t i = 0; i < node->operand_count; i++)
            if (node->operands[i] && node->operands[i]->replacement)
                node->operands[i] = node->operands[i]->replacement;
        node->is_constant = is_constant(b->s, node);
        size_t first_new = nodes->count;
        b->origin = node->origin;
        node->replacement = rule(b, node, context);
        for (size_t i = first_new; i < nodes->count; i++) {
            nodes->items[i]->is_constant = is_constant(b->s, nodes->items[i]);
            nodes->items[i]->stretch = node->stretch;
        }
        tg_graph_pass(b->graph, node);
        if (node->replacement)
            node->replacement->uses += node->uses;
        else
            TG_PUSH(b->arena, *nodes, node);
        changed |= node->replacement != NULL;
    }
    b->origin = NULL;
    tg_forget_since(b->s, start);
    tg_graph_prune(b->graph);
    return changed;
}

static void reject_missing(tg_builder *b, void *context)
{
    (void)context;
    TG_EACH(node, b->graph->nodes) {
        b->origin = (*node)->origin;
        if ((*node)->primitive == TG_MISSING)
            tg_reject(b, TG_UNSUPPORTED, "cannot compute %s", (*node)->as.missing);
    }
    b->origin = NULL;
}

bool tg_check_computable(tg_graph *graph, tg_error *error)
{
    return tg_build(graph, reject_missing, NULL, error);
}

static bool run_pass(tg_builder *b, const char *name, bool (*pass)(tg_builder *))
{
    double start = tg_seconds();
    bool changed = pass(b);
    tg_log_phase(name, &start);
    if (changed)
        tg_log("graph", "after %s\n%s", name, tg_graph_text(b->graph));
    return changed;
}

typedef struct {
    tg_precision precision;
    const tg_evaluator *evaluator;
} settings;

static void optimise(tg_builder *b, void *context)
{
    const settings *given = context;
    /* Each round feeds the next. Real models settle in three, and stopping early is harmless. */
    enum { MOST_ROUNDS = 8 };
    reject_missing(b, NULL);
    bool changed = true;
    for (int round = 0; round < MOST_ROUNDS && changed; round++) {
        changed = run_pass(b, "simplify", tg_simplify);
        changed |= run_pass(b, "merge-duplicates", tg_merge_duplicates);
        changed |= run_pass(b, "fuse-epilogues", tg_fuse_epilogues);
    }
    run_pass(b, "merge-projections", tg_merge_projections);
    tg_prepare_layers(b, given->precision);
    run_pass(b, "merge-duplicates", tg_merge_duplicates);
    double start = tg_seconds();
    tg_fold_constants(b, given->evaluator);
    tg_log_phase("fold-constants", &start);
    tg_log("graph", "after fold-constants\n%s", tg_graph_text(b->graph));
}

static void prepare(tg_builder *b, void *context)
{
    reject_missing(b, context);
    tg_prepare_layers(b, TG_FP32);
}

bool tg_prepare_plainly(tg_graph *graph, tg_error *error)
{
    return tg_build(graph, prepare, NULL, error);
}

bool tg_optimise(tg_graph *graph, tg_precision precision, const tg_evaluator *evaluator,
                 tg_error *error)
{
    return tg_build(graph, optimise, &(settings){precision, evaluator}, error);
}

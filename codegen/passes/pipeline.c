/* The passes, in order. */
#include "codegen/passes/passes.h"
#include "export/graph/invariants.h"
#include "support/log.h"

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

/* Logs and verifies what a pass has left, and returns `changed`. */
static bool after(tg_builder *b, const char *pass, double *start, bool changed)
{
    tg_log_phase(pass, start);
    if (changed)
        tg_log("graph", "after %s\n%s", pass, tg_graph_text(b->graph));
    tg_verify_graph(b, pass);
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
    double start = tg_seconds();
    after(b, "thin-products", &start, tg_rewrite_thin_products(b));
    after(b, "find-activations", &start, tg_find_activations(b));
    tg_fold_factors(b, given->evaluator);
    after(b, "fold-factors", &start, false);
    bool changed = true;
    for (int round = 0; round < MOST_ROUNDS && changed; round++) {
        changed = after(b, "simplify", &start, tg_simplify(b));
        changed |= after(b, "merge-duplicates", &start, tg_merge_duplicates(b));
        changed |= after(b, "fuse-epilogues", &start, tg_fuse_epilogues(b));
    }
    tg_mark_plain_sums(b);
    after(b, "merge-projections", &start, tg_merge_projections(b));
    after(b, "prepare-layers", &start, tg_prepare_layers(b, given->precision));
    after(b, "merge-duplicates", &start, tg_merge_duplicates(b));
    tg_fold_constants(b, given->evaluator);
    after(b, "fold-constants", &start, true);
}

static void prepare(tg_builder *b, void *context)
{
    reject_missing(b, context);
    tg_prepare_layers(b, TG_FP32);
    tg_verify_graph(b, "prepare-layers");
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

/* The passes, in order. */
#include "codegen/passes/passes.h"
#include "codegen/quantise/imported.h"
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

static bool for_each_entry(tg_graph *graph, void (*body)(tg_builder *, void *), void *context,
                           tg_error *error)
{
    TG_EACH_ENTRY(each, graph)
        if (!tg_build(each, body, context, error))
            return false;
    return true;
}

bool tg_check_computable(tg_graph *graph, tg_error *error)
{
    return for_each_entry(graph, reject_missing, NULL, error);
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
    tg_map uses, projections, tables; /* notes on all the entry points */
    bool is_quantised;                /* as it came */
} settings;

static void survey(tg_builder *b, void *context)
{
    reject_missing(b, NULL);
    settings *given = context;
    double start = tg_seconds();
    after(b, "lower-to-pairs", &start, tg_lower_to_pairs(b));
    tg_note_uses(b, &given->uses);
    given->is_quantised |= tg_has_byte_weights(b->graph);
}

static void simplify(tg_builder *b, void *context)
{
    settings *given = context;
    /* Each round feeds the next. Real models settle in three, and stopping early is harmless. */
    enum { MOST_ROUNDS = 8 };
    double start = tg_seconds();
    after(b, "thin-products", &start, tg_rewrite_thin_products(b));
    after(b, "find-activations", &start, tg_find_activations(b));
    after(b, "find-norms", &start, tg_find_norms(b));
    tg_fold_factors(b, given->evaluator);
    after(b, "fold-factors", &start, false);
    bool changed = true;
    for (int round = 0; round < MOST_ROUNDS && changed; round++) {
        changed = after(b, "simplify", &start, tg_simplify(b));
        changed |= after(b, "merge-duplicates", &start, tg_merge_duplicates(b));
        changed |= after(b, "fuse-epilogues", &start, tg_fuse_epilogues(b, &given->uses));
        changed |= after(b, "simplify-attention", &start, tg_simplify_attention(b));
        changed |= after(b, "select-rows-first", &start, tg_select_rows_first(b));
    }
    if (after(b, "skip-padding", &start, tg_skip_padding(b))) {
        after(b, "simplify", &start, tg_simplify(b));
        after(b, "merge-duplicates", &start, tg_merge_duplicates(b));
    }
    tg_mark_plain_sums(b);
    tg_note_projections(b, &given->projections);
}

static void pack_weights(tg_builder *b, void *context)
{
    settings *given = context;
    double start = tg_seconds();
    after(b, "merge-projections", &start, tg_merge_projections(b, &given->projections));
    after(b, "prepare-layers", &start, tg_prepare_layers(b, given->precision));
    after(b, "merge-duplicates", &start, tg_merge_duplicates(b));
    if (!tg_is_quantised(given->precision))
        tg_note_packed_tables(b, &given->tables);
    tg_fold_constants(b, given->evaluator);
    after(b, "fold-constants", &start, true);
    if (given->is_quantised && after(b, "restore-integers", &start, tg_restore_integers(b))) {
        after(b, "simplify", &start, tg_simplify(b));
        after(b, "merge-duplicates", &start, tg_merge_duplicates(b));
    }
}

static void share_tables(tg_builder *b, void *context)
{
    double start = tg_seconds();
    after(b, "gather-from-packed", &start,
          tg_gather_from_packed(b, &((settings *)context)->tables));
}

static void prepare(tg_builder *b, void *context)
{
    reject_missing(b, context);
    tg_lower_to_pairs(b);
    tg_prepare_layers(b, TG_AT_FP32);
    tg_verify_graph(b, "prepare-layers");
}

bool tg_prepare_plainly(tg_graph *graph, tg_error *error)
{
    return for_each_entry(graph, prepare, NULL, error);
}

bool tg_optimise(tg_graph *graph, tg_precision precision, const tg_evaluator *evaluator,
                 tg_error *error)
{
    settings given = {precision, evaluator, {graph->arena}, {graph->arena}, {graph->arena}};
    return for_each_entry(graph, survey, &given, error) &&
           for_each_entry(graph, simplify, &given, error) &&
           for_each_entry(graph, pack_weights, &given, error) &&
           for_each_entry(graph, share_tables, &given, error);
}

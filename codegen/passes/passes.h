/* The passes between import and emission. Each is a rule that is tried on every node. */
#ifndef TG_CODEGEN_PASSES_PASSES_H
#define TG_CODEGEN_PASSES_PASSES_H

#include "codegen/codegen.h"
#include "codegen/layers.h"
#include "codegen/lower/layout.h"
#include "export/graph/compute.h"

/* Gives a value to stand for `node`, or NULL. The operands have been rewritten already. */
typedef tg_value tg_rule(tg_builder *b, tg_value node, void *context);

/* One sweep over the graph, which is left pruned. True if anything changed. */
bool tg_rewrite(tg_builder *b, tg_rule *rule, void *context);

/* Each of these is true if it changed anything. */
bool tg_lower_to_pairs(tg_builder *b);
bool tg_simplify(tg_builder *b);
bool tg_rewrite_thin_products(tg_builder *b);
bool tg_find_activations(tg_builder *b);
bool tg_find_norms(tg_builder *b);
bool tg_merge_duplicates(tg_builder *b);
bool tg_simplify_attention(tg_builder *b);
bool tg_select_rows_first(tg_builder *b);
bool tg_skip_padding(tg_builder *b);
/* Only large layers with constant weights go below TG_FP32. Those that are to be quantised stay
 * there. */
bool tg_prepare_layers(tg_builder *b, tg_precision precision);

/* So that each weight is stored once, these come in pairs. The first of a pair looks at all entry
 * points before the second changes any, and `notes` goes from one to the other. */
void tg_note_uses(tg_builder *b, tg_map *uses);
bool tg_fuse_epilogues(tg_builder *b, tg_map *notes);
void tg_note_projections(tg_builder *b, tg_map *notes);
bool tg_merge_projections(tg_builder *b, tg_map *notes);
/* Constants are folded between these. */
void tg_note_packed_tables(tg_builder *b, tg_map *notes);
bool tg_gather_from_packed(tg_builder *b, tg_map *notes);

void tg_mark_plain_sums(tg_builder *b);
void tg_fold_constants(tg_builder *b, const tg_evaluator *evaluator);
/* Only the short vectors that something is multiplied by, for tg_fuse_epilogues to look at. */
void tg_fold_factors(tg_builder *b, const tg_evaluator *evaluator);

/* The bools of which an attention's mask is made, with its shape; or NULL. So may `mask` be. */
tg_value tg_seen_keys(tg_builder *b, tg_value mask);
/* Changes the operands of an attention so that it gives zeros, at no cost, wherever
 * is_seeing[batch, heads, queries, 1] is false. */
void tg_blind_queries(tg_builder *b, tg_value *operands, tg_value is_seeing);

/* A gather of rows from a constant. */
typedef struct {
    tg_value table;
    int64_t rows, width;
    int axis; /* of the result, along which a row lies */
} tg_lookup;
bool tg_is_lookup(tg_shapes *s, tg_value node, tg_lookup *out);
/* What `node` gives, from a matrix whose columns are the table's rows. */
tg_value tg_look_up_in_packed(tg_builder *b, tg_value node, const tg_lookup *lookup,
                              tg_value packed, tg_weight_format format);

/* Applies what a layer has as its activation. */
tg_value tg_activated(tg_builder *b, tg_value x, tg_function function);

/* The one axis of `from` that `to` has cut in two, or -1. */
int tg_axis_split(const tg_shape *from, const tg_shape *to);
/* Whether `axis` of a view of `x`, and no other, is all of an axis of `x`. */
bool tg_shows_whole_axis(const tg_view *view, int axis, tg_value x);
/* If `x` varies only along its last axis: the values along that, and what they are taken from. */
tg_value tg_per_channel(tg_builder *b, tg_value x, tg_value *out_source);
/* Of the op that `x` is a view of, seen through the same views. */
tg_value tg_viewed_operand(tg_builder *b, tg_value x, size_t which);
/* The view of `source` that has this layout, where `source` is dense. */
tg_value tg_view_as_laid_out(tg_builder *b, tg_value source, const tg_layout *layout);

#endif

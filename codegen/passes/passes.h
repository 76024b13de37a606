/* The passes between import and emission. Each is a rule that is tried on every node. */
#ifndef TG_CODEGEN_PASSES_PASSES_H
#define TG_CODEGEN_PASSES_PASSES_H

#include "codegen/codegen.h"
#include "codegen/lower/layout.h"
#include "export/graph/compute.h"

/* Gives a value to stand for `node`, or NULL. The operands have been rewritten already. */
typedef tg_value tg_rule(tg_builder *b, tg_value node, void *context);

/* One sweep over the graph, which is left pruned. True if anything changed. */
bool tg_rewrite(tg_builder *b, tg_rule *rule, void *context);

/* Each of these is true if it changed anything. */
bool tg_simplify(tg_builder *b);
bool tg_merge_duplicates(tg_builder *b);
bool tg_fuse_epilogues(tg_builder *b);
bool tg_merge_projections(tg_builder *b);

/* Only large layers with constant weights go below TG_FP32. */
void tg_prepare_layers(tg_builder *b, tg_precision precision);

void tg_fold_constants(tg_builder *b, const tg_evaluator *evaluator);

/* The view of `source` that has this layout, where `source` is dense. */
tg_value tg_view_as_laid_out(tg_builder *b, tg_value source, const tg_layout *layout);

/* Whether the kernels have a vector routine of one operand for `op`. */
bool tg_has_unary_routine(tg_pointwise op);

static inline bool tg_is_layer(tg_value node)
{
    return node->primitive == TG_MATMUL || node->primitive == TG_CONV;
}

/* One filter for each channel, which has a kernel and a weight layout of its own. */
static inline bool tg_is_depthwise(tg_value node)
{
    int64_t groups = node->as.layer.groups;
    return node->primitive == TG_CONV && groups > 1 && tg_expr_is(node->shape.sizes[4], groups) &&
           tg_expr_is(node->operands[TG_X]->shape.sizes[4], groups);
}

/* Of a convolution or a pool. */
static inline int64_t tg_groups_of(tg_value node)
{
    return node->primitive == TG_CONV ? node->as.layer.groups : 1;
}

/* The rows of a matmul's result, or the pixels of a convolution's. */
static inline tg_expr tg_rows_of(tg_shapes *s, tg_value node)
{
    return tg_shape_product(s, &node->shape, 0, tg_rank(node) - 1);
}

#endif

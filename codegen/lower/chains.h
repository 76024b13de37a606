/* Runs of layers that are lowered as one tg_chain. */
#ifndef TG_CODEGEN_LOWER_CHAINS_H
#define TG_CODEGEN_LOWER_CHAINS_H

#include "codegen/codegen.h"

typedef struct {
    int count;
    tg_value nodes[TG_CHAIN_STAGES];
} tg_stages;

/* By id: whether a node's result stays within a chain. */
const bool *tg_find_inner_stages(const tg_graph *graph);
/* `last` is a layer or a pool. One that ends no chain is its own only stage. */
tg_stages tg_stages_up_to(const bool *is_inner, tg_value last);
tg_stage_kind tg_stage_kind_of(tg_value node);

#endif

/* What every graph must satisfy. A fault is a bug of ours, and this finds the pass that has it. */
#ifndef TG_EXPORT_GRAPH_INVARIANTS_H
#define TG_EXPORT_GRAPH_INVARIANTS_H

#include "export/graph/builder.h"

/* The first thing that is wrong with a pruned graph, or NULL. It changes nothing, and asks the
 * prover nothing. */
const char *tg_graph_fault(const tg_graph *graph);

/* Ends the build at a fault, in a sanitizer build or if TG_VERIFY_GRAPHS is set, as in all tests.
 */
void tg_verify_graph(tg_builder *b, const char *after);

#endif

/* The graphs of a model's entry points. */
#ifndef TG_EXPORT_GRAPH_ENTRIES_H
#define TG_EXPORT_GRAPH_ENTRIES_H

#include "export/graph/graph.h"
#include "support/error.h"

/* Fails unless they have the same states. */
bool tg_link_entries(tg_graph *graph, tg_graph *next, tg_error *error);
/* Of all the entry points, with nodes of their own under the same ids. */
tg_graph *tg_graph_copy(const tg_graph *graph);
/* `text`, after the entry point's name if it has one. */
const char *tg_in_entry(const tg_graph *graph, const char *text);

#endif

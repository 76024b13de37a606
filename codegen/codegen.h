/* From a graph to C, its weights, and what describes them. */
#ifndef TG_CODEGEN_CODEGEN_H
#define TG_CODEGEN_CODEGEN_H

#include <jansson.h>

#include "export/graph.h"
#include "support/error.h"

typedef struct {
    const char *source;        /* defines tg_model_program, over runtime/program.h and scalar.h */
    TG_LIST(tg_bytes) weights; /* in pieces, to be laid end to end at a multiple of 64 */
    size_t weight_bytes;
    unsigned uses; /* all that its callees use, such as TG_USES_PNG */
} tg_code;

/* Compiles and runs a program that has no inputs, and copies output i to results[i]. */
typedef struct {
    bool (*run)(void *context, const char *source, const void *weights, const tg_bytes *results,
                tg_error *error);
    void *context;
} tg_evaluator;

/* Fails if the graph uses a result that cannot be computed. */
bool tg_check_computable(tg_graph *graph, tg_error *error);
bool tg_optimise(tg_graph *graph, const tg_evaluator *evaluator, tg_error *error);
/* Instead of that: only what emission cannot do without. */
bool tg_prepare_plainly(tg_graph *graph, tg_error *error);
/* After either. */
bool tg_emit(tg_graph *graph, tg_code *out, tg_error *error);

/* The inputs, outputs, dimensions and guards, which is most of the manifest. */
json_t *tg_describe(const tg_graph *graph);
/* The JSON that tg_manifest returns. */
const char *tg_manifest_text(const tg_graph *graph, const char *backend, size_t weight_bytes);

/* A model's header: `abi`, then the indices of the inputs and outputs, prefixed by `name`. */
const char *tg_header_text(const tg_graph *graph, const char *name, const char *abi);
/* How each such header begins. */
#define TG_HEADER_MARK "/* Written by tgexport"

#endif

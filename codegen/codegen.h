/* From a graph to C, its weights, and what describes them. A graph stands for all its model's entry
 * points, but in tg_list_choices. */
#ifndef TG_CODEGEN_CODEGEN_H
#define TG_CODEGEN_CODEGEN_H

#include <jansson.h>

#include "export/graph/graph.h"
#include "runtime/program.h"
#include "support/error.h"
#include "support/map.h"

typedef struct {
    const char *source; /* defines tg_model, over runtime/program.h and scalar.h */
    tg_pieces weights;  /* for an address that is a multiple of 64 */
    size_t weight_bytes;
    tg_map weight_offsets; /* so that each is there once */
    bool compares_weights; /* and not only their addresses */
    unsigned uses;         /* all that its callees use, such as TG_USES_PNG */
    TG_LIST(const struct tg_schedule *) schedules; /* of each entry point */
} tg_code;

/* Compiles and runs a program that has no inputs. It fills in the data of results[i], which is the
 * arena's, with output i. */
typedef struct {
    bool (*run)(void *context, const char *source, const void *weights, tg_bytes *results,
                tg_error *error);
    void *context;
} tg_evaluator;

/* A call that takes a method, at one set of sizes. */
typedef struct {
    tg_value node;
    int64_t rows;  /* of its result: the method is used from half to twice as many */
    tg_chain work; /* with no addresses; a single layer is its only stage, and a matmul a conv */
} tg_choice;

typedef TG_LIST(tg_choice) tg_choices;

const char *tg_precision_name(tg_precision precision);
/* False for NULL, or another name. */
bool tg_precision_named(const char *name, tg_precision *out);

/* If so, tg_optimise leaves the rest to codegen/quantise/quantise.h. */
static inline bool tg_is_quantised(tg_precision precision)
{
    return tg_is_in_integers(tg_format_at(precision));
}

/* Fails if the graph uses a result that cannot be computed. */
bool tg_check_computable(tg_graph *graph, tg_error *error);
bool tg_optimise(tg_graph *graph, tg_precision precision, const tg_evaluator *evaluator,
                 tg_error *error);
/* Instead of that: only what emission cannot do without. */
bool tg_prepare_plainly(tg_graph *graph, tg_error *error);
/* After either. Appends the choices there are when the symbols have `values`. */
void tg_list_choices(const tg_graph *graph, const int64_t *values, tg_choices *choices);
/* The work of each choice has the method for it. */
bool tg_emit(tg_graph *graph, tg_choices choices, tg_code *out, tg_error *error);
/* The same for folding: there are no guards, and constants stay where they are, at offsets from
 * `weights_base`. */
bool tg_emit_in_place(tg_graph *graph, const void *weights_base, tg_code *out, tg_error *error);

/* The inputs, outputs, dimensions and guards, which is most of the manifest. */
json_t *tg_describe(const tg_graph *graph);
/* The JSON that tg_manifest returns. `target` is NULL for sources, which build for any. */
json_t *tg_manifest_new(const tg_graph *graph, const char *backend, const char *target,
                        tg_precision precision, size_t weight_bytes);

/* JSON: for each entry point, the tensors in its workspace, at the traced sizes. */
const char *tg_memory_plan_text(tg_arena *arena, const tg_code *code);

/* The ABI's functions, under names that begin with `prefix`. They follow the generated source. */
const char *tg_prefixed_definitions(tg_arena *arena, const char *prefix);
/* A model's header: `abi`, those functions unless `prefix` is NULL, and the indices of the inputs
 * and outputs, whose names begin with `name`. */
const char *tg_header_text(const tg_graph *graph, const char *name, const char *prefix,
                           const char *abi);
/* How each such header begins. */
#define TG_HEADER_MARK "/* Written by tgexport"

#endif

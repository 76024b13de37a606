/* Runs a trace into a graph. Shapes are derived, never believed: whatever the ops and the tracer
 * need of the dimensions, and the prover cannot show, becomes a guard. The user's promises play no
 * part here, so that the guards can be held against them afterwards. */
#ifndef TG_EXPORT_DERIVE_H
#define TG_EXPORT_DERIVE_H

#include "export/op.h"
#include "export/storage.h"
#include "export/trace.h"

/* An axis that a SPEC governs. */
typedef struct {
    const char *input;
    int axis;
    const tg_dynamic *spec;
    int64_t traced;
    tg_expr size;
    bool is_thawed; /* static in the trace, and dynamic now */
} tg_declared;

/* One member is set. */
typedef struct {
    tg_tensor *tensor;
    tg_value number; /* weak */
} tg_named;

/* Something that a statement did, kept for verification and for `explain`. */
typedef struct {
    const char *name;
    tg_value value;
    const tg_origin *origin;
} tg_note;

typedef TG_LIST(tg_note) tg_notes;

/* A call that was told the shape of its result, as view and expand are. */
typedef struct {
    const tg_arg *sizes;
    tg_value operand, result;
    const tg_origin *origin;
} tg_shaping;

typedef struct {
    const tg_trace *trace;
    const tg_dynamics *dynamics;
    bool is_strict;     /* keeps the lower bounds that are usually the tracer's own */
    bool doubts_tracer; /* leaves out what the tracer recorded, to see what the ops alone need */
    tg_graph *graph;
    const tg_registry *registry;

    TG_LIST(tg_declared) declared;
    tg_map dims;         /* tg_expr, by the trace's name, for those that a SPEC has settled */
    tg_map symbol_names; /* that are taken */
    tg_map names;        /* tg_named */
    tg_map recorded;     /* tg_expr, by the text of a recorded size */
    TG_LIST(tg_tensor *) inputs;
    TG_LIST(struct tg_weight) weights;

    tg_notes results;  /* of each call */
    tg_notes literals; /* numbers that were computed with, and sizes of tensors made from nothing */
    TG_LIST(tg_shaping) shapings;
    tg_notes data_branches; /* the tensors that the model's course depended on */
} tg_derivation;

struct tg_weight {
    const char *name;
    const tg_storage *storage;
};

/* Nothing is derived yet. `dynamics` and `trace` must outlive it; the trace may still grow. */
tg_derivation *tg_derivation_new(tg_arena *arena, const tg_trace *trace,
                                 const tg_dynamics *dynamics, bool is_strict);
/* The whole trace. */
bool tg_derive(tg_derivation *d, tg_error *error);
void tg_derive_statement(tg_builder *b, tg_derivation *d, const tg_statement *statement);

/* formula.c */
tg_arg tg_phrase_value(tg_builder *b, tg_derivation *d, const tg_phrase *phrase);
/* Arithmetic on sizes. If it meets a tensor and `out_tensor` is not NULL, it gives NULL and that.
 */
tg_expr tg_formula_value(tg_builder *b, tg_derivation *d, const tg_phrase *formula,
                         tg_note *out_tensor);
/* Guards each division in `e`. */
void tg_require_divisors(tg_builder *b, tg_expr e);

/* declare.c */
/* Gives each axis that a SPEC governs its size, and the trace's dimensions theirs in those terms.
 */
void tg_declare_axes(tg_builder *b, tg_derivation *d);
/* `name` gets a suffix if it is taken. */
tg_expr tg_new_dim(tg_builder *b, tg_derivation *d, const char *name, int64_t traced,
                   bool may_be_negative);
/* Picks the axis that each symbol is read from. */
void tg_define_symbols(tg_builder *b);

#endif

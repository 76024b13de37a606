/* Runs a trace into a graph. Shapes are derived, never believed: whatever the ops and the tracer
 * need of the dimensions, and the prover cannot show, becomes a guard. The user's promises play no
 * part here, so that the guards can be held against them afterwards. */
#ifndef TG_EXPORT_DERIVE_DERIVE_H
#define TG_EXPORT_DERIVE_DERIVE_H

#include "export/derive/registry.h"
#include "export/derive/storage.h"
#include "export/trace/trace.h"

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
    TG_LIST(struct tg_block_of_statements *) blocks; /* the open branches and loops */
    size_t passed_over_depth; /* of the branches in a side that cannot be taken, with its own */
    TG_LIST(struct tg_hidden) hidden; /* what names stood for before the open regions */
    size_t named_symbols;
    bool is_trial;           /* only shapes are wanted, so declarations may stand anywhere */
    const char *result_stem; /* if set, a call that names no results gets names from it */
    size_t result_count;     /* of the last call */
    tg_dtype default_real;   /* PyTorch's default dtype, as last seen */
} tg_derivation;

struct tg_weight {
    const char *name;
    const tg_storage *storage;
    size_t bytes;
    tg_storage *sizes[TG_MAX_RANK]; /* the states that hold those of its sizes that may change */
    tg_value kept;                  /* by `keep` */
};

struct tg_hidden {
    const char *name;
    tg_named *named;
};

/* Nothing is derived yet. `dynamics` and `trace` must outlive it; the trace may still grow. */
tg_derivation *tg_derivation_new(tg_arena *arena, const tg_trace *trace,
                                 const tg_dynamics *dynamics);
/* The whole trace. */
bool tg_derive(tg_derivation *d, tg_error *error);
void tg_derive_statement(tg_builder *b, tg_derivation *d, const tg_statement *statement);

/* Between the files of this folder. Each uses only those below it. */

/* calls.c */
const char *tg_result_name(tg_arena *arena, const char *stem, size_t index, size_t count);
void tg_expect_known_ops(tg_builder *b, const tg_derivation *d);
void tg_derive_call(tg_builder *b, tg_derivation *d, const tg_statement *statement);

/* custom.c */
void tg_derive_custom(tg_builder *b, tg_derivation *d, const tg_statement *statement, tg_arg args);

/* regions.c: the statements of branches and loops. */
void tg_derive_region(tg_builder *b, tg_derivation *d, const tg_statement *statement);

tg_expr tg_condition_of(tg_builder *b, tg_derivation *d, const tg_phrase *phrase);
/* Whether the next statement, of this kind, is in a side that cannot be taken. */
bool tg_passes_over(tg_derivation *d, tg_statement_kind kind);
void tg_expect_no_open_block(tg_builder *b, const tg_derivation *d);
/* Opens a block that is only there to be abandoned. */
void tg_begin_trial(tg_builder *b, tg_derivation *d);
/* Forgets the innermost open blocks, and all that was done in them. The graph is then of no use. */
void tg_abandon_blocks(tg_builder *b, tg_derivation *d, size_t kept_count);

/* weights.c: weights and state. */
void tg_declare_weight(tg_builder *b, tg_derivation *d, const tg_statement *statement);
void tg_keep_state(tg_builder *b, tg_derivation *d, const tg_statement *statement);
/* After the last statement. */
void tg_list_states(tg_graph *graph, const tg_derivation *d);

/* recorded.c */
/* Whether the variable's type has a "?" there. */
bool tg_is_left_open(const tg_variable *variable, int axis);
/* `x`, after guarding that it has the variable's type, if it has one. */
tg_value tg_cross_check(tg_builder *b, tg_derivation *d, tg_value x, const tg_variable *variable);
/* Checks `result` against the variable's type first. It is a view of `base`, which may be NULL. */
const tg_named *tg_define_result(tg_builder *b, tg_derivation *d, const tg_variable *variable,
                                 tg_value result, const tg_tensor *base);
void tg_expect_results(tg_builder *b, const tg_statement *statement, size_t count);

/* names.c */
/* `name` may be NULL. */
const tg_named *tg_define(tg_builder *b, tg_derivation *d, const char *name, tg_named named);
/* NULL unless the phrase is the name of a tensor. */
tg_tensor *tg_tensor_named(const tg_derivation *d, const tg_phrase *phrase);

/* formula.c */
tg_arg tg_phrase_value(tg_builder *b, tg_derivation *d, const tg_phrase *phrase);
/* A tensor or a number. */
tg_value tg_operand_of(tg_builder *b, tg_derivation *d, const tg_phrase *phrase);
/* Arithmetic on sizes. If it meets a tensor and `out_tensor` is not NULL, it gives NULL and that.
 */
tg_expr tg_formula_value(tg_builder *b, tg_derivation *d, const tg_phrase *formula,
                         tg_note *out_tensor);
tg_expr tg_formula_integer(tg_builder *b, tg_derivation *d, const tg_phrase *formula);
/* NULL for a formula that cannot be worked out yet. */
tg_expr tg_size_if_known(tg_builder *b, tg_derivation *d, const tg_phrase *formula);
/* Guards each divisor and exponent in `e`. */
void tg_require_defined(tg_builder *b, tg_expr e);

/* declare.c */
/* Gives each axis that a SPEC governs its size, and the trace's dimensions theirs in those terms.
 */
void tg_declare_axes(tg_builder *b, tg_derivation *d);
/* `name` gets a suffix if it is taken. */
tg_expr tg_new_dim(tg_builder *b, tg_derivation *d, const char *name, int64_t traced,
                   bool may_be_negative);
/* Gives `e` a name like this one, if it is a symbol from data that has none yet. */
void tg_name_symbol(tg_builder *b, tg_derivation *d, tg_expr e, const char *name);
/* Picks the axis that each symbol is read from. */
void tg_define_symbols(tg_builder *b);

#endif

/* What the parts of emission share.
 *
 * Lowering gives each value a place, which is a layout in a buffer, and writes a step for each that
 * takes work. Views take none. Steps call buffers by name, so where a buffer lives is decided
 * afterwards, when all lifetimes are known. */
#ifndef TG_CODEGEN_LOWER_LOWERING_H
#define TG_CODEGEN_LOWER_LOWERING_H

#include "codegen/codegen.h"
#include "codegen/lower/layout.h"
#include "export/graph/builder.h"
#include "runtime/program.h"

typedef enum { TG_IN_SLOT, TG_IN_INPUT, TG_IN_STATE, TG_IN_OUTPUT, TG_IN_WEIGHTS } tg_home;

typedef struct {
    const char *name;
    tg_dtype dtype;
    tg_expr count;
    tg_home home;
    int64_t index;                /* in its home; for weights, the offset in bytes */
    size_t first_step, last_step; /* counted from 1 */
    bool grows;      /* it is sized by the step that writes it, and not before the first step */
    bool needs_room; /* the next step to use it is that step */
    bool is_kept;    /* for an undo to read, so no paste may write to it */
} tg_buffer;

typedef struct {
    tg_buffer *buffer;
    const char *bytes; /* if the step makes room for it */
    bool is_by_home;   /* the step has the address of its home, for a custom op to fill */
} tg_use;

typedef struct {
    tg_buffer *buffer;
    tg_layout layout;
} tg_place;

/* With an index, the place has one axis more than the loop, in front. */
typedef struct {
    const tg_place *place, *index;
    const char *local; /* instead of a place: a variable of the step */
} tg_loop_operand;

/* The body of one generated function. */
typedef struct {
    const char *what, *origin; /* of a step */
    tg_text checks, code;      /* the first come before its buffers are declared */
    bool *uses_dim;
    TG_LIST(tg_use) uses;
} tg_function_body;

/* A term of a size that might not fit, by itself, in TG_SIZE_LIMIT. */
typedef struct {
    tg_expr monomial;
    double coefficient;
} tg_risky_term;

typedef struct {
    TG_LIST(tg_expr) bytes; /* it is as large as the largest of these */
    int64_t traced_bytes;
} tg_slot;

typedef struct {
    size_t first_step;      /* counted from 0 */
    tg_function_body *jump; /* the step that must be told where the part that follows it ends */
    size_t changed_count;   /* at its start */
    tg_place **results;
} tg_open_region;

typedef struct {
    tg_builder *b;
    tg_graph *graph;
    tg_shapes *s;
    tg_arena *arena;
    tg_code *code;
    const char *weights_base; /* if not NULL, constants stay where they are, at offsets from this */

    tg_choices choices;

    const char **dim_names;
    tg_place **places;   /* by node id */
    tg_place ***results; /* by node id */
    TG_LIST(tg_open_region) regions;
    TG_LIST(struct tg_change {
        size_t id;
        tg_place *before;
    })
    changed;                    /* the places that were set in the open regions */
    tg_value *loop_leaders;     /* by node id: the pointwise node in whose loop it is computed */
    const bool *is_inner_stage; /* by node id */
    size_t *last_readers;       /* by node id: the node whose step is the last to read it */
    TG_LIST(struct tg_undo {
        size_t step; /* of the paste, counted from 0 */
        tg_loop_operand target;
        const tg_place *log;
    })
    undos;
    TG_LIST(tg_function_body *) steps;
    size_t first_final_step;
    tg_function_body *current;
    size_t buffer_count;
    tg_map weight_offsets, body_names, risky_terms_by_monomial;
    tg_map checked_terms; /* as the last, for terms from data that an earlier step is sure to have
                             checked */
    tg_map declared;      /* the functions of custom ops */
    TG_LIST(const char *) host_ops;
    tg_map magnitudes, part_functions; /* of long expressions */
    tg_text bodies, sizes;
    TG_LIST(tg_risky_term *) risky_terms;
    TG_LIST(tg_slot) slots;
    TG_LIST(tg_buffer *) outputs;
} tg_lowering;

/* program.c. As tg_emit, but for folding: there are no guards, and constants are not copied. */
bool tg_emit_in_place(tg_graph *graph, const void *weights_base, tg_code *out, tg_error *error);

/* writer.c: text for the current function. */
void tg_name_dims(tg_lowering *l);
tg_function_body *tg_begin_function(tg_lowering *l);
/* Places must be settled before: getting one may write a step of its own. */
void tg_begin_step(tg_lowering *l, const char *what);
void tg_line(tg_lowering *l, const char *format, ...) TG_PRINTF(2);
const char *tg_size_c(tg_lowering *l, tg_expr e);
/* Such as "{dim0, 3}". */
const char *tg_sizes_c(tg_lowering *l, const tg_expr *sizes, int64_t count);
const char *tg_scalar_c(tg_lowering *l, tg_dtype dtype, tg_expr value);
const char *tg_float_c(tg_lowering *l, double value);
/* The C condition that a term fits. */
const char *tg_fits_c(tg_lowering *l, const tg_risky_term *term);
/* Where the address of the buffer is kept. */
const char *tg_home_c(tg_lowering *l, tg_buffer *buffer);
/* Keeps `buffer` alive to the end of the current step. */
void tg_use_buffer(tg_lowering *l, tg_use use);
/* The address of the first element. "0" for no place. */
const char *tg_address_c(tg_lowering *l, const tg_place *place);

/* places.c */
tg_place *tg_place_new(tg_lowering *l, tg_dtype dtype, const tg_shape *shape, tg_order order);
tg_place *tg_place_viewed(tg_lowering *l, const tg_place *place, const tg_view *view);
tg_expr tg_buffer_bytes(tg_lowering *l, const tg_buffer *buffer);
/* NULL for NULL, as are the next. */
tg_place *tg_place_of(tg_lowering *l, tg_value x);
tg_place *tg_dense_place(tg_lowering *l, tg_value x);
/* One whose last axis has stride 1. */
tg_place *tg_place_in_rows(tg_lowering *l, tg_value x);
tg_place *tg_copy_in_order(tg_lowering *l, const tg_place *from, tg_order order);
/* The order to give a result that is computed element by element from these. */
tg_order tg_order_like(tg_place *const *places, size_t count);
int64_t tg_weight_offset(tg_lowering *l, const void *data, size_t bytes);

/* loops.c */
void tg_write_loop(tg_lowering *l, const tg_shape *shape, const tg_loop_operand *operands,
                   size_t count, const char *body, int cost);
void tg_write_copy(tg_lowering *l, const char *what, tg_loop_operand to, tg_loop_operand from);

/* pointwise.c */
void tg_group_pointwise(tg_lowering *l);
tg_place *tg_lower_pointwise(tg_lowering *l, tg_value leader);

/* calls.c: the primitives that are one call of a kernel. */
tg_place *tg_lower_call(tg_lowering *l, tg_value node);
/* Sets a member of the call's structure to an address, unless there is no place. */
void tg_place_field(tg_lowering *l, const char *name, const tg_place *place);

/* layers.c: matmuls, convolutions and pools. NULL for an inner stage of a chain. */
tg_place *tg_lower_layer(tg_lowering *l, tg_value node);
tg_place *tg_lower_pack(tg_lowering *l, tg_value node);

/* pastes.c */
void tg_find_last_readers(tg_lowering *l);
tg_place *tg_lower_paste(tg_lowering *l, tg_value node);
/* One further step for each of l->undos. */
void tg_lower_undos(tg_lowering *l);
/* `b` may be NULL. */
bool tg_share_buffer(const tg_place *a, const tg_place *b);

/* invoke.c */
void tg_lower_invocation(tg_lowering *l, tg_value node);
/* regions.c: the nodes that mark them. */
void tg_lower_mark(tg_lowering *l, tg_value node);

/* lower.c */
void tg_lower(tg_lowering *l);

/* plan.c: gives each buffer of the workspace a slot, and writes the body of `plan`. */
tg_function_body *tg_plan_memory(tg_lowering *l);

/* The body of `describe`. */
tg_function_body *tg_write_output_shapes(tg_lowering *l);

/* checks.c */
/* How a message ends: `before`, and the line's place. Never its code, which is not to be shipped.
 * Empty if no line is known. */
const char *tg_place_in_model(tg_arena *arena, const char *before, const tg_origin *origin);
void tg_lower_check(tg_lowering *l, tg_value node);
void tg_lower_requirement(tg_lowering *l, tg_value node);
/* The body of `check`. It comes last, when all sizes that must fit are known. */
tg_function_body *tg_write_guards(tg_lowering *l);

#endif

/* What the parts of emission share. Each file below uses only those above it. */
#ifndef TG_CODEGEN_EMIT_WRITER_H
#define TG_CODEGEN_EMIT_WRITER_H

#include "codegen/lower/schedule.h"

/* The body of one generated function. */
typedef struct {
    bool *uses_dim;
    tg_text checks; /* that the sizes in it fit */
    tg_text code;
} tg_function_body;

/* A term of a size that might not fit, by itself, in TG_SIZE_LIMIT. */
typedef struct {
    tg_expr monomial;
    double coefficient;
} tg_risky_term;

/* What the entry points share. */
typedef struct {
    tg_map body_names, declared; /* of loops, and of custom ops */
    TG_LIST(const char *) host_ops;
    size_t size_count;
    tg_text sizes, bodies; /* the functions that the others call */
} tg_helpers;

typedef struct {
    const tg_graph *graph;
    tg_shapes *s;
    tg_arena *arena;
    tg_helpers *helpers;
    const char **dim_names;
    tg_function_body *current;
    int region_depth; /* of the current step */

    TG_LIST(tg_risky_term *) risky_terms;
    tg_map risky_terms_by_monomial;
    tg_map checked_terms;              /* that an earlier step is sure to have checked */
    tg_map magnitudes, part_functions; /* of long expressions */
    tg_map filled_states; /* the name of one, by the line that writes to a part of it */
} tg_writer;

/* writer.c: text for the current function. */
tg_writer tg_writer_new(const tg_graph *graph, tg_helpers *helpers);
tg_function_body *tg_begin_function(tg_writer *w);
void tg_line(tg_writer *w, const char *format, ...) TG_PRINTF(2);
const char *tg_size_c(tg_writer *w, tg_expr e);
/* Such as "{dim0, 3}". */
const char *tg_sizes_c(tg_writer *w, const tg_expr *sizes, int64_t count);
const char *tg_scalar_c(tg_writer *w, tg_dtype dtype, tg_expr value);
const char *tg_float_c(tg_writer *w, double value);
/* The C condition that a term fits. */
const char *tg_fits_c(tg_writer *w, const tg_risky_term *term);
/* The address of the first element. */
const char *tg_address_c(tg_writer *w, const tg_place *place);

/* checks.c */
/* How a message ends: `before`, and the line's place. Never its code, which is not to be shipped.
 * Empty if no line is known. */
const char *tg_place_in_model(tg_arena *arena, const char *before, const tg_origin *origin);
/* Before any check is written. */
void tg_find_filled_states(tg_writer *w);
void tg_write_check(tg_writer *w, tg_value node, const tg_place *values);
void tg_write_guard(tg_writer *w, const tg_guard *guard);
/* The body of `check`. It comes last, when all sizes that must fit are known. */
tg_function_body *tg_write_guards(tg_writer *w);

/* calls.c, loops.c and invocations.c */
void tg_write_call(tg_writer *w, const tg_kernel_call *call);
/* As the variable `loop`. */
void tg_declare_loop(tg_writer *w, const tg_fused_loop *loop);
void tg_write_invocation(tg_writer *w, const tg_step *step);

/* steps.c */
tg_function_body *tg_write_step(tg_writer *w, const tg_step *step);

#endif

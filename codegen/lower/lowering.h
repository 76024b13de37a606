/* What the parts of lowering share. Each file below uses only those above it. */
#ifndef TG_CODEGEN_LOWER_LOWERING_H
#define TG_CODEGEN_LOWER_LOWERING_H

#include "codegen/lower/schedule.h"
#include "runtime/instance/run.h"

typedef struct {
    tg_value opening;
    tg_expr condition;     /* under which this side of a branch runs; NULL for a loop */
    tg_span other_side;    /* the ids of its nodes, and of the mark that ends it */
    const tg_step *before; /* the last step before a loop */
    tg_step *jump;         /* that passes over the part that is being lowered */
    size_t changed_count;  /* at its start */
    tg_place **results;
} tg_open_region;

/* What an input or a state holds after a call, on one way through the branches. */
typedef struct {
    const tg_terminal *terminal;
    tg_value value, mark; /* the second yields the first, or is NULL */
    tg_conditions conditions;
    const tg_place *from; /* NULL if it is in place */
} tg_update;

typedef struct {
    tg_builder *b;
    tg_graph *graph;
    tg_shapes *s;
    tg_arena *arena;
    tg_choices choices;
    const char *weights_base;
    tg_code *code;

    /* By node id. */
    tg_place **places, ***results;
    tg_value *loop_leaders;     /* the node in whose loop it is computed */
    tg_value *sinks;            /* of a leader or a cat: the node that runs its loops, if another */
    bool *is_side_result;       /* of a loop that another node leads */
    const bool *is_inner_stage; /* of a chain */
    size_t *last_readers;       /* the node whose step is the last to read it */
    tg_value *partners;         /* the IF of an END, and the END of an IF */
    bool **is_update;           /* of an END, by result: it has no place, since it is only kept */

    TG_LIST(tg_update) updates;
    tg_values appends; /* the cats that lie where their state does */

    tg_value node; /* that is being lowered */
    TG_LIST(tg_open_region) regions;
    TG_LIST(struct tg_change {
        size_t id;
        tg_place *before;
    })
    changed; /* the places that were set in the open regions */
    TG_LIST(struct tg_undo {
        const tg_step *paste;
        tg_loop_operand target;
        const tg_place *log;
        tg_conditions conditions;
    })
    undos;
    size_t buffer_count;
    tg_schedule schedule;
} tg_lowering;

/* steps.c. Places must be settled before a step is added: getting one may add a step of its own. */
tg_step *tg_add_step(tg_lowering *l, tg_step step);
tg_step *tg_add_copy(tg_lowering *l, const char *title, tg_loop_operand to, tg_loop_operand from);
tg_step *tg_add_call(tg_lowering *l, const char *kernel, tg_fields fields);
/* NULL if there is none. */
tg_step *tg_last_step(const tg_lowering *l);

tg_field tg_integer_field(const char *name, int64_t value);
tg_field tg_size_field(const char *name, tg_expr size);
/* The sizes are not copied. */
tg_field tg_sizes_field(const char *name, const tg_expr *sizes, int64_t count);
tg_field tg_float_field(const char *name, tg_expr value);
tg_field tg_enum_field(const char *name, const char *enumerator);
tg_field tg_dtype_field(const char *name, tg_value x);
/* `place` may be NULL. */
tg_field tg_address_field(const char *name, const tg_place *place);
tg_field tg_group_field(const char *name, tg_fields members);
tg_fields tg_fields_of(tg_lowering *l, const tg_field *fields, size_t count);
#define TG_FIELDS(l, ...) \
    tg_fields_of(l, (tg_field[]){__VA_ARGS__}, sizeof(tg_field[]){__VA_ARGS__} / sizeof(tg_field))

/* places.c */
tg_place *tg_place_new(tg_lowering *l, tg_dtype dtype, const tg_shape *shape, tg_order order);
/* A new one, in row-major order. */
tg_place *tg_place_for(tg_lowering *l, tg_value node);
tg_place *tg_state_place(tg_lowering *l, tg_value state, tg_order order);
int64_t tg_weight_offset(tg_lowering *l, tg_bytes piece);
tg_place *tg_place_viewed(tg_lowering *l, const tg_place *place, const tg_view *view);
/* NULL for NULL, as are the next. */
tg_place *tg_place_of(tg_lowering *l, tg_value x);
tg_place *tg_dense_place(tg_lowering *l, tg_value x);
/* One whose last axis has stride 1. */
tg_place *tg_place_in_rows(tg_lowering *l, tg_value x);
tg_place *tg_copy_in_order(tg_lowering *l, const tg_place *from, tg_order order);
/* The order to give a result that is computed element by element from these. */
tg_order tg_order_like(tg_place *const *places, size_t count);

/* fusion/tapes.c. The op of a pick is its comparison. */
bool tg_suits_tape(tg_pointwise op, tg_dtype result);
/* One op by itself is left to its routine, if it has one. */
void tg_record_tapes(tg_shapes *s, tg_fused_loop *loop);

/* fusion/groups.c */
/* Sets the leaders, the sinks and the side results. */
void tg_group_pointwise(tg_lowering *l);

/* fusion/pointwise.c */
/* A loop that gives a value, before it is known where to. Its operand 0 is left open. */
typedef struct {
    const char *title;
    tg_fused_loop loop;
    tg_place *places[TG_LOOP_OPERANDS]; /* that it reads element by element; some are NULL */
    tg_value sides[TG_LOOP_OPERANDS];   /* by operand: what it writes there, if it has no sink */
} tg_source;

/* For the step of the node that is being lowered. It is a copy if `x` has a place. */
tg_source tg_source_of(tg_lowering *l, tg_value x);
tg_step *tg_add_loop(tg_lowering *l, tg_loop_operand to, const tg_source *source);
/* Runs the loop of `x`, if that has been left to a sink which cannot. */
tg_place *tg_settled_place(tg_lowering *l, tg_value x);
/* NULL unless it leads a loop that has no sink. */
tg_place *tg_lower_pointwise(tg_lowering *l, tg_value node);

/* reductions.c */
tg_place *tg_lower_norm(tg_lowering *l, tg_value node);
tg_place *tg_lower_reduce(tg_lowering *l, tg_value node);

/* layers.c: matmuls, convolutions and pools. NULL for an inner stage of a chain. */
tg_place *tg_lower_layer(tg_lowering *l, tg_value node);
tg_place *tg_lower_pack(tg_lowering *l, tg_value node);

/* pastes.c */
void tg_find_last_readers(tg_lowering *l);
tg_place *tg_lower_paste(tg_lowering *l, tg_value node);
/* One further step for each of l->undos. */
void tg_lower_undos(tg_lowering *l);
bool tg_is_callers(const tg_buffer *buffer);
/* `b` may be NULL. */
bool tg_share_buffer(const tg_place *a, const tg_place *b);

/* Whether `node` is on another side of a branch than the one that is being lowered. */
bool tg_is_on_other_side(const tg_lowering *l, tg_value node);

/* updates.c */
/* Gives the states their places, and lists the updates. */
void tg_find_updates(tg_lowering *l);
/* Of those that `mark` yields; for NULL, of those outside all branches. */
void tg_prepare_updates(tg_lowering *l, tg_value mark);
void tg_lower_updates(tg_lowering *l);
/* If `cat` adds to the end of a state: makes room there, and gives its place. Otherwise NULL. */
tg_place *tg_extended_state(tg_lowering *l, tg_value cat);

/* regions.c */
void tg_find_partners(tg_lowering *l);
void tg_lower_if(tg_lowering *l, tg_value node);
void tg_lower_else(tg_lowering *l, tg_value node);
void tg_lower_loop(tg_lowering *l, tg_value node);
void tg_lower_while(tg_lowering *l, tg_value node);
void tg_lower_end(tg_lowering *l, tg_value node);

/* invoke.c */
void tg_lower_invocation(tg_lowering *l, tg_value node);

/* nodes.c. NULL for a node that gets its place when it is used, or never has one. */
tg_place *tg_lower_node(tg_lowering *l, tg_value node);

#endif

/* What lowering makes of a graph: steps that run in order, over buffers. It is all data, and
 * codegen/emit prints it.
 *
 * Each value gets a place, which is a layout in a buffer, and a step if it takes work. Views take
 * none. Where a buffer lives is decided last, when all lifetimes are known. */
#ifndef TG_CODEGEN_LOWER_SCHEDULE_H
#define TG_CODEGEN_LOWER_SCHEDULE_H

#include "codegen/codegen.h"
#include "codegen/lower/layout.h"
#include "export/graph/builder.h"

/* A slot is a part of the workspace, shared by buffers that are not alive at the same time. */
typedef enum { TG_IN_SLOT, TG_IN_INPUT, TG_IN_STATE, TG_IN_OUTPUT, TG_IN_WEIGHTS } tg_home;

typedef struct tg_step tg_step;

typedef struct {
    const char *name;
    tg_dtype dtype;
    tg_expr count;
    tg_home home;
    int64_t index; /* in its home; for weights, the offset in bytes */
    bool grows;    /* it is sized by the step that writes it, and not before the first step */
    bool is_kept;  /* for an undo or an append, so no paste may write to it */
    const tg_step *first_step, *last_step; /* its lifetime */
} tg_buffer;

typedef struct {
    tg_buffer *buffer;
    tg_layout layout;
} tg_place;

/* ---- A loop, which does every copy, gather and pointwise op ---- */

/* With an index, the place has one axis more than the loop, in front. */
typedef struct {
    const tg_place *place, *index;
    tg_expr scalar;          /* instead of a place */
    const tg_layout *layout; /* or this, for a result that a kernel takes as it is made */
    tg_dtype dtype;          /* of either */
    bool is_written;         /* as operand 0 is */
} tg_loop_operand;

/* What a loop's body computes on: up to TG_STRIP elements, or one number for all of them. */
typedef struct {
    enum { TG_OPERAND_STRIP, TG_TEMPORARY_STRIP, TG_LITERAL_STRIP } kind;
    tg_dtype dtype;
    size_t index;
    tg_expr literal;
} tg_strip;

typedef struct {
    tg_move_kind kind;
    tg_strip strips[2]; /* the operand, and what is compared with it */
    size_t strip_count;
} tg_taped_move;

typedef struct {
    tg_function function;
    const char *routine; /* in the table of kernels. Without one, the op's formula is used. */
    tg_strip result;
    size_t operand_count;
    tg_strip
        operands[4]; /* four are for a pick: two to compare by `function`, and two to choose from */
    bool suits_tape;
    TG_LIST(tg_taped_move) moves; /* if it is a tape, in the place of all but the result */
} tg_instruction;

/* Operand 0 is written. Without instructions, operand 1 is copied to it. */
typedef struct tg_fused_loop {
    tg_shape shape;
    TG_LIST(tg_loop_operand) operands;
    TG_LIST(tg_dtype) temporaries;
    TG_LIST(tg_instruction) instructions;
    int cost; /* of an element, in additions */
    bool combines;
    tg_reduction kind;
    const struct tg_fused_loop *next; /* these three are as in tg_loop */
} tg_fused_loop;

/* ---- The call of a kernel ---- */

typedef enum {
    TG_NO_FIELD,
    TG_INTEGER_FIELD,
    TG_SIZE_FIELD,
    TG_SIZES_FIELD,
    TG_FLOAT_FIELD,
    TG_ENUM_FIELD,
    TG_ROUTINE_FIELD,
    TG_ADDRESS_FIELD,
    TG_GROUP_FIELD,
    TG_LOOP_FIELD,
} tg_field_kind;

typedef struct {
    const struct tg_field *items;
    size_t count;
} tg_fields;

/* A member of one of the structures in runtime/program.h. Those that are left out are zero. */
typedef struct tg_field {
    const char *name; /* NULL for an element of an array */
    tg_field_kind kind;
    union {
        int64_t integer;
        tg_expr number; /* a size or a float */
        struct {
            const tg_expr *items;
            int64_t count;
        } sizes;
        const char *word; /* an enumerator, or the name of a routine */
        const tg_place *place;
        tg_fields group;
        const tg_fused_loop *loop;
    } as;
} tg_field;

typedef struct {
    int64_t min_rows, max_rows;
    tg_method method;
} tg_tuned_method;

typedef struct {
    const char *kernel; /* one of TG_CALLED_KERNELS */
    tg_fields fields;
    tg_expr rows; /* which picks among the methods */
    TG_LIST(tg_tuned_method) methods;
} tg_kernel_call;

/* ---- Steps ---- */

typedef enum {
    TG_CALL_STEP,
    TG_LOOP_STEP,
    TG_INVOKE_STEP,
    TG_IOTA_STEP,     /* fills `place` with 0, 1, 2, ... */
    TG_RANDOM_STEP,   /* fills `place` */
    TG_STORE_STEP,    /* writes `value` to `place` */
    TG_LOAD_STEP,     /* gives `symbol` the element at `place` */
    TG_DEFINE_STEP,   /* gives symbols their values, all at once */
    TG_EXCHANGE_STEP, /* makes the slot of `place` that of the state `index` */
    TG_EXTEND_STEP,   /* gives the state `index` room for `value` bytes */
    TG_CHECK_STEP,    /* of the elements at `place`, as `node` says */
    TG_REQUIRE_STEP,  /* of the guard of `node` */
    TG_JUMP_STEP,
} tg_step_kind;

typedef struct {
    const tg_symbol *symbol;
    tg_expr value;
} tg_definition;

/* Of branches, from the outermost. One can be evaluated only if those before it hold. */
typedef TG_LIST(tg_expr) tg_conditions;

struct tg_step {
    tg_step_kind kind;
    const char *title;
    tg_value node; /* that it was made for; NULL after the last */
    union {
        tg_kernel_call call;
        tg_fused_loop loop;
        struct {
            tg_place **operands, **results;
            size_t result_count; /* without the operands that it writes to */
        } invoke;
        struct {
            tg_expr unless;             /* may be NULL */
            const tg_step *lands_after; /* NULL for the start */
        } jump;
        struct {
            const tg_place *place;
            const tg_symbol *symbol;
            tg_expr value;
            int64_t index;
            TG_LIST(tg_definition) definitions;
        };
    } as;
    tg_conditions conditions; /* for a step at the end that belongs to one side of a branch */
    const tg_step *undoes;    /* it runs only after a failure, and if that step was reached */
    const tg_buffer
        *renews; /* a copy sizes this by its own shape, also if it is not the first to use it */

    /* From the memory plan. */
    size_t number;
    TG_LIST(tg_buffer *) buffers;
};

typedef struct {
    TG_LIST(tg_expr) bytes; /* it is as large as the largest of these */
    int64_t traced_bytes;
} tg_slot;

typedef struct tg_schedule {
    TG_LIST(tg_step *) steps;
    size_t first_final_step; /* from here on, steps write to inputs and state for good */
    size_t undo_count;       /* those come last */
    TG_LIST(tg_slot) slots;
    TG_LIST(tg_buffer *) outputs;
    TG_LIST(tg_state_tensor) states;
} tg_schedule;

/* Adds the constants to the weights of `code`. With a `weights_base` they stay where they are
 * instead, at offsets from that. */
tg_schedule tg_lower(tg_builder *b, tg_choices choices, const void *weights_base, tg_code *code);
/* Numbers the steps, finds the lifetimes, and gives each buffer of the workspace a slot. */
void tg_plan_memory(tg_builder *b, tg_schedule *schedule);

tg_expr tg_buffer_bytes(tg_shapes *s, const tg_buffer *buffer);

static inline bool tg_changes_size(const tg_buffer *buffer)
{
    return buffer->home == TG_IN_STATE && !tg_expr_is_int(buffer->count);
}

#endif

/* All that generated C sees of the runtime. It needs no header of the system, so libtcc needs
 * none either, and it reaches the kernels through a table, which is how they are picked for the
 * CPU.
 *
 * This interface is private: the code on both sides of it comes from one build of tgexport.
 * Sizes and strides count elements. Arrays are dense unless they come with strides. */
#ifndef TG_PROGRAM_H
#define TG_PROGRAM_H

#pragma GCC visibility push(default)
#include "runtime/tgabi.h"
#pragma GCC visibility pop

#include "tables/dtypes.h"
#include "tables/formats.h"
#include "tables/invoked.h"
#include "tables/moves.h"
#include "tables/pointwise.h"

enum {
    TG_LOOP_OPERANDS = 12, /* the most arrays that one fused loop touches */
    TG_LOOP_PARTS = 9,     /* the most loops that run as one */
    TG_STRIP = 512,        /* elements per call of a loop's body: a dozen strips fit in L1 */
    TG_CHAIN_STAGES = 3,
};

/* Declares room for strips whose elements have that many bytes together. It begins a cache line,
 * which libtcc cannot be asked for on the stack. */
#define TG_STRIPS(name, bytes) \
    char name##_bytes[(bytes)*TG_STRIP + 63], *name = name##_bytes + -(uint64_t)name##_bytes % 64

enum { TG_DEFAULT_MAX_PIXELS = 1 << 27 };

/* No size, product of sizes or count of bytes may pass this. Sums of them then fit 64 bits. */
#define TG_SIZE_LIMIT 0x1p55

typedef struct tg_run tg_run;
typedef struct tg_kernels tg_kernels;

/* ---- Fused loops ---- */

/* An array that a loop walks. With an `index`, each element lies a further index * index_stride
 * on. Indices are checked beforehand; to be safe, one outside 0..index_count - 1 is passed over. */
typedef struct {
    const void *data;
    int64_t element_bytes;
    int64_t strides[TG_MAX_RANK];
    const struct tg_loop_index *index;
    int64_t is_written; /* as well as operand 0, which lies alike; neither has an index */
} tg_operand;

typedef struct tg_loop_index {
    const int64_t *data;
    int64_t index_count, index_stride;
    int64_t strides[TG_MAX_RANK];
} tg_loop_index;

/* Computes `n` elements of strip[0] from those of the other strips. */
typedef void tg_loop_body(const tg_kernels *k, int64_t n, void *const *strip);

/* Operand 0 is written, and overlaps no other. Without a body, operand 1 is copied to it. If it has
 * an index, the elements that go to one place do so in order. */
typedef struct tg_loop {
    int64_t rank;
    int64_t shape[TG_MAX_RANK];
    tg_loop_body *body;
    int64_t cost; /* of an element, in additions */
    int64_t operand_count;
    const tg_operand *operands;
    int64_t combines;  /* with what operand 0 holds, which then has an index, */
    tg_reduction kind; /* by a sum, a product or an extreme */
    tg_dtype type;     /* of float32, float64 or int64 */
    /* One that writes another part of the same array. Neither has an index there. */
    const struct tg_loop *next;
} tg_loop;

/* A tape is an array of these that ends with TG_STOP. */
typedef struct {
    int64_t kind; /* a tg_move_kind */
    union {
        const void *array;
        double number;
    } operand;
    const void *compared;
} tg_move;
typedef void tg_player(int64_t n, const tg_move *tape);

/* Vector routines for bodies. `y` may be one of the operands. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define TG_ROUTINE_TYPES(suffix, type)                                                \
    typedef void tg_unary##suffix(int64_t n, type *y, const type *x);                 \
    typedef void tg_binary##suffix(int64_t n, type *y, const type *a, const type *b); \
    typedef void tg_with_scalar##suffix(int64_t n, type *y, const type *a, type b);   \
    typedef void tg_bounded##suffix(int64_t n, type *y, const type *a, type min, type max);
// NOLINTEND(bugprone-macro-parentheses)
TG_ROUTINE_TYPES(, float)
TG_ROUTINE_TYPES(_of_doubles, double)

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define TG_FILL_TYPE(name, type) typedef void tg_##name##_routine(int64_t, type *, type);
#define TG_ONE_TYPE(name, to, from, formula) typedef void tg_##name##_routine(int64_t, to *, const from *);
#define TG_TWO_TYPE(name, to, from, formula) \
    typedef void tg_##name##_routine(int64_t, to *, const from *, const from *);
#define TG_WHERE_TYPE(name, type) \
    typedef void tg_##name##_routine(int64_t, type *, const uint8_t *, const type *, const type *);
#define TG_TYPED_MEMBER(name, ...) tg_##name##_routine *name;
#define TG_ROUTINE_MEMBERS(name, signature) tg_##signature *name; tg_##signature##_of_doubles *name##_float64;
#define TG_OP_MEMBERS(op, name, count, traits, integers, reals, form, ...) TG_##form##_ROUTINES(TG_ROUTINE_MEMBERS, name)
#define TG_LIBM_MEMBERS(op, name, count, form, ...) TG_##form##_ROUTINES(TG_ROUTINE_MEMBERS, name)
#define TG_CALLED_MEMBER(name, call) void (*name)(tg_run *, const call *);
#define TG_INVOKED_MEMBER(kernel, name, purity) tg_custom_function *name;
// NOLINTEND(bugprone-macro-parentheses)
TG_TYPED_ROUTINES(TG_FILL_TYPE, TG_ONE_TYPE, TG_TWO_TYPE, TG_WHERE_TYPE)
// clang-format on

typedef void tg_widening(int64_t n, float *y, const uint16_t *x);
typedef void tg_narrowing(int64_t n, uint16_t *y, const float *x);

/* ---- Matrix products and windows ---- */

/* Goes up when a change to the kernels outdates what --tune has timed. */
enum { TG_KERNEL_VERSION = 1 };

/* How a kernel goes about its work. It chooses each part that is 0, or that does not suit the call,
 * from the sizes. Only TG_WINOGRAD changes the rounding. */
typedef struct {
    tg_algorithm algorithm;
    int32_t rows;  /* the most in a block, or a band; a tile of TG_WINOGRAD counts as one */
    int32_t depth; /* the most that is summed in one pass */
} tg_method;

/* What is done to each sum before it is stored, in this order. Each part may be left out. */
typedef struct {
    const float *bias;     /* one for each column or channel */
    const float *residual; /* laid out as the result */
    int64_t clamps;
    float min, max;
    tg_unary *activation;
} tg_epilogue;

/* Each that is given takes the place of the floats of its name. A layer with any has `x`, one
 * matrix of integers, and a bias of TG_FINISHING_ROWS. With `y` it has no floats and no activation.
 */
typedef struct {
    const uint8_t *x, *residual;
    uint8_t *y;
    int32_t *sums; /* in the place of y: they are neither scaled nor finished */
} tg_in_bytes;

/* [count][depth][columns] -> [count] matrices in a format that is not of integers */
typedef struct {
    int64_t count, depth, columns;
    const float *x;
    int64_t strides[3];
    float *y;
    tg_weight_format format;
} tg_pack;

/* y[count][rows][columns] = x[count][rows][depth] times the packed w[count] */
typedef struct {
    int64_t count, rows, depth, columns;
    const float *x;
    int64_t strides[2];
    const float *w;
    float *y;
    tg_epilogue epilogue;
    tg_weight_format format;
    tg_method method;
    tg_in_bytes bytes;
} tg_matmul;

/* A window that slides over three axes, of which the first ones may have size 1. */
typedef struct {
    int64_t input[3], output[3], kernel[3], stride[3], dilation[3];
    int64_t padding[3]; /* in front; the output's size decides how much there is behind */
} tg_window;

/* Channels last. For `conv`, w is one packed [taps * channels / groups][filters / groups] for each
 * group. For `depthwise`, whose groups have 1, 2, 4 or 8 channels and as many filters, it is
 * [taps][channels / groups][filters]. */
typedef struct {
    int64_t batch, channels, filters, groups;
    tg_window window;
    const float *x, *w;
    float *y;
    tg_epilogue epilogue;
    tg_weight_format format;
    tg_method method;
    tg_in_bytes bytes;
} tg_conv;

/* Channels last. An adaptive pool spreads its windows over the input, and has no kernel. */
typedef struct {
    tg_pooling kind;
    int64_t adaptive, batch, channels;
    tg_window window;
    const float *x;
    float *y;
    tg_in_bytes bytes; /* for TG_MAX_POOL */
} tg_pool;

typedef struct {
    tg_stage_kind kind;
    tg_conv layer; /* a pool has no weights and no epilogue */
} tg_stage;

/* Layers of which each reads the result of the one before, which nothing else does. Only the first
 * has an x, and only the last a y or a residual. */
typedef struct {
    int64_t count;
    tg_stage stages[TG_CHAIN_STAGES];
    tg_method method;
} tg_chain;

/* Strides are those of batch, head and position. The last axis has stride 1. */
typedef struct {
    const void *data;
    int64_t strides[3];
} tg_heads;

/* The position of a key for each batch, head and query. */
typedef struct {
    const int64_t *data;
    int64_t strides[3];
} tg_key_bound;

/* y[batch][queries][heads][value_depth] = softmax(scale * q k' + mask) v. Each run of
 * heads / key_heads heads shares its keys and values. A query that sees no key gives zeros. */
typedef struct {
    int64_t batch, heads, key_heads, queries, keys, depth, value_depth;
    int64_t causal;
    float scale;
    tg_heads q, k, v, mask;   /* the mask may be left out, */
    tg_key_bound first, last; /* and so may these: a query sees no key outside them */
    float *y;
    int64_t has_halves; /* the keys and values are float16, where all else is float32 */
} tg_attention;

/* ---- Along one axis ---- */

typedef struct {
    tg_normalisation kind;
    int64_t rows, columns;
    float epsilon;
    const float *x, *weight, *bias; /* weight and bias may be left out */
    float *y;
    int64_t is_across, inner; /* for a softmax: x and y are [rows][columns][inner] */
} tg_norm;

/* x[batch][groups][channels][pixels], or with the pixels after the batch. y is laid out alike. */
typedef struct {
    int64_t batch, groups, channels, pixels, has_channels_last;
    float epsilon;
    const float *x, *weight, *bias; /* weight and bias are [groups][channels], or left out */
    float *y;
} tg_group_norm;

/* x[outer][count][inner] -> y[outer][inner]. A scan keeps each partial result instead, and of
 * equals locates the last. A sum or an extreme may also be of bool, uint8 or int32, into int64. */
typedef struct {
    tg_reduction kind;
    tg_dtype type; /* float32, float64 or int64 */
    int64_t scans, outer, count, inner;
    const void *x;
    void *y;
    const tg_loop *source; /* in the place of x, if tg_has_vector_form: that is its operand 0 */
    int64_t multiplies;    /* whether all that it does is multiply its operand 1 by its last */
} tg_reduce;

#define tg_has_vector_form(kind, type, scans)                                              \
    (((type) == TG_FLOAT32 || (type) == TG_FLOAT64) && !(scans) && (kind) != TG_PRODUCT && \
     (kind) != TG_LOG_SUM)

/* x[count][rows][keys] -> y[count][kept]: the positions of the rows that come first. Equal rows
 * keep their order, and NaN is the largest number. */
typedef struct {
    tg_dtype type; /* float32, float64 or int64 */
    int64_t descends, count, rows, keys, kept;
    const void *x;
    int64_t *y;
    const int64_t *places; /* [count][kept], if others than the first; for one key, ascending */
} tg_sort;

/* ---- Images ---- */

/* x[count][height][width][channels], and y likewise. */
typedef struct {
    tg_interpolation mode;
    tg_dtype x_type, y_type; /* both float32, float64 or uint8; or uint8 and float32 */
    int64_t aligns_corners, antialiases;
    int64_t is_2d; /* and not a turn of an op with one axis, or three */
    int64_t count, channels;
    int64_t input[2], output[2];
    double factors[2]; /* 0 where the sizes decide */
    const void *x;
    void *y;
} tg_resize;

/* ---- Custom ops ---- */

typedef struct {
    void **data;       /* one of the run's slots or outputs */
    int64_t first_dim; /* the run's dims from here on get the sizes that are expected as -1 */
} tg_destination;

typedef struct {
    const char *name;
    const char *place;            /* what ends a message */
    tg_custom_function *function; /* NULL for the one of that name that the host has registered */
    void *context;
    int64_t argument_count, result_count;
    const tg_custom_argument *arguments;
    const DLTensor *expected;
    const tg_destination *destinations;
} tg_invocation;

/* ---- The table of kernels ---- */

typedef struct {
    int64_t begin, end;
} tg_span;
typedef void tg_span_work(const void *context, tg_span span, void *scratch);

/* Those that take one of the structures above. A PORTABLE one is the function tg_portable_NAME, and
 * a VECTOR one is ISA(NAME). */
// clang-format off
#define TG_CALLED_KERNELS(PORTABLE, VECTOR) \
    VECTOR(sort, tg_sort) \
    VECTOR(loop, tg_loop) \
    VECTOR(pack, tg_pack) \
    VECTOR(matmul, tg_matmul) \
    VECTOR(conv, tg_conv) \
    VECTOR(depthwise, tg_conv) \
    VECTOR(pool, tg_pool) \
    VECTOR(chain, tg_chain) \
    VECTOR(attention, tg_attention) \
    VECTOR(norm, tg_norm) \
    VECTOR(group_norm, tg_group_norm) \
    VECTOR(reduce, tg_reduce) \
    VECTOR(resize, tg_resize)
// clang-format on

struct tg_kernels {
    const char *name;
    void (*invoke)(tg_run *, const tg_invocation *);
    /* For runtime/extras/: tg_run_spans and tg_run_shared. */
    void (*spans)(tg_run *, tg_span_work *, const void *context, int64_t total, double cost,
                  double scratch_bytes);
    void *(*shared)(tg_run *, double bytes);
    /* Keeps all threads multiplying, with nothing to load. Returns the operations done. */
    double (*saturate)(tg_run *, tg_weight_format);
    /* The next `count` of the instance's random numbers, from 0 up to 1. */
    void (*random)(tg_run *, double *y, int64_t count);
    /* The first of `count` values that is outside min..max, or NULL. */
    const int64_t *(*find_outside)(const int64_t *values, int64_t count, int64_t min, int64_t max);

    tg_player *play, *play_float64;
    tg_widening *from_float16, *from_bfloat16;
    tg_narrowing *to_float16, *to_bfloat16;

    TG_CALLED_KERNELS(TG_CALLED_MEMBER, TG_CALLED_MEMBER)
    TG_INVOKED_KERNELS(TG_INVOKED_MEMBER, TG_INVOKED_MEMBER)
    TG_POINTWISE_OPS(TG_OP_MEMBERS, TG_LIBM_MEMBERS)
    TG_EACH_TYPED_ROUTINE(TG_TYPED_MEMBER)
};

/* ---- Programs ---- */

/* One call of a model. Its first failure sticks, and no further step runs. */
struct tg_run {
    const tg_kernels *kernels;
    const char *weights;
    const int64_t **shape; /* of each input */
    int64_t *dim;
    double *real; /* in the place of `dim`, for a symbol that is a real */
    void **input, **output, **state, **slot;
    int64_t next; /* the step after this one */
    /* Gives `home`, which is an output or a slot that `plan` leaves empty, room for `bytes`, and
     * returns it. What it held is lost. NULL after failing the call. */
    void *(*reserve)(tg_run *run, void **home, double bytes);
    /* Swaps the memory of a state with that of such a slot. */
    void (*exchange)(tg_run *run, int64_t state, int64_t slot);
    /* Gives a state whose size changes room for `bytes`, and keeps what it holds. It may move. */
    void (*extend)(tg_run *run, int64_t state, double bytes);
    /* Comes before each loop that writes to a state. */
    void (*note_write)(tg_run *run, const tg_loop *loop);
    /* Fails the call with TG_GUARD_FAILED. */
    void (*refuse)(tg_run *run, const char *format, ...);
    /* Whether `size` is within TG_SIZE_LIMIT. If not, fails the call with TG_OUT_OF_MEMORY. */
    int (*fits)(tg_run *run, double size);
};

typedef struct {
    const char *name;
    uint8_t code, bits; /* DLPack's */
    int32_t rank;
    int32_t mutated;
} tg_port;

enum { TG_ZEROS = -1 };

typedef struct {
    int64_t offset, bytes; /* of its first value, in the weights; the offset may be TG_ZEROS */
    /* If its size changes: so many tensors just before it each hold the size of one of its axes,
     * and it has their product times `unit_bytes`. */
    int64_t size_count, unit_bytes;
} tg_state_tensor;

typedef void tg_function_of_run(tg_run *run);

typedef struct {
    tg_function_of_run *run;
    const char *name, *origin; /* for a profile */
} tg_compiled_step;

/* An entry point. */
typedef struct {
    int64_t input_count, output_count, dim_count, slot_count, step_count;
    int64_t undo_count;       /* of further steps, which all run after a failure */
    int64_t first_final_step; /* from here on, steps write to inputs and state for good */
    const tg_port *inputs, *outputs;
    /* Reads the dimensions from the inputs, and refuses those that break a guard. */
    tg_function_of_run *check;
    /* Gives the bytes of each output and slot that can be sized before the first step. */
    void (*plan)(const tg_run *run, double *output_bytes, double *slot_bytes);
    const tg_compiled_step *steps;
    /* After the last: gives the outputs' shapes, one after another. */
    void (*describe)(const tg_run *run, int64_t *sizes);
} tg_program;

typedef struct {
    int64_t entry_count, state_count;
    const tg_program *const *entries;
    const tg_state_tensor *states;
    const char *const *host_ops; /* ends with NULL */
    uint64_t identity[2];        /* a hash of all that gives a saved state its meaning */
} tg_module;

#endif

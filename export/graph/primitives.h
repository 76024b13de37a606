/* The primitives that the graph is made of: a row for each, and the attributes that they have. */
#ifndef TG_EXPORT_GRAPH_PRIMITIVES_H
#define TG_EXPORT_GRAPH_PRIMITIVES_H

#include "symshape/guard.h"
#include "tables/formats.h"
#include "tables/pointwise.h"

enum {
    TG_IS_LEAF = 1 << 0,      /* its elements are there before any step runs */
    TG_IS_VIEW = 1 << 1,      /* it only says where the elements of its operand are */
    TG_VARIES = 1 << 2,       /* it is never folded, whatever its operands are */
    TG_HAS_EFFECT = 1 << 3,   /* it keeps its place, and is never folded, merged or dropped */
    TG_MARKS_REGION = 1 << 4, /* and has an effect */
    TG_KEEPS_DTYPE = 1 << 5,  /* that of its first operand */
    TG_IN_FLOAT32 = 1 << 6,   /* as are all its operands */
    TG_MAY_BE_BYTES = 1 << 7, /* or each of them uint8, once the graph is quantised */
    TG_ONLY_MOVES = 1 << 8,   /* so it may be complex, as leaves, views and marks may */
};

enum { TG_ANY_NUMBER = -1, TG_ALL_AXES = (1 << TG_MAX_RANK) - 1 };

/* X(enumerator, name, operands, further operands that may be NULL, traits, mixed axes, attributes)
 *
 * The mixed axes have a bit for each axis of the operands along which it may move or combine
 * elements. The others must keep their number in the result. TG_ALL_AXES is always safe.
 * The attributes are each member of tg_attributes that it uses, as HAS(member), or KIND(member, a
 * list of tables/kinds.h). Printing, folding and verifying all go by those. */
// clang-format off
#define TG_PRIMITIVES(X) \
    /* graph.inputs[index] */ \
    X(TG_INPUT, "input", 0, 0, TG_IS_LEAF | TG_VARIES, 0, HAS(index)) \
    /* graph.states[index], as the last call left it */ \
    X(TG_STATE, "state", 0, 0, TG_IS_LEAF | TG_VARIES, 0, HAS(index)) \
    /* `data`, dense */ \
    X(TG_CONSTANT, "constant", 0, 0, TG_IS_LEAF, 0, HAS(data)) \
    /* `scalar`, at rank 0 */ \
    X(TG_SCALAR, "scalar", 0, 0, TG_IS_LEAF, 0, HAS(scalar)) \
    /* 0, 1, 2, ... */ \
    X(TG_IOTA, "iota", 0, 0, 0, 0, NOTHING) \
    /* operands of the node's own shape */ \
    X(TG_POINTWISE, "pointwise", TG_ANY_NUMBER, 0, 0, 0, HAS(pointwise)) \
    X(TG_VIEW, "view", 1, 0, TG_IS_VIEW | TG_KEEPS_DTYPE, TG_ALL_AXES, HAS(view)) \
    X(TG_RESHAPE, "reshape", 1, 0, TG_IS_VIEW | TG_KEEPS_DTYPE, TG_ALL_AXES, NOTHING) \
    /* complex numbers as their pairs of parts, along a last axis of 2; or the other way */ \
    X(TG_REINTERPRET, "reinterpret", 1, 0, TG_IS_VIEW, TG_ALL_AXES, NOTHING) \
    X(TG_CONJUGATE, "conjugate", 1, 0, TG_IS_VIEW | TG_KEEPS_DTYPE, 0, NOTHING) \
    X(TG_CAT, "cat", TG_ANY_NUMBER, 0, TG_KEEPS_DTYPE | TG_ONLY_MOVES, TG_ALL_AXES, HAS(axis)) \
    /* x, index: the result at i is x[index[i], i...] */ \
    X(TG_GATHER, "gather", 2, 0, TG_KEEPS_DTYPE | TG_ONLY_MOVES, TG_ALL_AXES, NOTHING) \
    /* x, part, [index]: x with `part` written to its `view`, indexed as by gather, or combined with that */ \
    X(TG_PASTE, "paste", 2, 1, TG_KEEPS_DTYPE | TG_ONLY_MOVES, TG_ALL_AXES, \
      HAS(view), HAS(paste.combines), HAS(paste.kind)) \
    /* x; the reduced axes stay, with size 1 */ \
    X(TG_REDUCE, "reduce", 1, 0, 0, TG_ALL_AXES, \
      KIND(reduce.kind, TG_REDUCTIONS), HAS(reduce.axes), HAS(reduce.scans)) \
    /* x, [weight], [bias], along the last axis. A group norm takes x[batch, groups, channels, \
     * pixels] along the last two, with a weight and a bias for each channel of each group. */ \
    X(TG_NORM, "norm", 1, 2, TG_IN_FLOAT32, TG_ALL_AXES, \
      KIND(norm.kind, TG_NORMALISATIONS), HAS(norm.epsilon)) \
    /* x[count, rows, depth], w[count, depth, columns], and in float32 [bias], [residual] */ \
    X(TG_MATMUL, "matmul", 2, 2, TG_KEEPS_DTYPE | TG_MAY_BE_BYTES, TG_ALL_AXES, \
      KIND(layer.format, TG_WEIGHT_FORMATS), HAS(layer.activation)) \
    /* x[batch, 3 axes, channels], w[filters, 3 axes, channels], [bias], [residual] */ \
    X(TG_CONV, "conv", 2, 2, TG_IN_FLOAT32 | TG_MAY_BE_BYTES, TG_ALL_AXES, \
      SLIDING, HAS(layer.groups), KIND(layer.format, TG_WEIGHT_FORMATS), HAS(layer.activation), \
      HAS(layer.sums_plainly)) \
    /* x[batch, 3 axes, channels] */ \
    X(TG_POOL, "pool", 1, 0, TG_IN_FLOAT32 | TG_MAY_BE_BYTES, TG_ALL_AXES, \
      KIND(layer.pooling, TG_POOLINGS), HAS(layer.adaptive), SLIDING) \
    /* q, k, v, [mask], [first key], [last key], each [batch, heads, positions, _] -> heads after \
     * positions. The first four are float32, but k and v may both be float16. */ \
    X(TG_ATTENTION, "attention", 3, 3, TG_KEEPS_DTYPE, TG_ALL_AXES, \
      HAS(attention.scale), HAS(attention.causal)) \
    /* w[count, depth, columns], laid out for the kernels */ \
    X(TG_PACK, "pack", 1, 0, TG_IN_FLOAT32, TG_ALL_AXES, KIND(layer.format, TG_WEIGHT_FORMATS)) \
    /* x[batch, channels, height, width]; a pass may let it read uint8 as float32 */ \
    X(TG_RESIZE, "resize", 1, 0, 0, 0xc, \
      KIND(resize.mode, TG_INTERPOLATIONS), HAS(resize.aligns_corners), HAS(resize.antialiases), \
      HAS(resize.axes), HAS(resize.factors)) \
    /* x[count, rows, keys], [places] -> [count, the first rows, or those at the places]: their \
     * positions, in stable order */ \
    X(TG_SORT, "sort", 1, 1, 0, 0x6, HAS(descends)) \
    /* one of the `results` of its operand */ \
    X(TG_RESULT, "result", 1, 0, TG_VARIES | TG_ONLY_MOVES, TG_ALL_AXES, HAS(result.index), HAS(result.new_axes)) \
    /* a result that cannot be computed: an error only if it is used */ \
    X(TG_MISSING, "missing", 0, 0, TG_ONLY_MOVES, 0, HAS(missing)) \
    /* the tensors among the arguments of `callee`; it has an effect unless that is pure */ \
    X(TG_INVOKE, "invoke", TG_ANY_NUMBER, 0, TG_VARIES, TG_ALL_AXES, HAS(callee)) \
    /* x, of int64: refuses the call if an element is out of range */ \
    X(TG_CHECK, "check", 1, 0, TG_HAS_EFFECT, 0, \
      HAS(check.min), HAS(check.max), HAS(check.subject), HAS(check.rule)) \
    /* refuses the call unless `guard` holds, which cannot be checked before it starts */ \
    X(TG_REQUIRE, "require", 0, 0, TG_HAS_EFFECT, 0, HAS(guard)) \
    /* float64 values from 0 up to 1, new each time */ \
    X(TG_RANDOM, "random", 0, 0, TG_HAS_EFFECT, 0, NOTHING) \
    /* x: its one element becomes the value of the symbol `scalar` */ \
    X(TG_ITEM, "item", 1, 0, TG_HAS_EFFECT, TG_ALL_AXES, HAS(scalar)) \
    /* the condition is `scalar` */ \
    X(TG_IF, "if", 0, 0, TG_MARKS_REGION, 0, HAS(scalar)) \
    X(TG_ELSE, "else", TG_ANY_NUMBER, 0, TG_MARKS_REGION, TG_ALL_AXES, HAS(partner)) \
    /* its results are what it carries, as each round finds it */ \
    X(TG_LOOP, "loop", TG_ANY_NUMBER, 0, TG_MARKS_REGION, TG_ALL_AXES, NOTHING) \
    /* leaves the loop unless `scalar` holds */ \
    X(TG_WHILE, "while", 0, 0, TG_MARKS_REGION, 0, HAS(scalar)) \
    X(TG_END, "end", TG_ANY_NUMBER, 0, TG_MARKS_REGION, TG_ALL_AXES, HAS(partner))
// clang-format on

typedef enum { TG_PRIMITIVES(TG_ENUMERATOR) } tg_primitive;

/* The operands of TG_MATMUL and TG_CONV. */
enum { TG_X, TG_W, TG_BIAS, TG_RESIDUAL };
/* Those of TG_ATTENTION. */
enum { TG_QUERIES, TG_KEYS, TG_VALUES, TG_MASK, TG_FIRST_KEY, TG_LAST_KEY, TG_ATTENTION_OPERANDS };

typedef struct tg_node *tg_value;
typedef TG_LIST(tg_value) tg_values;

/* Where a tg_custom_function comes from. */
typedef enum {
    TG_FROM_KERNELS,
    TG_FROM_EXTRAS,
    TG_FROM_CODECS,
    TG_FROM_SOURCE,
    TG_FROM_HOST
} tg_provider;
enum {
    TG_USES_PNG = 1,
    TG_USES_JPEG = 2,
    TG_READS_FILE = 4,
    TG_WRITES_FILE = 8,
    TG_USES_EXTRAS = 16
};
enum { TG_USES_CODECS = TG_USES_PNG | TG_USES_JPEG | TG_READS_FILE | TG_WRITES_FILE };

typedef struct {
    tg_provider provider;
    const char *name;     /* for messages, and for the host */
    const char *function; /* in C */
    unsigned uses;        /* a file is named by the first argument */
    bool is_pure;
    /* A list. Those that it writes to are the node's last results. */
    const struct tg_arg *arguments;
    TG_LIST(tg_expr) numbers; /* among those */
} tg_callee;

/* The structures below have no padding, so that nodes can be compared as bytes. */

typedef struct {
    int64_t rank;
    tg_expr sizes[TG_MAX_RANK];
} tg_shape;

enum { TG_NO_AXIS = -1 };

/* Moving one along axis i of the view moves step[i] along axis source[i] of the operand, or nowhere
 * for TG_NO_AXIS. The view's first element is at `start`, which goes by the operand's axes and is
 * NULL past them. */
typedef struct {
    tg_shape shape;
    int source[TG_MAX_RANK];
    tg_expr step[TG_MAX_RANK], start[TG_MAX_RANK];
} tg_view;

/* A function of one element. TG_CLAMP has its limits here; TG_NONE does nothing. */
typedef struct {
    int64_t op;
    double min, max;
} tg_function;

typedef struct {
    tg_expr kernel[3], stride[3], dilation[3], padding[3];
} tg_sliding;

/* Every integer, flag and kind is an int64_t. */
typedef union {
    int64_t index, axis, descends;
    const void *data;
    tg_expr scalar;
    tg_function pointwise;
    tg_view view;
    struct {
        tg_view view; /* the same */
        int64_t combines, kind;
    } paste;
    struct {
        int64_t kind;
        int64_t axes;  /* one bit for each */
        int64_t scans; /* along its one axis, which then keeps its size */
    } reduce;
    struct {
        int64_t kind;
        double epsilon;
    } norm;
    struct {
        tg_function activation;
        tg_sliding sliding;
        int64_t groups, format, pooling, adaptive;
        int64_t sums_plainly; /* noise in the place of a zero would show */
    } layer;
    struct {
        tg_expr scale;
        int64_t causal;
    } attention;
    struct {
        tg_expr min, max;
        const char *subject; /* what the values are, or NULL if `rule` says it all */
        const char *rule;
    } check;
    struct {
        int64_t mode, aligns_corners, antialiases;
        int64_t axes;       /* of the op that it is a part of */
        tg_expr factors[2]; /* reals, as the user gave them; 0 where only the size was given */
    } resize;
    struct {
        int64_t index;
        int64_t new_axes; /* a bit for each axis whose size is a symbol that is defined here */
    } result;
    const tg_guard *guard;
    const tg_callee *callee;
    tg_value partner; /* the END of an ELSE, and the ELSE of an END */
    const char *missing;
} tg_attributes;

/* ---- The rows, as data ---- */

typedef enum {
    TG_INTEGER_MEMBER,
    TG_REAL_MEMBER,
    TG_SIZES_MEMBER, /* one or more, which may be NULL */
    TG_FUNCTION_MEMBER,
    TG_VIEW_MEMBER,
    TG_GUARD_MEMBER,
    TG_CALLEE_MEMBER,
    TG_POINTER_MEMBER, /* to anything else */
} tg_member_type;

typedef struct {
    const char *path; /* NULL after the last */
    size_t offset, bytes;
    tg_member_type type;
    const tg_kind *kinds; /* of an integer; may be NULL */
} tg_attribute;

typedef struct {
    const char *name;
    int operand_count, optional_count;
    unsigned traits, mixed_axes;
    const tg_attribute *attributes;
} tg_primitive_info;

typedef struct {
    const char *name;
    unsigned operand_count, traits;
    const char *of_integers, *of_reals;
    tg_routine_form routine;
    tg_routine_types types;
} tg_pointwise_info;

extern const tg_primitive_info tg_primitives[];
extern const tg_pointwise_info tg_pointwise_ops[TG_POINTWISE_COUNT];

/* Whether `test` holds of any size or number among the attributes. */
bool tg_any_attribute(tg_primitive primitive, const tg_attributes *as, tg_expr_test *test,
                      void *context);

#endif

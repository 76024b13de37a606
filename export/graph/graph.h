/* The graph: pure SSA over a few primitives, in an order in which it can run.
 *
 * A node is its own result. Nothing is mutated and nothing has a layout: a view is a value like any
 * other, and what a model writes to its inputs and its state is listed at the end.
 *
 * Branches and loops are regions of the one list of nodes, and nest:
 *
 *     IF ... ELSE(results) ... END(results)
 *     LOOP(first values) ... WHILE ... END(next values)
 *
 * What is computed in a region leaves it only as a result of its END. */
#ifndef TG_EXPORT_GRAPH_GRAPH_H
#define TG_EXPORT_GRAPH_GRAPH_H

#include "export/graph/dtype.h"
#include "support/text.h"
#include "symshape/guard.h"

enum { TG_NO_AXIS = -1 };
enum { TG_MAX_RANK = 12, TG_MAX_NODES = 1000000, TG_MAX_REGION_DEPTH = 64, TG_MAX_INPUTS = 4096 };

typedef struct {
    int64_t rank;
    tg_expr sizes[TG_MAX_RANK];
} tg_shape;

/* Operands in brackets may be NULL. */
typedef enum {
    TG_INPUT,     /* graph.inputs[index] */
    TG_STATE,     /* graph.states[index], as the last call left it */
    TG_CONSTANT,  /* `data`, dense */
    TG_SCALAR,    /* `scalar`, at rank 0 */
    TG_IOTA,      /* 0, 1, 2, ... */
    TG_POINTWISE, /* operands of the node's own shape */
    TG_VIEW,      /* x */
    TG_RESHAPE,   /* x */
    TG_CAT,       /* any number of parts, along axis `index` */
    TG_GATHER,    /* x, index: the result at i is x[index[i], i...] */
    TG_PASTE,     /* x, part, [index]: x with `part` written to its `view`, indexed as by gather */
    TG_REDUCE,    /* x; the reduced axes stay, with size 1 */
    TG_NORM,      /* x, [weight], [bias], along the last axis */
    TG_MATMUL,    /* x[count, rows, depth], w[count, depth, columns], [bias], [residual] */
    TG_CONV,      /* x[batch, 3 axes, channels], w[filters, 3 axes, channels], [bias], [residual] */
    TG_POOL,      /* x[batch, 3 axes, channels] */
    TG_ATTENTION, /* q, k, v, [mask], each [batch, heads, positions, _] -> heads after positions */
    TG_PACK,      /* w[count, depth, columns], laid out for the kernels */
    TG_RESIZE,    /* x[batch, channels, height, width]; a pass may let it read uint8 as float32 */
    TG_SORT, /* x[count, rows, keys] -> [count, the first rows]: their positions, in stable order */
    TG_RESULT,  /* one of the `results` of its operand */
    TG_MISSING, /* a result that cannot be computed: an error only if it is used */
    /* Effects. */
    TG_CHECK,   /* x, of int64: refuses the call if an element is out of range */
    TG_REQUIRE, /* refuses the call unless `guard` holds, which cannot be checked before it starts
                 */
    TG_RANDOM,  /* float64 values from 0 up to 1, new each time */
    TG_ITEM,    /* x: its one element becomes the value of the symbol `scalar` */
    TG_INVOKE,  /* the tensors among the arguments of `callee` */
    /* Effects that mark regions. */
    TG_IF, /* the condition is `scalar` */
    TG_ELSE,
    TG_LOOP,  /* its results are what it carries, as each round finds it */
    TG_WHILE, /* leaves the loop unless `scalar` holds */
    TG_END,
} tg_primitive;

/* The operands of TG_MATMUL and TG_CONV. */
enum { TG_X, TG_W, TG_BIAS, TG_RESIDUAL };

/* Those from EXP on are functions of reals. */
// clang-format off
#define TG_POINTWISE_OPS(X) \
    X(NONE, none) X(CAST, cast) X(WHERE, where) X(CLAMP, clamp) \
    X(EQ, eq) X(NE, ne) X(LT, lt) X(LE, le) X(AND, and) X(OR, or) X(XOR, xor) \
    X(SHIFT_LEFT, shift_left) X(SHIFT_RIGHT, shift_right) X(GCD, gcd) \
    X(ADD, add) X(SUB, sub) X(MUL, mul) X(DIV, div) X(FMOD, fmod) X(POW, pow) \
    X(MIN, min) X(MAX, max) X(NEG, neg) X(ABS, abs) \
    X(EXP, exp) X(EXP2, exp2) X(EXPM1, expm1) X(LOG, log) X(LOG2, log2) X(LOG10, log10) \
    X(LOG1P, log1p) X(SQRT, sqrt) X(ERF, erf) X(ERFC, erfc) \
    X(SIN, sin) X(COS, cos) X(TAN, tan) X(ASIN, asin) X(ACOS, acos) X(ATAN, atan) \
    X(SINH, sinh) X(COSH, cosh) X(TANH, tanh) X(ASINH, asinh) X(ACOSH, acosh) X(ATANH, atanh) \
    X(ATAN2, atan2) X(HYPOT, hypot) X(COPYSIGN, copysign) X(NEXTAFTER, nextafter) \
    X(LOGB, logb) X(ERFINV, erfinv) X(I0, i0) \
    X(FLOOR, floor) X(CEIL, ceil) X(TRUNC, trunc) X(ROUND, nearbyint) \
    X(SIGMOID, sigmoid) X(SILU, silu) X(GELU, gelu) X(GELU_TANH, gelu_tanh) X(HARDSWISH, hardswish)
// clang-format on

#define TG_AS_ENUMERATOR(upper, lower) TG_##upper,
typedef enum { TG_POINTWISE_OPS(TG_AS_ENUMERATOR) TG_POINTWISE_COUNT } tg_pointwise;

typedef enum {
    TG_SUM,
    TG_PRODUCT,
    TG_LARGEST,
    TG_SMALLEST,
    TG_ARGMAX,
    TG_ARGMIN,
    TG_LOG_SUM
} tg_reduction;
typedef enum { TG_LAYER_NORM, TG_RMS_NORM, TG_SOFTMAX, TG_LOG_SOFTMAX } tg_normalisation;
typedef enum { TG_MAX_POOL, TG_MEAN_POOL, TG_MEAN_POOL_WITH_PADDING, TG_SUM_POOL } tg_pooling;

typedef enum {
    TG_NEAREST,
    TG_NEAREST_EXACT,
    TG_LINEAR,
    TG_CUBIC,
    TG_LANCZOS,
    TG_AREA
} tg_interpolation;

typedef struct tg_node *tg_value;
typedef TG_LIST(tg_value) tg_values;

/* Where a tg_custom_function comes from. */
typedef enum { TG_FROM_KERNELS, TG_FROM_CODECS, TG_FROM_SOURCE, TG_FROM_HOST } tg_provider;
enum { TG_USES_PNG = 1, TG_USES_JPEG = 2, TG_READS_FILE = 4, TG_WRITES_FILE = 8 };

typedef struct {
    tg_provider provider;
    const char *name;     /* for messages, and for the host */
    const char *function; /* in C */
    unsigned uses;        /* a file is named by the first argument */
    const struct tg_arg
        *arguments; /* a list; those that it writes to are the node's last results */
} tg_callee;

/* The structures below have no padding, so that nodes can be compared as bytes. */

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

typedef union {
    int64_t index;
    const void *data;
    tg_expr scalar;
    tg_function pointwise;
    tg_view view;
    struct {
        tg_reduction kind;
        unsigned axes; /* one bit for each */
        int64_t scans; /* along its one axis, which then keeps its size */
    } reduce;
    struct {
        int64_t kind;
        double epsilon;
    } norm;
    struct { /* of TG_MATMUL, TG_CONV, TG_POOL and TG_PACK */
        tg_function activation;
        tg_sliding sliding;
        int64_t groups;
        int64_t precision; /* the runtime's tg_precision, which a pass sets */
        tg_pooling pooling;
        int adaptive;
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
        tg_interpolation mode;
        bool aligns_corners, antialiases;
        int16_t axes;       /* of the op that it is a part of */
        tg_expr factors[2]; /* reals, as the user gave them; 0 where only the size was given */
    } resize;
    int64_t descends;
    struct {
        int64_t index;
        int64_t new_axes; /* a bit for each axis whose size is a symbol that is defined here */
    } result;
    const tg_guard *guard;
    const tg_callee *callee;
    tg_value partner; /* the END of an ELSE, and the ELSE of an END */
    const char *missing;
} tg_attributes;

struct tg_node {
    tg_primitive primitive;
    tg_dtype dtype;
    tg_shape shape;
    size_t operand_count;
    tg_value *operands;
    tg_attributes as;
    tg_values results; /* of TG_INVOKE, TG_LOOP and TG_END, used or not */
    const tg_origin *origin;
    bool is_weak;    /* a Python number, whose type gives way to a tensor's */
    tg_expr wrapped; /* of one past 2^63, whose `scalar` is a real: what it is among integers */

    size_t id;            /* its position, as of the last tg_graph_prune */
    size_t uses;          /* likewise; passes keep it from being too low */
    size_t stretch;       /* likewise: nodes with no mark of a region between them have the same */
    bool is_constant;     /* can be computed at export; kept up by tg_rewrite */
    tg_value replacement; /* set by a pass */
};

typedef struct {
    const char *name;
    tg_value value;
    tg_value update; /* what an input or a state holds after the call, if that changes */

    const void *initial;        /* of a state */
    const tg_origin *first_use; /* of an input; may be NULL */
} tg_terminal;

typedef TG_LIST(tg_terminal) tg_terminals;

/* A size, or a symbolic integer, that each call supplies. */
typedef struct {
    size_t input;
    int axis; /* TG_NO_AXIS for the input's value */
    tg_expr expr;
    tg_symbol *defines; /* the symbol that is solved from it; if none, it is only checked */
} tg_binding;

typedef struct {
    tg_value opening, middle; /* the second is its ELSE or WHILE, once that is passed */
    tg_moment start;
    size_t symbol_count; /* at the start */
} tg_region;

typedef struct {
    tg_arena *arena;
    tg_shapes *shapes;
    tg_values nodes;
    TG_LIST(tg_region) regions; /* that are open, as of tg_graph_pass */
    tg_terminals inputs, outputs, states;
    TG_LIST(tg_binding) bindings;
    const char *signature;    /* JSON: the nesting of the call, and the inputs that are constants */
    const char *verification; /* JSON */
    TG_LIST(const char *) warnings;
    TG_LIST(const char *) thawed;   /* the axes that are dynamic, though they were traced static */
    TG_LIST(tg_expr) assumed_sizes; /* those that the tracer took to be at least 2 */
    const char *producer;           /* such as "PyTorch 2.13.0" */
} tg_graph;

tg_graph *tg_graph_new(tg_arena *arena, tg_shapes *shapes);

/* Follows replacements, drops the nodes that nothing needs, and sets the others' `id` and `uses`.
 */
void tg_graph_prune(tg_graph *graph);

/* Whoever builds or walks the nodes passes each, so that the prover knows just what holds after it.
 * At the end, it forgets all since the start. */
void tg_graph_pass(tg_graph *graph, tg_value node);
/* The values that the inputs, states and outputs have or get. */
tg_values tg_graph_ends(const tg_graph *graph);

/* The guards that a call checks, in order. */
typedef TG_LIST(const tg_guard *) tg_guards;
tg_guards tg_graph_guards(const tg_graph *graph);
bool tg_is_assumed_size(const tg_graph *graph, tg_expr size);
/* The graph as text, one node to a line. */
const char *tg_graph_text(const tg_graph *graph);

/* An effect keeps its place in the order, and is never folded, merged or dropped. */
static inline bool tg_has_effect(tg_value node)
{
    return node->primitive >= TG_CHECK;
}

static inline bool tg_marks_region(tg_value node)
{
    return node->primitive >= TG_IF;
}

static inline bool tg_is_view(tg_value node)
{
    return node->primitive == TG_VIEW || node->primitive == TG_RESHAPE;
}

static inline bool tg_is_op(tg_value node, tg_pointwise op)
{
    return node->primitive == TG_POINTWISE && node->as.pointwise.op == op;
}

static inline int tg_rank(tg_value x)
{
    return (int)x->shape.rank;
}

/* The number or size that every element of `x` equals, or NULL. */
tg_expr tg_uniform_value(tg_value x);

const char *tg_primitive_name(tg_primitive primitive);
const char *tg_pointwise_name(tg_pointwise op);
/* Such as "float32[batch, 3]". */
const char *tg_type_text(tg_arena *arena, tg_value x);
const char *tg_shape_text(tg_arena *arena, const tg_shape *shape);
/* Such as "x.shape[0]". */
const char *tg_binding_text(const tg_graph *graph, const tg_binding *binding);

/* The product of the sizes of axes first..end - 1. */
tg_expr tg_shape_product(tg_shapes *s, const tg_shape *shape, int64_t first, int64_t end);
tg_expr tg_shape_count(tg_shapes *s, const tg_shape *shape);
bool tg_shape_is_static(const tg_shape *shape);
bool tg_shapes_match(tg_shapes *s, const tg_shape *a, const tg_shape *b);

#endif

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
 * What is computed in a region leaves it only as a result of its END.
 *
 * Complex values are only moved; complex.h computes on their parts. The first pass turns each into
 * pairs of reals, so no other pass meets one. */
#ifndef TG_EXPORT_GRAPH_GRAPH_H
#define TG_EXPORT_GRAPH_GRAPH_H

#include "export/graph/dtype.h"
#include "export/graph/primitives.h"
#include "support/text.h"
#include "symshape/guard.h"

enum {
    TG_MAX_NODES = 1000000,
    TG_MAX_REGION_DEPTH = 64,
    TG_MAX_INPUTS = 4096,
    TG_MAX_ENTRIES = 256
};

/* The source of a symbol that is the size of a state. */
#define TG_FROM_STATE "what the last call left"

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
    bool is_literal; /* a complex one, which is a tensor in all but that */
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
    bool is_pairs;   /* to the caller it is complex, and lacks the value's last axis */

    tg_bytes initial;           /* of a state */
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
    tg_expr passed_over; /* of a branch: where the other side is taken */
    struct tg_changes
        *changes; /* while it is derived: what it has done to the tensors from outside */
} tg_region;

/* An `if` that the graph keeps both sides of. */
typedef struct {
    tg_expr condition;
    const tg_origin *origin;
    const int64_t *witnesses[2]; /* where it holds, and where it does not; each may be NULL */
} tg_branching;

typedef struct tg_graph {
    tg_arena *arena;
    tg_shapes *shapes;
    const char *entry;     /* its name as an entry point, or NULL */
    struct tg_graph *next; /* of the same model, with the same states */
    tg_values nodes;
    TG_LIST(tg_region) regions; /* that are open, as of tg_graph_pass */
    tg_terminals inputs, outputs, states;
    TG_LIST(tg_binding) bindings;
    TG_LIST(tg_branching) branches;
    const char *signature;    /* JSON: the nesting of the call, and the inputs that are constants */
    const char *verification; /* JSON */
    const char *quantisation; /* JSON, of the first entry point only; may be NULL */
    TG_LIST(const char *) warnings;
    TG_LIST(const char *) thawed;   /* the axes that are dynamic, though they were traced static */
    TG_LIST(tg_expr) assumed_sizes; /* those that the tracer took to be at least 2 */
    const char *producer;           /* such as "PyTorch 2.13.0" */
} tg_graph;

/* Of the traces or the graphs of a model. */
#define TG_EACH_ENTRY(each, first)                   \
    for (__typeof__(*(first)) *each = (first); each; \
         each = each->next) // NOLINT(bugprone-macro-parentheses)

tg_graph *tg_graph_new(tg_arena *arena, tg_shapes *shapes);

/* Follows replacements, drops the nodes that nothing needs, and sets the others' `id` and `uses`.
 * A size from data needs the node that gives it. */
void tg_graph_prune(tg_graph *graph);

/* Sets used[index] for each symbol from data that the node, or one of its results, mentions. */
void tg_mark_data_symbols(tg_value node, bool *used);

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

static inline bool tg_has_trait(tg_value node, unsigned traits)
{
    return tg_primitives[node->primitive].traits & traits;
}

static inline bool tg_has_effect(tg_value node)
{
    return tg_has_trait(node, TG_HAS_EFFECT | TG_MARKS_REGION) ||
           (node->primitive == TG_INVOKE && !node->as.callee->is_pure);
}

static inline bool tg_marks_region(tg_value node)
{
    return tg_has_trait(node, TG_MARKS_REGION);
}

static inline bool tg_is_view(tg_value node)
{
    return tg_has_trait(node, TG_IS_VIEW);
}

static inline bool tg_is_op(tg_value node, tg_pointwise op)
{
    return node->primitive == TG_POINTWISE && node->as.pointwise.op == op;
}

static inline bool tg_is_comparison_of(tg_value node, tg_dtype dtype)
{
    return (tg_is_op(node, TG_EQ) || tg_is_op(node, TG_NE) || tg_is_op(node, TG_LT) ||
            tg_is_op(node, TG_LE)) &&
           node->operands[0]->dtype == dtype;
}

static inline int tg_rank(tg_value x)
{
    return (int)x->shape.rank;
}

static inline bool tg_is_complex(tg_value x)
{
    return tg_dtype_is_complex(x->dtype);
}

/* As the caller sees them. */
static inline tg_dtype tg_terminal_dtype(const tg_terminal *terminal)
{
    return terminal->is_pairs ? tg_dtype_complex(terminal->value->dtype) : terminal->value->dtype;
}

static inline int tg_terminal_rank(const tg_terminal *terminal)
{
    return tg_rank(terminal->value) - terminal->is_pairs;
}

/* What `x` is a view of, or `x` itself. */
static inline tg_value tg_unviewed(tg_value x)
{
    while (tg_is_view(x))
        x = x->operands[0];
    return x;
}

/* Whether the view shows each element of its operand, if it has any. */
bool tg_shows_all(tg_value view);

/* The number or size that every element of `x` equals, or NULL. */
tg_expr tg_uniform_value(tg_value x);

/* Whether that is a number, which the second gives. */
static inline bool tg_is_number(tg_value x)
{
    return tg_uniform_value(x) && tg_expr_is_number(tg_uniform_value(x));
}

static inline double tg_number_of(tg_value x)
{
    return tg_expr_number(tg_uniform_value(x));
}

/* Such as "float32[batch, 3]". */
const char *tg_type_text(tg_arena *arena, tg_value x);
const char *tg_shape_text(tg_arena *arena, const tg_shape *shape);
/* Such as "x.shape[0]", or for TG_NO_AXIS the input alone. */
const char *tg_axis_text(tg_arena *arena, const char *input, int axis);
const char *tg_binding_text(const tg_graph *graph, const tg_binding *binding);

/* The product of the sizes of axes first..end - 1. */
tg_expr tg_shape_product(tg_shapes *s, const tg_shape *shape, int64_t first, int64_t end);
tg_expr tg_shape_count(tg_shapes *s, const tg_shape *shape);
bool tg_shape_is_static(const tg_shape *shape);
bool tg_shapes_match(tg_shapes *s, const tg_shape *a, const tg_shape *b);

#endif

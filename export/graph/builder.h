/* Adds nodes to a graph, and guards to its shapes.
 *
 * Whatever cannot be built ends the enclosing tg_build at once, so an op states what it needs and
 * goes on as if it had it. All memory is the arena's, so nothing is left behind. */
#ifndef TG_EXPORT_GRAPH_BUILDER_H
#define TG_EXPORT_GRAPH_BUILDER_H

#include <setjmp.h>

#include "export/graph/graph.h"
#include "support/error.h"

typedef struct {
    tg_graph *graph;
    tg_shapes *s;
    tg_arena *arena;
    const tg_origin *origin; /* of what is being built, or NULL */
    tg_error *error;
    tg_dtype default_real; /* what integers and Python's reals give, where no tensor is real */
    jmp_buf escape;
} tg_builder;

/* Calls `body`. False if it was rejected. */
bool tg_build(tg_graph *graph, void (*body)(tg_builder *, void *), void *context, tg_error *error);

/* The message gets the op and the source line in front of it. */
_Noreturn void tg_reject(tg_builder *b, tg_status status, const char *format, ...) TG_PRINTF(3);

/* Ends the build after a failure that is in b->error already. */
_Noreturn void tg_abandon(tg_builder *b);

_Noreturn void tg_reject_complex(tg_builder *b);

/* Proves `condition`, or guards it: before a call starts or, if it depends on data or stands in a
 * region, at this point. `reason` says who needs it, as in "to reshape it". */
#define tg_require(b, condition, reason) tg_require_at(b, condition, reason, TG_HERE)
#define tg_require_equal(b, x, y, reason) tg_require(b, tg_expr_eq((b)->s, x, y), reason)
void tg_require_at(tg_builder *b, tg_expr condition, const char *reason, tg_frame site);
/* The same for any kind of guard. False if it cannot hold. */
bool tg_impose(tg_builder *b, tg_guard guard);
/* Answers as at the traced sizes, or as is likely of data, and requires that answer of all others.
 */
#define tg_branch(b, condition, reason) tg_branch_at(b, condition, reason, TG_HERE)
bool tg_branch_at(tg_builder *b, tg_expr condition, const char *reason, tg_frame site);
/* Requires what does not depend on any size. */
static inline void tg_expect(tg_builder *b, bool holds, const char *what)
{
    if (!holds)
        tg_reject(b, TG_MALFORMED, "expected %s", what);
}

/* The caller fills in the attributes. */
tg_value tg_node_new(tg_builder *b, tg_primitive primitive, tg_dtype dtype, const tg_shape *shape,
                     const tg_value *operands, size_t operand_count);

/* A node that has no value of its own. */
tg_value tg_effect_new(tg_builder *b, tg_primitive primitive, const tg_value *operands,
                       size_t operand_count);
/* The next result of `node`. Each size that is NULL becomes a new symbol. */
tg_value tg_result_new(tg_builder *b, tg_value node, tg_dtype dtype, tg_shape shape);
/* A TG_CAST, even to the same type. One to or from 16 bits has float32 on its other side. */
tg_value tg_conversion(tg_builder *b, tg_value x, tg_dtype dtype);
/* `x` as float32 if it has 16 bits, and otherwise as it is. */
tg_value tg_widened(tg_builder *b, tg_value x);
/* The one element of `x`, as a Python number. */
tg_value tg_item(tg_builder *b, tg_value x);
/* The same for an int64 that is known not to be negative. */
tg_expr tg_size_from(tg_builder *b, tg_value x);
/* `data` must live as long as the graph. */
tg_value tg_constant(tg_builder *b, tg_dtype dtype, const tg_shape *shape, const void *data);
tg_value tg_scalar(tg_builder *b, tg_dtype dtype, tg_expr value);
tg_value tg_iota(tg_builder *b, tg_expr count);
/* `what` completes "cannot compute". */
tg_value tg_missing(tg_builder *b, tg_dtype dtype, const tg_shape *shape, const char *what);

/* Python numbers: their type gives way to that of any tensor of their kind. */
tg_value tg_weak(tg_builder *b, tg_expr value);
tg_value tg_truth_value(tg_builder *b, tg_expr condition);
tg_value tg_int(tg_builder *b, int64_t value);
/* One past 2^63, which as in PyTorch is itself among reals, and wraps around among integers. */
tg_value tg_unsigned(tg_builder *b, uint64_t value);
tg_value tg_real(tg_builder *b, double value);

static inline tg_expr tg_fixed(tg_builder *b, int64_t size)
{
    return tg_expr_int(b->s, size);
}

/* Counts a negative axis from the end. Rank 0 is taken as rank 1, as PyTorch does. */
int tg_axis(tg_builder *b, int64_t axis, int rank);
tg_expr tg_size(tg_builder *b, tg_value x, int64_t axis);
/* Each of these rejects a rank past the limit. */
void tg_shape_push(tg_builder *b, tg_shape *shape, tg_expr size);
void tg_shape_push_axes(tg_builder *b, tg_shape *shape, const tg_shape *from, int64_t first,
                        int64_t end);

/* A shape from its sizes. */
#define TG_SHAPE(...) \
    (&(tg_shape){sizeof((tg_expr[]){__VA_ARGS__}) / sizeof(tg_expr), {__VA_ARGS__}})

#endif

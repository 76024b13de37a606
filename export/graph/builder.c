#include "export/graph/builder.h"

#include <inttypes.h>

#include "export/graph/complex.h"
#include "symshape/evaluate.h"
#include "symshape/polynomial.h"
#include "symshape/print.h"
#include "symshape/prover.h"
#include "symshape/witness.h"

static void reject_overflow(tg_builder *b)
{
    if (b->s->overflowed)
        tg_reject(b, TG_OUT_OF_MEMORY, "a size passes 64 bits, or its expression is too long");
}

bool tg_build(tg_graph *graph, void (*body)(tg_builder *, void *), void *context, tg_error *error)
{
    tg_builder b = {.graph = graph,
                    .s = graph->shapes,
                    .arena = graph->arena,
                    .error = error,
                    .default_real = TG_FLOAT32};
    if (setjmp(b.escape))
        return false;
    body(&b, context);
    reject_overflow(&b);
    return true;
}

void tg_reject(tg_builder *b, tg_status status, const char *format, ...)
{
    tg_text problem = {.arena = b->arena};
    va_list arguments;
    va_start(arguments, format);
    tg_text_vprintf(&problem, format, arguments);
    va_end(arguments);
    const char *place = tg_origin_text(b->arena, b->origin);
    const tg_frame *frame = tg_origin_frame(b->origin);
    const char *op = b->origin && b->origin->op ? b->origin->op : "",
               *code = frame && frame->code ? frame->code : "";
    const char *operands =
        b->origin && b->origin->operands && *b->origin->operands ? b->origin->operands : NULL;
    tg_error_set(b->error, status, "%s%s%s%s%s%s%s%s%s", place, *place ? ": " : "", op,
                 operands ? " on " : "", operands ? operands : "", *op ? ": " : "", problem.data,
                 *code ? "\n    " : "", code);
    tg_abandon(b);
}

void tg_reject_complex(tg_builder *b)
{
    tg_reject(
        b, TG_UNSUPPORTED,
        "it is not supported on complex numbers: give it their parts, from torch.view_as_real");
}

void tg_abandon(tg_builder *b)
{
    longjmp(b->escape, 1);
}

/* What holds if `condition` does wherever the open branches on sizes are taken. It is not
 * simplified, since the prover now takes those for granted. */
static tg_expr where_taken(tg_builder *b, tg_expr condition)
{
    TG_EACH(region, b->graph->regions) {
        tg_expr test = region->opening->primitive == TG_IF ? region->opening->as.scalar : NULL;
        if (test && !test->is_from_data && !tg_expr_is_int(test))
            condition = tg_expr_intern(b->s, TG_EXPR_OR, region->passed_over, condition);
    }
    return condition;
}

/* As tg_assume, for a guard that is checked at this point of a call. */
static bool assume_from_here(tg_builder *b, tg_guard guard)
{
    guard.condition = tg_expr_and(b->s, guard.condition, tg_fixed(b, 1));
    tg_truth truth = tg_decide(b->s, guard.condition);
    if (truth != TG_OPEN)
        return truth == TG_PROVED;
    guard.steps = tg_stack_capture(b->arena);
    if (!guard.condition->is_from_data) {
        const int64_t *witness =
            b->s->has_moved_hints ? tg_find_witness(b->s, guard.condition) : NULL;
        if (witness) /* the last was only a guess at the sizes that the branch is for */
            tg_set_hints(b->s, witness, b->s->symbols.count);
        tg_guard *deferred = tg_duplicate(b->arena, &guard, 1, sizeof guard);
        deferred->condition = where_taken(b, guard.condition);
        deferred->is_deferred = true;
        if (tg_hint(deferred->condition) != 1)
            return false;
        TG_PUSH(b->arena, b->s->guards, deferred);
    }
    tg_value node = tg_effect_new(b, TG_REQUIRE, NULL, 0);
    node->as.guard = tg_duplicate(b->arena, &guard, 1, sizeof guard);
    tg_graph_pass(b->graph, node);
    return true;
}

bool tg_impose(tg_builder *b, tg_guard guard)
{
    reject_overflow(b);
    return guard.condition->is_from_data || b->graph->regions.count ? assume_from_here(b, guard)
                                                                    : tg_assume(b->s, guard);
}

void tg_require_at(tg_builder *b, tg_expr condition, const char *reason, tg_frame site)
{
    if (!tg_impose(b, (tg_guard){TG_GUARD_NEEDED, condition, reason, b->origin, .site = site}))
        tg_reject(b, TG_MALFORMED, "%s not allow it %s%s%s",
                  condition->is_from_data ? "its other checks do"
                                          : "the sizes it was traced with do",
                  reason, tg_expr_is_int(condition) ? "" : ": that needs ",
                  tg_expr_is_int(condition) ? "" : tg_expr_text(b->arena, condition));
}

bool tg_branch_at(tg_builder *b, tg_expr condition, const char *reason, tg_frame site)
{
    tg_truth truth = condition->is_from_data ? tg_decide(b->s, condition) : TG_OPEN;
    bool holds = truth == TG_OPEN ? tg_hint(condition) != 0 : truth == TG_PROVED;
    tg_require_at(b, holds ? condition : tg_expr_not(b->s, condition), reason, site);
    return holds;
}

static void note_use(tg_builder *b, tg_value x)
{
    x->uses++;
    if (x->primitive == TG_INPUT && !b->graph->inputs.items[x->as.index].first_use)
        b->graph->inputs.items[x->as.index].first_use = b->origin;
}

tg_value tg_node_new(tg_builder *b, tg_primitive primitive, tg_dtype dtype, const tg_shape *shape,
                     const tg_value *operands, size_t operand_count)
{
    reject_overflow(b);
    if (b->graph->nodes.count >= TG_MAX_NODES)
        tg_reject(b, TG_OUT_OF_MEMORY, "the graph has more than %d nodes, which is the limit",
                  TG_MAX_NODES);
    tg_value node = TG_NEW(b->arena, struct tg_node, 1);
    node->primitive = primitive;
    node->dtype = dtype;
    tg_shape_push_axes(b, &node->shape, shape, 0, shape->rank);
    node->operands = tg_duplicate(b->arena, operands, operand_count, sizeof(tg_value));
    node->operand_count = operand_count;
    node->origin = b->origin;
    bool has_complex = tg_is_complex(node);
    for (size_t i = 0; i < operand_count; i++) {
        if (operands[i]) {
            note_use(b, operands[i]);
            has_complex |= tg_is_complex(operands[i]);
        }
    }
    if (has_complex &&
        !tg_has_trait(node, TG_IS_LEAF | TG_IS_VIEW | TG_MARKS_REGION | TG_ONLY_MOVES))
        tg_reject_complex(b);
    TG_PUSH(b->arena, b->graph->nodes, node);
    return node;
}

tg_value tg_effect_new(tg_builder *b, tg_primitive primitive, const tg_value *operands,
                       size_t operand_count)
{
    return tg_node_new(b, primitive, TG_BOOL, &(tg_shape){0}, operands, operand_count);
}

static tg_expr data_symbol(tg_builder *b, tg_expr_kind kind, const char *what, tg_range range)
{
    const char *place = tg_origin_text(b->arena, b->origin);
    const char *op = b->origin && b->origin->op ? b->origin->op : "a branch or a loop";
    const char *source = tg_format(b->arena, "%s of %s%s%s", what, op, *place ? " at " : "", place);
    return tg_expr_data_symbol(b->s, kind, "?", source, range) /* derive.c names it */;
}

tg_value tg_result_new(tg_builder *b, tg_value node, tg_dtype dtype, tg_shape shape)
{
    if (node->primitive == TG_INVOKE && tg_dtype_is_complex(dtype))
        tg_reject_complex(b);
    int64_t new_axes = 0;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (!shape.sizes[axis]) {
            shape.sizes[axis] =
                data_symbol(b, TG_EXPR_SYMBOL, "a size of the result", (tg_range){0, TG_UNBOUNDED});
            new_axes |= 1 << axis;
        }
    }
    tg_value result = tg_node_new(b, TG_RESULT, dtype, &shape, &node, 1);
    result->as.result.index = (int64_t)node->results.count;
    result->as.result.new_axes = new_axes;
    TG_PUSH(b->arena, node->results, result);
    return result;
}

tg_value tg_conversion(tg_builder *b, tg_value x, tg_dtype dtype)
{
    tg_value node = tg_node_new(b, TG_POINTWISE, dtype, &x->shape, &x, 1);
    node->as.pointwise.op = TG_CAST;
    return node;
}

tg_value tg_widened(tg_builder *b, tg_value x)
{
    return tg_dtype_is_half(x->dtype) ? tg_conversion(b, x, TG_FLOAT32) : x;
}

tg_value tg_item(tg_builder *b, tg_value x)
{
    if (x->is_weak)
        return x;
    tg_require_equal(b, tg_shape_count(b->s, &x->shape), tg_fixed(b, 1),
                     "to take a tensor as one number");
    x = tg_widened(b, x);
    bool is_truth = x->dtype == TG_BOOL;
    tg_expr value = data_symbol(
        b, tg_dtype_is_float(x->dtype) ? TG_EXPR_REAL_SYMBOL : TG_EXPR_SYMBOL, "the value",
        is_truth ? (tg_range){0, 1} : (tg_range){-TG_UNBOUNDED, TG_UNBOUNDED});
    tg_effect_new(b, TG_ITEM, &x, 1)->as.scalar = value;
    return is_truth ? tg_truth_value(b, tg_expr_ne(b->s, value, tg_fixed(b, 0)))
                    : tg_weak(b, value);
}

tg_expr tg_size_from(tg_builder *b, tg_value x)
{
    tg_expr size = data_symbol(b, TG_EXPR_SYMBOL, "a size of a state", (tg_range){0, TG_UNBOUNDED});
    size->symbol->source = TG_FROM_STATE;
    return tg_effect_new(b, TG_ITEM, &x, 1)->as.scalar = size;
}

tg_value tg_constant(tg_builder *b, tg_dtype dtype, const tg_shape *shape, const void *data)
{
    tg_value node = tg_node_new(b, TG_CONSTANT, dtype, shape, NULL, 0);
    node->as.data = data;
    return node;
}

/* `value` as `dtype` holds it, where an expression can say that. C's conversion does the rest: it
 * rounds to float32, and wraps around in the small integers. */
static tg_expr converted(tg_shapes *s, tg_dtype dtype, tg_expr value)
{
    if (dtype == TG_BOOL)
        return tg_expr_ne(s, value, tg_expr_int(s, 0));
    if (tg_dtype_is_float(dtype))
        return tg_expr_to_real(s, value);
    return tg_expr_of_reals(s, TG_EXPR_TRUNC, value, NULL);
}

tg_value tg_scalar(tg_builder *b, tg_dtype dtype, tg_expr value)
{
    if (tg_dtype_is_half(dtype))
        return tg_conversion(b, tg_scalar(b, TG_FLOAT32, value), dtype);
    if (tg_dtype_is_complex(dtype))
        return tg_complex(b, tg_scalar(b, tg_dtype_real(dtype), value), NULL);
    value = converted(b->s, dtype, value);
    tg_value node = tg_node_new(b, TG_SCALAR, dtype, &(tg_shape){0}, NULL, 0);
    node->as.scalar = value;
    return node;
}

tg_value tg_iota(tg_builder *b, tg_expr count)
{
    return tg_node_new(b, TG_IOTA, TG_INT64, TG_SHAPE(count), NULL, 0);
}

tg_value tg_missing(tg_builder *b, tg_dtype dtype, const tg_shape *shape, const char *what)
{
    tg_value node = tg_node_new(b, TG_MISSING, dtype, shape, NULL, 0);
    node->as.missing = what;
    return node;
}

tg_value tg_weak(tg_builder *b, tg_expr value)
{
    tg_dtype dtype = tg_expr_is_real(value) ? TG_FLOAT64 : TG_INT64;
    tg_value node = tg_scalar(b, dtype, value);
    node->is_weak = true;
    return node;
}

tg_value tg_truth_value(tg_builder *b, tg_expr condition)
{
    tg_value node = tg_weak(b, condition);
    node->dtype = TG_BOOL;
    return node;
}

tg_value tg_int(tg_builder *b, int64_t value)
{
    return tg_weak(b, tg_expr_int(b->s, value));
}

tg_value tg_unsigned(tg_builder *b, uint64_t value)
{
    tg_value node = tg_real(b, (double)value);
    node->dtype = TG_INT64;
    node->wrapped = tg_expr_int(b->s, (int64_t)value);
    return node;
}

tg_value tg_real(tg_builder *b, double value)
{
    return tg_weak(b, tg_expr_real(b->s, value));
}

int tg_axis(tg_builder *b, int64_t axis, int rank)
{
    int count = rank ? rank : 1;
    if (axis < -count || axis >= count)
        tg_reject(b, TG_MALFORMED, "a tensor of rank %d has no axis %" PRId64, rank, axis);
    return (int)(axis < 0 ? axis + count : axis);
}

tg_expr tg_size(tg_builder *b, tg_value x, int64_t axis)
{
    int index = tg_axis(b, axis, tg_rank(x));
    return tg_rank(x) ? x->shape.sizes[index] : tg_fixed(b, 1);
}

void tg_shape_push(tg_builder *b, tg_shape *shape, tg_expr size)
{
    if (shape->rank == TG_MAX_RANK)
        tg_reject(b, TG_OUT_OF_MEMORY, "this needs more than %d axes, which is the limit",
                  TG_MAX_RANK);
    shape->sizes[shape->rank++] = size;
}

void tg_shape_push_axes(tg_builder *b, tg_shape *shape, const tg_shape *from, int64_t first,
                        int64_t end)
{
    for (int64_t axis = first; axis < end; axis++)
        tg_shape_push(b, shape, from->sizes[axis]);
}

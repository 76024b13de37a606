#include "export/graph/invariants.h"

#include <stdlib.h>
#include <string.h>

#include "symshape/evaluate.h"

/* A branch, or all of a loop. */
typedef struct scope {
    struct scope *outer;
    tg_primitive last_mark;
} scope;

typedef struct {
    const tg_graph *graph;
    scope *current;       /* NULL outside all regions */
    const scope **scopes; /* by node id */
    bool *is_defined;     /* by symbol */
} walk;

/* A leaf, and what is constant, takes no step in its region: so it may be used after that. */
static bool is_visible(const walk *w, tg_value x)
{
    const scope *open = w->current;
    while (open && open != w->scopes[x->id])
        open = open->outer;
    return open == w->scopes[x->id] || tg_has_trait(x, TG_IS_LEAF) || x->is_constant;
}

static const char *fault_of_use(const walk *w, tg_value x, size_t position)
{
    if (x->id >= position || w->graph->nodes.items[x->id] != x)
        return "uses a node that does not come before it";
    return is_visible(w, x) ? NULL : "uses a node from a region that has ended";
}

static const char *fault_of_operands(const walk *w, tg_value node)
{
    const tg_primitive_info *row = &tg_primitives[node->primitive];
    const size_t needed = node->primitive == TG_POINTWISE
                              ? tg_pointwise_ops[node->as.pointwise.op].operand_count
                          : row->operand_count == TG_ANY_NUMBER ? node->operand_count
                                                                : (size_t)row->operand_count;
    const char *fault = node->operand_count == needed + row->optional_count
                            ? NULL
                            : "has a wrong number of operands";
    for (size_t i = 0; i < node->operand_count && !fault; i++)
        fault = node->operands[i] ? fault_of_use(w, node->operands[i], node->id)
                : i < needed      ? "lacks an operand"
                                  : NULL;
    return fault;
}

static const char *fault_of_attributes(const walk *w, tg_value node)
{
    (void)w;
    static const unsigned char zeros[sizeof node->as];
    unsigned char rest[sizeof node->as];
    memcpy(rest, &node->as, sizeof rest);
    for (const tg_attribute *each = tg_primitives[node->primitive].attributes; each->path; each++)
        memset(rest + each->offset, 0, each->bytes);
    return memcmp(rest, zeros, sizeof rest) ? "has an attribute that its row does not list" : NULL;
}

static tg_dtype dtype_within(tg_value node, tg_value x)
{
    return x->dtype == TG_UINT8 && tg_has_trait(node, TG_MAY_BE_BYTES) ? TG_FLOAT32 : x->dtype;
}

static const char *fault_of_dtypes(const walk *w, tg_value node)
{
    (void)w;
    if (node->primitive == TG_MATMUL && node->dtype == TG_INT32 && node->as.layer.format != TG_FP32)
        return node->operands[TG_X]->dtype == TG_UINT8 ? NULL : "sums what is not bytes";
    const bool is_pointwise = node->primitive == TG_POINTWISE && !tg_is_op(node, TG_CAST);
    const bool compares =
        is_pointwise && tg_pointwise_ops[node->as.pointwise.op].traits & TG_COMPARES;
    bool fits = compares
                    ? node->dtype == TG_BOOL
                    : !tg_has_trait(node, TG_IN_FLOAT32) || dtype_within(node, node) == TG_FLOAT32;
    for (size_t i = 0; i < node->operand_count; i++) {
        tg_value x = node->operands[i];
        if (is_pointwise)
            fits &= x->dtype == (tg_is_op(node, TG_WHERE) && i == 0 ? TG_BOOL
                                 : compares                         ? node->operands[0]->dtype
                                                                    : node->dtype);
        else if (x && (tg_has_trait(node, TG_IN_FLOAT32) ||
                       (tg_has_trait(node, TG_KEEPS_DTYPE) && i == 0)))
            fits &= dtype_within(node, x) == dtype_within(node, node);
    }
    return fits ? NULL : "has dtypes that do not fit together";
}

/* Sizes are compared as they were traced. That says nothing of those from data, or in a branch that
 * the traced call may not have taken. */
static bool was_traced(const walk *w, const tg_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->sizes[axis]->is_from_data || (w->current && !tg_expr_is_int(shape->sizes[axis])))
            return false;
    return true;
}

static uint64_t traced_count(const tg_shape *shape)
{
    uint64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= (uint64_t)tg_hint(shape->sizes[axis]);
    return count;
}

static bool may_equal(const walk *w, const tg_shape *a, const tg_shape *b, int64_t but_for_axis)
{
    const bool is_known = a->rank == b->rank && was_traced(w, a) && was_traced(w, b);
    for (int axis = 0; is_known && axis < a->rank; axis++)
        if (axis != but_for_axis && tg_hint(a->sizes[axis]) != tg_hint(b->sizes[axis]))
            return false;
    return a->rank == b->rank;
}

static bool fits_operand(const walk *w, tg_value node, size_t which)
{
    const tg_shape *own = &node->shape, *other = &node->operands[which]->shape;
    switch (node->primitive) {
    case TG_POINTWISE:
        return may_equal(w, own, other, TG_NO_AXIS);
    case TG_CAT:
        return may_equal(w, own, other, node->as.axis);
    case TG_RESHAPE:
        return !was_traced(w, own) || !was_traced(w, other) ||
               traced_count(own) == traced_count(other);
    case TG_VIEW:
        return may_equal(w, own, &node->as.view.shape, TG_NO_AXIS);
    case TG_NORM:
    case TG_PASTE:
        return which != 0 || may_equal(w, own, other, TG_NO_AXIS);
    case TG_GATHER:
        return which != 1 || may_equal(w, own, other, TG_NO_AXIS);
    case TG_MATMUL:
    case TG_CONV:
        return which != TG_RESIDUAL || may_equal(w, own, other, TG_NO_AXIS);
    default:
        return true;
    }
}

static const char *fault_of_shapes(const walk *w, tg_value node)
{
    for (size_t i = 0; i < node->operand_count; i++)
        if (node->operands[i] && !fits_operand(w, node, i))
            return "has a shape that does not fit its operands";
    return NULL;
}

static const char *fault_of_symbols(const walk *w, tg_value node)
{
    const size_t count = w->graph->shapes->symbols.count;
    bool *is_used = calloc(count + 1, sizeof *is_used), is_early = false;
    if (!is_used)
        tg_out_of_memory();
    tg_mark_data_symbols(node, is_used);
    for (size_t i = 0; i < count; i++)
        is_early |= is_used[i] && w->graph->shapes->symbols.items[i]->expr->is_from_data &&
                    !w->is_defined[i];
    free(is_used);
    return is_early ? "uses a size from data that nothing has given yet" : NULL;
}

static void define_symbols(const walk *w, tg_value node)
{
    if (node->primitive == TG_ITEM)
        w->is_defined[node->as.scalar->symbol->index] = true;
    TG_EACH(result, node->results)
        for (int axis = 0; axis < tg_rank(*result); axis++)
            if ((*result)->as.result.new_axes >> axis & 1)
                w->is_defined[(*result)->shape.sizes[axis]->symbol->index] = true;
}

/* False if the mark is out of place. */
static bool follow_mark(walk *w, tg_primitive mark)
{
    const tg_primitive last = w->current ? w->current->last_mark : TG_END;
    if ((mark == TG_ELSE && last != TG_IF) || (mark == TG_WHILE && last != TG_LOOP) ||
        (mark == TG_END && last != TG_ELSE && last != TG_WHILE))
        return false;
    if (mark == TG_ELSE || mark == TG_END)
        w->current = w->current->outer;
    if (mark == TG_WHILE)
        w->current->last_mark = mark;
    else if (mark != TG_END)
        w->current = tg_duplicate(w->graph->arena, &(scope){w->current, mark}, 1, sizeof(scope));
    return true;
}

static const char *fault_of_node(walk *w, tg_value node)
{
    static const char *(*const checks[])(const walk *, tg_value) = {
        fault_of_operands, fault_of_attributes, fault_of_dtypes, fault_of_shapes, fault_of_symbols};
    const char *fault = NULL;
    define_symbols(w, node);
    for (size_t i = 0; i < TG_COUNT(checks) && !fault; i++)
        fault = checks[i](w, node);
    if (!fault && tg_marks_region(node) && !follow_mark(w, node->primitive))
        fault = "is out of place";
    w->scopes[node->id] = w->current;
    return fault;
}

const char *tg_graph_fault(const tg_graph *graph)
{
    tg_arena *arena = graph->arena;
    walk w = {graph, NULL, TG_NEW(arena, const scope *, graph->nodes.count),
              TG_NEW(arena, bool, graph->shapes->symbols.count)};
    TG_EACH(node, graph->nodes) {
        const char *fault = fault_of_node(&w, *node);
        if (fault)
            return tg_format(arena, "%%%zu, a %s, %s", (*node)->id,
                             tg_primitives[(*node)->primitive].name, fault);
    }
    if (w.current)
        return "a region has no end";
    tg_values ends = tg_graph_ends(graph);
    TG_EACH(end, ends)
        if (fault_of_use(&w, *end, graph->nodes.count))
            return tg_format(arena, "the end of the graph %s",
                             fault_of_use(&w, *end, graph->nodes.count));
    return NULL;
}

void tg_verify_graph(tg_builder *b, const char *after)
{
#ifndef TG_SANITIZED
    if (!getenv("TG_VERIFY_GRAPHS"))
        return;
#endif
    const char *fault = tg_graph_fault(b->graph);
    if (fault)
        tg_reject(b, TG_FAILED, "a bug in tgexport: after %s, %s", after, fault);
}

/* Whether an axis that was traced static may be made dynamic.
 *
 * Such a trace has lost every size that Python read: x.sum(0) / x.shape[0] is a division by 5. That
 * can matter only where slices along the axis meet, or where the number shows. So the slices are
 * followed through the graph, and the numbers are looked at. */

#include <inttypes.h>

#include "export/verify/verify.h"
#include "symshape/evaluate.h"
#include "symshape/prover.h"

/* Element i along `axis` of a value belongs to slice i / inner % size. */
typedef struct {
    int axis; /* TG_NO_AXIS for a value that depends on no slice */
    tg_expr inner;
} mark;

typedef struct {
    tg_shapes *s;
    const tg_declared *axis;
    const tg_symbol *symbol;
    mark *marks;         /* by node id */
    const char *problem; /* the first */
    tg_frame site;
} tracking;

static const mark unmarked = {TG_NO_AXIS};

static mark fail_at(tracking *t, const char *problem, tg_frame site)
{
    t->site = t->problem ? t->site : site;
    t->problem = t->problem ? t->problem : problem;
    return unmarked;
}

#define FAIL(t, problem) fail_at(t, problem, TG_HERE)

static mark mark_of(const tracking *t, tg_value x)
{
    return x ? t->marks[x->id] : unmarked;
}

static mark on_axis(mark m, int axis)
{
    return m.axis == TG_NO_AXIS ? m : (mark){axis, m.inner};
}

static mark combine(tracking *t, mark a, mark b)
{
    if (a.axis == TG_NO_AXIS || b.axis == TG_NO_AXIS)
        return a.axis == TG_NO_AXIS ? b : a;
    return a.axis == b.axis && a.inner == b.inner ? a : FAIL(t, "combines different slices");
}

/* The axis of the view that runs along all of the marked one, in order. */
static mark through_view(tracking *t, mark m, const tg_view *view, tg_value x)
{
    int found = TG_NO_AXIS, count = 0;
    for (int axis = 0; m.axis != TG_NO_AXIS && axis < view->shape.rank; axis++) {
        count += view->source[axis] == m.axis;
        found = view->source[axis] == m.axis ? axis : found;
    }
    if (m.axis != TG_NO_AXIS &&
        (count != 1 || !tg_expr_is(view->step[found], 1) || !tg_expr_is(view->start[m.axis], 0) ||
         !tg_proves_equal(t->s, view->shape.sizes[found], x->shape.sizes[m.axis])))
        return FAIL(t, "selects or reorders slices");
    return on_axis(m, found);
}

static mark through_reshape(tracking *t, mark m, tg_value node)
{
    if (m.axis == TG_NO_AXIS)
        return m;
    const tg_shape *from = &node->operands[0]->shape, *to = &node->shape;
    tg_expr stride =
        tg_expr_mul(t->s, m.inner, tg_shape_product(t->s, from, m.axis + 1, from->rank));
    for (int axis = 0; axis < to->rank; axis++) {
        tg_expr inner =
            tg_expr_exact_quotient(t->s, stride, tg_shape_product(t->s, to, axis + 1, to->rank));
        if (inner &&
            tg_expr_exact_quotient(t->s, to->sizes[axis], tg_expr_mul(t->s, inner, t->axis->size)))
            return (mark){axis, inner};
    }
    return FAIL(t, "reshapes across slices");
}

static bool runs_along(const tracking *t, tg_value x, int64_t axis)
{
    return mark_of(t, x).axis == axis || tg_mentions(x->shape.sizes[axis], t->symbol);
}

static mark through_reduction(tracking *t, tg_value x, unsigned axes)
{
    for (int axis = 0; axis < tg_rank(x); axis++)
        if (axes >> axis & 1 && runs_along(t, x, axis))
            return FAIL(t, "reduces over the slices");
    return mark_of(t, x);
}

static mark through_window(tracking *t, tg_value node)
{
    const tg_sliding *w = &node->as.layer.sliding;
    mark m = mark_of(t, node->operands[0]);
    int axis = m.axis - 1;
    bool is_pointwise = axis >= 0 && axis < 3 && !node->as.layer.adaptive &&
                        tg_expr_is(w->kernel[axis], 1) && tg_expr_is(w->stride[axis], 1) &&
                        tg_expr_is(w->padding[axis], 0);
    bool has_plain_filters =
        node->primitive == TG_POOL || mark_of(t, node->operands[TG_W]).axis == TG_NO_AXIS;
    if (has_plain_filters &&
        (m.axis <= 0 || is_pointwise || (m.axis == 4 && node->primitive == TG_POOL)))
        return m;
    return FAIL(t, "slides a window over the slices");
}

static mark through_attention(tracking *t, tg_value node)
{
    mark m = through_reduction(t, node->operands[0], node->as.attention.causal ? 0xc : 0x8);
    for (int i = 1; i < 3; i++)
        m = combine(t, m, through_reduction(t, node->operands[i], 0xc));
    m = combine(t, m, mark_of(t, node->operands[3]));
    return on_axis(m, m.axis == 1 ? 2 : m.axis == 2 ? 1 : m.axis);
}

static mark through_paste(tracking *t, tg_value node)
{
    const tg_view *view = &node->as.view;
    mark part = combine(t, mark_of(t, node->operands[1]), mark_of(t, node->operands[2]));
    if (part.axis != TG_NO_AXIS &&
        (part.axis = view->source[part.axis + (node->operands[2] != NULL)]) == TG_NO_AXIS)
        return FAIL(t, "writes several slices to one place");
    mark m = combine(t, mark_of(t, node->operands[0]), part);
    return through_view(t, m, view, node).axis == 0 && node->operands[2]
               ? FAIL(t, "writes to chosen slices")
               : m;
}

static mark through_gather(tracking *t, tg_value node)
{
    mark source = mark_of(t, node->operands[0]);
    if (source.axis == 0)
        return FAIL(t, "selects or reorders slices");
    return combine(t, on_axis(source, source.axis - 1), mark_of(t, node->operands[1]));
}

/* All that the primitive's row says. */
static mark through_row(tracking *t, tg_value node, unsigned mixed_axes)
{
    mark m = unmarked;
    for (size_t i = 0; i < node->operand_count; i++)
        if (node->operands[i])
            m = combine(t, m, through_reduction(t, node->operands[i], mixed_axes));
    return m;
}

static mark through_cat(tracking *t, tg_value node)
{
    const mark m = through_row(t, node, 0);
    return m.axis == node->as.axis ? FAIL(t, "joins tensors along the axis") : m;
}

/* The slices of what a branch gives are those of both sides. */
static mark through_result(tracking *t, tg_value node)
{
    tg_value end = node->operands[0];
    int64_t index = node->as.result.index;
    if (end->primitive != TG_END || !end->as.partner)
        return unmarked;
    return combine(t, mark_of(t, end->as.partner->operands[index]),
                   mark_of(t, end->operands[index]));
}

/* For a node that may do anything with the elements of its operands. */
static mark through_opaque(tracking *t, tg_value node, const char *problem)
{
    for (size_t i = 0; i < node->operand_count; i++)
        for (int axis = 0; axis < tg_rank(node->operands[i]); axis++)
            if (runs_along(t, node->operands[i], axis))
                return FAIL(t, problem);
    return unmarked;
}

/* The cases are the primitives of which more can be said than their rows do. */
static mark through(tracking *t, tg_value node)
{
    tg_value *x = node->operands;
    switch (node->primitive) {
    case TG_VIEW:
        return through_view(t, mark_of(t, x[0]), &node->as.view, x[0]);
    case TG_RESHAPE:
        return through_reshape(t, mark_of(t, x[0]), node);
    case TG_REDUCE:
        return through_reduction(t, x[0], node->as.reduce.axes);
    case TG_NORM:
        return through_reduction(
            t, x[0], node->as.norm.kind == TG_GROUP_NORM ? 0xc : 1U << (tg_rank(node) - 1));
    case TG_MATMUL:
        return combine(t, through_reduction(t, x[TG_X], 1U << 2),
                       through_reduction(t, x[TG_W], 1U << 1));
    case TG_CONV:
    case TG_POOL:
        return through_window(t, node);
    case TG_ATTENTION:
        return through_attention(t, node);
    case TG_GATHER:
        return through_gather(t, node);
    case TG_PASTE:
        return through_paste(t, node);
    case TG_ITEM:
    case TG_INVOKE:
        return through_opaque(t, node, "hands all slices to one op");
    case TG_LOOP:
    case TG_END:
        return node->as.partner ? unmarked
                                : through_opaque(t, node, "carries the slices through a loop");
    case TG_RESULT:
        return through_result(t, node);
    case TG_ELSE:
        return unmarked;
    case TG_CAT:
        return through_cat(t, node);
    default:
        return through_row(t, node, tg_primitives[node->primitive].mixed_axes);
    }
}

static mark of_input(tracking *t, tg_value input)
{
    mark m = unmarked;
    for (int axis = 0; axis < tg_rank(input); axis++)
        if (tg_mentions(input->shape.sizes[axis], t->symbol))
            m = input->shape.sizes[axis] == t->axis->size
                    ? combine(t, m, (mark){axis, tg_expr_int(t->s, 1)})
                    : m;
    return m;
}

bool tg_find_mixing(tg_verdict *verdict, const tg_declared *axis)
{
    const tg_graph *graph = verdict->derivation->graph;
    tracking t = {graph->shapes, axis, tg_symbol_of(axis),
                  TG_NEW(graph->arena, mark, graph->nodes.count)};
    TG_EACH(at, graph->nodes) {
        tg_value node = *at;
        t.marks[node->id] = node->primitive == TG_INPUT ? of_input(&t, node) : through(&t, node);
        if (t.problem) {
            const char *finding = tg_format(graph->arena,
                                            "it was traced static and the model %s, so a size that "
                                            "Python read may be frozen in it",
                                            t.problem);
            TG_PUSH(graph->arena, verdict->violations,
                    {TG_MIXED_SLICES, finding, axis, node->origin, .site = t.site});
            return true;
        }
    }
    return false;
}

/* The one number that `x` holds, if it is a literal or a stored tensor of one element. */
static bool number_in(tg_shapes *s, tg_value x, double *out)
{
    if (x && x->is_weak && tg_expr_is_number(x->as.scalar))
        *out = tg_expr_number(x->as.scalar);
    else if (!x || x->primitive != TG_CONSTANT || !x->as.data ||
             !tg_expr_is(tg_shape_count(s, &x->shape), 1))
        return false;
    else if (x->dtype == TG_FLOAT32 || x->dtype == TG_FLOAT64)
        *out = x->dtype == TG_FLOAT32 ? *(const float *)x->as.data : *(const double *)x->as.data;
    else
        *out = x->dtype == TG_INT64   ? (double)*(const int64_t *)x->as.data
               : x->dtype == TG_INT32 ? *(const int32_t *)x->as.data
                                      : 0;
    return true;
}

/* In view(x, [x.shape[0], -1]) the slices would end up in the -1, and w.expand(x.shape[0], -1)
 * would keep its rows. That holds at a traced size of 1 too. */
static bool may_hold_frozen_size(tg_shapes *s, const tg_shaping *call, const tg_declared *axis)
{
    const tg_shape *shape = &call->result->shape;
    int64_t sliced = 0, first_match = TG_MAX_RANK;
    while (sliced < shape->rank && !tg_mentions(shape->sizes[sliced], tg_symbol_of(axis)))
        sliced++;
    bool infers = false;
    for (size_t i = call->sizes->count; i--;) {
        double size = 0;
        number_in(s, call->sizes->items[i].value, &size);
        infers |= size == -1;
        first_match = size == (double)axis->traced ? (int64_t)i : first_match;
    }
    if (first_match == TG_MAX_RANK)
        return false;
    if (sliced == shape->rank)
        return axis->traced > 1 &&
               tg_shape_count(s, shape) != tg_shape_count(s, &call->operand->shape);
    return infers && (first_match < sliced || shape->sizes[sliced] != axis->size);
}

bool tg_find_suspects(tg_verdict *verdict, const tg_declared *axis)
{
    const tg_graph *graph = verdict->derivation->graph;
    double elements = 0;
    TG_EACH(input, graph->inputs)
        if (input->name == axis->input)
            elements = (double)tg_hint(tg_shape_count(graph->shapes, &input->value->shape));
    TG_EACH(literal, verdict->derivation->literals) {
        double number;
        if (!number_in(graph->shapes, literal->value, &number) || number <= 1 ||
            (number != (double)axis->traced && number != elements))
            continue;
        const char *finding = tg_format(
            graph->arena,
            "it was traced static and the model computes with %.0f, which may be %s frozen by the "
            "trace",
            number,
            number == (double)axis->traced ? "that size," : "the input's number of elements,");
        TG_PUSH(graph->arena, verdict->violations,
                {TG_SUSPECT_NUMBER, finding, axis, literal->origin, .site = TG_HERE});
        return true;
    }
    TG_EACH(call, verdict->derivation->shapings) {
        if (!may_hold_frozen_size(graph->shapes, call, axis))
            continue;
        const char *finding =
            tg_format(graph->arena,
                      "it was traced static and the model gives a shape with %" PRId64
                      " in it, which may be that size, frozen by the trace",
                      axis->traced);
        TG_PUSH(graph->arena, verdict->violations,
                {TG_SUSPECT_NUMBER, finding, axis, call->origin, .site = TG_HERE});
        return true;
    }
    return false;
}

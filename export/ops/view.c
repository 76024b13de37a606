/* Ops whose results are views of their argument. */
#include "export/op.h"
#include "symshape/evaluate.h"

/* Puts what is left of `count` in the place of a size of -1. */
static void infer_size(tg_builder *b, tg_shape *shape, tg_expr count)
{
    tg_expr *unknown = NULL;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (tg_expr_is(shape->sizes[axis], -1) && !unknown)
            *(unknown = &shape->sizes[axis]) = tg_fixed(b, 1);
        tg_require(b, tg_expr_ge(b->s, shape->sizes[axis], tg_fixed(b, 0)), "to reshape a tensor");
    }
    if (!unknown)
        return;
    tg_expr known = tg_shape_count(b->s, shape);
    tg_require(b, tg_expr_ge(b->s, known, tg_fixed(b, 1)), "to infer the size that is given as -1");
    tg_require_equal(b, tg_expr_mod(b->s, count, known), tg_fixed(b, 0), "to reshape a tensor");
    *unknown = tg_expr_floordiv(b->s, count, known);
}

/* The shape that is the second argument, or that the second argument has. */
static tg_shape wanted_shape(tg_builder *b, const tg_call *call)
{
    tg_value like = tg_arg_optional(b, call, "other");
    return like ? like->shape : tg_arg_shape(b, call, call->args.items[1].name);
}

static tg_value reshape(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_shape shape = wanted_shape(b, call);
    infer_size(b, &shape, tg_shape_count(b->s, &x->shape));
    return tg_reshape(b, x, &shape);
}

static tg_value flatten(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    if (tg_rank(x) == 0)
        return tg_flatten(b, x, 0, 0);
    int first = tg_arg_axis(b, call, "start_dim", tg_rank(x)),
        last = tg_arg_axis(b, call, "end_dim", tg_rank(x));
    tg_expect(b, first <= last, "start_dim not to follow end_dim");
    return tg_flatten(b, x, first, last + 1);
}

static tg_value unflatten(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    int axis = tg_arg_axis(b, call, "dim", tg_rank(x));
    tg_shape parts = tg_arg_shape(b, call, "sizes"), shape = {0};
    infer_size(b, &parts, tg_size(b, x, axis));
    tg_shape_push_axes(b, &shape, &x->shape, 0, axis);
    tg_shape_push_axes(b, &shape, &parts, 0, parts.rank);
    tg_shape_push_axes(b, &shape, &x->shape, axis + 1, tg_rank(x));
    return tg_reshape(b, x, &shape);
}

static tg_value expand(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_shape shape = wanted_shape(b, call);
    for (int axis = 0; axis < shape.rank; axis++) {
        if (tg_expr_is(shape.sizes[axis], -1))
            shape.sizes[axis] = tg_size(b, x, axis - shape.rank);
        tg_require(b, tg_expr_ge(b->s, shape.sizes[axis], tg_fixed(b, 0)), "to expand a tensor");
    }
    return tg_expand(b, x, &shape);
}

static tg_value permute(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_exprs listed = tg_arg_sizes(b, call, "dims");
    tg_expect(b,
              (int)listed.count == tg_rank(x) &&
                  tg_arg_axes(b, call, "dims", tg_rank(x)) == (1U << tg_rank(x)) - 1,
              "each axis once");
    int order[TG_MAX_RANK] = {0};
    for (size_t i = 0; i < listed.count; i++)
        order[i] = tg_axis(b, listed.items[i]->value, tg_rank(x));
    return tg_permute(b, x, order);
}

/* Of the two axes given, or else the last two. */
static tg_value transpose(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    int rank = tg_rank(x), order[TG_MAX_RANK] = {0};
    if (rank < 2)
        return x;
    bool is_given = call->args.count > 1;
    int first = is_given ? tg_arg_axis(b, call, call->args.items[1].name, rank) : rank - 2;
    int second = is_given ? tg_arg_axis(b, call, call->args.items[2].name, rank) : rank - 1;
    for (int axis = 0; axis < rank; axis++)
        order[axis] = axis == first ? second : axis == second ? first : axis;
    return tg_permute(b, x, order);
}

static tg_value reverse_axes(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    int order[TG_MAX_RANK] = {0};
    for (int axis = 0; axis < tg_rank(x); axis++)
        order[axis] = tg_rank(x) - 1 - axis;
    return tg_permute(b, x, order);
}

static tg_value move_axis(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return tg_move_axis(b, x, tg_arg_axis(b, call, "source", tg_rank(x)),
                        tg_arg_axis(b, call, "destination", tg_rank(x)));
}

static tg_value unsqueeze(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return tg_unsqueeze(b, x, tg_arg_axis(b, call, "dim", tg_rank(x) + 1));
}

static tg_value squeeze(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    unsigned axes = tg_arg_is_given(call, "dim") ? tg_arg_axes(b, call, "dim", tg_rank(x)) : ~0U;
    for (int axis = 0; axis < tg_rank(x); axis++)
        if (axes >> axis & 1 &&
            !tg_branch(b, tg_expr_eq(b->s, x->shape.sizes[axis], tg_fixed(b, 1)),
                       "to keep the rank that squeeze gave when it was traced"))
            axes &= ~(1U << axis);
    return tg_drop_axes(b, x, axes);
}

static tg_expr from_start(tg_builder *b, tg_expr position, tg_expr size)
{
    if (position->is_from_data)
        return tg_expr_select(b->s, tg_expr_lt(b->s, position, tg_fixed(b, 0)),
                              tg_expr_add(b->s, position, size), position);
    bool is_negative = tg_branch(b, tg_expr_lt(b->s, position, tg_fixed(b, 0)),
                                 "to count a position from the same end as when it was traced");
    return is_negative ? tg_expr_add(b->s, position, size) : position;
}

/* A limit of a Python slice, brought into 0..size. */
static tg_expr slice_limit(tg_builder *b, const tg_call *call, const char *name, tg_expr size,
                           tg_expr otherwise)
{
    const int64_t huge = INT64_C(1) << 56; /* past any size that a call may have */
    if (!tg_arg_is_given(call, name))
        return otherwise;
    tg_expr limit = tg_arg_size(b, call, name), zero = tg_fixed(b, 0);
    if (tg_expr_is_int(limit) && (limit->value > huge || limit->value < -huge))
        return limit->value > 0 ? size : zero;
    return tg_expr_min(b->s, tg_expr_max(b->s, from_start(b, limit, size), zero), size);
}

static tg_value slice(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_expect(b, tg_rank(x) > 0, "a tensor with at least one axis");
    int axis = tg_arg_axis(b, call, "dim", tg_rank(x));
    tg_expr size = x->shape.sizes[axis], step = tg_arg_size(b, call, "step"), zero = tg_fixed(b, 0);
    tg_require(b, tg_expr_gt(b->s, step, zero), "to step through a slice");
    tg_view view = tg_view_whole(b, x);
    view.start[axis] = slice_limit(b, call, "start", size, zero);
    view.step[axis] = step;
    tg_expr span = tg_expr_sub(b->s, slice_limit(b, call, "end", size, size), view.start[axis]);
    view.shape.sizes[axis] = tg_expr_ceildiv(b->s, tg_expr_max(b->s, span, zero), step);
    return tg_view_of(b, x, &view);
}

static tg_value part_of(tg_builder *b, tg_value x, int axis, tg_expr start, tg_expr length)
{
    tg_shapes *s = b->s;
    const char *reason = "to stay inside an axis";
    tg_require(b, tg_expr_ge(s, start, tg_fixed(b, 0)), reason);
    tg_require(b, tg_expr_ge(s, length, tg_fixed(b, 0)), reason);
    tg_require(b, tg_expr_le(s, tg_expr_add(s, start, length), tg_size(b, x, axis)), reason);
    return tg_narrow(b, x, axis, start, length);
}

static tg_value narrow(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    int axis = tg_arg_axis(b, call, "dim", tg_rank(x));
    tg_value given = tg_arg_named(call, "start")->value;
    tg_expect(b, given && !tg_dtype_is_float(given->dtype), "an integer as the start");
    tg_expr start = from_start(b, tg_item(b, given)->as.scalar, tg_size(b, x, axis));
    return part_of(b, x, axis, start, tg_arg_size(b, call, "length"));
}

static tg_value select_one(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    int axis = tg_arg_axis(b, call, "dim", tg_rank(x));
    tg_expr index = from_start(b, tg_arg_size(b, call, "index"), tg_size(b, x, axis));
    return tg_drop_axes(b, part_of(b, x, axis, index, tg_fixed(b, 1)), 1U << axis);
}

/* slice_scatter and select_scatter: `src`, written to the view that the op of that name gives. */
static tg_value scatter_view(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call),
             viewed = (tg_arg_is_given(call, "index") ? select_one : slice)(b, call);
    tg_value part = tg_cast(b, tg_arg_tensor(b, call, "src"), x->dtype);
    return tg_write_through(b, viewed, x, tg_expand(b, part, &viewed->shape));
}

/* How many results there are is fixed by the trace. */
static int64_t result_count(tg_builder *b, tg_expr count)
{
    enum { MOST_RESULTS = 1 << 20 };
    int64_t traced = tg_hint(count);
    tg_expect(b, traced <= MOST_RESULTS, "at most a million results");
    tg_require_equal(b, count, tg_fixed(b, traced), "to give as many parts as when it was traced");
    return traced;
}

static tg_value unbind(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    int axis = tg_arg_axis(b, call, "dim", tg_rank(x));
    for (int64_t i = 0, count = result_count(b, tg_size(b, x, axis)); i < count; i++)
        tg_return(
            b, call,
            tg_drop_axes(b, tg_narrow(b, x, axis, tg_fixed(b, i), tg_fixed(b, 1)), 1U << axis));
    return NULL;
}

/* Into parts of `length`. The last has what is left. */
static tg_value split_evenly(tg_builder *b, tg_call *call, tg_expr length, tg_expr count_if_empty)
{
    tg_value x = tg_arg_self(b, call);
    int axis = tg_arg_axis(b, call, "dim", tg_rank(x));
    tg_expr size = tg_size(b, x, axis), zero = tg_fixed(b, 0);
    bool is_empty =
        tg_branch(b, tg_expr_eq(b->s, size, zero), "to give as many parts as when it was traced");
    if (!is_empty)
        tg_require(b, tg_expr_gt(b->s, length, zero), "to split an axis");
    int64_t count =
        result_count(b, is_empty ? count_if_empty : tg_expr_ceildiv(b->s, size, length));
    for (int64_t i = 0; i < count; i++) {
        tg_expr start = tg_expr_linear(b->s, i, length, 0);
        tg_return(
            b, call,
            tg_narrow(b, x, axis, start, i < count - 1 ? length : tg_expr_sub(b->s, size, start)));
    }
    return NULL;
}

static tg_value split(tg_builder *b, tg_call *call)
{
    return split_evenly(b, call, tg_arg_size(b, call, "split_size"), tg_fixed(b, 1));
}

static tg_value chunk(tg_builder *b, tg_call *call)
{
    tg_expr chunks = tg_arg_size(b, call, "chunks");
    tg_expr size = tg_size(b, tg_arg_self(b, call), tg_arg_int(b, call, "dim"));
    tg_require(b, tg_expr_gt(b->s, chunks, tg_fixed(b, 0)), "to split an axis");
    return split_evenly(b, call, tg_expr_ceildiv(b->s, size, chunks), chunks);
}

static tg_value split_with_sizes(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    int axis = tg_arg_axis(b, call, "dim", tg_rank(x));
    tg_exprs lengths = tg_arg_sizes(b, call, call->args.items[1].name);
    tg_expr start = tg_fixed(b, 0);
    TG_EACH(length, lengths) {
        tg_return(b, call, part_of(b, x, axis, start, *length));
        start = tg_expr_add(b->s, start, *length);
    }
    tg_require_equal(b, start, tg_size(b, x, axis), "to split an axis");
    return NULL;
}

static tg_value unfold(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    int axis = tg_arg_axis(b, call, "dimension", tg_rank(x));
    tg_expr length = tg_arg_size(b, call, "size"), step = tg_arg_size(b, call, "step");
    tg_expr slack = tg_expr_sub(b->s, tg_size(b, x, axis), length), zero = tg_fixed(b, 0);
    tg_require(b, tg_expr_ge(b->s, tg_expr_min(b->s, slack, length), zero),
               "to fit a window in an axis");
    tg_require(b, tg_expr_gt(b->s, step, zero), "to step through an axis");
    tg_view view = tg_view_whole(b, x);
    if (tg_rank(x)) {
        view.shape.sizes[axis] = tg_expr_linear(b->s, 1, tg_expr_floordiv(b->s, slack, step), 1);
        view.step[axis] = step;
    }
    tg_view_push(b, &view, length, tg_rank(x) ? axis : TG_NO_AXIS);
    return tg_view_of(b, x, &view);
}

/* Only a weight's memory has a layout that is known here. */
static tg_value as_strided(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), stored = x;
    while (stored->primitive == TG_RESHAPE)
        stored = stored->operands[0];
    if (stored->primitive != TG_CONSTANT)
        tg_reject(b, TG_UNSUPPORTED, "it is supported only on a weight");
    x = tg_flatten(b, x, 0, tg_rank(x));
    tg_shape sizes = tg_arg_shape(b, call, "size"), strides = tg_arg_shape(b, call, "stride");
    tg_expect(b, sizes.rank == strides.rank, "a stride for each size");
    tg_view view = tg_view_begin(b, x);
    tg_expr zero = tg_fixed(b, 0), last = tg_arg_is_given(call, "storage_offset")
                                              ? tg_arg_size(b, call, "storage_offset")
                                              : zero;
    tg_expr least = view.start[0] = last;
    for (int axis = 0; axis < sizes.rank; axis++) {
        tg_view_push(b, &view, sizes.sizes[axis], 0);
        view.step[axis] = strides.sizes[axis];
        least = tg_expr_min(b->s, least, tg_expr_min(b->s, sizes.sizes[axis], strides.sizes[axis]));
        last = tg_expr_add(
            b->s, last,
            tg_expr_mul(b->s, tg_expr_linear(b->s, 1, sizes.sizes[axis], -1), strides.sizes[axis]));
    }
    tg_expr is_inside = tg_expr_or(b->s, tg_expr_lt(b->s, last, x->shape.sizes[0]),
                                   tg_expr_eq(b->s, tg_shape_count(b->s, &sizes), zero));
    tg_require(b, tg_expr_and(b->s, tg_expr_ge(b->s, least, zero), is_inside),
               "to stay inside a weight");
    return tg_view_of(b, x, &view);
}

const tg_op tg_view_ops[] = {
    {"as_strided(self, size, stride, storage_offset=None)", as_strided, 0, TG_ALIASES},
    {"view(self, size)", reshape, 0, TG_ALIASES},
    {"_unsafe_view(self, size)", reshape, 0, TG_ALIASES},
    {"view_as(self, other)", reshape, 0, TG_ALIASES},
    {"reshape(self, shape)", reshape, 0, TG_MAY_ALIAS},
    {"reshape_as(self, other)", reshape, 0, TG_MAY_ALIAS},
    {"flatten.using_ints(self, start_dim=0, end_dim=-1)", flatten, 0, TG_MAY_ALIAS},
    {"unflatten.int(self, dim, sizes)", unflatten, 0, TG_ALIASES},
    {"expand(self, size, implicit=False)", expand, 0, TG_ALIASES},
    {"expand_as(self, other)", expand, 0, TG_ALIASES},
    {"broadcast_to(self, size)", expand, 0, TG_ALIASES},
    {"permute(self, dims)", permute, 0, TG_ALIASES},
    {"transpose.int(self, dim0, dim1)", transpose, 0, TG_ALIASES},
    {"swapaxes(self, axis0, axis1)", transpose, 0, TG_ALIASES},
    {"t(self)", transpose, 0, TG_ALIASES},
    {"mT(self)", transpose, 0, TG_ALIASES},
    {"numpy_T(self)", reverse_axes, 0, TG_ALIASES},
    {"movedim.int(self, source, destination)", move_axis, 0, TG_ALIASES},
    {"moveaxis.int(self, source, destination)", move_axis, 0, TG_ALIASES},
    {"unsqueeze(self, dim)", unsqueeze, 0, TG_ALIASES},
    {"squeeze(self)", squeeze, 0, TG_ALIASES},
    {"squeeze.dim|dims(self, dim)", squeeze, 0, TG_ALIASES},
    {"slice.Tensor(self, dim=0, start=None, end=None, step=1)", slice, 0, TG_ALIASES},
    {"narrow.default|Tensor(self, dim, start, length)", narrow, 0, TG_ALIASES},
    {"select.int(self, dim, index)", select_one, 0, TG_ALIASES},
    {"slice_scatter(self, src, dim=0, start=None, end=None, step=1)", scatter_view},
    {"select_scatter(self, src, dim, index)", scatter_view},
    {"unbind.int(self, dim=0)", unbind, 0, TG_ALIASES},
    {"split.Tensor(self, split_size, dim=0)", split, 0, TG_ALIASES},
    {"split.sizes(self, split_size, dim=0)", split_with_sizes, 0, TG_ALIASES},
    {"split_with_sizes(self, split_sizes, dim=0)", split_with_sizes, 0, TG_ALIASES},
    {"chunk(self, chunks, dim=0)", chunk, 0, TG_ALIASES},
    {"unfold(self, dimension, size, step)", unfold, 0, TG_ALIASES},
    {0},
};

/* Views of all of a tensor. */
#include "export/ops/op.h"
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
    if (tg_rank(x) == 0 || !tg_arg_is_given(call, "start_dim"))
        return tg_flatten(b, x, 0, tg_rank(x));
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
    int rank = tg_rank(x);
    if (rank < 2)
        return x;
    bool is_given = call->args.count > 1;
    int first = is_given ? tg_arg_axis(b, call, call->args.items[1].name, rank) : rank - 2;
    int second = is_given ? tg_arg_axis(b, call, call->args.items[2].name, rank) : rank - 1;
    return tg_swap_axes(b, x, first, second);
}

static tg_value reverse_axes(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    int order[TG_MAX_RANK] = {0};
    for (int axis = 0; axis < tg_rank(x); axis++)
        order[axis] = tg_rank(x) - 1 - axis;
    return tg_permute(b, x, order);
}

/* The axes that are not moved keep their order. */
static tg_value move_axes(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    const int rank = tg_rank(x);
    tg_exprs from = tg_arg_sizes(b, call, "source"), to = tg_arg_sizes(b, call, "destination");
    unsigned moved = tg_arg_axes(b, call, "source", rank),
             filled = tg_arg_axes(b, call, "destination", rank);
    tg_expect(b,
              from.count == to.count && (size_t)__builtin_popcount(moved) == from.count &&
                  (size_t)__builtin_popcount(filled) == to.count,
              "as many different axes to move from as to");
    int order[TG_MAX_RANK] = {0};
    for (size_t i = 0; i < from.count; i++)
        order[tg_axis(b, to.items[i]->value, rank)] = tg_axis(b, from.items[i]->value, rank);
    for (int axis = 0; axis < rank; axis++) {
        if (!(filled >> axis & 1)) {
            order[axis] = __builtin_ctz(~moved);
            moved |= 1U << order[axis];
        }
    }
    return tg_permute(b, x, order);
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

/* Over the elements in row-major order. A front end sees to it that this is how they lie. */
static tg_value as_strided(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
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
    if (!is_inside->is_from_data && !tg_hint(is_inside))
        tg_reject(b, TG_UNSUPPORTED, "it reads memory outside its argument");
    tg_require(b, tg_expr_and(b->s, tg_expr_ge(b->s, least, zero), is_inside),
               "to stay inside a tensor");
    return tg_view_of(b, x, &view);
}

static tg_value strided_scatter(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), viewed = as_strided(b, call);
    return tg_write_through(
        b, viewed, x,
        tg_expand(b, tg_cast(b, tg_arg_tensor(b, call, "src"), x->dtype), &viewed->shape));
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
    {"movedim.int|intlist(self, source, destination)", move_axes, 0, TG_ALIASES},
    {"moveaxis.int|intlist(self, source, destination)", move_axes, 0, TG_ALIASES},
    {"unsqueeze(self, dim)", unsqueeze, 0, TG_ALIASES},
    {"squeeze(self)", squeeze, 0, TG_ALIASES},
    {"squeeze.dim|dims(self, dim)", squeeze, 0, TG_ALIASES},
    {"unfold(self, dimension, size, step)", unfold, 0, TG_ALIASES},
    {"as_strided_scatter(self, src, size, stride, storage_offset=None)", strided_scatter},
    {"ravel(self)", flatten, 0, TG_MAY_ALIAS},
    {"swapdims(self, dim0, dim1)", transpose, 0, TG_ALIASES},
    {0},
};

/* Views of a part of a tensor: slices and splits. */
#include "export/ops/op.h"
#include "symshape/evaluate.h"
#include "symshape/prover.h"
#include "symshape/witness.h"

/* At sizes that are not empty, which would make every formula longer for little use. */
static bool may_change_sign(tg_shapes *s, tg_expr position)
{
    tg_expr is_negative = tg_expr_lt(s, position, tg_expr_int(s, 0));
    if (tg_decide(s, is_negative) != TG_OPEN)
        return false;
    tg_expr other = tg_hint(is_negative) ? tg_expr_not(s, is_negative) : is_negative;
    TG_EACH(symbol, s->symbols)
        if (tg_mentions(position, *symbol))
            other = tg_expr_and(s, other, tg_expr_ne(s, (*symbol)->expr, tg_expr_int(s, 0)));
    return tg_find_witness(s, other);
}

static tg_expr from_start(tg_builder *b, tg_expr position, tg_expr size)
{
    if (position->is_from_data || may_change_sign(b->s, position))
        return tg_expr_select(b->s, tg_expr_lt(b->s, position, tg_fixed(b, 0)),
                              tg_expr_add(b->s, position, size), position);
    bool is_negative = tg_branch(b, tg_expr_lt(b->s, position, tg_fixed(b, 0)),
                                 "to count a position from the same end as when it was traced");
    return is_negative ? tg_expr_add(b->s, position, size) : position;
}

/* A limit of a Python slice, brought into 0..size. */
static tg_expr within(tg_builder *b, tg_expr limit, tg_expr size)
{
    const int64_t huge = INT64_C(1) << 56; /* past any size that a call may have */
    tg_expr zero = tg_fixed(b, 0);
    if (tg_expr_is_int(limit) && (limit->value > huge || limit->value < -huge))
        return limit->value > 0 ? size : zero;
    return tg_expr_min(b->s, tg_expr_max(b->s, from_start(b, limit, size), zero), size);
}

static tg_expr slice_limit(tg_builder *b, const tg_call *call, const char *name, tg_expr size,
                           tg_expr otherwise)
{
    return tg_arg_is_given(call, name) ? within(b, tg_arg_size(b, call, name), size) : otherwise;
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
        start = tg_expr_extend_sum(b->s, start, *length);
    }
    tg_require_equal(b, start, tg_size(b, x, axis), "to split an axis");
    return NULL;
}

/* Into parts that differ by at most one, the longer first. */
static void split_in(tg_builder *b, tg_call *call, int axis, tg_expr parts)
{
    tg_shapes *s = b->s;
    tg_value x = tg_arg_self(b, call);
    tg_require(b, tg_expr_gt(s, parts, tg_fixed(b, 0)), "to split an axis");
    tg_expr size = tg_size(b, x, axis), start = tg_fixed(b, 0);
    const int64_t count = result_count(b, parts);
    for (int64_t i = 0; i < count; i++) {
        tg_expr length =
            tg_expr_floordiv(s, tg_expr_linear(s, 1, size, count - 1 - i), tg_fixed(b, count));
        tg_return(b, call, tg_narrow(b, x, axis, start, length));
        start = tg_expr_extend_sum(s, start, length);
    }
}

enum { BY_DIM = -1 }; /* the variant is otherwise the axis, of a tensor that has it */

/* tensor_split and its kin: into a number of parts, or before each of some positions. */
static tg_value split_like_numpy(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    int axis = call->op->variant == BY_DIM ? tg_arg_axis(b, call, "dim", tg_rank(x))
                                           : call->op->variant * (tg_rank(x) > 1);
    tg_expr size = tg_size(b, x, axis), start = tg_fixed(b, 0);
    if (tg_arg_is_given(call, "sections")) {
        tg_expr parts = tg_arg_size(b, call, "sections");
        split_in(b, call, axis, parts);
        if (call->op->variant != BY_DIM)
            tg_require_equal(b, tg_expr_mod(b->s, size, parts), start, "to split an axis evenly");
        return NULL;
    }
    tg_exprs positions = tg_arg_sizes(b, call, "indices");
    for (size_t i = 0; i <= positions.count; i++) {
        tg_expr end = i < positions.count ? within(b, positions.items[i], size) : size;
        tg_return(b, call,
                  tg_narrow(b, x, axis, start,
                            tg_expr_max(b->s, tg_expr_sub(b->s, end, start), tg_fixed(b, 0))));
        start = end;
    }
    return NULL;
}

const tg_op tg_split_ops[] = {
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
    {"unsafe_split.Tensor(self, split_size, dim=0)", split, 0, TG_ALIASES},
    {"unsafe_split_with_sizes(self, split_sizes, dim=0)", split_with_sizes, 0, TG_ALIASES},
    {"unsafe_chunk(self, chunks, dim=0)", chunk, 0, TG_ALIASES},
    {"tensor_split.sections(self, sections, dim=0)", split_like_numpy, BY_DIM, TG_ALIASES},
    {"tensor_split.indices(self, indices, dim=0)", split_like_numpy, BY_DIM, TG_ALIASES},
    {"vsplit.int(self, sections)", split_like_numpy, 0, TG_ALIASES},
    {"vsplit.array(self, indices)", split_like_numpy, 0, TG_ALIASES},
    {"hsplit.int(self, sections)", split_like_numpy, 1, TG_ALIASES},
    {"hsplit.array(self, indices)", split_like_numpy, 1, TG_ALIASES},
    {"dsplit.int(self, sections)", split_like_numpy, 2, TG_ALIASES},
    {"dsplit.array(self, indices)", split_like_numpy, 2, TG_ALIASES},
    {0},
};

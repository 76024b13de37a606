/* NumPy's ways to add axes, stack tensors and make grids. */
#include "export/ops/positions.h"

/* A vector becomes a row; on the way to three axes, a new one goes last. */
static tg_value with_rank(tg_builder *b, tg_value x, int rank)
{
    tg_expect(b, x != NULL, "no None among the tensors");
    while (tg_rank(x) < rank)
        x = tg_unsqueeze(b, x, tg_rank(x) == 2 ? 2 : 0);
    return x;
}

static tg_value at_least(tg_builder *b, tg_call *call)
{
    if (!tg_arg_is_given(call, "tensors"))
        return with_rank(b, tg_arg_self(b, call), call->op->variant);
    tg_values parts = tg_arg_tensors(b, call, "tensors");
    TG_EACH(part, parts)
        tg_return(b, call, with_rank(b, *part, call->op->variant));
    return NULL;
}

enum { SIDEWAYS = 1, DOWNWARDS, IN_DEPTH, AS_COLUMNS };

static tg_value stack(tg_builder *b, tg_call *call)
{
    const int way = call->op->variant;
    tg_values parts = tg_arg_promoted(b, call);
    TG_EACH(part, parts)
        *part = way != AS_COLUMNS    ? with_rank(b, *part, way)
                : tg_rank(*part) < 2 ? tg_unsqueeze(b, with_rank(b, *part, 1), 1)
                                     : *part;
    return tg_join(b, parts,
                   way == DOWNWARDS  ? 0
                   : way == IN_DEPTH ? 2
                                     : tg_rank(parts.items[0]) > 1);
}

static tg_value broadcast(tg_builder *b, tg_call *call)
{
    tg_values parts = tg_arg_tensors(b, call, "tensors");
    tg_shape shape = {0};
    TG_EACH(part, parts)
        tg_broadcast_shape(b, &shape, &with_rank(b, *part, 0)->shape);
    TG_EACH(part, parts)
        tg_return(b, call, tg_expand(b, *part, &shape));
    return NULL;
}

/* Puts each along an axis of its own. With `swaps`, the first two change places. */
static void spread(tg_builder *b, tg_values lines, bool swaps)
{
    tg_shape shape = {0};
    swaps &= lines.count > 1;
    for (size_t i = 0; i < lines.count; i++)
        tg_shape_push(b, &shape,
                      with_rank(b, lines.items[swaps && i < 2 ? !i : i], 1)->shape.sizes[0]);
    for (int i = 0; i < shape.rank; i++)
        lines.items[i] = tg_expand(
            b,
            tg_along(b, with_rank(b, lines.items[i], 1), swaps && i < 2 ? !i : i, (int)shape.rank),
            &shape);
}

static tg_value meshgrid(tg_builder *b, tg_call *call)
{
    call->results = tg_arg_tensors(b, call, "tensors");
    spread(b, call->results, tg_arg_equals(call, "indexing", "xy"));
    return NULL;
}

/* One row for each point of a grid. */
static tg_value as_rows(tg_builder *b, tg_values grid)
{
    TG_EACH(part, grid)
        *part = tg_unsqueeze(b, tg_flatten(b, *part, 0, tg_rank(*part)), 1);
    return tg_cat(b, grid.items, grid.count, 1);
}

static tg_value cartesian_product(tg_builder *b, tg_call *call)
{
    tg_values lines = tg_arg_promoted(b, call);
    spread(b, lines, false);
    return lines.count == 1 ? lines.items[0] : as_rows(b, lines);
}

/* The points of a grid whose coordinates rise. */
static tg_value combinations(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), rises = tg_truth_value(b, tg_fixed(b, 1));
    const int64_t count = tg_arg_int(b, call, "r");
    tg_expect(b, tg_rank(x) == 1 && count >= 0 && count <= TG_MAX_RANK,
              "one axis, and at most 12 in a combination");
    if (!count)
        return tg_narrow(b, x, 0, tg_fixed(b, 0), tg_fixed(b, 0));
    tg_values places = {0}, values = {0};
    for (int64_t i = 0; i < count; i++) {
        TG_PUSH(b->arena, places, tg_iota(b, x->shape.sizes[0]));
        TG_PUSH(b->arena, values, x);
    }
    spread(b, places, false);
    spread(b, values, false);
    for (int64_t i = 1; i < count; i++)
        rises = tg_and(b, rises,
                       (tg_arg_bool(b, call, "with_replacement") ? tg_at_most : tg_less)(
                           b, places.items[i - 1], places.items[i]));
    return tg_take(
        b, as_rows(b, values), 0,
        tg_true_positions(b, tg_expand(b, tg_cast(b, rises, TG_BOOL), &places.items[0]->shape)));
}

/* 0 + 1 + ... + (n - 1), or 0 for a negative n */
static tg_expr triangular(tg_shapes *s, tg_expr n)
{
    n = tg_expr_max(s, n, tg_expr_int(s, 0));
    return tg_expr_floordiv(s, tg_expr_mul(s, n, tg_expr_linear(s, 1, n, -1)), tg_expr_int(s, 2));
}

/* How many have column - row < limit. Row i has i + limit of them, held to 0..columns. */
static tg_expr count_below(tg_shapes *s, tg_expr rows, tg_expr columns, tg_expr limit)
{
    tg_expr past = tg_expr_sub(s, limit, columns);
    tg_expr all = tg_expr_sub(s, triangular(s, tg_expr_add(s, limit, rows)), triangular(s, limit));
    return tg_expr_sub(
        s, all, tg_expr_sub(s, triangular(s, tg_expr_add(s, past, rows)), triangular(s, past)));
}

static tg_value triangle_indices(tg_builder *b, tg_call *call)
{
    tg_shapes *s = b->s;
    const bool is_upper = call->op->variant;
    tg_expr rows = tg_arg_size(b, call, "row"), columns = tg_arg_size(b, call, "col");
    tg_require(b, tg_expr_ge(s, tg_expr_min(s, rows, columns), tg_fixed(b, 0)), "to make a tensor");
    tg_expr limit = tg_expr_linear(s, 1, tg_arg_size(b, call, "offset"), !is_upper),
            count = count_below(s, rows, columns, limit);
    tg_value edge = tg_add(b, tg_unsqueeze(b, tg_iota(b, rows), 1), tg_weak(b, limit)),
             across = tg_iota(b, columns);
    tg_value places = tg_counted_positions(
        b, is_upper ? tg_at_most(b, edge, across) : tg_less(b, across, edge),
        is_upper ? tg_expr_sub(s, tg_expr_mul(s, rows, columns), count) : count);
    tg_value both[2];
    for (int i = 0; i < 2; i++)
        both[i] =
            tg_unsqueeze(b, tg_binary_op(b, i ? TG_FMOD : TG_DIV, places, tg_weak(b, columns)), 0);
    return tg_cast(b, tg_cat(b, both, 2, 0), tg_arg_dtype(b, call, TG_INT64));
}

static tg_value one_hot(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_expr classes = tg_arg_size(b, call, "num_classes"), zero = tg_fixed(b, 0);
    if (tg_expr_is(classes, -1))
        classes = tg_expr_linear(b->s, 1,
                                 tg_item(b, tg_reduce_axes(b, TG_LARGEST, x, ~0U))->as.scalar, 1);
    tg_require(b, tg_expr_gt(b->s, classes, zero), "to have a class");
    tg_check(b, x, zero, tg_expr_linear(b->s, 1, classes, -1), "a class", "the number of a class");
    return tg_cast(b, tg_equal(b, tg_unsqueeze(b, x, tg_rank(x)), tg_iota(b, classes)), TG_INT64);
}

static tg_value flip_one(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return tg_flip(b, x, tg_axis(b, call->op->variant, tg_rank(x)));
}

/* Each quarter turn flips the second axis, and swaps the two. */
static tg_value rotate(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_exprs given = tg_arg_sizes(b, call, "dims");
    tg_expect(b,
              given.count == 2 && __builtin_popcount(tg_arg_axes(b, call, "dims", tg_rank(x))) == 2,
              "two different axes");
    int first = tg_axis(b, given.items[0]->value, tg_rank(x)),
        second = tg_axis(b, given.items[1]->value, tg_rank(x));
    for (int64_t turns = tg_arg_int(b, call, "k") & 3; turns--;)
        x = tg_swap_axes(b, tg_flip(b, x, second), first, second);
    return x;
}

static tg_value shuffle_channels(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_expr groups = tg_arg_size(b, call, "groups"), channels = tg_size(b, x, 1);
    tg_require(b, tg_expr_gt(b->s, groups, tg_fixed(b, 0)), "to put channels in groups");
    tg_value split =
        tg_reshape(b, x,
                   TG_SHAPE(tg_size(b, x, 0), groups, tg_expr_floordiv(b->s, channels, groups),
                            tg_shape_product(b->s, &x->shape, 2, tg_rank(x))));
    return tg_reshape(b, tg_swap_axes(b, split, 1, 2), &x->shape);
}

#define AT_LEAST(n)                                                  \
    {"atleast_" #n "d(self)", at_least, n, TG_ALIASES},              \
    {                                                                \
        "atleast_" #n "d.Sequence(tensors)", at_least, n, TG_ALIASES \
    }

const tg_op tg_shape_ops[] = {
    AT_LEAST(1),
    AT_LEAST(2),
    AT_LEAST(3),
    {"hstack(tensors)", stack, SIDEWAYS},
    {"vstack(tensors)", stack, DOWNWARDS},
    {"row_stack(tensors)", stack, DOWNWARDS},
    {"dstack(tensors)", stack, IN_DEPTH},
    {"column_stack(tensors)", stack, AS_COLUMNS},
    {"broadcast_tensors(tensors)", broadcast, 0, TG_ALIASES},
    {"meshgrid(tensors)", meshgrid, 0, TG_ALIASES},
    {"meshgrid.indexing(tensors, indexing)", meshgrid, 0, TG_ALIASES},
    {"cartesian_prod(tensors)", cartesian_product},
    {"combinations(self, r=2, with_replacement=False)", combinations},
    {"tril_indices(row, col, offset=0, dtype=int64)", triangle_indices, false},
    {"triu_indices(row, col, offset=0, dtype=int64)", triangle_indices, true},
    {"one_hot(self, num_classes=-1)", one_hot},
    {"flipud(self)", flip_one, 0},
    {"fliplr(self)", flip_one, 1},
    {"rot90(self, k=1, dims=[0,1])", rotate},
    {"channel_shuffle(self, groups)", shuffle_channels},
    {"native_channel_shuffle(self, groups)", shuffle_channels},
    {0},
};

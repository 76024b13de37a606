/* Writes that combine: each value is added to, multiplied with or compared with what is at its
 * position, in order. Every position is checked on every call. */
#include <math.h>
#include <string.h>

#include "export/ops/positions.h"

typedef struct {
    tg_reduction kind;
    bool is_mean;
} manner;

static manner manner_of(tg_builder *b, const tg_call *call)
{
    static const struct {
        const char *name;
        manner how;
    } manners[] = {{"sum", {TG_SUM}},      {"add", {TG_SUM}},          {"mean", {TG_SUM, true}},
                   {"prod", {TG_PRODUCT}}, {"multiply", {TG_PRODUCT}}, {"amax", {TG_LARGEST}},
                   {"amin", {TG_SMALLEST}}};
    for (size_t i = 0; i < TG_COUNT(manners); i++)
        if (!tg_arg_is_given(call, "reduce") || tg_arg_equals(call, "reduce", manners[i].name))
            return manners[i].how;
    tg_reject(b, TG_MALFORMED, "unknown reduction");
}

/* Where the old element does not count, one that changes no result takes its place: for an extreme,
 * any of the values. */
static tg_value combined(tg_builder *b, const tg_call *call, const tg_selection *at,
                         tg_value values)
{
    const manner how = manner_of(b, call);
    const bool counts_old =
        !tg_arg_is_given(call, "include_self") || tg_arg_bool(b, call, "include_self");
    tg_selection onto = *at;
    if (!counts_old)
        onto.source = tg_write_at(b, at, at->source,
                                  how.kind == TG_SUM || how.kind == TG_PRODUCT
                                      ? tg_int(b, how.kind == TG_PRODUCT)
                                      : values);
    tg_value result = tg_combine(b, &onto, onto.source, values, how.kind);
    if (!how.is_mean)
        return result;
    onto.source = tg_full(b, TG_INT64, &result->shape, tg_fixed(b, counts_old));
    tg_value counts =
        tg_maximum(b, tg_combine(b, &onto, onto.source, tg_int(b, 1), TG_SUM), tg_int(b, 1));
    if (tg_dtype_is_float(result->dtype))
        return tg_div(b, result, counts);
    tg_value rest = tg_binary_op(b, TG_FMOD, result, counts); /* the quotient is floored */
    tg_value is_negative = tg_cast(b, tg_less(b, rest, tg_int(b, 0)), TG_INT64);
    return tg_cast(b, tg_sub(b, tg_binary_op(b, TG_DIV, result, counts), is_negative),
                   result->dtype);
}

static tg_value scatter(tg_builder *b, tg_call *call)
{
    tg_selection at = tg_arg_elements(b, call);
    tg_value values = tg_scattered_values(b, call, &at);
    return values ? combined(b, call, &at, values) : at.source;
}

static tg_value index_combine(tg_builder *b, tg_call *call)
{
    tg_selection at = tg_arg_slices(b, call, false);
    tg_value values = tg_arg_tensor(b, call, "source");
    if (tg_rank(at.source) == 0)
        values = tg_reshape(b, values, &at.source->shape);
    if (tg_arg_is_given(call, "alpha") && tg_arg_named(call, "alpha")->is_given)
        values = tg_mul(b, values, tg_cast(b, tg_arg_tensor(b, call, "alpha"), values->dtype));
    return combined(b, call, &at, values);
}

/* The number of the bag that each index is in, or `bags` if it is in none. */
static tg_value bag_of_each(tg_builder *b, const tg_call *call, tg_value indices, tg_expr bags)
{
    tg_value offsets = tg_cast(b, tg_arg_tensor(b, call, "offsets"), TG_INT64);
    tg_expr count = indices->shape.sizes[0], zero = tg_fixed(b, 0);
    tg_check(b, offsets, zero, count, "an offset", "where a bag starts");
    tg_value positions = tg_iota(b, offsets->shape.sizes[0]),
             is_first = tg_equal(b, positions, tg_int(b, 0));
    tg_value before =
        tg_take(b, offsets, 0, tg_maximum(b, tg_sub(b, positions, tg_int(b, 1)), tg_int(b, 0)));
    tg_insist(
        b,
        tg_where(b, is_first, tg_equal(b, offsets, tg_int(b, 0)), tg_at_most(b, before, offsets)),
        "the offsets of the bags do not start at 0, or are not in order");
    tg_value bag = tg_sub(b, tg_places_in(b, offsets, tg_iota(b, count), true), tg_int(b, 1));
    tg_value is_left_out = tg_less(b, bag, tg_int(b, 0));
    int64_t padding =
        tg_arg_is_given(call, "padding_idx") ? tg_arg_int(b, call, "padding_idx") : -1;
    if (padding >= 0 || (tg_arg_is_given(call, "padding_idx") && !call->op->variant)) {
        tg_expr rows = tg_arg_self(b, call)->shape.sizes[0];
        tg_expr skipped = tg_expr_linear(b->s, padding < 0, rows, padding);
        is_left_out = tg_or(b, is_left_out, tg_equal(b, indices, tg_weak(b, skipped)));
    }
    return tg_where(b, is_left_out, tg_weak(b, bags), bag);
}

/* What is left out goes to one more bag, which is dropped. An empty bag gives zeros. */
static tg_value embedding_bag(tg_builder *b, tg_call *call)
{
    enum { SUM, MEAN, LARGEST };
    tg_value table = tg_arg_self(b, call), offsets = tg_arg_tensor(b, call, "offsets");
    tg_value indices = tg_checked_index(b, tg_arg_tensor(b, call, "indices"), table, 0, false);
    if (tg_is_op(table, TG_CAST) && tg_dtype_is_half(table->operands[0]->dtype) &&
        table->dtype == TG_FLOAT32)
        table = table->operands[0]; /* only its rows are widened */
    tg_expect(b, tg_rank(table) == 2 && tg_rank(offsets) == 1,
              "a matrix, and offsets along one axis");
    indices = tg_flatten(b, indices, 0, tg_rank(indices));
    tg_expr zero = tg_fixed(b, 0),
            bags = tg_expr_linear(b->s, 1, offsets->shape.sizes[0],
                                  -tg_arg_bool(b, call, "include_last_offset"));
    tg_require(b, tg_expr_ge(b->s, bags, zero), "to have the offset of the end");
    tg_value bag = bag_of_each(b, call, indices, bags),
             rows = tg_widened(b, tg_take(b, table, 0, indices));
    tg_value weights = tg_arg_optional(b, call, "per_sample_weights");
    rows = weights
               ? tg_mul(b, rows, tg_unsqueeze(b, tg_flatten(b, weights, 0, tg_rank(weights)), 1))
               : rows;
    const int64_t mode = tg_arg_int(b, call, "mode");
    tg_expr all = tg_expr_linear(b->s, 1, bags, 1);
    tg_selection at = tg_whole_slices(
        b, tg_full(b, rows->dtype, TG_SHAPE(all, table->shape.sizes[1]), zero), 0, bag);
    if (mode == LARGEST)
        at.source = tg_write_at(b, &at, at.source, rows);
    tg_value y = tg_combine(b, &at, at.source, rows, mode == LARGEST ? TG_LARGEST : TG_SUM);
    if (mode == MEAN) {
        at = tg_whole_slices(b, tg_full(b, TG_INT64, TG_SHAPE(all, tg_fixed(b, 1)), zero), 0, bag);
        y = tg_div(
            b, y, tg_maximum(b, tg_combine(b, &at, at.source, tg_int(b, 1), TG_SUM), tg_int(b, 1)));
    }
    tg_return(b, call, tg_narrow(b, y, 0, zero, bags));
    for (int i = 0; i < 3; i++)
        tg_return(b, call,
                  tg_missing(b, TG_INT64, &(tg_shape){0}, "what embedding_bag saves for training"));
    return NULL;
}

#define BAG                                                                       \
    "(weight, indices, offsets, scale_grad_by_freq=False, mode=0, sparse=False, " \
    "per_sample_weights=None, include_last_offset=False"

const tg_op tg_scatter_ops[] = {
    {"scatter_add(self, dim, index, src)", scatter},
    {"scatter.reduce(self, dim, index, src, reduce)", scatter},
    {"scatter.value_reduce(self, dim, index, value, reduce)", scatter},
    {"scatter_reduce.two(self, dim, index, src, reduce, include_self=True)", scatter},
    {"index_add(self, dim, index, source, alpha=1)", index_combine},
    {"index_reduce(self, dim, index, source, reduce, include_self=True)", index_combine},
    {"embedding_bag" BAG ")", embedding_bag},
    {"embedding_bag.padding_idx" BAG ", padding_idx=None)", embedding_bag},
    {"_embedding_bag" BAG ", padding_idx=-1)", embedding_bag, true},
    {"_embedding_bag_forward_only" BAG ", padding_idx=-1)", embedding_bag, true},
    {0},
};

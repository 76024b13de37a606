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
    if (!tg_dtype_is_whole(result->dtype))
        return tg_div(b, result, counts);
    return tg_cast(b, tg_binary_op(b, TG_FLOORDIV, result, counts), result->dtype);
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

enum { SUM_OF_BAG, MEAN_OF_BAG, LARGEST_OF_BAG };

typedef struct {
    tg_value table, indices, weights, offsets; /* there may be no weights */
    tg_expr count, passed_over;                /* the second is an index, or -1 */
    int64_t mode;
} bags;

static tg_value checked_offsets(tg_builder *b, const tg_call *call, tg_expr index_count)
{
    tg_value offsets = tg_cast(b, tg_arg_tensor(b, call, "offsets"), TG_INT64);
    tg_expect(b, tg_rank(offsets) == 1, "offsets along one axis");
    tg_check(b, offsets, tg_fixed(b, 0), index_count, "an offset", "where a bag starts");
    tg_value positions = tg_iota(b, offsets->shape.sizes[0]),
             is_first = tg_equal(b, positions, tg_int(b, 0));
    tg_value before =
        tg_take(b, offsets, 0, tg_maximum(b, tg_sub(b, positions, tg_int(b, 1)), tg_int(b, 0)));
    tg_insist(
        b,
        tg_where(b, is_first, tg_equal(b, offsets, tg_int(b, 0)), tg_at_most(b, before, offsets)),
        "the offsets of the bags do not start at 0, or are not in order");
    return offsets;
}

static tg_value summed_by_kernel(tg_builder *b, const bags *x)
{
    tg_value operands[] = {x->table,
                           x->indices,
                           x->weights,
                           x->offsets,
                           tg_weak(b, x->passed_over),
                           tg_int(b, x->mode == MEAN_OF_BAG)};
    return tg_result_new(b, tg_invoke_kernel(b, TG_SUM_BAGS, operands, TG_COUNT(operands)),
                         TG_FLOAT32, *TG_SHAPE(x->count, x->table->shape.sizes[1]));
}

/* What is left out goes to one more bag, which is dropped. */
static tg_value combined_by_rows(tg_builder *b, const bags *x)
{
    tg_expr zero = tg_fixed(b, 0), all = tg_expr_linear(b->s, 1, x->count, 1);
    tg_value bag = tg_sub(
        b, tg_places_in(b, x->offsets, tg_iota(b, x->indices->shape.sizes[0]), true), tg_int(b, 1));
    tg_value is_left_out = tg_or(b, tg_less(b, bag, tg_int(b, 0)),
                                 tg_equal(b, x->indices, tg_weak(b, x->passed_over)));
    bag = tg_where(b, is_left_out, tg_weak(b, x->count), bag);
    tg_value rows = tg_widened(b, tg_take(b, x->table, 0, x->indices));
    rows = x->weights ? tg_mul(b, rows, tg_unsqueeze(b, x->weights, 1)) : rows;
    tg_selection at = tg_whole_slices(
        b, tg_full(b, rows->dtype, TG_SHAPE(all, x->table->shape.sizes[1]), zero), 0, bag);
    if (x->mode == LARGEST_OF_BAG)
        at.source = tg_write_at(b, &at, at.source, rows);
    tg_value y =
        tg_combine(b, &at, at.source, rows, x->mode == LARGEST_OF_BAG ? TG_LARGEST : TG_SUM);
    if (x->mode == MEAN_OF_BAG) {
        at = tg_whole_slices(b, tg_full(b, TG_INT64, TG_SHAPE(all, tg_fixed(b, 1)), zero), 0, bag);
        y = tg_div(
            b, y, tg_maximum(b, tg_combine(b, &at, at.source, tg_int(b, 1), TG_SUM), tg_int(b, 1)));
    }
    return tg_narrow(b, y, 0, zero, x->count);
}

/* An empty bag gives zeros. */
static tg_value embedding_bag(tg_builder *b, tg_call *call)
{
    bags x = {tg_arg_self(b, call), .mode = tg_arg_int(b, call, "mode")};
    tg_expect(b, tg_rank(x.table) == 2, "a matrix");
    x.indices = tg_checked_index(b, tg_arg_tensor(b, call, "indices"), x.table, 0, false);
    x.indices = tg_flatten(b, x.indices, 0, tg_rank(x.indices));
    if (tg_is_op(x.table, TG_CAST) && tg_dtype_is_half(x.table->operands[0]->dtype) &&
        x.table->dtype == TG_FLOAT32)
        x.table = x.table->operands[0]; /* only its rows are widened */
    if ((x.weights = tg_arg_optional(b, call, "per_sample_weights")))
        x.weights =
            tg_expand(b, tg_flatten(b, x.weights, 0, tg_rank(x.weights)), &x.indices->shape);
    x.offsets = checked_offsets(b, call, x.indices->shape.sizes[0]);
    x.count = tg_expr_linear(b->s, 1, x.offsets->shape.sizes[0],
                             -tg_arg_bool(b, call, "include_last_offset"));
    tg_require(b, tg_expr_ge(b->s, x.count, tg_fixed(b, 0)), "to have the offset of the end");
    const bool has_padding = tg_arg_is_given(call, "padding_idx");
    const int64_t padding = has_padding ? tg_arg_int(b, call, "padding_idx") : -1;
    const bool counts_back = has_padding && padding < 0 && !call->op->variant;
    x.passed_over = tg_expr_linear(b->s, counts_back, x.table->shape.sizes[0], padding);
    const bool has_kernel = x.table->dtype == TG_FLOAT32 && x.mode != LARGEST_OF_BAG &&
                            (!x.weights || x.weights->dtype == TG_FLOAT32);
    tg_return(b, call, (has_kernel ? summed_by_kernel : combined_by_rows)(b, &x));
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

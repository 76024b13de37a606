/* Reading and writing at positions that tensors give. Every position is tg_checked_index on every
 * call. */
#include "export/ops/positions.h"

static bool is_mask(tg_value index)
{
    return index && (index->dtype == TG_BOOL || index->dtype == TG_UINT8);
}

/* Merges the axes that `mask` covers, from `axis` on. */
static tg_value merged_under(tg_builder *b, tg_value x, int axis, tg_value mask)
{
    tg_expect(b, axis + tg_rank(mask) <= tg_rank(x), "no more indices than axes");
    for (int own = 0; own < tg_rank(mask); own++)
        tg_require_equal(b, mask->shape.sizes[own], x->shape.sizes[axis + own],
                         "to index with a mask");
    return tg_flatten(b, x, axis, axis + tg_rank(mask));
}

/* NumPy's rule: the indices are broadcast together, and their axes take the place of the indexed
 * ones if those are neighbours, and come first otherwise. */
static tg_selection advanced(tg_builder *b, tg_value x, tg_values indices)
{
    for (int axis = 0; axis < (int)indices.count; axis++)
        x = is_mask(indices.items[axis]) ? merged_under(b, x, axis, indices.items[axis]) : x;
    tg_expect(b, indices.count <= (size_t)tg_rank(x), "no more indices than axes");
    int first = TG_NO_AXIS, count = 0;
    bool are_neighbours = true;
    tg_value linear = NULL;
    for (int axis = 0; axis < (int)indices.count; axis++) {
        if (!indices.items[axis])
            continue;
        tg_value index = is_mask(indices.items[axis])
                             ? tg_true_positions(b, indices.items[axis])
                             : tg_checked_index(b, indices.items[axis], x, axis, true);
        linear =
            linear ? tg_add(b, tg_mul(b, linear, tg_weak(b, x->shape.sizes[axis])), index) : index;
        first = count ? first : axis;
        are_neighbours &= axis == first + count++;
    }
    tg_expect(b, linear != NULL, "at least one index");
    for (int axis = 0, moved = 0; axis < (int)indices.count && !are_neighbours; axis++)
        x = indices.items[axis] ? tg_move_axis(b, x, axis, moved++) : x;
    first = are_neighbours ? first : 0;
    return tg_whole_slices(b, tg_flatten(b, x, first, first + count), first, linear);
}

static tg_value embedding(tg_builder *b, tg_call *call)
{
    tg_value table = tg_arg_self(b, call);
    tg_selection at = tg_whole_slices(
        b, table, 0, tg_checked_index(b, tg_arg_tensor(b, call, "indices"), table, 0, false));
    return tg_read_at(b, &at);
}

static tg_value index_select(tg_builder *b, tg_call *call)
{
    tg_selection at = tg_arg_slices(b, call, false);
    return tg_read_at(b, &at);
}

static tg_value gather(tg_builder *b, tg_call *call)
{
    tg_selection at = tg_arg_elements(b, call);
    return tg_read_at(b, &at);
}

static tg_value index_tensor(tg_builder *b, tg_call *call)
{
    tg_selection at = advanced(b, tg_arg_self(b, call), tg_arg_tensors(b, call, "indices"));
    return tg_read_at(b, &at);
}

static tg_value index_copy(tg_builder *b, tg_call *call)
{
    bool fills = call->op->variant;
    tg_selection at = tg_arg_slices(b, call, fills);
    tg_value values = tg_arg_tensor(b, call, fills ? "value" : "source");
    if (tg_rank(at.source) == 0)
        values = tg_reshape(b, values, &at.source->shape);
    return tg_write_at(b, &at, at.source, values);
}

static tg_value scatter(tg_builder *b, tg_call *call)
{
    tg_selection at = tg_arg_elements(b, call);
    tg_value values = tg_scattered_values(b, call, &at);
    return values ? tg_write_at(b, &at, at.source, values) : at.source;
}

static tg_value index_put(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), values = tg_arg_tensor(b, call, "values");
    tg_values indices = tg_arg_tensors(b, call, "indices");
    const bool adds = tg_arg_bool(b, call, "accumulate");
    tg_value mask = indices.count == 1 ? indices.items[0] : NULL;
    if (!adds && is_mask(mask) && tg_expr_is(tg_shape_count(b->s, &values->shape), 1)) {
        merged_under(b, x, 0, mask); /* for its guards */
        while (tg_rank(mask) < tg_rank(x))
            mask = tg_unsqueeze(b, mask, tg_rank(mask));
        values = tg_cast(b, tg_reshape(b, values, &(tg_shape){0}), x->dtype);
        return tg_where(b, tg_expand(b, mask, &x->shape), values, x);
    }
    tg_selection at = advanced(b, x, indices);
    while (tg_rank(values) >= at.view.shape.rank && tg_expr_is(values->shape.sizes[0], 1))
        values = tg_drop_axes(b, values, 1);
    return adds ? tg_combine(b, &at, x, values, TG_SUM) : tg_write_at(b, &at, x, values);
}

/* Into the tensor as if it were flat. */
static tg_selection flat_selection(tg_builder *b, const tg_call *call)
{
    tg_value x = tg_arg_self(b, call), flat = tg_flatten(b, x, 0, tg_rank(x));
    return tg_whole_slices(b, flat, 0,
                           tg_checked_index(b, tg_arg_tensor(b, call, "index"), flat, 0, true));
}

static tg_value take(tg_builder *b, tg_call *call)
{
    tg_selection at = flat_selection(b, call);
    return tg_read_at(b, &at);
}

static tg_value put(tg_builder *b, tg_call *call)
{
    tg_selection at = flat_selection(b, call);
    tg_value x = tg_arg_self(b, call),
             values = tg_reshape(b, tg_arg_tensor(b, call, "source"), &at.index->shape);
    return tg_arg_bool(b, call, "accumulate") ? tg_combine(b, &at, x, values, TG_SUM)
                                              : tg_write_at(b, &at, x, values);
}

/* As gather, with the other axes broadcast. */
static tg_value take_along(tg_builder *b, tg_call *call)
{
    int axis;
    tg_value x = tg_arg_along_axis(b, call, &axis), index = tg_arg_tensor(b, call, "indices");
    index = tg_arg_is_given(call, "dim") ? index : tg_flatten(b, index, 0, tg_rank(index));
    tg_expect(b, tg_rank(index) == tg_rank(x), "an index of the tensor's rank");
    index = tg_checked_index(b, index, x, axis, tg_arg_is_given(call, "dim"));
    tg_shape shape = x->shape;
    shape.sizes[axis] = index->shape.sizes[axis];
    tg_broadcast_shape(b, &shape, &index->shape);
    index = tg_expand(b, index, &shape);
    shape.sizes[axis] = x->shape.sizes[axis];
    return tg_take_along(b, tg_expand(b, x, &shape), axis, index);
}

const tg_op tg_index_ops[] = {
    {"embedding(weight, indices, padding_idx=-1, scale_grad_by_freq=False, sparse=False)",
     embedding},
    {"index_select(self, dim, index)", index_select},
    {"gather(self, dim, index, sparse_grad=False)", gather},
    {"index.Tensor(self, indices)", index_tensor},
    {"_unsafe_index.Tensor(self, indices)", index_tensor},
    {"index_copy(self, dim, index, source)", index_copy, false},
    {"index_fill.int_Scalar|int_Tensor(self, dim, index, value)", index_copy, true},
    {"scatter.src(self, dim, index, src)", scatter},
    {"scatter.value(self, dim, index, value)", scatter},
    {"index_put(self, indices, values, accumulate=False)", index_put},
    {"_unsafe_index_put(self, indices, values, accumulate=False)", index_put},
    {"take(self, index)", take},
    {"put(self, index, source, accumulate=False)", put},
    {"take_along_dim(self, indices, dim=None)", take_along},
    {0},
};

/* Reading and writing at positions that tensors give. Every position is checked on every call. */
#include "export/ops/select.h"

/* Positions in a tensor: `view` has one axis more than `index`, in front, which `index` runs on. */
typedef struct {
    tg_value source;
    tg_view view;
    tg_value index;
} selection;

static tg_value checked(tg_builder *b, tg_value index, tg_value x, int axis, bool may_be_negative)
{
    bool is_empty = tg_expr_is(tg_shape_count(b->s, &index->shape), 0); /* torch.tensor([]) */
    tg_expect(b, index->dtype == TG_INT64 || index->dtype == TG_INT32 || is_empty,
              "an index of int64 or int32");
    tg_expr size = tg_size(b, x, axis);
    index = tg_cast(b, index, TG_INT64);
    tg_check(b, index, tg_expr_linear(b->s, -may_be_negative, size, 0),
             tg_expr_linear(b->s, 1, size, -1), "an index",
             tg_format(b->arena, "an index into axis %d", axis));
    if (!may_be_negative)
        return index;
    tg_value wrapped = tg_add(b, index, tg_weak(b, size));
    return tg_where(b, tg_less(b, index, tg_int(b, 0)), wrapped, index);
}

static tg_value read_at(tg_builder *b, const selection *at)
{
    tg_shape shape = {0};
    tg_shape_push_axes(b, &shape, &at->view.shape, 1, at->view.shape.rank);
    tg_value source = tg_view_of(b, at->source, &at->view);
    return tg_node_new(b, TG_GATHER, source->dtype, &shape,
                       (tg_value[]){source, tg_expand(b, at->index, &shape)}, 2);
}

/* `x`, of which the selection's source is a view, after the write. */
static tg_value write_at(tg_builder *b, const selection *at, tg_value x, tg_value values)
{
    tg_value written = tg_paste(b, at->source, &at->view, tg_cast(b, values, x->dtype), at->index);
    return tg_write_through(b, at->source, x, written);
}

/* The axes of `index` take the place of `axis`. */
static selection whole_slices(tg_builder *b, tg_value x, int axis, tg_value index)
{
    selection at = {x, tg_view_begin(b, x), index};
    tg_view_push(b, &at.view, tg_size(b, x, axis), tg_rank(x) ? axis : TG_NO_AXIS);
    tg_view_push_axes(b, &at.view, x, 0, axis);
    for (int own = 0; own < tg_rank(index); own++)
        tg_view_push(b, &at.view, index->shape.sizes[own], TG_NO_AXIS);
    tg_view_push_axes(b, &at.view, x, axis + 1, tg_rank(x));
    for (int later = axis + 1; later < tg_rank(x); later++)
        at.index = tg_unsqueeze(b, at.index, tg_rank(at.index));
    return at;
}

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
static selection advanced(tg_builder *b, tg_value x, tg_values indices)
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
                             : checked(b, indices.items[axis], x, axis, true);
        linear =
            linear ? tg_add(b, tg_mul(b, linear, tg_weak(b, x->shape.sizes[axis])), index) : index;
        first = count ? first : axis;
        are_neighbours &= axis == first + count++;
    }
    tg_expect(b, linear != NULL, "at least one index");
    for (int axis = 0, moved = 0; axis < (int)indices.count && !are_neighbours; axis++)
        x = indices.items[axis] ? tg_move_axis(b, x, axis, moved++) : x;
    first = are_neighbours ? first : 0;
    return whole_slices(b, tg_flatten(b, x, first, first + count), first, linear);
}

/* As torch.gather: each position of `index` is the same position of `x`, but for `axis`. */
static selection elementwise(tg_builder *b, const tg_call *call)
{
    tg_value x = tg_arg_self(b, call), index = tg_arg_tensor(b, call, "index");
    int axis = tg_arg_axis(b, call, "dim", tg_rank(x));
    selection at = {x, tg_view_begin(b, x), checked(b, index, x, axis, false)};
    tg_view_push(b, &at.view, tg_size(b, x, axis), tg_rank(x) ? axis : TG_NO_AXIS);
    bool is_empty = tg_expr_is(tg_shape_count(b->s, &index->shape), 0);
    tg_expect(b, is_empty || tg_rank(index) == tg_rank(x) || tg_rank(index) + tg_rank(x) == 1,
              "an index of the tensor's rank");
    for (int own = 0; own < tg_rank(index); own++) {
        bool follows = own != axis && !is_empty;
        if (follows)
            tg_require(b, tg_expr_le(b->s, index->shape.sizes[own], x->shape.sizes[own]),
                       "to stay inside an axis");
        tg_view_push(b, &at.view, index->shape.sizes[own], follows ? own : TG_NO_AXIS);
    }
    return at;
}

static selection along_axis(tg_builder *b, const tg_call *call, bool may_be_negative)
{
    tg_value x = tg_arg_self(b, call), index = tg_arg_tensor(b, call, "index");
    int axis = tg_arg_axis(b, call, "dim", tg_rank(x));
    index = tg_rank(x) ? tg_flatten(b, index, 0, tg_rank(index)) : tg_reshape(b, index, &x->shape);
    return whole_slices(b, x, axis, checked(b, index, x, axis, may_be_negative));
}

static tg_value embedding(tg_builder *b, tg_call *call)
{
    tg_value table = tg_arg_self(b, call);
    selection at =
        whole_slices(b, table, 0, checked(b, tg_arg_tensor(b, call, "indices"), table, 0, false));
    return read_at(b, &at);
}

static tg_value index_select(tg_builder *b, tg_call *call)
{
    selection at = along_axis(b, call, false);
    return read_at(b, &at);
}

static tg_value gather(tg_builder *b, tg_call *call)
{
    selection at = elementwise(b, call);
    return read_at(b, &at);
}

static tg_value index_tensor(tg_builder *b, tg_call *call)
{
    selection at = advanced(b, tg_arg_self(b, call), tg_arg_tensors(b, call, "indices"));
    return read_at(b, &at);
}

static tg_value index_copy(tg_builder *b, tg_call *call)
{
    bool fills = call->op->variant;
    selection at = along_axis(b, call, fills);
    tg_value values = tg_arg_tensor(b, call, fills ? "value" : "source");
    if (tg_rank(at.source) == 0)
        values = tg_reshape(b, values, &at.source->shape);
    return write_at(b, &at, at.source, values);
}

static tg_value scatter(tg_builder *b, tg_call *call)
{
    selection at = elementwise(b, call);
    tg_value values = tg_arg_tensor(b, call, call->args.items[3].name);
    if (tg_expr_is(tg_shape_count(b->s, &at.index->shape), 0))
        return at.source;
    for (int axis = 0; axis < tg_rank(values); axis++) { /* it may be larger than the index */
        tg_expr size = tg_size(b, at.index, axis);
        tg_require(b, tg_expr_le(b->s, size, values->shape.sizes[axis]),
                   "to have a value for each index");
        values = tg_narrow(b, values, axis, tg_fixed(b, 0), size);
    }
    return write_at(b, &at, at.source,
                    tg_rank(at.index) ? values : tg_reshape(b, values, &at.index->shape));
}

static tg_value index_put(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), values = tg_arg_tensor(b, call, "values");
    tg_values indices = tg_arg_tensors(b, call, "indices");
    if (tg_arg_bool(b, call, "accumulate"))
        tg_reject(b, TG_UNSUPPORTED, "accumulate=True is not supported");
    tg_value mask = indices.count == 1 ? indices.items[0] : NULL;
    if (is_mask(mask) && tg_expr_is(tg_shape_count(b->s, &values->shape), 1)) {
        merged_under(b, x, 0, mask); /* for its guards */
        while (tg_rank(mask) < tg_rank(x))
            mask = tg_unsqueeze(b, mask, tg_rank(mask));
        values = tg_cast(b, tg_reshape(b, values, &(tg_shape){0}), x->dtype);
        return tg_where(b, tg_expand(b, mask, &x->shape), values, x);
    }
    selection at = advanced(b, x, indices);
    return write_at(b, &at, x, values);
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
    {0},
};

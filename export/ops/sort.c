/* Sorting, and the ops that rest on it. NaN is the largest number, and equal to no other. */
#include "export/ops/positions.h"

static tg_value sort(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    int axis = tg_arg_axis(b, call, "dim", tg_rank(x));
    tg_expr size = tg_size(b, x, axis),
            count = tg_arg_is_given(call, "k") ? tg_arg_size(b, call, "k") : size;
    tg_require(
        b,
        tg_expr_and(b->s, tg_expr_ge(b->s, count, tg_fixed(b, 0)), tg_expr_le(b->s, count, size)),
        "to pick that many elements");
    bool descends = tg_arg_bool(b, call, "descending") || tg_arg_bool(b, call, "largest");
    tg_value positions = tg_sorted_positions(b, x, axis, count, descends);
    if (call->op->variant)
        tg_return(b, call, tg_take_along(b, x, axis, positions));
    return positions;
}

/* Whether each row of a matrix is the first, or differs from the one before. */
static tg_value starts_of_runs(tg_builder *b, tg_value rows)
{
    tg_value positions = tg_iota(b, rows->shape.sizes[0]), zero = tg_int(b, 0);
    tg_value before =
        tg_take(b, rows, 0, tg_binary_op(b, TG_MAX, tg_sub(b, positions, tg_int(b, 1)), zero));
    tg_value differences = tg_reduce_axes(b, TG_SUM, tg_binary_op(b, TG_NE, rows, before), 2);
    return tg_binary_op(b, TG_OR, tg_cast(b, tg_drop_axes(b, differences, 2), TG_BOOL),
                        tg_binary_op(b, TG_EQ, positions, zero));
}

/* The number of the run that each row was in, before `order` moved it. */
static tg_value run_of_each(tg_builder *b, tg_value starts, tg_value order)
{
    tg_value runs = tg_sub(b, tg_scan(b, TG_SUM, starts, 0), tg_int(b, 1));
    return tg_put(b, runs, order, runs);
}

static tg_value lengths_of_runs(tg_builder *b, tg_value firsts, tg_expr total)
{
    tg_value end = tg_full(b, TG_INT64, TG_SHAPE(tg_fixed(b, 1)), total);
    tg_value limits = tg_cat(b, (tg_value[]){firsts, end}, 2, 0);
    return tg_sub(b, tg_narrow(b, limits, 0, tg_fixed(b, 1), firsts->shape.sizes[0]), firsts);
}

/* What is not asked for is empty, unless there is an axis. */
static tg_value unique(tg_builder *b, tg_call *call)
{
    int axis;
    tg_value x = tg_arg_along_axis(b, call, &axis), rows = tg_move_axis(b, x, axis, 0);
    tg_expect(b, tg_rank(x) > 0, "a tensor with at least one axis");
    if (call->recorded && call->recorded->is_tensor &&
        call->recorded->sizes.items.count != (size_t)tg_rank(x) && tg_arg_is_given(call, "dim") &&
        tg_arg_int(b, call, "dim") < 0)
        tg_reject(b, TG_UNSUPPORTED,
                  "PyTorch traces it with a wrong shape for a negative dim: give dim=%d", axis);
    rows = tg_flatten(b, rows, 1, tg_rank(x));
    tg_expr total = rows->shape.sizes[0];
    tg_value order = call->op->variant ? tg_sorted_rows(b, rows) : tg_iota(b, total);
    tg_value starts = starts_of_runs(b, tg_take(b, rows, 0, order)),
             firsts = tg_true_positions(b, starts);
    tg_value nothing = tg_iota(b, tg_fixed(b, 0)), inverse = run_of_each(b, starts, order);
    bool has_axis = tg_arg_is_given(call, "dim");
    if (!has_axis)
        inverse = tg_arg_bool(b, call, "return_inverse")
                      ? tg_reshape(b, inverse, &tg_arg_self(b, call)->shape)
                      : nothing;
    tg_return(b, call, tg_take(b, x, axis, tg_take(b, order, 0, firsts)));
    tg_return(b, call, inverse);
    if (!tg_arg_is_given(call, "return_counts"))
        return NULL;
    return has_axis || tg_arg_bool(b, call, "return_counts") ? lengths_of_runs(b, firsts, total)
                                                             : nothing;
}

static tg_value suppress_overlaps(tg_builder *b, tg_call *call)
{
    tg_value boxes = tg_arg_self(b, call), scores = tg_arg_tensor(b, call, "scores");
    tg_expect(b, tg_rank(boxes) == 2 && tg_rank(scores) == 1 && tg_dtype_is_float(boxes->dtype),
              "a matrix of real corners, and a list of scores");
    tg_require_equal(b, boxes->shape.sizes[1], tg_fixed(b, 4), "to have four numbers for each box");
    tg_require_equal(b, boxes->shape.sizes[0], scores->shape.sizes[0],
                     "to have a score for each box");
    tg_value order = tg_sorted_positions(b, scores, 0, scores->shape.sizes[0], true);
    tg_value operands[] = {tg_take(b, boxes, 0, order),
                           tg_weak(b, tg_arg_number(b, call, "iou_threshold"))};
    return tg_take(b, order, 0,
                   tg_result_new(b, tg_invoke_kernel(b, TG_SUPPRESS_OVERLAPS, operands, 2),
                                 TG_INT64, *TG_SHAPE(NULL)));
}

static tg_value sort_rows(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return tg_take_along(b, x, 0, tg_sorted_positions(b, x, 0, tg_size(b, x, 0), false));
}

const tg_op tg_sort_ops[] = {
    {"sort(self, dim=-1, descending=False)", sort, true},
    {"sort.stable(self, stable, dim=-1, descending=False)", sort, true},
    {"argsort(self, dim=-1, descending=False)", sort, false},
    {"argsort.stable(self, stable, dim=-1, descending=False)", sort, false},
    {"topk(self, k, dim=-1, largest=True, sorted=True)", sort, true},
    {"_unique(self, sorted=True, return_inverse=False)", unique, true},
    {"_unique2(self, sorted=True, return_inverse=False, return_counts=False)", unique, true},
    {"unique_dim(self, dim, sorted=True, return_inverse=False, return_counts=False)", unique, true},
    {"unique_consecutive(self, return_inverse=False, return_counts=False, dim=None)", unique,
     false},
    {"torchvision::nms(dets, scores, iou_threshold)", suppress_overlaps},
    {"msort(self)", sort_rows},
    {0},
};

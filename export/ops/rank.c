/* Medians, quantiles and modes, and searching among sorted numbers. Of equal elements, the position
 * that is given is the one that a stable sort leads to. */
#include <math.h>

#include "export/ops/positions.h"

/* The first argument along its axis, which has become the last. */
typedef struct {
    tg_value values;
    int axis, last;
    tg_expr size;
} ranking;

static ranking ranking_of(tg_builder *b, const tg_call *call)
{
    ranking r;
    tg_value x = tg_arg_along_axis(b, call, &r.axis);
    x = tg_rank(x) ? x : tg_unsqueeze(b, x, 0);
    r.last = tg_rank(x) - 1;
    x = tg_move_axis(b, x, r.axis, r.last);
    r.size = x->shape.sizes[r.last];
    r.values = x;
    return r;
}

/* For `places` that are broadcast to one for each row. NaN comes last. */
static tg_value positions_at(tg_builder *b, const ranking *r, tg_value places)
{
    tg_shape shape = r->values->shape;
    shape.sizes[r->last] = tg_size(b, places, -1);
    return tg_positions_at(b, r->values, tg_expand(b, tg_cast(b, places, TG_INT64), &shape));
}

static tg_value values_at(tg_builder *b, const ranking *r, tg_value places)
{
    return tg_take_along(b, r->values, r->last, positions_at(b, r, places));
}

/* The shape of a reduction of the first argument. */
static tg_shape reduced_shape(tg_builder *b, const tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    unsigned axes = tg_arg_reduced_axes(b, call, tg_rank(x));
    tg_shape shape = {0};
    for (int axis = 0; axis < tg_rank(x); axis++)
        if (!(axes >> axis & 1) || tg_arg_bool(b, call, "keepdim"))
            tg_shape_push(b, &shape, axes >> axis & 1 ? tg_fixed(b, 1) : x->shape.sizes[axis]);
    return shape;
}

static void require_element(tg_builder *b, const ranking *r)
{
    tg_require(b, tg_expr_gt(b->s, r->size, tg_fixed(b, 0)), "to pick an element");
}

/* The value and, if there is an axis, its position. */
static tg_value pick(tg_builder *b, tg_call *call, const ranking *r, tg_value position)
{
    tg_shape shape = reduced_shape(b, call);
    tg_return(b, call, tg_reshape(b, tg_take_along(b, r->values, r->last, position), &shape));
    return tg_arg_is_given(call, "dim") ? tg_reshape(b, position, &shape) : NULL;
}

static tg_value kth_value(tg_builder *b, tg_call *call)
{
    const ranking r = ranking_of(b, call);
    tg_expr place = tg_expr_linear(b->s, 1, tg_arg_size(b, call, "k"), -1);
    tg_require(
        b,
        tg_expr_and(b->s, tg_expr_ge(b->s, place, tg_fixed(b, 0)), tg_expr_lt(b->s, place, r.size)),
        "to pick an element");
    return pick(b, call, &r, positions_at(b, &r, tg_weak(b, place)));
}

/* How many in each row are not NaN. */
static tg_value count_numbers(tg_builder *b, const ranking *r)
{
    return tg_reduce_axes(b, TG_SUM, tg_equal(b, r->values, r->values), 1U << r->last);
}

/* The lower one. Unless NaN is passed over, it is the first NaN if there is one. */
static tg_value median(tg_builder *b, tg_call *call)
{
    const ranking r = ranking_of(b, call);
    if (!tg_arg_is_given(call, "dim") && tg_expr_is(r.size, 0) &&
        tg_dtype_is_float(r.values->dtype))
        return tg_cast(b, tg_real(b, NAN), r.values->dtype);
    require_element(b, &r);
    tg_value numbers = count_numbers(b, &r);
    tg_value middle = tg_binary_op(b, TG_DIV, tg_sub(b, numbers, tg_int(b, 1)), tg_int(b, 2));
    if (!call->op->variant)
        middle = tg_where(b, tg_less(b, numbers, tg_weak(b, r.size)), numbers, middle);
    return pick(b, call, &r, positions_at(b, &r, middle));
}

/* The end of the first of the longest runs. */
static tg_value mode(tg_builder *b, tg_call *call)
{
    const ranking r = ranking_of(b, call);
    require_element(b, &r);
    tg_value order = tg_sorted_positions(b, r.values, r.last, r.size, false);
    tg_value sorted = tg_take_along(b, r.values, r.last, order);
    tg_value places = tg_iota(b, r.size), zero = tg_int(b, 0);
    tg_value before =
        tg_take(b, sorted, r.last, tg_maximum(b, tg_sub(b, places, tg_int(b, 1)), zero));
    tg_value starts =
        tg_scan(b, TG_LARGEST, tg_where(b, tg_equal(b, sorted, before), zero, places), r.last);
    tg_value end = tg_reduce_axes(b, TG_ARGMAX, tg_sub(b, places, starts), 1U << r.last);
    return pick(b, call, &r, tg_take_along(b, order, r.last, end));
}

static tg_value interpolated(tg_builder *b, const tg_call *call, const ranking *r, tg_value place)
{
    static const struct {
        const char *name;
        tg_pointwise rounding;
    } choices[] = {{"lower", TG_FLOOR}, {"higher", TG_CEIL}, {"nearest", TG_ROUND}};
    for (size_t i = 0; i < TG_COUNT(choices); i++)
        if (tg_arg_equals(call, "interpolation", choices[i].name))
            return values_at(b, r, tg_unary_op(b, choices[i].rounding, place));
    tg_value below = tg_floor(b, place), low = values_at(b, r, below);
    tg_value high = values_at(b, r, tg_unary_op(b, TG_CEIL, place));
    bool is_midpoint = tg_arg_equals(call, "interpolation", "midpoint");
    return tg_lerp(b, low, high, is_midpoint ? tg_real(b, 0.5) : tg_sub(b, place, below));
}

static tg_value quantile(tg_builder *b, tg_call *call)
{
    const ranking r = ranking_of(b, call);
    require_element(b, &r);
    tg_value q = tg_cast(b, tg_arg_tensor(b, call, "q"), r.values->dtype),
             numbers = count_numbers(b, &r);
    tg_expect(b, tg_rank(q) <= 1 && tg_dtype_is_float(q->dtype),
              "reals, and quantiles along at most one axis");
    tg_insist(b, tg_equal(b, q, tg_clamp(b, q, 0, 1)), "a quantile is outside 0..1");
    tg_value last = tg_weak(b, tg_expr_linear(b->s, 1, r.size, -1));
    tg_value place = tg_mul(b, tg_flatten(b, q, 0, tg_rank(q)),
                            tg_maximum(b, tg_sub(b, numbers, tg_int(b, 1)), tg_int(b, 0)));
    place = tg_minimum(
        b, call->op->variant ? place : tg_where(b, tg_at_most(b, numbers, last), last, place),
        last);
    tg_shape shape = q->shape, rest = reduced_shape(b, call);
    tg_shape_push_axes(b, &shape, &rest, 0, rest.rank);
    return tg_reshape(b, tg_move_axis(b, interpolated(b, call, &r, place), r.last, 0), &shape);
}

static tg_value search(tg_builder *b, tg_call *call)
{
    tg_value sorted = tg_arg_tensor(b, call, call->op->variant ? "boundaries" : "sorted_sequence");
    tg_value order = tg_arg_optional(b, call, "sorter");
    int last = tg_axis(b, -1, tg_rank(sorted));
    if (order)
        sorted = tg_take_along(
            b, sorted, last,
            tg_expand(b, tg_checked_index(b, order, sorted, last, false), &sorted->shape));
    bool is_right = tg_arg_bool(b, call, "right") || tg_arg_equals(call, "side", "right");
    tg_value places =
        tg_places_in(b, sorted, tg_as_rounded(b, call, tg_arg_tensor(b, call, "self")), is_right);
    return tg_cast(b, places, tg_arg_bool(b, call, "out_int32") ? TG_INT32 : TG_INT64);
}

static tg_value is_in(tg_builder *b, tg_call *call)
{
    tg_value both[] = {tg_arg_self(b, call),
                       tg_as_rounded(b, call, tg_arg_tensor(b, call, call->args.items[1].name))};
    const tg_dtype dtype = tg_result_type(b, both, 2);
    tg_value x = tg_cast(b, both[0], dtype), set = tg_cast(b, both[1], dtype);
    set = tg_flatten(b, set, 0, tg_rank(set));
    if (tg_dtype_is_float(dtype)) /* NaN would lead a search astray, and matches nothing */
        set = tg_take(b, set, 0, tg_true_positions(b, tg_equal(b, set, set)));
    set = tg_take(b, set, 0, tg_sorted_positions(b, set, 0, set->shape.sizes[0], false));
    tg_value first = tg_places_in(b, set, x, false), end = tg_places_in(b, set, x, true);
    return (tg_arg_bool(b, call, "invert") ? tg_equal : tg_less)(b, first, end);
}

#define QUANTILE ".default|scalar(self, q, dim=None, keepdim=False, interpolation='linear')"
#define IS_IN ", assume_unique=False, invert=False)"

const tg_op tg_rank_ops[] = {
    {"kthvalue(self, k, dim=-1, keepdim=False)", kth_value},
    {"median(self)", median, false},
    {"median.dim(self, dim, keepdim=False)", median, false},
    {"nanmedian(self)", median, true},
    {"nanmedian.dim(self, dim, keepdim=False)", median, true},
    {"mode(self, dim=-1, keepdim=False)", mode},
    {"quantile" QUANTILE, quantile, false},
    {"nanquantile" QUANTILE, quantile, true},
    {"searchsorted.Tensor|Scalar(sorted_sequence, self, out_int32=False, right=False, side=None, "
     "sorter=None)",
     search, false},
    {"bucketize.Tensor|Scalar(self, boundaries, out_int32=False, right=False)", search, true},
    {"isin.Tensor_Tensor(elements, test_elements" IS_IN, is_in},
    {"isin.Tensor_Scalar(elements, test_element" IS_IN, is_in},
    {"isin.Scalar_Tensor(element, test_elements" IS_IN, is_in},
    {0},
};

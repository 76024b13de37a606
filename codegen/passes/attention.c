/* Lets attention read its keys where they lie, and only those that a query can see. */
#include <math.h>
#include <stdlib.h>

#include "codegen/passes/passes.h"

enum { HEADS = 1, KEYS = 3, DEEPEST = 8 };

/* ---- Heads that are repeated ---- */

static bool repeats_along(tg_builder *b, tg_value x, int axis)
{
    tg_layout layout;
    return tg_layout_trace(b->s, x, &layout) && tg_expr_is(layout.strides[axis], 0);
}

/* `x` with one head for each run of equal ones, or NULL if it shows no such runs. */
static tg_value distinct_heads(tg_builder *b, tg_value x)
{
    tg_expr heads = x->shape.sizes[HEADS];
    if (!tg_expr_is_int(heads) || heads->value < 2)
        return NULL;
    if (repeats_along(b, x, HEADS))
        return tg_narrow(b, x, HEADS, tg_fixed(b, 0), tg_fixed(b, 1));
    tg_view view = x->primitive == TG_VIEW ? x->as.view : tg_view_whole(b, x);
    tg_value merged = x->primitive == TG_VIEW ? x->operands[0] : x;
    if (merged->primitive != TG_RESHAPE || !tg_shows_whole_axis(&view, HEADS, merged))
        return NULL;
    tg_value runs = merged->operands[0];
    const int axis = tg_axis_split(&merged->shape, &runs->shape);
    if (axis != view.source[HEADS] || !repeats_along(b, runs, axis + 1) ||
        tg_expr_mul(b->s, runs->shape.sizes[axis], runs->shape.sizes[axis + 1]) != heads)
        return NULL;
    view.shape.sizes[HEADS] = runs->shape.sizes[axis];
    return tg_view_of(b, tg_drop_axes(b, runs, 2U << axis), &view);
}

static bool share_heads(tg_builder *b, tg_value *operands)
{
    tg_value k = distinct_heads(b, operands[TG_KEYS]), v = distinct_heads(b, operands[TG_VALUES]);
    if (!k || !v || k->shape.sizes[HEADS] != v->shape.sizes[HEADS])
        return false;
    operands[TG_KEYS] = k;
    operands[TG_VALUES] = v;
    return true;
}

/* ---- Masks that compare positions. Each value here has the shape of the scores. ---- */

/* If `x` is the same for all keys: what it is for each query. Otherwise NULL. */
static tg_value per_query(tg_builder *b, tg_value x)
{
    tg_layout layout;
    tg_value source = tg_layout_trace(b->s, x, &layout);
    if (!source || !tg_expr_is(layout.strides[KEYS], 0))
        return NULL;
    layout.shape.sizes[KEYS] = tg_fixed(b, 1);
    return tg_view_as_laid_out(b, source, &layout);
}

/* Past this, a position is as good as infinite, and adding a size to it cannot overflow. */
#define FAR (INT64_C(1) << 60)

/* The c for which the elements of `x` are c, c + 1, c + 2, ..., or NULL. */
static tg_expr first_of_count(tg_builder *b, tg_value x)
{
    const int64_t count = x->primitive == TG_CONSTANT ? tg_shape_count(b->s, &x->shape)->value : 0;
    const int64_t *values = x->as.data;
    if (!count || values[0] < INT32_MIN || values[0] > INT32_MAX)
        return x->primitive == TG_IOTA ? tg_fixed(b, 0) : NULL;
    for (int64_t i = 1; i < count; i++)
        if (values[i] != values[0] + i)
            return NULL;
    return tg_fixed(b, values[0]);
}

/* The c for which `x` is c plus the key's position, or NULL. */
static tg_expr offset_from_key(tg_builder *b, tg_value x)
{
    tg_layout layout;
    tg_value source = tg_layout_trace(b->s, x, &layout);
    if (source && tg_is_op(source, TG_ADD)) {
        const size_t varying = tg_uniform_value(source->operands[0]) != NULL;
        tg_expr shift = tg_uniform_value(source->operands[!varying]);
        tg_expr rest = shift && tg_expr_is_int(shift) && llabs(shift->value) <= INT32_MAX
                           ? offset_from_key(b, tg_viewed_operand(b, x, varying))
                           : NULL;
        return rest ? tg_expr_add(b->s, rest, shift) : NULL;
    }
    for (int axis = 0; source && axis <= KEYS; axis++)
        if (!tg_expr_is(layout.strides[axis], axis == KEYS))
            return NULL;
    tg_expr first = source ? first_of_count(b, source) : NULL;
    return first ? tg_expr_add(b->s, first, layout.offset) : NULL;
}

static void add_bound(tg_builder *b, tg_value *operands, size_t which, tg_value limit)
{
    operands[which] = operands[which] ? tg_binary_op(b, which == TG_FIRST_KEY ? TG_MAX : TG_MIN,
                                                     operands[which], limit)
                                      : limit;
}

void tg_blind_queries(tg_builder *b, tg_value *operands, tg_value is_seeing)
{
    add_bound(b, operands, TG_LAST_KEY,
              tg_where(b, is_seeing, tg_scalar(b, TG_INT64, tg_fixed(b, FAR)), tg_int(b, -1)));
}

/* Makes a bound of `key <= limit`, `limit < key` or the like. */
static bool take_comparison(tg_builder *b, tg_value test, tg_value *operands)
{
    for (size_t side = 0; side < 2; side++) {
        tg_expr offset = offset_from_key(b, tg_viewed_operand(b, test, side));
        tg_value limit = offset ? per_query(b, tg_viewed_operand(b, test, !side)) : NULL;
        if (!limit)
            continue;
        if (tg_is_op(tg_unviewed(test), TG_LT))
            offset = tg_expr_add(b->s, offset, tg_fixed(b, side ? -1 : 1));
        if (!tg_expr_is(offset, 0))
            limit = tg_sub(b, tg_maximum(b, tg_minimum(b, limit, tg_int(b, FAR)), tg_int(b, -FAR)),
                           tg_weak(b, offset));
        add_bound(b, operands, side ? TG_FIRST_KEY : TG_LAST_KEY, limit);
        return true;
    }
    return false;
}

static bool is_true(tg_builder *b, tg_value x)
{
    if (x->primitive == TG_CONSTANT && tg_expr_is(tg_shape_count(b->s, &x->shape), 1))
        return *(const bool *)x->as.data;
    return x->primitive == TG_SCALAR && tg_expr_is(x->as.scalar, 1);
}

/* Makes bounds of the terms of `is_seen` that it can. Gives the others, or NULL. */
static tg_value take_bounds(tg_builder *b, tg_value is_seen, tg_value *operands, int depth)
{
    tg_value op = tg_unviewed(is_seen);
    if (is_true(b, op))
        return NULL;
    tg_value is_seeing = tg_expr_is(is_seen->shape.sizes[KEYS], 1) ? NULL : per_query(b, is_seen);
    if (is_seeing) {
        tg_blind_queries(b, operands, is_seeing);
        return NULL;
    }
    if ((tg_is_op(op, TG_LE) || tg_is_op(op, TG_LT)) && op->operands[0]->dtype == TG_INT64)
        return take_comparison(b, is_seen, operands) ? NULL : is_seen;
    if (!depth || !tg_is_op(op, TG_AND))
        return is_seen;
    tg_value left = take_bounds(b, tg_viewed_operand(b, is_seen, 0), operands, depth - 1),
             right = take_bounds(b, tg_viewed_operand(b, is_seen, 1), operands, depth - 1);
    return left && right ? tg_and(b, left, right) : left ? left : right;
}

static bool is_all(tg_value x, double number)
{
    return tg_is_number(x) && tg_number_of(x) == number;
}

tg_value tg_seen_keys(tg_builder *b, tg_value mask)
{
    tg_value op = mask ? tg_unviewed(mask) : NULL;
    return op && tg_is_op(op, TG_WHERE) && is_all(op->operands[1], 0) &&
                   is_all(op->operands[2], -INFINITY)
               ? tg_viewed_operand(b, mask, 0)
               : NULL;
}

static bool bound_keys(tg_builder *b, tg_value *operands)
{
    tg_value is_seen = tg_seen_keys(b, operands[TG_MASK]);
    if (!is_seen || operands[TG_FIRST_KEY] || operands[TG_LAST_KEY])
        return false;
    tg_value rest = take_bounds(b, is_seen, operands, DEEPEST);
    if (!operands[TG_FIRST_KEY] && !operands[TG_LAST_KEY])
        return false;
    operands[TG_MASK] =
        rest ? tg_where(b, rest, tg_scalar(b, TG_FLOAT32, tg_fixed(b, 0)), tg_real(b, -INFINITY))
             : NULL;
    return true;
}

static tg_value simplified(tg_builder *b, tg_value node, void *context)
{
    (void)context;
    if (node->primitive != TG_ATTENTION)
        return NULL;
    tg_value *operands =
        tg_duplicate(b->arena, node->operands, node->operand_count, sizeof(tg_value));
    const bool shares = share_heads(b, operands);
    if (!bound_keys(b, operands) && !shares)
        return NULL;
    tg_value y =
        tg_node_new(b, TG_ATTENTION, node->dtype, &node->shape, operands, node->operand_count);
    y->as = node->as;
    return y;
}

bool tg_simplify_attention(tg_builder *b)
{
    return tg_rewrite(b, simplified, NULL);
}

/* Scaled dot-product attention. */
#include <math.h>

#include "export/op.h"

/* `x`, broadcast to [batch..., heads, rows, columns], with the batch as one axis. */
static tg_value as_heads(tg_builder *b, tg_value x, const tg_shape *batch, tg_expr heads,
                         tg_expr rows, tg_expr columns)
{
    tg_shape shape = *batch;
    tg_shape_push_axes(b, &shape, TG_SHAPE(heads, rows, columns), 0, 3);
    return tg_flatten(b, tg_expand(b, x, &shape), 0, (int)batch->rank);
}

/* What is added to the scores. */
static tg_value additive_mask(tg_builder *b, tg_value mask)
{
    if (mask->dtype != TG_BOOL)
        return tg_cast(b, mask, TG_FLOAT32);
    tg_value nothing = tg_real(b, 0);
    return tg_where(b, mask, nothing, tg_real(b, -INFINITY));
}

static tg_expr scale_of(tg_builder *b, const tg_call *call, tg_expr depth)
{
    if (tg_arg_is_given(call, "scale"))
        return tg_expr_to_real(b->s, tg_arg_number(b, call, "scale"));
    tg_expr root =
        tg_expr_of_reals(b->s, TG_EXPR_REAL_SQRT, tg_expr_max(b->s, depth, tg_fixed(b, 1)), NULL);
    return tg_expr_of_reals(b->s, TG_EXPR_REAL_DIV, tg_fixed(b, 1), root);
}

/* The axes in front of the last two, broadcast. Shared heads take no part in that. */
static tg_shape leading_axes(tg_builder *b, const tg_value qkv[3], bool shares_heads)
{
    tg_shape leading = {0};
    for (int i = 0; i < 3; i++) {
        tg_expect_float32(b, qkv[i]);
        tg_expect(b, tg_rank(qkv[i]) >= 2 + shares_heads, "tensors with positions and features");
        tg_shape own = qkv[i]->shape;
        own.rank -= 2;
        if (i && shares_heads)
            own.sizes[own.rank - 1] = tg_fixed(b, 1);
        tg_broadcast_shape(b, &leading, &own);
    }
    return leading;
}

static tg_value attention(tg_builder *b, tg_call *call)
{
    tg_value q = tg_arg_self(b, call), k = tg_arg_tensor(b, call, "key"),
             v = tg_arg_tensor(b, call, "value");
    tg_value mask = tg_arg_optional(b, call, "attn_mask");
    if (tg_arg_real(b, call, "dropout_p") != 0)
        tg_reject(b, TG_UNSUPPORTED,
                  "dropout is random: call model.eval() before exporting, or pass dropout_p=0");
    bool shares_heads = tg_arg_bool(b, call, "enable_gqa");
    tg_shape result = leading_axes(b, (tg_value[]){q, k, v}, shares_heads), batch = result;
    tg_expr heads = batch.rank ? batch.sizes[--batch.rank] : tg_fixed(b, 1);
    tg_expr key_heads = shares_heads ? tg_size(b, k, -3) : heads;
    tg_expr queries = tg_size(b, q, -2), keys = tg_size(b, k, -2), depth = tg_size(b, q, -1),
            value_depth = tg_size(b, v, -1);
    if (shares_heads) {
        tg_require(b, tg_expr_gt(b->s, key_heads, tg_fixed(b, 0)), "to share keys among heads");
        tg_require_equal(b, tg_expr_mod(b->s, heads, key_heads), tg_fixed(b, 0),
                         "to share keys among heads");
    }
    tg_require_equal(b, tg_size(b, k, -1), depth, "to compare queries with keys");
    tg_require_equal(b, tg_size(b, v, -2), keys, "to have a value for each key");

    tg_value operands[4] = {as_heads(b, q, &batch, heads, queries, depth)};
    operands[1] = as_heads(b, k, &batch, key_heads, keys, depth);
    operands[2] = as_heads(b, v, &batch, key_heads, keys, value_depth);
    operands[3] = mask ? as_heads(b, additive_mask(b, mask), &batch, heads, queries, keys) : NULL;
    tg_expr scale = scale_of(b, call, depth);
    bool causal = tg_arg_bool(b, call, "is_causal");
    tg_value y =
        tg_node_new(b, TG_ATTENTION, TG_FLOAT32,
                    TG_SHAPE(tg_size(b, operands[0], 0), queries, heads, value_depth), operands, 4);
    y->as.attention.scale = scale;
    y->as.attention.causal = causal;
    tg_shape_push_axes(b, &result, TG_SHAPE(queries, value_depth), 0, 2);
    return tg_reshape(b, tg_move_axis(b, y, 2, 1), &result);
}

const tg_op tg_attention_ops[] = {
    {"scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, "
     "is_causal=False, scale=None, enable_gqa=False)",
     attention},
    {0},
};

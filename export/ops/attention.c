/* Scaled dot-product attention, and the fused layers that are made around it. */
#include <math.h>
#include <string.h>

#include "export/ops/matmul.h"

/* `x`, broadcast to [batch..., heads, rows, columns], with the batch as one axis. */
static tg_value as_heads(tg_builder *b, tg_value x, const tg_shape *batch, tg_expr heads,
                         tg_expr rows, tg_expr columns)
{
    tg_shape shape = *batch;
    tg_shape_push_axes(b, &shape, TG_SHAPE(heads, rows, columns), 0, 3);
    return tg_flatten(b, tg_expand(b, x, &shape), 0, (int)batch->rank);
}

typedef struct {
    tg_value q, k, v;
    tg_value mask; /* what is added to the scores, or NULL */
    tg_expr scale; /* NULL for 1 / sqrt(depth) */
    bool is_causal, shares_heads;
} attending;

static tg_value additive(tg_builder *b, tg_value mask, tg_dtype dtype)
{
    if (mask && mask->dtype == TG_BOOL)
        mask = tg_where(b, mask, tg_real(b, 0), tg_real(b, -INFINITY));
    return mask ? tg_cast(b, mask, dtype) : NULL;
}

static tg_expr scale_of(tg_builder *b, const attending *a)
{
    if (a->scale)
        return tg_expr_to_real(b->s, a->scale);
    tg_expr root = tg_expr_of_reals(b->s, TG_EXPR_REAL_SQRT,
                                    tg_expr_max(b->s, tg_size(b, a->q, -1), tg_fixed(b, 1)), NULL);
    return tg_expr_of_reals(b->s, TG_EXPR_REAL_DIV, tg_fixed(b, 1), root);
}

/* The softmax of the scores, spelled out. A query that sees no key gets zeros. */
static tg_value weights_of(tg_builder *b, const attending *a)
{
    const int last = tg_rank(a->k) - 1;
    tg_value scores = tg_mul(b, tg_product(b, a->q, tg_swap_axes(b, a->k, last - 1, last)),
                             tg_weak(b, scale_of(b, a)));
    tg_value unseen = tg_real(b, -INFINITY);
    scores = a->mask ? tg_add(b, scores, a->mask) : scores;
    if (a->is_causal)
        scores = tg_where(b,
                          tg_at_most(b, tg_iota(b, tg_size(b, a->k, -2)),
                                     tg_unsqueeze(b, tg_iota(b, tg_size(b, a->q, -2)), 1)),
                          scores, unseen);
    tg_value seen =
        tg_reduce_axes(b, TG_SUM, tg_unequal(b, scores, unseen), 1U << (tg_rank(scores) - 1));
    return tg_where(b, seen, tg_normalise(b, TG_SOFTMAX, scores, NULL, NULL, 0), tg_int(b, 0));
}

/* [batch, key heads, ...] -> [batch, heads, ...] */
static tg_value for_each_head(tg_builder *b, tg_value x, tg_expr heads)
{
    const tg_expr *size = x->shape.sizes;
    tg_expr sharers = size[1] == heads ? tg_fixed(b, 1) : tg_expr_floordiv(b->s, heads, size[1]);
    x = tg_expand(b, tg_unsqueeze(b, x, 2), TG_SHAPE(size[0], size[1], sharers, size[2], size[3]));
    return tg_reshape(b, x, TG_SHAPE(size[0], heads, size[2], size[3]));
}

/* Each is [batch, heads, positions, _], and so is the result. */
static tg_value attend_heads(tg_builder *b, attending a)
{
    const tg_expr *size = a.q->shape.sizes;
    if (a.q->dtype != TG_FLOAT32) {
        a.k = for_each_head(b, a.k, size[1]);
        return tg_product(b, weights_of(b, &a), for_each_head(b, a.v, size[1]));
    }
    tg_expr scale = scale_of(b, &a);
    tg_value y = tg_node_new(
        b, TG_ATTENTION, TG_FLOAT32, TG_SHAPE(size[0], size[2], size[1], a.v->shape.sizes[3]),
        (tg_value[TG_ATTENTION_OPERANDS]){a.q, a.k, a.v, a.mask}, TG_ATTENTION_OPERANDS);
    y->as.attention.scale = scale;
    y->as.attention.causal = a.is_causal;
    return tg_move_axis(b, y, 2, 1);
}

/* The axes in front of the last two, broadcast. Shared heads take no part in that. */
static tg_shape leading_axes(tg_builder *b, const tg_value qkv[3], bool shares_heads)
{
    tg_shape leading = {0};
    for (int i = 0; i < 3; i++) {
        tg_expect(b, tg_dtype_is_float(qkv[i]->dtype) && qkv[i]->dtype == qkv[0]->dtype,
                  "reals of one dtype");
        tg_expect(b, tg_rank(qkv[i]) >= 2 + shares_heads, "tensors with positions and features");
        tg_shape own = qkv[i]->shape;
        own.rank -= 2;
        if (i && shares_heads)
            own.sizes[own.rank - 1] = tg_fixed(b, 1);
        tg_broadcast_shape(b, &leading, &own);
    }
    return leading;
}

static tg_value attend(tg_builder *b, attending a)
{
    tg_value q = a.q, k = a.k, v = a.v;
    const bool shares_heads = a.shares_heads;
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

    a.q = as_heads(b, q, &batch, heads, queries, depth);
    a.k = as_heads(b, k, &batch, key_heads, keys, depth);
    a.v = as_heads(b, v, &batch, key_heads, keys, value_depth);
    a.mask = a.mask ? as_heads(b, a.mask, &batch, heads, queries, keys) : NULL;
    tg_shape_push_axes(b, &result, TG_SHAPE(queries, value_depth), 0, 2);
    return tg_reshape(b, attend_heads(b, a), &result);
}

/* A device's own form shares heads without being told. The variant counts its further results. */
static tg_value attention(tg_builder *b, tg_call *call)
{
    if (tg_arg_real(b, call, "dropout_p") != 0)
        tg_reject(b, TG_UNSUPPORTED,
                  "dropout is random: call model.eval() before exporting, or pass dropout_p=0");
    attending a = {tg_arg_self(b, call), tg_arg_tensor(b, call, "key"),
                   tg_arg_tensor(b, call, "value")};
    a.mask = additive(
        b, tg_arg_optional(b, call, tg_arg_is_given(call, "attn_bias") ? "attn_bias" : "attn_mask"),
        a.q->dtype);
    a.scale = tg_arg_is_given(call, "scale") ? tg_arg_number(b, call, "scale") : NULL;
    a.is_causal = tg_arg_bool(b, call, "is_causal");
    a.shares_heads = call->op->variant || tg_arg_bool(b, call, "enable_gqa");
    if (a.is_causal && strstr(call->op->schema, "flash_attention(")) /* it aligns the last query */
        tg_require_equal(b, tg_size(b, a.q, -2), tg_size(b, a.k, -2), "to mask as on CUDA");
    tg_return(b, call, attend(b, a));
    for (int i = 0; i < call->op->variant; i++)
        tg_return(b, call,
                  tg_missing(b, a.q->dtype, &(tg_shape){0}, "what attention saves for training"));
    return NULL;
}

/* ---- nn.MultiheadAttention and nn.TransformerEncoderLayer ---- */

/* Third `which` of the projection, as [batch, heads, positions, depth]. */
static tg_value projected(tg_builder *b, const tg_call *call, tg_value x, int which)
{
    tg_expr width = tg_arg_size(b, call, "embed_dim"),
            heads =
                tg_arg_size(b, call, tg_arg_is_given(call, "num_head") ? "num_head" : "num_heads");
    tg_value parts[] = {tg_arg_tensor(b, call, "qkv_weight"), tg_arg_tensor(b, call, "qkv_bias")};
    tg_expect(b, tg_rank(x) == 3, "a batch of sequences");
    tg_require(b, tg_expr_gt(b->s, heads, tg_fixed(b, 0)), "to have a head");
    for (int i = 0; i < 2; i++) {
        tg_require_equal(b, tg_size(b, parts[i], 0), tg_expr_linear(b->s, 3, width, 0),
                         "to have three projections");
        parts[i] = tg_narrow(b, parts[i], 0, tg_expr_linear(b->s, which, width, 0), width);
    }
    const tg_expr *size = x->shape.sizes;
    x = tg_reshape(b, tg_linear(b, x, parts[0], parts[1]),
                   TG_SHAPE(size[0], size[1], heads, tg_expr_floordiv(b->s, width, heads)));
    return tg_swap_axes(b, x, 1, 2);
}

/* These layers hide a key where the mask is not zero, whatever its dtype. */
static attending heads_of(tg_builder *b, const tg_call *call, tg_value q, tg_value k, tg_value v)
{
    enum { OF_PADDING = 1 };
    attending a = {projected(b, call, q, 0), projected(b, call, k, 1), projected(b, call, v, 2)};
    tg_value mask = tg_arg_optional(b, call, "mask");
    if (mask && tg_rank(mask) == 2 && tg_arg_is_given(call, "mask_type") &&
        tg_arg_int(b, call, "mask_type") == OF_PADDING)
        mask = tg_unsqueeze(b, tg_unsqueeze(b, mask, 1), 1);
    a.mask = mask ? additive(b, tg_equal(b, mask, tg_int(b, 0)), q->dtype) : NULL;
    return a;
}

/* Here a query that sees no key gives NaN. */
static tg_value unless_blind(tg_builder *b, const attending *a, tg_value y)
{
    if (!a->mask)
        return y;
    tg_value seen = tg_reduce_axes(b, TG_SUM, tg_equal(b, a->mask, tg_int(b, 0)),
                                   1U << tg_axis(b, -1, tg_rank(a->mask)));
    return tg_where(b, seen, y, tg_real(b, NAN));
}

static tg_value attended(tg_builder *b, const tg_call *call, const attending *a)
{
    tg_value y = tg_flatten(b, tg_swap_axes(b, unless_blind(b, a, attend(b, *a)), 1, 2), 2, 4);
    return tg_linear(b, y, tg_arg_tensor(b, call, "proj_weight"),
                     tg_arg_tensor(b, call, "proj_bias"));
}

static tg_value multi_head(tg_builder *b, tg_call *call)
{
    const attending a = heads_of(b, call, tg_arg_self(b, call), tg_arg_tensor(b, call, "key"),
                                 tg_arg_tensor(b, call, "value"));
    tg_return(b, call, attended(b, call, &a));
    if (!tg_arg_bool(b, call, "need_weights"))
        return tg_missing(b, a.q->dtype, &(tg_shape){0}, "weights that were not asked for");
    tg_value weights = unless_blind(b, &a, weights_of(b, &a));
    return tg_arg_bool(b, call, "average_attn_weights") ? tg_drop_axes(b, tg_mean(b, weights, 2), 2)
                                                        : weights;
}

/* The layer's parameter `name` for its first half, or its second. */
static tg_value parameter(tg_builder *b, const tg_call *call, const char *name, int half)
{
    return tg_arg_tensor(b, call, tg_format(b->arena, "%s_%d", name, half + 1));
}

static tg_value normalised(tg_builder *b, const tg_call *call, tg_value x, int half)
{
    return tg_normalise(b, TG_LAYER_NORM, x, parameter(b, call, "norm_weight", half),
                        parameter(b, call, "norm_bias", half), tg_arg_real(b, call, "eps"));
}

static tg_value feed_forward(tg_builder *b, const tg_call *call, tg_value x)
{
    x = tg_linear(b, x, parameter(b, call, "ffn_weight", 0), parameter(b, call, "ffn_bias", 0));
    x = tg_arg_bool(b, call, "use_gelu") ? tg_unary_op(b, TG_GELU, x) : tg_clamp(b, x, 0, INFINITY);
    return tg_linear(b, x, parameter(b, call, "ffn_weight", 1), parameter(b, call, "ffn_bias", 1));
}

static tg_value encoder_layer(tg_builder *b, tg_call *call)
{
    const bool normalises_first = tg_arg_bool(b, call, "norm_first");
    tg_value x = tg_arg_self(b, call), y = normalises_first ? normalised(b, call, x, 0) : x;
    const attending a = heads_of(b, call, y, y, y);
    x = tg_add(b, attended(b, call, &a), x);
    if (normalises_first)
        return tg_add(b, feed_forward(b, call, normalised(b, call, x, 1)), x);
    x = normalised(b, call, x, 0);
    return normalised(b, call, tg_add(b, feed_forward(b, call, x), x), 1);
}

const tg_op tg_attention_ops[] = {
    {"scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, "
     "is_causal=False, scale=None, enable_gqa=False)",
     attention},
    {"_scaled_dot_product_flash_attention_for_cpu(query, key, value, dropout_p=0.0, "
     "is_causal=False, attn_mask=None, scale=None)",
     attention, 1},
    {"_scaled_dot_product_flash_attention(query, key, value, dropout_p=0.0, is_causal=False, "
     "return_debug_mask=False, scale=None)",
     attention, 8},
    {"_scaled_dot_product_efficient_attention(query, key, value, attn_bias, compute_log_sumexp, "
     "dropout_p=0.0, is_causal=False, scale=None)",
     attention, 3},
    {"_scaled_dot_product_cudnn_attention(query, key, value, attn_bias, compute_log_sumexp, "
     "dropout_p=0.0, is_causal=False, return_debug_mask=False, scale=None)",
     attention, 8},
    {"_native_multi_head_attention(query, key, value, embed_dim, num_head, qkv_weight, qkv_bias, "
     "proj_weight, proj_bias, mask=None, need_weights=True, average_attn_weights=True, "
     "mask_type=None)",
     multi_head},
    {"_transformer_encoder_layer_fwd(src, embed_dim, num_heads, qkv_weight, qkv_bias, proj_weight, "
     "proj_bias, use_gelu, norm_first, eps, norm_weight_1, norm_bias_1, norm_weight_2, "
     "norm_bias_2, ffn_weight_1, ffn_bias_1, ffn_weight_2, ffn_bias_2, mask=None, mask_type=None)",
     encoder_layer},
    {0},
};

/* Where values lie. Those that take no work, or hardly any, get a place when one is first wanted.
 */
#include <xxhash.h>

#include "codegen/lower/lowering.h"

enum { WEIGHT_ALIGNMENT = 64 };

static tg_place *place_in(tg_lowering *l, tg_home home, int64_t index, tg_dtype dtype,
                          const tg_shape *shape, tg_order order)
{
    static const char *const prefixes[] = {[TG_IN_SLOT] = "t",
                                           [TG_IN_INPUT] = "input",
                                           [TG_IN_STATE] = "state",
                                           [TG_IN_WEIGHTS] = "w"};
    size_t number = home == TG_IN_INPUT || home == TG_IN_STATE ? (size_t)index : l->buffer_count++;
    tg_place *place = TG_NEW(l->arena, tg_place, 1);
    *place = (tg_place){TG_NEW(l->arena, tg_buffer, 1), tg_layout_dense(l->s, shape, order)};
    *place->buffer = (tg_buffer){tg_format(l->arena, "%s%zu", prefixes[home], number), dtype,
                                 tg_shape_count(l->s, shape), home, index};
    return place;
}

tg_place *tg_place_new(tg_lowering *l, tg_dtype dtype, const tg_shape *shape, tg_order order)
{
    tg_place *place = place_in(l, TG_IN_SLOT, 0, dtype, shape, order);
    tg_buffer *buffer = place->buffer; /* a region that is not entered takes no memory */
    buffer->grows =
        buffer->count->is_from_data || (l->regions.count && !tg_expr_is_int(buffer->count));
    return place;
}

tg_place *tg_place_for(tg_lowering *l, tg_value node)
{
    return tg_place_new(l, node->dtype, &node->shape, tg_row_major());
}

tg_place *tg_place_viewed(tg_lowering *l, const tg_place *place, const tg_view *view)
{
    return tg_duplicate(l->arena,
                        &(tg_place){place->buffer, tg_layout_view(l->s, &place->layout, view)}, 1,
                        sizeof *place);
}

tg_place *tg_state_place(tg_lowering *l, tg_value state, tg_order order)
{
    return place_in(l, TG_IN_STATE, state->as.index, state->dtype, &state->shape, order);
}

static void **offset_slot(tg_code *code, tg_bytes piece)
{
    if (!code->compares_weights)
        return tg_map_slot(&code->weight_offsets, &piece, sizeof piece);
    const XXH128_hash_t hash = XXH3_128bits(piece.data, piece.size);
    const uint64_t key[] = {piece.size, hash.low64, hash.high64};
    return tg_map_slot(&code->weight_offsets, key, sizeof key);
}

int64_t tg_weight_offset(tg_lowering *l, tg_bytes piece)
{
    static const char padding[WEIGHT_ALIGNMENT];
    if (l->weights_base)
        return (intptr_t)piece.data - (intptr_t)l->weights_base;
    tg_code *code = l->code;
    void **offset = offset_slot(code, piece);
    if (!*offset) {
        size_t spare = (WEIGHT_ALIGNMENT - piece.size % WEIGHT_ALIGNMENT) % WEIGHT_ALIGNMENT;
        *offset = tg_duplicate(l->arena, &code->weight_bytes, 1, sizeof code->weight_bytes);
        TG_PUSH(l->arena, code->weights, piece);
        TG_PUSH(l->arena, code->weights, {padding, spare});
        code->weight_bytes += piece.size + spare;
    }
    return (int64_t) * (size_t *)*offset;
}

static tg_place *place_constant(tg_lowering *l, tg_value x)
{
    const tg_bytes data = {x->as.data,
                           tg_shape_count(l->s, &x->shape)->value * tg_dtypes[x->dtype].bytes};
    return place_in(l, TG_IN_WEIGHTS, tg_weight_offset(l, data), x->dtype, &x->shape,
                    tg_row_major());
}

static tg_place *place_scalar(tg_lowering *l, tg_value x)
{
    tg_place *place = tg_place_for(l, x);
    tg_add_step(l,
                (tg_step){TG_STORE_STEP, "scalar", .as = {.place = place, .value = x->as.scalar}});
    return place;
}

static tg_place *place_view(tg_lowering *l, tg_value x)
{
    const tg_place *operand = tg_place_of(l, x->operands[0]);
    tg_place *place = tg_duplicate(l->arena, operand, 1, sizeof *place);
    if (!tg_layout_follow(l->s, &place->layout, x)) {
        place->buffer = tg_copy_in_order(l, operand, tg_row_major())->buffer;
        place->layout = tg_layout_dense(l->s, &x->shape, tg_row_major());
    }
    return place;
}

static tg_place *first_place(tg_lowering *l, tg_value x)
{
    switch (x->primitive) {
    case TG_INPUT:
        return place_in(l, TG_IN_INPUT, x->as.index, x->dtype, &x->shape, tg_row_major());
    case TG_CONSTANT:
        return place_constant(l, x);
    case TG_SCALAR:
        return place_scalar(l, x);
    case TG_RESULT:
        return l->results[x->operands[0]->id][x->as.result.index];
    default: /* any other primitive has been lowered before its users */
        return place_view(l, x);
    }
}

/* What a region has filled is of no use after it, since it may not have run. */
static tg_place *remember(tg_lowering *l, tg_value x, tg_place *place)
{
    if (l->regions.count)
        TG_PUSH(l->arena, l->changed, {x->id, l->places[x->id]});
    return l->places[x->id] = place;
}

tg_place *tg_place_of(tg_lowering *l, tg_value x)
{
    if (x && !l->places[x->id])
        remember(l, x, first_place(l, x));
    return x ? l->places[x->id] : NULL;
}

tg_place *tg_copy_in_order(tg_lowering *l, const tg_place *from, tg_order order)
{
    tg_place *to = tg_place_new(l, from->buffer->dtype, &from->layout.shape, order);
    tg_add_copy(l, "change of layout", (tg_loop_operand){to}, (tg_loop_operand){from});
    return to;
}

tg_place *tg_dense_place(tg_lowering *l, tg_value x)
{
    tg_place *place = tg_place_of(l, x);
    if (place && !tg_layout_is_dense(l->s, &place->layout, tg_row_major()))
        place = remember(l, x, tg_copy_in_order(l, place, tg_row_major()));
    return place;
}

tg_place *tg_place_in_rows(tg_lowering *l, tg_value x)
{
    tg_place *place = tg_place_of(l, x);
    if (!place)
        return NULL;
    int last = tg_rank(x) - 1;
    bool has_rows =
        tg_expr_is(x->shape.sizes[last], 1) || tg_expr_is(place->layout.strides[last], 1);
    return has_rows ? place : tg_dense_place(l, x);
}

/* What a kernel has written sets the order, so channels stay last from layer to layer. */
tg_order tg_order_like(tg_place *const *places, size_t count)
{
    const tg_place *model = NULL;
    for (size_t i = count; i--;) {
        bool is_better = places[i] && (!model || places[i]->buffer->home == TG_IN_SLOT ||
                                       model->buffer->home != TG_IN_SLOT);
        if (is_better && !tg_layout_repeats(&places[i]->layout))
            model = places[i];
    }
    return model ? tg_layout_order(&model->layout) : tg_row_major();
}

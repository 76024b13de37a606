/* What a call leaves in its inputs and its state. That is written by the last steps, when nothing
 * can refuse the call any more, unless a paste or an append has put it in place already.
 *
 * A result of a branch that is only kept is not joined. Each side has a last step of its own for
 * it, and one that leaves a state as it is has none. */
#include <string.h>

#include "codegen/lower/lowering.h"

/* The last axis whose size changes goes outermost, so that appending to it moves nothing. A first
 * value is row-major, which zeros are in any order. */
static tg_order order_of(const tg_terminal *terminal)
{
    tg_value x = terminal->value;
    tg_order order = tg_row_major();
    int axis = x->primitive == TG_STATE ? tg_rank(x) - 1 : 0;
    while (axis > 0 && tg_expr_is_int(x->shape.sizes[axis]))
        axis--;
    if (axis > 0 && tg_is_all_zeros(terminal->initial)) {
        memmove(order.axes + 1, order.axes, axis * sizeof *order.axes);
        order.axes[0] = axis;
    }
    return order;
}

static tg_state_tensor row_for(tg_lowering *l, const tg_terminal *state)
{
    tg_value x = state->value;
    tg_state_tensor row = {tg_is_all_zeros(state->initial) ? TG_ZEROS
                                                           : tg_weight_offset(l, state->initial),
                           (int64_t)state->initial.size};
    if (!tg_changes_size(l->places[x->id]->buffer))
        return row;
    row.unit_bytes = tg_dtypes[x->dtype].bytes;
    for (int axis = 0; axis < tg_rank(x); axis++) {
        tg_expr size = x->shape.sizes[axis];
        row.size_count += !tg_expr_is_int(size);
        row.unit_bytes *= tg_expr_is_int(size) ? size->value : 1;
    }
    return row;
}

static void list_update(tg_lowering *l, tg_update update)
{
    tg_value x = update.value,
             end = x->primitive == TG_RESULT && x->uses == 1 ? x->operands[0] : NULL;
    tg_value opening = end ? l->partners[end->id] : NULL;
    if (!opening || opening->primitive != TG_IF) {
        TG_PUSH(l->arena, l->updates, update);
        return;
    }
    if (!l->is_update[end->id])
        l->is_update[end->id] = TG_NEW(l->arena, bool, end->results.count);
    l->is_update[end->id][x->as.result.index] = true;
    for (int is_second = 0; is_second < 2; is_second++) {
        tg_value mark = is_second ? end : end->as.partner;
        tg_update side = {update.terminal, mark->operands[x->as.result.index], mark,
                          update.conditions};
        TG_DETACH(side.conditions);
        TG_PUSH(l->arena, side.conditions,
                is_second ? tg_expr_not(l->s, opening->as.scalar) : opening->as.scalar);
        list_update(l, side);
    }
}

void tg_find_updates(tg_lowering *l)
{
    l->is_update = TG_NEW(l->arena, bool *, l->graph->nodes.count);
    TG_EACH(input, l->graph->inputs)
        if (input->update)
            list_update(l, (tg_update){input, input->update});
    TG_EACH(state, l->graph->states) {
        tg_place *place = l->places[state->value->id] =
            tg_state_place(l, state->value, order_of(state));
        place->buffer->is_kept = tg_changes_size(place->buffer);
        TG_PUSH(l->arena, l->schedule.states, row_for(l, state));
        list_update(l, (tg_update){state, state->update});
    }
}

/* A state whose size changes takes over a slot that nothing else has. */
static const tg_place *source_of(tg_lowering *l, const tg_update *update)
{
    const tg_place *from = tg_place_of(l, update->value),
                   *to = tg_place_of(l, update->terminal->value);
    const tg_order order = order_of(update->terminal);
    if (tg_share_buffer(to, from) && tg_expr_is(from->layout.offset, 0) &&
        tg_layout_is_dense(l->s, &from->layout, order))
        return NULL;
    if (tg_changes_size(to->buffer) ||
        tg_is_callers(from->buffer)) /* which another may overwrite */
        from = tg_copy_in_order(l, from, order);
    from->buffer->grows |= tg_changes_size(to->buffer);
    return from;
}

void tg_prepare_updates(tg_lowering *l, tg_value mark)
{
    TG_EACH(update, l->updates)
        if (update->mark == mark)
            update->from = source_of(l, update);
}

void tg_lower_updates(tg_lowering *l)
{
    l->schedule.first_final_step = l->schedule.steps.count;
    TG_EACH(u, l->updates) {
        if (!u->from)
            continue;
        const char *title = tg_format(l->arena, "write to %s", u->terminal->name);
        const tg_place *to = tg_place_of(l, u->terminal->value);
        if (tg_changes_size(to->buffer))
            tg_add_step(l, (tg_step){TG_EXCHANGE_STEP, title,
                                     .as = {.place = u->from, .index = to->buffer->index}});
        else
            tg_add_copy(l, title, (tg_loop_operand){to}, (tg_loop_operand){u->from});
        tg_last_step(l)->conditions = u->conditions;
    }
}

static bool is_outermost(const tg_shape *shape, tg_order order, int64_t axis)
{
    int position = 0;
    while (order.axes[position] != axis && tg_expr_is(shape->sizes[order.axes[position]], 1))
        position++;
    return order.axes[position] == axis;
}

/* What lies past a state's end is no part of it, so this needs no undo. */
tg_place *tg_extended_state(tg_lowering *l, tg_value cat)
{
    tg_value state = cat->operands[0];
    if (state->primitive != TG_STATE)
        return NULL;
    tg_buffer *buffer = l->places[state->id]->buffer;
    const tg_order order = order_of(&l->graph->states.items[state->as.index]);
    if (!tg_changes_size(buffer) || !is_outermost(&cat->shape, order, cat->as.axis))
        return NULL;
    TG_EACH(other, l->appends)
        if ((*other)->operands[0] == state && !tg_is_on_other_side(l, *other))
            return NULL;
    TG_PUSH(l->arena, l->appends, cat);
    tg_expr bytes =
        tg_expr_linear(l->s, tg_dtypes[cat->dtype].bytes, tg_shape_count(l->s, &cat->shape), 0);
    tg_add_step(l, (tg_step){TG_EXTEND_STEP, "room in a state",
                             .as = {.value = bytes, .index = state->as.index}});
    return tg_duplicate(l->arena, &(tg_place){buffer, tg_layout_dense(l->s, &cat->shape, order)}, 1,
                        sizeof(tg_place));
}

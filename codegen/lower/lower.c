/* Lowers the nodes in order, then the outputs, and last of all the writes to inputs and state that
 * no paste has made: by then nothing can refuse the call. */
#include "codegen/lower/chains.h"
#include "codegen/lower/lowering.h"
#include "symshape/prover.h"

/* A buffer that holds just the output, in its order, moves there and saves the copy. */
static void lower_output(tg_lowering *l, size_t index)
{
    tg_value x = l->graph->outputs.items[index].value;
    tg_place *place = tg_place_of(l, x);
    if (place->buffer->home != TG_IN_SLOT || !tg_expr_is(place->layout.offset, 0) ||
        !tg_layout_is_dense(l->s, &place->layout, tg_row_major()) ||
        !tg_proves_equal(l->s, place->buffer->count, tg_shape_count(l->s, &x->shape)))
        place = tg_copy_in_order(l, place, tg_row_major());
    place->buffer->home = TG_IN_OUTPUT;
    place->buffer->index = (int64_t)index;
    TG_PUSH(l->arena, l->schedule.outputs, place->buffer);
}

/* A state whose size changes gets a slot that nothing else has, with room for a reset too. */
static const tg_place *successor_of(tg_lowering *l, const tg_terminal *state, const tg_place *from)
{
    tg_buffer *buffer = (from = tg_copy_in_order(l, from, tg_row_major()))->buffer;
    const size_t first_count = state->initial.size / tg_dtypes[buffer->dtype].bytes;
    buffer->count = tg_expr_max(l->s, buffer->count, tg_expr_int(l->s, (int64_t)first_count));
    buffer->grows = true;
    return from;
}

static bool changes_size(const tg_place *place)
{
    return place->buffer->home == TG_IN_STATE && !tg_expr_is_int(place->buffer->count);
}

static void lower_updates(tg_lowering *l)
{
    typedef struct {
        const char *name;
        const tg_place *to, *from;
    } update;
    TG_LIST(update) updates = {0};
    const tg_terminals *lists[] = {&l->graph->inputs, &l->graph->states};
    for (size_t i = 0; i < TG_COUNT(lists); i++) {
        TG_EACH(terminal, *lists[i]) {
            const tg_place *from = tg_place_of(l, terminal->update);
            const tg_place *to = from ? tg_place_of(l, terminal->value) : NULL;
            if (!from || (tg_share_buffer(to, from) && tg_expr_is(from->layout.offset, 0) &&
                          tg_layout_is_dense(l->s, &from->layout, tg_row_major())))
                continue;
            if (changes_size(to))
                from = successor_of(l, terminal, from);
            else if (from->buffer->home == TG_IN_INPUT || from->buffer->home == TG_IN_STATE)
                from = tg_copy_in_order(l, from, tg_row_major()); /* another may overwrite it */
            TG_PUSH(l->arena, updates, {terminal->name, to, from});
        }
    }
    l->schedule.first_final_step = l->schedule.steps.count;
    TG_EACH(u, updates) {
        const char *title = tg_format(l->arena, "write to %s", u->name);
        if (changes_size(u->to))
            tg_add_step(l, (tg_step){TG_EXCHANGE_STEP, title,
                                     .as = {.place = u->from, .index = u->to->buffer->index}});
        else
            tg_add_copy(l, title, (tg_loop_operand){u->to}, (tg_loop_operand){u->from});
    }
}

static void lower(tg_lowering *l)
{
    l->is_inner_stage = tg_find_inner_stages(l->graph);
    tg_group_pointwise(l);
    tg_find_last_readers(l);
    TG_EACH(node, l->graph->nodes) {
        l->node = *node;
        l->b->origin = (*node)->origin;
        l->places[(*node)->id] = tg_lower_node(l, *node);
        tg_graph_pass(l->graph, *node);
    }
    l->node = NULL;
    l->b->origin = NULL;
    for (size_t i = 0; i < l->graph->outputs.count; i++)
        lower_output(l, i);
    lower_updates(l);
    tg_lower_undos(l);
    TG_EACH(state, l->graph->states)
        TG_PUSH(l->arena, l->schedule.states,
                {tg_weight_offset(l, state->initial), (int64_t)state->initial.size});
}

tg_schedule tg_lower(tg_builder *b, tg_choices choices, const void *weights_base, tg_code *code)
{
    tg_lowering l = {b,
                     b->graph,
                     b->s,
                     b->arena,
                     choices,
                     weights_base,
                     code,
                     .places = TG_NEW(b->arena, tg_place *, b->graph->nodes.count),
                     .results = TG_NEW(b->arena, tg_place **, b->graph->nodes.count),
                     .weight_offsets.arena = b->arena};
    const tg_moment start = tg_now(b->s);
    lower(&l);
    tg_forget_since(b->s, start);
    return l.schedule;
}

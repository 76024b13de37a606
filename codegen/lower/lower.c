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

static void lower(tg_lowering *l)
{
    l->is_inner_stage = tg_find_inner_stages(l->graph);
    tg_group_pointwise(l);
    tg_find_partners(l);
    tg_find_updates(l);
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
    tg_prepare_updates(l, NULL);
    tg_lower_updates(l);
    tg_lower_undos(l);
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
                     .results = TG_NEW(b->arena, tg_place **, b->graph->nodes.count)};
    const tg_moment start = tg_now(b->s);
    lower(&l);
    tg_forget_since(b->s, start);
    return l.schedule;
}

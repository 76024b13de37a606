/* A paste is an assignment to part of a tensor, as in x[i] = y. It is done in place if nothing
 * reads the old tensor afterwards, so a step of a key-value cache costs only the elements that it
 * writes.
 *
 * A state or an input must be as it was after a refused call. What a paste overwrites there is
 * first copied to a log, and a step that runs only after a failure puts it back. */
#include "codegen/lower/lowering.h"
#include "export/graph/movement.h"

static void note_reader(size_t *readers, tg_value x, size_t when)
{
    if (x && readers[x->id] < when)
        readers[x->id] = when;
}

/* A view is read when its users are, and what is fused when the step that it is in runs. */
static bool is_deferred(const tg_lowering *l, tg_value node)
{
    const size_t id = node->id;
    return tg_is_view(node) || l->is_inner_stage[id] || l->sinks[id] ||
           (l->loop_leaders[id] && l->loop_leaders[id] != node);
}

void tg_find_last_readers(tg_lowering *l)
{
    const tg_graph *graph = l->graph;
    size_t *readers = l->last_readers = TG_NEW(l->arena, size_t, graph->nodes.count);
    TG_EACH(output, graph->outputs)
        note_reader(readers, output->value, SIZE_MAX);
    TG_EACH(input, graph->inputs)
        note_reader(readers, input->update ? input->update : input->value, SIZE_MAX);
    TG_EACH(state, graph->states)
        note_reader(readers, state->update, SIZE_MAX);
    TG_EACH(update, l->updates)
        note_reader(readers, update->value, SIZE_MAX);
    for (size_t id = graph->nodes.count; id--;) {
        tg_value node = graph->nodes.items[id];
        const size_t when = l->is_side_result[id]  ? l->loop_leaders[id]->id
                            : is_deferred(l, node) ? readers[id]
                                                   : id;
        for (size_t i = 0; i < node->operand_count; i++)
            note_reader(readers, node->operands[i], when);
    }
}

bool tg_is_callers(const tg_buffer *buffer)
{
    return buffer->home == TG_IN_STATE || buffer->home == TG_IN_INPUT;
}

bool tg_share_buffer(const tg_place *a, const tg_place *b)
{
    return b && (a->buffer == b->buffer ||
                 (tg_is_callers(a->buffer) && a->buffer->home == b->buffer->home &&
                  a->buffer->index == b->buffer->index));
}

/* In the body of a loop, what it carries is about to be replaced. */
static bool is_carried_here(const tg_lowering *l, tg_value x)
{
    const size_t depth = l->graph->regions.count;
    const tg_region *region = depth ? &l->graph->regions.items[depth - 1] : NULL;
    return region && region->middle && region->opening == x->operands[0];
}

static bool reads_from(const tg_source *source, const tg_place *place)
{
    TG_EACH(operand, source->loop.operands)
        if (tg_share_buffer(place, operand->place) || tg_share_buffer(place, operand->index))
            return true;
    return false;
}

bool tg_is_on_other_side(const tg_lowering *l, tg_value node)
{
    TG_EACH(region, l->regions)
        if ((int64_t)node->id >= region->other_side.begin &&
            (int64_t)node->id < region->other_side.end)
            return true;
    return false;
}

static bool is_in_loop(const tg_lowering *l)
{
    TG_EACH(region, l->regions)
        if (!region->condition)
            return true;
    return false;
}

/* As the last readers tell, but for those that cannot run in the same call. */
static bool is_read_after(const tg_lowering *l, tg_value root, tg_value paste)
{
    if (l->last_readers[root->id] == paste->id || !l->regions.count)
        return l->last_readers[root->id] != paste->id;
    const tg_graph *graph = l->graph;
    bool *reads = TG_NEW(l->arena, bool, graph->nodes.count);
    reads[root->id] = true;
    for (size_t id = root->id + 1; id < graph->nodes.count; id++) {
        tg_value node = graph->nodes.items[id];
        for (size_t i = 0; i < node->operand_count && !tg_is_on_other_side(l, node); i++)
            reads[id] |= node->operands[i] && reads[node->operands[i]->id];
        if (reads[id] && !is_deferred(l, node) && (id > paste->id || tg_marks_region(node)))
            return true;
        reads[id] &= is_deferred(l, node);
    }
    TG_EACH(output, graph->outputs)
        if (reads[output->value->id])
            return true;
    TG_EACH(input, graph->inputs)
        if (!input->update && reads[input->value->id])
            return true;
    TG_EACH(update, l->updates)
        if (!update->mark && reads[update->value->id])
            return true;
    return false;
}

/* `places` has the base, and the index last. */
static bool may_overwrite(tg_lowering *l, tg_value paste, tg_place *const places[3],
                          const tg_source *part)
{
    tg_value root = paste->operands[0];
    while (tg_is_invertible(l->b, root))
        root = root->operands[0];
    if (reads_from(part, places[0]) || tg_share_buffer(places[0], places[2]) || tg_is_view(root) ||
        places[0]->buffer->is_kept)
        return false;
    if (tg_is_callers(places[0]->buffer))
        return !is_in_loop(l) && !is_read_after(l, root, paste);
    if (l->last_readers[root->id] != paste->id)
        return false;
    if (root->primitive == TG_RESULT)
        return is_carried_here(l, root);
    return places[0]->buffer->home == TG_IN_SLOT && !tg_has_trait(root, TG_IS_LEAF) &&
           root->stretch == paste->stretch;
}

static void paste_with_undo(tg_lowering *l, tg_loop_operand target, const tg_source *part)
{
    tg_place *log = tg_place_new(l, l->node->dtype, &part->loop.shape, tg_row_major());
    tg_add_copy(l, "log what a paste overwrites", (tg_loop_operand){log}, target);
    if (target.index)
        target.index->buffer->is_kept = true;
    tg_conditions conditions = {0};
    TG_EACH(region, l->regions)
        TG_PUSH(l->arena, conditions, region->condition);
    TG_PUSH(l->arena, l->undos, {tg_add_loop(l, target, part), target, log, conditions});
}

/* Padding follows the layout of what it surrounds, unless a convolution wants it otherwise. */
static tg_place *copy_of_base(tg_lowering *l, tg_value node, tg_place *const places[3])
{
    bool is_alike = places[1] && !places[2] && tg_rank(node->operands[1]) == tg_rank(node) &&
                    places[1]->buffer->home == TG_IN_SLOT;
    tg_place *y = tg_place_new(l, node->dtype, &node->shape, tg_order_like(places, 1 + is_alike));
    tg_add_copy(l, "what a paste keeps", (tg_loop_operand){y}, (tg_loop_operand){places[0]});
    return y;
}

tg_place *tg_lower_paste(tg_lowering *l, tg_value node)
{
    tg_place *places[3] = {tg_place_of(l, node->operands[0]), NULL,
                           tg_place_of(l, node->operands[2])};
    tg_source part = tg_source_of(l, node->operands[1]);
    /* If the part is made from the base, computing it first saves a copy of that. */
    if (reads_from(&part, places[0])) {
        tg_settled_place(l, node->operands[1]);
        part = tg_source_of(l, node->operands[1]);
    }
    places[1] = part.places[0];
    part.loop.combines = node->as.paste.combines;
    part.loop.kind = (tg_reduction)node->as.paste.kind;
    tg_place *y = may_overwrite(l, node, places, &part) ? places[0] : copy_of_base(l, node, places);
    tg_loop_operand target = {tg_place_viewed(l, y, &node->as.view), places[2]};
    if (tg_is_callers(y->buffer))
        paste_with_undo(l, target, &part);
    else
        tg_add_loop(l, target, &part);
    return y;
}

void tg_lower_undos(tg_lowering *l)
{
    for (size_t i = l->undos.count; i--;) {
        const struct tg_undo *undo = &l->undos.items[i];
        tg_step *step = tg_add_copy(l, "undo a paste", undo->target, (tg_loop_operand){undo->log});
        step->undoes = undo->paste;
        step->conditions = undo->conditions;
    }
    l->schedule.undo_count = l->undos.count;
}

/* The memory plan. Buffers whose lifetimes do not meet share a slot, and each call sizes the slots
 * from its dimensions. The buffers that grow share other slots, which their own steps size. Traced
 * sizes only steer which buffers share. */
#include <inttypes.h>
#include <stdlib.h>

#include "codegen/lower/lowering.h"
#include "symshape/evaluate.h"
#include "symshape/prover.h"

typedef TG_LIST(int64_t) free_slots;

/* Takes the slot nearest in size and, of equals, the one freed last, which is still in cache. */
static int64_t take_slot(tg_lowering *l, free_slots *spare, int64_t traced_bytes)
{
    int64_t *best = NULL;
    TG_EACH(slot, *spare)
        if (!best || llabs(l->slots.items[*slot].traced_bytes - traced_bytes) <=
                         llabs(l->slots.items[*best].traced_bytes - traced_bytes))
            best = slot;
    if (!best) {
        TG_PUSH(l->arena, l->slots, {{0}});
        return (int64_t)l->slots.count - 1;
    }
    int64_t taken = *best;
    for (spare->count--; best < spare->items + spare->count; best++)
        best[0] = best[1];
    return taken;
}

static void make_room(tg_lowering *l, tg_slot *slot, tg_expr bytes)
{
    size_t kept = 0;
    TG_EACH(other, slot->bytes)
        if (tg_proves_at_most(l->s, bytes, *other))
            return;
    TG_EACH(other, slot->bytes)
        if (!tg_proves_at_most(l->s, *other, bytes))
            slot->bytes.items[kept++] = *other;
    slot->bytes.count = kept;
    TG_PUSH(l->arena, slot->bytes, bytes);
}

static void assign_slots(tg_lowering *l)
{
    free_slots spare[2] = {{0}}; /* by whether they grow */
    for (size_t step = 1; step <= l->steps.count; step++) {
        TG_EACH(use, l->steps.items[step - 1]->uses) {
            tg_buffer *buffer = use->buffer;
            if (buffer->home != TG_IN_SLOT || buffer->first_step != step)
                continue;
            tg_expr bytes = tg_buffer_bytes(l, buffer);
            buffer->index = take_slot(l, &spare[buffer->grows], tg_hint(bytes));
            tg_slot *slot = &l->slots.items[buffer->index];
            slot->traced_bytes =
                tg_hint(bytes) > slot->traced_bytes ? tg_hint(bytes) : slot->traced_bytes;
            if (!buffer->grows)
                make_room(l, slot, bytes);
        }
        TG_EACH(use, l->steps.items[step - 1]->uses)
            if (use->buffer->home == TG_IN_SLOT && use->buffer->last_step == step)
                TG_PUSH(l->arena, spare[use->buffer->grows], use->buffer->index);
    }
}

tg_function_body *tg_plan_memory(tg_lowering *l)
{
    assign_slots(l);
    tg_function_body *plan = tg_begin_function(l);
    TG_EACH(output, l->outputs)
        if (!(*output)->grows)
            tg_line(l, "output_bytes[%" PRId64 "] = %s;", (*output)->index,
                    tg_size_c(l, tg_buffer_bytes(l, *output)));
    for (size_t i = 0; i < l->slots.count; i++) {
        const char *largest = NULL;
        TG_EACH(bytes, l->slots.items[i].bytes)
            largest = largest ? tg_format(l->arena, "tg_max(%s, %s)", largest, tg_size_c(l, *bytes))
                              : tg_size_c(l, *bytes);
        if (largest)
            tg_line(l, "slot_bytes[%zu] = %s;", i, largest);
    }
    return plan;
}

/* Sizes from data need no check by now: they are those of a buffer that has been filled. */
tg_function_body *tg_write_output_shapes(tg_lowering *l)
{
    tg_function_body *describe = tg_begin_function(l);
    size_t next = 0;
    TG_EACH(output, l->graph->outputs)
        for (int axis = 0; axis < tg_rank(output->value); axis++)
            tg_line(l, "sizes[%zu] = %s;", next++, tg_size_c(l, output->value->shape.sizes[axis]));
    describe->checks = (tg_text){.arena = l->arena};
    return describe;
}

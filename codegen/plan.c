/* The memory plan. Buffers whose lifetimes do not meet share a slot, and each call sizes the slots
 * from its dimensions. Traced sizes only steer which buffers share. */
#include <stdlib.h>

#include "codegen/lowering.h"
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
    slot->traced_bytes = tg_hint(bytes) > slot->traced_bytes ? tg_hint(bytes) : slot->traced_bytes;
}

static void assign_slots(tg_lowering *l)
{
    free_slots spare = {0};
    for (size_t step = 1; step <= l->steps.count; step++) {
        TG_EACH(at, l->steps.items[step - 1]->buffers) {
            tg_buffer *buffer = *at;
            if (buffer->home != TG_IN_SLOT || buffer->first_step != step)
                continue;
            tg_expr bytes = tg_expr_linear(l->s, tg_dtypes[buffer->dtype].bytes, buffer->count, 0);
            buffer->index = take_slot(l, &spare, tg_hint(bytes));
            make_room(l, &l->slots.items[buffer->index], bytes);
        }
        TG_EACH(buffer, l->steps.items[step - 1]->buffers)
            if ((*buffer)->home == TG_IN_SLOT && (*buffer)->last_step == step)
                TG_PUSH(l->arena, spare, (*buffer)->index);
    }
}

tg_function_body *tg_plan_memory(tg_lowering *l)
{
    assign_slots(l);
    tg_function_body *plan = tg_begin_function(l);
    for (size_t i = 0; i < l->slots.count; i++) {
        const char *largest = NULL;
        TG_EACH(bytes, l->slots.items[i].bytes)
            largest = largest ? tg_format(l->arena, "tg_max(%s, %s)", largest, tg_size_c(l, *bytes))
                              : tg_size_c(l, *bytes);
        tg_line(l, "slot_bytes[%zu] = %s;", i, largest);
    }
    size_t next = 0;
    TG_EACH(output, l->graph->outputs)
        for (int axis = 0; axis < tg_rank(output->value); axis++)
            tg_line(l, "output_shapes[%zu] = %s;", next++,
                    tg_size_c(l, output->value->shape.sizes[axis]));
    return plan;
}

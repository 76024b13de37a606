/* The memory plan. Buffers whose lifetimes do not meet share a slot, and each call sizes the slots
 * from its dimensions. The buffers that grow share other slots, which their own steps size. Traced
 * sizes only steer which buffers share. */
#include <stdlib.h>

#include "codegen/lower/schedule.h"
#include "symshape/evaluate.h"
#include "symshape/prover.h"

tg_expr tg_buffer_bytes(tg_shapes *s, const tg_buffer *buffer)
{
    return tg_expr_linear(s, tg_dtypes[buffer->dtype].bytes, buffer->count, 0);
}

/* Steps come in order. `place` may be NULL. */
static void use(tg_arena *arena, tg_step *step, const tg_place *place)
{
    if (!place || place->buffer->last_step == step)
        return;
    tg_buffer *buffer = place->buffer;
    buffer->first_step = buffer->first_step ? buffer->first_step : step;
    buffer->last_step = step;
    TG_PUSH(arena, step->buffers, buffer);
}

static void use_loop(tg_arena *arena, tg_step *step, const tg_fused_loop *loop)
{
    TG_EACH(operand, loop->operands) {
        use(arena, step, operand->index);
        use(arena, step, operand->place);
    }
    if (loop->next)
        use_loop(arena, step, loop->next);
}

static void use_fields(tg_arena *arena, tg_step *step, tg_fields fields)
{
    for (const tg_field *field = fields.items; field < fields.items + fields.count; field++)
        if (field->kind == TG_ADDRESS_FIELD)
            use(arena, step, field->as.place);
        else if (field->kind == TG_GROUP_FIELD)
            use_fields(arena, step, field->as.group);
        else if (field->kind == TG_LOOP_FIELD)
            use_loop(arena, step, field->as.loop);
}

/* A buffer from before a loop that the loop uses lives to its last step. */
static void keep_for_next_round(const tg_schedule *schedule, const tg_step *jump)
{
    const tg_step *before = jump->as.jump.lands_after;
    for (size_t i = before ? before->number + 1 : 0; i < jump->number; i++)
        TG_EACH(buffer, schedule->steps.items[i]->buffers)
            if (before && (*buffer)->first_step->number <= before->number)
                (*buffer)->last_step = jump;
}

static void find_lifetimes(tg_arena *arena, const tg_schedule *schedule, tg_step *step)
{
    switch (step->kind) {
    case TG_CALL_STEP:
        use_fields(arena, step, step->as.call.fields);
        break;
    case TG_LOOP_STEP:
        use_loop(arena, step, &step->as.loop);
        break;
    case TG_INVOKE_STEP:
        for (size_t i = 0; i < step->node->operand_count; i++)
            use(arena, step, step->as.invoke.operands[i]);
        for (size_t i = 0; i < step->as.invoke.result_count; i++)
            use(arena, step, step->as.invoke.results[i]);
        break;
    case TG_JUMP_STEP:
        keep_for_next_round(schedule, step);
        break;
    case TG_IOTA_STEP:
    case TG_RANDOM_STEP:
    case TG_STORE_STEP:
    case TG_LOAD_STEP:
    case TG_DEFINE_STEP:
    case TG_EXCHANGE_STEP:
    case TG_EXTEND_STEP:
    case TG_CHECK_STEP:
    case TG_REQUIRE_STEP:
        use(arena, step, step->as.place);
    }
}

typedef TG_LIST(int64_t) free_slots;

/* Takes the slot nearest in size and, of equals, the one freed last, which is still in cache. */
static int64_t take_slot(tg_builder *b, tg_schedule *schedule, free_slots *spare,
                         int64_t traced_bytes)
{
    int64_t *best = NULL;
    TG_EACH(slot, *spare)
        if (!best || llabs(schedule->slots.items[*slot].traced_bytes - traced_bytes) <=
                         llabs(schedule->slots.items[*best].traced_bytes - traced_bytes))
            best = slot;
    if (!best) {
        TG_PUSH(b->arena, schedule->slots, {{0}});
        return (int64_t)schedule->slots.count - 1;
    }
    int64_t taken = *best;
    for (spare->count--; best < spare->items + spare->count; best++)
        best[0] = best[1];
    return taken;
}

static void make_room(tg_builder *b, tg_slot *slot, tg_expr bytes)
{
    size_t kept = 0;
    TG_EACH(other, slot->bytes)
        if (tg_proves_at_most(b->s, bytes, *other))
            return;
    TG_EACH(other, slot->bytes)
        if (!tg_proves_at_most(b->s, *other, bytes))
            slot->bytes.items[kept++] = *other;
    slot->bytes.count = kept;
    TG_PUSH(b->arena, slot->bytes, bytes);
}

static void give_slot(tg_builder *b, tg_schedule *schedule, free_slots *spare, tg_buffer *buffer)
{
    tg_expr bytes = tg_buffer_bytes(b->s, buffer);
    buffer->index = take_slot(b, schedule, spare, tg_hint(bytes));
    tg_slot *slot = &schedule->slots.items[buffer->index];
    slot->traced_bytes = tg_hint(bytes) > slot->traced_bytes ? tg_hint(bytes) : slot->traced_bytes;
    if (!buffer->grows)
        make_room(b, slot, bytes);
}

void tg_plan_memory(tg_builder *b, tg_schedule *schedule)
{
    typedef TG_LIST(tg_buffer *) buffers;
    for (size_t i = 0; i < schedule->steps.count; i++)
        schedule->steps.items[i]->number = i;
    TG_EACH(step, schedule->steps)
        find_lifetimes(b->arena, schedule, *step);

    buffers *ending = TG_NEW(b->arena, buffers, schedule->steps.count); /* by step */
    free_slots spare[2] = {{0}};                                        /* by whether they grow */
    TG_EACH(step, schedule->steps) {
        TG_EACH(buffer, (*step)->buffers) {
            if ((*buffer)->home != TG_IN_SLOT || (*buffer)->first_step != *step)
                continue;
            give_slot(b, schedule, &spare[(*buffer)->grows], *buffer);
            TG_PUSH(b->arena, ending[(*buffer)->last_step->number], *buffer);
        }
        TG_EACH(buffer, ending[(*step)->number])
            TG_PUSH(b->arena, spare[(*buffer)->grows], (*buffer)->index);
    }
}

/* The step that calls a custom op, a codec or an invoked kernel. */
#include "codegen/lower/lowering.h"
#include "export/ops/op.h"

typedef struct {
    tg_lowering *l;
    tg_value node;
    TG_LIST(tg_place *) operands, written;
} invocation;

/* It gets a copy of each tensor that it may write to. Those copies are its last results. */
static void place_arguments(invocation *v, const tg_arg *arg)
{
    tg_lowering *l = v->l;
    for (size_t i = 0; i < arg->count; i++)
        place_arguments(v, &arg->items[i]);
    if (!arg->value || arg->value->is_weak)
        return;
    tg_value x = v->node->operands[v->operands.count];
    tg_place *place = arg->is_written ? tg_copy_in_order(l, tg_place_of(l, x), tg_row_major())
                                      : tg_dense_place(l, x);
    TG_PUSH(l->arena, v->operands, place);
    if (arg->is_written)
        TG_PUSH(l->arena, v->written, place);
}

void tg_lower_invocation(tg_lowering *l, tg_value node)
{
    invocation v = {l, node};
    place_arguments(&v, node->as.callee->arguments);
    const size_t count = node->results.count - v.written.count;
    tg_place **results = l->results[node->id] = TG_NEW(l->arena, tg_place *, node->results.count);
    for (size_t i = 0; i < count; i++) {
        results[i] = tg_place_for(l, node->results.items[i]);
        results[i]->buffer->grows = true; /* the callee asks for the room */
    }
    for (size_t i = 0; i < v.written.count; i++)
        results[count + i] = v.written.items[i];
    l->code->uses |= node->as.callee->uses;
    tg_add_step(l, (tg_step){TG_INVOKE_STEP, node->as.callee->name,
                             .as.invoke = {v.operands.items, results, count}});
}

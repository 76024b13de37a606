/* Calls of functions that have the signature of a custom op. */
#include "export/ops/op.h"

static void list_tensors(tg_arena *arena, const tg_arg *arg, tg_values *tensors)
{
    if (arg->value && !arg->value->is_weak)
        TG_PUSH(arena, *tensors, arg->value);
    for (size_t i = 0; i < arg->count; i++)
        list_tensors(arena, &arg->items[i], tensors);
}

tg_value tg_invoke(tg_builder *b, tg_callee callee, const tg_arg *args, size_t count)
{
    tg_arg list = {.kind = TG_ARG_LIST,
                   .count = count,
                   .items = tg_duplicate(b->arena, args, count, sizeof *args)};
    callee.arguments = tg_duplicate(b->arena, &list, 1, sizeof list);
    tg_values tensors = {0};
    list_tensors(b->arena, &list, &tensors);
    tg_value node = tg_effect_new(b, TG_INVOKE, tensors.items, tensors.count);
    node->as.callee = tg_duplicate(b->arena, &callee, 1, sizeof callee);
    return node;
}

tg_value tg_invoke_kernel(tg_builder *b, const char *function, const tg_value *values, size_t count)
{
    tg_arg *args = TG_NEW(b->arena, tg_arg, count);
    for (size_t i = 0; i < count; i++)
        args[i] = (tg_arg){.kind = values[i] ? TG_ARG_TENSOR : TG_ARG_NONE, .value = values[i]};
    return tg_invoke(b, (tg_callee){TG_FROM_KERNELS, b->origin->op, function}, args, count);
}

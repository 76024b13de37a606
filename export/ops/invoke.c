/* Calls of functions that have the signature of a custom op. */
#include "export/ops/op.h"

static void list_values(tg_arena *arena, const tg_arg *arg, tg_values *tensors, tg_callee *callee)
{
    if (arg->value && arg->value->is_weak)
        TG_PUSH(arena, callee->numbers, arg->value->as.scalar);
    else if (arg->value)
        TG_PUSH(arena, *tensors, arg->value);
    for (size_t i = 0; i < arg->count; i++)
        list_values(arena, &arg->items[i], tensors, callee);
}

tg_value tg_invoke(tg_builder *b, tg_callee callee, const tg_arg *args, size_t count)
{
    tg_arg list = {.kind = TG_ARG_LIST,
                   .count = count,
                   .items = tg_duplicate(b->arena, args, count, sizeof *args)};
    callee.arguments = tg_duplicate(b->arena, &list, 1, sizeof list);
    tg_values tensors = {0};
    list_values(b->arena, &list, &tensors, &callee);
    tg_value node = tg_effect_new(b, TG_INVOKE, tensors.items, tensors.count);
    node->as.callee = tg_duplicate(b->arena, &callee, 1, sizeof callee);
    return node;
}

static tg_value invoke_on(tg_builder *b, tg_callee callee, const tg_value *values, size_t count)
{
    callee.name = b->origin->op;
    tg_arg *args = TG_NEW(b->arena, tg_arg, count);
    for (size_t i = 0; i < count; i++)
        args[i] = (tg_arg){.kind = values[i] ? TG_ARG_TENSOR : TG_ARG_NONE, .value = values[i]};
    return tg_invoke(b, callee, args, count);
}

tg_value tg_invoke_kernel(tg_builder *b, tg_invoked_kernel kernel, const tg_value *values,
                          size_t count)
{
#define ROW(kernel, name, purity) \
    [kernel] = {TG_FROM_KERNELS, .function = #name, .is_pure = (purity) == TG_PURE},
    static const tg_callee callees[] = {TG_INVOKED_KERNELS(ROW, ROW)};
    return invoke_on(b, callees[kernel], values, count);
}

tg_value tg_invoke_extra(tg_builder *b, tg_extra extra, const tg_value *values, size_t count)
{
#define EXTRA_ROW(extra, name, purity) \
    [extra] = {TG_FROM_EXTRAS, NULL, "tg_" #name, TG_USES_EXTRAS, (purity) == TG_PURE},
    static const tg_callee callees[] = {TG_EXTRAS(EXTRA_ROW)};
    return invoke_on(b, callees[extra], values, count);
}

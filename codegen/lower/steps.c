/* Makes steps, and the fields of their calls. */
#include "codegen/lower/lowering.h"

tg_step *tg_add_step(tg_lowering *l, tg_step step)
{
    step.node = l->node;
    TG_PUSH(l->arena, l->schedule.steps, tg_duplicate(l->arena, &step, 1, sizeof step));
    return tg_last_step(l);
}

tg_step *tg_last_step(const tg_lowering *l)
{
    return l->schedule.steps.count ? l->schedule.steps.items[l->schedule.steps.count - 1] : NULL;
}

tg_step *tg_add_copy(tg_lowering *l, const char *title, tg_loop_operand to, tg_loop_operand from)
{
    tg_fused_loop loop = {(to.index ? from : to).place->layout.shape};
    TG_PUSH(l->arena, loop.operands, to);
    TG_PUSH(l->arena, loop.operands, from);
    return tg_add_step(l, (tg_step){TG_LOOP_STEP, title, .as.loop = loop});
}

tg_step *tg_add_call(tg_lowering *l, const char *kernel, tg_fields fields)
{
    const char *title = tg_format(l->arena, "%s -> %s", kernel, tg_type_text(l->arena, l->node));
    return tg_add_step(l, (tg_step){TG_CALL_STEP, title, .as.call = {kernel, fields}});
}

tg_field tg_integer_field(const char *name, int64_t value)
{
    return (tg_field){name, value ? TG_INTEGER_FIELD : TG_NO_FIELD, .as.integer = value};
}

tg_field tg_size_field(const char *name, tg_expr size)
{
    return (tg_field){name, TG_SIZE_FIELD, .as.number = size};
}

tg_field tg_sizes_field(const char *name, const tg_expr *sizes, int64_t count)
{
    return (tg_field){name, TG_SIZES_FIELD, .as.sizes = {sizes, count}};
}

tg_field tg_float_field(const char *name, tg_expr value)
{
    return (tg_field){name, TG_FLOAT_FIELD, .as.number = value};
}

tg_field tg_enum_field(const char *name, const char *enumerator)
{
    return (tg_field){name, TG_ENUM_FIELD, .as.word = enumerator};
}

tg_field tg_dtype_field(const char *name, tg_value x)
{
    return tg_enum_field(name, tg_dtypes[x->dtype].enumerator);
}

tg_field tg_address_field(const char *name, const tg_place *place)
{
    return (tg_field){name, place ? TG_ADDRESS_FIELD : TG_NO_FIELD, .as.place = place};
}

tg_field tg_group_field(const char *name, tg_fields members)
{
    return (tg_field){name, members.count ? TG_GROUP_FIELD : TG_NO_FIELD, .as.group = members};
}

tg_fields tg_fields_of(tg_lowering *l, const tg_field *fields, size_t count)
{
    TG_LIST(tg_field) kept = {0};
    for (size_t i = 0; i < count; i++)
        if (fields[i].kind != TG_NO_FIELD)
            TG_PUSH(l->arena, kept, fields[i]);
    return (tg_fields){kept.items, kept.count};
}

/* The trace in the making: its statements, and the variable for each name of the graph. */
#include "export/import/pt2/importer.h"

const char *pt2_fresh_name(pt2_importer *in, const char *wanted)
{
    const char *name = tg_identifier(in->b->arena, wanted);
    while (tg_is_reserved_word(name) || tg_map_get(&in->taken, name))
        name = tg_format(in->b->arena, "%s_%zu", name, in->taken.count);
    tg_map_put(&in->taken, name, in);
    return name;
}

void pt2_alias(pt2_importer *in, pt2_scope *scope, const char *name, pt2_named named)
{
    if (name)
        tg_map_put(&scope->names, name, tg_duplicate(in->b->arena, &named, 1, sizeof named));
}

const char *pt2_define(pt2_importer *in, pt2_scope *scope, const char *name)
{
    const char *variable = name ? pt2_fresh_name(in, name) : NULL;
    pt2_alias(in, scope, name, (pt2_named){variable});
    return variable;
}

const pt2_named *pt2_look_up(pt2_importer *in, const pt2_scope *scope, const char *name)
{
    const pt2_named *named = tg_map_get(&scope->names, name);
    if (!named)
        pt2_damaged(in, tg_format(in->b->arena, "%s is used before it is defined", name));
    return named;
}

void pt2_add(pt2_importer *in, tg_statement statement, const tg_variable *result)
{
    if (result)
        TG_PUSH(in->b->arena, statement.results, *result);
    statement.origin = statement.kind == TG_DECLARE_WEIGHT ? NULL : in->b->origin;
    TG_PUSH(in->b->arena, in->trace->statements, statement);
}

void pt2_add_call(pt2_importer *in, const char *result, const char *op,
                  const tg_phrase *const *arguments)
{
    tg_statement call = {TG_CALL, .label = op, .value.kind = TG_LISTED};
    for (; *arguments; arguments++)
        TG_PUSH(in->b->arena, call.value.items, **arguments);
    pt2_add(in, call, result ? &(tg_variable){result} : NULL);
}

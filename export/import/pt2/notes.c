/* What python/tgexport knows from tracing and an archive has no place for: each guard with its
 * stack, warnings, and the record of a verification. */
#include "export/import/pt2/importer.h"
#include "support/json.h"

static const char notes_member[] = "extra/tgexport.json";

void pt2_read_notes(pt2_importer *in)
{
    if (!tg_map_get(&in->members, notes_member))
        return;
    tg_arena *arena = in->b->arena;
    in->notes = pt2_read(in, notes_member);
    in->trace->name = in->name = pt2_string_field(in, in->notes, "name");
    tg_dtype_named(pt2_string_field(in, in->notes, "default_dtype"), &in->trace->default_real);
    const json_t *warnings = pt2_array(in, in->notes, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        TG_PUSH(arena, in->trace->warnings, pt2_string(in, json_array_get(warnings, i)));
    json_t *verification = json_object_get(in->notes, "verification");
    if (json_is_object(verification))
        in->trace->verification = tg_json_text(arena, json_incref(verification));
}

/* The axis itself, and not its recorded size, which the tracer may have frozen. */
static tg_expr axis_of_input(void *importer, const char *path)
{
    pt2_importer *in = importer;
    const char *rest;
    const pt2_leaf *leaf = pt2_leaf_at(in, path, &rest);
    if (!leaf || !leaf->meta || !tg_starts_with(rest, ".shape["))
        return NULL;
    const char *name =
        tg_format(in->b->arena, "%s%s", pt2_formula_of(in, &in->top, leaf->graph_name), rest);
    if (!tg_map_get(&in->symbols, name))
        tg_map_put(&in->symbols, name,
                   (void *)tg_expr_symbol(in->b->s, name, NULL, 1, (tg_range){0, TG_UNBOUNDED}));
    return tg_map_get(&in->symbols, name);
}

void pt2_add_noted_guards(pt2_importer *in, bool are_models)
{
    const json_t *guards = in->notes ? pt2_array(in, in->notes, "guards") : NULL;
    for (size_t i = 0; i < json_array_size(guards); i++) {
        const json_t *guard = json_array_get(guards, i);
        if (json_is_true(json_object_get(guard, "is_models")) != are_models)
            continue;
        in->b->origin = pt2_origin_at(in, pt2_string_field(in, guard, "stack_trace"));
        pt2_add_guard(in, pt2_string_field(in, guard, "condition"), axis_of_input);
        in->b->origin = NULL;
    }
}

/* What python/tgexport knows from tracing and an archive has no place for: warnings, and the record
 * of a verification. */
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

#include "support/json.h"

static const char *dump(tg_arena *arena, json_t *value, size_t flags)
{
    if (!value)
        tg_out_of_memory();
    size_t length = json_dumpb(value, NULL, 0, flags);
    char *text = tg_alloc(arena, length + 1, 1);
    json_dumpb(value, text, length, flags);
    json_decref(value);
    return text;
}

const char *tg_json_text(tg_arena *arena, json_t *value)
{
    return dump(arena, value, JSON_INDENT(2) | JSON_ENCODE_ANY);
}

const char *tg_json_line(tg_arena *arena, json_t *value)
{
    return dump(arena, value, JSON_ENCODE_ANY);
}

json_t *tg_json_string(tg_arena *arena, const char *text)
{
    json_t *string = text ? json_string(text) : json_null();
    if (string)
        return string;
    char *plain = tg_format(arena, "%s", text);
    for (char *c = plain; *c; c++)
        *c = *c & 0x80 ? '?' : *c;
    return json_string(plain);
}

/* Reading the archive's JSON, with each step checked. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "export/import/pt2/importer.h"

enum { MOST_JSON_BYTES = 256 << 20 };

void pt2_damaged(pt2_importer *in, const char *what)
{
    tg_reject(in->b, TG_MALFORMED, "%s is damaged: %s", in->name, what);
}

json_t *pt2_own(pt2_importer *in, json_t *value)
{
    if (json_array_append_new(in->owned, value))
        tg_out_of_memory();
    return value;
}

/* Python's integers have no limit, and Jansson's have 64 bits. So the longer ones become strings.
 */
static tg_text with_long_integers_quoted(tg_arena *arena, const char *text, size_t length)
{
    tg_text out = {.arena = arena};
    text = tg_string(arena, text, length);
    for (size_t token; *text; text += token) {
        token = strspn(text, "+-.0123456789Ee");
        char *end;
        errno = 0;
        const bool is_long = token && (strtoll(text, &end, 10), errno) && end == text + token;
        if (*text == '"')
            for (token = 1; text[token] && text[token] != '"';)
                token += text[token] == '\\' && text[token + 1] ? 2 : 1;
        token += !token || (*text == '"' && text[token]);
        tg_text_printf(&out, is_long ? "\"%.*s\"" : "%.*s", (int)token, text);
    }
    return out;
}

json_t *pt2_parse(pt2_importer *in, const char *text, size_t length, const char *what)
{
    json_error_t problem;
    if (length > MOST_JSON_BYTES)
        tg_reject(in->b, TG_OUT_OF_MEMORY, "%s of %s is larger than %d MiB, which is the limit",
                  what, in->name, MOST_JSON_BYTES >> 20);
    json_t *value = json_loadb(text, length, JSON_DECODE_ANY, &problem);
    if (!value && json_error_code(&problem) == json_error_numeric_overflow) {
        const tg_text quoted = with_long_integers_quoted(in->b->arena, text, length);
        value = json_loadb(quoted.data, quoted.length, JSON_DECODE_ANY, &problem);
    }
    if (!value)
        pt2_damaged(in, tg_format(in->b->arena, "%s is not JSON: %s", what, problem.text));
    return pt2_own(in, value);
}

json_t *pt2_read(pt2_importer *in, const char *member)
{
    const tg_bytes *bytes = tg_map_get(&in->members, member);
    if (!bytes)
        pt2_damaged(in, tg_format(in->b->arena, "%s is missing", member));
    return pt2_parse(in, bytes->data, bytes->size, member);
}

json_t *pt2_field(pt2_importer *in, const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    if (!value)
        pt2_damaged(in, tg_format(in->b->arena, "\"%s\" is missing", key));
    return value;
}

json_t *pt2_array(pt2_importer *in, const json_t *object, const char *key)
{
    json_t *value = pt2_field(in, object, key);
    if (!json_is_array(value))
        pt2_damaged(in, tg_format(in->b->arena, "\"%s\" is not a list", key));
    return value;
}

int64_t pt2_integer(pt2_importer *in, const json_t *value)
{
    if (!json_is_integer(value))
        pt2_damaged(in, "expected an integer");
    return json_integer_value(value);
}

const char *pt2_string(pt2_importer *in, const json_t *value)
{
    if (!json_is_string(value))
        pt2_damaged(in, "expected a string");
    return tg_string(in->b->arena, json_string_value(value), json_string_length(value));
}

const char *pt2_string_field(pt2_importer *in, const json_t *object, const char *key)
{
    return pt2_string(in, pt2_field(in, object, key));
}

const char *pt2_variant(pt2_importer *in, const json_t *value, json_t **out_payload)
{
    if (json_object_size(value) != 1)
        pt2_damaged(in, "expected an object with one key");
    void *only = json_object_iter((json_t *)value);
    *out_payload = json_object_iter_value(only);
    return json_object_iter_key(only);
}

const char *pt2_dtype(pt2_importer *in, const json_t *code, tg_dtype *out)
{
    /* By ScalarType in torch/_export/serde/schema.py. */
    static const char *const names[] = {
        "unknown", "uint8",    "int8",          "int16",         "int32",     "int64",
        "float16", "float32",  "float64",       "complex32",     "complex64", "complex128",
        "bool",    "bfloat16", [28] = "uint16", [34] = "uint32", "uint64",
    };
    uint64_t number = pt2_integer(in, code);
    const char *name = number < TG_COUNT(names) && names[number]
                           ? names[number]
                           : tg_format(in->b->arena, "number %d", (int)number);
    if (tg_dtype_named(name, out))
        return NULL;
    return tg_format(in->b->arena, "the dtype %s is not supported", name);
}

const json_t *pt2_meta(pt2_importer *in, const pt2_scope *scope, const char *name)
{
    return pt2_field(in, pt2_field(in, scope->graph, "tensor_values"), name);
}

const json_t *pt2_argument_at(pt2_importer *in, const json_t *node, size_t index)
{
    return pt2_field(in, json_array_get(pt2_array(in, node, "inputs"), index), "arg");
}

size_t pt2_argument_count(pt2_importer *in, const json_t *node)
{
    return json_array_size(pt2_array(in, node, "inputs"));
}

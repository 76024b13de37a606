/* From the arguments and results of a node to the phrases and variables of the trace. */
#include <inttypes.h>
#include <string.h>

#include "export/import/pt2/importer.h"

static bool is(const char *kind, const char *name)
{
    return strcmp(kind, name) == 0;
}

/* Whether the payload is a union in its turn, as {"as_name": "n"} or {"as_int": 2} are. */
static bool wraps_union(const char *kind)
{
    return tg_starts_with(kind, "as_sym_") || tg_starts_with(kind, "as_optional_tensor");
}

const char *pt2_name_in(pt2_importer *in, const json_t *argument)
{
    json_t *payload;
    const char *kind = pt2_variant(in, argument, &payload);
    if (is(kind, "as_tensor"))
        return pt2_string_field(in, payload, "name");
    if (is(kind, "as_name"))
        return pt2_string(in, payload);
    return wraps_union(kind) && !json_is_array(payload) ? pt2_name_in(in, payload) : NULL;
}

const char *pt2_formula_of(pt2_importer *in, const pt2_scope *scope, const char *name)
{
    const pt2_named *named = pt2_look_up(in, scope, name);
    if (named->is_about_layout)
        tg_reject(in->b, TG_UNSUPPORTED,
                  "it computes with a stride or a storage offset, and tensors have none here");
    return named->stored ? pt2_stored(in, named->stored) : named->formula;
}

static const char *real_text(pt2_importer *in, const json_t *value)
{
    if (json_is_number(value))
        return tg_format_real(in->b->arena, json_number_value(value), false);
    const char *text = pt2_string(in, value);
    if (!is(text, "Infinity") && !is(text, "-Infinity") && !is(text, "NaN"))
        pt2_damaged(in, "expected a number");
    return *text == 'N' ? "nan" : *text == '-' ? "-inf" : "inf";
}

static bool is_long_integer(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && *text && !text[strspn(text, "-0123456789")];
}

static const char *formula_text(pt2_importer *in, const pt2_scope *scope, const char *kind,
                                const json_t *payload)
{
    if (is(kind, "as_tensor") || is(kind, "as_name"))
        return pt2_formula_of(in, scope,
                              is(kind, "as_name") ? pt2_string(in, payload)
                                                  : pt2_string_field(in, payload, "name"));
    if (is(kind, "as_int") && is_long_integer(payload))
        return pt2_string(in, payload);
    if (is(kind, "as_int"))
        return tg_format(in->b->arena, "%" PRId64, pt2_integer(in, payload));
    if (is(kind, "as_float"))
        return real_text(in, payload);
    if (is(kind, "as_complex")) {
        const char *re = real_text(in, pt2_field(in, payload, "real")),
                   *im = real_text(in, pt2_field(in, payload, "imag"));
        return tg_format(in->b->arena, "%s%s%sj", re, *im == '-' ? "" : "+", im);
    }
    if (is(kind, "as_bool") || is(kind, "as_none"))
        return is(kind, "as_none") ? "None" : json_is_true(payload) ? "True" : "False";
    if (is(kind, "as_device") || is(kind, "as_layout") || is(kind, "as_memory_format"))
        return NULL;
    if (!is(kind, "as_scalar_type"))
        tg_reject(in->b, TG_UNSUPPORTED, "arguments of the kind %s are not supported", kind);
    tg_dtype dtype;
    const char *problem = pt2_dtype(in, payload, &dtype);
    if (problem)
        tg_reject(in->b, TG_UNSUPPORTED, "%s", problem);
    return tg_dtypes[dtype].name;
}

static tg_phrase read_as(pt2_importer *in, const pt2_scope *scope, const char *kind,
                         const json_t *payload)
{
    if (json_is_array(payload) && tg_ends_with(kind, "s")) { /* "as_ints" is a list of "as_int" */
        tg_phrase list = {TG_LISTED, ""};
        kind = tg_string(in->b->arena, kind, strlen(kind) - 1);
        for (size_t i = 0; i < json_array_size(payload); i++) {
            TG_PUSH(in->b->arena, list.items, read_as(in, scope, kind, json_array_get(payload, i)));
            tg_expect(in->b, list.items.items[i].text != NULL, "a list of values");
        }
        return list;
    }
    if (wraps_union(kind))
        return pt2_argument(in, scope, payload);
    if (is(kind, "as_string"))
        return (tg_phrase){TG_QUOTED, pt2_string(in, payload)};
    return (tg_phrase){TG_FORMULA, formula_text(in, scope, kind, payload)};
}

tg_phrase pt2_argument(pt2_importer *in, const pt2_scope *scope, const json_t *argument)
{
    json_t *payload;
    const char *kind = pt2_variant(in, argument, &payload);
    return read_as(in, scope, kind, payload);
}

pt2_names pt2_result_names(pt2_importer *in, const json_t *node)
{
    pt2_names names = {0};
    const json_t *outputs = pt2_array(in, node, "outputs");
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        const json_t *list = json_object_get(json_array_get(outputs, i), "as_tensors");
        if (!list)
            TG_PUSH(in->b->arena, names, pt2_name_in(in, json_array_get(outputs, i)));
        for (size_t j = 0; j < json_array_size(list); j++)
            TG_PUSH(in->b->arena, names, pt2_string_field(in, json_array_get(list, j), "name"));
    }
    return names;
}

tg_variable pt2_result(pt2_importer *in, pt2_scope *scope, const char *name)
{
    const json_t *meta =
        name ? json_object_get(pt2_field(in, scope->graph, "tensor_values"), name) : NULL;
    return meta ? pt2_tensor_variable(in, pt2_define(in, scope, name), meta)
                : (tg_variable){pt2_number_variable(in, scope, name)};
}

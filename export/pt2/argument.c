/* The arguments of nodes: a union of literals, names, and lists of either. */
#include <math.h>
#include <string.h>

#include "export/pt2/importer.h"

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

pt2_named *pt2_look_up(pt2_importer *in, const pt2_scope *scope, const char *name)
{
    pt2_named *named = tg_map_get(&scope->names, name);
    if (!named)
        pt2_damaged(in, tg_format(in->b->arena, "%s is used before it is defined", name));
    return named;
}

static tg_value value_named(pt2_importer *in, const pt2_scope *scope, const char *name)
{
    pt2_named *named = pt2_look_up(in, scope, name);
    if (named->problem)
        tg_reject(in->b, TG_UNSUPPORTED, "%s", named->problem);
    return named->tensor ? tg_tensor_read(in->b, named->tensor) : named->number;
}

static double real_of(pt2_importer *in, const json_t *value)
{
    if (json_is_number(value))
        return json_number_value(value);
    const char *text = pt2_string(in, value);
    if (!is(text, "Infinity") && !is(text, "-Infinity") && !is(text, "NaN"))
        pt2_damaged(in, "expected a number");
    return *text == 'N' ? NAN : *text == '-' ? -INFINITY : INFINITY;
}

/* NULL for a kind that is neither a tensor nor a number. */
static tg_value value_of(pt2_importer *in, const pt2_scope *scope, const char *kind,
                         const json_t *payload)
{
    if (is(kind, "as_tensor"))
        return value_named(in, scope, pt2_string_field(in, payload, "name"));
    if (is(kind, "as_name"))
        return value_named(in, scope, pt2_string(in, payload));
    if (is(kind, "as_int"))
        return tg_int(in->b, pt2_integer(in, payload));
    if (is(kind, "as_float"))
        return tg_real(in->b, real_of(in, payload));
    return is(kind, "as_bool") ? tg_truth_value(in->b, tg_fixed(in->b, json_is_true(payload)))
                               : NULL;
}

static tg_arg read_as(pt2_importer *in, const pt2_scope *scope, const char *kind,
                      const json_t *payload)
{
    tg_builder *b = in->b;
    tg_arg arg = {.kind = TG_ARG_TENSOR};
    if (json_is_array(payload) && tg_ends_with(kind, "s")) { /* "as_ints" is a list of "as_int" */
        arg = (tg_arg){.kind = TG_ARG_LIST, .count = json_array_size(payload)};
        arg.items = TG_NEW(b->arena, tg_arg, arg.count);
        kind = tg_string(b->arena, kind, strlen(kind) - 1);
        for (size_t i = 0; i < arg.count; i++)
            arg.items[i] = read_as(in, scope, kind, json_array_get(payload, i));
    } else if (wraps_union(kind)) {
        arg = pt2_argument(in, scope, payload);
    } else if (is(kind, "as_none")) {
        arg.kind = TG_ARG_NONE;
    } else if (is(kind, "as_string")) {
        arg = (tg_arg){.kind = TG_ARG_STRING, .string = pt2_string(in, payload)};
    } else if (is(kind, "as_device") || is(kind, "as_layout") || is(kind, "as_memory_format")) {
        arg.kind = TG_ARG_IGNORED;
    } else if (is(kind, "as_scalar_type")) {
        arg.kind = TG_ARG_DTYPE;
        const char *problem = pt2_dtype(in, payload, &arg.dtype);
        if (problem)
            tg_reject(b, TG_UNSUPPORTED, "%s", problem);
    } else if (!(arg.value = value_of(in, scope, kind, payload))) {
        tg_reject(b, TG_UNSUPPORTED, "arguments of the kind %s are not supported", kind);
    }
    return arg;
}

tg_arg pt2_argument(pt2_importer *in, const pt2_scope *scope, const json_t *argument)
{
    json_t *payload;
    const char *kind = pt2_variant(in, argument, &payload);
    return read_as(in, scope, kind, payload);
}

/* The dimensions of the old package are the symbols, and its guards what is known of them. Those of
 * the new one are solved from the same axes, and then each of its rules is a question to the
 * prover. */
#include "aot/commands/contract.h"

#include <inttypes.h>
#include <string.h>

#include "support/json.h"
#include "symshape/evaluate.h"
#include "symshape/parse.h"
#include "symshape/prover.h"
#include "symshape/witness.h"

typedef struct {
    const json_t *entry;
    tg_map dims; /* tg_expr, by name. Those from data are missing. */
} side;

typedef struct {
    tg_changes_found *found;
    tg_arena *arena;
    tg_shapes *s;
    side old, new;
    tg_map sources; /* the tg_expr of each axis and integer input, by how a manifest calls it */
} comparison;

#define EACH_OF(item, object, key)                                            \
    for (size_t item##_index = 0;                                             \
         (item = json_array_get(json_object_get(object, key), item##_index)); \
         item##_index++) // NOLINT(bugprone-macro-parentheses)

void tg_add_change(tg_changes_found *found, bool breaks, const char *call, const char *format, ...)
{
    tg_text message = {.arena = found->arena};
    va_list arguments;
    va_start(arguments, format);
    tg_text_vprintf(&message, format, arguments);
    va_end(arguments);
    json_t *change = json_pack("{sb ss? so ss?}", "breaks", breaks, "entry", found->entry,
                               "message", tg_json_string(found->arena, message.data), "call", call);
    for (size_t i = 0; i < json_array_size(found->list); i++)
        if (json_equal(change, json_array_get(found->list, i)))
            json_array_remove(found->list, i);
    json_array_append_new(found->list, change);
}

static tg_expr dim_named(void *dims, const char *name)
{
    return tg_map_get(dims, name);
}

/* NULL if it depends on data. */
static tg_expr value_of(const comparison *c, side *own, const json_t *formula)
{
    return json_is_string(formula) ? tg_expr_parse(c->s, json_string_value(formula), dim_named,
                                                   &own->dims, &(tg_problem){0})
                                   : tg_expr_int(c->s, json_integer_value(formula));
}

static const char *text_of(const comparison *c, const json_t *formula)
{
    return json_is_string(formula) ? json_string_value(formula)
                                   : tg_format(c->arena, "%lld", json_integer_value(formula));
}

static const json_t *axis_of(const json_t *tensor, size_t axis)
{
    return json_array_get(json_object_get(tensor, "shape"), axis);
}

static const char *type_of(comparison *c, const json_t *tensor, const int64_t *values)
{
    tg_text text = {.arena = c->arena};
    tg_text_printf(&text, "%s: %s[", tg_json_text_at(tensor, "name"),
                   tg_json_text_at(tensor, "dtype"));
    for (size_t axis = 0; axis_of(tensor, axis); axis++) {
        tg_expr size = values ? value_of(c, &c->old, axis_of(tensor, axis)) : NULL;
        tg_number number;
        tg_text_printf(&text, "%s%s", axis ? ", " : "",
                       size && tg_evaluate(size, values, &number)
                           ? tg_format(c->arena, "%" PRId64, number.integer)
                           : text_of(c, axis_of(tensor, axis)));
    }
    tg_text_printf(&text, "]");
    return text.data;
}

static const char *call_at(comparison *c, const int64_t *values)
{
    tg_text text = {.arena = c->arena};
    const json_t *input;
    EACH_OF(input, c->old.entry, "inputs")
    {
        tg_expr integer = tg_map_get(&c->sources, tg_json_text_at(input, "name"));
        tg_text_printf(&text, "%s%s", text.length ? ", " : "", type_of(c, input, values));
        if (integer)
            tg_text_printf(&text, " = %" PRId64, values[integer->symbol->index]);
    }
    return text.data;
}

/* Notes a break unless `condition` is proved. It may be NULL, for one that cannot be asked. */
static bool expect(comparison *c, tg_expr condition, const char *what)
{
    if (condition && tg_proves(c->s, condition))
        return true;
    const int64_t *witness = condition ? tg_find_witness(c->s, tg_expr_not(c->s, condition)) : NULL;
    tg_add_change(c->found, true, witness ? call_at(c, witness) : NULL, "%s%s", what,
                  witness ? "" : ", which is not shown to be harmless");
    return false;
}

static int64_t bound_of(const json_t *dim, const char *key, int64_t otherwise)
{
    return json_is_integer(json_object_get(dim, key))
               ? json_integer_value(json_object_get(dim, key))
               : otherwise;
}

static void learn_old(comparison *c)
{
    const json_t *dim, *guard, *input;
    EACH_OF(dim, c->old.entry, "dims")
    {
        const tg_range range = {bound_of(dim, "min", -TG_UNBOUNDED),
                                bound_of(dim, "max", TG_UNBOUNDED)};
        const char *name = tg_json_text_at(dim, "name"), *source = tg_json_text_at(dim, "source");
        if (!json_is_integer(json_object_get(dim, "traced")) || range.min > range.max)
            continue;
        tg_expr symbol = tg_expr_symbol(c->s, name, source,
                                        tg_clamped(bound_of(dim, "traced", 0), range), range);
        tg_map_put(&c->old.dims, name, (void *)symbol);
        tg_map_put(&c->sources, source, (void *)symbol);
    }
    EACH_OF(guard, c->old.entry, "guards")
    {
        tg_expr condition = json_object_get(guard, "is_conditional")
                                ? NULL
                                : value_of(c, &c->old, json_object_get(guard, "condition"));
        if (condition)
            tg_assume(c->s, (tg_guard){TG_GUARD_RECORDED, condition});
    }
    EACH_OF(input, c->old.entry, "inputs")
    for (size_t axis = 0; axis_of(input, axis); axis++)
        tg_map_put(&c->sources, tg_axis_text(c->arena, tg_json_text_at(input, "name"), (int)axis),
                   (void *)value_of(c, &c->old, axis_of(input, axis)));
}

static bool are_alike(comparison *c, const char *key)
{
    const json_t *old, *list = json_object_get(c->new.entry, key);
    const size_t count = json_array_size(json_object_get(c->old.entry, key)),
                 before = json_array_size(c->found->list);
    const bool are_inputs = strcmp(key, "inputs") == 0;
    if (count != json_array_size(list)) {
        tg_add_change(c->found, true, NULL, "it had %zu %s, and has %zu", count, key,
                      json_array_size(list));
        return false;
    }
    EACH_OF(old, c->old.entry, key)
    {
        const json_t *new = json_array_get(list, old_index);
        if (!json_equal(json_object_get(old, "dtype"), json_object_get(new, "dtype")) ||
            json_array_size(json_object_get(old, "shape")) !=
                json_array_size(json_object_get(new, "shape")) ||
            (are_inputs && !json_equal(json_object_get(old, "name"), json_object_get(new, "name"))))
            tg_add_change(c->found, true, are_inputs ? call_at(c, tg_hints(c->s)) : NULL,
                          "%s is now %s", type_of(c, old, NULL), type_of(c, new, NULL));
        else if (json_is_true(json_object_get(old, "mutated")) !=
                 json_is_true(json_object_get(new, "mutated")))
            tg_add_change(c->found, true, NULL, "only one of them changes %s in place",
                          tg_json_text_at(old, "name"));
    }
    return json_array_size(c->found->list) == before;
}

static const json_t *formula_at(const comparison *c, const char *source)
{
    const json_t *input;
    EACH_OF(input, c->new.entry, "inputs")
    for (size_t axis = 0; axis_of(input, axis); axis++)
        if (strcmp(tg_axis_text(c->arena, tg_json_text_at(input, "name"), (int)axis), source) == 0)
            return axis_of(input, axis);
    return NULL;
}

/* Its axis is factor * dim + offset, and an integer input is the dimension itself. */
static void solve_new(comparison *c, const json_t *dim)
{
    tg_shapes *s = c->s;
    const char *name = tg_json_text_at(dim, "name"), *source = tg_json_text_at(dim, "source");
    tg_expr given = tg_map_get(&c->sources, source), at[2];
    const json_t *formula = formula_at(c, source);
    for (int i = 0; i < 2; i++) {
        tg_map_put(&c->new.dims, name, (void *)tg_expr_int(s, i));
        at[i] = formula ? value_of(c, &c->new, formula) : tg_expr_int(s, i);
    }
    const bool is_solved =
        given && at[0] && at[1] && tg_expr_is_int(at[0]) && tg_expr_is_int(at[1]) && at[0] != at[1];
    tg_map_put(&c->new.dims, name,
               is_solved ? (void *)tg_expr_floordiv(s, tg_expr_sub(s, given, at[0]),
                                                    tg_expr_sub(s, at[1], at[0]))
                         : NULL);
}

static void compare_shapes(comparison *c, const char *key)
{
    const json_t *old;
    EACH_OF(old, c->old.entry, key)
    {
        const json_t *new = json_array_get(json_object_get(c->new.entry, key), old_index);
        for (size_t axis = 0; axis_of(old, axis); axis++) {
            tg_expr before = value_of(c, &c->old, axis_of(old, axis)),
                    after = value_of(c, &c->new, axis_of(new, axis));
            if ((before || after) &&
                !expect(c, before && after ? tg_expr_eq(c->s, before, after) : NULL,
                        tg_format(c->arena, "%s is now %s", type_of(c, old, NULL),
                                  type_of(c, new, NULL))))
                break;
        }
    }
}

static const char *place_of(const comparison *c, const json_t *rule)
{
    return *tg_json_text_at(rule, "origin")
               ? tg_format(c->arena, ", at %s", tg_json_text_at(rule, "origin"))
               : "";
}

static bool had_guard(const comparison *c, const json_t *condition)
{
    const json_t *guard;
    EACH_OF(guard, c->old.entry, "guards")
    if (json_equal(json_object_get(guard, "condition"), condition))
        return true;
    return false;
}

/* One that a branch or the data decides is harmless if it is the same as before. */
static void compare_guards(comparison *c)
{
    const json_t *guard;
    EACH_OF(guard, c->new.entry, "guards")
    {
        const json_t *condition = json_object_get(guard, "condition");
        tg_expr e = value_of(c, &c->new, condition);
        const bool is_conditional = !e || json_object_get(guard, "is_conditional");
        if (!is_conditional || !(had_guard(c, condition) || (e && tg_proves(c->s, e))))
            expect(c, is_conditional ? NULL : e,
                   tg_format(c->arena, "it now needs %s%s", text_of(c, condition),
                             place_of(c, guard)));
    }
}

static bool is_no_narrower(comparison *c, const json_t *old, const json_t *new, const char *end)
{
    tg_expr before = value_of(c, &c->old, json_object_get(old, end)),
            after = value_of(c, &c->new, json_object_get(new, end));
    if (!before || !after)
        return !before && !after;
    return strcmp(end, "min") == 0 ? tg_proves_at_most(c->s, after, before)
                                   : tg_proves_at_most(c->s, before, after);
}

static bool is_kin(const json_t *old, const json_t *new)
{
    return json_equal(json_object_get(old, "input"), json_object_get(new, "input")) &&
           (*tg_json_text_at(new, "input") ||
            json_equal(json_object_get(old, "rule"), json_object_get(new, "rule")));
}

static const char *range_of(const comparison *c, const json_t *check)
{
    return tg_format(c->arena, "%s..%s", text_of(c, json_object_get(check, "min")),
                     text_of(c, json_object_get(check, "max")));
}

/* At the traced sizes, with a value that all the old checks of that input let pass. */
static const char *call_outside(comparison *c, const json_t *new)
{
    tg_expr min = value_of(c, &c->new, json_object_get(new, "min")),
            max = value_of(c, &c->new, json_object_get(new, "max"));
    for (int is_low = 0; is_low < 2 && min && max; is_low++) {
        const int64_t value = is_low ? tg_hint(min) - 1 : tg_hint(max) + 1;
        bool passes = true;
        const json_t *old;
        EACH_OF(old, c->old.entry, "checks")
        {
            tg_expr low = value_of(c, &c->old, json_object_get(old, "min")),
                    high = value_of(c, &c->old, json_object_get(old, "max"));
            passes &= !is_kin(old, new) ||
                      (low && high && tg_hint(low) <= value && value <= tg_hint(high));
        }
        if (passes)
            return tg_format(c->arena, "%s, where %s holds %" PRId64, call_at(c, tg_hints(c->s)),
                             tg_json_text_at(new, "input"), value);
    }
    return NULL;
}

/* A check of an input is implied by any narrower one of it. The others are paired off in order. */
static void compare_check(comparison *c, const json_t *new, size_t rank)
{
    const char *input = tg_json_text_at(new, "input");
    const json_t *old, *partner = NULL;
    bool fits[2] = {false, false};
    EACH_OF(old, c->old.entry, "checks")
    {
        if (!is_kin(old, new) || (!*input && rank--))
            continue;
        partner = partner ? partner : old;
        fits[0] |= is_no_narrower(c, old, new, "min");
        fits[1] |= is_no_narrower(c, old, new, "max");
    }
    const char *subject =
        *input ? tg_format(c->arena, "the indices in %s", input) : tg_json_text_at(new, "rule");
    if (fits[0] && fits[1] && *input && strcmp(range_of(c, partner), range_of(c, new)) != 0)
        tg_add_change(c->found, false, NULL, "%s were in %s, and may be in %s", subject,
                      range_of(c, partner), range_of(c, new));
    if (fits[0] && fits[1])
        return;
    const char *call =
        *input && json_object_get(c->old.entry, "checks") ? call_outside(c, new) : NULL;
    if (partner)
        tg_add_change(c->found, true, call, "%s must be in %s, and no longer in %s%s", subject,
                      range_of(c, new), range_of(c, partner), place_of(c, new));
    else
        tg_add_change(c->found, true, call, "it has a check that the old one does not list: %s%s%s",
                      subject,
                      *input ? tg_format(c->arena, " must be in %s", range_of(c, new)) : "",
                      place_of(c, new));
}

static void compare_checks(comparison *c)
{
    const json_t *new, *other;
    if (!json_object_get(c->new.entry, "checks") && json_object_get(c->old.entry, "checks"))
        tg_add_change(c->found, true, NULL,
                      "it is too old to list the ranges of its indices: export it again");
    EACH_OF(new, c->new.entry, "checks")
    {
        size_t rank = 0;
        EACH_OF(other, c->new.entry, "checks")
        rank += other_index < new_index && is_kin(other, new);
        compare_check(c, new, rank);
    }
}

static void compare_ranges(comparison *c, const json_t *new)
{
    const json_t *old;
    EACH_OF(old, c->old.entry, "dims")
    {
        const bool is_same =
            json_equal(json_object_get(old, "source"), json_object_get(new, "source"));
        if (is_same && (bound_of(new, "min", INT64_MIN) < bound_of(old, "min", INT64_MIN) ||
                        bound_of(new, "max", INT64_MAX) > bound_of(old, "max", INT64_MAX)))
            tg_add_change(c->found, false, NULL, "%s takes sizes that it did not",
                          tg_json_text_at(new, "source"));
    }
}

void tg_compare_contracts(tg_changes_found *found, const json_t *old, const json_t *new)
{
    tg_arena *arena = found->arena;
    comparison c = {found, arena, tg_shapes_new(arena), {old, {arena}}, {new, {arena}}, {arena}};
    learn_old(&c);
    const bool takes_alike = are_alike(&c, "inputs"), gives_alike = are_alike(&c, "outputs");
    if (!takes_alike)
        return;
    const json_t *dim;
    EACH_OF(dim, new, "dims")
    {
        if (json_is_integer(json_object_get(dim, "traced"))) {
            solve_new(&c, dim);
            compare_ranges(&c, dim);
        }
    }
    compare_shapes(&c, "inputs");
    compare_guards(&c);
    compare_checks(&c);
    if (gives_alike)
        compare_shapes(&c, "outputs");
    if (gives_alike &&
        !json_equal(json_object_get(old, "signature"), json_object_get(new, "signature")))
        tg_add_change(found, true, NULL,
                      "its arguments or results are nested in another way, or a constant among "
                      "them is another");
}

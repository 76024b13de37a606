/* Calls of ops that tgexport does not know. An archive has no schemas, so which arguments such an
 * op writes to, or takes a view of, is told from its name and its form. */
#include <string.h>

#include "export/import/pt2/importer.h"

typedef struct {
    pt2_importer *in;
    pt2_scope *scope;
    const json_t *node;
    tg_statement call;
} custom;

/* ATen's ops that may return a view, and that no table here has under each of its overloads. */
static bool takes_view(tg_arena *arena, const char *op)
{
    static const char views[] =
        " adjoint as_strided atleast_1d atleast_2d atleast_3d broadcast_tensors chunk conj "
        "diagonal "
        "dsplit flatten hsplit imag linalg_diagonal matrix_H meshgrid mH moveaxis movedim narrow "
        "positive "
        "ravel real resolve_conj resolve_neg select slice split squeeze sum_to_size swapdims "
        "tensor_split to transpose unbind unflatten unsafe_chunk unsafe_split "
        "unsafe_split_with_sizes view vsplit ";
    const char *name = op + strlen("aten.");
    return tg_starts_with(op, "aten.") &&
           strstr(views, tg_format(arena, " %.*s ", (int)strcspn(name, "."), name));
}

/* run_decompositions() leaves no op that writes, except wrapped. */
static bool is_functional(const pt2_importer *in)
{
    const char *dialect =
        json_string_value(json_array_get(json_object_get(in->model, "verifiers"), 0));
    return dialect && strcmp(dialect, "TRAINING") != 0;
}

static const char *name_at(const custom *c, size_t index)
{
    return pt2_string_field(c->in, json_array_get(pt2_array(c->in, c->node, "inputs"), index),
                            "name");
}

/* NULL if there is none. */
static const json_t *argument_named(const custom *c, const char *name)
{
    for (size_t i = 0; i < pt2_argument_count(c->in, c->node); i++)
        if (strcmp(name_at(c, i), name) == 0)
            return pt2_argument_at(c->in, c->node, i);
    return NULL;
}

static void add_argument(custom *c, const char *name, tg_phrase argument, bool is_written)
{
    tg_arena *arena = c->in->b->arena;
    const tg_phrase *items = argument.kind == TG_LISTED ? argument.items.items : &argument;
    for (size_t i = 0; is_written && i < (argument.kind == TG_LISTED ? argument.items.count : 1);
         i++)
        if (strcmp(items[i].text, "None") != 0)
            TG_PUSH(arena, c->call.written.items, items[i]);
    argument.keyword = tg_identifier(arena, name);
    if (argument.text) /* not a device or a layout */
        TG_PUSH(arena, c->call.value.items, argument);
}

/* A number comes back as a tensor without axes. */
static void add_call(custom *c, pt2_names names)
{
    pt2_importer *in = c->in;
    TG_LIST(tg_statement) items = {0};
    TG_EACH(name, names) {
        if (!*name)
            continue;
        tg_variable variable = pt2_result(in, c->scope, *name);
        if (!variable.is_tensor) {
            tg_statement item = {TG_CALL, .label = "aten.item", .value.kind = TG_LISTED};
            TG_PUSH(in->b->arena, item.results, variable);
            bool is_integer =
                json_object_get(json_object_get(c->scope->graph, "sym_int_values"), *name);
            bool is_truth =
                json_object_get(json_object_get(c->scope->graph, "sym_bool_values"), *name);
            variable = (tg_variable){pt2_fresh_name(in, *name),
                                     true,
                                     is_integer ? TG_INT64
                                     : is_truth ? TG_BOOL
                                                : TG_FLOAT64,
                                     {TG_LISTED}};
            TG_PUSH(in->b->arena, item.value.items, {TG_FORMULA, variable.name});
            TG_PUSH(in->b->arena, items, item);
        }
        TG_PUSH(in->b->arena, c->call.results, variable);
    }
    pt2_add(in, c->call, NULL);
    TG_EACH(item, items)
        pt2_add(in, *item, NULL);
}

static bool holds_tensors(pt2_importer *in, const json_t *argument)
{
    json_t *payload;
    return strstr(pt2_variant(in, argument, &payload), "_tensor") != NULL;
}

/* ATen's op_ and op.out return what they write to. An op that returns nothing may write to
 * anything. */
static void add_plain(custom *c)
{
    pt2_importer *in = c->in;
    pt2_names names = pt2_result_names(in, c->node);
    bool is_aten = tg_starts_with(c->call.label, "aten.");
    bool is_in_place = is_aten && strstr(c->call.label, "_.") && !strstr(c->call.label, "__.");
    bool returns_nothing = !names.count || (names.count == 1 && !names.items[0]);
    for (size_t i = 0; i < pt2_argument_count(in, c->node); i++) {
        const json_t *argument = pt2_argument_at(in, c->node, i);
        bool is_returned =
            (is_in_place && i == 0) || (is_aten && strcmp(name_at(c, i), "out") == 0);
        add_argument(c, name_at(c, i), pt2_argument(in, c->scope, argument),
                     holds_tensors(in, argument) &&
                         (is_returned || (returns_nothing && !is_functional(in))));
    }
    if (!returns_nothing && names.count == c->call.written.items.count) {
        while (names.count--)
            pt2_alias(in, c->scope, names.items[names.count],
                      (pt2_named){c->call.written.items.items[names.count].text});
        names.count = 0;
    }
    c->call.shares = takes_view(in->b->arena, c->call.label);
    add_call(c, names);
}

/* The argument that `prefix` describes: one of `bases`, a slice of one, or None. */
static tg_phrase written_argument(const custom *c, const char *prefix, const tg_phrase *bases)
{
    pt2_importer *in = c->in;
    tg_arena *arena = in->b->arena;
    const json_t *index = argument_named(c, tg_format(arena, "%s_base_index", prefix));
    if (json_object_get(index, "as_none"))
        return (tg_phrase){TG_FORMULA, "None"};
    uint64_t position = pt2_integer(in, pt2_field(in, index, "as_int"));
    if (position >= bases->items.count)
        pt2_damaged(in, "a custom op writes to a tensor that it is not given");
    if (argument_named(c, tg_format(arena, "%s_stride", prefix)))
        tg_reject(in->b, TG_UNSUPPORTED,
                  "it writes to a view other than a slice: save the program without "
                  "run_decompositions(), or pass it a whole tensor");
    if (!argument_named(c, tg_format(arena, "%s_slice_dim", prefix)))
        return bases->items.items[position];
    tg_phrase limits[3], slice = {TG_FORMULA, pt2_fresh_name(in, prefix + 1)};
    for (int i = 0; i < 3; i++)
        limits[i] =
            pt2_argument(in, c->scope,
                         argument_named(c, tg_format(arena, "%s_slice_%s", prefix,
                                                     (const char *[]){"dim", "start", "end"}[i])));
    pt2_add_call(
        in, slice.text, "aten.slice.Tensor",
        (const tg_phrase *[]){&bases->items.items[position], limits, limits + 1, limits + 2, NULL});
    return slice;
}

/* auto_functionalized_v2 gives the op's results, and then the new value of each of "_all_bases". */
static void add_functionalised(custom *c)
{
    pt2_importer *in = c->in;
    tg_arena *arena = in->b->arena;
    tg_phrase bases = pt2_argument(in, c->scope, argument_named(c, "_all_bases"));
    pt2_names names = pt2_result_names(in, c->node);
    if (names.count < bases.items.count)
        pt2_damaged(in, "a custom op has too few results");
    names.count -= bases.items.count;
    for (size_t i = 0; i < bases.items.count; i++) {
        const char *copy = pt2_fresh_name(in, "changed");
        pt2_add_call(in, copy, "aten.clone", (const tg_phrase *[]){&bases.items.items[i], NULL});
        pt2_alias(in, c->scope, names.items[names.count + i],
                  (pt2_named){bases.items.items[i].text = copy});
    }
    for (size_t i = 1; i < pt2_argument_count(in, c->node); i++) {
        const char *name = name_at(c, i);
        if (*name != '_') {
            add_argument(c, name, pt2_argument(in, c->scope, pt2_argument_at(in, c->node, i)),
                         false);
        } else if (tg_ends_with(name, "_length")) {
            tg_reject(
                in->b, TG_UNSUPPORTED,
                "it writes to a list of tensors: save the program without run_decompositions()");
        } else if (tg_ends_with(name, "_base_index")) {
            const char *prefix = tg_string(arena, name, strlen(name) - strlen("_base_index"));
            add_argument(c, prefix + 1, written_argument(c, prefix, &bases), true);
        }
    }
    add_call(c, names);
}

void pt2_add_custom(pt2_importer *in, pt2_scope *scope, const json_t *node)
{
    custom c = {
        in,
        scope,
        node,
        {TG_CALL, .label = in->b->origin->op, .value.kind = TG_LISTED, .written.kind = TG_LISTED}};
    (argument_named(&c, "_all_bases") ? add_functionalised : add_plain)(&c);
}

/* Translates the nodes of a graph: ATen's ops, Python's arithmetic on sizes, and wrapped subgraphs.
 */
#include <string.h>

#include "export/pt2/importer.h"
#include "symshape/parse.h"

typedef TG_LIST(const char *) name_list;

const json_t *pt2_meta(pt2_importer *in, const pt2_scope *scope, const char *name)
{
    return pt2_field(in, pt2_field(in, scope->graph, "tensor_values"), name);
}

static const json_t *argument_at(pt2_importer *in, const json_t *node, size_t index)
{
    return pt2_field(in, json_array_get(pt2_array(in, node, "inputs"), index), "arg");
}

static size_t argument_count(pt2_importer *in, const json_t *node)
{
    return json_array_size(pt2_array(in, node, "inputs"));
}

/* With lists of tensors spread out. A result that has no name is NULL. */
static name_list result_names(pt2_importer *in, const json_t *node)
{
    name_list names = {0};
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

/* They say where a tensor lives, and change no value. */
static bool is_tensor_option(const char *name)
{
    static const char *const options[] = {"layout", "device", "pin_memory", "memory_format",
                                          "non_blocking"};
    for (size_t i = 0; i < TG_COUNT(options); i++)
        if (strcmp(name, options[i]) == 0)
            return true;
    return false;
}

/* The first goes by its position, and the others by their names. */
static tg_phrase arguments_of(pt2_importer *in, const pt2_scope *scope, const json_t *node)
{
    tg_phrase list = {TG_LISTED};
    for (size_t i = 0; i < argument_count(in, node); i++) {
        const char *name =
            pt2_string_field(in, json_array_get(pt2_array(in, node, "inputs"), i), "name");
        tg_phrase argument = pt2_argument(in, scope, argument_at(in, node, i));
        argument.keyword = i ? tg_identifier(in->b->arena, name) : NULL;
        if (argument.text && !is_tensor_option(name))
            TG_PUSH(in->b->arena, list.items, argument);
    }
    return list;
}

static void add_op(pt2_importer *in, pt2_scope *scope, const json_t *node)
{
    tg_statement call = {TG_CALL, .label = in->b->origin->op,
                         .value = arguments_of(in, scope, node)};
    const json_t *tensors = pt2_field(in, scope->graph, "tensor_values");
    name_list names = result_names(in, node);
    TG_EACH(name, names) {
        const json_t *meta = *name ? json_object_get(tensors, *name) : NULL;
        const char *variable = pt2_define(in, scope, *name);
        if (variable || names.count > 1)
            TG_PUSH(in->b->arena, call.results,
                    meta ? pt2_tensor_variable(in, variable, meta) : (tg_variable){variable});
        const char *self = meta && tg_registry_aliasing(in->registry, call.label) == TG_MAY_ALIAS
                               ? pt2_name_in(in, argument_at(in, node, 0))
                               : NULL;
        call.shares = self && pt2_lie_alike(in, meta, pt2_meta(in, scope, self));
    }
    pt2_add(in, call, NULL);
}

static const char *operator_of(const char *function)
{
    static const char *const operators[][2] = {
        {"add", " + "},     {"sub", " - "}, {"mul", " * "}, {"floordiv", " // "},
        {"truediv", " / "}, {"mod", " % "}, {"eq", " == "}, {"ne", " != "},
        {"lt", " < "},      {"le", " <= "}, {"gt", " > "},  {"ge", " >= "}};
    for (size_t i = 0; i < TG_COUNT(operators); i++)
        if (strcmp(function, operators[i][0]) == 0)
            return operators[i][1];
    return NULL;
}

static void add_arithmetic(pt2_importer *in, pt2_scope *scope, const json_t *node)
{
    tg_arena *arena = in->b->arena;
    const char *dot = strrchr(in->b->origin->op, '.'),
               *function = dot ? dot + 1 : in->b->origin->op, *joint = operator_of(function);
    tg_text text = {.arena = arena};
    for (size_t i = 0; i < argument_count(in, node); i++) {
        tg_phrase argument = pt2_argument(in, scope, argument_at(in, node, i));
        const tg_phrase *items = argument.kind == TG_LISTED ? argument.items.items : &argument;
        for (size_t j = 0; j < (argument.kind == TG_LISTED ? argument.items.count : 1); j++) {
            tg_expect(in->b, items[j].kind == TG_FORMULA && items[j].text, "numbers");
            tg_text_printf(&text, "%s%s", !text.length ? "" : joint ? joint : ", ", items[j].text);
        }
    }
    const json_t *output = json_array_get(pt2_array(in, node, "outputs"), 0);
    const char *formula =
        joint ? tg_text_string(&text) : tg_format(arena, "%s(%s)", function, tg_text_string(&text));
    formula =
        json_object_get(output, "as_sym_bool") ? tg_format(arena, "bool(%s)", formula) : formula;
    pt2_add(in, (tg_statement){TG_ASSIGN, .value = {TG_FORMULA, formula}},
            &(tg_variable){pt2_define(in, scope, pt2_name_in(in, output))});
}

/* For a node that only runs a subgraph in a mode that changes no value: which argument that is. */
static size_t wrapped_graph_position(pt2_importer *in, const json_t *node, const char *op)
{
    if (strcmp(op, "higher_order.wrap_with_set_grad_enabled") == 0)
        return 1;
    bool is_autocast = strcmp(op, "higher_order.wrap_with_autocast") == 0;
    return is_autocast && json_is_false(json_object_get(argument_at(in, node, 2), "as_bool")) ? 4
                                                                                              : 0;
}

static pt2_named passed(pt2_importer *in, const pt2_scope *scope, const json_t *argument)
{
    const char *name = pt2_name_in(in, argument);
    if (name)
        return *pt2_look_up(in, scope, name);
    tg_phrase number = pt2_argument(in, scope, argument);
    tg_expect(in->b, number.kind == TG_FORMULA && number.text, "a tensor or a number");
    return (pt2_named){number.text};
}

static void add_wrapped(pt2_importer *in, pt2_scope *scope, const json_t *node, size_t position)
{
    const json_t *graph =
        pt2_field(in, pt2_field(in, argument_at(in, node, position), "as_graph"), "graph");
    const json_t *inputs = pt2_array(in, graph, "inputs"),
                 *outputs = pt2_array(in, graph, "outputs");
    pt2_scope inner = {graph, {.arena = in->b->arena}};
    for (size_t i = 0; i < json_array_size(inputs); i++)
        pt2_alias(in, &inner, pt2_name_in(in, json_array_get(inputs, i)),
                  passed(in, scope, argument_at(in, node, position + 1 + i)));
    pt2_add_nodes(in, &inner);
    name_list names = result_names(in, node);
    for (size_t i = 0; i < names.count; i++)
        if (names.items[i])
            pt2_alias(in, scope, names.items[i], passed(in, &inner, json_array_get(outputs, i)));
}

static bool is_arithmetic(const json_t *node)
{
    const char *target = json_string_value(json_object_get(node, "target"));
    return !tg_starts_with(target, "torch.ops.") && tg_expr_has_function(target);
}

void pt2_add_nodes(pt2_importer *in, pt2_scope *scope)
{
    const json_t *nodes = pt2_array(in, scope->graph, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        in->b->origin = pt2_origin(in, node);
        size_t position = wrapped_graph_position(in, node, in->b->origin->op);
        if (position)
            add_wrapped(in, scope, node, position);
        else if (is_arithmetic(node))
            add_arithmetic(in, scope, node);
        else
            add_op(in, scope, node);
    }
    in->b->origin = NULL;
}

static void survey_graph(pt2_importer *in, const json_t *graph, tg_origins *found)
{
    const json_t *nodes = pt2_array(in, graph, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        const tg_origin *origin = pt2_origin(in, node);
        if (!(tg_starts_with(origin->op, "aten.") && tg_registry_knows(in->registry, origin->op)) &&
            !is_arithmetic(node) && !wrapped_graph_position(in, node, origin->op))
            TG_PUSH(in->b->arena, *found, origin);
        for (size_t j = 0; j < argument_count(in, node); j++) {
            const json_t *subgraph = json_object_get(argument_at(in, node, j), "as_graph");
            if (subgraph)
                survey_graph(in, pt2_field(in, subgraph, "graph"), found);
        }
    }
}

void pt2_reject_unsupported_ops(pt2_importer *in)
{
    tg_origins found = {0};
    survey_graph(in, in->top.graph, &found);
    tg_reject_unsupported(in->b, in->name, found);
}

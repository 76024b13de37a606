/* Translates the nodes of a graph: ops, and Python's arithmetic on sizes.
 */
#include <string.h>

#include "export/import/pt2/importer.h"
#include "symshape/parse.h"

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

/* The first goes by its position, and the others by their names. So do only ATen's: the image ops
 * are declared by whoever traces them, with names of their choice. */
static tg_phrase arguments_of(pt2_importer *in, const pt2_scope *scope, const json_t *node)
{
    enum { POSITIONAL = 1 };
    tg_phrase list = {TG_LISTED};
    for (size_t i = 0; i < pt2_argument_count(in, node); i++) {
        const json_t *input = json_array_get(pt2_array(in, node, "inputs"), i);
        const char *name = pt2_string_field(in, input, "name");
        tg_phrase argument = pt2_argument(in, scope, pt2_argument_at(in, node, i));
        bool is_positional = json_integer_value(json_object_get(input, "kind")) == POSITIONAL;
        argument.keyword = i && (tg_starts_with(in->b->origin->op, "aten.") || !is_positional)
                               ? tg_identifier(in->b->arena, name)
                               : NULL;
        if (argument.text && !is_tensor_option(name))
            TG_PUSH(in->b->arena, list.items, argument);
    }
    return list;
}

/* as_strided reads memory, and the op of the trace reads elements in row-major order. So its
 * argument is first put in the order in which it lay. */
static void follow_memory(pt2_importer *in, pt2_scope *scope, const json_t *node, tg_phrase *self)
{
    const json_t *meta = pt2_meta(in, scope, pt2_name_in(in, pt2_argument_at(in, node, 0)));
    tg_phrase order = {TG_LISTED};
    bool is_row_major;
    if (!pt2_memory_order(in, meta, &order, &is_row_major) ||
        (!is_row_major && !tg_starts_with(in->b->origin->op, "aten.as_strided.") &&
         !tg_starts_with(in->b->origin->op, "aten.as_strided_copy.")))
        tg_reject(
            in->b, TG_UNSUPPORTED,
            "it is supported only on a tensor that fills its memory: call contiguous() first");
    const char *ordered = pt2_fresh_name(in, "in_memory");
    pt2_add_call(in, ordered, "aten.permute", (const tg_phrase *[]){self, &order, NULL});
    self->text = ordered;
}

/* Attention on CUDA also returns its generator's state, as uint64, which only training reads. */
static bool is_generator_state(pt2_importer *in, const json_t *meta)
{
    tg_dtype dtype;
    return meta && tg_starts_with(in->b->origin->op, "aten._scaled_dot_product_") &&
           pt2_dtype(in, pt2_field(in, meta, "dtype"), &dtype);
}

static void add_op(pt2_importer *in, pt2_scope *scope, const json_t *node)
{
    tg_statement call = {TG_CALL, .label = in->b->origin->op,
                         .value = arguments_of(in, scope, node)};
    if (tg_starts_with(call.label, "aten.as_strided") && call.value.items.count)
        follow_memory(in, scope, node, call.value.items.items);
    const json_t *tensors = pt2_field(in, scope->graph, "tensor_values");
    pt2_names names = pt2_result_names(in, node);
    TG_EACH(name, names) {
        const json_t *meta = *name ? json_object_get(tensors, *name) : NULL;
        if (is_generator_state(in, meta))
            TG_PUSH(in->b->arena, call.results, (tg_variable){pt2_define(in, scope, *name)});
        else if (*name || names.count > 1)
            TG_PUSH(in->b->arena, call.results, pt2_result(in, scope, *name));
        if (meta && strcmp(call.label, "torchvision.nms.default") == 0)
            pt2_doubt_nms(in, meta);
        const char *self = meta && tg_registry_aliasing(in->registry, call.label) == TG_MAY_ALIAS
                               ? pt2_name_in(in, pt2_argument_at(in, node, 0))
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
    for (size_t i = 0; i < pt2_argument_count(in, node); i++) {
        tg_phrase argument = pt2_argument(in, scope, pt2_argument_at(in, node, i));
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

static bool is_arithmetic(const json_t *node)
{
    const char *target = json_string_value(json_object_get(node, "target"));
    return !tg_starts_with(target, "torch.ops.") && tg_expr_has_function(target);
}

static bool reads_layout(const char *op)
{
    return tg_starts_with(op, "aten.sym_storage_offset.") || tg_starts_with(op, "aten.sym_stride.");
}

static bool is_check(const char *op)
{
    return tg_starts_with(op, "aten._assert_scalar.") ||
           tg_starts_with(op, "aten.sym_constrain_range");
}

/* The tracer reads where a slice by a value lies in memory, only to assert things of that. */
static bool is_about_layout(pt2_importer *in, const pt2_scope *scope, const json_t *node)
{
    const char *op = in->b->origin->op;
    for (size_t i = 0; (is_arithmetic(node) || is_check(op)) && i < pt2_argument_count(in, node);
         i++) {
        const char *name = pt2_name_in(in, pt2_argument_at(in, node, i));
        if (name && pt2_look_up(in, scope, name)->is_about_layout)
            return true;
    }
    return reads_layout(op);
}

static bool is_custom(const pt2_importer *in, const json_t *node, const char *op)
{
    return tg_starts_with(json_string_value(json_object_get(node, "target")), "torch.ops.") &&
           !tg_starts_with(op, "higher_order.") &&
           tg_is_custom(in->b->arena, &in->trace->customs, in->registry, op);
}

static void add_node(pt2_importer *in, pt2_scope *scope, const json_t *node)
{
    const char *op = in->b->origin->op;
    if (is_about_layout(in, scope, node)) {
        pt2_names names = pt2_result_names(in, node);
        TG_EACH(name, names)
            pt2_alias(in, scope, *name, (pt2_named){.is_about_layout = true});
    } else if (pt2_runs_subgraph(in, node, op)) {
        pt2_add_subgraphs(in, scope, node);
    } else if (is_arithmetic(node)) {
        add_arithmetic(in, scope, node);
    } else if (is_custom(in, node, op)) {
        pt2_add_custom(in, scope, node);
    } else if (!is_check(op) ||
               !pt2_is_false_check(in, scope, pt2_name_in(in, pt2_argument_at(in, node, 0)))) {
        add_op(in, scope, node);
    }
}

void pt2_add_nodes(pt2_importer *in, pt2_scope *scope)
{
    const tg_origin *outer = in->b->origin;
    const json_t *nodes = pt2_array(in, scope->graph, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        in->b->origin = pt2_origin(in, json_array_get(nodes, i));
        add_node(in, scope, json_array_get(nodes, i));
    }
    in->b->origin = outer;
}

static bool is_supported(pt2_importer *in, const json_t *node, const char *op)
{
    bool is_op = tg_ends_with(pt2_string_field(in, node, "target"),
                              tg_format(in->b->arena, "torch.ops.%s", op));
    return (is_op && tg_registry_knows(in->registry, op)) || reads_layout(op) ||
           is_arithmetic(node) || pt2_runs_subgraph(in, node, op) || is_custom(in, node, op);
}

static void survey_graph(pt2_importer *in, const json_t *graph, tg_origins *found)
{
    const json_t *nodes = pt2_array(in, graph, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        const tg_origin *origin = pt2_origin(in, node);
        if (!is_supported(in, node, origin->op))
            TG_PUSH(in->b->arena, *found, origin);
        for (size_t j = 0; j < pt2_argument_count(in, node); j++) {
            const json_t *subgraph = json_object_get(pt2_argument_at(in, node, j), "as_graph");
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

/* Runs the nodes of a graph: ATen's ops, Python's arithmetic on sizes, and wrapped subgraphs. */
#include <string.h>

#include "export/pt2/importer.h"
#include "symshape/parse.h"

typedef TG_LIST(const char *) name_list;

void pt2_define(pt2_importer *in, pt2_scope *scope, const char *name, pt2_named named)
{
    if (name)
        tg_map_put(&scope->names, name, tg_duplicate(in->b->arena, &named, 1, sizeof named));
}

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

static pt2_named named_result(pt2_importer *in, const pt2_scope *scope, const tg_call *call,
                              const char *self_name, tg_value result, const char *name)
{
    tg_builder *b = in->b;
    if (!json_object_get(json_object_get(scope->graph, "tensor_values"), name))
        return (pt2_named){.number = result};
    if (result->primitive == TG_MISSING)
        return (pt2_named){tg_tensor_new(b, result)};
    const json_t *meta = pt2_meta(in, scope, name);
    tg_tensor *self = self_name ? pt2_look_up(in, scope, self_name)->tensor : NULL;
    if (call->aliasing == TG_WRITES) {
        tg_expect(b, self != NULL, "a tensor to write to");
        tg_tensor_write(b, self, result);
        result = tg_tensor_read(b, self);
    }
    result = pt2_cross_check(in, tg_cast(b, result, result->dtype), meta);
    bool aliases =
        self && call->aliasing != TG_COPIES &&
        (call->aliasing != TG_MAY_ALIAS || pt2_lie_alike(in, meta, pt2_meta(in, scope, self_name)));
    return (pt2_named){aliases ? tg_tensor_viewing(b, self, result) : tg_tensor_new(b, result)};
}

static void run_op(pt2_importer *in, pt2_scope *scope, const json_t *node)
{
    tg_builder *b = in->b;
    size_t count = argument_count(in, node);
    tg_arg *args = TG_NEW(b->arena, tg_arg, count);
    for (size_t i = 0; i < count; i++) {
        args[i] = pt2_argument(in, scope, argument_at(in, node, i));
        args[i].name =
            pt2_string_field(in, json_array_get(pt2_array(in, node, "inputs"), i), "name");
    }
    tg_call call = tg_call_op(b, in->registry, b->origin->op, args, count);
    const char *self_name = count ? pt2_name_in(in, argument_at(in, node, 0)) : NULL;
    name_list names = result_names(in, node);
    for (size_t i = 0; i < names.count; i++) {
        if (!names.items[i])
            continue;
        tg_expect(b, names.count == call.results.count, "as many results as the archive records");
        pt2_define(
            in, scope, names.items[i],
            named_result(in, scope, &call, self_name, call.results.items[i], names.items[i]));
    }
}

static void run_arithmetic(pt2_importer *in, pt2_scope *scope, const json_t *node)
{
    tg_builder *b = in->b;
    const char *function = b->origin->op;
    tg_exprs operands = {0};
    for (size_t i = 0; i < argument_count(in, node); i++) {
        tg_arg arg = pt2_argument(in, scope, argument_at(in, node, i));
        const tg_arg *items = arg.kind == TG_ARG_LIST ? arg.items : &arg;
        for (size_t j = 0; j < (arg.kind == TG_ARG_LIST ? arg.count : 1); j++) {
            tg_expect(b, items[j].kind == TG_ARG_TENSOR && items[j].value->is_weak, "numbers");
            TG_PUSH(b->arena, operands, items[j].value->as.scalar);
        }
    }
    if (operands.count == 2 && (tg_ends_with(function, "div") || tg_ends_with(function, "mod")))
        tg_require(b, tg_expr_ne(b->s, operands.items[1], tg_fixed(b, 0)), "to divide by a size");
    tg_expr result = tg_expr_apply(b->s, function, operands.items, operands.count);
    if (!result)
        tg_reject(b, TG_UNSUPPORTED, "it is not supported on these operands");
    const json_t *output = json_array_get(pt2_array(in, node, "outputs"), 0);
    bool is_truth = json_object_get(output, "as_sym_bool") != NULL;
    pt2_define(in, scope, pt2_name_in(in, output),
               (pt2_named){.number = is_truth ? tg_truth_value(b, result) : tg_weak(b, result)});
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
    tg_value number = pt2_argument(in, scope, argument).value;
    return (pt2_named){.number = number,
                       .problem =
                           number ? NULL : "only tensors and numbers may pass to a subgraph"};
}

static void run_wrapped(pt2_importer *in, pt2_scope *scope, const json_t *node, size_t position)
{
    const json_t *graph =
        pt2_field(in, pt2_field(in, argument_at(in, node, position), "as_graph"), "graph");
    const json_t *inputs = pt2_array(in, graph, "inputs"),
                 *outputs = pt2_array(in, graph, "outputs");
    pt2_scope inner = {graph, {.arena = in->b->arena}};
    for (size_t i = 0; i < json_array_size(inputs); i++)
        pt2_define(in, &inner, pt2_name_in(in, json_array_get(inputs, i)),
                   passed(in, scope, argument_at(in, node, position + 1 + i)));
    pt2_run_nodes(in, &inner);
    name_list names = result_names(in, node);
    for (size_t i = 0; i < names.count; i++)
        if (names.items[i])
            pt2_define(in, scope, names.items[i], passed(in, &inner, json_array_get(outputs, i)));
}

static bool is_arithmetic(const json_t *node)
{
    const char *target = json_string_value(json_object_get(node, "target"));
    return !tg_starts_with(target, "torch.ops.") && tg_expr_has_function(target);
}

void pt2_run_nodes(pt2_importer *in, pt2_scope *scope)
{
    const json_t *nodes = pt2_array(in, scope->graph, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        in->b->origin = pt2_origin(in, node);
        size_t position = wrapped_graph_position(in, node, in->b->origin->op);
        if (position)
            run_wrapped(in, scope, node, position);
        else if (is_arithmetic(node))
            run_arithmetic(in, scope, node);
        else
            run_op(in, scope, node);
    }
    in->b->origin = NULL;
}

typedef struct {
    const tg_origin *first;
    size_t count;
} unsupported_op;

typedef struct {
    tg_map by_name;
    TG_LIST(unsupported_op *) in_order;
} survey;

static void count_unsupported(survey *found, const tg_origin *origin)
{
    unsupported_op *op = tg_map_get(&found->by_name, origin->op);
    if (!op) {
        op = tg_duplicate(found->by_name.arena, &(unsupported_op){origin}, 1, sizeof *op);
        tg_map_put(&found->by_name, origin->op, op);
        TG_PUSH(found->by_name.arena, found->in_order, op);
    }
    op->count++;
}

static void survey_graph(pt2_importer *in, const json_t *graph, survey *found)
{
    const json_t *nodes = pt2_array(in, graph, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        const tg_origin *origin = pt2_origin(in, node);
        if (!tg_registry_has(in->registry, origin->op) && !is_arithmetic(node) &&
            !wrapped_graph_position(in, node, origin->op))
            count_unsupported(found, origin);
        for (size_t j = 0; j < argument_count(in, node); j++) {
            const json_t *subgraph = json_object_get(argument_at(in, node, j), "as_graph");
            if (subgraph)
                survey_graph(in, pt2_field(in, subgraph, "graph"), found);
        }
    }
}

void pt2_reject_unsupported_ops(pt2_importer *in)
{
    tg_arena *arena = in->b->arena;
    survey found = {{.arena = arena}};
    survey_graph(in, in->top.graph, &found);
    tg_text list = {.arena = arena};
    TG_EACH(op, found.in_order) {
        const char *place = tg_origin_text(arena, (*op)->first);
        const tg_frame *frame = tg_origin_frame((*op)->first);
        tg_text_printf(&list, "\n  %s, %zu time%s%s%s", (*op)->first->op, (*op)->count,
                       (*op)->count > 1 ? "s" : "",
                       !*place            ? ""
                       : (*op)->count > 1 ? ", first at "
                                          : ", at ",
                       place);
        if (frame && frame->code)
            tg_text_printf(&list, "\n      %s", frame->code);
    }
    size_t count = found.in_order.count;
    if (count)
        tg_reject(in->b, TG_UNSUPPORTED, "%s uses %zu op%s that tgexport does not support:%s",
                  in->name, count, count > 1 ? "s" : "", list.data);
}

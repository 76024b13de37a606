/* The nodes that run other graphs: cond, while_loop, and wrappers that change no value. */
#include <string.h>

#include "export/import/pt2/importer.h"

/* For a node that only runs a subgraph in a mode that changes no value: which argument that is. */
static size_t wrapped_graph_position(pt2_importer *in, const json_t *node, const char *op)
{
    if (strcmp(op, "higher_order.wrap_with_set_grad_enabled") == 0)
        return 1;
    bool is_autocast = strcmp(op, "higher_order.wrap_with_autocast") == 0;
    return is_autocast && json_is_false(json_object_get(pt2_argument_at(in, node, 2), "as_bool"))
               ? 4
               : 0;
}

static bool is_cond(const char *op)
{
    return strcmp(op, "higher_order.cond") == 0;
}

bool pt2_runs_subgraph(pt2_importer *in, const json_t *node, const char *op)
{
    return is_cond(op) || strcmp(op, "higher_order.while_loop") == 0 ||
           wrapped_graph_position(in, node, op);
}

/* Adds the value of an argument, or each value if it is a list. A stored tensor is declared now,
 * outside the region that it is passed to. */
static void pass(pt2_importer *in, const pt2_scope *scope, const json_t *argument, tg_phrase *list)
{
    tg_phrase phrase = pt2_argument(in, scope, argument);
    const tg_phrase *items = phrase.kind == TG_LISTED ? phrase.items.items : &phrase;
    for (size_t i = 0; i < (phrase.kind == TG_LISTED ? phrase.items.count : 1); i++) {
        tg_expect(in->b, items[i].kind == TG_FORMULA && items[i].text, "a tensor or a number");
        TG_PUSH(in->b->arena, list->items, items[i]);
    }
}

static tg_phrase arguments_from(pt2_importer *in, const pt2_scope *scope, const json_t *node,
                                size_t first, size_t end)
{
    tg_phrase list = {TG_LISTED, "[...]"};
    for (size_t i = first; i < end; i++)
        pass(in, scope, pt2_argument_at(in, node, i), &list);
    return list;
}

/* Adds the nodes of the graph that is argument `position`, and gives its outputs. */
static tg_phrase run(pt2_importer *in, const json_t *node, size_t position,
                     const tg_phrase *arguments)
{
    const json_t *graph =
        pt2_field(in, pt2_field(in, pt2_argument_at(in, node, position), "as_graph"), "graph");
    const json_t *inputs = pt2_array(in, graph, "inputs"),
                 *outputs = pt2_array(in, graph, "outputs");
    if (json_array_size(inputs) != arguments->items.count)
        pt2_damaged(in, "a subgraph is given another number of values than it takes");
    pt2_scope inner = {graph, {.arena = in->b->arena}};
    for (size_t i = 0; i < arguments->items.count; i++)
        pt2_alias(in, &inner, pt2_name_in(in, json_array_get(inputs, i)),
                  (pt2_named){arguments->items.items[i].text});
    pt2_add_nodes(in, &inner);
    tg_phrase results = {TG_LISTED, "[...]"};
    for (size_t i = 0; i < json_array_size(outputs); i++)
        pass(in, &inner, json_array_get(outputs, i), &results);
    return results;
}

static void add_wrapped(pt2_importer *in, pt2_scope *scope, const json_t *node, size_t position)
{
    tg_phrase arguments =
        arguments_from(in, scope, node, position + 1, pt2_argument_count(in, node));
    tg_phrase results = run(in, node, position, &arguments);
    pt2_names names = pt2_result_names(in, node);
    for (size_t i = 0; i < names.count && i < results.items.count; i++)
        pt2_alias(in, scope, names.items[i], (pt2_named){results.items.items[i].text});
}

/* As run, for the end of a branch or of a round. */
static void run_and_yield(pt2_importer *in, const json_t *node, size_t position,
                          const tg_phrase *arguments, size_t outer_symbols)
{
    tg_phrase results = run(in, node, position, arguments);
    if (results.items.count)
        pt2_add(in, (tg_statement){TG_YIELD, .value = results}, NULL);
    pt2_forget_symbols(in, outer_symbols);
}

static void add_end(pt2_importer *in, pt2_scope *scope, const json_t *node, tg_statement_kind kind)
{
    tg_statement end = {kind};
    pt2_names names = pt2_result_names(in, node);
    TG_EACH(name, names)
        TG_PUSH(in->b->arena, end.results, pt2_result(in, scope, *name));
    pt2_add(in, end, NULL);
}

static tg_phrase only(pt2_importer *in, tg_phrase list)
{
    tg_expect(in->b, list.items.count == 1, "one condition");
    return list.items.items[0];
}

/* cond(condition, if true, if false, operands) */
static void add_cond(pt2_importer *in, pt2_scope *scope, const json_t *node)
{
    tg_phrase operands = arguments_from(in, scope, node, 3, 4);
    size_t outer_symbols = in->named.count;
    pt2_add(in,
            (tg_statement){TG_BEGIN_IF, .value = only(in, arguments_from(in, scope, node, 0, 1))},
            NULL);
    run_and_yield(in, node, 1, &operands, outer_symbols);
    pt2_add(in, (tg_statement){TG_BEGIN_ELSE}, NULL);
    run_and_yield(in, node, 2, &operands, outer_symbols);
    add_end(in, scope, node, TG_END_IF);
}

/* while_loop(condition, body, carried, other operands) */
static void add_loop(pt2_importer *in, pt2_scope *scope, const json_t *node)
{
    tg_statement loop = {TG_BEGIN_LOOP, .value = arguments_from(in, scope, node, 2, 3)};
    tg_phrase operands = arguments_from(in, scope, node, 2, 4);
    size_t outer_symbols = in->named.count;
    for (size_t i = 0; i < loop.value.items.count && i < operands.items.count; i++) {
        operands.items.items[i].text = pt2_fresh_name(in, "carried");
        TG_PUSH(in->b->arena, loop.results, {operands.items.items[i].text});
    }
    pt2_add(in, loop, NULL);
    pt2_add(in, (tg_statement){TG_GO_ON_WHILE, .value = only(in, run(in, node, 0, &operands))},
            NULL);
    run_and_yield(in, node, 1, &operands, outer_symbols);
    add_end(in, scope, node, TG_END_LOOP);
}

void pt2_add_subgraphs(pt2_importer *in, pt2_scope *scope, const json_t *node)
{
    size_t position = wrapped_graph_position(in, node, in->b->origin->op);
    if (position)
        add_wrapped(in, scope, node, position);
    else
        (is_cond(in->b->origin->op) ? add_cond : add_loop)(in, scope, node);
}

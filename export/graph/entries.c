#include "export/graph/entries.h"

#include <string.h>

/* Each graph has its own symbol for a size that changes. */
static bool is_same_state(const tg_terminal *a, const tg_terminal *b)
{
    if (strcmp(a->name, b->name) != 0 || a->value->dtype != b->value->dtype ||
        tg_rank(a->value) != tg_rank(b->value) || a->initial.size != b->initial.size)
        return false;
    for (int axis = 0; axis < tg_rank(a->value); axis++) {
        tg_expr x = a->value->shape.sizes[axis], y = b->value->shape.sizes[axis];
        if (tg_expr_is_int(x) ? !tg_expr_is(y, x->value) : tg_expr_is_int(y))
            return false;
    }
    return a->initial.data == b->initial.data ||
           memcmp(a->initial.data, b->initial.data, a->initial.size) == 0;
}

bool tg_link_entries(tg_graph *graph, tg_graph *next, tg_error *error)
{
    const tg_terminals *more =
        graph->states.count > next->states.count ? &graph->states : &next->states;
    for (size_t i = 0; i < more->count; i++)
        if (i == graph->states.count || i == next->states.count ||
            !is_same_state(&graph->states.items[i], &next->states.items[i]))
            return tg_fail(error, TG_MALFORMED,
                           "the entry points %s and %s differ in the state %s: declare each with "
                           "`state`, before the first `entry`",
                           graph->entry, next->entry, more->items[i].name);
    graph->next = next;
    return true;
}

const char *tg_in_entry(const tg_graph *graph, const char *text)
{
    return graph->entry ? tg_format(graph->arena, "in the entry point %s, %s", graph->entry, text)
                        : text;
}

static tg_value copy_of(const tg_graph *copy, tg_value x)
{
    return x ? copy->nodes.items[x->id] : NULL;
}

/* A result that nothing uses is not among the nodes. */
static void link_copy(const tg_graph *copy, tg_value node)
{
    tg_arena *arena = copy->arena;
    node->operands = tg_duplicate(arena, node->operands, node->operand_count, sizeof(tg_value));
    for (size_t i = 0; i < node->operand_count; i++)
        node->operands[i] = copy_of(copy, node->operands[i]);
    if (node->primitive == TG_ELSE || node->primitive == TG_END)
        node->as.partner = copy_of(copy, node->as.partner);
    const tg_values results = node->results;
    node->results = (tg_values){0};
    TG_EACH(result, results)
        TG_PUSH(arena, node->results,
                (*result)->uses ? copy_of(copy, *result)
                                : tg_duplicate(arena, *result, 1, sizeof **result));
}

tg_graph *tg_graph_copy(const tg_graph *graph)
{
    tg_arena *arena = graph->arena;
    tg_graph *copy = tg_duplicate(arena, graph, 1, sizeof *graph);
    copy->nodes.capacity = graph->nodes.count;
    copy->nodes.items = TG_NEW(arena, tg_value, graph->nodes.count);
    for (size_t i = 0; i < graph->nodes.count; i++)
        copy->nodes.items[i] =
            tg_duplicate(arena, graph->nodes.items[i], 1, sizeof *graph->nodes.items[i]);
    TG_EACH(node, copy->nodes)
        link_copy(copy, *node);
    tg_terminals *lists[] = {&copy->inputs, &copy->states, &copy->outputs};
    for (size_t i = 0; i < TG_COUNT(lists); i++) {
        lists[i]->capacity = lists[i]->count;
        lists[i]->items =
            tg_duplicate(arena, lists[i]->items, lists[i]->count, sizeof(tg_terminal));
        TG_EACH(terminal, *lists[i]) {
            terminal->value = copy_of(copy, terminal->value);
            terminal->update = copy_of(copy, terminal->update);
        }
    }
    copy->next = graph->next ? tg_graph_copy(graph->next) : NULL;
    return copy;
}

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

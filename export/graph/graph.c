#include "export/graph/graph.h"

#include "symshape/prover.h"

tg_graph *tg_graph_new(tg_arena *arena, tg_shapes *shapes)
{
    tg_graph *graph = TG_NEW(arena, tg_graph, 1);
    *graph = (tg_graph){.arena = arena, .shapes = shapes, .signature = "null", .producer = ""};
    return graph;
}

static void use(tg_value *value)
{
    if (!*value)
        return;
    while ((*value)->replacement)
        *value = (*value)->replacement;
    (*value)->uses++;
}

static bool mark_if_from_data(tg_expr e, void *used)
{
    if (e->is_from_data)
        tg_expr_mark_symbols(e, used);
    return false;
}

void tg_mark_data_symbols(tg_value node, bool *used)
{
    for (int axis = 0; axis < tg_rank(node); axis++)
        mark_if_from_data(node->shape.sizes[axis], used);
    tg_any_attribute(node->primitive, &node->as, mark_if_from_data, used);
    TG_EACH(result, node->results)
        tg_mark_data_symbols(*result, used);
}

static bool gives_needed_size(tg_value node, const bool *is_needed)
{
    TG_EACH(result, node->results)
        for (int axis = 0; axis < tg_rank(*result); axis++)
            if ((*result)->as.result.new_axes >> axis & 1 &&
                is_needed[(*result)->shape.sizes[axis]->symbol->index])
                return true;
    return false;
}

void tg_graph_prune(tg_graph *graph)
{
    TG_EACH(node, graph->nodes)
        (*node)->uses = 0;
    tg_terminals *lists[] = {&graph->inputs, &graph->states, &graph->outputs};
    for (size_t i = 0; i < TG_COUNT(lists); i++) {
        TG_EACH(terminal, *lists[i]) {
            use(&terminal->value);
            use(&terminal->update);
        }
    }
    bool *is_needed = TG_NEW(graph->arena, bool, graph->shapes->symbols.count);
    for (size_t i = graph->nodes.count; i--;) {
        tg_value node = graph->nodes.items[i];
        node->uses += gives_needed_size(node, is_needed);
        if (!node->uses && !tg_has_effect(node))
            continue;
        tg_mark_data_symbols(node, is_needed);
        for (size_t j = 0; j < node->operand_count; j++)
            use(&node->operands[j]);
    }
    size_t kept = 0, stretch = 0;
    TG_EACH(node, graph->nodes) {
        if ((*node)->uses || tg_has_effect(*node)) {
            (*node)->id = kept;
            (*node)->stretch = stretch += tg_marks_region(*node);
            graph->nodes.items[kept++] = *node;
        }
    }
    graph->nodes.count = kept;
}

static void learn_unless_settled(tg_shapes *s, tg_expr condition)
{
    if (tg_decide(s, condition) == TG_OPEN)
        tg_learn(s, condition);
}

void tg_graph_pass(tg_graph *graph, tg_value node)
{
    tg_shapes *s = graph->shapes;
    if (node->primitive == TG_REQUIRE)
        tg_learn(s, node->as.guard->condition);
    if (!tg_marks_region(node))
        return;
    if (node->primitive == TG_IF || node->primitive == TG_LOOP)
        TG_PUSH(graph->arena, graph->regions, {node, NULL, tg_now(s), s->symbols.count});
    tg_region *region = &graph->regions.items[graph->regions.count - 1];
    if (node != region->opening)
        region->middle = node;
    if (node->primitive == TG_ELSE || node->primitive == TG_END)
        tg_forget_since(s, region->start);
    if (node->primitive == TG_IF) {
        region->passed_over = tg_expr_not(s, node->as.scalar);
        learn_unless_settled(s, node->as.scalar);
    } else if (node->primitive == TG_ELSE) {
        learn_unless_settled(s, region->passed_over);
        region->passed_over = region->opening->as.scalar;
    } else if (node->primitive == TG_WHILE) {
        learn_unless_settled(s, node->as.scalar);
    }
    graph->regions.count -= node->primitive == TG_END;
}

tg_values tg_graph_ends(const tg_graph *graph)
{
    tg_values ends = {0};
    const tg_terminals *lists[] = {&graph->inputs, &graph->states, &graph->outputs};
    for (size_t i = 0; i < TG_COUNT(lists); i++) {
        TG_EACH(terminal, *lists[i]) {
            TG_PUSH(graph->arena, ends, terminal->value);
            if (terminal->update)
                TG_PUSH(graph->arena, ends, terminal->update);
        }
    }
    return ends;
}

tg_guards tg_graph_guards(const tg_graph *graph)
{
    tg_guards guards = {0};
    TG_EACH(guard, graph->shapes->guards)
        if (!(*guard)->is_deferred)
            TG_PUSH(graph->arena, guards, *guard);
    TG_EACH(node, graph->nodes)
        if ((*node)->primitive == TG_REQUIRE)
            TG_PUSH(graph->arena, guards, (*node)->as.guard);
    return guards;
}

bool tg_is_assumed_size(const tg_graph *graph, tg_expr size)
{
    TG_EACH(assumed, graph->assumed_sizes)
        if (*assumed == size)
            return true;
    return false;
}

bool tg_shows_all(tg_value view)
{
    tg_value x = view->operands[0];
    for (int axis = 0; view->primitive == TG_VIEW && axis < tg_rank(x); axis++) {
        bool is_whole = tg_expr_is(x->shape.sizes[axis], 1);
        for (int own = 0; own < tg_rank(view); own++)
            is_whole |= view->as.view.source[own] == axis &&
                        tg_expr_is(view->as.view.step[own], 1) &&
                        view->shape.sizes[own] == x->shape.sizes[axis];
        if (!is_whole)
            return false;
    }
    return true;
}

tg_expr tg_uniform_value(tg_value x)
{
    x = tg_unviewed(x);
    return x->primitive == TG_SCALAR ? x->as.scalar : NULL;
}

tg_expr tg_shape_product(tg_shapes *s, const tg_shape *shape, int64_t first, int64_t end)
{
    tg_expr product = tg_expr_int(s, 1);
    for (int64_t axis = first; axis < end; axis++)
        product = tg_expr_mul(s, product, shape->sizes[axis]);
    return product;
}

tg_expr tg_shape_count(tg_shapes *s, const tg_shape *shape)
{
    return tg_shape_product(s, shape, 0, shape->rank);
}

bool tg_shape_is_static(const tg_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (!tg_expr_is_int(shape->sizes[axis]))
            return false;
    return true;
}

bool tg_shapes_match(tg_shapes *s, const tg_shape *a, const tg_shape *b)
{
    for (int axis = 0; axis < a->rank && a->rank == b->rank; axis++)
        if (!tg_proves_equal(s, a->sizes[axis], b->sizes[axis]))
            return false;
    return a->rank == b->rank;
}

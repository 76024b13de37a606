/* Branches and loops become jumps between steps. Their results have buffers of their own, which
 * each branch, or each round, copies to. */
#include "codegen/lower/lowering.h"

static tg_open_region *innermost(tg_lowering *l)
{
    return &l->regions.items[l->regions.count - 1];
}

void tg_find_partners(tg_lowering *l)
{
    l->partners = TG_NEW(l->arena, tg_value, l->graph->nodes.count);
    tg_values open = {0};
    TG_EACH(node, l->graph->nodes) {
        if ((*node)->primitive == TG_IF || (*node)->primitive == TG_LOOP)
            TG_PUSH(l->arena, open, *node);
        if ((*node)->primitive == TG_END && open.count) {
            l->partners[(*node)->id] = open.items[--open.count];
            l->partners[open.items[open.count]->id] = *node;
        }
    }
}

static tg_place **places_for(tg_lowering *l, const tg_values *results)
{
    tg_place **places = TG_NEW(l->arena, tg_place *, results->count);
    for (size_t i = 0; i < results->count; i++)
        places[i] = tg_place_for(l, results->items[i]);
    return places;
}

/* `condition` may be NULL. Where it lands is set when that is known. */
static tg_step *jump_unless(tg_lowering *l, const char *title, tg_expr condition)
{
    return tg_add_step(l, (tg_step){TG_JUMP_STEP, title, .as.jump.unless = condition});
}

static void land_here(const tg_lowering *l, tg_step *jump)
{
    jump->as.jump.lands_after = tg_last_step(l);
}

/* It has the shape of its source, since the sizes of the target may not be defined yet. */
static void yield(tg_lowering *l, const tg_place *target, const tg_place *source)
{
    const tg_place to = {target->buffer,
                         tg_layout_dense(l->s, &source->layout.shape, tg_row_major())};
    tg_add_copy(l, "yield", (tg_loop_operand){tg_duplicate(l->arena, &to, 1, sizeof to)},
                (tg_loop_operand){source})
        ->renews = target->buffer;
}

static void define_sizes(tg_lowering *l, tg_value node, const tg_values *results)
{
    tg_step step = {TG_DEFINE_STEP, "the sizes of the results", .as.place = NULL};
    for (size_t i = 0; i < results->count; i++)
        for (int axis = 0; axis < tg_rank(results->items[i]); axis++)
            if (results->items[i]->as.result.new_axes >> axis & 1)
                TG_PUSH(l->arena, step.as.definitions,
                        {results->items[i]->shape.sizes[axis]->symbol,
                         node->operands[i]->shape.sizes[axis]});
    if (step.as.definitions.count)
        tg_add_step(l, step);
}

/* All operands are read before any target is written, since a loop may swap what it carries. */
static void copy_operands(tg_lowering *l, tg_value node, tg_place **targets,
                          const tg_values *results)
{
    tg_place **sources = TG_NEW(l->arena, tg_place *, node->operand_count);
    const bool *is_update =
        l->is_update[(node->primitive == TG_ELSE ? node->as.partner : node)->id];
    tg_prepare_updates(l, node);
    for (size_t i = 0; i < node->operand_count; i++) {
        sources[i] = is_update && is_update[i] ? targets[i] : tg_place_of(l, node->operands[i]);
        for (size_t j = 0; j <= i && sources[i] != targets[i]; j++)
            if (sources[i]->buffer == targets[j]->buffer)
                sources[i] = tg_copy_in_order(l, sources[i], tg_row_major());
    }
    for (size_t i = 0; i < node->operand_count; i++)
        if (sources[i] != targets[i])
            yield(l, targets[i], sources[i]);
    define_sizes(l, node, results);
}

/* What follows may run without what the region has done. */
static void forget_region(tg_lowering *l)
{
    while (l->changed.count > innermost(l)->changed_count) {
        struct tg_change change = l->changed.items[--l->changed.count];
        l->places[change.id] = change.before;
    }
}

static tg_span nodes_after(tg_value mark, tg_value last)
{
    return (tg_span){(int64_t)mark->id + 1, (int64_t)last->id + 1};
}

void tg_lower_if(tg_lowering *l, tg_value node)
{
    tg_step *jump = jump_unless(l, "if", node->as.scalar);
    tg_value end = l->partners[node->id];
    TG_PUSH(l->arena, l->regions,
            {node, node->as.scalar, nodes_after(end->as.partner, end), .jump = jump,
             .changed_count = l->changed.count});
}

void tg_lower_else(tg_lowering *l, tg_value node)
{
    innermost(l)->results = places_for(l, &node->as.partner->results);
    copy_operands(l, node, innermost(l)->results, &node->as.partner->results);
    tg_step *to_the_end = jump_unless(l, "else", NULL);
    land_here(l, innermost(l)->jump);
    innermost(l)->jump = to_the_end;
    innermost(l)->condition = tg_expr_not(l->s, innermost(l)->condition);
    innermost(l)->other_side = nodes_after(innermost(l)->opening, node);
    forget_region(l);
}

void tg_lower_loop(tg_lowering *l, tg_value node)
{
    tg_place **carried = l->results[node->id] = places_for(l, &node->results);
    copy_operands(l, node, carried, &node->results);
    TG_PUSH(l->arena, l->regions,
            {.opening = node,
             .before = tg_last_step(l),
             .changed_count = l->changed.count,
             .results = carried});
}

void tg_lower_while(tg_lowering *l, tg_value node)
{
    innermost(l)->jump = jump_unless(l, "while", node->as.scalar);
}

void tg_lower_end(tg_lowering *l, tg_value node)
{
    tg_value loop = innermost(l)->condition ? NULL : innermost(l)->opening;
    copy_operands(l, node, innermost(l)->results, loop ? &loop->results : &node->results);
    if (loop)
        jump_unless(l, "the next round", NULL)->as.jump.lands_after = innermost(l)->before;
    land_here(l, innermost(l)->jump);
    forget_region(l);
    l->results[node->id] = l->regions.items[--l->regions.count].results;
}

/* Branches and loops become jumps between steps. Their results have buffers of their own, which
 * each branch, or each round, copies to. */
#include "codegen/lower/lowering.h"

static tg_open_region *innermost(tg_lowering *l)
{
    return &l->regions.items[l->regions.count - 1];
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

/* All operands are read before any target is written, since a loop may swap what it carries. */
static void copy_operands(tg_lowering *l, tg_value node, tg_place **targets)
{
    tg_place **sources = TG_NEW(l->arena, tg_place *, node->operand_count);
    for (size_t i = 0; i < node->operand_count; i++) {
        sources[i] = tg_place_of(l, node->operands[i]);
        for (size_t j = 0; j <= i && sources[i] != targets[i]; j++)
            if (sources[i]->buffer == targets[j]->buffer)
                sources[i] = tg_copy_in_order(l, sources[i], tg_row_major());
    }
    for (size_t i = 0; i < node->operand_count; i++) {
        if (sources[i] == targets[i])
            continue;
        tg_step *step =
            tg_add_copy(l, "yield", (tg_loop_operand){targets[i]}, (tg_loop_operand){sources[i]});
        if (node->primitive == TG_END && node->as.partner) /* the first branch has not run */
            step->renews = targets[i]->buffer;
    }
}

static void leave_branch(tg_lowering *l, tg_value node, tg_value end)
{
    for (size_t i = 0; i < end->results.count; i++) {
        tg_value result = end->results.items[i];
        for (int axis = 0; axis < tg_rank(result); axis++)
            if (result->as.result.new_axes >> axis & 1)
                tg_add_step(l, (tg_step){TG_DEFINE_STEP, "a size of a result",
                                         .as = {.symbol = result->shape.sizes[axis]->symbol,
                                                .value = node->operands[i]->shape.sizes[axis]}});
    }
    copy_operands(l, node, innermost(l)->results);
}

/* What follows may run without what the region has done. */
static void forget_region(tg_lowering *l)
{
    while (l->changed.count > innermost(l)->changed_count) {
        struct tg_change change = l->changed.items[--l->changed.count];
        l->places[change.id] = change.before;
    }
}

void tg_lower_if(tg_lowering *l, tg_value node)
{
    tg_step *jump = jump_unless(l, "if", node->as.scalar);
    TG_PUSH(l->arena, l->regions, {.jump = jump, .changed_count = l->changed.count});
}

void tg_lower_else(tg_lowering *l, tg_value node)
{
    innermost(l)->results = places_for(l, &node->as.partner->results);
    leave_branch(l, node, node->as.partner);
    tg_step *to_the_end = jump_unless(l, "else", NULL);
    land_here(l, innermost(l)->jump);
    innermost(l)->jump = to_the_end;
    forget_region(l);
}

void tg_lower_loop(tg_lowering *l, tg_value node)
{
    tg_place **carried = l->results[node->id] = places_for(l, &node->results);
    copy_operands(l, node, carried);
    TG_PUSH(l->arena, l->regions,
            {.before = tg_last_step(l), .changed_count = l->changed.count, .results = carried});
}

void tg_lower_while(tg_lowering *l, tg_value node)
{
    innermost(l)->jump = jump_unless(l, "while", node->as.scalar);
}

void tg_lower_end(tg_lowering *l, tg_value node)
{
    if (node->as.partner) {
        leave_branch(l, node, node);
    } else {
        copy_operands(l, node, innermost(l)->results);
        jump_unless(l, "the next round", NULL)->as.jump.lands_after = innermost(l)->before;
    }
    land_here(l, innermost(l)->jump);
    forget_region(l);
    l->results[node->id] = l->regions.items[--l->regions.count].results;
}

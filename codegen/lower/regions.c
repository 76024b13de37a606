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
        places[i] =
            tg_place_new(l, results->items[i]->dtype, &results->items[i]->shape, tg_row_major());
    return places;
}

/* `condition` may be NULL. The target is added by `land`. */
static void jump_unless(tg_lowering *l, const char *what, tg_expr condition)
{
    tg_begin_step(l, what);
    if (condition)
        tg_text_printf(&l->current->code, "    if (!(%s))\n    ", tg_size_c(l, condition));
}

static void land(tg_function_body *jump, size_t step)
{
    tg_text_printf(&jump->code, "    run->next = %zu;\n", step);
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
    for (size_t i = 0; i < node->operand_count; i++)
        if (sources[i] != targets[i])
            tg_write_copy(l, "yield", (tg_loop_operand){targets[i]}, (tg_loop_operand){sources[i]});
}

static void leave_branch(tg_lowering *l, tg_value node, tg_value end)
{
    tg_place **targets = innermost(l)->results;
    bool has_step = false;
    for (size_t i = 0; i < end->results.count; i++) {
        tg_value result = end->results.items[i];
        targets[i]->buffer->needs_room = targets[i]->buffer->grows;
        for (int axis = 0; axis < tg_rank(result); axis++) {
            if (!(result->as.result.new_axes >> axis & 1))
                continue;
            if (!has_step)
                tg_begin_step(l, "the sizes of the results");
            has_step = true;
            tg_line(l, "run->dim[%zu] = %s;", result->shape.sizes[axis]->symbol->index,
                    tg_size_c(l, node->operands[i]->shape.sizes[axis]));
        }
    }
    copy_operands(l, node, targets);
}

/* What follows may run without what the region has done. */
static void forget_region(tg_lowering *l)
{
    while (l->changed.count > innermost(l)->changed_count) {
        struct tg_change change = l->changed.items[--l->changed.count];
        l->places[change.id] = change.before;
    }
    l->checked_terms = (tg_map){.arena = l->arena};
}

static void open_region(tg_lowering *l, tg_place **results)
{
    TG_PUSH(l->arena, l->regions, {l->steps.count, l->current, l->changed.count, results});
}

static void lower_else(tg_lowering *l, tg_value node)
{
    innermost(l)->results = places_for(l, &node->as.partner->results);
    leave_branch(l, node, node->as.partner);
    jump_unless(l, "else", NULL);
    land(innermost(l)->jump, l->steps.count);
    innermost(l)->jump = l->current;
    forget_region(l);
}

/* Each buffer from before the loop that it uses lives to its last step. */
static void repeat(tg_lowering *l, size_t first_step)
{
    jump_unless(l, "the next round", NULL);
    land(l->current, first_step);
    for (size_t step = first_step; step < l->steps.count - 1; step++)
        TG_EACH(use, l->steps.items[step]->uses)
            if (use->buffer->home == TG_IN_SLOT && use->buffer->first_step <= first_step)
                tg_use_buffer(l, (tg_use){use->buffer});
}

static void lower_end(tg_lowering *l, tg_value node)
{
    if (node->as.partner) {
        leave_branch(l, node, node);
    } else {
        copy_operands(l, node, innermost(l)->results);
        repeat(l, innermost(l)->first_step);
    }
    land(innermost(l)->jump, l->steps.count);
    forget_region(l);
    l->results[node->id] = l->regions.items[--l->regions.count].results;
}

void tg_lower_mark(tg_lowering *l, tg_value node)
{
    switch (node->primitive) {
    case TG_IF:
        jump_unless(l, "if", node->as.scalar);
        open_region(l, NULL);
        break;
    case TG_ELSE:
        lower_else(l, node);
        break;
    case TG_LOOP:
        copy_operands(l, node, l->results[node->id] = places_for(l, &node->results));
        open_region(l, l->results[node->id]);
        break;
    case TG_WHILE:
        jump_unless(l, "while", node->as.scalar);
        innermost(l)->jump = l->current;
        break;
    default:
        lower_end(l, node);
    }
}

/* Lowers the nodes in order, then the outputs, and last of all the writes to inputs and state that
 * no paste has made: by then nothing can refuse the call. */
#include "codegen/lower/chains.h"
#include "codegen/lower/lowering.h"
#include "export/graph/movement.h"
#include "symshape/prover.h"

static tg_place *lower_iota(tg_lowering *l, tg_value node)
{
    tg_place *y = tg_place_new(l, node->dtype, &node->shape, tg_row_major());
    tg_begin_step(l, "iota");
    tg_line(l, "for (int64_t i = 0; i < %s; i++)", tg_scalar_c(l, TG_INT64, node->shape.sizes[0]));
    tg_line(l, "    %s[i] = i;", tg_address_c(l, y));
    return y;
}

static tg_place *lower_random(tg_lowering *l, tg_value node)
{
    tg_place *y = tg_place_new(l, node->dtype, &node->shape, tg_row_major());
    tg_begin_step(l, "random");
    tg_line(l, "run->kernels->random(run, %s, %s);", tg_address_c(l, y),
            tg_size_c(l, y->buffer->count));
    return y;
}

static void lower_item(tg_lowering *l, tg_value node)
{
    const tg_place *x = tg_place_of(l, node->operands[0]);
    tg_expr value = node->as.scalar;
    tg_begin_step(l, tg_format(l->arena, "item -> %s", value->symbol->name));
    tg_line(l, "run->%s[%zu] = (%s)[0]%s;", tg_expr_is_real(value) ? "real" : "dim",
            value->symbol->index, tg_address_c(l, x), x->buffer->dtype == TG_BOOL ? " != 0" : "");
}

static tg_place *lower_cat(tg_lowering *l, tg_value node)
{
    tg_place **parts = TG_NEW(l->arena, tg_place *, node->operand_count);
    for (size_t i = 0; i < node->operand_count; i++)
        parts[i] = tg_place_of(l, node->operands[i]);
    tg_place *y =
        tg_place_new(l, node->dtype, &node->shape, tg_order_like(parts, node->operand_count));
    tg_view view = tg_view_whole(l->b, node);
    int64_t axis = node->as.index;
    for (size_t i = 0; i < node->operand_count; i++) {
        view.shape = node->operands[i]->shape;
        tg_write_copy(l, "cat", (tg_loop_operand){tg_place_viewed(l, y, &view)},
                      (tg_loop_operand){parts[i]});
        view.start[axis] = tg_expr_extend_sum(l->s, view.start[axis], view.shape.sizes[axis]);
    }
    return y;
}

static tg_place *lower_gather(tg_lowering *l, tg_value node)
{
    tg_loop_operand source = {tg_place_of(l, node->operands[0])};
    source.index = tg_place_of(l, node->operands[1]);
    tg_place *y = tg_place_new(l, node->dtype, &node->shape, tg_row_major());
    tg_write_copy(l, "gather", (tg_loop_operand){y}, source);
    return y;
}

/* NULL for a node that gets its place when it is used, or never has one. */
static tg_place *lower_node(tg_lowering *l, tg_value node)
{
    switch (node->primitive) {
    case TG_INPUT:
    case TG_STATE:
    case TG_CONSTANT:
    case TG_SCALAR:
    case TG_VIEW:
    case TG_RESHAPE:
    case TG_RESULT:
        return NULL;
    case TG_REQUIRE:
        tg_lower_requirement(l, node);
        return NULL;
    case TG_ITEM:
        lower_item(l, node);
        return NULL;
    case TG_INVOKE:
        tg_lower_invocation(l, node);
        return NULL;
    case TG_CHECK:
        tg_lower_check(l, node);
        return NULL;
    case TG_POINTWISE:
        return l->loop_leaders[node->id] == node ? tg_lower_pointwise(l, node) : NULL;
    case TG_IOTA:
        return lower_iota(l, node);
    case TG_RANDOM:
        return lower_random(l, node);
    case TG_CAT:
        return lower_cat(l, node);
    case TG_GATHER:
        return lower_gather(l, node);
    case TG_PASTE:
        return tg_lower_paste(l, node);
    default:
        return tg_lower_call(l, node);
    }
}

/* A buffer that holds just the output, in its order, moves there and saves the copy. */
static void lower_output(tg_lowering *l, size_t index)
{
    tg_value x = l->graph->outputs.items[index].value;
    tg_place *place = tg_place_of(l, x);
    if (place->buffer->home != TG_IN_SLOT || !tg_expr_is(place->layout.offset, 0) ||
        !tg_layout_is_dense(l->s, &place->layout, tg_row_major()) ||
        !tg_proves_equal(l->s, place->buffer->count, tg_shape_count(l->s, &x->shape)))
        place = tg_copy_in_order(l, place, tg_row_major());
    place->buffer->home = TG_IN_OUTPUT;
    place->buffer->index = (int64_t)index;
    TG_PUSH(l->arena, l->outputs, place->buffer);
}

static void lower_updates(tg_lowering *l)
{
    typedef struct {
        const char *name;
        const tg_place *to, *from;
    } update;
    TG_LIST(update) updates = {0};
    const tg_terminals *lists[] = {&l->graph->inputs, &l->graph->states};
    for (size_t i = 0; i < TG_COUNT(lists); i++) {
        TG_EACH(terminal, *lists[i]) {
            const tg_place *from = tg_place_of(l, terminal->update);
            const tg_place *to = from ? tg_place_of(l, terminal->value) : NULL;
            if (!from || (tg_share_buffer(to, from) && tg_expr_is(from->layout.offset, 0) &&
                          tg_layout_is_dense(l->s, &from->layout, tg_row_major())))
                continue;
            /* One update must not read what another has overwritten. */
            if (from->buffer->home == TG_IN_INPUT || from->buffer->home == TG_IN_STATE)
                from = tg_copy_in_order(l, from, tg_row_major());
            TG_PUSH(l->arena, updates, {terminal->name, to, from});
        }
    }
    l->first_final_step = l->steps.count;
    TG_EACH(u, updates)
        tg_write_copy(l, tg_format(l->arena, "write to %s", u->name), (tg_loop_operand){u->to},
                      (tg_loop_operand){u->from});
}

void tg_lower(tg_lowering *l)
{
    l->places = TG_NEW(l->arena, tg_place *, l->graph->nodes.count);
    l->results = TG_NEW(l->arena, tg_place **, l->graph->nodes.count);
    l->is_inner_stage = tg_find_inner_stages(l->graph);
    tg_group_pointwise(l);
    tg_find_last_readers(l);
    tg_moment start = tg_now(l->s);
    TG_EACH(node, l->graph->nodes) {
        l->b->origin = (*node)->origin;
        if (tg_marks_region(*node))
            tg_lower_mark(l, *node);
        else
            l->places[(*node)->id] = lower_node(l, *node);
        tg_graph_pass(l->graph, *node);
    }
    l->b->origin = NULL;
    for (size_t i = 0; i < l->graph->outputs.count; i++)
        lower_output(l, i);
    lower_updates(l);
    tg_lower_undos(l);
    tg_forget_since(l->s, start);
}

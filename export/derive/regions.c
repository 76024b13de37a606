/* Derives branches and loops. A number passes through them as a tensor without axes. */
#include "export/derive/derive.h"
#include "symshape/prover.h"

typedef struct tg_block_of_statements {
    size_t hidden_count; /* at its start */
    tg_values first;     /* what its first branch yields, or what its loop starts with */
    tg_values yielded;
} block;

static tg_values listed_values(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    tg_values values = {0};
    TG_EACH(phrase, statement->value.items)
        TG_PUSH(b->arena, values, tg_operand_of(b, d, phrase));
    return values;
}

static tg_expr condition_of(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    tg_expr truth = tg_item(b, tg_operand_of(b, d, &statement->value))->as.scalar;
    return tg_expr_and(b->s, truth, tg_fixed(b, 1));
}

/* `condition` may be NULL. */
static tg_value mark(tg_builder *b, tg_primitive primitive, tg_values values, tg_expr condition)
{
    tg_values tensors = {0};
    TG_EACH(value, values)
        TG_PUSH(b->arena, tensors, tg_cast(b, *value, (*value)->dtype));
    tg_value node = tg_effect_new(b, primitive, tensors.items, tensors.count);
    node->as.scalar = condition;
    tg_graph_pass(b->graph, node);
    return node;
}

static void open_block(tg_builder *b, tg_derivation *d, tg_values first)
{
    if (d->blocks.count == TG_MAX_REGION_DEPTH)
        tg_reject(b, TG_OUT_OF_MEMORY, "branches and loops nest deeper than %d, which is the limit",
                  TG_MAX_REGION_DEPTH);
    TG_PUSH(b->arena, d->blocks,
            tg_duplicate(b->arena, &(block){d->hidden.count, first}, 1, sizeof(block)));
}

/* The innermost block, which must have been opened by `opening`, and be past its middle or not. */
static block *current(tg_builder *b, const tg_derivation *d, tg_primitive opening,
                      bool is_past_middle)
{
    const tg_region *region =
        d->blocks.count ? &b->graph->regions.items[d->blocks.count - 1] : NULL;
    if (!region || region->opening->primitive != opening ||
        is_past_middle != (region->middle != NULL))
        tg_reject(b, TG_MALFORMED, "this line is out of place: the order is %s",
                  opening == TG_IF ? "if, else, end if" : "loop, while, end loop");
    return d->blocks.items[d->blocks.count - 1];
}

static void forget_names(tg_builder *b, tg_derivation *d, const block *own)
{
    while (d->hidden.count > own->hidden_count) {
        const struct tg_hidden *hidden = &d->hidden.items[--d->hidden.count];
        tg_map_put(&d->names, hidden->name, hidden->named);
    }
    d->recorded = (tg_map){.arena = b->arena};
}

static void define_results(tg_builder *b, tg_derivation *d, const tg_statement *statement,
                           tg_value node, const block *own)
{
    tg_expect_results(b, statement, node->results.count);
    for (size_t i = 0; i < statement->results.count; i++) {
        tg_value result = node->results.items[i];
        tg_define_result(b, d, &statement->results.items[i],
                         own->first.items[i]->is_weak ? tg_item(b, result) : result, NULL);
    }
}

static void expect_alike(tg_builder *b, const block *own)
{
    if (own->yielded.count != own->first.count)
        tg_reject(b, TG_MALFORMED, "expected `yield` with %zu value%s before this",
                  own->first.count, own->first.count == 1 ? "" : "s");
    for (size_t i = 0; i < own->first.count; i++) {
        tg_value x = own->first.items[i], y = own->yielded.items[i];
        if (x->dtype != y->dtype || tg_rank(x) != tg_rank(y))
            tg_reject(b, TG_MALFORMED,
                      "value %zu is first %s and then %s: they must have one dtype and rank", i + 1,
                      tg_type_text(b->arena, x), tg_type_text(b->arena, y));
    }
}

static void begin_else(tg_builder *b, tg_derivation *d)
{
    block *own = current(b, d, TG_IF, false);
    mark(b, TG_ELSE, own->first = own->yielded, NULL);
    own->yielded = (tg_values){0};
    forget_names(b, d, own);
}

static bool is_symbol_from(tg_expr e, void *first)
{
    return e->symbol && e->symbol->index >= *(size_t *)first;
}

static bool is_older(tg_expr e, size_t symbol_count)
{
    return !tg_expr_any(e, is_symbol_from, &symbol_count);
}

/* A size that the branches may disagree on becomes a new symbol. */
static void end_if(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    const block *own = current(b, d, TG_IF, true);
    tg_region region = b->graph->regions.items[--d->blocks.count];
    expect_alike(b, own);
    tg_value end = region.middle->as.partner = mark(b, TG_END, own->yielded, NULL);
    end->as.partner = region.middle;
    for (size_t i = 0; i < end->operand_count; i++) {
        tg_shape shape = own->first.items[i]->shape;
        for (int axis = 0; axis < shape.rank; axis++)
            if (!is_older(shape.sizes[axis], region.symbol_count) ||
                !tg_proves_equal(b->s, shape.sizes[axis], end->operands[i]->shape.sizes[axis]))
                shape.sizes[axis] = NULL;
        tg_result_new(b, end, end->operands[i]->dtype, shape);
    }
    forget_names(b, d, own);
    define_results(b, d, statement, end, own);
}

static void carry(tg_builder *b, tg_value node, const block *own)
{
    TG_EACH(value, own->first)
        tg_result_new(b, node, (*value)->dtype, (*value)->shape);
}

static void begin_loop(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    open_block(b, d, listed_values(b, d, statement));
    const block *own = d->blocks.items[d->blocks.count - 1];
    tg_value loop = mark(b, TG_LOOP, own->first, NULL);
    carry(b, loop, own);
    define_results(b, d, statement, loop, own);
}

static void end_loop(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    const block *own = current(b, d, TG_LOOP, true);
    expect_alike(b, own);
    for (size_t i = 0; i < own->first.count; i++)
        for (int axis = 0; axis < tg_rank(own->first.items[i]); axis++)
            tg_require_equal(b, own->yielded.items[i]->shape.sizes[axis],
                             own->first.items[i]->shape.sizes[axis],
                             "to keep a shape from one round of a loop to the next");
    tg_value end = mark(b, TG_END, own->yielded, NULL);
    carry(b, end, own);
    d->blocks.count--;
    forget_names(b, d, own);
    define_results(b, d, statement, end, own);
}

void tg_derive_region(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    switch (statement->kind) {
    case TG_BEGIN_IF:
        mark(b, TG_IF, (tg_values){0}, condition_of(b, d, statement));
        open_block(b, d, (tg_values){0});
        break;
    case TG_BEGIN_ELSE:
        begin_else(b, d);
        break;
    case TG_BEGIN_LOOP:
        begin_loop(b, d, statement);
        break;
    case TG_GO_ON_WHILE:
        current(b, d, TG_LOOP, false);
        mark(b, TG_WHILE, (tg_values){0}, condition_of(b, d, statement));
        break;
    case TG_YIELD:
        tg_expect(b, d->blocks.count && !d->blocks.items[d->blocks.count - 1]->yielded.count,
                  "one `yield` in a branch or a loop");
        d->blocks.items[d->blocks.count - 1]->yielded = listed_values(b, d, statement);
        break;
    default:
        (statement->kind == TG_END_IF ? end_if : end_loop)(b, d, statement);
    }
}

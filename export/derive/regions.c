/* Derives branches and loops. A number passes through them as a tensor without axes, and so does
 * each tensor from outside that they write to, after their own results. */
#include "export/derive/derive.h"
#include "symshape/evaluate.h"
#include "symshape/prover.h"
#include "symshape/witness.h"

typedef struct tg_block_of_statements {
    tg_primitive opening;
    const tg_origin *origin;
    bool is_past_middle;
    tg_truth settled;    /* if not open, a branch has no region, and one side is passed over */
    size_t hidden_count; /* at its start */
    tg_values first;     /* what its first side yields, or what its loop starts with */
    tg_values yielded;
    const int64_t *hints; /* outside it */
    bool had_moved_hints;
    size_t branch; /* in the graph's list */
} block;

static tg_region *innermost(const tg_builder *b)
{
    return &b->graph->regions.items[b->graph->regions.count - 1];
}

static tg_values listed_values(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    tg_values values = {0};
    TG_EACH(phrase, statement->value.items)
        TG_PUSH(b->arena, values, tg_operand_of(b, d, phrase));
    return values;
}

tg_expr tg_condition_of(tg_builder *b, tg_derivation *d, const tg_phrase *phrase)
{
    return tg_expr_and(b->s, tg_item(b, tg_operand_of(b, d, phrase))->as.scalar, tg_fixed(b, 1));
}

static tg_values as_tensors(tg_builder *b, tg_values values)
{
    tg_values tensors = {0};
    TG_EACH(value, values)
        TG_PUSH(b->arena, tensors, tg_cast(b, *value, (*value)->dtype));
    return tensors;
}

/* `condition` may be NULL. */
static tg_value mark(tg_builder *b, tg_primitive primitive, tg_values tensors, tg_expr condition)
{
    tg_value node = tg_effect_new(b, primitive, tensors.items, tensors.count);
    node->as.scalar = condition;
    tg_graph_pass(b->graph, node);
    if (primitive == TG_IF || primitive == TG_LOOP)
        innermost(b)->changes = TG_NEW(b->arena, tg_changes, 1);
    return node;
}

static block *open_block(tg_builder *b, tg_derivation *d, tg_primitive opening)
{
    if (d->blocks.count == TG_MAX_REGION_DEPTH)
        tg_reject(b, TG_OUT_OF_MEMORY, "branches and loops nest deeper than %d, which is the limit",
                  TG_MAX_REGION_DEPTH);
    const block own = {opening, b->origin, .hidden_count = d->hidden.count, .hints = tg_hints(b->s),
                       .had_moved_hints = b->s->has_moved_hints};
    TG_PUSH(b->arena, d->blocks, tg_duplicate(b->arena, &own, 1, sizeof own));
    return d->blocks.items[d->blocks.count - 1];
}

/* The innermost block, which must have been opened by `opening`, and be past its middle or not. */
static block *current(tg_builder *b, const tg_derivation *d, tg_primitive opening,
                      bool is_past_middle)
{
    block *own = d->blocks.count ? d->blocks.items[d->blocks.count - 1] : NULL;
    if (!own || own->opening != opening || own->is_past_middle != is_past_middle)
        tg_reject(b, TG_MALFORMED, "this line is out of place: the order is %s",
                  opening == TG_IF ? "if, else, end if" : "loop, while, end loop");
    return own;
}

static void forget_names(tg_builder *b, tg_derivation *d, const block *own)
{
    while (d->hidden.count > own->hidden_count) {
        const struct tg_hidden *hidden = &d->hidden.items[--d->hidden.count];
        tg_map_put(&d->names, hidden->name, hidden->named);
    }
    d->recorded = (tg_map){.arena = b->arena};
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

/* ---- Branches ---- */

static void restore_hints(tg_builder *b, const block *own)
{
    tg_set_hints(b->s, own->hints, innermost(b)->symbol_count);
    b->s->has_moved_hints = own->had_moved_hints;
}

/* Ops go by the hints where they must choose, so a side is derived at sizes that take it. */
static void move_hints(tg_builder *b, const block *own)
{
    const tg_branching *branch = &b->graph->branches.items[own->branch];
    const int64_t *witness = branch->witnesses[own->is_past_middle];
    b->s->has_moved_hints |= branch->condition->is_from_data;
    if (!witness)
        return;
    b->s->has_moved_hints |= tg_hint(branch->condition) == own->is_past_middle;
    tg_set_hints(b->s, witness, innermost(b)->symbol_count);
}

static void begin_if(tg_builder *b, tg_derivation *d, tg_expr condition, tg_truth settled)
{
    block *own = open_block(b, d, TG_IF);
    if ((own->settled = settled) != TG_OPEN) {
        d->passed_over_depth = settled == TG_REFUTED;
        return;
    }
    tg_branching branch = {condition, b->origin};
    if (!condition->is_from_data && !tg_expr_is_int(condition)) {
        branch.witnesses[0] = tg_find_witness(b->s, condition);
        branch.witnesses[1] = tg_find_witness(b->s, tg_expr_not(b->s, condition));
    }
    own->branch = b->graph->branches.count;
    TG_PUSH(b->arena, b->graph->branches, branch);
    mark(b, TG_IF, (tg_values){0}, condition);
    move_hints(b, own);
}

static void begin_else(tg_builder *b, tg_derivation *d)
{
    block *own = current(b, d, TG_IF, false);
    own->is_past_middle = true;
    own->first = own->yielded;
    own->yielded = (tg_values){0};
    forget_names(b, d, own);
    if (own->settled != TG_OPEN) {
        d->passed_over_depth = own->settled == TG_PROVED;
        return;
    }
    tg_changes_undo(innermost(b)->changes, 0);
    restore_hints(b, own);
    mark(b, TG_ELSE, as_tensors(b, own->first), NULL);
    move_hints(b, own);
}

static bool is_symbol_from(tg_expr e, void *first)
{
    return e->symbol && e->symbol->index >= *(size_t *)first;
}

static bool is_equal_where(tg_shapes *s, tg_expr condition, tg_expr a, tg_expr b)
{
    const tg_moment before = tg_now(s);
    tg_learn(s, condition);
    const bool is_equal = tg_proves_equal(s, a, b);
    tg_forget_since(s, before);
    return is_equal;
}

static tg_range bounds_where(tg_shapes *s, tg_expr condition, tg_expr e)
{
    const tg_moment before = tg_now(s);
    tg_learn(s, condition);
    const tg_range bounds = tg_bounds(s, e);
    tg_forget_since(s, before);
    return bounds;
}

/* An integer that is `yes` after the first side and `no` after the second, as a formula of what
 * there was before the branch. NULL if there is none. */
static tg_expr joined(tg_builder *b, const tg_region *region, tg_expr yes, tg_expr no, int64_t min)
{
    tg_shapes *s = b->s;
    tg_expr taken = region->opening->as.scalar, not_taken = tg_expr_not(s, taken);
    size_t count = region->symbol_count;
    const bool is_yes_older = !tg_expr_any(yes, is_symbol_from, &count),
               is_no_older = !tg_expr_any(no, is_symbol_from, &count);
    if (!is_yes_older || !is_no_older)
        return NULL;
    if (yes == no || is_equal_where(s, not_taken, yes, no))
        return yes;
    if (is_equal_where(s, taken, yes, no))
        return no;
    if (taken->is_from_data || yes->is_from_data || no->is_from_data)
        return NULL;
    const tg_range first = bounds_where(s, taken, yes), second = bounds_where(s, not_taken, no);
    tg_expr either = tg_expr_grouped(s, tg_expr_select(s, taken, yes, no));
    const int64_t low = first.min < second.min ? first.min : second.min,
                  high = first.max > second.max ? first.max : second.max;
    tg_learn_range(s, either, (tg_range){low > min ? low : min, high});
    return either;
}

static void add_operand(tg_builder *b, tg_value node, tg_value operand)
{
    tg_values operands = {node->operands, node->operand_count, node->operand_count};
    TG_PUSH(b->arena, operands, operand);
    node->operands = operands.items;
    node->operand_count = operands.count;
}

static void end_settled_if(tg_builder *b, tg_derivation *d, const tg_statement *statement,
                           const block *own)
{
    const tg_values *taken = own->settled == TG_PROVED ? &own->first : &own->yielded;
    tg_expect_results(b, statement, taken->count);
    for (size_t i = 0; i < statement->results.count; i++)
        tg_define_result(b, d, &statement->results.items[i], taken->items[i], NULL);
}

static bool is_integer(tg_value x)
{
    return x->is_weak && x->dtype == TG_INT64 && !x->wrapped;
}

static void end_open_if(tg_builder *b, tg_derivation *d, const tg_statement *statement,
                        const block *own)
{
    const tg_region region = *innermost(b);
    expect_alike(b, own);
    tg_expect_results(b, statement, own->first.count);
    tg_changes_undo(region.changes, 1);
    restore_hints(b, own);
    tg_values seconds = as_tensors(b, own->yielded);
    TG_EACH(write, region.changes->writes) {
        add_operand(b, region.middle, write->after[0]);
        TG_PUSH(b->arena, seconds, write->after[1]);
    }
    tg_value end = region.middle->as.partner = mark(b, TG_END, seconds, NULL);
    end->as.partner = region.middle;
    for (size_t i = 0; i < end->operand_count; i++) {
        tg_shape shape = region.middle->operands[i]->shape;
        for (int axis = 0; axis < shape.rank; axis++)
            shape.sizes[axis] =
                joined(b, &region, shape.sizes[axis], end->operands[i]->shape.sizes[axis], 0);
        if (i >= own->first.count)
            shape = region.changes->writes.items[i - own->first.count].before->shape;
        tg_result_new(b, end, end->operands[i]->dtype, shape);
    }
    for (size_t i = 0; i < region.changes->writes.count; i++)
        tg_storage_write(b, region.changes->writes.items[i].storage,
                         end->results.items[own->first.count + i]);
    for (size_t i = 0; i < statement->results.count; i++) {
        tg_value yes = own->first.items[i], no = own->yielded.items[i],
                 result = end->results.items[i];
        tg_expr number = is_integer(yes) && is_integer(no)
                             ? joined(b, &region, yes->as.scalar, no->as.scalar, -TG_UNBOUNDED)
                             : NULL;
        tg_define_result(b, d, &statement->results.items[i],
                         number         ? tg_weak(b, number)
                         : yes->is_weak ? tg_item(b, result)
                                        : result,
                         NULL);
    }
}

static void end_if(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    const block *own = current(b, d, TG_IF, true);
    forget_names(b, d, own);
    d->blocks.count--;
    (own->settled == TG_OPEN ? end_open_if : end_settled_if)(b, d, statement, own);
}

/* ---- Loops ---- */

static void define_carried(tg_builder *b, tg_derivation *d, const tg_statement *statement,
                           tg_value node, const block *own)
{
    tg_expect_results(b, statement, own->first.count);
    for (size_t i = 0; i < own->first.count; i++) {
        tg_value result = node->results.items[i];
        tg_define_result(b, d, &statement->results.items[i],
                         own->first.items[i]->is_weak ? tg_item(b, result) : result, NULL);
    }
}

static void begin_loop(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    const tg_values first = listed_values(b, d, statement);
    tg_values tensors = as_tensors(b, first);
    tg_changes changes = {.is_complete = !d->is_trial};
    TG_EACH(name, statement->written.items) {
        const tg_tensor *tensor = tg_tensor_named(d, name);
        tg_expect(b, tensor, "tensors after `writes`");
        TG_PUSH(b->arena, changes.writes, {tensor->storage, tensor->storage->current});
        TG_PUSH(b->arena, tensors, tensor->storage->current);
    }
    block *own = open_block(b, d, TG_LOOP);
    own->first = first;
    tg_value loop = mark(b, TG_LOOP, tensors, NULL);
    *innermost(b)->changes = changes;
    for (size_t i = 0; i < tensors.count; i++) {
        tg_shape shape = tensors.items[i]->shape;
        for (int axis = 0; i < first.count && i < statement->results.count && axis < shape.rank;
             axis++)
            if (tg_is_left_open(&statement->results.items[i], axis))
                shape.sizes[axis] = NULL;
        tg_value carried = tg_result_new(b, loop, tensors.items[i]->dtype, shape);
        for (int axis = 0; axis < shape.rank; axis++)
            if (!shape.sizes[axis] && tg_expr_is(tg_size(b, tensors.items[i], axis), 1))
                carried->shape.sizes[axis]->symbol->began_as_one = true;
        if (i >= first.count)
            changes.writes.items[i - first.count].storage->current = carried;
    }
    define_carried(b, d, statement, loop, own);
}

static void end_loop(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    const block *own = current(b, d, TG_LOOP, true);
    const tg_region region = *innermost(b);
    const tg_values carried = region.opening->results;
    expect_alike(b, own);
    for (size_t i = 0; i < own->first.count; i++)
        for (int axis = 0; axis < tg_rank(carried.items[i]); axis++)
            if (!(carried.items[i]->as.result.new_axes >> axis & 1))
                tg_require_equal(b, own->yielded.items[i]->shape.sizes[axis],
                                 carried.items[i]->shape.sizes[axis],
                                 "to keep a shape from one round of a loop to the next");
    tg_changes_undo(region.changes, 0);
    restore_hints(b, own);
    tg_values next = as_tensors(b, own->yielded);
    TG_EACH(write, region.changes->writes)
        TG_PUSH(b->arena, next, write->after[0]);
    tg_value end = mark(b, TG_END, next, NULL);
    TG_EACH(value, carried)
        tg_result_new(b, end, (*value)->dtype, (*value)->shape);
    forget_names(b, d, own);
    d->blocks.count--;
    for (size_t i = 0; i < region.changes->writes.count; i++)
        tg_storage_write(b, region.changes->writes.items[i].storage,
                         end->results.items[own->first.count + i]);
    define_carried(b, d, statement, end, own);
}

void tg_derive_region(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    switch (statement->kind) {
    case TG_BEGIN_IF: {
        tg_expr condition = tg_condition_of(b, d, &statement->value);
        begin_if(b, d, condition, tg_decide(b->s, condition));
        break;
    }
    case TG_BEGIN_ELSE:
        begin_else(b, d);
        break;
    case TG_BEGIN_LOOP:
        begin_loop(b, d, statement);
        break;
    case TG_GO_ON_WHILE:
        current(b, d, TG_LOOP, false)->is_past_middle = true;
        mark(b, TG_WHILE, (tg_values){0}, tg_condition_of(b, d, &statement->value));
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

bool tg_passes_over(tg_derivation *d, tg_statement_kind kind)
{
    if (!d->passed_over_depth)
        return false;
    d->passed_over_depth += kind == TG_BEGIN_IF;
    d->passed_over_depth -=
        kind == TG_END_IF || (kind == TG_BEGIN_ELSE && d->passed_over_depth == 1);
    return d->passed_over_depth;
}

void tg_expect_no_open_block(tg_builder *b, const tg_derivation *d)
{
    if (!d->blocks.count)
        return;
    b->origin = d->blocks.items[d->blocks.count - 1]->origin;
    tg_reject(b, TG_MALFORMED, "this has no end");
}

void tg_begin_trial(tg_builder *b, tg_derivation *d)
{
    d->is_trial = true;
    begin_if(b, d, tg_fixed(b, 1), TG_OPEN);
}

void tg_abandon_blocks(tg_builder *b, tg_derivation *d, size_t kept_count)
{
    for (d->passed_over_depth = 0; d->blocks.count > kept_count; d->blocks.count--) {
        const block *own = d->blocks.items[d->blocks.count - 1];
        forget_names(b, d, own);
        if (own->settled != TG_OPEN)
            continue;
        tg_changes_undo(innermost(b)->changes, 0);
        restore_hints(b, own);
        b->s->guards.count = innermost(b)->start.guards;
        tg_forget_since(b->s, innermost(b)->start);
        /* Each proof and each branch takes time for every symbol. */
        d->named_symbols = b->s->symbols.count = innermost(b)->symbol_count;
        b->graph->regions.count--;
    }
}

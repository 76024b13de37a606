#include "export/derive/derive.h"

#include <inttypes.h>
#include <string.h>

#include "export/graph/invariants.h"
#include "symshape/evaluate.h"
#include "symshape/prover.h"

tg_derivation *tg_derivation_new(tg_arena *arena, const tg_trace *trace,
                                 const tg_dynamics *dynamics)
{
    tg_derivation *d = TG_NEW(arena, tg_derivation, 1);
    *d = (tg_derivation){trace, dynamics, false, tg_graph_new(arena, tg_shapes_new(arena)),
                         tg_registry_new(arena)};
    d->dims.arena = d->symbol_names.arena = d->names.arena = d->recorded.arena = arena;
    d->default_real = tg_dtype_is_float(trace->default_real) ? trace->default_real : TG_FLOAT32;
    return d;
}

static bool is_integer_input(const tg_trace *trace, const char *dim)
{
    TG_EACH(statement, trace->statements)
        if (statement->kind == TG_DECLARE_INPUT && statement->value.text &&
            strcmp(statement->value.text, dim) == 0)
            return true;
    return false;
}

static void declare_dim(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    const char *name = statement->results.items[0].name;
    bool is_size = !is_integer_input(d->trace, name);
    tg_expr dim = tg_map_get(&d->dims, name);
    dim = dim ? dim : tg_new_dim(b, d, name, statement->traced, !is_size);
    tg_define(b, d, statement->results.items[0].name, (tg_named){.number = tg_weak(b, dim)});
    /* The tracer takes sizes to be at least 2, and records nothing of `if n == 1`. In a trace that
     * is trusted at 0 and 1, tg_cross_check still guards each shape that leaned on that. */
    tg_range range = d->doubts_tracer ? TG_NO_BOUNDS : statement->range;
    const bool is_assumed = is_size && d->trace->traced_by && range.min == 2;
    if (is_assumed && !d->trace->is_trusted)
        TG_PUSH(b->arena, b->graph->assumed_sizes, dim);
    if (is_size && range.min <= (d->trace->traced_by && d->trace->is_trusted ? 2 : 0))
        range.min = tg_bounds(b->s, dim).min < 0 ? 0 : -TG_UNBOUNDED;
    if ((is_size && statement->traced < 0) || !tg_assume_range(b->s, dim, range, b->origin))
        tg_reject(b, TG_MALFORMED, "%s was traced at %" PRId64 ", outside its range", name,
                  statement->traced);
}

/* Where a SPEC gives the axis a size of its own, the trace's form for it becomes a guard. */
static tg_expr size_of_axis(tg_builder *b, tg_derivation *d, const char *input, int axis,
                            tg_expr form)
{
    tg_expect(b, axis == TG_NO_AXIS || tg_hint(form) >= 0, "a size that is not negative");
    TG_EACH(declared, d->declared) {
        if (declared->input != input || declared->axis != axis)
            continue;
        declared->size = declared->size ? declared->size : form;
        if (!declared->is_thawed && !d->doubts_tracer)
            tg_require_equal(b, declared->size, form, "to fit the shapes that it was traced with");
        return declared->size;
    }
    return form;
}

static void declare_input(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    tg_graph *graph = b->graph;
    const tg_variable *variable = statement->results.items;
    size_t index = graph->inputs.count;
    tg_expr integer = variable->is_tensor ? NULL : tg_formula_integer(b, d, &statement->value);
    if (integer) {
        integer = size_of_axis(b, d, statement->label, TG_NO_AXIS, integer);
        TG_PUSH(b->arena, graph->bindings, {index, TG_NO_AXIS, integer});
    }
    tg_shape shape = {0};
    TG_EACH(size, variable->sizes.items) {
        int axis = (int)shape.rank;
        tg_shape_push(b, &shape,
                      size_of_axis(b, d, statement->label, axis, tg_formula_integer(b, d, size)));
        TG_PUSH(b->arena, graph->bindings, {index, axis, shape.sizes[axis]});
    }
    tg_value value =
        tg_node_new(b, TG_INPUT, integer ? TG_INT64 : variable->dtype, &shape, NULL, 0);
    value->as.index = (int64_t)index;
    TG_PUSH(b->arena, graph->inputs, {statement->label, value});
    TG_PUSH(b->arena, d->inputs, tg_tensor_new(b, value));
    tg_define(b, d, variable->name,
              integer ? (tg_named){.number = tg_weak(b, integer)}
                      : (tg_named){d->inputs.items[index]});
}

static void assign(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    tg_tensor *tensor = tg_tensor_named(d, &statement->value);
    tg_define(b, d, statement->results.items[0].name,
              (tg_named){tensor, tensor ? NULL : tg_operand_of(b, d, &statement->value)});
}

static void assume(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    if (d->doubts_tracer && !statement->origin)
        return;
    tg_note tensor;
    tg_expr condition = tg_formula_value(b, d, &statement->value, &tensor);
    if (!condition || condition->is_from_data)
        TG_PUSH(b->arena, d->data_branches,
                condition ? (tg_note){statement->value.text, .origin = b->origin} : tensor);
    else if (!tg_impose(b, (tg_guard){TG_GUARD_RECORDED, condition, statement->label,
                                      .origin = b->origin, .site = TG_HERE}))
        tg_reject(b, TG_MALFORMED, "the guard `%s` is false at the traced sizes",
                  statement->value.text);
}

static void assert_that(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    const char *message = statement->label ? statement->label : statement->value.text;
    tg_value x = tg_operand_of(b, d, &statement->value);
    if (x->is_weak)
        tg_require(b, x->as.scalar, tg_format(b->arena, "to pass a check (%s)", message));
    else
        tg_insist(b, x, tg_format(b->arena, "a check failed: %s", message));
}

static void add_output(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    tg_value x = tg_operand_of(b, d, &statement->value);
    TG_PUSH(b->arena, d->literals, {statement->label, x, b->origin});
    TG_PUSH(b->arena, b->graph->outputs, {statement->label, tg_cast(b, x, x->dtype)});
}

typedef void runner(tg_builder *, tg_derivation *, const tg_statement *);

static runner *runner_for(tg_statement_kind kind)
{
    switch (kind) {
    case TG_DECLARE_DIM:
        return declare_dim;
    case TG_DECLARE_INPUT:
        return declare_input;
    case TG_DECLARE_WEIGHT:
    case TG_DECLARE_STATE:
        return tg_declare_weight;
    case TG_KEEP:
        return tg_keep_state;
    case TG_ASSIGN:
        return assign;
    case TG_CALL:
        return tg_derive_call;
    case TG_ASSUME:
        return assume;
    case TG_ASSERT:
        return assert_that;
    case TG_RETURN:
        return add_output;
    case TG_BEGIN_IF:
    case TG_BEGIN_ELSE:
    case TG_BEGIN_LOOP:
    case TG_GO_ON_WHILE:
    case TG_YIELD:
    case TG_END_IF:
    case TG_END_LOOP:
    case TG_STATEMENT_KIND_COUNT:
        break;
    }
    return tg_derive_region;
}

void tg_derive_statement(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    const tg_statement_kind kind = statement->kind;
    if (tg_passes_over(d, kind))
        return;
    b->origin = statement->origin;
    if (d->blocks.count && !d->is_trial &&
        (kind == TG_DECLARE_DIM || kind == TG_DECLARE_INPUT || kind == TG_DECLARE_WEIGHT ||
         kind == TG_DECLARE_STATE || kind == TG_KEEP || kind == TG_RETURN))
        tg_reject(b, TG_MALFORMED, "this line must stand outside branches and loops");
    runner_for(kind)(b, d, statement);
    for (; d->named_symbols < b->s->symbols.count; d->named_symbols++)
        tg_name_symbol(b, d, b->s->symbols.items[d->named_symbols]->expr,
                       tg_format(b->arena, "size%zu", d->named_symbols));
    b->origin = NULL;
}

static void list_writes(tg_graph *graph, const tg_derivation *d)
{
    for (size_t i = 0; i < d->inputs.count; i++)
        if (d->inputs.items[i]->storage->is_written)
            graph->inputs.items[i].update = d->inputs.items[i]->storage->current;
    tg_list_states(graph, d);
}

static void derive(tg_builder *b, void *derivation)
{
    tg_derivation *d = derivation;
    tg_expect_known_ops(b, d);
    tg_moment start = tg_now(b->s);
    tg_declare_axes(b, d);
    TG_EACH(statement, d->trace->statements)
        tg_derive_statement(b, d, statement);
    tg_expect_no_open_block(b, d);
    tg_forget_since(b->s, start);
    tg_define_symbols(b);
    list_writes(b->graph, d);
    b->graph->entry = d->trace->entry;
    b->graph->signature = d->trace->signature ? d->trace->signature : "null";
    b->graph->verification = d->trace->verification ? d->trace->verification : "null";
    TG_EACH(warning, d->trace->warnings)
        TG_PUSH(b->arena, b->graph->warnings, *warning);
    b->graph->producer = d->trace->traced_by ? d->trace->traced_by : "a .tg file";
    tg_graph_prune(b->graph);
    tg_verify_graph(b, "deriving");
}

bool tg_derive(tg_derivation *d, tg_error *error)
{
    return tg_build(d->graph, derive, d, error);
}

#include "export/derive.h"

#include <inttypes.h>
#include <string.h>

#include "symshape/evaluate.h"
#include "symshape/parse.h"
#include "symshape/prover.h"

tg_derivation *tg_derivation_new(tg_arena *arena, const tg_trace *trace,
                                 const tg_dynamics *dynamics, bool is_strict)
{
    tg_derivation *d = TG_NEW(arena, tg_derivation, 1);
    *d = (tg_derivation){trace,
                         dynamics,
                         is_strict,
                         false,
                         tg_graph_new(arena, tg_shapes_new(arena)),
                         tg_registry_new(arena)};
    d->dims.arena = d->symbol_names.arena = d->names.arena = d->recorded.arena = arena;
    return d;
}

static void define(tg_builder *b, tg_derivation *d, const tg_variable *variable, tg_named named)
{
    if (variable->name && tg_map_get(&d->names, variable->name))
        d->recorded = (tg_map){.arena = b->arena}; /* the same text may now be another size */
    if (variable->name)
        tg_map_put(&d->names, variable->name, tg_duplicate(b->arena, &named, 1, sizeof named));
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
    define(b, d, statement->results.items, (tg_named){.number = tg_weak(b, dim)});
    /* The tracer takes sizes to be at least 2, yet PyTorch runs the program at 0 and 1. So do we,
     * as far as the graph allows: cross_check guards whatever leaned on the assumption. */
    tg_range range = d->doubts_tracer ? TG_NO_BOUNDS : statement->range;
    if (is_size && range.min <= (d->trace->traced_by && !d->is_strict ? 2 : 0))
        range.min = tg_bounds(b->s, dim).min < 0 ? 0 : -TG_UNBOUNDED;
    if ((is_size && statement->traced < 0) || !tg_assume_range(b->s, dim, range, b->origin))
        tg_reject(b, TG_MALFORMED, "%s was traced at %" PRId64 ", outside its range", name,
                  statement->traced);
}

static tg_expr integer_of(tg_builder *b, tg_derivation *d, const tg_phrase *formula)
{
    tg_expr e = tg_formula_value(b, d, formula, NULL);
    tg_expect(b, !tg_expr_is_real(e), "an integer");
    return e;
}

/* Where a SPEC gives the axis a size of its own, the trace's form for it becomes a guard. */
static tg_expr size_of_axis(tg_builder *b, tg_derivation *d, const char *input, int axis,
                            tg_expr form)
{
    tg_expect(b, tg_hint(form) >= 0, "a size that is not negative");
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
    tg_expr integer = variable->is_tensor ? NULL : integer_of(b, d, &statement->value);
    if (integer)
        TG_PUSH(b->arena, graph->bindings, {index, TG_NO_AXIS, integer});
    tg_shape shape = {0};
    TG_EACH(size, variable->sizes.items) {
        int axis = (int)shape.rank;
        tg_shape_push(b, &shape,
                      size_of_axis(b, d, statement->label, axis, integer_of(b, d, size)));
        TG_PUSH(b->arena, graph->bindings, {index, axis, shape.sizes[axis]});
    }
    tg_value value =
        tg_node_new(b, TG_INPUT, integer ? TG_INT64 : variable->dtype, &shape, NULL, 0);
    value->as.index = (int64_t)index;
    TG_PUSH(b->arena, graph->inputs, {statement->label, value});
    TG_PUSH(b->arena, d->inputs, tg_tensor_new(b, value));
    define(b, d, variable,
           integer ? (tg_named){.number = tg_weak(b, integer)}
                   : (tg_named){d->inputs.items[index]});
}

/* `size` with the thawed dimensions at their traced values, which is all that the trace knows. */
static tg_expr as_traced(tg_builder *b, const tg_derivation *d, tg_expr size)
{
    tg_expr *values = NULL;
    TG_EACH(axis, d->declared) {
        int64_t factor, offset;
        const tg_symbol *symbol =
            axis->is_thawed ? tg_expr_as_linear(axis->size, &factor, &offset) : NULL;
        if (symbol) {
            values = values ? values : TG_NEW(b->arena, tg_expr, b->s->symbols.count);
            values[symbol->index] = tg_fixed(b, symbol->hint);
        }
    }
    return values ? tg_expr_substitute(b->s, size, values) : size;
}

static tg_shape recorded_shape(tg_builder *b, tg_derivation *d, const tg_variable *variable)
{
    tg_shape shape = {0};
    TG_EACH(size, variable->sizes.items) {
        if (size->kind != TG_FORMULA || !tg_map_get(&d->recorded, size->text))
            tg_map_put(&d->recorded, size->text, (void *)integer_of(b, d, size));
        tg_shape_push(b, &shape, tg_map_get(&d->recorded, size->text));
    }
    return shape;
}

/* A tracer froze the recorded sizes into later statements, which are only good where those are
 * right. */
static tg_value cross_check(tg_builder *b, tg_derivation *d, tg_value x,
                            const tg_variable *variable)
{
    if (!variable->is_tensor || x->primitive == TG_MISSING || d->doubts_tracer)
        return x;
    tg_shape recorded = recorded_shape(b, d, variable);
    bool agrees = variable->dtype == x->dtype && recorded.rank == x->shape.rank;
    tg_view view = tg_view_whole(b, x);
    for (int axis = 0; axis < recorded.rank && agrees; axis++) {
        tg_expr own = x->shape.sizes[axis], other = recorded.sizes[axis];
        if (tg_proves_equal(b->s, own, other) || !(agrees = tg_hint(own) == tg_hint(other)))
            continue;
        tg_expr known = d->trace->traced_by ? as_traced(b, d, own) : own;
        tg_require_equal(b, known, known == own ? other : as_traced(b, d, other),
                         "to give the shape that it was traced with");
        view.shape.sizes[axis] = known == own ? other : own; /* the recorded form is the simpler */
    }
    if (!agrees)
        tg_reject(b, TG_MALFORMED, "its result is %s, but %s records %s%s",
                  tg_type_text(b->arena, x), d->trace->name, tg_dtypes[variable->dtype].name,
                  tg_shape_text(b->arena, &recorded));
    return tg_view_of(b, x, &view);
}

static void declare_weight(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    const tg_array *array = &statement->array;
    tg_dtype dtype;
    if (!tg_dtype_of_code(array->code, array->bits, &dtype))
        tg_reject(b, TG_UNSUPPORTED, "the dtype of %s is not supported: store it as float32",
                  array->name);
    tg_shape shape = {0};
    for (int axis = 0; axis < array->rank; axis++)
        tg_shape_push(b, &shape, tg_fixed(b, array->shape[axis]));
    tg_tensor *tensor = tg_tensor_new(b, tg_constant(b, dtype, &shape, array->data));
    cross_check(b, d, tensor->value, statement->results.items);
    TG_PUSH(b->arena, d->weights, {array->name, tensor->storage});
    define(b, d, statement->results.items, (tg_named){tensor});
}

static tg_tensor *tensor_named(const tg_derivation *d, const tg_phrase *phrase)
{
    const tg_named *named =
        phrase && phrase->kind == TG_FORMULA ? tg_map_get(&d->names, phrase->text) : NULL;
    return named ? named->tensor : NULL;
}

static tg_value value_of(tg_builder *b, tg_derivation *d, const tg_phrase *phrase)
{
    tg_value value = tg_phrase_value(b, d, phrase).value;
    tg_expect(b, value != NULL, "a tensor or a number");
    return value;
}

static void assign(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    tg_tensor *tensor = tensor_named(d, &statement->value);
    define(b, d, statement->results.items,
           (tg_named){tensor, tensor ? NULL : value_of(b, d, &statement->value)});
}

static bool is_size_function(const char *name)
{
    return !tg_starts_with(name, "aten.") && tg_expr_has_function(name);
}

/* Such as max(a, b), where the arguments are numbers. NULL if it is an op. */
static tg_value call_on_numbers(tg_builder *b, const char *function, const tg_arg *args,
                                size_t count)
{
    tg_expr *numbers = TG_NEW(b->arena, tg_expr, count);
    if (!is_size_function(function))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        if (!args[i].value || !args[i].value->is_weak)
            return NULL;
        numbers[i] = args[i].value->as.scalar;
    }
    tg_expr e = tg_expr_apply(b->s, function, numbers, count);
    if (!e)
        tg_reject(b, TG_UNSUPPORTED, "it is not supported on these numbers");
    tg_require_divisors(b, e);
    return strcmp(function, "bool") == 0 ? tg_truth_value(b, e) : tg_weak(b, e);
}

static bool is_shape_argument(const tg_call *call, const tg_arg *arg)
{
    return !call->makes_tensor &&
           (tg_starts_with(arg->name, "size") || strcmp(arg->name, "shape") == 0 ||
            strcmp(arg->name, "repeats") == 0);
}

static void note_literals(tg_builder *b, tg_derivation *d, const tg_call *call)
{
    TG_EACH(arg, call->args) {
        bool is_order =
            strcmp(arg->name, "ord") == 0 || strcmp(arg->name, "p") == 0; /* of a norm */
        if (arg->is_operand && arg->is_given && !is_order)
            TG_PUSH(b->arena, d->literals, {arg->name, arg->value, b->origin});
        for (size_t i = 0; i < arg->count && call->makes_tensor; i++)
            TG_PUSH(b->arena, d->literals, {arg->name, arg->items[i].value, b->origin});
        if (is_shape_argument(call, arg) && call->args.items[0].value && call->results.count == 1)
            TG_PUSH(b->arena, d->shapings,
                    {arg, call->args.items[0].value, call->results.items[0], b->origin});
    }
}

static tg_named named_result(tg_builder *b, tg_derivation *d, const tg_statement *statement,
                             const tg_call *call, size_t index)
{
    const tg_variable *variable = &statement->results.items[index];
    tg_value result = call->results.items[index];
    if (result->is_weak && !variable->is_tensor)
        return (tg_named){.number = result};
    result = cross_check(b, d, tg_cast(b, result, result->dtype), variable);
    TG_PUSH(b->arena, d->results, {variable->name, result, b->origin});
    const tg_tensor *self = tensor_named(d, statement->value.items.items);
    bool aliases =
        self && (call->aliasing == TG_MAY_ALIAS ? statement->shares : call->aliasing != TG_COPIES);
    return (tg_named){aliases ? tg_tensor_viewing(b, self, result) : tg_tensor_new(b, result)};
}

static const char *shapes_in(tg_arena *arena, const tg_arg *arg)
{
    if (arg->value)
        return arg->value->is_weak ? "" : tg_shape_text(arena, &arg->value->shape);
    tg_text text = {.arena = arena};
    for (size_t i = 0; i < arg->count; i++) {
        const char *shapes = shapes_in(arena, &arg->items[i]);
        tg_text_printf(&text, "%s%s", *shapes && text.length ? ", " : "", shapes);
    }
    return tg_text_string(&text);
}

static void call_op(tg_builder *b, tg_derivation *d, const tg_statement *statement, tg_arg args)
{
    tg_origin *origin = TG_NEW(b->arena, tg_origin, 1);
    *origin = b->origin ? *b->origin : (tg_origin){.module = ""};
    origin->op = tg_registry_choose(b, d->registry, statement->label, args.items, args.count);
    origin->operands = shapes_in(b->arena, &args);
    b->origin = origin;
    tg_call call = tg_call_op(b, d->registry, origin->op, args.items, args.count);
    note_literals(b, d, &call);
    if (call.aliasing == TG_WRITES) {
        tg_tensor *self = tensor_named(d, statement->value.items.items);
        tg_expect(b, self && call.results.count == 1, "a tensor to write to");
        tg_tensor_write(b, self, call.results.items[0]);
        call.results.items[0] = tg_tensor_read(b, self);
    }
    if (statement->results.count && statement->results.count != call.results.count)
        tg_reject(b, TG_MALFORMED, "it has %zu result%s, not %zu", call.results.count,
                  call.results.count == 1 ? "" : "s", statement->results.count);
    for (size_t i = 0; i < statement->results.count; i++)
        if (statement->results.items[i].name)
            define(b, d, &statement->results.items[i], named_result(b, d, statement, &call, i));
}

static void call(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    tg_arg args = tg_phrase_value(b, d, &statement->value);
    tg_value number = statement->results.count == 1
                          ? call_on_numbers(b, statement->label, args.items, args.count)
                          : NULL;
    if (number)
        define(b, d, statement->results.items, (tg_named){.number = number});
    else
        call_op(b, d, statement, args);
}

static void assume(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    if (d->doubts_tracer)
        return;
    tg_note tensor;
    tg_expr condition = tg_formula_value(b, d, &statement->value, &tensor);
    if (!condition)
        TG_PUSH(b->arena, d->data_branches, tensor);
    else if (!tg_assume(b->s, (tg_guard){TG_GUARD_RECORDED, condition, .origin = b->origin,
                                         .site = TG_HERE}))
        tg_reject(b, TG_MALFORMED, "the guard `%s` is false at the traced sizes",
                  statement->value.text);
}

static void assert_that(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    const char *message = statement->label ? statement->label : statement->value.text;
    tg_value x = value_of(b, d, &statement->value);
    if (x->is_weak)
        tg_require(b, x->as.scalar, tg_format(b->arena, "to pass a check (%s)", message));
    else
        tg_check(b, tg_cast(b, x, TG_BOOL), tg_fixed(b, 1), tg_fixed(b, 1), NULL,
                 tg_format(b->arena, "a check failed: %s", message));
}

static void add_output(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    tg_value x = value_of(b, d, &statement->value);
    TG_PUSH(b->arena, d->literals, {statement->label, x, b->origin});
    TG_PUSH(b->arena, b->graph->outputs, {statement->label, tg_cast(b, x, x->dtype)});
}

void tg_derive_statement(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    static void (*const runners[])(tg_builder *, tg_derivation *, const tg_statement *) = {
        [TG_DECLARE_DIM] = declare_dim,
        [TG_DECLARE_INPUT] = declare_input,
        [TG_DECLARE_WEIGHT] = declare_weight,
        [TG_ASSIGN] = assign,
        [TG_CALL] = call,
        [TG_ASSUME] = assume,
        [TG_ASSERT] = assert_that,
        [TG_RETURN] = add_output,
    };
    b->origin = statement->origin;
    runners[statement->kind](b, d, statement);
    b->origin = NULL;
}

/* Building folds nothing, so no node has yet relied on a weight's being constant. */
static void list_writes(tg_graph *graph, const tg_derivation *d)
{
    for (size_t i = 0; i < d->inputs.count; i++)
        if (d->inputs.items[i]->storage->is_written)
            graph->inputs.items[i].update = d->inputs.items[i]->storage->current;
    TG_EACH(weight, d->weights) {
        const tg_storage *storage = weight->storage;
        if (!storage->is_written)
            continue;
        tg_terminal state = {weight->name, storage->first, storage->current,
                             .initial = storage->first->as.data};
        state.value->primitive = TG_STATE;
        state.value->as.index = (int64_t)graph->states.count;
        TG_PUSH(graph->arena, graph->states, state);
    }
}

static void derive(tg_builder *b, void *derivation)
{
    tg_derivation *d = derivation;
    tg_origins unsupported = {0};
    TG_EACH(statement, d->trace->statements)
        if (statement->kind == TG_CALL && !tg_registry_knows(d->registry, statement->label) &&
            !is_size_function(statement->label))
            TG_PUSH(b->arena, unsupported, statement->origin);
    tg_reject_unsupported(b, d->trace->name, unsupported);
    tg_declare_axes(b, d);
    TG_EACH(statement, d->trace->statements)
        tg_derive_statement(b, d, statement);
    tg_define_symbols(b);
    list_writes(b->graph, d);
    b->graph->signature = d->trace->signature ? d->trace->signature : "null";
    b->graph->producer = d->trace->traced_by ? d->trace->traced_by : "a .tg file";
    tg_graph_prune(b->graph);
}

bool tg_derive(tg_derivation *d, tg_error *error)
{
    return tg_build(d->graph, derive, d, error);
}

#include "export/derive/derive.h"

#include <inttypes.h>
#include <string.h>

#include "export/derive/custom.h"
#include "symshape/evaluate.h"
#include "symshape/parse.h"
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

const tg_named *tg_define(tg_builder *b, tg_derivation *d, const char *name, tg_named named)
{
    tg_named *own = tg_duplicate(b->arena, &named, 1, sizeof named);
    if (!name)
        return own;
    tg_named *before = tg_map_get(&d->names, name);
    if (before)
        d->recorded = (tg_map){.arena = b->arena}; /* the same text may now be another size */
    if (d->blocks.count)
        TG_PUSH(b->arena, d->hidden, {name, before});
    if (named.number)
        tg_name_symbol(b, d, named.number->as.scalar, name);
    tg_map_put(&d->names, name, own);
    return own;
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
    tg_expr integer = variable->is_tensor ? NULL : tg_formula_integer(b, d, &statement->value);
    if (integer)
        TG_PUSH(b->arena, graph->bindings, {index, TG_NO_AXIS, integer});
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

/* As in PyTorch, any byte but 0 is true. The kernels take only 1 for that. */
static const void *with_truths_as_one(tg_arena *arena, const tg_array *array)
{
    uint8_t *bytes = array->data;
    const size_t count = bytes ? tg_array_bytes(array) : 0;
    for (size_t i = 0; i < count; i++) {
        if (bytes[i] <= 1)
            continue;
        bytes = bytes == array->data ? tg_duplicate(arena, bytes, count, 1) : bytes;
        bytes[i] = 1;
    }
    return bytes;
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
    const void *data = dtype == TG_BOOL ? with_truths_as_one(b->arena, array) : array->data;
    tg_tensor *tensor = tg_tensor_new(b, tg_constant(b, dtype, &shape, data));
    tg_cross_check(b, d, tensor->value, statement->results.items);
    TG_PUSH(b->arena, d->weights, {array->name, tensor->storage});
    tg_define(b, d, statement->results.items[0].name, (tg_named){tensor});
}

tg_tensor *tg_tensor_named(const tg_derivation *d, const tg_phrase *phrase)
{
    const tg_named *named =
        phrase && phrase->kind == TG_FORMULA ? tg_map_get(&d->names, phrase->text) : NULL;
    return named ? named->tensor : NULL;
}

tg_value tg_operand_of(tg_builder *b, tg_derivation *d, const tg_phrase *phrase)
{
    tg_value value = tg_phrase_value(b, d, phrase).value;
    tg_expect(b, value != NULL, "a tensor or a number");
    return value;
}

static void assign(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    tg_tensor *tensor = tg_tensor_named(d, &statement->value);
    tg_define(b, d, statement->results.items[0].name,
              (tg_named){tensor, tensor ? NULL : tg_operand_of(b, d, &statement->value)});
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
    tg_require_defined(b, e);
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

const tg_named *tg_define_result(tg_builder *b, tg_derivation *d, const tg_variable *variable,
                                 tg_value result, const tg_tensor *base)
{
    if (result->is_weak && !variable->is_tensor)
        return tg_define(b, d, variable->name, (tg_named){.number = result});
    result = tg_cross_check(b, d, tg_cast(b, result, result->dtype), variable);
    if (variable->name)
        TG_PUSH(b->arena, d->results, {variable->name, result, b->origin});
    return tg_define(
        b, d, variable->name,
        (tg_named){base ? tg_tensor_viewing(b, base, result) : tg_tensor_new(b, result)});
}

void tg_expect_results(tg_builder *b, const tg_statement *statement, size_t count)
{
    if (statement->results.count && statement->results.count != count)
        tg_reject(b, TG_MALFORMED, "it has %zu result%s, not %zu", count, count == 1 ? "" : "s",
                  statement->results.count);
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

static void begin_call(tg_builder *b, const char *op, const tg_arg *args)
{
    tg_origin *origin = TG_NEW(b->arena, tg_origin, 1);
    *origin = b->origin ? *b->origin : (tg_origin){.module = ""};
    origin->op = op;
    origin->operands = shapes_in(b->arena, args);
    b->origin = origin;
}

/* As in PyTorch, an `out` that is empty takes the result's shape. */
static void fit_out(tg_builder *b, tg_tensor *out, tg_value result)
{
    if (result->dtype != out->value->dtype)
        tg_reject(b, TG_UNSUPPORTED,
                  "an `out` of another dtype than the result's is not supported");
    if (tg_expr_is(tg_shape_count(b->s, &out->value->shape), 0) &&
        out->storage->depth == b->graph->regions.count)
        *out = *tg_tensor_new(b, result);
    if (result->shape.rank != out->value->shape.rank)
        tg_reject(b, TG_UNSUPPORTED, "an `out` of another rank than the result's is not supported");
    for (int axis = 0; axis < tg_rank(result); axis++)
        tg_require_equal(b, result->shape.sizes[axis], out->value->shape.sizes[axis],
                         "to write to `out`");
}

static bool decides_real_type(const tg_arg *arg)
{
    bool decides = arg->kind == TG_ARG_DTYPE ||
                   (arg->value && !arg->value->is_weak && tg_dtype_is_float(arg->value->dtype));
    for (size_t i = 0; i < arg->count && !decides; i++)
        decides = decides_real_type(&arg->items[i]);
    return decides;
}

/* An archive does not name the default dtype. It shows in a real result that no argument explains.
 */
static tg_dtype default_real_for(tg_derivation *d, const tg_statement *statement,
                                 const tg_arg *args)
{
    const tg_variable *result = statement->results.items;
    if (decides_real_type(args))
        return TG_FLOAT32;
    if (d->trace->traced_by && result && result->is_tensor && tg_dtype_is_float(result->dtype))
        d->default_real = result->dtype;
    return d->default_real;
}

static void call_op(tg_builder *b, tg_derivation *d, const tg_statement *statement, tg_arg args)
{
    const char *last = args.count ? args.items[args.count - 1].name : NULL;
    bool has_out = last && strcmp(last, "out") == 0;
    args.count -= has_out;
    tg_tensor *self = tg_tensor_named(d, has_out ? &statement->value.items.items[args.count]
                                                 : statement->value.items.items);
    begin_call(b, tg_registry_choose(b, d->registry, statement->label, args.items, args.count),
               &args);
    b->default_real = default_real_for(d, statement, &args);
    tg_call call = tg_call_op(b, d->registry, b->origin->op, args.items, args.count,
                              statement->results.items, statement->results.count);
    b->default_real = TG_FLOAT32;
    note_literals(b, d, &call);
    if (call.aliasing == TG_WRITES || has_out) {
        tg_expect(b, self && call.results.count == 1, "a tensor to write to");
        if (has_out)
            fit_out(b, self, call.results.items[0]);
        tg_tensor_write(b, self, call.results.items[0]);
        call.results.items[0] = tg_tensor_read(b, self);
    }
    bool aliases =
        has_out || (call.aliasing == TG_MAY_ALIAS ? statement->shares : call.aliasing != TG_COPIES);
    tg_expect_results(b, statement, call.results.count);
    for (size_t i = 0; i < statement->results.count; i++) {
        if (aliases && args.count &&
            i < args.items[0].count) /* each of a list has its own result */
            self = tg_tensor_named(d, &statement->value.items.items[0].items.items[i]);
        tg_define_result(b, d, &statement->results.items[i], call.results.items[i],
                         aliases ? self : NULL);
    }
}

static void call(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    tg_arg args = tg_phrase_value(b, d, &statement->value);
    tg_value number = statement->results.count == 1
                          ? call_on_numbers(b, statement->label, args.items, args.count)
                          : NULL;
    if (number) {
        tg_define(b, d, statement->results.items[0].name, (tg_named){.number = number});
    } else if (tg_is_custom(b->arena, &d->trace->customs, d->registry, statement->label)) {
        begin_call(b, statement->label, &args);
        tg_derive_custom(b, d, statement, args);
    } else {
        call_op(b, d, statement, args);
    }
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
    else if (!tg_impose(
                 b, (tg_guard){TG_GUARD_RECORDED, condition, .origin = b->origin, .site = TG_HERE}))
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
    if (d->blocks.count && (statement->kind <= TG_DECLARE_WEIGHT || statement->kind == TG_RETURN))
        tg_reject(b, TG_MALFORMED, "this line must stand outside branches and loops");
    (statement->kind >= TG_BEGIN_IF ? tg_derive_region : runners[statement->kind])(b, d, statement);
    for (; d->named_symbols < b->s->symbols.count; d->named_symbols++)
        tg_name_symbol(b, d, b->s->symbols.items[d->named_symbols]->expr,
                       tg_format(b->arena, "size%zu", d->named_symbols));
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
            !is_size_function(statement->label) &&
            !tg_is_custom(b->arena, &d->trace->customs, d->registry, statement->label))
            TG_PUSH(b->arena, unsupported, statement->origin);
    tg_reject_unsupported(b, d->trace->name, unsupported);
    tg_moment start = tg_now(b->s);
    tg_declare_axes(b, d);
    TG_EACH(statement, d->trace->statements)
        tg_derive_statement(b, d, statement);
    if (d->blocks.count) {
        b->origin = b->graph->regions.items[d->blocks.count - 1].opening->origin;
        tg_reject(b, TG_MALFORMED, "this has no end");
    }
    tg_forget_since(b->s, start);
    tg_define_symbols(b);
    list_writes(b->graph, d);
    b->graph->signature = d->trace->signature ? d->trace->signature : "null";
    b->graph->verification = d->trace->verification ? d->trace->verification : "null";
    TG_EACH(warning, d->trace->warnings)
        TG_PUSH(b->arena, b->graph->warnings, *warning);
    b->graph->producer = d->trace->traced_by ? d->trace->traced_by : "a .tg file";
    tg_graph_prune(b->graph);
}

bool tg_derive(tg_derivation *d, tg_error *error)
{
    return tg_build(d->graph, derive, d, error);
}

/* `tgexport serve`: derives a trace while Python's tracer makes it. It is no command for users.
 *
 * Each request is a line, and gets a line of JSON. A failure is {"status": N, "error": TEXT}. An
 * empty line gets nothing, and begins another trace.
 *
 *   specs              the SPECs of the command line, one by one
 *   declare STATEMENT  a dimension or an input, which `start` will derive
 *   start DTYPE        with that default dtype; gives the dimensions and the inputs' shapes
 *   knows OP           "op"; "view" if it may or may not be one; "custom" for one of --op-source;
 *                      or else "host" with --allow-fallback, and null without
 *   call STEM CALL     gives the results, which are named STEM, or STEM_0, STEM_1 and so on
 *   do STATEMENT       gives the results that it names
 *   ask CONDITION      whether it is settled, and else which answers the promised sizes can give
 *   bounds FORMULA     its hint, and its range
 *   try                opens a block
 *   undo COUNT         forgets the open blocks but the first COUNT, and all that was done in them
 *
 * A result is {"name", "dtype", "shape"} or {"name", "number"}. A number is an integer if it is
 * one. Otherwise it is a text: "i" or "r" for integer or real, the id of its expression and, for an
 * integer, its hint. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "aot/commands/command.h"
#include "export/derive/custom.h"
#include "export/import/text/text.h"
#include "support/json.h"
#include "symshape/evaluate.h"
#include "symshape/print.h"
#include "symshape/prover.h"
#include "symshape/witness.h"

typedef struct {
    tg_trace trace;
    tg_derivation *d;
    bool has_host; /* for unknown ops */
    const char *argument;
    json_t *answer;
} session;

static const tg_statement *read_statement(tg_builder *b, session *x, const char *text)
{
    static const tg_origin nowhere = {.module = ""};
    if (!tg_text_add(b->arena, &x->trace, tg_format(b->arena, "%s", text), &nowhere, NULL,
                     b->error))
        tg_abandon(b);
    return tg_duplicate(b->arena, &x->trace.statements.items[--x->trace.statements.count], 1,
                        sizeof(tg_statement));
}

static json_t *describe_number(tg_builder *b, tg_expr e)
{
    if (tg_expr_is_real(e))
        return json_sprintf("r%zu", e->id);
    const tg_range range = tg_bounds(b->s, e);
    return range.min == range.max ? json_integer(range.min)
                                  : json_sprintf("i%zu %" PRId64, e->id, tg_hint(e));
}

static json_t *describe(tg_builder *b, const session *x, const char *name)
{
    const tg_named *named = tg_map_get(&x->d->names, name);
    if (named->number)
        return json_pack("{ss so}", "name", name, "number",
                         describe_number(b, named->number->as.scalar));
    tg_value value = named->tensor->value;
    json_t *shape = json_array();
    for (int axis = 0; axis < tg_rank(value); axis++)
        json_array_append_new(shape, describe_number(b, value->shape.sizes[axis]));
    return json_pack("{ss ss so}", "name", name, "dtype", tg_dtypes[value->dtype].name, "shape",
                     shape);
}

static void list_specs(tg_builder *b, session *x)
{
    x->answer = json_array();
    TG_EACH(spec, x->trace.dynamics)
        json_array_append_new(x->answer, tg_json_string(b->arena, tg_dynamic_text(b->arena, spec)));
}

static void declare(tg_builder *b, session *x)
{
    const tg_statement *statement = read_statement(b, x, x->argument);
    TG_PUSH(b->arena, x->trace.statements, *statement);
}

/* No call outside a promised range is taken, so the model need not be traced for one. Gives what
 * follows the `=` of the dimension's statement. */
static const char *assume_promise(tg_builder *b, const tg_symbol *symbol)
{
    tg_range range = symbol->promised;
    range.min -= range.min == 2; /* which would be read as torch.export's own assumption */
    if (!tg_is_bounded(range) || tg_clamped(symbol->hint, range) != symbol->hint)
        return tg_format(b->arena, "%" PRId64, symbol->hint);
    tg_assume_range(b->s, symbol->expr, range, NULL);
    return tg_format(b->arena, "%" PRId64 " in %s", symbol->hint,
                     tg_range_spelled(b->arena, range));
}

static void start(tg_builder *b, session *x)
{
    tg_dtype_named(x->argument, &x->d->default_real);
    tg_declare_axes(b, x->d);
    TG_EACH(statement, x->trace.statements)
        tg_derive_statement(b, x->d, statement);
    x->trace.statements.count = 0;
    json_t *dims = json_object(), *forms = json_array();
    TG_EACH(symbol, b->s->symbols)
        json_object_set_new(dims, (*symbol)->name, json_string(assume_promise(b, *symbol)));
    TG_EACH(binding, b->graph->bindings)
        json_array_append_new(forms, json_string(tg_expr_text(b->arena, binding->expr)));
    x->answer = json_pack("{so so}", "dims", dims, "forms", forms);
}

static void knows(tg_builder *b, session *x)
{
    const tg_registry *registry = x->d->registry;
    if (tg_is_custom(b->arena, &(tg_customs){x->trace.customs.functions}, registry, x->argument))
        x->answer = json_string("custom");
    else if (tg_registry_knows(registry, x->argument))
        x->answer = json_string(tg_registry_aliasing(registry, x->argument) == TG_MAY_ALIAS ? "view"
                                                                                            : "op");
    else if (x->has_host)
        x->answer = json_string("host");
}

static void call(tg_builder *b, session *x)
{
    const size_t length = strcspn(x->argument, " ");
    const char *stem = tg_string(b->arena, x->argument, length);
    const tg_statement *statement = read_statement(b, x, x->argument + length);
    x->d->result_stem = stem;
    tg_derive_statement(b, x->d, statement);
    x->answer = json_array();
    for (size_t i = 0; i < x->d->result_count; i++)
        json_array_append_new(
            x->answer, describe(b, x, tg_result_name(b->arena, stem, i, x->d->result_count)));
}

static void run_statement(tg_builder *b, session *x)
{
    const tg_statement *statement = read_statement(b, x, x->argument);
    tg_derive_statement(b, x->d, statement);
    x->answer = json_array();
    TG_EACH(variable, statement->results)
        if (variable->name && !x->d->passed_over_depth)
            json_array_append_new(x->answer, describe(b, x, variable->name));
}

static void ask(tg_builder *b, session *x)
{
    tg_expr condition = tg_condition_of(b, x->d, &(tg_phrase){TG_FORMULA, x->argument});
    const tg_truth truth = tg_decide(b->s, condition);
    if (truth != TG_OPEN) {
        x->answer = json_boolean(truth == TG_PROVED);
        return;
    }
    const bool likely = tg_hint(condition) == 1;
    tg_expr other = likely ? tg_expr_not(b->s, condition) : condition;
    x->answer = json_pack("{sb sb sb}", "likely", likely, "is_on_data", condition->is_from_data,
                          "has_other", condition->is_from_data || tg_find_witness(b->s, other));
}

static void bounds(tg_builder *b, session *x)
{
    tg_expr e = tg_formula_value(b, x->d, &(tg_phrase){TG_FORMULA, x->argument}, NULL);
    const tg_range range = tg_expr_is_real(e) ? TG_NO_BOUNDS : tg_bounds(b->s, e);
    tg_number hint;
    tg_evaluate(e, NULL, &hint);
    x->answer = json_pack(
        "{so sI sI sb}", "hint",
        tg_expr_is_real(e) ? json_sprintf("%a", hint.real) : json_integer(hint.integer), "min",
        (json_int_t)range.min, "max", (json_int_t)range.max, "is_from_data", e->is_from_data);
}

static void open_trial(tg_builder *b, session *x)
{
    tg_begin_trial(b, x->d);
}

static void undo(tg_builder *b, session *x)
{
    tg_abandon_blocks(b, x->d, strtoul(x->argument, NULL, 10));
}

static void answer(tg_builder *b, void *context)
{
    static const struct {
        const char *word;
        void (*serve)(tg_builder *, session *);
    } requests[] = {{"call ", call},     {"do ", run_statement}, {"ask ", ask},
                    {"bounds ", bounds}, {"try", open_trial},    {"undo ", undo},
                    {"knows ", knows},   {"specs", list_specs},  {"declare ", declare},
                    {"start ", start}};
    session *x = context;
    x->d->result_stem = NULL;
    b->s->overflowed = false;
    b->graph->nodes.count = 0; /* only their shapes are wanted */
    for (size_t i = 0; i < TG_COUNT(requests); i++) {
        if (tg_starts_with(x->argument, requests[i].word)) {
            x->argument += strlen(requests[i].word);
            requests[i].serve(b, x);
            return;
        }
    }
    tg_reject(b, TG_BAD_ARGUMENT, "there is no such request");
}

static void respond(tg_arena *arena, session *x)
{
    tg_error error = {.message.arena = arena};
    x->answer = json_null();
    if (!tg_build(x->d->graph, answer, x, &error)) {
        json_decref(x->answer);
        x->answer = json_pack("{si so}", "status", error.status, "error",
                              tg_json_string(arena, tg_text_string(&error.message)));
    }
    json_dumpf(x->answer, stdout, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(x->answer);
    putchar('\n');
    fflush(stdout);
}

/* Up to an empty line, for which it gives true, or the end. */
static bool serve_one_trace(const tg_command *command, tg_arena *arena)
{
    session x = {{"the model", .dynamics = command->dynamics, .customs = command->customs},
                 .has_host = command->customs.allows_fallback};
    x.trace.customs.allows_fallback = true; /* it is the export that lists the ops which it lacks */
    x.d = tg_derivation_new(arena, &x.trace, &x.trace.dynamics);
    char *line = NULL;
    size_t room = 0;
    ssize_t length;
    while ((length = getline(&line, &room, stdin)) > 1) {
        x.argument = tg_string(arena, line, length - 1);
        respond(arena, &x);
    }
    free(line);
    return length == 1;
}

bool tg_command_serve(const tg_command *command)
{
    for (bool has_more = true; has_more;) {
        tg_arena arena = {0};
        has_more = serve_one_trace(command, &arena);
        tg_arena_free(&arena);
    }
    return true;
}

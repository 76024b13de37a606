/* Violations for people and for tools, and `explain`. */
#include <inttypes.h>
#include <string.h>

#include "export/graph/entries.h"
#include "export/verify/stacks.h"
#include "support/json.h"
#include "symshape/evaluate.h"
#include "symshape/print.h"
#include "symshape/prover.h"

static const char *headline(tg_arena *arena, const tg_violation *violation)
{
    const tg_declared *axis = violation->axis;
    if (!axis)
        return violation->finding;
    bool is_promise = tg_concern_of(violation->kind) == TG_ABOUT_PROMISE;
    return tg_format(arena, "%s was %s (%s), but %s", tg_axis_text(arena, axis->input, axis->axis),
                     is_promise ? "promised a range" : "declared dynamic",
                     tg_dynamic_text(arena, axis->spec), violation->finding);
}

/* The sizes, by axis, that the broken guard depends on. */
static json_t *counter_example(const tg_graph *graph, const tg_violation *violation)
{
    json_t *sizes = json_object();
    TG_EACH(binding, graph->bindings) {
        tg_number size;
        bool matters =
            binding->defines && (tg_mentions(violation->guard->condition, binding->defines) ||
                                 binding->defines == tg_symbol_of(violation->axis));
        if (matters && tg_evaluate(binding->expr, violation->example, &size))
            json_object_set_new(sizes, binding->defines->source, json_integer(size.integer));
    }
    return sizes;
}

static const char *advice(tg_arena *arena, const tg_violation *violation, bool is_from_python)
{
    const tg_declared *axis = violation->axis;
    if (!axis && is_from_python)
        return "choose with torch.where, keep both sides with torch.cond, or state the condition "
               "with torch._check";
    if (!axis)
        return "choose with where(), keep both sides with `if ... end if`, or make the condition a "
               "check";
    if (tg_concern_of(violation->kind) == TG_ABOUT_STATIC_TRACE)
        return tg_format(arena,
                         "trace again with the axis dynamic: torch.export.export(model, inputs, "
                         "dynamic_shapes={\"%s\": {%d: torch.export.Dim.DYNAMIC}}) "
                         "and an example of size 2 or more; or, if the model never reads that "
                         "size, pass --trust-trace",
                         axis->input, axis->axis);
    if (violation->kind == TG_UNPROVED)
        return "promise a smaller range, or leave out --strict to check it on each call";
    const tg_guard *guard = violation->cause ? violation->cause : violation->guard;
    if (guard && guard->kind == TG_GUARD_RANGE)
        return violation->origin ? "widen the range in that line"
               : is_from_python && guard->range.min == 2
                   ? "trace from Python, or again with a wider torch.export.Dim such as "
                     "Dim(min=1); "
                     "or, if the model has no branch for a size of 0 or 1, pass --trust-trace"
                   : "trace again with a wider torch.export.Dim, and with no branch on this size";
    if (guard && guard->kind == TG_GUARD_RECORDED && guard->reason)
        return "change that line, so that it serves other sizes too";
    if (guard && guard->kind == TG_GUARD_RECORDED && violation->kind == TG_FIXED &&
        violation->origin)
        return "let that line take any size: ==, len(), int(), range() and math.* each fix it";
    if (guard && guard->kind == TG_GUARD_RECORDED)
        return violation->origin ? "compute both sides of that branch in one way"
                                 : "take out the branch on this size, if the guard is the model's "
                                   "and not the tracer's own";
    if (violation->kind == TG_FIXED)
        return violation->origin
                   ? tg_format(arena, "take the size from %s in that line", axis->input)
                   : "trace it apart from the axis that it is tied to";
    if (violation->kind == TG_INDIVISIBLE)
        return "pad the axis to a multiple first";
    return violation->kind == TG_RELATED ? "keep the two sizes apart in the model"
                                         : "handle the other sizes in the model";
}

static const char *fix_of(const tg_verdict *verdict, const tg_violation *violation)
{
    tg_arena *arena = verdict->derivation->graph->arena;
    tg_text text = {.arena = arena};
    tg_text_printf(&text, "%s", advice(arena, violation, verdict->derivation->trace->traced_by));
    if (!verdict->has_remedy)
        return text.data;
    const bool is_entry = verdict->derivation->trace->entry;
    tg_text_printf(&text, is_entry ? ", or give that entry point" : ", or declare");
    TG_EACH(spec, verdict->remedy)
        tg_text_printf(&text, is_entry ? " dynamic \"%s\"" : " --dynamic %s",
                       tg_dynamic_text(arena, spec));
    bool is_one_static =
        verdict->remedy.count == 1 && verdict->remedy.items[0].demand == TG_STAYS_FIXED;
    tg_text_printf(&text, "%s", is_one_static && violation->kind == TG_FIXED ? " (or =auto)" : "");
    return text.data;
}

static void print_violation(tg_text *out, const tg_verdict *verdict, const tg_violation *violation,
                            const tg_stacks *stacks, bool is_full)
{
    tg_text_printf(out, "error: %s\n",
                   tg_in_entry(verdict->derivation->graph, headline(out->arena, violation)));
    if (violation->example && violation->guard) {
        json_t *sizes = counter_example(verdict->derivation->graph, violation), *size;
        const char *axis, *joint = "  counter-example: ";
        json_object_foreach(sizes, axis, size) {
            tg_text_printf(out, "%s%s = %lld", joint, axis, json_integer_value(size));
            joint = ", ";
        }
        json_decref(sizes);
        tg_text_printf(out, "\n");
    }
    tg_stacks_print(out, stacks, is_full);
    tg_text_printf(out, "  fix: %s\n", fix_of(verdict, violation));
}

/* Colour is added last, after whatever came from the model has been made harmless. */
static const char *finished(tg_arena *arena, const char *text, bool has_colour)
{
    static const char *const colours[][2] = {{"error:", "1;31"},
                                             {"  fix:", "1;32"},
                                             {"  counter-example:", "1"},
                                             {"  user stack:", "1"},
                                             {"  framework stack:", "2"}};
    tg_text out = {.arena = arena};
    while (*text) {
        size_t length = strcspn(text, "\n");
        const char *line = tg_printable(arena, tg_string(arena, text, length));
        for (size_t i = 0; i < TG_COUNT(colours) && has_colour; i++)
            if (tg_starts_with(line, colours[i][0]))
                line = tg_format(arena, "\033[%sm%s\033[0m%s", colours[i][1], colours[i][0],
                                 line + strlen(colours[i][0]));
        tg_text_printf(&out, "%s\n", line);
        text += length + (text[length] != 0);
    }
    return tg_text_string(&out);
}

const char *tg_report_text(const tg_verdict *verdict, tg_report_style style)
{
    const tg_graph *graph = verdict->derivation->graph;
    tg_text out = {.arena = graph->arena};
    tg_symboliser symboliser = {.known.arena = graph->arena};
    TG_EACH(violation, verdict->violations) {
        tg_stacks stacks = tg_stacks_of(graph, violation, &symboliser, style.shows_all_frames);
        tg_text_printf(&out, "%s", out.length ? "\n" : "");
        print_violation(&out, verdict, violation, &stacks, style.shows_all_frames);
    }
    tg_symboliser_close(&symboliser);
    return finished(graph->arena, tg_text_string(&out), style.has_colour);
}

static json_t *describe(const tg_verdict *verdict, const tg_violation *violation)
{
    const tg_graph *graph = verdict->derivation->graph;
    tg_arena *arena = graph->arena;
    const tg_declared *axis = violation->axis;
    json_t *suggested = verdict->has_remedy ? json_array() : json_null();
    for (size_t i = 0; verdict->has_remedy && i < verdict->remedy.count; i++)
        json_array_append_new(
            suggested, tg_json_string(arena, tg_dynamic_text(arena, &verdict->remedy.items[i])));
    return json_pack(
        "{ss so so so so so so so so}", "kind", TG_ROWS(TG_VIOLATIONS)[violation->kind].name,
        "message", tg_json_string(arena, tg_in_entry(graph, headline(arena, violation))), "input",
        tg_json_string(arena, axis ? axis->input : NULL), "axis",
        axis && axis->axis != TG_NO_AXIS ? json_integer(axis->axis) : json_null(), "spec",
        tg_json_string(arena, axis ? tg_dynamic_text(arena, axis->spec) : NULL), "condition",
        tg_json_string(arena,
                       violation->guard ? tg_expr_text(arena, violation->guard->condition) : NULL),
        "counter_example",
        violation->example && violation->guard ? counter_example(graph, violation) : json_null(),
        "fix", tg_json_string(arena, fix_of(verdict, violation)), "suggested_specs", suggested);
}

json_t *tg_report_json(const tg_verdict *verdict, tg_report_style style)
{
    const tg_graph *graph = verdict->derivation->graph;
    tg_symboliser symboliser = {.known.arena = graph->arena};
    json_t *list = json_array();
    TG_EACH(violation, verdict->violations) {
        tg_stacks stacks = tg_stacks_of(graph, violation, &symboliser, style.shows_all_frames);
        json_t *object = describe(verdict, violation);
        tg_stacks_describe(graph->arena, &stacks, object);
        json_array_append_new(list, object);
    }
    tg_symboliser_close(&symboliser);
    return list;
}

static void explain_branches(tg_text *out, const tg_graph *graph)
{
    TG_EACH(branch, graph->branches) {
        const char *place = tg_origin_text(graph->arena, branch->origin);
        tg_text_printf(out, "branch on %s%s%s\n", tg_expr_text(graph->arena, branch->condition),
                       *place ? ", at " : "", place);
    }
}

static void explain_guards(tg_text *out, const tg_graph *graph, bool is_full)
{
    static const char *const sources[] = {
        [TG_GUARD_RANGE] = "as a range declares", [TG_GUARD_RECORDED] = "as the tracer recorded"};
    tg_symboliser symboliser = {.known.arena = graph->arena};
    tg_guards guards = tg_graph_guards(graph);
    TG_EACH(at, guards) {
        const tg_guard *guard = *at;
        tg_text_printf(out, "guard %s, %s\n", tg_expr_text(graph->arena, guard->condition),
                       guard->reason ? guard->reason : sources[guard->kind]);
        tg_stacks stacks = tg_stacks_of(
            graph, &(tg_violation){.origin = guard->origin, .guard = guard}, &symboliser, is_full);
        if (guard->origin)
            tg_stacks_print(out, &stacks, is_full);
    }
    tg_symboliser_close(&symboliser);
}

const char *tg_explanation_text(const tg_verdict *verdict, tg_report_style style)
{
    const tg_graph *graph = verdict->derivation->graph;
    tg_arena *arena = graph->arena;
    tg_text out = {.arena = arena};
    TG_EACH(at, graph->shapes->symbols) {
        const tg_symbol *symbol = *at;
        if (symbol->expr->is_from_data)
            tg_text_printf(&out, "data %s, %s\n", symbol->name, symbol->source);
        else
            tg_text_printf(&out, "dim %s, from %s, traced at %" PRId64 ", %s\n", symbol->name,
                           symbol->source, symbol->hint,
                           tg_range_text(arena, tg_bounds(graph->shapes, symbol->expr)));
    }
    explain_guards(&out, graph, style.shows_all_frames);
    explain_branches(&out, graph);
    TG_EACH(input, graph->inputs)
        tg_text_printf(&out, "input %s: %s\n", input->name, tg_type_text(arena, input->value));
    TG_EACH(result, verdict->derivation->results) {
        const char *place = tg_origin_text(arena, result->origin);
        const char *op =
            result->origin && result->origin->op ? result->origin->op : "a branch or a loop";
        tg_text_printf(&out, "  %s: %s, by %s%s%s\n", result->name,
                       tg_type_text(arena, result->value), op, *place ? " at " : "", place);
    }
    TG_EACH(output, graph->outputs)
        tg_text_printf(&out, "output %s: %s\n", output->name, tg_type_text(arena, output->value));
    return finished(arena, tg_text_string(&out), style.has_colour);
}

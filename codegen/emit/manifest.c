/* What a library says about itself: its manifest. */
#include "codegen/codegen.h"
#include "codegen/lower/schedule.h"
#include "export/graph/entries.h"
#include "export/ops/op.h"
#include "runtime/tgabi.h"
#include "support/json.h"
#include "support/version.h"
#include "symshape/evaluate.h"
#include "symshape/print.h"
#include "symshape/prover.h"

static json_t *describe_size(const tg_graph *graph, tg_expr size)
{
    return tg_expr_is_int(size) ? json_integer(size->value)
                                : tg_json_string(graph->arena, tg_expr_text(graph->arena, size));
}

static json_t *describe_terminals(const tg_graph *graph, const tg_terminals *terminals)
{
    json_t *list = json_array();
    TG_EACH(terminal, *terminals) {
        json_t *shape = json_array();
        for (int axis = 0; axis < tg_terminal_rank(terminal); axis++)
            json_array_append_new(shape, describe_size(graph, terminal->value->shape.sizes[axis]));
        json_t *item =
            json_pack("{so ss so}", "name", tg_json_string(graph->arena, terminal->name), "dtype",
                      tg_dtypes[tg_terminal_dtype(terminal)].name, "shape", shape);
        if (terminals == &graph->inputs)
            json_object_set_new(item, "mutated", json_boolean(terminal->update));
        json_array_append_new(list, item);
    }
    return list;
}

static json_t *limit(int64_t value)
{
    return value == TG_UNBOUNDED || value == -TG_UNBOUNDED ? json_null() : json_integer(value);
}

/* Whether it is only the tracer's assumption that keeps a dimension from being 1. */
static bool has_assumed_min(const tg_graph *graph, const tg_symbol *symbol)
{
    return tg_is_assumed_size(graph, symbol->expr) &&
           tg_bounds(graph->shapes, symbol->expr).min == 2;
}

/* Of the integers from data, only those that an output's shape or a guard speaks of. */
static json_t *describe_dims(const tg_graph *graph)
{
    bool *is_shown = TG_NEW(graph->arena, bool, graph->shapes->symbols.count);
    tg_guards guards = tg_graph_guards(graph);
    TG_EACH(guard, guards)
        tg_expr_mark_symbols((*guard)->condition, is_shown);
    TG_EACH(output, graph->outputs)
        for (int axis = 0; axis < tg_rank(output->value); axis++)
            tg_expr_mark_symbols(output->value->shape.sizes[axis], is_shown);
    json_t *list = json_array();
    TG_EACH(at, graph->shapes->symbols) {
        const tg_symbol *symbol = *at;
        if (tg_expr_is_real(symbol->expr) ||
            (symbol->expr->is_from_data && !is_shown[symbol->index]))
            continue;
        tg_range range = tg_bounds(graph->shapes, symbol->expr);
        json_array_append_new(
            list,
            json_pack("{so so so so so sb}", "name", tg_json_string(graph->arena, symbol->name),
                      "source", tg_json_string(graph->arena, symbol->source), "min",
                      limit(range.min), "max", limit(range.max), "traced",
                      symbol->expr->is_from_data ? json_null() : json_integer(symbol->hint),
                      "is_min_assumed", has_assumed_min(graph, symbol)));
    }
    return list;
}

static json_t *describe_guards(const tg_graph *graph)
{
    static const char *const kinds[] = {
        [TG_GUARD_RANGE] = "range", [TG_GUARD_RECORDED] = "recorded", [TG_GUARD_NEEDED] = "needed"};
    tg_arena *arena = graph->arena;
    json_t *list = json_array();
    tg_guards guards = tg_graph_guards(graph);
    size_t at_start = guards.count;
    TG_EACH(node, graph->nodes)
        at_start -= (*node)->primitive == TG_REQUIRE;
    TG_EACH(at, guards) {
        const tg_guard *guard = *at;
        const char *place = tg_origin_text(arena, guard->origin);
        if (at > guards.items && at[-1]->condition == guard->condition &&
            at[-1]->kind == guard->kind)
            continue;
        json_array_append_new(
            list, json_pack("{so ss so* so* so*}", "condition",
                            tg_json_string(arena, tg_expr_text(arena, guard->condition)), "kind",
                            kinds[guard->kind], "reason",
                            guard->reason ? tg_json_string(arena, guard->reason) : NULL, "origin",
                            *place ? tg_json_string(arena, place) : NULL, "is_conditional",
                            at < guards.items + at_start ? NULL : json_true()));
    }
    return list;
}

/* The input whose every element `x` has, or NULL. */
static const tg_terminal *input_in(const tg_graph *graph, tg_value x)
{
    while (tg_is_view(x) ? tg_shows_all(x) : tg_is_op(x, TG_CAST) && x->dtype == TG_INT64)
        x = x->operands[0];
    return x->primitive == TG_INPUT && tg_dtype_is_whole(x->dtype)
               ? &graph->inputs.items[x->as.index]
               : NULL;
}

static json_t *describe_checks(const tg_graph *graph)
{
    tg_arena *arena = graph->arena;
    json_t *list = json_array();
    int depth = 0;
    TG_EACH(at, graph->nodes) {
        tg_value node = *at;
        depth +=
            (node->primitive == TG_IF || node->primitive == TG_LOOP) - (node->primitive == TG_END);
        if (node->primitive != TG_CHECK)
            continue;
        const tg_terminal *input =
            depth || !node->as.check.subject ? NULL : input_in(graph, node->operands[0]);
        json_array_append_new(
            list, json_pack("{so so so so so}", "input",
                            tg_json_string(arena, input ? input->name : NULL), "rule",
                            tg_json_string(arena, node->as.check.rule), "min",
                            describe_size(graph, node->as.check.min), "max",
                            describe_size(graph, node->as.check.max), "origin",
                            tg_json_string(arena, tg_origin_text(arena, node->origin))));
    }
    return list;
}

/* The dimensions, by name. */
static json_t *describe_witness(const tg_graph *graph, const int64_t *values)
{
    json_t *sizes = values ? json_object() : json_null();
    TG_EACH(binding, graph->bindings)
        if (values && binding->defines)
            json_object_set_new(sizes, binding->defines->name,
                                json_integer(values[binding->defines->index]));
    return sizes;
}

static json_t *describe_branches(const tg_graph *graph)
{
    tg_arena *arena = graph->arena;
    json_t *list = json_array();
    TG_EACH(branch, graph->branches)
        json_array_append_new(
            list, json_pack("{so so sb so so}", "condition",
                            tg_json_string(arena, tg_expr_text(arena, branch->condition)), "origin",
                            tg_json_string(arena, tg_origin_text(arena, branch->origin)),
                            "is_on_data", branch->condition->is_from_data, "true_at",
                            describe_witness(graph, branch->witnesses[0]), "false_at",
                            describe_witness(graph, branch->witnesses[1])));
    return list;
}

static json_t *describe_custom_ops(const tg_graph *graph)
{
    json_t *list = json_array();
    TG_EACH(node, graph->nodes) {
        const tg_callee *callee = (*node)->primitive == TG_INVOKE ? (*node)->as.callee : NULL;
        if (callee && (callee->provider == TG_FROM_SOURCE || callee->provider == TG_FROM_HOST))
            json_array_append_new(
                list,
                json_pack(
                    "{so ss so}", "name", tg_json_string(graph->arena, callee->name), "from",
                    callee->provider == TG_FROM_HOST ? "host" : "source", "origin",
                    tg_json_string(graph->arena, tg_origin_text(graph->arena, (*node)->origin))));
    }
    return list;
}

static json_t *describe_files(const tg_graph *graph)
{
    json_t *list = json_array();
    TG_EACH(node, graph->nodes) {
        const tg_callee *callee = (*node)->primitive == TG_INVOKE ? (*node)->as.callee : NULL;
        if (callee && callee->uses & (TG_READS_FILE | TG_WRITES_FILE))
            json_array_append_new(
                list, json_pack("{so ss so}", "path",
                                tg_json_string(graph->arena, callee->arguments->items[0].string),
                                "access", callee->uses & TG_READS_FILE ? "read" : "write", "origin",
                                tg_json_string(graph->arena,
                                               tg_origin_text(graph->arena, (*node)->origin))));
    }
    return list;
}

static bool is_random(const tg_graph *graph)
{
    TG_EACH(node, graph->nodes)
        if ((*node)->primitive == TG_RANDOM)
            return true;
    return false;
}

static json_t *describe_strings(tg_arena *arena, const char *const *strings, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, tg_json_string(arena, strings[i]));
    return list;
}

static json_t *describe_warnings(const tg_graph *graph)
{
    json_t *list = json_array();
    TG_EACH(warning, graph->warnings)
        json_array_append_new(list, tg_json_string(graph->arena, tg_in_entry(graph, *warning)));
    return list;
}

static json_t *describe_entry(const tg_graph *graph)
{
    return json_pack("{so so so so so so so so sb so so so so}", "inputs",
                     describe_terminals(graph, &graph->inputs), "outputs",
                     describe_terminals(graph, &graph->outputs), "dims", describe_dims(graph),
                     "guards", describe_guards(graph), "checks", describe_checks(graph), "branches",
                     describe_branches(graph), "custom_ops", describe_custom_ops(graph), "files",
                     describe_files(graph), "is_random", is_random(graph), "verification",
                     json_loads(graph->verification, JSON_DECODE_ANY, NULL), "signature",
                     json_loads(graph->signature, JSON_DECODE_ANY, NULL), "traced_static",
                     describe_strings(graph->arena, graph->thawed.items, graph->thawed.count),
                     "warnings", describe_warnings(graph));
}

/* The top is that of the first entry point, but with all that a host must know of any. */
json_t *tg_describe(const tg_graph *graph)
{
    static const char *const pooled[] = {"custom_ops", "files", "warnings"};
    json_t *top = describe_entry(graph), *entries = json_array();
    for (const tg_graph *each = graph; each && each->entry; each = each->next) {
        json_t *entry = json_pack("{so}", "name", tg_json_string(each->arena, each->entry));
        json_object_update_new(entry, describe_entry(each));
        json_array_append_new(entries, entry);
        for (size_t i = 0; i < TG_COUNT(pooled) && each != graph; i++)
            json_array_extend(json_object_get(top, pooled[i]), json_object_get(entry, pooled[i]));
        if (is_random(each))
            json_object_set_new(top, "is_random", json_true());
    }
    json_object_update_new(top,
                           json_pack("{so so so?}", "states",
                                     describe_terminals(graph, &graph->states), "entries", entries,
                                     "quantisation", json_loads(graph->quantisation, 0, NULL)));
    return top;
}

json_t *tg_manifest_new(const tg_graph *graph, const char *backend, const char *target,
                        tg_precision precision, size_t weight_bytes)
{
    json_t *manifest = tg_describe(graph);
    json_object_update_new(
        manifest,
        json_pack("{si ss? sn sn ss sI s{ss so ss}}", "abi_version", TG_ABI_VERSION, "target",
                  target, "glibc", "libraries", "precision", tg_precision_name(precision),
                  "weight_bytes", (json_int_t)weight_bytes, "provenance", "tgexport", TG_VERSION,
                  "producer", tg_json_string(graph->arena, graph->producer), "backend", backend));
    return manifest;
}

static json_t *describe_buffers(tg_arena *arena, const tg_schedule *schedule)
{
    json_t *list = json_array();
    TG_EACH(step, schedule->steps) {
        TG_EACH(at, (*step)->buffers) {
            const tg_buffer *b = *at;
            if (b->home != TG_IN_SLOT || b->first_step != *step)
                continue;
            json_array_append_new(
                list,
                json_pack("{sI sI sI sI so so}", "slot", (json_int_t)b->index, "first",
                          (json_int_t)b->first_step->number, "last",
                          (json_int_t)b->last_step->number, "bytes",
                          (json_int_t)tg_hint(b->count) * tg_dtypes[b->dtype].bytes, "step",
                          tg_json_string(arena, (*step)->title), "origin",
                          tg_json_string(arena,
                                         tg_origin_text(arena, (*step)->node ? (*step)->node->origin
                                                                             : NULL))));
        }
    }
    return list;
}

const char *tg_memory_plan_text(tg_arena *arena, const tg_code *code)
{
    json_t *entries = json_array();
    TG_EACH(schedule, code->schedules)
        json_array_append_new(entries, describe_buffers(arena, *schedule));
    return tg_json_line(arena, entries);
}

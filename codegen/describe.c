/* What a library says about itself: its manifest and its header. */
#include <ctype.h>

#include "codegen/codegen.h"
#include "runtime/tgabi.h"
#include "support/json.h"
#include "support/version.h"
#include "symshape/print.h"
#include "symshape/prover.h"

static json_t *describe_terminals(const tg_graph *graph, const tg_terminals *terminals)
{
    json_t *list = json_array();
    TG_EACH(terminal, *terminals) {
        json_t *shape = json_array();
        for (int axis = 0; axis < tg_rank(terminal->value); axis++) {
            tg_expr size = terminal->value->shape.sizes[axis];
            json_array_append_new(shape, tg_expr_is_int(size)
                                             ? json_integer(size->value)
                                             : json_string(tg_expr_text(graph->arena, size)));
        }
        json_t *item = json_pack("{ss ss so}", "name", terminal->name, "dtype",
                                 tg_dtypes[terminal->value->dtype].name, "shape", shape);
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

static json_t *describe_dims(const tg_graph *graph)
{
    json_t *list = json_array();
    TG_EACH(at, graph->shapes->symbols) {
        const tg_symbol *symbol = *at;
        tg_range range = tg_bounds(graph->shapes, symbol->expr);
        json_array_append_new(list,
                              json_pack("{ss ss so so sI}", "name", symbol->name, "source",
                                        symbol->source, "min", limit(range.min), "max",
                                        limit(range.max), "traced", (json_int_t)symbol->hint));
    }
    return list;
}

static json_t *describe_guards(const tg_graph *graph)
{
    static const char *const kinds[] = {"range", "recorded", "needed"};
    json_t *list = json_array();
    TG_EACH(at, graph->shapes->guards) {
        const tg_guard *guard = *at;
        const char *place = tg_origin_text(graph->arena, guard->origin);
        json_array_append_new(list, json_pack("{ss ss ss* ss*}", "condition",
                                              tg_expr_text(graph->arena, guard->condition), "kind",
                                              kinds[guard->kind], "reason", guard->reason, "origin",
                                              *place ? place : NULL));
    }
    return list;
}

const char *tg_manifest_text(const tg_graph *graph, const char *backend, size_t weight_bytes)
{
    json_t *manifest = json_pack(
        "{si so so so so so so sI s{ss ss ss}}", "abi_version", TG_ABI_VERSION, "inputs",
        describe_terminals(graph, &graph->inputs), "outputs",
        describe_terminals(graph, &graph->outputs), "states",
        describe_terminals(graph, &graph->states), "dims", describe_dims(graph), "guards",
        describe_guards(graph), "signature", json_loads(graph->signature, JSON_DECODE_ANY, NULL),
        "weight_bytes", (json_int_t)weight_bytes, "provenance", "tgexport", TG_VERSION, "producer",
        graph->producer, "backend", backend);
    return tg_json_text(graph->arena, manifest);
}

static char *macro_name(tg_arena *arena, const char *raw)
{
    char *name = tg_identifier(arena, raw);
    for (char *c = name; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    return name;
}

static void define_indices(tg_text *out, const char *prefix, const char *role,
                           const tg_terminals *terminals)
{
    tg_arena *arena = out->arena;
    tg_map taken = {.arena = arena};
    char *count = macro_name(arena, tg_format(arena, "%s_%s_count", prefix, role));
    tg_map_put(&taken, count, count);
    tg_text_printf(out, "\n#define %s %zu\n", count, terminals->count);
    for (size_t i = 0; i < terminals->count; i++) {
        const tg_terminal *terminal = &terminals->items[i];
        const char *joint =
            tg_starts_with(terminal->name, role) ? "" : tg_format(arena, "%s_", role);
        char *name = macro_name(arena, tg_format(arena, "%s_%s%s", prefix, joint, terminal->name));
        while (tg_map_get(&taken, name))
            name = tg_format(arena, "%s_%zu", name, i);
        tg_map_put(&taken, name, name);
        tg_text_printf(out, "#define %s %zu /* %s */\n", name, i,
                       tg_quote_comment(arena, tg_type_text(arena, terminal->value)));
    }
}

const char *tg_header_text(const tg_graph *graph, const char *name, const char *abi)
{
    tg_text out = {.arena = graph->arena};
    const char *prefix =
        isalpha((unsigned char)*name) ? name : tg_format(graph->arena, "model_%s", name);
    tg_text_printf(&out, TG_HEADER_MARK ". The next export replaces this file. */\n\n%s", abi);
    define_indices(&out, prefix, "input", &graph->inputs);
    define_indices(&out, prefix, "output", &graph->outputs);
    return out.data;
}

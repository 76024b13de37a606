/* The names by which a C program knows a model. */
#include <ctype.h>

#include "codegen/codegen.h"
#include "export/ops/op.h"

static const struct {
    const char *result, *name, *parameters, *arguments;
} functions[] = {
    {"uint32_t ", "abi_version", "void", ""},
    {"const char *", "manifest", "void", ""},
    {"tg_status ", "instance_new", "const tg_options *options, tg_instance **out", "options, out"},
    {"tg_status ", "instance_run",
     "tg_instance *instance, const DLTensor *inputs, size_t input_count,\n    DLTensor *outputs, "
     "size_t output_count",
     "instance, inputs, input_count, outputs, output_count"},
    {"void ", "instance_cancel", "tg_instance *instance", "instance"},
    {"void ", "instance_reset", "tg_instance *instance", "instance"},
    {"const char *", "instance_error", "const tg_instance *instance", "instance"},
    {"void ", "instance_free", "tg_instance *instance", "instance"},
};

static void write_signature(tg_text *out, const char *prefix, size_t index)
{
    tg_text_printf(out, "\n%s%s_%s(%s)", functions[index].result, prefix, functions[index].name,
                   functions[index].parameters);
}

const char *tg_prefixed_definitions(tg_arena *arena, const char *prefix)
{
    tg_text out = {.arena = arena};
    for (size_t i = 0; i < TG_COUNT(functions); i++) {
        write_signature(&out, prefix, i);
        tg_text_printf(&out, "\n{\n    %stg_%s(%s);\n}\n",
                       tg_starts_with(functions[i].result, "void") ? "" : "return ",
                       functions[i].name, functions[i].arguments);
    }
    return out.data;
}

static void declare_prefixed(tg_text *out, const char *prefix)
{
    tg_text_printf(out, "\n/* This model's own names for the functions above. */\n#ifdef "
                        "__cplusplus\nextern \"C\" {\n#endif");
    for (size_t i = 0; i < TG_COUNT(functions); i++) {
        write_signature(out, prefix, i);
        tg_text_printf(out, ";");
    }
    tg_text_printf(out, "\n#ifdef __cplusplus\n}\n#endif\n");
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

const char *tg_header_text(const tg_graph *graph, const char *name, const char *prefix,
                           const char *abi)
{
    tg_text out = {.arena = graph->arena};
    name = isalpha((unsigned char)*name) ? name : tg_format(graph->arena, "model_%s", name);
    tg_text_printf(&out, TG_HEADER_MARK ". The next export replaces this file. */\n\n%s", abi);
    if (prefix)
        declare_prefixed(&out, prefix);
    define_indices(&out, name, "input", &graph->inputs);
    define_indices(&out, name, "output", &graph->outputs);
    return out.data;
}

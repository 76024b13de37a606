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
    {"tg_status ", "instance_call",
     "tg_instance *instance, size_t entry, tg_state *state,\n    const DLTensor *inputs, size_t "
     "input_count, DLTensor *outputs, size_t output_count",
     "instance, entry, state, inputs, input_count, outputs, output_count"},
    {"void ", "instance_cancel", "tg_instance *instance", "instance"},
    {"void ", "instance_reset", "tg_instance *instance", "instance"},
    {"const char *", "instance_error", "const tg_instance *instance", "instance"},
    {"void ", "instance_free", "tg_instance *instance", "instance"},
    {"tg_status ", "state_new", "tg_instance *instance, tg_state **out", "instance, out"},
    {"tg_status ", "state_reset", "tg_instance *instance, tg_state *state", "instance, state"},
    {"tg_status ", "state_copy", "tg_instance *instance, tg_state *to, tg_state *from",
     "instance, to, from"},
    {"tg_status ", "state_save", "tg_instance *instance, tg_state *state, void *data, size_t *size",
     "instance, state, data, size"},
    {"tg_status ", "state_restore",
     "tg_instance *instance, tg_state *state, const void *data, size_t size",
     "instance, state, data, size"},
    {"void ", "state_free", "tg_state *state", "state"},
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

typedef struct {
    tg_text text;
    tg_map taken; /* the names of macros */
} header;

/* One whose name is taken gets its value after that. */
static void define(header *h, const char *raw, size_t value)
{
    char *name = tg_identifier(h->text.arena, raw);
    for (char *c = name; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    while (tg_map_get(&h->taken, name))
        name = tg_format(h->text.arena, "%s_%zu", name, value);
    tg_map_put(&h->taken, name, name);
    tg_text_printf(&h->text, "\n#define %s %zu", name, value);
}

static void define_indices(header *h, const char *prefix, const char *role,
                           const tg_terminals *terminals)
{
    tg_arena *arena = h->text.arena;
    define(h, tg_format(arena, "%s_%s_count", prefix, role), terminals->count);
    for (size_t i = 0; i < terminals->count; i++) {
        const tg_terminal *terminal = &terminals->items[i];
        const char *joint =
            tg_starts_with(terminal->name, role) ? "" : tg_format(arena, "%s_", role);
        define(h, tg_format(arena, "%s_%s%s", prefix, joint, terminal->name), i);
        tg_text_printf(&h->text, " /* %s */",
                       tg_quote_comment(arena, tg_type_text(arena, terminal->value)));
    }
    tg_text_printf(&h->text, "\n");
}

const char *tg_header_text(const tg_graph *graph, const char *name, const char *prefix,
                           const char *abi)
{
    tg_arena *arena = graph->arena;
    header h = {{.arena = arena}, {.arena = arena}};
    name = isalpha((unsigned char)*name) ? name : tg_format(arena, "model_%s", name);
    tg_text_printf(&h.text, TG_HEADER_MARK ". The next export replaces this file. */\n\n%s", abi);
    if (prefix)
        declare_prefixed(&h.text, prefix);
    size_t index = 0;
    TG_EACH_ENTRY(each, graph) {
        const char *own = each->entry ? tg_format(arena, "%s_%s", name, each->entry) : name;
        if (each->entry)
            define(&h, tg_format(arena, "%s_entry_%s", name, each->entry), index++);
        define_indices(&h, own, "input", &each->inputs);
        define_indices(&h, own, "output", &each->outputs);
    }
    return h.text.data;
}

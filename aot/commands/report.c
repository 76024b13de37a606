/* `tgexport report`: gathers what is known of a model or a package, for the page in share/report/.
 */
#include <string.h>

#include "aot/commands/calling/loaded.h"
#include "aot/embedded.h"
#include "export/import/text/text.h"
#include "support/json.h"
#include "support/temporary.h"

static const char *path_of(const tg_command *command)
{
    const char *name = tg_base_name(command->operands.items[0]), *dot = strrchr(name, '.');
    return command->flags.output
               ? command->flags.output
               : tg_format(command->arena, "%.*s.html",
                           (int)(dot ? (size_t)(dot - name) : strlen(name)), name);
}

/* With no '<' in it, nothing of a model's can end the element that holds the data. */
static const char *escaped(tg_arena *arena, const char *json)
{
    tg_text out = {.arena = arena};
    for (size_t length; *json; json += length + (json[length] != 0)) {
        length = strcspn(json, "<");
        tg_text_printf(&out, "%.*s%s", (int)length, json, json[length] ? "\\u003c" : "");
    }
    return out.data;
}

/* It takes over `data`. In the page, {{name}} stands for a file of its folder, or for the data. */
static bool write_page(const tg_command *command, json_t *data)
{
    tg_arena *arena = command->arena;
    if (!json_object_get(data, "title"))
        json_object_set_new(data, "title",
                            tg_json_string(arena, tg_base_name(command->operands.items[0])));
    tg_members files = tg_embedded_report(arena);
    TG_PUSH(arena, files, {"data", tg_bytes_of(escaped(arena, tg_json_line(arena, data)))});
    tg_pieces page = {0};
    const char *rest = tg_member_named(&files, "page.html")->data;
    for (const char *open; (open = strstr(rest, "{{")); rest = strstr(open, "}}") + 2) {
        TG_PUSH(arena, page, {rest, open - rest});
        TG_PUSH(arena, page,
                *tg_member_named(&files, tg_string(arena, open + 2, strcspn(open + 2, "}"))));
    }
    TG_PUSH(arena, page, tg_bytes_of(rest));
    tg_error problem = {.message.arena = arena};
    if (!tg_file_replace(arena, path_of(command), page.items, page.count, &problem)) {
        *command->error = problem;
        return false;
    }
    tg_say(command, "wrote   %s", path_of(command));
    return true;
}

bool tg_report_failure(const tg_command *command, const char *message)
{
    return write_page(command, json_pack("{so}", "error", tg_json_string(command->arena, message)));
}

static bool add_entries(const tg_command *command, tg_trace *trace, tg_verdicts *verdicts,
                        json_t *data)
{
    const bool is_derived = tg_judge_trace(command, trace, verdicts);
    json_t *entries = json_array();
    TG_EACH(verdict, *verdicts)
        if (verdict->derivation)
            json_array_append_new(entries, tg_outline_json(verdict, tg_style_for(command, stdout)));
    json_object_set_new(data, "entries", entries);
    return is_derived;
}

static bool add_profile(tg_loaded *m)
{
    json_t *profile = tg_find_inputs(m) ? tg_profile(m) : NULL, *inputs = json_array();
    for (size_t i = 0; profile && i < m->input_count; i++)
        json_array_append_new(inputs, json_string(tg_tensor_text(m, "inputs", i, &m->inputs[i])));
    json_object_update_new(profile,
                           json_pack("{so sI}", "inputs", inputs, "entry", (json_int_t)m->entry));
    return json_object_set_new(m->context, "profile", profile) == 0;
}

static bool is_timed(const tg_command *command)
{
    return command->operands.count > 1 || command->flags.profiles;
}

/* One that does not give the types of its weights is left out, as a bare library's is. */
static bool add_graph(const tg_command *command, tg_bytes text, json_t *data)
{
    tg_error problem = {.message.arena = command->arena};
    tg_trace *first =
        tg_text_read_shipped(command->arena, text, command->operands.items[0], &problem);
    if (!first && problem.status == TG_UNSUPPORTED)
        return true;
    if (!first)
        return tg_fail(command->error, problem.status, "%s", problem.message.data);
    TG_EACH_ENTRY(trace, first)
        trace->customs.allows_fallback = true;
    return add_entries(command, first, &(tg_verdicts){0}, data);
}

/* Its code is run only if it is to be timed. */
static bool add_package(const tg_command *command, json_t *data)
{
    const char *path = command->operands.items[0];
    tg_package_texts package;
    if (!tg_read_package(command, path, &package))
        return false;
    const tg_bytes *memory = tg_member_named(&package.members, TG_PACKAGE_MEMORY),
                   *graph = tg_member_named(&package.members, TG_PACKAGE_GRAPH);
    json_object_update_new(data, json_pack("{so so*}", "manifest", package.manifest, "memory",
                                           memory ? json_loads(memory->data, 0, NULL) : NULL));
    if (graph && !json_object_get(data, "entries") && !add_graph(command, *graph, data))
        return false;
    return !is_timed(command) || tg_with_package(command, add_profile, data);
}

/* For its times or its layers, the model is exported to a package that is not kept. */
static bool add_trial(const tg_command *command, json_t *data)
{
    const char *folder = tg_temporary_folder(command->arena, NULL, command->error);
    if (!folder)
        return false;
    tg_command trial = *command;
    trial.flags.output = tg_format(command->arena, "%s/model.tgx", folder);
    trial.result = json_object();
    const bool is_exported = tg_command_export(&trial);
    json_decref(trial.result);
    trial.operands.items =
        tg_duplicate(command->arena, trial.operands.items, trial.operands.count, sizeof(char *));
    trial.operands.items[0] = trial.flags.output;
    trial.result = NULL;
    return is_exported && add_package(&trial, data);
}

static bool add_model(const tg_command *command, json_t *data)
{
    tg_trace *trace = tg_read_model(command, command->operands.items[0], false);
    tg_verdicts verdicts;
    if (trace)
        json_object_set_new(data, "title",
                            tg_json_string(command->arena, tg_base_name(trace->name)));
    return trace && add_entries(command, trace, &verdicts, data) &&
           tg_announce(command, verdicts) &&
           tg_check_computable(verdicts.items->derivation->graph, command->error) &&
           ((!is_timed(command) && !tg_is_quantised(command->precision)) ||
            add_trial(command, data));
}

bool tg_command_report(const tg_command *command)
{
    const char *path = command->operands.items[0];
    tg_bytes file;
    if (!tg_file_map(command->arena, path, &file, command->error))
        return false;
    const bool is_package = tg_ends_with(path, ".tgx") || tg_ends_with(path, ".so");
    if (is_package && (command->dynamics.count || command->flags.precision_name))
        return tg_fail(command->error, TG_BAD_ARGUMENT,
                       "%s is exported already: give --dynamic and --precision with its model",
                       path);
    json_t *data = json_object();
    const bool is_well = (is_package ? add_package : add_model)(command, data);
    if (command->error->message.length)
        json_object_set_new(data, "error",
                            tg_json_string(command->arena, command->error->message.data));
    return write_page(command, data) && is_well;
}

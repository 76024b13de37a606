/* From the command line's MODEL to a verdict on it; and check and explain, which stop there. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aot/commands/command.h"
#include "export/import/pt2/pt2.h"
#include "export/import/text/text.h"
#include "support/file.h"
#include "support/json.h"
#include "support/log.h"

bool tg_find_model(tg_command *command)
{
    static const char *const extensions[] = {".pt2", ".tg", ".py"};
    const char *given = command->operands.items[0], *found = NULL;
    const char *colon = tg_file_exists(given) ? NULL : strrchr(tg_base_name(given), ':');
    if (colon) {
        command->part = colon + 1;
        given = tg_string(command->arena, given, colon - given);
    }
    struct stat facts;
    bool is_file = stat(given, &facts) == 0 && !S_ISDIR(facts.st_mode);
    for (size_t i = 0; i < TG_COUNT(extensions) && !is_file; i++) {
        const char *path = tg_format(command->arena, "%s%s", given, extensions[i]);
        if (found && tg_file_exists(path))
            return tg_fail(command->error, TG_BAD_ARGUMENT,
                           "%s could be %s or %s: give the whole name", given, found, path);
        found = tg_file_exists(path) ? path : found;
    }
    const char *path = command->operands.items[0] = found ? found : given;
    return !colon || !tg_ends_with(path, ".tg") ||
           tg_fail(command->error, TG_BAD_ARGUMENT, "%s holds one model, and takes no :NAME", path);
}

tg_trace *tg_read_model(const tg_command *command, const char *path, bool needs_weights)
{
    tg_bytes file;
    if (!tg_file_map(command->arena, path, &file, command->error))
        return NULL;
    const char *extension = strrchr(path, '.');
    tg_trace *trace = extension && strcasecmp(extension, ".tg") == 0
                          ? tg_text_read(command->arena, file, path, command->error)
                          : tg_pt2_import(command->arena, file, path, command->part, needs_weights,
                                          command->customs, command->error);
    if (!trace)
        return NULL;
    trace->dynamics = command->dynamics.count ? command->dynamics : trace->dynamics;
    trace->is_trusted |= command->flags.trusts_trace;
    trace->customs = command->customs;
    return trace;
}

bool tg_judge_model(const tg_command *command, const char *path, bool needs_weights,
                    tg_verdict *out)
{
    double start = tg_seconds();
    tg_trace *trace = tg_read_model(command, path, needs_weights);
    if (!trace)
        return false;
    tg_log_phase("read", &start);
    bool is_derived =
        tg_verify(command->arena, trace, command->flags.is_strict, out, command->error);
    tg_log_phase("derive and verify", &start);
    if (is_derived)
        tg_log("graph", "as derived\n%s", tg_graph_text(out->derivation->graph));
    return is_derived;
}

static tg_report_style style_for(const tg_command *command, FILE *stream)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM"),
               *forced = getenv("CLICOLOR_FORCE");
    bool is_terminal = isatty(fileno(stream)) || (forced && *forced && *forced != '0');
    return (tg_report_style){command->flags.stacks && strcmp(command->flags.stacks, "full") == 0,
                             is_terminal && !(no_colour && *no_colour) &&
                                 !(terminal && tg_starts_with(terminal, "dumb"))};
}

bool tg_announce(const tg_command *command, const tg_verdict *verdict)
{
    if (verdict->violations.count) {
        fputs(tg_report_text(verdict, style_for(command, stderr)), stderr);
        command->error->status = TG_GUARD_FAILED; /* with no further message */
        return false;
    }
    TG_EACH(warning, verdict->derivation->graph->warnings)
        tg_print(stderr, tg_format(command->arena, "warning: %s", *warning));
    return true;
}

static bool judge(const tg_command *command, tg_verdict *out)
{
    return tg_judge_model(command, command->operands.items[0], false, out) &&
           tg_check_computable(out->derivation->graph, command->error);
}

/* Whatever happens, standard output gets one object. */
static bool check_as_json(const tg_command *command)
{
    tg_verdict verdict;
    tg_error *error = command->error;
    bool is_derived = judge(command, &verdict);
    if (is_derived && verdict.violations.count)
        error->status = TG_GUARD_FAILED;
    json_t *result =
        json_pack("{sb si so so}", "ok", !error->status, "status", error->status, "error",
                  tg_json_string(command->arena, error->message.data), "violations",
                  is_derived ? tg_report_json(&verdict, style_for(command, stdout)) : json_array());
    if (is_derived && !error->status)
        json_object_update_new(result, tg_describe(verdict.derivation->graph));
    puts(tg_json_text(command->arena, result));
    return !error->status;
}

bool tg_command_check(const tg_command *command)
{
    tg_verdict verdict;
    if (command->flags.shows_json)
        return check_as_json(command);
    if (!judge(command, &verdict) || !tg_announce(command, &verdict))
        return false;
    json_t *description = tg_describe(verdict.derivation->graph);
    tg_print(stdout, tg_summary_text(command->arena, description, SIZE_MAX));
    json_decref(description);
    return puts("ok      every constraint holds") >= 0;
}

bool tg_command_explain(const tg_command *command)
{
    tg_verdict verdict;
    if (!judge(command, &verdict))
        return false;
    fputs(tg_explanation_text(&verdict, style_for(command, stdout)), stdout);
    fflush(stdout);
    return tg_announce(command, &verdict);
}

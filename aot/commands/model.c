/* From the command line's MODEL to a verdict on it; and check and explain, which stop there. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aot/calibration/calibration.h"
#include "export/graph/entries.h"
#include "export/import/pt2/pt2.h"
#include "export/import/text/text.h"
#include "support/file.h"
#include "support/json.h"
#include "support/log.h"
#include "support/progress.h"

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
    if (trace->entry && command->dynamics.count) {
        tg_error_set(command->error, TG_BAD_ARGUMENT,
                     "--dynamic does not say which entry point of %s it is for: give each its own "
                     "`dynamic` lines",
                     path);
        return NULL;
    }
    TG_EACH_ENTRY(each, trace) {
        each->dynamics = command->dynamics.count ? command->dynamics : each->dynamics;
        each->is_trusted |= command->flags.trusts_trace;
        each->customs = command->customs;
    }
    return trace;
}

static bool blame_entry(const tg_trace *trace, tg_error *error)
{
    if (trace->entry)
        tg_text_printf(&error->message, "\nThat is in the entry point %s", trace->entry);
    return false;
}

bool tg_judge_trace(const tg_command *command, tg_trace *first, tg_verdicts *out)
{
    double start = tg_seconds();
    tg_progress("deriving the shapes", 0, 0);
    *out = (tg_verdicts){0};
    tg_graph *last = NULL;
    TG_EACH_ENTRY(trace, first) {
        TG_PUSH(command->arena, *out, {0});
        tg_verdict *verdict = &out->items[out->count - 1];
        if (!tg_verify(command->arena, trace, command->flags.is_strict, verdict, command->error))
            return blame_entry(trace, command->error);
        tg_log_phase("derive and verify", &start);
        tg_log("graph", "as derived\n%s", tg_graph_text(verdict->derivation->graph));
        if (last && !tg_link_entries(last, verdict->derivation->graph, command->error))
            return false;
        last = verdict->derivation->graph;
    }
    tg_progress_end();
    return true;
}

bool tg_judge_model(const tg_command *command, const char *path, bool needs_weights,
                    tg_verdicts *out)
{
    double start = tg_seconds();
    tg_progress("reading the model", 0, 0);
    tg_trace *first = tg_read_model(command, path, needs_weights);
    tg_log_phase("read", &start);
    return first && tg_judge_trace(command, first, out);
}

tg_report_style tg_style_for(const tg_command *command, FILE *stream)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM"),
               *forced = getenv("CLICOLOR_FORCE");
    bool is_terminal = isatty(fileno(stream)) || (forced && *forced && *forced != '0');
    return (tg_report_style){command->flags.stacks && strcmp(command->flags.stacks, "full") == 0,
                             is_terminal && !(no_colour && *no_colour) &&
                                 !(terminal && tg_starts_with(terminal, "dumb"))};
}

static bool has_violations(tg_verdicts verdicts)
{
    TG_EACH(verdict, verdicts)
        if (verdict->violations.count)
            return true;
    return false;
}

bool tg_announce(const tg_command *command, tg_verdicts verdicts)
{
    const bool is_refused = has_violations(verdicts);
    json_t *violations = json_array();
    TG_EACH(verdict, verdicts) {
        const tg_graph *graph = verdict->derivation->graph;
        if (command->result) {
            json_t *own = tg_report_json(verdict, tg_style_for(command, stdout));
            json_array_extend(violations, own);
            json_decref(own);
            continue;
        }
        if (verdict->violations.count)
            fputs(tg_report_text(verdict, tg_style_for(command, stderr)), stderr);
        for (size_t i = 0; i < graph->warnings.count && !is_refused; i++)
            tg_print(stderr, tg_format(command->arena, "warning: %s",
                                       tg_in_entry(graph, graph->warnings.items[i])));
    }
    tg_add_result(command, json_pack("{so}", "violations", violations));
    if (is_refused)
        command->error->status = TG_GUARD_FAILED; /* with no further message */
    return !is_refused;
}

static bool judge(const tg_command *command, bool needs_weights, tg_verdicts *out)
{
    return tg_judge_model(command, command->operands.items[0], needs_weights, out) &&
           tg_check_computable(out->items->derivation->graph, command->error);
}

bool tg_command_check(const tg_command *command)
{
    tg_verdicts verdicts;
    if (!judge(command, false, &verdicts) || !tg_announce(command, verdicts))
        return false;
    json_t *description = tg_describe(verdicts.items->derivation->graph);
    tg_say(command, "%sok      every constraint holds",
           tg_summary_text(command->arena, description, SIZE_MAX));
    tg_add_result(command, description);
    return true;
}

/* They are listed even if the error is too large. */
static bool explain_layers(const tg_command *command, tg_graph *graph)
{
    tg_arena *arena = command->arena;
    const tg_evaluator evaluator = tg_tcc_evaluator(arena);
    const bool is_within_bound =
        tg_optimise(graph, command->precision, &evaluator, command->error) &&
        tg_calibrate(command, graph);
    json_t *quantisation = json_loads(graph->quantisation, 0, NULL);
    if (quantisation)
        tg_print(stdout, tg_format(arena, "\n%s\n%s", tg_quantisation_table(arena, quantisation),
                                   tg_quantisation_summary(arena, quantisation)));
    json_decref(quantisation);
    return is_within_bound;
}

bool tg_command_explain(const tg_command *command)
{
    tg_verdicts verdicts;
    const bool is_quantised = tg_is_quantised(command->precision);
    if (!judge(command, is_quantised, &verdicts))
        return false;
    TG_EACH(verdict, verdicts) {
        const char *entry = verdict->derivation->graph->entry;
        if (entry)
            tg_print(stdout, tg_format(command->arena, "%sentry point %s",
                                       verdict == verdicts.items ? "" : "\n", entry));
        fputs(tg_explanation_text(verdict, tg_style_for(command, stdout)), stdout);
    }
    fflush(stdout);
    return tg_announce(command, verdicts) &&
           (!is_quantised || explain_layers(command, verdicts.items->derivation->graph));
}

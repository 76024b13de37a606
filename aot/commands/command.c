/* Picks the command, and checks that its flags and operands go together. */
#include "aot/commands/command.h"

#include <ctype.h>
#include <string.h>

#include "export/derive/registry.h"
#include "support/json.h"
#include "support/log.h"
#include "support/progress.h"
#include "support/temporary.h"
#include "support/version.h"

static const char synopsis[] =
    "usage: tgexport MODEL [-o OUT] [--dynamic SPEC]... [OPTION]...\n"
    "       tgexport check MODEL [OPTION]...\n"
    "       tgexport explain MODEL [OPTION]...\n"
    "       tgexport report MODEL|PACKAGE [[NAME=]INPUT...] [-o X.html] [OPTION]...\n"
    "       tgexport diff OLD NEW [--json]\n"
    "       tgexport inspect PACKAGE [--json | --graph | --source]\n"
    "       tgexport run PACKAGE [NAME=]INPUT... [-o DIR] [OPTION]...\n"
    "       tgexport bench PACKAGE [[NAME=]INPUT...] [OPTION]... [--profile]\n"
    "       tgexport cache [list [BUNDLE] | import BUNDLE | export FILE.json [PACKAGE] | clear]\n"
    "       tgexport ops\n"
    "       tgexport opcheck [OP | MODEL]... [--op-source FILE.c]...";

static void print_help(tg_arena *arena, const char *form)
{
    if (*form) {
        fputs(tg_flags_text(arena, form), stdout);
        return;
    }
    printf(
        "%s\n\n"
        "Turns MODEL into a standalone library. It is a .tg, a .pt2[:NAME], or model.py[:NAME],\n"
        "where NAME (build) returns a module and example inputs. An INPUT is a .npy, a .npz, a "
        "PNG\n"
        "or a JPEG.\n\n%s\n"
        "TG_LOGS=dynamic,guards,graph,code,time logs what happens.\n"
        "Exit status: 1 failed, 2 wrong usage, 3 a constraint or guard failed, 4 unsupported,\n"
        "5 a damaged file, 6 out of memory, 7 out of time.\n",
        synopsis, tg_flags_text(arena, form));
}

static bool list_ops(const tg_command *command)
{
    tg_schemas schemas = tg_registry_schemas(command->arena);
    TG_EACH(schema, schemas)
        puts(*schema);
    return true;
}

typedef struct {
    const char *name;
    bool (*run)(const tg_command *);
    const char *operand; /* the one that it needs, if any */
    unsigned flags;      /* those that it takes */
    bool takes_more;
} subcommand;

static const subcommand export = {"an export", tg_command_export, "MODEL",
                                  TG_FOR_EXPORT | TG_FOR_TOOLS};
static const subcommand subcommands[] = {
    {"inspect", tg_command_inspect, "PACKAGE", TG_FOR_INSPECT},
    {"run", tg_command_run, "PACKAGE", TG_FOR_RUN | TG_FOR_TOOLS, true},
    {"bench", tg_command_bench, "PACKAGE", TG_FOR_BENCH | TG_FOR_TOOLS, true},
    {"diff", tg_command_diff, "package and its successor", TG_FOR_TOOLS, true},
    {"report", tg_command_report, "MODEL or a PACKAGE", TG_FOR_EXPORT | TG_FOR_REPORT, true},
    {"ops", list_ops},
    {"check", tg_command_check, "MODEL", TG_FOR_EXPORT | TG_FOR_TOOLS},
    {"explain", tg_command_explain, "MODEL", TG_FOR_EXPORT},
    {"opcheck", tg_command_opcheck, NULL, TG_FOR_OPCHECK, true},
    {"serve", tg_command_serve, NULL, TG_FOR_TRIALS | TG_FOR_TRACING},
    {"cache", tg_command_cache, NULL, 0, true},
};

/* The separator may be given too. */
static bool set_prefix(tg_command *command, const char *text)
{
    const char *name = tg_string(command->arena, text, strlen(text) - tg_ends_with(text, "_"));
    command->toolchain.prefix = name;
    if (!isalpha((unsigned char)*name) || strcmp(tg_identifier(command->arena, name), name) != 0)
        return tg_fail(command->error, TG_BAD_ARGUMENT,
                       "--prefix takes a letter and then letters, digits and _, not \"%s\"", text);
    return !tg_starts_with(tg_format(command->arena, "%s_", name), "tg_") ||
           tg_fail(command->error, TG_BAD_ARGUMENT,
                   "--prefix %s: names that begin with tg_ are tgexport's own", text);
}

static bool interpret_flags(tg_command *command)
{
    const tg_flags *flags = &command->flags;
    tg_toolchain *toolchain = &command->toolchain;
    command->options = (tg_options){sizeof(tg_options),
                                    flags->threads,
                                    flags->seed,
                                    flags->max_pixels,
                                    .max_bytes = flags->max_bytes,
                                    .has_seed = flags->given.seed && !flags->seed,
                                    .flushes_denormals = flags->flushes_denormals,
                                    .max_seconds = flags->max_seconds};
    command->customs.allows_fallback = flags->allows_fallback;
    tg_precision_named(flags->precision_name, &command->precision);
    toolchain->is_static = flags->output && tg_ends_with(flags->output, ".a");
    if (flags->backend)
        toolchain->backend = strcmp(flags->backend, tg_backend_name(TG_BACKEND_TCC)) == 0
                                 ? TG_BACKEND_TCC
                                 : TG_BACKEND_CC;
    TG_EACH(pair, flags->metadata)
        if (!strchr(*pair, '=') || **pair == '=')
            return tg_fail(command->error, TG_BAD_ARGUMENT,
                           "--metadata takes KEY=VALUE, not \"%s\"", *pair);
    TG_EACH(spec, flags->specs)
        if (!tg_dynamics_parse(command->arena, *spec, &command->dynamics, command->error))
            return false;
    return (!flags->target || tg_target_named(flags->target, &toolchain->target, command->error)) &&
           (!flags->prefix || set_prefix(command, flags->prefix));
}

/* What is wrong with the flags of an export, or NULL. */
static const char *conflict_in_export(const tg_command *command)
{
    const tg_flags *f = &command->flags;
    const bool is_report = command->subcommand && strcmp(command->subcommand, "report") == 0;
    if (is_report && f->output && !tg_ends_with(f->output, ".html") &&
        !tg_ends_with(f->output, ".htm"))
        return "the name of a report must end in .html";
    if (f->source_folder && !*f->source_folder)
        return "--emit-source needs a folder";
    if (f->tunes && f->tuning)
        return "give either --tune or --tuning";
    if (command->precision == TG_AT_INT8 && !f->samples)
        return "--precision int8 needs real inputs to calibrate on\n"
               "fix: save some dozens of calls with numpy.savez, and name their folder with "
               "--samples; or take w8, which works without";
    if (f->given.max_error && !tg_is_quantised(command->precision))
        return "--max-error goes with --precision int8, w8 or w4";
    if (f->samples && f->skips_verifying && !tg_is_quantised(command->precision))
        return "--samples are for verification: give either those or --no-verify";
    if (!f->tunes && (f->given.tune_seconds || (f->given.threads && !is_report)))
        return "--tune-seconds and --threads go with --tune; a package gets its threads when it "
               "runs";
    if (!f->tunes && !f->tuning && f->tune_at.count)
        return "--tune-at goes with --tune or --tuning";
    if (f->tunes && command->toolchain.target != TG_NATIVE)
        return "--tune times this machine, which says nothing of another --target";
    if (f->output && tg_ends_with(f->output, ".tg") &&
        (f->tunes || f->tuning || f->target || f->source_folder || f->prefix || f->metadata.count ||
         command->precision != TG_AT_FP32))
        return "a .tg has no precision or tuning, target, prefix, metadata or sources: give those "
               "when you "
               "export it";
    return NULL;
}

static const subcommand *take_subcommand(tg_command *command)
{
    for (size_t i = 0; i < TG_COUNT(subcommands) && command->operands.count; i++) {
        if (strcmp(command->operands.items[0], subcommands[i].name) == 0) {
            command->subcommand = *command->operands.items++;
            command->operands.count--;
            return &subcommands[i];
        }
    }
    return &export;
}

static bool run(tg_command *command, const subcommand *chosen)
{
    bool takes_model = chosen->flags & TG_FOR_EXPORT;
    if (takes_model && !tg_find_model(command))
        return false;
    if (!tg_compile_sources(command->arena, &command->toolchain, command->flags.op_sources,
                            &command->customs, command->error))
        return false;
    const char *model = takes_model ? command->operands.items[0] : "";
    if (tg_ends_with(model, ".py"))
        return tg_file_read(command->arena, model, &(tg_bytes){0}, command->error) &&
               tg_command_trace(command, model);
    if (command->flags.samples && !tg_is_quantised(command->precision))
        return tg_fail(command->error, TG_BAD_ARGUMENT,
                       "--samples are compared with the model in Python or calibrate integers, so "
                       "they need a model.py, not %s, or --precision int8, w8 or w4",
                       model);
    return chosen->run(command);
}

static bool dispatch(tg_command *command)
{
    const tg_flags *flags = &command->flags;
    command->operands = flags->operands;
    const subcommand *chosen = take_subcommand(command);
    command->result = flags->shows_json && chosen->flags & TG_FOR_TOOLS ? json_object() : NULL;
    const char *stray = tg_flag_not_for(flags, chosen->flags);
    if (stray)
        return tg_fail(command->error, TG_BAD_ARGUMENT, "%s takes no --%s", chosen->name, stray);
    if (!interpret_flags(command))
        return false;
    const char *conflict = chosen->flags & TG_FOR_EXPORT ? conflict_in_export(command) : NULL;
    if (flags->shows_json + flags->shows_graph + flags->shows_source > 1)
        conflict = "give only one of --json, --graph and --source";
    if (conflict)
        return tg_fail(command->error, TG_BAD_ARGUMENT, "%s", conflict);
    size_t needed = chosen->operand != NULL;
    if (command->operands.count < needed)
        return tg_fail(command->error, TG_BAD_ARGUMENT, "%s needs a %s\n%s", chosen->name,
                       chosen->operand, synopsis);
    if (command->operands.count > needed && !chosen->takes_more)
        return tg_fail(command->error, TG_BAD_ARGUMENT, "%s is one argument too many; %s",
                       command->operands.items[needed],
                       command->dynamics.count ? "quote a --dynamic that has spaces"
                                               : "see tgexport --help");
    return run(command, chosen);
}

void tg_say(const tg_command *command, const char *format, ...)
{
    tg_text line = {.arena = command->arena};
    va_list arguments;
    va_start(arguments, format);
    tg_text_vprintf(&line, format, arguments);
    va_end(arguments);
    if (!command->result)
        tg_print(stdout, tg_text_string(&line));
}

void tg_add_result(const tg_command *command, json_t *object)
{
    json_object_update_new(command->result, object);
}

/* Whatever has happened, it is one object. */
static void print_result(const tg_command *command)
{
    const tg_error *error = command->error;
    json_t *whole =
        json_pack("{sb si so s[]}", "ok", !error->status, "status", error->status, "error",
                  tg_json_string(command->arena, error->message.data), "violations");
    json_object_update_new(whole, command->result);
    puts(tg_json_text(command->arena, whole));
}

int tg_main(int argc, char **argv)
{
    tg_arena arena = {0};
    tg_error error = {.message.arena = &arena};
    tg_command command = {&arena, &error};
    if (tg_logs_check(&error) && tg_flags_read(&arena, argc, argv, &command.flags, &error)) {
        if (command.flags.help)
            print_help(&arena, command.flags.help);
        else if (command.flags.shows_version)
            puts("tgexport " TG_VERSION);
        else
            dispatch(&command);
    }
    tg_progress_end();
    if (command.result)
        print_result(&command);
    if (fflush(stdout) || ferror(stdout))
        tg_error_set(&error, TG_FAILED, "cannot write to standard output");
    if (error.message.length)
        tg_print(stderr, tg_format(&arena, "error: %s", tg_text_string(&error.message)));
    tg_temporary_remove_all();
    tg_arena_free(&arena);
    return error.status;
}

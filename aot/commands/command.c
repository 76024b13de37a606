/* Reads the command line. */
#include "aot/commands/command.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "export/derive/registry.h"
#include "support/log.h"
#include "support/temporary.h"
#include "support/version.h"

static const char usage[] =
    "usage: tgexport MODEL [-o OUT] [--dynamic SPEC]... [--backend cc|tcc] [--strict]\n"
    "                      [--precision fp32|bf16x3|bf16] [--tune | --tuning BUNDLE] [--target "
    "TRIPLE]\n"
    "       tgexport check MODEL [export's options] [--json]\n"
    "       tgexport explain MODEL [export's options]\n"
    "       tgexport inspect PACKAGE [--json | --graph | --source]\n"
    "       tgexport run PACKAGE [NAME=]INPUT... [-o DIR] [--threads N] [--seed N]\n"
    "                            [--max-pixels N] [--max-bytes N] [--max-seconds S]\n"
    "                            [--flush-denormals]\n"
    "       tgexport bench PACKAGE [[NAME=]INPUT...] [run's options] [--profile]\n"
    "       tgexport cache [list [BUNDLE] | import BUNDLE | export FILE.json [PACKAGE] | clear]\n"
    "       tgexport ops\n"
    "       tgexport opcheck [OP | MODEL]... [--op-source FILE.c]...\n"
    "\n"
    "Turns MODEL into a standalone library. It is a .tg, a .pt2[:NAME], or model.py[:NAME],\n"
    "where NAME (build) returns a module and example inputs. An INPUT is a .npy, a .npz, a PNG\n"
    "or a JPEG.\n"
    "\n"
    "  -o OUT              x.tgx (the default), x.so or x.a with x.h, or x.tg with x.safetensors\n"
    "  --dynamic SPEC      dim0, x.dim1=length, dim0=batch:1..64, y.dim0=2*n+1, "
    "x.dim2=auto|static\n"
    "  --backend NAME      cc, the system's compiler and the default, or tcc, which is built in\n"
    "  --strict            refuse whatever is not proved\n"
    "  --precision NAME    of large layers: fp32 (the default), bf16x3 (16 bits) or bf16 (8 bits)\n"
    "  --tune              time the methods for each heavy op, and keep the best\n"
    "  --tune-at SIZES     at these sizes, such as batch=1,length=128; may be repeated\n"
    "  --tune-seconds N    for about this long at most (60), and with --threads N\n"
    "  --tuning BUNDLE     take the methods from a bundle or a tuned .tgx, and time nothing\n"
    "  --target TRIPLE     x86_64-linux-gnu (the default), or aarch64-linux-gnu by a cross "
    "compiler\n"
    "  --emit-source DIR   write C, weights and a Makefile that build the library\n"
    "  --prefix NAME       call the functions NAME_instance_new and so on, to link several models\n"
    "  --python PATH       the Python that traces a model.py; else that of the environment or "
    "PATH\n"
    "  --no-verify         do not compare the package with the model of a model.py\n"
    "  --samples DIR       also compare them on real calls: each .npz in DIR is one\n"
    "  --trust-trace       take an archive to hold at sizes 0 and 1, and along its static axes\n"
    "  --stacks full       show every frame in reports\n"
    "  --op-source FILE.c  compile in your own functions for ops that tgexport does not know\n"
    "  --allow-fallback    leave such ops to functions that the host registers\n"
    "\n"
    "TG_LOGS=dynamic,guards,graph,code,time logs what happens.\n"
    "Exit status: 1 failed, 2 wrong usage, 3 a constraint or guard failed, 4 unsupported,\n"
    "5 a damaged file, 6 out of memory, 7 out of time.\n";

/* An option's code is a letter, so that a command can list the ones it takes in a string. */
static const struct option options[] = {
    {"output", required_argument, NULL, 'o'},
    {"dynamic", required_argument, NULL, 'd'},
    {"backend", required_argument, NULL, 'b'},
    {"strict", no_argument, NULL, 's'},
    {"precision", required_argument, NULL, 'p'},
    {"json", no_argument, NULL, 'j'},
    {"graph", no_argument, NULL, 'g'},
    {"source", no_argument, NULL, 'c'},
    {"threads", required_argument, NULL, 't'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},
    {"trust-trace", no_argument, NULL, 'r'},
    {"stacks", required_argument, NULL, 'k'},
    {"op-source", required_argument, NULL, 'u'},
    {"allow-fallback", no_argument, NULL, 'f'},
    {"seed", required_argument, NULL, 'e'},
    {"max-pixels", required_argument, NULL, 'x'},
    {"profile", no_argument, NULL, 'P'},
    {"tune", no_argument, NULL, 'T'},
    {"tune-at", required_argument, NULL, 'A'},
    {"tune-seconds", required_argument, NULL, 'S'},
    {"tuning", required_argument, NULL, 'B'},
    {"python", required_argument, NULL, 'y'},
    {"no-verify", no_argument, NULL, 'n'},
    {"target", required_argument, NULL, 'a'},
    {"emit-source", required_argument, NULL, 'E'},
    {"prefix", required_argument, NULL, 'N'},
    {"max-bytes", required_argument, NULL, 'm'},
    {"max-seconds", required_argument, NULL, 'D'},
    {"flush-denormals", no_argument, NULL, 'F'},
    {"samples", required_argument, NULL, 'M'},
    {0},
};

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
    const char *options;
    const char *operand; /* the one that it needs, if any */
    bool takes_more;
} subcommand;

#define EXPORT_OPTIONS "odbsprkufTASBtynaENM"
static const subcommand export = {"an export", tg_command_export, EXPORT_OPTIONS, "MODEL"};
static const subcommand subcommands[] = {
    {"inspect", tg_command_inspect, "jgc", "PACKAGE"},
    {"run", tg_command_run, "otexmDF", "PACKAGE", true},
    {"bench", tg_command_bench, "texmDFP", "PACKAGE", true},
    {"ops", list_ops, ""},
    {"check", tg_command_check, EXPORT_OPTIONS "j", "MODEL"},
    {"explain", tg_command_explain, EXPORT_OPTIONS, "MODEL"},
    {"opcheck", tg_command_opcheck, "bu", NULL, true},
    {"cache", tg_command_cache, "", NULL, true},
};

static bool set_backend(tg_command *command, const char *name)
{
    command->toolchain.backend = strcmp(name, "tcc") == 0 ? TG_BACKEND_TCC : TG_BACKEND_CC;
    return strcmp(name, tg_backend_name(command->toolchain.backend)) == 0 ||
           tg_fail(command->error, TG_BAD_ARGUMENT, "--backend is cc or tcc, not %s", name);
}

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

static bool set_output_option(tg_command *command, int code, const char *value)
{
    if (code == 'a')
        return tg_target_named(value, &command->toolchain.target, command->error);
    if (code == 'N')
        return set_prefix(command, value);
    if (code == 'E') {
        command->source_folder = value;
        return *value || tg_fail(command->error, TG_BAD_ARGUMENT, "--emit-source needs a folder");
    }
    command->output = value;
    command->toolchain.is_static = tg_ends_with(value, ".a");
    return true;
}

static bool read_number(tg_command *command, const char *option, const char *text, uint64_t most,
                        uint64_t *out)
{
    char *end;
    errno = 0;
    *out = strtoull(text, &end, 10);
    return (isdigit((unsigned char)*text) && !*end && !errno && *out <= most) ||
           tg_fail(command->error, TG_BAD_ARGUMENT, "--%s takes a number of at least 0, not %s",
                   option, text);
}

static bool set_deadline(tg_command *command, const char *text)
{
    char *end;
    command->options.max_seconds = strtod(text, &end);
    return (end > text && !*end && command->options.max_seconds >= 0) ||
           tg_fail(command->error, TG_BAD_ARGUMENT,
                   "--max-seconds takes a number such as 0.5, not %s", text);
}

static bool set_instance_option(tg_command *command, int code, const char *text)
{
    uint64_t number;
    if (code == 'D')
        return set_deadline(command, text);
    if (code == 'e') {
        const bool is_read = read_number(command, "seed", text, UINT64_MAX, &command->options.seed);
        command->options.has_seed = !command->options.seed;
        return is_read;
    }
    if (!read_number(command,
                     code == 't'   ? "threads"
                     : code == 'x' ? "max-pixels"
                                   : "max-bytes",
                     text, code == 't' ? INT32_MAX : INT64_MAX, &number))
        return false;
    if (code == 't')
        command->options.threads = (int32_t)number;
    else
        *(code == 'x' ? &command->options.max_pixels : &command->options.max_bytes) =
            (int64_t)number;
    return true;
}

static bool set_tuning_option(tg_command *command, int code, const char *text)
{
    uint64_t seconds = command->tune_seconds;
    if (code == 'S' && !read_number(command, "tune-seconds", text, INT32_MAX, &seconds))
        return false;
    command->tune_seconds = seconds ? (int64_t)seconds : 1;
    command->tunes |= code == 'T';
    command->tuning = code == 'B' ? text : command->tuning;
    if (code == 'A')
        TG_PUSH(command->arena, command->tune_at, text);
    return true;
}

static bool export_options_agree(const tg_command *command, const char *given)
{
    const char *problem = NULL;
    if (command->tunes && command->tuning)
        problem = "give either --tune or --tuning";
    else if (command->samples && command->skips_verifying)
        problem = "--samples are for verification: give either those or --no-verify";
    else if (!command->tunes && strpbrk(given, "St"))
        problem =
            "--tune-seconds and --threads go with --tune; a package gets its threads when it runs";
    else if (!command->tunes && !command->tuning && command->tune_at.count)
        problem = "--tune-at goes with --tune or --tuning";
    else if (command->tunes && command->toolchain.target != TG_X86_64)
        problem = "--tune times this machine, which says nothing of another --target";
    else if (command->output && tg_ends_with(command->output, ".tg") &&
             (strpbrk(given, "TBaEN") || command->precision != TG_FP32))
        problem = "a .tg has no precision or tuning, target, prefix or sources: give those when "
                  "you export it";
    return !problem || tg_fail(command->error, TG_BAD_ARGUMENT, "%s", problem);
}

static bool set_option(tg_command *command, int code, const char *value)
{
    switch (code) {
    case 'o':
    case 'a':
    case 'E':
    case 'N':
        return set_output_option(command, code, value);
    case 'd':
        return tg_dynamics_parse(command->arena, value, &command->dynamics, command->error);
    case 'b':
        return set_backend(command, value);
    case 's':
        return command->is_strict = true;
    case 'P':
        return command->profiles = true;
    case 'r':
        return command->trusts_trace = true;
    case 'k':
        command->shows_all_frames = strcmp(value, "full") == 0;
        return command->shows_all_frames || strcmp(value, "short") == 0 ||
               tg_fail(command->error, TG_BAD_ARGUMENT, "--stacks is short or full, not %s", value);
    case 'p':
        return tg_precision_named(value, &command->precision) ||
               tg_fail(command->error, TG_BAD_ARGUMENT,
                       "--precision is fp32, bf16x3 or bf16, not %s", value);
    case 'y':
        command->python = value;
        return true;
    case 'F':
        command->options.flushes_denormals = true;
        return true;
    case 'M':
        command->samples = value;
        return true;
    case 'n':
        return command->skips_verifying = true;
    case 'u':
        TG_PUSH(command->arena, command->op_sources, value);
        return true;
    case 'f':
        return command->customs.allows_fallback = true;
    case 'T':
    case 'A':
    case 'S':
    case 'B':
        return set_tuning_option(command, code, value);
    case 't':
    case 'e':
    case 'x':
    case 'm':
    case 'D':
        return set_instance_option(command, code, value);
    default:
        if (command->showing)
            return tg_fail(command->error, TG_BAD_ARGUMENT,
                           "give only one of --json, --graph and --source");
        command->showing = code == 'j'   ? TG_SHOW_JSON
                           : code == 'g' ? TG_SHOW_GRAPH
                                         : TG_SHOW_SOURCE;
        return true;
    }
}

static void keep_for_python(tg_command *command, int code, const char *value)
{
    for (const struct option *option = options; option->name && !strchr("dynM", code); option++)
        if (option->val == code)
            TG_PUSH(command->arena, command->flags,
                    tg_format(command->arena, option->has_arg ? "--%s=%s" : "--%s", option->name,
                              value));
}

/* Notes the code of each option in `given`. */
static bool read_arguments(tg_command *command, int argc, char **argv, tg_text *given)
{
    optind = opterr = 0;
    for (int code; (code = getopt_long(argc, argv, "-:o:h", options, NULL)) != -1;) {
        if (code == '?' || code == ':')
            return tg_fail(command->error, TG_BAD_ARGUMENT,
                           code == ':' ? "%s needs a value"
                                       : "unknown option %s; see tgexport --help",
                           optopt && code == '?' && !strchr(argv[optind - 1], '=')
                               ? tg_format(command->arena, "-%c", optopt)
                               : argv[optind - 1]);
        if (code == 1)
            TG_PUSH(command->arena, command->operands, optarg);
        else
            tg_text_printf(given, "%c", code);
        keep_for_python(command, code, optarg);
        if (code != 1 && code != 'h' && code != 'v' && !set_option(command, code, optarg))
            return false;
    }
    while (optind < argc)
        TG_PUSH(command->arena, command->operands, argv[optind++]);
    return true;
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
    bool takes_model = strchr(chosen->options, 'y');
    if (takes_model && !tg_find_model(command))
        return false;
    if (!tg_compile_sources(command->arena, &command->toolchain, command->op_sources,
                            &command->customs, command->error))
        return false;
    const char *model = takes_model ? command->operands.items[0] : "";
    if (tg_ends_with(model, ".py"))
        return tg_file_read(command->arena, model, &(tg_bytes){0}, command->error) &&
               tg_command_trace(command, model);
    if (command->samples)
        return tg_fail(
            command->error, TG_BAD_ARGUMENT,
            "--samples are compared with the model in Python, so they need a model.py, not %s",
            model);
    return chosen->run(command);
}

static bool dispatch(tg_command *command, const char *given)
{
    if (strpbrk(given, "hv"))
        return fputs(strchr(given, 'h') ? usage : "tgexport " TG_VERSION "\n", stdout) >= 0;
    const subcommand *chosen = take_subcommand(command);
    for (const struct option *option = options; option->name; option++)
        if (strchr(given, option->val) && !strchr(chosen->options, option->val))
            return tg_fail(command->error, TG_BAD_ARGUMENT, "%s takes no --%s", chosen->name,
                           option->name);
    if (strchr(chosen->options, 'T') && !export_options_agree(command, given))
        return false;
    size_t needed = chosen->operand != NULL;
    if (command->operands.count < needed)
        return tg_fail(command->error, TG_BAD_ARGUMENT, "%s needs a %s\n%.*s", chosen->name,
                       chosen->operand, (int)(strstr(usage, "\n\n") - usage), usage);
    if (command->operands.count > needed && !chosen->takes_more)
        return tg_fail(command->error, TG_BAD_ARGUMENT, "%s is one argument too many; %s",
                       command->operands.items[needed],
                       command->dynamics.count ? "quote a --dynamic that has spaces"
                                               : "see tgexport --help");
    return run(command, chosen);
}

int tg_main(int argc, char **argv)
{
    tg_arena arena = {0};
    tg_error error = {.message.arena = &arena};
    tg_command command = {&arena, &error, .tune_seconds = 60, .options.size = sizeof(tg_options)};
    tg_text given = {.arena = &arena};
    if (tg_logs_check(&error) && read_arguments(&command, argc, argv, &given))
        dispatch(&command, tg_text_string(&given));
    if (fflush(stdout) || ferror(stdout))
        tg_error_set(&error, TG_FAILED, "cannot write to standard output");
    if (error.message.length)
        tg_print(stderr, tg_format(&arena, "error: %s", tg_text_string(&error.message)));
    tg_temporary_remove_all();
    tg_arena_free(&arena);
    return error.status;
}

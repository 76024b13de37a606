/* MODEL.py: finds a Python that has PyTorch, and hands the command to python/tgexport. That traces
 * the model, and runs this program again on the archive. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "aot/commands/command.h"
#include "aot/embedded.h"
#include "support/json.h"
#include "support/process.h"
#include "support/temporary.h"

enum { TOO_OLD = 10, LACKS_TORCH, LACKS_NUMPY };
/* python/tgexport adds this to its status, so that no exit of the model's passes for its own. */
enum { OWN_EXIT = 80 };

/* Importing PyTorch would take seconds. */
static const char probe[] = "import sys\n"
                            "if sys.version_info < (3, 11): sys.exit(10)\n"
                            "from importlib.util import find_spec\n"
                            "sys.exit(11 if not find_spec('torch') else "
                            "12 if not find_spec('numpy') else 0)";
/* Python would run a __main__.py only from the top of the archive. */
static const char start[] = "import os, runpy, sys\n"
                            "sys.path[0] = os.path.abspath(sys.argv.pop(1))\n"
                            "runpy.run_module('tgexport', run_name='__main__')";

static tg_paths candidates(const tg_command *command)
{
    static const char *const environments[] = {"VIRTUAL_ENV", "CONDA_PREFIX"};
    tg_paths found = {0};
    if (command->flags.python) {
        TG_PUSH(command->arena, found, command->flags.python);
        return found;
    }
    for (size_t i = 0; i < TG_COUNT(environments); i++) {
        const char *home = getenv(environments[i]);
        if (home && *home)
            TG_PUSH(command->arena, found, tg_format(command->arena, "%s/bin/python", home));
    }
    TG_PUSH(command->arena, found, "python3");
    TG_PUSH(command->arena, found, "python");
    return found;
}

static const char *lack_of(tg_arena *arena, const char *python, int status)
{
    if (status == TOO_OLD)
        return tg_format(arena, "%s is older than 3.11", python);
    if (status != LACKS_TORCH && status != LACKS_NUMPY)
        return tg_format(arena, "%s does not run as a Python", python);
    return tg_format(arena, "%s has no %s: install it with `%s -m pip install torch numpy`", python,
                     status == LACKS_TORCH ? "PyTorch" : "NumPy", python);
}

static const char *find_python(const tg_command *command, const char *model)
{
    const char *problem = NULL;
    tg_error absence = {.message.arena = command->arena};
    tg_paths pythons = candidates(command);
    TG_EACH(python, pythons) {
        int status;
        if (!tg_process_run((const char *[]){*python, "-c", probe, NULL}, "/dev/null", &status,
                            &absence))
            continue;
        if (status == 0)
            return *python;
        problem = problem ? problem : lack_of(command->arena, *python, status);
    }
    tg_error_set(command->error, TG_FAILED,
                 "tracing %s needs Python with PyTorch, but %s\n"
                 "fix: activate an environment that has it, or name one with --python",
                 model, problem ? problem : tg_text_string(&absence.message));
    return NULL;
}

static json_t *strings(tg_arena *arena, tg_paths texts)
{
    json_t *list = json_array();
    TG_EACH(text, texts)
        json_array_append_new(list, tg_json_string(arena, *text));
    return list;
}

static const char *request_for(const tg_command *command, const char *path, const char *failure)
{
    tg_arena *arena = command->arena;
    tg_paths specs = {0}, flags = command->flags.passed_on;
    TG_EACH(spec, command->dynamics)
        TG_PUSH(arena, specs, tg_dynamic_text(arena, spec));
    const char *name = tg_base_name(path);
    const tg_paths inputs = {command->operands.items + 1, command->operands.count - 1};
    if (!command->flags.output &&
        (failure || (!command->flags.source_folder && !command->subcommand)))
        TG_PUSH(arena, flags,
                tg_format(arena, "--output=%.*s.%s", (int)(strlen(name) - strlen(".py")), name,
                          failure ? "html" : "tgx"));
    return tg_json_text(
        arena, json_pack("{so so ss? so so sb so si so so}", "path", tg_json_string(arena, path),
                         "function", tg_json_string(arena, command->part ? command->part : "build"),
                         "command", command->subcommand, "dynamic", strings(arena, specs), "flags",
                         strings(arena, flags), "verifies", !command->flags.skips_verifying,
                         "samples", tg_json_string(arena, command->flags.samples), "max_traces",
                         command->flags.max_traces, "inputs", strings(arena, inputs), "failure",
                         tg_json_string(arena, failure)));
}

bool tg_command_trace(tg_command *command, const char *path)
{
    tg_arena *arena = command->arena;
    const char *python = find_python(command, path);
    const char *folder = python ? tg_temporary_folder(arena, NULL, command->error) : NULL;
    if (!folder)
        return false;
    const char *package = tg_format(arena, "%s/tgexport.zip", folder);
    const char *loader_path = tg_format(arena, "%s/libtgrt.so.0", folder);
    const bool is_report = command->subcommand && strcmp(command->subcommand, "report") == 0;
    const char *failure = is_report ? tg_format(arena, "%s/failure", folder) : NULL;
    const tg_bytes loader = tg_embedded_loader();
    tg_members sources = tg_embedded_python(arena);
    const char *invoked_as =
        (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
    char self[PATH_MAX];
    int status;
    setenv("TGEXPORT", realpath(invoked_as, self) ? self : "tgexport", true);
    setenv("TGRT", loader_path, true);
    if (!tg_file_write(loader_path, &loader, 1, command->error) ||
        !tg_zip_write(package, sources.items, sources.count, command->error) ||
        !tg_process_run((const char *[]){python, "-c", start, package,
                                         request_for(command, path, failure), NULL},
                        NULL, &status, command->error))
        return false;
    status -= OWN_EXIT;
    if (status < 0 || status > TG_CANCELLED)
        return tg_fail(command->error, TG_FAILED,
                       "%s stopped while it traced %s, and nothing was exported", python, path);
    json_decref(command->result);
    command->result = NULL;
    tg_bytes message;
    if (failure && tg_file_exists(failure) &&
        (!tg_file_read(arena, failure, &message, command->error) ||
         !tg_report_failure(command, message.data)))
        return false;
    command->error->status = status; /* it has said why */
    return status == TG_OK;
}

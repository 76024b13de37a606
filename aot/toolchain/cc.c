/* The system's compiler, and its binutils. No shell is involved. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "aot/toolchain/tools.h"
#include "support/process.h"
#include "support/temporary.h"

/* A copy of `list`, and then the words of `text`, which may be NULL. */
static tg_paths with_words(tg_arena *arena, tg_paths list, const char *text, const char *separators)
{
    list.capacity = list.count;
    while (text && *(text += strspn(text, separators))) {
        TG_PUSH(arena, list, tg_string(arena, text, strcspn(text, separators)));
        text += strcspn(text, separators);
    }
    return list;
}

static tg_paths words_of(tg_arena *arena, const char *text)
{
    return with_words(arena, (tg_paths){0}, text, " \t\n");
}

static bool is_installed(tg_arena *arena, const char *name)
{
    if (strchr(name, '/'))
        return access(name, X_OK) == 0;
    tg_paths folders = with_words(arena, (tg_paths){0}, getenv("PATH"), ":");
    TG_EACH(folder, folders)
        if (access(tg_format(arena, "%s/%s", *folder, name), X_OK) == 0)
            return true;
    return false;
}

const char *tg_run_quietly(tg_arena *arena, tg_paths command, const char *const *rest,
                           const char *folder, const char *failure, tg_error *error)
{
    command.capacity = command.count;
    do
        TG_PUSH(arena, command, *rest);
    while (*rest++);
    const char *log = tg_format(arena, "%s/log", folder);
    int status;
    tg_bytes said;
    if (!tg_process_run(command.items, log, &status, error) ||
        !tg_file_read(arena, log, &said, error))
        return NULL;
    if (status)
        tg_error_set(error, TG_FAILED, "%s %s%s%.2000s", command.items[0], failure,
                     said.size ? ":\n" : "", (const char *)said.data);
    return status ? NULL : said.data;
}

static bool compiles_for(tg_arena *arena, tg_paths compiler, const char *triple)
{
    tg_error ignored = {.message.arena = arena};
    const char *folder = tg_temporary_folder(arena, NULL, &ignored);
    const char *machine =
        folder ? tg_run_quietly(arena, compiler, (const char *[]){"-dumpmachine", NULL}, folder, "",
                                &ignored)
               : NULL;
    return machine && strncmp(machine, triple, strcspn(triple, "-")) == 0;
}

tg_paths tg_cc_find(tg_arena *arena, tg_target target)
{
    const char *triple = tg_target_name(target);
    tg_paths command = words_of(arena, getenv("CC"));
    if (!command.count || (target != TG_NATIVE && !compiles_for(arena, command, triple)))
        command = words_of(arena, target == TG_NATIVE ? "cc" : tg_format(arena, "%s-gcc", triple));
    return command.count && is_installed(arena, command.items[0]) ? command : (tg_paths){0};
}

/* So that it is not taken for an option, or a file of options. */
static const char *as_operand(tg_arena *arena, const char *path)
{
    return *path == '-' || *path == '@' ? tg_format(arena, "./%s", path) : path;
}

bool tg_cc_compile(tg_arena *arena, const tg_toolchain *toolchain, const char *source,
                   const char *folder, const char *object, tg_error *error)
{
    const char *path = as_operand(arena, source);
    /* __FILE__, as in an assertion, must not depend on where the source lies. */
    const char *hiding =
        tg_format(arena, "-fmacro-prefix-map=%.*s=", (int)(tg_base_name(path) - path), path);
    return tg_run_quietly(
        arena, with_words(arena, toolchain->compiler, TG_OP_SOURCE_FLAGS, " "),
        (const char *[]){hiding, "-I", folder, "-x", "c", "-c", path, "-o", object, NULL}, folder,
        tg_format(arena, "cannot compile %s", source), error);
}

/* Compiles the model and links it with the job's inputs. */
static bool combine(tg_arena *arena, const tg_link_job *job, const char *flags,
                    const char *const *rest, tg_error *error)
{
    const char *source = tg_format(arena, "%s/model.c", job->folder);
    tg_paths command = with_words(arena, job->toolchain->compiler, flags, " ");
    TG_PUSH(arena, command, source);
    TG_EACH(input, job->inputs)
        TG_PUSH(arena, command, *input);
    const bool has_other_way = !tg_beyond_tcc(job->toolchain);
    return tg_file_write(source, &(tg_bytes){job->source, strlen(job->source)}, 1, error) &&
           tg_run_quietly(arena, command, rest, job->folder,
                          has_other_way ? "failed (--backend tcc needs no compiler)" : "failed",
                          error);
}

static bool run_binutil(tg_arena *arena, const tg_link_job *job, const char *name,
                        const char *options, const char *const *files, tg_error *error)
{
    const char *question[] = {tg_format(arena, "-print-prog-name=%s", name), NULL};
    const char *path =
        tg_run_quietly(arena, job->toolchain->compiler, question, job->folder, "failed", error);
    return path &&
           tg_run_quietly(
               arena, with_words(arena, with_words(arena, (tg_paths){0}, path, "\n"), options, " "),
               files, job->folder, "failed", error);
}

/* One object, in which all but the model's functions are local. */
static bool make_object(tg_arena *arena, const tg_link_job *job, tg_error *error)
{
    return combine(arena, job, TG_MODEL_FLAGS " " TG_RELOCATABLE_FLAGS,
                   (const char *[]){"-o", job->output, NULL}, error) &&
           run_binutil(arena, job, "objcopy", tg_exports_options(arena, job->toolchain->prefix),
                       (const char *[]){job->output, NULL}, error);
}

bool tg_cc_archive(tg_arena *arena, const tg_link_job *job, tg_bytes *out, tg_error *error)
{
    const char *archive = tg_format(arena, "%s/model.a", job->folder);
    return run_binutil(arena, job, "ar", "rcsD", (const char *[]){archive, job->output, NULL},
                       error) &&
           tg_file_read(arena, archive, out, error);
}

bool tg_cc_link(tg_arena *arena, const tg_link_job *job, tg_error *error)
{
    if (job->toolchain->is_static)
        return make_object(arena, job, error);
    const char *script = tg_format(arena, "%s/exports", job->folder),
               *exports = tg_exports_script(arena, job->toolchain->prefix);
    /* Before glibc 2.34, threads are in a library of their own. */
    const char *rest[] = {"-Xlinker",
                          tg_format(arena, "--version-script=%s", script),
                          tg_format(arena, "-Wl,--build-id=0x%s", job->build_id),
                          "-lm",
                          "-Wl,--no-as-needed",
                          "-l:libpthread.so.0",
                          "-o",
                          job->output,
                          NULL};
    return tg_file_write(script, &(tg_bytes){exports, strlen(exports)}, 1, error) &&
           combine(arena, job, TG_MODEL_FLAGS " " TG_SHARED_FLAGS, rest, error);
}

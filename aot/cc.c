/* The system's compiler: $CC, or else cc. No shell is involved. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "aot/toolchain.h"
#include "support/file.h"

typedef TG_LIST(const char *) words;

static words split(tg_arena *arena, const char *text, const char *separators)
{
    words list = {0};
    while (text && *(text += strspn(text, separators))) {
        TG_PUSH(arena, list, tg_string(arena, text, strcspn(text, separators)));
        text += strcspn(text, separators);
    }
    return list;
}

static words compiler(tg_arena *arena)
{
    words command = split(arena, getenv("CC"), " \t");
    return command.count ? command : split(arena, "cc", " ");
}

bool tg_cc_exists(tg_arena *arena)
{
    const char *name = compiler(arena).items[0];
    if (strchr(name, '/'))
        return access(name, X_OK) == 0;
    words folders = split(arena, getenv("PATH"), ":");
    TG_EACH(folder, folders)
        if (access(tg_format(arena, "%s/%s", *folder, name), X_OK) == 0)
            return true;
    return false;
}

/* `command` ends with NULL. All that it prints goes to the file `log`. */
static bool run(tg_arena *arena, const char **command, const char *log, tg_error *error)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t child;
    int problem = posix_spawnp(&child, command[0], &actions, NULL, (char **)command, environ),
        status = 1;
    posix_spawn_file_actions_destroy(&actions);
    if (problem)
        return tg_fail(error, TG_FAILED, "cannot run %s: %s", command[0], strerror(problem));
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    tg_bytes said;
    return status == 0 ||
           (tg_file_read(arena, log, &said, error) &&
            tg_fail(error, TG_FAILED, "%s failed (--backend tcc needs no compiler)%s%.2000s",
                    command[0], said.size ? ":\n" : "", (const char *)said.data));
}

bool tg_cc_link(tg_arena *arena, const tg_link_job *job, tg_error *error)
{
    /* Integers wrap and reals round as written, as they do under libtcc. */
    static const char flags[] =
        "-std=c11 -O2 -ftree-vectorize -fwrapv -ffp-contract=off -fno-math-errno -w -fPIC -shared "
        "-Wl,-Bsymbolic,--as-needed,--build-id=none,-z,noexecstack,-z,now,-z,defs";
    static const char exports[] =
        "{ global: tg_abi_version; tg_manifest; tg_instance_*; local: *; };\n";
    const char *source = tg_format(arena, "%s/model.c", job->folder),
               *script = tg_format(arena, "%s/exports", job->folder);
    words command = compiler(arena), options = split(arena, flags, " ");
    TG_EACH(option, options)
        TG_PUSH(arena, command, *option);
    const char *rest[] = {"-Xlinker",       tg_format(arena, "--version-script=%s", script),
                          source,           job->runtime_object,
                          job->data_object, "-lm",
                          "-pthread",       "-o",
                          job->library,     NULL};
    for (size_t i = 0; i < TG_COUNT(rest); i++)
        TG_PUSH(arena, command, rest[i]);
    return tg_file_write(source, &(tg_bytes){job->source, strlen(job->source)}, 1, error) &&
           tg_file_write(script, &(tg_bytes){exports, strlen(exports)}, 1, error) &&
           run(arena, command.items, tg_format(arena, "%s/log", job->folder), error);
}

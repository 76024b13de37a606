/* The system's compiler: $CC, or else cc. No shell is involved. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "aot/toolchain.h"
#include "support/file.h"
#include "support/process.h"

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

/* `rest` ends with NULL. What the compiler prints is shown only after `failure`. */
static bool run(tg_arena *arena, words command, const char *const *rest, const char *folder,
                const char *failure, tg_error *error)
{
    do
        TG_PUSH(arena, command, *rest);
    while (*rest++);
    const char *log = tg_format(arena, "%s/log", folder);
    int status;
    if (!tg_process_run(command.items, log, &status, error))
        return false;
    tg_bytes said;
    return status == 0 || (tg_file_read(arena, log, &said, error) &&
                           tg_fail(error, TG_FAILED, "%s %s%s%.2000s", command.items[0], failure,
                                   said.size ? ":\n" : "", (const char *)said.data));
}

bool tg_cc_compile(tg_arena *arena, const char *source, const char *folder, const char *object,
                   tg_error *error)
{
    const char *rest[] = {"-O2",
                          "-ftree-vectorize",
                          "-fPIC",
                          "-I",
                          folder,
                          "-x",
                          "c",
                          "-c",
                          *source == '-' || *source == '@' ? tg_format(arena, "./%s", source)
                                                           : source,
                          "-o",
                          object,
                          NULL};
    return run(arena, compiler(arena), rest, folder, tg_format(arena, "cannot compile %s", source),
               error);
}

bool tg_cc_link(tg_arena *arena, const tg_link_job *job, tg_error *error)
{
    /* Integers wrap and reals round as written, as they do under libtcc. At -O2, gcc's search for
     * identical functions takes time that grows with the square of the steps. */
    static const char flags[] =
        "-std=c11 -O1 -ftree-vectorize -fwrapv -ffp-contract=off -fno-math-errno -w -fPIC -shared "
        "-Wl,-Bsymbolic,--as-needed,--build-id=none,-z,noexecstack,-z,now,-z,defs";
    static const char exports[] =
        "{ global: tg_abi_version; tg_manifest; tg_instance_*; local: *; };\n";
    const char *source = tg_format(arena, "%s/model.c", job->folder),
               *script = tg_format(arena, "%s/exports", job->folder);
    words command = compiler(arena), options = split(arena, flags, " ");
    TG_EACH(option, options)
        TG_PUSH(arena, command, *option);
    TG_PUSH(arena, command, source);
    TG_EACH(input, job->inputs)
        TG_PUSH(arena, command, *input);
    const char *rest[] = {"-Xlinker", tg_format(arena, "--version-script=%s", script),
                          "-lm",      "-pthread",
                          "-o",       job->library,
                          NULL};
    return tg_file_write(source, &(tg_bytes){job->source, strlen(job->source)}, 1, error) &&
           tg_file_write(script, &(tg_bytes){exports, strlen(exports)}, 1, error) &&
           run(arena, command, rest, job->folder, "failed (--backend tcc needs no compiler)",
               error);
}

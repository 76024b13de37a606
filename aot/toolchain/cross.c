/* The runtime for another machine. Compiling it takes a while, so the cache keeps it, after its
 * checksum, under a hash of the sources and the compiler. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "aot/cache.h"
#include "aot/embedded.h"
#include "aot/toolchain/tools.h"
#include "runtime/instance/cpus.h"
#include "runtime/loader/format.h"
#include "support/log.h"
#include "support/temporary.h"

typedef struct {
    tg_arena *arena;
    const tg_toolchain *toolchain;
    const char *name, *folder, *compiler;
    tg_error *error;
} job;

static const char *key_of(const job *j)
{
    const char *version =
        tg_run_quietly(j->arena, j->toolchain->compiler, (const char *[]){"--version", NULL},
                       j->folder, "does not run", j->error);
    if (!version)
        return NULL;
    tg_text all = {.arena = j->arena};
    tg_text_printf(&all, "%s\n%s\n%s", j->name, j->compiler, version);
    tg_members sources = tg_embedded_runtime_sources(j->arena);
    TG_EACH(source, sources)
        tg_text_append(&all, source->bytes.data, source->bytes.size);
    return tg_hash_of(j->arena, all.data);
}

static bool is_cached(tg_arena *arena, const char *path, tg_bytes *out)
{
    tg_bytes file;
    if (!tg_file_read(arena, path, &file, &(tg_error){.message.arena = arena}) ||
        file.size < sizeof(tg_checksum))
        return false;
    *out =
        (tg_bytes){(const char *)file.data + sizeof(tg_checksum), file.size - sizeof(tg_checksum)};
    return strcmp(file.data, tg_checksum_of(out->data, out->size).text) == 0;
}

static bool build(const job *j, tg_bytes *out)
{
    tg_arena *arena = j->arena;
    const char *triple = tg_target_name(j->toolchain->target),
               *goal = tg_format(arena, "objects/%s", j->name);
    tg_print(stderr,
             tg_format(arena, "compiling %s for %s; the cache will keep it", j->name, triple));
    /* A make that runs tgexport passes on its own options and variables. */
    unsetenv("MAKEFLAGS");
    unsetenv("OBJCOPY");
    const char *make = "make";
    const char *rest[] = {"-s",
                          "WARNINGS=",
                          tg_format(arena, "-j%d", tg_usable_cpus()),
                          "-C",
                          j->folder,
                          "-f",
                          "runtime/runtime.mk",
                          "SHIPPED=objects",
                          tg_format(arena, "CC=%s", j->compiler),
                          goal,
                          NULL};
    const char *failure =
        strcmp(j->name, "codecs.a") == 0
            ? "could not make the codecs, which need that machine's libpng and libjpeg"
            : "could not make the runtime";
    return tg_write_runtime_sources(arena, j->folder, j->error) &&
           tg_run_quietly(arena, (tg_paths){&make, 1}, rest, j->folder, failure, j->error) &&
           tg_file_read(arena, tg_format(arena, "%s/%s", j->folder, goal), out, j->error);
}

/* For make's shell, which works in another folder. */
static const char *quoted_command(tg_arena *arena, tg_paths words)
{
    tg_text text = {.arena = arena};
    TG_EACH(word, words) {
        const bool is_relative = word == words.items && strchr(*word, '/') && **word != '/';
        char *absolute = is_relative ? realpath(*word, NULL) : NULL;
        for (const char *c = absolute ? absolute : *word; *c; c++)
            tg_text_printf(&text,
                           *c == '$'                                         ? "\\$%c"
                           : strchr("-_/.=", *c) || tg_is_name_character(*c) ? "%c"
                                                                             : "\\%c",
                           *c);
        tg_text_printf(&text, " ");
        free(absolute);
    }
    return tg_text_string(&text);
}

bool tg_cross_runtime(tg_arena *arena, const tg_toolchain *toolchain, const char *name,
                      tg_bytes *out, tg_error *error)
{
    const job j = {arena,
                   toolchain,
                   name,
                   tg_temporary_folder(arena, NULL, error),
                   quoted_command(arena, toolchain->compiler),
                   error};
    const char *key = j.folder ? key_of(&j) : NULL;
    if (!key)
        return false;
    tg_error uncached = {.message.arena = arena};
    const char *cache = tg_cache_folder(arena, &uncached);
    const char *path = cache ? tg_format(arena, "%s/%s" TG_RUNTIME_EXTENSION, cache, key) : NULL;
    if (path && is_cached(arena, path, out))
        return true;
    if (!build(&j, out))
        return false;
    const tg_checksum checksum = tg_checksum_of(out->data, out->size);
    if (!path || !tg_make_folder(arena, cache, &uncached) ||
        !tg_file_replace(arena, path, (tg_bytes[]){{&checksum, sizeof checksum}, *out}, 2,
                         &uncached))
        tg_print(stderr, tg_format(arena, "warning: %s", tg_text_string(&uncached.message)));
    return true;
}

/* Removing allocates nothing, since it also happens in a signal handler and when memory has run
 * out. */
#include "support/temporary.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct listing {
    const struct listing *next;
    char *path;
} listing;

/* The names outlive any export's arena, because they are needed at exit. */
static tg_arena own_arena;
static const listing *_Atomic newest;

/* Before the file is made, so that there is no moment at which it could be left behind. */
static char *remembered(const char *pattern)
{
    static bool is_removed_at_exit;
    if (!is_removed_at_exit)
        is_removed_at_exit = atexit(tg_temporary_remove_all) == 0;
    const listing entry = {newest, tg_format(&own_arena, "%s", pattern)};
    newest = tg_duplicate(&own_arena, &entry, 1, sizeof entry);
    return entry.path;
}

static void remove_at(int parent, const char *name)
{
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[1024];
    ssize_t size; /* glibc has a function for this call only since 2.30 */
    while (folder >= 0 && (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0) {
        const struct dirent64 *entry;
        for (ssize_t at = 0; at < size; at += entry->d_reclen) {
            entry = (const struct dirent64 *)(entries + at);
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                remove_at(folder, entry->d_name);
        }
    }
    if (folder >= 0)
        close(folder);
    unlinkat(parent, name, folder >= 0 ? AT_REMOVEDIR : 0);
}

void tg_temporary_remove(const char *path)
{
    remove_at(AT_FDCWD, path);
}

void tg_temporary_abandon_all(void)
{
    for (const listing *entry = newest; entry; entry = entry->next)
        tg_temporary_remove(entry->path);
}

void tg_temporary_remove_all(void)
{
    tg_temporary_abandon_all();
    newest = NULL;
    tg_arena_free(&own_arena);
}

const char *tg_temporary_folder(tg_arena *arena, const char *parent, tg_error *error)
{
    const char *variable = getenv("TMPDIR"), *place = parent                  ? parent
                                                      : variable && *variable ? variable
                                                                              : "/tmp";
    char *path =
        remembered(tg_format(arena, "%s/%sXXXXXX", place, parent ? TG_HIDDEN_PREFIX : "tgexport-"));
    if (mkdtemp(path))
        return tg_format(arena, "%s", path);
    *path = 0;
    tg_error_set(error, TG_FAILED, "cannot make a folder in %s: %s%s", place, strerror(errno),
                 parent ? "" : " (TMPDIR names another place)");
    return NULL;
}

const char *tg_temporary_beside(tg_arena *arena, const char *destination, tg_error *error)
{
    if (tg_file_is_special(destination)) {
        tg_error_set(error, TG_FAILED, "cannot write %s: it is not a regular file", destination);
        return NULL;
    }
    int folder_length = (int)(tg_base_name(destination) - destination);
    char *path =
        remembered(tg_format(arena, "%.*s" TG_HIDDEN_PREFIX "XXXXXX", folder_length, destination));
    int file = mkstemp(path);
    if (file < 0) {
        *path = 0;
        tg_file_cannot(error, "write", destination);
        return NULL;
    }
    close(file);
    return tg_format(arena, "%s", path);
}

bool tg_file_publish(const tg_arena *arena, const char *temporary, const char *destination,
                     mode_t mode, tg_error *error)
{
    if (!tg_mapped_files_check(arena, error))
        return false;
    mode_t mask = umask(0);
    umask(mask);
    return (chmod(temporary, mode & ~mask) == 0 && rename(temporary, destination) == 0) ||
           tg_file_cannot(error, "write", destination);
}

bool tg_file_replace(tg_arena *arena, const char *destination, const tg_bytes *pieces, size_t count,
                     tg_error *error)
{
    const char *path = tg_temporary_beside(arena, destination, error);
    return path && tg_file_write(path, pieces, count, error) &&
           tg_file_publish(arena, path, destination, 0666, error);
}

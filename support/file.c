#include "support/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool tg_file_cannot(tg_error *error, const char *verb, const char *path)
{
    const int folder_length = (int)(tg_base_name(path) - path);
    if (tg_starts_with(path + folder_length,
                       TG_HIDDEN_PREFIX)) /* a name that would tell nobody anything */
        return tg_fail(error, TG_FAILED, "cannot %s the output in %.*s: %s", verb,
                       folder_length ? folder_length : 1, folder_length ? path : ".",
                       strerror(errno));
    return tg_fail(error, TG_FAILED, "cannot %s %s: %s", verb, path, strerror(errno));
}

bool tg_file_read(tg_arena *arena, const char *path, tg_bytes *out_bytes, tg_error *error)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return tg_file_cannot(error, "read", path);
    struct stat facts;
    size_t size = 0, capacity = fstat(file, &facts) ? 1 : (size_t)facts.st_size + 1;
    char *data = tg_alloc(arena, capacity, 1);
    ssize_t got;
    while ((got = read(file, data + size, capacity - size)) > 0 || (got && errno == EINTR)) {
        size += got > 0 ? (size_t)got : 0;
        if (size == capacity) /* a pipe has no size to go by */
            data = tg_list_grow(arena, data, &capacity, 1);
    }
    bool whole = got == 0 || tg_file_cannot(error, "read", path);
    close(file);
    *out_bytes = (tg_bytes){data, size};
    return whole;
}

bool tg_file_map(tg_arena *arena, const char *path, tg_file_view *out, tg_error *error)
{
    struct stat facts;
    int file =
        stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    void *data = MAP_FAILED;
    if (file >= 0) {
        data = fstat(file, &facts) ? MAP_FAILED
                                   : mmap(NULL, facts.st_size, PROT_READ, MAP_PRIVATE, file, 0);
        close(file);
    }
    *out = data == MAP_FAILED ? (tg_file_view){0} : (tg_file_view){{data, facts.st_size}, true};
    return out->is_mapped || tg_file_read(arena, path, &out->bytes, error);
}

void tg_file_unmap(tg_file_view view)
{
    if (view.is_mapped)
        munmap((void *)view.bytes.data, view.bytes.size);
}

bool tg_file_write(const char *path, const tg_bytes *pieces, size_t count, tg_error *error)
{
    FILE *file = fopen(path, "wbe");
    if (!file)
        return tg_file_cannot(error, "write", path);
    bool whole = true;
    for (size_t i = 0; i < count && whole; i++)
        whole = !pieces[i].size || fwrite(pieces[i].data, pieces[i].size, 1, file) == 1;
    return (fclose(file) == 0 && whole) || tg_file_cannot(error, "write", path);
}

bool tg_file_exists(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && !S_ISDIR(facts.st_mode);
}

bool tg_file_is_special(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && !S_ISREG(facts.st_mode);
}

bool tg_make_folder(tg_arena *arena, const char *path, tg_error *error)
{
    for (const char *end = path; *end;) {
        end += 1 + strcspn(end + 1, "/");
        if (mkdir(tg_string(arena, path, end - path), 0777) && errno != EEXIST)
            return tg_file_cannot(error, "make the folder", path);
    }
    return true;
}

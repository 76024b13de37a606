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

bool tg_file_map(tg_arena *arena, const char *path, tg_bytes *out_bytes, tg_error *error)
{
    tg_mapped_file mapped = {arena->files, tg_format(arena, "%s", path), MAP_FAILED};
    int file = tg_file_is_special(path) ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        if (fstat(file, &mapped.facts) == 0)
            mapped.data = mmap(NULL, mapped.facts.st_size, PROT_READ, MAP_PRIVATE, file, 0);
        close(file);
    }
    if (mapped.data == MAP_FAILED) /* such as a pipe, or an empty file */
        return tg_file_read(arena, path, out_bytes, error);
    arena->files = tg_duplicate(arena, &mapped, 1, sizeof mapped);
    *out_bytes = (tg_bytes){mapped.data, mapped.facts.st_size};
    return true;
}

void tg_mapped_files_evict(const tg_arena *arena)
{
    for (const tg_mapped_file *file = arena->files; file; file = file->next)
        madvise(file->data, file->facts.st_size, MADV_DONTNEED);
}

static bool is_same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool tg_mapped_files_check(const tg_arena *arena, tg_error *error)
{
    struct stat now;
    for (const tg_mapped_file *file = arena->files; file; file = file->next)
        if (stat(file->path, &now) == 0 && is_same_inode(&now, &file->facts) &&
            (now.st_size != file->facts.st_size ||
             memcmp(&now.st_mtim, &file->facts.st_mtim, sizeof now.st_mtim) != 0))
            return tg_fail(error, TG_FAILED, "%s changed while it was being exported: try again",
                           file->path);
    return true;
}

bool tg_is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && is_same_inode(&first, &second);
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

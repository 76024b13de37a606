/* Whole files. */
#ifndef TG_SUPPORT_FILE_H
#define TG_SUPPORT_FILE_H

#include "support/error.h"

/* How the name of an output begins until it is whole. */
#define TG_HIDDEN_PREFIX ".tgexport-"

/* The bytes are followed by a zero. */
bool tg_file_read(tg_arena *arena, const char *path, tg_bytes *out_bytes, tg_error *error);
/* The same for a large file, of which only what is read takes memory. There is no zero after it. */
bool tg_file_map(tg_arena *arena, const char *path, tg_bytes *out_bytes, tg_error *error);
/* Gives back the memory that reading the arena's mapped files has taken. They stay readable. */
void tg_mapped_files_evict(const tg_arena *arena);
/* Fails if one has been written to, since what was read may then be a mix of two versions. */
bool tg_mapped_files_check(const tg_arena *arena, tg_error *error);
/* Writes the pieces, in order, to a file of the caller's own such as a temporary one. */
bool tg_file_write(const char *path, const tg_bytes *pieces, size_t count, tg_error *error);
bool tg_file_exists(const char *path);
/* By any names or links. False if either is missing. */
bool tg_is_same_file(const char *a, const char *b);
/* Such as a folder, a device or a pipe. */
bool tg_file_is_special(const char *path);
/* Fails with what errno says. */
bool tg_file_cannot(tg_error *error, const char *verb, const char *path);
/* And those above it, unless they are there. */
bool tg_make_folder(tg_arena *arena, const char *path, tg_error *error);

#endif

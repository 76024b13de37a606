/* Whole files. What is written appears complete or not at all. */
#ifndef TG_SUPPORT_FILE_H
#define TG_SUPPORT_FILE_H

#include <sys/types.h>

#include "support/error.h"

/* The bytes are followed by a zero. */
bool tg_file_read(tg_arena *arena, const char *path, tg_bytes *out_bytes, tg_error *error);
/* The same for a large file of which little may be needed. There is no zero after it. */
typedef struct {
    tg_bytes bytes;
    bool is_mapped;
} tg_file_view;
bool tg_file_map(tg_arena *arena, const char *path, tg_file_view *out, tg_error *error);
void tg_file_unmap(tg_file_view view);
/* Writes the pieces, in order, to a file of the caller's own such as a temporary one. */
bool tg_file_write(const char *path, const tg_bytes *pieces, size_t count, tg_error *error);
bool tg_file_exists(const char *path);
/* And those above it, unless they are there. */
bool tg_make_folder(tg_arena *arena, const char *path, tg_error *error);

/* A private folder that is removed with its files by tg_temporary_remove_all. */
const char *tg_temporary_folder(tg_arena *arena, tg_error *error);
/* An empty file beside `destination`, to fill and hand to tg_file_publish. */
const char *tg_temporary_beside(tg_arena *arena, const char *destination, tg_error *error);
/* Gives `temporary` the permissions `mode` less the umask, and puts it in the destination's place.
 */
bool tg_file_publish(const char *temporary, const char *destination, mode_t mode, tg_error *error);
/* Removes one before its time. */
void tg_temporary_remove(const char *path);
/* Removes each temporary file and folder that is left. Also runs at exit. */
void tg_temporary_remove_all(void);

#endif

/* Temporary files, by which output appears whole or not at all. */
#ifndef TG_SUPPORT_TEMPORARY_H
#define TG_SUPPORT_TEMPORARY_H

#include <sys/types.h>

#include "support/file.h"

/* A private folder in `parent`, or in TMPDIR for NULL. */
const char *tg_temporary_folder(tg_arena *arena, const char *parent, tg_error *error);
/* An empty file beside `destination`, to fill and hand to tg_file_publish. */
const char *tg_temporary_beside(tg_arena *arena, const char *destination, tg_error *error);
/* Gives `temporary` the permissions `mode` less the umask, and puts it in the destination's place,
 * unless a file that the arena has mapped has changed. */
bool tg_file_publish(const tg_arena *arena, const char *temporary, const char *destination,
                     mode_t mode, tg_error *error);
/* All three steps: the pieces take the destination's place. */
bool tg_file_replace(tg_arena *arena, const char *destination, const tg_bytes *pieces, size_t count,
                     tg_error *error);

/* Removes one, with all that is in it, before its time. */
void tg_temporary_remove(const char *path);
/* Removes those that are left. Also runs at exit. */
void tg_temporary_remove_all(void);
/* The same for a signal handler. */
void tg_temporary_abandon_all(void);

#endif

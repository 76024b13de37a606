/* Zip archives, whole and in memory. Nothing is ever extracted to a file. */
#ifndef TG_SUPPORT_ZIP_H
#define TG_SUPPORT_ZIP_H

#include "support/error.h"

typedef struct {
    const char *name;
    tg_bytes bytes; /* when read, followed by a zero byte */
} tg_member;

typedef TG_LIST(tg_member) tg_members;

bool tg_is_zip(tg_bytes bytes);
/* Checks the CRC of each member that it reads. One that `is_wanted`, if given, turns down has a
 * size and no data. `name` is for messages. */
typedef bool tg_member_filter(const char *name, size_t size);
bool tg_zip_read(tg_arena *arena, tg_bytes zip, const char *name, tg_member_filter *is_wanted,
                 tg_members *out, tg_error *error);
/* The same members give the same bytes. Nothing is compressed: weights would hardly shrink. */
bool tg_zip_write(const char *path, const tg_member *members, size_t count, tg_error *error);
/* The first member called `name`, or NULL. */
const tg_bytes *tg_member_named(const tg_members *members, const char *name);

#endif

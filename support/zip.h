/* Zip archives, whole and in memory. Nothing is ever extracted to a file. */
#ifndef TG_SUPPORT_ZIP_H
#define TG_SUPPORT_ZIP_H

#include "support/error.h"

typedef struct {
    const char *name;
    tg_bytes bytes;
    tg_pieces more; /* that follow those, in a member that is written */
} tg_member;

typedef TG_LIST(tg_member) tg_members;

bool tg_is_zip(tg_bytes bytes);

typedef enum {
    TG_COPY_MEMBER,   /* and put a zero byte after it */
    TG_BORROW_MEMBER, /* where the archive has it whole and aligned; else copy it */
    TG_SKIP_MEMBER,   /* it gets a size and no data */
} tg_member_use;
typedef tg_member_use tg_member_filter(const char *name, size_t size);

/* Checks the CRC of each member that it reads. Without a filter, it copies all. `name` is for
 * messages. */
bool tg_zip_read(tg_arena *arena, tg_bytes zip, const char *name, tg_member_filter *filter,
                 tg_members *out, tg_error *error);
/* The same members give the same bytes. Nothing is compressed: weights would hardly shrink. */
bool tg_zip_write(const char *path, const tg_member *members, size_t count, tg_error *error);
/* The first member called `name`, or NULL. */
const tg_bytes *tg_member_named(const tg_members *members, const char *name);

#endif

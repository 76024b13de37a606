/* Finds the members of a zip archive without allocating. libarchive ends the process when an
 * allocation fails. */
#ifndef TG_RUNTIME_LOADER_ZIP_H
#define TG_RUNTIME_LOADER_ZIP_H

#include <stdint.h>

#include "runtime/loader/json.h"

enum { TG_ZIP_STORED = 0, TG_ZIP_DEFLATED = 8, TG_ZIP_MOST_MEMBERS = 1024 };

typedef struct {
    tg_slice packed; /* lies within the archive */
    uint64_t size;   /* that it claims to unpack to */
    uint32_t crc;
    int method;
} tg_zip_member;

typedef enum { TG_ZIP_FOUND, TG_ZIP_ABSENT, TG_ZIP_TRUNCATED, TG_ZIP_DAMAGED } tg_zip_outcome;

/* Two members of that name count as damage, and so do too many in all. */
tg_zip_outcome tg_zip_find(tg_slice zip, tg_slice name, tg_zip_member *out);

#endif

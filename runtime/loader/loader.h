/* Between the files of libtgrt. */
#ifndef TG_RUNTIME_LOADER_LOADER_H
#define TG_RUNTIME_LOADER_LOADER_H

#pragma GCC visibility push(default)
#include "runtime/tgrt.h"
#pragma GCC visibility pop

#include "runtime/loader/format.h"
#include "runtime/loader/json.h"

struct tg_package {
    void *library;
    tg_functions functions;
    tg_status status;
    char error[1024];
    /* While it is being opened. */
    const char *name;
    int *kept;
};

/* The message is about the package, whose name goes in front. Returns false. If errno says that
 * memory ran out, that is the failure instead. */
bool tg_package_fail(tg_package *package, tg_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A file and its bytes. Starts as {-1}. Bytes that have no descriptor are somebody else's. */
typedef struct {
    int descriptor;
    const void *data;
    size_t size;
} tg_mapping;

/* Writes to a file that has no name, and which the first call makes. */
bool tg_mapping_append(tg_package *package, tg_mapping *file, const char *data, size_t size);
bool tg_mapping_open(tg_package *package, tg_mapping *file);
void tg_mapping_close(const tg_mapping *file);

/* Gives the library of a .tgx, if its format is known and each member has its checksum. The caller
 * closes it either way. */
bool tg_archive_unpack(tg_package *package, const tg_mapping *file, tg_mapping *out_library);

#endif

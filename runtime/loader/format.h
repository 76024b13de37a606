/* What the exporter and the loader agree on. */
#ifndef TG_RUNTIME_LOADER_FORMAT_H
#define TG_RUNTIME_LOADER_FORMAT_H

#include <stddef.h>
#include <stdint.h>

enum { TG_PACKAGE_FORMAT = 1 };

#define TG_PACKAGE_LIBRARY "model.so"
#define TG_PACKAGE_MANIFEST "manifest.json"
#define TG_MANIFEST_SECTION ".tg_manifest"

/* "xxh3:" and the 64-bit hash in hexadecimal. */
typedef struct {
    char text[24];
} tg_checksum;

tg_checksum tg_checksum_of(const void *data, size_t size);
/* The same, from their XXH3 of 64 bits. */
tg_checksum tg_checksum_spelled(uint64_t hash);

/* Finds the manifest of a library without running any of it, and sees that the file is whole, since
 * dlopen would crash on one that is not. NULL on failure, and `out_problem` follows the file's name
 * in a sentence. */
const char *tg_library_manifest(const void *data, size_t size, const char **out_problem);
/* Of a library that has a manifest, as a target's name begins. */
const char *tg_library_machine(const void *data);

#ifdef __aarch64__
#define TG_THIS_MACHINE "aarch64"
#else
#define TG_THIS_MACHINE "x86_64"
#endif

#endif

/* Arrays in files: NumPy's .npy, and safetensors. */
#ifndef TG_SUPPORT_ARRAY_H
#define TG_SUPPORT_ARRAY_H

#include <stdint.h>

#include "support/error.h"

/* Dense, row-major, aligned and little-endian. */
typedef struct {
    const char *name;   /* in a safetensors file */
    uint8_t code, bits; /* DLPack's */
    int rank;
    int64_t *shape;
    void *data;
} tg_array;

/* Complex numbers as reals, with a last axis of 2. Any other array is as it was. */
tg_array tg_array_of_parts(tg_arena *arena, tg_array array);
size_t tg_array_bytes(const tg_array *array);
/* The same before the shape is trusted: it cannot overflow. */
double tg_array_claimed_bytes(const tg_array *array);

/* `name` is for messages. The array may point into `file`. Files are written whole or not at all.
 */
bool tg_npy_parse(tg_arena *arena, tg_bytes file, const char *name, tg_array *out, tg_error *error);
bool tg_npy_write(tg_arena *arena, const char *path, const tg_array *array, tg_error *error);

/* Lists every tensor, of any dtype: one that DLPack has no code for here has 0 bits. The arrays may
 * point into `file`. */
typedef TG_LIST(tg_array) tg_arrays;
bool tg_safetensors_parse(tg_arena *arena, tg_bytes file, const char *name, tg_arrays *out,
                          tg_error *error);
/* Never replaces a file that it did not write itself. */
bool tg_safetensors_save(tg_arena *arena, const char *path, const tg_arrays *arrays,
                         tg_error *error);

#endif

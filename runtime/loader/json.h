/* Finds values in JSON text without allocating. Jansson may crash when an allocation fails, and a
 * host must not. */
#ifndef TG_RUNTIME_LOADER_JSON_H
#define TG_RUNTIME_LOADER_JSON_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *data;
    size_t size;
} tg_slice;

bool tg_slice_is(tg_slice slice, const char *text);

/* Takes the next member from the front of an object. A string comes without its quotes, and with
 * its escapes as they are written. False at the end, and where the text is not JSON. */
bool tg_json_next(tg_slice *object, tg_slice *out_key, tg_slice *out_value);
/* Empty if there is none. */
tg_slice tg_json_member(tg_slice object, const char *key);
/* 0 unless the member is a whole number of up to nine digits. */
int tg_json_natural(tg_slice object, const char *key);

#endif

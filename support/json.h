/* Between jansson's values and an arena's strings. */
#ifndef TG_SUPPORT_JSON_H
#define TG_SUPPORT_JSON_H

#include <jansson.h>

#include "support/arena.h"

/* Takes over the reference to `value`. NULL is what jansson makes when memory runs out. */
const char *tg_json_text(tg_arena *arena, json_t *value);
/* The same, on one line. */
const char *tg_json_line(tg_arena *arena, json_t *value);

/* Any bytes, such as a file's name: JSON has to be UTF-8, so in text that is not, '?' stands for
 * all but ASCII. Null for NULL. */
json_t *tg_json_string(tg_arena *arena, const char *text);

/* The string of that key, or "". */
static inline const char *tg_json_text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

#endif

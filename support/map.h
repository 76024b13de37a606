/* A hash map from byte strings to pointers. */
#ifndef TG_SUPPORT_MAP_H
#define TG_SUPPORT_MAP_H

#include "support/arena.h"

/* Starts as {.arena = arena}. */
typedef struct {
    tg_arena *arena;
    struct tg_map_entry *entries;
    size_t count, capacity;
} tg_map;

/* Where the value of `key` is kept: NULL if the key is new. Valid until the next insertion. */
void **tg_map_slot(tg_map *map, const void *key, size_t length);

/* The same for keys that are strings. A missing key gives NULL. */
void *tg_map_get(const tg_map *map, const char *key);
void tg_map_put(tg_map *map, const char *key, void *value);

#endif

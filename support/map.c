#include "support/map.h"

#include <stdint.h>
#include <string.h>
#include <xxhash.h>

struct tg_map_entry {
    const void *key; /* NULL while the entry is free */
    size_t length;
    uint64_t hash;
    void *value;
};

/* The entry that holds the key, or the free one where it belongs. */
static struct tg_map_entry *probe(const tg_map *map, const void *key, size_t length, uint64_t hash)
{
    for (size_t i = hash;; i++) {
        struct tg_map_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->key || (entry->hash == hash && entry->length == length &&
                            memcmp(entry->key, key, length) == 0))
            return entry;
    }
}

static void grow(tg_map *map)
{
    tg_map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 16;
    map->entries = TG_NEW(map->arena, struct tg_map_entry, map->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        const struct tg_map_entry *entry = &old.entries[i];
        if (entry->key)
            *probe(map, entry->key, entry->length, entry->hash) = *entry;
    }
}

void **tg_map_slot(tg_map *map, const void *key, size_t length)
{
    if (2 * map->count >= map->capacity)
        grow(map);
    uint64_t hash = XXH3_64bits(key, length);
    struct tg_map_entry *entry = probe(map, key, length, hash);
    if (!entry->key) {
        *entry =
            (struct tg_map_entry){tg_duplicate(map->arena, key, length, 1), length, hash, NULL};
        map->count++;
    }
    return &entry->value;
}

void *tg_map_get(const tg_map *map, const char *key)
{
    size_t length = strlen(key);
    return map->count ? probe(map, key, length, XXH3_64bits(key, length))->value : NULL;
}

void tg_map_put(tg_map *map, const char *key, void *value)
{
    *tg_map_slot(map, key, strlen(key)) = value;
}

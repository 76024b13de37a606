/* An arena owns everything that one export allocates, and frees it all at once. */
#ifndef TG_SUPPORT_ARENA_H
#define TG_SUPPORT_ARENA_H

#include <stddef.h>
#include <sys/stat.h>

#define TG_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define TG_COUNT(array) (sizeof(array) / sizeof *(array))

/* A file that is mapped until the arena is freed. */
typedef struct tg_mapped_file {
    struct tg_mapped_file *next;
    const char *path;
    void *data;
    struct stat facts; /* when it was mapped */
} tg_mapped_file;

/* Zero is an empty arena. */
typedef struct {
    struct tg_arena_block *blocks;
    char *next;
    size_t room;
    tg_mapped_file *files;
} tg_arena;

/* Zeroed memory. Never NULL: see tg_out_of_memory. */
void *tg_alloc(tg_arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *tg_duplicate(tg_arena *arena, const void *items, size_t count, size_t size);
char *tg_string(tg_arena *arena, const char *text, size_t length);
char *tg_format(tg_arena *arena, const char *format, ...) TG_PRINTF(2);
void tg_arena_free(tg_arena *arena);

/* Says so and exits with TG_OUT_OF_MEMORY. Nothing that ships in a model calls this. */
_Noreturn void tg_out_of_memory(void);

#define TG_NEW(arena, type, count) ((type *)tg_alloc(arena, count, sizeof(type)))

/* A list that grows in an arena. Zero is an empty list. Pushing may move the items. */
#define TG_LIST(type)           \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

#define TG_PUSH(arena, list, ...)                                                               \
    do {                                                                                        \
        __typeof__(*(list).items) pushed_ = __VA_ARGS__;                                        \
        if ((list).count == (list).capacity)                                                    \
            (list).items = tg_list_grow(arena, (list).items, &(list).capacity, sizeof pushed_); \
        (list).items[(list).count++] = pushed_;                                                 \
    } while (0)

/* For a copy of a list: it takes items of its own before it grows. */
#define TG_DETACH(list) ((list).capacity = (list).count)

/* Runs the next statement with `item` pointing at each item. The list must not grow meanwhile. */
#define TG_EACH(item, list)                              \
    for (__typeof__(*(list).items) *item = (list).items; \
         item && item < (list).items + (list).count; item++)

void *tg_list_grow(tg_arena *arena, const void *items, size_t *capacity, size_t size)
    __attribute__((returns_nonnull));

#endif

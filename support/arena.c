#include "support/arena.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "support/error.h"

enum { ALIGNMENT = 16, BLOCK_BYTES = 1 << 16, PAGE_BYTES = 1 << 12, HUGE_PAGE_BYTES = 1 << 21 };

/* So that AddressSanitizer sees an overrun within a block. */
#ifdef TG_SANITIZED
#include <sanitizer/asan_interface.h>
enum { GAP_BYTES = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) (void)0
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) (void)0
enum { GAP_BYTES = 0 };
#endif

struct tg_arena_block {
    struct tg_arena_block *next;
    _Alignas(ALIGNMENT) char bytes[];
};

void tg_out_of_memory(void)
{
    fputs("error: out of memory\n", stderr);
    exit(TG_OUT_OF_MEMORY);
}

static char *add_block(tg_arena *arena, size_t bytes)
{
    struct tg_arena_block *block = calloc(1, sizeof *block + bytes);
    if (!block)
        tg_out_of_memory();
    /* Weights are large and written once: page faults would be most of what they cost. */
    if (bytes >= HUGE_PAGE_BYTES)
        madvise((char *)block - (uintptr_t)block % PAGE_BYTES, bytes, MADV_HUGEPAGE);
    block->next = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void *tg_alloc(tg_arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        tg_out_of_memory();
    if (bytes > BLOCK_BYTES / 4)
        return add_block(arena, bytes);
    size_t taken =
        (bytes ? (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT : ALIGNMENT) + GAP_BYTES;
    if (taken > arena->room) {
        arena->next = add_block(arena, BLOCK_BYTES);
        arena->room = BLOCK_BYTES;
        ASAN_POISON_MEMORY_REGION(arena->next, BLOCK_BYTES);
    }
    ASAN_UNPOISON_MEMORY_REGION(arena->next, bytes);
    arena->room -= taken;
    arena->next += taken;
    return arena->next - taken;
}

void *tg_duplicate(tg_arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = tg_alloc(arena, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

char *tg_string(tg_arena *arena, const char *text, size_t length)
{
    return memcpy(tg_alloc(arena, length + 1, 1), text, length);
}

char *tg_format(tg_arena *arena, const char *format, ...)
{
    tg_text text = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    tg_text_vprintf(&text, format, arguments);
    va_end(arguments);
    return text.data;
}

void tg_arena_free(tg_arena *arena)
{
    for (const tg_mapped_file *file = arena->files; file; file = file->next)
        munmap(file->data, file->facts.st_size);
    while (arena->blocks) {
        struct tg_arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
    *arena = (tg_arena){0};
}

void *tg_list_grow(tg_arena *arena, const void *items, size_t *capacity, size_t size)
{
    size_t count = *capacity;
    *capacity = count ? 2 * count : 4;
    void *grown = tg_alloc(arena, *capacity, size);
    return count ? memcpy(grown, items, count * size) : grown;
}

/* The memory that an instance keeps between calls, its cap, and how it is given back. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/instance/instance.h"

#define ROOM_TO_SPARE 1.25

enum {
    HUGE_PAGE = 1 << 21,
    CALLS_PER_REVIEW = 16, /* so a large call among every few small ones keeps its memory */
    NEGLIGIBLE_BYTES = 1 << 16,
};

bool tg_blocks_new(tg_instance *instance)
{
    const struct {
        tg_block **first;
        int64_t count;
    } groups[] = {{&instance->scratch, 1},
                  {&instance->shared, 1},
                  {&instance->passing, 1},
                  {&instance->zeros, 1},
                  {&instance->workspace, 1},
                  {&instance->grown, instance->most.slots},
                  {&instance->staged, instance->most.inputs},
                  {&instance->results, TG_RESULT_BLOCKS(instance->most)}};
    int64_t total = 0;
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++)
        total += groups[i].count;
    if (!(instance->blocks = calloc(total, sizeof(tg_block))))
        return tg_instance_fail(instance, TG_OUT_OF_MEMORY, "cannot allocate an instance");
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
        *groups[i].first = instance->blocks + instance->block_count;
        instance->block_count += groups[i].count;
    }
    return true;
}

/* Gives the system the whole pages past `bytes`, which `free` alone might keep. Nothing moves. */
static void cut(tg_instance *instance, tg_block *block, size_t bytes)
{
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    char *begin = block->data + bytes, *end = block->data + block->bytes;
    begin += -(uintptr_t)begin % page;
    end -= (uintptr_t)end % page;
    if (end - begin >= NEGLIGIBLE_BYTES)
        madvise(begin, end - begin, MADV_DONTNEED);
    instance->held_bytes -= block->bytes - bytes;
    block->bytes = bytes;
}

static void release(tg_instance *instance, tg_block *block)
{
    if (!block->data || block->is_lent)
        return;
    cut(instance, block, 0);
    free(block->data);
    block->data = NULL;
}

#define EACH_BLOCK(block, instance)            \
    for (tg_block *block = (instance)->blocks; \
         block < (instance)->blocks + (instance)->block_count; block++)

void tg_blocks_free(tg_instance *instance)
{
    EACH_BLOCK(block, instance)
        release(instance, block);
    free(instance->blocks);
}

void tg_blocks_release(tg_instance *instance)
{
    EACH_BLOCK(block, instance)
        if (!tg_inputs_lie_in(instance, block))
            release(instance, block);
}

void tg_blocks_review(tg_instance *instance)
{
    if (++instance->call % CALLS_PER_REVIEW)
        return;
    EACH_BLOCK(block, instance) {
        if (block->bytes > 2 * block->most_used + NEGLIGIBLE_BYTES &&
            !tg_inputs_lie_in(instance, block))
            release(instance, block);
        block->most_used = 0;
    }
}

/* Leaves the instance what this call has asked for so far, and the results that it was passed. */
static void drop_leftovers(tg_instance *instance)
{
    EACH_BLOCK(block, instance) {
        if (block->call != instance->call && !tg_inputs_lie_in(instance, block))
            release(instance, block);
        else if (block->bytes > block->used)
            cut(instance, block, block->used);
    }
}

static size_t rounded_up(double bytes, int64_t unit)
{
    return tg_larger(1, tg_divide_up((int64_t)bytes, unit)) * unit;
}

static bool has_cap(const tg_instance *instance)
{
    return instance->options.max_bytes < INT64_MAX;
}

bool tg_instance_affords(tg_instance *instance, size_t bytes)
{
    const size_t cap = (size_t)instance->options.max_bytes;
    if (instance->held_bytes + bytes > cap)
        drop_leftovers(instance);
    return instance->held_bytes + bytes <= cap ||
           tg_instance_fail(instance, TG_OUT_OF_MEMORY,
                            "the instance needs at least %zu bytes, and options.max_bytes is %zu",
                            instance->held_bytes + bytes, cap);
}

static bool grow(tg_instance *instance, tg_block *block, size_t bytes)
{
    const int64_t alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : TG_CACHE_LINE;
    bytes = has_cap(instance) ? bytes : rounded_up((double)bytes, alignment);
    release(instance, block);
    if (!tg_instance_affords(instance, bytes))
        return false;
    void *data;
    if (posix_memalign(&data, alignment, bytes))
        return tg_instance_fail(instance, TG_OUT_OF_MEMORY, "cannot allocate %zu bytes", bytes);
    block->data = data;
    instance->held_bytes += block->bytes = bytes;
    if (alignment == HUGE_PAGE)
        madvise(data, bytes, MADV_HUGEPAGE);
    return true;
}

bool tg_instance_reserve(tg_instance *instance, tg_block *block, double bytes)
{
    if (!tg_run_fits(&instance->run, bytes))
        return false;
    const size_t asked = rounded_up(bytes, TG_CACHE_LINE);
    block->used = block->call == instance->call && block->used > asked ? block->used : asked;
    block->most_used = block->most_used > asked ? block->most_used : asked;
    block->call = instance->call;
    return asked <= block->bytes || grow(instance, block, asked);
}

bool tg_block_extend(tg_instance *instance, tg_block *block, size_t kept, double bytes)
{
    if (block->data && bytes <= (double)block->bytes)
        return true;
    tg_block larger = {0};
    if (!tg_instance_reserve(instance, &larger, has_cap(instance) ? bytes : bytes * ROOM_TO_SPARE))
        return false;
    if (block->data && larger.data)
        memcpy(larger.data, block->data, kept);
    release(instance, block);
    *block = larger;
    return true;
}

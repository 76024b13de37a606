/* `tgexport cache`. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "aot/cache.h"
#include "aot/tuning/tuning.h"
#include "support/log.h"
#include "support/temporary.h"

static int compare_records(const void *a, const void *b)
{
    const tg_record *first = a, *second = b;
    int order = strcmp(first->cpu, second->cpu);
    order = order ? order : (first->threads > second->threads) - (first->threads < second->threads);
    return order ? order : strverscmp(first->op, second->op);
}

/* Of the cache, or of the bundle that is the operand `index`. */
static bool read_either(const tg_command *command, size_t index, tg_bundle *out)
{
    *out = (tg_bundle){0};
    if (index < command->operands.count)
        return tg_bundle_read(command->arena, command->operands.items[index], out, command->error);
    if (!tg_cache_read(command, &out->records))
        return false;
    if (out->records.count)
        qsort(out->records.items, out->records.count, sizeof(tg_record), compare_records);
    return true;
}

static bool say(const char *verb, size_t count)
{
    return printf("%s%zu record%s\n", verb, count, count == 1 ? "" : "s") > 0;
}

static bool list(const tg_command *command)
{
    tg_arena *arena = command->arena;
    tg_bundle bundle;
    if (!read_either(command, 1, &bundle))
        return false;
    TG_EACH(r, bundle.records) {
        if (r == bundle.records.items || strcmp(r->cpu, r[-1].cpu) != 0 ||
            r->threads != r[-1].threads)
            tg_print(stdout, tg_format(arena, "%s, %" PRId64 " thread%s", r->cpu, r->threads,
                                       r->threads == 1 ? "" : "s"));
        tg_print(stdout,
                 tg_format(arena, "%9.4f ms, from %.4f  %s: %s%s", (double)r->nanoseconds / 1e6,
                           (double)r->default_nanoseconds / 1e6, r->op,
                           tg_method_text(arena, r->method),
                           r->kernel_version == TG_KERNEL_VERSION ? "" : " (stale)"));
    }
    return say("", bundle.records.count);
}

static bool import(const tg_command *command)
{
    tg_bundle bundle;
    if (!read_either(command, 1, &bundle))
        return false;
    TG_EACH(record, bundle.records)
        if (!tg_cache_store(command->arena, record, command->error))
            return false;
    return say("imported ", bundle.records.count);
}

static bool export(const tg_command *command)
{
    const char *path = command->operands.items[1];
    tg_bundle bundle;
    if (!tg_ends_with(path, ".json")) /* and not the package, by a slip */
        return tg_fail(command->error, TG_BAD_ARGUMENT,
                       "the name of a bundle ends in .json, and %s does not", path);
    if (!read_either(command, 2, &bundle))
        return false;
    const tg_bytes text = tg_bytes_of(tg_bundle_text(command->arena, &bundle));
    return tg_file_replace(command->arena, path, &text, 1, command->error) &&
           say("exported ", bundle.records.count);
}

static bool clear(const tg_command *command)
{
    tg_paths paths = {0};
    if (!tg_cache_entries(command, TG_RECORD_EXTENSION, &paths))
        return false;
    const size_t record_count = paths.count;
    if (!tg_cache_entries(command, TG_RUNTIME_EXTENSION, &paths))
        return false;
    TG_EACH(path, paths)
        if (remove(*path) && errno != ENOENT)
            return tg_fail(command->error, TG_FAILED, "cannot remove %s: %s", *path,
                           strerror(errno));
    return say("removed ", record_count);
}

bool tg_command_cache(const tg_command *command)
{
    static const struct {
        const char *name;
        bool (*run)(const tg_command *);
        size_t fewest, most; /* operands, with the name */
    } actions[] = {{"list", list, 0, 2},
                   {"import", import, 2, 2},
                   {"export", export, 2, 3},
                   {"clear", clear, 1, 1}};
    const size_t count = command->operands.count;
    for (size_t i = 0; i < TG_COUNT(actions); i++)
        if (strcmp(count ? command->operands.items[0] : "list", actions[i].name) == 0 &&
            count >= actions[i].fewest && count <= actions[i].most)
            return actions[i].run(command);
    return tg_fail(command->error, TG_BAD_ARGUMENT,
                   "usage: tgexport cache [list [BUNDLE] | import BUNDLE | export FILE.json "
                   "[PACKAGE] | clear]");
}

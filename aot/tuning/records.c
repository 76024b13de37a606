/* A record as JSON, with a hash by which damage shows. */
#include <inttypes.h>
#include <string.h>

#include "aot/cache.h"
#include "aot/tuning/tuning.h"

static const tg_kind algorithms[] = {TG_ALGORITHMS(TG_KIND)};

const char *tg_record_key(tg_arena *arena, const tg_record *r)
{
    return tg_format(arena, "%s\n%s\n%" PRId64 "\n%" PRId64, r->op, r->cpu, r->threads,
                     r->kernel_version);
}

const char *tg_method_text(tg_arena *arena, tg_method m)
{
    return tg_format(arena, "%s%s%s", algorithms[m.algorithm].name,
                     m.rows ? tg_format(arena, ", %d rows", m.rows) : "",
                     m.depth ? tg_format(arena, ", depth %d", m.depth) : "");
}

static const char *check_of(tg_arena *arena, const tg_record *r)
{
    return tg_hash_of(arena, tg_format(arena, "%s\n%s\n%" PRId64 "\n%" PRId64 "\n%" PRId64,
                                       tg_record_key(arena, r), tg_method_text(arena, r->method),
                                       r->nanoseconds, r->default_nanoseconds, r->budget));
}

json_t *tg_record_json(tg_arena *arena, const tg_record *r)
{
    return json_pack("{ss ss sI sI ss si si sI sI sI ss}", "op", r->op, "cpu", r->cpu, "threads",
                     (json_int_t)r->threads, "kernel_version", (json_int_t)r->kernel_version,
                     "algorithm", algorithms[r->method.algorithm].name, "rows", r->method.rows,
                     "depth", r->method.depth, "nanoseconds", (json_int_t)r->nanoseconds,
                     "default_nanoseconds", (json_int_t)r->default_nanoseconds, "budget",
                     (json_int_t)r->budget, "check", check_of(arena, r));
}

bool tg_record_from(tg_arena *arena, json_t *json, tg_record *out)
{
    const char *op, *cpu, *algorithm, *check;
    json_int_t numbers[5];
    tg_method method = {0};
    if (json_unpack(json, "{ss ss sI sI ss si si sI sI sI ss}", "op", &op, "cpu", &cpu, "threads",
                    &numbers[0], "kernel_version", &numbers[1], "algorithm", &algorithm, "rows",
                    &method.rows, "depth", &method.depth, "nanoseconds", &numbers[2],
                    "default_nanoseconds", &numbers[3], "budget", &numbers[4], "check", &check))
        return false;
    for (size_t i = 0; i < TG_COUNT(algorithms); i++)
        if (strcmp(algorithm, algorithms[i].name) == 0)
            method.algorithm = (tg_algorithm)i;
    *out = (tg_record){tg_format(arena, "%s", op),
                       tg_format(arena, "%s", cpu),
                       numbers[0],
                       numbers[1],
                       method,
                       numbers[2],
                       numbers[3],
                       numbers[4]};
    return strcmp(check, check_of(arena, out)) == 0;
}

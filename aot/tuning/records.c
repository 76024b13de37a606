/* Tuning records, the cache and bundles, and `tgexport cache`.
 *
 * A record says which method was fastest for one op: at one shape and precision, on one CPU, with
 * one number of threads and one version of the kernels. Those are its key.
 *
 * The cache is a folder with a file for each record, named by the hash of its key. `--tune` looks
 * there first, and adds what it has had to time. A file is put in place by renaming, so exports may
 * share the folder without a lock. One that is damaged, or has another key, is a miss.
 *
 * A bundle is the records of one model, and the sizes it was tuned at, in one file. A tuned .tgx
 * has it as a member. `--tuning` takes the methods from a bundle whatever machine they were timed
 * on, and neither times anything nor reads the cache. `cache import` and `cache export` copy
 * between the two.
 *
 * Every method gives a right result for every op, so a record can cost time but no more. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "aot/cache.h"
#include "aot/tuning/tuning.h"
#include "runtime/loader/format.h"
#include "support/json.h"
#include "support/log.h"
#include "support/temporary.h"
#include "support/zip.h"

enum { BUNDLE_FORMAT = 1, HASH_DIGITS = 16 };

/* ---- Records ---- */

static const tg_kind algorithms[] = {TG_ALGORITHMS(TG_KIND)};

static const char *key_of(tg_arena *arena, const tg_record *r)
{
    return tg_format(arena, "%s\n%s\n%" PRId64 "\n%" PRId64, r->op, r->cpu, r->threads,
                     r->kernel_version);
}

static const char *method_text(tg_arena *arena, tg_method m)
{
    return tg_format(arena, "%s%s%s", algorithms[m.algorithm].name,
                     m.rows ? tg_format(arena, ", %d rows", m.rows) : "",
                     m.depth ? tg_format(arena, ", depth %d", m.depth) : "");
}

static const char *check_of(tg_arena *arena, const tg_record *r)
{
    return tg_hash_of(arena, tg_format(arena, "%s\n%s\n%" PRId64 "\n%" PRId64 "\n%" PRId64,
                                       key_of(arena, r), method_text(arena, r->method),
                                       r->nanoseconds, r->default_nanoseconds, r->budget));
}

static json_t *record_json(tg_arena *arena, const tg_record *r)
{
    return json_pack("{ss ss sI sI ss si si sI sI sI ss}", "op", r->op, "cpu", r->cpu, "threads",
                     (json_int_t)r->threads, "kernel_version", (json_int_t)r->kernel_version,
                     "algorithm", algorithms[r->method.algorithm].name, "rows", r->method.rows,
                     "depth", r->method.depth, "nanoseconds", (json_int_t)r->nanoseconds,
                     "default_nanoseconds", (json_int_t)r->default_nanoseconds, "budget",
                     (json_int_t)r->budget, "check", check_of(arena, r));
}

static bool record_from(tg_arena *arena, json_t *json, tg_record *out)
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

static bool write_whole(tg_arena *arena, const char *path, const char *text, tg_error *error)
{
    return tg_file_replace(arena, path, &(tg_bytes){text, strlen(text)}, 1, error);
}

/* ---- The cache ---- */

static const char *path_for(tg_arena *arena, const char *folder, const tg_record *r)
{
    return tg_format(arena, "%s/%s" TG_RECORD_EXTENSION, folder,
                     tg_hash_of(arena, key_of(arena, r)));
}

static bool read_record(tg_arena *arena, const char *path, tg_record *out)
{
    json_t *json = json_load_file(path, 0, NULL);
    bool is_whole = json && record_from(arena, json, out);
    json_decref(json);
    return is_whole;
}

bool tg_cache_find(tg_arena *arena, tg_record *record)
{
    const char *folder = tg_cache_folder(arena, &(tg_error){.message.arena = arena});
    tg_record found;
    if (!folder || !read_record(arena, path_for(arena, folder, record), &found) ||
        strcmp(key_of(arena, &found), key_of(arena, record)) != 0)
        return false;
    *record = found;
    return true;
}

bool tg_cache_store(tg_arena *arena, const tg_record *record, tg_error *error)
{
    const char *folder = tg_cache_folder(arena, error);
    return folder && tg_make_folder(arena, folder, error) &&
           write_whole(arena, path_for(arena, folder, record),
                       tg_json_text(arena, record_json(arena, record)), error);
}

static bool is_entry(const char *name, const char *extension)
{
    return strspn(name, "0123456789abcdef") == HASH_DIGITS &&
           strcmp(name + HASH_DIGITS, extension) == 0;
}

/* Whatever else is in the folder is not ours. */
static bool entries_with(const tg_command *command, const char *extension, tg_paths *out)
{
    const char *folder = tg_cache_folder(command->arena, command->error);
    struct dirent **entries = NULL;
    int count = folder ? scandir(folder, &entries, NULL, alphasort) : 0;
    if (count < 0 && errno != ENOENT)
        return tg_fail(command->error, TG_FAILED, "cannot read %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        if (is_entry(entries[i]->d_name, extension))
            TG_PUSH(command->arena, *out,
                    tg_format(command->arena, "%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return folder;
}

static bool read_cache(const tg_command *command, tg_records *out)
{
    tg_paths paths = {0};
    tg_record record;
    if (!entries_with(command, TG_RECORD_EXTENSION, &paths))
        return false;
    TG_EACH(path, paths) {
        if (read_record(command->arena, *path, &record))
            TG_PUSH(command->arena, *out, record);
        else
            tg_print(stderr,
                     tg_format(command->arena, "warning: %s is damaged, and is not used", *path));
    }
    return true;
}

/* ---- Bundles ---- */

static const char *check_of_sizes(tg_arena *arena, const tg_bundle *bundle)
{
    tg_text all = {.arena = arena};
    TG_EACH(size, bundle->sizes)
        tg_text_printf(&all, "%s\n", *size);
    return tg_hash_of(arena, tg_text_string(&all));
}

const char *tg_bundle_text(tg_arena *arena, const tg_bundle *bundle)
{
    json_t *sizes = json_array(), *records = json_array();
    TG_EACH(size, bundle->sizes)
        json_array_append_new(sizes, tg_json_string(arena, *size));
    TG_EACH(record, bundle->records)
        json_array_append_new(records, record_json(arena, record));
    return tg_json_text(arena, json_pack("{si so ss so}", "tuning_format", BUNDLE_FORMAT, "sizes",
                                         sizes, "sizes_check", check_of_sizes(arena, bundle),
                                         "records", records));
}

static bool bundle_from(tg_arena *arena, const json_t *json, tg_bundle *out)
{
    const json_t *sizes = json_object_get(json, "sizes"),
                 *records = json_object_get(json, "records");
    *out = (tg_bundle){0};
    for (size_t i = 0; i < json_array_size(sizes); i++) {
        if (!json_is_string(json_array_get(sizes, i)))
            return false;
        TG_PUSH(arena, out->sizes,
                tg_format(arena, "%s", json_string_value(json_array_get(sizes, i))));
    }
    for (size_t i = 0; i < json_array_size(records); i++) {
        TG_PUSH(arena, out->records, {0});
        if (!record_from(arena, json_array_get(records, i), &out->records.items[i]))
            return false;
    }
    const char *check = json_string_value(json_object_get(json, "sizes_check")); /* optional */
    return json_is_array(sizes) && json_is_array(records) &&
           (!check || strcmp(check, check_of_sizes(arena, out)) == 0);
}

static tg_member_use only_bundle(const char *name, size_t size)
{
    (void)size;
    return strcmp(name, TG_PACKAGE_TUNING) == 0 ? TG_COPY_MEMBER : TG_SKIP_MEMBER;
}

static bool take_from_archive(tg_arena *arena, const char *path, tg_bytes *file, tg_error *error)
{
    tg_members members;
    if (!tg_zip_read(arena, *file, path, only_bundle, &members, error))
        return false;
    const tg_bytes *member = tg_member_named(&members, TG_PACKAGE_TUNING);
    if (member)
        *file = *member;
    return member ||
           tg_fail(error, TG_BAD_ARGUMENT, "%s has no tuning bundle: export it with --tune", path);
}

bool tg_bundle_read(tg_arena *arena, const char *path, tg_bundle *out, tg_error *error)
{
    tg_bytes file;
    if (!tg_file_map(arena, path, &file, error) ||
        (tg_is_zip(file) && !take_from_archive(arena, path, &file, error)))
        return false;
    json_t *json = json_loadb(file.data, file.size, 0, NULL);
    json_int_t format = json_integer_value(json_object_get(json, "tuning_format"));
    bool is_whole = format == BUNDLE_FORMAT && bundle_from(arena, json, out);
    json_decref(json);
    if (format > BUNDLE_FORMAT)
        return tg_fail(error, TG_UNSUPPORTED, "%s is from a newer tgexport: upgrade, or tune again",
                       path);
    return is_whole || tg_fail(error, TG_MALFORMED,
                               "%s is damaged, or is neither a tuning bundle nor a .tgx", path);
}

/* ---- The command ---- */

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
    if (!read_cache(command, &out->records))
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
                           method_text(arena, r->method),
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
    return read_either(command, 2, &bundle) &&
           write_whole(command->arena, path, tg_bundle_text(command->arena, &bundle),
                       command->error) &&
           say("exported ", bundle.records.count);
}

static bool clear(const tg_command *command)
{
    tg_paths paths = {0};
    if (!entries_with(command, TG_RECORD_EXTENSION, &paths))
        return false;
    const size_t record_count = paths.count;
    if (!entries_with(command, TG_RUNTIME_EXTENSION, &paths))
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

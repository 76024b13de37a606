/* The records of one model, as one file. */
#include <string.h>

#include "aot/cache.h"
#include "aot/tuning/tuning.h"
#include "support/file.h"
#include "support/json.h"
#include "support/zip.h"

enum { BUNDLE_FORMAT = 1 };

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
        json_array_append_new(records, tg_record_json(arena, record));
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
        if (!tg_record_from(arena, json_array_get(records, i), &out->records.items[i]))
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

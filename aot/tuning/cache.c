/* The records in the cache. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "aot/cache.h"
#include "aot/tuning/tuning.h"
#include "support/json.h"
#include "support/log.h"
#include "support/temporary.h"

enum { HASH_DIGITS = 16 };

static const char *path_for(tg_arena *arena, const char *folder, const tg_record *r)
{
    return tg_format(arena, "%s/%s" TG_RECORD_EXTENSION, folder,
                     tg_hash_of(arena, tg_record_key(arena, r)));
}

static bool read_record(tg_arena *arena, const char *path, tg_record *out)
{
    json_t *json = json_load_file(path, 0, NULL);
    bool is_whole = json && tg_record_from(arena, json, out);
    json_decref(json);
    return is_whole;
}

bool tg_cache_find(tg_arena *arena, tg_record *record)
{
    const char *folder = tg_cache_folder(arena, &(tg_error){.message.arena = arena});
    tg_record found;
    if (!folder || !read_record(arena, path_for(arena, folder, record), &found) ||
        strcmp(tg_record_key(arena, &found), tg_record_key(arena, record)) != 0)
        return false;
    *record = found;
    return true;
}

bool tg_cache_store(tg_arena *arena, const tg_record *record, tg_error *error)
{
    const char *folder = tg_cache_folder(arena, error);
    const tg_bytes text = tg_bytes_of(tg_json_text(arena, tg_record_json(arena, record)));
    return folder && tg_make_folder(arena, folder, error) &&
           tg_file_replace(arena, path_for(arena, folder, record), &text, 1, error);
}

static bool is_entry(const char *name, const char *extension)
{
    return strspn(name, "0123456789abcdef") == HASH_DIGITS &&
           strcmp(name + HASH_DIGITS, extension) == 0;
}

/* Whatever else is in the folder is not ours. */
bool tg_cache_entries(const tg_command *command, const char *extension, tg_paths *out)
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

bool tg_cache_read(const tg_command *command, tg_records *out)
{
    tg_paths paths = {0};
    tg_record record;
    if (!tg_cache_entries(command, TG_RECORD_EXTENSION, &paths))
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

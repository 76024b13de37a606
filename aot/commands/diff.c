/* `tgexport diff`: what has changed between two packages, and whether callers of the old one would
 * notice. */
#include <string.h>

#include "aot/commands/contract.h"
#include "support/json.h"

static const char *shown(tg_arena *arena, const json_t *value)
{
    return !value                   ? "none"
           : json_is_string(value)  ? json_string_value(value)
           : json_is_integer(value) ? tg_format(arena, "%lld", json_integer_value(value))
                                    : tg_json_line(arena, json_deep_copy(value));
}

static void compare_key(tg_changes_found *found, const json_t *old, const json_t *new,
                        const char *key, bool breaks)
{
    const json_t *before = json_object_get(old, key), *after = json_object_get(new, key);
    if (before != after && !json_equal(before, after))
        tg_add_change(found, breaks, NULL, "%s was %s, and is %s", key, shown(found->arena, before),
                      shown(found->arena, after));
}

static void compare_metadata(tg_changes_found *found, json_t *old, json_t *new)
{
    json_t *keys = json_object();
    json_object_update(keys, old);
    json_object_update(keys, new);
    for (void *at = json_object_iter(keys); at; at = json_object_iter_next(keys, at))
        compare_key(found, old, new, json_object_iter_key(at), false);
    json_decref(keys);
}

/* The position of the first item with that text at `key`, or the size of the list. */
static size_t position_in(const json_t *list, const char *key, const char *text)
{
    size_t i = 0;
    while (i < json_array_size(list) &&
           strcmp(tg_json_text_at(json_array_get(list, i), key), text) != 0)
        i++;
    return i;
}

static void compare_host_ops(tg_changes_found *found, const json_t *old, const json_t *new)
{
    for (size_t i = 0; i < json_array_size(new); i++) {
        const char *name = tg_json_text_at(json_array_get(new, i), "name");
        const json_t *before = json_array_get(old, position_in(old, "name", name));
        if (strcmp(tg_json_text_at(json_array_get(new, i), "from"), "host") == 0 &&
            i == position_in(new, "name", name) &&
            strcmp(tg_json_text_at(before, "from"), "host") != 0)
            tg_add_change(found, true, NULL, "the host must now supply the op %s", name);
    }
}

/* C calls an entry point by its position, and Python by its name. */
static void compare_entries(tg_changes_found *found, const json_t *old, const json_t *new)
{
    const json_t *before = json_object_get(old, "entries"),
                 *after = json_object_get(new, "entries");
    if (!json_array_size(before))
        tg_compare_contracts(found, old, new);
    for (size_t i = 0; i < json_array_size(before); i++) {
        const char *name = tg_json_text_at(json_array_get(before, i), "name");
        const size_t position = position_in(after, "name", name);
        found->entry = name;
        if (position == json_array_size(after)) {
            tg_add_change(found, true, NULL, "it is gone");
            continue;
        }
        if (position != i)
            tg_add_change(found, true, NULL, "it was number %zu, and is number %zu", i, position);
        tg_compare_contracts(found, json_array_get(before, i), json_array_get(after, position));
    }
    for (size_t i = 0; i < json_array_size(after); i++) {
        found->entry = tg_json_text_at(json_array_get(after, i), "name");
        if (position_in(before, "name", found->entry) == json_array_size(before))
            tg_add_change(found, false, NULL, "it is new");
    }
    found->entry = NULL;
}

static void compare(tg_changes_found *found, const json_t *old, const json_t *new)
{
    static const char *const harmless[] = {"precision", "weight_bytes", "is_random",
                                           "glibc",     "libraries",    "build_id"};
    compare_entries(found, old, new);
    compare_host_ops(found, json_object_get(old, "custom_ops"), json_object_get(new, "custom_ops"));
    if (json_object_get(old, "target") && json_object_get(new, "target"))
        compare_key(found, old, new, "target", true);
    if (!json_equal(json_object_get(old, "states"), json_object_get(new, "states")))
        tg_add_change(found, false, NULL, "its state is another");
    compare_metadata(found, json_object_get(old, "metadata"), json_object_get(new, "metadata"));
    for (size_t i = 0; i < TG_COUNT(harmless); i++)
        compare_key(found, old, new, harmless[i], false);
}

static bool say_changes(const tg_command *command, const json_t *changes)
{
    bool breaks = false;
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        const bool is_break = json_is_true(json_object_get(change, "breaks"));
        const char *entry = tg_json_text_at(change, "entry"),
                   *call = tg_json_text_at(change, "call");
        tg_say(command, "%-8s%s%s%s%s", is_break ? "breaks" : "changed",
               *entry ? "the entry point " : "", entry, *entry ? ": " : "",
               tg_json_text_at(change, "message"));
        if (*call)
            tg_say(command, "        for instance with %s", call);
        breaks |= is_break;
    }
    tg_say(command,
           breaks
               ? "no      %s may not replace %s"
               : "ok      %s takes every call that %s takes, and gives the same types and shapes",
           command->operands.items[1], command->operands.items[0]);
    return !breaks;
}

bool tg_command_diff(const tg_command *command)
{
    if (command->operands.count != 2)
        return tg_fail(command->error, TG_BAD_ARGUMENT, "diff takes two packages: OLD and NEW");
    tg_package_texts old, new = {0};
    if (tg_read_package(command, command->operands.items[0], &old) &&
        tg_read_package(command, command->operands.items[1], &new)) {
        tg_changes_found found = {command->arena, json_array()};
        compare(&found, old.manifest, new.manifest);
        if (!say_changes(command, found.list))
            command->error->status = TG_GUARD_FAILED;
        tg_add_result(command, json_pack("{so}", "changes", found.list));
    }
    json_decref(old.manifest);
    json_decref(new.manifest);
    return !command->error->status;
}

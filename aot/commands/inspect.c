/* Describes a package. None of its code is run. */
#include <string.h>

#include "aot/calibration/calibration.h"
#include "runtime/loader/format.h"
#include "support/file.h"
#include "support/json.h"
#include "support/log.h"
#include "support/zip.h"
#include "symshape/print.h"

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* `inspect --json` has the whole of a formula. */
static const char *abridged(tg_arena *arena, const char *formula)
{
    enum { LONGEST = 200 };
    const char *space = strlen(formula) > LONGEST ? strchr(formula + LONGEST / 2, ' ') : NULL;
    return space ? tg_format(arena, "%.*s ...", (int)(space - formula), formula) : formula;
}

static void list_tensors(tg_text *out, const char *label, const json_t *tensors)
{
    for (size_t i = 0; i < json_array_size(tensors); i++) {
        const json_t *tensor = json_array_get(tensors, i),
                     *shape = json_object_get(tensor, "shape");
        tg_text_printf(out, "%-8s%s: %s[", label, text_of(tensor, "name"),
                       text_of(tensor, "dtype"));
        for (size_t axis = 0; axis < json_array_size(shape); axis++) {
            const json_t *size = json_array_get(shape, axis);
            tg_text_printf(out, "%s%s", axis ? ", " : "",
                           json_is_string(size)
                               ? abridged(out->arena, json_string_value(size))
                               : tg_format(out->arena, "%lld", json_integer_value(size)));
        }
        tg_text_printf(out, "]%s\n",
                       json_is_true(json_object_get(tensor, "mutated")) ? ", changed in place"
                                                                        : "");
    }
}

static void list_dims(tg_text *out, const json_t *dims)
{
    tg_text assumed = {.arena = out->arena};
    size_t of_state = 0;
    for (size_t i = 0; i < json_array_size(dims); i++) {
        const json_t *dim = json_array_get(dims, i), *min = json_object_get(dim, "min"),
                     *max = json_object_get(dim, "max");
        if (strcmp(text_of(dim, "source"), TG_FROM_STATE) == 0 && of_state++)
            continue;
        tg_range range = {json_is_integer(min) ? json_integer_value(min) : -TG_UNBOUNDED,
                          json_is_integer(max) ? json_integer_value(max) : TG_UNBOUNDED};
        tg_text_printf(out, "dim     %s, from %s, %s\n", text_of(dim, "name"),
                       text_of(dim, "source"), tg_range_text(out->arena, range));
        if (json_is_true(json_object_get(dim, "is_min_assumed")))
            tg_text_printf(&assumed, "%s%s", assumed.length ? ", " : "", text_of(dim, "name"));
    }
    if (of_state > 1)
        tg_text_printf(out, "dim     and %zu more from " TG_FROM_STATE "\n", of_state - 1);
    if (assumed.length)
        tg_text_printf(
            out,
            "note    a size of 1 will be refused for %s, since the archive holds from 2 on: "
            "to take it, trace from Python, or with Dim(min=1)\n",
            assumed.data);
}

static void list_guards(tg_text *out, const json_t *guards, size_t most)
{
    size_t count = json_array_size(guards);
    for (size_t i = 0; i < count && i < most; i++) {
        const json_t *guard = json_array_get(guards, i);
        const char *reason = text_of(guard, "reason"), *origin = text_of(guard, "origin");
        tg_text_printf(out, "guard   %s, %s%s%s\n",
                       abridged(out->arena, text_of(guard, "condition")),
                       *reason                                        ? reason
                       : strcmp(text_of(guard, "kind"), "range") == 0 ? "as declared"
                                                                      : "as traced",
                       *origin ? ", at " : "", origin);
    }
    if (count > most)
        tg_text_printf(out, "guard   and %zu more, which `tgexport inspect` lists\n", count - most);
    if (count == 0)
        tg_text_printf(out, "guard   only the dtypes and shapes above\n");
}

/* What the model reaches outside its own code. */
static void list_calls(tg_text *out, const json_t *calls, const char *label, const char *subject,
                       const char *manner, const char *joint)
{
    for (size_t i = 0; i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i);
        const char *origin = text_of(call, "origin");
        tg_text_printf(out, "%-8s%s, %s %s%s%s\n", label, text_of(call, subject), joint,
                       text_of(call, manner), *origin ? ", at " : "", origin);
    }
}

static void list_verification(tg_text *out, const json_t *verification)
{
    const json_t *calls = json_object_get(verification, "calls");
    size_t count = json_array_size(calls), agreeing = 0;
    tg_map sizes = {.arena = out->arena};
    for (size_t i = 0; i < count; i++) {
        const json_t *call = json_array_get(calls, i);
        json_t *shapes = json_object_get(call, "shapes");
        if (shapes && tg_starts_with(text_of(call, "outcome"), "agree")) {
            tg_map_put(&sizes, tg_json_line(out->arena, json_incref(shapes)), out);
            agreeing++;
        }
    }
    if (agreeing)
        tg_text_printf(out, "agrees  with %s at %zu size%s, in %zu call%s\n",
                       text_of(verification, "against"), sizes.count, sizes.count == 1 ? "" : "s",
                       agreeing, agreeing == 1 ? "" : "s");
    if (count > agreeing)
        tg_text_printf(out, "skipped %zu call%s that could not be compared\n", count - agreeing,
                       count - agreeing == 1 ? "" : "s");
}

static void list_needs(tg_text *out, const json_t *manifest)
{
    const json_t *libraries = json_object_get(manifest, "libraries");
    if (!*text_of(manifest, "glibc"))
        return;
    tg_text_printf(out, "needs   glibc %s or later", text_of(manifest, "glibc"));
    for (size_t i = 0; i < json_array_size(libraries); i++)
        if (json_is_string(json_array_get(libraries, i)))
            tg_text_printf(out, ", %s", json_string_value(json_array_get(libraries, i)));
    tg_text_printf(out, "\n");
}

static void list_state(tg_text *out, const json_t *manifest)
{
    size_t states = json_array_size(json_object_get(manifest, "states"));
    if (states)
        tg_text_printf(out, "state   %zu tensor%s, kept from call to call\n", states,
                       states > 1 ? "s" : "");
}

static void list_entry(tg_text *out, const json_t *entry, size_t most_guards)
{
    if (json_object_get(entry, "name"))
        tg_text_printf(out, "entry   %s\n", text_of(entry, "name"));
    list_tensors(out, "input", json_object_get(entry, "inputs"));
    list_tensors(out, "output", json_object_get(entry, "outputs"));
    list_state(out, entry);
    list_dims(out, json_object_get(entry, "dims"));
    list_guards(out, json_object_get(entry, "guards"), most_guards);
    size_t branches = json_array_size(json_object_get(entry, "branches"));
    if (branches)
        tg_text_printf(out, "keeps   both sides of %zu branch%s, which `tgexport explain` lists\n",
                       branches, branches > 1 ? "es" : "");
    list_calls(out, json_object_get(entry, "custom_ops"), "custom", "name", "from", "from the");
    list_calls(out, json_object_get(entry, "files"), "file", "path", "access", "to");
    list_verification(out, json_object_get(entry, "verification"));
}

const char *tg_summary_text(tg_arena *arena, const json_t *manifest, size_t most_guards)
{
    tg_text out = {.arena = arena};
    const json_t *entries = json_object_get(manifest, "entries");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        list_entry(&out, json_array_get(entries, i), most_guards);
        tg_text_printf(&out, "\n");
    }
    if (json_array_size(entries))
        list_state(&out, manifest);
    else
        list_entry(&out, manifest, most_guards);
    tg_text_printf(&out, "%s",
                   tg_quantisation_summary(arena, json_object_get(manifest, "quantisation")));
    list_needs(&out, manifest);
    return tg_text_string(&out);
}

static tg_member_use only_texts(const char *name, size_t size)
{
    (void)size;
    return strcmp(name, TG_PACKAGE_LIBRARY) == 0 ? TG_SKIP_MEMBER : TG_COPY_MEMBER;
}

static const char *read_from_archive(const tg_command *command, const char *path, tg_bytes file)
{
    const char *name = command->flags.shows_graph    ? TG_PACKAGE_GRAPH
                       : command->flags.shows_source ? TG_PACKAGE_SOURCE
                                                     : TG_PACKAGE_MANIFEST;
    tg_members members;
    if (!tg_zip_read(command->arena, file, path, only_texts, &members, command->error))
        return NULL;
    const tg_bytes *member = tg_member_named(&members, name);
    if (!member)
        tg_error_set(command->error, TG_MALFORMED,
                     "%s has no %s, so it is not a .tgx; a .pt2 must be exported first", path,
                     name);
    return member ? member->data : NULL;
}

static const char *read_from_library(const tg_command *command, const char *path, tg_bytes file)
{
    const char *problem, *manifest = tg_library_manifest(file.data, file.size, &problem);
    if (!manifest)
        tg_error_set(command->error, TG_MALFORMED, "%s %s", path, problem);
    else if (command->flags.shows_graph || command->flags.shows_source)
        tg_error_set(command->error, TG_BAD_ARGUMENT,
                     "a bare .so has no graph or source: export the model to a .tgx");
    return command->error->status ? NULL : manifest;
}

bool tg_command_inspect(const tg_command *command)
{
    tg_arena *arena = command->arena;
    const char *path = command->operands.items[0];
    tg_bytes file;
    if (!tg_file_map(arena, path, &file, command->error))
        return false;
    const char *text =
        (tg_is_zip(file) ? read_from_archive : read_from_library)(command, path, file);
    if (!text)
        return false;
    if (!command->flags.shows_json && !command->flags.shows_graph && !command->flags.shows_source) {
        json_t *manifest = json_loads(text, 0, NULL);
        if (!manifest)
            return tg_fail(command->error, TG_MALFORMED, "%s is damaged: its manifest is not JSON",
                           path);
        const json_t *made = json_object_get(manifest, "provenance");
        text = tg_format(arena,
                         "%sweights %.1f MB, at %s\nmade    by tgexport %s with %s%s%s, from %s",
                         tg_summary_text(arena, manifest, SIZE_MAX),
                         json_number_value(json_object_get(manifest, "weight_bytes")) / 1e6,
                         text_of(manifest, "precision"), text_of(made, "tgexport"),
                         text_of(made, "backend"), *text_of(manifest, "target") ? " for " : "",
                         text_of(manifest, "target"), text_of(made, "producer"));
        const json_t *warnings = json_object_get(manifest, "warnings");
        for (size_t i = 0;
             i < json_array_size(warnings) && json_is_string(json_array_get(warnings, i)); i++)
            text = tg_format(arena, "%s\nwarning %s", text,
                             json_string_value(json_array_get(warnings, i)));
        json_decref(manifest);
    }
    tg_print(stdout, text);
    return true;
}

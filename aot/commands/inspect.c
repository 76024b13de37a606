/* Describes a package. None of its code is run. */
#include <string.h>

#include "aot/calibration/calibration.h"
#include "runtime/loader/format.h"
#include "support/file.h"
#include "support/json.h"
#include "support/log.h"
#include "support/zip.h"
#include "symshape/print.h"

/* `inspect --json` has the whole of a formula. */
static const char *abridged(tg_arena *arena, const char *formula)
{
    enum { LONGEST = 200 };
    const char *space = strlen(formula) > LONGEST ? strchr(formula + LONGEST / 2, ' ') : NULL;
    return space ? tg_format(arena, "%.*s ...", (int)(space - formula), formula) : formula;
}

static const char *size_text(tg_arena *arena, const json_t *size)
{
    return json_is_string(size) ? abridged(arena, json_string_value(size))
                                : tg_format(arena, "%lld", json_integer_value(size));
}

static void list_tensors(tg_text *out, const char *label, const json_t *tensors)
{
    for (size_t i = 0; i < json_array_size(tensors); i++) {
        const json_t *tensor = json_array_get(tensors, i),
                     *shape = json_object_get(tensor, "shape");
        tg_text_printf(out, "%-8s%s: %s[", label, tg_json_text_at(tensor, "name"),
                       tg_json_text_at(tensor, "dtype"));
        for (size_t axis = 0; axis < json_array_size(shape); axis++)
            tg_text_printf(out, "%s%s", axis ? ", " : "",
                           size_text(out->arena, json_array_get(shape, axis)));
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
        if (strcmp(tg_json_text_at(dim, "source"), TG_FROM_STATE) == 0 && of_state++)
            continue;
        tg_range range = {json_is_integer(min) ? json_integer_value(min) : -TG_UNBOUNDED,
                          json_is_integer(max) ? json_integer_value(max) : TG_UNBOUNDED};
        tg_text_printf(out, "dim     %s, from %s, %s\n", tg_json_text_at(dim, "name"),
                       tg_json_text_at(dim, "source"), tg_range_text(out->arena, range));
        if (json_is_true(json_object_get(dim, "is_min_assumed")))
            tg_text_printf(&assumed, "%s%s", assumed.length ? ", " : "",
                           tg_json_text_at(dim, "name"));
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
        const char *reason = tg_json_text_at(guard, "reason"),
                   *origin = tg_json_text_at(guard, "origin");
        tg_text_printf(out, "guard   %s, %s%s%s\n",
                       abridged(out->arena, tg_json_text_at(guard, "condition")),
                       *reason                                                ? reason
                       : strcmp(tg_json_text_at(guard, "kind"), "range") == 0 ? "as declared"
                                                                              : "as traced",
                       *origin ? ", at " : "", origin);
    }
    if (count > most)
        tg_text_printf(out, "guard   and %zu more, which `tgexport inspect` lists\n", count - most);
    if (count == 0)
        tg_text_printf(out, "guard   only the dtypes and shapes above\n");
}

static void list_indices(tg_text *out, const json_t *checks)
{
    tg_map said = {.arena = out->arena};
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        const char *line = tg_format(out->arena, "indices of %s must be in %s..%s\n",
                                     tg_json_text_at(check, "input"),
                                     size_text(out->arena, json_object_get(check, "min")),
                                     size_text(out->arena, json_object_get(check, "max")));
        if (*tg_json_text_at(check, "input") && !tg_map_get(&said, line))
            tg_text_printf(out, "%s", line);
        tg_map_put(&said, line, out);
    }
}

/* What the model reaches outside its own code. */
static void list_calls(tg_text *out, const json_t *calls, const char *label, const char *subject,
                       const char *manner, const char *joint)
{
    for (size_t i = 0; i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i);
        const char *origin = tg_json_text_at(call, "origin");
        tg_text_printf(out, "%-8s%s, %s %s%s%s\n", label, tg_json_text_at(call, subject), joint,
                       tg_json_text_at(call, manner), *origin ? ", at " : "", origin);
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
        if (shapes && tg_starts_with(tg_json_text_at(call, "outcome"), "agree")) {
            tg_map_put(&sizes, tg_json_line(out->arena, json_incref(shapes)), out);
            agreeing++;
        }
    }
    if (agreeing)
        tg_text_printf(out, "agrees  with %s at %zu size%s, in %zu call%s\n",
                       tg_json_text_at(verification, "against"), sizes.count,
                       sizes.count == 1 ? "" : "s", agreeing, agreeing == 1 ? "" : "s");
    if (count > agreeing)
        tg_text_printf(out, "skipped %zu call%s that could not be compared\n", count - agreeing,
                       count - agreeing == 1 ? "" : "s");
}

static void list_needs(tg_text *out, const json_t *manifest)
{
    const json_t *libraries = json_object_get(manifest, "libraries");
    if (!*tg_json_text_at(manifest, "glibc"))
        return;
    tg_text_printf(out, "needs   glibc %s or later", tg_json_text_at(manifest, "glibc"));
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
        tg_text_printf(out, "entry   %s\n", tg_json_text_at(entry, "name"));
    list_tensors(out, "input", json_object_get(entry, "inputs"));
    list_tensors(out, "output", json_object_get(entry, "outputs"));
    list_state(out, entry);
    list_dims(out, json_object_get(entry, "dims"));
    list_guards(out, json_object_get(entry, "guards"), most_guards);
    list_indices(out, json_object_get(entry, "checks"));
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

bool tg_read_package(const tg_command *command, const char *path, tg_package_texts *out)
{
    tg_bytes file;
    *out = (tg_package_texts){0};
    if (!tg_file_map(command->arena, path, &file, command->error))
        return false;
    if (tg_is_zip(file)) {
        if (!tg_zip_read(command->arena, file, path, only_texts, &out->members, command->error))
            return false;
    } else {
        const char *problem, *manifest = tg_library_manifest(file.data, file.size, &problem);
        if (!manifest)
            return tg_fail(command->error, TG_MALFORMED, "%s %s", path, problem);
        TG_PUSH(command->arena, out->members, {TG_PACKAGE_MANIFEST, tg_bytes_of(manifest)});
    }
    const tg_bytes *manifest = tg_member_named(&out->members, TG_PACKAGE_MANIFEST);
    if (!manifest)
        return tg_fail(command->error, TG_MALFORMED,
                       "%s has no " TG_PACKAGE_MANIFEST
                       ", so it is not a .tgx; a .pt2 must be exported first",
                       path);
    return (out->manifest = json_loads(manifest->data, 0, NULL)) ||
           tg_fail(command->error, TG_MALFORMED, "%s is damaged: its manifest is not JSON", path);
}

static const char *description_of(tg_arena *arena, json_t *manifest)
{
    tg_text out = {.arena = arena};
    const json_t *made = json_object_get(manifest, "provenance"),
                 *warnings = json_object_get(manifest, "warnings");
    tg_text_printf(&out, "%sweights %.1f MB, at %s\nmade    by tgexport %s with %s%s%s, from %s\n",
                   tg_summary_text(arena, manifest, SIZE_MAX),
                   json_number_value(json_object_get(manifest, "weight_bytes")) / 1e6,
                   tg_json_text_at(manifest, "precision"), tg_json_text_at(made, "tgexport"),
                   tg_json_text_at(made, "backend"),
                   *tg_json_text_at(manifest, "target") ? " for " : "",
                   tg_json_text_at(manifest, "target"), tg_json_text_at(made, "producer"));
    if (*tg_json_text_at(manifest, "build_id"))
        tg_text_printf(&out, "build   %s\n", tg_json_text_at(manifest, "build_id"));
    json_t *own = json_object_get(manifest, "metadata");
    for (void *at = json_object_iter(own); at; at = json_object_iter_next(own, at))
        tg_text_printf(&out, "key     %s = %s\n", json_object_iter_key(at),
                       tg_json_text_at(own, json_object_iter_key(at)));
    for (size_t i = 0; json_is_string(json_array_get(warnings, i)); i++)
        tg_text_printf(&out, "warning %s\n", json_string_value(json_array_get(warnings, i)));
    return out.data;
}

bool tg_command_inspect(const tg_command *command)
{
    const tg_flags *flags = &command->flags;
    tg_package_texts package;
    if (!tg_read_package(command, command->operands.items[0], &package))
        return false;
    const char *name = flags->shows_graph    ? TG_PACKAGE_GRAPH
                       : flags->shows_source ? TG_PACKAGE_SOURCE
                       : flags->shows_json   ? TG_PACKAGE_MANIFEST
                                             : NULL;
    const tg_bytes *member = name ? tg_member_named(&package.members, name) : NULL;
    if (member || !name)
        tg_print(stdout, member ? member->data : description_of(command->arena, package.manifest));
    json_decref(package.manifest);
    return member || !name ||
           tg_fail(command->error, TG_BAD_ARGUMENT,
                   "a bare .so has no graph or source: export the model to a .tgx");
}

/* An export: import, optimise, emit, link, and publish. */
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "aot/calibration/calibration.h"
#include "aot/embedded.h"
#include "aot/tuning/tuning.h"
#include "export/import/text/text.h"
#include "runtime/loader/format.h"
#include "support/json.h"
#include "support/log.h"
#include "support/progress.h"
#include "support/temporary.h"
#include "support/zip.h"

enum { GUARDS_IN_SUMMARY = 5 };

typedef struct {
    const tg_command *command;
    tg_arena *arena;
    tg_error *error;
    tg_toolchain toolchain;
    const char *model;
    const char *output;      /* NULL if only sources are wanted */
    const char *header_path; /* a .tgx has no header beside it */
    tg_tuning tuning;
    const tg_derivation *derivation; /* of the first entry point, which leads to the others */
    tg_code code;
    json_t *manifest; /* or, with no library, the part of it that describes the model */
    tg_pieces library;
    tg_text report;
} export;

static const char *without_extension(tg_arena *arena, const char *path)
{
    const char *name = tg_base_name(path), *dot = strrchr(name, '.');
    return dot && dot != name ? tg_string(arena, path, dot - path) : path;
}

static bool choose_output(export *e, const char *given)
{
    if (!given && e->command->flags.source_folder)
        return true;
    e->output =
        given ? given
              : tg_format(e->arena, "%s.tgx", tg_base_name(without_extension(e->arena, e->model)));
    if (tg_is_same_file(e->output, e->model))
        return tg_fail(e->error, TG_BAD_ARGUMENT,
                       "the output would replace the model %s: name another with -o", e->model);
    if (tg_ends_with(e->output, ".tgx") || tg_ends_with(e->output, ".tg"))
        return true;
    if (!tg_ends_with(e->output, ".so") && !tg_ends_with(e->output, ".a"))
        return tg_fail(e->error, TG_BAD_ARGUMENT,
                       "-o %s: the output's name must end in .tgx, .so, .a or .tg", e->output);
    e->header_path =
        tg_format(e->arena, "%.*s.h", (int)(strrchr(e->output, '.') - e->output), e->output);
    tg_bytes old;
    return !tg_file_exists(e->header_path) ||
           (tg_file_read(e->arena, e->header_path, &old, e->error) &&
            (tg_starts_with(old.data, TG_HEADER_MARK) ||
             tg_fail(e->error, TG_FAILED,
                     "tgexport did not write %s, and will not replace it: move it, or name another "
                     "output",
                     e->header_path)));
}

static bool compile(export *e)
{
    tg_graph *graph = e->derivation->graph;
    tg_progress("optimising", 0, 0);
    tg_evaluator evaluator = tg_tcc_evaluator(e->arena);
    if (!tg_optimise(graph, e->command->precision, &evaluator, e->error) ||
        (tg_is_quantised(e->command->precision) && !tg_calibrate(e->command, graph)) ||
        !tg_tune(e->command, graph, &e->tuning))
        return false;
    double start = tg_seconds();
    tg_progress("compiling", 0, 0);
    if (!tg_emit(graph, e->tuning.choices, &e->code, e->error))
        return false;
    if (e->toolchain.prefix)
        e->code.source = tg_format(e->arena, "%s%s", e->code.source,
                                   tg_prefixed_definitions(e->arena, e->toolchain.prefix));
    tg_log_phase("emit", &start);
    tg_log("code", "\n%s", e->code.source);
    return true;
}

static json_t *manifest_for(const export *e, tg_backend backend, const char *target)
{
    json_t *manifest = tg_manifest_new(e->derivation->graph, tg_backend_name(backend), target,
                                       e->command->precision, e->code.weight_bytes);
    json_t *own = json_object();
    TG_EACH(pair, e->command->flags.metadata) {
        json_t *whole = tg_json_string(e->arena, *pair);
        const char *key = json_string_value(whole), *value = strchr(key, '=') + 1;
        json_object_setn_new(own, key, value - 1 - key, json_string(value));
        json_decref(whole);
    }
    json_object_set_new(manifest, "metadata", own);
    return manifest;
}

/* Its constants are named after the prefix, or else after `path`. */
static const char *header_for(const export *e, const char *path)
{
    const char *prefix = e->toolchain.prefix;
    return tg_header_text(e->derivation->graph,
                          prefix ? prefix : tg_base_name(without_extension(e->arena, path)), prefix,
                          tg_embedded_abi_header());
}

static bool write_library(const export *e, const char *library)
{
    const char *header = tg_temporary_beside(e->arena, e->header_path, e->error);
    tg_bytes text = tg_bytes_of(header_for(e, e->output));
    return header && tg_file_write(header, &text, 1, e->error) &&
           tg_file_write(library, e->library.items, e->library.count, e->error) &&
           tg_file_publish(e->arena, library, e->output, e->toolchain.is_static ? 0666 : 0777,
                           e->error) &&
           tg_file_publish(e->arena, header, e->header_path, 0666, e->error);
}

static json_t *checksum_of(const tg_member *member)
{
    XXH3_state_t *state = XXH3_createState();
    if (!state)
        tg_out_of_memory();
    XXH3_64bits_reset(state);
    XXH3_64bits_update(state, member->bytes.data, member->bytes.size);
    TG_EACH(piece, member->more)
        XXH3_64bits_update(state, piece->data, piece->size);
    const uint64_t hash = XXH3_64bits_digest(state);
    XXH3_freeState(state);
    return json_string(tg_checksum_spelled(hash).text);
}

/* The archive's manifest is the library's, with the format and the other members' checksums. */
static bool write_archive(const export *e, const char *temporary)
{
    tg_member members[] = {
        {TG_PACKAGE_MANIFEST},
        {TG_PACKAGE_LIBRARY, .more = e->library},
        {TG_PACKAGE_HEADER, tg_bytes_of(header_for(e, e->output))},
        {TG_PACKAGE_GRAPH, tg_bytes_of(tg_text_to_ship(e->arena, e->derivation->trace))},
        {TG_PACKAGE_SOURCE, tg_bytes_of(e->code.source)},
        {TG_PACKAGE_MEMORY, tg_bytes_of(tg_memory_plan_text(e->arena, &e->code))},
        {TG_PACKAGE_TUNING, tg_bytes_of(e->tuning.bundle ? e->tuning.bundle : "")},
    };
    const size_t count = TG_COUNT(members) - !e->tuning.bundle;
    json_t *checksums = json_object(),
           *manifest =
               json_pack("{si so}", "format_version", TG_PACKAGE_FORMAT, "checksums", checksums);
    for (size_t i = 1; i < count; i++)
        json_object_set_new(checksums, members[i].name, checksum_of(&members[i]));
    json_object_update(manifest, e->manifest);
    members[0].bytes = tg_bytes_of(tg_json_text(e->arena, manifest));
    return tg_zip_write(temporary, members, count, e->error) &&
           tg_file_publish(e->arena, temporary, e->output, 0666, e->error);
}

static void say_written(const export *e, tg_text *text)
{
    struct stat facts;
    double bytes = stat(e->output, &facts) ? 0 : (double)facts.st_size;
    tg_text_printf(text, "%s (%.1f MB)", e->output, bytes / 1e6);
    if (e->command->precision != TG_AT_FP32)
        tg_text_printf(text, " at %s", tg_precision_name(e->command->precision));
    if (e->header_path)
        tg_text_printf(text, " and %s", e->header_path);
    if (e->toolchain.target != TG_NATIVE)
        tg_text_printf(text, " for %s", tg_target_name(e->toolchain.target));
    if (e->code.source)
        tg_text_printf(text, " with %s", tg_backend_name(e->toolchain.backend));
}

static void summarise(export *e)
{
    tg_text *text = &e->report;
    e->manifest = e->manifest ? e->manifest : tg_describe(e->derivation->graph);
    tg_text_printf(text, "%s", tg_summary_text(e->arena, e->manifest, GUARDS_IN_SUMMARY));
    if (e->tuning.summary)
        tg_text_printf(text, "%s\n", e->tuning.summary);
    if (e->toolchain.is_static)
        tg_text_printf(text, "link    with %s\n", tg_libraries_for(e->arena, &e->code));
}

static void report(export *e, double seconds)
{
    tg_text *text = &e->report;
    tg_text_printf(text, "wrote   ");
    if (e->command->flags.source_folder)
        tg_text_printf(text, "sources to %s%s", e->command->flags.source_folder,
                       e->output ? ", and " : "");
    if (e->output)
        say_written(e, text);
    tg_text_printf(text, " in %.2f s", seconds);
    tg_say(e->command, "%s", text->data);
    if (!e->command->result)
        return;
    tg_add_result(e->command, json_incref(e->manifest));
    tg_add_result(e->command,
                  json_pack("{so so sf}", "output", tg_json_string(e->arena, e->output), "header",
                            tg_json_string(e->arena, e->header_path), "seconds", seconds));
}

static bool write_sources(const export *e)
{
    const tg_sources sources = {&e->code,
                                tg_json_text(e->arena, manifest_for(e, TG_BACKEND_CC, NULL)),
                                header_for(e, "model"), e->command->flags.op_sources};
    return tg_emit_sources(e->arena, &e->toolchain, &sources, e->command->flags.source_folder,
                           e->error);
}

static bool link_library(export *e)
{
    double start = tg_seconds();
    e->manifest = manifest_for(e, e->toolchain.backend, tg_target_name(e->toolchain.target));
    bool is_linked =
        tg_build_library(e->arena, &e->toolchain, &e->code, e->manifest, &e->library, e->error);
    tg_log_phase("compile", &start);
    return is_linked;
}

static bool write_package(const export *e)
{
    double start = tg_seconds();
    tg_progress("writing", 0, 0);
    const char *temporary = tg_temporary_beside(e->arena, e->output, e->error);
    bool is_written = temporary && (e->header_path ? write_library : write_archive)(e, temporary);
    tg_log_phase("write", &start);
    return is_written;
}

/* All that can come before the writing does, so that it cannot fail once an old output is gone. */
static bool build(export *e)
{
    const bool is_text = e->output && tg_ends_with(e->output, ".tg"), links = e->output && !is_text;
    if ((links && !tg_choose_backend(e->arena, &e->toolchain, e->error)) ||
        (!is_text && !compile(e)) || (links && !link_library(e)))
        return false;
    summarise(e);
    if (is_text)
        return tg_text_save(e->arena, e->derivation->trace, e->output, e->error);
    return (!e->command->flags.source_folder || write_sources(e)) && (!links || write_package(e));
}

bool tg_command_export(const tg_command *command)
{
    double start = tg_seconds();
    export e = {command,
                command->arena,
                command->error,
                command->toolchain,
                command->operands.items[0],
                .report.arena = command->arena};
    tg_verdicts verdicts;
    if (!choose_output(&e, command->flags.output) ||
        !tg_judge_model(command, e.model, true, &verdicts) || !tg_announce(command, verdicts))
        return false;
    e.derivation = verdicts.items->derivation;
    const bool is_built = build(&e);
    if (is_built)
        report(&e, tg_seconds() - start);
    json_decref(e.manifest);
    return is_built;
}

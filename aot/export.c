/* An export: import, optimise, emit, link, and publish. */
#include <string.h>
#include <sys/stat.h>

#include "aot/command.h"
#include "aot/embedded.h"
#include "aot/tuning.h"
#include "export/text/text.h"
#include "runtime/loader/format.h"
#include "support/file.h"
#include "support/json.h"
#include "support/log.h"
#include "support/zip.h"

enum { GUARDS_IN_SUMMARY = 5 };

typedef struct {
    const tg_command *command;
    tg_arena *arena;
    tg_error *error;
    tg_toolchain toolchain;
    const char *model, *output, *header_path; /* a .tgx has no header beside it */
    tg_tuning tuning;
    tg_code code;
    const char *manifest, *header, *graph_text;
} export;

static const char *without_extension(tg_arena *arena, const char *path)
{
    const char *name = tg_base_name(path), *dot = strrchr(name, '.');
    return dot && dot != name ? tg_string(arena, path, dot - path) : path;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool choose_output(export *e, const char *given)
{
    e->output =
        given ? given
              : tg_format(e->arena, "%s.tgx", tg_base_name(without_extension(e->arena, e->model)));
    if (is_same_file(e->output, e->model))
        return tg_fail(e->error, TG_BAD_ARGUMENT,
                       "the output would replace the model %s: name another with -o", e->model);
    if (tg_ends_with(e->output, ".tgx") || tg_ends_with(e->output, ".tg"))
        return true;
    if (!tg_ends_with(e->output, ".so"))
        return tg_fail(e->error, tg_ends_with(e->output, ".a") ? TG_UNSUPPORTED : TG_BAD_ARGUMENT,
                       "-o %s: the output's name must end in .so, .tgx or .tg", e->output);
    e->header_path = tg_format(e->arena, "%.*sh", (int)strlen(e->output) - 2, e->output);
    tg_bytes old;
    return !tg_file_exists(e->header_path) ||
           (tg_file_read(e->arena, e->header_path, &old, e->error) &&
            (tg_starts_with(old.data, TG_HEADER_MARK) ||
             tg_fail(e->error, TG_FAILED,
                     "tgexport did not write %s, and will not replace it: move it, or name another "
                     "output",
                     e->header_path)));
}

static bool compile(export *e, const tg_derivation *derivation)
{
    tg_graph *graph = derivation->graph;
    tg_evaluator evaluator = tg_tcc_evaluator(e->arena);
    if (!tg_optimise(graph, e->command->precision, &evaluator, e->error) ||
        !tg_tune(e->command, graph, &e->tuning))
        return false;
    double start = tg_seconds();
    if (!tg_emit(graph, e->tuning.choices, &e->code, e->error))
        return false;
    tg_log_phase("emit", &start);
    tg_log("code", "\n%s", e->code.source);
    e->manifest = tg_manifest_text(graph, tg_backend_name(e->toolchain.backend),
                                   e->command->precision, e->code.weight_bytes);
    e->header = tg_header_text(graph, tg_base_name(without_extension(e->arena, e->output)),
                               tg_embedded_abi_header());
    e->graph_text = e->header_path ? NULL
                                   : tg_text_of(e->arena, derivation->trace, "model.safetensors",
                                                &(tg_arrays){0});
    return true;
}

static tg_bytes bytes_of(const char *text)
{
    return (tg_bytes){text, strlen(text)};
}

static bool write_library(const export *e, const char *temporary)
{
    const char *header = tg_temporary_beside(e->arena, e->header_path, e->error);
    tg_bytes text = bytes_of(e->header);
    return header && tg_file_write(header, &text, 1, e->error) &&
           tg_build_library(e->arena, &e->toolchain, &e->code, e->manifest, temporary, e->error) &&
           tg_file_publish(temporary, e->output, 0777, e->error) &&
           tg_file_publish(header, e->header_path, 0666, e->error);
}

/* The archive's manifest is the library's, with the format and the other members' checksums. */
static bool write_archive(const export *e, const char *temporary)
{
    tg_member members[] = {
        {TG_PACKAGE_MANIFEST},
        {TG_PACKAGE_LIBRARY},
        {TG_PACKAGE_HEADER, bytes_of(e->header)},
        {TG_PACKAGE_GRAPH, bytes_of(e->graph_text)},
        {TG_PACKAGE_SOURCE, bytes_of(e->code.source)},
        {TG_PACKAGE_TUNING, bytes_of(e->tuning.bundle ? e->tuning.bundle : "")},
    };
    const size_t count = TG_COUNT(members) - !e->tuning.bundle;
    if (!tg_build_library(e->arena, &e->toolchain, &e->code, e->manifest, temporary, e->error) ||
        !tg_file_read(e->arena, temporary, &members[1].bytes, e->error))
        return false;
    json_t *checksums = json_object(),
           *manifest =
               json_pack("{si so}", "format_version", TG_PACKAGE_FORMAT, "checksums", checksums);
    for (size_t i = 1; i < count; i++)
        json_object_set_new(
            checksums, members[i].name,
            json_string(tg_checksum_of(members[i].bytes.data, members[i].bytes.size).text));
    json_object_update_new(manifest, json_loads(e->manifest, 0, NULL));
    members[0].bytes = bytes_of(tg_json_text(e->arena, manifest));
    return tg_zip_write(temporary, members, count, e->error) &&
           tg_file_publish(temporary, e->output, 0666, e->error);
}

static void report(const export *e, const tg_graph *graph, double seconds)
{
    struct stat facts;
    double bytes = stat(e->output, &facts) ? 0 : (double)facts.st_size;
    json_t *description = tg_describe(graph);
    tg_text text = {.arena = e->arena};
    tg_text_printf(&text, "%s", tg_summary_text(e->arena, description, GUARDS_IN_SUMMARY));
    json_decref(description);
    if (e->tuning.summary)
        tg_text_printf(&text, "%s\n", e->tuning.summary);
    tg_text_printf(&text, "wrote   %s (%.1f MB)", e->output, bytes / 1e6);
    if (e->command->precision != TG_FP32)
        tg_text_printf(&text, " at %s", tg_precision_name(e->command->precision));
    if (e->header_path)
        tg_text_printf(&text, " and %s", e->header_path);
    if (e->code.source)
        tg_text_printf(&text, " with %s", tg_backend_name(e->toolchain.backend));
    tg_text_printf(&text, " in %.2f s", seconds);
    tg_print(stdout, text.data);
}

static bool build(export *e, const tg_derivation *derivation)
{
    if (!tg_choose_backend(e->arena, &e->toolchain.backend, e->error) || !compile(e, derivation))
        return false;
    double start = tg_seconds();
    const char *temporary = tg_temporary_beside(e->arena, e->output, e->error);
    bool is_written = temporary && (e->header_path ? write_library : write_archive)(e, temporary);
    tg_log_phase("compile and write", &start);
    return is_written;
}

bool tg_command_export(const tg_command *command)
{
    double start = tg_seconds();
    export e = {command, command->arena, command->error, command->toolchain,
                command->operands.items[0]};
    tg_verdict verdict;
    if (!choose_output(&e, command->output) || !tg_judge_model(command, e.model, true, &verdict) ||
        !tg_announce(command, &verdict))
        return false;
    bool is_text = tg_ends_with(e.output, ".tg");
    if (!(is_text ? tg_text_save(e.arena, verdict.derivation->trace, e.output, e.error)
                  : build(&e, verdict.derivation)))
        return false;
    report(&e, verdict.derivation->graph, tg_seconds() - start);
    return true;
}

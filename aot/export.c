/* An export: import, optimise, emit, link, and publish. */
#include <string.h>
#include <sys/stat.h>

#include "aot/command.h"
#include "aot/embedded.h"
#include "runtime/loader/format.h"
#include "support/file.h"
#include "support/json.h"
#include "support/zip.h"

enum { GUARDS_IN_SUMMARY = 5 };

typedef struct {
    tg_arena *arena;
    tg_error *error;
    tg_backend backend;
    const char *model, *output, *header_path; /* a .tgx has no header beside it */
    tg_code code;
    const char *manifest, *header, *graph_text;
} export;

static const char *without_extension(tg_arena *arena, const char *path)
{
    const char *name = tg_base_name(path), *dot = strrchr(name, '.');
    return dot && dot != name ? tg_string(arena, path, dot - path) : path;
}

static bool find_model(export *e, const char *given)
{
    static const char *const extensions[] = {".pt2", ".tg", ".py"};
    const char *found = NULL;
    for (size_t i = 0; i < TG_COUNT(extensions) && !tg_file_exists(given); i++) {
        const char *path = tg_format(e->arena, "%s%s", given, extensions[i]);
        if (found && tg_file_exists(path))
            return tg_fail(e->error, TG_BAD_ARGUMENT, "%s could be %s or %s: give the whole name",
                           given, found, path);
        found = tg_file_exists(path) ? path : found;
    }
    e->model = found ? found : given;
    if (tg_file_exists(e->model) &&
        (tg_ends_with(e->model, ".py") || tg_ends_with(e->model, ".tg")))
        return tg_fail(e->error, TG_UNSUPPORTED,
                       "cannot read %s: this version takes only a .pt2, from torch.export.save",
                       e->model);
    return true;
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
    if (tg_ends_with(e->output, ".tgx"))
        return true;
    if (!tg_ends_with(e->output, ".so"))
        return tg_fail(e->error,
                       tg_ends_with(e->output, ".a") || tg_ends_with(e->output, ".tg")
                           ? TG_UNSUPPORTED
                           : TG_BAD_ARGUMENT,
                       "-o %s: the output's name must end in .so or .tgx", e->output);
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

static bool compile(export *e, const tg_import_options *options)
{
    tg_bytes file;
    tg_graph *graph = tg_file_read(e->arena, e->model, &file, e->error)
                          ? tg_pt2_import(e->arena, file, e->model, options, e->error)
                          : NULL;
    tg_evaluator evaluator = tg_tcc_evaluator(e->arena);
    if (!graph || !tg_optimise(graph, &evaluator, e->error) || !tg_emit(graph, &e->code, e->error))
        return false;
    e->manifest = tg_manifest_text(graph, tg_backend_name(e->backend), e->code.weight_bytes);
    e->header = tg_header_text(graph, tg_base_name(without_extension(e->arena, e->output)),
                               tg_embedded_abi_header());
    e->graph_text = e->header_path ? NULL : tg_graph_text(graph);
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
           tg_build_library(e->arena, e->backend, &e->code, e->manifest, temporary, e->error) &&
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
    };
    if (!tg_build_library(e->arena, e->backend, &e->code, e->manifest, temporary, e->error) ||
        !tg_file_read(e->arena, temporary, &members[1].bytes, e->error))
        return false;
    json_t *checksums = json_object(),
           *manifest =
               json_pack("{si so}", "format_version", TG_PACKAGE_FORMAT, "checksums", checksums);
    for (size_t i = 1; i < TG_COUNT(members); i++)
        json_object_set_new(
            checksums, members[i].name,
            json_string(tg_checksum_of(members[i].bytes.data, members[i].bytes.size).text));
    json_object_update_new(manifest, json_loads(e->manifest, 0, NULL));
    members[0].bytes = bytes_of(tg_json_text(e->arena, manifest));
    return tg_zip_write(temporary, members, TG_COUNT(members), e->error) &&
           tg_file_publish(temporary, e->output, 0666, e->error);
}

static void report(const export *e, double seconds)
{
    struct stat facts;
    double bytes = stat(e->output, &facts) ? 0 : (double)facts.st_size;
    json_t *manifest = json_loads(e->manifest, 0, NULL);
    tg_print(e->arena, stdout, tg_summary_text(e->arena, manifest, GUARDS_IN_SUMMARY));
    json_decref(manifest);
    tg_print(e->arena, stdout,
             tg_format(e->arena, "wrote   %s (%.1f MB)%s%s with %s in %.2f s", e->output,
                       bytes / 1e6, e->header_path ? " and " : "",
                       e->header_path ? e->header_path : "", tg_backend_name(e->backend), seconds));
}

bool tg_command_export(const tg_command *command)
{
    double start = tg_seconds();
    export e = {command->arena, command->error, command->backend};
    if (!find_model(&e, command->operands.items[0]) || !choose_output(&e, command->output) ||
        !tg_choose_backend(e.arena, &e.backend, e.error) || !compile(&e, &command->import))
        return false;
    const char *temporary = tg_temporary_beside(e.arena, e.output, e.error);
    if (!temporary || !(e.header_path ? write_library : write_archive)(&e, temporary))
        return false;
    report(&e, tg_seconds() - start);
    return true;
}

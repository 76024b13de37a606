#include "aot/calibration/trials.h"
#include "support/progress.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "aot/commands/calling/loaded.h"
#include "support/file.h"
#include "support/temporary.h"

static int is_sample(const struct dirent *entry)
{
    const char *extension = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && extension && strcasecmp(extension, ".npz") == 0;
}

static bool list_samples(const tg_command *command, const char *folder, tg_paths *out)
{
    struct dirent **entries;
    const int count = scandir(folder, &entries, is_sample, alphasort);
    if (count < 0)
        return tg_fail(command->error, TG_BAD_ARGUMENT, "cannot read the folder of samples %s: %s",
                       folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        TG_PUSH(command->arena, *out,
                tg_format(command->arena, "%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return true;
}

bool tg_find_samples(const tg_command *command, const tg_graph *graph, tg_samples *out)
{
    const char *folder = command->flags.samples;
    *out = (tg_samples){0};
    TG_EACH_ENTRY(each, graph) {
        const char *own =
            tg_format(command->arena, "%s/@%zu", folder ? folder : "", out->files.count);
        if (folder && each->entry && !tg_file_is_special(own))
            own = tg_format(command->arena, "%s/%s", folder, each->entry);
        const bool has_own = folder && tg_file_is_special(own);
        tg_paths files = {0};
        if (folder && (has_own || !graph->next) &&
            !list_samples(command, has_own ? own : folder, &files))
            return false;
        TG_PUSH(command->arena, out->files, files);
        out->rounds = files.count > out->rounds ? files.count : out->rounds;
    }
    return !folder || out->rounds ||
           tg_fail(command->error, TG_BAD_ARGUMENT,
                   "%s has no .npz file, which numpy.savez writes%s", folder,
                   graph->next ? ", in a folder that is named as an entry point is" : "");
}

typedef struct {
    const tg_samples *samples;
    const tg_trial *trial;
    tg_arena *arena; /* the export's */
} running;

static void keep_results(const running *r, const tg_loaded *m)
{
    for (size_t i = 0; i < m->output_count; i++) {
        tg_array array = tg_as_array(&m->outputs[i]);
        array.name = tg_format(r->arena, "%zu %zu", m->entry, i);
        array.data = tg_duplicate(r->arena, array.data, tg_array_bytes(&array), 1);
        array.shape = tg_duplicate(r->arena, array.shape, array.rank, sizeof *array.shape);
        TG_PUSH(r->arena, *r->trial->results, array);
    }
}

static bool call_on(const running *r, tg_loaded m, const tg_graph *entry, const char *file,
                    bool is_kept)
{
    tg_arena passing = {0};
    tg_command command = *m.command;
    command.operands = (tg_paths){(const char *[]){"", file}, 2};
    m.command = &command;
    m.arena = &passing;
    const bool is_done =
        tg_choose_entry(&m, entry->entry) && tg_read_inputs(&m) && tg_loaded_call(&m);
    if (!is_done)
        tg_text_printf(&m.error->message, "\nThat is in the sample %s", file);
    else if (is_kept && r->trial->results)
        keep_results(r, &m);
    tg_arena_free(&passing);
    return is_done;
}

static bool run_rounds(tg_loaded *m)
{
    const running *r = m->context;
    const tg_rounds rounds = r->trial->rounds;
    for (size_t i = 0; i < rounds.count; i++) {
        tg_progress(r->trial->title, i, rounds.count);
        m->model->instance_reset(m->instance);
        const tg_paths *files = r->samples->files.items;
        for (const tg_graph *each = r->trial->graph; each; each = each->next, files++) {
            const size_t round = rounds.items[i];
            const bool is_own = round < files->count;
            if ((is_own || (files->count && each->states.count)) &&
                !call_on(r, *m, each, files->items[round % files->count], is_own))
                return false;
        }
    }
    return true;
}

/* For this machine, whatever the export is for. */
static bool build(const tg_command *command, tg_graph *graph, const char *path)
{
    tg_arena *arena = command->arena;
    const tg_toolchain *given = &command->toolchain;
    tg_toolchain toolchain = {TG_QUICK_BACKEND};
    if (given->objects.count)
        toolchain = (tg_toolchain){given->backend, .objects = given->objects};
    if (given->objects.count && given->target != TG_NATIVE)
        return tg_fail(command->error, TG_UNSUPPORTED,
                       "the samples are run on this machine, which the --op-source of another "
                       "--target cannot be");
    if (!tg_choose_backend(arena, &toolchain, command->error))
        return false;
    tg_code code;
    tg_pieces file;
    json_t *manifest = tg_manifest_new(graph, "", NULL, TG_AT_FP32, 0);
    const bool is_built =
        tg_emit(graph, (tg_choices){0}, &code, command->error) &&
        tg_choose_backend(arena, &toolchain, command->error) &&
        tg_build_library(arena, &toolchain, &code, manifest, &file, command->error);
    json_decref(manifest);
    return is_built && tg_file_write(path, file.items, file.count, command->error);
}

bool tg_run_trial(const tg_command *command, const tg_samples *samples, const tg_trial *trial)
{
    const char *folder =
        trial->graph ? tg_temporary_folder(command->arena, NULL, command->error) : NULL;
    if (!folder)
        return false;
    const char *path = tg_format(command->arena, "%s/trial.so", folder);
    tg_command call = {
        command->arena, command->error, .operands = {&path, 1},
        .options = {sizeof(tg_options), .seed = 1, .ops = trial->ops, .op_count = trial->op_count}};
    const bool is_done =
        build(command, trial->graph, path) &&
        tg_with_package(&call, run_rounds, &(running){samples, trial, command->arena});
    tg_temporary_remove(folder);
    return is_done;
}

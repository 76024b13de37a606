#include "aot/commands/calling/loaded.h"

#include <inttypes.h>
#include <string.h>

#include "support/json.h"

const char *tg_loaded_field(const tg_loaded *m, const char *list, size_t index, const char *key)
{
    return tg_json_text_at(json_array_get(json_object_get(m->manifest, list), index), key);
}

static bool find_entry(tg_loaded *m, const char *name)
{
    json_t *entries = json_object_get(m->manifest, "entries");
    tg_text names = {.arena = m->arena};
    for (m->entry = 0; m->entry < json_array_size(entries); m->entry++) {
        const char *own = tg_loaded_field(m, "entries", m->entry, "name");
        if (strcmp(own, name) == 0)
            return json_object_update(m->manifest, json_array_get(entries, m->entry)) == 0;
        tg_text_printf(&names, "%s%s", m->entry ? ", " : "", own);
    }
    return tg_fail(m->error, TG_BAD_ARGUMENT, "--entry %s: the package has %s", name,
                   names.length ? tg_format(m->arena, "the entry points %s", names.data)
                                : "one entry point, without a name");
}

bool tg_choose_entry(tg_loaded *m, const char *name)
{
    if (name && !find_entry(m, name))
        return false;
    m->input_count = json_array_size(json_object_get(m->manifest, "inputs"));
    m->output_count = json_array_size(json_object_get(m->manifest, "outputs"));
    m->inputs = TG_NEW(m->arena, DLTensor, m->input_count);
    m->outputs = TG_NEW(m->arena, DLTensor, m->output_count);
    return true;
}

static bool load(tg_loaded *m)
{
    tg_status status = tg_package_open(m->command->operands.items[0], &m->package);
    if (status)
        return tg_fail(m->error, status, "%s", tg_package_error(m->package));
    m->model = tg_package_functions(m->package);
    m->manifest = json_loads(m->model->manifest(), 0, NULL);
    if (!tg_choose_entry(m, m->command->flags.entry))
        return false;
    tg_options options = m->command->options;
    options.has_seed &= m->model->instance_cancel != NULL; /* before that, 0 was a seed anyway */
    status = m->model->instance_new(&options, &m->instance);
    return !status || tg_fail(m->error, status, "%s", m->model->instance_error(m->instance));
}

bool tg_with_package(const tg_command *command, bool (*use)(tg_loaded *), void *context)
{
    tg_loaded m = {command, command->arena, command->error, context};
    bool done = load(&m) && use(&m);
    if (m.instance)
        m.model->instance_free(m.instance);
    json_decref(m.manifest);
    tg_package_close(m.package);
    return done;
}

bool tg_wrong_inputs(const tg_loaded *m, const char *problem)
{
    tg_text names = {.arena = m->arena};
    for (size_t i = 0; i < m->input_count; i++)
        tg_text_printf(&names, "%s%s", i ? ", " : "", tg_loaded_field(m, "inputs", i, "name"));
    return tg_fail(m->error, TG_BAD_ARGUMENT, "%s; the model takes %s", problem,
                   m->input_count ? names.data : "none");
}

bool tg_loaded_call(const tg_loaded *m)
{
    tg_status status = m->entry
                           ? m->model->instance_call(m->instance, m->entry, NULL, m->inputs,
                                                     m->input_count, m->outputs, m->output_count)
                           : m->model->instance_run(m->instance, m->inputs, m->input_count,
                                                    m->outputs, m->output_count);
    return !status || tg_fail(m->error, status, "%s", m->model->instance_error(m->instance));
}

const char *tg_tensor_text(const tg_loaded *m, const char *list, size_t index,
                           const DLTensor *tensor)
{
    tg_text text = {.arena = m->arena};
    tg_text_printf(&text, "%s: %s[", tg_loaded_field(m, list, index, "name"),
                   tg_loaded_field(m, list, index, "dtype"));
    for (int axis = 0; axis < tensor->ndim; axis++)
        tg_text_printf(&text, "%s%" PRId64, axis ? ", " : "", tensor->shape[axis]);
    tg_text_printf(&text, "]");
    return text.data;
}

json_t *tg_tensor_json(const tg_loaded *m, const char *list, size_t index, const DLTensor *tensor)
{
    json_t *shape = json_array();
    for (int axis = 0; axis < tensor->ndim; axis++)
        json_array_append_new(shape, json_integer(tensor->shape[axis]));
    return json_pack("{ss ss so}", "name", tg_loaded_field(m, list, index, "name"), "dtype",
                     tg_loaded_field(m, list, index, "dtype"), "shape", shape);
}

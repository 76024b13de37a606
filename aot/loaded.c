#include "aot/loaded.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/codecs/codecs.h"
#include "support/file.h"

const char *tg_loaded_field(const tg_loaded *m, const char *list, size_t index, const char *key)
{
    const char *text = json_string_value(
        json_object_get(json_array_get(json_object_get(m->manifest, list), index), key));
    return text ? text : "";
}

static bool load(tg_loaded *m)
{
    tg_status status = tg_package_open(m->command->operands.items[0], &m->package);
    if (status)
        return tg_fail(m->error, status, "%s", tg_package_error(m->package));
    m->model = tg_package_functions(m->package);
    m->manifest = json_loads(m->model->manifest(), 0, NULL);
    m->input_count = json_array_size(json_object_get(m->manifest, "inputs"));
    m->output_count = json_array_size(json_object_get(m->manifest, "outputs"));
    m->inputs = TG_NEW(m->arena, DLTensor, m->input_count);
    m->outputs = TG_NEW(m->arena, DLTensor, m->output_count);
    status = m->model->instance_new(&m->command->options, &m->instance);
    return !status || tg_fail(m->error, status, "%s", m->model->instance_error(m->instance));
}

bool tg_with_package(const tg_command *command, bool (*use)(tg_loaded *))
{
    tg_loaded m = {command, command->arena, command->error};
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

/* The input that "NAME=path" names, or input_count. */
static size_t named_input(const tg_loaded *m, const char *operand)
{
    size_t i = 0;
    while (i < m->input_count &&
           !tg_starts_with(operand,
                           tg_format(m->arena, "%s=", tg_loaded_field(m, "inputs", i, "name"))))
        i++;
    return i;
}

/* Files without a name go to the inputs that are left, in order. */
static bool assign_paths(const tg_loaded *m, const char **paths)
{
    const char **unnamed = TG_NEW(m->arena, const char *, m->command->operands.count);
    size_t count = 0, taken = 0;
    for (size_t i = 1; i < m->command->operands.count; i++) {
        const char *operand = m->command->operands.items[i];
        size_t input = named_input(m, operand);
        if (input < m->input_count && paths[input])
            return tg_wrong_inputs(m, tg_format(m->arena, "%s is given twice",
                                                tg_loaded_field(m, "inputs", input, "name")));
        if (input < m->input_count)
            paths[input] = operand + strlen(tg_loaded_field(m, "inputs", input, "name")) + 1;
        else if (strchr(operand, '=') && !tg_file_exists(operand))
            return tg_wrong_inputs(m, tg_format(m->arena, "there is no input %.*s",
                                                (int)strcspn(operand, "="), operand));
        else
            unnamed[count++] = operand;
    }
    for (size_t i = 0; i < m->input_count; i++) {
        if (!paths[i] && taken == count)
            return tg_wrong_inputs(m, tg_format(m->arena, "the input %s is missing",
                                                tg_loaded_field(m, "inputs", i, "name")));
        paths[i] = paths[i] ? paths[i] : unnamed[taken++];
    }
    return taken == count ||
           tg_wrong_inputs(m, tg_format(m->arena, "%s is one input too many", unnamed[taken]));
}

/* An image is decoded unless the input is bytes, which any file but a .npy may be. */
static bool read_input(const tg_loaded *m, size_t index, const char *path, tg_array *out)
{
    const json_t *input = json_array_get(json_object_get(m->manifest, "inputs"), index);
    bool takes_bytes = strcmp(tg_loaded_field(m, "inputs", index, "dtype"), "uint8") == 0 &&
                       json_array_size(json_object_get(input, "shape")) == 1;
    tg_bytes file;
    if (!tg_file_read(m->arena, path, &file, m->error))
        return false;
    if (takes_bytes && !tg_starts_with(file.data, "\x93NUMPY") && !tg_ends_with(path, ".npy")) {
        *out =
            (tg_array){NULL,
                       kDLUInt,
                       8,
                       1,
                       tg_duplicate(m->arena, &(int64_t){(int64_t)file.size}, 1, sizeof(int64_t)),
                       (void *)file.data};
        return true;
    }
    if (!takes_bytes && !tg_starts_with(file.data, "\x93NUMPY") &&
        tg_image_format(file.data, file.size))
        return tg_image_as_input(m->command, file, path, input, out);
    if (!tg_npy_parse(m->arena, file, path, out, m->error))
        return false;
    if (out->code == kDLFloat && out->bits == 32 &&
        strcmp(tg_loaded_field(m, "inputs", index, "dtype"), "bfloat16") == 0)
        *out = tg_array_converted(m->arena, *out, TG_BFLOAT16); /* which NumPy lacks */
    return true;
}

bool tg_read_inputs(const tg_loaded *m)
{
    const char **paths = TG_NEW(m->arena, const char *, m->input_count);
    bool is_read = assign_paths(m, paths);
    for (size_t i = 0; i < m->input_count && is_read; i++) {
        tg_array array = {0};
        is_read = read_input(m, i, paths[i], &array);
        m->inputs[i] = tg_as_tensor(array);
    }
    return is_read;
}

bool tg_loaded_call(const tg_loaded *m)
{
    tg_status status =
        m->model->instance_run(m->instance, m->inputs, m->input_count, m->outputs, m->output_count);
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

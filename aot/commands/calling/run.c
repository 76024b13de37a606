/* `tgexport run`: one call, from files to files. */
#include <string.h>

#include "aot/commands/calling/loaded.h"
#include "runtime/codecs/codecs.h"
#include "support/json.h"
#include "support/temporary.h"

/* Bytes that are a PNG or a JPEG are written as that too. NULL for any other output. */
static const char *image_extension(const DLTensor *output)
{
    if (output->ndim != 1 || output->dtype.code != kDLUInt || output->dtype.bits != 8)
        return NULL;
    const char *format = tg_image_format(output->data, output->shape[0]);
    if (!format)
        return NULL;
    return strcmp(format, "PNG") == 0 ? "png" : strcmp(format, "JPEG") == 0 ? "jpg" : NULL;
}

static const char *folder_of(const tg_loaded *m)
{
    return m->command->flags.output && *m->command->flags.output ? m->command->flags.output : ".";
}

static const char *path_of(const tg_loaded *m, size_t index, const char *extension)
{
    return tg_format(m->arena, "%s/%zu.%s", folder_of(m), index, extension);
}

static bool spares_inputs(const tg_loaded *m, size_t index, const char *extension)
{
    TG_EACH(input, m->input_files)
        if (extension && tg_is_same_file(*input, path_of(m, index, extension)))
            return tg_fail(m->error, TG_BAD_ARGUMENT,
                           "output %zu would replace the input %s: name another folder with -o",
                           index, *input);
    return true;
}

static bool write_output(const tg_loaded *m, size_t index)
{
    const DLTensor *output = &m->outputs[index];
    const char *path = path_of(m, index, "npy"), *extension = image_extension(output);
    tg_array array = tg_as_array(output);
    array = array.code == kDLBfloat ? tg_array_converted(m->arena, array, TG_FLOAT32) : array;
    if (!tg_npy_write(m->arena, path, &array, m->error))
        return false;
    tg_say(m->command, "%s  %s", path, tg_tensor_text(m, "outputs", index, output));
    json_t *written = tg_tensor_json(m, "outputs", index, output);
    json_object_update_new(
        written,
        json_pack("{so so*}", "path", tg_json_string(m->arena, path), "image",
                  extension ? tg_json_string(m->arena, path_of(m, index, extension)) : NULL));
    json_array_append_new(json_object_get(m->command->result, "outputs"), written);
    if (!extension)
        return true;
    const tg_bytes bytes = {output->data, output->shape[0]};
    path = path_of(m, index, extension);
    if (!tg_file_replace(m->arena, path, &bytes, 1, m->error))
        return false;
    tg_say(m->command, "%s  the same, as a %s", path, tg_image_format(bytes.data, bytes.size));
    return true;
}

static bool run(tg_loaded *m)
{
    for (size_t i = 0; i < json_array_size(json_object_get(m->manifest, "files")); i++)
        if (strcmp(tg_loaded_field(m, "files", i, "access"), "read") == 0)
            TG_PUSH(m->arena, m->input_files, tg_loaded_field(m, "files", i, "path"));
    bool is_done =
        tg_read_inputs(m) && tg_loaded_call(m) && tg_make_folder(m->arena, folder_of(m), m->error);
    for (size_t i = 0; i < m->output_count && is_done; i++)
        is_done =
            spares_inputs(m, i, "npy") && spares_inputs(m, i, image_extension(&m->outputs[i]));
    for (size_t i = 0; i < m->output_count && is_done; i++)
        is_done = write_output(m, i);
    return is_done;
}

bool tg_command_run(const tg_command *command)
{
    tg_add_result(command, json_pack("{s[]}", "outputs"));
    return tg_with_package(command, run, NULL);
}

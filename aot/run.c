/* `tgexport run`: one call, from files to files. */
#include <string.h>

#include "aot/loaded.h"
#include "runtime/codecs/codecs.h"
#include "support/log.h"
#include "support/temporary.h"

/* Bytes that are a PNG or a JPEG are written as that too. */
static bool write_if_image(const tg_loaded *m, const char *folder, size_t index)
{
    const DLTensor *output = &m->outputs[index];
    if (output->ndim != 1 || output->dtype.code != kDLUInt || output->dtype.bits != 8)
        return true;
    tg_bytes bytes = {output->data, output->shape[0]};
    const char *format = tg_image_format(bytes.data, bytes.size);
    if (!format || (strcmp(format, "PNG") != 0 && strcmp(format, "JPEG") != 0))
        return true;
    const char *path =
        tg_format(m->arena, "%s/%zu.%s", folder, index, *format == 'P' ? "png" : "jpg");
    if (!tg_file_replace(m->arena, path, &bytes, 1, m->error))
        return false;
    tg_print(stdout, tg_format(m->arena, "%s  the same, as a %s", path, format));
    return true;
}

static bool run(tg_loaded *m)
{
    const char *folder = m->command->output && *m->command->output ? m->command->output : ".";
    if (!tg_read_inputs(m) || !tg_loaded_call(m) || !tg_make_folder(m->arena, folder, m->error))
        return false;
    for (size_t i = 0; i < m->output_count; i++) {
        const char *path = tg_format(m->arena, "%s/%zu.npy", folder, i);
        tg_array array = tg_as_array(&m->outputs[i]);
        array = array.code == kDLBfloat ? tg_array_converted(m->arena, array, TG_FLOAT32) : array;
        if (!tg_npy_write(m->arena, path, &array, m->error))
            return false;
        tg_print(stdout, tg_format(m->arena, "%s  %s", path,
                                   tg_tensor_text(m, "outputs", i, &m->outputs[i])));
        if (!write_if_image(m, folder, i))
            return false;
    }
    return true;
}

bool tg_command_run(const tg_command *command)
{
    return tg_with_package(command, run);
}

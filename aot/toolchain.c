#include "aot/toolchain.h"

#include <dlfcn.h>

#include "aot/embedded.h"
#include "support/file.h"

/* libtcc counts a section's bytes in 32 bits, and doubles them as it grows. */
#define MOST_WEIGHT_BYTES_FOR_TCC ((size_t)1 << 30)

bool tg_choose_backend(tg_arena *arena, tg_backend *backend, tg_error *error)
{
    if (*backend == TG_BACKEND_ANY)
        *backend = tg_cc_exists(arena) ? TG_BACKEND_CC : TG_BACKEND_TCC;
    return *backend == TG_BACKEND_TCC || tg_cc_exists(arena) ||
           tg_fail(error, TG_FAILED,
                   "there is no C compiler: install cc, name one in CC, or use --backend tcc");
}

const char *tg_backend_name(tg_backend backend)
{
    return backend == TG_BACKEND_TCC ? "tcc" : "cc";
}

static bool add_file(tg_arena *arena, tg_link_job *job, const char *name, tg_bytes bytes,
                     tg_error *error)
{
    const char *path = tg_format(arena, "%s/%s", job->folder, name);
    TG_PUSH(arena, job->inputs, path);
    return tg_file_write(path, &bytes, 1, error);
}

/* A model links the very library that this process has, so it needs no development package. */
static bool add_library_with(tg_arena *arena, tg_link_job *job, const char *function,
                             tg_error *error)
{
    Dl_info found;
    if (!dladdr(dlsym(RTLD_DEFAULT, function), &found))
        return tg_fail(error, TG_FAILED, "cannot find the shared library that has %s", function);
    TG_PUSH(arena, job->inputs, found.dli_fname);
    return true;
}

static bool add_codecs(tg_arena *arena, tg_link_job *job, unsigned uses, tg_error *error)
{
    return (!uses || add_file(arena, job, "codecs.a", tg_embedded_codecs(), error)) &&
           (!(uses & TG_USES_PNG) ||
            add_library_with(arena, job, "png_create_read_struct", error)) &&
           (!(uses & TG_USES_JPEG) || add_library_with(arena, job, "jpeg_read_header", error));
}

bool tg_build_library(tg_arena *arena, const tg_toolchain *toolchain, const tg_code *code,
                      const char *manifest, const char *path, tg_error *error)
{
    bool is_tcc = toolchain->backend == TG_BACKEND_TCC;
    if (is_tcc && code->weight_bytes > MOST_WEIGHT_BYTES_FOR_TCC)
        return tg_fail(error, TG_UNSUPPORTED,
                       "libtcc cannot link more than 1 GiB of weights: use --backend cc");
    tg_link_job job = {tg_with_prelude(arena, code->source), tg_temporary_folder(arena, error),
                       .library = path};
    if (!job.folder || !add_file(arena, &job, "runtime.o", tg_embedded_runtime(), error))
        return false;
    const char *data = tg_format(arena, "%s/data.o", job.folder);
    TG_PUSH(arena, job.inputs, data);
    TG_EACH(object, toolchain->objects)
        TG_PUSH(arena, job.inputs, *object);
    bool is_built = tg_elf_write_data(arena, data, code, manifest, is_tcc, error) &&
                    add_codecs(arena, &job, code->uses, error) &&
                    (is_tcc ? tg_tcc_link : tg_cc_link)(arena, &job, error);
    tg_temporary_remove(job.folder);
    return is_built;
}

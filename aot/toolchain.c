#include "aot/toolchain.h"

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

bool tg_build_library(tg_arena *arena, tg_backend backend, const tg_code *code,
                      const char *manifest, const char *path, tg_error *error)
{
    bool is_tcc = backend == TG_BACKEND_TCC;
    if (is_tcc && code->weight_bytes > MOST_WEIGHT_BYTES_FOR_TCC)
        return tg_fail(error, TG_UNSUPPORTED,
                       "libtcc cannot link more than 1 GiB of weights: use --backend cc");
    const char *folder = tg_temporary_folder(arena, error);
    if (!folder)
        return false;
    tg_link_job job = {tg_with_prelude(arena, code->source), folder,
                       tg_format(arena, "%s/runtime.o", folder),
                       tg_format(arena, "%s/data.o", folder), path};
    tg_bytes runtime = tg_embedded_runtime();
    return tg_file_write(job.runtime_object, &runtime, 1, error) &&
           tg_elf_write_data(arena, job.data_object, code, manifest, is_tcc, error) &&
           (is_tcc ? tg_tcc_link : tg_cc_link)(arena, &job, error);
}

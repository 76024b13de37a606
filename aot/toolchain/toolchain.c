#include "aot/toolchain/toolchain.h"

#include <ar.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "aot/embedded.h"
#include "aot/toolchain/elf.h"
#include "support/json.h"
#include "support/temporary.h"

bool tg_choose_backend(tg_arena *arena, tg_toolchain *toolchain, tg_error *error)
{
    const bool is_cross = toolchain->target != TG_NATIVE;
    const char *beyond_tcc = tg_beyond_tcc(toolchain);
    if (toolchain->backend == TG_BACKEND_TCC)
        return !beyond_tcc || tg_fail(error, TG_UNSUPPORTED,
                                      "libtcc cannot build %s: use --backend cc", beyond_tcc);
    toolchain->compiler = tg_cc_find(arena, toolchain->target);
    if (toolchain->compiler.count || (toolchain->backend == TG_BACKEND_ANY && !beyond_tcc)) {
        toolchain->backend = toolchain->compiler.count ? TG_BACKEND_CC : TG_BACKEND_TCC;
        return true;
    }
    if (is_cross)
        return tg_fail(error, TG_FAILED,
                       "there is no %s-gcc: install it (on Debian, gcc-%s-linux-gnu), name a "
                       "compiler for that machine in CC, "
                       "or use --emit-source and build there",
                       tg_target_name(toolchain->target),
                       toolchain->target == TG_AARCH64 ? "aarch64" : "x86-64");
    return tg_fail(error, TG_FAILED, "there is no C compiler: install cc, or name one in CC%s",
                   beyond_tcc ? "" : ", or use --backend tcc");
}

const char *tg_backend_name(tg_backend backend)
{
    return backend == TG_BACKEND_TCC ? "tcc" : "cc";
}

static bool add_runtime(tg_arena *arena, tg_link_job *job, const char *name, tg_bytes bytes,
                        tg_error *error)
{
    const char *path = tg_format(arena, "%s/%s", job->folder, name);
    TG_PUSH(arena, job->inputs, path);
    return (job->toolchain->target == TG_NATIVE ||
            tg_cross_runtime(arena, job->toolchain, name, &bytes, error)) &&
           (!tg_ends_with(name, ".o") ||
            tg_prune_runtime(arena, &bytes, job->code->source, error)) &&
           tg_file_write(path, &bytes, 1, error);
}

/* A model for this machine links the very library that this process has, so it needs no development
 * package. */
static bool add_library(tg_arena *arena, tg_link_job *job, const char *option, const char *function,
                        tg_error *error)
{
    if (job->toolchain->is_static)
        return true;
    Dl_info found = {option};
    if (job->toolchain->target == TG_NATIVE && !dladdr(dlsym(RTLD_DEFAULT, function), &found))
        return tg_fail(error, TG_FAILED, "cannot find the shared library that has %s", function);
    TG_PUSH(arena, job->inputs, found.dli_fname);
    return true;
}

static bool add_what_is_used(tg_arena *arena, tg_link_job *job, unsigned uses, tg_error *error)
{
    return (!(uses & TG_USES_EXTRAS) ||
            add_runtime(arena, job, "extras.a", tg_embedded_extras(), error)) &&
           (!(uses & TG_USES_CODECS) ||
            add_runtime(arena, job, "codecs.a", tg_embedded_codecs(), error)) &&
           (!(uses & TG_USES_PNG) ||
            add_library(arena, job, "-lpng", "png_create_read_struct", error)) &&
           (!(uses & TG_USES_JPEG) || add_library(arena, job, "-ljpeg", "jpeg_read_header", error));
}

static const char *text_of(tg_arena *arena, json_t *manifest)
{
    return tg_json_text(arena, json_incref(manifest));
}

static bool link_with_placeholder(tg_arena *arena, tg_link_job *job, json_t *manifest,
                                  tg_bytes *out, tg_error *error)
{
    enum { ROOM_FOR_NEEDS = 1024 };
    const tg_toolchain *toolchain = job->toolchain;
    const char *placeholder = tg_format(arena, "%s/data.s", job->folder);
    const tg_bytes assembly = tg_bytes_of(
        tg_placeholder_assembly(arena, job, strlen(text_of(arena, manifest)) + ROOM_FOR_NEEDS));
    job->output = tg_format(arena, "%s/model.%s", job->folder, toolchain->is_static ? "o" : "so");
    if (!add_runtime(arena, job, "runtime.o", tg_embedded_runtime(), error))
        return false;
    TG_PUSH(arena, job->inputs, placeholder);
    TG_EACH(object, toolchain->objects)
        TG_PUSH(arena, job->inputs, *object);
    return tg_file_write(placeholder, &assembly, 1, error) &&
           add_what_is_used(arena, job, job->code->uses, error) &&
           (toolchain->backend == TG_BACKEND_TCC ? tg_tcc_link : tg_cc_link)(arena, job, error) &&
           tg_file_read(arena, job->output, out, error);
}

static void settle_needs(tg_arena *arena, tg_elf *library, json_t *manifest)
{
    json_t *names = json_array();
    tg_paths libraries = tg_elf_other_libraries(arena, library);
    TG_EACH(name, libraries)
        json_array_append_new(names, tg_json_string(arena, *name));
    json_object_update_new(
        manifest,
        json_pack("{ss so}", "glibc", tg_elf_lower_glibc(arena, library), "libraries", names));
}

/* Puts the index and the header of the archive's one member before the pieces of that. */
static bool wrap_in_archive(tg_arena *arena, const tg_link_job *job, size_t linked_size,
                            tg_pieces *object, tg_error *error)
{
    tg_bytes archive;
    if (!tg_cc_archive(arena, job, &archive, error))
        return false;
    archive.size -= linked_size + linked_size % 2;
    struct ar_hdr *member = (struct ar_hdr *)((char *)archive.data + archive.size) - 1;
    const char *size =
        tg_format(arena, "%-*zu", (int)sizeof member->ar_size, tg_pieces_size(*object));
    if (strlen(size) > sizeof member->ar_size)
        return tg_fail(error, TG_UNSUPPORTED, "a static library holds under 10 GB: export a .so");
    memcpy(member->ar_size, size, sizeof member->ar_size);
    tg_pieces whole = {0};
    TG_PUSH(arena, whole, archive);
    TG_EACH(piece, *object)
        TG_PUSH(arena, whole, *piece);
    *object = whole;
    return true;
}

static bool finish(tg_arena *arena, const tg_link_job *job, tg_bytes linked, const tg_code *code,
                   json_t *manifest, tg_pieces *out, tg_error *error)
{
    const tg_toolchain *toolchain = job->toolchain;
    tg_elf elf;
    if (!tg_elf_open(arena, linked, &elf))
        return tg_fail(error, TG_FAILED,
                       "the linker did not write a whole library: is the disk full?");
    if (!toolchain->is_static)
        settle_needs(arena, &elf, manifest);
    if ((toolchain->backend == TG_BACKEND_TCC && !tg_elf_mend(&elf)) ||
        !tg_elf_fill_in(arena, &elf, code, text_of(arena, manifest), out))
        return tg_fail(error, TG_FAILED,
                       "the linker left no place for the weights: try another --backend");
    return !toolchain->is_static || wrap_in_archive(arena, job, linked.size, out, error);
}

static XXH128_hash_t hash_after(XXH128_hash_t before, tg_bytes more)
{
    const XXH128_hash_t both[] = {before, XXH3_128bits(more.data, more.size)};
    return XXH3_128bits(both, sizeof both);
}

static const char *build_id_of(tg_arena *arena, const tg_link_job *job, json_t *manifest)
{
    XXH128_hash_t hash = hash_after((XXH128_hash_t){0}, tg_embedded_runtime());
    hash = hash_after(hash, tg_bytes_of(job->source));
    hash = hash_after(hash, tg_bytes_of(text_of(arena, manifest)));
    TG_EACH(piece, job->code->weights)
        hash = hash_after(hash, *piece);
    TG_EACH(path, job->toolchain->objects) {
        tg_bytes object = {0};
        tg_file_read(arena, *path, &object,
                     &(tg_error){.message.arena = arena}); /* linking would say */
        hash = hash_after(hash, object);
    }
    return tg_format(arena, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

bool tg_build_library(tg_arena *arena, const tg_toolchain *toolchain, const tg_code *code,
                      json_t *manifest, tg_pieces *out, tg_error *error)
{
    tg_link_job job = {toolchain, code, tg_with_prelude(arena, code->source),
                       tg_temporary_folder(arena, NULL, error)};
    tg_bytes linked;
    job.build_id = build_id_of(arena, &job, manifest);
    json_object_set_new(manifest, "build_id", json_string(job.build_id));
    *out = (tg_pieces){0};
    if (!job.folder)
        return false;
    const bool is_built = link_with_placeholder(arena, &job, manifest, &linked, error) &&
                          finish(arena, &job, linked, code, manifest, out, error);
    tg_temporary_remove(job.folder);
    return is_built;
}

/* libtcc: links a library on a machine without a compiler, and runs the code that folds constants.
 * Generated code gets no header and no start file, only the C library that this process runs on. */
#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <libtcc.h>
#include <link.h>
#include <string.h>

#include "aot/embedded.h"
#include "aot/toolchain/tools.h"
#include "runtime/instance/instance.h"
#include "runtime/scalar.h"
#include "support/file.h"

static void note(void *log, const char *message)
{
    if (errno == ENOMEM) /* libtcc would exit next */
        tg_out_of_memory();
    tg_text_printf(log, "\n    %s", message);
}

static TCCState *begin(tg_text *log, const char *options, int output_type)
{
    errno = 0;
    TCCState *tcc = tcc_new();
    if (!tcc)
        tg_out_of_memory();
    tcc_set_error_func(tcc, log, note);
    tcc_set_options(tcc, "-w -nostdlib");
    tcc_set_options(tcc, options);
    tcc_set_output_type(tcc, output_type);
    return tcc;
}

static bool failed(const tg_text *log, tg_error *error)
{
    return tg_fail(error, TG_FAILED, "libtcc failed:%s", tg_text_string(log));
}

/* Where this process found a system library, or "". */
static const char *path_of(tg_arena *arena, const char *name)
{
    void *handle = dlopen(name, RTLD_LAZY);
    struct link_map *loaded;
    if (!handle)
        return "";
    const char *path =
        tg_format(arena, "%s", dlinfo(handle, RTLD_DI_LINKMAP, &loaded) ? "" : loaded->l_name);
    dlclose(handle);
    return path;
}

const char *tg_beyond_tcc(const tg_toolchain *toolchain)
{
    return toolchain->target != TG_NATIVE    ? "for another machine"
           : toolchain->target == TG_AARCH64 ? "for aarch64"
           : toolchain->is_static            ? "a static library"
                                             : NULL;
}

bool tg_tcc_has_headers(tg_arena *arena)
{
    TCCState *tcc = begin(&(tg_text){.arena = arena}, "-xc", TCC_OUTPUT_OBJ);
    const bool has_them =
        tcc_compile_string(tcc, "#include <stddef.h>\n#include <stdint.h>\n") == 0;
    tcc_delete(tcc);
    return has_them;
}

bool tg_tcc_compile(tg_arena *arena, const char *source, const char *folder, const char *object,
                    tg_error *error)
{
    tg_text log = {.arena = arena};
    tg_bytes text;
    if (!tg_file_read(arena, source, &text, error))
        return false;
    /* As a string, since the path of a file would end up in the library. */
    const char *name = tg_base_name(source);
    const char *named =
        tg_format(arena, "#line 1 %s\n%s", tg_quote_c(arena, name), (const char *)text.data);
    TCCState *tcc = begin(&log, "-xc", TCC_OUTPUT_OBJ);
    tcc_add_include_path(tcc, folder);
    tcc_add_include_path(tcc, tg_format(arena, "%.*s.", (int)(name - source), source));
    bool compiled = tcc_compile_string(tcc, named) == 0 && tcc_output_file(tcc, object) == 0;
    tcc_delete(tcc);
    return compiled ||
           tg_fail(error, TG_FAILED, "libtcc cannot compile %s:%s%s", source, tg_text_string(&log),
                   tg_tcc_has_headers(arena)
                       ? ""
                       : "\n    The standard headers come with the packages tcc and libc6-dev.");
}

/* libtcc follows each library to those that it needs, and libc to the dynamic loader, which may lie
 * elsewhere. Its own helpers, which only --op-source may need, are added where they are installed.
 */
static bool add_inputs(tg_arena *arena, TCCState *tcc, const tg_paths *inputs)
{
    const char *paths[] = {path_of(arena, LIBM_SO), path_of(arena, LIBPTHREAD_SO),
                           path_of(arena, LIBC_SO), path_of(arena, LD_SO)};
    for (size_t i = 0; i < TG_COUNT(paths); i++)
        tcc_add_library_path(tcc, tg_string(arena, paths[i], tg_base_name(paths[i]) - paths[i]));
    tcc_add_library_path(tcc, "{B}");
    TG_EACH(input, *inputs)
        if (tcc_add_file(tcc, *input) != 0)
            return false;
    tcc_add_library(tcc, "tcc1");
    return tcc_add_file(tcc, paths[0]) == 0 && tcc_add_file(tcc, paths[1]) == 0 &&
           tcc_add_file(tcc, paths[2]) == 0;
}

bool tg_tcc_link(tg_arena *arena, const tg_link_job *job, tg_error *error)
{
    tg_text log = {.arena = arena};
    /* Starting the text late leaves room for more program headers. It must be by a whole page: a
     * newer libtcc moves only the address, and its room is where it puts the table of sections. */
    TCCState *tcc =
        begin(&log, "-nostdinc -Wl,-Bsymbolic -Wl,-section-alignment=0x1000 -Wl,-Ttext=0x1000",
              TCC_OUTPUT_DLL);
    bool linked = tcc_compile_string(tcc, job->source) == 0 &&
                  add_inputs(arena, tcc, &job->inputs) && tcc_output_file(tcc, job->output) == 0;
    tcc_delete(tcc);
    return linked || failed(&log, error);
}

static int evict(void *arena)
{
    tg_mapped_files_evict(arena);
    return 0;
}

static tg_block lent_block(tg_arena *arena, size_t bytes)
{
    const size_t room = (bytes / TG_CACHE_LINE + 1) * TG_CACHE_LINE;
    char *data = tg_alloc(arena, room + TG_CACHE_LINE, 1);
    return (tg_block){data + -(uintptr_t)data % TG_CACHE_LINE, room, .is_lent = true};
}

/* The portable kernels give the same bytes on every machine. To hold the weights only once, they
 * write straight into the arena, and what they have read of the model's file is evicted as they go.
 * Only the calling thread does that, so there is no other to run ahead of it. */
static bool run_once(tg_arena *arena, const tg_module *module, const void *weights,
                     tg_bytes *results, tg_error *error)
{
    const size_t count = module->entries[0]->output_count;
    const tg_options options = {sizeof options, .threads = 1, .poll = evict, .poll_context = arena,
                                .poll_seconds = 0.01};
    tg_instance *instance;
    tg_status status =
        tg_instance_open(module, weights, tg_kernels_for_cpu(TG_ISA_GENERIC), &options, &instance);
    for (size_t i = 0; i < count && !status; i++) {
        instance->results[i] = lent_block(arena, results[i].size);
        results[i].data = instance->results[i].data;
    }
    status =
        status ? status : tg_instance_run(instance, NULL, 0, TG_NEW(arena, DLTensor, count), count);
    if (status)
        tg_error_set(error, status, "cannot compute the model's constants: %s",
                     tg_instance_error(instance));
    tg_instance_free(instance);
    evict(arena);
    return !status;
}

/* Under -nostdlib, code in memory sees only what it is handed. libtcc calls the first three itself.
 */
static void add_functions(TCCState *tcc)
{
#define BOTH_NAMES(op, name, ...) #name, #name "f",
    static const char *const names[] = {"memset", "memcpy", "memmove", TG_LIBM(BOTH_NAMES)};
    for (size_t i = 0; i < TG_COUNT(names); i++)
        tcc_add_symbol(tcc, names[i], dlsym(RTLD_DEFAULT, names[i]));
}

/* The second parameter went with its macro, after 0.9.27. */
static int relocate(TCCState *tcc)
{
#ifdef TCC_RELOCATE_AUTO
    return tcc_relocate(tcc, TCC_RELOCATE_AUTO);
#else
    return tcc_relocate(tcc);
#endif
}

static bool evaluate(void *arena, const char *source, const void *weights, tg_bytes *results,
                     tg_error *error)
{
    tg_text log = {.arena = arena};
    TCCState *tcc = begin(&log, "-nostdinc", TCC_OUTPUT_MEMORY);
    add_functions(tcc);
    bool is_ready =
        tcc_compile_string(tcc, tg_with_prelude(arena, source)) == 0 && relocate(tcc) == 0;
    bool ran = is_ready ? run_once(arena, tcc_get_symbol(tcc, "tg_model"), weights, results, error)
                        : failed(&log, error);
    tcc_delete(tcc);
    return ran;
}

tg_evaluator tg_tcc_evaluator(tg_arena *arena)
{
    return (tg_evaluator){evaluate, arena};
}

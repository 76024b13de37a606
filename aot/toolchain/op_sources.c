/* Compiles the files of --op-source, and finds which functions they define. */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <string.h>

#include "aot/embedded.h"
#include "aot/toolchain/elf.h"
#include "support/temporary.h"

typedef struct {
    const char *name, *source;
} mention;

typedef struct {
    tg_arena *arena;
    tg_customs *customs;
    const char *source; /* that is being read */
    tg_map defined;
    TG_LIST(mention) needed;
} symbols;

static void note_symbol(void *context, const char *name, bool is_defined, bool is_function)
{
    symbols *s = context;
    if (!is_defined)
        TG_PUSH(s->arena, s->needed, {name, s->source});
    else
        tg_map_put(&s->defined, name, s);
    if (is_defined && is_function)
        tg_map_put(&s->customs->functions, name, s->customs);
}

/* libtcc would leave what is missing for dlopen to find. Reserved names are the compiler's own. */
static bool are_all_defined(const symbols *s, tg_error *error)
{
    void *libraries = dlopen(LIBM_SO, RTLD_LAZY); /* and libc, which it needs */
    TG_EACH(needed, s->needed)
        if (libraries && *needed->name != '_' && strcmp(needed->name, "alloca") != 0 &&
            !tg_map_get(&s->defined, needed->name) && !dlsym(libraries, needed->name))
            tg_error_set(error, TG_FAILED,
                         "%s uses %s, which neither --op-source, libc nor libm defines",
                         needed->source, needed->name);
    if (libraries)
        dlclose(libraries);
    return !error->status;
}

static const char *folder_with_header(tg_arena *arena, tg_backend backend, tg_error *error)
{
    const char *folder = tg_temporary_folder(arena, NULL, error);
    const char *header = backend == TG_BACKEND_CC || tg_tcc_has_headers(arena)
                             ? tg_embedded_abi_header()
                             : tg_standalone_abi_header(arena);
    return folder && tg_file_write(tg_format(arena, "%s/tgabi.h", folder),
                                   &(tg_bytes){header, strlen(header)}, 1, error)
               ? folder
               : NULL;
}

bool tg_compile_sources(tg_arena *arena, tg_toolchain *toolchain, tg_paths sources,
                        tg_customs *customs, tg_error *error)
{
    if (!sources.count)
        return true;
    const char *folder = tg_choose_backend(arena, toolchain, error)
                             ? folder_with_header(arena, toolchain->backend, error)
                             : NULL;
    symbols found = {arena, customs, .defined.arena = arena};
    customs->functions.arena = arena;
    for (size_t i = 0; folder && i < sources.count; i++) {
        const char *object = tg_format(arena, "%s/%zu.o", folder, i);
        tg_bytes bytes;
        found.source = sources.items[i];
        if (!tg_file_read(arena, found.source, &bytes, error) ||
            !(toolchain->backend == TG_BACKEND_TCC
                  ? tg_tcc_compile(arena, found.source, folder, object, error)
                  : tg_cc_compile(arena, toolchain, found.source, folder, object, error)) ||
            !tg_file_read(arena, object, &bytes, error))
            return false;
        tg_elf elf;
        if (!tg_elf_open(arena, bytes, &elf))
            return tg_fail(error, TG_FAILED, "the compiler did not make an ELF object of %s",
                           found.source);
        tg_elf_visit_symbols(&elf, note_symbol, &found);
        TG_PUSH(arena, toolchain->objects, object);
    }
    return folder && are_all_defined(&found, error);
}

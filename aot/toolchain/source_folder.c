/* --emit-source: a folder that builds the library with make and a C compiler. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "aot/embedded.h"
#include "aot/toolchain/tools.h"
#include "support/temporary.h"

#define MAKEFILE_MARK "# Written by tgexport"

/* Only x86-64's linkers do so by themselves. */
static const char weights_script[] =
    "/* Puts the weights last, where they keep nothing else out of reach. */\n"
    "SECTIONS { .lrodata ALIGN(CONSTANT(MAXPAGESIZE)) + CONSTANT(MAXPAGESIZE) : { *(.lrodata) } }\n"
    "INSERT AFTER .bss;\n";

static const char rules[] =
    "SHIPPED := objects\n"
    "OBJECTS := objects/model.o objects/data.o objects/runtime.o $(OPS:%.c=objects/%.o) "
    "$(ARCHIVES)\n\n"
    ".DELETE_ON_ERROR:\n\n"
    "model.so: $(OBJECTS) exports.map\n"
    "\t$(CC) " TG_SHARED_FLAGS
    " -Wl,--version-script=exports.map $(if $(filter aarch64,$(MACHINE)),-T weights.ld) \\\n"
    "\t    $(LDFLAGS) $(OBJECTS) $(LIBRARIES) -o $@\n\n"
    "model.a: $(OBJECTS)\n"
    "\t$(CC) " TG_RELOCATABLE_FLAGS " $^ -o objects/whole.o\n"
    "\tset -f; $(OBJCOPY) $(EXPORTS) objects/whole.o\n"
    "\trm -f $@\n"
    "\t$(AR) rcsD $@ objects/whole.o\n\n"
    "objects/model.o: model.c | objects\n"
    "\t$(CC) " TG_MODEL_FLAGS " -c $< -o $@\n\n"
    "objects/data.o: data.s weights.bin manifest.json | objects\n"
    "\t$(CC) -c $< -o $@\n\n"
    "$(OPS:%.c=objects/%.o): objects/%.o: %.c | objects\n"
    "\t$(CC) " TG_OP_SOURCE_FLAGS " -Iruntime $(CPPFLAGS) -c $< -o $@\n\n"
    "objects:\n"
    "\tmkdir -p $@\n\n"
    "clean:\n"
    "\trm -rf objects model.so model.a\n\n"
    "include runtime/runtime.mk\n";

static const char *makefile_text(tg_arena *arena, const tg_toolchain *toolchain,
                                 const tg_sources *sources)
{
    tg_text text = {.arena = arena};
    tg_text_printf(&text, MAKEFILE_MARK ". The next export replaces these files.\n"
                                        "# `make` builds model.so, and `make model.a` a static "
                                        "library. CC may be a cross compiler.\n\n");
    if (toolchain->target != TG_NATIVE)
        tg_text_printf(&text, "CC := %s-gcc\n", tg_target_name(toolchain->target));
    tg_text_printf(&text, "OPS :=");
    for (size_t i = 0; i < sources->op_sources.count; i++)
        tg_text_printf(&text, " ops_%zu.c", i);
    tg_text_printf(&text, "\nARCHIVES :=%s%s\nLIBRARIES := %s\nEXPORTS := %s\n%s",
                   sources->code->uses & TG_USES_EXTRAS ? " objects/extras.a" : "",
                   sources->code->uses & TG_USES_CODECS ? " objects/codecs.a" : "",
                   tg_libraries_for(arena, sources->code),
                   tg_exports_options(arena, toolchain->prefix), rules);
    return text.data;
}

static bool write_members(tg_arena *arena, tg_members files, const char *folder, tg_error *error)
{
    TG_EACH(file, files) {
        const char *path = tg_format(arena, "%s/%s", folder, file->name);
        if (!tg_make_folder(arena, tg_string(arena, path, tg_base_name(path) - path), error) ||
            !tg_file_write(path, &file->bytes, 1, error))
            return false;
    }
    return true;
}

bool tg_write_runtime_sources(tg_arena *arena, const char *folder, tg_error *error)
{
    return write_members(arena, tg_embedded_runtime_sources(arena), folder, error);
}

static bool list_texts(tg_arena *arena, const tg_toolchain *toolchain, const tg_sources *sources,
                       tg_members *out, tg_error *error)
{
    const char *data = tg_data_assembly(arena, TG_WEIGHTS_SECTION, ".incbin \"weights.bin\"",
                                        ".incbin \"manifest.json\"");
    const char *texts[][2] = {{"Makefile", makefile_text(arena, toolchain, sources)},
                              {"model.c", tg_with_prelude(arena, sources->code->source)},
                              {"model.h", sources->header},
                              {"manifest.json", sources->manifest},
                              {"data.s", data},
                              {"weights.ld", weights_script},
                              {"exports.map", tg_exports_script(arena, toolchain->prefix)}};
    for (size_t i = 0; i < TG_COUNT(texts); i++)
        TG_PUSH(arena, *out, {texts[i][0], tg_bytes_of(texts[i][1])});
    for (size_t i = 0; i < sources->op_sources.count; i++) {
        TG_PUSH(arena, *out, {tg_format(arena, "ops_%zu.c", i)});
        if (!tg_file_read(arena, sources->op_sources.items[i], &out->items[out->count - 1].bytes,
                          error))
            return false;
    }
    return true;
}

static bool may_replace(tg_arena *arena, tg_members entries, const char *folder, tg_error *error)
{
    tg_bytes old;
    if (tg_file_read(arena, tg_format(arena, "%s/Makefile", folder), &old,
                     &(tg_error){.message.arena = arena}) &&
        tg_starts_with(old.data, MAKEFILE_MARK))
        return true;
    TG_EACH(entry, entries) {
        const char *path = tg_format(arena, "%s/%s", folder, entry->name);
        if (access(path, F_OK) == 0)
            return tg_fail(
                error, TG_FAILED,
                "tgexport did not write %s, and will not replace it: name another folder", path);
    }
    return true;
}

/* What is replaced moves into `stage`, to be removed with it. */
static bool move_into_place(tg_arena *arena, tg_members entries, const char *stage,
                            const char *folder, tg_error *error)
{
    TG_EACH(entry, entries) {
        const char *from = tg_format(arena, "%s/%s", stage, entry->name),
                   *to = tg_format(arena, "%s/%s", folder, entry->name);
        if ((rename(to, tg_format(arena, "%s.old", from)) && errno != ENOENT) || rename(from, to))
            return tg_file_cannot(error, "write", to);
    }
    return true;
}

bool tg_emit_sources(tg_arena *arena, const tg_toolchain *toolchain, const tg_sources *sources,
                     const char *folder, tg_error *error)
{
    tg_members texts = {0};
    if (!list_texts(arena, toolchain, sources, &texts, error))
        return false;
    tg_members entries = texts;
    TG_PUSH(arena, entries, {"weights.bin"});
    TG_PUSH(arena, entries, {"runtime"});
    if (!may_replace(arena, entries, folder, error) || !tg_make_folder(arena, folder, error))
        return false;
    const char *stage = tg_temporary_folder(arena, folder, error);
    return stage && write_members(arena, texts, stage, error) &&
           tg_write_runtime_sources(arena, stage, error) &&
           tg_file_write(tg_format(arena, "%s/weights.bin", stage), sources->code->weights.items,
                         sources->code->weights.count, error) &&
           tg_mapped_files_check(arena, error) &&
           move_into_place(arena, entries, stage, folder, error);
}

#include "aot/embedded.h"

#include <string.h>

/* Each file is followed by a zero byte. The Makefile lists them as this file's prerequisites. */
#define EMBED(name, path)                                                                     \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n" #name "_end: .byte 0\n" \
            ".popsection");                                                                   \
    extern __attribute__((visibility("hidden"))) const char name[], name##_end[]

EMBED(runtime_object, TG_SHIPPED "/runtime.o");
EMBED(extra_archive, TG_SHIPPED "/extras.a");
EMBED(codec_archive, TG_SHIPPED "/codecs.a");
EMBED(loader_library, TG_SHIPPED "/libtgrt.so.0");
EMBED(abi_header, "runtime/tgabi.h");

/* Each file as its name and its text, with an empty name last. */
#define EMBED_TEXTS(list, folder, names)                                        \
    __asm__(".pushsection .rodata\n" #list ":\n.irp name, " names "\n"          \
            ".asciz \"\\name\"\n.incbin \"" folder "\\name\"\n.byte 0\n.endr\n" \
            ".byte 0\n.popsection");                                            \
    extern __attribute__((visibility("hidden"))) const char list[]

EMBED_TEXTS(python_files, "python/", TG_PYTHON_FILES);
EMBED_TEXTS(report_files, "share/report/", TG_REPORT_FILES);
#pragma GCC diagnostic ignored "-Woverlength-strings"
EMBED_TEXTS(runtime_files, "", TG_RUNTIME_FILES);
/* What generated C is written over, each after those that it includes. */
EMBED_TEXTS(
    prelude_files, "",
    "tables/kinds.h, tables/dtypes.h, tables/formats.h, tables/invoked.h, "
    "tables/moves.h, tables/pointwise.h, runtime/program.h, runtime/scalar.h, runtime/special.h");

static tg_members members_of(tg_arena *arena, const char *list)
{
    tg_members files = {0};
    for (const char *name = list, *text; *name; name = text + strlen(text) + 1) {
        text = name + strlen(name) + 1;
        TG_PUSH(arena, files, {name, {text, strlen(text)}});
    }
    return files;
}

tg_members tg_embedded_report(tg_arena *arena)
{
    return members_of(arena, report_files);
}

tg_members tg_embedded_python(tg_arena *arena)
{
    return members_of(arena, python_files);
}

/* All go in one folder, since they may be written among a user's own files. */
tg_members tg_embedded_runtime_sources(tg_arena *arena)
{
    tg_members files = members_of(arena, runtime_files);
    TG_EACH(file, files)
        if (!tg_starts_with(file->name, "runtime/"))
            file->name = tg_format(arena, "runtime/%s", file->name);
    return files;
}

tg_bytes tg_embedded_runtime(void)
{
    return (tg_bytes){runtime_object, (size_t)runtime_object_end - (size_t)runtime_object};
}

tg_bytes tg_embedded_extras(void)
{
    return (tg_bytes){extra_archive, (size_t)extra_archive_end - (size_t)extra_archive};
}

tg_bytes tg_embedded_codecs(void)
{
    return (tg_bytes){codec_archive, (size_t)codec_archive_end - (size_t)codec_archive};
}

tg_bytes tg_embedded_loader(void)
{
    return (tg_bytes){loader_library, (size_t)loader_library_end - (size_t)loader_library};
}

const char *tg_embedded_abi_header(void)
{
    return abi_header;
}

/* The lines that include other files are left out. */
static void append_header(tg_text *out, const char *header)
{
    for (size_t length; *header; header += length) {
        length = strcspn(header, "\n") + 1;
        if (!tg_starts_with(header, "#include"))
            tg_text_append(out, header, length);
    }
}

const char *tg_standalone_abi_header(tg_arena *arena)
{
    tg_text out = {.arena = arena};
    tg_text_printf(&out, "#define TG_NO_DLPACK_HEADER\n"
                         "typedef signed char int8_t;\ntypedef unsigned char uint8_t;\n"
                         "typedef short int16_t;\ntypedef unsigned short uint16_t;\n"
                         "typedef int int32_t;\ntypedef unsigned uint32_t;\n"
                         "typedef long int64_t;\ntypedef unsigned long uint64_t, size_t;\n");
    append_header(&out, abi_header);
    return out.data;
}

const char *tg_with_prelude(tg_arena *arena, const char *source)
{
    tg_text out = {.arena = arena};
    tg_text_printf(&out, "%s", tg_standalone_abi_header(arena));
    const tg_members headers = members_of(arena, prelude_files);
    TG_EACH(header, headers)
        append_header(&out, header->bytes.data);
    tg_text_printf(&out, "#line 1 \"model.c\"\n%s", source);
    return out.data;
}

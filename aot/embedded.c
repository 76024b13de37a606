#include "aot/embedded.h"

/* Each file is followed by a zero byte. The Makefile lists them as this file's prerequisites. */
#define EMBED(name, path)                                                                     \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n" #name "_end: .byte 0\n" \
            ".popsection");                                                                   \
    extern __attribute__((visibility("hidden"))) const char name[], name##_end[]

EMBED(runtime_object, TG_RUNTIME_OBJECT);
EMBED(abi_header, "runtime/tgabi.h");
EMBED(program_header, "runtime/program.h");
EMBED(scalar_header, "runtime/scalar.h");

tg_bytes tg_embedded_runtime(void)
{
    return (tg_bytes){runtime_object, (size_t)runtime_object_end - (size_t)runtime_object};
}

const char *tg_embedded_abi_header(void)
{
    return abi_header;
}

const char *tg_with_prelude(tg_arena *arena, const char *source)
{
    return tg_format(arena, "#define TG_GENERATED\n%s%s#line 1 \"model.c\"\n%s", program_header,
                     scalar_header, source);
}

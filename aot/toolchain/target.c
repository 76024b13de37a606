/* The machines that a library is built for, and what each way of building one tells its tools. */
#include "aot/toolchain/tools.h"
#include "runtime/loader/format.h"

const char *tg_target_name(tg_target target)
{
    return target == TG_AARCH64 ? "aarch64-linux-gnu" : "x86_64-linux-gnu";
}

/* The vendor, as in aarch64-unknown-linux-gnu, makes no difference. */
bool tg_target_named(const char *triple, tg_target *out, tg_error *error)
{
    *out = tg_starts_with(triple, "aarch64-") ? TG_AARCH64 : TG_X86_64;
    return ((*out == TG_AARCH64 || tg_starts_with(triple, "x86_64-")) &&
            tg_ends_with(triple, "-linux-gnu")) ||
           tg_fail(error, TG_UNSUPPORTED, "--target is %s or %s, not %s", tg_target_name(TG_X86_64),
                   tg_target_name(TG_AARCH64), triple);
}

const char *tg_libraries_for(tg_arena *arena, const tg_code *code)
{
    return tg_format(arena, "%s%s-lm -pthread", code->uses & TG_USES_PNG ? "-lpng " : "",
                     code->uses & TG_USES_JPEG ? "-ljpeg " : "");
}

static const char *const exports[] = {"abi_version", "manifest", "instance_*", "state_*"};

const char *tg_exports_script(tg_arena *arena, const char *prefix)
{
    tg_text names = {.arena = arena};
    for (size_t i = 0; i < TG_COUNT(exports); i++) {
        tg_text_printf(&names, " tg_%s;", exports[i]);
        if (prefix)
            tg_text_printf(&names, " %s_%s;", prefix, exports[i]);
    }
    return tg_format(arena, "{ global:%s local: *; };\n", names.data);
}

const char *tg_exports_options(tg_arena *arena, const char *prefix)
{
    tg_text options = {.arena = arena};
    for (size_t i = 0; i < TG_COUNT(exports); i++)
        tg_text_printf(&options, " -G %s_%s", prefix ? prefix : "tg", exports[i]);
    return tg_format(arena, "-w%s", options.data);
}

const char *tg_data_assembly(tg_arena *arena, const char *section, const char *weights,
                             const char *manifest)
{
    return tg_format(arena,
                     "/* The weights and the manifest, which no compiler should have to parse. */\n"
                     "    .file \"data.s\" /* or the linker notes a temporary name */\n"
                     "    .section %s, \"a\", %%progbits\n"
                     "    .balign %d\n"
                     "    .globl tg_model_weights\n"
                     "tg_model_weights:\n"
                     "    .quad %d /* the distance to them */\n"
                     "    .balign %d\n"
                     "    %s\n\n"
                     "    .section " TG_MANIFEST_SECTION ", \"a\", %%progbits\n"
                     "    .globl tg_model_manifest\n"
                     "tg_model_manifest:\n"
                     "    %s\n"
                     "    .byte 0\n\n"
                     "    .section .note.GNU-stack, \"\", %%progbits\n",
                     section, TG_WEIGHTS_ALIGNMENT, TG_WEIGHTS_ALIGNMENT, TG_WEIGHTS_ALIGNMENT,
                     weights, manifest);
}

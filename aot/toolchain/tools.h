/* Between the files of the toolchain. Each uses only those above it. */
#ifndef TG_AOT_TOOLCHAIN_TOOLS_H
#define TG_AOT_TOOLCHAIN_TOOLS_H

#include "aot/toolchain/toolchain.h"

typedef struct {
    const tg_toolchain *toolchain;
    const tg_code *code;
    const char *source;   /* with its prelude */
    const char *folder;   /* for temporary files */
    tg_paths inputs;      /* objects, archives and libraries, in order */
    const char *output;   /* a shared library, or the one object of a static one */
    const char *build_id; /* 16 bytes, in hexadecimal */
} tg_link_job;

/* Integers wrap and reals round as written, as they do under libtcc. At -O2, gcc's search for
 * identical functions takes time that grows with the square of the steps. */
#define TG_MODEL_FLAGS                                                                          \
    "-std=c11 -O1 -ftree-vectorize -fwrapv -fsigned-char -ffp-contract=off -fno-math-errno -w " \
    "-fPIC"
#define TG_OP_SOURCE_FLAGS "-O2 -ftree-vectorize -fPIC"
#define TG_SHARED_FLAGS                                                                          \
    "-shared "                                                                                   \
    "-Wl,-X,-Bsymbolic,--as-needed,--build-id=none,-z,noexecstack,-z,now,-z,defs,-z,noseparate-" \
    "code"
#define TG_RELOCATABLE_FLAGS "-r -nostdlib -Wl,--build-id=none"

#define TG_WEIGHTS_SECTION ".lrodata"
enum { TG_WEIGHTS_ALIGNMENT = 64 };

/* target.c */
/* The linker's script for what a shared library exports, and objcopy's options for a static one. */
const char *tg_exports_script(tg_arena *arena, const char *prefix);
const char *tg_exports_options(tg_arena *arena, const char *prefix);
/* Defines tg_model_weights, in `section`, and tg_model_manifest. The last two are the directives
 * that give their bytes. */
const char *tg_data_assembly(tg_arena *arena, const char *section, const char *weights,
                             const char *manifest);

/* cc.c */
/* $CC if it compiles for the target, or else the usual one. Empty if that is not installed. */
tg_paths tg_cc_find(tg_arena *arena, tg_target target);
/* Runs `command` with `rest`, which ends with NULL, and gives what it printed. NULL if it fails:
 * the message then has `failure` and that. `folder` is for temporary files. */
const char *tg_run_quietly(tg_arena *arena, tg_paths command, const char *const *rest,
                           const char *folder, const char *failure, tg_error *error);
/* `folder` has tgabi.h. */
bool tg_cc_compile(tg_arena *arena, const tg_toolchain *toolchain, const char *source,
                   const char *folder, const char *object, tg_error *error);
bool tg_cc_link(tg_arena *arena, const tg_link_job *job, tg_error *error);
/* An archive that ends with the job's output. */
bool tg_cc_archive(tg_arena *arena, const tg_link_job *job, tg_bytes *out, tg_error *error);

/* tcc.c */
/* What completes "libtcc cannot build", or NULL if it can. */
const char *tg_beyond_tcc(const tg_toolchain *toolchain);
/* Whether it finds its own headers and those of the C library. */
bool tg_tcc_has_headers(tg_arena *arena);
bool tg_tcc_compile(tg_arena *arena, const char *source, const char *folder, const char *object,
                    tg_error *error);
bool tg_tcc_link(tg_arena *arena, const tg_link_job *job, tg_error *error);

/* source_folder.c. Writes runtime/ into `folder`. */
bool tg_write_runtime_sources(tg_arena *arena, const char *folder, tg_error *error);

/* cross.c. `name` is runtime.o, extras.a or codecs.a. For the toolchain's target, from the cache or
 * built now. */
bool tg_cross_runtime(tg_arena *arena, const tg_toolchain *toolchain, const char *name,
                      tg_bytes *out, tg_error *error);

#endif

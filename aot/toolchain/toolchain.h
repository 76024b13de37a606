/* From generated code to a library, with the system's compiler or with libtcc. */
#ifndef TG_AOT_TOOLCHAIN_TOOLCHAIN_H
#define TG_AOT_TOOLCHAIN_TOOLCHAIN_H

#include "codegen/codegen.h"
#include "export/trace/trace.h"

typedef enum { TG_BACKEND_ANY, TG_BACKEND_CC, TG_BACKEND_TCC } tg_backend;
typedef enum { TG_X86_64, TG_AARCH64 } tg_target; /* tgexport itself runs on the first */

typedef TG_LIST(const char *) tg_paths;

typedef struct {
    tg_backend backend;
    tg_target target;
    const char *prefix; /* of the functions' second names, or NULL */
    bool is_static;     /* whether it makes an archive, and not a shared library */
    tg_paths compiler;  /* the words of its command */
    tg_paths objects;   /* compiled from --op-source, and linked into each library */
} tg_toolchain;

const char *tg_backend_name(tg_backend backend);
const char *tg_target_name(tg_target target);
bool tg_target_named(const char *triple, tg_target *out, tg_error *error);

/* Settles TG_BACKEND_ANY, as cc where there is one, and finds the compiler. */
bool tg_choose_backend(tg_arena *arena, tg_toolchain *toolchain, tg_error *error);

/* Adds the objects of `sources` to the toolchain, and the functions that they define to `customs`.
 */
bool tg_compile_sources(tg_arena *arena, tg_toolchain *toolchain, tg_paths sources,
                        tg_customs *customs, tg_error *error);

/* Gives the file, whose pieces point into the code's weights. Adds to `manifest` what a shared
 * library turns out to need. */
bool tg_build_library(tg_arena *arena, const tg_toolchain *toolchain, const tg_code *code,
                      json_t *manifest, tg_pieces *out, tg_error *error);

/* What a linker needs for `code`, such as "-lpng -lm -pthread". */
const char *tg_libraries_for(tg_arena *arena, const tg_code *code);

/* What --emit-source writes beside the runtime. */
typedef struct {
    const tg_code *code;
    const char *manifest, *header;
    tg_paths op_sources;
} tg_sources;

/* Fails if `folder` has files in the way that tgexport did not write. */
bool tg_emit_sources(tg_arena *arena, const tg_toolchain *toolchain, const tg_sources *sources,
                     const char *folder, tg_error *error);

/* Folds constants with libtcc, in memory. */
tg_evaluator tg_tcc_evaluator(tg_arena *arena);

/* Between the files of this module. */

typedef struct {
    const tg_toolchain *toolchain;
    const char *source; /* with its prelude */
    const char *folder; /* for temporary files */
    tg_paths inputs;    /* objects, archives and libraries, in order */
    const char *output; /* a shared library, or the one object of a static one */
} tg_link_job;

/* Integers wrap and reals round as written, as they do under libtcc. At -O2, gcc's search for
 * identical functions takes time that grows with the square of the steps. */
#define TG_MODEL_FLAGS                                                                          \
    "-std=c11 -O1 -ftree-vectorize -fwrapv -fsigned-char -ffp-contract=off -fno-math-errno -w " \
    "-fPIC"
#define TG_OP_SOURCE_FLAGS "-O2 -ftree-vectorize -fPIC"
#define TG_SHARED_FLAGS \
    "-shared -Wl,-Bsymbolic,--as-needed,--build-id=none,-z,noexecstack,-z,now,-z,defs"
#define TG_RELOCATABLE_FLAGS "-r -nostdlib -Wl,--build-id=none"

/* The linker's script for what a shared library exports, and objcopy's options for a static one. */
const char *tg_exports_script(tg_arena *arena, const char *prefix);
const char *tg_exports_options(tg_arena *arena, const char *prefix);

/* $CC if it compiles for the target, or else the usual one. Empty if that is not installed. */
tg_paths tg_cc_find(tg_arena *arena, tg_target target);
/* Runs `command` with `rest`, which ends with NULL, and gives what it printed. NULL if it fails:
 * the message then has `failure` and that. `folder` is for temporary files. */
const char *tg_run_quietly(tg_arena *arena, tg_paths command, const char *const *rest,
                           const char *folder, const char *failure, tg_error *error);
/* `folder` has tgabi.h. */
bool tg_cc_compile(tg_arena *arena, const tg_toolchain *toolchain, const char *source,
                   const char *folder, const char *object, tg_error *error);
bool tg_tcc_compile(tg_arena *arena, const char *source, const char *folder, const char *object,
                    tg_error *error);
bool tg_cc_link(tg_arena *arena, const tg_link_job *job, tg_error *error);
/* An archive that ends with the job's output. */
bool tg_cc_archive(tg_arena *arena, const tg_link_job *job, tg_bytes *out, tg_error *error);
bool tg_tcc_link(tg_arena *arena, const tg_link_job *job, tg_error *error);

/* Writes runtime/ into `folder`. */
bool tg_write_runtime_sources(tg_arena *arena, const char *folder, tg_error *error);
/* `name` is runtime.o or codecs.a. For the toolchain's target, from the cache or built now. */
bool tg_cross_runtime(tg_arena *arena, const tg_toolchain *toolchain, const char *name,
                      tg_bytes *out, tg_error *error);

#endif

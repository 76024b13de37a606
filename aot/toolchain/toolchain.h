/* From generated code to a library, with the system's compiler or with libtcc. */
#ifndef TG_AOT_TOOLCHAIN_TOOLCHAIN_H
#define TG_AOT_TOOLCHAIN_TOOLCHAIN_H

#include "codegen/codegen.h"
#include "export/trace/trace.h"

typedef enum { TG_BACKEND_ANY, TG_BACKEND_CC, TG_BACKEND_TCC } tg_backend;
/* The first target is the one that tgexport itself runs on. The quick back end is libtcc where that
 * can link: Debian's, for aarch64, only runs code in memory. */
#ifdef __aarch64__
typedef enum { TG_AARCH64, TG_X86_64, TG_NATIVE = 0 } tg_target;
#define TG_QUICK_BACKEND TG_BACKEND_CC
#else
typedef enum { TG_X86_64, TG_AARCH64, TG_NATIVE = 0 } tg_target;
#define TG_QUICK_BACKEND TG_BACKEND_TCC
#endif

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

#endif

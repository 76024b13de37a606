/* From generated code to a shared library, with the system's compiler or with libtcc. */
#ifndef TG_AOT_TOOLCHAIN_H
#define TG_AOT_TOOLCHAIN_H

#include "codegen/codegen.h"
#include "export/trace.h"

typedef enum { TG_BACKEND_ANY, TG_BACKEND_CC, TG_BACKEND_TCC } tg_backend;

/* Settles TG_BACKEND_ANY: cc where there is one. Fails if cc is asked for and there is none. */
bool tg_choose_backend(tg_arena *arena, tg_backend *backend, tg_error *error);
const char *tg_backend_name(tg_backend backend);

typedef TG_LIST(const char *) tg_paths;

typedef struct {
    tg_backend backend;
    tg_paths objects; /* compiled from --op-source, and linked into each library */
} tg_toolchain;

/* Adds the objects of `sources` to the toolchain, and the functions that they define to `customs`.
 */
bool tg_compile_sources(tg_arena *arena, tg_toolchain *toolchain, tg_paths sources,
                        tg_customs *customs, tg_error *error);

/* `path` is a temporary file of the caller's. */
bool tg_build_library(tg_arena *arena, const tg_toolchain *toolchain, const tg_code *code,
                      const char *manifest, const char *path, tg_error *error);

/* Folds constants with libtcc, in memory. */
tg_evaluator tg_tcc_evaluator(tg_arena *arena);

/* Between the files of this module. */

typedef struct {
    const char *source; /* with its prelude */
    const char *folder; /* for temporary files */
    tg_paths inputs;    /* objects, archives and libraries, in order */
    const char *library;
} tg_link_job;

bool tg_cc_exists(tg_arena *arena);
/* `folder` has tgabi.h. */
bool tg_cc_compile(tg_arena *arena, const char *source, const char *folder, const char *object,
                   tg_error *error);
bool tg_tcc_compile(tg_arena *arena, const char *source, const char *folder, const char *object,
                    tg_error *error);
bool tg_cc_link(tg_arena *arena, const tg_link_job *job, tg_error *error);
bool tg_tcc_link(tg_arena *arena, const tg_link_job *job, tg_error *error);

/* Writes an object that defines tg_model_manifest and tg_model_weights. */
bool tg_elf_write_data(tg_arena *arena, const char *path, const tg_code *code, const char *manifest,
                       bool is_for_tcc, tg_error *error);
/* Calls `visit` with each global symbol of an object. False if the file is not one. */
typedef void tg_symbol_visitor(void *context, const char *name, bool is_defined, bool is_function);
bool tg_elf_visit_symbols(tg_bytes object, tg_symbol_visitor *visit, void *context);
/* Adds what libtcc leaves out of a library. */
bool tg_elf_mend(const char *path, tg_error *error);

#endif

/* An ELF file that a compiler has just written, in memory, where it is finished by hand. */
#ifndef TG_AOT_TOOLCHAIN_ELF_H
#define TG_AOT_TOOLCHAIN_ELF_H

#include <elf.h>

#include "aot/toolchain/tools.h"

#define TG_BUILD_ID_SECTION ".note.gnu.build-id"

typedef struct {
    char *data;
    size_t size; /* without a table of sections at the end */
    Elf64_Ehdr *header;
    Elf64_Shdr *sections; /* a copy, since libtcc does not align them */
} tg_elf;

/* elf.c */
/* False if it is not a whole ELF file. Its tables are trusted if the disk had room for the last. */
bool tg_elf_open(tg_arena *arena, tg_bytes file, tg_elf *out);
/* The first of that name, or of that type. NULL if there is none. */
Elf64_Shdr *tg_elf_section_named(const tg_elf *elf, const char *name);
Elf64_Shdr *tg_elf_section_of_type(const tg_elf *elf, Elf64_Word type);
/* In the table of strings that `section` is linked to. */
const char *tg_elf_string(const tg_elf *elf, const Elf64_Shdr *section, size_t offset);
/* Puts it after the others. False if there is no room. */
bool tg_elf_add_segment(tg_elf *elf, Elf64_Phdr segment);
/* Calls `visit` with each global symbol of an object. */
typedef void tg_symbol_visitor(void *context, const char *name, bool is_defined, bool is_function);
void tg_elf_visit_symbols(const tg_elf *object, tg_symbol_visitor *visit, void *context);
/* Adds what libtcc leaves out of a library. False if there is no room. */
bool tg_elf_mend(tg_elf *library);

/* glibc.c */
/* Makes a library ask for no newer glibc than it must, and gives the version that it then needs. */
const char *tg_elf_lower_glibc(tg_arena *arena, tg_elf *library);
/* The shared libraries that it needs, but for the parts of glibc. */
tg_paths tg_elf_other_libraries(tg_arena *arena, const tg_elf *library);

/* prune.c */
/* Replaces the runtime's object by the part of it that the generated `source` can reach. That
 * begins with a comment. */
bool tg_prune_runtime(tg_arena *arena, tg_bytes *object, const char *source, tg_error *error);

/* weights.c */
/* Defines tg_model_manifest, with that much room, and tg_model_weights. */
const char *tg_placeholder_assembly(tg_arena *arena, const tg_link_job *job, size_t manifest_bytes);
/* Of a library or an object that was linked with that one: appends the whole file to `out`. False
 * if the linker has not kept the placeholder. */
bool tg_elf_fill_in(tg_arena *arena, tg_elf *elf, const tg_code *code, const char *manifest,
                    tg_pieces *out);

#endif

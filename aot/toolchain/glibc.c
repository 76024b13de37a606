/* A linker binds each function to its newest version in the glibc at hand, and the library then
 * loads on no older one. But `exp` and `pthread_create` were there long before those versions. So
 * such a symbol loses its version here, and the dynamic loader binds it to its first one. */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <string.h>

#include "aot/toolchain/elf.h"

#define PREFIX "GLIBC_"
#define OLDEST_SERVED PREFIX "2.17" /* that of manylinux2014, and the first on aarch64 */
#define FIRST_HERE (TG_NATIVE == TG_X86_64 ? PREFIX "2.2.5" : OLDEST_SERVED)
#define FIRST_WITH_PACKED_RELOCATIONS PREFIX "2.36"

/* A version that the library asks of one file. */
typedef struct {
    const char *file, *name;
    Elf64_Vernaux *entry;
} need;

typedef TG_LIST(need) needs;

static needs glibc_needs(tg_arena *arena, const tg_elf *library)
{
    needs found = {0};
    const Elf64_Shdr *table = tg_elf_section_of_type(library, SHT_GNU_verneed);
    char *at = table ? library->data + table->sh_offset : NULL;
    for (size_t i = 0; table && i < table->sh_info; i++, at += ((Elf64_Verneed *)at)->vn_next) {
        const Elf64_Verneed *file = (Elf64_Verneed *)at;
        Elf64_Vernaux *entry = (Elf64_Vernaux *)(at + file->vn_aux);
        for (size_t j = 0; j < file->vn_cnt; j++) {
            const char *name = tg_elf_string(library, table, entry->vna_name);
            if (tg_starts_with(name, PREFIX "2."))
                TG_PUSH(arena, found, {tg_elf_string(library, table, file->vn_file), name, entry});
            entry = (Elf64_Vernaux *)((char *)entry + entry->vna_next);
        }
    }
    return found;
}

/* The new versions of these differ only in how they report errors, or in the file that has them.
 * Others, which only --op-source can bring, may have changed their arguments. */
static bool is_as_good_in_first_version(const need *n, const char *symbol)
{
    return (strcmp(n->file, LIBM_SO) == 0 || tg_starts_with(symbol, "pthread_")) &&
           dlvsym(RTLD_DEFAULT, symbol, FIRST_HERE);
}

/* Whether no symbol has that version any more. */
static bool unbind(const tg_elf *library, const need *n)
{
    const Elf64_Shdr *table = tg_elf_section_of_type(library, SHT_DYNSYM);
    const Elf64_Sym *symbols = (Elf64_Sym *)(library->data + table->sh_offset);
    Elf64_Half *versions =
        (Elf64_Half *)(library->data + tg_elf_section_of_type(library, SHT_GNU_versym)->sh_offset);
    bool is_unused = true;
    for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
        if (versions[i] != n->entry->vna_other)
            continue;
        if (is_as_good_in_first_version(n, tg_elf_string(library, table, symbols[i].st_name)))
            versions[i] = VER_NDX_GLOBAL;
        else
            is_unused = false;
    }
    return is_unused;
}

const char *tg_elf_lower_glibc(tg_arena *arena, tg_elf *library)
{
    const needs all = glibc_needs(arena, library);
    const need *oldest = all.items;
    const char *newest =
        tg_elf_section_named(library, ".relr.dyn") ? FIRST_WITH_PACKED_RELOCATIONS : OLDEST_SERVED;
    TG_EACH(n, all)
        oldest = strverscmp(n->name, oldest->name) < 0 ? n : oldest;
    TG_EACH(n, all) {
        if (strverscmp(n->name, OLDEST_SERVED) <= 0)
            continue;
        if (unbind(library, n)) { /* the loader checks an unused entry too */
            n->entry->vna_name = oldest->entry->vna_name;
            n->entry->vna_hash = oldest->entry->vna_hash;
        } else if (strverscmp(n->name, newest) > 0) {
            newest = n->name;
        }
    }
    return newest + strlen(PREFIX);
}

static bool is_part_of_glibc(const char *name)
{
    return strcmp(name, LIBC_SO) == 0 || strcmp(name, LIBM_SO) == 0 ||
           strcmp(name, LIBPTHREAD_SO) == 0 || tg_starts_with(name, "ld-linux-");
}

tg_paths tg_elf_other_libraries(tg_arena *arena, const tg_elf *library)
{
    tg_paths names = {0};
    const Elf64_Shdr *table = tg_elf_section_of_type(library, SHT_DYNAMIC);
    for (const Elf64_Dyn *entry = (Elf64_Dyn *)(library->data + table->sh_offset);
         entry->d_tag != DT_NULL; entry++) {
        const char *name =
            entry->d_tag == DT_NEEDED ? tg_elf_string(library, table, entry->d_un.d_val) : NULL;
        if (name && !is_part_of_glibc(name))
            TG_PUSH(arena, names, name);
    }
    return names;
}

#include "aot/toolchain/elf.h"

#include <string.h>

bool tg_elf_open(tg_arena *arena, tg_bytes file, tg_elf *out)
{
    char *data = tg_duplicate(arena, file.data, file.size, 1);
    Elf64_Ehdr *header = (Elf64_Ehdr *)data;
    if (file.size < sizeof *header || memcmp(data, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    const size_t end = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
    if (end > file.size)
        return false;
    *out =
        (tg_elf){data, end == file.size ? header->e_shoff : file.size, header,
                 tg_duplicate(arena, data + header->e_shoff, header->e_shnum, sizeof(Elf64_Shdr))};
    return true;
}

Elf64_Shdr *tg_elf_section_named(const tg_elf *elf, const char *name)
{
    const char *names = elf->data + elf->sections[elf->header->e_shstrndx].sh_offset;
    for (size_t i = 0; i < elf->header->e_shnum; i++)
        if (strcmp(names + elf->sections[i].sh_name, name) == 0)
            return &elf->sections[i];
    return NULL;
}

Elf64_Shdr *tg_elf_section_of_type(const tg_elf *elf, Elf64_Word type)
{
    for (size_t i = 0; i < elf->header->e_shnum; i++)
        if (elf->sections[i].sh_type == type)
            return &elf->sections[i];
    return NULL;
}

const char *tg_elf_string(const tg_elf *elf, const Elf64_Shdr *section, size_t offset)
{
    return elf->data + elf->sections[section->sh_link].sh_offset + offset;
}

bool tg_elf_add_segment(tg_elf *elf, Elf64_Phdr segment)
{
    Elf64_Ehdr *header = elf->header;
    const size_t at = header->e_phoff + header->e_phnum * sizeof segment;
    for (const Elf64_Shdr *s = elf->sections; s < elf->sections + header->e_shnum; s++)
        if (s->sh_type != SHT_NOBITS && s->sh_size && s->sh_offset < at + sizeof segment)
            return false;
    memcpy(elf->data + at, &segment, sizeof segment);
    header->e_phnum++;
    return true;
}

void tg_elf_visit_symbols(const tg_elf *object, tg_symbol_visitor *visit, void *context)
{
    const Elf64_Shdr *table = tg_elf_section_of_type(object, SHT_SYMTAB);
    for (size_t at = 0; table && at < table->sh_size; at += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, object->data + table->sh_offset + at, sizeof symbol);
        if (ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL)
            visit(context, tg_elf_string(object, table, symbol.st_name),
                  symbol.st_shndx != SHN_UNDEF, ELF64_ST_TYPE(symbol.st_info) == STT_FUNC);
    }
}

bool tg_elf_mend(tg_elf *library)
{
    /* sh_info counts the local symbols, of which the null one is the first. binutils warns
     * otherwise. */
    Elf64_Shdr *symbols = tg_elf_section_of_type(library, SHT_DYNSYM);
    symbols->sh_info += symbols->sh_info == 0;
    Elf64_Shdr *build_id = tg_elf_section_named(library, TG_BUILD_ID_SECTION);
    if (build_id)
        build_id->sh_type = SHT_NOTE;
    /* Without this header, loading the library would make the process's stacks executable. */
    const Elf64_Phdr *segments = (Elf64_Phdr *)(library->data + library->header->e_phoff);
    for (size_t i = 0; i < library->header->e_phnum; i++)
        if (segments[i].p_type == PT_GNU_STACK)
            return true;
    return tg_elf_add_segment(library, (Elf64_Phdr){PT_GNU_STACK, PF_R | PF_W, .p_align = 16});
}

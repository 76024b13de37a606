#include "runtime/loader/format.h"

#include <elf.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL /* so that libtgrt, and with it Python, needs no library for this */
#include <xxhash.h>

tg_checksum tg_checksum_spelled(uint64_t hash)
{
    tg_checksum checksum = {0};
    snprintf(checksum.text, sizeof checksum.text, "xxh3:%016" PRIx64, hash);
    return checksum;
}

tg_checksum tg_checksum_of(const void *data, size_t size)
{
    return tg_checksum_spelled(XXH3_64bits(data, size));
}

typedef struct {
    const char *data;
    size_t size;
    Elf64_Ehdr header;
} image;

static bool holds(const image *file, uint64_t offset, uint64_t bytes)
{
    return offset <= file->size && bytes <= file->size - offset;
}

static bool is_whole(const image *file)
{
    const Elf64_Ehdr *header = &file->header;
    if (!holds(file, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)) ||
        !holds(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
        return false;
    for (size_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        memcpy(&segment, file->data + header->e_phoff + i * sizeof segment, sizeof segment);
        if (!holds(file, segment.p_offset, segment.p_filesz))
            return false;
    }
    return true;
}

static Elf64_Shdr section_at(const image *file, size_t index)
{
    Elf64_Shdr section = {0};
    if (index < file->header.e_shnum)
        memcpy(&section, file->data + file->header.e_shoff + index * sizeof section,
               sizeof section);
    return section;
}

/* The string at `start` in a section, or NULL if it does not end in it. */
static const char *string_in(const image *file, Elf64_Shdr section, uint64_t start)
{
    if (!holds(file, section.sh_offset, section.sh_size) || start >= section.sh_size)
        return NULL;
    const char *string = file->data + section.sh_offset + start;
    return memchr(string, 0, section.sh_size - start) ? string : NULL;
}

const char *tg_library_manifest(const void *data, size_t size, const char **out_problem)
{
    image file = {data, size};
    *out_problem = "is neither a .tgx nor a .so from tgexport";
    if (size < sizeof file.header || memcmp(data, ELFMAG, SELFMAG) != 0)
        return NULL;
    memcpy(&file.header, data, sizeof file.header);
    if (file.header.e_ident[EI_CLASS] != ELFCLASS64 || file.header.e_ident[EI_DATA] != ELFDATA2LSB)
        return NULL;
    *out_problem = "is truncated";
    if (!is_whole(&file))
        return NULL;
    *out_problem = "was not made by tgexport";
    for (size_t i = 0; i < file.header.e_shnum; i++) {
        const char *name = string_in(&file, section_at(&file, file.header.e_shstrndx),
                                     section_at(&file, i).sh_name);
        if (name && strcmp(name, TG_MANIFEST_SECTION) == 0)
            return string_in(&file, section_at(&file, i), 0);
    }
    return NULL;
}

const char *tg_library_machine(const void *data)
{
    Elf64_Ehdr header;
    memcpy(&header, data, sizeof header);
    return header.e_machine == EM_X86_64    ? "x86_64"
           : header.e_machine == EM_AARCH64 ? "aarch64"
                                            : "another architecture";
}

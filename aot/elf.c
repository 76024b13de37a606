/* What is done to ELF files by hand: making an object of the weights, which no compiler should have
 * to read; listing the symbols of an object; and finishing libtcc's output. */
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "aot/toolchain.h"
#include "runtime/loader/format.h"
#include "support/file.h"

enum { MANIFEST = 1, WEIGHTS, STACK_NOTE, SYMBOLS, NAMES, SECTION_COUNT };
enum { ALIGNMENT = 64, LARGE_SECTION = 0x10000000 /* SHF_X86_64_LARGE */ };

static Elf64_Word add_name(tg_text *names, const char *name)
{
    tg_text_append(names, name, strlen(name) + 1);
    return names->length - strlen(name) - 1;
}

bool tg_elf_write_data(tg_arena *arena, const tg_toolchain *toolchain, const char *path,
                       const tg_code *code, const char *manifest, tg_error *error)
{
    const bool knows_large = toolchain->backend != TG_BACKEND_TCC && toolchain->target == TG_X86_64;
    static const char spare[ALIGNMENT]; /* a section must not be empty */
    struct {
        _Alignas(ALIGNMENT) Elf64_Ehdr header;
        Elf64_Shdr sections[SECTION_COUNT];
        Elf64_Sym symbols[3];
    } front;
    memset(&front, 0, sizeof front);
    front.header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_REL,
        .e_machine = toolchain->target == TG_AARCH64 ? EM_AARCH64 : EM_X86_64,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof front.header,
        .e_shoff = sizeof front.header,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = SECTION_COUNT,
        .e_shstrndx = NAMES};
    size_t weight_bytes = code->weight_bytes + sizeof spare, manifest_bytes = strlen(manifest) + 1;
    const unsigned char object = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT);
    tg_text names = {.arena = arena};
    add_name(&names, "");
    front.symbols[1] =
        (Elf64_Sym){add_name(&names, "tg_model_manifest"), object, .st_shndx = MANIFEST};
    front.symbols[2] =
        (Elf64_Sym){add_name(&names, "tg_model_weights"), object, .st_shndx = WEIGHTS};

    /* The linker puts a large section last, where it keeps nothing else out of 32-bit reach. */
    Elf64_Shdr *section = front.sections;
    section[WEIGHTS] = (Elf64_Shdr){add_name(&names, ".lrodata"),
                                    SHT_PROGBITS,
                                    SHF_ALLOC | (knows_large ? LARGE_SECTION : 0),
                                    .sh_offset = sizeof front,
                                    .sh_size = weight_bytes,
                                    .sh_addralign = ALIGNMENT};
    section[MANIFEST] = (Elf64_Shdr){add_name(&names, TG_MANIFEST_SECTION),
                                     SHT_PROGBITS,
                                     SHF_ALLOC,
                                     .sh_offset = sizeof front + weight_bytes,
                                     .sh_size = manifest_bytes,
                                     .sh_addralign = 1};
    section[STACK_NOTE] =
        (Elf64_Shdr){add_name(&names, ".note.GNU-stack"), SHT_PROGBITS, .sh_addralign = 1};
    section[SYMBOLS] = (Elf64_Shdr){add_name(&names, ".symtab"),
                                    SHT_SYMTAB,
                                    .sh_offset = (char *)front.symbols - (char *)&front,
                                    .sh_size = sizeof front.symbols,
                                    .sh_link = NAMES,
                                    .sh_info = 1,
                                    .sh_addralign = 8,
                                    .sh_entsize = sizeof(Elf64_Sym)};
    section[NAMES] =
        (Elf64_Shdr){add_name(&names, ".strtab"), SHT_STRTAB,
                     .sh_offset = sizeof front + weight_bytes + manifest_bytes, .sh_addralign = 1};
    section[NAMES].sh_size = names.length;

    TG_LIST(tg_bytes) pieces = {0};
    TG_PUSH(arena, pieces, {&front, sizeof front});
    TG_EACH(piece, code->weights)
        TG_PUSH(arena, pieces, *piece);
    TG_PUSH(arena, pieces, {spare, sizeof spare});
    TG_PUSH(arena, pieces, {manifest, manifest_bytes});
    TG_PUSH(arena, pieces, {names.data, names.length});
    return tg_file_write(path, pieces.items, pieces.count, error);
}

/* A compiler has just written it, so its tables are trusted if the disk had room for the last. */
bool tg_elf_visit_symbols(tg_bytes object, tg_symbol_visitor *visit, void *context)
{
    const char *start = object.data;
    const Elf64_Ehdr *header = object.data;
    if (object.size < sizeof *header || memcmp(start, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) > object.size)
        return false;
    for (size_t i = 0; i < header->e_shnum; i++) {
        Elf64_Shdr table, names;
        memcpy(&table, start + header->e_shoff + i * sizeof table, sizeof table);
        if (table.sh_type != SHT_SYMTAB)
            continue;
        memcpy(&names, start + header->e_shoff + table.sh_link * sizeof names, sizeof names);
        for (size_t at = 0; at < table.sh_size; at += sizeof(Elf64_Sym)) {
            Elf64_Sym symbol;
            memcpy(&symbol, start + table.sh_offset + at, sizeof symbol);
            if (ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL)
                visit(context, start + names.sh_offset + symbol.st_name,
                      symbol.st_shndx != SHN_UNDEF, ELF64_ST_TYPE(symbol.st_info) == STT_FUNC);
        }
    }
    return true;
}

static bool read_at(int file, void *data, size_t size, uint64_t offset)
{
    return pread(file, data, size, (off_t)offset) == (ssize_t)size;
}

static bool write_at(int file, const void *data, size_t size, uint64_t offset)
{
    return pwrite(file, data, size, (off_t)offset) == (ssize_t)size;
}

/* Without this header, loading the library would make the process's stacks executable. */
static bool add_stack_header(int file, Elf64_Ehdr *header)
{
    const Elf64_Phdr stack = {.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W, .p_align = 16};
    const Elf64_Phdr unused = {0};
    Elf64_Phdr there;
    uint64_t end = header->e_phoff + header->e_phnum++ * sizeof stack;
    return read_at(file, &there, sizeof there, end) && memcmp(&there, &unused, sizeof there) == 0 &&
           write_at(file, &stack, sizeof stack, end) && write_at(file, header, sizeof *header, 0);
}

/* sh_info counts the local symbols, of which the null one is the first. binutils warns otherwise.
 */
static bool count_local_symbols(int file, const Elf64_Ehdr *header)
{
    for (size_t i = 0; i < header->e_shnum; i++) {
        Elf64_Shdr section;
        uint64_t at = header->e_shoff + i * sizeof section;
        if (!read_at(file, &section, sizeof section, at))
            return false;
        section.sh_info += section.sh_type == SHT_DYNSYM && section.sh_info == 0;
        if (!write_at(file, &section, sizeof section, at))
            return false;
    }
    return true;
}

bool tg_elf_mend(const char *path, tg_error *error)
{
    int file = open(path, O_RDWR | O_CLOEXEC);
    Elf64_Ehdr header;
    bool mended = file >= 0 && read_at(file, &header, sizeof header, 0) &&
                  count_local_symbols(file, &header) && add_stack_header(file, &header);
    if (file >= 0)
        close(file);
    return mended ||
           tg_fail(error, TG_FAILED, "libtcc did not write a whole library: is the disk full?");
}

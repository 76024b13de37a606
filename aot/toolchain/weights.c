/* Weights pass through no compiler and no linker, which would each hold a copy and have a limit.
 * The model is linked with a small placeholder, and the weights are appended to the result.
 *
 * tg_model_weights holds the distance to them. In an object, they follow it in its section. In a
 * library they get a segment of their own, past all others. The placeholder has a note for that,
 * since a linker gives a note the program header and the section header that it takes. libtcc would
 * drop a note, but leaves room for another program header. */
#include <string.h>

#include "aot/toolchain/elf.h"
#include "runtime/loader/format.h"
#include "support/file.h"

#define WEIGHTS_SECTION ".lrodata"
#define DISTANCE_SECTION ".tg_distance"
#define NOTE_PREFIX ".note"

enum { ALIGNMENT = 64, LARGE_SECTION = 0x10000000 /* SHF_X86_64_LARGE */ };
enum { DISTANCE = 1, MANIFEST, NOTE, STACK_NOTE, SYMBOLS, NAMES, SECTION_COUNT };

static const int64_t adjacent[ALIGNMENT / sizeof(int64_t)] = {ALIGNMENT};

static Elf64_Word add_name(tg_text *names, const char *name)
{
    tg_text_append(names, name, strlen(name) + 1);
    return names->length - strlen(name) - 1;
}

/* For a program's linker to put them after the code and the tables that must reach each other. On
 * aarch64 it knows no large sections, and only writable data goes there. */
static Elf64_Xword flags_in_object(tg_target target, const tg_code *code)
{
    if (target == TG_X86_64)
        return LARGE_SECTION;
    return code->weight_bytes > INT32_MAX / 2 ? SHF_WRITE : 0;
}

typedef struct {
    Elf64_Ehdr header;
    Elf64_Shdr sections[SECTION_COUNT];
    Elf64_Sym symbols[3];
    int64_t distance[TG_COUNT(adjacent)];
    Elf64_Nhdr note;
    char note_name[4];
} placeholder;

#define MEMBER(name) \
    .sh_offset = offsetof(placeholder, name), .sh_size = sizeof(((placeholder *)0)->name)

bool tg_elf_write_placeholder(tg_arena *arena, const tg_toolchain *toolchain, const tg_code *code,
                              size_t manifest_bytes, const char *path, tg_error *error)
{
    const bool is_static = toolchain->is_static;
    const unsigned char object = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT);
    placeholder p = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT},
                   .e_type = ET_REL,
                   .e_machine = toolchain->target == TG_AARCH64 ? EM_AARCH64 : EM_X86_64,
                   .e_version = EV_CURRENT,
                   .e_ehsize = sizeof p.header,
                   .e_shoff = offsetof(placeholder, sections),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = SECTION_COUNT,
                   .e_shstrndx = NAMES},
        .distance = {ALIGNMENT},
        .note = {.n_namesz = sizeof "tg"},
        .note_name = "tg"};
    tg_text names = {.arena = arena};
    add_name(&names, "");
    p.symbols[1] = (Elf64_Sym){add_name(&names, "tg_model_manifest"), object, .st_shndx = MANIFEST};
    p.symbols[2] = (Elf64_Sym){add_name(&names, "tg_model_weights"), object, .st_shndx = DISTANCE};
    p.sections[DISTANCE] =
        (Elf64_Shdr){add_name(&names, is_static ? WEIGHTS_SECTION : DISTANCE_SECTION), SHT_PROGBITS,
                     SHF_ALLOC | (is_static ? flags_in_object(toolchain->target, code) : 0),
                     MEMBER(distance), .sh_addralign = ALIGNMENT};
    p.sections[MANIFEST] = (Elf64_Shdr){add_name(&names, TG_MANIFEST_SECTION),
                                        SHT_PROGBITS,
                                        SHF_ALLOC,
                                        .sh_offset = sizeof p,
                                        .sh_size = manifest_bytes,
                                        .sh_addralign = 1};
    if (!is_static)
        p.sections[NOTE] =
            (Elf64_Shdr){add_name(&names, NOTE_PREFIX WEIGHTS_SECTION),
                         toolchain->backend == TG_BACKEND_TCC ? SHT_PROGBITS : SHT_NOTE,
                         SHF_ALLOC,
                         .sh_offset = offsetof(placeholder, note),
                         .sh_size = sizeof p.note + sizeof p.note_name,
                         .sh_addralign = 8};
    p.sections[STACK_NOTE] =
        (Elf64_Shdr){add_name(&names, ".note.GNU-stack"), SHT_PROGBITS, .sh_addralign = 1};
    p.sections[SYMBOLS] = (Elf64_Shdr){add_name(&names, ".symtab"),
                                       SHT_SYMTAB,
                                       MEMBER(symbols),
                                       .sh_link = NAMES,
                                       .sh_info = 1,
                                       .sh_addralign = 8,
                                       .sh_entsize = sizeof(Elf64_Sym)};
    p.sections[NAMES] = (Elf64_Shdr){add_name(&names, ".strtab"), SHT_STRTAB,
                                     .sh_offset = sizeof p + manifest_bytes, .sh_addralign = 1};
    p.sections[NAMES].sh_size = names.length;
    const tg_bytes pieces[] = {{&p, sizeof p},
                               {tg_alloc(arena, manifest_bytes, 1), manifest_bytes},
                               {names.data, names.length}};
    return tg_file_write(path, pieces, TG_COUNT(pieces), error);
}

static uint64_t rounded_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

/* Gives `weights`, which lies in the file already, an address and a segment. */
static bool map_past_the_end(tg_elf *library, Elf64_Shdr *weights, uint64_t note_address)
{
    Elf64_Phdr *segments = (Elf64_Phdr *)(library->data + library->header->e_phoff);
    uint64_t end = 0, page = 1;
    size_t kept = 0;
    for (const Elf64_Phdr *s = segments; s < segments + library->header->e_phnum; s++) {
        if (s->p_type == PT_LOAD) { /* they are in order */
            end = s->p_vaddr + s->p_memsz;
            page = s->p_align;
        }
        if (s->p_type != PT_NOTE || note_address - s->p_vaddr >= s->p_memsz)
            segments[kept++] = *s;
    }
    library->header->e_phnum = kept;
    weights->sh_addr = rounded_up(end, page) + weights->sh_offset % page;
    return tg_elf_add_segment(library, (Elf64_Phdr){PT_LOAD, PF_R, weights->sh_offset,
                                                    weights->sh_addr, weights->sh_addr,
                                                    weights->sh_size, weights->sh_size, page});
}

static bool add_to_library(tg_elf *library, Elf64_Shdr *note)
{
    const Elf64_Shdr *holder = tg_elf_section_named(library, DISTANCE_SECTION);
    note->sh_name += strlen(NOTE_PREFIX);
    if (!holder || !map_past_the_end(library, note, note->sh_addr))
        return false;
    const int64_t distance = (int64_t)(note->sh_addr + sizeof adjacent - holder->sh_addr);
    memcpy(library->data + holder->sh_offset, &distance, sizeof distance);
    return true;
}

/* The table of sections goes last, so that a loader sees by it whether the file is whole. */
bool tg_elf_fill_in(tg_arena *arena, tg_elf *elf, const tg_code *code, const char *manifest,
                    tg_pieces *out)
{
    static const char padding[ALIGNMENT];
    const bool is_library = elf->header->e_type == ET_DYN;
    const Elf64_Shdr *room = tg_elf_section_named(elf, TG_MANIFEST_SECTION);
    Elf64_Shdr *weights =
        tg_elf_section_named(elf, is_library ? NOTE_PREFIX WEIGHTS_SECTION : WEIGHTS_SECTION);
    if (!weights || !room || strlen(manifest) >= room->sh_size)
        return false;
    memcpy(elf->data + room->sh_offset, manifest, strlen(manifest) + 1);
    weights->sh_type = SHT_PROGBITS;
    weights->sh_offset = rounded_up(elf->size, ALIGNMENT);
    weights->sh_size = sizeof adjacent + code->weight_bytes;
    weights->sh_addralign = ALIGNMENT;
    elf->header->e_shoff = weights->sh_offset + weights->sh_size;
    TG_PUSH(arena, *out, {elf->data, elf->size});
    TG_PUSH(arena, *out, {padding, weights->sh_offset - elf->size});
    TG_PUSH(arena, *out, {adjacent, sizeof adjacent});
    TG_EACH(piece, code->weights)
        TG_PUSH(arena, *out, *piece);
    TG_PUSH(arena, *out, {elf->sections, elf->header->e_shnum * sizeof *elf->sections});
    return !is_library || add_to_library(elf, weights);
}

/* Weights pass through no compiler and no linker, which would each hold a copy and have a limit.
 * The model is linked with a small placeholder, and the weights are appended to the result.
 *
 * tg_model_weights holds the distance to them. In an object, they follow it in its section. In a
 * library they get a segment of their own, past all others. The placeholder has a note for that,
 * since a linker gives a note the program header and the section header that it takes. To libtcc it
 * is a section like any other, but libtcc leaves room for another program header. */
#include <string.h>

#include "aot/toolchain/elf.h"
#include "runtime/loader/format.h"
#include "support/file.h"

#define DISTANCE_SECTION ".tg_distance"
#define NOTE_PREFIX ".note"

enum { LARGE_SECTION = 0x10000000 /* SHF_X86_64_LARGE */ };

static const int64_t adjacent[TG_WEIGHTS_ALIGNMENT / sizeof(int64_t)] = {TG_WEIGHTS_ALIGNMENT};

/* For a program's linker to put them after the code and the tables that must reach each other. On
 * aarch64 it knows no large sections, and only writable data goes there. */
static Elf64_Xword flags_in_object(const tg_elf *object, const tg_code *code)
{
    if (object->header->e_machine == EM_X86_64)
        return LARGE_SECTION;
    return code->weight_bytes > INT32_MAX / 2 ? SHF_WRITE : 0;
}

const char *tg_placeholder_assembly(tg_arena *arena, const tg_link_job *job, size_t manifest_bytes)
{
    const char *room = tg_format(arena, ".fill %zu, 1, 0", manifest_bytes);
    if (job->toolchain->is_static)
        return tg_data_assembly(arena, TG_WEIGHTS_SECTION, "", room);
    const char *note =
        "    .section " NOTE_PREFIX TG_WEIGHTS_SECTION ", \"a\", %note\n"
        "    .balign 8\n"
        "    .long 3, 0, 0 /* the bytes of its name and of its contents, and its type */\n"
        "    .ascii \"tg\\0\\0\"\n";
    tg_text text = {.arena = arena};
    tg_text_printf(&text, "%s%s", tg_data_assembly(arena, DISTANCE_SECTION, "", room), note);
    if (job->toolchain->backend != TG_BACKEND_TCC)
        return text.data;
    tg_text_printf(&text,
                   "    .section " TG_BUILD_ID_SECTION
                   ", \"a\"\n    .balign 4\n    .long 4, 16, %d\n    .ascii \"GNU\\0\"\n",
                   NT_GNU_BUILD_ID);
    for (const char *digits = job->build_id; *digits; digits += 2)
        tg_text_printf(&text, "    .byte 0x%.2s\n", digits);
    return text.data;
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
    static const char padding[TG_WEIGHTS_ALIGNMENT];
    const bool is_library = elf->header->e_type == ET_DYN;
    const Elf64_Shdr *room = tg_elf_section_named(elf, TG_MANIFEST_SECTION);
    Elf64_Shdr *weights =
        tg_elf_section_named(elf, is_library ? NOTE_PREFIX TG_WEIGHTS_SECTION : TG_WEIGHTS_SECTION);
    if (!weights || !room || strlen(manifest) >= room->sh_size)
        return false;
    memcpy(elf->data + room->sh_offset, manifest, strlen(manifest) + 1);
    weights->sh_type = SHT_PROGBITS;
    weights->sh_flags = SHF_ALLOC | (is_library ? 0 : flags_in_object(elf, code));
    weights->sh_offset = rounded_up(elf->size, TG_WEIGHTS_ALIGNMENT);
    weights->sh_size = sizeof adjacent + code->weight_bytes;
    weights->sh_addralign = TG_WEIGHTS_ALIGNMENT;
    elf->header->e_shoff = weights->sh_offset + weights->sh_size;
    TG_PUSH(arena, *out, {elf->data, elf->size});
    TG_PUSH(arena, *out, {padding, weights->sh_offset - elf->size});
    TG_PUSH(arena, *out, {adjacent, sizeof adjacent});
    TG_EACH(piece, code->weights)
        TG_PUSH(arena, *out, *piece);
    TG_PUSH(arena, *out, {elf->sections, elf->header->e_shnum * sizeof *elf->sections});
    return !is_library || add_to_library(elf, weights);
}

/* Leaves of the runtime's object only what one model can reach. Each function and each datum has a
 * section of its own there. libtcc drops no section, and no linker could tell which members of a
 * table of kernels are read, so this is done for both back ends before they see the object. */
#include <stddef.h>
#include <string.h>

#include "aot/toolchain/elf.h"

/* The members of tg_kernels that only generated code reads, by their names. */
// clang-format off
#define MEMBER(name, ...) {#name, offsetof(tg_kernels, name)},
#define INVOKED(kernel, ...) MEMBER(__VA_ARGS__)
#define ROUTINE(name, signature) MEMBER(name, ) MEMBER(name##_float64, )
#define OP(op, name, count, traits, integers, reals, form, ...) TG_##form##_ROUTINES(ROUTINE, name)
#define LIBM(op, name, count, form, ...) TG_##form##_ROUTINES(ROUTINE, name)
static const struct {
    const char *name;
    size_t offset;
} members[] = {
    MEMBER(invoke, ) MEMBER(saturate, ) MEMBER(random, ) MEMBER(find_outside, ) ROUTINE(play, )
    MEMBER(from_float16, ) MEMBER(from_bfloat16, ) MEMBER(to_float16, ) MEMBER(to_bfloat16, )
    TG_CALLED_KERNELS(MEMBER, MEMBER)
    TG_INVOKED_KERNELS(INVOKED, INVOKED)
    TG_POINTWISE_OPS(OP, LIBM)
    TG_EACH_TYPED_ROUTINE(MEMBER)
};

/* A kernel, and the members that it reads itself. */
static const char *const readers[][9] = {
    {"recur", "matmul", "add", "sub", "mul", "clamp", "sigmoid", "tanh"},
};

/* Functions that run only if the generated code has one of these words, by the ends of their names. */
static const char *const optional[][9] = {
    {"_multiply_bricks", "TG_BF16", "TG_BF16X3"},
    {"_pack_bricks", "TG_BF16", "TG_BF16X3"},
    {"_multiply_integers", "TG_BYTE_WEIGHTS", "TG_FULL_BYTE_WEIGHTS", "TG_NIBBLE_WEIGHTS"},
    {"_gather_integers", "TG_BYTE_WEIGHTS", "TG_FULL_BYTE_WEIGHTS", "TG_NIBBLE_WEIGHTS"},
    {"_unpack_nibbles", "TG_NIBBLE_WEIGHTS"},
    {"_reduce_float32", "TG_FLOAT32"},
    {"_reduce_float64", "TG_FLOAT64"},
    {"_portable_reduce", "scans", "TG_INT64", "TG_INT32", "TG_UINT8", "TG_BOOL", "TG_PRODUCT", "TG_LOG_SUM"},
    {"_scan_float32", "scans"},
    {"_scan_float64", "scans"},
    {"_fold", "TG_INT64", "TG_INT32", "TG_UINT8", "TG_BOOL", "TG_PRODUCT", "TG_LOG_SUM"},
    {"_maxima_float32", "TG_LARGEST", "TG_ARGMAX"},
    {"_minima_float32", "TG_SMALLEST", "TG_ARGMIN"},
    {"_maxima_float64", "TG_LARGEST", "TG_ARGMAX"},
    {"_minima_float64", "TG_SMALLEST", "TG_ARGMIN"},
    {"_gather_plane", "tg_loop_index"},
    {"_scatter_plane", "tg_loop_index"},
    {"_depthwise", "depthwise", "TG_STAGE_DEPTHWISE"},
    {"_depthwise_alone", "TG_STAGE_DEPTHWISE"},
};
// clang-format on

/* What stands in for those. It stops the process. */
#define LEFT_OUT "tg_left_out"

enum { TEXT, CONSTANTS, POINTERS, DATA, ZEROS, FRAMES, PART_COUNT };
/* The sections of the result: the null one, the parts, their relocations, and these. */
enum { SYMBOLS = 1 + 2 * PART_COUNT, STRINGS, STACK_NOTE, SECTION_COUNT };

typedef struct {
    Elf64_Rela *relocations;
    size_t relocation_count;
    bool is_table, is_reached;
    size_t offset; /* in its part */
} section;

typedef struct {
    tg_arena *arena;
    tg_elf elf;
    tg_map words;
    bool is_unread[sizeof(tg_kernels) / sizeof(void *)];
    const Elf64_Shdr *table; /* of the symbols */
    Elf64_Sym *symbols;
    size_t symbol_count, left_out;
    section *sections;
    uint32_t *numbers; /* of the symbols in the result; at first, whether they are used */
    tg_text contents[SECTION_COUNT];
    Elf64_Shdr headers[SECTION_COUNT];
} pruning;

static void note_words(pruning *p, const char *source)
{
    for (const char *end; *source; source = end + (end == source)) {
        for (end = source; tg_is_name_character(*end);)
            end++;
        if (end > source &&
            (source[-1] == '>' || source[-1] == '.' || strncasecmp(source, "tg_", 3) == 0))
            *tg_map_slot(&p->words, source, end - source) = p;
    }
    tg_map_put(&p->words, "loop", p); /* for inputs that are not dense */
    for (size_t i = 0; i < TG_COUNT(readers); i++)
        for (const char *const *read = readers[i] + 1; *read; read++)
            if (tg_map_get(&p->words, readers[i][0]))
                tg_map_put(&p->words, *read, p);
    for (size_t i = 0; i < TG_COUNT(members); i++)
        p->is_unread[members[i].offset / sizeof(void *)] = !tg_map_get(&p->words, members[i].name);
}

static const char *name_of(const pruning *p, size_t symbol)
{
    return tg_elf_string(&p->elf, p->table, p->symbols[symbol].st_name);
}

static bool is_left_out(const pruning *p, size_t symbol)
{
    for (size_t i = 0; i < TG_COUNT(optional); i++) {
        const char *const *word = optional[i] + 1;
        if (!tg_starts_with(name_of(p, symbol), "tg_") ||
            !tg_ends_with(name_of(p, symbol), optional[i][0]))
            continue;
        while (*word && !tg_map_get(&p->words, *word))
            word++;
        return !*word;
    }
    return false;
}

static section *home_of(const pruning *p, size_t symbol)
{
    const size_t index = p->symbols[symbol].st_shndx;
    return index && index < SHN_LORESERVE ? &p->sections[index] : NULL;
}

static void read_tables(pruning *p)
{
    const Elf64_Shdr *headers = p->elf.sections;
    p->table = tg_elf_section_of_type(&p->elf, SHT_SYMTAB);
    p->symbol_count = p->table->sh_size / sizeof(Elf64_Sym);
    p->symbols = tg_duplicate(p->arena, p->elf.data + p->table->sh_offset, p->symbol_count,
                              sizeof(Elf64_Sym));
    p->numbers = TG_NEW(p->arena, uint32_t, p->symbol_count);
    p->sections = TG_NEW(p->arena, section, p->elf.header->e_shnum);
    for (const Elf64_Shdr *h = headers; h < headers + p->elf.header->e_shnum; h++) {
        if (h->sh_type != SHT_RELA)
            continue;
        section *s = &p->sections[h->sh_info];
        s->relocation_count = h->sh_size / sizeof(Elf64_Rela);
        s->relocations = tg_duplicate(p->arena, p->elf.data + h->sh_offset, s->relocation_count,
                                      sizeof(Elf64_Rela));
    }
    for (size_t i = 0; i < p->symbol_count; i++) {
        if (p->symbols[i].st_size == sizeof(tg_kernels) && tg_ends_with(name_of(p, i), "_kernels"))
            home_of(p, i)->is_table = true;
        p->left_out = strcmp(name_of(p, i), LEFT_OUT) == 0 ? i : p->left_out;
    }
}

/* A member of a table that is not read stays NULL. */
static void reach(pruning *p, size_t symbol)
{
    section *s = home_of(p, symbol);
    p->numbers[symbol] = true;
    if (!s || s->is_reached)
        return;
    s->is_reached = true;
    size_t kept = 0;
    for (size_t i = 0; i < s->relocation_count; i++) {
        Elf64_Rela r = s->relocations[i];
        if (s->is_table && p->is_unread[r.r_offset / sizeof(void *)])
            continue;
        if (is_left_out(p, ELF64_R_SYM(r.r_info)))
            r.r_info = ELF64_R_INFO(p->left_out, ELF64_R_TYPE(r.r_info));
        s->relocations[kept++] = r;
        reach(p, ELF64_R_SYM(r.r_info));
    }
    s->relocation_count = kept;
}

static int part_of(const pruning *p, size_t index)
{
    const Elf64_Shdr *h = &p->elf.sections[index];
    const char *name =
        p->elf.data + p->elf.sections[p->elf.header->e_shstrndx].sh_offset + h->sh_name;
    return h->sh_flags & SHF_EXECINSTR            ? TEXT
           : h->sh_type == SHT_NOBITS             ? ZEROS
           : !(h->sh_flags & SHF_WRITE)           ? CONSTANTS
           : tg_starts_with(name, ".data.rel.ro") ? POINTERS
                                                  : DATA;
}

static size_t append(tg_text *to, const void *data, size_t size, size_t alignment)
{
    while (alignment && to->length % alignment)
        tg_text_append(to, "", 1);
    tg_text_append(to, data ? data : tg_alloc(to->arena, size, 1), size);
    return to->length - size;
}

static void add_relocation(pruning *p, int part, Elf64_Rela r, size_t shift)
{
    r.r_offset += shift;
    append(&p->contents[1 + PART_COUNT + part], &r, sizeof r, 0);
}

static void add_section(pruning *p, size_t index)
{
    const Elf64_Shdr *h = &p->elf.sections[index];
    const int part = part_of(p, index);
    section *s = &p->sections[index];
    Elf64_Xword *alignment = &p->headers[1 + part].sh_addralign;
    *alignment = h->sh_addralign > *alignment ? h->sh_addralign : *alignment;
    s->offset = append(&p->contents[1 + part], part == ZEROS ? NULL : p->elf.data + h->sh_offset,
                       h->sh_size, h->sh_addralign);
    for (size_t i = 0; i < s->relocation_count; i++)
        add_relocation(p, part, s->relocations[i], s->offset);
}

/* For unwinding. A record begins with its length, and the distance back to the common record that
 * it belongs to. That is 0 in a common one; any other has one relocation, which names its function.
 */
static void add_frames(pruning *p, const Elf64_Shdr *h)
{
    const section *s = &p->sections[h - p->elf.sections];
    const char *records = p->elf.data + h->sh_offset;
    tg_text *out = &p->contents[1 + FRAMES];
    size_t *copies = TG_NEW(p->arena, size_t, h->sh_size / 4); /* one more than where each went */
    for (const Elf64_Rela *r = s->relocations; r < s->relocations + s->relocation_count; r++) {
        const section *home = home_of(p, ELF64_R_SYM(r->r_info)); /* none for an empty function */
        if (!home || !home->is_reached)
            continue;
        uint32_t own[2], common_length;
        const size_t start = r->r_offset - sizeof own;
        memcpy(own, records + start, sizeof own);
        const size_t common = start + 4 - own[1];
        memcpy(&common_length, records + common, 4);
        if (!copies[common / 4])
            copies[common / 4] = 1 + append(out, records + common, 4 + common_length, 0);
        own[1] = out->length + 4 - (copies[common / 4] - 1);
        add_relocation(p, FRAMES, *r, append(out, own, sizeof own, 0) - start);
        append(out, records + r->r_offset, own[0] - 4, 0);
        p->numbers[ELF64_R_SYM(r->r_info)] = true;
    }
    p->headers[1 + FRAMES].sh_addralign = 8;
}

static Elf64_Word add_string(pruning *p, const char *text)
{
    return *text ? append(&p->contents[STRINGS], text, strlen(text) + 1, 0) : 0;
}

/* Those that are used, and the names of the functions, for profilers. The local ones stay first. */
static void add_symbols(pruning *p)
{
    append(&p->contents[SYMBOLS], NULL, sizeof(Elf64_Sym), 0);
    for (size_t i = 1; i < p->symbol_count; i++) {
        Elf64_Sym symbol = p->symbols[i];
        const section *home = home_of(p, i);
        const int type = ELF64_ST_TYPE(symbol.st_info);
        if (!p->numbers[i] && !(type == STT_FUNC && home && home->is_reached))
            continue;
        const bool is_named = type == STT_FUNC || ELF64_ST_BIND(symbol.st_info) != STB_LOCAL;
        symbol.st_name = add_string(p, is_named ? name_of(p, i) : ".L"); /* dropped by ld -X */
        symbol.st_info =
            type == STT_SECTION ? ELF64_ST_INFO(STB_LOCAL, STT_NOTYPE) : symbol.st_info;
        if (home) {
            symbol.st_value += home->offset;
            symbol.st_shndx = 1 + part_of(p, symbol.st_shndx);
        }
        p->numbers[i] = append(&p->contents[SYMBOLS], &symbol, sizeof symbol, 0) / sizeof symbol;
        if (ELF64_ST_BIND(symbol.st_info) == STB_LOCAL)
            p->headers[SYMBOLS].sh_info = p->numbers[i] + 1;
    }
    for (const tg_text *list = &p->contents[1 + PART_COUNT]; list < &p->contents[SYMBOLS]; list++) {
        for (size_t at = 0; at < list->length; at += sizeof(Elf64_Rela)) {
            Elf64_Rela r;
            memcpy(&r, list->data + at, sizeof r);
            r.r_info = ELF64_R_INFO(p->numbers[ELF64_R_SYM(r.r_info)], ELF64_R_TYPE(r.r_info));
            memcpy(list->data + at, &r, sizeof r);
        }
    }
}

static void describe_sections(pruning *p)
{
    static const struct {
        const char *name;
        Elf64_Xword flags;
    } parts[] = {{".text", SHF_EXECINSTR}, {".rodata"},         {".data.rel.ro", SHF_WRITE},
                 {".data", SHF_WRITE},     {".bss", SHF_WRITE}, {".eh_frame"}};
    Elf64_Shdr *h = p->headers;
    append(&p->contents[STRINGS], "", 1, 0);
    for (int part = 0; part < PART_COUNT; part++) {
        const Elf64_Word name = add_string(p, tg_format(p->arena, ".rela%s", parts[part].name));
        h[1 + part] =
            (Elf64_Shdr){name + strlen(".rela"), part == ZEROS ? SHT_NOBITS : SHT_PROGBITS,
                         SHF_ALLOC | parts[part].flags, .sh_addralign = 1};
        h[1 + PART_COUNT + part] = (Elf64_Shdr){
            name, SHT_RELA, SHF_INFO_LINK, .sh_link = SYMBOLS, 1 + part, 8, sizeof(Elf64_Rela)};
    }
    h[SYMBOLS] = (Elf64_Shdr){add_string(p, ".symtab"), SHT_SYMTAB, .sh_link = STRINGS, 1, 8,
                              sizeof(Elf64_Sym)};
    h[STRINGS] = (Elf64_Shdr){add_string(p, ".strtab"), SHT_STRTAB, .sh_addralign = 1};
    h[STACK_NOTE] = (Elf64_Shdr){add_string(p, ".note.GNU-stack"), SHT_PROGBITS, .sh_addralign = 1};
}

static tg_bytes whole_object(pruning *p)
{
    tg_text file = {.arena = p->arena};
    Elf64_Ehdr header = *p->elf.header;
    append(&file, &header, sizeof header, 0);
    for (int i = 1; i < SECTION_COUNT; i++) {
        p->headers[i].sh_size = p->contents[i].length;
        p->headers[i].sh_offset =
            append(&file, p->contents[i].data, p->contents[i].length, p->headers[i].sh_addralign);
    }
    header.e_shoff = append(&file, p->headers, sizeof p->headers, 8);
    header.e_shnum = SECTION_COUNT;
    header.e_shstrndx = STRINGS;
    memcpy(file.data, &header, sizeof header);
    return (tg_bytes){file.data, file.length};
}

bool tg_prune_runtime(tg_arena *arena, tg_bytes *object, const char *source, tg_error *error)
{
    pruning p = {arena, .words.arena = arena};
    if (!tg_elf_open(arena, *object, &p.elf) || !tg_elf_section_of_type(&p.elf, SHT_SYMTAB))
        return tg_fail(error, TG_FAILED,
                       "the runtime's object is damaged: try `tgexport cache clear`");
    for (int i = 0; i < SECTION_COUNT; i++)
        p.contents[i].arena = arena;
    note_words(&p, source);
    read_tables(&p);
    for (size_t i = p.table->sh_info; i < p.symbol_count; i++)
        if (home_of(&p, i))
            reach(&p, i);
    describe_sections(&p);
    for (size_t i = 0; i < p.elf.header->e_shnum; i++)
        if (p.sections[i].is_reached)
            add_section(&p, i);
    const Elf64_Shdr *frames = tg_elf_section_named(&p.elf, ".eh_frame");
    if (frames)
        add_frames(&p, frames);
    add_symbols(&p);
    *object = whole_object(&p);
    return true;
}

#include "support/stack.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <execinfo.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/text.h"

enum { MOST_FRAMES = 64 };

tg_stack tg_stack_capture(tg_arena *arena)
{
    void *addresses[MOST_FRAMES];
    size_t count = backtrace(addresses, MOST_FRAMES);
    return (tg_stack){tg_duplicate(arena, addresses, count, sizeof *addresses), count, count};
}

/* Looks only on this machine: the standard search would also ask debuginfod servers. */
static Dwfl *open_process(void)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = dwfl_build_id_find_debuginfo};
    Dwfl *process = dwfl_begin(&callbacks);
    if (process) {
        dwfl_linux_proc_report(process, getpid());
        dwfl_report_end(process, NULL, NULL);
    }
    return process;
}

/* The line without its indent, or NULL if the file is not at hand. */
static const char *source_line(tg_arena *arena, const char *path, int number)
{
    FILE *file = fopen(path, "re");
    char *line = NULL;
    size_t capacity = 0;
    while (file && number > 0 && getline(&line, &capacity, file) >= 0)
        number--;
    const char *start = line && number == 0 ? line + strspn(line, " \t") : NULL;
    const char *code = start ? tg_string(arena, start, strcspn(start, "\r\n")) : NULL;
    free(line);
    if (file)
        fclose(file);
    return code;
}

static void add_frame(tg_arena *arena, tg_frames *frames, Dwarf_Die *unit, tg_frame frame)
{
    Dwarf_Attribute attribute;
    const char *folder = unit && *frame.file != '/'
                             ? dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute))
                             : NULL;
    frame.code = source_line(
        arena, folder ? tg_format(arena, "%s/%s", folder, frame.file) : frame.file, frame.line);
    frame.file = tg_format(arena, "%s", frame.file + (tg_starts_with(frame.file, "./") ? 2 : 0));
    frame.function = tg_format(arena, "%s", frame.function ? frame.function : "?");
    TG_PUSH(arena, *frames, frame);
}

/* Moves `frame` to where the function `inlined` was called from. */
static bool move_to_caller(Dwarf_Die *unit, Dwarf_Die *inlined, tg_frame *frame)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) ||
        dwarf_getsrcfiles(unit, &files, NULL))
        return false;
    *frame = (tg_frame){dwarf_filesrc(files, file, NULL, NULL), (int)line};
    return frame->file != NULL;
}

/* libdw's own look-up needs a table of addresses that clang does not write. */
static Dwarf_Die *unit_at(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *out_bias)
{
    Dwarf_Die *unit = NULL;
    while ((unit = dwfl_module_nextcu(module, unit, out_bias)) &&
           dwarf_haspc(unit, address - *out_bias) <= 0)
        continue;
    return unit;
}

/* Innermost first. */
static tg_frames frames_at(tg_arena *arena, Dwfl *process, Dwarf_Addr address)
{
    tg_frames frames = {0};
    Dwfl_Module *module = process ? dwfl_addrmodule(process, address) : NULL;
    if (!module)
        return frames;
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = unit_at(module, address, &bias), *innermost = NULL, *scopes = NULL;
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address - bias) : NULL;
    tg_frame frame = {dwarf_linesrc(line, NULL, NULL)};
    dwarf_lineno(line, &frame.line);
    int count = frame.file && dwarf_getscopes(unit, address - bias, &innermost) > 0
                    ? dwarf_getscopes_die(innermost, &scopes)
                    : 0;
    for (int i = 0; i < count; i++) {
        int tag = dwarf_tag(&scopes[i]);
        if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine)
            continue;
        frame.function = dwarf_diename(&scopes[i]);
        add_frame(arena, &frames, unit, frame);
        if (tag == DW_TAG_subprogram || !move_to_caller(unit, &scopes[i], &frame))
            break;
    }
    free(innermost);
    free(scopes);
    if (!frames.count)
        add_frame(arena, &frames, NULL,
                  (tg_frame){dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL), 0,
                             dwfl_module_addrname(module, address)});
    return frames;
}

tg_frames tg_stack_frames(tg_symboliser *symboliser, tg_stack stack)
{
    tg_arena *arena = symboliser->known.arena;
    if (!symboliser->process && stack.count)
        symboliser->process = open_process();
    tg_frames frames = {0};
    for (size_t i = stack.count; i--;) {
        tg_frames **known =
            (tg_frames **)tg_map_slot(&symboliser->known, &stack.items[i], sizeof(void *));
        if (!*known) { /* a return address lies just past its call */
            *known = TG_NEW(arena, tg_frames, 1);
            **known = frames_at(arena, symboliser->process, (uintptr_t)stack.items[i] - 1);
        }
        for (size_t j = (*known)->count; j--;) {
            if (strcmp((*known)->items[j].function, "main") == 0)
                frames.count = 0;
            TG_PUSH(arena, frames, (*known)->items[j]);
        }
    }
    return frames;
}

void tg_symboliser_close(tg_symboliser *symboliser)
{
    dwfl_end(symboliser->process);
    symboliser->process = NULL;
}

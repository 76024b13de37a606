#include "runtime/codecs/png_errors.h"

#include <stdlib.h>
#include <string.h>

static void on_error(png_structp png, const char *message)
{
    tg_png *p = png_get_error_ptr(png);
    if (p->lacks_memory)
        TG_ESCAPE(&p->escape, TG_OUT_OF_MEMORY, "out of memory");
    if (p->is_writing)
        TG_ESCAPE(&p->escape, TG_FAILED, "libpng failed: %s", message);
    TG_ESCAPE(&p->escape, TG_GUARD_FAILED, "the PNG file is corrupt: %s", message);
}

/* libpng only warns of what it finds after the last pixel, and has no codes. Spare bytes there do
 * no harm, but a wrong checksum says that the pixels are wrong. */
static void on_warning(png_structp png, const char *message)
{
    static const char *const harmless[] = {"Extra compressed data", "Too much image data",
                                           "Too many IDATs"};
    bool is_harmless = strncmp(message, "IDAT", strlen("IDAT")) != 0;
    for (size_t i = 0; i < sizeof harmless / sizeof *harmless; i++)
        is_harmless |= strstr(message, harmless[i]) != NULL;
    if (!is_harmless)
        on_error(png, message);
}

/* libpng's errors have no codes, so a lack of memory is noted where it happens. */
static void *allocate(png_structp png, png_alloc_size_t size)
{
    tg_png *p = png_get_mem_ptr(png);
    void *memory = malloc(size);
    p->lacks_memory |= !memory;
    return memory;
}

void tg_png_start(tg_png *p)
{
    p->png = (p->is_writing ? png_create_write_struct_2 : png_create_read_struct_2)(
        PNG_LIBPNG_VER_STRING, p, on_error, on_warning, p, allocate, NULL);
    p->info = png_create_info_struct(p->png);
    if (!p->info)
        TG_ESCAPE(&p->escape, TG_OUT_OF_MEMORY, "out of memory");
}

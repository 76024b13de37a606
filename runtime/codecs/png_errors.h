/* Turns libpng's errors into a failed call, and keeps it from printing. */
#ifndef TG_RUNTIME_CODECS_PNG_ERRORS_H
#define TG_RUNTIME_CODECS_PNG_ERRORS_H

#include <png.h>

#include "runtime/codecs/internal.h"

typedef struct {
    tg_escape escape;
    bool is_writing, lacks_memory;
    png_structp png;
    png_infop info;
} tg_png;

/* Makes `png` and `info`, or escapes. They are the caller's to destroy either way. */
void tg_png_start(tg_png *p);

#endif

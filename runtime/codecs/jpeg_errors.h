/* Turns libjpeg's errors, and its warnings of damaged pixels, into a failed call. */
#ifndef TG_RUNTIME_CODECS_JPEG_ERRORS_H
#define TG_RUNTIME_CODECS_JPEG_ERRORS_H

#include <stdio.h> /* jpeglib.h needs it first */

#include <jpeglib.h>

#include "runtime/codecs/internal.h"

typedef struct {
    struct jpeg_error_mgr manager; /* first, so that libjpeg's pointer leads to the rest */
    tg_escape escape;
} tg_jpeg_errors;

/* What a compressor's or decompressor's `err` is to be. It never prints. */
struct jpeg_error_mgr *tg_jpeg_error_manager(tg_jpeg_errors *errors);

#endif

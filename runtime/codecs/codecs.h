/* Image files, with torchvision's results. Each function is a custom op that uses nothing but its
 * call, so a model links only those that it needs. Arguments go by their position.
 *
 * Images are [height, width, channels]. A file that cannot be decoded in full, or has more than
 * options->max_pixels, fails the call with TG_GUARD_FAILED. */
#ifndef TG_RUNTIME_CODECS_H
#define TG_RUNTIME_CODECS_H

#include <stdbool.h>

#include "runtime/tgabi.h"
#include "tables/kinds.h"

/* (bytes, mode, whether to apply the EXIF orientation) -> an image of uint8, or of uint16 from a
 * PNG of 16 bits. The last argument may be missing, which is false. */
tg_custom_function tg_decode_png, tg_decode_jpeg, tg_decode_image;
/* (an image of uint8, the compression level or the quality) -> bytes */
tg_custom_function tg_encode_png, tg_encode_jpeg;
/* (path) -> bytes; and (path, bytes), which appear whole or not at all. These fail with TG_FAILED.
 */
tg_custom_function tg_read_file, tg_write_file;

/* What a file is by its first bytes, such as "PNG", "JPEG" or "GIF". NULL if it is no known image.
 */
const char *tg_image_format(const void *bytes, size_t size);

#endif

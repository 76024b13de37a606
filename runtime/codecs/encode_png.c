/* Encodes PNG, with libpng's default filters. */
#include <string.h>

#include "runtime/codecs/png_errors.h"

typedef struct {
    tg_png p;
    tg_draft draft;
} encoder;

static void write_bytes(png_structp png, uint8_t *from, size_t size)
{
    encoder *e = png_get_io_ptr(png);
    if (!tg_draft_reserve(&e->draft, size))
        TG_ESCAPE(&e->p.escape, TG_OUT_OF_MEMORY, "out of memory");
    memcpy(e->draft.data + e->draft.size, from, size);
    e->draft.size += size;
}

/* libpng's own would take the encoder for a FILE. */
static void flush_nothing(png_structp png)
{
    (void)png;
}

static tg_status encode(encoder *e, const DLTensor *image, int level)
{
    if (setjmp(e->p.escape.jump))
        return e->p.escape.status;
    tg_png_start(&e->p);
    png_structp png = e->p.png;
    int64_t height = image->shape[0], width = image->shape[1], channels = image->shape[2];
    png_set_write_fn(png, e, write_bytes, flush_nothing);
    png_set_compression_level(png, level);
    png_set_IHDR(png, e->p.info, width, height, 8,
                 channels == 1 ? PNG_COLOR_TYPE_GRAY : PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, e->p.info);
    for (int64_t y = 0; y < height; y++)
        png_write_row(png, tg_octets_in(image) + y * width * channels);
    png_write_end(png, NULL);
    return TG_OK;
}

tg_status tg_encode_png(tg_custom_call *call)
{
    int64_t level = call->arguments[1].integer;
    if (level < 0 || level > 9)
        return call->fail(call, TG_GUARD_FAILED,
                          "the compression level is %ld, but must be in 0..9", level);
    encoder e = {.p = {.escape.call = call, .is_writing = true}};
    tg_status status = tg_draft_check_image(call, TG_PNG_MAX_SIDE);
    if (status == TG_OK)
        status = encode(&e, &call->arguments[0].tensor, level);
    png_destroy_write_struct(&e.p.png, &e.p.info);
    return tg_draft_finish(call, &e.draft, status);
}

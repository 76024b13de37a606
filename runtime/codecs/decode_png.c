/* Decodes PNG. A first walk over the chunks finds the few that bear on the result, and libpng is
 * told to skip the rest, so that no text or profile is ever inflated. */
#include <string.h>
#include <sys/param.h>

#include "runtime/codecs/png_errors.h"

enum {
    SIGNATURE_BYTES = 8,
    CHUNK_FRAME_BYTES = 12, /* the length, the name and the CRC */
    RESERVED_BIT = 0x20,    /* in the third letter of the name */
    /* These are in libpng's unit, 1 / 100000. */
    SRGB_GAMMA = 45455,
    MIN_GAMMA = 1000,
    MAX_GAMMA = 10000000,
    RED_WEIGHT = 29890, /* torchvision's */
    GREEN_WEIGHT = 58700,
};

typedef struct {
    tg_png p;
    tg_octets unread;
    tg_canvas canvas;
    uint32_t gamma; /* 0 if the file gives none */
    bool has_cicp;
    uint8_t *unturned; /* rows on their way to the canvas */
} decoder;

static bool is_named(const uint8_t *chunk, const char *name)
{
    return memcmp(chunk + 4, name, 4) == 0;
}

/* Versions of libpng disagree on which chunk decides the gamma. This is what 1.6.59 does. */
static void note_gamma(decoder *d, const uint8_t *chunk, tg_octets body)
{
    if (is_named(chunk, "gAMA") && body.size == 4 && body.data[0] < 0x80 && !d->gamma)
        d->gamma = png_get_uint_32(body.data);
    if (is_named(chunk, "sRGB") && body.size == 1 && body.data[0] < PNG_sRGB_INTENT_LAST &&
        !(d->has_cicp && d->gamma))
        d->gamma = SRGB_GAMMA;
    d->has_cicp |= is_named(chunk, "cICP") && body.size == 4;
}

static bool is_exif(const uint8_t *chunk, tg_octets body)
{
    return is_named(chunk, "eXIf") && body.size >= 4 &&
           (memcmp(body.data, "II*\0", 4) == 0 || memcmp(body.data, "MM\0*", 4) == 0);
}

/* As in torchvision, EXIF data counts only before the pixels, and gamma before the palette too. */
static void survey_chunks(decoder *d)
{
    tg_octets file = d->unread;
    bool is_past_palette = false, is_past_pixels = false;
    for (size_t at = SIGNATURE_BYTES; at + CHUNK_FRAME_BYTES <= file.size;) {
        const uint8_t *chunk = file.data + at;
        tg_octets body = {chunk + 8, png_get_uint_32(chunk)};
        at += CHUNK_FRAME_BYTES + body.size;
        if (at > file.size)
            break;
        if (is_named(chunk, "IEND"))
            return;
        if (chunk[6] & RESERVED_BIT) /* newer versions of libpng refuse this, and older ones not */
            TG_ESCAPE(&d->p.escape, TG_GUARD_FAILED,
                      "the PNG file is corrupt: the chunk at byte %td has an invalid name",
                      chunk - file.data);
        is_past_palette |= is_named(chunk, "PLTE");
        is_past_pixels |= is_named(chunk, "IDAT");
        if (!is_past_pixels && !is_past_palette)
            note_gamma(d, chunk, body);
        if (!is_past_pixels && !d->canvas.exif.size && is_exif(chunk, body))
            d->canvas.exif = body;
    }
    TG_ESCAPE(&d->p.escape, TG_GUARD_FAILED, "the PNG file is truncated: it ends after %zu bytes",
              file.size);
}

static void read_bytes(png_structp png, uint8_t *to, size_t size)
{
    tg_octets *unread = png_get_io_ptr(png);
    if (size > unread->size)
        png_error(png, "it ends too soon");
    memcpy(to, unread->data, size);
    *unread = (tg_octets){unread->data + size, unread->size - size};
}

static void read_header(decoder *d)
{
    png_structp png = d->p.png;
    tg_escape *escape = &d->p.escape;
    png_set_read_fn(png, &d->unread, read_bytes);
    png_set_benign_errors(png, 1);
    png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    /* tRNS is always read. sBIT sets the precision of gamma tables. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, (const uint8_t *)"sBIT", 1);
    png_set_chunk_malloc_max(png, 0);        /* skipping takes no memory, so needs no limit */
    png_set_check_for_invalid_index(png, 0); /* such a pixel is black, as in torchvision */
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* ours have better messages */
    png_read_info(png, d->p.info);

    int64_t height = d->canvas.height = png_get_image_height(png, d->p.info);
    int64_t width = d->canvas.width = png_get_image_width(png, d->p.info);
    tg_escape_on(escape, tg_canvas_check_size(escape->call, height, width));
    tg_escape_on(escape, tg_image_check_sides(escape->call, height, width, TG_PNG_MAX_SIDE));
}

/* With a gamma, libpng mixes the colours in linear light, and encodes the mix as they were. */
static void convert_to_gray(decoder *d)
{
    if (d->gamma && (d->gamma < MIN_GAMMA || d->gamma > MAX_GAMMA))
        TG_ESCAPE(&d->p.escape, TG_GUARD_FAILED,
                  "the PNG file's gamma is %g, but must be in 0.01..100 for a conversion to gray",
                  (double)d->gamma / PNG_FP_1);
    if (d->gamma)
        png_set_gamma_fixed(d->p.png, ((int64_t)PNG_FP_1 * PNG_FP_1 + d->gamma / 2) / d->gamma,
                            d->gamma);
    png_set_rgb_to_gray_fixed(d->p.png, PNG_ERROR_ACTION_NONE, RED_WEIGHT, GREEN_WEIGHT);
}

/* Three of torchvision's ways are kept: an unchanged palette image gives its indices, tRNS counts
 * only with a palette, and the alpha that is added to gray of 1, 2 or 4 bits is 1, 3 or 15. */
static void convert(decoder *d, tg_read_mode mode)
{
    png_structp png = d->p.png;
    int type = png_get_color_type(png, d->p.info), depth = png_get_bit_depth(png, d->p.info);
    bool has_palette = type == PNG_COLOR_TYPE_PALETTE, has_color = type & PNG_COLOR_MASK_COLOR;
    bool has_alpha =
        has_palette ? png_get_valid(png, d->p.info, PNG_INFO_tRNS) : type & PNG_COLOR_MASK_ALPHA;
    if (depth == 16 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        png_set_swap(png);
    if (depth < 8 && !has_palette)
        png_set_expand_gray_1_2_4_to_8(png);
    if (mode == TG_READ_UNCHANGED) {
        png_set_packing(png);
        return;
    }
    bool wants_color = mode == TG_READ_RGB || mode == TG_READ_RGB_ALPHA;
    bool wants_alpha = mode == TG_READ_GRAY_ALPHA || mode == TG_READ_RGB_ALPHA;
    if (has_palette)
        png_set_palette_to_rgb(png);
    if (has_color && !wants_color)
        convert_to_gray(d);
    if (!has_color && wants_color)
        png_set_gray_to_rgb(png);
    if (has_alpha && !wants_alpha)
        png_set_strip_alpha(png);
    if (!has_alpha && wants_alpha)
        png_set_add_alpha(png, has_palette ? 255 : (1 << depth) - 1, PNG_FILLER_AFTER);
}

static void read_pixels(decoder *d, int passes)
{
    const tg_canvas *canvas = &d->canvas;
    /* No row of an interlaced image is whole before the last pass. */
    bool is_direct = canvas->orientation == 1;
    int64_t strip = is_direct || passes > 1 ? canvas->height : TG_STRIP_ROWS;
    if (!is_direct)
        d->unturned = png_malloc(d->p.png, strip * canvas->row_bytes);
    uint8_t *rows = is_direct ? canvas->pixels : d->unturned;
    for (int64_t first = 0; first < canvas->height; first += strip) {
        int64_t count = MIN(strip, canvas->height - first);
        for (int pass = 0; pass < passes; pass++)
            for (int64_t y = 0; y < count; y++)
                png_read_row(d->p.png, rows + y * canvas->row_bytes, NULL);
        if (!is_direct)
            tg_canvas_place(canvas, rows, first, count);
    }
}

static tg_status decode(decoder *d, tg_read_mode mode)
{
    tg_escape *escape = &d->p.escape;
    if (setjmp(escape->jump))
        return escape->status;
    survey_chunks(d);
    tg_png_start(&d->p);
    read_header(d);
    convert(d, mode);
    int passes = png_set_interlace_handling(d->p.png);
    png_read_update_info(d->p.png, d->p.info);
    d->canvas.channels = png_get_channels(d->p.png, d->p.info);
    d->canvas.sample_bytes = png_get_bit_depth(d->p.png, d->p.info) / 8;
    tg_escape_on(escape, tg_canvas_open(escape->call, &d->canvas));
    read_pixels(d, passes);
    png_read_end(d->p.png, NULL);
    return TG_OK;
}

tg_status tg_decode_png(tg_custom_call *call)
{
    decoder d = {.p.escape.call = call, .unread = tg_octets_argument(call, 0)};
    int64_t mode = call->arguments[1].integer;
    if (!tg_image_is("PNG", d.unread))
        return tg_image_refuse_format(call, "PNG");
    if (mode < TG_READ_UNCHANGED || mode > TG_READ_RGB_ALPHA)
        return call->fail(call, TG_GUARD_FAILED, "the mode is %ld, but must be in 0..4", mode);
    tg_status status = decode(&d, mode);
    png_free(d.p.png, d.unturned);
    png_destroy_read_struct(&d.p.png, &d.p.info, NULL);
    return status;
}

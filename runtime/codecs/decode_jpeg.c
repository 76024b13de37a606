/* Decodes JPEG, with libjpeg's default inverse DCT and upsampling, as torchvision does. */
#include <sys/param.h>

#include "runtime/codecs/jpeg_errors.h"

#include <jerror.h>

enum {
    /* A scan of a few bytes can cost a pass over the whole image. Encoders write about ten. */
    MAX_SCANS = 100,
    EXIF_MARKER = JPEG_APP0 + 1,
    EXIF_PREFIX_BYTES = 6, /* "Exif\0\0" */
};

typedef struct {
    struct jpeg_decompress_struct jpeg; /* first, so that callbacks find the rest */
    struct jpeg_progress_mgr progress;
    tg_jpeg_errors errors;
    tg_canvas canvas;
} decoder;

/* Like torchvision, takes the first APP1 segment for EXIF, whatever it holds. jpeg_save_markers
 * would copy them all, in quadratic time. The whole file is in the source's buffer. */
static boolean note_exif(j_decompress_ptr jpeg)
{
    tg_octets *exif = &((decoder *)jpeg)->canvas.exif;
    const uint8_t *segment = jpeg->src->next_input_byte;
    size_t left = jpeg->src->bytes_in_buffer;
    size_t size = left < 2 ? 2 : MAX(segment[0] << 8 | segment[1], 2); /* with these two bytes */
    if (size > left)
        ERREXIT(jpeg, JWRN_JPEG_EOF);
    size_t skipped = MIN(size, 2 + EXIF_PREFIX_BYTES);
    if (!exif->data)
        *exif = (tg_octets){segment + skipped, size - skipped};
    jpeg->src->skip_input_data(jpeg, size);
    return TRUE;
}

static void limit_scans(j_common_ptr jpeg)
{
    decoder *d = (decoder *)jpeg;
    if (d->jpeg.input_scan_number > MAX_SCANS)
        TG_ESCAPE(&d->errors.escape, TG_GUARD_FAILED, "the JPEG file has more than %d scans",
                  MAX_SCANS);
}

/* libjpeg gives no warning for a file that lost its last scans but has its end marker. */
static bool has_every_scan(const struct jpeg_decompress_struct *jpeg)
{
    for (int c = 0; c < jpeg->num_components; c++) {
        if (!jpeg->comp_info[c].quant_table) /* which a component's first scan sets */
            return false;
        for (int i = 0; jpeg->progressive_mode && i < DCTSIZE2; i++)
            if (jpeg->coef_bits[c][i] != 0)
                return false;
    }
    return true;
}

/* Adobe stores 255 for no ink, so a colour is its share of what black leaves. */
static unsigned light(const uint8_t *cmyk, int channel)
{
    return (cmyk[channel] * cmyk[3] + 127U) / 255;
}

/* libjpeg has no such conversion. `to` may be `from`. The weights are BT.601's, times 2^16. */
static void convert_cmyk(uint8_t *to, const uint8_t *from, int64_t count, int channels)
{
    for (; count--; from += 4, to += channels) {
        unsigned red = light(from, 0), green = light(from, 1), blue = light(from, 2);
        if (channels == 1)
            to[0] = (19595 * red + 38470 * green + 7471 * blue + 32768) >> 16;
        else
            to[0] = red, to[1] = green, to[2] = blue;
    }
}

static void read_strip(j_decompress_ptr jpeg, uint8_t *strip, int count)
{
    uint8_t *rows[TG_STRIP_ROWS];
    for (int y = 0; y < count; y++)
        rows[y] = strip + (size_t)y * jpeg->output_width * jpeg->output_components;
    for (int done = 0; done < count;)
        done += jpeg_read_scanlines(jpeg, rows + done, count - done);
}

static void read_pixels(j_decompress_ptr jpeg, const tg_canvas *canvas)
{
    bool is_turned = canvas->orientation != 1,
         converts = jpeg->output_components != canvas->channels;
    uint8_t *spare = NULL;
    if (is_turned || converts)
        spare = jpeg->mem->alloc_large((j_common_ptr)jpeg, JPOOL_IMAGE,
                                       TG_STRIP_ROWS * canvas->width * jpeg->output_components);
    for (int64_t first = 0; first < canvas->height; first += TG_STRIP_ROWS) {
        int count = MIN(TG_STRIP_ROWS, canvas->height - first);
        uint8_t *strip = is_turned ? spare : canvas->pixels + first * canvas->row_bytes;
        read_strip(jpeg, converts ? spare : strip, count);
        if (converts)
            convert_cmyk(strip, spare, count * canvas->width, canvas->channels);
        if (is_turned)
            tg_canvas_place(canvas, strip, first, count);
    }
}

static tg_status decode(decoder *d, tg_octets file, tg_read_mode mode)
{
    j_decompress_ptr jpeg = &d->jpeg;
    tg_escape *escape = &d->errors.escape;
    if (setjmp(escape->jump))
        return escape->status;
    jpeg->err = tg_jpeg_error_manager(&d->errors);
    jpeg_create_decompress(jpeg);
    jpeg->progress = &d->progress;
    jpeg_mem_src(jpeg, file.data, file.size);
    jpeg_set_marker_processor(jpeg, EXIF_MARKER, note_exif);
    jpeg_read_header(jpeg, TRUE);
    tg_escape_on(escape, tg_canvas_check_size(escape->call, jpeg->image_height, jpeg->image_width));

    if (mode != TG_READ_UNCHANGED && jpeg->out_color_space != JCS_CMYK)
        jpeg->out_color_space = mode == TG_READ_GRAY ? JCS_GRAYSCALE : JCS_RGB;
    d->canvas.height = jpeg->image_height;
    d->canvas.width = jpeg->image_width;
    d->canvas.channels = mode == TG_READ_UNCHANGED ? jpeg->num_components : (int)mode;
    tg_escape_on(escape, tg_canvas_open(escape->call, &d->canvas));

    jpeg_start_decompress(jpeg); /* reads all the scans, if there are several */
    if (!has_every_scan(jpeg))
        TG_ESCAPE(escape, TG_GUARD_FAILED, "the JPEG file is incomplete: it lacks some scans");
    read_pixels(jpeg, &d->canvas);
    jpeg_finish_decompress(jpeg);
    return TG_OK;
}

tg_status tg_decode_jpeg(tg_custom_call *call)
{
    tg_octets file = tg_octets_argument(call, 0);
    int64_t mode = call->arguments[1].integer;
    /* Less than the signature, since stray bytes may precede the second marker like any other. */
    if (file.size < 2 || file.data[0] != 0xff || file.data[1] != 0xd8)
        return tg_image_refuse_format(call, "JPEG");
    if (mode != TG_READ_UNCHANGED && mode != TG_READ_GRAY && mode != TG_READ_RGB)
        return call->fail(
            call, TG_GUARD_FAILED,
            "the mode is %ld, but for JPEG must be UNCHANGED (0), GRAY (1) or RGB (3)", mode);
    decoder d = {.progress.progress_monitor = limit_scans,
                 .errors.escape.call = call,
                 .canvas.sample_bytes = 1};
    tg_status status = decode(&d, file, mode);
    jpeg_destroy_decompress(&d.jpeg);
    return status;
}

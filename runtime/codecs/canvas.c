/* A decoder's result: how large it may be, and where the EXIF orientation puts each pixel. */
#include <string.h>

#include "runtime/codecs/internal.h"

/* The file's rows and columns are reversed first, and then change places. */
static const struct {
    bool reverses_rows, reverses_columns, transposes;
} orientations[] = {
    [1] = {0, 0, 0}, [2] = {0, 1, 0}, [3] = {1, 1, 0}, [4] = {1, 0, 0},
    [5] = {0, 0, 1}, [6] = {1, 0, 1}, [7] = {1, 1, 1}, [8] = {0, 1, 1},
};

tg_status tg_canvas_check_size(tg_custom_call *call, int64_t height, int64_t width)
{
    if (height * width > call->options->max_pixels)
        return call->fail(call, TG_GUARD_FAILED,
                          "the image is %ld wide and %ld high, which is %ld pixels, but max_pixels "
                          "is %ld",
                          width, height, height * width, call->options->max_pixels);
    return TG_OK;
}

tg_status tg_canvas_open(tg_custom_call *call, tg_canvas *canvas)
{
    bool is_oriented = call->argument_count > 2 && call->arguments[2].integer;
    canvas->orientation = is_oriented ? tg_exif_orientation(canvas->exif) : 1;
    bool transposes = orientations[canvas->orientation].transposes;
    int64_t shape[] = {transposes ? canvas->width : canvas->height,
                       transposes ? canvas->height : canvas->width, canvas->channels};
    canvas->row_bytes = canvas->width * canvas->channels * canvas->sample_bytes;
    canvas->pixels =
        call->result(call, 0, (DLDataType){kDLUInt, 8 * canvas->sample_bytes, 1}, 3, shape);
    return canvas->pixels ? TG_OK : TG_FAILED;
}

/* Pixels in a line, each `step` bytes after the last. */
typedef struct {
    uint8_t *to;
    const uint8_t *from;
    ptrdiff_t to_step, from_step;
    int64_t count;
} line;

static inline void copy_pixels(line l, size_t pixel_bytes)
{
    for (int64_t i = 0; i < l.count; i++)
        memcpy(l.to + i * l.to_step, l.from + i * l.from_step, pixel_bytes);
}

/* With a constant size, memcpy becomes a move or two. */
static void copy_line(line l, size_t pixel_bytes)
{
    if (pixel_bytes == 1)
        copy_pixels(l, 1);
    else if (pixel_bytes == 3)
        copy_pixels(l, 3);
    else if (pixel_bytes == 4)
        copy_pixels(l, 4);
    else
        copy_pixels(l, pixel_bytes);
}

/* A transposed strip touches each row of the result, which the processor does not foresee. Asking
 * ahead made the turn of a 2000 x 1500 photo three times as fast. */
enum { LINES_AHEAD = 8, PIXELS_IN_CACHE_LINE = 16 };

static inline void prefetch(const uint8_t *to, ptrdiff_t step, int64_t count)
{
    for (int64_t i = 0; i < count; i += PIXELS_IN_CACHE_LINE)
        __builtin_prefetch(to + i * step, 1);
    __builtin_prefetch(to + (count - 1) * step, 1);
}

void tg_canvas_place(const tg_canvas *canvas, const uint8_t *rows, int64_t first, int64_t count)
{
    bool transposes = orientations[canvas->orientation].transposes;
    ptrdiff_t pixel = canvas->channels * canvas->sample_bytes, row = canvas->row_bytes;
    /* How far the result moves for a step down or to the right in the file. */
    ptrdiff_t down = transposes ? pixel : row, right = transposes ? canvas->height * pixel : pixel;
    uint8_t *corner = canvas->pixels;
    if (orientations[canvas->orientation].reverses_rows) {
        corner += (canvas->height - 1) * down;
        down = -down;
    }
    if (orientations[canvas->orientation].reverses_columns) {
        corner += (canvas->width - 1) * right;
        right = -right;
    }
    corner += first * down;
    /* Each line is one that lies together in the result. */
    for (int64_t x = 0; transposes && x < canvas->width; x++) {
        if (x + LINES_AHEAD < canvas->width)
            prefetch(corner + (x + LINES_AHEAD) * right, down, count);
        copy_line((line){corner + x * right, rows + x * pixel, down, row, count}, pixel);
    }
    for (int64_t y = 0; !transposes && y < count; y++)
        copy_line((line){corner + y * down, rows + y * row, right, pixel, canvas->width}, pixel);
}

/* What the codecs share. None of it needs libpng or libjpeg. */
#ifndef TG_RUNTIME_CODECS_INTERNAL_H
#define TG_RUNTIME_CODECS_INTERNAL_H

#include <setjmp.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/codecs/codecs.h"

enum {
    /* Rows that are decoded before they are turned. Of 16 to 128, the least that was fast. */
    TG_STRIP_ROWS = 32,
    /* libpng's default limit, and so torchvision's. */
    TG_PNG_MAX_SIDE = 1000000,
};

/* fstatat, which glibc has as a function only from 2.33 on. */
static inline int tg_stat_at(int folder, const char *path, struct stat *out, int flags)
{
    return (int)syscall(SYS_newfstatat, folder, path, out, flags);
}

/* A library's callbacks cannot return a failure, so they jump back to where the work began. What
 * must be freed is kept in the caller of that function, where longjmp leaves it intact. */
typedef struct {
    tg_custom_call *call;
    tg_status status;
    jmp_buf jump;
} tg_escape;

/* Jumps unless `status` is TG_OK. */
static inline void tg_escape_on(tg_escape *escape, tg_status status)
{
    escape->status = status;
    if (status != TG_OK)
        longjmp(escape->jump, 1);
}

/* Fails the call with a message, and jumps. */
#define TG_ESCAPE(escape, why, ...)                                             \
    ((escape)->status = (escape)->call->fail((escape)->call, why, __VA_ARGS__), \
     longjmp((escape)->jump, 1))

typedef struct {
    const uint8_t *data;
    size_t size;
} tg_octets;

static inline const uint8_t *tg_octets_in(const DLTensor *tensor)
{
    return (const uint8_t *)tensor->data + tensor->byte_offset;
}

static inline tg_octets tg_octets_argument(const tg_custom_call *call, size_t index)
{
    const DLTensor *tensor = &call->arguments[index].tensor;
    return tensor->data ? (tg_octets){tg_octets_in(tensor), tensor->shape[0]} : (tg_octets){0};
}

/* Memory for a result of `size` bytes, or NULL. */
static inline uint8_t *tg_octets_result(tg_custom_call *call, int64_t size)
{
    return call->result(call, 0, (DLDataType){kDLUInt, 8, 1}, 1, &size);
}

static inline tg_status tg_image_check_sides(tg_custom_call *call, int64_t height, int64_t width,
                                             int64_t max_side)
{
    if (height >= 1 && width >= 1 && height <= max_side && width <= max_side)
        return TG_OK;
    return call->fail(call, TG_GUARD_FAILED,
                      "the image is %ld wide and %ld high, but each must be in 1..%ld", width,
                      height, max_side);
}

/* ---- Decoding ---- */

/* `format` is as tg_image_format names it. */
bool tg_image_is(const char *format, tg_octets file);
/* Refuses the call's file, and says what it is. `wanted` is such as "PNG". */
tg_status tg_image_refuse_format(tg_custom_call *call, const char *wanted);

/* The orientation, from 1 to 8, in EXIF data that begins with its TIFF header. 1, which is
 * upright, if it has none that is valid. */
int tg_exif_orientation(tg_octets exif);

/* A decoder's result. The sizes are the file's, before any turn. */
typedef struct {
    int64_t height, width;
    int channels, sample_bytes;
    tg_octets exif;

    int orientation;
    size_t row_bytes;
    uint8_t *pixels; /* rows may go straight here if the orientation is 1 */
} tg_canvas;

/* Applies max_pixels. To be asked before anything is allocated by the image's size. */
tg_status tg_canvas_check_size(tg_custom_call *call, int64_t height, int64_t width);
/* Asks for the result, and fills in the last three fields from the others. */
tg_status tg_canvas_open(tg_custom_call *call, tg_canvas *canvas);
/* Copies `count` of the file's rows, from row `first` on, to where the orientation puts them. */
void tg_canvas_place(const tg_canvas *canvas, const uint8_t *rows, int64_t first, int64_t count);

/* ---- Encoding ---- */

/* Refuses an image that is empty or too large, or has neither 1 nor 3 channels. */
tg_status tg_draft_check_image(tg_custom_call *call, int64_t max_side);

/* A file that an encoder is writing. Zero is an empty one. */
typedef struct {
    uint8_t *data;
    size_t size, capacity;
} tg_draft;

/* Makes room for at least `more` bytes past its size. False if memory ran out. */
bool tg_draft_reserve(tg_draft *draft, size_t more);
/* Makes it the call's result if `status` is TG_OK, and frees it either way. */
tg_status tg_draft_finish(tg_custom_call *call, tg_draft *draft, tg_status status);

#endif

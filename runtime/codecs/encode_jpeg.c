/* Encodes baseline JPEG with libjpeg's defaults, which subsample colour as 4:2:0. */
#include "runtime/codecs/jpeg_errors.h"

#include <jerror.h>

enum { MIN_ROOM = 4096 };

typedef struct {
    struct jpeg_compress_struct jpeg; /* first, so that callbacks find the rest */
    struct jpeg_destination_mgr destination;
    tg_jpeg_errors errors;
    tg_draft draft;
} encoder;

/* All the room that libjpeg is given counts as written, until it hands back the rest. */
static void give_room(j_compress_ptr jpeg)
{
    tg_draft *draft = &((encoder *)jpeg)->draft;
    if (!tg_draft_reserve(draft, MIN_ROOM))
        ERREXIT(jpeg, JERR_OUT_OF_MEMORY);
    jpeg->dest->next_output_byte = draft->data + draft->size;
    jpeg->dest->free_in_buffer = draft->capacity - draft->size;
    draft->size = draft->capacity;
}

static boolean give_more_room(j_compress_ptr jpeg)
{
    give_room(jpeg);
    return TRUE;
}

static void take_back_room(j_compress_ptr jpeg)
{
    ((encoder *)jpeg)->draft.size -= jpeg->dest->free_in_buffer;
}

static tg_status encode(encoder *e, const DLTensor *image, int quality)
{
    j_compress_ptr jpeg = &e->jpeg;
    if (setjmp(e->errors.escape.jump))
        return e->errors.escape.status;
    jpeg->err = tg_jpeg_error_manager(&e->errors);
    jpeg_create_compress(jpeg);
    jpeg->dest = &e->destination;
    jpeg->image_height = image->shape[0];
    jpeg->image_width = image->shape[1];
    jpeg->input_components = image->shape[2];
    jpeg->in_color_space = image->shape[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, quality, TRUE);
    jpeg_start_compress(jpeg, TRUE);
    for (int64_t y = 0; y < image->shape[0]; y++) {
        uint8_t *row = (uint8_t *)tg_octets_in(image) + y * image->shape[1] * image->shape[2];
        jpeg_write_scanlines(jpeg, &row, 1);
    }
    jpeg_finish_compress(jpeg);
    return TG_OK;
}

tg_status tg_encode_jpeg(tg_custom_call *call)
{
    int64_t quality = call->arguments[1].integer;
    if (quality < 1 || quality > 100)
        return call->fail(call, TG_GUARD_FAILED, "the quality is %ld, but must be in 1..100",
                          quality);
    encoder e = {.destination = {.init_destination = give_room,
                                 .empty_output_buffer = give_more_room,
                                 .term_destination = take_back_room},
                 .errors.escape.call = call};
    tg_status status = tg_draft_check_image(call, JPEG_MAX_DIMENSION);
    if (status == TG_OK)
        status = encode(&e, &call->arguments[0].tensor, quality);
    jpeg_destroy_compress(&e.jpeg);
    return tg_draft_finish(call, &e.draft, status);
}

/* What an encoder takes, and where it writes until the size of its result is known. */
#include <stdlib.h>
#include <string.h>

#include "runtime/codecs/internal.h"

tg_status tg_draft_check_image(tg_custom_call *call, int64_t max_side)
{
    const int64_t *shape = call->arguments[0].tensor.shape;
    if (shape[2] != 1 && shape[2] != 3)
        return call->fail(call, TG_GUARD_FAILED, "the image has %ld channels, but must have 1 or 3",
                          shape[2]);
    return tg_image_check_sides(call, shape[0], shape[1], max_side);
}

bool tg_draft_reserve(tg_draft *draft, size_t more)
{
    if (more <= draft->capacity - draft->size)
        return true;
    size_t capacity = 2 * draft->size + more;
    uint8_t *data = realloc(draft->data, capacity);
    if (data)
        *draft = (tg_draft){data, draft->size, capacity};
    return data;
}

tg_status tg_draft_finish(tg_custom_call *call, tg_draft *draft, tg_status status)
{
    if (status == TG_OK) {
        uint8_t *result = tg_octets_result(call, draft->size);
        if (result)
            memcpy(result, draft->data, draft->size);
        else
            status = TG_FAILED;
    }
    free(draft->data);
    return status;
}

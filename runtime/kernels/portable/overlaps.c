/* Non-maximum suppression. */
#include <string.h>

#include "runtime/instance/run.h"

typedef struct {
    double left, top, right, bottom, area;
} box;

/* Which boxes are kept hangs on the rounding of each step. */
static box box_at(const DLTensor *boxes, bool is_single, int64_t index)
{
    double c[4];
    for (int i = 0; i < 4; i++)
        c[i] = is_single ? ((const float *)boxes->data)[4 * index + i]
                         : ((const double *)boxes->data)[4 * index + i];
    double area = tg_rounded(is_single, c[2] - c[0]) * tg_rounded(is_single, c[3] - c[1]);
    return (box){c[0], c[1], c[2], c[3], tg_rounded(is_single, area)};
}

/* Of two intervals. A limit of the second that is NaN is passed over, as torchvision does. */
static double shared_length(bool is_single, double begin, double end, double other_begin,
                            double other_end)
{
    double length =
        (other_end < end ? other_end : end) - (begin < other_begin ? other_begin : begin);
    return length > 0 ? tg_rounded(is_single, length) : 0;
}

static bool overlaps(bool is_single, const box *kept, const box *next, double threshold)
{
    double shared = shared_length(is_single, kept->left, kept->right, next->left, next->right) *
                    shared_length(is_single, kept->top, kept->bottom, next->top, next->bottom);
    if (shared == 0 && threshold >= 0)
        return false;
    shared = tg_rounded(is_single, shared);
    double either = tg_rounded(is_single, tg_rounded(is_single, kept->area + next->area) - shared);
    return tg_rounded(is_single, shared / either) > threshold;
}

tg_status tg_portable_suppress_overlaps(tg_custom_call *call)
{
    enum { BOXES_PER_LOOK = 256 };
    const DLTensor *boxes = &call->arguments[0].tensor;
    int64_t size = boxes->shape[0], count = 0;
    bool is_single = boxes->dtype.bits == 32;
    box *kept = tg_run_shared(call->context, (double)size * (sizeof(box) + sizeof(int64_t)));
    if (!kept)
        return TG_OUT_OF_MEMORY;
    int64_t *positions = (int64_t *)(kept + size);
    for (int64_t i = 0; i < size && (i % BOXES_PER_LOOK || !tg_run_stops(call->context)); i++) {
        kept[count] = box_at(boxes, is_single, i);
        int64_t other = 0;
        while (other < count &&
               !overlaps(is_single, &kept[other], &kept[count], call->arguments[1].real))
            other++;
        if (other == count)
            positions[count++] = i;
    }
    int64_t *result = tg_listed_result(call, count);
    if (result)
        memcpy(result, positions, count * sizeof *result);
    return TG_OK;
}

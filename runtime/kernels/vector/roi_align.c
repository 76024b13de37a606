/* torchvision's roi_align, with vectors along the channels: each bin of a region is the mean of a
 * grid of bilinear samples. Positions are worked out in float32, as torchvision does. */
#include "runtime/kernels/kernels.h"

enum { IMAGES, REGIONS, SCALE, RATIO, IS_ALIGNED };

/* More than this on an axis would take minutes, and comes only from a box that is no box. */
#define MOST_SAMPLES 0x1p15f

typedef struct {
    const tg_custom_call *call;
    float *y;
} alignment;

/* One axis of one region. */
typedef struct {
    float start, bin;
    float samples; /* in a bin */
    int64_t size;
} extent;

static extent extent_of(const tg_custom_call *call, int64_t region, int axis)
{
    const tg_custom_argument *given = call->arguments;
    const float *box = (const float *)given[REGIONS].tensor.data + 5 * region + 2 - axis;
    const float scale = (float)given[SCALE].real, offset = given[IS_ALIGNED].integer ? 0.5f : 0;
    float start = box[0] * scale - offset, length = box[2] * scale - offset - start;
    length = !given[IS_ALIGNED].integer && length < 1 ? 1 : length;
    float bin = length / (float)call->expected->shape[1 + axis];
    return (extent){start, bin, given[RATIO].integer > 0 ? (float)given[RATIO].integer : ceilf(bin),
                    given[IMAGES].tensor.shape[1 + axis]};
}

/* The two pixels around a sample, and their weights. False if it lies outside. */
static bool find_neighbours(const extent *e, int64_t bin, int sample, int64_t pixels[2],
                            float weights[2])
{
    float at = e->start + (float)bin * e->bin + ((float)sample + 0.5f) * e->bin / e->samples;
    if (!(at >= -1 && at <= (float)e->size) || !e->size)
        return false;
    pixels[0] = tg_smaller(at > 0 ? (int64_t)at : 0, e->size - 1);
    pixels[1] = tg_smaller(pixels[0] + 1, e->size - 1);
    weights[1] = at > 0 && pixels[1] > pixels[0] ? at - (float)pixels[0] : 0;
    weights[0] = 1 - weights[1];
    return true;
}

static void align_bin(const float *image, const extent e[2], int64_t row, int64_t column,
                      int64_t channels, float *y)
{
    memset(y, 0, channels * sizeof *y);
    const float share = 1 / fmaxf(e[0].samples * e[1].samples, 1);
    int64_t rows[2], columns[2];
    float down[2], across[2];
    for (int i = 0; (float)i < e[0].samples; i++) {
        for (int j = 0; (float)j < e[1].samples; j++) {
            if (!find_neighbours(&e[0], row, i, rows, down) ||
                !find_neighbours(&e[1], column, j, columns, across))
                continue;
            for (int64_t at = 0, left = channels; left > 0; at += LANES, left -= LANES) {
                vec sum = load_up_to(y + at, left);
                UNROLLED
                for (int k = 0; k < 4; k++)
                    sum = multiply_add(
                        splat(down[k / 2] * across[k % 2] * share),
                        load_up_to(image + (rows[k / 2] * e[1].size + columns[k % 2]) * channels +
                                       at,
                                   left),
                        sum);
                store_up_to(y + at, sum, left);
            }
        }
    }
}

static void align_regions(const void *context, tg_span regions, void *scratch)
{
    (void)scratch;
    const alignment *a = context;
    const DLTensor *images = &a->call->arguments[IMAGES].tensor;
    const int64_t *shape = a->call->expected->shape, channels = shape[3];
    float *y = a->y + regions.begin * volume(shape + 1);
    for (int64_t region = regions.begin; region < regions.end; region++) {
        int64_t image =
            (int64_t)((const float *)a->call->arguments[REGIONS].tensor.data)[5 * region];
        const extent e[] = {extent_of(a->call, region, 0), extent_of(a->call, region, 1)};
        for (int64_t bin = 0; bin < shape[1] * shape[2]; bin++, y += channels)
            align_bin((const float *)images->data + image * volume(images->shape + 1), e,
                      bin / shape[2], bin % shape[2], channels, y);
    }
}

tg_status ISA(roi_align)(tg_custom_call *call)
{
    enum { COST_OF_BIN = 32 };
    const int64_t *shape = call->expected->shape;
    for (int64_t region = 0; region < shape[0]; region++) {
        float image = ((const float *)call->arguments[REGIONS].tensor.data)[5 * region];
        if (!(image > -1 && image < (float)call->arguments[IMAGES].tensor.shape[0]))
            return call->fail(call, TG_GUARD_FAILED, "region %ld is of image %g, and there is none",
                              region, image);
        for (int axis = 0; axis < 2; axis++) {
            extent e = extent_of(call, region, axis);
            if (!isfinite(e.start + e.bin) || e.samples > MOST_SAMPLES)
                return call->fail(call, TG_GUARD_FAILED, "region %ld is not finite, or is vast",
                                  region);
        }
    }
    alignment a = {call, tg_expected_result(call, 0)};
    if (a.y)
        tg_run_spans(call->context, align_regions, &a, shape[0],
                     elements_in(shape[0], shape + 1, COST_OF_BIN), 0);
    return TG_OK;
}

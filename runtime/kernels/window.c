/* Turns a sliding window into a table of addresses, so that no kernel has a case for borders. */
#include "runtime/kernels/kernels.h"

static bool is_inside(int64_t position, int64_t size)
{
    return (uint64_t)position < (uint64_t)size;
}

static void aim_pixel(const window_source *source, int64_t image, const int64_t at[3],
                      const float **taps, int64_t taps_stride)
{
    const tg_window w = *source->window;
    const int64_t channels = source->channels;
    int64_t corner[3];
    for (int axis = 0; axis < 3; axis++)
        corner[axis] = at[axis] * w.stride[axis] - w.padding[axis];
    for (int64_t i = 0, z = corner[0]; i < w.kernel[0]; i++, z += w.dilation[0]) {
        for (int64_t j = 0, y = corner[1]; j < w.kernel[1]; j++, y += w.dilation[1]) {
            int64_t width = is_inside(z, w.input[0]) && is_inside(y, w.input[1]) ? w.input[2] : 0;
            int64_t line = ((image * w.input[0] + z) * w.input[1] + y) * w.input[2];
            for (int64_t k = 0, x = corner[2]; k < w.kernel[2]; k++, x += w.dilation[2]) {
                *taps = is_inside(x, width) ? source->x + (line + x) * channels : source->zeros;
                taps += taps_stride;
            }
        }
    }
}

void ISA(aim_taps)(const window_source *source, int64_t first, int64_t count, const float **taps,
                   int64_t taps_stride)
{
    const int64_t *output = source->window->output;
    int64_t at[3], image = first;
    for (int axis = 3; axis--; image /= output[axis])
        at[axis] = image % output[axis];
    for (int64_t i = 0; i < count; i++) {
        aim_pixel(source, image, at, taps + i, taps_stride);
        int axis = 2;
        for (; axis >= 0 && ++at[axis] == output[axis]; axis--)
            at[axis] = 0;
        image += axis < 0;
    }
}

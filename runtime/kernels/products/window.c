/* Turns a sliding window into a table of addresses, so that no kernel has a case for borders. */
#include "runtime/kernels/products/product.h"

/* For `count` pixels of one line of the output, from `at` on. */
static void aim_run(const window_source *source, int64_t image, const int64_t at[3], int64_t count,
                    const float **taps, int64_t taps_stride)
{
    const tg_window w = *source->window;
    const int64_t channels = source->channels;
    const float *zeros = source->zeros;
    int64_t corner[3];
    for (int axis = 0; axis < 3; axis++)
        corner[axis] = at[axis] * w.stride[axis] - w.padding[axis];
    for (int64_t i = 0, z = corner[0]; i < w.kernel[0]; i++, z += w.dilation[0]) {
        for (int64_t j = 0, y = corner[1]; j < w.kernel[1]; j++, y += w.dilation[1]) {
            int64_t width = is_inside(z, w.input[0]) && is_inside(y, w.input[1]) ? w.input[2] : 0;
            int64_t first = ((image * w.input[0] + z) * w.input[1] + y) * w.input[2];
            const float *line = width ? source->x + first * channels : zeros;
            for (int64_t k = 0; k < w.kernel[2]; k++, taps += taps_stride) {
                int64_t x = corner[2] + k * w.dilation[2];
                for (int64_t pixel = 0; pixel < count; pixel++, x += w.stride[2])
                    taps[pixel] = is_inside(x, width) ? line + x * channels : zeros;
            }
        }
    }
}

void ISA(aim_taps)(const window_source *source, tg_span rows, const float **taps)
{
    if (!source->window) {
        for (int64_t row = rows.begin; row < rows.end; row++)
            *taps++ = source->x + row * source->channels;
        return;
    }
    const int64_t *output = source->window->output;
    for (int64_t row = rows.begin, count; row < rows.end; row += count, taps += count) {
        int64_t at[3], image = row;
        for (int axis = 3; axis--; image /= output[axis])
            at[axis] = image % output[axis];
        count = tg_smaller(output[2] - at[2], rows.end - row);
        aim_run(source, image, at, count, taps, rows.end - rows.begin);
    }
}

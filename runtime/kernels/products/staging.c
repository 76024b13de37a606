/* Makes the rows of a product into bytes that lie one after another. */
#include "runtime/kernels/products/integers.h"
#include "runtime/kernels/products/rotation.h"
#include "runtime/kernels/vector/bytes.h"

/* Returns the largest size among the results, or NaN. */
static float rotate_row(float *y, const float *x, int64_t depth, const float *inputs)
{
    const float *centres = inputs, *factors = inputs + tg_stored_depth(depth, true);
    vec largest = {0}, probe = {0};
    for (int64_t first = 0; first < depth; first += TG_ROTATED) {
        vec v[ROTATED_VECTORS];
        UNROLLED
        for (int64_t i = 0, at = first; i < ROTATED_VECTORS; i++, at += LANES)
            v[i] = at < depth
                       ? (load_up_to(x + at, depth - at) - load(centres + at)) * load(factors + at)
                       : splat(0);
        rotate_vectors(v);
        probe += v[0] * 0; /* each input has a part in it */
        vec own = {0};
        UNROLLED
        for (int64_t i = 0; i < ROTATED_VECTORS; i++) {
            own = larger(own, absolute(v[i]));
            store(y + first + i * LANES, v[i]);
        }
        largest = larger(largest, own);
    }
    return any_lane(is_nan(probe)) ? NAN : largest_lane(largest);
}

void ISA(stage_floats)(const product *p, const float *inputs, tg_span rows, const staged_rows *to)
{
    const int64_t depth = tg_stored_depth(p->depth, true);
    for (int64_t i = 0; i < rows.end - rows.begin; i++) {
        const float *x = p->source.x + (rows.begin + i) * p->source.channels;
        const float largest = rotate_row(to->spare, x, p->depth, inputs);
        const float factor = largest > 0x1p-120f ? INT8_MAX / largest : 0;
        to->scales[i] = largest < INFINITY ? largest / INT8_MAX : NAN;
        for (int64_t at = 0; at < depth; at += VECTOR_BYTES) {
            vec v[4];
            UNROLLED
            for (int64_t j = 0; j < 4; j++)
                v[j] = load(to->spare + at + j * LANES) * factor + TG_BYTE_ZERO;
            store_all_bytes(to->bytes + i * to->stride + at, rounded_to_bytes(v), VECTOR_BYTES);
        }
    }
}

INLINE void copy_in_pieces(uint8_t *to, const uint8_t *from, int64_t count, int64_t piece)
{
    for (int64_t at = 0; at + piece < count; at += piece) {
        memcpy(to + at, from + at, piece);
        OPAQUE(at); /* or gcc makes a call of the loop */
    }
    memcpy(to + count - piece, from + count - piece, piece);
}

INLINE void copy(uint8_t *to, const uint8_t *from, int64_t count)
{
    if (count >= VECTOR_BYTES)
        copy_in_pieces(to, from, count, VECTOR_BYTES);
    else if (count >= 8)
        copy_in_pieces(to, from, count, 8);
    else
        memcpy(to, from, count);
}

/* One line of the windows of `count` pixels that are next to each other. The first begins at `x`
 * of `line`, which is NULL in the padding. */
static void stage_lines(const product *p, const uint8_t *line, int64_t x, const uint8_t *zeros,
                        int64_t count, uint8_t *to, int64_t stride)
{
    const tg_window *w = p->source.window;
    const int64_t taps = w->kernel[2], step = w->stride[2], dilation = w->dilation[2],
                  width = line ? w->input[2] : 0, channels = p->source.channels, depth = p->depth;
    for (; count--; x += step, to += stride) {
        if (dilation == 1 && x >= 0 && x + taps <= width)
            copy(to, line + x * channels, taps * depth);
        else
            for (int64_t k = 0, at = x; k < taps; k++, at += dilation)
                copy(to + k * depth, is_inside(at, width) ? line + at * channels : zeros, depth);
    }
}

static void stage_run(const product *p, const uint8_t *zeros, int64_t image, const int64_t at[3],
                      int64_t count, uint8_t *to, int64_t stride)
{
    const tg_window *w = p->source.window;
    for (int64_t i = 0; i < w->kernel[0] * w->kernel[1]; i++, to += w->kernel[2] * p->depth) {
        const int64_t z = at[0] * w->stride[0] - w->padding[0] + i / w->kernel[1] * w->dilation[0],
                      y = at[1] * w->stride[1] - w->padding[1] + i % w->kernel[1] * w->dilation[1];
        const int64_t first = ((image * w->input[0] + z) * w->input[1] + y) * w->input[2];
        const bool is_there = is_inside(z, w->input[0]) && is_inside(y, w->input[1]);
        stage_lines(p, is_there ? p->bytes.x + first * p->source.channels : NULL,
                    at[2] * w->stride[2] - w->padding[2], zeros, count, to, stride);
    }
}

void ISA(stage_windows)(const product *p, const uint8_t *inputs, tg_span rows,
                        const staged_rows *to)
{
    const int64_t depth = p->taps * p->depth;
    for (int64_t i = 0; i < rows.end - rows.begin; i++) {
        uint8_t *row = to->bytes + i * to->stride;
        if (depth % TG_LINE)
            memset(row + depth / TG_LINE * TG_LINE, 0, TG_LINE);
        if (!p->source.window)
            copy(row, p->bytes.x + (rows.begin + i) * p->source.channels, depth);
    }
    for (int64_t row = rows.begin, count; p->source.window && row < rows.end; row += count) {
        const int64_t *output = p->source.window->output;
        int64_t at[3], image = row;
        for (int axis = 3; axis--; image /= output[axis])
            at[axis] = image % output[axis];
        count = tg_smaller(output[2] - at[2], rows.end - row);
        stage_run(p, inputs, image, at, count, to->bytes + (row - rows.begin) * to->stride,
                  to->stride);
    }
}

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

/* `count` stretches of `bytes` each. */
typedef struct {
    uint8_t *to;
    const uint8_t *from;
    int64_t to_step, from_step, bytes, count;
} copies;

INLINE void copy_in_pieces(copies c, int64_t piece)
{
    for (; c.count > 0; c.count--, c.to += c.to_step, c.from += c.from_step) {
        memcpy(c.to, c.from, piece);
        for (int64_t at = piece; at + piece < c.bytes; at += piece) {
            memcpy(c.to + at, c.from + at, piece);
            OPAQUE(at); /* or gcc makes a call of the loop */
        }
        memcpy(c.to + c.bytes - piece, c.from + c.bytes - piece, piece);
    }
}

static void copy(copies c)
{
    if (c.bytes >= VECTOR_BYTES)
        copy_in_pieces(c, VECTOR_BYTES);
    else if (c.bytes >= 16)
        copy_in_pieces(c, 16);
    else if (c.bytes >= 4)
        copy_in_pieces(c, 4);
    else
        copy_in_pieces(c, 1);
}

/* One line of the windows of `count` pixels that are next to each other. The first begins at `x`
 * of `line`, which is NULL in the padding. */
static void stage_lines(const product *p, const uint8_t *line, int64_t x, const uint8_t *zeros,
                        int64_t count, uint8_t *to, int64_t stride)
{
    const tg_window *w = p->source.window;
    const int64_t taps = w->kernel[2], step = w->stride[2], dilation = w->dilation[2],
                  width = w->input[2], channels = p->source.channels, depth = p->depth;
    if (!line)
        copy((copies){to, zeros, stride, 0, taps * depth, count});
    for (int64_t done; line && count; count -= done, x += done * step, to += done * stride) {
        const bool is_whole = dilation == 1 && x >= 0 && x + taps <= width;
        done = is_whole ? tg_smaller(count, (width - taps - x) / step + 1) : 1;
        if (is_whole)
            copy((copies){to, line + x * channels, stride, step * channels, taps * depth, done});
        for (int64_t k = 0, at = x; !is_whole && k < taps; k++, at += dilation)
            copy((copies){to + k * depth, is_inside(at, width) ? line + at * channels : zeros, 0, 0,
                          depth, 1});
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
    const int64_t channels = p->source.channels;
    for (int64_t i = 0; depth % TG_LINE && i < rows.end - rows.begin; i++)
        memset(to->bytes + i * to->stride + depth / TG_LINE * TG_LINE, 0, TG_LINE);
    if (!p->source.window)
        copy((copies){to->bytes, p->bytes.x + rows.begin * channels, to->stride, channels, depth,
                      rows.end - rows.begin});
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

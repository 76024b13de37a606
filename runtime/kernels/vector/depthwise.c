/* A convolution with one filter for each channel. Vectors run along the channels, and a few pixels
 * of a line share each load of the weights and, where the window is a common one, of the input. */
#include "runtime/kernels/products/product.h"

/* The sums, a line of the widest window and one input fill AVX2's registers. */
enum { PIXELS = 7, WIDEST_WINDOW = 7, COST_OF_TAP = 2 };

/* The pixels in hand, and the lines of their window that are not padding. */
typedef struct {
    const float *x, *w; /* at column 0 of the first such line, and at its first tap */
    int64_t planes, lines;
    int64_t column;    /* that the first tap of the first pixel reads */
    int64_t at, count; /* where in the result they start, and how many exist */
} pixel_run;

/* What is known of a run when its code is compiled. A width of 0 stands for any window. */
typedef struct {
    int width, stride;
    bool is_whole; /* all pixels exist, and their centres are not padding */
} shape;

INLINE void add_line(vec sums[PIXELS], const tg_conv *c, const float *x, const float *w,
                     int64_t column, shape s, int64_t left)
{
    const int64_t channels = c->channels, columns = c->window.input[2];
    vec weights[WIDEST_WINDOW];
    UNROLLED
    for (int k = 0; k < s.width; k++)
        weights[k] = load_up_to(w + k * channels, left);
    int64_t at = column * channels;
    _Pragma("GCC unroll 32") for (int i = 0; i < (PIXELS - 1) * s.stride + s.width;
                                  i++, at += channels)
    {
        OPAQUE(at);
        bool is_sure = s.is_whole && is_inside(i - s.width / 2, (PIXELS - 1) * s.stride + 1);
        if (!is_sure && !is_inside(column + i, columns))
            continue;
        vec input = load_up_to(x + at, left);
        UNROLLED
        for (int p = 0; p < PIXELS; p++)
            if (is_inside(i - p * s.stride, s.width))
                sums[p] = multiply_add(input, weights[i - p * s.stride], sums[p]);
    }
}

INLINE void add_any_line(vec sums[PIXELS], const tg_conv *c, const float *x, const float *w,
                         int64_t column, int64_t left)
{
    const tg_window *window = &c->window;
    for (int64_t k = 0; k < window->kernel[2]; k++, column += window->dilation[2]) {
        vec weight = load_up_to(w + k * c->channels, left);
        UNROLLED
        for (int p = 0; p < PIXELS; p++) {
            int64_t own = column + p * window->stride[2];
            if (is_inside(own, window->input[2]))
                sums[p] = multiply_add(load_up_to(x + own * c->channels, left), weight, sums[p]);
        }
    }
}

/* One vector of channels, of which `left` remain. */
INLINE void filter(const tg_conv *c, const pixel_run *r, int64_t channel, shape s, int64_t left)
{
    const tg_window *window = &c->window;
    const int64_t x_line = window->input[2] * c->channels, w_line = window->kernel[2] * c->channels;
    vec sums[PIXELS],
        bias = c->epilogue.bias ? load_up_to(c->epilogue.bias + channel, left) : splat(0);
    UNROLLED
    for (int p = 0; p < PIXELS; p++)
        sums[p] = bias;
    for (int64_t i = 0; i < (s.width ? 1 : r->planes); i++) {
        const float *x = r->x + i * window->dilation[0] * window->input[1] * x_line + channel;
        const float *w = r->w + i * window->kernel[1] * w_line + channel;
        for (int64_t j = 0; j < r->lines; j++) {
            if (s.width)
                add_line(sums, c, x + j * window->dilation[1] * x_line, w + j * w_line, r->column,
                         s, left);
            else
                add_any_line(sums, c, x + j * window->dilation[1] * x_line, w + j * w_line,
                             r->column, left);
        }
    }

    int64_t at = r->at + channel;
    UNROLLED
    for (int p = 0; p < PIXELS; p++, at += c->channels) {
        OPAQUE(at);
        if (s.is_whole || p < r->count)
            finish(&c->epilogue, sums[p], c->y, at, left);
    }
}

static __attribute__((noinline)) void filter_rest(const tg_conv *c, const pixel_run *r,
                                                  int64_t channel)
{
    filter(c, r, channel, (shape){0}, c->channels - channel);
}

INLINE void filter_run(const tg_conv *conv, const pixel_run *run, int width, int stride)
{
    const tg_conv c = *conv; /* a store to y cannot change these copies */
    const pixel_run r = *run;
    int64_t channel = 0;
    const int64_t centre = r.column + width / 2;
    if (width && r.count == PIXELS && centre >= 0 &&
        centre + (int64_t)(PIXELS - 1) * stride < c.window.input[2] && !c.epilogue.residual)
        for (; channel + LANES <= c.channels; channel += LANES)
            filter(&c, &r, channel, (shape){width, stride, true}, LANES);
    for (; channel + LANES <= c.channels; channel += LANES)
        filter(&c, &r, channel, (shape){width, stride, false}, LANES);
    if (channel < c.channels)
        filter_rest(conv, run, channel);
}

typedef void run_filter(const tg_conv *c, const pixel_run *r);

#define FILTER(width, stride)                                                   \
    static void filter_##width##_##stride(const tg_conv *c, const pixel_run *r) \
    {                                                                           \
        filter_run(c, r, width, stride);                                        \
    }
FILTER(0, 0)
FILTER(3, 1)
FILTER(3, 2)
FILTER(5, 1)
FILTER(5, 2)
FILTER(7, 1)

static run_filter *filter_for(const tg_window *w)
{
    static run_filter *const common[WIDEST_WINDOW + 1][2] = {
        [3] = {filter_3_1, filter_3_2}, [5] = {filter_5_1, filter_5_2}, [7] = {filter_7_1}};
    bool is_listed = w->kernel[0] == 1 && w->padding[0] == 0 && w->dilation[2] == 1 &&
                     w->kernel[2] <= WIDEST_WINDOW && w->stride[2] <= 2;
    run_filter *found = is_listed ? common[w->kernel[2]][w->stride[2] - 1] : NULL;
    return found ? found : filter_0_0;
}

/* The taps of an axis that are not padding, for the output position `at`. */
static tg_span taps_inside(const tg_window *w, int axis, int64_t at, int64_t *out_position)
{
    int64_t corner = at * w->stride[axis] - w->padding[axis], step = w->dilation[axis];
    tg_span taps = {
        corner < 0 ? tg_divide_up(-corner, step) : 0,
        tg_smaller(w->kernel[axis], tg_divide_up(tg_larger(w->input[axis] - corner, 0), step))};
    *out_position = taps.begin < taps.end ? corner + taps.begin * step : 0;
    return taps.begin < taps.end ? taps : (tg_span){0, 0};
}

static void filter_lines(const void *context, tg_span lines, void *scratch)
{
    (void)scratch;
    const tg_conv *c = context;
    const tg_window *w = &c->window;
    run_filter *const filter_pixels = filter_for(w);
    for (int64_t line = lines.begin; line < lines.end; line++) {
        int64_t plane = line / w->output[1], z, y;
        tg_span planes = taps_inside(w, 0, plane % w->output[0], &z);
        tg_span rows = taps_inside(w, 1, line % w->output[1], &y);
        int64_t first = ((plane / w->output[0] * w->input[0] + z) * w->input[1] + y) * w->input[2];
        pixel_run r = {c->x + first * c->channels,
                       c->w +
                           (planes.begin * w->kernel[1] + rows.begin) * w->kernel[2] * c->channels,
                       planes.end - planes.begin, planes.end ? rows.end - rows.begin : 0};
        for (int64_t pixel = 0; pixel < w->output[2]; pixel += PIXELS) {
            r.column = pixel * w->stride[2] - w->padding[2];
            r.at = (line * w->output[2] + pixel) * c->channels;
            r.count = tg_smaller(PIXELS, w->output[2] - pixel);
            filter_pixels(c, &r);
        }
        activate(c->epilogue.activation, c->y, c->channels,
                 (tg_span){line * w->output[2], (line + 1) * w->output[2]},
                 (tg_span){0, c->channels});
    }
}

static int64_t lines_of(const tg_conv *c)
{
    return c->batch * c->window.output[0] * c->window.output[1];
}

void ISA(depthwise)(tg_run *run, const tg_conv *c)
{
    tally_layer(run, NULL, c);
    tg_run_spans(run, filter_lines, c, lines_of(c), multiply_adds_of(c) * COST_OF_TAP, 0);
}

void ISA(depthwise_alone)(const tg_conv *c)
{
    filter_lines(c, (tg_span){0, lines_of(c)}, NULL);
}

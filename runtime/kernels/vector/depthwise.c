/* A convolution with one filter for each channel. Vectors run along the channels, and a few pixels
 * of a line share each load of the weights and, where the window is a common one, of the input.
 *
 * Groups of 2, 4 or 8 channels take a turn for each member, which is spread over its group's lanes.
 */
#include "runtime/kernels/products/product.h"

/* The sums, a line of the widest window and one input fill AVX2's registers. */
enum { PIXELS = 7, WIDEST_WINDOW = 7, COST_OF_TAP = 2 };

/* The pixels in hand, and the lines of their window that are not padding. */
typedef struct {
    const float *x, *w; /* at column 0 of the first such line, and at its first tap */
    int64_t group_size, planes, lines;
    int64_t column;    /* that the first tap of the first pixel reads */
    int64_t at, count; /* where in the result they start, and how many exist */
} pixel_run;

/* What is known of a run when its code is compiled. A width of 0 stands for any window. */
typedef struct {
    int width, stride;
    bool has_groups;
    bool is_whole; /* all pixels exist, and their centres are not padding */
} shape;

/* A line of the input and of the window, at a vector of channels of which `left` remain. */
typedef struct {
    const float *x, *w;
    int64_t column, left;
    int64_t tap_stride;
    ivec order; /* the lane that each lane reads, if there are groups */
} window_line;

INLINE vec input_at(const window_line *l, int64_t at, shape s)
{
    const vec input = load_up_to(l->x + at, l->left);
    return s.has_groups ? permuted(input, l->order) : input;
}

INLINE void add_line(vec sums[PIXELS], const tg_conv *c, const window_line *l, shape s)
{
    const int64_t channels = c->channels, columns = c->window.input[2], column = l->column;
    vec weights[WIDEST_WINDOW];
    UNROLLED
    for (int k = 0; k < s.width; k++)
        weights[k] = load_up_to(l->w + k * l->tap_stride, l->left);
    int64_t at = column * channels;
    _Pragma("GCC unroll 32") for (int i = 0; i < (PIXELS - 1) * s.stride + s.width;
                                  i++, at += channels)
    {
        OPAQUE(at);
        bool is_sure = s.is_whole && is_inside(i - s.width / 2, (PIXELS - 1) * s.stride + 1);
        if (!is_sure && !is_inside(column + i, columns))
            continue;
        vec input = input_at(l, at, s);
        UNROLLED
        for (int p = 0; p < PIXELS; p++)
            if (is_inside(i - p * s.stride, s.width))
                sums[p] = multiply_add(input, weights[i - p * s.stride], sums[p]);
    }
}

INLINE void add_any_line(vec sums[PIXELS], const tg_conv *c, const window_line *l, shape s)
{
    const tg_window *window = &c->window;
    for (int64_t k = 0, column = l->column; k < window->kernel[2];
         k++, column += window->dilation[2]) {
        vec weight = load_up_to(l->w + k * l->tap_stride, l->left);
        UNROLLED
        for (int p = 0; p < PIXELS; p++) {
            int64_t own = column + p * window->stride[2];
            if (is_inside(own, window->input[2]))
                sums[p] = multiply_add(input_at(l, own * c->channels, s), weight, sums[p]);
        }
    }
}

/* The whole window, for one member of each group. */
INLINE void add_member(vec sums[PIXELS], const tg_conv *c, const pixel_run *r, int64_t channel,
                       int64_t member, shape s, int64_t left)
{
    const tg_window *window = &c->window;
    const int64_t size = s.has_groups ? r->group_size : 1;
    window_line l = {.column = r->column, .left = left, .tap_stride = size * c->channels};
    l.order = ((lane_numbers() & (int32_t)-size) + (int32_t)member) & (LANES - 1);
    const float *x = r->x + (channel & -size) + (member & -LANES);
    const float *w = r->w + member * c->channels + channel;
    const int64_t x_line = window->input[2] * c->channels,
                  w_line = window->kernel[2] * l.tap_stride;
    for (int64_t i = 0; i < (s.width ? 1 : r->planes); i++) {
        for (int64_t j = 0; j < r->lines; j++) {
            l.x =
                x + (i * window->dilation[0] * window->input[1] + j * window->dilation[1]) * x_line;
            l.w = w + (i * window->kernel[1] + j) * w_line;
            if (s.width)
                add_line(sums, c, &l, s);
            else
                add_any_line(sums, c, &l, s);
        }
    }
}

/* One vector of channels, of which `left` remain. */
INLINE void filter(const tg_conv *c, const pixel_run *r, int64_t channel, shape s, int64_t left)
{
    vec sums[PIXELS] = {0};
    for (int64_t member = 0; member < (s.has_groups ? r->group_size : 1); member++)
        add_member(sums, c, r, channel, member, s, left);

    const vec bias = c->epilogue.bias ? load_up_to(c->epilogue.bias + channel, left) : splat(0);
    int64_t at = r->at + channel;
    UNROLLED
    for (int p = 0; p < PIXELS; p++, at += c->channels) {
        OPAQUE(at);
        if (s.is_whole || p < r->count)
            finish(&c->epilogue, sums[p] + bias, c->y, at, left);
    }
}

static __attribute__((noinline)) void filter_rest(const tg_conv *c, const pixel_run *r,
                                                  int64_t channel)
{
    if (r->group_size > 1)
        filter(c, r, channel, (shape){.has_groups = true}, c->channels - channel);
    else
        filter(c, r, channel, (shape){0}, c->channels - channel);
}

INLINE void filter_run(const tg_conv *conv, const pixel_run *run, int width, int stride,
                       bool has_groups)
{
    const tg_conv c = *conv; /* a store to y cannot change these copies */
    const pixel_run r = *run;
    int64_t channel = 0;
    const int64_t centre = r.column + width / 2;
    if (width && r.count == PIXELS && centre >= 0 &&
        centre + (int64_t)(PIXELS - 1) * stride < c.window.input[2] && !c.epilogue.residual)
        for (; channel + LANES <= c.channels; channel += LANES)
            filter(&c, &r, channel, (shape){width, stride, has_groups, true}, LANES);
    for (; channel + LANES <= c.channels; channel += LANES)
        filter(&c, &r, channel, (shape){width, stride, has_groups, false}, LANES);
    if (channel < c.channels)
        filter_rest(conv, run, channel);
}

typedef void run_filter(const tg_conv *c, const pixel_run *r);

#define FILTER(name, width, stride, has_groups)                                 \
    static void name##_##width##_##stride(const tg_conv *c, const pixel_run *r) \
    {                                                                           \
        filter_run(c, r, width, stride, has_groups);                            \
    }
FILTER(filter, 0, 0, false)
FILTER(filter, 3, 1, false)
FILTER(filter, 3, 2, false)
FILTER(filter, 5, 1, false)
FILTER(filter, 5, 2, false)
FILTER(filter, 7, 1, false)
FILTER(filter_groups, 0, 0, true)
FILTER(filter_groups, 3, 1, true)
FILTER(filter_groups, 3, 2, true)

static run_filter *filter_for(const tg_window *w, bool has_groups)
{
    static run_filter *const common[2][WIDEST_WINDOW + 1][2] = {
        {[3] = {filter_3_1, filter_3_2}, [5] = {filter_5_1, filter_5_2}, [7] = {filter_7_1}},
        {[3] = {filter_groups_3_1, filter_groups_3_2}}};
    bool is_listed = w->kernel[0] == 1 && w->padding[0] == 0 && w->dilation[2] == 1 &&
                     w->kernel[2] <= WIDEST_WINDOW && w->stride[2] <= 2;
    run_filter *found = is_listed ? common[has_groups][w->kernel[2]][w->stride[2] - 1] : NULL;
    return found ? found : has_groups ? filter_groups_0_0 : filter_0_0;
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
    const int64_t group_size = c->channels / c->groups;
    run_filter *const filter_pixels = filter_for(w, group_size > 1);
    for (int64_t line = lines.begin; line < lines.end; line++) {
        int64_t plane = line / w->output[1], z, y;
        tg_span planes = taps_inside(w, 0, plane % w->output[0], &z);
        tg_span rows = taps_inside(w, 1, line % w->output[1], &y);
        int64_t first = ((plane / w->output[0] * w->input[0] + z) * w->input[1] + y) * w->input[2];
        pixel_run r = {c->x + first * c->channels,
                       c->w + (planes.begin * w->kernel[1] + rows.begin) * w->kernel[2] *
                                  group_size * c->channels,
                       group_size, planes.end - planes.begin,
                       planes.end ? rows.end - rows.begin : 0};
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

/* A convolution with too few filters to fill a vector. Channels come first, and vectors run along
 * the lines of the result. */
#include "runtime/kernels/kernels.h"

enum { INPUT, WEIGHTS, STRIDES, DILATIONS = STRIDES + 2 };
enum {
    MOST_FILTERS = 3, /* at a time */
    VECTORS = REGISTERS / 8,
    WIDTH = VECTORS * LANES,
    PIECE = 1024, /* terms that are summed by themselves */
    TASK_WIDTH = 16 * WIDTH,
};

typedef struct {
    const float *x, *w;
    float *y;
    const int64_t *input, *output; /* shapes */
    int64_t strides[2], terms;
    const int64_t *offsets; /* in x, of each term */
} correlation;

/* Up to WIDTH results of each filter, of which `left` remain in the line. */
INLINE void sum_piece(const correlation *c, const float *x, const float *w, float *y, int64_t first,
                      int64_t left, int filters)
{
    vec sums[MOST_FILTERS][VECTORS] = {0};
    for (int64_t term = first; term < tg_smaller(first + PIECE, c->terms); term++) {
        UNROLLED
        for (int64_t v = 0; v < VECTORS; v++) {
            if (v * LANES >= left)
                break;
            const vec input = load_up_to(x + c->offsets[term] + v * LANES, left - v * LANES);
            UNROLLED
            for (int f = 0; f < filters; f++)
                sums[f][v] = multiply_add(input, splat(w[f * c->terms + term]), sums[f][v]);
        }
    }
    UNROLLED
    for (int f = 0; f < filters; f++, y += volume(c->output + 3)) {
        UNROLLED
        for (int64_t v = 0; v < VECTORS; v++) {
            if (v * LANES >= left)
                break;
            const int64_t own = left - v * LANES;
            store_up_to(y + v * LANES,
                        first ? load_up_to(y + v * LANES, own) + sums[f][v] : sums[f][v], own);
        }
    }
}

INLINE void sum_line(const correlation *c, const float *x, const float *w, float *y, int64_t width,
                     int filters)
{
    for (int64_t first = 0; first < c->terms || !first; first += PIECE) {
        int64_t at = 0;
        for (; at + WIDTH <= width; at += WIDTH)
            sum_piece(c, x + at, w, y + at, first, WIDTH, filters);
        if (at < width)
            sum_piece(c, x + at, w, y + at, first, width - at, filters);
    }
}

static void run_tasks(const void *context, tg_span tasks, void *scratch)
{
    (void)scratch;
    const correlation c = *(const correlation *)context;
    const int64_t *in = c.input, *out = c.output, parts = tg_divide_up(out[5], TASK_WIDTH);
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        const int64_t column = task % parts * TASK_WIDTH, line = task / parts % (out[3] * out[4]);
        const int64_t image = task / parts / (out[3] * out[4]),
                      width = tg_smaller(TASK_WIDTH, out[5] - column);
        const int64_t row = line / out[4] * c.strides[0] * in[4] + line % out[4] * c.strides[1];
        const float *x = c.x + image * in[2] * volume(in + 3) + row * in[5] + column;
        for (int64_t f = 0; f < out[2]; f += MOST_FILTERS) {
            const float *w = c.w + (image % out[1] * out[2] + f) * c.terms;
            float *y = c.y + (image * out[2] + f) * volume(out + 3) + line * out[5] + column;
            if (out[2] - f == 1)
                sum_line(&c, x, w, y, width, 1);
            else if (out[2] - f == 2)
                sum_line(&c, x, w, y, width, 2);
            else
                sum_line(&c, x, w, y, width, MOST_FILTERS);
        }
    }
}

tg_status ISA(correlate)(tg_custom_call *call)
{
    const tg_custom_argument *given = call->arguments;
    const int64_t *in = given[INPUT].tensor.shape, *out = call->expected[0].shape;
    const int64_t *kernel = given[WEIGHTS].tensor.shape + 3, terms = in[2] * volume(kernel);
    float *y = tg_expected_result(call, 0);
    int64_t *offsets =
        y ? tg_run_shared(call->context, (double)(terms + 1) * sizeof *offsets) : NULL;
    if (!offsets)
        return TG_OK;
    for (int64_t term = 0; term < terms; term++) {
        int64_t rest = term, stride = 1;
        offsets[term] = term / volume(kernel) * volume(in + 3);
        for (int axis = 3; axis--; rest /= kernel[axis], stride *= in[3 + axis])
            offsets[term] += rest % kernel[axis] * given[DILATIONS + axis].integer * stride;
    }
    const correlation c = {given[INPUT].tensor.data,
                           given[WEIGHTS].tensor.data,
                           y,
                           in,
                           out,
                           {given[STRIDES].integer, given[STRIDES + 1].integer},
                           terms,
                           offsets};
    const double multiply_adds = elements_in(out[0] * out[1], out + 3, out[2]) * (double)terms;
    tg_run_tally(call->context, NULL, 2 * multiply_adds, 0);
    tg_run_spans(call->context, run_tasks, &c,
                 out[0] * out[1] * out[3] * out[4] * tg_divide_up(out[5], TASK_WIDTH),
                 2 * multiply_adds, 0);
    return TG_OK;
}

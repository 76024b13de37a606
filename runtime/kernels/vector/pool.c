/* Pooling, with vectors along the channels. */
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/vector/bytes.h"

enum { VECTORS = 4, COST_OF_TAP = 4 };

/* The input positions that one output position covers on one axis. */
typedef struct {
    int64_t begin, end, step;
    int64_t counted; /* by a mean */
} reach;

static reach reach_of(const tg_pool *p, int axis, int64_t at)
{
    const tg_window *w = &p->window;
    int64_t size = w->input[axis];
    if (p->adaptive) {
        int64_t begin = at * size / w->output[axis];
        int64_t end = tg_divide_up((at + 1) * size, w->output[axis]);
        return (reach){begin, end, 1, end - begin};
    }
    int64_t step = w->dilation[axis], begin = at * w->stride[axis] - w->padding[axis];
    int64_t end = tg_smaller(begin + (w->kernel[axis] - 1) * step + 1, size + w->padding[axis]);
    reach r = {begin < 0 ? begin + tg_divide_up(-begin, step) * step : begin, tg_smaller(end, size),
               step, end - begin};
    if (p->kind != TG_MEAN_POOL_WITH_PADDING)
        r.counted = p->kind == TG_MEAN_POOL ? r.end - r.begin : 1;
    return r;
}

/* `vectors` vectors of one output pixel. `image` and `y` point at their first channel. */
INLINE void gather(const tg_pool *p, bool takes_max, const reach r[3], const float *image, float *y,
                   int vectors, int64_t left)
{
    const int64_t *size = p->window.input;
    vec totals[VECTORS];
    UNROLLED
    for (int v = 0; v < vectors; v++)
        totals[v] = splat(takes_max ? -INFINITY : 0);
    for (int64_t i = r[0].begin; i < r[0].end; i += r[0].step) {
        for (int64_t j = r[1].begin; j < r[1].end; j += r[1].step) {
            for (int64_t k = r[2].begin; k < r[2].end; k += r[2].step) {
                const float *x = image + ((i * size[1] + j) * size[2] + k) * p->channels;
                UNROLLED
                for (int64_t v = 0; v < vectors; v++) {
                    vec next = load_up_to(x + v * LANES, left);
                    totals[v] = takes_max ? maximum(totals[v], next) : totals[v] + next;
                }
            }
        }
    }
    float count = (float)(r[0].counted * r[1].counted * r[2].counted);
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
        store_up_to(y + v * LANES, takes_max ? totals[v] : totals[v] / count, left);
}

INLINE void pool_pixel(const tg_pool *p, bool takes_max, const reach r[3], const float *image,
                       float *y)
{
    const int64_t block = (int64_t)VECTORS * LANES;
    int64_t channel = 0;
    for (; channel + block <= p->channels; channel += block)
        gather(p, takes_max, r, image + channel, y + channel, VECTORS, LANES);
    for (; channel < p->channels; channel += LANES)
        gather(p, takes_max, r, image + channel, y + channel, 1, p->channels - channel);
}

static void pool_bytes(const tg_pool *p, const reach r[3], const uint8_t *image, uint8_t *y)
{
    const int64_t *size = p->window.input;
    for (int64_t at = 0, left = p->channels; left > 0; at += VECTOR_BYTES, left -= VECTOR_BYTES) {
        bvec largest = {0};
        for (int64_t i = r[0].begin; i < r[0].end; i += r[0].step)
            for (int64_t j = r[1].begin; j < r[1].end; j += r[1].step)
                for (int64_t k = r[2].begin; k < r[2].end; k += r[2].step)
                    largest = larger_bytes(
                        largest,
                        (bvec)load_bytes(
                            image + ((i * size[1] + j) * size[2] + k) * p->channels + at, left));
        store_all_bytes(y + at, largest, left);
    }
}

static void pool_lines(const void *context, tg_span lines, void *scratch)
{
    (void)scratch;
    const tg_pool *p = context;
    const int64_t *output = p->window.output;
    for (int64_t line = lines.begin; line < lines.end; line++) {
        int64_t plane = line / output[1];
        const int64_t image = plane / output[0] * volume(p->window.input) * p->channels;
        reach r[3] = {reach_of(p, 0, plane % output[0]), reach_of(p, 1, line % output[1])};
        for (int64_t at = 0; at < output[2]; at++) {
            const int64_t pixel = (line * output[2] + at) * p->channels;
            r[2] = reach_of(p, 2, at);
            if (p->bytes.x)
                pool_bytes(p, r, p->bytes.x + image, p->bytes.y + pixel);
            else if (p->kind == TG_MAX_POOL)
                pool_pixel(p, true, r, p->x + image, p->y + pixel);
            else
                pool_pixel(p, false, r, p->x + image, p->y + pixel);
        }
    }
}

void ISA(pool)(tg_run *run, const tg_pool *p)
{
    const tg_window *w = &p->window;
    double taps = p->adaptive ? (double)volume(w->input)
                              : (double)volume(w->output) * (double)volume(w->kernel);
    tg_run_tally(run, NULL, 0,
                 (elements_in(p->batch, w->input, p->channels) +
                  elements_in(p->batch, w->output, p->channels)) *
                     (p->bytes.x ? 1 : sizeof(float)));
    tg_run_spans(run, pool_lines, p, p->batch * w->output[0] * w->output[1],
                 taps * (double)p->batch * (double)p->channels * COST_OF_TAP, 0);
}

void ISA(pool_alone)(const tg_pool *p)
{
    pool_lines(p, (tg_span){0, p->batch * p->window.output[0] * p->window.output[1]}, NULL);
}

/* The host's ops by which a model shows the quantiser its tensors. The first argument of each says
 * whose they are. */
#include <math.h>

#include "codegen/quantise/quantiser.h"
#include "runtime/kernels/vector/lanes.h"

/* Of one call that go into the moments. Once those have settled, later calls add fewer windows. */
enum { MOST_ROWS = 512, MOST_WINDOWS = 192, SETTLED_ROWS = 2048, FEWER_WINDOWS = 64 };

static int64_t count_of(const DLTensor *x)
{
    int64_t count = 1;
    for (int axis = 0; axis < x->ndim; axis++)
        count *= x->shape[axis];
    return count;
}

/* A few pixels at a time, so that the ranges stay in registers and the pixels in the cache. */
static void widen(tg_ranges *r, const DLTensor *x)
{
    enum { PIXELS = 16 };
    const int64_t channels = r->coding.channels, pixels = count_of(x) / channels;
    for (int64_t first = 0; first < pixels; first += PIXELS) {
        for (int64_t at = 0, rest = channels; rest > 0; at += LANES, rest -= LANES) {
            vec low = load_up_to(r->lows + at, rest), high = load_up_to(r->highs + at, rest),
                active = {0};
            for (int64_t pixel = first; pixel < tg_smaller(first + PIXELS, pixels); pixel++) {
                const vec v = load_up_to((const float *)x->data + pixel * channels + at, rest);
                low = smaller(v, low), high = larger(v, high);
                active += choose(v != 0, splat(1), splat(0));
            }
            store_up_to(r->lows + at, low, rest);
            store_up_to(r->highs + at, high, rest);
            store_up_to(r->actives + at, load_up_to(r->actives + at, rest) + active, rest);
        }
    }
    r->pixels += (double)pixels;
}

/* One from each of `count` equal parts of 0..total, at places that no period of an image has. */
static int64_t picked(int64_t total, int64_t count, int64_t index)
{
    const tg_span part = tg_share(total, count, index);
    return part.begin + (int64_t)((uint32_t)index * 2654435761U >> 8) % (part.end - part.begin);
}

static tg_window window_over(const tg_sliding *sliding, const DLTensor *x)
{
    tg_window w;
    for (int axis = 0; axis < 3; axis++) {
        w.input[axis] = x->shape[1 + axis];
        w.kernel[axis] = sliding->kernel[axis]->value;
        w.stride[axis] = sliding->stride[axis]->value;
        w.dilation[axis] = sliding->dilation[axis]->value;
        w.padding[axis] = sliding->padding[axis]->value;
        const int64_t room =
            w.input[axis] + 2 * w.padding[axis] - (w.kernel[axis] - 1) * w.dilation[axis];
        w.output[axis] = tg_divide_up(tg_larger(room, 1), w.stride[axis]);
    }
    return w;
}

/* `row` is zeros. */
static void copy_window(float *row, const DLTensor *x, const tg_window *w, int64_t pixel)
{
    const int64_t channels = x->shape[4], taps = w->kernel[0] * w->kernel[1] * w->kernel[2];
    for (int64_t tap = 0; tap < taps; tap++, row += channels) {
        int64_t offset = 0, stride = channels, image = pixel, rest = tap;
        bool is_inside = true;
        for (int axis = 3; axis--; image /= w->output[axis], rest /= w->kernel[axis]) {
            const int64_t at = image % w->output[axis] * w->stride[axis] - w->padding[axis] +
                               rest % w->kernel[axis] * w->dilation[axis];
            is_inside &= at >= 0 && at < w->input[axis];
            offset += at * stride;
            stride *= w->input[axis];
        }
        if (is_inside)
            memcpy(row, (const float *)x->data + image * stride + offset, channels * sizeof *row);
    }
}

static void add_rows(tg_quantiser *q, const tg_use *use, const DLTensor *x)
{
    tg_matrix *m = use->matrix;
    if (!m->moments.depth)
        m->moments = tg_moments_new(q->arena, m->depth);
    const tg_window w = m->input ? window_over(&use->node->as.layer.sliding, x) : (tg_window){0};
    const int64_t total = m->input ? x->shape[0] * w.output[0] * w.output[1] * w.output[2]
                                   : x->shape[1],
                  count = tg_smaller(total, !m->input                        ? MOST_ROWS
                                            : m->moments.rows < SETTLED_ROWS ? MOST_WINDOWS
                                                                             : FEWER_WINDOWS),
                  stride = m->moments.depth;
    float *rows = tg_run_shared(q->run, (double)(count * stride) * sizeof *rows);
    if (!rows)
        return;
    memset(rows, 0, count * stride * sizeof *rows);
    for (int64_t i = 0; i < count; i++) {
        if (m->input)
            copy_window(rows + i * stride, x, &w, picked(total, count, i));
        else
            memcpy(rows + i * stride, (const float *)x->data + picked(total, count, i) * m->depth,
                   m->depth * sizeof *rows);
    }
    tg_add_moments(q->arena, q->run, &m->moments, rows, count, !m->input);
    m->cost += (double)total * (double)(m->depth * m->columns);
}

/* (whose, x, the residual or None) */
static tg_status observe(tg_custom_call *call)
{
    tg_quantiser *q = call->context;
    const tg_custom_argument *given = call->arguments;
    const tg_use *use = q->watched.items[given[0].integer];
    if (use->matrix->input)
        widen(tg_joint_ranges(use->matrix->input), &given[1].tensor);
    if (use->residual)
        widen(tg_joint_ranges(use->residual), &given[2].tensor);
    if (count_of(&given[1].tensor))
        add_rows(q, use, &given[1].tensor);
    return TG_OK;
}

/* (whose, its result in floats, that in integers) */
static tg_status compare(tg_custom_call *call)
{
    const tg_quantiser *q = call->context;
    const tg_custom_argument *given = call->arguments;
    const float *exact = given[1].tensor.data, *near = given[2].tensor.data;
    double differences = 0, results = 0;
    for (int64_t i = count_of(&given[1].tensor); i--;) {
        const double difference = (double)near[i] - exact[i];
        if (isfinite(difference)) {
            differences += difference * difference;
            results += (double)exact[i] * exact[i];
        }
    }
    tg_matrix *m = q->watched.items[given[0].integer]->matrix;
    m->error.differences += differences;
    m->error.results += results;
    return TG_OK;
}

void tg_quantiser_ops(tg_quantiser *q, tg_custom_op out[TG_QUANTISER_OPS])
{
    out[0] = (tg_custom_op){TG_OBSERVER, observe, q};
    out[1] = (tg_custom_op){TG_COMPARER, compare, q};
}

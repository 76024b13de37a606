/* Resizes across, and then down, as PyTorch does. The rows of all images are one stream.
 *
 * Down, a vector holds neighbouring elements of a row. Across, it holds one element of each of
 * LANES rows, which are transposed for that and back, unless there are channels enough to fill it.
 * Either way, all its lanes have the same taps. Rows that are done across wait in a ring. */
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/portable/taps.h"

enum { VECTORS = 4, COST_OF_TAP = 4 };

/* For uint8 results, a `vec` holds the bits of integers. */
INLINE vec weighted(bool is_fixed, vec x, tg_weight weight)
{
    return is_fixed ? (vec)((ivec)x * weight.fixed) : x * weight.single;
}

INLINE vec add_weighted(bool is_fixed, vec sum, vec x, tg_weight weight)
{
    return is_fixed ? (vec)((ivec)sum + (ivec)x * weight.fixed)
                    : multiply_add(x, splat(weight.single), sum);
}

INLINE vec finished(bool is_fixed, vec sum, int shift)
{
    if (!is_fixed)
        return sum;
    ivec level = ((ivec)sum + (1 << shift >> 1)) >> shift;
    return (vec)(((level & (level > 0)) | (level > 255)) & 255);
}

typedef struct {
    const tg_resizing *plan;
    int64_t from, to;         /* elements in a row */
    int64_t stride, capacity; /* of the ring; the second is a power of two */
    bool reads_in_place;      /* nothing is to be done across */
} job;

typedef struct {
    float *ring;
    vec *before, *after; /* transposed */
    const float **taps;
} workspace;

static int64_t padded(int64_t count)
{
    enum { BYTES_AT_ONCE = 4 * LANES };
    return tg_divide_up(count, BYTES_AT_ONCE) * BYTES_AT_ONCE;
}

/* `row` counts the rows that are needed, through all images. */
static const void *source_row(const job *j, int64_t row)
{
    const tg_resizing *plan = j->plan;
    const tg_resize *r = plan->resize;
    int64_t index = row / plan->row_count * r->input[0] + plan->rows[row % plan->row_count];
    return (const char *)r->x +
           index * j->from * (r->x_type == TG_FLOAT32 ? (int64_t)sizeof(float) : 1);
}

static float *ring_row(const job *j, const workspace *w, int64_t row)
{
    return w->ring + (row & (j->capacity - 1)) * j->stride;
}

static void transpose_floats(const void *const rows[LANES], int64_t count, vec *out)
{
    for (int64_t at = 0; at < count; at += LANES) {
        vec block[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++)
            block[i] = load_up_to((const float *)rows[i] + at, count - at);
        transpose(block, out + at);
    }
}

/* Four bytes travel in each lane. */
static void transpose_bytes(const void *const rows[LANES], int64_t count, bool is_fixed, vec *out)
{
    for (int64_t at = 0; at < count; at += sizeof(vec)) {
        vec block[LANES], words[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++)
            block[i] = load_bytes((const char *)rows[i] + at, count - at);
        transpose(block, words);
        for (int i = 0; i < LANES; i++) {
            UNROLLED
            for (int byte = 0; byte < 4; byte++) {
                ivec level = (ivec)words[i] >> 8 * byte & 255;
                out[at + 4 * (int64_t)i + byte] =
                    is_fixed ? (vec)level : __builtin_convertvector(level, vec);
            }
        }
    }
}

/* A row whose pixels are `size` floats each. */
INLINE void blend_pixels(const tg_resizing *plan, bool is_fixed, int64_t size, const float *x,
                         float *y)
{
    const tg_taps taps = plan->across;
    for (int64_t i = 0, count = plan->resize->output[1]; i < count; i++, y += size) {
        const tg_span window = taps.windows[i];
        const tg_weight *weights = taps.weights + i * taps.most - window.begin;
        for (int64_t at = 0; at < size; at += LANES) {
            vec sum = weighted(is_fixed, load_up_to(x + window.begin * size + at, size - at),
                               weights[window.begin]);
            for (int64_t tap = window.begin + 1; tap < window.end; tap++)
                sum = add_weighted(is_fixed, sum, load_up_to(x + tap * size + at, size - at),
                                   weights[tap]);
            store_up_to(y + at, finished(is_fixed, sum, taps.shift), size - at);
        }
    }
}

/* Puts the rows from `first` on in the ring: LANES of them, or as many as there are before `end`.
 */
INLINE void resize_across(const job *j, const workspace *w, bool is_fixed, int64_t first,
                          int64_t end)
{
    const tg_resize *r = j->plan->resize;
    const void *sources[LANES];
    float *targets[LANES];
    for (int i = 0; i < LANES; i++) {
        sources[i] = source_row(j, tg_smaller(first + i, end - 1));
        targets[i] = ring_row(j, w, first + i);
    }
    if (r->x_type == TG_FLOAT32 && r->channels >= LANES) {
        for (int i = 0; i < LANES && first + i < end; i++)
            blend_pixels(j->plan, false, r->channels, sources[i], targets[i]);
        return;
    }
    if (r->x_type == TG_FLOAT32)
        transpose_floats(sources, j->from, w->before);
    else
        transpose_bytes(sources, j->from, is_fixed, w->before);
    if (r->channels == 1)
        blend_pixels(j->plan, is_fixed, LANES, (const float *)w->before, (float *)w->after);
    else
        blend_pixels(j->plan, is_fixed, r->channels * LANES, (const float *)w->before,
                     (float *)w->after);
    for (int64_t at = 0; at < j->to; at += LANES) {
        vec block[LANES];
        transpose(w->after + at, block);
        UNROLLED
        for (int i = 0; i < LANES; i++)
            store(targets[i] + at, block[i]);
    }
}

/* `vectors` vectors of one result row, from `at` on. */
INLINE void blend_rows(const job *j, bool is_fixed, const float *const *rows,
                       const tg_weight *weights, int64_t count, void *y, int64_t at, int vectors)
{
    int64_t left = vectors > 1 ? LANES : j->to - at;
    vec sums[VECTORS];
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
        sums[v] = weighted(is_fixed, load_up_to(rows[0] + at + v * LANES, left), weights[0]);
    for (int64_t tap = 1; tap < count; tap++) {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            sums[v] = add_weighted(is_fixed, sums[v], load_up_to(rows[tap] + at + v * LANES, left),
                                   weights[tap]);
    }
    UNROLLED
    for (int64_t v = 0; v < vectors; v++) {
        if (is_fixed)
            store_bytes((uint8_t *)y + at + v * LANES,
                        (ivec)finished(true, sums[v], j->plan->down.shift), left);
        else
            store_up_to((float *)y + at + v * LANES, sums[v], left);
    }
}

/* In the stream of rows that are needed. */
static tg_span window_of(const tg_resizing *plan, int64_t row)
{
    int64_t height = plan->resize->output[0], before = row / height * plan->row_count;
    tg_span window = plan->down.windows[row % height];
    return (tg_span){before + window.begin, before + window.end};
}

INLINE void resize_rows(const job *j, bool is_fixed, tg_span span, void *scratch)
{
    const tg_resizing *plan = j->plan;
    workspace w = {scratch};
    w.before = (vec *)(w.ring + j->capacity * j->stride);
    w.after = w.before + padded(j->from);
    w.taps = j->reads_in_place ? scratch : (void *)(w.after + padded(j->to));
    int64_t done = window_of(plan, span.begin).begin, end = 0;
    for (int64_t row = span.begin; row < span.end; row++)
        end = tg_larger(end, window_of(plan, row).end);
    for (int64_t row = span.begin; row < span.end; row++) {
        tg_span window = window_of(plan, row);
        for (; done < window.end && !j->reads_in_place; done += LANES)
            resize_across(j, &w, is_fixed, done, end);
        int64_t count = window.end - window.begin, at = 0;
        for (int64_t i = 0; i < count; i++)
            w.taps[i] = j->reads_in_place ? source_row(j, window.begin + i)
                                          : ring_row(j, &w, window.begin + i);
        const tg_weight *weights =
            plan->down.weights + row % plan->resize->output[0] * plan->down.most;
        void *y = (char *)plan->resize->y + row * j->to * (is_fixed ? 1 : (int64_t)sizeof(float));
        for (; at + (int64_t)VECTORS * LANES <= j->to; at += (int64_t)VECTORS * LANES)
            blend_rows(j, is_fixed, w.taps, weights, count, y, at, VECTORS);
        for (; at < j->to; at += LANES)
            blend_rows(j, is_fixed, w.taps, weights, count, y, at, 1);
    }
}

static void resize_span(const void *context, tg_span span, void *scratch)
{
    const job *j = context;
    if (j->plan->resize->y_type == TG_UINT8)
        resize_rows(j, true, span, scratch);
    else
        resize_rows(j, false, span, scratch);
}

void ISA(resize)(tg_run *run, const tg_resize *r)
{
    tg_resizing plan;
    if (!r->count || !r->channels || !r->output[0] || !r->output[1] ||
        !tg_resizing_plan(run, r, &plan))
        return;
    job j = {&plan, r->input[1] * r->channels, r->output[1] * r->channels,
             .reads_in_place = plan.across.copies && r->x_type == TG_FLOAT32};
    j.stride = padded(j.to) + LANES; /* so that the rows fall in different sets of the cache */
    for (j.capacity = 2 * (int64_t)LANES; j.capacity < plan.down.most + LANES;)
        j.capacity *= 2;
    int64_t rows = r->count * r->output[0];
    double taps = (double)plan.row_count * (double)plan.across.most +
                  (double)r->output[0] * (double)plan.down.most;
    double cost = (double)r->count * (double)j.to * taps * COST_OF_TAP;
    double floats =
        (double)j.capacity * (double)j.stride + (double)(padded(j.from) + padded(j.to)) * LANES;
    if (r->y_type == TG_FLOAT64)
        tg_run_spans(run, tg_resize_doubles, &plan, rows, cost, 0);
    else
        tg_run_spans(run, resize_span, &j, rows, cost,
                     (j.reads_in_place ? 0 : floats * sizeof(float)) +
                         (double)plan.down.most * sizeof(float *));
}

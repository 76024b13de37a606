/* histc. An element's bin is (x - min) * bins / (max - min), rounded at each step as in PyTorch,
 * and the last bin has `max` too. */
#include "runtime/kernels/kernels.h"

/* Neighbours are often in one bin, so they count in different copies of the bins, which do not wait
 * for each other. Many bins are not worth copying. */
enum {
    COPIES = 4,
    MOST_BINS_TO_COPY = 2048,
    MOST_BINS_IN_LANES = 1 << 24,
    BLOCK = 256,
    COST_OF_ELEMENT = 16
};

typedef struct {
    double min, max;
} limits;

typedef struct {
    const DLTensor *x;
    bool is_single;
    int64_t parts, bins;
    limits range;
    limits *found;                    /* by each part */
    int64_t *counts;                  /* [part][copy][bins, and one for what is outside] */
    int64_t copy_stride, part_stride; /* the first is 0 for one copy */
} histogram;

static double element(const histogram *h, int64_t at)
{
    return h->is_single ? ((const float *)h->x->data)[at] : ((const double *)h->x->data)[at];
}

/* NaN stays. */
static limits widened(limits l, limits other)
{
    return (limits){other.min < l.min || isnan(other.min) ? other.min : l.min,
                    other.max > l.max || isnan(other.max) ? other.max : l.max};
}

static void find_limits(const void *context, int64_t part, void *scratch)
{
    (void)scratch;
    const histogram *h = context;
    tg_span span = tg_share(h->x->shape[0], h->parts, part);
    vec min = splat(INFINITY), max = splat(-INFINITY), spoilt = {0};
    for (; h->is_single && span.begin + LANES <= span.end; span.begin += LANES) {
        vec next = load((const float *)h->x->data + span.begin);
        min = smaller(next, min);
        max = larger(next, max);
        spoilt = choose(is_nan(next), next, spoilt);
    }
    limits l = {-largest_lane(-min) + sum_of_lanes(spoilt), largest_lane(max)};
    for (; span.begin < span.end; span.begin++)
        l = widened(l, (limits){element(h, span.begin), element(h, span.begin)});
    h->found[part] = l;
}

static void count_block(const histogram *h, const float *x, int64_t *counts)
{
    const float min = (float)h->range.min, max = (float)h->range.max, bins = (float)h->bins;
    const int64_t stride = h->copy_stride;
    int32_t positions[BLOCK];
    for (int i = 0; i < BLOCK; i += LANES) {
        vec next = load(x + i), bin = smaller((next - min) * bins / (max - min), splat(bins - 1));
        ivec whole =
            __builtin_convertvector(choose((next >= min) & (next <= max), bin, splat(bins)), ivec);
        memcpy(positions + i, &whole, sizeof whole);
    }
    for (int i = 0; i < BLOCK; i += COPIES) {
        UNROLLED
        for (int copy = 0; copy < COPIES; copy++)
            (counts + copy * stride)[positions[i + copy]]++;
    }
}

static void count_part(const void *context, int64_t part, void *scratch)
{
    (void)scratch;
    const histogram *h = context;
    int64_t *counts = memset(h->counts + part * h->part_stride, 0, h->part_stride * sizeof *counts);
    tg_span span = tg_share(h->x->shape[0], h->parts, part);
    for (; h->is_single && h->bins <= MOST_BINS_IN_LANES && span.begin + BLOCK <= span.end;
         span.begin += BLOCK)
        count_block(h, (const float *)h->x->data + span.begin, counts);
    double width = tg_rounded(h->is_single, h->range.max - h->range.min),
           bins = tg_rounded(h->is_single, (double)h->bins);
    for (; span.begin < span.end; span.begin++) {
        double x = element(h, span.begin),
               scaled = tg_rounded(h->is_single, tg_rounded(h->is_single, x - h->range.min) * bins);
        if (x >= h->range.min && x <= h->range.max)
            counts[(int64_t)fmin(tg_rounded(h->is_single, scaled / width),
                                 (double)(h->bins - 1))]++;
    }
}

/* Equal limits ask for those of the data, and if these are equal too, they move apart. */
static void settle_range(tg_run *run, histogram *h, double cost)
{
    if (h->range.min == h->range.max && h->x->shape[0]) {
        tg_run_job(run, (tg_job){find_limits, h, h->parts, cost});
        h->range = h->found[0];
        for (int64_t part = 1; part < h->parts; part++)
            h->range = widened(h->range, h->found[part]);
    }
    if (h->range.min == h->range.max)
        h->range = (limits){h->range.min - 1, h->range.max + 1};
}

static void add_up(const histogram *h, void *y)
{
    for (int64_t bin = 0; bin < h->bins; bin++) {
        int64_t total = 0;
        for (int64_t part = 0; part < h->parts; part++)
            for (int64_t copy = 0; copy < (h->copy_stride ? COPIES : 1); copy++)
                total += h->counts[part * h->part_stride + copy * h->copy_stride + bin];
        if (h->is_single)
            ((float *)y)[bin] = (float)total;
        else
            ((double *)y)[bin] = (double)total;
    }
}

tg_status ISA(histogram)(tg_custom_call *call)
{
    tg_run *run = call->context;
    const DLTensor *x = &call->arguments[0].tensor;
    double cost = (double)x->shape[0] * COST_OF_ELEMENT;
    histogram h = {x,
                   x->dtype.bits == 32,
                   tg_run_threads(run, cost),
                   call->expected->shape[0],
                   {call->arguments[1].real, call->arguments[2].real}};
    void *y = tg_listed_result(call, h.bins);
    if (!y)
        return TG_OUT_OF_MEMORY;
    int64_t row =
        tg_divide_up(h.bins + 1, TG_CACHE_LINE) * TG_CACHE_LINE + TG_CACHE_LINE / sizeof(int64_t);
    h.copy_stride = h.bins <= MOST_BINS_TO_COPY ? row : 0;
    h.part_stride = h.copy_stride ? COPIES * row : row;
    if (!(h.counts = tg_run_shared(
              run, (double)h.parts * ((double)h.part_stride * sizeof(int64_t) + sizeof(limits)))))
        return TG_OUT_OF_MEMORY;
    h.found = (limits *)(h.counts + h.parts * h.part_stride);
    settle_range(run, &h, cost);
    if (!isfinite(h.range.min) || !isfinite(h.range.max) || h.range.min >= h.range.max)
        return call->fail(call, TG_GUARD_FAILED,
                          "its range is %g..%g, but must be finite, and not empty", h.range.min,
                          h.range.max);
    h.range = (limits){tg_rounded(h.is_single, h.range.min), tg_rounded(h.is_single, h.range.max)};
    tg_run_job(run, (tg_job){count_part, &h, h.parts, cost});
    add_up(&h, y);
    return TG_OK;
}

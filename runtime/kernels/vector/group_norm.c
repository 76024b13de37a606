/* Group and instance norm, with their weights, whether channels come first or last. */
#include "runtime/kernels/vector/sums.h"

enum { SEGMENT = 128, COST_OF_ELEMENT = 32 };

static float scale_of(const tg_group_norm *n, spread s, int64_t channel)
{
    return (n->weight ? n->weight[channel] : 1) / sqrtf((float)s.variance + n->epsilon);
}

/* ---- Channels first: a group is read again while it is in the cache ---- */

static void normalise_groups(const void *context, tg_span groups, void *scratch)
{
    (void)scratch;
    const tg_group_norm n = *(const tg_group_norm *)context;
    for (int64_t group = groups.begin; group < groups.end; group++) {
        int64_t at = group * n.channels * n.pixels;
        const spread s = spread_of(n.x + at, n.channels * n.pixels);
        for (int64_t i = 0, channel = group % n.groups * n.channels; i < n.channels;
             i++, channel++, at += n.pixels) {
            const vec scale = splat(scale_of(&n, s, channel)),
                      bias = splat(n.bias ? n.bias[channel] : 0);
            for (int64_t j = at, left = n.pixels; left > 0; j += LANES, left -= LANES)
                store_up_to(n.y + j,
                            multiply_add(load_up_to(n.x + j, left) - (float)s.mean, scale, bias),
                            left);
        }
    }
}

/* ---- Channels last: each segment of pixels is measured, and then each group from those ---- */

typedef struct {
    const tg_group_norm *n;
    int64_t width, segments;
    float *estimates, *sums, *squares; /* [batch][segments][width] */
    float *means, *scales;             /* [batch][width] */
} measures;

/* Counted over the whole batch. */
static tg_span pixels_of(const measures *m, int64_t segment)
{
    const int64_t start = segment / m->segments * m->n->pixels,
                  first = segment % m->segments * SEGMENT;
    return (tg_span){start + first, start + tg_smaller(first + SEGMENT, m->n->pixels)};
}

static void measure_segments(const void *context, tg_span segments, void *scratch)
{
    (void)scratch;
    const measures m = *(const measures *)context;
    for (int64_t segment = segments.begin; segment < segments.end; segment++) {
        const tg_span pixels = pixels_of(&m, segment);
        for (int64_t channel = 0, left = m.width; left > 0; channel += LANES, left -= LANES) {
            const float *x = m.n->x + channel;
            vec estimate = {0}, sum = {0}, squares = {0};
            for (int64_t i = pixels.begin; i < pixels.end; i++)
                estimate += load_up_to(x + i * m.width, left);
            estimate /= (float)(pixels.end - pixels.begin);
            for (int64_t i = pixels.begin; i < pixels.end; i++) {
                const vec offset = load_up_to(x + i * m.width, left) - estimate;
                sum += offset;
                squares = multiply_add(offset, offset, squares);
            }
            store_up_to(m.estimates + segment * m.width + channel, estimate, left);
            store_up_to(m.sums + segment * m.width + channel, sum, left);
            store_up_to(m.squares + segment * m.width + channel, squares, left);
        }
    }
}

static void measure_group(const measures *m, int64_t image, int64_t first_channel)
{
    const tg_group_norm *n = m->n;
    const float centre = m->estimates[image * m->segments * m->width + first_channel];
    moments all = {0};
    for (int64_t segment = 0; segment < m->segments; segment++) {
        const int64_t first = (image * m->segments + segment) * m->width + first_channel;
        const double count = (double)tg_smaller(SEGMENT, n->pixels - segment * SEGMENT);
        for (int64_t at = first; at < first + n->channels; at++) {
            const double shift = (double)m->estimates[at] - centre;
            all.sum += m->sums[at] + count * shift;
            all.squares += m->squares[at] + shift * (2 * m->sums[at] + count * shift);
        }
    }
    const spread s = spread_from(centre, all, n->channels * n->pixels);
    for (int64_t channel = first_channel; channel < first_channel + n->channels; channel++) {
        m->means[image * m->width + channel] = (float)s.mean;
        m->scales[image * m->width + channel] = scale_of(n, s, channel);
    }
}

static void normalise_segments(const void *context, tg_span segments, void *scratch)
{
    (void)scratch;
    const measures m = *(const measures *)context;
    const tg_group_norm n = *m.n;
    for (int64_t segment = segments.begin; segment < segments.end; segment++) {
        const float *means = m.means + segment / m.segments * m.width,
                    *scales = m.scales + segment / m.segments * m.width;
        const tg_span pixels = pixels_of(&m, segment);
        for (int64_t at = pixels.begin * m.width; at < pixels.end * m.width; at += m.width) {
            for (int64_t i = 0, left = m.width; left > 0; i += LANES, left -= LANES) {
                const vec offset = load_up_to(n.x + at + i, left) - load_up_to(means + i, left);
                const vec bias = n.bias ? load_up_to(n.bias + i, left) : splat(0);
                store_up_to(n.y + at + i, multiply_add(offset, load_up_to(scales + i, left), bias),
                            left);
            }
        }
    }
}

static void normalise_pixels(tg_run *run, const tg_group_norm *n, double cost)
{
    measures m = {n, n->groups * n->channels, tg_divide_up(n->pixels, SEGMENT)};
    const int64_t channels = n->batch * m.width, parts = channels * m.segments;
    if (!(m.estimates = tg_run_shared(run, (double)(3 * parts + 2 * channels) * sizeof(float))))
        return;
    m.sums = m.estimates + parts, m.squares = m.sums + parts;
    m.means = m.squares + parts, m.scales = m.means + channels;
    tg_run_spans(run, measure_segments, &m, n->batch * m.segments, cost / 2, 0);
    for (int64_t group = 0; group < n->batch * n->groups; group++)
        measure_group(&m, group / n->groups, group % n->groups * n->channels);
    tg_run_spans(run, normalise_segments, &m, n->batch * m.segments, cost / 2, 0);
}

void ISA(group_norm)(tg_run *run, const tg_group_norm *n)
{
    const double elements =
        (double)n->batch * (double)n->groups * (double)n->channels * (double)n->pixels;
    tg_run_tally(run, NULL, 0, 2 * elements * sizeof(float));
    if (elements > 0 && n->has_channels_last)
        normalise_pixels(run, n, elements * COST_OF_ELEMENT);
    else if (elements > 0)
        tg_run_spans(run, normalise_groups, n, n->batch * n->groups, elements * COST_OF_ELEMENT, 0);
}

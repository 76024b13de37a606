/* Each step is rounded as PyTorch's CPU kernels round it, since that decides which pixel is
 * nearest, where a window ends, and the last bit of a uint8. */
#include "runtime/kernels/portable/taps.h"

#include <math.h>

typedef struct {
    const tg_resize *resize;
    int64_t from, to;
    double scale; /* how far the input moves for one step of the output */
    bool is_single;
} axis;

#define R(x) tg_rounded(a->is_single, x)

static bool is_nearest(const tg_resize *r)
{
    return r->mode == TG_NEAREST || r->mode == TG_NEAREST_EXACT;
}

/* PyTorch has a second kernel for these, which at an exact tie may pick the other neighbour. It
 * also takes it for a tensor that is laid out with many channels last, which a graph does not show.
 */
static bool is_small_nearest(const tg_resize *r)
{
    return is_nearest(r) && r->is_2d && r->output[0] + r->output[1] <= 128;
}

static axis axis_of(const tg_resize *r, int index)
{
    axis own = {r, r->input[index], r->output[index]}, *a = &own;
    a->is_single =
        r->y_type == TG_UINT8 ? is_nearest(r) : r->y_type != TG_FLOAT64 || is_small_nearest(r);
    if (r->aligns_corners)
        a->scale = a->to > 1 ? R(R((double)(a->from - 1)) / R((double)(a->to - 1))) : 0;
    else
        a->scale = R(r->factors[index] > 0 ? 1 / r->factors[index]
                                           : R((double)a->from) / R((double)a->to));
    return own;
}

/* An axis that keeps its size is copied whatever the factor, except by some kernels. */
static bool copies(const axis *a)
{
    const tg_resize *r = a->resize;
    bool heeds_factor = r->mode == TG_NEAREST_EXACT || (is_nearest(r) && !is_small_nearest(r)) ||
                        (r->mode == TG_CUBIC && !r->antialiases && r->y_type != TG_UINT8);
    return a->from == a->to && (!heeds_factor || a->scale == 1);
}

static double support_of(const axis *a)
{
    return R((double)tg_radius_of(a->resize->mode) *
             (a->resize->antialiases ? fmax(a->scale, 1) : 1));
}

static int64_t most_taps(const axis *a)
{
    if (a->resize->mode == TG_AREA)
        return tg_smaller(tg_divide_up(a->from, a->to) + 1, a->from);
    return copies(a) ? 1 : (int64_t)fmin(2 * ceil(support_of(a)) + 1, (double)a->from);
}

/* Rounds towards zero, into 0..last. */
static int64_t position_at(double x, int64_t last)
{
    return (int64_t)fmin(fmax(x, 0), (double)last);
}

/* a * b + c, which PyTorch's compiler fuses. */
static double fused(const axis *a, double x, double y, double z)
{
    return a->is_single ? fmaf((float)x, (float)y, (float)z) : fma(x, y, z);
}

/* Keys' cubic with the parameter `k`, for 0 <= x <= 2. */
static double cubic(const axis *a, double x, double k, bool is_outer)
{
    if (is_outer)
        return fused(a, fused(a, fused(a, k, x, -5 * k), x, 8 * k), x, -4 * k);
    return fused(a, R(fused(a, k + 2, x, -(k + 3)) * x), x, 1);
}

static double sinc(double x)
{
    return x == 0 ? 1 : sin(M_PI * x) / (M_PI * x);
}

static double antialiasing_filter(const axis *a, double x)
{
    if (x >= (double)tg_radius_of(a->resize->mode))
        return 0;
    if (a->resize->mode == TG_LANCZOS)
        return R(sinc(x) * sinc(x / 3));
    return a->resize->mode == TG_CUBIC ? cubic(a, x, -0.5, x >= 1) : R(1 - x);
}

static tg_span antialiased_window(const axis *a, int64_t index, tg_weight *weights)
{
    double centre = R(a->scale * ((double)index + 0.5)), support = support_of(a);
    double step = R(1 / fmax(a->scale, 1)), total = 0;
    tg_span window = {position_at(R(centre - support) + 0.5, a->from - 1),
                      position_at(R(centre + support) + 0.5, a->from)};
    int64_t count = tg_smaller(tg_larger(window.end - window.begin, 1), most_taps(a));
    for (int64_t i = 0; i < count; i++) {
        weights[i].real =
            antialiasing_filter(a, fabs(R((R((double)(window.begin + i) - centre) + 0.5) * step)));
        total = R(total + weights[i].real);
    }
    for (int64_t i = 0; i < count && total != 0; i++)
        weights[i].real = R(weights[i].real / total);
    return (tg_span){window.begin, window.begin + count};
}

/* A tap that falls outside the axis gives its weight to the pixel at the edge. */
static tg_span interpolating_window(const axis *a, int64_t index, tg_weight *weights)
{
    int64_t radius = tg_radius_of(a->resize->mode), last = a->from - 1;
    double source = a->resize->aligns_corners ? R(a->scale * R((double)index))
                                              : fused(a, a->scale, R((double)index + 0.5), -0.5);
    source = radius == 1 ? fmax(source, 0) : source;
    double before = fmin(floor(source), (double)last), past = fmin(R(source - before), 1);
    const double rest = R(1 - past);
    const double all[2][4] = {{rest, past},
                              {cubic(a, R(past + 1), -0.75, true), cubic(a, past, -0.75, false),
                               cubic(a, rest, -0.75, false), cubic(a, R(rest + 1), -0.75, true)}};
    double first = before + 1 - (double)radius;
    tg_span window = {position_at(first, last), position_at(before + (double)radius, last) + 1};
    for (int64_t i = 0; i < window.end - window.begin; i++)
        weights[i].real = 0;
    for (int64_t i = 0; i < 2 * radius; i++)
        weights[position_at(first + (double)i, last) - window.begin].real += all[radius - 1][i];
    return window;
}

static tg_span covering_window(const axis *a, int64_t index, tg_weight *weights)
{
    tg_span window = {index * a->from / a->to, tg_divide_up((index + 1) * a->from, a->to)};
    for (int64_t i = 0; i < window.end - window.begin; i++)
        weights[i].real = 1 / (double)(window.end - window.begin);
    return window;
}

static int64_t nearest_to(const axis *a, int64_t index)
{
    bool is_exact = a->resize->mode == TG_NEAREST_EXACT;
    if (!is_exact && is_small_nearest(a->resize) && a->to == 2 * a->from) /* whatever the factor */
        return index / 2;
    double source = a->scale * R((double)index + (is_exact ? 0.5 : 0));
    if (is_exact && !is_small_nearest(a->resize))
        source = fmax(fused(a, a->scale, R((double)index + 0.5), -0.5), 0) + 0.5;
    return position_at((float)source, a->from - 1);
}

static tg_span window_of(const axis *a, int64_t index, tg_weight *weights)
{
    const tg_resize *r = a->resize;
    if (r->mode == TG_AREA)
        return covering_window(a, index, weights);
    if (!copies(a) && !is_nearest(r))
        return (r->antialiases ? antialiased_window : interpolating_window)(a, index, weights);
    int64_t nearest = copies(a) ? index : nearest_to(a, index);
    weights->real = 1;
    return (tg_span){nearest, nearest + 1};
}

/* The most bits, up to 22, with which each weight fits an int16. */
static int shift_for(double largest)
{
    int shift = 0;
    while (shift < 22 && 0.5 + ldexp(largest, shift + 1) < 1 << 15)
        shift++;
    return shift;
}

static void fill(const axis *a, tg_taps *taps)
{
    double largest = 0;
    for (int64_t i = 0; i < a->to; i++) {
        tg_weight *weights = taps->weights + i * taps->most;
        taps->windows[i] = window_of(a, i, weights);
        for (int64_t j = 0; j < taps->windows[i].end - taps->windows[i].begin; j++)
            largest = fmax(largest, weights[j].real);
    }
    taps->shift = shift_for(largest);
    for (int64_t i = 0; i < a->to && a->resize->y_type != TG_FLOAT64; i++) {
        for (int64_t j = 0; j < taps->windows[i].end - taps->windows[i].begin; j++) {
            tg_weight *weight = taps->weights + i * taps->most + j;
            if (a->resize->y_type == TG_UINT8)
                weight->fixed = (int32_t)round(ldexp(weight->real, taps->shift));
            else
                weight->single = (float)weight->real;
        }
    }
}

static void close_gaps(tg_resizing *plan)
{
    int64_t next = 0; /* the first row that is not listed yet */
    for (int64_t i = 0; i < plan->resize->output[0]; i++) {
        tg_span *window = &plan->down.windows[i];
        for (next = tg_larger(next, window->begin); next < window->end; next++)
            plan->rows[plan->row_count++] = next;
        *window =
            (tg_span){window->begin + plan->row_count - next, window->end + plan->row_count - next};
    }
}

bool tg_resizing_plan(tg_run *run, const tg_resize *resize, tg_resizing *out)
{
    const axis axes[2] = {axis_of(resize, 0), axis_of(resize, 1)};
    double bytes = (double)resize->input[0] * sizeof(int64_t);
    for (int i = 0; i < 2; i++)
        bytes += (double)axes[i].to *
                 (sizeof(tg_span) + (double)most_taps(&axes[i]) * sizeof(tg_weight));
    *out = (tg_resizing){resize, .rows = tg_run_shared(run, bytes)};
    if (!out->rows)
        return false;
    void *next = out->rows + resize->input[0];
    for (int i = 0; i < 2; i++) {
        tg_taps *taps = i ? &out->across : &out->down;
        *taps = (tg_taps){copies(&axes[i]), .most = most_taps(&axes[i]), .windows = next};
        taps->weights = (tg_weight *)(taps->windows + axes[i].to);
        next = taps->weights + axes[i].to * taps->most;
        fill(&axes[i], taps);
    }
    close_gaps(out);
    return true;
}

static double blend_row(const tg_resizing *plan, const double *row, int64_t column)
{
    tg_span window = plan->across.windows[column];
    double sum = 0;
    for (int64_t i = window.begin; i < window.end; i++)
        sum += row[i * plan->resize->channels] *
               plan->across.weights[column * plan->across.most + i - window.begin].real;
    return sum;
}

void tg_resize_doubles(const void *context, tg_span span, void *scratch)
{
    (void)scratch;
    const tg_resizing *plan = context;
    const tg_resize *r = plan->resize;
    int64_t from = r->input[1] * r->channels, to = r->output[1] * r->channels;
    for (int64_t row = span.begin; row < span.end; row++) {
        const double *image = (const double *)r->x + row / r->output[0] * r->input[0] * from;
        const tg_weight *weights = plan->down.weights + row % r->output[0] * plan->down.most;
        tg_span window = plan->down.windows[row % r->output[0]];
        for (int64_t at = 0; at < to; at++) {
            double sum = 0;
            for (int64_t i = window.begin; i < window.end; i++)
                sum += blend_row(plan, image + plan->rows[i] * from + at % r->channels,
                                 at / r->channels) *
                       weights[i - window.begin].real;
            ((double *)r->y)[row * to + at] = sum;
        }
    }
}

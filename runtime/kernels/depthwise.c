/* A convolution with one filter for each channel: vectors run along the channels, and a few pixels
 * share each load of the weights. */
#include "runtime/kernels/kernels.h"

enum { PIXELS = 4, VECTORS = 2, COST_OF_TAP = 3 };

typedef struct {
    const tg_conv *conv;
    window_source source;
    int64_t pixels, taps;
} depthwise;

/* `vectors` vectors of channels from `channel` on, of which `left` remain. */
INLINE void filter(const depthwise *d, const float *const *taps, tg_span pixels, int64_t channel,
                   int vectors, int64_t left)
{
    const tg_conv *c = d->conv;
    const tg_epilogue epilogue = c->epilogue;
    const int64_t channels = c->channels;
    vec sums[PIXELS][VECTORS];
    UNROLLED
    for (int64_t v = 0; v < vectors; v++) {
        vec bias = epilogue.bias ? load_up_to(epilogue.bias + channel + v * LANES, left) : splat(0);
        UNROLLED
        for (int p = 0; p < PIXELS; p++)
            sums[p][v] = bias;
    }
    const float *w = c->w + channel;
    for (int64_t tap = 0; tap < d->taps; tap++, taps += PIXELS, w += channels) {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            vec weight = load_up_to(w + v * LANES, left);
            UNROLLED
            for (int p = 0; p < PIXELS; p++)
                sums[p][v] = multiply_add(load_up_to(taps[p] + channel + v * LANES, left), weight,
                                          sums[p][v]);
        }
    }
    UNROLLED
    for (int p = 0; p < PIXELS; p++) {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            if (pixels.begin + p < pixels.end)
                finish(&epilogue, sums[p][v], c->y,
                       (pixels.begin + p) * channels + channel + v * LANES, left);
    }
}

static void filter_groups(const void *context, tg_span groups, void *scratch)
{
    const depthwise *d = context;
    const int64_t channels = d->conv->channels, block = (int64_t)VECTORS * LANES;
    const float **taps = scratch;
    for (int64_t i = 0; i < d->taps * PIXELS; i++) /* for the pixels that the last group lacks */
        taps[i] = d->source.zeros;
    for (int64_t group = groups.begin; group < groups.end; group++) {
        tg_span pixels = {group * PIXELS, tg_smaller((group + 1) * PIXELS, d->pixels)};
        ISA(aim_taps)(&d->source, pixels.begin, pixels.end - pixels.begin, taps, PIXELS);
        int64_t channel = 0;
        for (; channel + block <= channels; channel += block)
            filter(d, taps, pixels, channel, VECTORS, LANES);
        for (; channel < channels; channel += LANES)
            filter(d, taps, pixels, channel, 1, channels - channel);
        float *y = d->conv->y + pixels.begin * channels;
        if (d->conv->epilogue.activation)
            d->conv->epilogue.activation((pixels.end - pixels.begin) * channels, y, y);
    }
}

void ISA(depthwise)(tg_run *run, const tg_conv *c)
{
    depthwise d = {.conv = c,
                   .source = {&c->window, c->x, c->channels, tg_run_zeros(run, c->channels)},
                   .pixels = c->batch * volume(c->window.output),
                   .taps = volume(c->window.kernel)};
    double cost = (double)d.pixels * (double)d.taps * (double)c->channels * COST_OF_TAP;
    if (d.source.zeros)
        tg_run_spans(run, filter_groups, &d, tg_divide_up(d.pixels, PIXELS), cost,
                     (double)d.taps * PIXELS * sizeof(float *));
}

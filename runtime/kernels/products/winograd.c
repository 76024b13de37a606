/* 3 x 3 convolutions by Winograd's F(4, 3), which takes a quarter of the multiplications.
 *
 * A tile of 4 x 4 results reads 6 x 6 pixels. Pixels and filters are each transformed to 36
 * positions; at each position the convolution is a matrix product, with a row for each tile; and a
 * third transform turns the 36 sums into the results. The filters are transformed anew in each
 * call, a few at a time and into the cache: stored so, they would be four times as much to fetch
 * from memory.
 *
 * The points are 0, +-1/sqrt(2), +-sqrt(2) and infinity, which err half as much as the usual ones.
 */
#include <stdatomic.h>

#include "runtime/kernels/products/product.h"

enum {
    SIDE = 4, /* of a tile of results */
    POINTS = SIDE + 2,
    POSITIONS = POINTS * POINTS,
    TAPS = 9,
    BLOCK_TILES = 54, /* beside which transforming the filters costs a tenth */
    SHORT_BLOCK = 24,
    MOST_TILES = 96,
    PIECE_DEPTH = LANES == 16 ? 64 : 128, /* so that its transformed filters take half of L2 */
    FEWEST_CHANNELS = 16,
};

#define NEAR 0.707106781f
#define FAR 1.41421356f

/* Rounding errors spread over a tile in proportion to its largest pixel. A tile is uneven if that
 * is this many times the larger of 1 and all that one of its results depends on. */
#define MOST_CONTRAST 128.0f

typedef struct {
    const tg_conv *c;
    const float *zeros;
    int64_t across, down; /* tiles in an image */
    int64_t sweep_panels, sweeps, pieces;
    int64_t tiles, blocks;
    /* From one position to the next: odd numbers of cache lines, so that they fall in different
     * sets. */
    int64_t pixel_floats, filter_floats, sum_floats;
    atomic_bool *declines;
} winograd;

/* ---- The transforms, along one axis ---- */

INLINE void spread_pixels(const vec d[POINTS], vec to[POINTS])
{
    vec near_even = multiply_add(splat(-2), d[2], d[4]),
        near_odd = multiply_add(splat(-2), d[1], d[3]);
    vec far_even = multiply_add(splat(-0.5f), d[2], d[4]),
        far_odd = multiply_add(splat(-0.5f), d[1], d[3]);
    to[0] = multiply_add(splat(-2.5f), d[2], d[0] + d[4]);
    to[1] = multiply_add(splat(NEAR), near_odd, near_even);
    to[2] = multiply_add(splat(-NEAR), near_odd, near_even);
    to[3] = multiply_add(splat(FAR), far_odd, far_even);
    to[4] = multiply_add(splat(-FAR), far_odd, far_even);
    to[5] = multiply_add(splat(-2.5f), d[3], d[1] + d[5]);
}

/* The filter as a polynomial, at one of the points. */
INLINE vec filter_at(int point, vec g0, vec g1, vec g2)
{
    static const float points[] = {0, NEAR, -NEAR, FAR, -FAR};
    if (point == 0 || point == POINTS - 1)
        return point ? g2 : g0;
    return multiply_add(splat(points[point]), g1,
                        multiply_add(splat(point < 3 ? 0.5f : 2), g2, g0));
}

/* The factors -2/3 and 1/6 belong to the filter's transform, but cost less here. */
INLINE void gather_sums(const vec m[POINTS], vec to[SIDE])
{
    vec near_even = (m[1] + m[2]) * (-2.0f / 3), near_odd = (m[1] - m[2]) * (-2.0f / 3 * NEAR);
    vec far_even = m[3] + m[4], far_odd = m[3] - m[4];
    to[0] = multiply_add(splat(1.0f / 6), far_even, near_even + m[0]);
    to[1] = multiply_add(splat(FAR / 6), far_odd, near_odd);
    to[2] = multiply_add(splat(1.0f / 3), far_even, near_even * 0.5f);
    to[3] = multiply_add(splat(FAR / 3), far_odd, multiply_add(splat(0.5f), near_odd, m[5]));
}

/* ---- Pixels ---- */

typedef struct {
    int64_t image, row, column; /* of its first result */
} corner;

static corner corner_of(const winograd *w, int64_t index)
{
    int64_t line = index / w->across;
    return (corner){line / w->down, line % w->down * SIDE, index % w->across * SIDE};
}

static void aim_tile(const winograd *w, corner at, const float *pixels[POSITIONS])
{
    const tg_window *window = &w->c->window;
    for (int64_t i = 0, y = at.row - window->padding[1]; i < POINTS; i++, y++) {
        int64_t line = (at.image * window->input[1] + y) * window->input[2];
        int64_t width = is_inside(y, window->input[1]) ? window->input[2] : 0;
        for (int64_t j = 0, x = at.column - window->padding[2]; j < POINTS; j++, x++)
            *pixels++ = is_inside(x, width) ? w->c->x + (line + x) * w->c->channels : w->zeros;
    }
}

static bool is_uneven(const winograd *w, corner at, const float *const pixels[POSITIONS])
{
    float sizes[POSITIONS], largest = 0;
    for (int i = 0; i < POSITIONS; i++) {
        vec size = {0};
        for (int64_t channel = 0; channel < w->c->channels; channel += LANES)
            size =
                larger(absolute(load_up_to(pixels[i] + channel, w->c->channels - channel)), size);
        sizes[i] = largest_lane(size);
        largest = sizes[i] > largest ? sizes[i] : largest;
    }
    const int64_t *output = w->c->window.output;
    for (int i = 0; i < SIDE && at.row + i < output[1]; i++) {
        for (int j = 0; j < SIDE && at.column + j < output[2]; j++) {
            bool is_even = false;
            for (int tap = 0; tap < TAPS && !is_even; tap++)
                is_even = sizes[(i + tap / 3) * POINTS + j + tap % 3] * MOST_CONTRAST >= largest;
            if (!is_even && largest > MOST_CONTRAST)
                return true;
        }
    }
    return false;
}

INLINE bool is_blank(const float *pixel, int64_t channels)
{
    for (int64_t channel = 0; channel < channels; channel += LANES)
        if (any_lane(load_up_to(pixel + channel, channels - channel) != 0))
            return false;
    return true;
}

/* Whether a result reads only zeros, as in a hole of a mask, and so has to be exact. */
static bool has_blank_window(const winograd *w, corner at, const float *const pixels[POSITIONS])
{
    const int64_t *output = w->c->window.output, channels = w->c->channels;
    for (int i = 0; i < SIDE && at.row + i < output[1]; i++) {
        for (int j = 0; j < SIDE && at.column + j < output[2]; j++) {
            const float *const *window = &pixels[i * POINTS + j];
            bool is_all_blank = is_blank(window[POINTS + 1], channels);
            for (int tap = 0; tap < TAPS && is_all_blank; tap++)
                is_all_blank = is_blank(window[tap / 3 * POINTS + tap % 3], channels);
            if (is_all_blank)
                return true;
        }
    }
    return false;
}

/* One vector of channels. Returns the largest magnitude among the pixels that it spreads. */
INLINE vec transform_pixels(const float *const pixels[POSITIONS], int64_t channel, float *to,
                            int64_t position_floats)
{
    vec half[POINTS][POINTS], d[POINTS], spread[POINTS], largest = {0};
    UNROLLED
    for (int j = 0; j < POINTS; j++) {
        vec size = {0};
        UNROLLED
        for (int i = 0; i < POINTS; i++) {
            d[i] = load(pixels[i * POINTS + j] + channel);
            size = multiply_add(d[i], d[i], size);
        }
        largest = larger(size, largest);
        spread_pixels(d, spread);
        UNROLLED
        for (int i = 0; i < POINTS; i++)
            half[i][j] = spread[i];
    }
    UNROLLED
    for (int i = 0; i < POINTS; i++) {
        spread_pixels(half[i], spread);
        UNROLLED
        for (int j = 0; j < POINTS; j++, to += position_floats) {
            OPAQUE(to);
            store(to, spread[j]);
        }
    }
    return largest;
}

static int64_t padded_channels(const tg_conv *c)
{
    return tg_divide_up(c->channels, TG_PANEL) * TG_PANEL;
}

/* The last channels of a tile, if they do not fill a vector. */
typedef struct {
    vec values[POSITIONS];
    const float *pixels[POSITIONS];
} padded_pixels;

static void pad_pixels(padded_pixels *to, const float *const pixels[POSITIONS], int64_t channel,
                       int64_t left)
{
    for (int i = 0; i < POSITIONS; i++) {
        to->values[i] = load_up_to(pixels[i] + channel, left);
        to->pixels[i] = (const float *)&to->values[i];
    }
}

static void transform_tiles(const winograd *w, tg_span tiles, float *to)
{
    const int64_t channels = w->c->channels, position_floats = w->pixel_floats;
    for (int64_t i = tiles.begin; i < tiles.end; i++, to += padded_channels(w->c)) {
        const float *pixels[POSITIONS];
        corner at = corner_of(w, i);
        aim_tile(w, at, pixels);

        vec squares = {0};
        for (int64_t channel = 0; channel < channels; channel += LANES) {
            padded_pixels last;
            const bool is_whole = channel + LANES <= channels;
            if (!is_whole)
                pad_pixels(&last, pixels, channel, channels - channel);
            squares =
                larger(transform_pixels(is_whole ? pixels : last.pixels, is_whole ? channel : 0,
                                        to + channel, position_floats),
                       squares);
        }
        if ((largest_lane(squares) > MOST_CONTRAST * MOST_CONTRAST && is_uneven(w, at, pixels)) ||
            has_blank_window(w, at, pixels))
            atomic_store(w->declines, true);
    }
}

/* ---- Filters ---- */

/* For `floats` of one panel. */
static void transform_filters(const float *g, int64_t tap_floats, int64_t floats, float *filters,
                              int64_t position_floats)
{
    for (int64_t at = 0; at < floats; at += LANES) {
        vec taps[TAPS], line[3];
        const float *from = g + at;
        float *to = filters + at;
        UNROLLED
        for (int i = 0; i < TAPS; i++, from += tap_floats) {
            OPAQUE(from);
            taps[i] = load(from);
        }
        UNROLLED
        for (int row = 0; row < POINTS; row++) {
            UNROLLED
            for (int j = 0; j < 3; j++)
                line[j] = filter_at(row, taps[j], taps[3 + j], taps[6 + j]);
            UNROLLED
            for (int j = 0; j < POINTS; j++, to += position_floats) {
                OPAQUE(to);
                store(to, filter_at(j, line[0], line[1], line[2]));
            }
        }
    }
}

/* ---- Sums ---- */

/* A task: a block of tiles by one sweep of panels. */
typedef struct {
    tg_span tiles;
    int64_t panel, panels;
    float *sums;    /* [position][tile][column] */
    float *filters; /* [position][panel][channel of a piece][TG_PANEL] */
    const float *rows[MOST_TILES];
} block;

/* Adds one piece of the channels to the sums. Each position fetches its share of `next`. */
static void multiply_piece(const winograd *w, const block *b, tg_span channels, const float *next)
{
    const int64_t depth = channels.end - channels.begin, tap_floats = w->c->channels * TG_PANEL;
    const int64_t shares = b->panels > 2 ? 1 : POSITIONS / TAPS / b->panels; /* of a tap's piece */
    const float *g = w->c->w + b->panel * TAPS * tap_floats + channels.begin * TG_PANEL;
    tile t = {.taps = 1,
              .depth = depth,
              .panel_stride = depth * TG_PANEL,
              .resumes = channels.begin > 0,
              .y_stride = b->panels * TG_PANEL,
              .columns = b->panels * TG_PANEL};
    for (int64_t panel = 0; panel < b->panels; panel++)
        transform_filters(g + panel * TAPS * tap_floats, tap_floats, t.panel_stride,
                          b->filters + panel * t.panel_stride, w->filter_floats);
    for (int64_t position = 0, bytes = depth * TG_CACHE_LINE / shares; position < POSITIONS;
         position++) {
        t.x = b->rows;
        t.first = position * w->pixel_floats + channels.begin;
        t.w = b->filters + position * w->filter_floats;
        t.y = b->sums + position * w->sum_floats;
        t.ahead = (const char *)(next + position / shares * tap_floats) + position % shares * bytes;
        ISA(descend)(&t, b->tiles.end - b->tiles.begin, b->panels, bytes);
    }
}

/* One vector of columns of one tile, whose results start at `at`. Returns NaN if one is not finite.
 */
INLINE vec transform_sums(const tg_conv *c, const float *sums, int64_t position_floats, int64_t at,
                          int64_t column, int64_t rows, int64_t columns, int64_t left)
{
    vec half[SIDE][POINTS], m[POINTS], y[SIDE], partial[SIDE][SIDE], total = {0};
    const int64_t line = c->window.output[2] * c->filters;
    const vec bias = c->epilogue.bias ? load_up_to(c->epilogue.bias + column, left) : splat(0);
    UNROLLED
    for (int i = 0; i < POINTS; i++) {
        UNROLLED
        for (int j = 0; j < POINTS; j++, sums += position_floats) {
            OPAQUE(sums);
            m[j] = load(sums);
        }
        gather_sums(m, y);
        UNROLLED
        for (int j = 0; j < SIDE; j++)
            half[j][i] = y[j];
    }
    UNROLLED
    for (int j = 0; j < SIDE; j++) {
        gather_sums(half[j], y);
        total += (y[0] + y[1]) + (y[2] + y[3]);
        UNROLLED
        for (int i = 0; i < SIDE; i++) {
            if (left < LANES)
                partial[i][j] = y[i];
            else if (i < rows && j < columns)
                finish(&c->epilogue, y[i] + bias, c->y, at + i * line + j * c->filters, LANES);
        }
    }
    for (int64_t i = 0; left < LANES && i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            finish(&c->epilogue, partial[i][j] + bias, c->y, at + i * line + j * c->filters, left);
    return total * 0;
}

static void conclude(const winograd *w, const block *b)
{
    const tg_conv c = *w->c; /* a store to y cannot change this copy */
    const int64_t *output = c.window.output, position_floats = w->sum_floats;
    const tg_span filters = {b->panel * TG_PANEL,
                             tg_smaller((b->panel + b->panels) * TG_PANEL, c.filters)};
    vec check = {0};
    for (int64_t i = b->tiles.begin; i < b->tiles.end; i++) {
        corner at = corner_of(w, i);
        int64_t pixel = (at.image * output[1] + at.row) * output[2] + at.column;
        int64_t rows = tg_smaller(output[1] - at.row, SIDE),
                columns = tg_smaller(output[2] - at.column, SIDE);
        const float *sums = b->sums + (i - b->tiles.begin) * b->panels * TG_PANEL;
        for (int64_t filter = filters.begin; filter < filters.end; filter += LANES, sums += LANES)
            check += transform_sums(&c, sums, position_floats, pixel * c.filters + filter, filter,
                                    rows, columns, filters.end - filter);
        for (; rows--; pixel += output[2])
            activate(c.epilogue.activation, c.y, c.filters, (tg_span){pixel, pixel + columns},
                     filters);
    }
    if (isnan(sum_of_lanes(check)))
        atomic_store(w->declines, true);
}

/* A thread's scratch: the pixels of the block that it worked on last, then filters, then sums.
 * Threads that share a block each transform it, which costs less than passing it from cache to
 * cache. */
typedef struct {
    int64_t block_plus_one;
    _Alignas(TG_CACHE_LINE) float pixels[]; /* [position][tile][channel] */
} block_scratch;

static void run_block(const void *context, int64_t task, void *scratch)
{
    const winograd *w = context;
    const int64_t channels = w->c->channels, panel_floats = TAPS * channels * TG_PANEL;
    block_scratch *s = scratch;
    block b = {.tiles = tg_share(w->tiles, w->blocks, task / w->sweeps),
               .panel = task % w->sweeps * w->sweep_panels,
               .filters = s->pixels + POSITIONS * w->pixel_floats};
    b.panels = tg_smaller(w->sweep_panels, tg_divide_up(w->c->filters, TG_PANEL) - b.panel);
    b.sums = b.filters + POSITIONS * w->filter_floats;
    if (s->block_plus_one != task / w->sweeps + 1)
        transform_tiles(w, b.tiles, s->pixels);
    s->block_plus_one = task / w->sweeps + 1;
    if (atomic_load(w->declines))
        return;
    for (int64_t i = 0; i < b.tiles.end - b.tiles.begin; i++)
        b.rows[i] = s->pixels + i * padded_channels(w->c);
    const float *g = w->c->w + b.panel * panel_floats;
    for (int64_t i = 0; i < w->pieces; i++) {
        tg_span piece = tg_share(channels, w->pieces, i);
        multiply_piece(w, &b, piece,
                       g + (piece.end < channels ? piece.end * TG_PANEL : b.panels * panel_floats));
    }
    conclude(w, &b);
}

/* ---- The whole ---- */

static bool applies(const tg_conv *c)
{
    const tg_window *w = &c->window;
    for (int axis = 1; axis < 3; axis++)
        if (w->kernel[axis] != 3 || w->stride[axis] != 1 || w->dilation[axis] != 1)
            return false;
    return c->format == TG_FP32 && c->groups == 1 && w->kernel[0] == 1 && w->input[0] == 1 &&
           w->output[0] == 1 && w->padding[0] == 0 && c->channels && c->filters;
}

/* Costs are in multiply-adds for each channel and filter, as timed with AVX2. */
bool ISA(suits_winograd)(const tg_conv *c)
{
    enum { COST_OF_FILTER = 20 * LANES, COST_OF_PIXELS = 400, COST_OF_SUMS = 400 };
    const int64_t *output = c->window.output;
    int64_t tiles = c->batch * tg_divide_up(output[1], SIDE) * tg_divide_up(output[2], SIDE);
    if (!applies(c) || !tiles)
        return false;
    if (c->method.algorithm != TG_ANY_ALGORITHM)
        return c->method.algorithm == TG_WINOGRAD;
    double each =
        POSITIONS + COST_OF_PIXELS / (double)c->filters + COST_OF_SUMS / (double)c->channels;
    return c->channels >= FEWEST_CHANNELS &&
           COST_OF_FILTER + (double)tiles * each <
               (double)(c->batch * volume(c->window.output)) * TAPS;
}

bool ISA(winograd)(tg_run *run, const tg_conv *c)
{
    atomic_bool declines = false;
    winograd w = {c, tg_run_zeros(run, c->channels), tg_divide_up(c->window.output[2], SIDE),
                  tg_divide_up(c->window.output[1], SIDE), .declines = &declines};
    w.tiles = c->batch * w.across * w.down;
    w.sweep_panels = panels_for(w.tiles);
    w.sweeps = tg_divide_up(c->filters, w.sweep_panels * TG_PANEL);
    w.pieces = tg_divide_up(c->channels, c->method.depth > 0 ? c->method.depth : PIECE_DEPTH);
    const double cost = multiply_adds_of(c) / 4;
    const int64_t threads = tg_run_threads(run, cost);
    w.blocks = tg_divide_up(
        w.tiles, tg_smaller(c->method.rows > 0 ? c->method.rows : BLOCK_TILES, MOST_TILES));
    /* Threads get whole blocks, unless those would be short and they can share out the columns. */
    if (w.tiles >= SHORT_BLOCK * threads || w.blocks * w.sweeps < threads)
        w.blocks = tg_smaller(tg_divide_up(w.blocks, threads) * threads, w.tiles);
    const int64_t tiles = tg_divide_up(w.tiles, w.blocks), columns = w.sweep_panels * TG_PANEL;
    w.pixel_floats = tiles * padded_channels(c) | TG_PANEL;
    w.filter_floats = tg_divide_up(c->channels, w.pieces) * columns | TG_PANEL;
    w.sum_floats = tiles * columns | TG_PANEL;
    double floats = (double)(w.pixel_floats + w.filter_floats + w.sum_floats) * POSITIONS;
    if (w.zeros)
        tg_run_job(run, (tg_job){run_block, &w, w.blocks * w.sweeps, cost,
                                 sizeof(block_scratch) + floats * sizeof(float)});
    return !declines;
}

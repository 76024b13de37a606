/* Reads images between their pixels, as grid_sample does. Each lane has a point of its own. */
#include "runtime/kernels/isa.h"

enum { IMAGES, GRID, MODE, OUTSIDE, ALIGNS_CORNERS };
enum {
    MOST_CORNERS = 16,
    BLOCK_VECTORS = 64 / LANES,
    BLOCK = BLOCK_VECTORS * LANES,
    COST_OF_CORNER = 16
};

typedef struct {
    const real *x, *grid;
    const int64_t *sizes;
    int64_t axes, channels, pixels, points;
    tg_sampling mode;
    tg_outside outside;
    bool aligns_corners;
    real *y;
} sampling;

/* A pixel for each point. One that is outside has an offset that is not. */
typedef struct {
    ivec offset, is_inside;
    vec weight;
} corner;

INLINE int taps_of(tg_sampling mode)
{
    return mode == TG_SAMPLE_NEAREST ? 1 : mode == TG_SAMPLE_LINEAR ? 2 : 4;
}

/* The mirrors are at the outer pixels' centres, or at their edges. NaN becomes 0. */
INLINE vec brought_inside(const sampling *s, vec at, real size)
{
    if (s->outside == TG_MIRROR_OUTSIDE) {
        const real low = s->aligns_corners ? 0 : -0.5f,
                   period = 2 * (size - (real)s->aligns_corners);
        const vec distance = absolute(at - low),
                  rest = distance - whole_below(distance / period) * period;
        at = smaller(rest, period - rest) + low;
    }
    return s->outside == TG_ZEROS_OUTSIDE ? at : smaller(larger(at, splat(0)), splat(size - 1));
}

/* The cubic is Keys's, with a = -0.75. */
INLINE vec weight_of(tg_sampling mode, int tap, vec fraction)
{
    if (mode != TG_SAMPLE_CUBIC)
        return mode == TG_SAMPLE_NEAREST ? splat(1) : tap ? fraction : 1 - fraction;
    const vec d = absolute(fraction - (real)(tap - 1));
    return tap % 3 ? (1.25f * d - 2.25f) * d * d + 1 : ((3.75f - 0.75f * d) * d - 6) * d + 3;
}

/* Makes a copy of the `count` corners for each pixel around `coordinate`, which is from -1 to 1. */
INLINE void add_axis(const sampling *s, tg_sampling mode, corner *corners, int count,
                     vec coordinate, int64_t length, int64_t stride)
{
    const real size = (real)length;
    const lane_integer last = (lane_integer)(length - 1);
    vec at =
        (coordinate + 1) * ((size - (real)s->aligns_corners) / 2) - (s->aligns_corners ? 0 : 0.5f);
    at = mode == TG_SAMPLE_CUBIC ? at : brought_inside(s, at, size);
    const vec first = mode == TG_SAMPLE_NEAREST ? nearest_whole(at) : whole_below(at);
    UNROLLED
    for (int tap = taps_of(mode) - 1; tap >= 0; tap--) {
        const vec own = mode == TG_SAMPLE_CUBIC ? brought_inside(s, first + (real)(tap - 1), size)
                                                : first + (real)tap;
        const ivec pixel = __builtin_convertvector(
            choose(absolute(own) < BY_TYPE(0x1p31f, 0x1p62), own, splat(-1)), ivec);
        const ivec is_inside = (pixel >= 0) & (pixel <= last);
        const ivec offset = (pixel & is_inside) * (lane_integer)stride;
        const vec weight = weight_of(mode, tap, at - first);
        UNROLLED
        for (int i = 0; i < count; i++) {
            corner *to = &corners[tap * count + i];
            to->offset = corners[i].offset + offset;
            to->weight = corners[i].weight * weight;
            to->is_inside = corners[i].is_inside & is_inside;
        }
    }
}

INLINE vec read_at(const real *from, const ivec *offsets)
{
    real lanes[LANES];
    UNROLLED
    for (int i = 0; i < LANES; i++)
        lanes[i] = from[(*offsets)[i]];
    return load(lanes);
}

/* For the points from `first` on. */
INLINE void find_corners(const sampling *s, tg_sampling mode, int axes, corner *corners,
                         int64_t first, int64_t left)
{
    const real *grid = s->grid + first * axes;
    *corners = (corner){.is_inside = ~(ivec){0}, .weight = splat(1)};
    int64_t stride = 1;
    int count = 1;
    UNROLLED
    for (int axis = 0; axis < axes; axis++, count *= taps_of(mode)) {
        real coordinates[LANES] = {0};
        if (left >= LANES) {
            UNROLLED
            for (int i = 0; i < LANES; i++)
                coordinates[i] = grid[i * axes + axis];
        } else {
            for (int i = 0; i < left; i++)
                coordinates[i] = grid[i * axes + axis];
        }
        const int64_t length = s->sizes[axes - 1 - axis]; /* the grid has the last axis first */
        add_axis(s, mode, corners, count, load(coordinates), length, stride);
        stride *= length;
    }
}

INLINE void sample_block(const sampling *s, tg_sampling mode, int axes, int64_t image,
                         int64_t first)
{
    const int64_t points = tg_smaller(BLOCK, s->points - first);
    const int count = taps_of(mode) * taps_of(mode) * (axes == 3 ? taps_of(mode) : 1);
    corner corners[BLOCK_VECTORS][MOST_CORNERS];
    for (int64_t i = 0; i < points; i += LANES)
        find_corners(s, mode, axes, corners[i / LANES], image * s->points + first + i, points - i);
    for (int64_t plane = image * s->channels; plane < (image + 1) * s->channels; plane++) {
        const real *x = s->x + plane * s->pixels;
        for (int64_t i = 0; i < points; i += LANES) {
            vec sum = {0};
            for (const corner *c = corners[i / LANES]; c < corners[i / LANES] + count; c++)
                sum = multiply_add((vec)((ivec)read_at(x, &c->offset) & c->is_inside), c->weight,
                                   sum);
            store_up_to(s->y + plane * s->points + first + i, sum, points - i);
        }
    }
}

static void sample_blocks(const void *context, tg_span span, void *scratch)
{
    (void)scratch;
    const sampling s = *(const sampling *)context;
    const int64_t blocks = tg_divide_up(s.points, BLOCK);
    for (int64_t i = span.begin; i < span.end; i++) {
        const int64_t image = i / blocks, first = i % blocks * BLOCK;
        if (s.mode == TG_SAMPLE_CUBIC)
            sample_block(&s, TG_SAMPLE_CUBIC, 2, image, first);
        else if (s.mode == TG_SAMPLE_NEAREST && s.axes == 2)
            sample_block(&s, TG_SAMPLE_NEAREST, 2, image, first);
        else if (s.mode == TG_SAMPLE_NEAREST)
            sample_block(&s, TG_SAMPLE_NEAREST, 3, image, first);
        else if (s.axes == 2)
            sample_block(&s, TG_SAMPLE_LINEAR, 2, image, first);
        else
            sample_block(&s, TG_SAMPLE_LINEAR, 3, image, first);
    }
}

tg_status REAL(sample)(tg_custom_call *call)
{
    const tg_custom_argument *given = call->arguments;
    const DLTensor *x = &given[IMAGES].tensor;
    sampling s = {.x = x->data,
                  .grid = given[GRID].tensor.data,
                  .sizes = x->shape + 2,
                  .axes = x->ndim - 2,
                  .channels = x->shape[1],
                  .pixels = 1,
                  .points = given[GRID].tensor.shape[1],
                  .mode = (tg_sampling)given[MODE].integer,
                  .outside = (tg_outside)given[OUTSIDE].integer,
                  .aligns_corners = given[ALIGNS_CORNERS].integer,
                  .y = tg_expected_result(call, 0)};
    double reads = (double)(x->shape[0] * s.channels * s.points);
    for (int axis = 0; axis < s.axes; axis++, reads *= taps_of(s.mode))
        s.pixels *= s.sizes[axis];
    if (s.pixels > MAGNITUDE_BITS)
        return call->fail(call, TG_OUT_OF_MEMORY, "a channel has %ld pixels, and the limit is %ld",
                          s.pixels, (int64_t)MAGNITUDE_BITS);
    tg_run_tally(call->context, NULL, 2 * reads, reads * sizeof(real));
    if (s.y && reads > 0)
        tg_run_spans(call->context, sample_blocks, &s, x->shape[0] * tg_divide_up(s.points, BLOCK),
                     reads * COST_OF_CORNER, 0);
    return TG_OK;
}

/* Reads images between their pixels. Each lane has a point of its own. */
#include "runtime/kernels/isa.h"

enum { MOST_AXES = 3, BLOCK_VECTORS = 16, BLOCK = BLOCK_VECTORS * LANES, COST_OF_CORNER = 16 };

typedef int64_t offsets __attribute__((vector_size(LANES * sizeof(int64_t))));

typedef struct {
    const real *x, *positions[MOST_AXES];
    const int64_t *sizes;
    int64_t axes, channels, pixels, points;
    real *y;
} sampling;

/* A pixel for each point. One that is outside has an offset that is not. */
typedef struct {
    offsets offset;
    vec weight;
    ivec is_inside;
} corner;

/* Makes twice as many of the `count` corners, with the pixels on both sides of `at`. */
INLINE void add_axis(corner *corners, int count, vec at, int64_t size, int64_t stride)
{
    const lane_integer last = (lane_integer)tg_smaller(size - 1, MAGNITUDE_BITS);
    const vec first = whole_below(at), fraction = at - first;
    const ivec before = __builtin_convertvector(
        choose(absolute(first) < BY_TYPE(0x1p31f, 0x1p62), first, splat(-2)), ivec);
    UNROLLED
    for (int side = 1; side >= 0; side--) {
        const ivec pixel = before + side, is_inside = (pixel >= 0) & (pixel <= last);
        const offsets offset = __builtin_convertvector(pixel & is_inside, offsets) * stride;
        UNROLLED
        for (int i = 0; i < count; i++) {
            corner *to = &corners[side * count + i];
            to->offset = corners[i].offset + offset;
            to->weight = corners[i].weight * (side ? fraction : 1 - fraction);
            to->is_inside = corners[i].is_inside & is_inside;
        }
    }
}

INLINE void sample_block(const sampling *s, int axes, int64_t image, int64_t first)
{
    const int64_t count = tg_smaller(BLOCK, s->points - first);
    corner corners[BLOCK_VECTORS][1 << MOST_AXES];
    for (int64_t i = 0; i < count; i += LANES) {
        corner *own = corners[i / LANES];
        own->offset = (offsets){0}, own->weight = splat(1), own->is_inside = ~(ivec){0};
        int64_t stride = 1;
        UNROLLED
        for (int axis = axes - 1; axis >= 0; stride *= s->sizes[axis--])
            add_axis(own, 1 << (axes - 1 - axis),
                     load_up_to(s->positions[axis] + image * s->points + first + i, count - i),
                     s->sizes[axis], stride);
    }
    for (int64_t plane = image * s->channels; plane < (image + 1) * s->channels; plane++) {
        const real *x = s->x + plane * s->pixels;
        for (int64_t i = 0; i < count; i += LANES) {
            vec sum = {0};
            for (const corner *c = corners[i / LANES]; c < corners[i / LANES] + (1 << axes); c++) {
                const vec pixels = gathered(x, (const int64_t *)&c->offset);
                sum = multiply_add((vec)((ivec)pixels & c->is_inside), c->weight, sum);
            }
            store_up_to(s->y + plane * s->points + first + i, sum, count - i);
        }
    }
}

static void sample_blocks(const void *context, tg_span span, void *scratch)
{
    (void)scratch;
    const sampling *s = context;
    const int64_t blocks = tg_divide_up(s->points, BLOCK);
    for (int64_t i = span.begin; i < span.end; i++) {
        if (s->axes == 2)
            sample_block(s, 2, i / blocks, i % blocks * BLOCK);
        else
            sample_block(s, 3, i / blocks, i % blocks * BLOCK);
    }
}

tg_status REAL(sample)(tg_custom_call *call)
{
    const DLTensor *x = &call->arguments[0].tensor;
    sampling s = {.x = x->data,
                  .sizes = x->shape + 2,
                  .axes = x->ndim - 2,
                  .channels = x->shape[1],
                  .pixels = 1,
                  .points = call->expected[0].shape[2],
                  .y = tg_expected_result(call, 0)};
    for (int axis = 0; axis < s.axes; s.pixels *= s.sizes[axis++])
        s.positions[axis] = call->arguments[1 + axis].tensor.data;
    const double reads = (double)(x->shape[0] * s.channels * s.points) * (1 << s.axes);
    tg_run_tally(call->context, NULL, 2 * reads, reads * sizeof(real));
    if (s.y && reads > 0)
        tg_run_spans(call->context, sample_blocks, &s, x->shape[0] * tg_divide_up(s.points, BLOCK),
                     reads * COST_OF_CORNER, 0);
    return TG_OK;
}

/* Puts matmuls and convolutions in the form of a product, and hands that to an algorithm. */
#include "runtime/kernels/products/product.h"

static bool is_empty(const product *p)
{
    return !p->count || !p->rows || !p->columns;
}

static void run_product(tg_run *run, const product *p)
{
    if (!is_empty(p))
        ISA(formats)[p->format].multiply(run, p);
}

static const char *algorithm_for(tg_weight_format format)
{
    return tg_formats[format].arithmetic == TG_IN_FLOATS ? NULL : tg_formats[format].name;
}

void ISA(matmul)(tg_run *run, const tg_matmul *m)
{
    double count = (double)m->count, rows = (double)m->rows,
           weights = (double)(m->depth * m->columns);
    tg_run_tally(run, algorithm_for(m->format), 2 * count * rows * weights,
                 count * (weights * tg_bytes_per_weight(m->format) +
                          rows * (double)(m->depth + m->columns) * sizeof(float)));
    run_product(run, &(product){.count = m->count,
                                .rows = m->rows,
                                .taps = 1,
                                .depth = m->depth,
                                .columns = m->columns,
                                .source = {.x = m->x, .channels = m->strides[1]},
                                .w = m->w,
                                .y = m->y,
                                .y_stride = m->columns,
                                .x_step = m->strides[0],
                                .y_step = m->rows * m->columns,
                                .epilogue = m->epilogue,
                                .format = m->format,
                                .method = m->method,
                                .bytes = m->bytes});
}

/* Whether the taps of a line are neighbours in memory at every output pixel. */
static bool lines_are_contiguous(const tg_conv *c)
{
    const tg_window *w = &c->window;
    return c->groups == 1 && w->dilation[2] == 1 && w->padding[2] == 0 &&
           (w->output[2] - 1) * w->stride[2] + w->kernel[2] <= w->input[2];
}

static bool reads_each_pixel_in_turn(const tg_window *w)
{
    for (int axis = 0; axis < 3; axis++)
        if (w->kernel[axis] != 1 || w->stride[axis] != 1 || w->padding[axis] != 0 ||
            w->input[axis] != w->output[axis])
            return false;
    return true;
}

/* The result refers to `room`, and lacks its zeros. */
static product conv_as_product(const tg_conv *c, tg_window *room)
{
    int64_t channels = c->channels / c->groups, filters = c->filters / c->groups, depth = channels;
    *room = c->window;
    if (lines_are_contiguous(c)) { /* then a line is one tap, which matters with few channels */
        depth *= room->kernel[2];
        room->kernel[2] = 1;
    }
    return (product){
        .count = c->groups,
        .rows = c->batch * volume(room->output),
        .taps = volume(room->kernel),
        .depth = depth,
        .columns = filters,
        .source = {reads_each_pixel_in_turn(&c->window) ? NULL : room, c->x, c->channels},
        .w = c->w,
        .y = c->y,
        .y_stride = c->filters,
        .x_step = channels,
        .y_step = filters,
        .bias_step = filters,
        .epilogue = c->epilogue,
        .format = c->format,
        .method = c->method.algorithm == TG_WINOGRAD ? (tg_method){0} : c->method,
        .bytes = c->bytes};
}

void ISA(conv)(tg_run *run, const tg_conv *c)
{
    bool is_done = ISA(suits_winograd)(c) && ISA(winograd)(run, c);
    tally_layer(run, is_done ? "winograd" : algorithm_for(c->format), c);
    tg_window window;
    product p = conv_as_product(c, &window);
    if (!is_done && (p.source.zeros = tg_run_zeros(run, p.depth)))
        run_product(run, &p);
}

void ISA(conv_alone)(const tg_conv *c, const float *zeros)
{
    tg_window window;
    product p = conv_as_product(c, &window);
    p.source.zeros = zeros;
    if (!is_empty(&p))
        ISA(multiply_alone)(&p);
}

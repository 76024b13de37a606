/* What the float32 kernels of one instruction set share. */
#ifndef TG_KERNELS_KERNELS_H
#define TG_KERNELS_KERNELS_H

#include "runtime/kernels/isa.h"
#include "runtime/kernels/vector/vector.h"

const int64_t *ISA(find_outside)(const int64_t *values, int64_t count, int64_t min, int64_t max);
double ISA(saturate)(tg_run *run, tg_weight_format format);
tg_widening ISA(from_float16), ISA(from_bfloat16);
tg_narrowing ISA(to_float16), ISA(to_bfloat16);

/* Packs one matrix as TG_FP32. Strides are those of depth and column. */
void ISA(pack_matrix)(float *packed, const float *x, int64_t depth, int64_t columns,
                      const int64_t strides[2]);

/* Layers, on the calling thread. A convolution is in float32, has at most MOST_TAPS_ALONE taps, and
 * comes with as many zeros as a line of its window reads. */
enum { MOST_TAPS_ALONE = 64 };
void ISA(conv_alone)(const tg_conv *conv, const float *zeros);
void ISA(depthwise_alone)(const tg_conv *conv);
void ISA(pool_alone)(const tg_pool *pool);

/* Sets y to exp(x - shift), and returns its sum. No x may exceed `shift`. */
double ISA(exponentiate)(float *y, const float *x, int64_t count, float shift);

INLINE int64_t volume(const int64_t sizes[3])
{
    return sizes[0] * sizes[1] * sizes[2];
}

INLINE bool is_inside(int64_t position, int64_t size)
{
    return (uint64_t)position < (uint64_t)size;
}

/* In double precision, which cannot overflow. */
INLINE double elements_in(int64_t count, const int64_t sizes[3], int64_t channels)
{
    return (double)count * (double)sizes[0] * (double)sizes[1] * (double)sizes[2] *
           (double)channels;
}

INLINE double multiply_adds_of(const tg_conv *c)
{
    return elements_in(c->batch, c->window.output, c->filters) *
           elements_in(1, c->window.kernel, c->channels / c->groups);
}

INLINE double weight_bytes_of(const tg_conv *c)
{
    return elements_in(c->filters, c->window.kernel, c->channels / c->groups) *
           tg_bytes_per_weight(c->format);
}

INLINE double input_bytes_of(const tg_conv *c)
{
    return elements_in(c->batch, c->window.input, c->channels) * (c->bytes.x ? 1 : sizeof(float));
}

INLINE double result_bytes_of(const tg_conv *c)
{
    return elements_in(c->batch, c->window.output, c->filters) * (c->bytes.y ? 1 : sizeof(float));
}

INLINE void tally_layer(tg_run *run, const char *algorithm, const tg_conv *c)
{
    tg_run_tally(run, algorithm, 2 * multiply_adds_of(c),
                 weight_bytes_of(c) + input_bytes_of(c) + result_bytes_of(c));
}

/* All of an epilogue that comes between the bias and the activation. `at` counts from the start of
 * the result, and `left` is what remains of the row. */
INLINE vec before_activation(const tg_epilogue *epilogue, vec sum, int64_t at, int64_t left)
{
    if (epilogue->residual)
        sum += load_up_to(epilogue->residual + at, left);
    return epilogue->clamps ? clamped(sum, epilogue->min, epilogue->max) : sum;
}

INLINE void finish(const tg_epilogue *epilogue, vec sum, float *y, int64_t at, int64_t left)
{
    store_up_to(y + at, before_activation(epilogue, sum, at, left), left);
}

#endif

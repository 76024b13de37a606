/* What the kernels of one instruction set share. Each name gets the set's name in front of it. */
#ifndef TG_KERNELS_KERNELS_H
#define TG_KERNELS_KERNELS_H

#include "runtime/kernels/vector.h"
#include "runtime/run.h"

#define TG_JOIN(isa, name) tg_##isa##_##name
#define TG_JOIN_EXPANDED(isa, name) TG_JOIN(isa, name)
#define ISA(name) TG_JOIN_EXPANDED(TG_ISA, name)

void ISA(pack)(tg_run *run, const tg_pack *pack);
void ISA(matmul)(tg_run *run, const tg_matmul *matmul);
void ISA(conv)(tg_run *run, const tg_conv *conv);
void ISA(depthwise)(tg_run *run, const tg_conv *conv);
void ISA(pool)(tg_run *run, const tg_pool *pool);
void ISA(attention)(tg_run *run, const tg_attention *attention);
void ISA(norm)(tg_run *run, const tg_norm *norm);
void ISA(reduce)(tg_run *run, const tg_reduce *reduce);

void ISA(resize)(tg_run *run, const tg_resize *resize);
/* (values, min, max) -> how many fall in each of the expected number of bins */
tg_custom_function ISA(histogram);

/* Packs one matrix, as tg_pack describes. Strides are those of depth and column. */
void ISA(pack_matrix)(float *packed, const float *x, int64_t depth, int64_t columns,
                      const int64_t strides[2]);
/* y[rows][columns] = x[rows][depth] times a packed matrix, on the calling thread. */
void ISA(multiply)(float *y, int64_t y_stride, const float *x, int64_t x_stride,
                   const float *packed, int64_t rows, int64_t depth, int64_t columns);

/* The largest of `count` values, or -infinity. Does not see NaN. */
float ISA(largest)(const float *x, int64_t count);
/* Sets y to exp(x - shift), and returns its sum. No x may exceed `shift`. */
double ISA(exponentiate)(float *y, const float *x, int64_t count, float shift);

/* Where the taps of a window read, for `count` output pixels from `first` on:
 * taps[tap * taps_stride + i] is for pixel first + i. A tap in the padding gets `zeros`. */
typedef struct {
    const tg_window *window;
    const float *x;
    int64_t channels;
    const float *zeros;
} window_source;
void ISA(aim_taps)(const window_source *source, int64_t first, int64_t count, const float **taps,
                   int64_t taps_stride);

INLINE int64_t volume(const int64_t sizes[3])
{
    return sizes[0] * sizes[1] * sizes[2];
}

/* All of an epilogue that comes between the bias and the activation. `at` counts from the start of
 * the result, and `left` is what remains of the row. */
INLINE void finish(const tg_epilogue *epilogue, vec sum, float *y, int64_t at, int64_t left)
{
    if (epilogue->residual)
        sum += load_up_to(epilogue->residual + at, left);
    if (epilogue->clamps)
        sum = clamped(sum, epilogue->min, epilogue->max);
    store_up_to(y + at, sum, left);
}

#endif

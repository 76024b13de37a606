/* Matrix products and convolutions, in the one form that their algorithms work on. A convolution is
 * a product whose rows are output pixels, and whose depth comes in one part for each tap. */
#ifndef TG_RUNTIME_KERNELS_PRODUCTS_PRODUCT_H
#define TG_RUNTIME_KERNELS_PRODUCTS_PRODUCT_H

#include "runtime/kernels/products/tile.h"

typedef struct {
    const tg_window *window; /* without one, the rows are `channels` apart */
    const float *x;
    int64_t channels;
    const float *zeros; /* what a tap in the padding reads */
} window_source;

typedef struct {
    int64_t count; /* of independent products: the matrices of a batch, or the groups */
    int64_t rows, taps, depth, columns;
    window_source source;
    const float *w;
    float *y;
    int64_t y_stride;
    int64_t x_step, y_step, bias_step; /* from one product to the next */
    tg_epilogue epilogue;
    tg_weight_format format;
    tg_method method;
    tg_in_bytes bytes;
} product;

typedef struct {
    const char *data;
    tg_weight_format format;
    int64_t depth, columns;
} packed_matrix;

/* What can be done with a format of tables/formats.h. Each function but the last may be NULL. */
typedef struct {
    /* One strip, of which `columns` are left. Integers are packed by the compiler. */
    void (*pack)(const tg_pack *p, void *strip, const float *x, int64_t columns);
    /* A part of a panel, if its arithmetic cannot read that as it is: into TG_FP32, or into the
     * lines of TG_BYTE_WEIGHTS. */
    void (*unpack)(void *to, const void *panel, int64_t depth, tg_span part);
    /* One of the `columns`, with `scratch` for a panel of floats. */
    void (*gather)(float *y, const packed_matrix *w, int64_t column, float *scratch);
    /* None of count, rows and columns is 0. */
    void (*multiply)(tg_run *run, const product *p);
} format_functions;

extern const format_functions ISA(formats)[];

/* Sets taps[tap * (rows.end - rows.begin) + i] to where that tap of row rows.begin + i lies. */
void ISA(aim_taps)(const window_source *source, tg_span rows, const float **taps);

void ISA(pack_floats)(const tg_pack *p, void *panel, const float *x, int64_t columns);
void ISA(pack_halves)(const tg_pack *p, void *panel, const float *x, int64_t columns);
void ISA(pack_bricks)(const tg_pack *p, void *strip, const float *x, int64_t columns);

/* The algorithms. */
void ISA(multiply_directly)(tg_run *run, const product *p);
void ISA(multiply_alone)(const product *p);
void ISA(multiply_bricks)(tg_run *run, const product *p);
void ISA(multiply_integers)(tg_run *run, const product *p);
void ISA(gather_integers)(float *y, const packed_matrix *w, int64_t column, float *scratch);
void ISA(unpack_nibbles)(void *to, const void *panel, int64_t depth, tg_span part);
/* False if it declines, and then another has to do all of the work. */
bool ISA(winograd)(tg_run *run, const tg_conv *conv);
bool ISA(suits_winograd)(const tg_conv *conv);

/* Product `which` by itself. Its weights take `w_floats`. */
INLINE product one_product(const product *p, int64_t which, int64_t w_floats)
{
    product one = *p;
    one.count = 1;
    one.source.x += which * p->x_step;
    one.w += which * w_floats;
    one.y += which * p->y_step;
    one.epilogue.bias = p->epilogue.bias ? p->epilogue.bias + which * p->bias_step : NULL;
    one.epilogue.residual = p->epilogue.residual ? p->epilogue.residual + which * p->y_step : NULL;
    return one;
}

/* With few rows, reading the weights takes longer than multiplying by them. */
INLINE double cost_of(const product *p)
{
    return (double)p->count * (double)(p->rows + 2) * (double)p->columns *
           (double)(p->taps * p->depth);
}

/* The last part of an epilogue, on a rectangle of the result. */
INLINE void activate(tg_unary *activation, float *y, int64_t stride, tg_span rows, tg_span columns)
{
    int64_t width = columns.end - columns.begin, height = rows.end - rows.begin;
    y += rows.begin * stride + columns.begin;
    if (activation && width == stride)
        activation(height * width, y, y);
    else if (activation)
        for (int64_t row = 0; row < height; row++, y += stride)
            activation(width, y, y);
}

#endif

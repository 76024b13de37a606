/* A product in integers has three stages: its rows are made bytes, an engine multiplies those, and
 * the sums are finished. No stage fuses a multiplication and an addition that would round, so the
 * results are the same on every CPU. */
#ifndef TG_RUNTIME_KERNELS_PRODUCTS_INTEGERS_H
#define TG_RUNTIME_KERNELS_PRODUCTS_INTEGERS_H

#include "runtime/kernels/products/product.h"

/* Each row goes on with 0 up to a whole TG_LINE. */
typedef struct {
    uint8_t *bytes;
    int64_t stride;
    float *scales; /* of each row, if it was floats */
    float *spare;  /* room for one in floats */
} staged_rows;

/* `inputs` is what follows the panels. */
void ISA(stage_floats)(const product *p, const float *inputs, tg_span rows, const staged_rows *to);
void ISA(stage_windows)(const product *p, const uint8_t *inputs, tg_span rows,
                        const staged_rows *to);

/* For some columns: each result is sum * scale + shift + residual * its factor, within limits. */
typedef struct {
    _Alignas(TG_CACHE_LINE) float scales[TG_DOT_COLUMNS], shifts[TG_DOT_COLUMNS],
        residual_factors[TG_DOT_COLUMNS], lows[TG_DOT_COLUMNS], highs[TG_DOT_COLUMNS];
    tg_span columns;
} finishing;

void ISA(prepare_finishing)(const product *p, tg_span columns, int64_t panel_bytes, finishing *out);
/* All but the activation. `row_scales` may be NULL. */
void ISA(finish_sums)(const product *p, const finishing *f, const int32_t *sums,
                      const float *row_scales, tg_span rows);

#endif

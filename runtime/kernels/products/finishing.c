/* Makes results, floats or bytes, of the sums of a product in integers. */
#include "runtime/kernels/products/integers.h"
#include "runtime/kernels/vector/bytes.h"

enum { VECTORS = 4 }; /* which round to one of bytes */

typedef enum { NO_RESIDUAL, OF_FLOATS, OF_BYTES } residual_kind;

void ISA(prepare_finishing)(const product *p, tg_span columns, int64_t panel_bytes, finishing *out)
{
    const tg_epilogue *e = &p->epilogue;
    out->columns = columns;
    for (int64_t at = 0, column = columns.begin; column < columns.end;
         at += LANES, column += LANES) {
        const tg_panel_head *head =
            (const void *)((const char *)p->w + column / TG_PANEL * panel_bytes);
        vec given[TG_FINISHING_ROWS] = {[TG_FACTORS] = splat(1),
                                        [TG_RESIDUAL_FACTORS] = splat(1),
                                        [TG_LOWS] = splat(e->clamps ? e->min : -INFINITY),
                                        [TG_HIGHS] = splat(e->clamps ? e->max : INFINITY)};
        for (int64_t row = 0; e->bias && row < (p->bytes.x ? TG_FINISHING_ROWS : 1); row++)
            given[row] = load_up_to(e->bias + row * p->columns + column, p->columns - column);
        store(out->scales + at, load(head->scales + at % TG_PANEL) * given[TG_FACTORS]);
        store(out->shifts + at,
              load(head->shifts + at % TG_PANEL) * given[TG_FACTORS] + given[TG_BIASES]);
        store(out->residual_factors + at, given[TG_RESIDUAL_FACTORS]);
        store(out->lows + at, given[TG_LOWS]);
        store(out->highs + at, given[TG_HIGHS]);
    }
}

/* VECTORS vectors of each row, from column `first` of the finishing on. */
INLINE void finish_columns(const product *p, const finishing *restrict f, const int32_t *sums,
                           const float *row_scales, tg_span rows, int64_t first, int64_t left,
                           residual_kind residual, bool gives_bytes)
{
    const tg_in_bytes bytes = p->bytes;
    const float *residuals = p->epilogue.residual;
    float *y = p->y;
    const int64_t stride = p->y_stride;
    int64_t at = rows.begin * stride + f->columns.begin + first;
    for (int64_t row = 0; row < rows.end - rows.begin;
         row++, at += stride, sums += TG_DOT_COLUMNS) {
        const float row_scale = row_scales ? row_scales[row] : 1;
        vec v[VECTORS] = {{0}};
        UNROLLED
        for (int64_t i = 0; i < VECTORS; i++) {
            const int64_t c = first + i * LANES, rest = left - i * LANES;
            if (rest <= 0)
                break;
            v[i] = as_floats((ivec)load((const float *)sums + c)) * load(f->scales + c);
            v[i] = (gives_bytes ? v[i] : v[i] * row_scale) + load(f->shifts + c);
            if (residual == OF_FLOATS)
                v[i] += load_up_to(residuals + at + i * LANES, rest);
            if (residual == OF_BYTES)
                v[i] += as_floats(widened_bytes(bytes.residual + at + i * LANES, rest)) *
                        load(f->residual_factors + c);
            v[i] = smaller(load(f->highs + c), larger(load(f->lows + c), v[i]));
            if (!gives_bytes)
                store_up_to(y + at + i * LANES, v[i], rest);
        }
        if (gives_bytes)
            store_all_bytes(bytes.y + at, rounded_to_bytes(v), left);
    }
}

void ISA(finish_sums)(const product *p, const finishing *f, const int32_t *sums,
                      const float *row_scales, tg_span rows)
{
    for (int64_t row = rows.begin; p->bytes.sums && row < rows.end; row++, sums += TG_DOT_COLUMNS)
        memcpy(p->bytes.sums + row * p->y_stride + f->columns.begin, sums,
               (f->columns.end - f->columns.begin) * sizeof *sums);
    if (p->bytes.sums)
        return;
    const residual_kind residual = p->bytes.residual      ? OF_BYTES
                                   : p->epilogue.residual ? OF_FLOATS
                                                          : NO_RESIDUAL;
    const bool gives_bytes = p->bytes.y;
    const int64_t whole = (int64_t)VECTORS * LANES;
    for (int64_t first = 0, left = f->columns.end - f->columns.begin; left > 0;
         first += whole, left -= whole) {
#define FINISH(...) finish_columns(p, f, sums, row_scales, rows, first, __VA_ARGS__)
        if (left < whole || (residual == OF_BYTES && !gives_bytes))
            FINISH(tg_smaller(left, whole), residual, gives_bytes);
        else if (gives_bytes && residual)
            FINISH(whole, OF_BYTES, true);
        else if (gives_bytes)
            FINISH(whole, NO_RESIDUAL, true);
        else if (residual)
            FINISH(whole, OF_FLOATS, false);
        else
            FINISH(whole, NO_RESIDUAL, false);
    }
}

/* Lays a matrix out in the order in which the register tile reads it. */
#include "runtime/kernels/products/product.h"

/* For columns that are contiguous. Returns how much of the depth it has done. */
static int64_t pack_transposed(float *panel, const float *x, int64_t depth, int64_t column_stride)
{
    int64_t k = 0;
    for (; k + LANES <= depth; k += LANES) {
        for (int64_t column = 0; column < TG_PANEL; column += LANES) {
            vec square[LANES];
            UNROLLED
            for (int i = 0; i < LANES; i++)
                square[i] = load(x + (column + i) * column_stride + k);
            transpose(square, square);
            UNROLLED
            for (int i = 0; i < LANES; i++)
                store(panel + (k + i) * TG_PANEL + column, square[i]);
        }
    }
    return k;
}

static void pack_panel(float *panel, const float *x, int64_t depth, int64_t columns,
                       const int64_t strides[2])
{
    const int64_t depth_stride = strides[0], column_stride = strides[1];
    bool is_whole = columns >= TG_PANEL;
    int64_t k = is_whole && depth_stride == 1 ? pack_transposed(panel, x, depth, column_stride) : 0;
    for (; k < depth; k++) {
        if (is_whole && column_stride == 1)
            memcpy(panel + k * TG_PANEL, x + k * depth_stride, TG_PANEL * sizeof *x);
        else
            for (int64_t i = 0; i < TG_PANEL; i++)
                panel[k * TG_PANEL + i] = i < columns ? x[k * depth_stride + i * column_stride] : 0;
    }
}

void ISA(pack_matrix)(float *packed, const float *x, int64_t depth, int64_t columns,
                      const int64_t strides[2])
{
    for (int64_t first = 0; first < columns; first += TG_PANEL)
        pack_panel(packed + first * depth, x + first * strides[1], depth, columns - first, strides);
}

void ISA(pack_floats)(const tg_pack *p, void *panel, const float *x, int64_t columns)
{
    pack_panel(panel, x, p->depth, columns, p->strides + 1);
}

void ISA(pack_halves)(const tg_pack *p, void *panel, const float *x, int64_t columns)
{
    enum { DEPTH = 64 };
    float wide[DEPTH * TG_PANEL];
    for (int64_t k = 0; k < p->depth; k += DEPTH) {
        int64_t depth = tg_smaller(p->depth - k, DEPTH);
        pack_panel(wide, x + k * p->strides[1], depth, columns, p->strides + 1);
        (p->format == TG_FLOAT16_WEIGHTS ? ISA(to_float16) : ISA(to_bfloat16))(
            depth * TG_PANEL, (uint16_t *)panel + k * TG_PANEL, wide);
    }
}

/* Whole panels of one matrix whose rows are contiguous. A few rows at a time are read in order. */
static void pack_rows(const tg_pack *p, float *panels, const float *x, int64_t count)
{
    enum { ROWS = 8 };
    for (int64_t first = 0; first < p->depth; first += ROWS)
        for (int64_t panel = 0; panel < count; panel++)
            for (int64_t k = first; k < tg_smaller(first + ROWS, p->depth); k++)
                memcpy(panels + (panel * p->depth + k) * TG_PANEL,
                       x + k * p->strides[1] + panel * TG_PANEL, TG_PANEL * sizeof *x);
}

static void pack_strips(const void *context, tg_span span, void *scratch)
{
    (void)scratch;
    const tg_pack *p = context;
    const int64_t width = tg_formats[p->format].columns, strips = tg_divide_up(p->columns, width);
    for (int64_t i = span.begin; i < span.end; i++) {
        const int64_t first = i % strips * width,
                      whole = tg_smaller((p->columns - first) / width, span.end - i);
        const float *x = p->x + i / strips * p->strides[0] + first * p->strides[2];
        void *strip = (char *)p->y + i * tg_strip_bytes(p->format, p->depth);
        if (p->format == TG_FP32 && p->strides[2] == 1 && whole > 1) {
            pack_rows(p, strip, x, whole);
            i += whole - 1;
        } else {
            ISA(formats)[p->format].pack(p, strip, x, p->columns - first);
        }
    }
}

void ISA(pack)(tg_run *run, const tg_pack *p)
{
    enum { COST_OF_ELEMENT = 16 };
    const int64_t width = tg_formats[p->format].columns,
                  strips = p->count * tg_divide_up(p->columns, width);
    double elements = (double)strips * (double)(p->depth * width);
    tg_run_tally(run, NULL, 0, 2 * elements * sizeof(float));
    tg_run_spans(run, pack_strips, p, strips, elements * COST_OF_ELEMENT, 0);
}

/* Lays a matrix out in the order in which the register tile reads it. */
#include "runtime/kernels/kernels.h"

static void pack_panel(float *panel, const float *x, int64_t depth, int64_t columns,
                       const int64_t strides[2])
{
    const int64_t depth_stride = strides[0], column_stride = strides[1];
    for (int64_t k = 0; k < depth; k++, panel += TG_PANEL, x += depth_stride) {
        if (columns >= TG_PANEL && column_stride == 1) {
            memcpy(panel, x, TG_PANEL * sizeof *x);
        } else if (columns >= TG_PANEL) {
            UNROLLED
            for (int64_t i = 0; i < TG_PANEL; i++)
                panel[i] = x[i * column_stride];
        } else {
            for (int64_t i = 0; i < TG_PANEL; i++)
                panel[i] = i < columns ? x[i * column_stride] : 0;
        }
    }
}

void ISA(pack_matrix)(float *packed, const float *x, int64_t depth, int64_t columns,
                      const int64_t strides[2])
{
    for (int64_t first = 0; first < columns; first += TG_PANEL)
        pack_panel(packed + first * depth, x + first * strides[1], depth, columns - first, strides);
}

static void pack_panels(const void *context, tg_span span, void *scratch)
{
    (void)scratch;
    const tg_pack *p = context;
    int64_t panels = tg_divide_up(p->columns, TG_PANEL);
    for (int64_t i = span.begin; i < span.end; i++) {
        int64_t first = i % panels * TG_PANEL;
        pack_panel(p->y + i * TG_PANEL * p->depth,
                   p->x + i / panels * p->strides[0] + first * p->strides[2], p->depth,
                   p->columns - first, p->strides + 1);
    }
}

void ISA(pack)(tg_run *run, const tg_pack *p)
{
    enum { COST_OF_ELEMENT = 16 };
    int64_t panels = p->count * tg_divide_up(p->columns, TG_PANEL);
    double cost = (double)panels * (double)p->depth * TG_PANEL * COST_OF_ELEMENT;
    tg_run_spans(run, pack_panels, p, panels, cost, 0);
}

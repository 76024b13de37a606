/* Matrix products of int64, which models have only here and there. */
#include <string.h>

#include "runtime/instance/run.h"

typedef struct {
    const DLTensor *x, *w;
    uint64_t *y;
} integer_product;

static void multiply_rows(const void *context, tg_span rows, void *scratch)
{
    (void)scratch;
    const integer_product *p = context;
    const int64_t depth = p->w->shape[1], columns = p->w->shape[2];
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const uint64_t *x = (const uint64_t *)p->x->data + row * depth;
        const uint64_t *w = (const uint64_t *)p->w->data + row / p->x->shape[1] * depth * columns;
        uint64_t *y = memset(p->y + row * columns, 0, columns * sizeof *x);
        for (int64_t k = 0; k < depth; k++, w += columns) {
            const uint64_t factor = x[k];
#pragma GCC unroll 4
            for (int64_t i = 0; i < columns; i++)
                y[i] += factor * w[i];
        }
    }
}

tg_status tg_portable_integer_product(tg_custom_call *call)
{
    enum { COST_OF_STEP = 16 };
    integer_product p = {&call->arguments[0].tensor, &call->arguments[1].tensor,
                         tg_expected_result(call, 0)};
    const int64_t rows = p.x->shape[0] * p.x->shape[1];
    const double steps = (double)rows * (double)p.w->shape[1] * (double)p.w->shape[2];
    if (p.y)
        tg_run_spans(call->context, multiply_rows, &p, rows, steps * COST_OF_STEP, 0);
    return TG_OK;
}

/* Matrix products of float64 and of int64, which models have only here and there. */
#include <string.h>

#include "runtime/instance/run.h"

typedef struct {
    const DLTensor *x, *w;
    void *y;
} plain_product;

#define MULTIPLY_ROWS(name, type)                                                              \
    static void name(const void *context, tg_span rows, void *scratch)                         \
    {                                                                                          \
        (void)scratch;                                                                         \
        const plain_product *p = context;                                                      \
        const int64_t depth = p->w->shape[1], columns = p->w->shape[2];                        \
        for (int64_t row = rows.begin; row < rows.end; row++) {                                \
            const type *x = (const type *)p->x->data + row * depth;                            \
            const type *w = (const type *)p->w->data + row / p->x->shape[1] * depth * columns; \
            void *y = (type *)p->y + row * columns;                                            \
            memset(y, 0, columns * sizeof *x);                                                 \
            for (int64_t k = 0; k < depth; k++, w += columns)                                  \
                for (int64_t i = 0; i < columns; i++)                                          \
                    ((type *)y)[i] += x[k] * w[i];                                             \
        }                                                                                      \
    }

MULTIPLY_ROWS(multiply_reals, double)
MULTIPLY_ROWS(multiply_integers, uint64_t)

tg_status tg_portable_plain_product(tg_custom_call *call)
{
    enum { COST_OF_STEP = 16 };
    plain_product p = {&call->arguments[0].tensor, &call->arguments[1].tensor,
                       tg_expected_result(call, 0)};
    int64_t rows = p.x->shape[0] * p.x->shape[1];
    if (p.y)
        tg_run_spans(
            call->context, p.x->dtype.code == kDLFloat ? multiply_reals : multiply_integers, &p,
            rows, (double)rows * (double)p.w->shape[1] * (double)p.w->shape[2] * COST_OF_STEP, 0);
    return TG_OK;
}

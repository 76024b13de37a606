/* Sums, maxima and minima of float32. Other reductions go to the portable kernel. */
#include "runtime/kernels/vector/sums.h"

enum { COST_OF_ELEMENT = 8 };

INLINE vec combine(tg_reduction kind, vec total, vec next)
{
    return kind == TG_SUM       ? total + next
           : kind == TG_LARGEST ? maximum(total, next)
                                : minimum(total, next);
}

INLINE float neutral(tg_reduction kind)
{
    return kind == TG_SUM ? 0 : kind == TG_LARGEST ? -INFINITY : INFINITY;
}

static void reduce_rows(const void *context, tg_span rows, void *scratch)
{
    (void)scratch;
    const tg_reduce *r = context;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const float *x = (const float *)r->x + row * r->count;
        if (r->kind == TG_SUM) {
            ((float *)r->y)[row] = (float)moment(x, r->count, 0, false);
            continue;
        }
        vec lanes = splat(neutral(r->kind)), total = lanes;
        for (int64_t i = 0; i < r->count; i += LANES)
            lanes = combine(r->kind, lanes, load_or(x + i, r->count - i, neutral(r->kind)));
        for (int i = 0; i < LANES; i++)
            total = combine(r->kind, total, splat(lanes[i]));
        ((float *)r->y)[row] = total[0];
    }
}

/* One panel of columns, of which `left` remain. Halving keeps the error of a sum logarithmic. */
static void reduce_panel(const tg_reduce *r, const float *x, int64_t count, int64_t left,
                         vec *totals)
{
    enum { VECTORS = TG_PANEL / LANES, SHORT = 64 };
    vec own[VECTORS];
    if (count > SHORT) {
        reduce_panel(r, x, count / 2, left, totals);
        reduce_panel(r, x + count / 2 * r->inner, count - count / 2, left, own);
        for (int v = 0; v < VECTORS; v++)
            totals[v] = combine(r->kind, totals[v], own[v]);
        return;
    }
    const tg_reduction kind = r->kind;
    UNROLLED
    for (int v = 0; v < VECTORS; v++)
        own[v] = splat(neutral(kind));
    for (int64_t i = 0; i < count; i++, x += r->inner) {
        UNROLLED
        for (int64_t v = 0; v < VECTORS; v++)
            if (v * LANES < left)
                own[v] = combine(kind, own[v], load_up_to(x + v * LANES, left - v * LANES));
    }
    UNROLLED
    for (int v = 0; v < VECTORS; v++)
        totals[v] = own[v];
}

static void reduce_columns(const void *context, tg_span span, void *scratch)
{
    (void)scratch;
    const tg_reduce *r = context;
    int64_t panels = tg_divide_up(r->inner, TG_PANEL);
    for (int64_t i = span.begin; i < span.end; i++) {
        int64_t outer = i / panels, column = i % panels * TG_PANEL, left = r->inner - column;
        vec totals[TG_PANEL / LANES];
        reduce_panel(r, (const float *)r->x + outer * r->count * r->inner + column, r->count, left,
                     totals);
        memcpy((float *)r->y + outer * r->inner + column, totals,
               tg_smaller(left, TG_PANEL) * sizeof(float));
    }
}

void ISA(reduce)(tg_run *run, const tg_reduce *r)
{
    bool has_vector_form = r->kind == TG_SUM || r->kind == TG_LARGEST || r->kind == TG_SMALLEST;
    double elements = (double)r->outer * (double)r->count * (double)r->inner;
    double cost = elements * COST_OF_ELEMENT;
    tg_run_tally(run, NULL, elements, elements * (r->type == TG_FLOAT32 ? 4 : 8));
    if (r->type != TG_FLOAT32 || r->scans || !has_vector_form)
        tg_portable_reduce(run, r);
    else if (r->inner == 1)
        tg_run_spans(run, reduce_rows, r, r->outer, cost, 0);
    else
        tg_run_spans(run, reduce_columns, r, r->outer * tg_divide_up(r->inner, TG_PANEL), cost, 0);
}

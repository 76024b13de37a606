/* Normalisation, softmax and reduction. */
#include "runtime/kernels/elementary.h"
#include "runtime/kernels/kernels.h"

/* Sums move to double precision after this many elements, so long rows lose no accuracy. */
enum { BLOCK = 512, COST_OF_ELEMENT = 8, COST_OF_EXP = 32 };

/* The sum of x - centre, or of its squares. */
INLINE double moment(const float *x, int64_t count, float centre, bool squared)
{
    double total = 0;
    for (int64_t first = 0; first < count; first += BLOCK) {
        int64_t end = tg_smaller(first + BLOCK, count);
        vec sums[2] = {{0}, {0}};
        for (int64_t i = first; i < end; i += (int64_t)2 * LANES) {
            UNROLLED
            for (int64_t v = 0; v < 2; v++) {
                if (i + v * LANES >= end)
                    break;
                vec offset = load_or(x + i + v * LANES, end - i - v * LANES, centre) - centre;
                sums[v] = squared ? multiply_add(offset, offset, sums[v]) : sums[v] + offset;
            }
        }
        total += sum_of_lanes(sums[0] + sums[1]);
    }
    return total;
}

static float largest_of(const float *x, int64_t count)
{
    vec best = splat(-INFINITY);
    for (int64_t i = 0; i < count; i += LANES)
        best = larger(load_or(x + i, count - i, -INFINITY), best);
    return largest_lane(best);
}

double ISA(exponentiate)(float *y, const float *x, int64_t count, float shift)
{
    double total = 0;
    for (int64_t first = 0; first < count; first += BLOCK) {
        int64_t end = tg_smaller(first + BLOCK, count);
        vec sum = {0};
        int64_t i = first;
        for (; i + LANES <= end; i += LANES) {
            vec e = exp_of_negative(load(x + i) - shift);
            store(y + i, e);
            sum += e;
        }
        if (i < end) {
            vec e = exp_of_negative(load_or(x + i, end - i, -INFINITY) - shift);
            store_few(y + i, e, end - i);
            sum += e;
        }
        total += sum_of_lanes(sum);
    }
    return total;
}

/* y = (x - centre) * scale * weight + bias, where bias is `offset` if there is none */
static void rescale(const tg_norm *n, float *y, const float *x, float centre, float scale,
                    float offset)
{
    const float *weight = n->weight, *bias = n->bias;
    for (int64_t i = 0, left = n->columns; left > 0; i += LANES, left -= LANES) {
        vec v = (load_up_to(x + i, left) - centre) * scale;
        if (weight)
            v *= load_up_to(weight + i, left);
        store_up_to(y + i, v + (bias ? load_up_to(bias + i, left) : splat(offset)), left);
    }
}

/* The second pass takes out the rounding of the first, which would show where a row is nearly
 * constant. */
static float mean_of(const float *x, int64_t count)
{
    float estimate = (float)(moment(x, count, 0, false) / (double)count);
    return estimate + (float)(moment(x, count, estimate, false) / (double)count);
}

static void normalise_rows(const void *context, tg_span rows, void *scratch)
{
    (void)scratch;
    const tg_norm *n = context;
    const double count = (double)n->columns;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const float *x = n->x + row * n->columns;
        float *y = n->y + row * n->columns;
        if (n->kind == TG_NORM_LAYER || n->kind == TG_NORM_RMS) {
            float mean = n->kind == TG_NORM_RMS ? 0 : mean_of(x, n->columns);
            float variance = (float)(moment(x, n->columns, mean, true) / count);
            rescale(n, y, x, mean, 1 / sqrtf(variance + n->epsilon), 0);
            continue;
        }
        float largest = largest_of(x, n->columns);
        double total = ISA(exponentiate)(y, x, n->columns, largest);
        if (n->kind == TG_NORM_SOFTMAX)
            rescale(n, y, y, 0, (float)(1 / total), 0);
        else
            rescale(n, y, x, largest, 1, (float)-log(total));
    }
}

void ISA(norm)(tg_run *run, const tg_norm *n)
{
    double elements = (double)n->rows * (double)n->columns;
    tg_run_tally(run, NULL, 0, 2 * elements * sizeof(float));
    if (n->columns)
        tg_run_spans(run, normalise_rows, n, n->rows, elements * COST_OF_EXP, 0);
}

INLINE vec combine(tg_reduce_kind kind, vec total, vec next)
{
    return kind == TG_REDUCE_SUM   ? total + next
           : kind == TG_REDUCE_MAX ? maximum(total, next)
                                   : minimum(total, next);
}

INLINE float neutral(tg_reduce_kind kind)
{
    return kind == TG_REDUCE_SUM ? 0 : kind == TG_REDUCE_MAX ? -INFINITY : INFINITY;
}

static void reduce_rows(const void *context, tg_span rows, void *scratch)
{
    (void)scratch;
    const tg_reduce *r = context;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const float *x = (const float *)r->x + row * r->count;
        if (r->kind == TG_REDUCE_SUM) {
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
    const tg_reduce_kind kind = r->kind;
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
    bool has_vector_form =
        r->kind == TG_REDUCE_SUM || r->kind == TG_REDUCE_MAX || r->kind == TG_REDUCE_MIN;
    double elements = (double)r->outer * (double)r->count * (double)r->inner;
    double cost = elements * COST_OF_ELEMENT;
    tg_run_tally(run, NULL, elements, elements * (r->type == TG_OF_FLOAT32 ? 4 : 8));
    if (r->type != TG_OF_FLOAT32 || r->scans || !has_vector_form)
        tg_run_plain_reduce(run, r);
    else if (r->inner == 1)
        tg_run_spans(run, reduce_rows, r, r->outer, cost, 0);
    else
        tg_run_spans(run, reduce_columns, r, r->outer * tg_divide_up(r->inner, TG_PANEL), cost, 0);
}

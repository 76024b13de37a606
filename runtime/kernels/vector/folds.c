/* Reductions of integers, and products, as plain loops that the compiler vectorises. */
#include "runtime/kernels/kernels.h"

enum { SIDE_BY_SIDE = 32, BAND = 256, COST_OF_ELEMENT = 8 };

/* A row is folded as if it had SIDE_BY_SIDE columns. `formula` combines a and b. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define FOLD(name, type, total, result, neutral, formula)                                   \
    INLINE total name##_of(total a, total b)                                                \
    {                                                                                       \
        return formula;                                                                     \
    }                                                                                       \
    INLINE void name##_columns(total *totals, const type *x, int64_t rows, int64_t stride,  \
                               int64_t width)                                               \
    {                                                                                       \
        for (int64_t j = 0; j < width; j++)                                                 \
            totals[j] = neutral;                                                            \
        for (int64_t i = 0; i < rows; i++, x += stride)                                     \
            for (int64_t j = 0; j < width; j++)                                             \
                totals[j] = name##_of(totals[j], x[j]);                                     \
    }                                                                                       \
    INLINE total name##_row(const type *x, int64_t count)                                   \
    {                                                                                       \
        total totals[SIDE_BY_SIDE], all = neutral;                                          \
        if (count >= SIDE_BY_SIDE) {                                                        \
            name##_columns(totals, x, count / SIDE_BY_SIDE, SIDE_BY_SIDE, SIDE_BY_SIDE);    \
            for (int j = 0; j < SIDE_BY_SIDE; j++)                                          \
                all = name##_of(all, totals[j]);                                            \
        }                                                                                   \
        for (int64_t i = count - count % SIDE_BY_SIDE; i < count; i++)                      \
            all = name##_of(all, x[i]);                                                     \
        return all;                                                                         \
    }                                                                                       \
    static void name(const void *context, tg_span span, void *scratch)                      \
    {                                                                                       \
        (void)scratch;                                                                      \
        const tg_reduce r = *(const tg_reduce *)context;                                    \
        const type *x = r.x;                                                                \
        result *y = r.y;                                                                    \
        for (int64_t i = span.begin; i < span.end && r.inner == 1; i++)                     \
            y[i] = (result)name##_row(x + i * r.count, r.count);                            \
        for (int64_t i = span.begin, bands = tg_divide_up(r.inner, BAND);                   \
             i < span.end && r.inner > 1; i++) {                                            \
            const int64_t line = i / bands, column = i % bands * BAND,                      \
                          width = tg_smaller(BAND, r.inner - column);                       \
            total totals[BAND];                                                             \
            name##_columns(totals, x + line * r.count * r.inner + column, r.count, r.inner, \
                           width);                                                          \
            for (int64_t j = 0; j < width; j++)                                             \
                y[line * r.inner + column + j] = (result)totals[j];                         \
        }                                                                                   \
    }
#define FOLDS(suffix, type, least, most)                              \
    FOLD(sum_##suffix, type, uint64_t, int64_t, 0, a + b)             \
    FOLD(largest_##suffix, type, type, int64_t, least, a > b ? a : b) \
    FOLD(smallest_##suffix, type, type, int64_t, most, a < b ? a : b)
// NOLINTEND(bugprone-macro-parentheses)

FOLDS(uint8, uint8_t, 0, UINT8_MAX)
FOLDS(int32, int32_t, INT32_MIN, INT32_MAX)
FOLDS(int64, int64_t, INT64_MIN, INT64_MAX)
FOLD(product_int64, int64_t, uint64_t, int64_t, 1, (a * b))
FOLD(product_float32, float, double, float, 1, (a * b))
FOLD(product_float64, double, double, double, 1, (a * b))

enum { KINDS = sizeof TG_ROWS(TG_REDUCTIONS) / sizeof *TG_ROWS(TG_REDUCTIONS) };
#define FOLDS_OF(suffix) \
    [TG_SUM] = sum_##suffix, [TG_LARGEST] = largest_##suffix, [TG_SMALLEST] = smallest_##suffix
static tg_span_work *const folds[TG_DTYPE_COUNT][KINDS] = {
    [TG_BOOL] = {FOLDS_OF(uint8)},
    [TG_UINT8] = {FOLDS_OF(uint8)},
    [TG_INT32] = {FOLDS_OF(int32)},
    [TG_INT64] = {FOLDS_OF(int64), [TG_PRODUCT] = product_int64},
    [TG_FLOAT32] = {[TG_PRODUCT] = product_float32},
    [TG_FLOAT64] = {[TG_PRODUCT] = product_float64},
};

bool ISA(fold)(tg_run *run, const tg_reduce *r)
{
    tg_span_work *const work = folds[r->type][r->kind];
    if (work)
        tg_run_spans(run, work, r, r->outer * tg_divide_up(r->inner, BAND),
                     (double)(r->outer * r->count * r->inner) * COST_OF_ELEMENT, 0);
    return work;
}

/* Sums the rows of a table that each bag names. The indices and the starts have been checked. */
#include "runtime/kernels/kernels.h"

enum { TABLE, INDICES, WEIGHTS, STARTS, PASSED_OVER, AVERAGES };
enum { VECTORS = 8, ROWS_AHEAD = 16, COST_OF_ELEMENT = 16 };

typedef struct {
    const float *table, *weights;
    const int64_t *indices, *starts;
    int64_t width, index_count, start_count, passed_over, averages;
    float *y;
} bags;

/* Of `vectors` vectors of columns, or if that is 1, of what is left. */
INLINE void sum_columns(const bags *b, tg_span own, int64_t column, float *y, int vectors)
{
    const int64_t left = vectors > 1 ? LANES : b->width - column, width = b->width;
    const float *table = b->table + column;
    vec sums[VECTORS] = {0};
    int64_t count = 0;
    for (int64_t i = own.begin; i < own.end; i++) {
        const float *ahead =
            table + b->indices[tg_smaller(i + ROWS_AHEAD, b->index_count - 1)] * width;
        UNROLLED
        for (int64_t at = 0; at < (int64_t)vectors * LANES; at += TG_CACHE_LINE / sizeof(float))
            __builtin_prefetch(ahead + at);
        if (b->indices[i] == b->passed_over)
            continue;
        const vec weight = splat(b->weights ? b->weights[i] : 1);
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            sums[v] = multiply_add(load_up_to(table + b->indices[i] * width + v * LANES, left),
                                   weight, sums[v]);
        count++;
    }
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
        store_up_to(y + column + v * LANES, b->averages && count ? sums[v] / (float)count : sums[v],
                    left);
}

static void sum_each(const void *context, tg_span span, void *scratch)
{
    (void)scratch;
    const bags b = *(const bags *)context;
    for (int64_t bag = span.begin; bag < span.end; bag++) {
        const tg_span own = {b.starts[bag],
                             bag + 1 < b.start_count ? b.starts[bag + 1] : b.index_count};
        int64_t column = 0;
        UNROLLED
        for (int vectors = VECTORS; vectors > 1; vectors /= 2)
            for (; column + (int64_t)vectors * LANES <= b.width; column += (int64_t)vectors * LANES)
                sum_columns(&b, own, column, b.y + bag * b.width, vectors);
        for (; column < b.width; column += LANES)
            sum_columns(&b, own, column, b.y + bag * b.width, 1);
    }
}

tg_status ISA(sum_bags)(tg_custom_call *call)
{
    const tg_custom_argument *given = call->arguments;
    const bags b = {given[TABLE].tensor.data,      given[WEIGHTS].tensor.data,
                    given[INDICES].tensor.data,    given[STARTS].tensor.data,
                    given[TABLE].tensor.shape[1],  given[INDICES].tensor.shape[0],
                    given[STARTS].tensor.shape[0], given[PASSED_OVER].integer,
                    given[AVERAGES].integer,       tg_expected_result(call, 0)};
    const double elements = (double)b.index_count * (double)b.width;
    tg_run_tally(call->context, NULL, elements, elements * sizeof(float));
    if (b.y)
        tg_run_spans(call->context, sum_each, &b, call->expected[0].shape[0],
                     elements * COST_OF_ELEMENT, 0);
    return TG_OK;
}

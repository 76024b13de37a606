/* Searching sorted rows. NaN is the largest number. */
#include "runtime/instance/run.h"

typedef struct {
    const DLTensor *sorted, *values;
    bool is_right;
    int64_t *places;
} search;

/* The steps do not depend on the values, so that several searches overlap and none branches. */
#define SEARCH(type)                                                                             \
    static void search_##type(const void *context, tg_span span, void *scratch)                  \
    {                                                                                            \
        (void)scratch;                                                                           \
        const search s = *(const search *)context;                                               \
        const int64_t size = s.sorted->shape[1], count = s.values->shape[1];                     \
        const bool has_rows = s.values->shape[0] > 1;                                            \
        for (int64_t at = span.begin; at < span.end; at++) {                                     \
            const type *row = (const type *)s.sorted->data + (has_rows ? at / count * size : 0); \
            const type value = ((const type *)s.values->data)[at];                               \
            int64_t low = 0;                                                                     \
            for (int64_t left = size; left; left /= 2) {                                         \
                const type middle = row[low + left / 2];                                         \
                const bool is_past = s.is_right ? middle > value : middle >= value;              \
                low += (left - left / 2) & -(int64_t)!is_past;                                   \
            }                                                                                    \
            s.places[at] = low;                                                                  \
        }                                                                                        \
    }

SEARCH(float)
SEARCH(double)
SEARCH(int64_t)

tg_status tg_portable_search_sorted(tg_custom_call *call)
{
    enum { COST_OF_SEARCH = 512 };
    const search s = {&call->arguments[0].tensor, &call->arguments[1].tensor,
                      call->arguments[2].integer, tg_expected_result(call, 0)};
    const DLDataType type = s.values->dtype;
    const int64_t count = s.values->shape[0] * s.values->shape[1];
    if (s.places)
        tg_run_spans(call->context,
                     type.code != kDLFloat ? search_int64_t
                     : type.bits == 32     ? search_float
                                           : search_double,
                     &s, count, (double)count * COST_OF_SEARCH, 0);
    return TG_OK;
}

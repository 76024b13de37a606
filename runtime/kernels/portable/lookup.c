/* Searching sorted rows, and combining values at positions that may repeat. */
#include <math.h>
#include <string.h>

#include "runtime/instance/run.h"

/* Defines both kernels for one type. NaN is the largest number, and wins a maximum and a minimum.
 * Integers are added and multiplied as `wrapping`. */
#define KERNELS_FOR(type, wrapping)                                                            \
    static void search_##type(const DLTensor *sorted, const DLTensor *values, bool is_right,   \
                              int64_t *places)                                                 \
    {                                                                                          \
        const int64_t size = sorted->shape[1], count = values->shape[1];                       \
        for (int64_t at = 0; at < values->shape[0] * count; at++) {                            \
            const type *row = (const type *)sorted->data + at / count * size;                  \
            const type value = ((const type *)values->data)[at];                               \
            int64_t low = 0;                                                                   \
            for (int64_t high = size, middle; low < high;) {                                   \
                middle = low + (high - low) / 2;                                               \
                if (is_right ? row[middle] > value : row[middle] >= value)                     \
                    high = middle;                                                             \
                else                                                                           \
                    low = middle + 1;                                                          \
            }                                                                                  \
            places[at] = low;                                                                  \
        }                                                                                      \
    }                                                                                          \
    static void combine_##type(tg_reduction kind, void *result, const int64_t *positions,      \
                               const type *values, int64_t count)                              \
    {                                                                                          \
        for (int64_t i = 0; i < count; i++) {                                                  \
            const type old = ((type *)result)[positions[i]], next = values[i];                 \
            bool wins = isnan((double)next) || (kind == TG_LARGEST ? next > old : next < old); \
            ((type *)result)[positions[i]] =                                                   \
                kind == TG_SUM       ? (type)((wrapping)old + (wrapping)next)                  \
                : kind == TG_PRODUCT ? (type)((wrapping)old * (wrapping)next)                  \
                : wins               ? next                                                    \
                                     : old;                                                                  \
        }                                                                                      \
    }

KERNELS_FOR(float, float)
KERNELS_FOR(double, double)
KERNELS_FOR(int64_t, uint64_t)

#define BY_TYPE(dtype, name, ...)                           \
    ((dtype).code != kDLFloat ? name##_int64_t(__VA_ARGS__) \
     : (dtype).bits == 32     ? name##_float(__VA_ARGS__)   \
                              : name##_double(__VA_ARGS__))

tg_status tg_portable_search_sorted(tg_custom_call *call)
{
    const DLTensor *sorted = &call->arguments[0].tensor, *values = &call->arguments[1].tensor;
    int64_t *places = tg_expected_result(call, 0);
    if (places)
        BY_TYPE(values->dtype, search, sorted, values, call->arguments[2].integer, places);
    return TG_OK;
}

tg_status tg_portable_combine_at(tg_custom_call *call)
{
    const DLTensor *x = &call->arguments[0].tensor, *positions = &call->arguments[1].tensor;
    void *y = tg_expected_result(call, 0);
    if (!y || !x->shape[0])
        return TG_OK;
    memcpy(y, x->data, x->shape[0] * (x->dtype.bits / 8));
    BY_TYPE(x->dtype, combine, (tg_reduction)call->arguments[3].integer, y, positions->data,
            call->arguments[2].tensor.data, positions->shape[0]);
    return TG_OK;
}

/* Finding, repeating and counting positions. */
#include <string.h>

#include "runtime/instance/run.h"

tg_status tg_portable_true_positions(tg_custom_call *call)
{
    const DLTensor *mask = &call->arguments[0].tensor;
    const uint8_t *truths = mask->data;
    int64_t size = mask->shape[0], count = 0;
    for (int64_t i = 0; i < size; i++)
        count += truths[i] != 0;
    int64_t *positions = tg_listed_result(call, count);
    for (int64_t i = 0, found = 0; positions && found < count;
         i++) { /* has no branch to mispredict */
        positions[found] = i;
        found += truths[i] != 0;
    }
    return TG_OK;
}

tg_status tg_portable_repeat_positions(tg_custom_call *call)
{
    const DLTensor *repeats = &call->arguments[0].tensor;
    const int64_t *counts = repeats->data;
    int64_t total = 0;
    for (int64_t i = 0; i < repeats->shape[0] && total <= (int64_t)TG_SIZE_LIMIT; i++)
        total += counts[i];
    int64_t *positions = tg_listed_result(call, total);
    for (int64_t i = 0; positions && i < repeats->shape[0]; i++)
        for (int64_t j = 0; j < counts[i]; j++)
            *positions++ = i;
    return TG_OK;
}

tg_status tg_portable_bincount(tg_custom_call *call)
{
    const int64_t *values = call->arguments[0].tensor.data,
                  count = call->arguments[0].tensor.shape[0];
    const DLTensor *weights = &call->arguments[1].tensor;
    int64_t size = call->arguments[2].integer;
    int64_t other = 0; /* two maxima do not wait for each other */
    for (int64_t i = 0, j = count - 1; i <= j; i++, j--)
        size = tg_larger(size, values[i] + 1), other = tg_larger(other, values[j] + 1);
    size = tg_larger(size, other);
    void *bins = tg_listed_result(call, size);
    if (!bins)
        return TG_OK;
    memset(bins, 0, size * (call->expected->dtype.bits / 8));
    const void *shares = call->arguments[1].kind == TG_IS_NONE ? NULL : weights->data;
    const bool are_narrow = shares && weights->dtype.bits == 32;
    for (int64_t i = 0; i < count && !shares; i++)
        ((int64_t *)bins)[values[i]]++;
    for (int64_t i = 0; i < count && shares; i++) {
        if (are_narrow)
            ((float *)bins)[values[i]] += ((const float *)shares)[i];
        else
            ((double *)bins)[values[i]] += ((const double *)shares)[i];
    }
    return TG_OK;
}

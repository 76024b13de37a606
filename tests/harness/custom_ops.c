/* The ops of tests/conformance/custom_ops.py, for --op-source and for a host. */
#include <math.h>
#include <string.h>

#include "tgabi.h"

static int64_t count_of(const DLTensor *x)
{
    int64_t count = 1;
    for (int axis = 0; axis < x->ndim; axis++)
        count *= x->shape[axis];
    return count;
}

tg_status mylib_above(tg_custom_call *call)
{
    const DLTensor *x = &call->argument(call, "x")->tensor;
    const tg_custom_argument *given = call->argument(call, "limit");
    const float *from = x->data, limit = given->kind == TG_IS_NONE ? 0.5F : (float)given->real;
    int64_t count = 0;
    for (int64_t i = 0; i < x->shape[0]; i++)
        count += from[i] > limit;
    float *values = call->result(call, 0, x->dtype, 1, &count);
    int64_t *places = call->result(call, 1, call->expected[1].dtype, 1, &count);
    for (int64_t i = 0; values && places && i < x->shape[0]; i++) {
        if (from[i] > limit) {
            *values++ = from[i];
            *places++ = i;
        }
    }
    return TG_OK;
}

tg_status mylib_weighted_sum(tg_custom_call *call)
{
    const tg_custom_argument *terms = &call->arguments[0], *weights = &call->arguments[1],
                             *bias = &call->arguments[2];
    const char *sign = call->arguments[3].string;
    if (strcmp(sign, "plus") != 0 && strcmp(sign, "minus") != 0)
        return call->fail(call, TG_GUARD_FAILED, "the sign is \"%s\"", sign);
    const DLTensor *like = &terms->items[0].tensor;
    float *y = call->result(call, 0, like->dtype, like->ndim, like->shape);
    for (int64_t i = 0; y && i < count_of(like); i++) {
        float total = 0;
        for (size_t term = 0; term < terms->item_count; term++)
            total += ((const float *)terms->items[term].tensor.data)[i] *
                     (float)weights->items[term].integer;
        y[i] = (*sign == 'm' ? -total : total) +
               (bias->kind == TG_IS_TENSOR ? ((const float *)bias->tensor.data)[i] : 0);
    }
    return TG_OK;
}

tg_status mylib_add_to(tg_custom_call *call)
{
    const tg_custom_argument *x = call->argument(call, "x");
    if (!x->is_writable)
        return call->fail(call, TG_FAILED, "x is not writable");
    for (int64_t i = 0; i < count_of(&x->tensor); i++)
        ((float *)x->tensor.data)[i] += (float)call->argument(call, "amount")->real;
    return TG_OK;
}

tg_status mylib_largest(tg_custom_call *call)
{
    const DLTensor *x = &call->arguments[0].tensor;
    int64_t best = 0, *result = call->result(call, 0, call->expected->dtype, 0, NULL);
    for (int64_t i = 1; i < count_of(x); i++)
        best = ((const float *)x->data)[i] > ((const float *)x->data)[best] ? i : best;
    if (result)
        *result = best;
    return TG_OK;
}

tg_status aten_lgamma_(tg_custom_call *call)
{
    const DLTensor *x = &call->arguments[0].tensor;
    for (int64_t i = 0; call->arguments[0].is_writable && i < count_of(x); i++)
        ((float *)x->data)[i] = lgammaf(((float *)x->data)[i]);
    return TG_OK;
}

tg_status aten_diagonal(tg_custom_call *call)
{
    const DLTensor *x = &call->arguments[0].tensor;
    float *y = call->result(call, 0, x->dtype, 1, x->shape);
    for (int64_t i = 0; y && i < x->shape[0]; i++)
        y[i] = ((const float *)x->data)[i * (x->shape[1] + 1)];
    return TG_OK;
}

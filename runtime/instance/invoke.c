/* Calls custom ops, and holds their results against what the model was traced with. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/instance/instance.h"

static const tg_custom_op *op_named(const tg_custom_op *ops, size_t count, const char *name)
{
    for (size_t i = 0; ops && i < count; i++)
        if (ops[i].name && ops[i].function && strcmp(ops[i].name, name) == 0)
            return &ops[i];
    return NULL;
}

bool tg_host_ops_take(tg_instance *instance)
{
    const char *const *names = instance->module->host_ops;
    const tg_options given = instance->options;
    size_t count = 0, length = 0;
    while (names[count])
        count++;
    tg_custom_op *own = calloc(count + 1, sizeof *own);
    instance->options.ops = own;
    instance->options.op_count = count;
    if (!own)
        return tg_instance_fail(instance, TG_OUT_OF_MEMORY, "cannot allocate an instance");
    char missing[sizeof instance->error] = "";
    for (size_t i = 0; i < count; i++) {
        const tg_custom_op *op = op_named(given.ops, given.op_count, names[i]);
        if (op)
            own[i] = (tg_custom_op){names[i], op->function, op->context};
        else if (length < sizeof missing)
            length += snprintf(missing + length, sizeof missing - length, "%s%s",
                               length ? ", " : "", names[i]);
    }
    return !length ||
           tg_instance_fail(instance, TG_UNSUPPORTED,
                            "the model leaves ops to the host, and options.ops lacks %s", missing);
}

typedef struct {
    tg_custom_call call; /* first, so that it leads here */
    tg_instance *instance;
    const tg_invocation *invocation;
} active;

static tg_status fail(tg_custom_call *call, tg_status status, const char *format, ...)
{
    const active *a = (active *)call;
    char problem[sizeof a->instance->error / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    status = status > TG_OK && status <= TG_CANCELLED ? status : TG_FAILED;
    tg_instance_fail(a->instance, status, "%s: %s%s", a->invocation->name, problem,
                     a->invocation->place);
    return status;
}

static const tg_custom_argument *argument(const tg_custom_call *call, const char *name)
{
    static const tg_custom_argument none = {.name = ""};
    for (size_t i = 0; i < call->argument_count; i++)
        if (strcmp(call->arguments[i].name, name) == 0)
            return &call->arguments[i];
    return &none;
}

static bool is_as_expected(tg_custom_call *call, size_t index, const DLTensor *given)
{
    const DLTensor *expected = &call->expected[index];
    char ours[32], theirs[32];
    if (memcmp(&given->dtype, &expected->dtype, sizeof given->dtype) != 0)
        return !fail(call, TG_GUARD_FAILED, "result %zu is %s, but the model was traced with %s",
                     index, tg_dtype_name(given->dtype, theirs),
                     tg_dtype_name(expected->dtype, ours));
    if (given->ndim != expected->ndim || (given->ndim && !given->shape))
        return !fail(call, TG_GUARD_FAILED,
                     "result %zu has rank %d, but the model was traced with rank %d", index,
                     given->shape ? given->ndim : 0, expected->ndim);
    for (int axis = 0; axis < given->ndim; axis++) {
        int64_t size = given->shape[axis], wanted = expected->shape[axis];
        if (size < 0)
            return !fail(call, TG_GUARD_FAILED, "result %zu has the negative size %ld on axis %d",
                         index, size, axis);
        if (wanted >= 0 && size != wanted)
            return !fail(call, TG_GUARD_FAILED,
                         "result %zu has size %ld on axis %d, but the model needs %ld", index, size,
                         axis, wanted);
    }
    return true;
}

static void *result(tg_custom_call *call, size_t index, DLDataType dtype, int32_t ndim,
                    const int64_t *shape)
{
    const active *a = (active *)call;
    tg_run *run = &a->instance->run;
    if (index >= call->result_count)
        fail(call, TG_FAILED, "it gives result %zu, but has only %zu", index, call->result_count);
    if (a->instance->status)
        return NULL;
    if (!is_as_expected(call, index,
                        &(DLTensor){.ndim = ndim, .dtype = dtype, .shape = (int64_t *)shape})) {
        a->instance->has_met_wrong_result = true;
        return NULL;
    }
    tg_destination destination = a->invocation->destinations[index];
    double bytes = dtype.bits / 8.0;
    for (int axis = 0; axis < ndim; axis++) {
        bytes *= (double)shape[axis];
        if (call->expected[index].shape[axis] < 0)
            run->dim[destination.first_dim++] = shape[axis];
    }
    return tg_run_reserve(run, destination.data, bytes);
}

static void settle_truths(const tg_run *run, const DLTensor *expected, tg_destination result)
{
    int64_t count = 1;
    for (int axis = 0; axis < expected->ndim; axis++)
        count *= expected->shape[axis] < 0 ? run->dim[result.first_dim++] : expected->shape[axis];
    tg_make_truths_one(*result.data, count);
}

void tg_run_invoke(tg_run *run, const tg_invocation *invocation)
{
    tg_instance *instance = (tg_instance *)run;
    const tg_options *options = &instance->options;
    const tg_custom_op op = invocation->function
                                ? (tg_custom_op){NULL, invocation->function, invocation->context}
                                : *op_named(options->ops, options->op_count, invocation->name);
    active a = {{invocation->name, op.context, options, invocation->arguments,
                 invocation->argument_count, invocation->expected, invocation->result_count,
                 argument, result, fail},
                instance,
                invocation};
    for (int64_t i = 0; i < invocation->result_count; i++)
        *invocation->destinations[i].data = NULL;
    tg_status status = op.function(&a.call);
    if (status)
        fail(&a.call, status, "it failed with status %d", status);
    for (int64_t i = 0; i < invocation->result_count && !instance->status; i++) {
        if (!*invocation->destinations[i].data)
            fail(&a.call, TG_FAILED, "it did not give result %ld", i);
        else if (invocation->expected[i].dtype.code == TG_BOOL_CODE)
            settle_truths(run, &invocation->expected[i], invocation->destinations[i]);
    }
}

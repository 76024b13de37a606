/* The caller's tensors: what is checked of them, and how those that are not dense become so. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/instance/instance.h"

static char *first_element(const DLTensor *tensor)
{
    return tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
}

static double element_count(const DLTensor *tensor)
{
    double count = 1;
    for (int axis = 0; axis < tensor->ndim; axis++)
        count *= (double)tensor->shape[axis];
    return count;
}

const char *tg_dtype_name(DLDataType dtype, char name[static 32])
{
    static const char *const families[] = {"int", "uint", "float", "handle", "bfloat", "complex"};
    if (dtype.code == TG_BOOL_CODE && dtype.bits == 8 && dtype.lanes == 1)
        return "bool";
    if (dtype.code < TG_BOOL_CODE && dtype.lanes == 1)
        snprintf(name, 32, "%s%d", families[dtype.code], dtype.bits);
    else
        snprintf(name, 32, "{%d, %d, %d}", dtype.code, dtype.bits, dtype.lanes);
    return name;
}

static bool accept_type(tg_instance *instance, const tg_port *port, const DLTensor *tensor)
{
    DLDataType dtype = tensor->dtype;
    char given[32], wanted[32];
    if (tensor->device.device_type != kDLCPU)
        return tg_instance_fail(instance, TG_GUARD_FAILED,
                                "%s is on device type %d, but must be on the CPU (kDLCPU)",
                                port->name, (int)tensor->device.device_type);
    if (dtype.code != port->code || dtype.bits != port->bits || dtype.lanes != 1)
        return tg_instance_fail(instance, TG_GUARD_FAILED,
                                "%s has dtype %s, but the model takes %s", port->name,
                                tg_dtype_name(dtype, given),
                                tg_dtype_name((DLDataType){port->code, port->bits, 1}, wanted));
    if (tensor->ndim != port->rank)
        return tg_instance_fail(instance, TG_GUARD_FAILED,
                                "%s has rank %d, but the model takes rank %d", port->name,
                                tensor->ndim, port->rank);
    return true;
}

static bool accept_memory(tg_instance *instance, const tg_port *port, const DLTensor *tensor)
{
    if (tensor->ndim && !tensor->shape)
        return tg_instance_fail(instance, TG_BAD_ARGUMENT, "%s.shape is NULL", port->name);
    for (int axis = 0; axis < tensor->ndim; axis++) {
        if (tensor->shape[axis] < 0)
            return tg_instance_fail(instance, TG_GUARD_FAILED,
                                    "%s.shape[%d] is %ld, but a size cannot be negative",
                                    port->name, axis, tensor->shape[axis]);
    }
    if (element_count(tensor) > 0 && !tensor->data)
        return tg_instance_fail(instance, TG_BAD_ARGUMENT, "%s.data is NULL", port->name);
    const int alignment = port->bits / (port->code == TG_COMPLEX_CODE ? 16 : 8);
    if (element_count(tensor) > 0 && (uintptr_t)first_element(tensor) % alignment)
        return tg_instance_fail(instance, TG_BAD_ARGUMENT,
                                "%s is not aligned to its %d-byte elements", port->name, alignment);
    return true;
}

bool tg_inputs_accept(tg_instance *instance)
{
    for (int64_t i = 0; i < instance->program->input_count; i++) {
        const tg_port *port = &instance->program->inputs[i];
        const DLTensor *tensor = &instance->inputs[i];
        if (!accept_type(instance, port, tensor) || !accept_memory(instance, port, tensor))
            return false;
        instance->run.shape[i] = tensor->shape;
        instance->run.input[i] = first_element(tensor);
    }
    return true;
}

static tg_operand dense_operand(const DLTensor *tensor, const void *data)
{
    tg_operand operand = {.data = data, .element_bytes = tensor->dtype.bits / 8};
    int64_t stride = 1;
    for (int axis = tensor->ndim; axis--; stride *= tensor->shape[axis])
        operand.strides[axis] = stride;
    return operand;
}

static tg_operand strided_operand(const DLTensor *tensor)
{
    tg_operand operand = dense_operand(tensor, first_element(tensor));
    for (int axis = 0; tensor->strides && axis < tensor->ndim; axis++)
        if (tensor->shape[axis] > 1)
            operand.strides[axis] = tensor->strides[axis];
    return operand;
}

static bool is_dense(const DLTensor *tensor)
{
    int64_t stride = 1;
    for (int axis = tensor->ndim; tensor->strides && axis--; stride *= tensor->shape[axis])
        if (tensor->shape[axis] > 1 && tensor->strides[axis] != stride)
            return false;
    return true;
}

static void copy(tg_run *run, const DLTensor *tensor, tg_operand to, tg_operand from)
{
    tg_operand operands[] = {to, from};
    tg_loop loop = {.rank = tensor->ndim, .cost = 1, .operand_count = 2, .operands = operands};
    for (int axis = 0; axis < tensor->ndim; axis++)
        loop.shape[axis] = tensor->shape[axis];
    if (tensor->dtype.code == TG_COMPLEX_CODE) {
        for (tg_operand *pairs = operands; pairs < operands + 2; pairs++) {
            pairs->element_bytes /= 2;
            for (int axis = 0; axis < tensor->ndim; axis++)
                pairs->strides[axis] *= 2;
            pairs->strides[tensor->ndim] = 1;
        }
        loop.shape[loop.rank++] = 2;
    }
    run->kernels->loop(run, &loop);
}

/* The addresses that a tensor with elements spans. */
static tg_span extent(const DLTensor *tensor)
{
    tg_operand operand = strided_operand(tensor);
    tg_span span = {(intptr_t)operand.data, (intptr_t)operand.data + operand.element_bytes};
    for (int axis = 0; axis < tensor->ndim; axis++) {
        int64_t reach = (tensor->shape[axis] - 1) * operand.strides[axis] * operand.element_bytes;
        *(reach < 0 ? &span.begin : &span.end) += reach;
    }
    return span;
}

/* False if each axis steps past all that the axes with smaller strides reach. */
static bool may_overlap_itself(const DLTensor *tensor)
{
    tg_operand operand = strided_operand(tensor);
    for (int axis = 0; axis < tensor->ndim; axis++) {
        int64_t reach = 0;
        for (int other = 0; other < tensor->ndim; other++)
            if (other != axis && labs(operand.strides[other]) <= labs(operand.strides[axis]))
                reach += (tensor->shape[other] - 1) * labs(operand.strides[other]);
        if (tensor->shape[axis] > 1 && labs(operand.strides[axis]) <= reach)
            return true;
    }
    return false;
}

static bool is_safe_to_change(tg_instance *instance, int64_t index)
{
    const tg_program *program = instance->program;
    tg_span own = extent(&instance->inputs[index]);
    for (int64_t i = 0; i < program->input_count; i++) {
        const DLTensor *other = &instance->inputs[i];
        if (element_count(other) == 0)
            continue;
        tg_span span = extent(other);
        if (i == index ? may_overlap_itself(other) : span.begin < own.end && own.begin < span.end)
            return tg_instance_fail(instance, TG_GUARD_FAILED,
                                    "the model changes %s in place, so it must not overlap %s",
                                    program->inputs[index].name,
                                    i == index ? "itself" : program->inputs[i].name);
    }
    return true;
}

typedef struct {
    const uint8_t *bytes;
    atomic_int *found;
} truths;

static void seek_other_truths(const void *context, tg_span span, void *scratch)
{
    typedef uint64_t line __attribute__((vector_size(16), aligned(1), may_alias));
    (void)scratch;
    const truths *t = context;
    const uint8_t *at = t->bytes + span.begin, *end = t->bytes + span.end;
    line all = {0};
    for (const line *next; end - at >= (int64_t)(4 * sizeof all); at += 4 * sizeof all)
        next = (const line *)at, all |= next[0] | next[1] | next[2] | next[3];
    for (; at < end; at++)
        all[0] |= *at;
    if ((all[0] | all[1]) & ~UINT64_C(0x0101010101010101))
        *t->found = 1;
}

/* As in PyTorch, any byte but 0 is true. The kernels take only 1 for that. */
static bool has_other_truths(tg_run *run, const DLTensor *dense)
{
    if (dense->dtype.code != TG_BOOL_CODE)
        return false;
    atomic_int found = 0;
    const double count = element_count(dense);
    tg_run_all_spans(run, seek_other_truths,
                     &(truths){(const uint8_t *)first_element(dense), &found}, (int64_t)count,
                     count);
    return found;
}

void tg_make_truths_one(uint8_t *bytes, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        bytes[i] = bytes[i] != 0;
}

bool tg_inputs_stage(tg_instance *instance)
{
    const tg_program *program = instance->program;
    for (int64_t i = 0; i < program->input_count; i++)
        if (!tg_run_fits(&instance->run, element_count(&instance->inputs[i])))
            return false;
    for (int64_t i = 0; i < program->input_count; i++) {
        const DLTensor *tensor = &instance->inputs[i];
        double bytes = element_count(tensor) * tensor->dtype.bits / 8;
        if (bytes > 0 && program->inputs[i].mutated && !is_safe_to_change(instance, i))
            return false;
        if (bytes > 0 && is_dense(tensor) && !has_other_truths(&instance->run, tensor))
            continue;
        if (!tg_instance_reserve(instance, &instance->staged[i], bytes))
            return false;
        void *dense = instance->run.input[i] = instance->staged[i].data;
        if (bytes > 0)
            copy(&instance->run, tensor, dense_operand(tensor, dense), strided_operand(tensor));
        if (tensor->dtype.code == TG_BOOL_CODE)
            tg_make_truths_one(dense, (int64_t)bytes);
    }
    return true;
}

void tg_inputs_write_back(tg_instance *instance)
{
    for (int64_t i = 0; i < instance->program->input_count; i++) {
        const DLTensor *tensor = &instance->inputs[i];
        void *dense = instance->run.input[i];
        if (instance->program->inputs[i].mutated && element_count(tensor) > 0 &&
            dense == instance->staged[i].data)
            copy(&instance->run, tensor, strided_operand(tensor), dense_operand(tensor, dense));
    }
}

static bool holds(const tg_block *block, const void *address)
{
    return (uintptr_t)address - (uintptr_t)block->data < block->bytes;
}

bool tg_inputs_lie_in(const tg_instance *instance, const tg_block *block)
{
    const int64_t count = instance->program && block->bytes ? instance->program->input_count : 0;
    for (int64_t i = 0; i < count; i++)
        if (holds(block, first_element(&instance->inputs[i])) ||
            holds(block, instance->inputs[i].shape))
            return true;
    return false;
}

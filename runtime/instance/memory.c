/* The memory of a call. What the dimensions size lies in one workspace, laid out before the first
 * step. What data sizes has a block of its own, which grows when its step comes. */
#include "runtime/instance/instance.h"

/* Rounded up to whole cache lines. What is past the limit stays so. A size is negative only in a
 * call that a later guard refuses. */
static double padded(double bytes)
{
    if (bytes > TG_SIZE_LIMIT)
        return bytes;
    return (double)(tg_divide_up(bytes > 0 ? (int64_t)bytes : 0, TG_CACHE_LINE) * TG_CACHE_LINE);
}

static bool place_slots(tg_instance *instance)
{
    double total = 0;
    for (int64_t i = 0; i < instance->program->slot_count; i++)
        total += padded(instance->slot_bytes[i]);
    if (!tg_instance_reserve(instance, instance->workspace, total))
        return false;
    char *next = instance->workspace->data;
    for (int64_t i = 0; i < instance->program->slot_count; i++) {
        instance->run.slot[i] = next;
        next += (size_t)padded(instance->slot_bytes[i]);
    }
    return true;
}

static bool holds_an_input(const tg_instance *instance, const tg_block *results)
{
    for (int64_t i = 0; i <= instance->most.outputs; i++)
        if (tg_inputs_lie_in(instance, &results[i]))
            return true;
    return false;
}

static bool place_outputs(tg_instance *instance)
{
    const tg_program *program = instance->program;
    instance->current_results = instance->results;
    while (holds_an_input(instance, instance->current_results))
        instance->current_results += instance->most.outputs + 1;
    double shape_bytes = 0;
    for (int64_t i = 0; i < program->output_count; i++) {
        if (!tg_run_reserve(&instance->run, &instance->run.output[i], instance->output_bytes[i]))
            return false;
        shape_bytes += program->outputs[i].rank * (double)sizeof(int64_t);
    }
    return tg_instance_reserve(instance, &instance->current_results[instance->most.outputs],
                               shape_bytes);
}

bool tg_memory_plan(tg_instance *instance)
{
    instance->program->plan(&instance->run, instance->output_bytes, instance->slot_bytes);
    return place_slots(instance) && place_outputs(instance);
}

/* The slots follow the outputs in one array. */
void *tg_run_reserve(tg_run *run, void **home, double bytes)
{
    tg_instance *instance = (tg_instance *)run;
    tg_block *block = home < run->slot ? &instance->current_results[home - run->output]
                                       : &instance->grown[home - run->slot];
    return *home = tg_instance_reserve(instance, block, padded(bytes)) ? block->data : NULL;
}

void tg_outputs_describe(tg_instance *instance, DLTensor *outputs)
{
    const tg_program *program = instance->program;
    int64_t *shape = (int64_t *)instance->current_results[instance->most.outputs].data;
    program->describe(&instance->run, shape);
    for (int64_t i = 0; i < program->output_count; i++) {
        const tg_port *port = &program->outputs[i];
        outputs[i] = (DLTensor){.data = instance->run.output[i],
                                .device = {kDLCPU, 0},
                                .ndim = port->rank,
                                .dtype = {port->code, port->bits, 1},
                                .shape = shape};
        shape += port->rank;
    }
}

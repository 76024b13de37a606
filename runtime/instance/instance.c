/* The life of an instance, and the course of a call: check, plan, run, hand over. */
#include "runtime/instance/instance.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/instance/cpus.h"
#include "runtime/instance/state.h"
#include "runtime/instance/workers.h"

static void fail_with(tg_instance *instance, tg_status status, const char *format,
                      va_list arguments)
{
    if (instance->status)
        return;
    instance->status = status;
    vsnprintf(instance->error, sizeof instance->error, format, arguments);
}

bool tg_instance_fail(tg_instance *instance, tg_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail_with(instance, status, format, arguments);
    va_end(arguments);
    return false;
}

static void refuse(tg_run *run, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail_with((tg_instance *)run, TG_GUARD_FAILED, format, arguments);
    va_end(arguments);
}

static void *zeroed(tg_instance *instance, int64_t count, size_t size)
{
    void *items = calloc(count + 1, size);
    if (!items)
        tg_instance_fail(instance, TG_OUT_OF_MEMORY, "cannot allocate an instance");
    return items;
}

static tg_counts most_of(const tg_module *module)
{
    tg_counts most = {0};
    for (int64_t i = 0; i < module->entry_count; i++) {
        const tg_program *own = module->entries[i];
        most = (tg_counts){
            tg_larger(most.inputs, own->input_count), tg_larger(most.outputs, own->output_count),
            tg_larger(most.dims, own->dim_count), tg_larger(most.slots, own->slot_count)};
    }
    return most;
}

static bool allocate(tg_instance *instance)
{
    const tg_counts most = instance->most = most_of(instance->module);
    tg_run *run = &instance->run;
    run->shape = zeroed(instance, most.inputs, sizeof *run->shape);
    run->dim = zeroed(instance, most.dims, sizeof *run->dim);
    run->input = zeroed(instance, most.inputs, sizeof(void *));
    run->real = zeroed(instance, most.dims, sizeof *run->real);
    run->output = zeroed(instance, most.outputs + most.slots, sizeof(void *));
    run->slot = run->output ? run->output + most.outputs : NULL;
    tg_blocks_new(instance);
    instance->inputs = zeroed(instance, most.inputs, sizeof(DLTensor));
    instance->slot_bytes = zeroed(instance, most.slots, sizeof(double));
    instance->output_bytes = zeroed(instance, most.outputs, sizeof(double));
    int32_t *threads = &instance->options.threads;
    int cpus = *threads == 1 ? 1 : (int)tg_smaller(tg_usable_cpus(), TG_MAX_THREADS);
    *threads = *threads ? *threads : cpus;
    if (!(instance->workers =
              tg_workers_new(run, *threads, cpus, instance->options.flushes_denormals)))
        return tg_instance_fail(instance, TG_OUT_OF_MEMORY, "cannot allocate an instance");
    return !instance->status && (instance->own_state = tg_first_state(instance));
}

tg_status tg_instance_open(const tg_module *module, const void *weights, const tg_kernels *kernels,
                           const tg_options *options, tg_instance **out)
{
    if (!out)
        return TG_BAD_ARGUMENT;
    tg_instance *instance = *out = calloc(1, sizeof *instance);
    if (!instance)
        return TG_OUT_OF_MEMORY;
    instance->module = module;
    instance->run = (tg_run){.kernels = kernels,
                             .weights = weights,
                             .reserve = tg_run_reserve,
                             .exchange = tg_run_exchange,
                             .extend = tg_run_extend,
                             .note_write = tg_run_note_write,
                             .refuse = refuse,
                             .fits = tg_run_fits};
    instance->is_usable = tg_options_take(instance, options) && allocate(instance);
    instance->run.kernels = kernels ? kernels : tg_kernels_for_cpu(instance->isa_cap);
    return instance->status;
}

/* The next call does it, so that it cannot disturb one in progress. */
void tg_instance_reset(tg_instance *instance)
{
    if (instance)
        atomic_store(&instance->is_to_reset, true);
}

static void reset_if_asked(tg_instance *instance)
{
    if (!atomic_load(&instance->is_to_reset) || !atomic_exchange(&instance->is_to_reset, false))
        return;
    instance->drawn = 0;
    if (!tg_state_clear(instance, instance->own_state))
        tg_instance_reset(instance);
}

/* Even, since it is an address. */
static uintptr_t this_thread(void)
{
    return (uintptr_t)pthread_self();
}

bool tg_instance_enter(tg_instance *instance)
{
    if (!instance || !instance->is_usable)
        return false;
    uintptr_t last = atomic_load(&instance->caller);
    if (last % 2 || !atomic_compare_exchange_strong(&instance->caller, &last, this_thread() + 1)) {
        atomic_store(&instance->has_had_two_callers, true);
        return false;
    }
    instance->status = TG_OK;
    instance->error[0] = 0;
    reset_if_asked(instance);
    return true;
}

tg_status tg_instance_leave(tg_instance *instance)
{
    const tg_status status = instance->status;
    atomic_store_explicit(&instance->caller, this_thread(), memory_order_release);
    return status;
}

/* A caller that was turned away must not touch the text, which is the other one's. */
const char *tg_instance_error(const tg_instance *instance)
{
    if (!instance)
        return "there is no instance";
    if (atomic_load(&instance->has_had_two_callers) &&
        atomic_load(&instance->caller) != this_thread())
        return "the instance was busy with another call: it serves one caller at a time, so give "
               "each thread its own";
    return instance->error;
}

void tg_instance_free(tg_instance *instance)
{
    if (!instance)
        return;
    tg_workers_free(instance->workers);
    tg_blocks_free(instance);
    tg_state_free(instance->own_state);
    const tg_run *run = &instance->run;
    void *owned[] = {run->shape,
                     run->dim,
                     run->real,
                     run->input,
                     run->output,
                     (void *)instance->options.ops,
                     instance->inputs,
                     instance->slot_bytes,
                     instance->output_bytes,
                     instance};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++)
        free(owned[i]);
}

static void take_step(tg_instance *instance)
{
    int64_t index = instance->run.next++;
    const tg_compiled_step *step = &instance->program->steps[index];
    if (!instance->options.profile) {
        step->run(&instance->run);
        return;
    }
    instance->report = (tg_step_report){index, step->name, "", step->origin};
    double start = tg_now_in_seconds();
    step->run(&instance->run);
    instance->report.seconds = tg_now_in_seconds() - start;
    instance->options.profile(instance->options.profile_context, &instance->report);
}

static void call(tg_instance *instance, DLTensor *outputs)
{
    const tg_program *program = instance->program;
    tg_run *run = &instance->run;
    if (!tg_inputs_accept(instance))
        return;
    tg_blocks_review(instance);
    program->check(run);
    if (instance->status || !tg_inputs_stage(instance) || !tg_memory_plan(instance))
        return;
    uint64_t drawn = instance->drawn;
    for (run->next = 0; run->next < program->step_count && !instance->status;)
        if (run->next > program->first_final_step || !tg_run_stops(run))
            take_step(instance);
    if (instance->status) {
        for (int64_t i = 0; i < program->undo_count; i++)
            program->steps[program->step_count + i].run(run);
        instance->drawn = drawn;
        return;
    }
    tg_inputs_write_back(instance);
    tg_outputs_describe(instance, outputs);
}

static bool has_count(tg_instance *instance, const char *what, const void *array, size_t count,
                      int64_t expected)
{
    if (count != (size_t)expected)
        return tg_instance_fail(instance, TG_BAD_ARGUMENT, "%s_count is %zu, but the model has %ld",
                                what, count, expected);
    return array || !count || tg_instance_fail(instance, TG_BAD_ARGUMENT, "%ss is NULL", what);
}

static const tg_program *entry_point(tg_instance *instance, size_t entry)
{
    const int64_t count = instance->module->entry_count;
    if (entry < (size_t)count)
        return instance->module->entries[entry];
    tg_instance_fail(instance, TG_BAD_ARGUMENT, "entry is %zu, but must be in 0..%ld", entry,
                     count - 1);
    return NULL;
}

tg_status tg_instance_call(tg_instance *instance, size_t entry, tg_state *state,
                           const DLTensor *inputs, size_t input_count, DLTensor *outputs,
                           size_t output_count)
{
    if (!tg_instance_enter(instance))
        return TG_BAD_ARGUMENT;
    uint64_t float_state = tg_float_state_reset(instance->options.flushes_denormals);
    tg_watch_start(instance);
    const tg_program *program = entry_point(instance, entry);
    if (program && has_count(instance, "input", inputs, input_count, program->input_count) &&
        has_count(instance, "output", outputs, output_count, program->output_count) &&
        tg_state_take(instance, state)) {
        instance->program = program;
        for (size_t i = 0; i < input_count; i++)
            instance->inputs[i] = inputs[i];
        call(instance, outputs);
        tg_state_let_go(instance);
    }
    if (instance->status == TG_OUT_OF_MEMORY)
        tg_blocks_release(instance);
    tg_workers_dismiss(instance->workers);
    tg_float_state_restore(float_state);
    return tg_instance_leave(instance);
}

tg_status tg_instance_run(tg_instance *instance, const DLTensor *inputs, size_t input_count,
                          DLTensor *outputs, size_t output_count)
{
    return tg_instance_call(instance, 0, NULL, inputs, input_count, outputs, output_count);
}

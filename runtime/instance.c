/* The life of an instance, and the course of a call: check, plan, run, hand over. */
#include "runtime/instance.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "runtime/workers.h"

enum { MAX_THREADS = 1024, MAX_OPTIONS_BYTES = 4096 };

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

static bool read_options(tg_instance *instance, const tg_options *given)
{
    tg_options options = {0};
    if (given) {
        if (given->size < offsetof(tg_options, seed) || given->size > MAX_OPTIONS_BYTES)
            return tg_instance_fail(instance, TG_BAD_ARGUMENT,
                                    "options.size is %u: set it to sizeof(tg_options)",
                                    given->size);
        for (size_t i = sizeof options; i < given->size; i++)
            if (((const char *)given)[i])
                return tg_instance_fail(instance, TG_BAD_ARGUMENT,
                                        "the option at byte %zu is newer than this library", i);
        memcpy(&options, given, tg_smaller(given->size, sizeof options));
    }
    if (options.threads < 0 || options.threads > MAX_THREADS)
        return tg_instance_fail(instance, TG_BAD_ARGUMENT,
                                "options.threads is %d, but must be in 0..%d", options.threads,
                                MAX_THREADS);
    if (options.max_pixels < 0)
        return tg_instance_fail(instance, TG_BAD_ARGUMENT,
                                "options.max_pixels is %ld, but cannot be negative",
                                options.max_pixels);
    options.size = sizeof options;
    options.threads = options.threads ? options.threads : tg_usable_cpus();
    options.max_pixels = options.max_pixels ? options.max_pixels : TG_DEFAULT_MAX_PIXELS;
    instance->options = options;
    return tg_host_ops_take(instance);
}

static void *zeroed(tg_instance *instance, int64_t count, size_t size)
{
    void *items = calloc(count + 1, size);
    if (!items)
        tg_instance_fail(instance, TG_OUT_OF_MEMORY, "cannot allocate an instance");
    return items;
}

static bool allocate(tg_instance *instance)
{
    const tg_program *program = instance->program;
    tg_run *run = &instance->run;
    run->shape = zeroed(instance, program->input_count, sizeof *run->shape);
    run->dim = zeroed(instance, program->dim_count, sizeof *run->dim);
    run->input = zeroed(instance, program->input_count, sizeof(void *));
    run->real = zeroed(instance, program->dim_count, sizeof *run->real);
    run->output = zeroed(instance, program->output_count + program->slot_count, sizeof(void *));
    run->state = zeroed(instance, program->state_count, sizeof(void *));
    run->slot = run->output ? run->output + program->output_count : NULL;
    instance->grown = zeroed(instance, program->slot_count, sizeof(tg_block));
    instance->states = zeroed(instance, program->state_count, sizeof(tg_block));
    instance->staged = zeroed(instance, program->input_count, sizeof(tg_block));
    instance->results = zeroed(instance, TG_RESULT_BLOCKS(program), sizeof(tg_block));
    instance->inputs = zeroed(instance, program->input_count, sizeof(DLTensor));
    instance->slot_bytes = zeroed(instance, program->slot_count, sizeof(double));
    instance->output_bytes = zeroed(instance, program->output_count, sizeof(double));
    if (!(instance->workers = tg_workers_new(instance->options.threads)))
        return tg_instance_fail(instance, TG_OUT_OF_MEMORY, "cannot allocate an instance");
    for (int64_t i = 0; i < program->state_count && !instance->status; i++) {
        tg_instance_reserve(instance, &instance->states[i], (double)program->states[i].bytes);
        run->state[i] = instance->states[i].data;
    }
    return !instance->status;
}

tg_status tg_instance_open(const tg_program *program, const void *weights,
                           const tg_kernels *kernels, const tg_options *options, tg_instance **out)
{
    if (!out)
        return TG_BAD_ARGUMENT;
    tg_instance *instance = *out = calloc(1, sizeof *instance);
    if (!instance)
        return TG_OUT_OF_MEMORY;
    const char *cap = getenv("TG_ISA");
    bool is_known = tg_isa_named(cap, &instance->isa_cap);
    instance->program = program;
    instance->run = (tg_run){.kernels = kernels ? kernels : tg_kernels_for_cpu(instance->isa_cap),
                             .weights = weights,
                             .reserve = tg_run_reserve,
                             .refuse = refuse,
                             .fits = tg_run_fits};
    if (!kernels && !is_known)
        tg_instance_fail(instance, TG_BAD_ARGUMENT,
                         "TG_ISA is \"%s\", but must be generic, avx2, avx512, amx or neon", cap);
    instance->is_usable =
        !instance->status && read_options(instance, options) && allocate(instance);
    tg_instance_reset(instance);
    return instance->status;
}

void tg_instance_reset(tg_instance *instance)
{
    if (!instance || !instance->is_usable)
        return;
    instance->drawn = 0;
    for (int64_t i = 0; i < instance->program->state_count; i++) {
        const tg_state *state = &instance->program->states[i];
        memcpy(instance->run.state[i], instance->run.weights + state->offset, state->bytes);
    }
}

const char *tg_instance_error(const tg_instance *instance)
{
    return instance ? instance->error : "there is no instance";
}

static void free_blocks(tg_block *blocks, int64_t count)
{
    for (int64_t i = 0; blocks && i < count; i++)
        free(blocks[i].data);
    free(blocks);
}

void tg_instance_free(tg_instance *instance)
{
    if (!instance)
        return;
    tg_workers_free(instance->workers);
    free_blocks(instance->states, instance->program->state_count);
    free_blocks(instance->staged, instance->program->input_count);
    free_blocks(instance->grown, instance->program->slot_count);
    free_blocks(instance->results, TG_RESULT_BLOCKS(instance->program));
    const tg_run *run = &instance->run;
    void *owned[] = {run->shape,
                     run->dim,
                     run->real,
                     run->input,
                     run->output,
                     run->state,
                     (void *)instance->options.ops,
                     instance->shared.data,
                     instance->passing.data,
                     instance->scratch.data,
                     instance->zeros.data,
                     instance->workspace.data,
                     instance->inputs,
                     instance->slot_bytes,
                     instance->output_bytes,
                     instance};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++)
        free(owned[i]);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void take_step(tg_instance *instance)
{
    int64_t index = instance->run.next++;
    const tg_step *step = &instance->program->steps[index];
    if (!instance->options.profile) {
        step->run(&instance->run);
        return;
    }
    instance->report = (tg_step_report){index, step->name, "", step->origin};
    double start = now();
    step->run(&instance->run);
    instance->report.seconds = now() - start;
    instance->options.profile(instance->options.profile_context, &instance->report);
}

static void call(tg_instance *instance, DLTensor *outputs)
{
    const tg_program *program = instance->program;
    tg_run *run = &instance->run;
    if (!tg_inputs_accept(instance))
        return;
    program->check(run);
    if (instance->status || !tg_inputs_stage(instance) || !tg_memory_plan(instance))
        return;
    uint64_t drawn = instance->drawn;
    for (run->next = 0; run->next < program->step_count && !instance->status;)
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

tg_status tg_instance_run(tg_instance *instance, const DLTensor *inputs, size_t input_count,
                          DLTensor *outputs, size_t output_count)
{
    if (!instance || !instance->is_usable || atomic_flag_test_and_set(&instance->is_busy))
        return TG_BAD_ARGUMENT;
    unsigned float_modes = tg_float_modes_reset();
    instance->status = TG_OK;
    instance->error[0] = 0;
    if (has_count(instance, "input", inputs, input_count, instance->program->input_count) &&
        has_count(instance, "output", outputs, output_count, instance->program->output_count)) {
        for (size_t i = 0; i < input_count; i++)
            instance->inputs[i] = inputs[i];
        call(instance, outputs);
    }
    tg_status status = instance->status;
    tg_float_modes_restore(float_modes);
    atomic_flag_clear(&instance->is_busy);
    return status;
}

/* Stopping a call: by another thread, by the host's poll, or at its deadline. The calling thread
 * looks between steps, and between the tasks of a kernel. */
#include <math.h>
#include <time.h>

#include "runtime/instance/instance.h"

double tg_now_in_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void tg_instance_cancel(tg_instance *instance)
{
    if (instance)
        atomic_store(&instance->is_to_stop, true);
}

static bool needs_clock(const tg_options *options)
{
    return options->max_seconds > 0 || options->poll;
}

void tg_watch_start(tg_instance *instance)
{
    const tg_options *options = &instance->options;
    atomic_store_explicit(&instance->is_to_stop, false, memory_order_relaxed);
    if (!needs_clock(options))
        return;
    const double now = tg_now_in_seconds();
    instance->deadline = options->max_seconds > 0 ? now + options->max_seconds : INFINITY;
    instance->next_poll = options->poll ? now + options->poll_seconds : INFINITY;
}

static void look_at_clock(tg_instance *instance)
{
    const tg_options *options = &instance->options;
    const double now = tg_now_in_seconds();
    if (now >= instance->deadline) {
        tg_instance_fail(instance, TG_CANCELLED,
                         "the call was stopped after %g s, which is options.max_seconds",
                         options->max_seconds);
        tg_instance_cancel(instance);
    } else if (now >= instance->next_poll) {
        if (options->poll(options->poll_context))
            tg_instance_cancel(instance);
        instance->next_poll = tg_now_in_seconds() + options->poll_seconds;
    }
}

bool tg_run_is_stopping(const tg_run *run)
{
    return atomic_load_explicit(&((const tg_instance *)run)->is_to_stop, memory_order_relaxed);
}

bool tg_run_stops(tg_run *run)
{
    tg_instance *instance = (tg_instance *)run;
    if (needs_clock(&instance->options) && !tg_run_is_stopping(run))
        look_at_clock(instance);
    return tg_run_is_stopping(run) &&
           !tg_instance_fail(instance, TG_CANCELLED, "the call was cancelled");
}

/* The arithmetic peak, which a profile holds each kernel against. */
#include "runtime/kernels/kernels.h"

enum {
    ROUNDS = 1 << 16,
    ENGINE_ROUNDS = 1 << 11,
    TASKS_PER_THREAD = 4,
    CHAINS = 12, /* hide the latency of each other */
};

typedef struct {
    const tg_brick_engine *engine;
    double *multiply_adds; /* of a task */
} idling;

static double multiply_idly(float seed, float *out_total)
{
    vec sums[CHAINS], half = splat(0.5F), total = {0};
    UNROLLED
    for (int i = 0; i < CHAINS; i++)
        sums[i] = splat(seed + (float)i);
    for (int round = 0; round < ROUNDS; round++) {
        UNROLLED
        for (int i = 0; i < CHAINS; i++)
            sums[i] = multiply_add(sums[i], half, half);
    }
    UNROLLED
    for (int i = 0; i < CHAINS; i++)
        total += sums[i];
    store(out_total, total);
    return (double)ROUNDS * CHAINS * LANES;
}

static void idle(const void *context, int64_t task, void *scratch)
{
    const idling *job = context;
    double done =
        job->engine ? job->engine->idle(ENGINE_ROUNDS) : multiply_idly((float)task, scratch);
    if (task == 0)
        *job->multiply_adds = done;
}

double ISA(saturate)(tg_run *run, tg_precision precision)
{
    double each = 0;
    idling job = {tg_run_engine(run, precision), &each};
    int64_t tasks = tg_run_threads(run, INFINITY) * TASKS_PER_THREAD;
    tg_run_job(run, (tg_job){idle, &job, tasks, INFINITY, sizeof(vec)});
    return 2 * each * (double)tasks / (job.engine && precision == TG_BF16X3 ? 3 : 1);
}

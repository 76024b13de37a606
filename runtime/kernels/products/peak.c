/* The arithmetic peak, which a profile holds each kernel against. */
#include "runtime/kernels/kernels.h"

enum {
    ROUNDS = 1 << 16,
    ENGINE_ROUNDS = 1 << 11,
    DOT_ROUNDS = 1 << 7,
    DOT_DEPTH = 1024,
    DOT_ROWS = 32,
    TASKS_PER_THREAD = 4,
    CHAINS = 12, /* hide the latency of each other */
};

typedef struct {
    const tg_brick_engine *engine;
    const tg_dot_engine *dots;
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

/* Every row is the same, and so is every panel, so all stays in L1. */
typedef struct {
    _Alignas(TG_CACHE_LINE) char w[sizeof(tg_panel_head) + (size_t)DOT_DEPTH * TG_PANEL];
    uint8_t x[DOT_DEPTH];
    int32_t sums[DOT_ROWS * TG_DOT_COLUMNS];
} idle_operands;

static double multiply_zeros(const tg_dot_engine *dots, idle_operands *zeros)
{
    memset(zeros, 0, sizeof *zeros);
    const tg_dot_product p = {dots->tile_rows, TG_DOT_PANELS,       DOT_DEPTH,        zeros->x,
                              .w = zeros->w,   .sums = zeros->sums, .ahead = zeros->w};
    for (int round = 0; round < DOT_ROUNDS; round++)
        dots->multiply(&p);
    return (double)DOT_ROUNDS * (double)p.rows * TG_DOT_COLUMNS * DOT_DEPTH;
}

static void idle(const void *context, int64_t task, void *scratch)
{
    const idling *job = context;
    double done = job->dots     ? multiply_zeros(job->dots, scratch)
                  : job->engine ? job->engine->idle(ENGINE_ROUNDS)
                                : multiply_idly((float)task, scratch);
    if (task == 0)
        *job->multiply_adds = done;
}

double ISA(saturate)(tg_run *run, tg_weight_format format)
{
    double each = 0;
    idling job = {tg_run_engine(run, format), tg_is_in_integers(format) ? tg_run_dots(run) : NULL,
                  &each};
    int64_t tasks = tg_run_threads(run, INFINITY) * TASKS_PER_THREAD;
    tg_run_job(run, (tg_job){idle, &job, tasks, INFINITY, sizeof(idle_operands)});
    return 2 * each * (double)tasks / (job.engine && format == TG_BF16X3 ? 3 : 1);
}

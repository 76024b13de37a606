/* What the runtime offers to kernels during a call. */
#ifndef TG_RUNTIME_INSTANCE_RUN_H
#define TG_RUNTIME_INSTANCE_RUN_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/kernels/products/dots/dots.h"
#include "runtime/kernels/products/engines/engine.h"
#include "runtime/program.h"

enum { TG_CACHE_LINE = 64 };

/* `scratch` is the running thread's own, and keeps its contents from one task to the next. */
typedef void tg_task(const void *context, int64_t index, void *scratch);

typedef struct {
    tg_task *task;
    const void *context;
    int64_t count;
    double cost;          /* of all tasks, in multiply-adds; small jobs stay on one thread */
    double scratch_bytes; /* the first TG_CACHE_LINE of them start each job as zeros */
    bool must_finish;     /* even if the call is stopped */
} tg_job;

/* Runs each task once, in any order. Fails the call, and runs none, if there is no scratch memory.
 * Once the call is stopped, it leaves tasks out. */
void tg_run_job(tg_run *run, tg_job job);
/* Fails the call, and is true, if it was cancelled or its time is up. For the calling thread. */
bool tg_run_stops(tg_run *run);
/* Whether it is about to. For any thread. */
bool tg_run_is_stopping(const tg_run *run);
/* How many threads a job of this cost gets. */
int64_t tg_run_threads(const tg_run *run, double cost);
/* Says, for a profile, what the step does. The `algorithm` may be NULL. */
void tg_run_tally(tg_run *run, const char *algorithm, double flops, double bytes);
/* At least `count` zeros, or NULL after failing the call. */
const float *tg_run_zeros(tg_run *run, int64_t count);

/* Memory for all threads of one kernel, or NULL after failing the call. */
void *tg_run_shared(tg_run *run, double bytes);
/* Likewise, for what passes from one kernel to the next within a step. */
void *tg_run_passing(tg_run *run, double bytes);

/* The CPU's bfloat16 instructions, if it has some that gain in this format. */
const tg_brick_engine *tg_run_engine(tg_run *run, tg_weight_format format);
/* The best that it has for bytes. */
const tg_dot_engine *tg_run_dots(tg_run *run);

/* The kernels that are the same on every instruction set. */
#define TG_NOT_HERE(...)
#define TG_PORTABLE_CALLED(name, call) void tg_portable_##name(tg_run *, const call *);
#define TG_PORTABLE_INVOKED(kernel, name, purity) tg_custom_function tg_portable_##name;
TG_CALLED_KERNELS(TG_PORTABLE_CALLED, TG_NOT_HERE)
TG_INVOKED_KERNELS(TG_PORTABLE_INVOKED, TG_NOT_HERE)
void tg_portable_reduce(tg_run *run, const tg_reduce *reduce);
void tg_run_random(tg_run *run, double *y, int64_t count);
void tg_run_invoke(tg_run *run, const tg_invocation *invocation);

/* A result whose sizes are all known. NULL if the call has failed. */
static inline void *tg_expected_result(tg_custom_call *call, size_t index)
{
    const DLTensor *expected = &call->expected[index];
    return call->result(call, index, expected->dtype, expected->ndim, expected->shape);
}

/* The first result of a call, as one axis of the expected type. NULL if the call has failed. */
static inline void *tg_listed_result(tg_custom_call *call, int64_t count)
{
    return call->result(call, 0, call->expected[0].dtype, 1, &count);
}

static inline int64_t tg_smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t tg_larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* One step of float32 arithmetic, done in double precision and then rounded, loses nothing. */
static inline double tg_rounded(bool is_single, double x)
{
    return is_single ? (float)x : x;
}

/* for a >= 0 and b > 0 */
static inline int64_t tg_divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

/* Part `index` of 0..total cut into `parts` that differ by at most one. */
static inline tg_span tg_share(int64_t total, int64_t parts, int64_t index)
{
    int64_t size = total / parts, longer = total % parts;
    int64_t begin = index * size + tg_smaller(index, longer);
    return (tg_span){begin, begin + size + (index < longer)};
}

/* Runs `work` over parts of 0..total, as many as keep the threads busy. */
void tg_run_spans(tg_run *run, tg_span_work *work, const void *context, int64_t total, double cost,
                  double scratch_bytes);
/* The same, to the end even if the call is stopped. */
void tg_run_all_spans(tg_run *run, tg_span_work *work, const void *context, int64_t total,
                      double cost);

#endif

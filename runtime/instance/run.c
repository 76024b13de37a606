/* Memory and threads for the kernels of a call. */
#include <math.h>
#include <string.h>

#include "runtime/instance/instance.h"
#include "runtime/instance/workers.h"

/* Handing out a job costs about a microsecond, and moving its data between cores a few more. This
 * many multiply-adds take about five. */
#define SMALLEST_SHARED_COST 2e5

/* A call can be stopped between tasks. This many multiply-adds take some milliseconds. */
#define LARGEST_SPAN_COST 1e8

enum { SPANS_PER_THREAD = 4 };

int tg_run_fits(tg_run *run, double size)
{
    return (size <= TG_SIZE_LIMIT && size >= -TG_SIZE_LIMIT) ||
           tg_instance_fail((tg_instance *)run, TG_OUT_OF_MEMORY,
                            "the inputs lead to a size of %.3g, and the limit is 2^55", size);
}

void *tg_run_shared(tg_run *run, double bytes)
{
    tg_instance *instance = (tg_instance *)run;
    return tg_instance_reserve(instance, instance->shared, bytes) ? instance->shared->data : NULL;
}

void *tg_run_passing(tg_run *run, double bytes)
{
    tg_instance *instance = (tg_instance *)run;
    return tg_instance_reserve(instance, instance->passing, bytes) ? instance->passing->data : NULL;
}

/* Sought only when wanted, because asking for AMX enlarges the process's signal frames. */
const tg_brick_engine *tg_run_engine(tg_run *run, tg_weight_format format)
{
    tg_instance *instance = (tg_instance *)run;
    if (!tg_is_in_bricks(format))
        return NULL;
    if (!instance->has_sought_engine)
        instance->engine = tg_engine_for_cpu(instance->isa_cap);
    instance->has_sought_engine = true;
    return instance->engine && tg_parts_of(format) <= instance->engine->most_parts
               ? instance->engine
               : NULL;
}

const tg_dot_engine *tg_run_dots(tg_run *run)
{
    tg_instance *instance = (tg_instance *)run;
    if (!instance->dots)
        instance->dots = tg_dots_for_cpu(instance->isa_cap);
    return instance->dots;
}

const float *tg_run_zeros(tg_run *run, int64_t count)
{
    tg_instance *instance = (tg_instance *)run;
    tg_block *zeros = instance->zeros;
    size_t before = zeros->bytes;
    if (!tg_instance_reserve(instance, zeros, (double)count * sizeof(float)))
        return NULL;
    if (zeros->bytes != before)
        memset(zeros->data, 0, zeros->bytes);
    return (const float *)zeros->data;
}

void tg_run_tally(tg_run *run, const char *algorithm, double flops, double bytes)
{
    tg_step_report *report = &((tg_instance *)run)->report;
    report->algorithm = algorithm ? algorithm : "";
    report->flops = flops;
    report->bytes = bytes;
}

int64_t tg_run_threads(const tg_run *run, double cost)
{
    return cost < SMALLEST_SHARED_COST ? 1 : ((const tg_instance *)run)->options.threads;
}

void tg_run_job(tg_run *run, tg_job job)
{
    tg_instance *instance = (tg_instance *)run;
    int64_t threads = job.count > 1 ? tg_run_threads(run, job.cost) : 1;
    size_t stride = 0;
    char *scratch = NULL;
    if (job.scratch_bytes > 0) {
        if (!tg_run_fits(run, job.scratch_bytes))
            return;
        stride = tg_divide_up((int64_t)job.scratch_bytes, TG_CACHE_LINE) * TG_CACHE_LINE;
        if (!tg_instance_reserve(instance, instance->scratch, (double)stride * (double)threads))
            return;
        scratch = instance->scratch->data;
        for (int64_t i = 0; i < threads; i++)
            memset(scratch + i * stride, 0, TG_CACHE_LINE);
    }
    if (threads > 1)
        tg_workers_run(instance->workers, &job, scratch, stride);
    else
        for (int64_t i = 0; i < job.count && (!i || job.must_finish || !tg_run_stops(run)); i++)
            job.task(job.context, i, scratch);
}

typedef struct {
    tg_span_work *work;
    const void *context;
    int64_t total, parts;
} spans;

static void run_span(const void *context, int64_t index, void *scratch)
{
    const spans *s = context;
    s->work(s->context, tg_share(s->total, s->parts, index), scratch);
}

static void run_spans(tg_run *run, spans s, tg_job job)
{
    const int64_t threads = tg_run_threads(run, job.cost);
    s.parts = threads > 1 ? threads * SPANS_PER_THREAD : 1;
    if (!job.must_finish)
        s.parts = tg_larger(s.parts, (int64_t)fmin(job.cost / LARGEST_SPAN_COST, (double)s.total));
    job.task = run_span;
    job.context = &s;
    job.count = s.parts = tg_smaller(s.total, s.parts);
    tg_run_job(run, job);
}

void tg_run_spans(tg_run *run, tg_span_work *work, const void *context, int64_t total, double cost,
                  double scratch_bytes)
{
    run_spans(run, (spans){work, context, total},
              (tg_job){.cost = cost, .scratch_bytes = scratch_bytes});
}

void tg_run_all_spans(tg_run *run, tg_span_work *work, const void *context, int64_t total,
                      double cost)
{
    run_spans(run, (spans){work, context, total}, (tg_job){.cost = cost, .must_finish = true});
}

/* Times the methods for one op, with the tool's own copy of the kernels and on made-up numbers. */
#ifdef __x86_64__
#include <cpuid.h>
#endif
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "aot/tuning/measure.h"
#include "aot/tuning/tuning.h"
#include "support/log.h"

enum {
    MOST_ROUNDS = 15,
    FEWEST_ROUNDS = 3,
    MOST_CANDIDATES = 24,
    COLD_BYTES = 128 << 20, /* of weights, which is more than a cache keeps */
};

#define SHORTEST_TIMING 2e-4 /* seconds: shorter calls are repeated */
#define LONGEST_TRIAL 0.5    /* seconds, once there have been the fewest rounds */
#define WORTHWHILE 0.97      /* of the default's time; a smaller gain may be noise */
#define AGREEMENT 1e-4       /* of the largest result */

/* ---- Names ---- */

static void append_sizes(tg_text *text, const char *label, const int64_t sizes[3], int64_t usual)
{
    if (sizes[0] != usual || sizes[1] != usual || sizes[2] != usual)
        tg_text_printf(text, " %s %" PRId64 "x%" PRId64 "x%" PRId64, label, sizes[0], sizes[1],
                       sizes[2]);
}

const char *tg_work_text(tg_arena *arena, const tg_chain *work)
{
    const tg_conv *first = &work->stages[0].layer;
    tg_text text = {.arena = arena};
    tg_text_printf(&text, "%s, batch %" PRId64 ",", tg_formats[first->format].name, first->batch);
    append_sizes(&text, "input", first->window.input, -1);
    for (const tg_stage *stage = work->stages; stage < work->stages + work->count; stage++) {
        const tg_conv *c = &stage->layer;
        tg_text_printf(&text, ", %s %" PRId64 " to %" PRId64,
                       TG_ROWS(TG_STAGE_KINDS)[stage->kind].name, c->channels, c->filters);
        if (stage->kind == TG_STAGE_CONV && c->groups > 1)
            tg_text_printf(&text, " groups %" PRId64, c->groups);
        append_sizes(&text, "kernel", c->window.kernel, 1);
        append_sizes(&text, "stride", c->window.stride, 1);
        append_sizes(&text, "dilation", c->window.dilation, 1);
        append_sizes(&text, "padding", c->window.padding, 0);
        if (memcmp(c->window.input, c->window.output, sizeof c->window.input) != 0)
            append_sizes(&text, "output", c->window.output, -1);
    }
    return text.data;
}

/* Virtual machines blur the name, so the signature of family and model goes with it. */
static const char *cpu_name(tg_arena *arena)
{
#ifdef __aarch64__
    uint64_t signature;
    __asm__("mrs %0, midr_el1" : "=r"(signature)); /* which Linux answers */
    return tg_format(arena, "aarch64 (%x)", (unsigned)signature);
#else
    unsigned brand[13] = {0}, signature = 0, unused[3];
    for (unsigned i = 0, *to = brand; i < 3; i++, to += 4)
        __get_cpuid(0x80000002 + i, &to[0], &to[1], &to[2], &to[3]);
    __get_cpuid(1, &signature, &unused[0], &unused[1], &unused[2]);
    tg_text name = {.arena = arena};
    for (const char *c = (const char *)brand; *c; c++)
        if (*c > ' ' || (*c == ' ' && name.length && c[1] > ' '))
            tg_text_append(&name, c, 1);
    return tg_format(arena, "%s (%x)", tg_text_string(&name), signature);
#endif
}

const char *tg_cpu_text(tg_arena *arena, tg_instance *instance, tg_weight_format format)
{
    const tg_brick_engine *engine = tg_run_engine(&instance->run, format);
    return tg_format(arena, "%s, %s", cpu_name(arena),
                     engine ? engine->name : instance->run.kernels->name);
}

/* ---- Operands ---- */

static double floats_in(int64_t batch, const int64_t sizes[3], int64_t channels)
{
    return (double)batch * (double)sizes[0] * (double)sizes[1] * (double)sizes[2] *
           (double)channels;
}

/* At least as many as any packing takes. */
static double weight_floats(const tg_stage *stage)
{
    const tg_conv *c = &stage->layer;
    double depth = floats_in(1, c->window.kernel, c->channels / c->groups);
    if (stage->kind != TG_STAGE_CONV)
        return ceil(depth * (double)c->filters / TG_PANEL) * TG_PANEL;
    int64_t columns = tg_divide_up(c->filters / c->groups, TG_BRICK) * TG_BRICK;
    return (double)c->groups * ceil(depth / TG_BRICK) * TG_BRICK * (double)columns;
}

double tg_weight_bytes(const tg_chain *work)
{
    double floats = 0;
    for (int64_t i = 0; i < work->count; i++)
        floats += weight_floats(&work->stages[i]);
    return floats * sizeof(float);
}

/* Each half of each number is also a bfloat16, of a size near 1/8. */
static bool make_up(tg_instance *instance, tg_block *block, double bytes)
{
    size_t before = block->bytes;
    if (!tg_instance_reserve(instance, block, bytes))
        return false;
    uint32_t *words = (uint32_t *)block->data, state = 1;
    for (size_t i = 0; block->bytes != before && i < block->bytes / sizeof *words; i++) {
        state = state * 1664525 + 1013904223;
        words[i] = ((state ^ state >> 16) & 0x80ff80ff) | 0x3d003d00;
    }
    return true;
}

/* ---- Trials ---- */

typedef struct {
    tg_method method;
    double seconds[MOST_ROUNDS];
} candidate;

typedef struct {
    tg_bench *bench;
    tg_chain work;
    tg_block x, y, expected;
    size_t results, next_weights;          /* floats, and bytes */
    candidate candidates[MOST_CANDIDATES]; /* the first is the default */
    size_t count;
    int64_t repeats;
} trial;

static void call(trial *t, tg_method method, size_t weights_at)
{
    tg_run *run = &t->bench->instance->run;
    const float *w = (const float *)(t->bench->weights.data + weights_at);
    for (int64_t i = 0; i < t->work.count; w += (size_t)weight_floats(&t->work.stages[i++]))
        t->work.stages[i].layer.w = w;
    if (t->work.count > 1) {
        t->work.method = method;
        run->kernels->chain(run, &t->work);
    } else {
        t->work.stages[0].layer.method = method;
        run->kernels->conv(run, &t->work.stages[0].layer);
    }
}

/* Each call gets other weights, since in a model the rest have pushed them out of the cache. The
 * first is not timed: it finds the operands where another method left them. */
static double seconds_for(trial *t, tg_method method)
{
    const size_t bytes = (size_t)tg_weight_bytes(&t->work);
    double start = 0;
    for (int64_t i = 0; i <= t->repeats; i++, t->next_weights += bytes) {
        start = i == 1 ? tg_seconds() : start;
        if (t->next_weights + bytes > t->bench->weights.bytes)
            t->next_weights = 0;
        call(t, method, t->next_weights);
    }
    return (tg_seconds() - start) / (double)t->repeats;
}

static bool agrees(const trial *t)
{
    const float *got = (const float *)t->y.data, *want = (const float *)t->expected.data;
    double largest = 0;
    for (size_t i = 0; i < t->results; i++)
        largest = fmax(largest, fabsf(want[i]));
    for (size_t i = 0; i < t->results; i++)
        if (!(fabsf(got[i] - want[i]) <= AGREEMENT * largest))
            return false;
    return true;
}

/* A method is a candidate if the kernel takes it up, and then it has to give the direct result. */
static bool admit(trial *t, tg_method method, tg_error *error)
{
    memset(t->y.data, 0xff, t->results * sizeof(float));
    call(t, method, 0);
    const char *taken = t->bench->instance->report.algorithm;
    if ((method.algorithm == TG_WINOGRAD && strcmp(taken, "winograd") != 0) ||
        (method.algorithm == TG_BANDS && strcmp(taken, "bands") != 0))
        return true;
    t->candidates[t->count++].method = method;
    return t->bench->instance->status || agrees(t) ||
           tg_fail(error, TG_FAILED,
                   "two methods for %s disagree, which is a fault of tgexport or of the machine",
                   tg_work_text(t->bench->arena, &t->work));
}

/* The likeliest come first, in case time runs out. */
static const tg_method for_layers[] = {
    {TG_DIRECT},          {TG_WINOGRAD},         {TG_DIRECT, 48},       {TG_DIRECT, 288},
    {TG_DIRECT, 0, 256},  {TG_WINOGRAD, 24},     {TG_WINOGRAD, 0, 256}, {TG_DIRECT, 96},
    {TG_DIRECT, 24},      {TG_DIRECT, 288, 512}, {TG_DIRECT, 0, 4096},  {TG_WINOGRAD, 96},
    {TG_WINOGRAD, 0, 64}, {TG_WINOGRAD, 24, 256}};
static const tg_method for_chains[] = {{TG_DIRECT},   {TG_BANDS},     {TG_BANDS, 4}, {TG_BANDS, 8},
                                       {TG_BANDS, 2}, {TG_BANDS, 16}, {TG_BANDS, 1}};

static bool gather_candidates(trial *t, double deadline, bool *out_is_complete, tg_error *error)
{
    const bool is_chain = t->work.count > 1;
    const size_t count = is_chain ? TG_COUNT(for_chains) : TG_COUNT(for_layers);
    call(t, (tg_method){TG_DIRECT}, 0);
    memcpy(t->expected.data, t->y.data, t->results * sizeof(float));
    if (!admit(t, (tg_method){0}, error))
        return false;
    t->repeats = 1;
    double each = seconds_for(t, (tg_method){0});
    t->repeats = (int64_t)ceil(SHORTEST_TIMING / fmax(each, 1e-7));
    size_t tried = 0;
    for (;
         tried < count && !t->bench->instance->status &&
         tg_seconds() + each * (double)((t->repeats + 1) * FEWEST_ROUNDS) * (double)(t->count + 1) <
             deadline;
         tried++)
        if (!admit(t, is_chain ? for_chains[tried] : for_layers[tried], error))
            return false;
    *out_is_complete = tried == count;
    return true;
}

/* In turns, so that what else the machine does falls on all alike. */
static void race(trial *t, double deadline, tg_record *record)
{
    size_t rounds = 0, fewest = t->count > 1 ? FEWEST_ROUNDS : 1;
    deadline = fmin(deadline, tg_seconds() + LONGEST_TRIAL);
    for (; rounds < fewest || (rounds < MOST_ROUNDS && tg_seconds() < deadline); rounds++)
        for (size_t i = 0; i < t->count; i++)
            t->candidates[i].seconds[rounds] = seconds_for(t, t->candidates[i].method);
    double usual = tg_median(t->candidates[0].seconds, rounds), best = usual;
    record->method = (tg_method){0};
    for (candidate *c = t->candidates + 1; c < t->candidates + t->count; c++) {
        double seconds = tg_median(c->seconds, rounds);
        if (seconds < best && seconds < WORTHWHILE * usual) {
            best = seconds;
            record->method = c->method;
        }
    }
    record->nanoseconds = llround(best * 1e9);
    record->default_nanoseconds = llround(usual * 1e9);
}

bool tg_try_methods(tg_bench *bench, const tg_chain *work, double seconds, tg_record *record,
                    bool *out_is_complete, tg_error *error)
{
    trial t = {bench, *work};
    tg_instance *instance = bench->instance;
    tg_conv *first = &t.work.stages[0].layer, *last = &t.work.stages[work->count - 1].layer;
    double results = floats_in(last->batch, last->window.output, last->filters);
    bool is_well =
        make_up(instance, &bench->weights,
                fmax(tg_weight_bytes(work), fmin(bench->model_bytes, COLD_BYTES))) &&
        make_up(instance, &t.x,
                floats_in(first->batch, first->window.input, first->channels) * sizeof(float)) &&
        tg_instance_reserve(instance, &t.y, results * sizeof(float)) &&
        tg_instance_reserve(instance, &t.expected, results * sizeof(float));
    if (is_well) {
        const double deadline = tg_seconds() + seconds;
        t.results = (size_t)results;
        first->x = (const float *)t.x.data;
        last->y = (float *)t.y.data;
        if ((is_well = gather_candidates(&t, deadline, out_is_complete, error)))
            race(&t, deadline, record);
    }
    free(t.x.data);
    free(t.y.data);
    free(t.expected.data);
    if (instance->status)
        return tg_fail(error, instance->status, "cannot time %s: %s", record->op, instance->error);
    return is_well;
}

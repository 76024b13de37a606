/* `tgexport bench --profile`: a row for each step of the model, held against the CPU's peak. */
#include "aot/commands/loaded.h"
#include "aot/tuning/measure.h"
#include "support/log.h"

enum { FEWEST_CALLS = 5, MOST_CALLS = 200, SECONDS = 2 };

typedef struct {
    tg_step_report first_call; /* its work is summed over the rounds of a loop */
    double *seconds;           /* of each call */
} row;

typedef struct {
    tg_arena *arena;
    TG_LIST(row) rows; /* by the step's index */
    size_t calls;
    double peaks[MOST_CALLS];
} profile;

static void note_step(void *context, const tg_step_report *step)
{
    profile *p = context;
    while (p->rows.count <= (size_t)step->index)
        TG_PUSH(p->arena, p->rows, {.seconds = TG_NEW(p->arena, double, MOST_CALLS)});
    row *r = &p->rows.items[step->index];
    r->seconds[p->calls] += step->seconds;
    if (p->calls)
        return;
    r->first_call.kernel = step->kernel;
    r->first_call.algorithm = step->algorithm;
    r->first_call.origin = step->origin;
    r->first_call.flops += step->flops;
    r->first_call.bytes += step->bytes;
}

static double peak_of(tg_run *run, tg_weight_format format)
{
    double start = tg_seconds(), flops = run->kernels->saturate(run, format);
    return flops / (tg_seconds() - start);
}

static bool measure_peak(const tg_loaded *m, profile *p, const char **out_isa)
{
    tg_precision precision = TG_AT_FP32;
    tg_precision_named(json_string_value(json_object_get(m->manifest, "precision")), &precision);
    const tg_weight_format format = tg_format_at(precision);
    tg_instance *bare = tg_bare_instance(m->command->options.threads, m->error);
    if (!bare)
        return false;
    for (size_t i = 0; i < MOST_CALLS; i++)
        p->peaks[i] = peak_of(&bare->run, format);
    const tg_brick_engine *engine = tg_run_engine(&bare->run, format);
    *out_isa = tg_is_in_integers(format) ? tg_run_dots(&bare->run)->name
               : engine                  ? engine->name
                                         : bare->run.kernels->name;
    tg_instance_free(bare);
    return true;
}

static bool measure_steps(const tg_loaded *m, profile *p)
{
    tg_options options = m->command->options;
    options.profile = note_step;
    options.profile_context = p;
    tg_loaded observed = *m;
    tg_status status = m->model->instance_new(&options, &observed.instance);
    bool is_well =
        !status || tg_fail(m->error, status, "%s", m->model->instance_error(observed.instance));
    for (double end = tg_seconds() + SECONDS;
         is_well && (p->calls < FEWEST_CALLS || (p->calls < MOST_CALLS && tg_seconds() < end));
         p->calls++) {
        m->model->instance_reset(observed.instance);
        is_well = tg_loaded_call(&observed);
    }
    m->model->instance_free(observed.instance);
    return is_well;
}

static const char *rate(tg_arena *arena, const char *unit, double amount, double seconds)
{
    return amount > 0 && seconds > 0 ? tg_format(arena, "%.1f%s", amount / seconds, unit) : "";
}

static void print_row(tg_arena *arena, const tg_step_report *step, double total, double peak)
{
    tg_print(stdout, tg_format(arena, "%9.4f %6s %8s %7s %7s  %s%s%s%s%s", 1e3 * step->seconds,
                               rate(arena, "%", 100 * step->seconds, total),
                               rate(arena, "", step->flops / 1e9, step->seconds),
                               rate(arena, "%", 100 * step->flops / peak, step->seconds),
                               rate(arena, "", step->bytes / 1e9, step->seconds), step->kernel,
                               *step->algorithm ? ", " : "", step->algorithm,
                               *step->origin ? "  at " : "", step->origin));
}

bool tg_print_profile(const tg_loaded *m)
{
    profile p = {m->arena};
    const char *isa;
    if (!measure_steps(m, &p) || !measure_peak(m, &p, &isa))
        return false;
    double peak = tg_median(p.peaks, MOST_CALLS);
    tg_step_report all = {.kernel = "all steps", .algorithm = "", .origin = ""};
    TG_EACH(r, p.rows) {
        all.seconds += r->first_call.seconds = tg_median(r->seconds, p.calls);
        all.flops += r->first_call.flops;
        all.bytes += r->first_call.bytes;
    }
    printf("peak    %.1f GFLOP/s with %s\n\n%9s %6s %8s %7s %7s  kernel\n", peak / 1e9, isa, "ms",
           "time", "GFLOP/s", "of peak", "GB/s");
    TG_EACH(r, p.rows)
        if (r->first_call.kernel)
            print_row(m->arena, &r->first_call, all.seconds, peak);
    print_row(m->arena, &all, all.seconds, peak);
    return true;
}

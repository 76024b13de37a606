/* Where a call's time goes: by step, held against the CPU's peak; by module and line; and in order.
 */
#include <stdlib.h>
#include <string.h>

#include "aot/commands/calling/loaded.h"
#include "aot/tuning/measure.h"
#include "support/json.h"
#include "support/log.h"
#include "support/temporary.h"

enum { FEWEST_CALLS = 5, MOST_CALLS = 200, SECONDS = 2, MOST_EVENTS = 1000000 };

typedef struct {
    tg_step_report first_call; /* its work is summed over the rounds of a loop */
    double *seconds;           /* of each call */
} row;

typedef struct {
    tg_arena *arena;
    TG_LIST(row) rows; /* by the step's index */
    size_t calls;
    double peaks[MOST_CALLS];
    TG_LIST(tg_step_report) events; /* of the last call */
} profile;

static void note_step(void *context, const tg_step_report *step)
{
    profile *p = context;
    while (p->rows.count <= (size_t)step->index)
        TG_PUSH(p->arena, p->rows, {.seconds = TG_NEW(p->arena, double, MOST_CALLS)});
    row *r = &p->rows.items[step->index];
    r->seconds[p->calls] += step->seconds;
    if (p->events.count < MOST_EVENTS)
        TG_PUSH(p->arena, p->events, *step);
    if (p->calls)
        return;
    r->first_call.index = step->index;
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
        p->events.count = 0;
        is_well = tg_loaded_call(&observed);
    }
    m->model->instance_free(observed.instance);
    return is_well;
}

/* An origin is "model.py:31 (encoder.0)", or either part alone. */
static const char *line_of(tg_arena *arena, const char *origin)
{
    const char *module = tg_ends_with(origin, ")") ? strstr(origin, " (") : NULL;
    return module ? tg_string(arena, origin, module - origin) : strchr(origin, ':') ? origin : "";
}

static const char *module_of(tg_arena *arena, const char *origin)
{
    const char *rest = origin + strlen(line_of(arena, origin));
    return rest > origin && *rest ? tg_string(arena, rest + 2, strlen(rest) - 3) : rest;
}

static json_t *describe_step(tg_arena *arena, const tg_step_report *step)
{
    return json_pack("{sI so so so so sf sf sf}", "index", (json_int_t)step->index, "kernel",
                     tg_json_string(arena, step->kernel), "algorithm",
                     tg_json_string(arena, step->algorithm), "line",
                     tg_json_string(arena, line_of(arena, step->origin)), "module",
                     tg_json_string(arena, module_of(arena, step->origin)), "seconds",
                     step->seconds, "flops", step->flops, "bytes", step->bytes);
}

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static void add_work(json_t *total, const json_t *step)
{
    static const char *const keys[] = {"seconds", "flops", "bytes"};
    for (size_t i = 0; i < TG_COUNT(keys); i++)
        json_object_set_new(total, keys[i],
                            json_real(number_at(total, keys[i]) + number_at(step, keys[i])));
}

static void add_to(json_t *totals, const char *name, size_t length, const json_t *step)
{
    if (length && !json_object_getn(totals, name, length))
        json_object_setn_new(totals, name, length, json_pack("{ss%}", "name", name, length));
    if (length)
        add_work(json_object_getn(totals, name, length), step);
}

static int slower_first(const void *a, const void *b)
{
    const double x = number_at(*(json_t *const *)a, "seconds"),
                 y = number_at(*(json_t *const *)b, "seconds");
    return (x < y) - (x > y);
}

/* The values of an object, which it takes over. */
static json_t *sorted(tg_arena *arena, json_t *totals)
{
    json_t **values = TG_NEW(arena, json_t *, json_object_size(totals) + 1), *list = json_array();
    size_t count = 0;
    for (void *at = json_object_iter(totals); at; at = json_object_iter_next(totals, at))
        values[count++] = json_object_iter_value(at);
    qsort(values, count, sizeof(json_t *), slower_first);
    for (size_t i = 0; i < count; i++)
        json_array_append(list, values[i]);
    json_decref(totals);
    return list;
}

static json_t *describe(profile *p, const char *isa)
{
    json_t *all = json_pack("{ss sf}", "isa", isa, "peak_flops", tg_median(p->peaks, MOST_CALLS));
    json_t *steps = json_object(), *modules = json_object(), *lines = json_object();
    TG_EACH(r, p->rows) {
        if (!r->first_call.kernel)
            continue;
        r->first_call.seconds = tg_median(r->seconds, p->calls);
        json_t *step = describe_step(p->arena, &r->first_call);
        const char *module = tg_json_text_at(step, "module"), *line = tg_json_text_at(step, "line");
        json_object_set_new(steps, tg_format(p->arena, "%td", r - p->rows.items), step);
        add_work(all, step);
        add_to(lines, line, strlen(line), step);
        for (size_t end = 0; end <= strlen(module); end++)
            add_to(modules, module, !module[end] || module[end] == '.' ? end : 0, step);
    }
    json_object_update_new(all,
                           json_pack("{so so so}", "steps", sorted(p->arena, steps), "modules",
                                     sorted(p->arena, modules), "lines", sorted(p->arena, lines)));
    return all;
}

static json_t *event(json_t *name, double start, double seconds, json_t *details)
{
    return json_pack("{so ss sf sf si si so*}", "name", name, "ph", "X", "ts", 1e6 * start, "dur",
                     1e6 * seconds, "pid", 1, "tid", details ? 2 : 1, "args", details);
}

/* In the Trace Event Format, with a track of modules above that of the steps. */
static bool write_timeline(const profile *p, const char *path, tg_error *error)
{
    json_t *events =
        json_pack("[{ss ss si si s{ss}} {ss ss si si s{ss}}]", "name", "thread_name", "ph", "M",
                  "pid", 1, "tid", 1, "args", "name", "modules", "name", "thread_name", "ph", "M",
                  "pid", 1, "tid", 2, "args", "name", "steps");
    double now = 0, since = 0;
    TG_EACH(step, p->events) {
        const char *module = module_of(p->arena, step->origin);
        json_array_append_new(events, event(tg_json_string(p->arena, step->kernel), now,
                                            step->seconds, describe_step(p->arena, step)));
        now += step->seconds;
        if (step + 1 < p->events.items + p->events.count &&
            strcmp(module, module_of(p->arena, step[1].origin)) == 0)
            continue;
        if (*module)
            json_array_append_new(
                events, event(tg_json_string(p->arena, module), since, now - since, NULL));
        since = now;
    }
    const tg_bytes text =
        tg_bytes_of(tg_json_line(p->arena, json_pack("{so}", "traceEvents", events)));
    return tg_file_replace(p->arena, path, &text, 1, error);
}

json_t *tg_profile(const tg_loaded *m)
{
    profile p = {m->arena};
    const char *isa, *timeline = m->command->flags.timeline;
    return measure_steps(m, &p) && measure_peak(m, &p, &isa) &&
                   (!timeline || write_timeline(&p, timeline, m->error))
               ? describe(&p, isa)
               : NULL;
}

static const char *rate(tg_arena *arena, const char *unit, double amount, double seconds)
{
    return amount > 0 && seconds > 0 ? tg_format(arena, "%.1f%s", amount / seconds, unit) : "";
}

static void add_row(tg_text *out, const json_t *all, const json_t *work, const char *title)
{
    tg_arena *arena = out->arena;
    const double seconds = number_at(work, "seconds"), flops = number_at(work, "flops");
    tg_text_printf(out, "%9.4f %6s %8s %7s %7s  %s\n", 1e3 * seconds,
                   rate(arena, "%", 100 * seconds, number_at(all, "seconds")),
                   rate(arena, "", flops / 1e9, seconds),
                   rate(arena, "%", 100 * flops / number_at(all, "peak_flops"), seconds),
                   rate(arena, "", number_at(work, "bytes") / 1e9, seconds), title);
}

static void add_heading(tg_text *out, const char *title)
{
    tg_text_printf(out, "\n%9s %6s %8s %7s %7s  %s\n", "ms", "time", "GFLOP/s", "of peak", "GB/s",
                   title);
}

const char *tg_profile_text(tg_arena *arena, const json_t *all)
{
    enum { MOST_MODULES = 20 };
    tg_text out = {.arena = arena};
    const json_t *steps = json_object_get(all, "steps"), *modules = json_object_get(all, "modules");
    tg_text_printf(&out, "peak    %.1f GFLOP/s with %s\n", number_at(all, "peak_flops") / 1e9,
                   tg_json_text_at(all, "isa"));
    add_heading(&out, "kernel");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        const char *algorithm = tg_json_text_at(step, "algorithm"),
                   *line = tg_json_text_at(step, "line"), *module = tg_json_text_at(step, "module");
        const char *place = tg_format(arena, *line && *module ? "%s (%s)" : "%s%s", line, module);
        add_row(&out, all, step,
                tg_format(arena, "%s%s%s%s%s", tg_json_text_at(step, "kernel"),
                          *algorithm ? ", " : "", algorithm, *place ? "  at " : "", place));
    }
    add_row(&out, all, all, "all steps");
    if (json_array_size(modules))
        add_heading(&out, "module, with those inside it");
    for (size_t i = 0; i < json_array_size(modules) && i < MOST_MODULES; i++)
        add_row(&out, all, json_array_get(modules, i),
                tg_json_text_at(json_array_get(modules, i), "name"));
    return out.data;
}

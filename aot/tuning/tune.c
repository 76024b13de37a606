/* --tune and --tuning: gives each of a graph's choices a method, from a bundle, the cache or a
 * trial. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "aot/tuning/measure.h"
#include "aot/tuning/tuning.h"
#include "support/log.h"
#include "support/map.h"
#include "symshape/evaluate.h"
#include "symshape/print.h"

/* A smaller op takes a few microseconds, whatever the method. */
#define SMALLEST_TUNED 2e5

/* The choices that have the same work. */
typedef struct {
    tg_chain work;
    tg_record record;
    bool is_settled;
} op;

typedef struct {
    const tg_command *command;
    tg_arena *arena;
    const tg_graph *graph; /* the first */
    tg_paths sizes;
    tg_choices choices;
    TG_LIST(op *) ops;
    tg_map ops_by_text;
} tuner;

/* ---- Sizes ---- */

static bool is_dimension(const tg_symbol *symbol)
{
    return !symbol->expr->is_from_data && !tg_expr_is_real(symbol->expr);
}

/* As --tune-at takes them. */
static const char *sizes_text(const tg_graph *graph, const int64_t *values)
{
    tg_text text = {.arena = graph->arena};
    TG_EACH(symbol, graph->shapes->symbols)
        if (is_dimension(*symbol))
            tg_text_printf(&text, "%s%s=%" PRId64, text.length ? "," : "", (*symbol)->name,
                           values[(*symbol)->index]);
    return tg_text_string(&text);
}

/* NULL unless `item` gives a size to a dimension of the graph. */
static const tg_symbol *read_size(const tg_graph *graph, const char *item, int64_t *out)
{
    const char *number = strchr(item, '=');
    TG_EACH(symbol, graph->shapes->symbols) {
        if (number && is_dimension(*symbol) &&
            strcmp(tg_string(graph->arena, item, number - item), (*symbol)->name) == 0) {
            char *end;
            errno = 0;
            *out = strtoll(number + 1, &end, 10);
            return end > number + 1 && !*end && !errno ? *symbol : NULL;
        }
    }
    return NULL;
}

/* What `items` leave out is as it was traced. */
static const int64_t *values_for(const tg_graph *graph, tg_paths items)
{
    int64_t *values = TG_NEW(graph->arena, int64_t, graph->shapes->symbols.count), size;
    TG_EACH(symbol, graph->shapes->symbols)
        values[(*symbol)->index] = (*symbol)->hint;
    TG_EACH(item, items) {
        const tg_symbol *symbol = read_size(graph, *item, &size);
        if (symbol)
            values[symbol->index] = size;
    }
    return values;
}

static bool is_known(const tuner *t, const char *given, const char *item)
{
    const char *traced = "";
    TG_EACH_ENTRY(graph, t->graph) {
        if (read_size(graph, item, &(int64_t){0}))
            return true;
        traced = *traced ? traced : sizes_text(graph, values_for(graph, (tg_paths){0}));
    }
    return tg_fail(t->command->error, TG_BAD_ARGUMENT, "cannot tune at %s: %s%s", given,
                   *traced ? "--tune-at takes sizes such as " : "the model has no dynamic size",
                   traced);
}

static bool guards_hold(const tg_graph *graph, const int64_t *values, tg_error *error)
{
    tg_guards guards = tg_graph_guards(graph);
    TG_EACH(guard, guards) {
        tg_expr condition = (*guard)->condition;
        tg_number holds;
        if (!condition->is_from_data && !(tg_evaluate(condition, values, &holds) && holds.integer))
            return tg_fail(
                error, TG_BAD_ARGUMENT,
                "cannot tune at %s, since the model needs %s: name other sizes with --tune-at",
                sizes_text(graph, values), tg_expr_text(graph->arena, condition));
    }
    return true;
}

/* A size is for each entry point that has a dimension of its name. */
static bool add_sizes(tuner *t, const char *given)
{
    tg_paths items = {0};
    for (const char *item = given; *item;) {
        size_t length = strcspn(item, ",");
        TG_PUSH(t->arena, items, tg_string(t->arena, item, length));
        if (!is_known(t, given, items.items[items.count - 1]))
            return false;
        item += length + (item[length] == ',');
    }
    TG_EACH_ENTRY(graph, t->graph) {
        const int64_t *values = values_for(graph, items);
        if (!guards_hold(graph, values, t->command->error))
            return false;
        tg_list_choices(graph, values, &t->choices);
    }
    TG_PUSH(t->arena, t->sizes,
            t->graph->next ? given : sizes_text(t->graph, values_for(t->graph, items)));
    return true;
}

/* ---- Ops ---- */

static double cost_of(const tg_chain *work)
{
    double cost = 0;
    for (int64_t i = 0; i < work->count; i++) {
        const tg_conv *c = &work->stages[i].layer;
        double each =
            work->stages[i].kind == TG_STAGE_CONV ? (double)c->channels / (double)c->groups : 1;
        for (int axis = 0; axis < 3; axis++)
            each *= (double)c->window.output[axis] * (double)c->window.kernel[axis];
        cost += each * (double)c->batch * (double)c->filters;
    }
    return cost;
}

static void find_ops(tuner *t)
{
    TG_EACH(choice, t->choices) {
        const char *text = tg_work_text(t->arena, &choice->work);
        if (cost_of(&choice->work) < SMALLEST_TUNED || tg_map_get(&t->ops_by_text, text))
            continue;
        op *found = tg_duplicate(t->arena, &(op){choice->work, {text}}, 1, sizeof *found);
        TG_PUSH(t->arena, t->ops, found);
        tg_map_put(&t->ops_by_text, text, found);
    }
}

static size_t settled_count(const tuner *t)
{
    size_t count = 0;
    TG_EACH(each, t->ops)
        count += (*each)->is_settled;
    return count;
}

/* A bundle from a whole cache may have several records for an op. The first counts. */
static const char *settle_from_bundle(tuner *t, const tg_bundle *bundle)
{
    TG_EACH(record, bundle->records) {
        op *found = tg_map_get(&t->ops_by_text, record->op);
        if (found && !found->is_settled)
            *found = (op){found->work, *record, true};
    }
    size_t missing = t->ops.count - settled_count(t);
    if (missing)
        tg_print(stderr,
                 tg_format(
                     t->arena,
                     "warning: %s has no record for %zu of the model's %zu ops, which stay untuned",
                     t->command->flags.tuning, missing, t->ops.count));
    return tg_format(t->arena, "%zu from the bundle", settled_count(t));
}

static void show_progress(size_t done, size_t count)
{
    enum { WIDTH = 30 };
    if (!isatty(STDERR_FILENO))
        return;
    fputs("\r\033[K", stderr);
    if (done == count)
        return;
    fputs("tuning  [", stderr);
    for (size_t i = 0; i < WIDTH; i++)
        fputc(i * count < done * WIDTH ? '#' : ' ', stderr);
    fprintf(stderr, "] %zu of %zu ops", done, count);
}

static int64_t seconds_allowed(const tg_command *command)
{
    enum { DEFAULT_SECONDS = 60 };
    const tg_flags *flags = &command->flags;
    return flags->tune_seconds         ? flags->tune_seconds
           : flags->given.tune_seconds ? 1
                                       : DEFAULT_SECONDS;
}

/* Each op gets a share of the time that is left, by its cost. */
static bool time_the_rest(tuner *t, tg_bench *bench)
{
    const tg_command *command = t->command;
    const double deadline = tg_seconds() + (double)seconds_allowed(command);
    double weight_left = 0;
    size_t done = settled_count(t), cut_short = 0;
    TG_EACH(each, t->ops)
        weight_left += (*each)->is_settled ? 0 : sqrt(cost_of(&(*each)->work));
    tg_error unsaved = {.message.arena = t->arena};
    for (op **each = t->ops.items; done < t->ops.count && !command->error->status; each++) {
        if ((*each)->is_settled)
            continue;
        show_progress(done++, t->ops.count);
        double weight = sqrt(cost_of(&(*each)->work));
        bool is_complete = false;
        (*each)->is_settled =
            tg_try_methods(bench, &(*each)->work, (deadline - tg_seconds()) * weight / weight_left,
                           &(*each)->record, &is_complete, command->error);
        weight_left -= weight;
        cut_short += !is_complete;
        (*each)->record.budget = is_complete ? 0 : seconds_allowed(command);
        if ((*each)->is_settled && !unsaved.status)
            tg_cache_store(t->arena, &(*each)->record, &unsaved);
    }
    show_progress(done, done);
    if (unsaved.status)
        tg_print(stderr, tg_format(t->arena, "warning: the tuning is not cached: %s",
                                   unsaved.message.data));
    if (cut_short && !command->error->status)
        fprintf(stderr,
                "warning: for %zu ops there was no time to try every method; --tune-seconds gives "
                "more\n",
                cut_short);
    return !command->error->status;
}

/* A record that was cut short holds until there is more time. NULL on failure. */
static const char *settle_by_timing(tuner *t)
{
    const tg_command *command = t->command;
    tg_bench bench = {t->arena, tg_bare_instance(command->options.threads, command->error)};
    if (!bench.instance)
        return NULL;
    const char *cpu = tg_cpu_text(t->arena, bench.instance, tg_format_at(command->precision));
    TG_EACH(each, t->ops) {
        tg_record *record = &(*each)->record;
        *record = (tg_record){record->op, cpu, bench.instance->options.threads, TG_KERNEL_VERSION};
        (*each)->is_settled = tg_cache_find(t->arena, record) &&
                              (!record->budget || record->budget >= seconds_allowed(command));
    }
    TG_EACH(choice, t->choices)
        bench.model_bytes += tg_weight_bytes(&choice->work) / (double)t->sizes.count;
    size_t cached = settled_count(t);
    bool is_timed = time_the_rest(t, &bench);
    free(bench.weights.data);
    tg_instance_free(bench.instance);
    return is_timed
               ? tg_format(t->arena, "%zu timed, %zu from the cache", t->ops.count - cached, cached)
               : NULL;
}

static tg_tuning conclusion(tuner *t, const char *sources)
{
    tg_bundle bundle = {t->sizes};
    size_t changed = 0;
    TG_EACH(each, t->ops) {
        if ((*each)->is_settled)
            TG_PUSH(t->arena, bundle.records, (*each)->record);
        changed += (*each)->record.method.algorithm != TG_ANY_ALGORITHM;
    }
    TG_EACH(choice, t->choices) {
        const op *found = tg_map_get(&t->ops_by_text, tg_work_text(t->arena, &choice->work));
        choice->work.method = found ? found->record.method : (tg_method){0};
    }
    return (tg_tuning){t->choices, tg_bundle_text(t->arena, &bundle),
                       tg_format(t->arena, "tuned   %zu ops: %s; %zu leave the default",
                                 t->ops.count, sources, changed)};
}

static bool blame_bundle(const tg_command *command)
{
    tg_text_printf(&command->error->message,
                   "\nThose sizes are from %s, which is damaged or was made for another model",
                   command->flags.tuning);
    return false;
}

bool tg_tune(const tg_command *command, const tg_graph *graph, tg_tuning *out)
{
    *out = (tg_tuning){0};
    if (!command->flags.tunes && !command->flags.tuning)
        return true;
    tuner t = {command, command->arena, graph, .ops_by_text.arena = command->arena};
    tg_bundle bundle = {0};
    if (command->flags.tuning &&
        !tg_bundle_read(t.arena, command->flags.tuning, &bundle, command->error))
        return false;
    tg_paths sizes = command->flags.tune_at.count ? command->flags.tune_at : bundle.sizes;
    if (!sizes.count)
        TG_PUSH(t.arena, sizes, "");
    TG_EACH(size, sizes)
        if (!add_sizes(&t, *size))
            return sizes.items == bundle.sizes.items && blame_bundle(command);
    find_ops(&t);
    const char *sources =
        command->flags.tuning ? settle_from_bundle(&t, &bundle) : settle_by_timing(&t);
    if (sources)
        *out = conclusion(&t, sources);
    return sources;
}

#include "aot/calibration/calibration.h"

#include <math.h>

#include "aot/calibration/difference.h"
#include "aot/tuning/measure.h"
#include "codegen/quantise/quantise.h"
#include "export/graph/entries.h"
#include "support/json.h"
#include "support/log.h"
#include "support/progress.h"

#define BOUND_AT_8_BITS 0.1
#define BOUND_AT_4_BITS 0.25

/* Layers whose own error is this many times the median get more bits at once, up to a share of the
 * cost. While the whole is above its bound, a further share does, a few times over. */
#define OUTLYING 3.0
#define SHARE_FOR_OUTLIERS 0.03
#define SHARE_FOR_BOUND 0.125
enum { MOST_PROMOTIONS = 4 };

enum { HELD_OUT_EVERY = 8, MOST_COMPARED = 4 };

typedef struct {
    const tg_command *command;
    tg_quantiser *quantiser;
    tg_custom_op ops[TG_QUANTISER_OPS];
    tg_samples samples;
    tg_rounds calibrated, held_out;
    tg_results exact;
    tg_graph *result;
    double error, bound;
    double start; /* of the phase */
} calibration;

static bool run(calibration *c, const char *title, tg_graph *graph, tg_rounds rounds,
                tg_results *results)
{
    const tg_trial trial = {title, graph, rounds, c->ops, TG_COUNT(c->ops), results};
    const bool is_done = tg_run_trial(c->command, &c->samples, &trial);
    tg_log_phase(title, &c->start);
    return is_done;
}

static bool divide_samples(calibration *c)
{
    for (size_t round = 0; round < c->samples.rounds; round++)
        TG_PUSH(c->command->arena, *(round % HELD_OUT_EVERY ? &c->calibrated : &c->held_out),
                round);
    if (c->command->flags.given.max_error && !c->held_out.count)
        return tg_fail(c->command->error, TG_BAD_ARGUMENT,
                       "--max-error needs --samples to measure the error on");
    return c->calibrated.count || c->command->precision != TG_AT_INT8 ||
           tg_fail(c->command->error, TG_BAD_ARGUMENT,
                   "--precision int8 needs at least 2 samples: to calibrate on, and to measure its "
                   "error on");
}

/* The samples that are held out play no part in choosing layers, if there are others. */
static bool round_and_compare(calibration *c)
{
    tg_progress("rounding the weights", 0, 0);
    tg_round_weights(c->quantiser);
    tg_log_phase("round", &c->start);
    tg_rounds rounds = c->calibrated.count ? c->calibrated : c->held_out;
    rounds.count = rounds.count < MOST_COMPARED ? rounds.count : MOST_COMPARED;
    return !rounds.count || run(c, "comparing the layers",
                                tg_comparing_graph(c->quantiser, c->command->error), rounds, NULL);
}

static bool measure(calibration *c)
{
    tg_results near = {0};
    c->result = tg_quantised_graph(c->quantiser, c->command->error);
    if (!c->result || (c->held_out.count && !run(c, "measuring the error", tg_graph_copy(c->result),
                                                 c->held_out, &near)))
        return false;
    c->error = tg_error_between(c->command->arena, c->exact, near);
    return true;
}

static bool search(calibration *c, const tg_graph *graph)
{
    tg_quantiser *q = c->quantiser;
    if ((c->held_out.count &&
         !run(c, "running float32", tg_graph_copy(graph), c->held_out, &c->exact)) ||
        (c->calibrated.count &&
         !run(c, "calibrating", tg_observing_graph(q, c->command->error), c->calibrated, NULL)) ||
        !round_and_compare(c) ||
        (tg_promote_layers(q, OUTLYING, SHARE_FOR_OUTLIERS) && !round_and_compare(c)) ||
        !measure(c))
        return false;
    for (int i = 0;
         i < MOST_PROMOTIONS && c->error > c->bound && tg_promote_layers(q, 0, SHARE_FOR_BOUND);
         i++)
        if (!round_and_compare(c) || !measure(c))
            return false;
    return true;
}

static json_t *describe(const calibration *c)
{
    return json_pack("{so sf sI sI so}", "error",
                     c->held_out.count && isfinite(c->error) ? json_real(c->error) : json_null(),
                     "max_error", c->bound, "calibrated_on", (json_int_t)c->calibrated.count,
                     "measured_on", (json_int_t)c->held_out.count, "layers",
                     tg_describe_layers(c->quantiser));
}

static bool is_within_bound(const calibration *c)
{
    const tg_precision precision = c->command->precision;
    return c->error <= c->bound ||
           tg_fail(
               c->command->error, TG_GUARD_FAILED,
               "at %s the results differ from those of float32 by %.3g, and the bound is %g, even "
               "with "
               "the most sensitive layers in more bits\n"
               "fix: %stake %s, or accept it with --max-error; `tgexport explain` lists the layers",
               tg_precision_name(precision), c->error, c->bound,
               c->calibrated.count < HELD_OUT_EVERY ? "give more --samples, " : "",
               precision == TG_AT_W4 ? "w8" : "bf16");
}

bool tg_calibrate(const tg_command *command, tg_graph *graph)
{
    calibration c = {command, .start = tg_seconds(),
                     .bound = command->flags.given.max_error   ? command->flags.max_error
                              : command->precision == TG_AT_W4 ? BOUND_AT_4_BITS
                                                               : BOUND_AT_8_BITS};
    tg_instance *helper = tg_find_samples(command, graph, &c.samples) && divide_samples(&c)
                              ? tg_bare_instance(0, command->error)
                              : NULL;
    if (!helper)
        return false;
    c.quantiser = tg_quantiser_new(graph, command->precision, &helper->run);
    tg_quantiser_ops(c.quantiser, c.ops);
    const bool is_done = search(&c, graph) &&
                         (!helper->status ||
                          tg_fail(command->error, helper->status, "%s", tg_instance_error(helper)));
    tg_instance_free(helper);
    if (!is_done)
        return false;
    c.result->quantisation = tg_json_text(command->arena, describe(&c));
    *graph = *c.result;
    return is_within_bound(&c);
}

/* The course of an export in integers: it runs the samples, rounds the weights by what they show,
 * and measures the error on samples that it has held out. */
#ifndef TG_AOT_CALIBRATION_CALIBRATION_H
#define TG_AOT_CALIBRATION_CALIBRATION_H

#include "aot/commands/command.h"

/* Replaces an optimised graph, and sets its `quantisation`. Fails if the error is above the bound.
 */
bool tg_calibrate(const tg_command *command, tg_graph *graph);

/* Of a manifest's "quantisation": a line or two, and a table of the layers. */
const char *tg_quantisation_summary(tg_arena *arena, const json_t *quantisation);
const char *tg_quantisation_table(tg_arena *arena, const json_t *quantisation);

#endif

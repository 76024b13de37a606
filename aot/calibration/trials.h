/* Runs a graph on the samples. */
#ifndef TG_AOT_CALIBRATION_TRIALS_H
#define TG_AOT_CALIBRATION_TRIALS_H

#include "aot/commands/command.h"

/* A round starts from a new state, and calls each entry point in turn on its sample of that number.
 * One that has fewer takes them again, for the sake of the state. */
typedef struct {
    TG_LIST(tg_paths) files; /* for each entry point; it may have none */
    size_t rounds;
} tg_samples;

/* Those of --samples: its .npz files or, for entry points, those of a folder for each. That has its
 * name, or @ and its position. */
bool tg_find_samples(const tg_command *command, const tg_graph *graph, tg_samples *out);

typedef TG_LIST(size_t) tg_rounds;
typedef TG_LIST(tg_array) tg_results;

typedef struct {
    const char *title; /* for the progress */
    tg_graph *graph;
    tg_rounds rounds;
    const tg_custom_op *ops;
    size_t op_count;
    tg_results *results; /* if it is not NULL, each output of each call is added, and named by it */
} tg_trial;

bool tg_run_trial(const tg_command *command, const tg_samples *samples, const tg_trial *trial);

#endif

/* Which elements of an axis each element of the resized axis is made of, and with what weights. */
#ifndef TG_RUNTIME_KERNELS_PORTABLE_TAPS_H
#define TG_RUNTIME_KERNELS_PORTABLE_TAPS_H

#include "runtime/instance/run.h"

/* By the type of the result. */
typedef union {
    float single;
    int32_t fixed; /* times 2^shift */
    double real;
} tg_weight;

typedef struct {
    bool copies; /* each element, as it is */
    int shift;
    int64_t most;       /* taps of one element */
    tg_span *windows;   /* for each element; they move only forwards */
    tg_weight *weights; /* `most` for each element */
} tg_taps;

/* The input rows that any window covers are counted without gaps, and the windows of `down` go by
 * that count. */
typedef struct {
    const tg_resize *resize;
    tg_taps down, across;
    int64_t *rows, row_count;
} tg_resizing;

/* False after failing the call. The tables are in the run's shared memory. */
bool tg_resizing_plan(tg_run *run, const tg_resize *resize, tg_resizing *out);
/* For float64: works on a span of the rows of all results. */
tg_span_work tg_resize_doubles;

#endif

/* What timing needs, whether of a package or of the tool's own kernels. */
#ifndef TG_AOT_TUNING_MEASURE_H
#define TG_AOT_TUNING_MEASURE_H

#include "runtime/instance/instance.h"
#include "support/error.h"

/* Sorts the values. There is at least one. */
double tg_median(double *values, size_t count);

/* An instance of no model, to call kernels with. 0 threads are all. NULL on failure. */
tg_instance *tg_bare_instance(int threads, tg_error *error);

#endif

/* The threads of one instance. */
#ifndef TG_RUNTIME_WORKERS_H
#define TG_RUNTIME_WORKERS_H

#include "runtime/run.h"

typedef struct tg_workers tg_workers;

/* `threads` counts the caller. NULL if memory ran out. The others start with the first job; any
 * that cannot start only make the jobs slower. */
tg_workers *tg_workers_new(int threads);
void tg_workers_free(tg_workers *workers);

/* Thread t gets scratch + t * scratch_stride. */
void tg_workers_run(tg_workers *workers, const tg_job *job, char *scratch, size_t scratch_stride);

/* How many CPUs this process may use. */
int tg_usable_cpus(void);

/* Sets this thread's floating-point modes to IEEE's defaults, and returns the old ones. */
unsigned tg_float_modes_reset(void);
void tg_float_modes_restore(unsigned modes);

#endif

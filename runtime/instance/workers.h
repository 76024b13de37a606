/* The threads of one instance. */
#ifndef TG_RUNTIME_INSTANCE_WORKERS_H
#define TG_RUNTIME_INSTANCE_WORKERS_H

#include "runtime/instance/run.h"

typedef struct tg_workers tg_workers;

/* `threads` counts the caller. NULL if memory ran out. The others start when a job first wants
 * them; any that cannot start only make the jobs slower. Calls that run at the same time share the
 * `cpus`. */
tg_workers *tg_workers_new(tg_run *run, int threads, int cpus, bool flushes_denormals);
void tg_workers_free(tg_workers *workers);

/* Thread t gets scratch + t * scratch_stride. */
void tg_workers_run(tg_workers *workers, const tg_job *job, char *scratch, size_t scratch_stride);
/* At the end of each call. */
void tg_workers_dismiss(tg_workers *workers);

#endif

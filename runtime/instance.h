/* An instance of any program. abi.c ties this to the one program of an exported library; the
 * exporter uses it directly, to fold constants. */
#ifndef TG_RUNTIME_INSTANCE_H
#define TG_RUNTIME_INSTANCE_H

#include <stdatomic.h>

#include "runtime/run.h"

#pragma GCC visibility push(default)
#include "runtime/tgabi.h"
#pragma GCC visibility pop

/* Memory that only grows. Growing loses the contents. */
typedef struct {
    char *data;
    size_t bytes;
} tg_block;

/* An input's data and its shape may each keep a block of earlier results in use. */
#define TG_RESULT_BLOCKS(program) (2 * (program)->input_count + 1)

struct tg_instance {
    tg_run run; /* first, so that a run leads to its instance */
    const tg_program *program;
    bool is_usable;
    atomic_flag is_busy;
    tg_status status;
    char error[1024];

    uint64_t seed, drawn; /* of the random numbers */

    int threads;
    struct tg_workers *workers;
    tg_block scratch, zeros, workspace;
    tg_block *states;
    tg_block *staged;  /* a dense copy of each input that needs one */
    tg_block *results; /* TG_RESULT_BLOCKS of them */

    DLTensor *inputs; /* of this call: the caller's array may be that of the outputs too */
    double *slot_bytes;
    int64_t *output_shapes;
};

/* `kernels` may be NULL, for the best that this CPU and TG_ISA allow. */
tg_status tg_instance_open(const tg_program *program, const void *weights,
                           const tg_kernels *kernels, const tg_options *options, tg_instance **out);

/* Fails the call in progress, unless it has failed already. Returns false. */
bool tg_instance_fail(tg_instance *instance, tg_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Makes `block` hold at least `bytes`, aligned to a cache line, or fails the call. */
bool tg_instance_reserve(tg_instance *instance, tg_block *block, double bytes);
int tg_run_fits(tg_run *run, double size);

/* Checks all but the sizes of instance->inputs, and points the run at their shapes and data. */
bool tg_inputs_accept(tg_instance *instance);
/* Points the run at a dense copy of each input that is not dense. */
bool tg_inputs_stage(tg_instance *instance);
/* Copies back the staged inputs that the model has changed. */
void tg_inputs_write_back(tg_instance *instance);
/* Whether an input, or its shape, lies in `block`. */
bool tg_inputs_lie_in(const tg_instance *instance, const tg_block *block);

/* The kernels named by `cap`, or the best below it that this CPU runs. NULL for an unknown name.
 * An empty or NULL `cap` is no cap. */
const tg_kernels *tg_kernels_for_cpu(const char *cap);

#endif

/* An instance of any module. abi.c ties this to the one module of an exported library; the
 * exporter uses it directly, to fold constants. */
#ifndef TG_RUNTIME_INSTANCE_INSTANCE_H
#define TG_RUNTIME_INSTANCE_INSTANCE_H

#include <stdatomic.h>
#include <sys/types.h>

#include "runtime/instance/machines/machine.h"

enum { TG_MAX_THREADS = 1024 };

/* Memory that is kept from call to call. Growing loses the contents. */
typedef struct {
    char *data;
    size_t bytes;
    uint64_t call;    /* the last that asked for it */
    size_t used;      /* the most that this call asked for */
    size_t most_used; /* by any call since the last review */
    bool is_lent;     /* it is not the instance's to free */
} tg_block;

/* A set of results is a block for each output, and one for their shapes. An input's data and its
 * shape may each keep a set of earlier results in use. */
#define TG_RESULT_BLOCKS(most) ((2 * (most).inputs + 1) * ((most).outputs + 1))

/* Of all the entry points. */
typedef struct {
    int64_t inputs, outputs, dims, slots;
} tg_counts;

struct tg_instance {
    tg_run run; /* first, so that a run leads to its instance */
    const tg_module *module;
    tg_counts most;
    const tg_program *program;   /* of the last call; NULL before the first */
    tg_state *own_state, *state; /* the second is being changed, and counts as held */
    bool is_usable;
    atomic_uintptr_t caller; /* the thread that last got in, plus 1 while its call lasts */
    atomic_bool has_had_two_callers, is_to_reset, is_to_stop;
    uint64_t call;              /* counts them */
    double deadline, next_poll; /* of this call, on the clock of tg_now_in_seconds */
    tg_status status;
    bool has_met_wrong_result; /* of a custom op, in any call; opcheck asks */
    char error[1024];

    tg_options options;    /* with the defaults filled in; its ops are the instance's own list */
    uint64_t drawn;        /* how many random numbers */
    pid_t seeded_in;       /* the process that chose the seed, if the host did not */
    tg_step_report report; /* of the step in progress */

    tg_isa isa_cap;
    bool has_sought_engine;
    const tg_brick_engine *engine;
    const tg_dot_engine *dots;

    struct tg_workers *workers;
    size_t held_bytes; /* by all the blocks */
    tg_block *blocks;  /* all of them, in one array that the next ones point into */
    int64_t block_count;
    tg_block *scratch, *shared, *passing, *zeros, *workspace;
    tg_block *grown;   /* for each slot that is sized in the course of a call */
    tg_block *staged;  /* a dense copy of each input that needs one */
    tg_block *results; /* TG_RESULT_BLOCKS of them */
    tg_block *current_results;

    DLTensor *inputs; /* of this call: the caller's array may be that of the outputs too */
    double *output_bytes, *slot_bytes;
};

/* `kernels` may be NULL, for the best that this CPU and TG_ISA allow. */
tg_status tg_instance_open(const tg_module *module, const void *weights, const tg_kernels *kernels,
                           const tg_options *options, tg_instance **out);

/* Fails the call in progress, unless it has failed already. Returns false. */
bool tg_instance_fail(tg_instance *instance, tg_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Each function of the ABI that uses an instance does so between these two. The first is false if
 * the caller is turned away, and the second gives the status. */
bool tg_instance_enter(tg_instance *instance);
tg_status tg_instance_leave(tg_instance *instance);

/* Makes the instance's blocks, all empty. */
bool tg_blocks_new(tg_instance *instance);
void tg_blocks_free(tg_instance *instance);
/* Makes `block` hold at least `bytes`, aligned to a cache line, or fails the call. */
bool tg_instance_reserve(tg_instance *instance, tg_block *block, double bytes);
/* The same, with room to spare, and it keeps its first `kept` bytes. */
bool tg_block_extend(tg_instance *instance, tg_block *block, size_t kept, double bytes);
/* Whether the instance may hold `bytes` more. If not, fails the call. */
bool tg_instance_affords(tg_instance *instance, size_t bytes);
/* Frees the blocks that only a call needs. Those with an input of the last call stay. */
void tg_blocks_release(tg_instance *instance);
/* Before a call takes any: now and then, frees those that the calls have left mostly unused. */
void tg_blocks_review(tg_instance *instance);

double tg_now_in_seconds(void);
/* Starts the clock of a call, and forgets what was cancelled before it. */
void tg_watch_start(tg_instance *instance);

int tg_run_fits(tg_run *run, double size);

/* Sizes the workspace and the outputs, as far as the program's plan can. */
bool tg_memory_plan(tg_instance *instance);
void *tg_run_reserve(tg_run *run, void **home, double bytes);
/* After the last step. */
void tg_outputs_describe(tg_instance *instance, DLTensor *outputs);

/* Sets the options, but for a default number of threads, and unless there are kernels already,
 * isa_cap. `given` may be NULL. */
bool tg_options_take(tg_instance *instance, const tg_options *given);
/* Unless the host gave one, chooses a seed: once, and again in the child of a fork. */
void tg_seed_if_unseeded(tg_instance *instance);
/* Copies the program's ops from the host's list, or says which are missing. */
bool tg_host_ops_take(tg_instance *instance);
/* As PyTorch spells it. */
const char *tg_dtype_name(DLDataType dtype, char name[static 32]);

/* Checks all but the sizes of instance->inputs, and points the run at their shapes and data. */
bool tg_inputs_accept(tg_instance *instance);
/* Points the run at a dense copy of each input that is not dense, or has bools other than 0 and
 * 1. */
bool tg_inputs_stage(tg_instance *instance);
void tg_make_truths_one(uint8_t *bytes, int64_t count);
/* Copies back the staged inputs that the model has changed. */
void tg_inputs_write_back(tg_instance *instance);
/* Whether an input, or its shape, lies in `block`. */
bool tg_inputs_lie_in(const tg_instance *instance, const tg_block *block);

#endif

/* All that depends on the architecture, outside the kernels. Each has one file here. */
#ifndef TG_RUNTIME_INSTANCE_MACHINES_MACHINE_H
#define TG_RUNTIME_INSTANCE_MACHINES_MACHINE_H

#include "runtime/instance/run.h"

/* Levels: a CPU that has one has all lower ones. */
typedef enum { TG_ISA_GENERIC = 0, TG_ISA_AVX2 = 1, TG_ISA_AVX512 = 2, TG_ISA_AMX = 3 } tg_isa;

/* The best that this CPU runs, up to `cap`. It may have no engine for bricks. */
const tg_kernels *tg_kernels_for_cpu(tg_isa cap);
const tg_brick_engine *tg_engine_for_cpu(tg_isa cap);
const tg_dot_engine *tg_dots_for_cpu(tg_isa cap);

/* Sets this thread's floating-point modes to IEEE's defaults, but for subnormal numbers if asked.
 * Returns the old modes and flags. */
uint64_t tg_float_state_reset(bool flushes_denormals);
void tg_float_state_restore(uint64_t state);

/* For a thread that spins. It takes some tens of nanoseconds. */
void tg_pause(void);

#endif

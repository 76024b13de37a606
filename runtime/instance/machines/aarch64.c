#include <sys/auxv.h>

#include "runtime/instance/machines/machine.h"

extern const tg_kernels tg_neon_kernels;

/* Every such CPU has NEON, so there is nothing to choose. */
const tg_kernels *tg_kernels_for_cpu(tg_isa cap)
{
    (void)cap;
    return &tg_neon_kernels;
}

const tg_brick_engine *tg_engine_for_cpu(tg_isa cap)
{
    (void)cap;
    return NULL;
}

const tg_dot_engine *tg_dots_for_cpu(tg_isa cap)
{
    return cap > TG_ISA_GENERIC && getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? &tg_sdot_dots
                                                                       : &tg_portable_dots;
}

static uint64_t exchange_modes(uint64_t wanted)
{
    uint64_t modes;
    __asm__ volatile("mrs %0, fpcr" : "=r"(modes));
    if (modes != wanted) /* writing is slow */
        __asm__ volatile("msr fpcr, %0" : : "r"(wanted));
    return modes;
}

/* The modes and the flags are a register each, of which 32 bits are in use. */
uint64_t tg_float_state_reset(bool flushes_denormals)
{
    enum { FLUSH_TO_ZERO = 1 << 24 };
    uint64_t flags;
    __asm__ volatile("mrs %0, fpsr" : "=r"(flags));
    return exchange_modes(flushes_denormals ? FLUSH_TO_ZERO : 0) << 32 | flags;
}

void tg_float_state_restore(uint64_t state)
{
    exchange_modes(state >> 32);
    __asm__ volatile("msr fpsr, %0" : : "r"(state & UINT32_MAX));
}

/* On most cores `yield` takes no time at all. */
void tg_pause(void)
{
    __asm__ volatile("isb");
}

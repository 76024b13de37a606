#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/instance/machines/machine.h"

extern const tg_kernels tg_generic_kernels, tg_avx2_kernels, tg_avx512_kernels;

static unsigned saved_registers(void)
{
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

/* An instruction set counts only if the operating system also saves its registers. */
static tg_isa best_vectors(void)
{
    enum {
        YMM_STATE = 0x06,
        ZMM_STATE = 0xe6,
        NEEDED = bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C
    };
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & NEEDED) != NEEDED)
        return TG_ISA_GENERIC;
    unsigned saved = saved_registers();
    if ((saved & YMM_STATE) != YMM_STATE || !__get_cpuid_count(7, 0, &a, &b, &c, &d) ||
        !(b & bit_AVX2))
        return TG_ISA_GENERIC;
    const unsigned wanted = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;
    return (saved & ZMM_STATE) == ZMM_STATE && (b & wanted) == wanted ? TG_ISA_AVX512 : TG_ISA_AVX2;
}

const tg_kernels *tg_kernels_for_cpu(tg_isa cap)
{
    static const tg_kernels *const tables[] = {[TG_ISA_GENERIC] = &tg_generic_kernels,
                                               [TG_ISA_AVX2] = &tg_avx2_kernels,
                                               [TG_ISA_AVX512] = &tg_avx512_kernels};
    return tables[tg_smaller(cap, best_vectors())];
}

/* Linux wants a process to ask, and refuses one whose signal stacks are too small for the
 * registers. */
static bool gets_amx(void)
{
    enum { BF16_TILE_AND_INT8 = 1 << 22 | 1 << 24 | 1 << 25, TILE_STATE = 3 << 17 };
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) &&
           (d & BF16_TILE_AND_INT8) == BF16_TILE_AND_INT8 &&
           (saved_registers() & TILE_STATE) == TILE_STATE &&
           syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
}

const tg_brick_engine *tg_engine_for_cpu(tg_isa cap)
{
    unsigned a, b, c, d;
    if (tg_smaller(cap, best_vectors()) < TG_ISA_AVX512)
        return NULL;
    if (cap == TG_ISA_AMX && gets_amx())
        return &tg_amx_engine;
    bool has_pairs = __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a & bit_AVX512BF16);
    return has_pairs ? &tg_avx512_bf16_engine : NULL;
}

const tg_dot_engine *tg_dots_for_cpu(tg_isa cap)
{
    enum { AVX_VNNI = 1 << 4 };
    unsigned a, b, c, d;
    const tg_isa vectors = tg_smaller(cap, best_vectors());
    if (vectors == TG_ISA_GENERIC)
        return &tg_portable_dots;
    if (vectors == TG_ISA_AVX2)
        return cap > TG_ISA_AVX2 && __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a & AVX_VNNI)
                   ? &tg_avx_vnni_dots
                   : &tg_avx2_dots;
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(c & bit_AVX512VNNI))
        return &tg_avx512_dots;
    return cap == TG_ISA_AMX && gets_amx() ? &tg_amx_dots : &tg_avx512_vnni_dots;
}

uint64_t tg_float_state_reset(bool flushes_denormals)
{
    enum { ROUND_TO_NEAREST_NO_TRAPS = 0x1f80, FLUSH_OPERANDS_AND_RESULTS = 0x8040 };
    unsigned state = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(ROUND_TO_NEAREST_NO_TRAPS |
                           (flushes_denormals ? FLUSH_OPERANDS_AND_RESULTS : 0));
    return state;
}

void tg_float_state_restore(uint64_t state)
{
    __builtin_ia32_ldmxcsr((unsigned)state);
}

void tg_pause(void)
{
    __builtin_ia32_pause();
}

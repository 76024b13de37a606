/* Picks the kernels for the CPU that the library finds itself on. */
#include <cpuid.h>
#include <string.h>

#include "runtime/instance.h"

extern const tg_kernels tg_generic_kernels, tg_avx2_kernels, tg_avx512_kernels;

enum { GENERIC, AVX2, AVX512 };

/* An instruction set counts only if the operating system also saves its registers. */
static int best_level(void)
{
    enum { YMM_STATE = 0x06, ZMM_STATE = 0xe6, NEEDED = bit_OSXSAVE | bit_AVX | bit_FMA };
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & NEEDED) != NEEDED)
        return GENERIC;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if ((saved & YMM_STATE) != YMM_STATE || !__get_cpuid_count(7, 0, &a, &b, &c, &d) ||
        !(b & bit_AVX2))
        return GENERIC;
    return (saved & ZMM_STATE) == ZMM_STATE && (b & bit_AVX512F) ? AVX512 : AVX2;
}

const tg_kernels *tg_kernels_for_cpu(const char *cap)
{
    static const tg_kernels *const tables[] = {&tg_generic_kernels, &tg_avx2_kernels,
                                               &tg_avx512_kernels};
    static const struct {
        const char *name;
        int level;
    } caps[] = {{"", AVX512},   {"amx", AVX512},      {"avx512", AVX512},
                {"avx2", AVX2}, {"generic", GENERIC}, {"neon", GENERIC}};
    for (size_t i = 0; i < sizeof caps / sizeof *caps; i++)
        if (strcmp(cap ? cap : "", caps[i].name) == 0)
            return tables[tg_smaller(caps[i].level, best_level())];
    return NULL;
}

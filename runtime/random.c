/* Steele, Lea and Flood's SplitMix64: number i is a hash of the seed and i. */
#include "runtime/instance.h"

static uint64_t mixed(uint64_t z)
{
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return z ^ z >> 31;
}

void tg_run_random(tg_run *run, double *y, int64_t count)
{
    tg_instance *instance = (tg_instance *)run;
    uint64_t start =
        mixed(instance->options.seed); /* so that near seeds give sequences far apart */
    for (int64_t i = 0; i < count; i++)
        y[i] = (double)(mixed(start + ++instance->drawn * 0x9e3779b97f4a7c15U) >> 11) * 0x1p-53;
}

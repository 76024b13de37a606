/* Steele, Lea and Flood's SplitMix64: number i is a hash of the seed and i. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "runtime/instance/instance.h"

static uint64_t mixed(uint64_t z)
{
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return z ^ z >> 31;
}

/* glibc has getrandom only from 2.25 on. The rest tells instances apart where the kernel has none.
 */
void tg_seed_if_unseeded(tg_instance *instance)
{
    enum { WITHOUT_BLOCKING = 1 };
    if (instance->options.has_seed || instance->seeded_in == getpid())
        return;
    uint64_t seed = 0;
    struct timespec now;
    syscall(SYS_getrandom, &seed, sizeof seed, WITHOUT_BLOCKING);
    clock_gettime(CLOCK_REALTIME, &now);
    const uint64_t parts[] = {now.tv_sec, now.tv_nsec, getpid(), (uintptr_t)instance};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        seed = mixed(seed + parts[i]);
    instance->options.seed = seed;
    instance->seeded_in = getpid();
}

void tg_run_random(tg_run *run, double *y, int64_t count)
{
    tg_instance *instance = (tg_instance *)run;
    tg_seed_if_unseeded(instance);
    uint64_t start =
        mixed(instance->options.seed); /* so that near seeds give sequences far apart */
    for (int64_t i = 0; i < count; i++)
        y[i] = (double)(mixed(start + ++instance->drawn * 0x9e3779b97f4a7c15U) >> 11) * 0x1p-53;
}

/* Picks the transform for the run's instruction set and the type. */
#include <string.h>

#include "runtime/extras/extras.h"

#ifdef __aarch64__
#define SETS(X) X(neon)
#else
#define SETS(X) X(generic) X(avx2) X(avx512)
#endif

#define DECLARED(isa) tg_custom_function tg_##isa##_fourier_float32, tg_##isa##_fourier_float64;
#define ROW(isa) {#isa, {tg_##isa##_fourier_float32, tg_##isa##_fourier_float64}},
SETS(DECLARED)

tg_status tg_fourier(tg_custom_call *call)
{
    static const struct {
        const char *name;
        tg_custom_function *by_type[2];
    } sets[] = {SETS(ROW)};
    const tg_run *run = call->context;
    size_t set = sizeof sets / sizeof *sets - 1;
    while (set && strcmp(sets[set].name, run->kernels->name) != 0)
        set--;
    return sets[set].by_type[call->expected->dtype.bits == 64](call);
}

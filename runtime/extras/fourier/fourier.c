/* Picks the transform for the run's instruction set and the type. */
#include "runtime/extras/extras.h"

#define DECLARED(isa) tg_custom_function tg_##isa##_fourier_float32, tg_##isa##_fourier_float64;
#define ROW(isa) {tg_##isa##_fourier_float32, tg_##isa##_fourier_float64},
TG_SETS(DECLARED)

tg_status tg_fourier(tg_custom_call *call)
{
    static tg_custom_function *const transforms[][2] = {TG_SETS(ROW)};
    return transforms[tg_set_of(call->context)][call->expected->dtype.bits == 64](call);
}

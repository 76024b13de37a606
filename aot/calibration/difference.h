/* How far the results of one model are from those of another. */
#ifndef TG_AOT_CALIBRATION_DIFFERENCE_H
#define TG_AOT_CALIBRATION_DIFFERENCE_H

#include "aot/calibration/trials.h"

/* The largest error of an output, over all the calls. For reals, that is the root mean square of
 * the differences over that of `exact`. For others, it is the share of elements that differ. A
 * result of another shape is all wrong. */
double tg_error_between(tg_arena *arena, tg_results exact, tg_results near);

#endif

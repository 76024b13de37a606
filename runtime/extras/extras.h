/* The kernels that few models need. Each folder here is one member of an archive, so a model links
 * only those that it calls. They are called as invoked kernels are, and reach the rest of the
 * runtime only through the run. */
#ifndef TG_RUNTIME_EXTRAS_EXTRAS_H
#define TG_RUNTIME_EXTRAS_EXTRAS_H

#include "runtime/instance/run.h"
#include "tables/extras.h"

#pragma GCC visibility push(default)
#define TG_EXTRA_FUNCTION(extra, name, purity) tg_custom_function tg_##name;
TG_EXTRAS(TG_EXTRA_FUNCTION)
#pragma GCC visibility pop

#endif

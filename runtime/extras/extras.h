/* The kernels that few models need. Each folder here is one member of an archive, so a model links
 * only those that it calls. They are called as invoked kernels are, and reach the rest of the
 * runtime only through the run. */
#ifndef TG_RUNTIME_EXTRAS_EXTRAS_H
#define TG_RUNTIME_EXTRAS_EXTRAS_H

#include <string.h>

#include "runtime/instance/run.h"
#include "tables/extras.h"

#pragma GCC visibility push(default)
#define TG_EXTRA_FUNCTION(extra, name, purity) tg_custom_function tg_##name;
TG_EXTRAS(TG_EXTRA_FUNCTION)
#pragma GCC visibility pop

#ifdef __aarch64__
#define TG_SETS(X) X(neon)
#else
#define TG_SETS(X) X(generic) X(avx2) X(avx512)
#endif

/* The place of the run's instruction set among those. */
static inline size_t tg_set_of(const tg_run *run)
{
#define TG_SET_NAME(isa) #isa,
    static const char *const names[] = {TG_SETS(TG_SET_NAME)};
    size_t set = sizeof names / sizeof *names - 1;
    while (set && strcmp(names[set], run->kernels->name) != 0)
        set--;
    return set;
}

#endif

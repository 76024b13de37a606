/* Questions about all the guards together, answered by trying sizes.
 *
 * Some symbols are promised to work throughout a range. The others are the model's to constrain, so
 * a point counts as working if any values of those make every guard hold. */
#ifndef TG_SYMSHAPE_SEARCH_H
#define TG_SYMSHAPE_SEARCH_H

#include "symshape/guard.h"

typedef struct {
    tg_shapes *s;
    /* By symbol. */
    bool *is_promised;
    tg_range *ranges;
} tg_promise;

typedef struct {
    const tg_symbol *symbol; /* a promised one that the guard depends on; NULL if there is none */
    const tg_guard *broken;  /* NULL if none was found */
    const int64_t *values;
    bool is_open; /* there were too many points to try */
} tg_outcome;

/* Proves that guard `index` holds throughout the promise, or looks for a point where it does not.
 * The guard that is reported is the first to fail there, which is an earlier one only if it is so
 * at every such point. */
tg_outcome tg_test_guard(const tg_promise *promise, size_t index);

/* If the guards allow `symbol` only its traced value: the one that refuses the next. */
const tg_guard *tg_pinning_guard(tg_shapes *s, const tg_symbol *symbol);

/* The most values of `symbol`, within its promise, that work and are evenly spaced. False if none.
 */
bool tg_widest_run(const tg_promise *promise, const tg_symbol *symbol, tg_range *out_range,
                   int64_t *out_stride);

#endif

/* A witness is a value for each dimension at which a condition holds, and all that is assumed. */
#ifndef TG_SYMSHAPE_WITNESS_H
#define TG_SYMSHAPE_WITNESS_H

#include "symshape/expr.h"

/* By symbol, within the promised ranges, and near the hints. The hints themselves always count.
 * NULL if none is found, which does not prove that there is none. */
const int64_t *tg_find_witness(tg_shapes *s, tg_expr condition);

/* The hints, to put back later. */
const int64_t *tg_hints(const tg_shapes *s);
/* Of the first `count` symbols, but for those from data. */
void tg_set_hints(tg_shapes *s, const int64_t *values, size_t count);

#endif

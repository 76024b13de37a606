/* Models that come quantised. Their ops have been derived as arithmetic on floats, and their
 * weights folded to floats. This finds the integers again, and changes no result but by float32's
 * rounding. */
#ifndef TG_CODEGEN_QUANTISE_IMPORTED_H
#define TG_CODEGEN_QUANTISE_IMPORTED_H

#include "codegen/quantise/coded.h"

/* Before constants are folded. */
bool tg_has_byte_weights(const tg_graph *graph);
/* After. True if it changed anything. */
bool tg_restore_integers(tg_builder *b);

/* multiples.c. `w` is [columns][stride]. Each gives no bytes unless the weights are whole
 * multiples, within int8, of a number for each column or, in the second, for each step of
 * TG_SCALED_WEIGHTS. */
tg_bytes tg_stored_as_integers(tg_arena *arena, const float *w, const tg_integers *m);
tg_bytes tg_stored_as_scaled(tg_arena *arena, const float *w, int64_t columns, int64_t depth,
                             int64_t stride);

#endif

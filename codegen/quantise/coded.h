/* Building layers whose weights are integers. */
#ifndef TG_CODEGEN_QUANTISE_CODED_H
#define TG_CODEGEN_QUANTISE_CODED_H

#include "codegen/passes/passes.h"
#include "codegen/quantise/matrix.h"

/* A tensor whose last axis is its channels: of bytes with their coding, or of floats without. */
typedef struct {
    tg_value value;
    const tg_coding *coding;
} tg_coded;

/* The rows of a prepared layer's one matrix, if that is a constant in TG_FP32. Otherwise 0. */
int64_t tg_depth_of_constant_layer(tg_value node);
/* Such a matrix as [columns][stride]. */
float *tg_unpacked(tg_arena *arena, const float *panels, int64_t depth, int64_t columns,
                   int64_t stride);
/* These go by its bias, and by its activation. */
bool tg_may_take_bytes(tg_value layer);
bool tg_may_give_bytes(tg_value layer);

tg_value tg_stored_constant(tg_builder *b, tg_bytes stored);

/* A layer like `layer`, with these in the place of its own. It gives bytes if `result` is not NULL.
 */
typedef struct {
    tg_value x;
    tg_bytes weights;
    tg_weight_format format;
    tg_coded residual;
    const tg_coding *result;
    float lowest, highest; /* of those bytes */
} tg_integer_layer;
tg_value tg_layer_in_integers(tg_builder *b, tg_value layer, const tg_integer_layer *given);

#endif

/* The register tile that carries every matrix product and convolution. */
#ifndef TG_RUNTIME_KERNELS_PRODUCTS_TILE_H
#define TG_RUNTIME_KERNELS_PRODUCTS_TILE_H

#include "runtime/kernels/kernels.h"

enum {
    PANEL_VECTORS = TG_PANEL / LANES,
    TILE_ROWS = REGISTERS / PANEL_VECTORS < 8 ? 2 : 6,
    WIDEST = 8,                       /* in vectors */
    TILE_PANELS = LANES == 4 ? 2 : 4, /* at most */
    STEPS_PER_PREFETCH = 2,           /* with more, gcc 12 spills the sums */
};

/* The most panels that fit in the registers beside `rows` rows: each vector of columns takes one
 * for each row and one for the weights, and one more holds an element of x. */
#define PANELS_FOR(rows)                                                       \
    ((REGISTERS - 1) / (((rows) + ((rows) > 1)) * PANEL_VECTORS) < TILE_PANELS \
         ? (REGISTERS - 1) / (((rows) + ((rows) > 1)) * PANEL_VECTORS)         \
         : TILE_PANELS)

/* Rows by a few panels of: the sum over taps of x[tap] times w[tap], and then the epilogue. Each
 * element is summed in the same order in a tile of any size, so results do not depend on how work
 * is split. */
typedef struct {
    const float *const *x; /* x[tap * x_stride + row]: where the rows lie */
    int64_t x_stride;
    int64_t taps, first, depth; /* each row is read from its element `first` on */
    const float *w;             /* taps * depth rows of the first panel */
    int64_t panel_stride;
    bool resumes; /* the sums go on from what y holds */
    bool adds;    /* or they begin at 0, and are then added to that */
    float *y;
    int64_t y_stride;
    int64_t columns;      /* that remain from the tile's first on */
    tg_epilogue epilogue; /* moved to the tile's corner; the activation is the caller's to apply */
    const char *ahead;    /* the next byte to prefetch */
    int64_t ahead_step;
} tile;

/* Computes `rows` rows, as tiles of nearly equal height, and moves `t` down past them. Meanwhile it
 * fetches `ahead_bytes` from t->ahead on into L2, or as many as it has time for. The panels are at
 * most panels_for(rows). */
void ISA(descend)(tile *t, int64_t rows, int64_t panels, int64_t ahead_bytes);

/* Computes `rows` rows of all the columns, for operands that are in the cache. `t` has no epilogue.
 */
void ISA(traverse)(tile t, int64_t rows);

INLINE int64_t panels_for(int64_t rows)
{
    return PANELS_FOR(tg_smaller(rows, TILE_ROWS));
}

#endif

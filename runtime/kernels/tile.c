#include "runtime/kernels/tile.h"

enum { MOST_VECTORS = TILE_PANELS * PANEL_VECTORS };

typedef vec tile_sums[TILE_ROWS][MOST_VECTORS];

INLINE void start(tile_sums sums, const tile *t, int rows, int vectors)
{
    UNROLLED
    for (int64_t v = 0; v < vectors; v++) {
        int64_t left = t->columns - v * LANES;
        vec bias = {0};
        if (t->epilogue.bias && left > 0)
            bias = load_up_to(t->epilogue.bias + v * LANES, left);
        UNROLLED
        for (int r = 0; r < rows; r++)
            sums[r][v] = t->resumes && left > 0
                             ? load_up_to(t->y + r * t->y_stride + v * LANES, left)
                             : bias;
    }
}

/* What the epilogue touches is asked for now, to be there when the sums are. */
INLINE void prefetch_result(const tile *t, int rows, int panels)
{
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int64_t p = 0; p < panels; p++) {
            __builtin_prefetch(t->y + r * t->y_stride + p * TG_PANEL, 1);
            if (t->epilogue.residual)
                __builtin_prefetch(t->epilogue.residual + r * t->y_stride + p * TG_PANEL);
        }
    }
}

INLINE void step(tile_sums sums, const float *const *x, int64_t k, const float *w,
                 int64_t panel_stride, int rows, int vectors)
{
    vec weights[MOST_VECTORS];
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
        weights[v] = load(w + v / PANEL_VECTORS * panel_stride + v % PANEL_VECTORS * LANES);
    UNROLLED
    for (int r = 0; r < rows; r++) {
        vec element = splat(x[r][k]);
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[r][v] = multiply_add(element, weights[v], sums[r][v]);
    }
}

INLINE void accumulate(tile_sums sums, const tile *t, int rows, int vectors)
{
    const int64_t depth = t->depth, panel_stride = t->panel_stride;
    const int64_t ahead_step = t->ahead_step * STEPS_PER_PREFETCH;
    const float *w = t->w;
    const char *ahead = t->ahead;
    for (int64_t tap = 0; tap < t->taps; tap++) {
        const float *x[TILE_ROWS];
        UNROLLED
        for (int r = 0; r < rows; r++)
            x[r] = t->x[tap * TILE_ROWS + r] + t->first;
        int64_t k = 0;
        for (; k + STEPS_PER_PREFETCH <= depth; k += STEPS_PER_PREFETCH, ahead += ahead_step) {
            __builtin_prefetch(ahead, 0, 2);
            UNROLLED
            for (int i = 0; i < STEPS_PER_PREFETCH; i++, w += TG_PANEL)
                step(sums, x, k + i, w, panel_stride, rows, vectors);
        }
        for (; k < depth; k++, w += TG_PANEL)
            step(sums, x, k, w, panel_stride, rows, vectors);
    }
}

/* The tile at the right edge. Out of line, so that it does not cost the others their registers. */
static __attribute__((noinline)) void finish_ragged(const tile *t, tile_sums sums, int rows)
{
    for (int r = 0; r < rows; r++)
        for (int64_t at = 0; at < t->columns; at += LANES)
            finish(&t->epilogue, sums[r][at / LANES], t->y, r * t->y_stride + at, t->columns - at);
}

INLINE void run_tile(const tile *t, int rows, int panels)
{
    if (rows > TILE_ROWS || panels > PANELS_FOR(rows))
        return;
    const int vectors = panels * PANEL_VECTORS;
    tile_sums sums, spilled;
    start(sums, t, rows, vectors);
    prefetch_result(t, rows, panels);
    accumulate(sums, t, rows, vectors);

    const tile own = *t; /* a store to y cannot change this copy */
    bool is_ragged = own.columns < (int64_t)panels * TG_PANEL;
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            if (is_ragged)
                spilled[r][v] = sums[r][v];
            else
                finish(&own.epilogue, sums[r][v], own.y, r * own.y_stride + v * LANES, LANES);
        }
    }
    if (is_ragged)
        finish_ragged(t, spilled, rows);
}

#define TILE(rows, panels)                            \
    static void tile_##rows##_##panels(const tile *t) \
    {                                                 \
        run_tile(t, rows, panels);                    \
    }
#define TILES(rows) TILE(rows, 1) TILE(rows, 2) TILE(rows, 3) TILE(rows, 4)
#define ROW(rows) tile_##rows##_1, tile_##rows##_2, tile_##rows##_3, tile_##rows##_4

TILES(1)
TILES(2)
TILES(3)
TILES(4)
TILES(5)
TILES(6)

tile_function *const ISA(tiles)[6][TILE_PANELS] = {{ROW(1)}, {ROW(2)}, {ROW(3)},
                                                   {ROW(4)}, {ROW(5)}, {ROW(6)}};

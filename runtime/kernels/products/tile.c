#include "runtime/kernels/products/tile.h"

typedef vec tile_sums[TILE_ROWS][WIDEST];

#define EACH_SUM(r, v)                 \
    UNROLLED                           \
    for (int64_t r = 0; r < rows; r++) \
        UNROLLED                       \
    for (int64_t v = 0; v < vectors; v++)

/* How much of vector `v` is in the result, for load_up_to. Only the last may be ragged. */
INLINE int64_t left_at(const tile *t, int64_t v, int vectors)
{
    return v < vectors - 1 ? LANES : t->columns - v * LANES;
}

INLINE void start(tile_sums sums, const tile *t, int rows, int vectors)
{
    const float *from = t->y;
    const int64_t stride = t->y_stride;
    if (!t->resumes) {
        EACH_SUM(r, v)
        sums[r][v] = splat(0);
    } else if (t->columns >= (int64_t)vectors * LANES) {
        EACH_SUM(r, v)
        sums[r][v] = load(from + r * stride + v * LANES);
    } else {
        EACH_SUM(r, v)
        sums[r][v] = load_up_to(from + r * stride + v * LANES, left_at(t, v, vectors));
    }
}

/* What the epilogue touches is asked for now, to be there when the sums are. */
INLINE void prefetch_result(const tile *t, int rows, int vectors)
{
    EACH_SUM(r, v)
    if (v % PANEL_VECTORS == 0)
        __builtin_prefetch(t->y + r * t->y_stride + v * LANES, 1);
    if (!t->epilogue.residual)
        return;
    EACH_SUM(r, v)
    if (v % PANEL_VECTORS == 0)
        __builtin_prefetch(t->epilogue.residual + r * t->y_stride + v * LANES);
}

INLINE void step(tile_sums sums, const float *const *x, int64_t k, const float *w,
                 int64_t panel_stride, int rows, int vectors)
{
    vec weights[WIDEST];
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

INLINE void accumulate(tile_sums sums, tile *t, int rows, int vectors)
{
    const int64_t depth = t->depth, panel_stride = t->panel_stride, ahead_step = t->ahead_step;
    const float *w = t->w;
    const char *ahead = t->ahead;
    for (int64_t tap = 0; tap < t->taps; tap++) {
        const float *x[TILE_ROWS];
        UNROLLED
        for (int r = 0; r < rows; r++)
            x[r] = t->x[tap * t->x_stride + r];
        int64_t k = t->first, end = k + depth;
        for (; k + STEPS_PER_PREFETCH <= end; k += STEPS_PER_PREFETCH, ahead += ahead_step) {
            __builtin_prefetch(ahead, 0, 2);
            UNROLLED
            for (int i = 0; i < STEPS_PER_PREFETCH; i++, w += TG_PANEL)
                step(sums, x, k + i, w, panel_stride, rows, vectors);
        }
        for (; k < end; k++, w += TG_PANEL)
            step(sums, x, k, w, panel_stride, rows, vectors);
    }
    t->ahead = ahead;
}

INLINE void conclude(tile_sums sums, const tile *t, int rows, int vectors)
{
    const tg_epilogue epilogue = t->epilogue; /* a store to y cannot change these copies */
    const int64_t stride = t->y_stride;
    float *y = t->y;
    if (t->adds) {
        EACH_SUM(r, v)
        sums[r][v] += load(y + r * stride + v * LANES);
    }
    if (epilogue.bias) {
        EACH_SUM(r, v)
        sums[r][v] += load(epilogue.bias + v * LANES);
    }
    if (epilogue.residual) {
        EACH_SUM(r, v)
        sums[r][v] += load(epilogue.residual + r * stride + v * LANES);
    }
    if (epilogue.clamps) {
        EACH_SUM(r, v)
        sums[r][v] = larger(splat(epilogue.min), sums[r][v]);
    }
    if (epilogue.clamps && epilogue.max != INFINITY) {
        EACH_SUM(r, v)
        sums[r][v] = smaller(splat(epilogue.max), sums[r][v]);
    }
    EACH_SUM(r, v)
    store(y + r * stride + v * LANES, sums[r][v]);
}

/* The tile at the right edge. Out of line, so that it does not cost the others their registers. */
static __attribute__((noinline)) void conclude_ragged(tile_sums sums, const tile *t, int rows)
{
    for (int r = 0; r < rows; r++) {
        for (int64_t at = 0, left = t->columns; left > 0; at += LANES, left -= LANES) {
            vec sum = sums[r][at / LANES];
            sum = t->adds ? sum + load_up_to(t->y + r * t->y_stride + at, left) : sum;
            sum = t->epilogue.bias ? sum + load_up_to(t->epilogue.bias + at, left) : sum;
            finish(&t->epilogue, sum, t->y, r * t->y_stride + at, left);
        }
    }
}

INLINE void run_tiles(tile *t, int64_t count, int rows, int vectors)
{
    if (rows > TILE_ROWS || vectors > PANELS_FOR(rows) * PANEL_VECTORS)
        return;
    for (; count > 0; count--) {
        tile_sums sums, spilled;
        start(sums, t, rows, vectors);
        prefetch_result(t, rows, vectors);
        accumulate(sums, t, rows, vectors);
        if (t->columns >= (int64_t)vectors * LANES) {
            conclude(sums, t, rows, vectors);
        } else {
            EACH_SUM(r, v)
            spilled[r][v] = sums[r][v];
            conclude_ragged(spilled, t, rows);
        }
        t->x += rows;
        t->y += rows * t->y_stride;
        if (t->epilogue.residual)
            t->epilogue.residual += rows * t->y_stride;
    }
}

#define TILE(rows, vectors)                                      \
    static void tiles_##rows##_##vectors(tile *t, int64_t count) \
    {                                                            \
        run_tiles(t, count, rows, vectors);                      \
    }
#define NAME(rows, vectors) tiles_##rows##_##vectors,
#define WIDTHS(X, rows) \
    X(rows, 1) X(rows, 2) X(rows, 3) X(rows, 4) X(rows, 5) X(rows, 6) X(rows, 7) X(rows, 8)
#define SHAPES(X) WIDTHS(X, 1) WIDTHS(X, 2) WIDTHS(X, 3) WIDTHS(X, 4) WIDTHS(X, 5) WIDTHS(X, 6)

SHAPES(TILE)

void ISA(descend)(tile *t, int64_t rows, int64_t panels, int64_t ahead_bytes)
{
    static void (*const shapes[])(tile *, int64_t) = {SHAPES(NAME)};
    const int64_t vectors = tg_smaller(panels * PANEL_VECTORS, tg_divide_up(t->columns, LANES));
    const int64_t count = tg_divide_up(rows, TILE_ROWS), height = rows / count,
                  taller = rows % count;
    int64_t prefetches = tg_larger(1, count * t->taps * (t->depth / STEPS_PER_PREFETCH));
    t->ahead_step = tg_smaller(tg_divide_up(ahead_bytes, prefetches), TG_CACHE_LINE);
    if (taller)
        shapes[height * WIDEST + vectors - 1](t, taller);
    shapes[(height - 1) * WIDEST + vectors - 1](t, count - taller);
}

void ISA(traverse)(tile t, int64_t rows)
{
    const int64_t panels = panels_for(rows);
    t.ahead = (const char *)&t;
    for (; t.columns > 0; t.columns -= panels * TG_PANEL) {
        tile sweep = t;
        ISA(descend)(&sweep, rows, panels, 0);
        t.w += panels * t.panel_stride;
        t.y += panels * TG_PANEL;
    }
}

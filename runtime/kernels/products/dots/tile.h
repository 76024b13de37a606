/* The register tile of all the engines that work in vectors. Each defines, before it includes this:
 *
 *     ROWS, PANELS    the size of the tile, at most 6 and TG_DOT_PANELS
 *     TAKES_SIGNED    whether `dot` subtracts TG_BYTE_ZERO by itself
 *     dot(sums, x, w) adds to each lane the products of its four bytes of x and of w */
#ifndef TG_RUNTIME_KERNELS_PRODUCTS_DOTS_TILE_H
#define TG_RUNTIME_KERNELS_PRODUCTS_DOTS_TILE_H

#include "runtime/kernels/products/dots/dots.h"
#include "runtime/kernels/products/dots/nibbles.h"

enum { PANEL_VECTORS = TG_PANEL / LANES, FEW_ROWS = 3 };

typedef struct {
    const char *next;
    int64_t step;
} fetcher;

/* With few rows, as much must be fetched as is read. */
INLINE int64_t fetches_for(int64_t rows, int64_t panels)
{
    return rows <= FEW_ROWS ? panels : (panels + 1) / 2;
}

INLINE uvec vector_at(const char *panel, int64_t panel_bytes, int64_t v)
{
    uvec words;
    memcpy(&words, panel + v / PANEL_VECTORS * panel_bytes + v % PANEL_VECTORS * VECTOR_BYTES,
           sizeof words);
    return words;
}

INLINE uvec four_at(const uint8_t *x)
{
    uint32_t four;
    memcpy(&four, x, sizeof four);
    return four + (uvec){0};
}

INLINE void fetch(fetcher *ahead, int64_t count)
{
    UNROLLED
    for (int64_t i = 0; i < count; i++, ahead->next += ahead->step)
        __builtin_prefetch(ahead->next, 0, 2);
}

typedef uvec row_of_sums[PANELS * PANEL_VECTORS];

INLINE void add_bytes(const tg_dot_product *p, const uint8_t *x, const char *w, row_of_sums *sums,
                      fetcher *ahead, int rows, int64_t vectors)
{
    const int64_t stride = p->x_stride, panel_bytes = p->panel_bytes;
    w += sizeof(tg_panel_head);
    for (const uint8_t *end = x + p->depth; x < end; x += 4, w += TG_LINE) {
        row_of_sums weights;
        fetch(ahead, fetches_for(rows, vectors / PANEL_VECTORS));
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            weights[v] = vector_at(w, panel_bytes, v);
        UNROLLED
        for (int64_t r = 0; r < rows; r++) {
            UNROLLED
            for (int64_t v = 0; v < vectors; v++)
                sums[r][v] = dot(sums[r][v], four_at(x + r * stride), weights[v]);
        }
    }
}

INLINE void add_nibbles(const tg_dot_product *p, const char *w, uvec *sums, fetcher *ahead,
                        int64_t vectors)
{
    const int64_t panel_bytes = p->panel_bytes;
    const int8_t *group = (const int8_t *)w + tg_multipliers_offset(p->depth);
    w += sizeof(tg_panel_head);
    for (const uint8_t *x = p->x, *end = x + p->depth; x < end; group += TG_PANEL) {
        multipliers m[PANELS * PANEL_VECTORS];
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            m[v] =
                multipliers_at(group + v / PANEL_VECTORS * panel_bytes + v % PANEL_VECTORS * LANES);
        for (int line = 0; line < LINES_IN_GROUP; line++, x += 8, w += TG_LINE) {
            fetch(ahead, 2 * fetches_for(1, vectors / PANEL_VECTORS));
            UNROLLED
            for (int64_t i = 0; i < 2 * vectors; i++)
                sums[i % vectors] = dot(sums[i % vectors], four_at(x + i / vectors * 4),
                                        weights_in(vector_at(w, panel_bytes, i % vectors),
                                                   (int)(i / vectors), m[i % vectors]));
        }
    }
}

INLINE void tile(const tg_dot_product *p, int64_t row, int64_t panel, fetcher *ahead, int rows,
                 int panels)
{
    const int64_t vectors = (int64_t)panels * PANEL_VECTORS;
    const char *w = p->w + panel * p->panel_bytes;
    row_of_sums sums[ROWS];
    UNROLLED
    for (int64_t i = 0; i < rows * vectors; i++)
        sums[i / vectors][i % vectors] =
            TAKES_SIGNED ? (uvec){0} : vector_at(w, p->panel_bytes, i % vectors);
    if (rows == 1 && p->has_nibbles)
        add_nibbles(p, w, sums[0], ahead, vectors);
    else
        add_bytes(p, p->x + row * p->x_stride, w, sums, ahead, rows, vectors);
    int32_t *corner = p->sums + row * TG_DOT_COLUMNS + panel * TG_PANEL;
    UNROLLED
    for (int64_t i = 0; i < rows * vectors; i++)
        store((float *)corner + i / vectors * TG_DOT_COLUMNS + i % vectors * LANES,
              (vec)sums[i / vectors][i % vectors]);
}

/* All the rows of a few panels, as tiles of nearly equal height. */
INLINE void descend(const tg_dot_product *p, int64_t panel, int panels)
{
    const int64_t tiles = (p->rows + ROWS - 1) / ROWS, height = p->rows / tiles,
                  taller = p->rows % tiles, each = p->ahead_bytes / p->panels;
    const int64_t fetches = tiles * p->depth / 4 * fetches_for(height + (taller > 0), panels),
                  step = (each * panels + fetches - 1) / fetches;
    fetcher ahead = {p->ahead + panel * each, step < TG_LINE ? step : TG_LINE};
    for (int64_t i = 0, row = 0; i < tiles; row += height + (i++ < taller)) {
#define OF_HEIGHT(rows)                                    \
    if ((rows) <= ROWS && height + (i < taller) == (rows)) \
    tile(p, row, panel, &ahead, rows, panels)
        OF_HEIGHT(1);
        OF_HEIGHT(2);
        OF_HEIGHT(3);
        OF_HEIGHT(4);
        OF_HEIGHT(5);
        OF_HEIGHT(6);
    }
    if (tiles == 1) /* for the heads */
        fetch(&ahead, panels * sizeof(tg_panel_head) / TG_LINE);
}

static void multiply(const tg_dot_product *p)
{
    int64_t panel = 0;
    for (; PANELS >= 4 && panel + 4 <= p->panels; panel += 4)
        descend(p, panel, 4);
    for (; PANELS >= 2 && panel + 2 <= p->panels; panel += 2)
        descend(p, panel, 2);
    for (; panel < p->panels; panel++)
        descend(p, panel, 1);
}

#endif

/* Intel's AMX. Registers 0 to 3 hold two tiles of rows by two panels of sums, 4 and 5 those rows of
 * x, and 6 and 7 those panels. Rows that do not fill a tile are left to VNNI. */
#include "runtime/kernels/products/engines/amx.h"
#include "runtime/kernels/products/dots/dots.h"

enum { SUM_BYTES = TG_DOT_COLUMNS * sizeof(int32_t), TILE_BYTES = AMX_ROWS * TG_LINE };

typedef struct {
    const char *next;
    int64_t lines; /* in each step */
} fetcher;

/* A lone tile of rows, or a lone panel, is computed twice over. */
static void multiply_square(const tg_dot_product *p, int64_t row, int64_t panel, fetcher *ahead)
{
    const int64_t down = row + AMX_ROWS + AMX_ROWS <= p->rows ? AMX_ROWS : 0,
                  across = panel + 1 < p->panels;
    const uint8_t *upper = p->x + row * p->x_stride, *lower = upper + down * p->x_stride;
    const char *left = p->w + panel * p->panel_bytes, *right = left + across * p->panel_bytes;
    _tile_loadd(0, left, 0);
    _tile_loadd(1, right, 0);
    _tile_loadd(2, left, 0);
    _tile_loadd(3, right, 0);
    for (int64_t k = 0, at = sizeof(tg_panel_head); k < p->depth; k += TG_LINE, at += TILE_BYTES) {
        _tile_loadd(4, upper + k, p->x_stride);
        _tile_loadd(6, left + at, TG_LINE);
        _tile_dpbusd(0, 4, 6);
        _tile_loadd(7, right + at, TG_LINE);
        _tile_dpbusd(1, 4, 7);
        _tile_loadd(5, lower + k, p->x_stride);
        _tile_dpbusd(2, 5, 6);
        _tile_dpbusd(3, 5, 7);
        for (int64_t line = 0; line < ahead->lines; line++, ahead->next += TG_LINE)
            __builtin_prefetch(ahead->next, 0, 2);
    }
    int32_t *sums = p->sums + row * TG_DOT_COLUMNS + panel * TG_PANEL;
    _tile_stored(0, sums, SUM_BYTES);
    _tile_stored(1, sums + across * TG_PANEL, SUM_BYTES);
    _tile_stored(2, sums + down * TG_DOT_COLUMNS, SUM_BYTES);
    _tile_stored(3, sums + down * TG_DOT_COLUMNS + across * TG_PANEL, SUM_BYTES);
}

static void multiply_tiles(const tg_dot_product *p, int64_t tiles)
{
    const int64_t steps = (tiles + 1) / 2 * ((p->panels + 1) / 2) * tg_round_up(p->depth, TG_LINE);
    fetcher ahead = {p->ahead, (p->ahead_bytes + steps - 1) / steps};
    amx_begin();
    for (int64_t panel = 0; panel < p->panels; panel += 2)
        for (int64_t tile = 0; tile < tiles; tile += 2)
            multiply_square(p, tile * AMX_ROWS, panel, &ahead);
    amx_end();
}

static void multiply(const tg_dot_product *p)
{
    const int64_t done = p->rows / AMX_ROWS * AMX_ROWS;
    tg_dot_product rest = *p;
    if (done) {
        multiply_tiles(p, done / AMX_ROWS);
        rest.rows -= done;
        rest.x += done * p->x_stride;
        rest.sums += done * TG_DOT_COLUMNS;
        rest.ahead_bytes = 0;
    }
    if (rest.rows)
        tg_avx512_vnni_dots.multiply(&rest);
}

const tg_dot_engine tg_amx_dots = {"amx", 2 * (int64_t)AMX_ROWS, false, multiply};

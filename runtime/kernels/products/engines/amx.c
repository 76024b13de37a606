/* Intel's AMX. Of its eight registers, 0 to 3 hold the quarters of a brick of sums, 4 and 5 the
 * halves of a brick of x, and 6 and 7 those of a brick of w. */
#include "runtime/kernels/products/engines/amx.h"

#include "runtime/kernels/products/engines/engine.h"

enum { ROW_BYTES = 64, HALF = TG_BRICK_WORDS / 2, SUM_BYTES = TG_BRICK * sizeof(float) };

static void clear_sums(void)
{
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
}

/* With the hint that x passes by, so that w stays in L1. */
static inline void load_x(const uint32_t *x)
{
    _tile_stream_loadd(4, x, ROW_BYTES);
    _tile_stream_loadd(5, x + HALF, ROW_BYTES);
}

static inline void load_w(const uint32_t *w)
{
    _tile_loadd(6, w, ROW_BYTES);
    _tile_loadd(7, w + HALF, ROW_BYTES);
}

static inline void add_product(void)
{
    _tile_dpbf16ps(0, 4, 6);
    _tile_dpbf16ps(1, 4, 7);
    _tile_dpbf16ps(2, 5, 6);
    _tile_dpbf16ps(3, 5, 7);
}

static void store_sums(float *sums)
{
    float *lower = sums + (int64_t)AMX_ROWS * TG_BRICK;
    _tile_stored(0, sums, SUM_BYTES);
    _tile_stored(1, sums + AMX_ROWS, SUM_BYTES);
    _tile_stored(2, lower, SUM_BYTES);
    _tile_stored(3, lower + AMX_ROWS, SUM_BYTES);
}

static void multiply(const tg_brick_product *p)
{
    const int64_t passes = (p->rows + TG_BRICK - 1) / TG_BRICK, step = p->parts * TG_BRICK_WORDS;
    const uint32_t *x = p->x;
    amx_begin();
    for (int64_t pass = 0; pass < passes; pass++) {
        clear_sums();
        const uint32_t *w = p->w;
        for (int64_t brick = 0; brick < p->bricks; brick++, x += step, w += step) {
            load_w(w);
            if (p->parts == 2) {
                load_x(x + TG_BRICK_WORDS);
                add_product();
            }
            load_x(x);
            add_product();
            if (p->parts == 2) {
                load_w(w + TG_BRICK_WORDS);
                add_product();
            }
            tg_fetch_share(p, brick, pass, passes);
        }
        store_sums(p->sums + pass * TG_BRICK * TG_BRICK);
    }
    amx_end();
}

static double idle(int64_t rounds)
{
    amx_begin();
    for (int64_t round = 0; round < rounds; round++)
        add_product();
    amx_end();
    return (double)rounds * TG_BRICK * TG_BRICK * TG_BRICK;
}

const tg_brick_engine tg_amx_engine = {"amx", 2, multiply, idle};

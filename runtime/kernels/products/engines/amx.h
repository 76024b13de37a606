/* What the engines on Intel's AMX share. Each of its eight registers is a tile of 16 rows of 64
 * bytes. */
#ifndef TG_RUNTIME_KERNELS_PRODUCTS_ENGINES_AMX_H
#define TG_RUNTIME_KERNELS_PRODUCTS_ENGINES_AMX_H

#include <stdint.h>

#ifndef TG_MODELLED /* the tests bring their own instructions */
#include <immintrin.h>
#endif

enum { AMX_ROWS = 16 };

static inline void amx_begin(void)
{
    static const struct {
        uint8_t palette, start_row, reserved[14];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } layout = {.palette = 1,
                .row_bytes = {64, 64, 64, 64, 64, 64, 64, 64},
                .rows = {16, 16, 16, 16, 16, 16, 16, 16}};
    _Static_assert(sizeof layout == 64, "as ldtilecfg reads it");
    _tile_loadconfig(&layout);
}

/* Without it, every switch of tasks would save 8 KB. */
static inline void amx_end(void)
{
    _tile_release();
}

#endif

/* Products of bytes, and the engines that CPUs have for them. All give the same sums. */
#ifndef TG_RUNTIME_KERNELS_PRODUCTS_DOTS_DOTS_H
#define TG_RUNTIME_KERNELS_PRODUCTS_DOTS_DOTS_H

#include <stdbool.h>
#include <stdint.h>

#include "tables/formats.h"

enum { TG_DOT_PANELS = 4, TG_DOT_COLUMNS = TG_DOT_PANELS * TG_PANEL };

/* sums[rows][TG_DOT_COLUMNS] = (x - TG_BYTE_ZERO) times up to TG_DOT_PANELS panels of bytes */
typedef struct {
    int64_t rows, panels, depth; /* the last is a multiple of 4 */
    const uint8_t *x;            /* each row goes on with 0 up to a whole TG_LINE */
    int64_t x_stride;
    const char *w;
    int64_t panel_bytes;
    bool has_nibbles; /* and not bytes; only with one row */
    int32_t *sums;
    const char *ahead; /* meanwhile this is fetched into L2, as far as there is time */
    int64_t ahead_bytes;
} tg_dot_product;

typedef struct {
    const char *name;
    int64_t tile_rows; /* it is fastest on a multiple of these */
    bool adds_pairs_in_16_bits;
    void (*multiply)(const tg_dot_product *product);
} tg_dot_engine;

extern const tg_dot_engine tg_portable_dots, tg_avx2_dots, tg_avx_vnni_dots, tg_avx512_dots,
    tg_avx512_vnni_dots, tg_amx_dots, tg_sdot_dots;

#endif

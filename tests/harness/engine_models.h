/* The instructions of runtime/kernels/products/engines in plain C, after Intel's manual. The
 * engines are compiled once more over these, under other names, so that they are tested on any CPU.
 */
#ifndef TG_TESTS_HARNESS_ENGINE_MODELS_H
#define TG_TESTS_HARNESS_ENGINE_MODELS_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define TG_MODELLED
#define tg_amx_engine tg_modelled_amx_engine
#define tg_avx512_bf16_engine tg_modelled_avx512_bf16_engine

static inline float pair_product(uint32_t a, uint32_t b)
{
    union {
        uint32_t bits[4];
        float reals[4];
    } halves = {{a << 16, b << 16, a & 0xffff0000, b & 0xffff0000}};
    return halves.reals[0] * halves.reals[1] + halves.reals[2] * halves.reals[3];
}

/* ---- AMX. Where the CPU would fault, the model aborts. ---- */

static _Thread_local struct {
    int is_configured;
    union {
        uint32_t words[16][16];
        float reals[16][16];
    } tiles[8];
} amx;

/* Palette 1 is the first byte. The bytes of each tile's rows are 16-bit numbers from byte 16 on,
 * and its rows are bytes from 48 on. Only whole tiles are modelled. */
static inline void model_configure(const void *config)
{
    uint8_t whole[64] = {1};
    for (int tile = 0; tile < 8; tile++) {
        whole[16 + 2 * tile] = 64;
        whole[48 + tile] = 16;
    }
    if (memcmp(config, whole, sizeof whole) != 0)
        abort();
    memset(&amx, 0, sizeof amx);
    amx.is_configured = 1;
}

static inline void *model_row(int tile, int64_t row)
{
    if (!amx.is_configured)
        abort();
    return amx.tiles[tile].words[row];
}

static inline void model_load(int tile, const void *from, int64_t stride)
{
    for (int64_t row = 0; row < 16; row++)
        memcpy(model_row(tile, row), (const char *)from + row * stride, 64);
}

static inline void model_store(int tile, void *to, int64_t stride)
{
    for (int64_t row = 0; row < 16; row++)
        memcpy((char *)to + row * stride, model_row(tile, row), 64);
}

static inline void model_multiply(int sums, int a, int b)
{
    for (int m = 0; m < 16; m++)
        for (int k = 0; k < 16; k++)
            for (int n = 0; n < 16; n++)
                amx.tiles[sums].reals[m][n] +=
                    pair_product(amx.tiles[a].words[m][k], amx.tiles[b].words[k][n]);
}

#define _tile_loadconfig model_configure
#define _tile_release() (amx.is_configured = 0)
#define _tile_zero(tile) memset(&amx.tiles[tile], 0, sizeof amx.tiles[tile])
#define _tile_loadd model_load
#define _tile_stream_loadd model_load
#define _tile_stored model_store
#define _tile_dpbf16ps model_multiply

/* ---- AVX-512 BF16 ---- */

typedef float model_reals __attribute__((vector_size(64)));
typedef uint32_t model_pairs __attribute__((vector_size(64)));

static inline model_pairs model_load_pairs(const void *from)
{
    model_pairs pairs;
    memcpy(&pairs, from, sizeof pairs);
    return pairs;
}

static inline void model_store_reals(float *to, model_reals reals)
{
    memcpy(to, &reals, sizeof reals);
}

static inline model_reals model_dot(model_reals sums, model_pairs a, model_pairs b)
{
    for (int lane = 0; lane < 16; lane++)
        sums[lane] += pair_product(a[lane], b[lane]);
    return sums;
}

#define __m512 model_reals
#define __m512bh model_pairs
#define _mm512_loadu_si512 model_load_pairs
#define _mm512_storeu_ps model_store_reals
#define _mm512_set1_epi32(word) ((model_pairs){0} + (uint32_t)(word))
#define _mm512_dpbf16_ps model_dot

#endif

/* The engines' instructions in plain C, after Intel's and Arm's manuals. The engines are compiled
 * once more over these, under other names, so that they are tested on any CPU. */
#ifndef TG_TESTS_HARNESS_ENGINE_MODELS_H
#define TG_TESTS_HARNESS_ENGINE_MODELS_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define TG_MODELLED
#define tg_amx_engine tg_modelled_amx_engine
#define tg_avx512_bf16_engine tg_modelled_avx512_bf16_engine
#define tg_amx_dots tg_modelled_amx_dots
#define tg_avx2_dots tg_modelled_avx2_dots
#define tg_avx512_dots tg_modelled_avx512_dots
#define tg_avx_vnni_dots tg_modelled_avx_vnni_dots
#define tg_avx512_vnni_dots tg_modelled_avx512_vnni_dots
#define tg_sdot_dots tg_modelled_sdot_dots

/* Of the first `count` bytes of two words. Those of `w` are signed. */
static inline int32_t byte_products(uint32_t x, uint32_t w, int count, int is_x_signed)
{
    int32_t sum = 0;
    for (int i = 0; i < count; i++, x >>= 8, w >>= 8)
        sum += (is_x_signed ? (int8_t)x : (uint8_t)x) * (int8_t)w;
    return sum;
}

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

static inline void model_multiply_bytes(int sums, int a, int b)
{
    for (int m = 0; m < 16; m++)
        for (int k = 0; k < 16; k++)
            for (int n = 0; n < 16; n++)
                amx.tiles[sums].words[m][n] +=
                    byte_products(amx.tiles[a].words[m][k], amx.tiles[b].words[k][n], 4, 0);
}

#define _tile_dpbusd model_multiply_bytes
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

/* ---- Products of bytes, in vectors of any width ---- */

static inline model_pairs model_dot_bytes(model_pairs sums, model_pairs x, model_pairs w,
                                          int is_x_signed)
{
    for (int lane = 0; lane < 16; lane++)
        sums[lane] += byte_products(x[lane], w[lane], 4, is_x_signed);
    return sums;
}

static inline uint32_t saturated(int32_t x)
{
    return (uint16_t)(x > INT16_MAX ? INT16_MAX : x < INT16_MIN ? INT16_MIN : x);
}

static inline model_pairs vpmaddubsw(model_pairs x, model_pairs w)
{
    for (int lane = 0; lane < 16; lane++)
        x[lane] = saturated(byte_products(x[lane], w[lane], 2, 0)) |
                  saturated(byte_products(x[lane] >> 16, w[lane] >> 16, 2, 0)) << 16;
    return x;
}

static inline model_pairs vpmaddwd(model_pairs a, model_pairs b)
{
    for (int lane = 0; lane < 16; lane++)
        a[lane] = (int16_t)a[lane] * (int16_t)b[lane] +
                  (int16_t)(a[lane] >> 16) * (int16_t)(b[lane] >> 16);
    return a;
}

#define vpdpbusd(sums, x, w) ((sums) = model_dot_bytes(sums, x, w, 0))
#define sdot(sums, x, w) model_dot_bytes(sums, x, w, 1)

#endif

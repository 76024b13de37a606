/* AVX-512's dot product of pairs, in a register tile of 8 rows by 32 columns. */
#include "runtime/kernels/products/engines/engine.h"

#ifndef TG_MODELLED /* the tests bring their own instructions */
#include <immintrin.h>
#endif

enum { ROWS = 8, LANES = 16, HALF = TG_BRICK_WORDS / 2 };

#define EACH_ROW(r) _Pragma("GCC unroll 8") for (int64_t r = 0; r < ROWS; r++)

static inline void add_brick(__m512 sums[ROWS][2], const uint32_t *x, const uint32_t *w)
{
    for (int64_t k = 0; k < TG_PAIRS; k++, w += LANES) {
        __m512bh left = (__m512bh)_mm512_loadu_si512(w),
                 right = (__m512bh)_mm512_loadu_si512(w + HALF);
        EACH_ROW(r)
        {
            __m512bh pair = (__m512bh)_mm512_set1_epi32((int)x[r * TG_PAIRS + k]);
            sums[r][0] = _mm512_dpbf16_ps(sums[r][0], pair, left);
            sums[r][1] = _mm512_dpbf16_ps(sums[r][1], pair, right);
        }
    }
}

static void multiply(const tg_brick_product *p)
{
    const int64_t passes = (p->rows + ROWS - 1) / ROWS;
    for (int64_t pass = 0, row = 0; pass < passes; pass++, row += ROWS) {
        const uint32_t *x =
            p->x + row / TG_BRICK * p->bricks * TG_BRICK_WORDS + row % TG_BRICK * TG_PAIRS;
        __m512 sums[ROWS][2];
        EACH_ROW(r)
        sums[r][0] = sums[r][1] = (__m512){0};
        for (int64_t brick = 0; brick < p->bricks; brick++) {
            tg_fetch_share(p, brick, pass, passes);
            add_brick(sums, x + brick * TG_BRICK_WORDS, p->w + brick * TG_BRICK_WORDS);
        }
        EACH_ROW(r)
        {
            _mm512_storeu_ps(p->sums + (row + r) * TG_BRICK, sums[r][0]);
            _mm512_storeu_ps(p->sums + (row + r) * TG_BRICK + LANES, sums[r][1]);
        }
    }
}

static double idle(int64_t rounds)
{
    __m512 sums[ROWS][2];
    volatile __m512 total;
    const __m512bh zeros = (__m512bh)_mm512_set1_epi32(0);
    EACH_ROW(r)
    {
        sums[r][0] = (__m512){(float)r};
        sums[r][1] = (__m512){(float)r, 1};
    }
    for (int64_t round = 0; round < rounds * TG_BRICK; round++) {
        EACH_ROW(r)
        {
            sums[r][0] = _mm512_dpbf16_ps(sums[r][0], zeros, zeros);
            sums[r][1] = _mm512_dpbf16_ps(sums[r][1], zeros, zeros);
        }
    }
    EACH_ROW(r)
    total = sums[r][0] + sums[r][1];
    (void)total;
    return (double)rounds * TG_BRICK * ROWS * TG_BRICK * 2;
}

const tg_brick_engine tg_avx512_bf16_engine = {"avx512 bf16", 1, multiply, idle};

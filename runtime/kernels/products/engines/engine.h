/* Products in bfloat16, and the instructions that some CPUs have for them.
 *
 * Both factors are cut into bricks of 32 x 32 numbers. A word holds the numbers at depths k (in its
 * low half) and k + 16, which is as good a pair as any and takes no shuffle to make.
 *
 *     x: [32 rows of the matrix][along the depth][part] of bricks [row][k]
 *     w: [32 columns           ][along the depth][part] of bricks [panel][k][TG_PANEL columns]
 *
 * TG_BF16 has one part. TG_BF16X3 has two: the rounded number, and what rounding left over. The
 * depth and the columns are padded with zeros; the rows are padded with anything. */
#ifndef TG_RUNTIME_KERNELS_PRODUCTS_ENGINES_ENGINE_H
#define TG_RUNTIME_KERNELS_PRODUCTS_ENGINES_ENGINE_H

#include <stdbool.h>
#include <stdint.h>

enum { TG_BRICK = 32, TG_PAIRS = TG_BRICK / 2, TG_BRICK_WORDS = TG_BRICK * TG_PAIRS };

/* sums[rows, padded to whole bricks][TG_BRICK] = x times 32 columns of w */
typedef struct {
    int64_t rows, bricks, parts; /* the bricks are those along the depth */
    const uint32_t *x, *w;
    float *sums;
} tg_brick_product;

typedef struct {
    const char *name;
    int64_t most_parts; /* with more, float32 instructions are faster */
    /* Leaves out the product of the two second parts, so an infinity may give NaN. Meanwhile it
     * fetches the next 32 columns of w. */
    void (*multiply)(const tg_brick_product *product);
    /* Multiplies without loading. Returns the multiply-adds done. */
    double (*idle)(int64_t rounds);
} tg_brick_engine;

extern const tg_brick_engine tg_amx_engine, tg_avx512_bf16_engine;

/* Fetches into L2 the share of the next columns that falls to one brick, in one of several passes
 * along the depth. */
static inline void tg_fetch_share(const tg_brick_product *p, int64_t brick, int64_t pass,
                                  int64_t passes)
{
    const int64_t words = p->parts * TG_BRICK_WORDS;
    const uint32_t *next = p->w + (p->bricks + brick) * words;
    for (int64_t at = pass * TG_PAIRS; at < words; at += passes * TG_PAIRS)
        __builtin_prefetch(next + at, 0, 2);
}

#endif

/* A matrix of weights on its way from floats to a format of integers. */
#ifndef TG_CODEGEN_QUANTISE_MATRIX_H
#define TG_CODEGEN_QUANTISE_MATRIX_H

#include "runtime/instance/run.h"
#include "support/text.h"

/* In each channel, a byte stands for (byte - zero) * step. */
typedef struct {
    int64_t channels;
    float *steps, *zeros;
} tg_coding;

/* Of the rows that a matrix has been multiplied by, padded to TG_ROTATED. Only the products of two
 * inputs in the same block are kept. */
typedef struct {
    int64_t depth, block;
    double rows, weight; /* how many, and their weights together */
    double *sums;        /* [depth] */
    float *products;     /* [depth][block] */
    float *waiting;      /* rows that are not yet in those, since a few take as long as many */
    int64_t waiting_count;
} tg_moments;

typedef struct {
    int64_t columns, depth, stride; /* the last is the depth, padded to TG_ROTATED */
    tg_weight_format format;
    int8_t *values;      /* [columns][stride] */
    int8_t *multipliers; /* [columns][stride / TG_NIBBLE_GROUP], of which nibbles are multiples */
    float *scales, *shifts;
    const tg_coding *input;   /* if that is bytes; */
    float *centres, *factors; /* if not, [stride] */
} tg_integers;

/* moments.c */
tg_moments tg_moments_new(tg_arena *arena, int64_t depth);
/* `rows` is [count][depth], and is overwritten. If they are to be scaled one by one, each counts
 * the same whatever its size. */
void tg_add_moments(tg_arena *arena, tg_run *run, tg_moments *m, float *rows, int64_t count,
                    bool are_scaled);
/* After the last rows. */
void tg_finish_moments(tg_run *run, tg_moments *m);

double tg_mean_of(const tg_moments *m, int64_t input);
/* Of two inputs in the same block. With few rows, it is drawn towards 0 unless they are the same.
 */
double tg_covariance_of(const tg_moments *m, int64_t first, int64_t second);

/* rounding.c. `out` has its sizes, its format and its input. `weights` is [columns][stride], and is
 * overwritten. */
void tg_round_matrix(tg_arena *arena, tg_run *run, float *weights, const tg_moments *moments,
                     tg_integers *out);

/* storing.c: as tables/formats.h describes. */
tg_bytes tg_store_integers(tg_arena *arena, const tg_integers *m);

#endif

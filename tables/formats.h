/* The formats in which a matrix of weights is stored, which the compiler writes and the kernels of
 * every instruction set read. runtime/kernels/products/formats.c has the functions of each. */
#ifndef TG_TABLES_FORMATS_H
#define TG_TABLES_FORMATS_H

#include <stdint.h>

#include "tables/kinds.h"

typedef enum { TG_IN_FLOATS, TG_IN_BRICKS, TG_IN_INTEGERS } tg_arithmetic;

enum { TG_PANEL = 16 };

/* A matrix is cut into strips of a few columns, and each strip into steps along the depth. Both are
 * padded with zeros. A strip of TG_PANEL columns is a panel.
 *
 * X(enumerator, name, columns of a strip, depth of a step, bytes of a step, arithmetic) */
// clang-format off
#define TG_WEIGHT_FORMATS(X) \
    /* a step is [column] */ \
    X(TG_FP32, "fp32", TG_PANEL, 1, 64, TG_IN_FLOATS) \
    X(TG_FLOAT16_WEIGHTS, "float16 weights", TG_PANEL, 1, 32, TG_IN_FLOATS) \
    X(TG_BFLOAT16_WEIGHTS, "bfloat16 weights", TG_PANEL, 1, 32, TG_IN_FLOATS) \
    /* a step is a float for each column, and then [depth][column] of int8 to multiply that by */ \
    X(TG_SCALED_WEIGHTS, "int8 weights", TG_PANEL, 32, 576, TG_IN_FLOATS) \
    /* a step is two bricks or one, as runtime/kernels/products/engines/engine.h has them */ \
    X(TG_BF16X3, "bf16x3", 32, 32, 4096, TG_IN_BRICKS) \
    X(TG_BF16, "bf16", 32, 32, 2048, TG_IN_BRICKS) \
    /* the rest of this file is about these */ \
    X(TG_BYTE_WEIGHTS, "int8", TG_PANEL, 4, 64, TG_IN_INTEGERS) \
    X(TG_FULL_BYTE_WEIGHTS, "full int8", TG_PANEL, 4, 64, TG_IN_INTEGERS) \
    X(TG_NIBBLE_WEIGHTS, "int4", TG_PANEL, 64, 544, TG_IN_INTEGERS)

/* What the user chooses: X(enumerator, name, the format of large layers) */
#define TG_PRECISIONS(X) \
    X(TG_AT_FP32, "fp32", TG_FP32) \
    X(TG_AT_BF16X3, "bf16x3", TG_BF16X3) \
    X(TG_AT_BF16, "bf16", TG_BF16) \
    X(TG_AT_INT8, "int8", TG_BYTE_WEIGHTS) \
    X(TG_AT_W8, "w8", TG_BYTE_WEIGHTS) \
    X(TG_AT_W4, "w4", TG_NIBBLE_WEIGHTS)
// clang-format on

typedef enum { TG_WEIGHT_FORMATS(TG_ENUMERATOR) } tg_weight_format;
typedef enum { TG_PRECISIONS(TG_ENUMERATOR) } tg_precision;
TG_PROPERTY(tg_format_at, tg_precision, TG_PRECISIONS, 0)

#define TG_FORMAT_ROW(enumerator, ...) {__VA_ARGS__},
static const struct {
    const char *name;
    int64_t columns, depth, bytes;
    tg_arithmetic arithmetic;
} tg_formats[] = {TG_WEIGHT_FORMATS(TG_FORMAT_ROW)};

static inline int tg_is_in_bricks(tg_weight_format format)
{
    return tg_formats[format].arithmetic == TG_IN_BRICKS;
}

static inline int tg_is_in_integers(tg_weight_format format)
{
    return tg_formats[format].arithmetic == TG_IN_INTEGERS;
}

/* The number of bfloat16 that a weight in bricks is the sum of. */
static inline int64_t tg_parts_of(tg_weight_format format)
{
    return tg_formats[format].bytes / tg_formats[TG_BF16].bytes;
}

static inline double tg_bytes_per_weight(tg_weight_format format)
{
    return (double)tg_formats[format].bytes /
           (double)(tg_formats[format].columns * tg_formats[format].depth);
}

/* ---- Integers ----
 *
 * These are multiplied by bytes, each of which stands for itself less TG_BYTE_ZERO. A panel begins
 * with a head, and goes on with lines of [column][4 along the depth]: one operand of AVX-512, two
 * of AVX2, four of NEON, or a row of an AMX tile.
 *
 * In TG_BYTE_WEIGHTS, the weights at depths 2k and 2k + 1 sum to at most TG_PAIR_LIMIT in size, so
 * that their two products fit 16 bits. TG_FULL_BYTE_WEIGHTS may be any. In TG_NIBBLE_WEIGHTS, a
 * line holds two, the first in the low halves of its bytes, and after the last come the
 * multipliers: [group along the depth][column].
 *
 * After the panels comes what the input needs. For one that is bytes already, that is a row of
 * those that stand for 0. For one of floats, it is the centres and then the factors, both padded
 * with 0: each row becomes (x - centre) * factor, is rotated, and is rounded with a scale of its
 * own. Last come TG_SLACK_BYTES, which AMX reads and multiplies by 0. */

enum {
    TG_BYTE_ZERO = 128,
    TG_PAIR_LIMIT = 128,
    TG_LINE = 64,
    TG_NIBBLE_GROUP = 32,
    TG_ROTATED = 64, /* so many numbers are mixed by a Hadamard matrix, which spreads outliers */
    TG_SLACK_BYTES = 1024,
    TG_DEEPEST_INTEGERS = 1 << 16, /* so that any sum fits 32 bits */
};

/* The result in a column is scale * sum + shift. */
typedef struct {
    int32_t starts[TG_PANEL]; /* -TG_BYTE_ZERO times the sum of the column */
    float scales[TG_PANEL], shifts[TG_PANEL];
} tg_panel_head;

/* A layer that takes or gives bytes has these rows in the place of its bias. It gives
 * product * factor + bias + residual * residual factor, kept between the limits. */
enum { TG_BIASES, TG_FACTORS, TG_RESIDUAL_FACTORS, TG_LOWS, TG_HIGHS, TG_FINISHING_ROWS };

/* A weight is -8 to 7 times its multiplier, which is from -8 to 8. So it is the nibble times the
 * size of the multiplier, less 8 times that size, or 7 times for a negative one. */
static inline int tg_nibble_for(int times, int multiplier)
{
    return multiplier < 0 ? 7 - times : times + 8;
}

/* Where the multipliers begin in a panel. */
static inline int64_t tg_multipliers_offset(int64_t depth)
{
    return (int64_t)sizeof(tg_panel_head) + depth * TG_PANEL / 2;
}

static inline int64_t tg_round_up(int64_t count, int64_t unit)
{
    return (count + unit - 1) / unit * unit;
}

static inline int64_t tg_strip_bytes(tg_weight_format format, int64_t depth)
{
    const int64_t step = tg_formats[format].depth,
                  bytes = (depth + step - 1) / step * tg_formats[format].bytes;
    return tg_is_in_integers(format) ? (int64_t)sizeof(tg_panel_head) + tg_round_up(bytes, TG_LINE)
                                     : bytes;
}

/* The depth at which a matrix of integers is stored. */
static inline int64_t tg_stored_depth(int64_t depth, int takes_floats)
{
    return tg_round_up(depth, takes_floats ? TG_ROTATED : tg_formats[TG_BYTE_WEIGHTS].depth);
}

#endif

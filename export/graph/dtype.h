/* Element types. */
#ifndef TG_EXPORT_GRAPH_DTYPE_H
#define TG_EXPORT_GRAPH_DTYPE_H

#include <stdbool.h>
#include <stdint.h>

/* In the order of promotion. */
typedef enum {
    TG_BOOL,
    TG_UINT8,
    TG_INT8,
    TG_INT16,
    TG_UINT16,
    TG_INT32,
    TG_INT64,
    TG_FLOAT16,
    TG_BFLOAT16,
    TG_FLOAT32,
    TG_FLOAT64,
    TG_DTYPE_COUNT,
} tg_dtype;

typedef struct {
    const char *name; /* PyTorch's */
    const char *c_type;
    int bytes;
    uint8_t dlpack_code;
} tg_dtype_info;

extern const tg_dtype_info tg_dtypes[TG_DTYPE_COUNT];

static inline bool tg_dtype_is_float(tg_dtype dtype)
{
    return dtype >= TG_FLOAT16;
}

/* These are only stored and moved. What computes with them does so in float32, and rounds. */
static inline bool tg_dtype_is_half(tg_dtype dtype)
{
    return dtype == TG_FLOAT16 || dtype == TG_BFLOAT16;
}

bool tg_dtype_named(const char *name, tg_dtype *out);
bool tg_dtype_of_code(int dlpack_code, int bits, tg_dtype *out);

/* The nearest number that a type of 16 bits has. For any other type, `value` itself. */
double tg_dtype_rounded(tg_dtype dtype, double value);

/* The smallest type that holds both, as torch.promote_types gives. */
tg_dtype tg_dtype_promote(tg_dtype a, tg_dtype b);

#endif

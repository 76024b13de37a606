/* Element types. */
#ifndef TG_EXPORT_GRAPH_DTYPE_H
#define TG_EXPORT_GRAPH_DTYPE_H

#include <stdbool.h>
#include <stdint.h>

#include "tables/dtypes.h"

/* A row of tables/dtypes.h. */
typedef struct {
    const char *enumerator, *name, *c_type;
    int bytes;
    uint8_t dlpack_code;
    int digits, bound;
} tg_dtype_info;

extern const tg_dtype_info tg_dtypes[TG_DTYPE_COUNT];

static inline bool tg_dtype_is_float(tg_dtype dtype)
{
    return tg_dtypes[dtype].dlpack_code == TG_FLOAT_CODE ||
           tg_dtypes[dtype].dlpack_code == TG_BFLOAT_CODE;
}

/* These are only stored and moved. What computes with them does so in float32, and rounds. */
static inline bool tg_dtype_is_half(tg_dtype dtype)
{
    return tg_dtype_is_float(dtype) && tg_dtypes[dtype].bytes == 2;
}

static inline bool tg_dtype_is_complex(tg_dtype dtype)
{
    return tg_dtypes[dtype].dlpack_code == TG_COMPLEX_CODE;
}

static inline bool tg_dtype_is_whole(tg_dtype dtype)
{
    return !tg_dtype_is_float(dtype) && !tg_dtype_is_complex(dtype);
}

/* That of a complex type's parts. Any other type is its own. */
static inline tg_dtype tg_dtype_real(tg_dtype dtype)
{
    return dtype == TG_COMPLEX64 ? TG_FLOAT32 : dtype == TG_COMPLEX128 ? TG_FLOAT64 : dtype;
}

static inline tg_dtype tg_dtype_complex(tg_dtype dtype)
{
    return tg_dtype_real(dtype) == TG_FLOAT64 ? TG_COMPLEX128 : TG_COMPLEX64;
}

/* Booleans give way to integers, those to reals, and those to complex numbers. */
static inline int tg_dtype_category(tg_dtype dtype)
{
    return tg_dtype_is_complex(dtype) ? 3 : tg_dtype_is_float(dtype) ? 2 : dtype != TG_BOOL;
}

bool tg_dtype_named(const char *name, tg_dtype *out);
bool tg_dtype_of_code(int dlpack_code, int bits, tg_dtype *out);

/* The nearest number that a type of 16 bits has. For any other type, `value` itself. */
double tg_dtype_rounded(tg_dtype dtype, double value);

/* The smallest type that holds both, as torch.promote_types gives. */
tg_dtype tg_dtype_promote(tg_dtype a, tg_dtype b);

#endif

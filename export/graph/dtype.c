#include "export/graph/dtype.h"

#include <math.h>
#include <string.h>

const tg_dtype_info tg_dtypes[TG_DTYPE_COUNT] = {
    [TG_BOOL] = {"bool", "uint8_t", 1, 6},          [TG_UINT8] = {"uint8", "uint8_t", 1, 1},
    [TG_INT8] = {"int8", "int8_t", 1, 0},           [TG_INT16] = {"int16", "int16_t", 2, 0},
    [TG_UINT16] = {"uint16", "uint16_t", 2, 1},     [TG_INT32] = {"int32", "int32_t", 4, 0},
    [TG_INT64] = {"int64", "int64_t", 8, 0},        [TG_FLOAT32] = {"float32", "float", 4, 2},
    [TG_FLOAT64] = {"float64", "double", 8, 2},     [TG_FLOAT16] = {"float16", "uint16_t", 2, 2},
    [TG_BFLOAT16] = {"bfloat16", "uint16_t", 2, 4},
};

double tg_dtype_rounded(tg_dtype dtype, double value)
{
    if (!tg_dtype_is_half(dtype) || !isfinite(value))
        return value;
    const int digits = dtype == TG_FLOAT16 ? 11 : 8, most_exponent = dtype == TG_FLOAT16 ? 16 : 128;
    int exponent;
    value = (float)value; /* as PyTorch goes there */
    frexp(value, &exponent);
    const int unit = (exponent > 3 - most_exponent ? exponent : 3 - most_exponent) - digits;
    value = ldexp(nearbyint(ldexp(value, -unit)), unit);
    return fabs(value) < ldexp(1, most_exponent) ? value : copysign(INFINITY, value);
}

tg_dtype tg_dtype_promote(tg_dtype a, tg_dtype b)
{
    tg_dtype lower = a < b ? a : b, higher = a < b ? b : a;
    if (lower == TG_FLOAT16 && higher == TG_BFLOAT16)
        return TG_FLOAT32;
    if (higher == TG_UINT16 && (lower == TG_INT8 || lower == TG_INT16))
        return TG_INT32;
    return lower == TG_UINT8 && higher == TG_INT8 ? TG_INT16 : higher;
}

bool tg_dtype_named(const char *name, tg_dtype *out)
{
    for (*out = 0; *out < TG_DTYPE_COUNT; ++*out)
        if (strcmp(tg_dtypes[*out].name, name) == 0)
            return true;
    return false;
}

bool tg_dtype_of_code(int dlpack_code, int bits, tg_dtype *out)
{
    for (*out = 0; *out < TG_DTYPE_COUNT; ++*out)
        if (tg_dtypes[*out].dlpack_code == dlpack_code && 8 * tg_dtypes[*out].bytes == bits)
            return true;
    return false;
}

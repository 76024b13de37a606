#include "export/graph/dtype.h"

#include <math.h>
#include <string.h>

#define ROW(dtype, name, safetensors_name, type, ...) \
    [dtype] = {#dtype, name, #type, sizeof(type), __VA_ARGS__},
const tg_dtype_info tg_dtypes[TG_DTYPE_COUNT] = {TG_DTYPES(ROW)};

double tg_dtype_rounded(tg_dtype dtype, double value)
{
    if (!tg_dtype_is_half(dtype) || !isfinite(value))
        return value;
    const int digits = tg_dtypes[dtype].digits, most_exponent = tg_dtypes[dtype].bound;
    int exponent;
    value = (float)value; /* as PyTorch goes there */
    frexp(value, &exponent);
    const int unit = (exponent > 3 - most_exponent ? exponent : 3 - most_exponent) - digits;
    value = ldexp(nearbyint(ldexp(value, -unit)), unit);
    return fabs(value) < ldexp(1, most_exponent) ? value : copysign(INFINITY, value);
}

static bool holds(tg_dtype wide, tg_dtype narrow)
{
    const tg_dtype_info *w = &tg_dtypes[wide], *n = &tg_dtypes[narrow];
    return tg_dtype_category(wide) == tg_dtype_category(narrow) && w->digits >= n->digits &&
           w->bound >= n->bound &&
           (w->dlpack_code == TG_SIGNED_CODE || n->dlpack_code != TG_SIGNED_CODE);
}

tg_dtype tg_dtype_promote(tg_dtype a, tg_dtype b)
{
    if (tg_dtype_is_complex(a) || tg_dtype_is_complex(b))
        return tg_dtype_complex(tg_dtype_promote(tg_dtype_real(a), tg_dtype_real(b)));
    if (a == b || tg_dtype_category(a) != tg_dtype_category(b))
        return tg_dtype_category(a) > tg_dtype_category(b) ? a : b;
    tg_dtype best = tg_dtype_is_float(a) ? TG_FLOAT64 : TG_INT64;
    for (tg_dtype each = 0; each < TG_DTYPE_COUNT; each++)
        if (holds(each, a) && holds(each, b) && tg_dtypes[each].digits < tg_dtypes[best].digits)
            best = each;
    return best;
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

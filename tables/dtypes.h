/* The types of elements. */
#ifndef TG_TABLES_DTYPES_H
#define TG_TABLES_DTYPES_H

#include "tables/kinds.h"

/* The numbers are DLPack's codes. */
typedef enum {
    TG_SIGNED_CODE = 0,
    TG_UNSIGNED_CODE = 1,
    TG_FLOAT_CODE = 2,
    TG_BFLOAT_CODE = 4,
    TG_COMPLEX_CODE = 5,
    TG_BOOL_CODE = 6,
} tg_type_code;

/* The columns are the enumerator, PyTorch's name, that of safetensors, the C type that stores it,
 * its code, and two powers of two: it has that many binary digits, and stays below that bound. */
// clang-format off
#define TG_DTYPES(X) \
    X(TG_BOOL,     "bool",     "BOOL", uint8_t,  TG_BOOL_CODE,      1,    1) \
    X(TG_UINT8,    "uint8",    "U8",   uint8_t,  TG_UNSIGNED_CODE,  8,    8) \
    X(TG_INT8,     "int8",     "I8",   int8_t,   TG_SIGNED_CODE,    7,    7) \
    X(TG_INT16,    "int16",    "I16",  int16_t,  TG_SIGNED_CODE,   15,   15) \
    X(TG_UINT16,   "uint16",   "U16",  uint16_t, TG_UNSIGNED_CODE, 16,   16) \
    X(TG_INT32,    "int32",    "I32",  int32_t,  TG_SIGNED_CODE,   31,   31) \
    X(TG_INT64,    "int64",    "I64",  int64_t,  TG_SIGNED_CODE,   63,   63) \
    X(TG_FLOAT16,  "float16",  "F16",  uint16_t, TG_FLOAT_CODE,    11,   16) \
    X(TG_BFLOAT16, "bfloat16", "BF16", uint16_t, TG_BFLOAT_CODE,    8,  128) \
    X(TG_FLOAT32,  "float32",  "F32",  float,    TG_FLOAT_CODE,    24,  128) \
    X(TG_FLOAT64,  "float64",  "F64",  double,   TG_FLOAT_CODE,    53, 1024) \
    X(TG_COMPLEX64,  "complex64",  "C64",  float[2],  TG_COMPLEX_CODE, 24,  128) \
    X(TG_COMPLEX128, "complex128", "C128", double[2], TG_COMPLEX_CODE, 53, 1024)
// clang-format on

typedef enum { TG_DTYPES(TG_ENUMERATOR) TG_DTYPE_COUNT } tg_dtype;

#endif

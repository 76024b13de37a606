/* Arrays of 16-bit reals, which C has no type for. */
#include "aot/commands/command.h"
#include "runtime/instance/instance.h"

tg_array tg_array_converted(tg_arena *arena, tg_array array, tg_dtype dtype)
{
    const tg_kernels *k = tg_kernels_for_cpu(TG_ISA_GENERIC);
    tg_array result = array;
    result.code = tg_dtypes[dtype].dlpack_code;
    result.bits = 8 * tg_dtypes[dtype].bytes;
    result.data = tg_alloc(arena, tg_array_bytes(&result), 1);
    const int64_t count = (int64_t)tg_array_bytes(&result) / tg_dtypes[dtype].bytes;
    if (dtype == TG_FLOAT32)
        (array.code == kDLBfloat ? k->from_bfloat16 : k->from_float16)(count, result.data,
                                                                       array.data);
    else
        (dtype == TG_BFLOAT16 ? k->to_bfloat16 : k->to_float16)(count, result.data, array.data);
    return result;
}

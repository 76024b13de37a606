/* The part of the vector layer that is only for float32. */
#ifndef TG_RUNTIME_KERNELS_VECTOR_VECTOR_H
#define TG_RUNTIME_KERNELS_VECTOR_VECTOR_H

#include "runtime/kernels/vector/shuffles.h"

/* As load_up_to for the bytes that fill a vector, and as store_up_to for one byte of each lane. */
INLINE vec load_bytes(const void *from, int64_t left)
{
    vec v = {0};
    if (__builtin_expect(left >= (int64_t)sizeof v, 1))
        return load(from);
    memcpy(&v, from, left);
    return v;
}

INLINE void store_bytes(uint8_t *to, ivec v, int64_t left)
{
    typedef uint8_t bytes __attribute__((vector_size(LANES)));
    bytes narrow = __builtin_convertvector(v, bytes);
    if (__builtin_expect(left >= LANES, 1))
        memcpy(to, &narrow, LANES);
    else
        memcpy(to, &narrow, left);
}

#endif

/* For any CPU: the compiler's own vectors, with products in 16 bits. */
#include "runtime/kernels/vector/lanes.h"

enum { ROWS = REGISTERS / 8, PANELS = 1, TAKES_SIGNED = 0 };

typedef int16_t halves __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t unsigned_halves __attribute__((vector_size(VECTOR_BYTES)));

INLINE uvec dot(uvec sums, uvec x, uvec w)
{
    const halves even = (halves)((unsigned_halves)w << 8) >> 8, odd = (halves)w >> 8;
    const uvec pairs = (uvec)(even * ((halves)x & 0xff) + odd * (halves)((unsigned_halves)x >> 8));
    return sums + (uvec)((ivec)(pairs << 16) >> 16) + (uvec)((ivec)pairs >> 16);
}

#include "runtime/kernels/products/dots/tile.h"

const tg_dot_engine tg_portable_dots = {"portable", ROWS, true, multiply};

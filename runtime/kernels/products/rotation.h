/* Multiplies by the Hadamard matrix of TG_ROTATED rows of 1 and -1. Doing so twice multiplies by
 * TG_ROTATED. The additions are the same in vectors of any width. */
#ifndef TG_RUNTIME_KERNELS_PRODUCTS_ROTATION_H
#define TG_RUNTIME_KERNELS_PRODUCTS_ROTATION_H

#include "runtime/kernels/vector/vector.h"
#include "tables/formats.h"

enum { ROTATED_VECTORS = TG_ROTATED / LANES };

INLINE void rotate_vectors(vec x[ROTATED_VECTORS])
{
    UNROLLED
    for (int apart = 1; apart < LANES; apart *= 2) {
        const vec signs = choose((lane_numbers() & apart) != 0, splat(-1), splat(1));
        UNROLLED
        for (int v = 0; v < ROTATED_VECTORS; v++)
            x[v] = multiply_add(x[v], signs, permuted(x[v], lane_numbers() ^ apart));
    }
    UNROLLED
    for (int apart = 1; apart < ROTATED_VECTORS; apart *= 2) {
        UNROLLED
        for (int pair = 0; pair < ROTATED_VECTORS / 2; pair++) {
            const int v = pair + pair / apart * apart;
            const vec sum = x[v] + x[v + apart];
            x[v + apart] = x[v] - x[v + apart];
            x[v] = sum;
        }
    }
}

INLINE void rotate(float *x)
{
    vec vectors[ROTATED_VECTORS];
    UNROLLED
    for (int64_t v = 0; v < ROTATED_VECTORS; v++)
        vectors[v] = load(x + v * LANES);
    rotate_vectors(vectors);
    UNROLLED
    for (int64_t v = 0; v < ROTATED_VECTORS; v++)
        store(x + v * LANES, vectors[v]);
}

#endif

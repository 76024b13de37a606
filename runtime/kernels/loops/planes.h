/* Moves a rectangle of elements. */
#ifndef TG_RUNTIME_KERNELS_LOOPS_PLANES_H
#define TG_RUNTIME_KERNELS_LOOPS_PLANES_H

#include "runtime/kernels/isa.h"

/* Strides are in bytes. */
typedef struct {
    char *data;
    int64_t column_stride, row_stride;
} plane;

typedef struct {
    int64_t columns, rows, element_bytes;
} extent;

/* What moves each element of a plane further on, as in tg_loop_index. */
typedef struct {
    const int64_t *data;
    int64_t column_step, row_step, count, stride_in_bytes;
} plane_index;

void ISA(copy_plane)(const plane *target, const plane *source, const extent *whole);
void ISA(gather_plane)(plane to, plane from, const plane_index *index, extent size);
/* It combines if the loop says so. */
void ISA(scatter_plane)(plane to, plane from, const plane_index *index, extent size,
                        const tg_loop *loop);

#endif

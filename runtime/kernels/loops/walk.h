/* The way through a loop's elements. */
#ifndef TG_RUNTIME_KERNELS_LOOPS_WALK_H
#define TG_RUNTIME_KERNELS_LOOPS_WALK_H

#include "runtime/kernels/isa.h"

enum {
    TRACKS = 2 * TG_LOOP_OPERANDS, /* track i is operand i; track INDEX + i is its index */
    INDEX = TG_LOOP_OPERANDS,
};

typedef struct {
    int64_t size;
    int64_t strides[TRACKS];
} walk_axis;

typedef struct {
    const tg_loop *loop;
    const tg_kernels *kernels;
    int rank;                        /* at least 2 */
    walk_axis axes[TG_MAX_RANK + 2]; /* innermost first: columns, rows, and the rest */
    int64_t tile[2];
} walk;

typedef struct {
    _Alignas(TG_CACHE_LINE) char bytes[TG_STRIP * sizeof(double)];
    int64_t offset, columns, rows; /* of what it holds: a broadcast operand is fetched once */
} strip_buffer;

/* A thread's own, for one walk. */
typedef struct {
    strip_buffer of[TG_LOOP_OPERANDS];
} strip_buffers;

INLINE void empty_buffers(strip_buffers *buffers)
{
    for (int i = 0; i < TG_LOOP_OPERANDS; i++)
        buffers->of[i].offset = buffers->of[i].columns = buffers->of[i].rows = 0;
}

/* For a loop that has elements. */
void ISA(begin_walk)(walk *w, const tg_run *run, const tg_loop *loop);
/* Computes these elements of operand 0, which is dense and need have no memory, into `to`. */
void ISA(produce)(const walk *w, tg_span elements, void *to, strip_buffers *buffers);
/* Of an element, in multiply-adds. */
int64_t ISA(cost_in_loop)(const tg_loop *loop);

#endif

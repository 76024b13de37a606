/* Drives a fused loop. The iteration space is cut into tiles of at most TG_STRIP elements. An
 * operand that is contiguous over a tile is used where it lies; any other goes through a buffer. So
 * a body only ever sees plain arrays, and knows nothing of shapes, strides or threads. */
#include <stdlib.h>
#include <string.h>

#include "runtime/instance/run.h"

enum {
    TRACKS = 2 * TG_LOOP_OPERANDS, /* track i is operand i; track INDEX + i is its index */
    INDEX = TG_LOOP_OPERANDS,
    TRANSPOSED_COLUMNS = 32, /* with 16 rows, whole cache lines are used on both sides */
    SHORT_ROW = 8,
    COST_OF_TOUCHING = 8, /* an element in cache, in multiply-adds */
};

typedef struct {
    int64_t size;
    int64_t strides[TRACKS];
} axis;

typedef struct {
    const tg_loop *loop;
    const tg_kernels *kernels;
    int rank;                   /* at least 2 */
    axis axes[TG_MAX_RANK + 2]; /* innermost first: columns, rows, and the rest */
    int64_t tile[2];
} walk;

/* A rectangle of elements. Strides are in bytes. */
typedef struct {
    char *data;
    int64_t column_stride, row_stride;
} plane;

static inline __attribute__((always_inline)) void copy_sized(plane to, plane from, int64_t columns,
                                                             int64_t rows, int64_t bytes)
{
    for (int64_t row = 0; row < rows; row++) {
        char *target = to.data + row * to.row_stride;
        const char *source = from.data + row * from.row_stride;
        if (to.column_stride == bytes && from.column_stride == bytes) {
            memcpy(target, source, columns * bytes);
        } else if (to.column_stride == bytes && from.column_stride == 0) {
            char line[TG_CACHE_LINE];
            for (int64_t at = 0; at < TG_CACHE_LINE; at += bytes)
                memcpy(line + at, source, bytes);
            int64_t at = 0;
            for (; at + TG_CACHE_LINE <= columns * bytes; at += TG_CACHE_LINE)
                memcpy(target + at, line, TG_CACHE_LINE);
            for (; at < columns * bytes; at += bytes)
                memcpy(target + at, line, bytes);
        } else {
#pragma GCC unroll 4
            for (int64_t i = 0; i < columns; i++)
                memcpy(target + i * to.column_stride, source + i * from.column_stride, bytes);
        }
    }
}

static plane transposed(plane p)
{
    return (plane){p.data, p.row_stride, p.column_stride};
}

static void copy_plane(plane to, plane from, int64_t columns, int64_t rows, int64_t bytes)
{
    if (columns < SHORT_ROW && rows > columns)
        copy_plane(transposed(to), transposed(from), rows, columns, bytes);
    else if (bytes == 4)
        copy_sized(to, from, columns, rows, 4);
    else if (bytes == 8)
        copy_sized(to, from, columns, rows, 8);
    else if (bytes == 2)
        copy_sized(to, from, columns, rows, 2);
    else
        copy_sized(to, from, columns, rows, 1);
}

typedef struct {
    int64_t columns, rows;
    int64_t offsets[TRACKS];
} tile;

static plane plane_of(const walk *w, const tile *t, int i)
{
    int64_t bytes = w->loop->operands[i].element_bytes;
    return (plane){(char *)w->loop->operands[i].data + t->offsets[i] * bytes,
                   w->axes[0].strides[i] * bytes, w->axes[1].strides[i] * bytes};
}

static plane moved(plane p, int64_t column, int64_t row)
{
    p.data += column * p.column_stride + row * p.row_stride;
    return p;
}

/* Copies the tile of operand `i` to `other`, or from it if that is the operand being written. */
static void transfer(const walk *w, const tile *t, int i, plane other)
{
    const tg_operand *operand = &w->loop->operands[i];
    const tg_loop_index *index = operand->index;
    int64_t bytes = operand->element_bytes;
    plane own = plane_of(w, t, i);
    if (!index) {
        copy_plane(i ? other : own, i ? own : other, t->columns, t->rows, bytes);
        return;
    }
    int64_t column_step = w->axes[0].strides[INDEX + i], row_step = w->axes[1].strides[INDEX + i];
    int64_t run = column_step ? 1 : t->columns; /* of elements that share an index */
    for (int64_t row = 0; row < t->rows; row++) {
        for (int64_t column = 0; column < t->columns; column += run) {
            int64_t value =
                index->data[t->offsets[INDEX + i] + row * row_step + column * column_step];
            if (value < 0 || value >= index->index_count)
                continue;
            plane here = moved(own, column, row), there = moved(other, column, row);
            here.data += value * index->index_stride * bytes;
            copy_plane(i ? there : here, i ? here : there, run, 1, bytes);
        }
    }
}

static bool is_contiguous(const walk *w, const tile *t, int i)
{
    return !w->loop->operands[i].index && (t->columns == 1 || w->axes[0].strides[i] == 1) &&
           (t->rows == 1 || w->axes[1].strides[i] == t->columns);
}

typedef struct {
    _Alignas(TG_CACHE_LINE) char bytes[TG_STRIP * sizeof(double)];
    int64_t offset, columns, rows; /* of what it holds: a broadcast operand is fetched once */
} buffer;

static plane dense_plane(void *data, const tile *t, int64_t bytes)
{
    return (plane){data, bytes, t->columns * bytes};
}

static void *fetch(const walk *w, const tile *t, int i, buffer *b)
{
    if (is_contiguous(w, t, i))
        return plane_of(w, t, i).data;
    const tg_operand *operand = &w->loop->operands[i];
    bool is_there = b->columns == t->columns && b->rows >= t->rows && b->offset == t->offsets[i];
    if (i > 0 && (operand->index || !is_there)) {
        transfer(w, t, i, dense_plane(b->bytes, t, operand->element_bytes));
        b->offset = t->offsets[i];
        b->columns = t->columns;
        b->rows = t->rows;
    }
    return b->bytes;
}

static void run_tile(const walk *w, const tile *t, buffer *buffers)
{
    const tg_loop *loop = w->loop;
    if (!loop->body && !loop->operands[0].index) {
        transfer(w, t, 1, plane_of(w, t, 0));
        return;
    }
    void *strips[TG_LOOP_OPERANDS] = {0};
    for (int i = 0; i < loop->operand_count; i++)
        strips[i] = fetch(w, t, i, &buffers[i]);
    if (loop->body)
        loop->body(w->kernels, t->columns * t->rows, strips);
    if (!is_contiguous(w, t, 0))
        transfer(w, t, 0,
                 dense_plane(strips[loop->body ? 0 : 1], t, loop->operands[0].element_bytes));
}

static int64_t step_of(const walk *w, int a)
{
    return a < 2 ? w->tile[a] : 1;
}

static void move_along(const walk *w, int a, int64_t distance, int64_t *position, tile *t)
{
    position[a] += distance;
    for (int i = 0; i < w->loop->operand_count; i++) {
        t->offsets[i] += distance * w->axes[a].strides[i];
        t->offsets[INDEX + i] += distance * w->axes[a].strides[INDEX + i];
    }
}

static void run_tiles(const void *context, tg_span span, void *scratch)
{
    (void)scratch; /* a loop must not fail: it may be the one that changes a state or an input */
    const walk *w = context;
    buffer buffers[TG_LOOP_OPERANDS];
    for (int i = 0; i < TG_LOOP_OPERANDS; i++)
        buffers[i].offset = buffers[i].columns = buffers[i].rows = 0;
    int64_t position[TG_MAX_RANK + 2] = {0};
    tile t = {0};
    int64_t rest = span.begin;
    for (int a = 0; a < w->rank && rest; a++) {
        int64_t steps = tg_divide_up(w->axes[a].size, step_of(w, a));
        move_along(w, a, rest % steps * step_of(w, a), position, &t);
        rest /= steps;
    }
    for (int64_t done = span.begin; done < span.end; done++) {
        t.columns = tg_smaller(w->tile[0], w->axes[0].size - position[0]);
        t.rows = tg_smaller(w->tile[1], w->axes[1].size - position[1]);
        run_tile(w, &t, buffers);
        for (int a = 0; a < w->rank; a++) {
            bool wraps = position[a] + step_of(w, a) >= w->axes[a].size;
            move_along(w, a, wraps ? -position[a] : step_of(w, a), position, &t);
            if (!wraps)
                break;
        }
    }
}

/* Takes the axes longer than 1, in the order in which the result lies in memory. A result with an
 * index keeps the order given, so that the last write to an element wins. */
static void sort_axes(walk *w)
{
    const tg_loop *loop = w->loop;
    for (int64_t given = loop->rank; given--;) {
        axis next = {.size = loop->shape[given]};
        if (next.size == 1)
            continue;
        for (int i = 0; i < loop->operand_count; i++) {
            const tg_operand *operand = &loop->operands[i];
            next.strides[i] = operand->strides[given];
            next.strides[INDEX + i] = operand->index ? operand->index->strides[given] : 0;
        }
        int at = w->rank++;
        for (; at && !loop->operands[0].index &&
               labs(w->axes[at - 1].strides[0]) > labs(next.strides[0]);
             at--)
            w->axes[at] = w->axes[at - 1];
        w->axes[at] = next;
    }
}

static bool continues(const axis *inner, const axis *outer)
{
    for (int i = 0; i < TRACKS; i++)
        if (outer->strides[i] != inner->strides[i] * inner->size)
            return false;
    return true;
}

static void merge_axes(walk *w)
{
    int kept = 0;
    for (int a = 0; a < w->rank; a++) {
        if (kept && continues(&w->axes[kept - 1], &w->axes[a]))
            w->axes[kept - 1].size *= w->axes[a].size;
        else
            w->axes[kept++] = w->axes[a];
    }
    for (w->rank = kept; w->rank < 2; w->rank++)
        w->axes[w->rank] = (axis){.size = 1};
}

/* The axis along which an operand is contiguous, if that is not the columns. Otherwise 0. */
static int transposed_axis(const walk *w)
{
    for (int i = 1; i < w->loop->operand_count && !w->loop->operands[0].index; i++)
        for (int a = 1; a < w->rank && labs(w->axes[0].strides[i]) > 1; a++)
            if (w->axes[a].strides[i] == 1)
                return a;
    return 0;
}

static void choose_tile(walk *w)
{
    int other = transposed_axis(w);
    int64_t widest = TG_STRIP;
    if (other) {
        axis rows = w->axes[other];
        w->axes[other] = w->axes[1];
        w->axes[1] = rows;
        widest = tg_larger(TRANSPOSED_COLUMNS, TG_STRIP / rows.size);
    }
    w->tile[0] = tg_smaller(w->axes[0].size, widest);
    w->tile[1] = TG_STRIP / w->tile[0];
}

/* An element that an operand repeats counts once. */
static double bytes_touched(const tg_loop *loop)
{
    double total = 0;
    for (const tg_operand *x = loop->operands; x < loop->operands + loop->operand_count; x++) {
        double bytes = (double)x->element_bytes;
        for (int64_t a = 0; a < loop->rank; a++)
            bytes *= x->strides[a] || x->index ? (double)loop->shape[a] : 1;
        total += bytes;
    }
    return total;
}

void tg_portable_loop(tg_run *run, const tg_loop *loop)
{
    double elements = 1;
    for (int64_t a = 0; a < loop->rank; a++)
        elements *= (double)loop->shape[a];
    if (elements == 0)
        return;
    tg_run_tally(run, NULL, 0, bytes_touched(loop));
    walk w;
    w.loop = loop;
    w.kernels = run->kernels;
    w.rank = 0;
    sort_axes(&w);
    merge_axes(&w);
    choose_tile(&w);
    int64_t tiles = 1;
    for (int a = 0; a < w.rank; a++)
        tiles *= tg_divide_up(w.axes[a].size, step_of(&w, a));
    double cost = elements * (double)(2 * loop->cost + COST_OF_TOUCHING * loop->operand_count);
    if (loop->body)
        tg_run_spans(run, run_tiles, &w, tiles, cost, 0);
    else /* a copy may be writing to state, saving what that held, or putting it back */
        tg_run_all_spans(run, run_tiles, &w, tiles, loop->operands[0].index ? 0 : cost);
}

const int64_t *tg_find_outside(const int64_t *values, int64_t count, int64_t min, int64_t max)
{
    for (int64_t i = 0; i < count; i++)
        if (values[i] < min || values[i] > max)
            return &values[i];
    return NULL;
}

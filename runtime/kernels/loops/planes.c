#include "runtime/kernels/loops/planes.h"

#include <stdlib.h>

#include "runtime/kernels/vector/vector.h"

enum { SHORT_ROW = 8, SHORT_COPY = 512 /* in bytes */ };

typedef int32_t word __attribute__((may_alias));

/* Calls `function` with its last argument a constant. */
#define WITH_BYTES(bytes, function, ...)       \
    ((bytes) == 4   ? function(__VA_ARGS__, 4) \
     : (bytes) == 8 ? function(__VA_ARGS__, 8) \
     : (bytes) == 2 ? function(__VA_ARGS__, 2) \
                    : function(__VA_ARGS__, 1))

static plane transposed(plane p)
{
    return (plane){p.data, p.row_stride, p.column_stride};
}

INLINE plane moved(plane p, int64_t column, int64_t row)
{
    p.data += column * p.column_stride + row * p.row_stride;
    return p;
}

INLINE void copy_row(plane to, plane from, int64_t count, int64_t bytes)
{
    int64_t at = 0;
    for (; bytes == 4 && to.column_stride == 4 && from.column_stride == -4 && count >= LANES;
         count -= LANES) {
        store((float *)to.data,
              permuted(load((float *)from.data + 1 - LANES), LANES - 1 - lane_numbers()));
        to = moved(to, LANES, 0), from = moved(from, LANES, 0);
    }
    for (; bytes == 4 && to.column_stride == 4 && from.column_stride == 8 && count >= LANES;
         count -= LANES) {
        store((float *)to.data, even_lanes(load((float *)from.data),
                                           load_up_to((float *)from.data + LANES, LANES - 1)));
        to = moved(to, LANES, 0), from = moved(from, LANES, 0);
    }
    if (to.column_stride != bytes || (from.column_stride != bytes && from.column_stride)) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; i++)
            memcpy(to.data + i * to.column_stride, from.data + i * from.column_stride, bytes);
    } else if (from.column_stride && count * bytes >= VECTOR_BYTES && count * bytes <= SHORT_COPY) {
        for (const int64_t last = count * bytes - VECTOR_BYTES; at < last; at += VECTOR_BYTES) {
            OPAQUE(at); /* or it becomes a call again */
            memcpy(to.data + at, from.data + at, VECTOR_BYTES);
        }
        at = count * bytes - VECTOR_BYTES;
        memcpy(to.data + at, from.data + at, VECTOR_BYTES);
    } else if (from.column_stride) {
        memcpy(to.data, from.data, count * bytes);
    } else {
        char line[VECTOR_BYTES];
        for (int64_t i = 0; i < VECTOR_BYTES; i += bytes)
            memcpy(line + i, from.data, bytes);
        for (; at + VECTOR_BYTES <= count * bytes; at += VECTOR_BYTES)
            memcpy(to.data + at, line, VECTOR_BYTES);
        for (; at < count * bytes; at += bytes)
            memcpy(to.data + at, line, bytes);
    }
}

INLINE void copy_rows(plane to, plane from, extent size, int64_t bytes)
{
    /* A transposition keeps a line of each column in L1, whose sets hold only a few that lie a
     * round number apart. */
    const int64_t band =
        from.row_stride == bytes && from.column_stride % SHORT_COPY == 0 && from.column_stride
            ? SHORT_ROW
            : size.columns;
    for (int64_t column = 0; column < size.columns; column += band)
        for (int64_t row = 0; row < size.rows; row++)
            copy_row(moved(to, column, row), moved(from, column, row),
                     tg_smaller(band, size.columns - column), bytes);
}

/* Of up to LANES by LANES words, which lie in rows in `to` and in columns in `from`. */
INLINE void turn_square(plane to, plane from, int64_t columns, int64_t rows)
{
    vec lines[LANES];
    UNROLLED
    for (int i = 0; i < LANES; i++)
        lines[i] = i < columns ? load_up_to((const float *)moved(from, i, 0).data, rows) : splat(0);
    transpose(lines, lines);
    UNROLLED
    for (int i = 0; i < LANES; i++)
        if (i < rows)
            store_up_to((float *)moved(to, 0, i).data, lines[i], columns);
}

static void turn(plane to, plane from, extent size)
{
    for (int64_t row = 0; row < size.rows; row += LANES) {
        for (int64_t column = 0; column < size.columns; column += LANES) {
            const plane target = moved(to, column, row), source = moved(from, column, row);
            if (row + LANES <= size.rows && column + LANES <= size.columns)
                turn_square(target, source, LANES, LANES);
            else
                turn_square(target, source, size.columns - column, size.rows - row);
        }
    }
}

/* Copies several short rows of words at a time, if they fill a vector in `to` and lie within one in
 * `from`: repeats, swapped neighbours and the like. Gives the number of rows that it has done. */
static int64_t shuffle_rows(plane to, plane from, extent size)
{
    const int bits = __builtin_ctzl(size.columns);
    const int64_t rows = LANES >> bits, step = from.column_stride / 4,
                  row_step = from.row_stride / 4, across = (size.columns - 1) * step,
                  first = tg_smaller(across, 0), width = labs(across) + 1;
    if (size.columns != 1L << bits || rows < 2 || to.column_stride != 4 ||
        to.row_stride != 4 * size.columns || row_step < 0 || (rows - 1) * row_step + width > LANES)
        return 0;
    const ivec lanes = lane_numbers(),
               order = (lanes >> bits) * (int32_t)row_step +
                       (lanes & (int32_t)(size.columns - 1)) * (int32_t)step - (int32_t)first;
    const float *x = (const float *)from.data + first;
    int64_t row = 0;
    int64_t left = (size.rows - 1) * row_step + width;
    for (float *y = (float *)to.data; row + rows <= size.rows;
         row += rows, y += LANES, x += rows * row_step, left -= rows * row_step) {
        __builtin_prefetch(x + TG_STRIP); /* for the next tile */
        store(y, permuted(load_up_to(x, left), order));
    }
    return row;
}

/* Rows of words that are a vector long or more, and are dense or one word repeated in `from`. The
 * last vector of a row may overlap the one before. */
INLINE void copy_vectors(plane to, plane from, extent size, bool repeats)
{
    for (int64_t row = size.rows; row--; to = moved(to, 0, 1), from = moved(from, 0, 1)) {
        const float *x = (const float *)from.data;
        float *y = (float *)to.data;
        const vec same = (vec)(*(const word *)x + (ivec){0});
        const int64_t last = size.columns - LANES;
        for (int64_t at = 0; at < last; at += LANES) {
            OPAQUE(at); /* or it becomes a call */
            store(y + at, repeats ? same : load(x + at));
        }
        store(y + last, repeats ? same : load(x + last));
    }
}

__attribute__((noinline)) static void copy_all_rows(plane to, plane from, extent size)
{
    WITH_BYTES(size.element_bytes, copy_rows, to, from, size);
}

void ISA(copy_plane)(const plane *target, const plane *source, const extent *whole)
{
    plane to = *target, from = *source;
    extent size = *whole;
    const bool has_vectors =
        LANES > 4 && size.element_bytes == 4 && to.column_stride == 4 && size.columns >= LANES;
    if (has_vectors && !from.column_stride) {
        copy_vectors(to, from, size, true);
        return;
    }
    if (has_vectors && from.column_stride == 4) {
        copy_vectors(to, from, size, false);
        return;
    }
    const int64_t done =
        LANES > 4 && size.element_bytes == 4 && size.columns > 1 ? shuffle_rows(to, from, size) : 0;
    if (done == size.rows)
        return;
    to = moved(to, 0, done), from = moved(from, 0, done), size.rows -= done;
    const extent turned = {size.rows, size.columns, size.element_bytes};
    const bool may_turn =
        size.element_bytes == 4 && tg_smaller(size.columns, size.rows) >= LANES / 4 + 1;
    if (may_turn && to.column_stride == 4 && from.row_stride == 4 && from.column_stride != 4 &&
        (from.column_stride || size.columns < LANES))
        turn(to, from, size);
    else if (may_turn && to.row_stride == 4 && from.column_stride == 4 && to.column_stride != 4)
        turn(transposed(to), transposed(from), turned);
    else if (size.columns < SHORT_ROW && size.rows > size.columns)
        copy_all_rows(transposed(to), transposed(from), turned);
    else
        copy_all_rows(to, from, size);
}

/* ---- With an index ---- */

/* Does `move` for each `run` of elements that share an index, with `near` and `far` aimed at it.
 * The index moves `far`. */
#define EACH_RUN(near_plane, far_plane, move)                                                     \
    const plane_index own = *index; /* a store cannot change this copy */                         \
    for (int64_t row = 0; row < size.rows; row++) {                                               \
        const int64_t *values = own.data + row * own.row_step;                                    \
        plane near = moved(near_plane, 0, row), far = moved(far_plane, 0, row);                   \
        char *const start = far.data;                                                             \
        if (!own.column_step && (uint64_t)*values < (uint64_t)own.count) {                        \
            const int64_t run = size.columns;                                                     \
            far.data += *values * own.stride_in_bytes;                                            \
            move;                                                                                 \
        }                                                                                         \
        for (int64_t i = 0; own.column_step && i < size.columns; i++, near = moved(near, 1, 0)) { \
            const int64_t run = 1, value = values[i * own.column_step];                           \
            if ((uint64_t)value >= (uint64_t)own.count)                                           \
                continue;                                                                         \
            far.data = start + i * far.column_stride + value * own.stride_in_bytes;               \
            move;                                                                                 \
        }                                                                                         \
    }

INLINE void copy_run(plane to, plane from, int64_t run, int64_t bytes)
{
    if (__builtin_constant_p(run) && run == 1)
        memcpy(to.data, from.data, bytes);
    else
        copy_row(to, from, run, bytes);
}

INLINE void gather(plane to, plane from, const plane_index *index, extent size,
                   int64_t bytes){EACH_RUN(to, from, copy_run(near, far, run, bytes))}

INLINE void scatter(plane to, plane from, const plane_index *index, extent size, int64_t bytes)
{
    EACH_RUN(from, to, copy_run(far, near, run, bytes))
}

/* NaN wins a maximum and a minimum. Integers are added and multiplied as `wrapping`. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define COMBINE(type, wrapping)                                                        \
    INLINE void combine_##type(plane to, plane from, int64_t run, tg_reduction kind)   \
    {                                                                                  \
        for (int64_t i = 0; i < run; i++) {                                            \
            type *target = (type *)moved(to, i, 0).data;                               \
            const type old = *target, next = *(const type *)moved(from, i, 0).data;    \
            const bool wins =                                                          \
                isnan((double)next) || (kind == TG_LARGEST ? next > old : next < old); \
            *target = kind == TG_SUM       ? (type)((wrapping)old + (wrapping)next)    \
                      : kind == TG_PRODUCT ? (type)((wrapping)old * (wrapping)next)    \
                      : wins               ? next                                      \
                                           : old;                                                    \
        }                                                                              \
    }
// NOLINTEND(bugprone-macro-parentheses)
COMBINE(float, float)
COMBINE(double, double)
COMBINE(int64_t, uint64_t)

INLINE void combine_floats(plane to, plane from, int64_t run, tg_reduction kind)
{
    const bool has_vectors = run > 1 && (kind == TG_SUM || kind == TG_LARGEST);
    if (!has_vectors || to.column_stride != 4 || from.column_stride != 4) {
        combine_float(to, from, run, kind);
        return;
    }
    float *y = (float *)to.data;
    for (int64_t i = 0; i < run; i += LANES) {
        vec old = load_up_to(y + i, run - i), next = load_up_to((float *)from.data + i, run - i);
        store_up_to(y + i, kind == TG_SUM ? old + next : maximum(old, next), run - i);
    }
}

void ISA(gather_plane)(plane to, plane from, const plane_index *index, extent size)
{
    WITH_BYTES(size.element_bytes, gather, to, from, index, size);
}

void ISA(scatter_plane)(plane to, plane from, const plane_index *index, extent size,
                        const tg_loop *loop)
{
    const tg_reduction kind = loop->kind;
    if (!loop->combines) {
        WITH_BYTES(size.element_bytes, scatter, to, from, index, size);
    } else if (loop->type == TG_FLOAT32 && kind == TG_SUM) {
        EACH_RUN(from, to, combine_floats(far, near, run, TG_SUM))
    } else if (loop->type == TG_FLOAT32) {
        EACH_RUN(from, to, combine_floats(far, near, run, kind))
    } else if (loop->type == TG_FLOAT64) {
        EACH_RUN(from, to, combine_double(far, near, run, kind))
    } else {
        EACH_RUN(from, to, combine_int64_t(far, near, run, kind))
    }
}

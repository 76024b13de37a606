/* Drives a fused loop. The iteration space is cut into tiles, and those into strips. An
 * operand that is contiguous over a tile is used where it lies; any other goes through a buffer. So
 * a body only ever sees plain arrays, and knows nothing of shapes, strides or threads. */
#include <stdlib.h>

#include "runtime/kernels/loops/planes.h"
#include "runtime/kernels/loops/walk.h"

enum {
    TRANSPOSED_COLUMNS = 32, /* with 16 rows, whole cache lines are used on both sides */
    COPIED_ELEMENTS = 4096,  /* in a tile that needs no buffer */
    COST_OF_TOUCHING = 8,    /* an element in cache, in multiply-adds */
    SLICE_BYTES = 128 << 10,
    SHARED_COLUMNS = 32, /* the fewest that a thread gets of each row */
};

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

/* Copies the tile of operand `i` to `other`, or from it if the operand is written. */
static void transfer(const walk *w, const tile *t, int i, const plane *other)
{
    const tg_operand *operand = &w->loop->operands[i];
    const tg_loop_index *given = operand->index;
    const extent size = {t->columns, t->rows, operand->element_bytes};
    const plane own = plane_of(w, t, i);
    if (!given) {
        const bool is_read = i && !operand->is_written;
        ISA(copy_plane)(is_read ? other : &own, is_read ? &own : other, &size);
        return;
    }
    const plane_index index = {given->data + t->offsets[INDEX + i], w->axes[0].strides[INDEX + i],
                               w->axes[1].strides[INDEX + i], given->index_count,
                               given->index_stride * size.element_bytes};
    if (i)
        ISA(gather_plane)(*other, own, &index, size);
    else
        ISA(scatter_plane)(own, *other, &index, size, w->loop);
}

static bool is_contiguous(const walk *w, const tile *t, int i)
{
    return !w->loop->operands[i].index && (t->columns == 1 || w->axes[0].strides[i] == 1) &&
           (t->rows == 1 || w->axes[1].strides[i] == t->columns);
}

static void transfer_dense(const walk *w, const tile *t, int i, void *data)
{
    const int64_t bytes = w->loop->operands[i].element_bytes;
    transfer(w, t, i, &(plane){data, bytes, t->columns * bytes});
}

static void *fetch(const walk *w, const tile *t, int i, strip_buffer *b)
{
    if (is_contiguous(w, t, i))
        return plane_of(w, t, i).data;
    const tg_operand *operand = &w->loop->operands[i];
    bool is_there = b->columns == t->columns && b->rows >= t->rows && b->offset == t->offsets[i];
    if (i > 0 && !operand->is_written && (operand->index || !is_there)) {
        transfer_dense(w, t, i, b->bytes);
        b->offset = t->offsets[i];
        b->columns = t->columns;
        b->rows = t->rows;
    }
    return b->bytes;
}

/* Computes a tile into `y`, which is dense. */
static void compute(const walk *w, const tile *t, void *y, strip_buffers *buffers)
{
    void *strips[TG_LOOP_OPERANDS] = {y};
    for (int i = 1; i < w->loop->operand_count; i++)
        strips[i] = fetch(w, t, i, &buffers->of[i]);
    w->loop->body(w->kernels, t->columns * t->rows, strips);
}

static bool needs_buffers(const tg_loop *loop)
{
    return loop->body || (loop->operands[0].index && loop->operands[1].index);
}

/* A tile of one row that is longer than a strip. */
static void compute_strips(const walk *w, tile *t, strip_buffers *buffers)
{
    const int count = (int)w->loop->operand_count;
    void *strips[TG_LOOP_OPERANDS];
    int64_t steps[TG_LOOP_OPERANDS];
    const int64_t columns = t->columns;
    t->columns = TG_STRIP; /* a copy of `t` would wait for all the stores before it */
    for (int i = 0; i < count; i++) {
        strips[i] = fetch(w, t, i, &buffers->of[i]);
        steps[i] = w->axes[0].strides[i] * w->loop->operands[i].element_bytes * TG_STRIP;
    }
    for (int64_t left = columns; left > TG_STRIP; left -= TG_STRIP) {
        w->loop->body(w->kernels, TG_STRIP, strips);
        for (int i = 0; i < count; i++)
            strips[i] = (char *)strips[i] + steps[i];
    }
    w->loop->body(w->kernels, (columns - 1) % TG_STRIP + 1, strips);
}

static void run_tile(const walk *w, tile *t, strip_buffers *buffers)
{
    const tg_loop *loop = w->loop;
    if (!needs_buffers(loop)) {
        const int indexed = !loop->operands[0].index;
        const plane other = plane_of(w, t, !indexed);
        transfer(w, t, indexed, &other);
        return;
    }
    if (t->columns > TG_STRIP) {
        compute_strips(w, t, buffers);
        return;
    }
    void *y = fetch(w, t, !loop->body, &buffers->of[!loop->body]);
    if (loop->body)
        compute(w, t, y, buffers);
    for (int i = is_contiguous(w, t, 0) ? 0 : (int)loop->operand_count; i--;)
        if (!i || loop->operands[i].is_written)
            transfer_dense(w, t, i, i ? buffers->of[i].bytes : y);
}

static int64_t step_of(const walk *w, int a)
{
    return a < 2 ? w->tile[a] : 1;
}

static void move_along(const walk *w, int a, int64_t distance, int64_t *position, tile *t)
{
    position[a] += distance;
    for (int64_t i = distance ? w->loop->operand_count : 0; i--;) {
        t->offsets[i] += distance * w->axes[a].strides[i];
        t->offsets[INDEX + i] += distance * w->axes[a].strides[INDEX + i];
    }
}

/* `tiles` count from `t`. */
static void run_tiles_from(const walk *w, tile t, tg_span tiles)
{
    strip_buffers
        buffers; /* a loop must not fail: it may be the one that changes a state or an input */
    empty_buffers(&buffers);
    int64_t position[TG_MAX_RANK + 2] = {0};
    int64_t rest = tiles.begin;
    for (int a = 0; a < w->rank && rest; a++) {
        int64_t steps = tg_divide_up(w->axes[a].size, step_of(w, a));
        move_along(w, a, rest % steps * step_of(w, a), position, &t);
        rest /= steps;
    }
    for (int64_t done = tiles.begin; done < tiles.end; done++) {
        t.columns = tg_smaller(w->tile[0], w->axes[0].size - position[0]);
        t.rows = tg_smaller(w->tile[1], w->axes[1].size - position[1]);
        run_tile(w, &t, &buffers);
        for (int a = 0; a < w->rank; a++) {
            bool wraps = position[a] + step_of(w, a) >= w->axes[a].size;
            move_along(w, a, wraps ? -position[a] : step_of(w, a), position, &t);
            if (!wraps)
                break;
        }
    }
}

void ISA(produce)(const walk *w, tg_span elements, void *to, strip_buffers *buffers)
{
    const int64_t width = w->axes[0].size, bytes = w->loop->operands[0].element_bytes;
    int64_t position[TG_MAX_RANK + 2] = {0}, rest = elements.begin;
    tile t = {0};
    for (int a = 0; a < w->rank && rest; rest /= w->axes[a++].size)
        move_along(w, a, rest % w->axes[a].size, position, &t);
    for (int64_t left = elements.end - elements.begin; left; left -= t.columns * t.rows) {
        const int64_t most = tg_smaller(left, TG_STRIP);
        t.columns = tg_smaller(width - position[0], most);
        t.rows = t.columns < width ? 1 : tg_smaller(w->axes[1].size - position[1], most / width);
        if (w->loop->body)
            compute(w, &t, to, buffers);
        else
            transfer_dense(w, &t, 1, to);
        to = (char *)to + t.columns * t.rows * bytes;
        for (int a = 0; a < w->rank; a++) {
            const int64_t step = a == 0 ? t.columns : a == 1 ? t.rows : 1;
            const bool wraps = position[a] + step >= w->axes[a].size;
            move_along(w, a, wraps ? -position[a] : step, position, &t);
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
        walk_axis next = {.size = loop->shape[given]};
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

static bool continues(const walk_axis *inner, const walk_axis *outer)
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
        w->axes[w->rank] = (walk_axis){.size = 1};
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

void ISA(begin_walk)(walk *w, const tg_run *run, const tg_loop *loop)
{
    w->loop = loop;
    w->kernels = run->kernels;
    w->rank = 0;
    sort_axes(w);
    merge_axes(w);
}

/* Whether each operand is contiguous or the same along rows that are longer than a strip. */
static bool has_plain_rows(const walk *w)
{
    for (int i = 0; i < w->loop->operand_count; i++)
        if (w->loop->operands[i].index ||
            (w->axes[0].strides[i] != 1 && (w->axes[0].strides[i] || !i)))
            return false;
    return w->axes[0].size > TG_STRIP;
}

/* Gives the number of tiles. */
static int64_t choose_tile(walk *w)
{
    const int64_t most = needs_buffers(w->loop) ? TG_STRIP : COPIED_ELEMENTS;
    const int other = transposed_axis(w);
    int64_t widest = most, count = 1;
    if (other) {
        walk_axis rows = w->axes[other];
        w->axes[other] = w->axes[1];
        w->axes[1] = rows;
        widest =
            tg_larger((int64_t)TRANSPOSED_COLUMNS * (most > TG_STRIP ? 2 : 1), most / rows.size);
    }
    w->tile[0] = tg_smaller(w->axes[0].size, has_plain_rows(w) ? COPIED_ELEMENTS : widest);
    w->tile[1] = tg_larger(most / w->tile[0], 1);
    for (int a = 0; a < w->rank; a++)
        count *= tg_divide_up(w->axes[a].size, step_of(w, a));
    return count;
}

/* ---- Writes with an index ---- */

/* Threads take parts of an axis that the result follows. Whatever the index says, no two then write
 * to one place, and each keeps the order. */
typedef struct {
    const walk *whole;
    int axis;
    int64_t parts, unit;
} sharing;

static void run_share(const void *context, int64_t part, void *scratch)
{
    (void)scratch;
    const sharing *s = context;
    walk w = *s->whole;
    const int64_t size = w.axes[s->axis].size;
    const tg_span units = tg_share(tg_divide_up(size, s->unit), s->parts, part);
    tile first = {0};
    move_along(&w, s->axis, units.begin * s->unit, (int64_t[TG_MAX_RANK + 2]){0}, &first);
    w.axes[s->axis].size = tg_smaller(units.end * s->unit, size) - units.begin * s->unit;
    run_tiles_from(&w, first, (tg_span){0, choose_tile(&w)});
}

static void scatter(tg_run *run, const walk *w, double cost)
{
    sharing s = {w, 0, 1, 1};
    for (int a = 0; a < w->rank; a++) {
        const int64_t unit = a ? 1 : SHARED_COLUMNS;
        const int64_t parts = tg_smaller(w->axes[a].size / unit, tg_run_threads(run, cost));
        if (w->axes[a].strides[0] && parts >= s.parts)
            s = (sharing){w, a, parts, unit};
    }
    tg_run_job(run, (tg_job){run_share, &s, s.parts, cost, .must_finish = true});
}

/* ---- The whole ---- */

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

int64_t ISA(cost_in_loop)(const tg_loop *loop)
{
    return 2 * loop->cost + COST_OF_TOUCHING * loop->operand_count;
}

/* The loops that write the parts of one array. Each goes through it in order, so if they take turns
 * at a slice of their tiles, the lines that they share are fetched once. */
typedef struct {
    int count;
    int64_t slices, tiles[TG_LOOP_PARTS];
    walk walks[TG_LOOP_PARTS];
} parts;

static int64_t first_tile(const parts *p, int part, int64_t slice)
{
    return (int64_t)((double)slice / (double)p->slices * (double)p->tiles[part]);
}

static void run_slices(const void *context, tg_span slices, void *scratch)
{
    (void)scratch;
    const parts *p = context;
    if (p->count == 1) {
        run_tiles_from(p->walks, (tile){0}, slices);
        return;
    }
    for (int64_t slice = slices.begin; slice < slices.end; slice++)
        for (int i = 0; i < p->count; i++)
            run_tiles_from(&p->walks[i], (tile){0},
                           (tg_span){first_tile(p, i, slice), first_tile(p, i, slice + 1)});
}

/* A copy of pairs of words, as complex numbers are, is one of elements that are twice as wide. */
static bool is_copy_of_pairs(const tg_loop *loop, tg_loop *wide, tg_operand operands[2])
{
    const int64_t last = loop->rank - 1;
    if (loop->body || loop->next || last < 1 || loop->shape[last] != 2)
        return false;
    for (int i = 0; i < 2; i++) {
        tg_operand *own = &operands[i];
        *own = loop->operands[i];
        bool fits = !own->index && own->element_bytes == 4 && own->strides[last] == 1;
        for (int64_t axis = 0; axis < last; own->strides[axis++] /= 2)
            fits &= own->strides[axis] % 2 == 0;
        own->element_bytes *= 2;
        if (!fits)
            return false;
    }
    *wide = (tg_loop){last, .cost = loop->cost, 2, operands};
    memcpy(wide->shape, loop->shape, last * sizeof *wide->shape);
    return true;
}

void ISA(loop)(tg_run *run, const tg_loop *first)
{
    tg_loop wide;
    tg_operand pairs[2];
    first = is_copy_of_pairs(first, &wide, pairs) ? &wide : first;
    parts p;
    p.count = 0;
    double cost = 0, bytes = 0;
    bool computes = false;
    for (const tg_loop *loop = first; loop; loop = loop->next) {
        double elements = 1;
        for (int64_t a = 0; a < loop->rank; a++)
            elements *= (double)loop->shape[a];
        if (elements == 0)
            continue;
        ISA(begin_walk)(&p.walks[p.count++], run, loop);
        cost += elements * (double)ISA(cost_in_loop)(loop);
        bytes += bytes_touched(loop);
        computes |= loop->body != NULL;
    }
    if (!p.count)
        return;
    tg_run_tally(run, NULL, 0, bytes);
    if (first->operands[0].index) {
        scatter(run, p.walks, cost);
        return;
    }
    for (int i = 0; i < p.count; i++)
        p.tiles[i] = choose_tile(&p.walks[i]);
    p.slices = p.count == 1 ? p.tiles[0] : (int64_t)(bytes / SLICE_BYTES) + 1;
    if (computes)
        tg_run_spans(run, run_slices, &p, p.slices, cost, 0);
    else /* a copy may be writing to state, saving what that held, or putting it back */
        tg_run_all_spans(run, run_slices, &p, p.slices, cost);
}

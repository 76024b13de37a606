/* Sums, extremes and their positions, along any axis.
 *
 * Where there are too few results to keep the threads busy, the axis is cut into segments, whose
 * results are then reduced in turn. The sizes alone decide the cuts, and so the rounding. */
#include "runtime/kernels/loops/walk.h"

enum {
    CHUNK = 1024,      /* elements that are read at a time, and the columns of a band */
    SHORT_ROW = 32,    /* below which rows are taken side by side, as if they were columns */
    SHORT_BAND = 128,  /* of such rows */
    ROWS_PER_SUM = 64, /* after which the sums of columns move to double precision */
    ROWS_AT_ONCE = 4,
    NARROW_ROWS = 32,
    ENOUGH_TASKS = 16,
    SMALLEST_SEGMENT = 1 << 15, /* in elements */
    LONGEST_SEGMENT = 1 << 24,  /* so that a position fits a lane */
    FAR_ROWS = 3, /* that are summed at once: the CPU fetches several streams faster than one */
    COST_OF_ELEMENT = 8,
};

typedef struct {
    tg_reduction kind;
    int64_t outer, count, inner, segments, bands;
    const real *x;
    const walk *source; /* in its place */
    real *values;       /* [outer][segments][inner], as are the positions; either may be NULL */
    int64_t *positions;
    bool multiplies; /* it reads the two factors of `source` where they lie */
} reduction;

typedef struct {
    const reduction *r;
    int64_t end;  /* of what will be read in order, or 0 */
    tg_span held; /* in `chunk` */
    _Alignas(TG_CACHE_LINE) real chunk[SHORT_ROW * SHORT_BAND];
    strip_buffers buffers;
} reader;

INLINE const real *read(reader *in, int64_t first, int64_t count)
{
    if (!in->r->source)
        return in->r->x + first;
    if (first < in->held.begin || first + count > in->held.end) {
        const int64_t ahead = tg_smaller(CHUNK, in->end - first) / count * count;
        in->held = (tg_span){first, first + tg_larger(count, ahead)};
        ISA(produce)(in->r->source, in->held, in->chunk, &in->buffers);
    }
    return in->chunk + (first - in->held.begin);
}

/* Those of a run of products. `x` is dense. */
typedef struct {
    const real *x, *z;
    bool is_dense; /* or else z is the same for all */
} factors;

/* Whether each row of `length` products has such factors. */
static bool has_factors(const walk *w, int64_t length, bool may_repeat)
{
    const int64_t last = w->loop->operand_count - 1, *strides = w->axes[0].strides;
    return !w->loop->operands[1].index && !w->loop->operands[last].index && length >= SHORT_ROW &&
           w->axes[0].size % length == 0 && tg_larger(strides[1], strides[last]) == 1 &&
           tg_smaller(strides[1], strides[last]) >= !may_repeat;
}

INLINE factors factors_at(const walk *w, int64_t element)
{
    const int64_t x = w->axes[0].strides[1] ? 1 : w->loop->operand_count - 1,
                  z = w->loop->operand_count - x;
    factors f = {w->loop->operands[x].data, w->loop->operands[z].data, w->axes[0].strides[z]};
    for (const walk_axis *axis = w->axes; element; axis++) {
        const int64_t outer = element < axis->size ? 0 : element / axis->size;
        f.x += (element - outer * axis->size) * axis->strides[x];
        f.z += (element - outer * axis->size) * axis->strides[z];
        element = outer;
    }
    return f;
}

INLINE bool seeks_largest(tg_reduction kind)
{
    return kind == TG_LARGEST || kind == TG_ARGMAX;
}

INLINE bool locates(tg_reduction kind)
{
    return kind == TG_ARGMAX || kind == TG_ARGMIN;
}

INLINE real neutral(tg_reduction kind)
{
    return kind == TG_SUM ? 0 : seeks_largest(kind) ? -INFINITY : INFINITY;
}

INLINE vec combined(tg_reduction kind, vec total, vec next)
{
    return kind == TG_SUM        ? total + next
           : seeks_largest(kind) ? maximum(total, next)
                                 : minimum(total, next);
}

/* NaN beats every number, and the first of equals stays. */
INLINE ivec beats(tg_reduction kind, vec next, vec best)
{
    return ~(seeks_largest(kind) ? next <= best : next >= best) & ~is_nan(best);
}

/* ---- Long rows ---- */

enum { STREAMS = 4, STEP = STREAMS * LANES };

INLINE real extreme_of(tg_reduction kind, const real *x, int64_t count)
{
    vec best[STREAMS];
    ivec has_nan = {0};
    UNROLLED
    for (int v = 0; v < STREAMS; v++)
        best[v] = splat(neutral(kind));
    int64_t i = 0;
    while (i + STEP <= count) {
        UNROLLED
        for (int v = 0; v < STREAMS; v++, i += LANES) {
            has_nan |= is_nan(load(x + i));
            best[v] =
                seeks_largest(kind) ? larger(load(x + i), best[v]) : smaller(load(x + i), best[v]);
        }
    }
    for (; i < count; i += LANES) {
        const vec next = load_or(x + i, count - i, neutral(kind));
        has_nan |= is_nan(next);
        best[0] = combined(kind, best[0], next);
    }
    vec all = combined(kind, combined(kind, best[0], best[1]), combined(kind, best[2], best[3]));
    return any_lane(has_nan) ? NAN : seeks_largest(kind) ? largest_lane(all) : -largest_lane(-all);
}

/* Adds a chunk of each of the rows to its total. */
INLINE void add_chunks(double *totals, const factors *f, int rows, bool multiplies, int64_t count)
{
    vec sums[FAR_ROWS][STREAMS] = {0};
    int64_t i = 0;
    for (; i + STEP <= count; i += STEP) {
        UNROLLED
        for (int v = 0; v < rows * STREAMS; v++) {
            const factors own = f[v / STREAMS];
            const int64_t at = i + (int64_t)v % STREAMS * LANES;
            vec *sum = &sums[v / STREAMS][v % STREAMS];
            *sum = multiplies ? multiply_add(load(own.x + at), load(own.z + at), *sum)
                              : *sum + load(own.x + at);
        }
    }
    UNROLLED
    for (int row = 0; row < rows; row++) {
        vec sum = sums[row][0] + sums[row][1] + (sums[row][2] + sums[row][3]);
        for (int64_t at = i; at < count; at += LANES)
            sum += load_up_to(f[row].x + at, count - at) *
                   (multiplies ? load_up_to(f[row].z + at, count - at) : splat(1));
        totals[row] += sum_of_lanes(sum);
    }
}

/* `wanted` is there. */
static int64_t position_of(const real *x, int64_t count, real wanted)
{
    int64_t i = 0;
    while (i + LANES <= count && !isnan(wanted) && !any_lane(load(x + i) == wanted))
        i += LANES;
    while (x[i] != wanted && !isnan(x[i]))
        i++;
    return i;
}

/* The elements of a task. Only the last segment of a row may be shorter. */
INLINE tg_span row_of(const reduction *r, int64_t task)
{
    if (r->segments == 1)
        return (tg_span){task * r->count, (task + 1) * r->count};
    const int64_t length = tg_divide_up(r->count, r->segments),
                  start = task / r->segments * r->count;
    const int64_t first = task % r->segments * length;
    return (tg_span){start + first, start + tg_smaller(first + length, r->count)};
}

/* Of tasks that are `spacing` apart. More than one are read only where they lie. */
INLINE void sum_rows(reader *in, int64_t task, int64_t spacing, int rows, bool multiplies)
{
    const reduction *r = in->r;
    tg_span own[FAR_ROWS];
    double totals[FAR_ROWS] = {0};
    int64_t shortest = INT64_MAX, done = 0;
    factors f[FAR_ROWS];
    UNROLLED
    for (int i = 0; i < rows; i++) {
        own[i] = row_of(r, task + i * spacing);
        shortest = tg_smaller(shortest, own[i].end - own[i].begin);
    }
#define CHUNK_AT(first, count) \
    (multiplies ? factors_at(r->source, first) : (factors){read(in, first, count)})
    for (; rows > 1 && done + CHUNK <= shortest; done += CHUNK) {
        UNROLLED
        for (int i = 0; i < rows; i++)
            f[i] = CHUNK_AT(own[i].begin + done, CHUNK);
        add_chunks(totals, f, rows, multiplies, CHUNK);
    }
    for (int i = 0; i < rows; i++) {
        for (int64_t first = own[i].begin + done; first < own[i].end; first += CHUNK) {
            const int64_t count = tg_smaller(CHUNK, own[i].end - first);
            f[0] = CHUNK_AT(first, count);
            add_chunks(&totals[i], f, 1, multiplies, count);
        }
        r->values[task + i * spacing] = (real)totals[i];
    }
}

INLINE void sum_all_rows(reader *in, tg_span tasks, bool multiplies)
{
    const bool goes_far =
        VECTOR_BYTES > 16 && (multiplies || !in->r->source) && in->r->count >= CHUNK;
    const int64_t spacing = goes_far ? (tasks.end - tasks.begin) / FAR_ROWS : 0;
    for (int64_t task = tasks.begin; task < tasks.begin + spacing; task++)
        sum_rows(in, task, spacing, FAR_ROWS, multiplies);
    for (int64_t task = tasks.begin + FAR_ROWS * spacing; task < tasks.end; task++)
        sum_rows(in, task, 0, 1, multiplies);
}

INLINE void search_row(reader *in, tg_reduction kind, int64_t task)
{
    const reduction *r = in->r;
    const tg_span own = row_of(r, task);
    real best = neutral(kind);
    int64_t position = own.begin;
    for (int64_t first = own.begin; first < own.end; first += CHUNK) {
        const int64_t count = tg_smaller(CHUNK, own.end - first);
        const real *x = read(in, first, count), next = extreme_of(kind, x, count);
        if (beats(kind, splat(next), splat(best))[0]) {
            best = next;
            position = locates(kind) ? first + position_of(x, count, next) : 0;
        }
    }
    if (r->values)
        r->values[task] = best;
    if (r->positions)
        r->positions[task] = r->segments > 1 ? position % r->count : position - own.begin;
}

/* ---- Columns ---- */

typedef struct {
    int64_t width;
    vec best[CHUNK / LANES];
    ivec positions[CHUNK / LANES];
    double sums[CHUNK];
} band;

INLINE void begin_band(band *b, tg_reduction kind, int64_t width)
{
    b->width = width;
    for (int64_t v = 0; v * LANES < width; v++) {
        b->best[v] = splat(neutral(kind));
        b->positions[v] = (ivec){0};
    }
    memset(b->sums, 0, kind == TG_SUM ? tg_divide_up(width, LANES) * LANES * sizeof(double) : 0);
}

INLINE void settle_sums(band *b)
{
    typedef double wide __attribute__((vector_size(LANES * sizeof(double)), aligned(8), may_alias));
    for (int64_t v = 0; v * LANES < b->width; v++) {
        *(wide *)(b->sums + v * LANES) += __builtin_convertvector(b->best[v], wide);
        b->best[v] = splat(0);
    }
}

INLINE void take_rows(band *b, tg_reduction kind, const real *x, int64_t stride, int rows,
                      int64_t position)
{
    const int64_t width = b->width;
    for (int64_t v = 0, left = width; left > 0; v++, left -= LANES) {
        vec best = b->best[v];
        UNROLLED
        for (int row = 0; row < rows; row++) {
            const vec next = load_up_to(x + row * stride + v * LANES, left);
            const ivec wins = beats(kind, next, best);
            best = locates(kind) ? choose(wins, next, best) : combined(kind, best, next);
            if (locates(kind))
                b->positions[v] =
                    (wins & (lane_integer)(position + row)) | (~wins & b->positions[v]);
        }
        b->best[v] = best;
    }
    if (kind == TG_SUM && (position + rows) % ROWS_PER_SUM == 0)
        settle_sums(b);
}

INLINE void take_products(band *b, const reduction *r, int64_t first, int rows, int64_t position)
{
    factors f[ROWS_AT_ONCE];
    vec same[ROWS_AT_ONCE];
    UNROLLED
    for (int row = 0; row < rows; row++) {
        f[row] = factors_at(r->source, first + row * r->inner);
        same[row] = splat(*f[row].z);
    }
    const int64_t width = b->width;
    for (int64_t i = 0; i < width; i += LANES) {
        vec sum = b->best[i / LANES];
        UNROLLED
        for (int row = 0; row < rows; row++)
            sum =
                multiply_add(load_up_to(f[row].x + i, width - i),
                             f[0].is_dense ? load_up_to(f[row].z + i, width - i) : same[row], sum);
        b->best[i / LANES] = sum;
    }
    if ((position + rows) % ROWS_PER_SUM == 0)
        settle_sums(b);
}

INLINE void end_band(band *b, tg_reduction kind, const reduction *r, int64_t at,
                     int64_t first_position)
{
    for (int64_t i = 0; i < b->width; i++) {
        const real best = b->best[i / LANES][i % LANES];
        if (!locates(kind) || r->values)
            r->values[at + i] = kind == TG_SUM ? (real)(b->sums[i] + best) : best;
        if (locates(kind))
            r->positions[at + i] = first_position + b->positions[i / LANES][i % LANES];
    }
}

/* Takes several narrow rows as one, so that the vectors are full. */
INLINE void reduce_narrow_columns(reader *in, band *b, tg_reduction kind, int64_t line)
{
    const reduction *r = in->r;
    const tg_span part = tg_share(r->count, r->segments, line % r->segments);
    const int64_t width = r->inner * NARROW_ROWS, start = line / r->segments * r->count * r->inner;
    in->end = start + part.end * r->inner;
    begin_band(b, kind, width);
    int64_t at = start + part.begin * r->inner;
    for (int64_t i = 0; at + width <= in->end; i++, at += width)
        take_rows(b, kind, read(in, at, width), 0, 1, i);
    const real *rest = at < in->end ? read(in, at, in->end - at) : NULL;
    for (int64_t column = 0; column < r->inner; column++) {
        double sum = 0;
        vec best = splat(neutral(kind));
        for (int64_t i = column; i < width; i += r->inner) {
            const real own = b->best[i / LANES][i % LANES],
                       last = rest && at + i < in->end ? rest[i] : neutral(kind);
            sum += kind == TG_SUM ? b->sums[i] + own + last : 0;
            best = combined(kind, best, combined(kind, splat(own), splat(last)));
        }
        r->values[line * r->inner + column] = kind == TG_SUM ? (real)sum : best[0];
    }
}

INLINE void reduce_columns(reader *in, band *b, tg_reduction kind, int64_t task)
{
    const reduction *r = in->r;
    const int64_t line = task / r->bands;
    const tg_span units = tg_share(tg_divide_up(r->inner, TG_PANEL), r->bands, task % r->bands);
    const int64_t column = units.begin * TG_PANEL;
    const tg_span part = tg_share(r->count, r->segments, line % r->segments);
    const int64_t start = line / r->segments * r->count * r->inner + column;
    in->end = r->bands == 1 ? start + part.end * r->inner : 0;
    begin_band(b, kind, tg_smaller(units.end * TG_PANEL, r->inner) - column);
    int64_t i = part.begin;
    if (kind == TG_SUM && r->multiplies) {
        for (; i + ROWS_AT_ONCE <= part.end; i += ROWS_AT_ONCE)
            take_products(b, r, start + i * r->inner, ROWS_AT_ONCE, i - part.begin);
        for (; i < part.end; i++)
            take_products(b, r, start + i * r->inner, 1, i - part.begin);
    }
    for (; !r->source && i + ROWS_AT_ONCE <= part.end; i += ROWS_AT_ONCE)
        take_rows(b, kind, r->x + start + i * r->inner, r->inner, ROWS_AT_ONCE, i - part.begin);
    for (; i < part.end; i++)
        take_rows(b, kind, read(in, start + i * r->inner, b->width), 0, 1, i - part.begin);
    end_band(b, kind, r, line * r->inner + column, part.begin);
}

INLINE void reduce_short_rows(reader *in, band *b, tg_reduction kind, int64_t task)
{
    const reduction *r = in->r;
    const int64_t first = task * SHORT_BAND, width = tg_smaller(SHORT_BAND, r->outer - first),
                  count = r->count;
    const real *x = read(in, first * count, width * count);
    begin_band(b, kind, width);
    for (int64_t i = 0; i < count; i++) {
        _Alignas(VECTOR_BYTES) real column[SHORT_BAND];
#pragma GCC unroll 4
        for (int64_t row = 0; row < width; row++)
            column[row] = x[row * count + i];
        take_rows(b, kind, column, 0, 1, i);
    }
    end_band(b, kind, r, first, 0);
}

/* ---- The whole ---- */

static bool has_short_rows(const reduction *r)
{
    return r->inner == 1 && r->count < SHORT_ROW;
}

INLINE void run_tasks_of(const reduction *r, tg_reduction kind, tg_span tasks)
{
    reader in;
    band b;
    in.r = r;
    in.held = (tg_span){0};
    in.end = r->inner == 1 && r->segments == 1 && !has_short_rows(r) ? tasks.end * r->count : 0;
    empty_buffers(&in.buffers);
    if (kind == TG_SUM && r->inner == 1 && !has_short_rows(r)) {
        if (r->multiplies)
            sum_all_rows(&in, tasks, true);
        else
            sum_all_rows(&in, tasks, false);
        return;
    }
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        if (r->inner > 1 && r->inner < SHORT_ROW && r->count >= SHORT_BAND && !locates(kind))
            reduce_narrow_columns(&in, &b, kind, task);
        else if (r->inner > 1)
            reduce_columns(&in, &b, kind, task);
        else if (has_short_rows(r))
            reduce_short_rows(&in, &b, kind, task);
        else
            search_row(&in, kind, task);
    }
}

/* Each kind has a function of its own, so that a model links only those that it has. */
#define TASKS(name, kind)                                              \
    tg_span_work REAL(name);                                           \
    void REAL(name)(const void *context, tg_span tasks, void *scratch) \
    {                                                                  \
        (void)scratch;                                                 \
        run_tasks_of(context, kind, tasks);                            \
    }
TASKS(sums, TG_SUM)
TASKS(maxima, TG_LARGEST)
TASKS(minima, TG_SMALLEST)
TASKS(places_of_maxima, TG_ARGMAX)
TASKS(places_of_minima, TG_ARGMIN)

static tg_span_work *const tasks_by_kind[] = {[TG_SUM] = REAL(sums),
                                              [TG_LARGEST] = REAL(maxima),
                                              [TG_SMALLEST] = REAL(minima),
                                              [TG_ARGMAX] = REAL(places_of_maxima),
                                              [TG_ARGMIN] = REAL(places_of_minima)};

static void run_reduction(tg_run *run, const reduction *r)
{
    const int64_t cost = COST_OF_ELEMENT + (r->source ? ISA(cost_in_loop)(r->source->loop) : 0);
    const int64_t tasks =
        has_short_rows(r) ? tg_divide_up(r->outer, SHORT_BAND) : r->outer * r->segments * r->bands;
    tg_run_spans(run, tasks_by_kind[r->kind], r, tasks,
                 (double)(r->outer * r->count * r->inner) * (double)cost, 0);
}

static int64_t segments_for(const reduction *r)
{
    const int64_t lines = r->outer * r->bands, elements = r->count * tg_smaller(r->inner, CHUNK);
    const int64_t wanted = tg_smaller(ENOUGH_TASKS * (r->inner > 1 ? 1 : FAR_ROWS) / lines,
                                      elements / SMALLEST_SEGMENT);
    return tg_larger(wanted, tg_divide_up(r->count, LONGEST_SEGMENT));
}

void REAL(reduce)(tg_run *run, const tg_reduce *given)
{
    walk source;
    if (given->source)
        ISA(begin_walk)(&source, run, given->source);
    const bool has_positions = locates(given->kind);
    reduction last = {given->kind,
                      given->outer,
                      given->count,
                      given->inner,
                      1,
                      tg_divide_up(given->inner, CHUNK),
                      given->x,
                      given->source ? &source : NULL,
                      has_positions ? NULL : given->y,
                      has_positions ? given->y : NULL};
    last.multiplies =
        given->source && given->multiplies &&
        has_factors(&source, given->inner > 1 ? given->inner : given->count, given->inner > 1);
    reduction first = last;
    if ((first.segments = segments_for(&last)) > 1) {
        const int64_t count = first.outer * first.segments * first.inner;
        int64_t *room = tg_run_shared(run, (double)count * (sizeof(int64_t) + sizeof(real)));
        if (!room)
            return;
        first.positions = has_positions ? room : NULL;
        last.x = first.values = (real *)(room + count);
        last.source = NULL;
        last.multiplies = false;
        last.count = first.segments;
        run_reduction(run, &first);
        if (tg_run_stops(run))
            return;
    }
    run_reduction(run, &last);
    if (!has_positions || first.segments == 1 || tg_run_stops(run))
        return;
    for (int64_t i = 0; i < last.outer * last.inner; i++) {
        const int64_t segment = i / last.inner * first.segments + last.positions[i];
        last.positions[i] = first.positions[segment * last.inner + i % last.inner];
    }
}

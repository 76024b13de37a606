/* Scaled dot-product attention. The matrix of scores is never in memory, heads are read and written
 * where they lie, and keys that are hidden from all the queries of a task are not read. */
#include "runtime/kernels/products/tile.h"
#include "runtime/kernels/reals/functions.h"
#include "runtime/kernels/vector/halves.h"

/* Beside a key whose mask is above VISIBLE, one at HIDDEN or below gets no weight. Models hide keys
 * with the lowest float as well as with -infinity. */
#define HIDDEN (-0x1p126f)
#define VISIBLE (-0x1p100f)

enum {
    QUERY_BLOCK = 24,
    KEY_BLOCK = 768,
    FEW_QUERIES = 2, /* up to which packing the keys and values costs more than it saves */
    CHUNK = 128,     /* of the keys for those */
    KEYS_AHEAD = 32,
    KEYS_AT_ONCE = 4,
    COST_OF_SOFTMAX = 32,
};

typedef struct {
    int64_t batch, head, position;
} query;

/* Of the scores of one query so far. Its sum of values is weighted by exp(score - largest). */
typedef struct {
    float largest, total;
} softmax;

static int64_t whole_panels(int64_t columns)
{
    return tg_divide_up(columns, TG_PANEL) * TG_PANEL;
}

static int64_t sharers_of(const tg_attention *a)
{
    return a->heads / a->key_heads;
}

static int64_t offset_of(const int64_t strides[3], query q)
{
    return q.batch * strides[0] + q.head * strides[1] + q.position * strides[2];
}

static const float *row_of(const tg_heads *heads, query q)
{
    return heads->data ? (const float *)heads->data + offset_of(heads->strides, q) : NULL;
}

INLINE int64_t element_bytes(bool are_halves)
{
    return are_halves ? sizeof(uint16_t) : sizeof(float);
}

/* Of the keys or the values that `q` attends to. */
static const void *key_of(const tg_attention *a, const tg_heads *heads, query q, int64_t key)
{
    const int64_t at = offset_of(heads->strides, (query){q.batch, q.head / sharers_of(a), key});
    return (const char *)heads->data + at * element_bytes(a->has_halves);
}

INLINE vec load_elements(const void *from, int64_t at, int64_t left, bool are_halves)
{
    return are_halves ? from_float16(load_halves((const uint16_t *)from + at, left))
                      : load_up_to((const float *)from + at, left);
}

static float *result_of(const tg_attention *a, query q)
{
    return a->y + ((q.batch * a->queries + q.position) * a->heads + q.head) * a->value_depth;
}

static bool is_empty(tg_span keys)
{
    return keys.begin >= keys.end;
}

static tg_span common(tg_span a, tg_span b)
{
    return (tg_span){tg_larger(a.begin, b.begin), tg_smaller(a.end, b.end)};
}

static tg_span around(tg_span a, tg_span b)
{
    return is_empty(a)   ? b
           : is_empty(b) ? a
                         : (tg_span){tg_smaller(a.begin, b.begin), tg_larger(a.end, b.end)};
}

static tg_span without_hidden_ends(const float *mask, tg_span all)
{
    tg_span keys = all;
    while (keys.end - keys.begin >= LANES && !any_lane(~(load(mask + keys.end - LANES) <= HIDDEN)))
        keys.end -= LANES;
    while (keys.end - keys.begin >= LANES && !any_lane(~(load(mask + keys.begin) <= HIDDEN)))
        keys.begin += LANES;
    while (!is_empty(keys) && mask[keys.end - 1] <= HIDDEN)
        keys.end--;
    while (!is_empty(keys) && mask[keys.begin] <= HIDDEN)
        keys.begin++;
    return !is_empty(keys) && mask[keys.begin] > VISIBLE ? keys : all;
}

static tg_span keys_seen_by(const tg_attention *a, query q)
{
    tg_span keys = {0, a->causal ? tg_smaller(q.position + 1, a->keys) : a->keys};
    if (a->first.data)
        keys.begin = tg_larger(0, a->first.data[offset_of(a->first.strides, q)]);
    if (a->last.data)
        keys.end = tg_smaller(keys.end - 1, a->last.data[offset_of(a->last.strides, q)]) + 1;
    if (is_empty(keys))
        return (tg_span){0};
    return a->mask.data ? without_hidden_ends(row_of(&a->mask, q), keys) : keys;
}

static float shift_for(float largest)
{
    return largest == -INFINITY ? 0 : largest;
}

/* By which a sum of values must be multiplied to go with a score that is as large or larger. */
static float shrinking(float largest, float new_largest)
{
    return exp_of_negative(splat(largest - shift_for(new_largest)))[0];
}

/* Turns the query's scores for `keys` into weights, which are 0 outside `seen`. The row is padded
 * to whole vectors. */
static softmax weigh(const tg_attention *a, query q, tg_span seen, tg_span keys, float *scores,
                     float largest)
{
    seen = is_empty(common(seen, keys)) ? (tg_span){keys.begin, keys.begin} : common(seen, keys);
    const int64_t begin = seen.begin - keys.begin, end = seen.end - keys.begin,
                  first = begin / LANES * LANES, padded = tg_divide_up(end, LANES) * LANES;
    const float *mask = a->mask.data ? row_of(&a->mask, q) + keys.begin : NULL;
    const vec scale = splat(a->scale);
    vec best = splat(largest);
    for (int64_t i = first; i < end; i += LANES) {
        vec score = load(scores + i) * scale;
        if (mask)
            score += load_up_to(mask + i, end - i);
        if (i < begin)
            score = choose(first_lanes(begin - i), splat(-INFINITY), score);
        if (end - i < LANES)
            score = choose(first_lanes(end - i), score, splat(-INFINITY));
        store(scores + i, score);
        best = larger(score, best);
    }
    for (int64_t i = 0; i < first; i += LANES)
        store(scores + i, splat(0));
    for (int64_t i = padded; i < keys.end - keys.begin; i += LANES)
        store(scores + i, splat(0));
    largest = largest_lane(best);
    return (softmax){largest, (float)ISA(exponentiate)(scores + first, scores + first,
                                                       padded - first, shift_for(largest))};
}

static void scale_row(float *y, int64_t count, float factor)
{
    for (int64_t at = 0, left = count; left > 0; at += LANES, left -= LANES)
        store_up_to(y + at, load_up_to(y + at, left) * factor, left);
}

static void normalise(const tg_attention *a, float *y, float total)
{
    scale_row(y, a->value_depth, total == 0 ? 0 : 1 / total);
}

/* ---- Many queries: a task takes a block of one head's through one block of keys after another
 * ---- */

/* A thread's scratch: the scores, then the packed keys and values of the head that it worked on
 * last. */
typedef struct {
    int64_t head_plus_one;
    tg_span packed;
    _Alignas(TG_CACHE_LINE) float scores[];
} head_scratch;

typedef struct {
    query first;
    int64_t count;
    tg_span seen[QUERY_BLOCK];
    softmax sums[QUERY_BLOCK];
    float *scores, *keys, *values;
    float *widened; /* a panel's worth of keys or values */
} block;

/* An odd number of cache lines, so that the rows of a tile fall in different sets. */
static int64_t score_stride(const tg_attention *a)
{
    return tg_smaller(whole_panels(a->keys), KEY_BLOCK) | TG_PANEL;
}

static query query_of(const block *b, int64_t row)
{
    return (query){b->first.batch, b->first.head, b->first.position + row};
}

/* Some keys or values as floats, with their stride. */
static const float *as_floats(const tg_attention *a, const block *b, const tg_heads *heads,
                              int64_t first, int64_t count, int64_t depth, int64_t *out_stride)
{
    *out_stride = a->has_halves ? depth : heads->strides[2];
    for (int64_t i = 0; a->has_halves && i < count; i++)
        ISA(from_float16)(depth, b->widened + i * depth, key_of(a, heads, b->first, first + i));
    return a->has_halves ? b->widened : key_of(a, heads, b->first, first);
}

static void pack_keys(const tg_attention *a, const block *b, int64_t first, int64_t count)
{
    int64_t stride;
    const float *rows = as_floats(a, b, &a->k, first, count, a->depth, &stride);
    ISA(pack_matrix)(b->keys + first * a->depth, rows, a->depth, count, (int64_t[]){1, stride});
    rows = as_floats(a, b, &a->v, first, count, a->value_depth, &stride);
    for (int64_t at = 0; at < a->value_depth; at += TG_PANEL)
        ISA(pack_matrix)
    (b->values + at * a->keys + first * TG_PANEL, rows + at, count,
     tg_smaller(a->value_depth - at, TG_PANEL), (int64_t[]){stride, 1});
}

/* `keys` begins at a panel. */
static void pack_up_to(const tg_attention *a, const block *b, head_scratch *s, tg_span keys)
{
    const int64_t head = b->first.batch * a->key_heads + b->first.head / sharers_of(a);
    if (s->head_plus_one != head + 1 || keys.begin < s->packed.begin || keys.begin > s->packed.end)
        *s = (head_scratch){head + 1, {keys.begin, keys.begin}};
    for (int64_t count; (count = tg_smaller(whole_panels(keys.end), a->keys) - s->packed.end) > 0;
         s->packed.end += tg_smaller(count, TG_PANEL))
        pack_keys(a, b, s->packed.end, tg_smaller(count, TG_PANEL));
}

static void attend_to(const tg_attention *a, block *b, tg_span keys, bool resumes)
{
    const int64_t stride = score_stride(a);
    const float *rows[QUERY_BLOCK];
    for (int64_t i = 0; i < b->count; i++)
        rows[i] = row_of(&a->q, query_of(b, i));
    ISA(traverse)
    ((tile){.x = rows,
            .taps = 1,
            .depth = a->depth,
            .w = b->keys + keys.begin * a->depth,
            .panel_stride = a->depth * TG_PANEL,
            .y = b->scores,
            .y_stride = stride,
            .columns = whole_panels(keys.end - keys.begin)},
     b->count);
    for (int64_t i = 0; i < b->count; i++) {
        const softmax before = resumes ? b->sums[i] : (softmax){-INFINITY};
        rows[i] = b->scores + i * stride;
        b->sums[i] =
            weigh(a, query_of(b, i), b->seen[i], keys, b->scores + i * stride, before.largest);
        if (!resumes)
            continue;
        const float factor = shrinking(before.largest, b->sums[i].largest);
        b->sums[i].total += before.total * factor;
        scale_row(result_of(a, query_of(b, i)), a->value_depth, factor);
    }
    ISA(traverse)
    ((tile){.x = rows,
            .taps = 1,
            .depth = keys.end - keys.begin,
            .w = b->values + keys.begin * TG_PANEL,
            .panel_stride = a->keys * TG_PANEL,
            .adds = resumes,
            .y = result_of(a, b->first),
            .y_stride = a->heads * a->value_depth,
            .columns = a->value_depth},
     b->count);
}

static void attend_block(const void *context, int64_t task, void *scratch)
{
    const tg_attention *a = context;
    head_scratch *s = scratch;
    const int64_t blocks = tg_divide_up(a->queries, QUERY_BLOCK);
    const tg_span queries = tg_share(a->queries, blocks, task % blocks);
    block b = {{task / blocks / a->heads, task / blocks % a->heads, queries.begin},
               queries.end - queries.begin,
               .scores = s->scores};
    b.keys = b.scores + QUERY_BLOCK * score_stride(a);
    b.values = b.keys + a->depth * whole_panels(a->keys);
    b.widened = b.values + whole_panels(a->value_depth) * whole_panels(a->keys);
    tg_span keys = {0};
    for (int64_t i = 0; i < b.count; i++)
        keys = around(keys, b.seen[i] = keys_seen_by(a, query_of(&b, i)));
    keys.begin -= keys.begin % TG_PANEL;
    pack_up_to(a, &b, s, keys);
    int64_t first = keys.begin;
    do
        attend_to(a, &b, (tg_span){first, tg_smaller(first + KEY_BLOCK, keys.end)},
                  first > keys.begin);
    while ((first += KEY_BLOCK) < keys.end);
    for (int64_t i = 0; i < b.count; i++)
        normalise(a, result_of(a, query_of(&b, i)), b.sums[i].total);
}

/* ---- Few queries: a task takes all that share a chunk of keys, and reads that where it lies ----
 */

typedef struct {
    const tg_attention *a;
    int64_t first_chunk, chunks;
    tg_span *seen;  /* by row, which is a query */
    softmax *sums;  /* by row and chunk, */
    float *results; /* as are these */
} chunking;

static query query_at(const tg_attention *a, int64_t row)
{
    return (query){row / a->queries / a->heads, row / a->queries % a->heads, row % a->queries};
}

/* What a row sees of a chunk. */
static tg_span keys_in(const chunking *c, int64_t row, int64_t chunk)
{
    const int64_t first = (c->first_chunk + chunk) * CHUNK;
    return common(c->seen[row], (tg_span){first, first + CHUNK});
}

/* Leaves in sums[i] a vector whose lanes add up to the score of keys[i]. */
INLINE void score_some(const float *own, const char *const keys[KEYS_AT_ONCE], int64_t depth,
                       vec *sums, bool are_halves)
{
    vec totals[KEYS_AT_ONCE] = {{0}};
    int64_t at = 0;
    for (; at + LANES <= depth; at += LANES) {
        UNROLLED
        for (int i = 0; i < KEYS_AT_ONCE; i++)
            totals[i] = multiply_add(load(own + at), load_elements(keys[i], at, LANES, are_halves),
                                     totals[i]);
    }
    UNROLLED
    for (int i = 0; i < KEYS_AT_ONCE; i++)
        sums[i] = totals[i];
    for (int i = 0; at < depth && i < KEYS_AT_ONCE; i++)
        sums[i] +=
            load_few(own + at, depth - at) * load_elements(keys[i], at, depth - at, are_halves);
}

INLINE void fetch_row(const char *row, int64_t bytes)
{
    for (int64_t at = 0; at < bytes; at += TG_CACHE_LINE)
        __builtin_prefetch(row + at, 0, 2);
}

/* A vector of keys at a time. Those past the last repeat it. The first query that reads them
 * fetches their values meanwhile. */
INLINE void score_in_place(const tg_attention *a, query q, tg_span keys, float *scores,
                           bool are_halves)
{
    const float *own = row_of(&a->q, q);
    const char *key = key_of(a, &a->k, q, keys.begin), *value = key_of(a, &a->v, q, keys.begin);
    const int64_t bytes = element_bytes(are_halves), stride = a->k.strides[2] * bytes,
                  value_stride = a->v.strides[2] * bytes, count = keys.end - keys.begin;
    const bool is_first = q.head % sharers_of(a) == 0 && q.position == 0;
    for (int64_t first = 0; first < count; first += LANES) {
        vec sums[LANES];
        for (int64_t done = 0; done < LANES; done += KEYS_AT_ONCE) {
            const char *some[KEYS_AT_ONCE];
            UNROLLED
            for (int64_t i = 0, position = first + done; i < KEYS_AT_ONCE; i++, position++)
                some[i] = key + tg_smaller(position, count - 1) * stride;
            for (int64_t at = first + done; is_first && at < first + done + KEYS_AT_ONCE; at++) {
                fetch_row(key + (at + KEYS_AHEAD) * stride, a->depth * bytes);
                fetch_row(value + at * value_stride, a->value_depth * bytes);
            }
            score_some(own, some, a->depth, sums + done, are_halves);
        }
        UNROLLED
        for (int width = LANES / 2; width; width /= 2) {
            UNROLLED
            for (int i = 0; i < width; i++)
                sums[i] = interleaved(sums[i], sums[i + width], 0) +
                          interleaved(sums[i], sums[i + width], 1);
        }
        store(scores + first, sums[0]);
    }
}

typedef struct {
    const void *data;
    int64_t stride, count;
    bool are_halves;
} value_rows;

/* Of `vectors` vectors of columns from `first` on, or if that is 1, of those that are `left`. */
INLINE void mix_columns(float *y, value_rows rows, const float *weights, int64_t first, int vectors,
                        int64_t left)
{
    vec sums[4] = {{0}};
    for (int64_t row = 0, at = first; row < rows.count; row++, at += rows.stride) {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            sums[v] = multiply_add(splat(weights[row]),
                                   load_elements(rows.data, at + v * LANES, left, rows.are_halves),
                                   sums[v]);
    }
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
        store_up_to(y + first + v * LANES, sums[v], left);
}

INLINE void mix(const tg_attention *a, float *y, value_rows rows, const float *weights)
{
    int64_t at = 0;
    for (; at + (int64_t)4 * LANES <= a->value_depth; at += (int64_t)4 * LANES)
        mix_columns(y, rows, weights, at, 4, LANES);
    for (; at < a->value_depth; at += LANES)
        mix_columns(y, rows, weights, at, 1, a->value_depth - at);
}

INLINE softmax attend_in_place(const tg_attention *a, query q, tg_span keys, float *y,
                               bool are_halves)
{
    _Alignas(VECTOR_BYTES) float scores[CHUNK];
    score_in_place(a, q, keys, scores, are_halves);
    const softmax sums = weigh(a, q, keys, keys, scores, -INFINITY);
    mix(a, y,
        (value_rows){key_of(a, &a->v, q, keys.begin), a->v.strides[2], keys.end - keys.begin,
                     are_halves},
        scores);
    return sums;
}

static void attend_chunk(const void *context, int64_t task, void *scratch)
{
    (void)scratch;
    const chunking *c = context;
    const tg_attention *a = c->a;
    const int64_t chunk = task / a->key_heads % c->chunks, sharers = sharers_of(a) * a->queries;
    const int64_t head = task / a->key_heads / c->chunks * a->key_heads + task % a->key_heads;
    for (int64_t row = head * sharers; row < (head + 1) * sharers; row++) {
        const tg_span keys = keys_in(c, row, chunk);
        const query q = query_at(a, row);
        float *y = c->results + (row * c->chunks + chunk) * a->value_depth;
        if (!is_empty(keys))
            c->sums[row * c->chunks + chunk] = a->has_halves
                                                   ? attend_in_place(a, q, keys, y, true)
                                                   : attend_in_place(a, q, keys, y, false);
    }
}

static void join_chunks(const void *context, tg_span rows, void *scratch)
{
    const chunking *c = context;
    float *factors = scratch;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const tg_span seen = c->seen[row];
        const int64_t count = tg_divide_up(seen.end, CHUNK) - seen.begin / CHUNK;
        const int64_t first = row * c->chunks + (count ? seen.begin / CHUNK - c->first_chunk : 0);
        softmax all = {-INFINITY};
        for (int64_t i = 0; i < count; i++)
            all.largest =
                c->sums[first + i].largest > all.largest ? c->sums[first + i].largest : all.largest;
        for (int64_t i = 0; i < count; i++) {
            factors[i] = shrinking(c->sums[first + i].largest, all.largest);
            all.total += c->sums[first + i].total * factors[i];
        }
        float *y = result_of(c->a, query_at(c->a, row));
        mix(c->a, y, (value_rows){c->results + first * c->a->value_depth, c->a->value_depth, count},
            factors);
        normalise(c->a, y, all.total);
    }
}

static void attend_in_chunks(tg_run *run, const tg_attention *a, double cost_of_key)
{
    const int64_t rows = a->batch * a->heads * a->queries;
    chunking c = {a, .seen = tg_run_passing(run, (double)rows * sizeof *c.seen)};
    tg_span keys = {0};
    for (int64_t row = 0; c.seen && row < rows; row++)
        keys = around(keys, c.seen[row] = keys_seen_by(a, query_at(a, row)));
    c.first_chunk = keys.begin / CHUNK;
    c.chunks = tg_divide_up(keys.end, CHUNK) - c.first_chunk;
    const double floats = (double)rows * (double)c.chunks * (double)(a->value_depth + 2);
    if (!c.seen || !(c.sums = tg_run_shared(run, floats * sizeof(float))))
        return;
    c.results = (float *)(c.sums + rows * c.chunks);
    tg_run_job(run, (tg_job){attend_chunk, &c, a->batch * c.chunks * a->key_heads,
                             cost_of_key * (double)(keys.end - keys.begin)});
    if (!tg_run_stops(run))
        tg_run_spans(run, join_chunks, &c, rows, floats, (double)(c.chunks + 1) * sizeof(float));
}

void ISA(attention)(tg_run *run, const tg_attention *a)
{
    const double heads = (double)(a->batch * a->heads), queries = (double)a->queries;
    const double keys = (double)a->keys, depths = (double)(a->depth + whole_panels(a->value_depth));
    const double cost_of_key = heads * (queries + 2) * (depths + COST_OF_SOFTMAX);
    tg_run_tally(run, NULL, 2 * heads * queries * keys * (double)(a->depth + a->value_depth),
                 (heads * queries + (double)(a->batch * a->key_heads) * keys) * depths *
                     sizeof(float));
    const double floats = (double)(QUERY_BLOCK * score_stride(a)) +
                          (double)(whole_panels(a->keys) + TG_PANEL) * depths;
    if (a->queries <= FEW_QUERIES)
        attend_in_chunks(run, a, cost_of_key);
    else
        tg_run_job(run,
                   (tg_job){attend_block, a,
                            a->batch * a->heads * tg_divide_up(a->queries, QUERY_BLOCK),
                            cost_of_key * keys, sizeof(head_scratch) + floats * sizeof(float)});
}

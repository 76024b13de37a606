/* Scaled dot-product attention. A task takes a block of one head's queries from scores to result,
 * so the matrix of scores is never in memory, and heads are read and written where they lie. */
#include "runtime/kernels/products/tile.h"

enum {
    QUERY_BLOCK = 24,
    FEW_QUERIES = 2, /* up to which packing the keys and values costs more than it saves */
    COST_OF_SOFTMAX = 32,
};

/* A thread's scratch: the scores, then the packed keys and values of the head that it worked on
 * last.
 */
typedef struct {
    int64_t head_plus_one;
    _Alignas(TG_CACHE_LINE) float scores[];
} head_scratch;

typedef struct {
    int64_t batch, head, key_head;
    tg_span queries;
    int64_t keys; /* that any of them sees */
    float *y;
} block;

static int64_t whole_panels(int64_t columns)
{
    return tg_divide_up(columns, TG_PANEL) * TG_PANEL;
}

/* An odd number of cache lines, so that the rows of a tile fall in different sets. */
static int64_t score_stride(const tg_attention *a)
{
    return whole_panels(a->keys) | TG_PANEL;
}

static const float *row_of(const tg_heads *heads, int64_t batch, int64_t head, int64_t position)
{
    return heads->data + batch * heads->strides[0] + head * heads->strides[1] +
           position * heads->strides[2];
}

/* Turns the scores of one query into weights that are not yet normalised. Returns what normalises
 * them. */
static float weigh(const tg_attention *a, const block *b, int64_t query, float *scores)
{
    const int64_t seen = a->causal ? tg_smaller(query + 1, a->keys) : a->keys;
    const float *mask = a->mask.data ? row_of(&a->mask, b->batch, b->head, query) : NULL;
    const vec scale = splat(a->scale);
    vec best = splat(-INFINITY);
    for (int64_t i = 0; i < seen; i += LANES) { /* the row is padded to whole vectors */
        vec score = load(scores + i) * scale;
        if (mask)
            score += load_up_to(mask + i, seen - i);
        if (seen - i < LANES)
            score = choose(first_lanes(seen - i), score, splat(-INFINITY));
        store(scores + i, score);
        best = larger(score, best);
    }
    const int64_t padded = tg_divide_up(seen, LANES) * LANES;
    for (int64_t i = padded; i < b->keys; i += LANES)
        store(scores + i, splat(0));
    float largest = largest_lane(best);
    float total =
        (float)ISA(exponentiate)(scores, scores, padded, largest == -INFINITY ? 0 : largest);
    return total == 0 ? 0 : 1 / total;
}

static void attend_packed(const tg_attention *a, const block *b, head_scratch *s)
{
    const int64_t count = b->queries.end - b->queries.begin, stride = score_stride(a);
    float *keys = s->scores + QUERY_BLOCK * stride,
          *values = keys + a->depth * whole_panels(a->keys);
    if (s->head_plus_one != b->batch * a->key_heads + b->key_head + 1) {
        s->head_plus_one = b->batch * a->key_heads + b->key_head + 1;
        ISA(pack_matrix)
        (keys, row_of(&a->k, b->batch, b->key_head, 0), a->depth, a->keys,
         (int64_t[]){1, a->k.strides[2]});
        ISA(pack_matrix)
        (values, row_of(&a->v, b->batch, b->key_head, 0), a->keys, a->value_depth,
         (int64_t[]){a->v.strides[2], 1});
    }
    const float *rows[QUERY_BLOCK];
    float shares[QUERY_BLOCK];
    for (int64_t i = 0; i < count; i++)
        rows[i] = row_of(&a->q, b->batch, b->head, b->queries.begin + i);
    ISA(traverse)
    ((tile){.x = rows,
            .taps = 1,
            .depth = a->depth,
            .w = keys,
            .panel_stride = a->depth * TG_PANEL,
            .y = s->scores,
            .y_stride = stride,
            .columns = whole_panels(b->keys)},
     count);
    for (int64_t i = 0; i < count; i++) {
        rows[i] = s->scores + i * stride;
        shares[i] = weigh(a, b, b->queries.begin + i, s->scores + i * stride);
    }
    const int64_t y_stride = a->heads * a->value_depth;
    ISA(traverse)
    ((tile){.x = rows,
            .taps = 1,
            .depth = b->keys,
            .w = values,
            .panel_stride = a->keys * TG_PANEL,
            .y = b->y,
            .y_stride = y_stride,
            .columns = a->value_depth},
     count);
    float *y = b->y;
    for (int64_t i = 0; i < count; i++, y += y_stride)
        for (int64_t at = 0, left = a->value_depth; left > 0; at += LANES, left -= LANES)
            store_up_to(y + at, load_up_to(y + at, left) * shares[i], left);
}

/* A vector of keys at a time. Those past the last repeat it. */
static void score_in_place(const tg_attention *a, const block *b, const float *query, float *scores)
{
    for (int64_t first = 0; first < b->keys; first += LANES) {
        const float *keys = row_of(&a->k, b->batch, b->key_head, first);
        const int64_t last = b->keys - first - 1, stride = a->k.strides[2];
        vec sums[LANES] = {{0}};
        for (int64_t at = 0, left = a->depth; left > 0; at += LANES, left -= LANES) {
            vec q = load_up_to(query + at, left);
            UNROLLED
            for (int i = 0; i < LANES; i++)
                sums[i] = multiply_add(
                    q, load_up_to(keys + tg_smaller(i, last) * stride + at, left), sums[i]);
        }
        transpose(sums, sums);
        UNROLLED
        for (int i = 1; i < LANES; i++)
            sums[0] += sums[i];
        store(scores + first, sums[0]);
    }
}

/* `vectors` vectors of the result from `at` on, of which `left` remain. */
INLINE void mix_values(const tg_attention *a, const block *b, const float *weights, float share,
                       float *y, int64_t at, int vectors, int64_t left)
{
    const float *value = row_of(&a->v, b->batch, b->key_head, 0) + at;
    vec sums[4] = {{0}};
    for (int64_t key = 0; key < b->keys; key++, value += a->v.strides[2]) {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            sums[v] =
                multiply_add(splat(weights[key]), load_up_to(value + v * LANES, left), sums[v]);
    }
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
        store_up_to(y + at + v * LANES, sums[v] * share, left);
}

static void attend_in_place(const tg_attention *a, const block *b, head_scratch *s)
{
    float *y = b->y;
    for (int64_t query = b->queries.begin; query < b->queries.end; query++) {
        score_in_place(a, b, row_of(&a->q, b->batch, b->head, query), s->scores);
        float share = weigh(a, b, query, s->scores);
        int64_t at = 0;
        for (; at + (int64_t)4 * LANES <= a->value_depth; at += (int64_t)4 * LANES)
            mix_values(a, b, s->scores, share, y, at, 4, LANES);
        for (; at < a->value_depth; at += LANES)
            mix_values(a, b, s->scores, share, y, at, 1, a->value_depth - at);
        y += a->heads * a->value_depth;
    }
}

static void attend(const void *context, int64_t task, void *scratch)
{
    const tg_attention *a = context;
    int64_t blocks = tg_divide_up(a->queries, QUERY_BLOCK);
    block b = {task / blocks / a->heads, task / blocks % a->heads};
    b.key_head = b.head / (a->heads / a->key_heads);
    b.queries = tg_share(a->queries, blocks, task % blocks);
    b.keys = a->causal ? tg_smaller(b.queries.end, a->keys) : a->keys;
    b.y = a->y + ((b.batch * a->queries + b.queries.begin) * a->heads + b.head) * a->value_depth;
    (a->queries > FEW_QUERIES ? attend_packed : attend_in_place)(a, &b, scratch);
}

void ISA(attention)(tg_run *run, const tg_attention *a)
{
    int64_t tasks = a->batch * a->heads * tg_divide_up(a->queries, QUERY_BLOCK);
    double heads = (double)(a->batch * a->heads), queries = (double)a->queries;
    double keys = (double)a->keys, depths = (double)(a->depth + whole_panels(a->value_depth));
    tg_run_tally(run, NULL, 2 * heads * queries * keys * (double)(a->depth + a->value_depth),
                 (heads * queries + (double)(a->batch * a->key_heads) * keys) * depths *
                     sizeof(float));
    double floats = (double)score_stride(a) * (a->queries > FEW_QUERIES ? depths + QUERY_BLOCK : 1);
    tg_run_job(run,
               (tg_job){attend, a, tasks, heads * (queries + 2) * keys * (depths + COST_OF_SOFTMAX),
                        sizeof(head_scratch) + floats * sizeof(float)});
}

/* Scaled dot-product attention. A task takes a block of one head's queries from scores to result,
 * so the matrix of scores is never in memory, and heads are read and written where they lie. */
#include "runtime/kernels/tile.h"

enum { QUERY_BLOCK = 24, COST_OF_SOFTMAX = 32 };

/* A thread's scratch: the packed keys and values of the head that it worked on last, then scores.
 */
typedef struct {
    int64_t head_plus_one;
    _Alignas(TG_CACHE_LINE) float floats[];
} packed_head;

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

/* Turns the scores of one query into weights that are not yet normalised. Returns their sum. */
static float weigh(const tg_attention *a, float *scores, const float *mask, int64_t query)
{
    int64_t seen = a->causal ? tg_smaller(query + 1, a->keys) : a->keys;
    const float scale = a->scale;
    for (int64_t i = 0; i < seen; i += LANES) { /* the row is padded to whole vectors */
        vec scaled = load(scores + i) * scale;
        store(scores + i, mask ? scaled + load_up_to(mask + i, seen - i) : scaled);
    }
    for (int64_t i = seen; i < a->keys; i++)
        scores[i] = 0;
    float largest = ISA(largest)(scores, seen);
    return (float)ISA(exponentiate)(scores, scores, seen, largest == -INFINITY ? 0 : largest);
}

static void attend(const void *context, int64_t task, void *scratch)
{
    const tg_attention *a = context;
    int64_t blocks = tg_divide_up(a->queries, QUERY_BLOCK);
    int64_t batch = task / blocks / a->heads, head = task / blocks % a->heads;
    int64_t key_head = head / (a->heads / a->key_heads);
    tg_span queries = tg_share(a->queries, blocks, task % blocks);
    int64_t count = queries.end - queries.begin, stride = score_stride(a);

    packed_head *packed = scratch;
    float *keys = packed->floats, *values = keys + a->depth * whole_panels(a->keys);
    float *scores = values + a->keys * whole_panels(a->value_depth);
    if (packed->head_plus_one != batch * a->key_heads + key_head + 1) {
        packed->head_plus_one = batch * a->key_heads + key_head + 1;
        ISA(pack_matrix)
        (keys, row_of(&a->k, batch, key_head, 0), a->depth, a->keys,
         (int64_t[]){1, a->k.strides[2]});
        ISA(pack_matrix)
        (values, row_of(&a->v, batch, key_head, 0), a->keys, a->value_depth,
         (int64_t[]){a->v.strides[2], 1});
    }

    ISA(multiply)
    (scores, stride, row_of(&a->q, batch, head, queries.begin), a->q.strides[2], keys, count,
     a->depth, whole_panels(a->keys));
    float totals[QUERY_BLOCK];
    for (int64_t i = 0; i < count; i++) {
        int64_t query = queries.begin + i;
        const float *mask = a->mask.data ? row_of(&a->mask, batch, head, query) : NULL;
        totals[i] = weigh(a, scores + i * stride, mask, query);
    }
    int64_t y_stride = a->heads * a->value_depth;
    float *y = a->y + (batch * a->queries + queries.begin) * y_stride + head * a->value_depth;
    ISA(multiply)(y, y_stride, scores, stride, values, count, a->keys, a->value_depth);
    for (int64_t i = 0; i < count; i++, y += y_stride) {
        float share = totals[i] == 0 ? 0 : 1 / totals[i];
        for (int64_t at = 0, left = a->value_depth; left > 0; at += LANES, left -= LANES)
            store_up_to(y + at, load_up_to(y + at, left) * share, left);
    }
}

void ISA(attention)(tg_run *run, const tg_attention *a)
{
    int64_t tasks = a->batch * a->heads * tg_divide_up(a->queries, QUERY_BLOCK);
    double keys = (double)score_stride(a),
           depths = (double)(a->depth + whole_panels(a->value_depth));
    double cost = (double)(a->batch * a->heads * a->queries) * keys * (depths + COST_OF_SOFTMAX);
    double scratch_bytes = sizeof(packed_head) + keys * (depths + QUERY_BLOCK) * sizeof(float);
    tg_run_job(run, (tg_job){attend, a, tasks, cost, scratch_bytes});
}

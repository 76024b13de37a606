/* A merge sort of positions. For the first few of many, it keeps the best so far and sorts only
 * what beats the worst of those. */
#include <math.h>
#include <string.h>

#include "runtime/instance/run.h"

enum { SHORT_RUN = 12, FEWEST_CANDIDATES = 128, COST_OF_ELEMENT = 256 };

typedef struct {
    uint64_t key; /* the first of its row */
    int64_t position;
} entry;

typedef struct {
    const tg_sort *sort;
    int64_t start; /* of its rows in x */
} line;

/* An integer that is ordered as the element is to be. */
static uint64_t key_at(const line *l, int64_t position, int64_t column)
{
    const tg_sort *s = l->sort;
    const uint64_t sign = UINT64_C(1) << 63;
    int64_t at = l->start + position * s->keys + column;
    uint64_t key;
    if (s->type == TG_INT64) {
        key = ((const uint64_t *)s->x)[at] ^ sign;
    } else {
        double real =
            (s->type == TG_FLOAT32 ? ((const float *)s->x)[at] : ((const double *)s->x)[at]) +
            0.0; /* -0 is 0 */
        memcpy(&key, &real, sizeof key);
        key = isnan(real) ? UINT64_MAX : key & sign ? ~key : key | sign;
    }
    return s->descends ? ~key : key;
}

static inline bool precedes(const line *l, entry a, entry b)
{
    for (int64_t column = 1; column < l->sort->keys && a.key == b.key; column++) {
        a.key = key_at(l, a.position, column);
        b.key = key_at(l, b.position, column);
    }
    return a.key < b.key;
}

static void insertion_sort(const line *l, entry *entries, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        entry next = entries[i];
        int64_t at = i;
        for (; at && precedes(l, next, entries[at - 1]); at--)
            entries[at] = entries[at - 1];
        entries[at] = next;
    }
}

/* `spare` has room for half of them. */
static void merge_sort(const line *l, entry *entries, int64_t count, entry *spare)
{
    if (count <= SHORT_RUN) {
        insertion_sort(l, entries, count);
        return;
    }
    int64_t half = count / 2;
    merge_sort(l, entries, half, spare);
    merge_sort(l, entries + half, count - half, spare);
    const entry *left = memcpy(spare, entries, half * sizeof *spare), *right = entries + half;
    for (entry *to = entries; left < spare + half; to++) {
        bool takes_right = right < entries + count && precedes(l, *right, *left);
        *to = *(takes_right ? right : left);
        right += takes_right;
        left += !takes_right;
    }
}

static int64_t candidate_count(const tg_sort *s)
{
    return tg_smaller(s->rows, tg_larger(2 * s->kept, FEWEST_CANDIDATES));
}

static void sort_lines(const void *context, tg_span span, void *scratch)
{
    const tg_sort *s = context;
    int64_t room = candidate_count(s);
    entry *best = scratch, *spare = best + room;
    for (int64_t index = span.begin; index < span.end; index++) {
        const line l = {s, index * s->rows * s->keys};
        int64_t count = 0;
        for (int64_t row = 0; row < s->rows; row++) {
            if (count == room) {
                merge_sort(&l, best, count, spare);
                count = s->kept;
            }
            best[count] = (entry){s->keys ? key_at(&l, row, 0) : 0, row};
            count += row < room || precedes(&l, best[count], best[s->kept - 1]);
        }
        merge_sort(&l, best, count, spare);
        for (int64_t i = 0; i < s->kept; i++)
            s->y[index * s->kept + i] = best[i].position;
    }
}

void tg_portable_sort(tg_run *run, const tg_sort *sort)
{
    if (sort->kept)
        tg_run_spans(run, sort_lines, sort, sort->count,
                     (double)sort->count * (double)sort->rows * COST_OF_ELEMENT,
                     1.5 * (double)candidate_count(sort) * sizeof(entry));
}

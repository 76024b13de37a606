/* Sorts positions: many by the bytes of their keys, and few by merging. For the first few of many,
 * it keeps the best so far and sorts only what beats the worst of those. Short lines of float32 go
 * side by side, one in each lane. */
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/reals/keys.h"

enum {
    SHORT_RUN = 12,
    LONG_RUN = 96,
    FEW_KEPT = 8,
    SHORT_LINE = 64,
    FEWEST_CANDIDATES = 128,
    COST_OF_ELEMENT = 256
};

typedef struct {
    uint64_t key; /* the first of its row */
    int64_t position;
} entry;

typedef struct {
    const tg_sort *sort;
    int64_t start; /* of its rows in x */
} line;

/* An integer that is ordered as the element is to be. */
INLINE uint64_t key_of(const tg_sort *s, tg_dtype type, int64_t at)
{
    const uint64_t sign = UINT64_C(1) << 63;
    uint64_t key;
    if (type == TG_FLOAT32) {
        const float value = ((const float *)s->x)[at] + 0.0f; /* -0 is 0 */
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        key = isnan(value) ? UINT32_MAX : bits ^ (-(bits >> 31) | 1U << 31);
    } else if (type == TG_FLOAT64) {
        const double value = ((const double *)s->x)[at] + 0.0;
        memcpy(&key, &value, sizeof key);
        key = isnan(value) ? UINT64_MAX : key ^ (-(key >> 63) | sign);
    } else {
        key = ((const uint64_t *)s->x)[at] ^ sign;
    }
    return key ^ -(uint64_t)(s->descends != 0);
}

static uint64_t key_at(const line *l, int64_t position, int64_t column)
{
    return key_of(l->sort, l->sort->type, l->start + position * l->sort->keys + column);
}

/* The first keys of some rows. */
static void read_keys(const line *l, tg_span rows, uint64_t *keys)
{
    const tg_sort s = *l->sort;
    for (int64_t row = rows.begin; s.type == TG_FLOAT32 && s.keys == 1 && row < rows.end; row++)
        *keys++ = key_of(&s, TG_FLOAT32, l->start + row);
    for (int64_t row = rows.begin; (s.type != TG_FLOAT32 || s.keys != 1) && row < rows.end; row++)
        *keys++ = s.keys ? key_at(l, row, 0) : 0;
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

/* From the lowest byte to the highest, but for those that all keys share. */
static void radix_sort(entry *entries, int64_t count, entry *spare)
{
    uint64_t differing = 0;
    for (int64_t i = 1; i < count; i++)
        differing |= entries[i].key ^ entries[0].key;
    entry *from = entries, *to = spare;
    for (int shift = 0; shift < 64; shift += 8) {
        if (!(differing >> shift & 255))
            continue;
        int64_t starts[256] = {0};
        for (int64_t i = 0; i < count; i++)
            starts[from[i].key >> shift & 255]++;
        for (int64_t digit = 0, before = 0; digit < 256; digit++) {
            before += starts[digit];
            starts[digit] = before - starts[digit];
        }
        for (int64_t i = 0; i < count; i++)
            to[starts[from[i].key >> shift & 255]++] = from[i];
        to = from;
        from = from == entries ? spare : entries;
    }
    memmove(entries, from, count * sizeof *entries);
}

static void sort_entries(const line *l, entry *entries, int64_t count, entry *spare)
{
    if (count >= LONG_RUN && l->sort->keys == 1)
        radix_sort(entries, count, spare);
    else
        merge_sort(l, entries, count, spare);
}

/* A very few are put in order as they come. */
static int64_t candidate_count(const tg_sort *s)
{
    return tg_smaller(s->rows, s->kept <= FEW_KEPT ? s->kept + 1
                                                   : tg_larger(2 * s->kept, FEWEST_CANDIDATES));
}

static bool has_floats(const tg_sort *s)
{
    return s->type == TG_FLOAT32 && s->keys == 1;
}

/* Passes over whole vectors of rows that cannot come before the row `rival`. */
static int64_t next_candidates(const line *l, int64_t first, int64_t rival)
{
    const float *x = (const float *)l->sort->x + l->start, limit = x[rival];
    const float sign = l->sort->descends ? -1 : 1;
    while (first + LANES <= l->sort->rows && !any_lane(~(sign * load(x + first) >= sign * limit)))
        first += LANES;
    return first;
}

static void sort_line(const line *l, entry *best)
{
    const int64_t room = candidate_count(l->sort), kept = l->sort->kept, rows = l->sort->rows;
    int64_t count = 0;
    uint64_t worst = UINT64_MAX; /* of those that are kept so far */
    for (int64_t first = 0; first < rows; first += LANES) {
        if (first > room && has_floats(l->sort))
            first = next_candidates(l, first, best[kept - 1].position);
        uint64_t keys[LANES];
        const int64_t end = tg_smaller(first + LANES, rows);
        read_keys(l, (tg_span){first, end}, keys);
        for (int64_t row = first; row < end; row++) {
            if (keys[row - first] > worst)
                continue;
            if (count == room) {
                sort_entries(l, best, count, best + room);
                worst = best[(count = kept) - 1].key;
            }
            best[count] = (entry){keys[row - first], row};
            count += row < room || precedes(l, best[count], best[kept - 1]);
        }
    }
    sort_entries(l, best, count, best + room);
}

static void sort_lines(const void *context, tg_span span, void *scratch)
{
    const tg_sort *s = context;
    entry *best = scratch;
    for (int64_t index = span.begin; index < span.end; index++) {
        sort_line(&(line){s, index * s->rows * s->keys}, best);
        for (int64_t i = 0; i < s->kept; i++)
            s->y[index * s->kept + i] = best[i].position;
    }
}

/* An element's place is the number of those that come before it. */
static void rank_lines(const tg_sort *s, int64_t first, int64_t count)
{
    const int64_t rows = s->rows, kept = s->kept;
    const float *x = (const float *)s->x + first * rows;
    ivec keys[SHORT_LINE];
    for (int64_t row = 0; row < rows; row += LANES) {
        vec square[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++)
            square[i] = i < count ? load_up_to(x + i * rows + row, rows - row) : splat(0);
        transpose(square, square);
        UNROLLED
        for (int i = 0; i < LANES; i++)
            keys[row + i] = sorting_key(square[i]) ^ -(s->descends != 0);
    }
    uint8_t orders[LANES][SHORT_LINE] = {0};
    for (int64_t row = 0; row < rows; row++) {
        ivec place = {0};
        for (int64_t other = 0; other < row; other++)
            place -= keys[other] <= keys[row];
        for (int64_t other = row + 1; other < rows; other++)
            place -= keys[other] < keys[row];
        UNROLLED
        for (int i = 0; i < LANES; i++)
            orders[i][place[i]] = (uint8_t)row;
    }
    for (int64_t i = 0, *y = s->y + first * kept; i < count; i++)
        for (int64_t place = 0; place < kept; place++)
            *y++ = orders[i][place];
}

static void sort_short_lines(const void *context, tg_span span, void *scratch)
{
    (void)scratch;
    for (int64_t first = span.begin; first < span.end; first += LANES)
        rank_lines(context, first, tg_smaller(LANES, span.end - first));
}

void ISA(sort)(tg_run *run, const tg_sort *s)
{
    const bool is_short = has_floats(s) && s->rows <= SHORT_LINE && s->count > 2;
    if (!s->kept || !s->rows)
        return;
    if (s->places)
        (s->type == TG_FLOAT32 ? ISA(select_float32) : ISA(select_float64))(run, s);
    else
        tg_run_spans(run, is_short ? sort_short_lines : sort_lines, s, s->count,
                     (double)s->count * (double)s->rows * COST_OF_ELEMENT,
                     2 * (double)candidate_count(s) * sizeof(entry));
}

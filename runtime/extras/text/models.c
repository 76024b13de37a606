/* From one word to its ids. */
#include "runtime/extras/text/tokenizer.h"

/* ---- WordPiece: the longest piece first. A word that cannot be spelled so is unknown. ---- */

static void word_piece(tokenizer *k, text word, int64_t model)
{
    const tables *t = &k->t;
    const int64_t trie = item_of(t, model, 1), before = k->result.length;
    int64_t characters = 0;
    for (const uint8_t *at = word.at; at < word.end; at++)
        characters += (*at & 0xc0) != 0x80;
    int32_t id = characters <= item_of(t, model, 3) ? take_longest(t, trie, 0, &word) : -1;
    for (add_id(k, id); id >= 0 && word.at < word.end; add_id(k, id))
        id = item_of(t, model, 4) < 0 ? -1 : take_longest(t, trie, item_of(t, model, 4), &word);
    if (id < 0) {
        k->result.length = before;
        add_id(k, item_of(t, model, 2));
    }
}

/* ---- Byte pairs: the pair of the lowest rank is merged first, and of equals the leftmost. ---- */

typedef struct {
    int32_t id, rank; /* the second is of the pair that it begins, or -1 */
    int32_t previous, next;
} symbol;

static void push(tokenizer *k, uint64_t key)
{
    const int64_t count = k->heap.length / (int64_t)sizeof key;
    append(k, &k->heap, &key, sizeof key);
    uint64_t *keys = (uint64_t *)k->heap.data;
    for (int64_t at = count; k->bytes_left >= 0 && at && keys[(at - 1) / 2] > key;
         at = (at - 1) / 2) {
        keys[at] = keys[(at - 1) / 2];
        keys[(at - 1) / 2] = key;
    }
}

static uint64_t pop(buffer *heap)
{
    uint64_t *keys = (uint64_t *)heap->data;
    const int64_t count = (heap->length -= sizeof *keys) / (int64_t)sizeof *keys;
    const uint64_t least = keys[0], moved = keys[count];
    int64_t at = 0;
    for (int64_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && keys[child + 1] < keys[child];
        if (keys[child] >= moved)
            break;
        keys[at] = keys[child];
    }
    keys[at] = moved;
    return least;
}

static void rank_pair(tokenizer *k, int64_t merges, symbol *symbols, int32_t count, int32_t at)
{
    symbol *left = &symbols[at];
    left->rank = -1;
    if (left->next < count && find(&k->t, merges, left->id, symbols[left->next].id, &left->rank) &&
        left->rank >= 0)
        push(k, (uint64_t)left->rank << 32 | (uint32_t)at);
}

static void byte_pairs(tokenizer *k, text word, int64_t model)
{
    const tables *t = &k->t;
    const int64_t merges = item_of(t, model, 2);
    if (!tg_text_room(k, &k->work, (word.end - word.at) * (int64_t)sizeof(symbol)))
        return;
    symbol *symbols = (symbol *)k->work.data;
    int32_t count = 0;
    for (; word.at < word.end; word.at++) {
        symbols[count] =
            (symbol){item_of(t, item_of(t, model, 1), *word.at), -1, count - 1, count + 1};
        count += symbols[count].id >= 0;
    }
    for (int32_t at = 0; at < count; at++)
        rank_pair(k, merges, symbols, count, at);
    while (k->heap.length) {
        const uint64_t key = pop(&k->heap);
        const int32_t at = (int32_t)(key & UINT32_MAX);
        symbol *left = &symbols[at];
        if (left->rank != (int32_t)(key >> 32)) /* one of the two has been merged since */
            continue;
        left->id = item_of(t, item_of(t, model, 3), left->rank);
        symbols[left->next].rank = -1;
        if ((left->next = symbols[left->next].next) < count)
            symbols[left->next].previous = at;
        rank_pair(k, merges, symbols, count, at);
        if (left->previous >= 0)
            rank_pair(k, merges, symbols, count, left->previous);
    }
    for (int32_t at = 0; at < count; at = symbols[at].next)
        add_id(k, symbols[at].id);
}

/* ---- Unigram: the pieces whose scores sum highest. Unknown characters in a row are one. ---- */

/* The best way to spell a word up to some byte. */
typedef struct {
    double score;
    int32_t id, length; /* of its last piece; the second is 0 if there is no way yet */
} spelling;

static double score_of(const tables *t, int64_t scores, int64_t index)
{
    const int32_t halves[] = {item_of(t, scores, 2 * index), item_of(t, scores, 2 * index + 1)};
    double score;
    memcpy(&score, halves, sizeof score);
    return score;
}

static void offer(spelling *from, int64_t length, int32_t id, double score)
{
    if (!from[length].length || from->score + score > from[length].score)
        from[length] = (spelling){from->score + score, id, (int32_t)length};
}

static void spell(const tables *t, int64_t model, text word, spelling *from)
{
    const int64_t trie = item_of(t, model, 1), scores = item_of(t, model, 3);
    for (const uint8_t *start = word.at; start < word.end;
         from += word.at - start, start = word.at) {
        take_character(&word);
        bool is_known = false;
        int32_t id;
        int64_t node = 0;
        for (const uint8_t *at = start;
             at < word.end && (node = find(t, trie, node, *at++, &id));) {
            if (id >= 0)
                offer(from, at - start, id, score_of(t, scores, id));
            is_known |= id >= 0 && at == word.at;
        }
        if (!is_known)
            offer(from, word.at - start, item_of(t, model, 2),
                  score_of(t, scores, count_of(t, scores) / 2 - 1));
    }
}

static void unigram(tokenizer *k, text word, int64_t model)
{
    const int64_t length = word.end - word.at, bytes = (length + 1) * (int64_t)sizeof(spelling),
                  first = k->result.length / (int64_t)sizeof(int64_t),
                  unknown = item_of(&k->t, model, 2);
    if (!tg_text_room(k, &k->work, bytes))
        return;
    spelling *best = memset(k->work.data, 0, bytes);
    spell(&k->t, model, word, best);
    for (int64_t at = length, later = -1; at > 0; later = best[at].id, at -= best[at].length)
        if (best[at].id != unknown || later != unknown)
            add_id(k, best[at].id);
    int64_t *ids = (int64_t *)k->result.data;
    for (int64_t i = first, j = k->result.length / (int64_t)sizeof *ids - 1; i < j; i++, j--) {
        const int64_t id = ids[i];
        ids[i] = ids[j];
        ids[j] = id;
    }
}

void tg_text_look_up(tokenizer *k, text word)
{
    const int32_t model = word_at(&k->t, MODEL), kind = item_of(&k->t, model, 0);
    (kind == WORD_PIECE ? word_piece : kind == BYTE_PAIRS ? byte_pairs : unigram)(k, word, model);
}

/* A tokenizer as one tensor of int32, which python/tgexport/text/ makes. Users keep these in .tg
 * models, so the form only grows. It may be damaged: what lies outside reads as 0.
 *
 * It begins with a header of the fields below. A field or an item that is no number is where one
 * of these begins:
 *
 *     list    a count, and the items
 *     string  a count, and the bytes, padded to whole words
 *     pages   for each 256 characters, where their 256 values begin
 *     map     a count of slots; each is first + 1, second and the value, or 0 if it is empty
 *     trie    a map from a node and a byte to a value or -1; the root is 0, a node its slot + 1
 *     stage   a list of its kind and its settings */
#ifndef TG_RUNTIME_EXTRAS_TEXT_TABLES_H
#define TG_RUNTIME_EXTRAS_TEXT_TABLES_H

#include <stdbool.h>
#include <stdint.h>

enum {
    TABLES_VERSION, /* 0 */
    IDENTITY,       /* for Python */
    SPACES,         /* pages: 1 for white space */
    RAW_TOKENS,     /* tries of the added tokens: the id times 4, and how it strips */
    NORMALISED_TOKENS,
    NORMALISERS, /* lists of stages */
    SPLITTERS,
    MODEL,      /* a stage */
    IDS_BEFORE, /* lists */
    IDS_AFTER,
    MOST_IDS, /* between those, or 0 for any number */
    CUTS_FRONT,
    FIRST_TEXTS, /* lists of strings by id, for the first token and for the others; 0 skips one */
    LATER_TEXTS,
};
enum { STRIPS_BEFORE = 1, STRIPS_AFTER = 2, STRIPPING_BITS = 2 };

enum {
    MAP_CHARACTERS, /* pages: KEPT, DROPPED, SPACED or a string */
    ORDER_MARKS,    /* pages: the rank of a combining mark */
    STRIP,          /* how */
    JOIN_SPACES,    /* the string for two or more */
    MAP_GRAPHEMES,  /* a list of sentencepiece's double array, its string, pages of classes */
};
enum { KEPT, DROPPED, SPACED };

enum {
    SPLIT_RUNS,  /* pages: UNSEEN, ALONE, or a number that the characters of a run share */
    MARK_SPACES, /* the string for a space, whether one comes first, whether each begins a piece */
    SPLIT_AS_GPT_2, /* pages: the classes below; whether a space comes first */
};
enum { UNSEEN, ALONE };
enum { OTHER, LETTER, NUMBER, SPACE };

enum {
    WORD_PIECE, /* a trie of ids, the unknown id, the most characters, later pieces' node or -1 */
    BYTE_PAIRS, /* lists of ids by byte (or -1) and by rank, around a map from two ids to a rank */
    UNIGRAM, /* a trie of ids, the unknown id, a list of scores and one more for that, as doubles */
};

typedef struct {
    const int32_t *words;
    int64_t count;
} tables;

typedef struct {
    const uint8_t *at, *end;
} text;

static inline int32_t word_at(const tables *t, int64_t index)
{
    return (uint64_t)index < (uint64_t)t->count ? t->words[index] : 0;
}

/* Of a list or a map. */
static inline int64_t count_of(const tables *t, int64_t list)
{
    const int64_t count = list ? word_at(t, list) : 0;
    return count > 0 && count <= t->count ? count : 0;
}

static inline int32_t item_of(const tables *t, int64_t list, int64_t index)
{
    return word_at(t, list + 1 + index);
}

static inline text string_at(const tables *t, int64_t string)
{
    const int64_t length = word_at(t, string);
    const bool fits = length > 0 && length <= (t->count - string - 1) * (int64_t)sizeof *t->words;
    const uint8_t *bytes = fits ? (const uint8_t *)(t->words + string + 1) : (const uint8_t *)"";
    return (text){bytes, bytes + (fits ? length : 0)};
}

static inline int32_t paged(const tables *t, int64_t pages, uint32_t character)
{
    return word_at(t, word_at(t, pages + (character >> 8)) + (int64_t)(character & 0xff));
}

/* The slot + 1, or 0 if there is none. */
static inline int64_t find(const tables *t, int64_t map, uint32_t first, uint32_t second,
                           int32_t *out_value)
{
    const int64_t slots = count_of(t, map);
    int64_t slot =
        (int64_t)((uint64_t)(first * 0x9e3779b1U + second * 0x85ebca6bU) * (uint64_t)slots >> 32);
    for (int64_t tried = 0; tried < slots && item_of(t, map, 3 * slot); tried++) {
        if ((uint32_t)item_of(t, map, 3 * slot) == first + 1 &&
            (uint32_t)item_of(t, map, 3 * slot + 1) == second) {
            *out_value = item_of(t, map, 3 * slot + 2);
            return slot + 1;
        }
        slot = slot + 1 < slots ? slot + 1 : 0;
    }
    return 0;
}

/* Takes from `rest` the longest key below `node`, and gives its value. -1 if there is none. */
static inline int32_t take_longest(const tables *t, int64_t trie, int64_t node, text *rest)
{
    int32_t found = -1, value;
    for (const uint8_t *at = rest->at;
         at < rest->end && (node = find(t, trie, node, *at++, &value));)
        if (value >= 0)
            found = value, rest->at = at;
    return found;
}

/* Takes the first. Only damaged tables lead to text that is not UTF-8. */
static inline uint32_t take_character(text *rest)
{
    uint32_t character = *rest->at++;
    if (character < 0x80)
        return character;
    int more = character >= 0xf0 ? 3 : character >= 0xe0 ? 2 : 1;
    for (character &= 0x3f >> more; more-- && rest->at < rest->end;)
        character = character << 6 | (*rest->at++ & 0x3f);
    return character;
}

#endif

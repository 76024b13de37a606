/* The steps from text to ids, which are those of Hugging Face's tokenizers. */
#ifndef TG_RUNTIME_EXTRAS_TEXT_TOKENIZER_H
#define TG_RUNTIME_EXTRAS_TEXT_TOKENIZER_H

#include <string.h>

#include "runtime/extras/text/tables.h"

enum { MOST_STAGES = 8 };

typedef struct {
    uint8_t *data;
    int64_t length, room;
} buffer;

/* Once memory has run out, nothing more is added to any buffer. */
typedef struct {
    tables t;
    int64_t bytes_left; /* that the buffers may take; negative once it has */
    buffer result, normalised[2], marked[MOST_STAGES], work, heap;
} tokenizer;

/* False if memory has run out. */
bool tg_text_room(tokenizer *k, buffer *b, int64_t bytes);

static inline void append(tokenizer *k, buffer *b, const void *data, int64_t bytes)
{
    if (bytes && (b->length + bytes <= b->room || tg_text_room(k, b, b->length + bytes))) {
        // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): it has data if it has room
        memcpy(b->data + b->length, data, bytes);
        b->length += bytes;
    }
}

static inline void append_text(tokenizer *k, buffer *b, text more)
{
    append(k, b, more.at, more.end - more.at);
}

static inline text text_in(const buffer *b)
{
    return b->length ? (text){b->data, b->data + b->length} : (text){0};
}

static inline void add_id(tokenizer *k, int64_t id)
{
    append(k, &k->result, &id, sizeof id);
}

text tg_text_stripped(const tables *t, text given, int how);
/* It lasts until the next call. */
text tg_text_normalised(tokenizer *k, text given);
/* These add the ids: by the splitters from `stage` on, and of one of their pieces. */
void tg_text_split(tokenizer *k, text piece, int64_t stage);
void tg_text_look_up(tokenizer *k, text word);

#endif

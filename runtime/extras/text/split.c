/* The pre-tokenizers. Each cuts a piece into smaller ones, for the next. */
#include "runtime/extras/text/tokenizer.h"

static int32_t class_ahead(const tables *t, int64_t pages, text rest)
{
    return paged(t, pages, take_character(&rest));
}

/* Takes the characters of one class, and gives where the last began. */
static const uint8_t *take_all(const tables *t, int64_t pages, text *rest, int32_t class)
{
    const uint8_t *last = rest->at;
    for (text next = *rest; next.at < next.end && paged(t, pages, take_character(&next)) == class;
         *rest = next)
        last = rest->at;
    return last;
}

static void split_runs(tokenizer *k, text rest, int64_t pages, int64_t next_stage)
{
    for (const uint8_t *start = rest.at; start < rest.end; start = rest.at) {
        const int32_t class = paged(&k->t, pages, take_character(&rest));
        if (class != ALONE)
            take_all(&k->t, pages, &rest, class);
        if (class != UNSEEN)
            tg_text_split(k, (text){start, rest.at}, next_stage);
    }
}

static int64_t length_if_next(text rest, text start)
{
    const int64_t length = start.end - start.at;
    return rest.end - rest.at >= length && memcmp(rest.at, start.at, length) == 0 ? length : 0;
}

static void mark_spaces(tokenizer *k, text rest, int64_t stage, int64_t next_stage)
{
    const text mark = string_at(&k->t, item_of(&k->t, stage, 1));
    const bool splits = item_of(&k->t, stage, 3);
    buffer *piece = &k->marked[next_stage - 1];
    piece->length = 0;
    if (item_of(&k->t, stage, 2) && *rest.at != ' ' && !length_if_next(rest, mark))
        append_text(k, piece, mark);
    for (; rest.at < rest.end; rest.at++) {
        if (splits && (*rest.at == ' ' || (*rest.at == *mark.at && length_if_next(rest, mark)))) {
            tg_text_split(k, text_in(piece), next_stage);
            piece->length = 0;
        }
        append_text(k, piece, *rest.at == ' ' ? mark : (text){rest.at, rest.at + 1});
    }
    tg_text_split(k, text_in(piece), next_stage);
}

static int64_t length_of_contraction(text rest)
{
    static const char *const endings[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    int64_t length = 0;
    for (size_t i = 0; *rest.at == '\'' && !length && i < sizeof endings / sizeof *endings; i++) {
        const uint8_t *ending = (const uint8_t *)endings[i];
        length = length_if_next(rest, (text){ending, ending + strlen(endings[i])});
    }
    return length;
}

/* A contraction; letters, numbers or other signs, after one space at most; or white space, but for
 * its last character if more follows. */
static void take_as_gpt_2(const tables *t, int64_t pages, text *rest)
{
    const uint8_t *start = rest->at;
    if ((rest->at += length_of_contraction(*rest)) > start)
        return;
    const text after = {start + 1, rest->end};
    rest->at += *start == ' ' && after.at < after.end && class_ahead(t, pages, after) != SPACE;
    const int32_t class = class_ahead(t, pages, *rest);
    const uint8_t *last = take_all(t, pages, rest, class);
    if (class == SPACE && rest->at < rest->end && last > start)
        rest->at = last;
}

static void split_as_gpt_2(tokenizer *k, text rest, int64_t stage, int64_t next_stage)
{
    if (item_of(&k->t, stage, 2) && *rest.at != ' ') {
        buffer *spaced = &k->marked[next_stage - 1];
        spaced->length = 0;
        append(k, spaced, " ", 1);
        append_text(k, spaced, rest);
        rest = text_in(spaced);
    }
    for (const uint8_t *start = rest.at; start < rest.end; start = rest.at) {
        take_as_gpt_2(&k->t, item_of(&k->t, stage, 1), &rest);
        tg_text_split(k, (text){start, rest.at}, next_stage);
    }
}

void tg_text_split(tokenizer *k, text piece, int64_t stage)
{
    const int64_t stages = word_at(&k->t, SPLITTERS), own = item_of(&k->t, stages, stage);
    if (piece.at == piece.end || k->bytes_left < 0)
        return;
    if (stage == count_of(&k->t, stages) || stage == MOST_STAGES)
        tg_text_look_up(k, piece);
    else if (item_of(&k->t, own, 0) == SPLIT_RUNS)
        split_runs(k, piece, item_of(&k->t, own, 1), stage + 1);
    else if (item_of(&k->t, own, 0) == MARK_SPACES)
        mark_spaces(k, piece, own, stage + 1);
    else
        split_as_gpt_2(k, piece, own, stage + 1);
}

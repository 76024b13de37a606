/* The two kernels, and the added tokens, which are found before all else. */
#include "runtime/extras/text/tokenizer.h"

#include <stdlib.h>

#include "runtime/extras/extras.h"

bool tg_text_room(tokenizer *k, buffer *b, int64_t bytes)
{
    if (bytes <= b->room || k->bytes_left < 0)
        return k->bytes_left >= 0;
    const int64_t room = tg_larger(bytes, 2 * b->room + 256);
    k->bytes_left -= room - b->room;
    /* Positions within a word have 32 bits. */
    uint8_t *data = k->bytes_left >= 0 && room <= INT32_MAX ? realloc(b->data, room) : NULL;
    if (data)
        *b = (buffer){data, b->length, room};
    else
        k->bytes_left = -1;
    return data;
}

/* Takes one character or, where there is none, as much as could have begun one. */
static bool take_if_utf8(text *rest)
{
    const uint8_t lead = *rest->at++;
    if (lead < 0xc2 || lead > 0xf4)
        return lead < 0x80;
    uint8_t min = lead == 0xe0   ? 0xa0
                  : lead == 0xf0 ? 0x90
                                 : 0x80,
            max = lead == 0xed   ? 0x9f
                  : lead == 0xf4 ? 0x8f
                                 : 0xbf;
    for (int more = lead >= 0xf0   ? 3
                    : lead >= 0xe0 ? 2
                                   : 1;
         more--; rest->at++, min = 0x80, max = 0xbf)
        if (rest->at == rest->end || *rest->at < min || *rest->at > max)
            return false;
    return true;
}

static void find_tokens(tokenizer *k, text rest, int field, void (*between)(tokenizer *, text))
{
    const int64_t trie = word_at(&k->t, field);
    const uint8_t *done = rest.at;
    for (const uint8_t *start = rest.at; count_of(&k->t, trie) && start < rest.end;
         start = rest.at) {
        const int32_t token = take_longest(&k->t, trie, 0, &rest);
        if (token < 0) {
            rest.at++;
            continue;
        }
        if (done < start)
            between(k, tg_text_stripped(&k->t, (text){done, start},
                                        token & STRIPS_BEFORE ? STRIPS_AFTER : 0));
        add_id(k, token >> STRIPPING_BITS);
        done = tg_text_stripped(&k->t, rest, token & STRIPS_AFTER ? STRIPS_BEFORE : 0).at;
    }
    between(k, (text){done, rest.end});
}

static void split(tokenizer *k, text part)
{
    tg_text_split(k, part, 0);
}

static void normalise(tokenizer *k, text part)
{
    find_tokens(k, tg_text_normalised(k, part), NORMALISED_TOKENS, split);
}

static void add_ids(tokenizer *k, int field)
{
    const int64_t list = word_at(&k->t, field);
    for (int64_t i = 0; i < count_of(&k->t, list); i++)
        add_id(k, item_of(&k->t, list, i));
}

static void cut(tokenizer *k, int64_t start)
{
    const int64_t most = word_at(&k->t, MOST_IDS) * (int64_t)sizeof(int64_t);
    if (most <= 0 || k->result.length - start <= most)
        return;
    if (word_at(&k->t, CUTS_FRONT))
        memmove(k->result.data + start, k->result.data + k->result.length - most, most);
    k->result.length = start + most;
}

static tg_status encode(tokenizer *k, tg_custom_call *call, const DLTensor *given)
{
    const uint8_t *bytes = given->shape[0] ? given->data : (const uint8_t *)"";
    const text all = {bytes, bytes + given->shape[0]};
    for (text rest = all; rest.at < rest.end;) {
        const uint8_t *start = rest.at;
        if (!take_if_utf8(&rest))
            return call->fail(call, TG_GUARD_FAILED,
                              "the text is not UTF-8: it has the byte 0x%02x at offset %ld", *start,
                              start - bytes);
    }
    add_ids(k, IDS_BEFORE);
    const int64_t start = k->result.length;
    find_tokens(k, all, RAW_TOKENS, normalise);
    cut(k, start);
    add_ids(k, IDS_AFTER);
    return TG_OK;
}

/* An id past the vocabulary is skipped, since models often have more scores than tokens. */
static tg_status decode(tokenizer *k, tg_custom_call *call, const DLTensor *given)
{
    const int64_t *ids = given->data;
    for (int64_t i = 0, texts = word_at(&k->t, FIRST_TEXTS); i < given->shape[0]; i++) {
        if (ids[i] < 0 || ids[i] > UINT32_MAX)
            return call->fail(call, TG_GUARD_FAILED, "the id at position %ld is %ld", i, ids[i]);
        const int32_t string = ids[i] < count_of(&k->t, texts) ? item_of(&k->t, texts, ids[i]) : 0;
        if (string)
            append_text(k, &k->work, string_at(&k->t, string)), texts = word_at(&k->t, LATER_TEXTS);
    }
    for (text rest = text_in(&k->work); rest.at < rest.end;) {
        const uint8_t *start = rest.at;
        if (take_if_utf8(&rest))
            append_text(k, &k->result, (text){start, rest.at});
        else
            append(k, &k->result, "\xef\xbf\xbd", 3);
    }
    return TG_OK;
}

static tg_status give_result(const tokenizer *k, tg_custom_call *call)
{
    if (k->bytes_left < 0)
        return call->fail(call, TG_OUT_OF_MEMORY, "there is no memory for so long a text");
    void *result = tg_listed_result(call, k->result.length / (call->expected->dtype.bits / 8));
    if (result && k->result.length)
        memcpy(result, k->result.data, k->result.length);
    return TG_OK;
}

static tg_status run(tg_custom_call *call,
                     tg_status (*work)(tokenizer *, tg_custom_call *, const DLTensor *))
{
    const DLTensor *words = &call->arguments[1].tensor;
    tokenizer k = {{words->data, words->shape[0]}, call->options->max_bytes};
    tg_status status =
        word_at(&k.t, TABLES_VERSION)
            ? call->fail(call, TG_UNSUPPORTED, "the tokenizer's tables are from a newer tgexport")
            : work(&k, call, &call->arguments[0].tensor);
    status = status ? status : give_result(&k, call);
    const buffer *others[] = {&k.result, &k.normalised[0], &k.normalised[1], &k.work, &k.heap};
    for (size_t i = 0; i < sizeof others / sizeof(buffer *); i++)
        free(others[i]->data);
    for (int i = 0; i < MOST_STAGES; i++)
        free(k.marked[i].data);
    return status;
}

tg_status tg_encode_text(tg_custom_call *call)
{
    return run(call, encode);
}

tg_status tg_decode_text(tg_custom_call *call)
{
    return run(call, decode);
}

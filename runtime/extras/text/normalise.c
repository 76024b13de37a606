#include "runtime/extras/text/tokenizer.h"

static const uint8_t space[] = " ";

static void map_characters(tokenizer *k, buffer *out, text rest, int64_t pages)
{
    text kept = {rest.at, rest.at};
    for (; rest.at < rest.end; kept.end = rest.at) {
        const int32_t change = paged(&k->t, pages, take_character(&rest));
        if (change == KEPT)
            continue;
        append_text(k, out, kept);
        if (change == SPACED) {
            append(k, out, space, 1);
            append_text(k, out, (text){kept.end, rest.at});
            append(k, out, space, 1);
        } else if (change != DROPPED) {
            append_text(k, out, string_at(&k->t, change));
        }
        kept.at = rest.at;
    }
    append_text(k, out, kept);
}

/* Takes characters for as long as they are marks, or as long as they are not. */
static text take_run(const tables *t, int64_t pages, text *rest, bool are_marks)
{
    const uint8_t *start = rest->at;
    for (text next = *rest;
         next.at < next.end && (paged(t, pages, take_character(&next)) != 0) == are_marks;)
        *rest = next;
    return (text){start, rest->at};
}

/* There are some dozens of ranks, and it takes a pass for each that is there. */
static void append_in_order(tokenizer *k, buffer *out, text marks, int64_t pages)
{
    for (int rank = 0, next; rank <= UINT8_MAX; rank = next) {
        next = UINT8_MAX + 1;
        for (text rest = marks; rest.at < rest.end;) {
            const uint8_t *start = rest.at;
            const int own = (uint8_t)paged(&k->t, pages, take_character(&rest));
            if (own == rank)
                append_text(k, out, (text){start, rest.at});
            next = own > rank && own < next ? own : next;
        }
    }
}

static void order_marks(tokenizer *k, buffer *out, text rest, int64_t pages)
{
    while (rest.at < rest.end) {
        append_text(k, out, take_run(&k->t, pages, &rest, false));
        append_in_order(k, out, take_run(&k->t, pages, &rest, true), pages);
    }
}

text tg_text_stripped(const tables *t, text given, int how)
{
    const int64_t spaces = word_at(t, SPACES);
    if (how & STRIPS_BEFORE)
        take_run(t, spaces, &given, true);
    for (const uint8_t *last = given.end; how & STRIPS_AFTER && last > given.at; given.end = last) {
        while (--last > given.at && (*last & 0xc0) == 0x80)
            continue;
        if (!paged(t, spaces, take_character(&(text){last, given.end})))
            break;
    }
    return given;
}

static void join_spaces(tokenizer *k, buffer *out, text rest, text joint)
{
    for (const uint8_t *start = rest.at; rest.at < rest.end; start = rest.at) {
        while (++rest.at < rest.end && *start == ' ' && *rest.at == ' ')
            continue;
        append_text(k, out, rest.at - start > 1 ? joint : (text){start, rest.at});
    }
}

/* ---- Graphemes, by the rules of Unicode's annex 29 ---- */

enum {
    ANY,
    CR,
    LF,
    CONTROL,
    EXTEND,
    ZWJ,
    REGIONAL,
    PREPEND,
    SPACING,
    L,
    V,
    T,
    LV,
    LVT,
    BREAK_BITS = 15
};
enum { PICTOGRAPH = 16, CONSONANT = 32, LINKER = 64, WITHIN_CONJUNCT = 128 };

typedef struct {
    int last;         /* class */
    bool is_odd;      /* the number of regional indicators that it ends with */
    bool is_picture;  /* a pictograph, its extensions and at most one joiner */
    bool is_conjunct; /* a consonant and what may follow that, */
    bool is_linked;   /* with a linker */
} cluster;

static bool joins(const cluster *c, int properties)
{
    const int last = c->last, next = properties & BREAK_BITS;
    if ((last >= CR && last <= CONTROL) || (next >= CR && next <= CONTROL))
        return last == CR && next == LF;
    return next == EXTEND || next == ZWJ || next == SPACING || last == PREPEND ||
           (last == L && next >= L && next != T) ||
           ((last == LV || last == V) && (next == V || next == T)) ||
           ((last == LVT || last == T) && next == T) || (c->is_linked && properties & CONSONANT) ||
           (c->is_picture && last == ZWJ && properties & PICTOGRAPH) ||
           (c->is_odd && next == REGIONAL);
}

static cluster extended(const cluster *c, int properties)
{
    const int next = properties & BREAK_BITS;
    const bool goes_on = c->is_conjunct && properties & (LINKER | WITHIN_CONJUNCT);
    return (cluster){next, next == REGIONAL && !c->is_odd,
                     properties & PICTOGRAPH ||
                         (c->is_picture && c->last != ZWJ && (next == EXTEND || next == ZWJ)),
                     properties & CONSONANT || goes_on,
                     goes_on && (c->is_linked || properties & LINKER)};
}

static text take_grapheme(const tables *t, int64_t classes, text *rest)
{
    const uint8_t *start = rest->at;
    cluster c = {PREPEND};
    for (text next = *rest; next.at < next.end; *rest = next) {
        const int properties = paged(t, classes, take_character(&next));
        if (rest->at > start && !joins(&c, properties))
            break;
        c = extended(&c, properties);
    }
    return (text){start, rest->at};
}

static uint32_t offset_in(uint32_t unit)
{
    return unit >> 10 << ((unit & 1 << 9) >> 6);
}

/* The shortest key that `part` begins with takes the place of all of it. False if there is none. */
static bool append_mapped(tokenizer *k, buffer *out, text part, int64_t units, text strings)
{
    uint32_t node = offset_in(item_of(&k->t, units, 0));
    for (const uint8_t *at = part.at; at < part.end && *at; at++) {
        const uint32_t unit = item_of(&k->t, units, node ^= *at);
        if ((unit & 0x800000ff) != *at)
            return false;
        node ^= offset_in(unit);
        if (unit & 1 << 8) {
            const int64_t start = item_of(&k->t, units, node) & INT32_MAX,
                          left = strings.end - strings.at - start;
            if (left > 0)
                append(k, out, strings.at + start,
                       (int64_t)strnlen((const char *)strings.at + start, left));
            return true;
        }
    }
    return false;
}

static void map_graphemes(tokenizer *k, buffer *out, text rest, int64_t stage)
{
    enum { LONGEST_WHOLE = 5 }; /* in bytes; a longer one goes by its characters */
    const int64_t units = item_of(&k->t, stage, 1), classes = item_of(&k->t, stage, 3);
    const text strings = string_at(&k->t, item_of(&k->t, stage, 2));
    while (rest.at < rest.end) {
        text grapheme = take_grapheme(&k->t, classes, &rest);
        if (grapheme.end - grapheme.at <= LONGEST_WHOLE &&
            append_mapped(k, out, grapheme, units, strings))
            continue;
        for (const uint8_t *start = grapheme.at; start < grapheme.end; start = grapheme.at) {
            take_character(&grapheme);
            if (!append_mapped(k, out, (text){start, grapheme.at}, units, strings))
                append_text(k, out, (text){start, grapheme.at});
        }
    }
}

text tg_text_normalised(tokenizer *k, text given)
{
    const int64_t stages = word_at(&k->t, NORMALISERS);
    for (int64_t i = 0; i < count_of(&k->t, stages) && i < MOST_STAGES; i++) {
        const int32_t stage = item_of(&k->t, stages, i), kind = item_of(&k->t, stage, 0),
                      setting = item_of(&k->t, stage, 1);
        buffer *out = &k->normalised[i % 2];
        out->length = 0;
        if (kind == MAP_CHARACTERS)
            map_characters(k, out, given, setting);
        else if (kind == ORDER_MARKS)
            order_marks(k, out, given, setting);
        else if (kind == STRIP)
            append_text(k, out, tg_text_stripped(&k->t, given, setting));
        else if (kind == JOIN_SPACES)
            join_spaces(k, out, given, string_at(&k->t, setting));
        else
            map_graphemes(k, out, given, stage);
        given = text_in(out);
    }
    return given;
}

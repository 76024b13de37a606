#include "export/import/text/scanner.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DEPTH = 32 };

void tg_scan_error(tg_scanner *s, tg_status status, const char *format, ...)
{
    tg_text message = {.arena = s->b->arena};
    va_list arguments;
    va_start(arguments, format);
    tg_text_vprintf(&message, format, arguments);
    va_end(arguments);
    tg_reject(s->b, status, "%s", tg_position_text(s->b->arena, &s->now, message.data));
}

static void pass_newline(tg_scanner *s)
{
    s->now.line++;
    s->now.line_start = ++s->now.at;
}

char tg_scan_peek(tg_scanner *s)
{
    for (;;) {
        s->now.at += strspn(s->now.at, " \t");
        if (*s->now.at == '#')
            s->now.at += strcspn(s->now.at, "\n");
        if (*s->now.at != '\n' || !s->depth)
            return *s->now.at;
        pass_newline(s);
    }
}

bool tg_scan_take(tg_scanner *s, char c)
{
    bool is_next = tg_scan_peek(s) == c;
    s->now.at += is_next;
    return is_next;
}

void tg_scan_expect(tg_scanner *s, char c)
{
    if (!tg_scan_take(s, c))
        tg_scan_error(s, TG_MALFORMED, "expected '%c'", c);
}

static bool is_word_at(const char *at, const char *word)
{
    return tg_starts_with(at, word) && !tg_is_name_character(at[strlen(word)]);
}

bool tg_scan_keyword(tg_scanner *s, const char *word)
{
    bool is_next = tg_scan_peek(s) && is_word_at(s->now.at, word);
    s->now.at += is_next ? strlen(word) : 0;
    return is_next;
}

bool tg_scan_next_line(tg_scanner *s)
{
    while (tg_scan_peek(s) == '\n')
        pass_newline(s);
    return *s->now.at;
}

const char *tg_scan_name(tg_scanner *s, bool may_have_dots)
{
    if (!tg_is_name_character(tg_scan_peek(s)) || isdigit((unsigned char)*s->now.at))
        return NULL;
    const char *start = s->now.at;
    while (tg_is_name_character(*s->now.at) || (may_have_dots && *s->now.at == '.'))
        s->now.at++;
    return tg_string(s->b->arena, start, s->now.at - start);
}

int64_t tg_scan_integer(tg_scanner *s)
{
    char first = tg_scan_peek(s), *end;
    errno = 0;
    int64_t value = strtoll(s->now.at, &end, 10);
    if (errno || !isdigit((unsigned char)s->now.at[first == '-']))
        tg_scan_error(s, TG_MALFORMED, "expected an integer");
    s->now.at = end;
    return value;
}

static char escaped(tg_scanner *s)
{
    const char *at = s->now.at;
    if (at[1] == 'x' && isxdigit((unsigned char)at[2]) && isxdigit((unsigned char)at[3]) &&
        !tg_starts_with(at + 2, "00")) {
        s->now.at += 4;
        return (char)strtol((char[]){at[2], at[3], 0}, NULL, 16);
    }
    if (!at[1] || !strchr("\\\"'nt", at[1]))
        tg_scan_error(s, TG_MALFORMED,
                      "after a backslash comes \\, a quote, n, t, or x and two hexadecimal digits");
    s->now.at += 2;
    return at[1] == 'n' ? '\n' : at[1] == 't' ? '\t' : at[1];
}

const char *tg_scan_string(tg_scanner *s)
{
    char quote = tg_scan_peek(s);
    if (quote != '"' && quote != '\'')
        tg_scan_error(s, TG_MALFORMED, "expected a string in straight quotes");
    tg_text text = {.arena = s->b->arena};
    for (s->now.at++; *s->now.at != quote;) {
        if (!*s->now.at || *s->now.at == '\n')
            tg_scan_error(s, TG_MALFORMED, "the string does not end on its line");
        tg_text_append(&text, (char[]){*s->now.at == '\\' ? escaped(s) : *s->now.at++}, 1);
    }
    s->now.at++;
    return tg_text_string(&text);
}

static tg_phrase scan_formula(tg_scanner *s)
{
    const char *start = s->now.at, *end = start;
    tg_phrase formula = {TG_FORMULA,
                         .position = tg_duplicate(s->b->arena, &s->now, 1, sizeof s->now)};
    for (int depth = 0; *s->now.at && !strchr(depth ? "\n#" : "\n#,)]@", *s->now.at); s->now.at++) {
        if (!depth && s->now.at > end && is_word_at(s->now.at, "as"))
            break;
        depth += (strchr("([", *s->now.at) != NULL) - (strchr(")]", *s->now.at) != NULL);
        end = strchr(" \t", *s->now.at) ? end : s->now.at + 1;
    }
    if (end == start)
        tg_scan_error(s, TG_MALFORMED, "expected a value");
    formula.text = tg_string(s->b->arena, start, end - start);
    return formula;
}

tg_phrase tg_scan_phrase(tg_scanner *s)
{
    char first = tg_scan_peek(s);
    if (first == '"' || first == '\'')
        return (tg_phrase){TG_QUOTED, tg_scan_string(s)};
    return first == '[' ? tg_scan_list(s, '[', ']') : scan_formula(s);
}

static const char *scan_keyword_of_argument(tg_scanner *s)
{
    tg_position start = s->now;
    const char *name = tg_scan_name(s, false);
    if (name && tg_scan_take(s, '=') && *s->now.at != '=')
        return name;
    s->now = start;
    return NULL;
}

tg_phrase tg_scan_list(tg_scanner *s, char open, char close)
{
    tg_phrase list = {TG_LISTED, "[...]",
                      .position = tg_duplicate(s->b->arena, &s->now, 1, sizeof s->now)};
    tg_scan_expect(s, open);
    if (++s->depth > MOST_DEPTH)
        tg_scan_error(s, TG_MALFORMED, "lists are nested too deeply");
    while (!tg_scan_take(s, close)) {
        const char *keyword = open == '(' ? scan_keyword_of_argument(s) : NULL;
        if (!keyword && list.items.count && list.items.items[list.items.count - 1].keyword)
            tg_scan_error(s, TG_MALFORMED, "an argument without a name follows one with a name");
        TG_PUSH(s->b->arena, list.items, tg_scan_phrase(s));
        list.items.items[list.items.count - 1].keyword = keyword;
        tg_position after = s->now;
        if (tg_scan_peek(s) != close && !tg_scan_take(s, ',')) {
            s->now = after;
            tg_scan_error(s, TG_MALFORMED, "expected ',' or '%c'", close);
        }
    }
    s->depth--;
    return list;
}

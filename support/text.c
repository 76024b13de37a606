#include "support/text.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns where `length` more bytes go. The byte after them is already zero. */
static char *extend(tg_text *text, size_t length)
{
    if (text->length + length >= text->capacity) {
        text->capacity = 2 * text->length + length + 1;
        char *grown = tg_alloc(text->arena, text->capacity, 1);
        text->data = text->length ? memcpy(grown, text->data, text->length) : grown;
    }
    text->length += length;
    return text->data + text->length - length;
}

size_t tg_pieces_size(tg_pieces pieces)
{
    size_t size = 0;
    TG_EACH(piece, pieces)
        size += piece->size;
    return size;
}

bool tg_is_all_zeros(tg_bytes bytes)
{
    const char *data = bytes.data;
    return !bytes.size || (data && !*data && memcmp(data, data + 1, bytes.size - 1) == 0);
}

tg_bytes tg_bytes_of(const char *text)
{
    return (tg_bytes){text, strlen(text)};
}

void tg_text_append(tg_text *text, const char *bytes, size_t length)
{
    memcpy(extend(text, length), bytes, length);
}

void tg_text_vprintf(tg_text *text, const char *format, va_list arguments)
{
    va_list measuring;
    va_copy(measuring, arguments);
    int length = vsnprintf(NULL, 0, format, measuring);
    va_end(measuring);
    if (length < 0)
        tg_out_of_memory();
    vsnprintf(extend(text, length), (size_t)length + 1, format, arguments);
}

void tg_text_printf(tg_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tg_text_vprintf(text, format, arguments);
    va_end(arguments);
}

const char *tg_text_string(const tg_text *text)
{
    return text->data ? text->data : "";
}

const char *tg_quote_c(tg_arena *arena, const char *raw)
{
    tg_text quoted = {.arena = arena};
    tg_text_printf(&quoted, "\"");
    for (const unsigned char *c = (const unsigned char *)raw; *c; c++) {
        if (*c == '"' || *c == '\\' || *c == '?') /* '?' could begin a trigraph */
            tg_text_printf(&quoted, "\\%c", *c);
        else if (*c < ' ' || *c > '~')
            tg_text_printf(&quoted, "\\%03o", *c);
        else
            tg_text_append(&quoted, (const char *)c, 1);
    }
    tg_text_printf(&quoted, "\"");
    return quoted.data;
}

const char *tg_quote_comment(tg_arena *arena, const char *raw)
{
    char *safe = tg_string(arena, raw, strlen(raw));
    for (char *c = safe; *c; c++) {
        bool is_mark = (c[0] == '*' && c[1] == '/') || (c[0] == '/' && c[1] == '*');
        if (is_mark || *c == '\\' || *c == '?' || *c < ' ' || *c > '~')
            *c = '_';
    }
    return safe;
}

bool tg_is_control(char c)
{
    return iscntrl((unsigned char)c) && c != '\t';
}

const char *tg_printable(tg_arena *arena, const char *raw)
{
    char *safe = tg_string(arena, raw, strlen(raw));
    for (char *c = safe; *c; c++)
        if (tg_is_control(*c) && *c != '\n')
            *c = '?';
    return safe;
}

char *tg_identifier(tg_arena *arena, const char *raw)
{
    char *name = tg_format(arena, "%s%s", isdigit((unsigned char)*raw) || !*raw ? "_" : "", raw);
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c))
            *c = '_';
    return name;
}

const char *tg_format_real(tg_arena *arena, double value, bool single_precision)
{
    char digits[32];
    for (int precision = FLT_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (single_precision ? strtof(digits, NULL) == (float)value : strtod(digits, NULL) == value)
            break;
    }
    return tg_format(arena, "%s%s", digits, strpbrk(digits, ".e") || !isfinite(value) ? "" : ".0");
}

bool tg_is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c & 0x80;
}

bool tg_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool tg_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

const char *tg_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* A growing string, and the escapes that keep a model's own text from becoming code. */
#ifndef TG_SUPPORT_TEXT_H
#define TG_SUPPORT_TEXT_H

#include <stdarg.h>
#include <stdbool.h>

#include "support/arena.h"

/* Starts as {.arena = arena}. */
typedef struct {
    tg_arena *arena;
    char *data;
    size_t length, capacity;
} tg_text;

typedef struct {
    const void *data;
    size_t size;
} tg_bytes;

/* To be laid end to end. */
typedef TG_LIST(tg_bytes) tg_pieces;
size_t tg_pieces_size(tg_pieces pieces);

/* Without the zero. */
tg_bytes tg_bytes_of(const char *text);
bool tg_is_all_zeros(tg_bytes bytes);

void tg_text_append(tg_text *text, const char *bytes, size_t length);
void tg_text_printf(tg_text *text, const char *format, ...) TG_PRINTF(2);
void tg_text_vprintf(tg_text *text, const char *format, va_list arguments);
/* Never NULL. */
const char *tg_text_string(const tg_text *text);

/* `raw` as a C string literal, quotes included. */
const char *tg_quote_c(tg_arena *arena, const char *raw);
/* `raw` made safe between the marks of a one-line C comment. */
const char *tg_quote_comment(tg_arena *arena, const char *raw);
/* `raw` with '?' for each control character, so that it cannot steer a terminal. */
const char *tg_printable(tg_arena *arena, const char *raw);
/* `raw` with '_' for whatever a C identifier cannot hold. */
char *tg_identifier(tg_arena *arena, const char *raw);
/* The shortest decimal form that reads back as `value`, with a point or an exponent. */
const char *tg_format_real(tg_arena *arena, double value, bool single_precision);

/* A tab is none. */
bool tg_is_control(char c);
/* Of a name in a formula or a .tg file, which may be in any script. */
bool tg_is_name_character(char c);
bool tg_starts_with(const char *text, const char *prefix);
bool tg_ends_with(const char *text, const char *suffix);
/* What follows the last '/'. */
const char *tg_base_name(const char *path);

#endif

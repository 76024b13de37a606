/* The pieces that statements are made of. Whatever is wrong ends the build, with a caret. */
#ifndef TG_EXPORT_IMPORT_TEXT_SCANNER_H
#define TG_EXPORT_IMPORT_TEXT_SCANNER_H

#include "export/graph/builder.h"
#include "export/trace/trace.h"

typedef struct {
    tg_builder *b;
    tg_position now;
    int depth; /* of brackets, inside which a line may go on */
} tg_scanner;

_Noreturn void tg_scan_error(tg_scanner *s, tg_status status, const char *format, ...) TG_PRINTF(3);
/* The next character that is no space and in no comment. Does not take it. */
char tg_scan_peek(tg_scanner *s);
bool tg_scan_take(tg_scanner *s, char c);
void tg_scan_expect(tg_scanner *s, char c);
bool tg_scan_keyword(tg_scanner *s, const char *word);
/* Moves to the start of the next statement. False at the end of the text. */
bool tg_scan_next_line(tg_scanner *s);

/* NULL if none is next. */
const char *tg_scan_name(tg_scanner *s, bool may_have_dots);
int64_t tg_scan_integer(tg_scanner *s);
const char *tg_scan_string(tg_scanner *s);
/* A string, a list, or a formula, which is only read here and not yet understood. */
tg_phrase tg_scan_phrase(tg_scanner *s);
/* What stands between `open`, which is next, and `close`. */
tg_phrase tg_scan_list(tg_scanner *s, char open, char close);

#endif

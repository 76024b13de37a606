#include "export/trace/trace.h"

#include <string.h>

const char *tg_position_text(tg_arena *arena, const tg_position *position, const char *message)
{
    char *line = tg_string(arena, position->line_start, strcspn(position->line_start, "\r\n"));
    int column = 0;
    for (const char *c = position->line_start; c < position->at && *c && *c != '\n'; c++)
        column += (*c & 0xc0) != 0x80; /* characters, not bytes */
    for (char *tab = line; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    return tg_format(arena, "%s:%d:%d: %s\n    %s\n    %*s^", position->file, position->line,
                     column + 1, message, line, column, "");
}

bool tg_is_reserved_word(const char *word)
{
    static const char *const words[] = {"None", "true", "false", "and", "or",
                                        "not",  "if",   "else",  "inf", "infinity",
                                        "nan",  "oo",   "math",  "as",  "_"};
    tg_dtype dtype;
    for (size_t i = 0; i < TG_COUNT(words); i++)
        if (strcasecmp(word, words[i]) == 0)
            return true;
    return tg_dtype_named(word, &dtype);
}

#include "aot/commands/flags.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

typedef enum { SWITCH, TEXT, CHOICE, TEXTS, COUNT, SIZE, SEED, REAL } flag_type;

typedef struct { // NOLINT(clang-analyzer-optin.performance.Padding): as the columns go
    const char *name;
    flag_type type;
    const char *value;
    unsigned takers;
    const char *help;
    size_t offset, given_offset;
} flag;

#define ROW(member, ...) \
    {__VA_ARGS__, offsetof(tg_flags, member), offsetof(tg_flags, given.member)},
static const flag table[] = {TG_FLAGS(ROW)};

/* ---- Reading ---- */

/* "a|b|c" is "a, b or c". */
static const char *in_words(tg_arena *arena, const char *choices)
{
    tg_text text = {.arena = arena};
    for (const char *c = choices; *c; c++)
        if (*c == '|')
            tg_text_printf(&text, "%s", strchr(c + 1, '|') ? ", " : " or ");
        else
            tg_text_append(&text, c, 1);
    return text.data;
}

static bool is_among(tg_arena *arena, const char *word, const char *choices)
{
    return !strchr(word, '|') &&
           strstr(tg_format(arena, "|%s|", choices), tg_format(arena, "|%s|", word));
}

static bool read_whole(const flag *f, const char *text, uint64_t most, uint64_t *out,
                       tg_error *error)
{
    char *end;
    errno = 0;
    *out = strtoull(text, &end, 10);
    return (isdigit((unsigned char)*text) && !*end && !errno && *out <= most) ||
           tg_fail(error, TG_BAD_ARGUMENT, "--%s takes a number of at least 0, not %s", f->name,
                   text);
}

static bool read_real(const flag *f, const char *text, double *out, tg_error *error)
{
    char *end;
    *out = strtod(text, &end);
    return (end > text && !*end && *out >= 0) ||
           tg_fail(error, TG_BAD_ARGUMENT, "--%s takes a number such as 0.5, not %s", f->name,
                   text);
}

static bool read_value(tg_arena *arena, const flag *f, const char *text, void *member,
                       tg_error *error)
{
    uint64_t whole;
    switch (f->type) {
    case SWITCH:
        *(bool *)member = true;
        break;
    case TEXT:
    case CHOICE:
        *(const char **)member = text;
        return f->type == TEXT || is_among(arena, text, f->value) ||
               tg_fail(error, TG_BAD_ARGUMENT, "--%s is %s, not %s", f->name,
                       in_words(arena, f->value), text);
    case TEXTS:
        TG_PUSH(arena, *(tg_paths *)member, text);
        break;
    case COUNT:
        if (!read_whole(f, text, INT32_MAX, &whole, error))
            return false;
        *(int32_t *)member = (int32_t)whole;
        break;
    case SIZE:
    case SEED:
        return read_whole(f, text, f->type == SIZE ? INT64_MAX : UINT64_MAX, member, error);
    case REAL:
        return read_real(f, text, member, error);
    }
    return true;
}

static bool read_flag(tg_arena *arena, const flag *f, const char *text, tg_flags *flags,
                      tg_error *error)
{
    *((bool *)flags + f->given_offset) = true;
    if (!(f->takers & TG_FOR_TRACING))
        TG_PUSH(arena, flags->passed_on,
                tg_format(arena, f->value ? "--%s=%s" : "--%s", f->name, text));
    return read_value(arena, f, text, (char *)flags + f->offset, error);
}

/* What getopt returns. A row of the table is FIRST_ROW plus its index. */
enum { OPERAND = 1, HELP = 'h', OUTPUT = 'o', VERSION = 256, FIRST_ROW };

static bool reject(tg_arena *arena, int code, const char *argument, tg_error *error)
{
    if (code == ':')
        return tg_fail(error, TG_BAD_ARGUMENT, "%s needs a value", argument);
    return tg_fail(error, TG_BAD_ARGUMENT, "unknown option %s; see tgexport --help",
                   optopt && optopt < VERSION ? tg_format(arena, "-%c", optopt) : argument);
}

bool tg_flags_read(tg_arena *arena, int argc, char **argv, tg_flags *out, tg_error *error)
{
    struct option options[TG_COUNT(table) + 3] = {{"help", optional_argument, NULL, HELP},
                                                  {"version", no_argument, NULL, VERSION}};
    int output_row = 0;
    for (int i = 0; i < (int)TG_COUNT(table); i++) {
        options[2 + i] = (struct option){
            table[i].name, table[i].value ? required_argument : no_argument, NULL, FIRST_ROW + i};
        output_row = table[i].offset == offsetof(tg_flags, output) ? i : output_row;
    }
    optind = opterr = 0;
    for (int code; (code = getopt_long(argc, argv, "-:o:h", options, NULL)) != -1;) {
        if (code == '?' || code == ':')
            return reject(arena, code, argv[optind - 1], error);
        if (code == OPERAND)
            TG_PUSH(arena, out->operands, optarg);
        else if (code == HELP)
            out->help = optarg ? optarg : "";
        else if (code == VERSION)
            out->shows_version = true;
        else if (!read_flag(arena, &table[code == OUTPUT ? output_row : code - FIRST_ROW], optarg,
                            out, error))
            return false;
    }
    while (optind < argc)
        TG_PUSH(arena, out->operands, argv[optind++]);
    return true;
}

const char *tg_flag_not_for(const tg_flags *flags, unsigned commands)
{
    for (const flag *f = table; f < table + TG_COUNT(table); f++)
        if (*((const bool *)flags + f->given_offset) && !(f->takers & commands))
            return f->name;
    return NULL;
}

/* ---- Describing ---- */

enum { HELP_COLUMN = 24, HELP_WIDTH = 100 };

static const char *synopsis_of(tg_arena *arena, const flag *f)
{
    return tg_format(arena, "%s--%s%s%s", f->offset == offsetof(tg_flags, output) ? "-o, " : "",
                     f->name, f->value ? " " : "", f->value ? f->value : "");
}

static void write_help(tg_text *out, const flag *f)
{
    const char *synopsis = synopsis_of(out->arena, f);
    tg_text_printf(out, "  %s", synopsis);
    int column = 2 + (int)strlen(synopsis);
    bool has_room = column + 2 <= HELP_COLUMN;
    for (const char *word = f->help; *word; word += strspn(word, " "), has_room = true) {
        const int length = (int)strcspn(word, " ");
        if (!has_room || column + length >= HELP_WIDTH) {
            tg_text_printf(out, "\n");
            column = 0;
        }
        const int gap = column < HELP_COLUMN ? HELP_COLUMN - column : 1;
        tg_text_printf(out, "%*s%.*s", gap, "", length, word);
        column += gap + length;
        word += length;
    }
    tg_text_printf(out, "\n");
}

static void write_roff(tg_text *out, const flag *f)
{
    const char *entry =
        tg_format(out->arena, ".TP\n.B %s\n%s\n", synopsis_of(out->arena, f), f->help);
    for (const char *c = entry; *c; c++)
        tg_text_printf(out, *c == '-' ? "\\%c" : "%c", *c);
}

/* The columns are the name, the value's name or choices, and words that say who takes it. */
static void write_row(tg_text *out, const flag *f)
{
    tg_text_printf(out, "--%s\t%s\t%s%s%s\n", f->name, f->value ? f->value : "",
                   f->takers & TG_FOR_EXPORT ? " export" : "",
                   f->takers & TG_FOR_TRIALS ? " trials" : "",
                   f->takers & TG_FOR_TRACING ? " tracing" : "");
}

const char *tg_flags_text(tg_arena *arena, const char *form)
{
    tg_text text = {.arena = arena};
    for (const flag *f = table; f < table + TG_COUNT(table); f++)
        (strcmp(form, "man") == 0     ? write_roff
         : strcmp(form, "table") == 0 ? write_row
                                      : write_help)(&text, f);
    return text.data;
}

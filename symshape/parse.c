/* Precedence climbing over Python's operators. */
#include "symshape/parse.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/text.h"

/* PyTorch writes the end of 64 bits for "no limit". A nearer one is as far beyond any size that a
 * call may have, and leaves room to compute with. */
#define NO_LIMIT ((INT64_C(1) << 60) - 1)

enum { MAX_DEPTH = 200 };
enum { OR = 1, AND, NOT, COMPARISON, BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, PRODUCT, SIGN, POWER };

typedef struct {
    tg_shapes *shapes;
    const char *at;
    tg_resolver *resolve;
    void *context;
    const char *problem, *problem_at; /* the first */
    int depth;
} parser;

/* Where one token begins another, the longer comes first. */
static const struct {
    const char *token, *function;
    int level;
} operators[] = {
    {"or", "Or", OR},         {"and", "And", AND},         {"<<", "lshift", SHIFT},
    {">>", "rshift", SHIFT},  {"==", "eq", COMPARISON},    {"!=", "ne", COMPARISON},
    {"<=", "le", COMPARISON}, {">=", "ge", COMPARISON},    {"<", "lt", COMPARISON},
    {">", "gt", COMPARISON},  {"|", "or_", BIT_OR},        {"&", "and_", BIT_AND},
    {"+", "add", SUM},        {"-", "sub", SUM},           {"**", "pow", POWER},
    {"*", "mul", PRODUCT},    {"//", "floordiv", PRODUCT}, {"/", "truediv", PRODUCT},
    {"%", "mod", PRODUCT},    {"^", "xor", BIT_XOR},
};

static tg_expr expression(parser *p);
static tg_expr operation(parser *p, int level);

/* Notes the problem, skips to the end, and gives a value to go on with. */
static tg_expr give_up(parser *p, const char *problem, const char *subject)
{
    if (!p->problem) {
        p->problem = tg_format(p->shapes->arena, *subject ? "%s \"%.40s\"" : "%s the end%s",
                               problem, subject);
        p->problem_at = p->at;
    }
    p->at += strlen(p->at);
    return tg_expr_int(p->shapes, 0);
}

static bool sees(parser *p, const char *token)
{
    p->at += strspn(p->at, " \t\r\n");
    return tg_starts_with(p->at, token) &&
           !(tg_is_name_character(*token) && tg_is_name_character(p->at[strlen(token)]));
}

static bool takes(parser *p, const char *token)
{
    bool seen = sees(p, token);
    p->at += seen ? strlen(token) : 0;
    return seen;
}

static void expect(parser *p, const char *token)
{
    if (!takes(p, token))
        give_up(p, tg_format(p->shapes->arena, "expected \"%s\" at", token), p->at);
}

/* Then it was a number to compute with, and the nearer one would give another result. */
static bool scales_no_limit(tg_expr factor, tg_expr e)
{
    return tg_expr_is(e, NO_LIMIT) && !tg_expr_is(factor, -1) && !tg_expr_is_condition(factor);
}

static tg_expr apply(parser *p, const char *name, const tg_expr *args, size_t count)
{
    if (count == 2 && strcasestr(name, "mul") &&
        (scales_no_limit(args[0], args[1]) || scales_no_limit(args[1], args[0])))
        return give_up(p, "sizes are computed in 64 bits, which cannot hold this use of", name);
    tg_expr result = tg_expr_apply(p->shapes, name, args, count);
    return result ? result : give_up(p, "cannot compute this use of", name);
}

static tg_expr resolve(parser *p, const char *name)
{
    tg_expr value = p->resolve(p->context, name);
    if (value)
        return value;
    p->at -= strlen(name);
    return give_up(p, "unknown name", name);
}

static tg_expr number(parser *p)
{
    const char *start = p->at;
    char *integer_end, *real_end;
    double real = strtod(start, &real_end);
    long long integer = strtoll(start, &integer_end, 10);
    if (real == 0x1p63 || real == 0x1p64)
        integer = NO_LIMIT;
    else if (real_end == integer_end && real > 0x1p63)
        return give_up(p, "sizes are computed in 64 bits, which cannot hold", start);
    if (real_end == start)
        return give_up(p, "cannot read the number", start);
    p->at = real_end;
    return real_end == integer_end ? tg_expr_int(p->shapes, integer)
                                   : tg_expr_real(p->shapes, real);
}

/* Moves past a quoted string. */
static void skip_string(parser *p)
{
    char quote = *p->at++;
    while (*p->at && *p->at != quote)
        p->at += *p->at == '\\' && p->at[1] ? 2 : 1;
    expect(p, (char[]){quote, 0});
}

/* SymPy quotes the names of symbols and the digits of reals. */
static tg_expr quoted(parser *p)
{
    const char *start = p->at + 1;
    skip_string(p);
    if (p->problem)
        return tg_expr_int(p->shapes, 0);
    const char *text = tg_string(p->shapes->arena, start, (size_t)(p->at - 1 - start));
    char *end;
    double real = strtod(text, &end);
    return *text && !*end ? tg_expr_real(p->shapes, real) : resolve(p, text);
}

/* Moves past "name=" if that is next. */
static bool takes_keyword(parser *p)
{
    sees(p, "");
    const char *end = p->at;
    while (tg_is_name_character(*end))
        end++;
    bool is_keyword = end > p->at && end[0] == '=' && end[1] != '=';
    p->at = is_keyword ? end + 1 : p->at;
    return is_keyword;
}

/* Piecewise(ExprCondPair(value, condition), ..., ExprCondPair(value, true)), after its "(" */
static tg_expr piecewise(parser *p)
{
    if (++p->depth > MAX_DEPTH)
        return give_up(p, "nested too deeply at", p->at);
    takes(p, "ExprCondPair");
    expect(p, "(");
    tg_expr value = expression(p);
    expect(p, ",");
    tg_expr condition = expression(p);
    expect(p, ")");
    if (takes(p, ","))
        value = apply(p, "Where", (tg_expr[]){condition, value, piecewise(p)}, 3);
    else
        expect(p, ")");
    p->depth--;
    return value;
}

static tg_expr call(parser *p, const char *name)
{
    if (strcmp(name, "Piecewise") == 0)
        return piecewise(p);
    TG_LIST(tg_expr) args = {0};
    do {
        bool is_keyword = takes_keyword(p); /* assumptions and precisions, which change no value */
        tg_expr arg = expression(p);
        if (!is_keyword)
            TG_PUSH(p->shapes->arena, args, arg);
    } while (takes(p, ","));
    expect(p, ")");
    return apply(p, strcmp(name, "Symbol") ? name : "Identity", args.items, args.count);
}

static tg_expr named_constant(tg_shapes *s, const char *name)
{
    if (strcasecmp(name, "true") == 0 || strcasecmp(name, "false") == 0)
        return tg_expr_int(s, tolower((unsigned char)*name) == 't');
    if (strcmp(name, "math.inf") == 0 || strcmp(name, "inf") == 0 || strcmp(name, "oo") == 0)
        return tg_expr_real(s, INFINITY);
    return strcmp(name, "math.nan") == 0 ? tg_expr_real(s, NAN) : NULL;
}

/* A call, or a path such as L['x'].size()[0]. */
static tg_expr name(parser *p)
{
    const char *start = p->at;
    for (int brackets = 0; *p->at;) {
        if (brackets && (*p->at == '\'' || *p->at == '"'))
            skip_string(p);
        else if (*p->at == '[' || (brackets && *p->at == ']'))
            brackets += *p->at++ == '[' ? 1 : -1;
        else if (tg_starts_with(p->at, "()"))
            p->at += 2;
        else if (brackets || tg_is_name_character(*p->at) || *p->at == '.')
            p->at++;
        else
            break;
    }
    const char *text = tg_string(p->shapes->arena, start, (size_t)(p->at - start));
    if (p->at[strspn(p->at, " \t")] == '(' && takes(p, "("))
        return call(p, text);
    tg_expr constant = named_constant(p->shapes, text);
    return constant ? constant : resolve(p, text);
}

static tg_expr operand(parser *p)
{
    if (takes(p, "not"))
        return tg_expr_not(p->shapes, operation(p, NOT));
    if (takes(p, "-"))
        return apply(p, "neg", (tg_expr[]){operation(p, SIGN)}, 1);
    if (takes(p, "~"))
        return apply(p, "invert", (tg_expr[]){operation(p, SIGN)}, 1);
    if (takes(p, "+"))
        return operation(p, SIGN);
    if (takes(p, "(")) {
        tg_expr inner = expression(p);
        expect(p, ")");
        return inner;
    }
    if (*p->at == '\'' || *p->at == '"')
        return quoted(p);
    if (isdigit((unsigned char)*p->at) || *p->at == '.')
        return number(p);
    return tg_is_name_character(*p->at) ? name(p) : give_up(p, "expected a value at", p->at);
}

static size_t next_operator(parser *p)
{
    size_t i = 0;
    while (i < TG_COUNT(operators) && !sees(p, operators[i].token))
        i++;
    return i;
}

/* Reads operators that bind at least as tightly as `level`. */
static tg_expr operation(parser *p, int level)
{
    if (++p->depth > MAX_DEPTH)
        return give_up(p, "nested too deeply at", p->at);
    tg_expr left = operand(p), compared = NULL;
    for (size_t i; (i = next_operator(p)) < TG_COUNT(operators) && operators[i].level >= level;) {
        int own = operators[i].level;
        takes(p, operators[i].token);
        tg_expr right = operation(p, own == POWER ? SIGN : own + 1);
        bool chains = own == COMPARISON && compared; /* a < b < c is a < b and b < c */
        tg_expr result =
            apply(p, operators[i].function, (tg_expr[]){chains ? compared : left, right}, 2);
        left = chains ? tg_expr_and(p->shapes, left, result) : result;
        compared = own == COMPARISON ? right : NULL;
    }
    p->depth--;
    return left;
}

static tg_expr expression(parser *p)
{
    tg_expr value = operation(p, OR);
    if (!takes(p, "if"))
        return value;
    tg_expr condition = operation(p, OR);
    expect(p, "else");
    p->depth++;
    tg_expr otherwise = expression(p);
    p->depth--;
    return apply(p, "Where", (tg_expr[]){condition, value, otherwise}, 3);
}

tg_expr tg_expr_parse(tg_shapes *s, const char *text, tg_resolver *resolver, void *context,
                      tg_problem *out_problem)
{
    parser p = {.shapes = s, .at = text, .resolve = resolver, .context = context};
    tg_expr e = expression(&p);
    if (sees(&p, "") && *p.at)
        give_up(&p, "unexpected", p.at);
    if (s->overflowed)
        give_up(&p, "too large:", text);
    *out_problem = (tg_problem){p.problem, p.problem ? p.problem_at - text : 0};
    return p.problem ? NULL : e;
}

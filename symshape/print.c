#include "symshape/print.h"

#include <inttypes.h>
#include <math.h>

#include "support/text.h"
#include "symshape/polynomial.h"

typedef enum { OR = 0, AND = 1, COMPARISON = 2, SUM = 3, PRODUCT = 4, ATOM = 5 } precedence;

typedef struct {
    tg_text text;
    bool is_c;
    tg_expr_namer *name; /* without one, long parts are written out */
    void *context;
} printer;

/* A spelling that begins with a space goes between the operands. Any other is a function. */
static const struct {
    const char *python, *c;
    precedence level;
} spellings[] = {
    [TG_EXPR_FLOORDIV] = {" // ", "tg_floordiv", PRODUCT},
    [TG_EXPR_MOD] = {" % ", "tg_mod", PRODUCT},
    [TG_EXPR_MIN] = {"min", "tg_min", ATOM},
    [TG_EXPR_MAX] = {"max", "tg_max", ATOM},
    [TG_EXPR_POWER] = {"pow", "tg_power", ATOM},
    [TG_EXPR_BIT_AND] = {" & ", "tg_bit_and", OR},
    [TG_EXPR_GROUP] = {"", "", ATOM},
    [TG_EXPR_FLOOR] = {"math.floor", "(int64_t)floor", ATOM},
    [TG_EXPR_CEIL] = {"math.ceil", "(int64_t)ceil", ATOM},
    [TG_EXPR_TRUNC] = {"math.trunc", "(int64_t)trunc", ATOM},
    [TG_EXPR_ROUND] = {"round", "(int64_t)nearbyint", ATOM},
    [TG_EXPR_AND] = {" and ", " && ", AND},
    [TG_EXPR_OR] = {" or ", " || ", OR},
    [TG_EXPR_REAL_LESS] = {" < ", " < ", COMPARISON},
    [TG_EXPR_REAL_EQUAL] = {" == ", " == ", COMPARISON},
    [TG_EXPR_TO_REAL] = {"float", "(double)", ATOM},
    [TG_EXPR_REAL_ADD] = {" + ", " + ", SUM},
    [TG_EXPR_REAL_MUL] = {" * ", " * ", PRODUCT},
    [TG_EXPR_REAL_DIV] = {" / ", " / ", PRODUCT},
    [TG_EXPR_REAL_POW] = {"pow", "pow", ATOM},
    [TG_EXPR_REAL_SQRT] = {"math.sqrt", "sqrt", ATOM},
    [TG_EXPR_REAL_MIN] = {"min", "fmin", ATOM},
    [TG_EXPR_REAL_MAX] = {"max", "fmax", ATOM},
};

static void print(printer *p, tg_expr e, precedence context);

static const char *spelling(const printer *p, tg_expr e)
{
    return p->is_c ? spellings[e->kind].c : spellings[e->kind].python;
}

static precedence level_of(const printer *p, tg_expr e)
{
    if (e->count == 0)
        return tg_expr_is_number(e) && signbit(tg_expr_number(e)) ? SUM : ATOM;
    if (e->kind == TG_EXPR_SUM || e->kind == TG_EXPR_PRODUCT)
        return e->kind == TG_EXPR_SUM ? SUM : PRODUCT;
    if (tg_sort_of(e->kind) == TG_COMPARISON_SORT)
        return COMPARISON;
    return *spelling(p, e) == ' ' ? spellings[e->kind].level : ATOM;
}

static void print_term(printer *p, bool is_first, int64_t coefficient, tg_expr monomial)
{
    uint64_t magnitude = coefficient < 0 ? 0 - (uint64_t)coefficient : (uint64_t)coefficient;
    if (coefficient < 0 || !is_first)
        tg_text_printf(&p->text, is_first ? "-" : coefficient < 0 ? " - " : " + ");
    if (magnitude != 1 || !monomial)
        tg_text_printf(&p->text, "%" PRIu64 "%s", magnitude,
                       !monomial ? ""
                       : p->is_c ? " * "
                                 : "*");
    bool is_bare = magnitude == 1 && !(is_first && coefficient < 0);
    if (monomial)
        print(p, monomial, is_bare || monomial->kind == TG_EXPR_PRODUCT ? PRODUCT : ATOM);
}

/* Prints sign * the terms whose coefficients have that sign, or all for sign 0, plus `constant`. */
static void print_terms(printer *p, const tg_polynomial *sum, int sign, int64_t constant)
{
    bool is_first = true;
    for (size_t i = 0; i < sum->count; i++) {
        int64_t coefficient = sum->terms[i].coefficient * (sign ? sign : 1);
        if (coefficient > 0 || !sign) {
            print_term(p, is_first, coefficient, sum->terms[i].monomial);
            is_first = false;
        }
    }
    if (constant || is_first)
        print_term(p, is_first, constant, NULL);
}

/* a - b + 3 >= 0 reads better as a >= b - 3, and -a + 3 >= 0 as a <= 3. */
static void print_comparison(printer *p, tg_expr e)
{
    tg_polynomial sum;
    tg_polynomial_of(e->args[0], &sum);
    int sign = -1;
    for (size_t i = 0; i < sum.count; i++)
        if (sum.terms[i].coefficient > 0)
            sign = 1;
    print_terms(p, &sum, sign, 0);
    const char *order = sign > 0 ? " >= " : " <= ";
    tg_text_printf(&p->text, "%s",
                   e->kind == TG_EXPR_ZERO      ? " == "
                   : e->kind == TG_EXPR_NONZERO ? " != "
                                                : order);
    print_terms(p, &sum, -sign, -sign * sum.constant);
}

static void print_real(printer *p, double value)
{
    if (isnan(value))
        tg_text_printf(&p->text, p->is_c ? "TG_NAN" : "math.nan");
    else if (isinf(value))
        tg_text_printf(&p->text, "%s%s", value < 0 ? "-" : "",
                       p->is_c ? "TG_INFINITY" : "math.inf");
    else
        tg_text_printf(&p->text, "%s", tg_format_real(p->text.arena, value, false));
}

static void print_operation(printer *p, tg_expr e)
{
    const char *name = spelling(p, e);
    if (*name == ' ') {
        bool is_connective = e->kind == TG_EXPR_AND || e->kind == TG_EXPR_OR;
        precedence operands = is_connective                ? COMPARISON
                              : e->kind == TG_EXPR_BIT_AND ? ATOM
                                                           : spellings[e->kind].level + 1;
        print(p, e->args[0], operands);
        tg_text_printf(&p->text, "%s", name);
        print(p, e->args[1], operands);
        return;
    }
    for (size_t i = 0; i < e->count; i++) {
        tg_text_printf(&p->text, i ? ", " : "%s(", name);
        print(p, e->args[i], OR);
    }
    tg_text_printf(&p->text, ")");
}

static void print_bare(printer *p, tg_expr e)
{
    if (e->kind == TG_EXPR_INT || e->kind == TG_EXPR_SUM) {
        tg_polynomial sum;
        tg_polynomial_of(e, &sum);
        print_terms(p, &sum, 0, sum.constant);
    } else if (e->kind == TG_EXPR_REAL) {
        print_real(p, e->real);
    } else if (e->symbol) {
        tg_text_printf(&p->text, "%s", p->is_c ? p->name(p->context, e) : e->symbol->name);
    } else if (e->kind == TG_EXPR_PRODUCT) {
        for (size_t i = 0; i < e->count; i++) {
            tg_text_printf(&p->text, "%s", !i ? "" : p->is_c ? " * " : "*");
            print(p, e->args[i], ATOM);
        }
    } else if (tg_sort_of(e->kind) == TG_COMPARISON_SORT) {
        print_comparison(p, e);
    } else {
        print_operation(p, e);
    }
}

static void print(printer *p, tg_expr e, precedence context)
{
    if (e->is_long && p->name) {
        tg_text_printf(&p->text, "%s", p->name(p->context, e));
        return;
    }
    bool needs_parentheses = level_of(p, e) < context;
    /* In C a condition is an int, and its products with a coefficient must not be. */
    bool needs_widening = p->is_c && tg_expr_is_condition(e) && context > COMPARISON;
    tg_text_printf(&p->text, "%s%s", needs_widening ? "(int64_t)" : "",
                   needs_parentheses ? "(" : "");
    print_bare(p, e);
    tg_text_printf(&p->text, "%s", needs_parentheses ? ")" : "");
}

static const char *whole_text(printer p, tg_expr e)
{
    if (tg_expr_is(e, INT64_MIN))
        return "(-9223372036854775807 - 1)";
    print_bare(&p, e);
    return p.text.data;
}

const char *tg_expr_c(tg_arena *arena, tg_expr e, tg_expr_namer *name, void *context)
{
    return whole_text((printer){{.arena = arena}, true, name, context}, e);
}

const char *tg_expr_written_out(tg_arena *arena, tg_expr e)
{
    return whole_text((printer){{.arena = arena}}, e);
}

typedef struct {
    tg_arena *arena;
    tg_expr whole;
} numbering;

static const char *numbered(void *context, tg_expr part)
{
    const numbering *n = context;
    size_t index = 0;
    while (n->whole->parts[index++] != part)
        continue;
    return tg_format(n->arena, "_%zu", index);
}

const char *tg_expr_text(tg_arena *arena, tg_expr e)
{
    enum { WORTHWHILE = 4 };
    double named_size = (double)e->knowledge->nodes;
    for (size_t i = 0; i < e->part_count; i++)
        named_size += (double)e->parts[i]->knowledge->nodes;
    if (e->written_size <= WORTHWHILE * named_size)
        return tg_expr_written_out(arena, e);
    const printer p = {{.arena = arena}, false, numbered, &(numbering){arena, e}};
    tg_text text = {.arena = arena};
    for (size_t i = 0; i < e->part_count; i++)
        tg_text_printf(&text, "_%zu := %s, ", i + 1, whole_text(p, e->parts[i]));
    return tg_format(arena, "(%s%s)[-1]", text.data, whole_text(p, e));
}

const char *tg_range_text(tg_arena *arena, tg_range range)
{
    if (range.max == TG_UNBOUNDED && range.min == -TG_UNBOUNDED)
        return "any integer";
    if (range.max == TG_UNBOUNDED)
        return tg_format(arena, "at least %" PRId64, range.min);
    if (range.min == -TG_UNBOUNDED)
        return tg_format(arena, "at most %" PRId64, range.max);
    return tg_format(arena, "in %" PRId64 "..%" PRId64, range.min, range.max);
}

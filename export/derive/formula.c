/* What the phrases of a trace stand for. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "export/derive/derive.h"
#include "symshape/parse.h"

typedef struct {
    tg_builder *b;
    tg_derivation *d;
    tg_note tensor; /* that was used as a number */
} reading;

/* "n", "x.shape[0]", "x.numel()" or "x.item()" */
static tg_expr size_named(void *context, const char *name)
{
    reading *r = context;
    const char *member = name + strcspn(name, ".");
    const char *variable = tg_string(r->b->arena, name, member - name);
    const tg_named *named = tg_map_get(&r->d->names, variable);
    if (!named || named->number)
        return named && !*member ? named->number->as.scalar : NULL;
    tg_value x = tg_tensor_read(r->b, named->tensor);
    if (strcmp(member, ".numel()") == 0)
        return tg_shape_count(r->b->s, &x->shape);
    if (!tg_starts_with(member, ".shape[")) {
        r->tensor = !*member || strcmp(member, ".item()") == 0
                        ? (tg_note){variable, x, r->b->origin}
                        : r->tensor;
        return NULL;
    }
    char *end;
    long axis = strtol(member + strlen(".shape["), &end, 10);
    return end[-1] != '[' && strcmp(end, "]") == 0 && axis >= -tg_rank(x) && axis < tg_rank(x)
               ? tg_size(r->b, x, axis)
               : NULL;
}

static _Noreturn void reject_phrase(tg_builder *b, const tg_phrase *phrase, tg_problem problem)
{
    if (!phrase->position)
        tg_reject(b, TG_MALFORMED, "cannot use `%s`: %s", phrase->text, problem.message);
    tg_position position = *phrase->position;
    position.at += problem.offset;
    b->origin = NULL;
    tg_reject(b, TG_MALFORMED, "%s", tg_position_text(b->arena, &position, problem.message));
}

static bool require_defined(tg_expr e, void *builder)
{
    tg_builder *b = builder;
    if (e->kind == TG_EXPR_POWER)
        tg_require(b, tg_expr_ge(b->s, e->args[1], tg_fixed(b, 0)), "to raise to a size's power");
    if (e->kind != TG_EXPR_FLOORDIV && e->kind != TG_EXPR_MOD && e->kind != TG_EXPR_REAL_DIV)
        return false;
    tg_expr divisor = e->args[1]->kind == TG_EXPR_TO_REAL ? e->args[1]->args[0] : e->args[1];
    tg_require(b, tg_expr_ne(b->s, divisor, tg_fixed(b, 0)), "to divide by a size");
    return false;
}

void tg_require_defined(tg_builder *b, tg_expr e)
{
    tg_expr_any(e, require_defined, b);
}

tg_expr tg_formula_value(tg_builder *b, tg_derivation *d, const tg_phrase *formula,
                         tg_note *out_tensor)
{
    if (formula->kind != TG_FORMULA)
        reject_phrase(b, formula, (tg_problem){"expected a number"});
    reading r = {b, d};
    tg_problem problem;
    tg_expr e = tg_expr_parse(b->s, formula->text, size_named, &r, &problem);
    if (r.tensor.value && out_tensor) {
        *out_tensor = r.tensor;
        return NULL;
    }
    if (r.tensor.value)
        problem.message = tg_format(
            b->arena, "%s is a tensor, and operators are for sizes: call an op, such as mul(%s, 2)",
            r.tensor.name, r.tensor.name);
    if (!e)
        reject_phrase(b, formula, problem);
    return e;
}

tg_expr tg_formula_integer(tg_builder *b, tg_derivation *d, const tg_phrase *formula)
{
    tg_expr e = tg_formula_value(b, d, formula, NULL);
    tg_expect(b, !tg_expr_is_real(e), "an integer");
    return e;
}

tg_expr tg_size_if_known(tg_builder *b, tg_derivation *d, const tg_phrase *formula)
{
    bool is_known =
        formula->kind == TG_FORMULA &&
        tg_expr_parse(b->s, formula->text, size_named, &(reading){b, d}, &(tg_problem){0});
    return is_known ? tg_formula_integer(b, d, formula) : NULL;
}

static tg_value unsigned_literal(tg_builder *b, const char *text)
{
    errno = 0;
    const uint64_t value = strtoull(text, NULL, 10);
    if (errno || *text == '-')
        tg_reject(b, TG_UNSUPPORTED, "%s does not fit 64 bits: write it as a real", text);
    return tg_unsigned(b, value);
}

/* Such as "2j" or "1-2j", with `rest` after its first number. NULL for anything else. */
static tg_value complex_literal(tg_builder *b, double first, const char *rest)
{
    if (strcmp(rest, "j") == 0)
        return tg_complex_literal(b, 0, first);
    char *end;
    const char *sign = rest + strspn(rest, " ");
    if (*sign != '+' && *sign != '-')
        return NULL;
    const double second = strtod(sign + 1, &end);
    return end > sign + 1 && strcmp(end, "j") == 0
               ? tg_complex_literal(b, first, *sign == '-' ? -second : second)
               : NULL;
}

/* NULL if `text` is anything more than a number. Unlike a formula, this reads all 64 bits. */
static tg_value literal(tg_builder *b, const char *text)
{
    if (strcmp(text, "True") == 0 || strcmp(text, "False") == 0)
        return tg_truth_value(b, tg_fixed(b, *text == 'T'));
    char *end;
    errno = 0;
    int64_t integer = strtoll(text, &end, 10);
    if (!*end)
        return errno ? unsigned_literal(b, text) : tg_int(b, integer);
    double real = strtod(text, &end);
    return end == text ? NULL : *end ? complex_literal(b, real, end) : tg_real(b, real);
}

static tg_arg list_of(tg_builder *b, size_t count)
{
    return (tg_arg){.kind = TG_ARG_LIST, .count = count, .items = TG_NEW(b->arena, tg_arg, count)};
}

static tg_arg formula_arg(tg_builder *b, tg_derivation *d, const tg_phrase *formula)
{
    const char *text = formula->text;
    tg_arg arg = {.kind = TG_ARG_TENSOR};
    const tg_named *named = tg_map_get(&d->names, text), *shaped = NULL;
    if (tg_ends_with(text, ".shape"))
        shaped = tg_map_get(&d->names, tg_string(b->arena, text, strlen(text) - strlen(".shape")));
    if (named) {
        arg.value = named->tensor ? tg_tensor_read(b, named->tensor) : named->number;
    } else if (shaped && shaped->tensor) {
        const tg_shape *shape = &shaped->tensor->value->shape;
        arg = list_of(b, shape->rank);
        for (size_t i = 0; i < arg.count; i++)
            arg.items[i] = (tg_arg){.kind = TG_ARG_TENSOR, .value = tg_weak(b, shape->sizes[i])};
    } else if (strcmp(text, "None") == 0) {
        arg.kind = TG_ARG_NONE;
    } else if (tg_dtype_named(text, &arg.dtype)) {
        arg.kind = TG_ARG_DTYPE;
    } else if (!(arg.value = literal(b, text))) {
        tg_expr e = tg_formula_value(b, d, formula, NULL);
        tg_require_defined(b, e);
        arg.value = tg_expr_is_condition(e) || tg_starts_with(text, "bool(") ? tg_truth_value(b, e)
                                                                             : tg_weak(b, e);
    }
    return arg;
}

tg_arg tg_phrase_value(tg_builder *b, tg_derivation *d, const tg_phrase *phrase)
{
    tg_arg arg = {.kind = TG_ARG_STRING, .string = phrase->text};
    if (phrase->kind == TG_FORMULA) {
        arg = formula_arg(b, d, phrase);
    } else if (phrase->kind == TG_LISTED) {
        arg = list_of(b, phrase->items.count);
        for (size_t i = 0; i < arg.count; i++)
            arg.items[i] = tg_phrase_value(b, d, &phrase->items.items[i]);
    }
    arg.name = phrase->keyword;
    return arg;
}

tg_value tg_operand_of(tg_builder *b, tg_derivation *d, const tg_phrase *phrase)
{
    tg_value value = tg_phrase_value(b, d, phrase).value;
    tg_expect(b, value != NULL, "a tensor or a number");
    return value;
}

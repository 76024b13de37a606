#include "symshape/evaluate.h"

#include <math.h>

#include "symshape/polynomial.h"

static bool evaluate(tg_expr e, const int64_t *values, tg_number *out);

static bool evaluate_arg(tg_expr e, const int64_t *values, tg_number *out)
{
    *out = e->knowledge->value;
    return e->is_long || evaluate(e, values, out);
}

static bool integer_power(int64_t base, int64_t exponent, int64_t *out)
{
    *out = exponent >= 0;
    if (base >= -1 && base <= 1 && exponent > 2)
        exponent = 2 - exponent % 2;
    while (exponent-- > 0)
        if (__builtin_mul_overflow(*out, base, out))
            return false;
    return true;
}

static bool evaluate_polynomial(tg_expr e, const int64_t *values, int64_t *out)
{
    bool is_sum = e->kind == TG_EXPR_SUM;
    *out = is_sum ? e->value : 1;
    for (size_t i = 0; i < e->count; i++) {
        tg_number part;
        if (!evaluate_arg(e->args[i], values, &part))
            return false;
        if (is_sum ? __builtin_mul_overflow(part.integer, e->coefficients[i], &part.integer) ||
                         __builtin_add_overflow(*out, part.integer, out)
                   : __builtin_mul_overflow(*out, part.integer, out))
            return false;
    }
    return true;
}

static double real_result(tg_expr_kind kind, tg_number a, tg_number b)
{
    switch (kind) {
    case TG_EXPR_FLOOR:
        return floor(a.real);
    case TG_EXPR_CEIL:
        return ceil(a.real);
    case TG_EXPR_TRUNC:
        return trunc(a.real);
    case TG_EXPR_ROUND:
        return nearbyint(a.real);
    case TG_EXPR_TO_REAL:
        return (double)a.integer;
    case TG_EXPR_REAL_ADD:
        return a.real + b.real;
    case TG_EXPR_REAL_MUL:
        return a.real * b.real;
    case TG_EXPR_REAL_DIV:
        return a.real / b.real;
    case TG_EXPR_REAL_POW:
        return pow(a.real, b.real);
    case TG_EXPR_REAL_SQRT:
        return sqrt(a.real);
    case TG_EXPR_REAL_MIN:
        return fmin(a.real, b.real);
    default:
        return fmax(a.real, b.real);
    }
}

static int64_t integer_result(tg_expr_kind kind, tg_number a, tg_number b)
{
    switch (kind) {
    case TG_EXPR_FLOORDIV:
        return tg_floor_divide(a.integer, b.integer);
    case TG_EXPR_MOD:
        return tg_floor_modulo(a.integer, b.integer);
    case TG_EXPR_MIN:
        return a.integer < b.integer ? a.integer : b.integer;
    case TG_EXPR_MAX:
        return a.integer > b.integer ? a.integer : b.integer;
    case TG_EXPR_BIT_AND:
        return a.integer & b.integer;
    case TG_EXPR_GROUP:
        return a.integer;
    case TG_EXPR_NONNEGATIVE:
        return a.integer >= 0;
    case TG_EXPR_ZERO:
        return a.integer == 0;
    case TG_EXPR_NONZERO:
        return a.integer != 0;
    case TG_EXPR_AND:
        return a.integer && b.integer;
    case TG_EXPR_OR:
        return a.integer || b.integer;
    case TG_EXPR_REAL_LESS:
        return a.real < b.real;
    default:
        return a.real == b.real;
    }
}

static bool evaluate(tg_expr e, const int64_t *values, tg_number *out)
{
    *out = (tg_number){e->value, e->real};
    if (e->symbol)
        out->integer = values ? values[e->symbol->index] : e->symbol->hint;
    if (e->count == 0)
        return true;
    if (e->kind == TG_EXPR_SUM || e->kind == TG_EXPR_PRODUCT)
        return evaluate_polynomial(e, values, &out->integer);

    tg_number a, b = {0};
    if (!evaluate_arg(e->args[0], values, &a) ||
        (e->count == 2 && !evaluate_arg(e->args[1], values, &b)))
        return false;
    if (e->kind == TG_EXPR_POWER)
        return integer_power(a.integer, b.integer, &out->integer);
    if (tg_expr_is_real(e)) {
        out->real = real_result(e->kind, a, b);
    } else if (tg_sort_of(e->kind) == TG_ROUNDING_SORT) {
        double rounded = real_result(e->kind, a, b);
        if (!(fabs(rounded) < 0x1p63))
            return false;
        out->integer = (int64_t)rounded;
    } else {
        out->integer = integer_result(e->kind, a, b);
    }
    return true;
}

bool tg_evaluate(tg_expr e, const int64_t *values, tg_number *out)
{
    *out = (tg_number){0};
    for (size_t i = 0; i < e->part_count; i++)
        if (!evaluate(e->parts[i], values, &e->parts[i]->knowledge->value))
            return false;
    return evaluate(e, values, out);
}

int64_t tg_hint(tg_expr e)
{
    tg_number number;
    return tg_evaluate(e, NULL, &number) ? number.integer : TG_UNBOUNDED;
}

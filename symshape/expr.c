/* The constructors of atoms, conditions and reals. Each states the identities that it applies. */
#include "symshape/expr.h"

#include <math.h>

#include "symshape/evaluate.h"
#include "symshape/polynomial.h"
#include "symshape/prover.h"

/* For c > 0: (c*q + r) // c -> q + r // c. Moves q out of `p`. */
static tg_expr take_multiples(tg_shapes *s, tg_polynomial *p, int64_t c)
{
    tg_polynomial whole = *p;
    whole.constant = tg_floor_divide(p->constant, c);
    p->constant = tg_floor_modulo(p->constant, c);
    for (size_t i = 0; i < p->count; i++) {
        bool divides = p->terms[i].coefficient % c == 0;
        whole.terms[i].coefficient = divides ? p->terms[i].coefficient / c : 0;
        if (divides)
            p->terms[i].coefficient = 0;
    }
    return tg_polynomial_expr(s, &whole);
}

static bool has_positive_divisor(tg_expr atom, tg_expr_kind kind)
{
    return atom->kind == kind && tg_expr_is_int(atom->args[1]) && atom->args[1]->value > 0;
}

/* a // c, for c > 1 and an `a` that take_multiples has been through */
static tg_expr divide_remainder(tg_shapes *s, tg_expr a, int64_t c)
{
    tg_range bounds = tg_bounds(s, a);
    if (bounds.min >= 0 && bounds.max < c)
        return tg_expr_int(s, 0);
    tg_polynomial p;
    tg_polynomial_of(a, &p);
    int64_t common = tg_polynomial_gcd(&p, c);
    if (common > 1) { /* (g*x + k) // (g*c) -> (x + k // g) // c */
        return tg_expr_floordiv(s, take_multiples(s, &p, common), tg_expr_int(s, c / common));
    }
    for (size_t i = 0; i < p.count; i++) { /* (x // d + r) // c -> (x + d*r) // (d*c) */
        tg_expr inner = p.terms[i].monomial;
        if (p.terms[i].coefficient != 1 || !has_positive_divisor(inner, TG_EXPR_FLOORDIV))
            continue;
        tg_expr rest = tg_expr_mul(s, inner->args[1], tg_expr_sub(s, a, inner));
        return tg_expr_floordiv(s, tg_expr_add(s, inner->args[0], rest),
                                tg_expr_linear(s, c, inner->args[1], 0));
    }
    return tg_expr_intern(s, TG_EXPR_FLOORDIV, a, tg_expr_int(s, c));
}

tg_expr tg_expr_floordiv(tg_shapes *s, tg_expr a, tg_expr b)
{
    if (!tg_expr_is_int(b)) {
        tg_expr exact = tg_expr_exact_quotient(s, a, b);
        return exact ? exact : tg_expr_intern(s, TG_EXPR_FLOORDIV, a, b);
    }
    if (b->value == 0)
        return b;
    if (b->value < 0)
        return tg_expr_floordiv(s, tg_expr_linear(s, -1, a, 0), tg_expr_linear(s, -1, b, 0));
    tg_polynomial p;
    tg_polynomial_of(a, &p);
    tg_expr whole = take_multiples(s, &p, b->value);
    return tg_expr_add(s, whole, divide_remainder(s, tg_polynomial_expr(s, &p), b->value));
}

tg_expr tg_expr_ceildiv(tg_shapes *s, tg_expr a, tg_expr b)
{
    return tg_expr_floordiv(s, tg_expr_add(s, a, tg_expr_linear(s, 1, b, -1)), b);
}

/* a % c, for c > 0 */
static tg_expr modulo_constant(tg_shapes *s, tg_expr a, int64_t c)
{
    tg_polynomial p;
    tg_polynomial_of(a, &p);
    for (size_t i = 0; i < p.count; i++) { /* (x % (d*c) + r) % c -> (x + r) % c */
        tg_expr inner = p.terms[i].monomial;
        if (has_positive_divisor(inner, TG_EXPR_MOD) && inner->args[1]->value % c == 0) {
            tg_expr change = tg_expr_sub(s, inner->args[0], inner);
            change = tg_expr_linear(s, p.terms[i].coefficient, change, 0);
            return modulo_constant(s, tg_expr_add(s, a, change), c);
        }
    }
    p.constant = tg_floor_modulo(p.constant, c);
    for (size_t i = 0; i < p.count; i++) { /* each coefficient as near to 0 as it goes */
        int64_t reduced = tg_floor_modulo(p.terms[i].coefficient, c);
        p.terms[i].coefficient = reduced > c / 2 ? reduced - c : reduced;
    }
    a = tg_polynomial_expr(s, &p);
    tg_range bounds = tg_bounds(s, a);
    if (bounds.min >= 0 && bounds.max < c)
        return a;
    return tg_expr_intern(s, TG_EXPR_MOD, a, tg_expr_int(s, c));
}

tg_expr tg_expr_mod(tg_shapes *s, tg_expr a, tg_expr b)
{
    if (!tg_expr_is_int(b))
        return tg_expr_exact_quotient(s, a, b) ? tg_expr_int(s, 0)
                                               : tg_expr_intern(s, TG_EXPR_MOD, a, b);
    if (b->value >= 0)
        return b->value ? modulo_constant(s, a, b->value) : b;
    tg_expr mirrored = tg_expr_mod(s, tg_expr_linear(s, -1, a, 0), tg_expr_linear(s, -1, b, 0));
    return tg_expr_linear(s, -1, mirrored, 0);
}

/* The value of an operation on numbers. */
static tg_expr folded(tg_shapes *s, tg_expr e)
{
    tg_number number;
    if (!tg_evaluate(e, NULL, &number))
        s->overflowed = true;
    return tg_expr_is_real(e) ? tg_expr_real(s, number.real) : tg_expr_int(s, number.integer);
}

static tg_expr commutative(tg_shapes *s, tg_expr_kind kind, tg_expr a, tg_expr b)
{
    return a->id < b->id ? tg_expr_intern(s, kind, a, b) : tg_expr_intern(s, kind, b, a);
}

tg_expr tg_expr_power(tg_shapes *s, tg_expr base, tg_expr exponent)
{
    enum { LARGEST_EXPANDED = 62 };
    if (!tg_expr_is_int(exponent) || exponent->value > LARGEST_EXPANDED) {
        tg_expr e = tg_expr_intern(s, TG_EXPR_POWER, base, exponent);
        return tg_expr_is_int(base) && tg_expr_is_int(exponent) ? folded(s, e) : e;
    }
    tg_expr result = tg_expr_int(s, exponent->value >= 0);
    for (int64_t i = 0; i < exponent->value; i++)
        result = tg_expr_mul(s, result, base);
    return result;
}

static bool is_power_of_two(uint64_t value)
{
    return value && value < INT64_MAX && !(value & (value - 1));
}

/* a & (2^k - 1) -> a % 2^k, and a & -2^k -> 2^k * (a // 2^k) */
tg_expr tg_expr_bit_and(tg_shapes *s, tg_expr a, tg_expr b)
{
    tg_expr mask = tg_expr_is_int(a) ? a : b, other = mask == a ? b : a;
    if (!tg_expr_is_int(mask))
        return a == b ? a : commutative(s, TG_EXPR_BIT_AND, a, b);
    if (tg_expr_is_int(other))
        return tg_expr_int(s, other->value & mask->value);
    const uint64_t bits = (uint64_t)mask->value;
    if (is_power_of_two(bits + 1))
        return tg_expr_mod(s, other, tg_expr_int(s, mask->value + 1));
    if (is_power_of_two(-bits))
        return tg_expr_linear(s, -mask->value,
                              tg_expr_floordiv(s, other, tg_expr_int(s, -mask->value)), 0);
    return tg_expr_intern(s, TG_EXPR_BIT_AND, other, mask);
}

static tg_expr extreme(tg_shapes *s, tg_expr_kind kind, tg_expr a, tg_expr b)
{
    if (tg_expr_is_real(a) || tg_expr_is_real(b))
        return tg_expr_of_reals(s, kind == TG_EXPR_MIN ? TG_EXPR_REAL_MIN : TG_EXPR_REAL_MAX, a, b);
    if (tg_proves_at_most(s, a, b))
        return kind == TG_EXPR_MIN ? a : b;
    if (tg_proves_at_most(s, b, a))
        return kind == TG_EXPR_MIN ? b : a;
    return commutative(s, kind, a, b);
}

tg_expr tg_expr_min(tg_shapes *s, tg_expr a, tg_expr b)
{
    return extreme(s, TG_EXPR_MIN, a, b);
}

tg_expr tg_expr_max(tg_shapes *s, tg_expr a, tg_expr b)
{
    return extreme(s, TG_EXPR_MAX, a, b);
}

/* g*x + k >= 0 -> x + k // g >= 0 */
static tg_expr nonnegative(tg_shapes *s, tg_expr e)
{
    if (tg_expr_is_int(e))
        return tg_expr_int(s, e->value >= 0);
    tg_polynomial p;
    tg_polynomial_of(e, &p);
    return tg_expr_intern(s, TG_EXPR_NONNEGATIVE, take_multiples(s, &p, tg_polynomial_gcd(&p, 0)),
                          NULL);
}

/* x - c * (x // c) + k -> x % c + k */
static tg_expr as_remainder(tg_shapes *s, tg_expr e)
{
    for (size_t i = 0; e->kind == TG_EXPR_SUM && i < e->count; i++) {
        tg_expr quotient = e->args[i];
        if (!has_positive_divisor(quotient, TG_EXPR_FLOORDIV) ||
            e->coefficients[i] % quotient->args[1]->value)
            continue;
        tg_expr x = quotient->args[0], c = quotient->args[1];
        int64_t times = -(e->coefficients[i] / c->value);
        tg_expr rest = tg_expr_sub(
            s, e, tg_expr_linear(s, times, tg_expr_sub(s, x, tg_expr_mul(s, c, quotient)), 0));
        if (tg_expr_is_int(rest))
            return tg_expr_linear(s, times, tg_expr_mod(s, x, c), rest->value);
    }
    return e;
}

/* g*x + k == 0 -> x + k / g == 0, which is false unless g divides k */
static tg_expr zero(tg_shapes *s, tg_expr e)
{
    e = e->part_count && tg_cancels_ungrouped(s, e) ? tg_expr_int(s, 0) : as_remainder(s, e);
    if (tg_expr_is_int(e))
        return tg_expr_int(s, e->value == 0);
    int64_t scale, offset;
    tg_expr core = tg_expr_core(s, e, &scale, &offset);
    if (tg_floor_modulo(offset, scale))
        return tg_expr_int(s, 0);
    return tg_expr_intern(s, TG_EXPR_ZERO,
                          tg_expr_linear(s, 1, core, tg_floor_divide(offset, scale)), NULL);
}

tg_expr tg_expr_eq(tg_shapes *s, tg_expr a, tg_expr b)
{
    if (tg_expr_is_real(a) || tg_expr_is_real(b))
        return tg_expr_of_reals(s, TG_EXPR_REAL_EQUAL, a, b);
    return a == b ? tg_expr_int(s, 1) : zero(s, tg_expr_sub(s, a, b));
}

tg_expr tg_expr_ne(tg_shapes *s, tg_expr a, tg_expr b)
{
    return tg_expr_not(s, tg_expr_eq(s, a, b));
}

tg_expr tg_expr_lt(tg_shapes *s, tg_expr a, tg_expr b)
{
    if (tg_expr_is_real(a) || tg_expr_is_real(b))
        return tg_expr_of_reals(s, TG_EXPR_REAL_LESS, a, b);
    return nonnegative(s, tg_expr_linear(s, 1, tg_expr_sub(s, b, a), -1));
}

tg_expr tg_expr_le(tg_shapes *s, tg_expr a, tg_expr b)
{
    if (tg_expr_is_real(a) || tg_expr_is_real(b))
        return tg_expr_or(s, tg_expr_lt(s, a, b), tg_expr_eq(s, a, b));
    return nonnegative(s, tg_expr_sub(s, b, a));
}

tg_expr tg_expr_gt(tg_shapes *s, tg_expr a, tg_expr b)
{
    return tg_expr_lt(s, b, a);
}

tg_expr tg_expr_ge(tg_shapes *s, tg_expr a, tg_expr b)
{
    return tg_expr_le(s, b, a);
}

static tg_expr as_condition(tg_shapes *s, tg_expr e)
{
    return tg_expr_is_condition(e) ? e : tg_expr_ne(s, e, tg_expr_int(s, 0));
}

/* `neutral` is the constant that leaves the other operand as it is. */
static tg_expr connective(tg_shapes *s, tg_expr_kind kind, int neutral, tg_expr a, tg_expr b)
{
    a = as_condition(s, a);
    b = as_condition(s, b);
    if (tg_expr_is_int(a) || a == b)
        return tg_expr_is(a, neutral) ? b : a;
    if (tg_expr_is_int(b))
        return tg_expr_is(b, neutral) ? a : b;
    return commutative(s, kind, a, b);
}

tg_expr tg_expr_and(tg_shapes *s, tg_expr a, tg_expr b)
{
    return connective(s, TG_EXPR_AND, 1, a, b);
}

tg_expr tg_expr_or(tg_shapes *s, tg_expr a, tg_expr b)
{
    return connective(s, TG_EXPR_OR, 0, a, b);
}

tg_expr tg_expr_not(tg_shapes *s, tg_expr a)
{
    switch (a->kind) {
    case TG_EXPR_NONNEGATIVE:
        return nonnegative(s, tg_expr_linear(s, -1, a->args[0], -1));
    case TG_EXPR_ZERO:
        return tg_expr_intern(s, TG_EXPR_NONZERO, a->args[0], NULL);
    case TG_EXPR_NONZERO:
        return tg_expr_intern(s, TG_EXPR_ZERO, a->args[0], NULL);
    case TG_EXPR_AND:
        return tg_expr_or(s, tg_expr_not(s, a->args[0]), tg_expr_not(s, a->args[1]));
    case TG_EXPR_OR:
        return tg_expr_and(s, tg_expr_not(s, a->args[0]), tg_expr_not(s, a->args[1]));
    default:
        return tg_expr_eq(s, a, tg_expr_int(s, 0));
    }
}

tg_expr tg_expr_select(tg_shapes *s, tg_expr condition, tg_expr a, tg_expr b)
{
    condition = as_condition(s, condition);
    tg_truth truth = tg_decide(s, condition);
    if (truth != TG_OPEN)
        return truth == TG_PROVED ? a : b;
    return tg_expr_add(s, b, tg_expr_mul(s, condition, tg_expr_sub(s, a, b)));
}

tg_expr tg_expr_grouped(tg_shapes *s, tg_expr e)
{
    return e->kind == TG_EXPR_SUM ? tg_expr_intern(s, TG_EXPR_GROUP, e, NULL) : e;
}

tg_expr tg_expr_to_real(tg_shapes *s, tg_expr a)
{
    if (tg_expr_is_real(a))
        return a;
    return tg_expr_is_int(a) ? tg_expr_real(s, (double)a->value)
                             : tg_expr_intern(s, TG_EXPR_TO_REAL, a, NULL);
}

/* Rounding an integer changes nothing; nor does scaling it by a power of two round, while it stays
 * below 2^53 as sizes do. Gives NULL for any other operand. */
static tg_expr round_exactly(tg_shapes *s, tg_expr_kind kind, tg_expr a)
{
    if (a->kind == TG_EXPR_TO_REAL)
        return a->args[0];
    if (a->kind != TG_EXPR_REAL_MUL)
        return NULL;
    tg_expr size = a->args[0], scale = a->args[1];
    int exponent;
    if (size->kind != TG_EXPR_TO_REAL || scale->kind != TG_EXPR_REAL ||
        frexp(scale->real, &exponent) != 0.5 || exponent < -8 || exponent > 8)
        return NULL;
    if (exponent > 0)
        return tg_expr_linear(s, (int64_t)scale->real, size->args[0], 0);
    if (kind == TG_EXPR_FLOOR || (kind == TG_EXPR_TRUNC && tg_bounds(s, size->args[0]).min >= 0))
        return tg_expr_floordiv(s, size->args[0], tg_expr_int(s, (int64_t)(1 / scale->real)));
    return NULL;
}

tg_expr tg_expr_of_reals(tg_shapes *s, tg_expr_kind kind, tg_expr a, tg_expr b)
{
    bool rounds = tg_sort_of(kind) == TG_ROUNDING_SORT;
    if (rounds && !tg_expr_is_real(a))
        return a;
    a = tg_expr_to_real(s, a);
    b = b ? tg_expr_to_real(s, b) : NULL;
    if (b && tg_expr_is_number(a) && (kind == TG_EXPR_REAL_MUL || kind == TG_EXPR_REAL_ADD)) {
        tg_expr number = a;
        a = b;
        b = number;
    }
    tg_expr e = rounds ? round_exactly(s, kind, a) : NULL;
    if (e)
        return e;
    e = tg_expr_intern(s, kind, a, b);
    return tg_expr_is_number(a) && (!b || tg_expr_is_number(b)) ? folded(s, e) : e;
}

/* A node of the kind of `e`, over new arguments. Not for sums, products or leaves. */
static tg_expr rebuild(tg_shapes *s, tg_expr e, tg_expr a, tg_expr b)
{
    switch (e->kind) {
    case TG_EXPR_FLOORDIV:
        return tg_expr_floordiv(s, a, b);
    case TG_EXPR_MOD:
        return tg_expr_mod(s, a, b);
    case TG_EXPR_MIN:
    case TG_EXPR_MAX:
        return extreme(s, e->kind, a, b);
    case TG_EXPR_POWER:
        return tg_expr_power(s, a, b);
    case TG_EXPR_BIT_AND:
        return tg_expr_bit_and(s, a, b);
    case TG_EXPR_GROUP:
        return tg_expr_extend_sum(s, a, tg_expr_int(s, 0));
    case TG_EXPR_NONNEGATIVE:
        return nonnegative(s, a);
    case TG_EXPR_ZERO:
        return zero(s, a);
    case TG_EXPR_NONZERO:
        return tg_expr_not(s, zero(s, a));
    case TG_EXPR_AND:
        return tg_expr_and(s, a, b);
    case TG_EXPR_OR:
        return tg_expr_or(s, a, b);
    case TG_EXPR_TO_REAL:
        return tg_expr_to_real(s, a);
    default:
        return tg_expr_of_reals(s, e->kind, a, e->count == 2 ? b : NULL);
    }
}

typedef struct {
    tg_shapes *s;
    const tg_expr *replacements;
    tg_map parts; /* what each long one has become */
} substitution;

static tg_expr substituted(substitution *job, tg_expr e);

static tg_expr with_new_args(substitution *job, tg_expr e)
{
    tg_shapes *s = job->s;
    if (e->kind != TG_EXPR_SUM && e->kind != TG_EXPR_PRODUCT) {
        tg_expr a = substituted(job, e->args[0]);
        tg_expr b = e->count == 2 ? substituted(job, e->args[1]) : a;
        return a == e->args[0] && b == e->args[e->count - 1] ? e : rebuild(s, e, a, b);
    }
    tg_expr result = tg_expr_int(s, e->kind == TG_EXPR_SUM ? e->value : 1);
    for (size_t i = 0; i < e->count; i++) {
        tg_expr part = substituted(job, e->args[i]);
        if (e->kind == TG_EXPR_SUM)
            result = tg_expr_add(s, result, tg_expr_linear(s, e->coefficients[i], part, 0));
        else
            result = tg_expr_mul(s, result, part);
    }
    return result;
}

static tg_expr substituted(substitution *job, tg_expr e)
{
    if (e->count == 0)
        return e->symbol && job->replacements[e->symbol->index]
                   ? job->replacements[e->symbol->index]
                   : e;
    if (!e->is_long)
        return with_new_args(job, e);
    tg_expr known = *tg_map_slot(&job->parts, &e->id, sizeof e->id);
    known = known ? known : with_new_args(job, e);
    *tg_map_slot(&job->parts, &e->id, sizeof e->id) = (void *)known;
    return known;
}

tg_expr tg_expr_substitute(tg_shapes *s, tg_expr e, const tg_expr *replacements)
{
    tg_arena scratch = {0};
    e = substituted(&(substitution){s, replacements, {.arena = &scratch}}, e);
    tg_arena_free(&scratch);
    return e;
}

static bool any_outside_parts(tg_expr e, tg_expr_test *test, void *context)
{
    for (size_t i = 0; i < e->count; i++)
        if (!e->args[i]->is_long && any_outside_parts(e->args[i], test, context))
            return true;
    return test(e, context);
}

bool tg_expr_any(tg_expr e, tg_expr_test *test, void *context)
{
    for (size_t i = 0; i < e->part_count; i++)
        if (any_outside_parts(e->parts[i], test, context))
            return true;
    return any_outside_parts(e, test, context);
}

static bool is_symbol(tg_expr e, void *symbol)
{
    return e->symbol == symbol;
}

bool tg_mentions(tg_expr e, const tg_symbol *symbol)
{
    return tg_expr_any(e, is_symbol, (void *)symbol);
}

static bool mark_symbol(tg_expr e, void *used)
{
    if (e->symbol)
        ((bool *)used)[e->symbol->index] = true;
    return false;
}

void tg_expr_mark_symbols(tg_expr e, bool *used)
{
    tg_expr_any(e, mark_symbol, used);
}

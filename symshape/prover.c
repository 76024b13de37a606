/* Everything reduces to showing `e >= 0`. The cheap tactics come first: intervals, then signs of
 * coefficients, then one known fact, then replacing an atom by a bound on it. A condition over few
 * enough sizes is simply tried at each. */
#include "symshape/prover.h"

#include "symshape/evaluate.h"
#include "symshape/polynomial.h"

/* Real models need a few dozen steps. The points keep a hopeless question under a millisecond. */
enum { STEP_LIMIT = 400, POINT_LIMIT = 4096 };

static bool is_nonnegative(tg_shapes *s, tg_expr e);

/* With each atom x written as min(x) + y, so that y >= 0: is every coefficient nonnegative? */
static bool by_signs(tg_shapes *s, const tg_polynomial *p)
{
    tg_expr shifted = tg_expr_int(s, p->constant);
    for (size_t i = 0; i < p->count; i++) {
        const tg_expr *factors;
        size_t count = tg_monomial_factors(&p->terms[i].monomial, &factors);
        tg_expr term = tg_expr_int(s, p->terms[i].coefficient);
        for (size_t j = 0; j < count; j++) {
            int64_t min = tg_bounds(s, factors[j]).min;
            if (min == -TG_UNBOUNDED)
                return false;
            term = tg_expr_mul(s, term, tg_expr_linear(s, 1, factors[j], min));
        }
        shifted = tg_expr_add(s, shifted, term);
    }
    tg_polynomial result;
    tg_polynomial_of(shifted, &result);
    for (size_t i = 0; i < result.count; i++)
        if (result.terms[i].coefficient < 0)
            return false;
    return result.constant >= 0;
}

/* e >= f, for some f that is known to be nonnegative */
static bool by_fact(tg_shapes *s, tg_expr e)
{
    TG_EACH(fact, s->facts) {
        tg_expr_kind kind = (*fact)->kind;
        if (kind != TG_EXPR_NONNEGATIVE && kind != TG_EXPR_ZERO)
            continue;
        tg_expr f = (*fact)->args[0];
        if (f->kind != TG_EXPR_SUM || f->count < 2) /* the bounds know these already */
            continue;
        if (tg_bounds(s, tg_expr_sub(s, e, f)).min >= 0 ||
            (kind == TG_EXPR_ZERO && tg_bounds(s, tg_expr_add(s, e, f)).min >= 0))
            return true;
    }
    return false;
}

/* rest + k * (a // c) >= 0, from c * (a // c) == a - a % c */
static bool by_quotient(tg_shapes *s, tg_expr rest, int64_t k, tg_expr quotient)
{
    tg_expr a = quotient->args[0], c = quotient->args[1];
    if (!tg_expr_is_int(c))
        return false;
    tg_range remainder = tg_bounds(s, tg_expr_mod(s, a, c));
    tg_expr worst = tg_expr_sub(s, a, tg_expr_int(s, k > 0 ? remainder.max : remainder.min));
    tg_expr scaled = tg_expr_add(s, tg_expr_mul(s, c, rest), tg_expr_linear(s, k, worst, 0));
    return is_nonnegative(s, tg_expr_linear(s, 1, scaled, c->value - 1));
}

/* rest + k * atom >= 0, by removing the atom */
static bool by_atom(tg_shapes *s, tg_expr rest, int64_t k, tg_expr atom)
{
    if (atom->kind == TG_EXPR_FLOORDIV)
        return by_quotient(s, rest, k, atom);
    if (atom->kind == TG_EXPR_MOD) { /* a % c == a - c * (a // c) */
        tg_expr a = atom->args[0], c = atom->args[1];
        if (!tg_expr_is_int(c))
            return false;
        tg_expr expanded = tg_expr_sub(s, a, tg_expr_mul(s, c, tg_expr_floordiv(s, a, c)));
        return is_nonnegative(s, tg_expr_add(s, rest, tg_expr_linear(s, k, expanded, 0)));
    }
    /* a & b <= a, if a >= 0 */
    for (int i = 0; atom->kind == TG_EXPR_BIT_AND && k < 0 && i < 2; i++)
        if (tg_bounds(s, atom->args[i]).min >= 0 &&
            is_nonnegative(s, tg_expr_add(s, rest, tg_expr_linear(s, k, atom->args[i], 0))))
            return true;
    if (atom->kind != TG_EXPR_MIN && atom->kind != TG_EXPR_MAX)
        return false;
    bool one_is_enough = (atom->kind == TG_EXPR_MAX) == (k > 0);
    for (int i = 0; i < 2; i++) {
        tg_expr with_operand = tg_expr_add(s, rest, tg_expr_linear(s, k, atom->args[i], 0));
        if (is_nonnegative(s, with_operand) == one_is_enough)
            return one_is_enough;
    }
    return !one_is_enough;
}

static bool is_nonnegative(tg_shapes *s, tg_expr e)
{
    tg_range bounds = tg_bounds(s, e);
    if (bounds.min >= 0)
        return true;
    if (bounds.max < 0 || s->steps_left <= 0)
        return false;
    s->steps_left--;
    tg_polynomial p;
    tg_polynomial_of(e, &p);
    if (by_signs(s, &p) || by_fact(s, e))
        return true;
    for (size_t i = 0; i < p.count; i++) {
        tg_term term = p.terms[i];
        tg_expr rest = tg_expr_sub(s, e, tg_expr_linear(s, term.coefficient, term.monomial, 0));
        if (by_atom(s, rest, term.coefficient, term.monomial))
            return true;
    }
    return false;
}

static bool follows(tg_shapes *s, tg_expr condition)
{
    if (tg_bounds(s, condition).min > 0)
        return true;
    if (!tg_expr_is_condition(condition))
        return false;
    tg_expr a = condition->args[0];
    switch (condition->kind) {
    case TG_EXPR_NONNEGATIVE:
        return is_nonnegative(s, a);
    case TG_EXPR_ZERO:
        return is_nonnegative(s, a) && is_nonnegative(s, tg_expr_linear(s, -1, a, 0));
    case TG_EXPR_NONZERO:
        return is_nonnegative(s, tg_expr_linear(s, 1, a, -1)) ||
               is_nonnegative(s, tg_expr_linear(s, -1, a, -1));
    case TG_EXPR_AND:
        return follows(s, a) && follows(s, condition->args[1]);
    case TG_EXPR_OR:
        return follows(s, a) || follows(s, condition->args[1]);
    default:
        return false;
    }
}

/* Whether the facts allow these values. */
static bool is_possible(const tg_expr *facts, size_t count, const int64_t *values)
{
    for (size_t i = 0; i < count; i++) {
        tg_number truth;
        if (tg_evaluate(facts[i], values, &truth) && !truth.integer)
            return false;
    }
    return true;
}

/* The facts that speak of no symbol but the `used` ones. */
static size_t facts_within(tg_shapes *s, tg_arena *scratch, const bool *used, tg_expr *out)
{
    size_t count = 0;
    TG_EACH(fact, s->facts) {
        bool *needed = TG_NEW(scratch, bool, s->symbols.count), within = true;
        tg_expr_mark_symbols(*fact, needed);
        for (size_t i = 0; i < s->symbols.count; i++)
            within &= used[i] || !needed[i];
        if (within)
            out[count++] = *fact;
    }
    return count;
}

static tg_truth by_trying_each_size(tg_shapes *s, tg_arena *scratch, tg_expr condition)
{
    size_t count = s->symbols.count;
    bool *used = TG_NEW(scratch, bool, count);
    tg_range *ranges = TG_NEW(scratch, tg_range, count);
    tg_expr_mark_symbols(condition, used);
    int64_t points = 1;
    for (size_t i = 0; i < count; i++) {
        if (used[i])
            ranges[i] = tg_bounds(s, s->symbols.items[i]->expr);
        if ((uint64_t)ranges[i].max - (uint64_t)ranges[i].min >= POINT_LIMIT ||
            (points *= ranges[i].max - ranges[i].min + 1) > POINT_LIMIT)
            return TG_OPEN;
    }
    tg_expr *facts = TG_NEW(scratch, tg_expr, s->facts.count);
    size_t fact_count = facts_within(s, scratch, used, facts);
    int64_t *values = TG_NEW(scratch, int64_t, count);
    bool seen[2] = {false, false};
    for (int64_t point = 0; point < points && !(seen[0] && seen[1]); point++) {
        int64_t rest = point;
        for (size_t i = 0; i < count; i++) {
            int64_t width = ranges[i].max - ranges[i].min + 1;
            values[i] = ranges[i].min + rest % width;
            rest /= width;
        }
        tg_number truth;
        if (!tg_evaluate(condition, values, &truth))
            return TG_OPEN;
        if (!seen[truth.integer != 0] && is_possible(facts, fact_count, values))
            seen[truth.integer != 0] = true;
    }
    return seen[0] == seen[1] ? TG_OPEN : seen[1] ? TG_PROVED : TG_REFUTED;
}

/* `e` with each symbol that an equation has solved replaced by its solution. A solution speaks
 * only of older symbols, so one pass from the oldest resolves them all. */
static tg_expr apply_equations(tg_shapes *s, tg_arena *scratch, tg_expr e)
{
    tg_expr *solutions = TG_NEW(scratch, tg_expr, s->symbols.count);
    for (size_t i = 0; i < s->symbols.count; i++)
        if (s->symbols.items[i]->equal_to)
            solutions[i] = tg_expr_substitute(s, s->symbols.items[i]->equal_to, solutions);
    return tg_expr_substitute(s, e, solutions);
}

static bool is_theorem(tg_shapes *s, tg_arena *scratch, tg_expr goal)
{
    if (follows(s, goal))
        return true;
    if (s->steps_left <= 0)
        return false;
    s->steps_left--;
    tg_expr solved = apply_equations(s, scratch, goal);
    return solved != goal && follows(s, solved);
}

static tg_truth search(tg_shapes *s, tg_arena *scratch, tg_expr condition)
{
    /* The traced sizes satisfy every guard, so only what holds at them can be a theorem. */
    bool holds_as_traced = tg_hint(condition) != 0;
    if ((holds_as_traced || condition->is_from_data) && is_theorem(s, scratch, condition))
        return TG_PROVED;
    if ((!holds_as_traced || condition->is_from_data) &&
        is_theorem(s, scratch, tg_expr_not(s, condition)))
        return TG_REFUTED;
    return s->steps_left > 0 ? by_trying_each_size(s, scratch, condition) : TG_OPEN;
}

tg_truth tg_decide(tg_shapes *s, tg_expr condition)
{
    if (tg_expr_is_int(condition))
        return condition->value ? TG_PROVED : TG_REFUTED;
    struct tg_knowledge *known = condition->knowledge;
    if (known->truth_age == s->age + 1)
        return known->truth;
    known->truth = TG_OPEN; /* what a proof gets if it comes to ask its own question */
    known->truth_age = s->age + 1;

    /* Constructors ask questions too: those share the steps of the proof that called them. */
    bool was_overflowed = s->overflowed;
    if (s->proof_depth++ == 0)
        s->steps_left = STEP_LIMIT;
    s->overflowed = false;
    tg_arena scratch = {0};
    tg_truth truth = search(s, &scratch, condition);
    tg_arena_free(&scratch);
    known->truth = s->overflowed ? TG_OPEN : truth;
    s->overflowed = was_overflowed;
    s->proof_depth--;
    return known->truth;
}

bool tg_proves(tg_shapes *s, tg_expr condition)
{
    return tg_decide(s, condition) == TG_PROVED;
}

/* A comparison whose difference overflows is open, and does not spoil its operands. */
static bool proves_comparison(tg_shapes *s, tg_expr (*compare)(tg_shapes *, tg_expr, tg_expr),
                              tg_expr a, tg_expr b)
{
    bool was_overflowed = s->overflowed;
    s->overflowed = false;
    tg_expr condition = compare(s, a, b);
    bool proved = !s->overflowed && tg_proves(s, condition);
    s->overflowed = was_overflowed;
    return proved;
}

bool tg_proves_equal(tg_shapes *s, tg_expr a, tg_expr b)
{
    bool may_hold = a->is_from_data || b->is_from_data || tg_hint(a) == tg_hint(b);
    return a == b || (may_hold && proves_comparison(s, tg_expr_eq, a, b));
}

bool tg_proves_at_most(tg_shapes *s, tg_expr a, tg_expr b)
{
    if (tg_expr_is_int(a) && tg_expr_is_int(b))
        return a->value <= b->value;
    bool may_hold = a->is_from_data || b->is_from_data || tg_hint(a) <= tg_hint(b);
    return may_hold && proves_comparison(s, tg_expr_le, a, b);
}

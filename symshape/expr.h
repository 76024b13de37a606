/* Symbolic integers, conditions and reals.
 *
 * Expressions are interned and kept in a normal form, so two that are written alike after
 * simplification are the same pointer. An integer is a sum of products of atoms: symbols, floor
 * divisions and the like. Division and modulo are Python's. A condition is an integer that is 0 or
 * 1. Constructors use what has been assumed so far, so an expression is only good where the guards
 * that precede it hold.
 *
 * Expressions share their parts, and one that is written out may double with each step that made
 * it. So a part that has grown long counts as a name in those around it: walks do it once, and
 * printers define it once. */
#ifndef TG_SYMSHAPE_EXPR_H
#define TG_SYMSHAPE_EXPR_H

#include <stdbool.h>
#include <stdint.h>

#include "support/map.h"
#include "tables/kinds.h"

typedef enum {
    TG_INTEGER_SORT,
    TG_ROUNDING_SORT,   /* an integer that is made from a real */
    TG_COMPARISON_SORT, /* a condition that holds its one integer against 0 */
    TG_CONDITION_SORT,  /* any other */
    TG_REAL_SORT,       /* rounding makes their algebra unsafe, so they stay as written */
} tg_expr_sort;

// clang-format off
#define TG_EXPR_KINDS(X) \
    X(TG_EXPR_INT, TG_INTEGER_SORT) \
    X(TG_EXPR_SYMBOL, TG_INTEGER_SORT) \
    X(TG_EXPR_SUM, TG_INTEGER_SORT) /* value + each coefficient times its argument */ \
    X(TG_EXPR_PRODUCT, TG_INTEGER_SORT) /* of two or more atoms */ \
    X(TG_EXPR_FLOORDIV, TG_INTEGER_SORT) \
    X(TG_EXPR_MOD, TG_INTEGER_SORT) \
    X(TG_EXPR_MIN, TG_INTEGER_SORT) \
    X(TG_EXPR_MAX, TG_INTEGER_SORT) \
    X(TG_EXPR_POWER, TG_INTEGER_SORT) /* with an exponent that is not negative */ \
    X(TG_EXPR_BIT_AND, TG_INTEGER_SORT) \
    X(TG_EXPR_GROUP, TG_INTEGER_SORT) /* a sum of many terms, as one term of a longer one */ \
    X(TG_EXPR_FLOOR, TG_ROUNDING_SORT) \
    X(TG_EXPR_CEIL, TG_ROUNDING_SORT) \
    X(TG_EXPR_TRUNC, TG_ROUNDING_SORT) \
    X(TG_EXPR_ROUND, TG_ROUNDING_SORT) /* halves go to the even side */ \
    X(TG_EXPR_NONNEGATIVE, TG_COMPARISON_SORT) \
    X(TG_EXPR_ZERO, TG_COMPARISON_SORT) \
    X(TG_EXPR_NONZERO, TG_COMPARISON_SORT) \
    X(TG_EXPR_AND, TG_CONDITION_SORT) \
    X(TG_EXPR_OR, TG_CONDITION_SORT) \
    X(TG_EXPR_REAL_LESS, TG_CONDITION_SORT) \
    X(TG_EXPR_REAL_EQUAL, TG_CONDITION_SORT) \
    X(TG_EXPR_REAL, TG_REAL_SORT) \
    X(TG_EXPR_REAL_SYMBOL, TG_REAL_SORT) /* always from data */ \
    X(TG_EXPR_TO_REAL, TG_REAL_SORT) \
    X(TG_EXPR_REAL_ADD, TG_REAL_SORT) \
    X(TG_EXPR_REAL_MUL, TG_REAL_SORT) \
    X(TG_EXPR_REAL_DIV, TG_REAL_SORT) \
    X(TG_EXPR_REAL_POW, TG_REAL_SORT) \
    X(TG_EXPR_REAL_SQRT, TG_REAL_SORT) \
    X(TG_EXPR_REAL_MIN, TG_REAL_SORT) \
    X(TG_EXPR_REAL_MAX, TG_REAL_SORT)
// clang-format on

typedef enum { TG_EXPR_KINDS(TG_ENUMERATOR) } tg_expr_kind;

static inline tg_expr_sort tg_sort_of(tg_expr_kind kind)
{
#define TG_SORT_OF(kind, sort) [kind] = (sort),
    static const tg_expr_sort sorts[] = {TG_EXPR_KINDS(TG_SORT_OF)};
    return sorts[kind];
}

/* Both ends are included. -TG_UNBOUNDED and TG_UNBOUNDED stand for no bound. */
#define TG_UNBOUNDED INT64_MAX
typedef struct {
    int64_t min, max;
} tg_range;

static inline int64_t tg_clamped(int64_t value, tg_range range)
{
    return value < range.min ? range.min : value > range.max ? range.max : value;
}

typedef const struct tg_expr_node *tg_expr;

typedef struct {
    const char *name;
    const char *source; /* what gives it its value, such as "x.shape[0]" */
    int64_t hint;       /* its value when the model was traced; from data, a likely one */
    size_t index;       /* in tg_shapes.symbols */
    tg_expr expr;
    tg_expr equal_to;  /* what an assumed equation says it is, if any */
    tg_range promised; /* by the user. It proves nothing, but witnesses keep to it. */
    bool began_as_one; /* a size that changes from round to round, or from call to call */
} tg_symbol;

struct tg_expr_node {
    tg_expr_kind kind;
    size_t id; /* the order of creation, which is also the order of terms and factors */
    int64_t value;
    double real;
    tg_symbol *symbol;
    bool is_from_data; /* it has a symbol whose value is known only in the course of a call */
    size_t count;
    const tg_expr *args;
    const int64_t *coefficients;
    bool is_long;
    size_t part_count;
    const tg_expr *parts; /* the long expressions inside it, each after its own */
    double written_size;  /* in nodes, with each part written out wherever it is used */
    struct tg_knowledge *knowledge;
};

/* The expressions of one model, and what is assumed about them. */
typedef struct {
    tg_arena *arena;
    tg_map interned;
    TG_LIST(tg_symbol *) symbols;
    TG_LIST(struct tg_guard *) guards;
    TG_LIST(tg_expr) facts;            /* what is assumed, with each conjunction taken apart */
    TG_LIST(struct tg_lesson) lessons; /* what the facts have changed, to undo it */
    size_t age;                        /* counts the changes to the facts */
    bool has_moved_hints;              /* or may, in a branch that the example need not take */
    bool is_logged;                    /* not a scratch copy, so TG_LOGS shows it */
    bool overflowed;             /* an expression passed 64 bits, or grew too long, and is wrong */
    int steps_left, proof_depth; /* of the proof in progress */
} tg_shapes;

tg_shapes *tg_shapes_new(tg_arena *arena);

/* `range` is what holds by construction, and so needs no guard. */
tg_expr tg_expr_symbol(tg_shapes *s, const char *name, const char *source, int64_t hint,
                       tg_range range);
/* Kind is TG_EXPR_SYMBOL or TG_EXPR_REAL_SYMBOL. */
tg_expr tg_expr_data_symbol(tg_shapes *s, tg_expr_kind kind, const char *name, const char *source,
                            tg_range range);
tg_expr tg_expr_int(tg_shapes *s, int64_t value);
tg_expr tg_expr_real(tg_shapes *s, double value);

/* As in Python, these give a real if either operand is one. */
tg_expr tg_expr_add(tg_shapes *s, tg_expr a, tg_expr b);
tg_expr tg_expr_sub(tg_shapes *s, tg_expr a, tg_expr b);
tg_expr tg_expr_mul(tg_shapes *s, tg_expr a, tg_expr b);
tg_expr tg_expr_min(tg_shapes *s, tg_expr a, tg_expr b);
tg_expr tg_expr_max(tg_shapes *s, tg_expr a, tg_expr b);
/* sum + term, for a sum that may grow to any number of terms. Past some dozens, they are no longer
 * all in one polynomial: the prover still sees that two such sums are equal, but little else. */
tg_expr tg_expr_extend_sum(tg_shapes *s, tg_expr sum, tg_expr term);
/* factor * a + offset, for an integer a */
tg_expr tg_expr_linear(tg_shapes *s, int64_t factor, tg_expr a, int64_t offset);

/* For integers. A zero divisor gives 0: whoever divides must guard against it. */
tg_expr tg_expr_floordiv(tg_shapes *s, tg_expr a, tg_expr b);
tg_expr tg_expr_mod(tg_shapes *s, tg_expr a, tg_expr b);
/* Whoever raises to a power must guard against a negative one. */
tg_expr tg_expr_power(tg_shapes *s, tg_expr base, tg_expr exponent);
tg_expr tg_expr_bit_and(tg_shapes *s, tg_expr a, tg_expr b);
/* a / b rounded up, for b > 0 */
tg_expr tg_expr_ceildiv(tg_shapes *s, tg_expr a, tg_expr b);
/* The q with a == q * b as polynomials, or NULL. */
tg_expr tg_expr_exact_quotient(tg_shapes *s, tg_expr a, tg_expr b);

tg_expr tg_expr_eq(tg_shapes *s, tg_expr a, tg_expr b);
tg_expr tg_expr_ne(tg_shapes *s, tg_expr a, tg_expr b);
tg_expr tg_expr_lt(tg_shapes *s, tg_expr a, tg_expr b);
tg_expr tg_expr_le(tg_shapes *s, tg_expr a, tg_expr b);
tg_expr tg_expr_gt(tg_shapes *s, tg_expr a, tg_expr b);
tg_expr tg_expr_ge(tg_shapes *s, tg_expr a, tg_expr b);
tg_expr tg_expr_and(tg_shapes *s, tg_expr a, tg_expr b);
tg_expr tg_expr_or(tg_shapes *s, tg_expr a, tg_expr b);
tg_expr tg_expr_not(tg_shapes *s, tg_expr a);
/* For integers a and b. */
tg_expr tg_expr_select(tg_shapes *s, tg_expr condition, tg_expr a, tg_expr b);
/* `e` as one term, which products and sums do not take apart. */
tg_expr tg_expr_grouped(tg_shapes *s, tg_expr e);

tg_expr tg_expr_to_real(tg_shapes *s, tg_expr a);
/* Any kind that takes reals. Integer operands are converted. `b` is NULL for kinds that take one.
 */
tg_expr tg_expr_of_reals(tg_shapes *s, tg_expr_kind kind, tg_expr a, tg_expr b);

/* `e` with each symbol replaced by replacements[its index], where that is not NULL. */
tg_expr tg_expr_substitute(tg_shapes *s, tg_expr e, const tg_expr *replacements);
/* Whether `test` holds of `e` or of anything in it. It is tried on operands before their users. */
typedef bool tg_expr_test(tg_expr e, void *context);
bool tg_expr_any(tg_expr e, tg_expr_test *test, void *context);
bool tg_mentions(tg_expr e, const tg_symbol *symbol);
/* Sets used[index] for each symbol in `e`. */
void tg_expr_mark_symbols(tg_expr e, bool *used);
/* If `e` is factor * symbol + offset, gives the symbol. Otherwise NULL. */
tg_symbol *tg_expr_as_linear(tg_expr e, int64_t *out_factor, int64_t *out_offset);

static inline bool tg_expr_is_int(tg_expr e)
{
    return e->kind == TG_EXPR_INT;
}

static inline bool tg_expr_is(tg_expr e, int64_t value)
{
    return e->kind == TG_EXPR_INT && e->value == value;
}

static inline bool tg_expr_is_real(tg_expr e)
{
    return tg_sort_of(e->kind) == TG_REAL_SORT;
}

static inline bool tg_expr_is_condition(tg_expr e)
{
    return tg_sort_of(e->kind) == TG_COMPARISON_SORT || tg_sort_of(e->kind) == TG_CONDITION_SORT;
}

/* Whether it holds no symbol. */
static inline bool tg_expr_is_number(tg_expr e)
{
    return e->kind == TG_EXPR_INT || e->kind == TG_EXPR_REAL;
}

static inline double tg_expr_number(tg_expr e)
{
    return e->kind == TG_EXPR_REAL ? e->real : (double)e->value;
}

#endif

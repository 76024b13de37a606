/* Interning, and the ring of polynomials over atoms: what makes the normal form. */
#include "symshape/polynomial.h"

#include <stdlib.h>
#include <string.h>

tg_shapes *tg_shapes_new(tg_arena *arena)
{
    tg_shapes *s = TG_NEW(arena, tg_shapes, 1);
    s->arena = s->interned.arena = arena;
    return s;
}

static tg_expr overflow(tg_shapes *s)
{
    s->overflowed = true;
    return tg_expr_int(s, 0);
}

static int by_id(const void *a, const void *b)
{
    const size_t first = (*(const tg_expr *)a)->id, second = (*(const tg_expr *)b)->id;
    return (first > second) - (first < second);
}

static void list_parts(tg_arena *arena, struct tg_expr_node *node)
{
    tg_arena scratch = {0};
    TG_LIST(tg_expr) all = {0};
    for (size_t i = 0; i < node->count; i++) {
        tg_expr arg = node->args[i];
        for (size_t j = 0; j < arg->part_count + arg->is_long; j++)
            TG_PUSH(&scratch, all, j < arg->part_count ? arg->parts[j] : arg);
    }
    if (!all.count)
        return;
    qsort(all.items, all.count, sizeof(tg_expr), by_id);
    for (size_t i = 0; i < all.count; i++)
        if (!i || all.items[i] != all.items[i - 1])
            all.items[node->part_count++] = all.items[i];
    node->parts = tg_duplicate(arena, all.items, node->part_count, sizeof(tg_expr));
    tg_arena_free(&scratch);
}

static tg_expr new_node(tg_shapes *s, struct tg_expr_node node)
{
    struct tg_knowledge *known = node.knowledge = TG_NEW(s->arena, struct tg_knowledge, 1);
    *known = (struct tg_knowledge){{-TG_UNBOUNDED, TG_UNBOUNDED}, .nodes = 1};
    node.id = s->interned.count;
    node.args = tg_duplicate(s->arena, node.args, node.count, sizeof(tg_expr));
    if (node.coefficients)
        node.coefficients = tg_duplicate(s->arena, node.coefficients, node.count, 8);
    node.written_size = 1;
    for (size_t i = 0; i < node.count; i++) {
        const struct tg_knowledge *of_arg = node.args[i]->knowledge;
        known->nodes += node.args[i]->is_long ? 1 : of_arg->nodes;
        known->depth = of_arg->depth < known->depth ? known->depth : of_arg->depth + 1;
        node.written_size += node.args[i]->written_size;
        node.is_from_data |= node.args[i]->is_from_data;
    }
    node.is_long = known->nodes > TG_SHORT_NODES;
    list_parts(s->arena, &node);
    return tg_duplicate(s->arena, &node, 1, sizeof node);
}

static tg_expr intern(tg_shapes *s, struct tg_expr_node node)
{
    int64_t key[3 + 2 * TG_MAX_TERMS] = {node.kind, node.value};
    memcpy(&key[2], &node.real, sizeof node.real);
    if (node.symbol) /* its index is used again once it is forgotten */
        key[2] = (intptr_t)node.symbol;
    size_t length = 3;
    for (size_t i = 0; i < node.count; i++) {
        key[length++] = (int64_t)node.args[i]->id;
        key[length++] = node.coefficients ? node.coefficients[i] : 0;
    }
    void **slot = tg_map_slot(&s->interned, key, length * sizeof *key);
    if (!*slot)
        *slot = (void *)new_node(s, node);
    tg_expr e = *slot;
    return e->part_count > TG_MAX_PARTS || e->knowledge->depth > TG_MAX_DEPTH ? overflow(s) : e;
}

tg_expr tg_expr_intern(tg_shapes *s, tg_expr_kind kind, tg_expr a, tg_expr b)
{
    tg_expr args[] = {a, b};
    return intern(s, (struct tg_expr_node){.kind = kind, .count = b ? 2 : 1, .args = args});
}

tg_expr tg_expr_int(tg_shapes *s, int64_t value)
{
    return intern(s, (struct tg_expr_node){.kind = TG_EXPR_INT, .value = value});
}

tg_expr tg_expr_real(tg_shapes *s, double value)
{
    return intern(s, (struct tg_expr_node){.kind = TG_EXPR_REAL, .real = value});
}

static tg_expr add_symbol(tg_shapes *s, struct tg_expr_node node, tg_symbol symbol, tg_range range)
{
    symbol.index = s->symbols.count;
    symbol.promised = (tg_range){-TG_UNBOUNDED, TG_UNBOUNDED};
    node.value = (int64_t)symbol.index;
    node.symbol = tg_duplicate(s->arena, &symbol, 1, sizeof symbol);
    TG_PUSH(s->arena, s->symbols, node.symbol);
    tg_expr e = node.symbol->expr = intern(s, node);
    e->knowledge->assumed = range;
    return e;
}

tg_expr tg_expr_symbol(tg_shapes *s, const char *name, const char *source, int64_t hint,
                       tg_range range)
{
    return add_symbol(s, (struct tg_expr_node){TG_EXPR_SYMBOL}, (tg_symbol){name, source, hint},
                      range);
}

tg_expr tg_expr_data_symbol(tg_shapes *s, tg_expr_kind kind, const char *name, const char *source,
                            tg_range range)
{
    enum { LIKELY_SIZE = 64 };
    return add_symbol(s, (struct tg_expr_node){kind, .is_from_data = true},
                      (tg_symbol){name, source, tg_clamped(LIKELY_SIZE, range)}, range);
}

int64_t tg_floor_divide(int64_t a, int64_t b)
{
    if (b == 0 || b == -1)
        return b ? (int64_t)(0 - (uint64_t)a) : 0;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

int64_t tg_floor_modulo(int64_t a, int64_t b)
{
    int64_t remainder = b == 0 || b == -1 ? 0 : a % b;
    return remainder && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

/* a * b + c. INT64_MIN counts as an overflow, so that every result can be negated. */
static int64_t multiply_add(tg_shapes *s, int64_t a, int64_t b, int64_t c)
{
    int64_t result;
    if (!__builtin_mul_overflow(a, b, &result) && !__builtin_add_overflow(result, c, &result) &&
        result != INT64_MIN)
        return result;
    s->overflowed = true;
    return 0;
}

void tg_polynomial_of(tg_expr e, tg_polynomial *out)
{
    if (e->kind != TG_EXPR_INT && e->kind != TG_EXPR_SUM) {
        out->constant = 0;
        out->count = 1;
        out->terms[0] = (tg_term){1, e};
        return;
    }
    out->constant = e->value;
    out->count = e->count;
    for (size_t i = 0; i < e->count; i++)
        out->terms[i] = (tg_term){e->coefficients[i], e->args[i]};
}

tg_expr tg_polynomial_expr(tg_shapes *s, const tg_polynomial *p)
{
    tg_expr args[TG_MAX_TERMS];
    int64_t coefficients[TG_MAX_TERMS];
    size_t count = 0;
    for (size_t i = 0; i < p->count; i++) {
        args[count] = p->terms[i].monomial;
        coefficients[count] = p->terms[i].coefficient;
        count += coefficients[count] != 0;
    }
    if (count == 0)
        return tg_expr_int(s, p->constant);
    if (count == 1 && coefficients[0] == 1 && p->constant == 0)
        return args[0];
    return intern(s, (struct tg_expr_node){.kind = TG_EXPR_SUM,
                                           .value = p->constant,
                                           .count = count,
                                           .args = args,
                                           .coefficients = coefficients});
}

/* p += coefficient * monomial, where a NULL monomial is 1 */
static void add_term(tg_shapes *s, tg_polynomial *p, int64_t coefficient, tg_expr monomial)
{
    if (!monomial) {
        p->constant = multiply_add(s, 1, coefficient, p->constant);
        return;
    }
    size_t at = 0;
    while (at < p->count && p->terms[at].monomial->id < monomial->id)
        at++;
    if (at < p->count && p->terms[at].monomial == monomial) {
        p->terms[at].coefficient = multiply_add(s, 1, coefficient, p->terms[at].coefficient);
    } else if (p->count == TG_MAX_TERMS) {
        s->overflowed = true;
    } else {
        memmove(&p->terms[at + 1], &p->terms[at], (p->count++ - at) * sizeof(tg_term));
        p->terms[at] = (tg_term){coefficient, monomial};
    }
}

/* Term `index` of `p`, where the one past the last is the constant. */
static tg_term term_at(const tg_polynomial *p, size_t index)
{
    return index < p->count ? p->terms[index] : (tg_term){p->constant, NULL};
}

size_t tg_monomial_factors(const tg_expr *monomial, const tg_expr **out_factors)
{
    bool is_product = *monomial && (*monomial)->kind == TG_EXPR_PRODUCT;
    *out_factors = is_product ? (*monomial)->args : monomial;
    return is_product ? (*monomial)->count : *monomial != NULL;
}

static tg_expr monomial_of(tg_shapes *s, const tg_expr *factors, size_t count)
{
    if (count < 2)
        return count ? factors[0] : NULL;
    return intern(s,
                  (struct tg_expr_node){.kind = TG_EXPR_PRODUCT, .count = count, .args = factors});
}

static tg_expr multiply_monomials(tg_shapes *s, tg_expr a, tg_expr b)
{
    const tg_expr *left, *right;
    size_t left_count = tg_monomial_factors(&a, &left),
           right_count = tg_monomial_factors(&b, &right);
    if (left_count + right_count > TG_MAX_FACTORS) {
        s->overflowed = true;
        return NULL;
    }
    tg_expr merged[TG_MAX_FACTORS];
    size_t i = 0, j = 0;
    while (i < left_count || j < right_count) {
        size_t at = i + j;
        bool from_left = j == right_count || (i < left_count && left[i]->id < right[j]->id);
        merged[at] = from_left ? left[i++] : right[j++];
    }
    return monomial_of(s, merged, i + j);
}

/* a + factor * b */
static tg_expr add_multiple(tg_shapes *s, tg_expr a, int64_t factor, tg_expr b)
{
    tg_polynomial sum, added;
    tg_polynomial_of(a, &sum);
    tg_polynomial_of(b, &added);
    for (size_t i = 0; i <= added.count; i++) {
        tg_term term = term_at(&added, i);
        add_term(s, &sum, multiply_add(s, factor, term.coefficient, 0), term.monomial);
    }
    return tg_polynomial_expr(s, &sum);
}

tg_expr tg_expr_linear(tg_shapes *s, int64_t factor, tg_expr a, int64_t offset)
{
    return add_multiple(s, tg_expr_int(s, offset), factor, a);
}

tg_expr tg_expr_add(tg_shapes *s, tg_expr a, tg_expr b)
{
    if (tg_expr_is_real(a) || tg_expr_is_real(b))
        return tg_expr_of_reals(s, TG_EXPR_REAL_ADD, a, b);
    return add_multiple(s, a, 1, b);
}

static tg_expr grouped(tg_shapes *s, tg_expr e)
{
    return e->kind == TG_EXPR_SUM && e->count >= TG_MAX_TERMS / 2
               ? tg_expr_intern(s, TG_EXPR_GROUP, e, NULL)
               : e;
}

tg_expr tg_expr_extend_sum(tg_shapes *s, tg_expr sum, tg_expr term)
{
    return tg_expr_add(s, grouped(s, sum), grouped(s, term));
}

static int oldest_first(const void *a, const void *b)
{
    return by_id(&((const tg_term *)a)->monomial, &((const tg_term *)b)->monomial);
}

typedef TG_LIST(tg_term) term_list;

/* Takes out the newest monomial, with all its coefficients added up. */
static tg_term take_newest(tg_shapes *s, term_list *terms)
{
    qsort(terms->items, terms->count, sizeof(tg_term), oldest_first);
    tg_term newest = terms->items[--terms->count];
    while (terms->count && terms->items[terms->count - 1].monomial == newest.monomial)
        newest.coefficient =
            multiply_add(s, 1, terms->items[--terms->count].coefficient, newest.coefficient);
    return newest;
}

/* No older group holds the newest term, so nothing is left that could cancel it. */
bool tg_cancels_ungrouped(tg_shapes *s, tg_expr e)
{
    tg_arena scratch = {0};
    term_list terms = {0};
    int64_t constant = 0;
    bool cancels = true;
    TG_PUSH(&scratch, terms, {1, e});
    while (terms.count && cancels) {
        const tg_term term = take_newest(s, &terms);
        tg_expr sum = term.monomial->kind == TG_EXPR_GROUP ? term.monomial->args[0] : term.monomial;
        if (!term.coefficient || !(cancels = sum->kind == TG_EXPR_SUM))
            continue;
        constant = multiply_add(s, term.coefficient, sum->value, constant);
        for (size_t i = 0; i < sum->count; i++)
            TG_PUSH(&scratch, terms,
                    {multiply_add(s, term.coefficient, sum->coefficients[i], 0), sum->args[i]});
    }
    tg_arena_free(&scratch);
    return cancels && !constant;
}

tg_expr tg_expr_sub(tg_shapes *s, tg_expr a, tg_expr b)
{
    if (tg_expr_is_real(a) || tg_expr_is_real(b))
        return tg_expr_add(s, a, tg_expr_mul(s, tg_expr_int(s, -1), b));
    return add_multiple(s, a, -1, b);
}

tg_expr tg_expr_mul(tg_shapes *s, tg_expr a, tg_expr b)
{
    if (tg_expr_is_real(a) || tg_expr_is_real(b))
        return tg_expr_of_reals(s, TG_EXPR_REAL_MUL, a, b);
    tg_polynomial left, right, product;
    tg_polynomial_of(a, &left);
    tg_polynomial_of(b, &right);
    tg_polynomial_of(tg_expr_int(s, 0), &product);
    for (size_t i = 0; i <= left.count; i++) {
        for (size_t j = 0; j <= right.count; j++) {
            tg_term x = term_at(&left, i), y = term_at(&right, j);
            int64_t coefficient = multiply_add(s, x.coefficient, y.coefficient, 0);
            if (coefficient)
                add_term(s, &product, coefficient, multiply_monomials(s, x.monomial, y.monomial));
        }
    }
    return tg_polynomial_expr(s, &product);
}

/* An order of monomials that multiplication keeps, as long division needs. */
static bool monomial_is_greater(tg_expr a, tg_expr b)
{
    const tg_expr *left, *right;
    size_t left_count = tg_monomial_factors(&a, &left),
           right_count = tg_monomial_factors(&b, &right);
    if (left_count != right_count)
        return left_count > right_count;
    for (size_t i = 0; i < left_count; i++)
        if (left[i] != right[i])
            return left[i]->id < right[i]->id;
    return false;
}

static tg_term leading_term(tg_expr e)
{
    tg_polynomial p;
    tg_polynomial_of(e, &p);
    tg_term leading = {p.constant, NULL};
    for (size_t i = 0; i < p.count; i++)
        if (monomial_is_greater(p.terms[i].monomial, leading.monomial))
            leading = p.terms[i];
    return leading;
}

/* a / b where that is a term, else NULL */
static tg_expr divide_terms(tg_shapes *s, tg_term a, tg_term b)
{
    const tg_expr *above, *below;
    size_t above_count = tg_monomial_factors(&a.monomial, &above);
    size_t below_count = tg_monomial_factors(&b.monomial, &below);
    tg_expr kept[TG_MAX_FACTORS];
    size_t kept_count = 0, cancelled = 0;
    for (size_t i = 0; i < above_count; i++) {
        if (cancelled < below_count && above[i] == below[cancelled])
            cancelled++;
        else
            kept[kept_count++] = above[i];
    }
    if (cancelled < below_count || !b.coefficient || tg_floor_modulo(a.coefficient, b.coefficient))
        return NULL;
    tg_expr monomial = monomial_of(s, kept, kept_count);
    return tg_expr_linear(s, tg_floor_divide(a.coefficient, b.coefficient),
                          monomial ? monomial : tg_expr_int(s, 1), 0);
}

tg_expr tg_expr_exact_quotient(tg_shapes *s, tg_expr a, tg_expr b)
{
    tg_expr quotient = tg_expr_int(s, 0);
    for (int step = 0; !tg_expr_is(a, 0); step++) {
        tg_expr part = divide_terms(s, leading_term(a), leading_term(b));
        if (!part || step == TG_MAX_TERMS)
            return NULL;
        quotient = tg_expr_add(s, quotient, part);
        a = tg_expr_sub(s, a, tg_expr_mul(s, part, b));
    }
    return quotient;
}

int64_t tg_polynomial_gcd(const tg_polynomial *p, int64_t with)
{
    for (size_t i = 0; i < p->count; i++) {
        for (int64_t other = llabs(p->terms[i].coefficient); other;) {
            int64_t remainder = with % other;
            with = other;
            other = remainder;
        }
    }
    return with;
}

tg_expr tg_expr_core(tg_shapes *s, tg_expr e, int64_t *out_scale, int64_t *out_offset)
{
    tg_polynomial p;
    tg_polynomial_of(e, &p);
    int64_t scale = tg_polynomial_gcd(&p, 0);
    if (p.count && p.terms[0].coefficient < 0)
        scale = -scale;
    *out_scale = scale;
    *out_offset = p.constant;
    p.constant = 0;
    for (size_t i = 0; i < p.count; i++)
        p.terms[i].coefficient = tg_floor_divide(p.terms[i].coefficient, scale);
    return tg_polynomial_expr(s, &p);
}

tg_symbol *tg_expr_as_linear(tg_expr e, int64_t *out_factor, int64_t *out_offset)
{
    tg_polynomial p;
    tg_polynomial_of(e, &p);
    if (p.count != 1)
        return NULL;
    *out_factor = p.terms[0].coefficient;
    *out_offset = p.constant;
    return p.terms[0].monomial->symbol;
}

/* Finds the activations that a model has written out, such as x / 2 * (1 + tanh(...)). As one op
 * they take one pass, and fit an epilogue. Formulas are compared as polynomials, so their order and
 * brackets do not matter. */
#include <math.h>

#include "codegen/passes/passes.h"

enum { TERMS = 4, DEEPEST = 6 };

/* The lowest power comes first. */
typedef struct {
    double of[TERMS];
} polynomial;

static const polynomial none = {{NAN, NAN, NAN, NAN}};

static polynomial times(polynomial a, polynomial b)
{
    polynomial product = {0};
    for (int i = 0; i < TERMS; i++) {
        for (int j = 0; j < TERMS; j++) {
            if (i + j < TERMS)
                product.of[i + j] += a.of[i] * b.of[j];
            else if (a.of[i] * b.of[j] != 0)
                return none;
        }
    }
    return product;
}

static bool is_arithmetic(tg_value x)
{
    return tg_is_op(x, TG_MUL) || tg_is_op(x, TG_ADD) ||
           (tg_is_op(x, TG_DIV) && tg_is_number(x->operands[1]));
}

/* `y` as a polynomial of `x`. */
static polynomial in_terms_of(tg_value x, tg_value y, int depth)
{
    if (y == x || tg_is_number(y))
        return y == x ? (polynomial){{0, 1}} : (polynomial){{tg_number_of(y)}};
    if (!depth || !is_arithmetic(y))
        return none;
    polynomial left = in_terms_of(x, y->operands[0], depth - 1);
    if (tg_is_op(y, TG_DIV))
        return times(left, (polynomial){{1 / tg_number_of(y->operands[1])}});
    const polynomial right = in_terms_of(x, y->operands[1], depth - 1);
    if (tg_is_op(y, TG_MUL))
        return times(left, right);
    for (int i = 0; i < TERMS; i++)
        left.of[i] += right.of[i];
    return left;
}

/* To the digits of float32. */
static bool is_near(polynomial a, polynomial b)
{
    for (int i = 0; i < TERMS; i++)
        if (!(fabs(a.of[i] - b.of[i]) <= 0x1p-23 * fabs(b.of[i])))
            return false;
    return true;
}

typedef struct {
    double scale;
    size_t count;
    tg_value factors[2];
} product;

/* False if there are more than two besides numbers. */
static bool add_factors(product *p, tg_value x, int depth)
{
    if (tg_is_number(x)) {
        p->scale *= tg_number_of(x);
        return true;
    }
    if (depth && tg_is_op(x, TG_MUL))
        return add_factors(p, x->operands[0], depth - 1) &&
               add_factors(p, x->operands[1], depth - 1);
    if (p->count == TG_COUNT(p->factors))
        return false;
    p->factors[p->count++] = x;
    return true;
}

/* The function whose result `gate` shifts, or is. */
static tg_value function_in(tg_value gate)
{
    return tg_is_op(gate, TG_ADD) ? gate->operands[tg_is_number(gate->operands[0])] : gate;
}

/* Each is x * outer(function(inner(x))). */
static const struct {
    tg_pointwise op, function;
    polynomial outer, inner;
} activations[] = {
    {TG_SILU, TG_SIGMOID, {{0, 1}}, {{0, 1}}},
    {TG_GELU, TG_ERF, {{0.5, 0.5}}, {{0, M_SQRT1_2}}},
    {TG_GELU_TANH, TG_TANH, {{0.5, 0.5}}, {{0, 0.7978845608028654, 0, 0.035677408136300125}}},
};

static tg_value recognise(tg_builder *b, tg_value node, void *context)
{
    (void)context;
    product p = {1};
    if (!tg_is_op(node, TG_MUL) || node->dtype != TG_FLOAT32 || !add_factors(&p, node, 2) ||
        p.count < 2)
        return NULL;
    for (size_t i = 0; i < 2 * TG_COUNT(activations); i++) {
        tg_value x = p.factors[i % 2], gate = p.factors[!(i % 2)], call = function_in(gate);
        if (tg_is_op(call, activations[i / 2].function) &&
            is_near(times((polynomial){{p.scale}}, in_terms_of(call, gate, 1)),
                    activations[i / 2].outer) &&
            is_near(in_terms_of(x, call->operands[0], DEEPEST), activations[i / 2].inner))
            return tg_unary_op(b, activations[i / 2].op, x);
    }
    return NULL;
}

bool tg_find_activations(tg_builder *b)
{
    return tg_rewrite(b, recognise, NULL);
}

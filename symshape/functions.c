/* The functions that size expressions may call, under each name that they go by. */
#include <string.h>

#include "symshape/parse.h"
#include "symshape/prover.h"

static bool both_integers(tg_expr a, tg_expr b)
{
    return !tg_expr_is_real(a) && !tg_expr_is_real(b);
}

static bool divides(tg_expr a, tg_expr b)
{
    return both_integers(a, b) && !tg_expr_is(b, 0);
}

static tg_expr truth(tg_shapes *s, tg_expr a)
{
    return tg_expr_and(s, a, tg_expr_int(s, 1));
}

static tg_expr identity(tg_shapes *s, tg_expr a)
{
    (void)s;
    return a;
}

static tg_expr negative(tg_shapes *s, tg_expr a)
{
    return tg_expr_mul(s, tg_expr_int(s, -1), a);
}

static tg_expr absolute(tg_shapes *s, tg_expr a)
{
    return tg_expr_max(s, a, negative(s, a));
}

static tg_expr truncated_real(tg_shapes *s, tg_expr a)
{
    return tg_expr_to_real(s, tg_expr_of_reals(s, TG_EXPR_TRUNC, a, NULL));
}

static tg_expr floor_quotient(tg_shapes *s, tg_expr a, tg_expr b)
{
    return divides(a, b) ? tg_expr_floordiv(s, a, b) : NULL;
}

static tg_expr ceil_quotient(tg_shapes *s, tg_expr a, tg_expr b)
{
    return divides(a, b) ? negative(s, tg_expr_floordiv(s, negative(s, a), b)) : NULL;
}

static tg_expr modulo(tg_shapes *s, tg_expr a, tg_expr b)
{
    return divides(a, b) ? tg_expr_mod(s, a, b) : NULL;
}

static tg_expr power(tg_shapes *s, tg_expr base, tg_expr exponent)
{
    if (!both_integers(base, exponent) || (tg_expr_is_int(exponent) && exponent->value < 0))
        return tg_expr_of_reals(s, TG_EXPR_REAL_POW, base, exponent);
    return tg_expr_power(s, base, exponent);
}

static tg_expr shift_left(tg_shapes *s, tg_expr a, tg_expr b)
{
    tg_expr factor = power(s, tg_expr_int(s, 2), b);
    return both_integers(a, factor) ? tg_expr_mul(s, a, factor) : NULL;
}

static tg_expr shift_right(tg_shapes *s, tg_expr a, tg_expr b)
{
    return floor_quotient(s, a, power(s, tg_expr_int(s, 2), b));
}

static bool is_bit(tg_shapes *s, tg_expr e)
{
    return !tg_expr_is_real(e) && tg_bounds(s, e).min >= 0 && tg_bounds(s, e).max <= 1;
}

static tg_expr bitwise_and(tg_shapes *s, tg_expr a, tg_expr b)
{
    if (!both_integers(a, b))
        return NULL;
    return is_bit(s, a) && is_bit(s, b) ? tg_expr_and(s, a, b) : tg_expr_bit_and(s, a, b);
}

/* a + b - times * (a & b) */
static tg_expr sum_less_common_bits(tg_shapes *s, tg_expr a, tg_expr b, int times)
{
    if (!both_integers(a, b))
        return NULL;
    return tg_expr_add(s, tg_expr_add(s, a, b),
                       tg_expr_linear(s, -times, tg_expr_bit_and(s, a, b), 0));
}

static tg_expr bitwise_or(tg_shapes *s, tg_expr a, tg_expr b)
{
    return is_bit(s, a) && is_bit(s, b) ? tg_expr_or(s, a, b) : sum_less_common_bits(s, a, b, 1);
}

static tg_expr bitwise_xor(tg_shapes *s, tg_expr a, tg_expr b)
{
    return sum_less_common_bits(s, a, b, 2);
}

static tg_expr inverted(tg_shapes *s, tg_expr a)
{
    return tg_expr_is_real(a) ? NULL : tg_expr_linear(s, -1, a, -1);
}

static tg_expr difference(tg_shapes *s, tg_expr a, tg_expr b)
{
    return tg_expr_extend_sum(s, a, negative(s, b));
}

typedef struct {
    const char *names; /* each between spaces */
    tg_expr (*unary)(tg_shapes *, tg_expr);
    tg_expr (*binary)(tg_shapes *, tg_expr, tg_expr); /* folds over more operands, from the left */
    tg_expr_kind of_reals;
    size_t count; /* of the operands of `of_reals`; three make a selection */
} function;

static const function functions[] = {
    {" Integer Identity pos ", .unary = identity},
    {" bool ", .unary = truth},
    {" neg ", .unary = negative},
    {" abs Abs ", .unary = absolute},
    {" Not sym_not ", .unary = tg_expr_not},
    {" Float ToFloat float sym_float ", .unary = tg_expr_to_real},
    {" TruncToFloat ", .unary = truncated_real},
    {" Add add sym_sum ", .binary = tg_expr_extend_sum},
    {" sub ", .binary = difference},
    {" Mul mul ", .binary = tg_expr_mul},
    {" FloorDiv CleanDiv floordiv ", .binary = floor_quotient},
    {" CeilDiv ", .binary = ceil_quotient},
    {" Mod PythonMod mod ", .binary = modulo},
    {" Pow PowByNatural pow ", .binary = power},
    {" LShift lshift ", .binary = shift_left},
    {" RShift rshift ", .binary = shift_right},
    {" Min min sym_min ", .binary = tg_expr_min},
    {" Max max sym_max ", .binary = tg_expr_max},
    {" Equality Eq eq ", .binary = tg_expr_eq},
    {" Unequality Ne ne ", .binary = tg_expr_ne},
    {" StrictLessThan Lt lt ", .binary = tg_expr_lt},
    {" LessThan Le le ", .binary = tg_expr_le},
    {" StrictGreaterThan Gt gt ", .binary = tg_expr_gt},
    {" GreaterThan Ge ge ", .binary = tg_expr_ge},
    {" And ", .binary = tg_expr_and},
    {" Or ", .binary = tg_expr_or},
    {" and_ BitwiseFn_bitwise_and ", .binary = bitwise_and},
    {" or_ BitwiseFn_bitwise_or ", .binary = bitwise_or},
    {" xor BitwiseFn_bitwise_xor ", .binary = bitwise_xor},
    {" invert ", .unary = inverted},
    {" FloorToInt floor ", .of_reals = TG_EXPR_FLOOR, 1},
    {" CeilToInt ceil ceiling ", .of_reals = TG_EXPR_CEIL, 1},
    {" TruncToInt trunc int sym_int ", .of_reals = TG_EXPR_TRUNC, 1},
    {" RoundToInt round ", .of_reals = TG_EXPR_ROUND, 1},
    {" OpaqueUnaryFn_sqrt sqrt sym_sqrt _sym_sqrt ", .of_reals = TG_EXPR_REAL_SQRT, 1},
    {" IntTrueDiv FloatTrueDiv Rational truediv ", .of_reals = TG_EXPR_REAL_DIV, 2},
    {" FloatPow ", .of_reals = TG_EXPR_REAL_POW, 2},
    {" Where sym_ite ", .count = 3},
};

/* The module in front of a name, such as "math.", makes no difference. */
static const function *find(const char *name)
{
    const char *dot = strrchr(name, '.');
    name = dot ? dot + 1 : name;
    size_t length = strlen(name);
    for (size_t i = 0; length && i < TG_COUNT(functions); i++)
        for (const char *at = functions[i].names; (at = strstr(at + 1, name));)
            if (at[-1] == ' ' && at[length] == ' ')
                return &functions[i];
    return NULL;
}

bool tg_expr_has_function(const char *name)
{
    return find(name) != NULL;
}

tg_expr tg_expr_apply(tg_shapes *s, const char *name, const tg_expr *args, size_t count)
{
    const function *f = find(name);
    if (!f || count == 0)
        return NULL;
    if (f->unary)
        return count == 1 ? f->unary(s, args[0]) : NULL;
    if (f->binary) {
        tg_expr result = args[0];
        for (size_t i = 1; i < count && result; i++)
            result = f->binary(s, result, args[i]);
        return result;
    }
    if (count != f->count)
        return NULL;
    if (count == 3)
        return both_integers(args[1], args[2]) ? tg_expr_select(s, args[0], args[1], args[2])
                                               : NULL;
    return tg_expr_of_reals(s, f->of_reals, args[0], count == 2 ? args[1] : NULL);
}

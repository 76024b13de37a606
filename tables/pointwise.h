/* The functions that are applied element by element. */
#ifndef TG_TABLES_POINTWISE_H
#define TG_TABLES_POINTWISE_H

#include "tables/kinds.h"

enum {
    TG_COMMUTES = 1 << 0,
    TG_COMPARES = 1 << 1,     /* its result is a bool */
    TG_KEEPS_TRUTHS = 1 << 2, /* on bools, its formula gives only 0 or 1 */
    TG_IS_COSTLY = 1 << 3,    /* on reals, so fewer elements are worth another thread */
};

/* The vector routine that an op has for reals, and what that takes. */
typedef enum {
    TG_NO_ROUTINE,
    TG_UNARY,      /* a */
    TG_BINARY,     /* a, b */
    TG_ARITHMETIC, /* the same; and as NAME_scalar, with a number for b */
    TG_BOUNDED,    /* a, and the numbers min and max */
} tg_routine_form;

/* X(name, signature) for each routine of a form. */
#define TG_NO_ROUTINE_ROUTINES(X, name)
#define TG_UNARY_ROUTINES(X, name) X(name, unary)
#define TG_BINARY_ROUTINES(X, name) X(name, binary)
#define TG_ARITHMETIC_ROUTINES(X, name) X(name, binary) X(name##_scalar, with_scalar)
#define TG_BOUNDED_ROUTINES(X, name) X(name, bounded)

typedef enum {
    TG_FOR_EACH,   /* float32 and float64 each have a routine of their own */
    TG_IN_DOUBLES, /* both have one, and that of float32 computes in float64 */
    TG_WIDENED,    /* only float32 has one, and it computes in float64 */
} tg_routine_types;

/* OP(enumerator, name, operands, traits, C for integers, C for reals, routine, its types, its
 * value) In the C, $0 to $2 are the operands, and $f is the suffix of libm's float functions. It
 * may call runtime/scalar.h and special.h. Without C for integers, they become reals; without C for
 * reals, those are refused. The value of a routine is written over
 * runtime/kernels/reals/functions.h. LIBM(enumerator, name, operands, routine, its types, its
 * value) A costly function of reals that libm has under that name. */
// clang-format off
#define TG_POINTWISE_OPS(OP, LIBM) \
    OP(TG_NONE, none, 0, 0, 0, 0, NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_CAST, cast, 1, 0, "$0", "$0", NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_WHERE, where, 3, TG_KEEPS_TRUTHS, "$0 ? $1 : $2", "$0 ? $1 : $2", NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_CLAMP, clamp, 1, 0, 0, 0, BOUNDED, FOR_EACH, clamped(a, min, max)) \
    OP(TG_EQ, eq, 2, TG_COMPARES, "$0 == $1", "$0 == $1", NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_NE, ne, 2, TG_COMPARES, "$0 != $1", "$0 != $1", NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_LT, lt, 2, TG_COMPARES, "$0 < $1", "$0 < $1", NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_LE, le, 2, TG_COMPARES, "$0 <= $1", "$0 <= $1", NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_AND, and, 2, TG_KEEPS_TRUTHS, "$0 & $1", 0, NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_OR, or, 2, TG_KEEPS_TRUTHS, "$0 | $1", 0, NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_XOR, xor, 2, TG_KEEPS_TRUTHS, "$0 ^ $1", 0, NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_SHIFT_LEFT, shift_left, 2, 0, "tg_shift_left($0, $1)", 0, NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_SHIFT_RIGHT, shift_right, 2, 0, "tg_shift_right($0, $1)", 0, NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_GCD, gcd, 2, 0, "tg_gcd($0, $1)", 0, NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_ADD, add, 2, TG_COMMUTES, "$0 + $1", "$0 + $1", ARITHMETIC, FOR_EACH, a + b) \
    OP(TG_SUB, sub, 2, 0, "$0 - $1", "$0 - $1", ARITHMETIC, FOR_EACH, a - b) \
    OP(TG_MUL, mul, 2, TG_COMMUTES, "$0 * $1", "$0 * $1", ARITHMETIC, FOR_EACH, a * b) \
    OP(TG_DIV, div, 2, 0, "tg_truncdiv($0, $1)", "$0 / $1", ARITHMETIC, FOR_EACH, a / b) \
    OP(TG_FMOD, fmod, 2, TG_IS_COSTLY, "tg_truncmod($0, $1)", "fmod$f($0, $1)", \
       BINARY, WIDENED, short_remainder(a, b)) \
    OP(TG_FLOORDIV, floordiv, 2, 0, "tg_floordiv($0, $1)", 0, NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_MOD, mod, 2, 0, "tg_mod($0, $1)", 0, NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_POW, pow, 2, TG_IS_COSTLY, "tg_power($0, $1)", "pow$f($0, $1)", \
       BINARY, WIDENED, short_power(a, b)) \
    OP(TG_MIN, min, 2, TG_COMMUTES, "$0 < $1 ? $0 : $1", "$0 != $0 || $0 < $1 ? $0 : $1", \
       BINARY, FOR_EACH, minimum(a, b)) \
    OP(TG_MAX, max, 2, TG_COMMUTES, "$0 > $1 ? $0 : $1", "$0 != $0 || $0 > $1 ? $0 : $1", \
       BINARY, FOR_EACH, maximum(a, b)) \
    OP(TG_NEG, neg, 1, 0, "-$0", "-$0", UNARY, FOR_EACH, -a) \
    OP(TG_ABS, abs, 1, 0, "$0 < 0 ? -$0 : $0", "fabs($0)", UNARY, FOR_EACH, absolute(a)) \
    OP(TG_ERFINV, erfinv, 1, TG_IS_COSTLY, 0, "tg_erfinv($0)", UNARY, WIDENED, short_inverse_error(a)) \
    OP(TG_I0, i0, 1, TG_IS_COSTLY, 0, "tg_i0($0)", NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_I0E, i0e, 1, TG_IS_COSTLY, 0, "tg_scaled_bessel(0, $0)", NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_I1E, i1e, 1, TG_IS_COSTLY, 0, "tg_scaled_bessel(1, $0)", NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_NDTRI, ndtri, 1, TG_IS_COSTLY, 0, "tg_ndtri($0)", NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_ZETA, zeta, 2, TG_IS_COSTLY, 0, "tg_zeta($0, $1)", NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_IGAMMA, igamma, 2, TG_IS_COSTLY, 0, "tg_gamma_share($0, $1, 0)", NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_IGAMMAC, igammac, 2, TG_IS_COSTLY, 0, "tg_gamma_share($0, $1, 1)", NO_ROUTINE, FOR_EACH, 0) \
    OP(TG_SIGMOID, sigmoid, 1, TG_IS_COSTLY, 0, "1 / (1 + exp(-$0))", UNARY, FOR_EACH, sigmoid(a)) \
    OP(TG_SILU, silu, 1, TG_IS_COSTLY, 0, "$0 / (1 + exp(-$0))", UNARY, FOR_EACH, silu(a)) \
    OP(TG_GELU, gelu, 1, TG_IS_COSTLY, 0, "0.5 * $0 * (1 + erf($0 * 0.70710678118654752))", \
       UNARY, FOR_EACH, gelu(a)) \
    OP(TG_GELU_TANH, gelu_tanh, 1, TG_IS_COSTLY, 0, \
       "0.5 * $0 * (1 + tanh(0.79788456080286536 * ($0 + 0.044715 * $0 * $0 * $0)))", \
       UNARY, FOR_EACH, gelu_tanh(a)) \
    OP(TG_HARDSWISH, hardswish, 1, TG_IS_COSTLY, 0, "$0 * fmin(fmax($0 + 3, 0), 6) / 6", \
       UNARY, FOR_EACH, hardswish(a)) \
    LIBM(TG_EXP, exp, 1, UNARY, FOR_EACH, exponential(a)) \
    LIBM(TG_EXP2, exp2, 1, UNARY, FOR_EACH, binary_exponential(a)) \
    LIBM(TG_EXPM1, expm1, 1, UNARY, FOR_EACH, exponential_less_one(a)) \
    LIBM(TG_LOG, log, 1, UNARY, FOR_EACH, logarithm(a)) \
    LIBM(TG_LOG2, log2, 1, UNARY, FOR_EACH, binary_logarithm(a)) \
    LIBM(TG_LOG10, log10, 1, UNARY, WIDENED, logarithm(a) * M_LOG10E) \
    LIBM(TG_LOG1P, log1p, 1, UNARY, FOR_EACH, logarithm_of_one_more(a)) \
    LIBM(TG_LOGB, logb, 1, NO_ROUTINE, FOR_EACH, 0) \
    LIBM(TG_SQRT, sqrt, 1, UNARY, FOR_EACH, square_root(a)) \
    LIBM(TG_ERF, erf, 1, UNARY, FOR_EACH, error_function(a)) \
    LIBM(TG_ERFC, erfc, 1, UNARY, IN_DOUBLES, complementary_error(a)) \
    LIBM(TG_SIN, sin, 1, UNARY, FOR_EACH, sine(a)) \
    LIBM(TG_COS, cos, 1, UNARY, FOR_EACH, cosine(a)) \
    LIBM(TG_TAN, tan, 1, UNARY, FOR_EACH, tangent(a)) \
    LIBM(TG_ASIN, asin, 1, UNARY, FOR_EACH, angle_of(a, other_side(a))) \
    LIBM(TG_ACOS, acos, 1, UNARY, FOR_EACH, angle_of(other_side(a), a)) \
    LIBM(TG_ATAN, atan, 1, UNARY, FOR_EACH, angle_of(a, splat(1))) \
    LIBM(TG_SINH, sinh, 1, UNARY, FOR_EACH, hyperbolic_sine(a)) \
    LIBM(TG_COSH, cosh, 1, UNARY, FOR_EACH, hyperbolic_cosine(a)) \
    LIBM(TG_TANH, tanh, 1, UNARY, FOR_EACH, hyperbolic_tangent(a)) \
    LIBM(TG_ASINH, asinh, 1, UNARY, FOR_EACH, area_sine(a)) \
    LIBM(TG_ACOSH, acosh, 1, UNARY, FOR_EACH, area_cosine(a)) \
    LIBM(TG_ATANH, atanh, 1, UNARY, FOR_EACH, area_tangent(a)) \
    LIBM(TG_FLOOR, floor, 1, UNARY, FOR_EACH, whole_below(a)) \
    LIBM(TG_CEIL, ceil, 1, UNARY, FOR_EACH, -whole_below(-a)) \
    LIBM(TG_TRUNC, trunc, 1, UNARY, FOR_EACH, signed_as(whole_below(absolute(a)), a)) \
    LIBM(TG_ROUND, nearbyint, 1, UNARY, FOR_EACH, nearest_whole(a)) \
    LIBM(TG_ATAN2, atan2, 2, BINARY, FOR_EACH, angle_of(a, b)) \
    LIBM(TG_HYPOT, hypot, 2, BINARY, FOR_EACH, hypotenuse(a, b)) \
    LIBM(TG_COPYSIGN, copysign, 2, BINARY, FOR_EACH, signed_as(absolute(a), b)) \
    LIBM(TG_NEXTAFTER, nextafter, 2, NO_ROUTINE, FOR_EACH, 0)

/* The routines that take or give other types, as plain loops for the compiler to vectorise. Each is
 * named by its op and the dtype of its operands; a cast, by that of its result too. */
#define TG_CHOICES(FILL, TWO, WHERE, dtype, type) \
    FILL(fill_##dtype, type) WHERE(where_##dtype, type) \
    TWO(eq_##dtype, uint8_t, type, a == b) TWO(ne_##dtype, uint8_t, type, a != b) \
    TWO(lt_##dtype, uint8_t, type, a < b) TWO(le_##dtype, uint8_t, type, a <= b)
#define TG_BITS(TWO, dtype, type) \
    TWO(and_##dtype, type, type, a & b) TWO(or_##dtype, type, type, a | b) TWO(xor_##dtype, type, type, a ^ b)
/* The divisions are those of runtime/scalar.h, or their twins with that prefix. */
#define TG_INTEGERS(ONE, TWO, dtype, type, wrapping, prefix) TG_BITS(TWO, dtype, type) \
    TWO(add_##dtype, type, type, (wrapping)a + (wrapping)b) TWO(sub_##dtype, type, type, (wrapping)a - (wrapping)b) \
    TWO(mul_##dtype, type, type, (wrapping)a * (wrapping)b) ONE(neg_##dtype, type, type, 0 - (wrapping)a) \
    ONE(abs_##dtype, type, type, a > 0 ? (wrapping)a : 0 - (wrapping)a) \
    TWO(min_##dtype, type, type, a < b ? a : b) TWO(max_##dtype, type, type, a > b ? a : b) \
    TWO(div_##dtype, type, type, prefix##_truncdiv(a, b)) TWO(fmod_##dtype, type, type, prefix##_truncmod(a, b)) \
    TWO(floordiv_##dtype, type, type, prefix##_floordiv(a, b)) TWO(mod_##dtype, type, type, prefix##_mod(a, b)) \
    TWO(shift_left_##dtype, type, type, tg_shift_left(a, b)) TWO(shift_right_##dtype, type, type, tg_shift_right(a, b))
#define TG_TYPED_ROUTINES(FILL, ONE, TWO, WHERE) \
    TG_CHOICES(FILL, TWO, WHERE, bool, uint8_t) TG_CHOICES(FILL, TWO, WHERE, uint8, uint8_t) \
    TG_CHOICES(FILL, TWO, WHERE, int32, int32_t) TG_CHOICES(FILL, TWO, WHERE, int64, int64_t) \
    TG_CHOICES(FILL, TWO, WHERE, float32, float) TG_CHOICES(FILL, TWO, WHERE, float64, double) \
    TG_BITS(TWO, bool, uint8_t) TG_INTEGERS(ONE, TWO, uint8, uint8_t, uint8_t, short) \
    TG_INTEGERS(ONE, TWO, int32, int32_t, uint32_t, short) TG_INTEGERS(ONE, TWO, int64, int64_t, uint64_t, tg) \
    ONE(cast_bool_float32, float, uint8_t, a) ONE(cast_uint8_float32, float, uint8_t, a) \
    ONE(cast_int32_float32, float, int32_t, a) ONE(cast_int64_float32, float, int64_t, a) \
    ONE(cast_float64_float32, float, double, a) ONE(cast_float32_float64, double, float, a) \
    ONE(cast_uint8_int64, int64_t, uint8_t, a) ONE(cast_int16_float32, float, int16_t, a) \
    ONE(cast_bool_int64, int64_t, uint8_t, a) ONE(cast_int32_int64, int64_t, int32_t, a) \
    ONE(cast_float32_int64, int64_t, float, a) ONE(cast_int64_int32, int32_t, int64_t, a) \
    ONE(cast_float32_int32, int32_t, float, a) \
    ONE(cast_float32_uint8, uint8_t, float, (int32_t)(fabsf(a) < 0x1p31f ? a : 0)) \
    ONE(cast_float32_bool, uint8_t, float, a != 0) ONE(cast_int64_bool, uint8_t, int64_t, a != 0)
// clang-format on

#define TG_EACH_POINTWISE_OP(X) TG_POINTWISE_OPS(X, X)
#define TG_EACH_TYPED_ROUTINE(X) TG_TYPED_ROUTINES(X, X, X, X)

typedef enum { TG_EACH_POINTWISE_OP(TG_ENUMERATOR) TG_POINTWISE_COUNT } tg_pointwise;

#endif

/* Building values that compute. Pointwise operands are promoted and broadcast as PyTorch does. */
#ifndef TG_EXPORT_GRAPH_COMPUTE_H
#define TG_EXPORT_GRAPH_COMPUTE_H

#include "export/graph/movement.h"

/* What torch.result_type gives. */
tg_dtype tg_result_type(const tg_builder *b, const tg_value *values, size_t count);
/* It rejects a cast that would drop an imaginary part. */
tg_value tg_cast(tg_builder *b, tg_value x, tg_dtype dtype);
/* `x` as float32 if it is of integers, and otherwise as it is. */
tg_value tg_to_float(tg_builder *b, tg_value x);
/* As float32, float64 or int64, which are the types that kernels take. */
tg_value tg_as_wide(tg_builder *b, tg_value x);

tg_value tg_unary_op(tg_builder *b, tg_pointwise op, tg_value x);
/* TG_DIV and TG_FMOD of integers truncate, and give 0 for a zero divisor. */
tg_value tg_binary_op(tg_builder *b, tg_pointwise op, tg_value x, tg_value y);
tg_value tg_add(tg_builder *b, tg_value x, tg_value y);
tg_value tg_sub(tg_builder *b, tg_value x, tg_value y);
tg_value tg_mul(tg_builder *b, tg_value x, tg_value y);
/* True division. */
tg_value tg_div(tg_builder *b, tg_value x, tg_value y);
tg_value tg_less(tg_builder *b, tg_value x, tg_value y);
tg_value tg_where(tg_builder *b, tg_value condition, tg_value yes, tg_value no);
/* A limit may be infinite. */
tg_value tg_clamp(tg_builder *b, tg_value x, double min, double max);
tg_value tg_rsqrt(tg_builder *b, tg_value x);
tg_value tg_lerp(tg_builder *b, tg_value start, tg_value end, tg_value weight);
/* w[count, depth, columns] in float32, as the kernels multiply by it. */
tg_value tg_packed(tg_builder *b, tg_value w);
tg_value tg_full(tg_builder *b, tg_dtype dtype, const tg_shape *shape, tg_expr value);
/* As torch.triu and torch.tril. */
tg_value tg_triangle(tg_builder *b, tg_value x, bool is_upper, tg_value diagonal);
tg_value tg_identity(tg_builder *b, tg_dtype dtype, tg_expr rows, tg_expr columns);

#define TG_OF_ONE(name, op)                                     \
    static inline tg_value tg_##name(tg_builder *b, tg_value x) \
    {                                                           \
        return tg_unary_op(b, op, x);                           \
    }
#define TG_OF_TWO(name, op)                                                 \
    static inline tg_value tg_##name(tg_builder *b, tg_value x, tg_value y) \
    {                                                                       \
        return tg_binary_op(b, op, x, y);                                   \
    }
TG_OF_ONE(neg, TG_NEG)
TG_OF_ONE(abs, TG_ABS)
TG_OF_ONE(exp, TG_EXP)
TG_OF_ONE(ln, TG_LOG)
TG_OF_ONE(sqrt, TG_SQRT)
TG_OF_ONE(floor, TG_FLOOR)
TG_OF_TWO(equal, TG_EQ)
TG_OF_TWO(unequal, TG_NE)
TG_OF_TWO(at_most, TG_LE)
TG_OF_TWO(and, TG_AND)
TG_OF_TWO(or, TG_OR)
TG_OF_TWO(minimum, TG_MIN)
TG_OF_TWO(maximum, TG_MAX)
TG_OF_TWO(pow, TG_POW)

static inline tg_value tg_is_nan(tg_builder *b, tg_value x)
{
    return tg_unequal(b, x, x);
}

/* `axes` has a bit for each axis to reduce. They stay, with size 1. Integers are summed as int64.
 */
tg_value tg_reduce_axes(tg_builder *b, tg_reduction kind, tg_value x, unsigned axes);
tg_value tg_scan(tg_builder *b, tg_reduction kind, tg_value x, int axis);
tg_value tg_mean(tg_builder *b, tg_value x, unsigned axes);
/* The product of the sizes of `axes`. */
tg_expr tg_count_over(tg_builder *b, tg_value x, unsigned axes);
/* Along the last axis. `weight` and `bias` have one axis, or are NULL. */
tg_value tg_normalise(tg_builder *b, tg_normalisation kind, tg_value x, tg_value weight,
                      tg_value bias, double epsilon);

/* Refuses any call in which an element of `x` is outside min..max. `subject` says what the elements
 * are, as in "an index". If it is NULL, `rule` is the whole message. */
void tg_check(tg_builder *b, tg_value x, tg_expr min, tg_expr max, const char *subject,
              const char *rule);

/* Refuses any call in which an element of `truth` is zero. */
void tg_insist(tg_builder *b, tg_value truth, const char *rule);

/* For an op whose kernel takes nothing else. */
void tg_expect_float32(tg_builder *b, tg_value x);

#endif

/* The moves of a tape, which does a run of cheap ops on reals without leaving the registers. */
#ifndef TG_TABLES_MOVES_H
#define TG_TABLES_MOVES_H

#include "tables/kinds.h"

/* `a` is the value in hand, and `b` the move's operand: an array or, for ENUMERATOR_NUMBER, one
 * number. A comparison is of its `subject`, and leaves the value in hand alone.
 * WITH(enumerator, what it does) has an operand, and ALONE(...) has none. */
// clang-format off
#define TG_MOVES(WITH, ALONE) \
    WITH(TG_LOAD, a = b) \
    WITH(TG_PLUS, a = a + b) \
    WITH(TG_TIMES, a = a * b) \
    WITH(TG_MINUS, a = a - b) \
    WITH(TG_TAKEN_FROM, a = b - a) \
    WITH(TG_OVER, a = a / b) \
    WITH(TG_UNDER, a = b / a) \
    WITH(TG_LESSER, a = minimum(a, b)) \
    WITH(TG_GREATER, a = maximum(a, b)) \
    WITH(TG_FLOORED, a = larger(b, a)) \
    WITH(TG_CAPPED, a = smaller(b, a)) \
    WITH(TG_IS_EQUAL, holds = subject == b) \
    WITH(TG_IS_BELOW, holds = subject < b) \
    WITH(TG_IS_ABOVE, holds = subject > b) \
    WITH(TG_IS_AT_MOST, holds = subject <= b) \
    WITH(TG_IS_AT_LEAST, holds = subject >= b) \
    WITH(TG_IF_SO, a = replaced(a, holds, b)) \
    WITH(TG_IF_NOT, a = replaced(a, ~holds, b)) \
    ALONE(TG_NEGATED, a = -a) \
    ALONE(TG_SIZE, a = absolute(a)) \
    ALONE(TG_SQUARED, a = a * a)
// clang-format on

#define TG_BOTH_FORMS(move, ...) move, move##_NUMBER,
typedef enum { TG_STOP, TG_STORE, TG_MOVES(TG_BOTH_FORMS, TG_ENUMERATOR) } tg_move_kind;

#endif

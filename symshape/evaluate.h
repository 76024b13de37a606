/* The value of an expression at given sizes. */
#ifndef TG_SYMSHAPE_EVALUATE_H
#define TG_SYMSHAPE_EVALUATE_H

#include "symshape/expr.h"

/* The member that fits the expression is set. */
typedef struct {
    int64_t integer;
    double real;
} tg_number;

/* `values` has one entry for each symbol, or is NULL for the traced sizes. False on overflow. */
bool tg_evaluate(tg_expr e, const int64_t *values, tg_number *out);

/* An integer or a condition at the traced sizes. It may choose a guard or a strategy; it is never
 * an answer about other sizes. */
int64_t tg_hint(tg_expr e);

#endif

/* Questions about expressions, answered from the guards so far. An answer is never a guess: what
 * cannot be shown within a step limit is open. */
#ifndef TG_SYMSHAPE_PROVER_H
#define TG_SYMSHAPE_PROVER_H

#include "symshape/expr.h"

typedef enum { TG_OPEN, TG_PROVED, TG_REFUTED } tg_truth;

tg_truth tg_decide(tg_shapes *s, tg_expr condition);
bool tg_proves(tg_shapes *s, tg_expr condition);
bool tg_proves_equal(tg_shapes *s, tg_expr a, tg_expr b);
bool tg_proves_at_most(tg_shapes *s, tg_expr a, tg_expr b);

/* A range that holds every value of the integer `e`. It need not be the tightest. */
tg_range tg_bounds(tg_shapes *s, tg_expr e);

#endif

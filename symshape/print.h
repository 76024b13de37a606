/* Expressions as text. */
#ifndef TG_SYMSHAPE_PRINT_H
#define TG_SYMSHAPE_PRINT_H

#include "symshape/expr.h"

/* As Python would have it, for people and for the manifest. tg_expr_parse reads it back. */
const char *tg_expr_text(tg_arena *arena, tg_expr e);

/* As C, over the helpers of runtime/program.h. `names` has a variable for each symbol. */
const char *tg_expr_c(tg_arena *arena, tg_expr e, const char *const *names);

/* Such as "in 1..64", "at least 2" or "at most 8". */
const char *tg_range_text(tg_arena *arena, tg_range range);

#endif

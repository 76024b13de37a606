/* Expressions as text. */
#ifndef TG_SYMSHAPE_PRINT_H
#define TG_SYMSHAPE_PRINT_H

#include "symshape/expr.h"

/* As Python would have it, for people and for the manifest. Where that is much shorter, it names
 * the long parts first, as in (_1 := n - n // 10, _1 - _1 // 10)[-1]. */
const char *tg_expr_text(tg_arena *arena, tg_expr e);
/* The same with no such names, which tg_expr_parse reads back. Mind its `written_size`. */
const char *tg_expr_written_out(tg_arena *arena, tg_expr e);

/* As C, over the helpers of runtime/scalar.h. `name` gives the C for each symbol and long part. */
typedef const char *tg_expr_namer(void *context, tg_expr e);
const char *tg_expr_c(tg_arena *arena, tg_expr e, tg_expr_namer *name, void *context);

/* Such as "in 1..64", "at least 2" or "at most 8". */
const char *tg_range_text(tg_arena *arena, tg_range range);

#endif

/* Reads expressions as Python and SymPy write them: "(L['x'].size()[0] % 4) == 0" and
 * "Mul(Integer(14), Symbol('s0', integer=True))" are one language with two sets of names. */
#ifndef TG_SYMSHAPE_PARSE_H
#define TG_SYMSHAPE_PARSE_H

#include "symshape/expr.h"

/* Gives the value of a name, with any trailing ".member", "()" and "[index]", or NULL. */
typedef tg_expr tg_resolver(void *context, const char *name);

typedef struct {
    const char *message;
    size_t offset; /* in the text */
} tg_problem;

/* NULL if the text is not understood. */
tg_expr tg_expr_parse(tg_shapes *s, const char *text, tg_resolver *resolver, void *context,
                      tg_problem *out_problem);

/* Applies the function or operator that Python or SymPy calls `name`, such as "floordiv", "Max" or
 * "math.ceil". NULL if there is none that takes these operands. */
tg_expr tg_expr_apply(tg_shapes *s, const char *name, const tg_expr *args, size_t count);
bool tg_expr_has_function(const char *name);

#endif

/* Finding positions, and reading at them. Positions made here are in range, and are not checked. */
#ifndef TG_EXPORT_OPS_SELECT_H
#define TG_EXPORT_OPS_SELECT_H

#include "export/op.h"

/* Where `x`, flattened, is not zero. Their number is a new symbol. */
tg_value tg_true_positions(tg_builder *b, tg_value x);
/* The positions along `axis` of the `count` smallest elements, or largest. Equals keep their order.
 */
tg_value tg_sorted_positions(tg_builder *b, tg_value x, int axis, tg_expr count, bool descends);
/* The positions that sort the rows of a matrix, as words are sorted by their letters. */
tg_value tg_sorted_rows(tg_builder *b, tg_value x);

/* As torch.gather, for `positions` that have the sizes of `x` but for `axis`. */
tg_value tg_take_along(tg_builder *b, tg_value x, int axis, tg_value positions);
/* As index_select. */
tg_value tg_take(tg_builder *b, tg_value x, int axis, tg_value positions);

/* `x`, which has one axis, with `values` at `positions`. */
tg_value tg_put(tg_builder *b, tg_value x, tg_value positions, tg_value values);

#endif

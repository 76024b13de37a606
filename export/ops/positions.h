/* Finding positions, and reading and writing at them. */
#ifndef TG_EXPORT_OPS_POSITIONS_H
#define TG_EXPORT_OPS_POSITIONS_H

#include "export/ops/op.h"

/* ---- positions.c. Positions made here are in range, and are not checked. ---- */

/* Where `x`, flattened, is not zero. Their number is a new symbol. */
tg_value tg_true_positions(tg_builder *b, tg_value x);
/* The same where their number is known. */
tg_value tg_counted_positions(tg_builder *b, tg_value x, tg_expr count);
/* As torch.searchsorted. */
tg_value tg_places_in(tg_builder *b, tg_value sorted, tg_value values, bool is_right);
/* The positions along `axis` of the `count` smallest elements, or largest. Equals keep their order.
 */
tg_value tg_sorted_positions(tg_builder *b, tg_value x, int axis, tg_expr count, bool descends);
/* The positions that sorting the last axis of `x` brings to `places`. Those are in range, and have
 * the sizes of `x` but for that axis. */
tg_value tg_positions_at(tg_builder *b, tg_value x, tg_value places);
/* The positions that sort the rows of a matrix, as words are sorted by their letters. */
tg_value tg_sorted_rows(tg_builder *b, tg_value x);

/* As torch.gather, for `positions` that have the sizes of `x` but for `axis`. */
tg_value tg_take_along(tg_builder *b, tg_value x, int axis, tg_value positions);
/* As index_select. */
tg_value tg_take(tg_builder *b, tg_value x, int axis, tg_value positions);

/* `x`, which has one axis, with `values` at `positions`. */
tg_value tg_put(tg_builder *b, tg_value x, tg_value positions, tg_value values);

/* ---- indexing.c: positions that the model gives. ---- */

/* Positions in a tensor: `view` has one axis more than `index`, in front, which `index` runs on. */
typedef struct {
    tg_value source;
    tg_view view;
    tg_value index;
} tg_selection;

/* `index` as int64 and not negative. A call in which it is outside `axis` of `x` is refused. */
tg_value tg_checked_index(tg_builder *b, tg_value index, tg_value x, int axis,
                          bool may_be_negative);
/* The axes of `index`, which has been checked, take the place of `axis`. */
tg_selection tg_whole_slices(tg_builder *b, tg_value x, int axis, tg_value index);
/* As torch.gather: each position of `index` is the same position of `x`, but for `axis`. */
tg_selection tg_elements(tg_builder *b, tg_value x, int axis, tg_value index);
/* Those two for the arguments self, dim and index. */
tg_selection tg_arg_slices(tg_builder *b, const tg_call *call, bool may_be_negative);
tg_selection tg_arg_elements(tg_builder *b, const tg_call *call);
/* The fourth argument of a scatter, cut to the size of the index. NULL if that is empty. */
tg_value tg_scattered_values(tg_builder *b, const tg_call *call, const tg_selection *at);

tg_value tg_read_at(tg_builder *b, const tg_selection *at);
/* `x`, of which the selection's source is a view, after the write. Of two to one place, the last
 * wins. */
tg_value tg_write_at(tg_builder *b, const tg_selection *at, tg_value x, tg_value values);
/* The same, where each value is combined with what is there by a sum, a product or an extreme. */
tg_value tg_combine(tg_builder *b, const tg_selection *at, tg_value x, tg_value values,
                    tg_reduction kind);

#endif

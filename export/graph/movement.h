/* Building values that only rearrange elements. Axes are in range and not negative. */
#ifndef TG_EXPORT_GRAPH_MOVEMENT_H
#define TG_EXPORT_GRAPH_MOVEMENT_H

#include "export/graph/builder.h"

/* A view of `x` with no axes yet, to push them onto. */
tg_view tg_view_begin(tg_builder *b, tg_value x);
void tg_view_push(tg_builder *b, tg_view *view, tg_expr size, int source);
/* Pushes the axes first..end - 1 of `x` as they are. */
void tg_view_push_axes(tg_builder *b, tg_view *view, tg_value x, int first, int end);
tg_view tg_view_whole(tg_builder *b, tg_value x);
/* The caller sees to it that the view stays inside `x`. Gives `x` itself if nothing changes. */
tg_value tg_view_of(tg_builder *b, tg_value x, const tg_view *view);

/* The view that `view` is of `x`, when it is a view of `inner` and that is a view of `x`. */
tg_view tg_view_compose(tg_builder *b, const tg_view *view, tg_value inner);
/* Whether `node` is a view that shows each element of its operand exactly once, forwards. */
bool tg_is_invertible(tg_builder *b, tg_value node);
/* Undoes an invertible `node` on `y`, which has its shape. */
tg_value tg_invert(tg_builder *b, tg_value node, tg_value y);
/* Does to `x` what the views between `root` and `viewed` do to `root`. */
tg_value tg_replay(tg_builder *b, tg_value viewed, tg_value root, tg_value x);
/* `root` after `y` is written to `viewed`, which is a view of it. */
tg_value tg_write_through(tg_builder *b, tg_value viewed, tg_value root, tg_value y);

tg_value tg_reshape(tg_builder *b, tg_value x, const tg_shape *shape);
/* Merges the axes first..end - 1 into one, which has size 1 if there are none. */
tg_value tg_flatten(tg_builder *b, tg_value x, int first, int end);
tg_value tg_permute(tg_builder *b, tg_value x, const int *order);
tg_value tg_move_axis(tg_builder *b, tg_value x, int from, int to);
tg_value tg_swap_axes(tg_builder *b, tg_value x, int first, int second);
tg_value tg_unsqueeze(tg_builder *b, tg_value x, int axis);
/* `axes` has a bit for each axis to drop. Each keeps its first element. */
tg_value tg_drop_axes(tg_builder *b, tg_value x, unsigned axes);
tg_value tg_narrow(tg_builder *b, tg_value x, int axis, tg_expr start, tg_expr length);
tg_value tg_flip(tg_builder *b, tg_value x, int axis);
tg_value tg_expand(tg_builder *b, tg_value x, const tg_shape *shape);
/* Makes `x`, which has one axis, run along `axis` of a tensor of rank `rank`. */
tg_value tg_along(tg_builder *b, tg_value x, int axis, int rank);
/* Widens `shape` so that `other` broadcasts to it. */
void tg_broadcast_shape(tg_builder *b, tg_shape *shape, const tg_shape *other);

/* The parts have one dtype and rank. */
tg_value tg_cat(tg_builder *b, const tg_value *parts, size_t count, int axis);
/* The same as torch.cat has it, where a part of shape [0] goes with any other. `axis` may be
 * negative. */
tg_value tg_join(tg_builder *b, tg_values parts, int64_t axis);
/* The first `size` elements of the axis, with zeros for any that it lacks. */
tg_value tg_fitted(tg_builder *b, tg_value x, int axis, tg_expr size);
/* `index` may be NULL. `part` is broadcast to the view. */
tg_value tg_paste(tg_builder *b, tg_value x, const tg_view *view, tg_value part, tg_value index);
/* Puts before[axis] and after[axis] elements of `filler` around each axis. NULL is none. */
tg_value tg_pad(tg_builder *b, tg_value x, const tg_expr *before, const tg_expr *after,
                tg_expr filler);

#endif

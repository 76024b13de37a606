/* Where the elements of a value lie in a flat buffer, in terms of the dimensions. Traced sizes only
 * ever choose between layouts; what is said to hold of one has been proved. */
#ifndef TG_CODEGEN_LOWER_LAYOUT_H
#define TG_CODEGEN_LOWER_LAYOUT_H

#include "export/graph/graph.h"

/* Strides and offset count elements. An axis of size 1 has stride 0. */
typedef struct {
    tg_shape shape;
    tg_expr strides[TG_MAX_RANK], offset;
} tg_layout;

/* The axes of a tensor, from the outermost in memory to the innermost. */
typedef struct {
    int axes[TG_MAX_RANK];
} tg_order;

tg_order tg_row_major(void);
tg_order tg_layout_order(const tg_layout *layout);

tg_layout tg_layout_dense(tg_shapes *s, const tg_shape *shape, tg_order order);
bool tg_layout_is_dense(tg_shapes *s, const tg_layout *layout, tg_order order);
/* Whether it shows an element more than once along some axis. */
bool tg_layout_repeats(const tg_layout *layout);

tg_layout tg_layout_view(tg_shapes *s, const tg_layout *layout, const tg_view *view);
/* Applies a view or a reshape to the layout of its operand. False if that would take a copy. */
bool tg_layout_follow(tg_shapes *s, tg_layout *layout, tg_value node);
/* The value that `x` is a view of, with the layout of `x` if that were dense. NULL if there is no
 * such layout. */
tg_value tg_layout_trace(tg_shapes *s, tg_value x, tg_layout *out);

#endif

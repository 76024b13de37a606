#ifndef TG_EXPORT_OPS_DIAGONAL_H
#define TG_EXPORT_OPS_DIAGONAL_H

#include "export/ops/op.h"

/* As torch.diagonal: a view without the two axes, and with the diagonal as its last. */
tg_value tg_diagonal(tg_builder *b, tg_value x, tg_expr offset, int row_axis, int column_axis);

#endif

#ifndef TG_EXPORT_OPS_MATMUL_H
#define TG_EXPORT_OPS_MATMUL_H

#include "export/ops/op.h"

/* As torch.matmul. */
tg_value tg_product(tg_builder *b, tg_value x, tg_value w);
/* As torch.nn.functional.linear. The bias may be NULL. */
tg_value tg_linear(tg_builder *b, tg_value x, tg_value w, tg_value bias);
/* Of x[..., rows, depth] and w[..., depth, columns]. */
tg_value tg_matrix_product(tg_builder *b, tg_value x, tg_value w, tg_terms terms);
/* The same with one axis in front, by a kernel that packs neither. */
tg_value tg_plain_product(tg_builder *b, tg_value x, tg_value w, tg_terms terms);
/* The same, of the products with an x that is [count, depth, rows]. */
tg_value tg_turned_product(tg_builder *b, tg_value x, tg_value w);

#endif

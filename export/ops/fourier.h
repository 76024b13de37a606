#ifndef TG_EXPORT_OPS_FOURIER_H
#define TG_EXPORT_OPS_FOURIER_H

#include "export/ops/op.h"

/* One of reals takes them forwards to half a spectrum, or gives them backwards from that. */
enum { TG_INVERSE = 1, TG_OF_REALS = 2 };
/* What the result is divided by. These are ATen's numbers. */
typedef enum { TG_BY_ONE, TG_BY_ROOT, TG_BY_LENGTH } tg_scaling;

/* Along an axis, which is first cut or padded to suit `length`. */
tg_value tg_transform(tg_builder *b, tg_value x, int axis, tg_expr length, unsigned way);
tg_value tg_transform_scaled(tg_builder *b, tg_value x, tg_scaling scaling, tg_expr length);

#endif

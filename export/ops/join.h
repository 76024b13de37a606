#ifndef TG_EXPORT_OPS_JOIN_H
#define TG_EXPORT_OPS_JOIN_H

#include "export/ops/op.h"

/* As torch.roll, with a shift for each axis. NULL is none. */
tg_value tg_roll(tg_builder *b, tg_value x, const tg_expr *shifts);
/* As torch.nn.functional.pad, by `amount` at each end of the last axis. */
tg_value tg_pad_ends(tg_builder *b, tg_value x, tg_expr amount, const char *mode);

#endif

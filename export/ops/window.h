/* What convolution and pooling share. Their primitives slide over three axes with the channels
 * last; an op over fewer axes has size 1 on the first ones. */
#ifndef TG_EXPORT_OPS_WINDOW_H
#define TG_EXPORT_OPS_WINDOW_H

#include "export/ops/op.h"

/* [batch, channels, `axes` axes] -> [batch, 3 axes, channels]. The batch may be absent. */
tg_value tg_channels_last(tg_builder *b, tg_value x, int axes);
/* The way back, to a tensor of rank `rank`. */
tg_value tg_channels_first(tg_builder *b, tg_value y, int axes, int rank);

/* Reads an argument that has a number for each of `axes` axes, or one for all. The other axes get
 * `neutral`, and so do all if the argument is absent. Each must be at least `least`. */
void tg_window_arg(tg_builder *b, const tg_call *call, const char *name, int axes, int64_t neutral,
                   int64_t least, tg_expr out[3]);

/* From the first tap to the last, on one axis. */
tg_expr tg_window_reach(tg_builder *b, const tg_sliding *sliding, int axis);

/* How many windows fit in `size`, which must be at least one. */
tg_expr tg_window_count(tg_builder *b, tg_expr size, const tg_sliding *sliding, int axis,
                        bool ceil_mode);

/* Windows spelled out, for what no kernel does. Each is [windows, taps]. */
typedef struct {
    tg_value pixels;     /* flat; a tap that is not inside has one that is */
    tg_value is_inside;  /* the image */
    tg_value is_counted; /* in the image or its padding */
} tg_taps;

/* Without `sliding`, the windows are spread over the input as an adaptive pool has them. */
tg_taps tg_window_taps(tg_builder *b, const tg_expr input[3], const tg_expr output[3],
                       const tg_sliding *sliding);
/* x[batch, 3 axes, channels] -> [batch, windows, taps, channels], with `filler` outside the image
 */
tg_value tg_read_taps(tg_builder *b, tg_value x, const tg_taps *taps, tg_value filler);

#endif

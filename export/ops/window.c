#include "export/ops/window.h"

tg_value tg_channels_last(tg_builder *b, tg_value x, int axes)
{
    int channel = tg_rank(x) - axes - 1;
    tg_expect(b, axes >= 1 && axes <= 3 && (channel == 0 || channel == 1),
              "a tensor of channels over one to three axes, with or without a batch");
    tg_view view = tg_view_begin(b, x);
    tg_view_push_axes(b, &view, x, 0, channel);
    while (view.shape.rank < 4 - axes)
        tg_view_push(b, &view, tg_fixed(b, 1), TG_NO_AXIS);
    tg_view_push_axes(b, &view, x, channel + 1, tg_rank(x));
    tg_view_push_axes(b, &view, x, channel, channel + 1);
    return tg_view_of(b, x, &view);
}

tg_value tg_channels_first(tg_builder *b, tg_value y, int axes, int rank)
{
    tg_view view = tg_view_begin(b, y);
    tg_view_push_axes(b, &view, y, 0, rank - axes - 1);
    tg_view_push_axes(b, &view, y, 4, 5);
    tg_view_push_axes(b, &view, y, 4 - axes, 4);
    return tg_view_of(b, y, &view);
}

void tg_window_arg(tg_builder *b, const tg_call *call, const char *name, int axes, int64_t neutral,
                   int64_t least, tg_expr out[3])
{
    enum { LARGEST = 1 << 30 }; /* keeps a kernel's arithmetic on positions within 64 bits */
    tg_exprs given = tg_arg_sizes(b, call, name);
    tg_expect(b, given.count <= 1 || given.count == (size_t)axes,
              "one number for each axis of the window");
    for (int axis = 0; axis < 3; axis++) {
        int own = axis - (3 - axes);
        out[axis] =
            own < 0 || !given.count ? tg_fixed(b, neutral) : given.items[given.count > 1 ? own : 0];
        tg_require(b, tg_expr_ge(b->s, out[axis], tg_fixed(b, least)), "to slide a window");
        tg_expect(b, !tg_expr_is_int(out[axis]) || out[axis]->value <= LARGEST,
                  "a window below 2^30");
    }
}

tg_expr tg_window_reach(tg_builder *b, const tg_sliding *sliding, int axis)
{
    tg_expr gaps = tg_expr_linear(b->s, 1, sliding->kernel[axis], -1);
    return tg_expr_linear(b->s, 1, tg_expr_mul(b->s, gaps, sliding->dilation[axis]), 1);
}

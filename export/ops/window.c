#include "export/ops/window.h"

#include "export/ops/positions.h"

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

/* With ceil_mode a last, partial window counts, unless it would start in the padding behind. */
tg_expr tg_window_count(tg_builder *b, tg_expr size, const tg_sliding *sliding, int axis,
                        bool ceil_mode)
{
    tg_shapes *s = b->s;
    tg_expr stride = sliding->stride[axis], padding = sliding->padding[axis];
    tg_expr before_end = tg_expr_add(s, size, padding);
    tg_expr slack =
        tg_expr_sub(s, tg_expr_add(s, before_end, padding), tg_window_reach(b, sliding, axis));
    tg_expr steps = tg_expr_floordiv(s, slack, stride);
    if (ceil_mode) {
        tg_expr last_start = tg_expr_floordiv(s, tg_expr_linear(s, 1, before_end, -1), stride);
        steps = tg_expr_min(s, tg_expr_ceildiv(s, slack, stride), last_start);
    }
    tg_require(b, tg_expr_ge(s, steps, tg_fixed(b, 0)), "to fit the window in the padded input");
    return tg_expr_linear(s, 1, steps, 1);
}

/* On one axis: where each window starts and ends, and how far its taps are from the start. */
typedef struct {
    tg_value starts, ends, offsets;
} spans;

static spans sliding_spans(tg_builder *b, tg_expr size, tg_expr count, const tg_sliding *w,
                           int axis)
{
    tg_value padding = tg_weak(b, w->padding[axis]);
    return (spans){tg_sub(b, tg_mul(b, tg_iota(b, count), tg_weak(b, w->stride[axis])), padding),
                   tg_full(b, TG_INT64, TG_SHAPE(count), tg_expr_add(b->s, size, w->padding[axis])),
                   tg_mul(b, tg_iota(b, w->kernel[axis]), tg_weak(b, w->dilation[axis]))};
}

static spans adaptive_spans(tg_builder *b, tg_expr size, tg_expr count)
{
    tg_value scaled = tg_mul(b, tg_iota(b, count), tg_weak(b, size)), divisor = tg_weak(b, count);
    tg_value rounded_up =
        tg_add(b, scaled, tg_weak(b, tg_expr_linear(b->s, 1, tg_expr_add(b->s, size, count), -1)));
    tg_expr widest = tg_expr_linear(
        b->s, 1, tg_expr_ceildiv(b->s, size, tg_expr_max(b->s, count, tg_fixed(b, 1))), 1);
    return (spans){tg_binary_op(b, TG_DIV, scaled, divisor),
                   tg_binary_op(b, TG_DIV, rounded_up, divisor),
                   tg_iota(b, tg_expr_min(b->s, widest, size))};
}

tg_taps tg_window_taps(tg_builder *b, const tg_expr input[3], const tg_expr output[3],
                       const tg_sliding *sliding)
{
    tg_value yes = tg_truth_value(b, tg_fixed(b, 1)), zero = tg_int(b, 0);
    tg_value all[] = {zero, yes, yes};
    for (int axis = 0; axis < 3; axis++) {
        tg_require(b, tg_expr_gt(b->s, input[axis], tg_fixed(b, 0)), "to have an image");
        spans own = sliding ? sliding_spans(b, input[axis], output[axis], sliding, axis)
                            : adaptive_spans(b, input[axis], output[axis]);
        tg_value at =
            tg_add(b, tg_along(b, own.starts, axis, 6), tg_along(b, own.offsets, 3 + axis, 6));
        tg_value held = tg_minimum(b, tg_maximum(b, at, zero),
                                   tg_weak(b, tg_expr_linear(b->s, 1, input[axis], -1)));
        tg_value is_counted = tg_less(b, at, tg_along(b, own.ends, axis, 6));
        all[0] = tg_add(b, tg_mul(b, all[0], tg_weak(b, input[axis])), held);
        all[1] = tg_and(b, all[1], tg_and(b, is_counted, tg_equal(b, at, held)));
        all[2] = tg_and(b, all[2], is_counted);
    }
    for (int i = 0; i < 3; i++)
        all[i] = tg_flatten(b, tg_flatten(b, all[i], 3, 6), 0, 3);
    return (tg_taps){all[0], all[1], all[2]};
}

tg_value tg_read_taps(tg_builder *b, tg_value x, const tg_taps *taps, tg_value filler)
{
    tg_selection at = tg_whole_slices(b, tg_flatten(b, x, 1, 4), 1, taps->pixels);
    return tg_where(b, tg_unsqueeze(b, taps->is_inside, 2), tg_read_at(b, &at),
                    tg_cast(b, filler, x->dtype));
}

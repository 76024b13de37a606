/* The short-time Fourier transform, and its inverse. */
#include "export/ops/fourier.h"
#include "export/ops/join.h"

typedef struct {
    tg_expr length, hop, half;
    tg_value window; /* of that length */
} framing;

static tg_expr size_or(tg_builder *b, const tg_call *call, const char *name, tg_expr otherwise)
{
    return tg_arg_is_given(call, name) ? tg_arg_size(b, call, name) : otherwise;
}

static framing framing_of(tg_builder *b, const tg_call *call, tg_dtype dtype)
{
    tg_shapes *s = b->s;
    tg_expr length = tg_arg_size(b, call, "n_fft"), two = tg_fixed(b, 2), zero = tg_fixed(b, 0);
    tg_expr hop = size_or(b, call, "hop_length", tg_expr_floordiv(s, length, tg_fixed(b, 4))),
            width = size_or(b, call, "win_length", length);
    tg_require(b, tg_expr_gt(s, tg_expr_min(s, hop, width), zero), "to step through a signal");
    tg_require(b, tg_expr_le(s, width, length), "to fit the window in a frame");
    tg_value window = tg_arg_optional(b, call, "window");
    window = window ? window : tg_full(b, tg_dtype_real(dtype), TG_SHAPE(width), tg_fixed(b, 1));
    tg_expect(b, tg_rank(window) == 1, "a window with one axis");
    tg_require_equal(b, window->shape.sizes[0], width, "to have a window of win_length");
    tg_expr spare = tg_expr_sub(s, length, width), before = tg_expr_floordiv(s, spare, two),
            after = tg_expr_sub(s, spare, before);
    return (framing){length, hop, tg_expr_floordiv(s, length, two),
                     tg_pad(b, window, &before, &after, zero)};
}

static tg_value spectrogram(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    const int last = tg_rank(x) - 1;
    tg_expect(b, (last == 0 || last == 1) && !tg_dtype_is_whole(x->dtype),
              "a signal, or a batch of them");
    if (tg_arg_bool(b, call, "align_to_window"))
        tg_reject(b, TG_UNSUPPORTED, "align_to_window is not supported: pad the signal instead");
    const framing f = framing_of(b, call, x->dtype);
    if (tg_arg_bool(b, call, "center"))
        x = tg_pad_ends(b, x, f.half, tg_arg_named(call, "pad_mode")->string);
    tg_expr slack = tg_expr_sub(b->s, x->shape.sizes[last], f.length);
    tg_require(b, tg_expr_ge(b->s, slack, tg_fixed(b, 0)), "to fit a frame in the signal");
    tg_view frames = tg_view_whole(b, x);
    frames.shape.sizes[last] = tg_expr_linear(b->s, 1, tg_expr_floordiv(b->s, slack, f.hop), 1);
    frames.step[last] = f.hop;
    tg_view_push(b, &frames, f.length, last);
    x = tg_mul(b, tg_view_of(b, x, &frames), f.window);
    const bool is_complex = tg_is_complex(x), is_onesided = tg_arg_is_given(call, "onesided")
                                                                ? tg_arg_bool(b, call, "onesided")
                                                                : !is_complex;
    x = tg_transform(b, x, last + 1, f.length, is_onesided ? TG_OF_REALS : 0);
    x = tg_transposed(
        b, tg_transform_scaled(b, x, tg_arg_bool(b, call, "normalized") ? TG_BY_ROOT : TG_BY_ONE,
                               f.length));
    return (tg_arg_is_given(call, "return_complex") ? tg_arg_bool(b, call, "return_complex")
                                                    : is_complex)
               ? x
               : tg_as_pairs(b, x);
}

/* Of frames[batch, count, length], each a hop after the last. They are cut into hops, and a hop of
 * the result is the sum along a diagonal: the first of one frame, the second of the one before, ...
 */
static tg_value overlapped(tg_builder *b, tg_value frames, const framing *f)
{
    tg_shapes *s = b->s;
    tg_expr batch = frames->shape.sizes[0], count = frames->shape.sizes[1];
    tg_expr hops = tg_expr_ceildiv(s, f->length, f->hop), others = tg_expr_linear(s, 1, hops, -1);
    tg_expr spare = tg_expr_sub(s, tg_expr_mul(s, hops, f->hop), f->length), zero = tg_fixed(b, 0);
    frames =
        tg_pad(b, frames, (tg_expr[]){NULL, others, zero}, (tg_expr[]){NULL, others, spare}, zero);
    frames = tg_reshape(b, frames,
                        TG_SHAPE(batch, tg_expr_mul(s, frames->shape.sizes[1], hops), f->hop));
    tg_view diagonals = tg_view_begin(b, frames);
    tg_view_push(b, &diagonals, batch, 0);
    tg_view_push(b, &diagonals, tg_expr_add(s, count, others), 1);
    tg_view_push(b, &diagonals, hops, 1);
    tg_view_push(b, &diagonals, f->hop, 2);
    diagonals.start[1] = others;
    diagonals.step[1] = hops;
    diagonals.step[2] = others;
    return tg_flatten(b, tg_reduce_axes(b, TG_SUM, tg_view_of(b, frames, &diagonals), 1U << 2), 1,
                      4);
}

static tg_value signal_of(tg_builder *b, tg_call *call)
{
    tg_shapes *s = b->s;
    tg_value given = tg_arg_self(b, call);
    tg_expect(b, tg_is_complex(given) && (tg_rank(given) == 2 || tg_rank(given) == 3),
              "a complex spectrogram, or a batch of them");
    const framing f = framing_of(b, call, given->dtype);
    tg_value x = tg_transposed(b, tg_rank(given) == 2 ? tg_unsqueeze(b, given, 0) : given);
    tg_expr count = x->shape.sizes[1], bins = x->shape.sizes[2], zero = tg_fixed(b, 0);
    const bool is_complex = tg_arg_bool(b, call, "return_complex");
    const bool is_onesided = tg_arg_is_given(call, "onesided")
                                 ? tg_arg_bool(b, call, "onesided")
                                 : tg_branch(b, tg_expr_ne(s, bins, f.length),
                                             "to have the sides that it was traced with");
    tg_expect(b, is_complex ? !is_onesided : !tg_is_complex(f.window),
              "a complex result only from both sides, and a real one only with a real window");
    tg_require_equal(b, bins, is_onesided ? tg_expr_linear(s, 1, f.half, 1) : f.length,
                     "to have the frequencies of n_fft");
    tg_require(b, tg_expr_gt(s, count, zero), "to have a frame");
    x = tg_transform(b, x, 2, f.length, is_complex ? TG_INVERSE : TG_INVERSE | TG_OF_REALS);
    x = tg_mul(b, x,
               tg_transform_scaled(b, f.window,
                                   tg_arg_bool(b, call, "normalized") ? TG_BY_ROOT : TG_BY_LENGTH,
                                   f.length));
    tg_value sums[] = {
        x, tg_expand(b, tg_mul(b, f.window, f.window), TG_SHAPE(tg_fixed(b, 1), count, f.length))};

    tg_expr start = tg_arg_bool(b, call, "center") ? f.half : zero;
    tg_expr left = tg_expr_add(s, tg_expr_sub(s, f.length, start),
                               tg_expr_mul(s, f.hop, tg_expr_linear(s, 1, count, -1)));
    tg_expr length = size_or(b, call, "length", tg_expr_sub(s, left, start));
    tg_require(b, tg_expr_gt(s, length, zero), "to have a sample");
    for (int i = 0; i < 2; i++)
        sums[i] = tg_narrow(b, overlapped(b, sums[i], &f), 1, start, tg_expr_min(s, length, left));
    tg_value weight = tg_abs(b, sums[1]);
    tg_insist(b, tg_at_most(b, tg_real(b, 1e-11), weight),
              "the windows leave a sample with no weight");
    return tg_drop_axes(b, tg_fitted(b, tg_div(b, sums[0], sums[1]), 1, length),
                        tg_rank(given) == 2);
}

#define FRAMES "(self, n_fft, hop_length=None, win_length=None, window=None, "
#define RESULT "normalized=False, onesided=None, return_complex=None, align_to_window=None)"

const tg_op tg_spectrogram_ops[] = {
    {"stft" FRAMES RESULT, spectrogram},
    {"stft.center" FRAMES "center=True, pad_mode='reflect', " RESULT, spectrogram},
    {"istft" FRAMES
     "center=True, normalized=False, onesided=None, length=None, return_complex=False)",
     signal_of},
    {0},
};

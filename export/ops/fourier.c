/* torch.fft */
#include "export/ops/fourier.h"

#include "export/ops/join.h"

static tg_expr half_of(tg_builder *b, tg_expr size)
{
    return tg_expr_floordiv(b->s, size, tg_fixed(b, 2));
}

tg_value tg_transform(tg_builder *b, tg_value x, int axis, tg_expr length, unsigned way)
{
    const int last = tg_rank(x) - 1;
    const bool takes_reals = way == TG_OF_REALS, gives_reals = way == (TG_OF_REALS | TG_INVERSE);
    x = tg_to_float(b, x);
    tg_expect(b, last >= 0, "a tensor with at least one axis");
    tg_expect(b, !tg_dtype_is_half(x->dtype), "more than 16 bits, as PyTorch does on a CPU");
    tg_expect(b, !takes_reals || !tg_is_complex(x), "a real tensor");
    tg_require(b, tg_expr_ge(b->s, length, tg_fixed(b, 1)), "to have something to transform");
    tg_expr spectrum = way & TG_OF_REALS ? tg_expr_linear(b->s, 1, half_of(b, length), 1) : length;
    x = tg_fitted(b, tg_move_axis(b, x, axis, last), last, takes_reals ? length : spectrum);
    x = takes_reals ? x : tg_cast(b, x, tg_dtype_complex(x->dtype));
    tg_shape shape = x->shape;
    shape.sizes[last] = gives_reals ? length : spectrum;
    tg_value arguments[] = {tg_as_pairs(b, tg_flatten(b, x, 0, last)), NULL, NULL, NULL};
    arguments[1] = tg_int(b, (way & TG_OF_REALS) != 0);
    arguments[2] = tg_int(b, way & TG_INVERSE);
    arguments[3] = tg_weak(b, length);
    tg_value y = tg_result_new(
        b, tg_invoke_extra(b, TG_FOURIER, arguments, TG_COUNT(arguments)), arguments[0]->dtype,
        (tg_shape){gives_reals ? 2 : 3,
                   {arguments[0]->shape.sizes[0], shape.sizes[last], tg_fixed(b, 2)}});
    return tg_move_axis(b, tg_reshape(b, gives_reals ? y : tg_from_pairs(b, y), &shape), last,
                        axis);
}

tg_value tg_transform_scaled(tg_builder *b, tg_value x, tg_scaling scaling, tg_expr length)
{
    if (scaling == TG_BY_ONE)
        return x;
    tg_value divisor = tg_scalar(b, tg_dtype_real(x->dtype), length);
    divisor = scaling == TG_BY_ROOT ? tg_sqrt(b, divisor) : divisor;
    tg_value y = tg_div(b, tg_as_pairs(b, x), divisor);
    return tg_is_complex(x) ? tg_from_pairs(b, y) : y;
}

typedef struct {
    int count, axes[TG_MAX_RANK];
    tg_expr lengths[TG_MAX_RANK];
} extent;

/* Without axes, the lengths are those of the last ones. One of -1 is the axis's own. */
static extent extent_of(tg_builder *b, const tg_call *call, tg_value x, unsigned way)
{
    const tg_exprs axes = tg_arg_sizes(b, call, "dim"),
                   lengths = tg_arg_sizes(b, call, tg_arg_is_given(call, "n") ? "n" : "s");
    const size_t rank = tg_rank(x), count = tg_arg_is_given(call, "dim") ? axes.count
                                            : lengths.count              ? lengths.count
                                                                         : rank;
    tg_expect(b,
              count <= rank &&
                  (size_t)__builtin_popcount(tg_arg_axes(b, call, "dim", (int)rank)) == axes.count,
              "different axes of the tensor");
    tg_expect(b, !lengths.count || lengths.count == count, "a length for each axis");
    tg_expect(b, count || !(way & TG_OF_REALS), "at least one axis");
    extent e = {(int)count};
    for (size_t i = 0; i < count; i++) {
        e.axes[i] =
            axes.count ? tg_axis(b, axes.items[i]->value, (int)rank) : (int)(rank - count + i);
        e.lengths[i] = x->shape.sizes[e.axes[i]];
        if (lengths.count && !tg_expr_is(lengths.items[i], -1))
            e.lengths[i] = lengths.items[i];
        else if (way == (TG_OF_REALS | TG_INVERSE) && i == count - 1)
            e.lengths[i] = tg_arg_is_given(call, "last_dim_size")
                               ? tg_arg_size(b, call, "last_dim_size")
                               : tg_expr_linear(b->s, 2, e.lengths[i], -2);
    }
    return e;
}

/* The last axis is the one of reals, so it goes first on the way from them, and last on the way
 * back. */
static tg_value transform_all(tg_builder *b, const tg_call *call, tg_value x, unsigned way,
                              tg_scaling scaling)
{
    const extent e = extent_of(b, call, x, way);
    tg_expr total = tg_fixed(b, 1);
    for (int done = 0; done < e.count; done++) {
        const int i = way & TG_INVERSE ? done : e.count - 1 - done;
        x = tg_transform(b, x, e.axes[i], e.lengths[i], i == e.count - 1 ? way : way & TG_INVERSE);
        total = tg_expr_mul(b->s, total, e.lengths[i]);
    }
    return e.count ? tg_transform_scaled(b, x, scaling, total)
                   : tg_cast(b, x, tg_dtype_complex(x->dtype));
}

/* hfft is irfft of the conjugates and ihfft the conjugate of rfft, each scaled as its name says. */
enum { HERMITIAN = 4 };

static tg_value transform(tg_builder *b, tg_call *call)
{
    const unsigned way = call->op->variant & ~HERMITIAN;
    const bool is_hermitian = call->op->variant & HERMITIAN,
               is_inverse = (way & TG_INVERSE) != is_hermitian;
    const bool is_forward = tg_arg_equals(call, "norm", "forward"),
               is_even = tg_arg_equals(call, "norm", "ortho");
    tg_expect(b,
              is_forward || is_even || !tg_arg_is_given(call, "norm") ||
                  tg_arg_equals(call, "norm", "backward"),
              "the norm 'forward', 'backward' or 'ortho'");
    tg_value x = tg_arg_self(b, call);
    x = transform_all(b, call, is_hermitian ? tg_conjugate(b, x) : x, way,
                      is_even                    ? TG_BY_ROOT
                      : is_forward != is_inverse ? TG_BY_LENGTH
                                                 : TG_BY_ONE);
    return is_hermitian ? tg_conjugate(b, x) : x;
}

static tg_value decomposed(tg_builder *b, tg_call *call)
{
    const int64_t scaling = tg_arg_int(b, call, "normalization");
    tg_expect(b, scaling >= TG_BY_ONE && scaling <= TG_BY_LENGTH, "a normalization of 0, 1 or 2");
    const unsigned way = tg_arg_bool(b, call, "forward")    ? 0
                         : tg_arg_bool(b, call, "onesided") ? TG_OF_REALS
                                                            : call->op->variant;
    return transform_all(b, call, tg_arg_self(b, call), way, (tg_scaling)scaling);
}

static tg_value frequencies(tg_builder *b, tg_call *call)
{
    tg_expr length = tg_arg_size(b, call, "n");
    tg_require(b, tg_expr_ge(b->s, length, tg_fixed(b, 0)), "to make a tensor");
    call->makes_tensor = true;
    tg_value cycles = tg_iota(b, call->op->variant ? tg_expr_linear(b->s, 1, half_of(b, length), 1)
                                                   : length),
             all = tg_weak(b, length);
    if (!call->op->variant) {
        tg_value is_positive = tg_less(b, tg_add(b, cycles, cycles), all);
        cycles = tg_where(b, is_positive, cycles, tg_sub(b, cycles, all));
    }
    tg_value duration = tg_mul(b, tg_cast(b, tg_arg_tensor(b, call, "d"), TG_FLOAT64), all);
    return tg_cast(b, tg_div(b, tg_cast(b, cycles, TG_FLOAT64), duration),
                   tg_arg_dtype(b, call, b->default_real));
}

static tg_value shift(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    const unsigned axes = tg_arg_reduced_axes(b, call, tg_rank(x));
    tg_expr shifts[TG_MAX_RANK] = {0};
    for (int axis = 0; axis < tg_rank(x); axis++)
        if (axes >> axis & 1)
            shifts[axis] =
                half_of(b, tg_expr_linear(b->s, 1, x->shape.sizes[axis], call->op->variant));
    return tg_roll(b, x, shifts);
}

// clang-format off
#define TRANSFORMS(name, way) \
    {"fft_" name "(self, n=None, dim=-1, norm=None)", transform, way}, \
    {"fft_" name "2(self, s=None, dim=[-2,-1], norm=None)", transform, way}, \
    {"fft_" name "n(self, s=None, dim=None, norm=None)", transform, way}
// clang-format on

const tg_op tg_fourier_ops[] = {
    TRANSFORMS("fft", 0),
    TRANSFORMS("ifft", TG_INVERSE),
    TRANSFORMS("rfft", TG_OF_REALS),
    TRANSFORMS("irfft", TG_OF_REALS | TG_INVERSE),
    TRANSFORMS("hfft", TG_OF_REALS | TG_INVERSE | HERMITIAN),
    TRANSFORMS("ihfft", TG_OF_REALS | HERMITIAN),
    {"_fft_c2c(self, dim, normalization, forward)", decomposed, TG_INVERSE},
    {"_fft_r2c(self, dim, normalization, onesided)", decomposed, 0},
    {"_fft_c2r(self, dim, normalization, last_dim_size)", decomposed, TG_OF_REALS | TG_INVERSE},
    {"fft_fftfreq(n, d=1.0, dtype=None)", frequencies, false},
    {"fft_rfftfreq(n, d=1.0, dtype=None)", frequencies, true},
    {"fft_fftshift(self, dim=None)", shift, false},
    {"fft_ifftshift(self, dim=None)", shift, true},
    {0},
};

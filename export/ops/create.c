/* Making, converting and overwriting tensors. */
#include "export/ops/op.h"

enum { FROM_ARGUMENT = -1 }; /* the variant is otherwise the value to fill with */

/* zeros, new_ones, full_like and their kin. An "empty" tensor holds zeros. */
static tg_value filled(tg_builder *b, tg_call *call)
{
    tg_value like = tg_arg_optional(b, call, "self");
    bool is_given = call->op->variant == FROM_ARGUMENT;
    tg_value value =
        is_given ? tg_arg_tensor(b, call, "fill_value") : tg_real(b, call->op->variant);
    tg_dtype dtype = tg_arg_dtype(b, call, tg_result_type(b, like ? &like : &value, 1));
    tg_shape shape =
        like && !tg_arg_named(call, "size")->name ? like->shape : tg_arg_shape(b, call, "size");
    for (int axis = 0; axis < shape.rank; axis++)
        tg_require(b, tg_expr_ge(b->s, shape.sizes[axis], tg_fixed(b, 0)), "to make a tensor");
    call->makes_tensor = true;
    return tg_expand(b, tg_cast(b, value, dtype), &shape);
}

static tg_value scalar_tensor(tg_builder *b, tg_call *call)
{
    return tg_cast(b, tg_arg_self(b, call), tg_arg_dtype(b, call, b->default_real));
}

static tg_expr number_or(tg_builder *b, const tg_call *call, const char *name, int64_t otherwise)
{
    return tg_arg_is_given(call, name) ? tg_arg_number(b, call, name) : tg_fixed(b, otherwise);
}

static tg_value arange(tg_builder *b, tg_call *call)
{
    tg_shapes *s = b->s;
    tg_expr start = number_or(b, call, "start", 0), step = number_or(b, call, "step", 1);
    tg_expr span = tg_expr_sub(s, tg_arg_number(b, call, "end"), start), zero = tg_fixed(b, 0),
            count;
    bool is_real = tg_expr_is_real(span) || tg_expr_is_real(step);
    tg_dtype dtype = tg_arg_dtype(b, call, is_real ? b->default_real : TG_INT64);
    if (is_real && tg_dtype_is_whole(dtype))
        tg_reject(b, TG_UNSUPPORTED,
                  "a range of integers with limits that are not is not supported");
    tg_require(b, tg_expr_ne(s, step, zero), "to step through a range");
    tg_require(b, tg_expr_ge(s, tg_expr_mul(s, span, step), zero), "to step through a range");
    if (is_real)
        count = tg_expr_of_reals(s, TG_EXPR_CEIL, tg_expr_of_reals(s, TG_EXPR_REAL_DIV, span, step),
                                 NULL);
    else
        count = tg_expr_linear(s, -1, tg_expr_floordiv(s, tg_expr_linear(s, -1, span, 0), step), 0);
    if (tg_expr_is_int(step) && step->value > 0 && !is_real)
        count = tg_expr_ceildiv(s, span, step);
    tg_value x = tg_cast(b, tg_iota(b, count), is_real ? TG_FLOAT64 : TG_INT64);
    x = tg_expr_is(step, 1) ? x : tg_mul(b, x, tg_weak(b, step));
    return tg_cast(b, tg_expr_is(start, 0) ? x : tg_add(b, x, tg_weak(b, start)), dtype);
}

static tg_value eye(tg_builder *b, tg_call *call)
{
    tg_expr rows = tg_arg_size(b, call, "n"),
            columns = tg_arg_is_given(call, "m") ? tg_arg_size(b, call, "m") : rows;
    tg_require(b, tg_expr_ge(b->s, tg_expr_min(b->s, rows, columns), tg_fixed(b, 0)),
               "to make a tensor");
    return tg_identity(b, tg_arg_dtype(b, call, b->default_real), rows, columns);
}

/* Values have no layout and no identity, so a copy is the value itself. */
static tg_value convert(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), like = tg_arg_optional(b, call, "other");
    if (tg_arg_bool(b, call, "copy"))
        call->aliasing = TG_COPIES;
    return tg_converted(b, x, tg_arg_dtype(b, call, (like ? like : x)->dtype));
}

static tg_value overwrite(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_value value =
        call->args.count > 1 ? tg_arg_tensor(b, call, call->args.items[1].name) : tg_int(b, 0);
    return tg_expand(b, tg_converted(b, value, x->dtype), &x->shape);
}

const tg_op tg_create_ops[] = {
    {"zeros(size, dtype=None)", filled, 0},
    {"ones(size, dtype=None)", filled, 1},
    {"empty.memory_format(size, dtype=None)", filled, 0},
    {"full(size, fill_value, dtype=None)", filled, FROM_ARGUMENT},
    {"zeros_like(self, dtype=None)", filled, 0},
    {"ones_like(self, dtype=None)", filled, 1},
    {"empty_like(self, dtype=None)", filled, 0},
    {"full_like(self, fill_value, dtype=None)", filled, FROM_ARGUMENT},
    {"new_zeros(self, size, dtype=None)", filled, 0},
    {"new_ones(self, size, dtype=None)", filled, 1},
    {"new_empty(self, size, dtype=None)", filled, 0},
    {"new_full(self, size, fill_value, dtype=None)", filled, FROM_ARGUMENT},
    {"scalar_tensor(s, dtype=None)", scalar_tensor},
    {"arange(end, dtype=None)", arange},
    {"arange.start(start, end, dtype=None)", arange},
    {"arange.start_step(start, end, step=1, dtype=None)", arange},
    {"eye(n, dtype=None)", eye},
    {"eye.m(n, m, dtype=None)", eye},
    {"clone(self)", convert},
    {"lift_fresh_copy(self)", convert},
    {"_to_copy(self, dtype=None)", convert},
    {"alias(self)", convert, 0, TG_ALIASES},
    {"detach(self)", convert, 0, TG_ALIASES},
    {"lift_fresh(self)", convert, 0, TG_ALIASES},
    {"contiguous(self)", convert, 0, TG_MAY_ALIAS},
    {"to.dtype|device(self, dtype, copy=False)", convert, 0, TG_MAY_ALIAS},
    {"to.dtype_layout(self, dtype=None, copy=False)", convert, 0, TG_MAY_ALIAS},
    {"to.other(self, other, copy=False)", convert, 0, TG_MAY_ALIAS},
    {"type_as(self, other)", convert, 0, TG_MAY_ALIAS},
    {"copy(self, src)", overwrite},
    {"fill.Scalar|Tensor(self, value)", overwrite},
    {"zero(self)", overwrite},
    {"positive(self)", convert, 0, TG_ALIASES},
    {"empty_strided(size, stride, dtype=None)", filled, 0},
    {"empty_permuted(size, physical_layout, dtype=None)", filled, 0},
    {"new_empty_strided(self, size, stride, dtype=None)", filled, 0},
    {0},
};

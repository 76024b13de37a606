/* Reading sizes and numbers, and asserting things of them. */
#include "export/ops/op.h"

static tg_value size(tg_builder *b, tg_call *call)
{
    return tg_weak(b, tg_size(b, tg_arg_self(b, call), tg_arg_int(b, call, "dim")));
}

static tg_value element_count(tg_builder *b, tg_call *call)
{
    return tg_weak(b, tg_shape_count(b->s, &tg_arg_self(b, call)->shape));
}

static tg_value item(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return tg_item(b, call->op->variant ? tg_cast(b, x, TG_BOOL) : x);
}

static const char *message_of(const tg_call *call)
{
    const tg_arg *message = tg_arg_named(call, "assert_msg");
    return message->kind == TG_ARG_STRING ? message->string : "an assertion";
}

static tg_value assert_scalar(tg_builder *b, tg_call *call)
{
    tg_require(b, tg_arg_size(b, call, "self"),
               tg_format(b->arena, "to pass a check (%s)", message_of(call)));
    return NULL;
}

static tg_value assert_tensor(tg_builder *b, tg_call *call)
{
    tg_value truth = tg_cast(b, tg_arg_self(b, call), TG_BOOL);
    tg_check(b, truth, tg_fixed(b, 1), tg_fixed(b, 1), NULL,
             tg_format(b->arena, "a check failed: %s", message_of(call)));
    return NULL;
}

static tg_value constrain_range(tg_builder *b, tg_call *call)
{
    const char *reason = "to stay in a range that it declares";
    tg_expr value = tg_arg_size(b, call, "size");
    if (call->op->variant)
        tg_require(b, tg_expr_ge(b->s, value, tg_fixed(b, 0)), reason);
    if (tg_arg_is_given(call, "min"))
        tg_require(b, tg_expr_ge(b->s, value, tg_arg_size(b, call, "min")), reason);
    if (tg_arg_is_given(call, "max"))
        tg_require(b, tg_expr_le(b->s, value, tg_arg_size(b, call, "max")), reason);
    return NULL;
}

/* Strides are not checked: here they are no part of a value. */
static tg_value assert_metadata(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_expect(b, tg_arg_dtype(b, call, x->dtype) == x->dtype, "the dtype that it asserts");
    if (tg_arg_is_given(call, "size")) {
        tg_shape shape = tg_arg_shape(b, call, "size");
        tg_expect(b, shape.rank == x->shape.rank, "the rank that it asserts");
        for (int axis = 0; axis < shape.rank; axis++)
            tg_require_equal(b, x->shape.sizes[axis], shape.sizes[axis],
                             "to have the size that it asserts");
    }
    return NULL;
}

const tg_op tg_assertion_ops[] = {
    {"sym_size.int(self, dim)", size},
    {"sym_numel(self)", element_count},
    {"item(self)", item},
    {"_local_scalar_dense(self)", item},
    {"is_nonzero(self)", item, true},
    {"_assert_scalar(self, assert_msg)", assert_scalar},
    {"_assert_async(self)", assert_tensor},
    {"_assert_async.msg(self, assert_msg)", assert_tensor},
    {"sym_constrain_range(size, min=None, max=None)", constrain_range, false},
    {"sym_constrain_range_for_size(size, min=None, max=None)", constrain_range, true},
    {"_assert_tensor_metadata(a, size=None, stride=None, dtype=None)", assert_metadata},
    {0},
};

/* Reading the arguments of a call, and giving its results. */
#include <string.h>

#include "export/ops/op.h"
#include "symshape/print.h"

const tg_arg *tg_arg_named(const tg_call *call, const char *name)
{
    static const tg_arg none = {.kind = TG_ARG_NONE};
    TG_EACH(arg, call->args)
        if (strcmp(arg->name, name) == 0)
            return arg;
    return &none;
}

bool tg_arg_is_given(const tg_call *call, const char *name)
{
    return tg_arg_named(call, name)->kind != TG_ARG_NONE;
}

static _Noreturn void wrong_kind(tg_builder *b, const char *name, const char *expected)
{
    tg_reject(b, TG_MALFORMED, "the argument %s must be %s", name, expected);
}

static const tg_arg *as_operand(const tg_call *call, const char *name)
{
    TG_EACH(arg, call->args)
        arg->is_operand |= strcmp(arg->name, name) == 0;
    return tg_arg_named(call, name);
}

static tg_value tensor_of(tg_builder *b, const tg_arg *arg, const char *name)
{
    if (arg->kind != TG_ARG_TENSOR)
        wrong_kind(b, name, "a tensor");
    return arg->value;
}

tg_value tg_arg_tensor(tg_builder *b, const tg_call *call, const char *name)
{
    return tensor_of(b, as_operand(call, name), name);
}

tg_value tg_arg_optional(tg_builder *b, const tg_call *call, const char *name)
{
    return tg_arg_is_given(call, name) ? tg_arg_tensor(b, call, name) : NULL;
}

tg_value tg_as_rounded(tg_builder *b, const tg_call *call, tg_value x)
{
    if (!tg_dtype_is_half(call->rounded) ||
        (tg_is_op(x, TG_CAST) && x->operands[0]->dtype == call->rounded))
        return x;
    if (x->is_weak && tg_expr_is_number(x->as.scalar))
        return tg_real(b, tg_dtype_rounded(call->rounded, tg_expr_number(x->as.scalar)));
    return tg_widened(b, tg_cast(b, x, call->rounded));
}

tg_value tg_arg_self(tg_builder *b, const tg_call *call)
{
    return tg_arg_tensor(b, call, call->args.items[0].name);
}

tg_values tg_arg_tensors(tg_builder *b, const tg_call *call, const char *name)
{
    const tg_arg *list = tg_arg_named(call, name);
    if (list->kind != TG_ARG_LIST)
        wrong_kind(b, name, "a list of tensors");
    tg_values values = {0};
    for (const tg_arg *item = list->items; item < list->items + list->count; item++)
        TG_PUSH(b->arena, values, item->kind == TG_ARG_NONE ? NULL : tensor_of(b, item, name));
    return values;
}

static tg_expr number_of(tg_builder *b, const tg_arg *arg, const char *name, bool is_integer)
{
    if (arg->kind == TG_ARG_TENSOR && arg->value->is_literal)
        tg_reject(b, TG_UNSUPPORTED, "a complex number is not supported as the argument %s", name);
    if (arg->kind != TG_ARG_TENSOR || !arg->value->is_weak ||
        (is_integer && tg_expr_is_real(arg->value->as.scalar)))
        wrong_kind(b, name, is_integer ? "an integer" : "a number");
    return arg->value->as.scalar;
}

tg_expr tg_arg_number(tg_builder *b, const tg_call *call, const char *name)
{
    return number_of(b, as_operand(call, name), name, false);
}

tg_expr tg_arg_size(tg_builder *b, const tg_call *call, const char *name)
{
    return number_of(b, tg_arg_named(call, name), name, true);
}

tg_exprs tg_arg_sizes(tg_builder *b, const tg_call *call, const char *name)
{
    const tg_arg *arg = tg_arg_named(call, name);
    const tg_arg *items = arg->kind == TG_ARG_LIST ? arg->items : arg;
    size_t count = arg->kind == TG_ARG_LIST ? arg->count : arg->kind != TG_ARG_NONE;
    tg_exprs sizes = {TG_NEW(b->arena, tg_expr, count), count, count};
    for (size_t i = 0; i < count; i++)
        sizes.items[i] = number_of(b, &items[i], name, true);
    return sizes;
}

tg_shape tg_arg_shape(tg_builder *b, const tg_call *call, const char *name)
{
    tg_exprs sizes = tg_arg_sizes(b, call, name);
    tg_shape shape = {0};
    TG_EACH(size, sizes)
        tg_shape_push(b, &shape, *size);
    return shape;
}

static tg_expr static_number(tg_builder *b, tg_expr e)
{
    if (!tg_expr_is_number(e))
        tg_reject(b, TG_UNSUPPORTED, "this argument must be a constant, and it is %s",
                  tg_expr_text(b->arena, e));
    return e;
}

int64_t tg_static_int(tg_builder *b, tg_expr e)
{
    return static_number(b, e)->value;
}

int64_t tg_arg_int(tg_builder *b, const tg_call *call, const char *name)
{
    return tg_static_int(b, tg_arg_size(b, call, name));
}

double tg_arg_real(tg_builder *b, const tg_call *call, const char *name)
{
    return tg_expr_number(static_number(b, tg_arg_number(b, call, name)));
}

bool tg_arg_bool(tg_builder *b, const tg_call *call, const char *name)
{
    return tg_arg_is_given(call, name) &&
           tg_branch(b, tg_arg_size(b, call, name), "to take the branch that was traced");
}

int tg_arg_axis(tg_builder *b, const tg_call *call, const char *name, int rank)
{
    return tg_axis(b, tg_arg_int(b, call, name), rank);
}

tg_value tg_arg_along_axis(tg_builder *b, const tg_call *call, int *out_axis)
{
    tg_value x = tg_arg_self(b, call);
    bool has_axis = tg_arg_is_given(call, "dim");
    *out_axis = has_axis ? tg_arg_axis(b, call, "dim", tg_rank(x)) : 0;
    return has_axis ? x : tg_flatten(b, x, 0, tg_rank(x));
}

unsigned tg_arg_axes(tg_builder *b, const tg_call *call, const char *name, int rank)
{
    tg_exprs listed = tg_arg_sizes(b, call, name);
    unsigned axes = 0;
    TG_EACH(axis, listed)
        axes |= 1U << tg_axis(b, tg_static_int(b, *axis), rank);
    return axes;
}

unsigned tg_arg_reduced_axes(tg_builder *b, const tg_call *call, int rank)
{
    unsigned axes = tg_arg_axes(b, call, "dim", rank);
    return axes ? axes : (1U << rank) - 1;
}

tg_value tg_arg_keeping(tg_builder *b, const tg_call *call, tg_value reduced, unsigned axes)
{
    return tg_arg_bool(b, call, "keepdim") ? reduced : tg_drop_axes(b, reduced, axes);
}

tg_value tg_arg_converted(tg_builder *b, const tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    return tg_converted(b, x, tg_arg_dtype(b, call, x->dtype));
}

bool tg_arg_equals(const tg_call *call, const char *name, const char *string)
{
    const tg_arg *arg = tg_arg_named(call, name);
    return arg->kind == TG_ARG_STRING && strcmp(arg->string, string) == 0;
}

tg_dtype tg_arg_dtype(tg_builder *b, const tg_call *call, tg_dtype otherwise)
{
    const tg_arg *arg = tg_arg_named(call, "dtype");
    if (arg->kind != TG_ARG_NONE && arg->kind != TG_ARG_DTYPE)
        wrong_kind(b, "dtype", "a dtype");
    return arg->kind == TG_ARG_DTYPE ? arg->dtype : otherwise;
}

tg_values tg_arg_promoted(tg_builder *b, const tg_call *call)
{
    tg_values parts = tg_arg_tensors(b, call, "tensors");
    tg_dtype dtype = TG_BOOL;
    tg_expect(b, parts.count > 0, "at least one tensor");
    TG_EACH(part, parts) {
        tg_expect(b, *part != NULL, "no None among the tensors");
        dtype = tg_dtype_promote(dtype, (*part)->dtype);
    }
    TG_EACH(part, parts)
        *part = tg_cast(b, *part, dtype);
    return parts;
}

void tg_expect_evaluation(tg_builder *b, bool is_training)
{
    if (is_training)
        tg_reject(b, TG_UNSUPPORTED,
                  "the model is in training mode: call model.eval() before exporting it");
}

void tg_return(tg_builder *b, tg_call *call, tg_value result)
{
    TG_PUSH(b->arena, call->results, result);
}

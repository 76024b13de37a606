#include "export/ops/matrices.h"

#include "export/ops/diagonal.h"

tg_value tg_arg_matrices(tg_builder *b, const tg_call *call, const char *name)
{
    tg_value a = name ? tg_arg_tensor(b, call, name) : tg_arg_self(b, call);
    tg_expect(b, tg_rank(a) >= 2 && !tg_dtype_is_whole(a->dtype),
              "matrices of reals or complex numbers");
    return tg_cast(b, a, tg_dtype_promote(a->dtype, TG_FLOAT64));
}

tg_value tg_arg_squares(tg_builder *b, const tg_call *call, const char *name)
{
    tg_value a = tg_arg_matrices(b, call, name);
    tg_require_equal(b, tg_size(b, a, -2), tg_size(b, a, -1), "to have a square matrix");
    return a;
}

tg_value tg_narrowed(tg_builder *b, const tg_call *call, tg_value x)
{
    const tg_dtype real = tg_dtype_real(tg_arg_self(b, call)->dtype);
    return tg_dtype_is_whole(x->dtype)
               ? x
               : tg_cast(b, x, tg_is_complex(x) ? tg_dtype_complex(real) : real);
}

tg_value tg_return_narrowed(tg_builder *b, tg_call *call, const tg_value *results, size_t count)
{
    for (size_t i = 0; i < count; i++)
        tg_return(b, call, tg_narrowed(b, call, results[i]));
    return NULL;
}

tg_value tg_nothing(tg_builder *b, tg_dtype dtype)
{
    return tg_full(b, dtype, TG_SHAPE(tg_fixed(b, 0)), tg_fixed(b, 0));
}

tg_value tg_main_diagonal(tg_builder *b, tg_value a)
{
    return tg_diagonal(b, a, tg_fixed(b, 0), tg_rank(a) - 2, tg_rank(a) - 1);
}

tg_value tg_identity_like(tg_builder *b, tg_value a)
{
    return tg_expand(b, tg_identity(b, a->dtype, tg_size(b, a, -2), tg_size(b, a, -1)), &a->shape);
}

tg_expr tg_shorter_side(tg_builder *b, tg_value a)
{
    return tg_expr_min(b->s, tg_size(b, a, -2), tg_size(b, a, -1));
}

tg_value tg_corner(tg_builder *b, tg_value a, tg_expr rows, tg_expr columns)
{
    a = rows ? tg_narrow(b, a, tg_rank(a) - 2, tg_fixed(b, 0), rows) : a;
    return columns ? tg_narrow(b, a, tg_rank(a) - 1, tg_fixed(b, 0), columns) : a;
}

static tg_shape batch_of(tg_builder *b, tg_value x, int own_axes)
{
    tg_shape batch = {0};
    tg_shape_push_axes(b, &batch, &x->shape, 0, tg_rank(x) - own_axes);
    return batch;
}

static tg_value stacked(tg_builder *b, tg_value x, int own_axes, const tg_shape *batch)
{
    tg_shape shape = *batch;
    tg_shape_push_axes(b, &shape, &x->shape, tg_rank(x) - own_axes, tg_rank(x));
    return tg_as_pairs(b, tg_flatten(b, tg_expand(b, x, &shape), 0, (int)batch->rank));
}

tg_task tg_task_new(tg_builder *b, tg_matrix_task kind, int flags, tg_value first, tg_value second,
                    int second_axes)
{
    tg_task task = {.batch = batch_of(b, first, 2)};
    tg_value arguments[] = {tg_int(b, kind), NULL, NULL, NULL};
    arguments[1] = tg_int(b, flags);
    if (second) {
        tg_expect(b,
                  tg_rank(second) >= second_axes &&
                      second->dtype == (kind == TG_SWAP_ROWS ? TG_INT32 : first->dtype),
                  "tensors of one dtype");
        const tg_shape other = batch_of(b, second, second_axes);
        tg_broadcast_shape(b, &task.batch, &other);
        arguments[3] = stacked(b, second, second_axes, &task.batch);
    }
    arguments[2] = stacked(b, first, 2, &task.batch);
    task.node = tg_invoke_extra(b, TG_MATRICES, arguments, TG_COUNT(arguments));
    return task;
}

tg_value tg_task_result(tg_builder *b, const tg_task *task, tg_dtype dtype, const tg_shape *each)
{
    tg_shape stack = *TG_SHAPE(tg_shape_count(b->s, &task->batch)), shape = task->batch;
    tg_shape_push_axes(b, &stack, each, 0, each->rank);
    tg_shape_push_axes(b, &shape, each, 0, each->rank);
    if (tg_dtype_is_complex(dtype))
        tg_shape_push(b, &stack, tg_fixed(b, 2));
    tg_value result = tg_result_new(b, task->node, tg_dtype_real(dtype), stack);
    return tg_reshape(b, tg_dtype_is_complex(dtype) ? tg_from_pairs(b, result) : result, &shape);
}

tg_value tg_task_failure(tg_builder *b, const tg_task *task)
{
    return tg_task_result(b, task, TG_INT32, &(tg_shape){0});
}

void tg_refuse_failure(tg_builder *b, tg_value failure, const char *problem)
{
    tg_check(b, failure, tg_fixed(b, 0), tg_fixed(b, 0), NULL, problem);
}

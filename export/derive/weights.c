/* Weights, and those of them that are state. */
#include "export/derive/derive.h"

/* As in PyTorch, any byte but 0 is true. The kernels take only 1 for that. */
static const void *with_truths_as_one(tg_arena *arena, const tg_array *array)
{
    uint8_t *bytes = array->data;
    const size_t count = bytes ? tg_array_bytes(array) : 0;
    for (size_t i = 0; i < count; i++) {
        if (bytes[i] <= 1)
            continue;
        bytes = bytes == array->data ? tg_duplicate(arena, bytes, count, 1) : bytes;
        bytes[i] = 1;
    }
    return bytes;
}

/* A size that changes from call to call is a state of its own, which the trace cannot reach. */
static tg_expr changing_size(tg_builder *b, tg_derivation *d, struct tg_weight *weight,
                             const int64_t *first, int axis)
{
    tg_value size = tg_constant(b, TG_INT64, &(tg_shape){0}, first);
    tg_storage *storage = weight->sizes[axis] = tg_tensor_new(b, size)->storage;
    storage->is_written = true;
    TG_PUSH(b->arena, d->weights,
            {tg_axis_text(b->arena, weight->name, axis), storage, sizeof *first});
    tg_expr changing = tg_size_from(b, size);
    changing->symbol->began_as_one = *first == 1;
    return changing;
}

void tg_declare_weight(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    const tg_array *array = &statement->array;
    const tg_variable *variable = statement->results.items;
    const bool is_state = statement->kind == TG_DECLARE_STATE;
    tg_dtype dtype;
    if (!tg_dtype_of_code(array->code, array->bits, &dtype))
        tg_reject(b, TG_UNSUPPORTED, "the dtype of %s is not supported: store it as float32",
                  array->name);
    struct tg_weight weight = {array->name, .bytes = tg_array_bytes(array)};
    tg_shape shape = {0};
    for (int axis = 0; axis < array->rank; axis++) {
        tg_shape_push(b, &shape, tg_fixed(b, array->shape[axis]));
        if (is_state && tg_is_left_open(variable, axis))
            shape.sizes[axis] = changing_size(b, d, &weight, &array->shape[axis], axis);
    }
    const void *data = dtype == TG_BOOL ? with_truths_as_one(b->arena, array) : array->data;
    tg_tensor *tensor = tg_tensor_new(b, tg_constant(b, dtype, &shape, data));
    tg_cross_check(b, d, tensor->value, variable);
    tensor->storage->is_written = is_state;
    weight.storage = tensor->storage;
    TG_PUSH(b->arena, d->weights, weight);
    tg_define(b, d, variable->name, (tg_named){tensor});
}

static struct tg_weight *state_named(tg_builder *b, tg_derivation *d, const char *name)
{
    const tg_tensor *tensor = tg_tensor_named(d, &(tg_phrase){TG_FORMULA, name});
    TG_EACH(weight, d->weights)
        if (tensor && weight->storage == tensor->storage && tensor->storage->is_written)
            return weight;
    tg_reject(b, TG_MALFORMED, "%s is not a state", name);
}

void tg_keep_state(tg_builder *b, tg_derivation *d, const tg_statement *statement)
{
    struct tg_weight *state = state_named(b, d, statement->results.items[0].name);
    tg_value old = state->storage->first, x = tg_operand_of(b, d, &statement->value);
    if (x->dtype != old->dtype || tg_rank(x) != tg_rank(old))
        tg_reject(b, TG_MALFORMED, "the state is %s, and cannot keep %s",
                  tg_type_text(b->arena, old), tg_type_text(b->arena, x));
    for (int axis = 0; axis < tg_rank(x); axis++)
        if (state->sizes[axis])
            state->sizes[axis]->current = tg_scalar(b, TG_INT64, x->shape.sizes[axis]);
        else
            tg_require_equal(b, x->shape.sizes[axis], old->shape.sizes[axis],
                             "to keep the shape of a state");
    state->kept = tg_cast(b, x, x->dtype);
}

/* Building folds nothing, so no node has yet relied on a weight's being constant. */
void tg_list_states(tg_graph *graph, const tg_derivation *d)
{
    TG_EACH(weight, d->weights) {
        const tg_storage *storage = weight->storage;
        if (!storage->is_written)
            continue;
        tg_terminal state = {weight->name, storage->first,
                             weight->kept ? weight->kept : storage->current,
                             .initial = {storage->first->as.data, weight->bytes}};
        state.value->primitive = TG_STATE;
        state.value->as.index = (int64_t)graph->states.count;
        TG_PUSH(graph->arena, graph->states, state);
    }
}

#include "export/derive/storage.h"

#include "export/graph/compute.h"

tg_tensor *tg_tensor_new(tg_builder *b, tg_value value)
{
    tg_tensor *tensor = TG_NEW(b->arena, tg_tensor, 1);
    *tensor = (tg_tensor){TG_NEW(b->arena, tg_storage, 1), value, value};
    *tensor->storage = (tg_storage){value, value, .depth = b->graph->regions.count};
    return tensor;
}

tg_tensor *tg_tensor_viewing(tg_builder *b, const tg_tensor *base, tg_value value)
{
    tg_value below = value;
    while (below != base->value && tg_is_view(below))
        below = below->operands[0];
    if (below != base->value)
        return tg_tensor_new(b, value);
    return tg_duplicate(b->arena, &(tg_tensor){base->storage, base->root, value}, 1, sizeof *base);
}

tg_value tg_tensor_read(tg_builder *b, tg_tensor *tensor)
{
    if (tensor->root != tensor->storage->current) {
        tensor->value = tg_replay(b, tensor->value, tensor->root, tensor->storage->current);
        tensor->root = tensor->storage->current;
    }
    return tensor->value;
}

void tg_tensor_write(tg_builder *b, tg_tensor *tensor, tg_value value)
{
    if (tensor->storage->is_shared)
        tg_reject(b, TG_UNSUPPORTED,
                  "it writes to a tensor that a custom op has taken a view of: call "
                  "run_decompositions() before saving the program");
    if (tensor->storage->depth != b->graph->regions.count)
        tg_reject(
            b, TG_UNSUPPORTED,
            "a branch or a loop cannot write to a tensor from outside it: return the new value");
    tg_value old = tg_tensor_read(b, tensor);
    value = tg_expand(b, tg_cast(b, value, old->dtype), &old->shape);
    tensor->storage->current = tg_write_through(b, old, tensor->root, value);
    tensor->storage->is_written = true;
}

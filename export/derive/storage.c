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

static tg_region *innermost(const tg_builder *b)
{
    return &b->graph->regions.items[b->graph->regions.count - 1];
}

tg_value tg_tensor_read(tg_builder *b, tg_tensor *tensor)
{
    if (tensor->root != tensor->storage->current) {
        if (b->graph->regions.count)
            TG_PUSH(b->arena, innermost(b)->changes->readings, {tensor, *tensor});
        tensor->value = tg_replay(b, tensor->value, tensor->root, tensor->storage->current);
        tensor->root = tensor->storage->current;
    }
    return tensor->value;
}

static void note_write(tg_builder *b, tg_storage *storage)
{
    tg_changes *changes = innermost(b)->changes;
    TG_EACH(write, changes->writes)
        if (write->storage == storage)
            return;
    if (changes->is_complete)
        tg_reject(b, TG_UNSUPPORTED,
                  "a loop must name each tensor from outside that it writes to, after `writes`");
    TG_PUSH(b->arena, changes->writes,
            {storage, storage->current, {storage->current, storage->current}});
}

void tg_storage_write(tg_builder *b, tg_storage *storage, tg_value value)
{
    if (storage->depth < b->graph->regions.count)
        note_write(b, storage);
    storage->current = value;
    storage->is_written = true;
}

void tg_changes_undo(tg_changes *changes, int side)
{
    TG_EACH(write, changes->writes) {
        write->after[side] = write->storage->current;
        write->storage->current = write->before;
    }
    while (changes->readings.count) {
        const struct tg_reading *reading = &changes->readings.items[--changes->readings.count];
        *reading->tensor = reading->before;
    }
}

void tg_tensor_write(tg_builder *b, tg_tensor *tensor, tg_value value)
{
    if (tensor->storage->is_shared)
        tg_reject(b, TG_UNSUPPORTED,
                  "it writes to a tensor that a custom op has taken a view of: call "
                  "run_decompositions() before saving the program");
    tg_value old = tg_tensor_read(b, tensor);
    value = tg_expand(b, tg_cast(b, value, old->dtype), &old->shape);
    tg_storage_write(b, tensor->storage, tg_write_through(b, old, tensor->root, value));
}

/* Parameters, buffers and constants. Each file is one flat storage, and each tensor a view of one,
 * so tied weights stay tied, also when they are written to. */
#include "export/pt2/importer.h"

static const json_t *config_of(pt2_importer *in, const char *folder)
{
    if (!tg_map_get(&in->configs, folder)) {
        const char *member =
            tg_format(in->b->arena, "data/%s/model_%s_config.json", folder, folder);
        tg_map_put(&in->configs, folder, pt2_field(in, pt2_read(in, member), "config"));
    }
    return tg_map_get(&in->configs, folder);
}

static tg_tensor *flat_file(pt2_importer *in, const char *member, tg_dtype dtype, const char *name)
{
    tg_builder *b = in->b;
    pt2_file *file = tg_map_get(&in->files_by_name, member);
    if (file)
        return file->flat;
    const tg_bytes *bytes = tg_map_get(&in->members, member);
    if (!bytes)
        pt2_damaged(in, tg_format(b->arena, "%s, which holds %s, is missing", member, name));
    tg_expr count = tg_fixed(b, (int64_t)bytes->size / tg_dtypes[dtype].bytes);
    file = TG_NEW(b->arena, pt2_file, 1);
    *file = (pt2_file){name, tg_tensor_new(b, tg_constant(b, dtype, TG_SHAPE(count), bytes->data))};
    tg_map_put(&in->files_by_name, member, file);
    TG_PUSH(b->arena, in->files, file);
    return file->flat;
}

static int64_t natural(pt2_importer *in, const json_t *size)
{
    int64_t value = pt2_integer(in, pt2_field(in, size, "as_int"));
    if (value < 0)
        pt2_damaged(in, "a stored tensor has a negative size, stride or offset");
    return value;
}

static tg_value strided(pt2_importer *in, tg_value flat, const json_t *meta, const char *name)
{
    tg_builder *b = in->b;
    const json_t *sizes = pt2_array(in, meta, "sizes"), *strides = pt2_array(in, meta, "strides");
    tg_view view = tg_view_begin(b, flat);
    view.start[0] = tg_fixed(b, natural(in, pt2_field(in, meta, "storage_offset")));
    double last = (double)view.start[0]->value, count = 1;
    for (size_t axis = 0; axis < json_array_size(sizes); axis++) {
        int64_t size = natural(in, json_array_get(sizes, axis)),
                stride = natural(in, json_array_get(strides, axis));
        tg_view_push(b, &view, tg_fixed(b, size), 0);
        view.step[axis] = tg_fixed(b, stride);
        last += (double)(size - 1) * (double)stride;
        count *= (double)size;
    }
    double available = (double)flat->shape.sizes[0]->value;
    if (count > 0 && available == 0)
        tg_reject(b, TG_MALFORMED, "%s has no data for %s: was the model on the meta device?",
                  in->name, name);
    if (count > 0 && last >= available)
        pt2_damaged(in, tg_format(b->arena, "%s reaches past the end of its file", name));
    bool is_whole = count == available && tg_expr_is(view.start[0], 0);
    for (int axis = 0; axis < view.shape.rank && is_whole; axis++)
        is_whole =
            tg_expr_is(view.shape.sizes[axis], 1) ||
            view.step[axis] == tg_shape_product(b->s, &view.shape, axis + 1, view.shape.rank);
    return is_whole ? tg_reshape(b, flat, &view.shape) : tg_view_of(b, flat, &view);
}

static pt2_named load(pt2_importer *in, const char *name)
{
    tg_builder *b = in->b;
    const char *folder = json_object_get(config_of(in, "weights"), name) ? "weights" : "constants";
    const json_t *entry = pt2_field(in, config_of(in, folder), name);
    if (json_is_true(json_object_get(entry, "use_pickle")))
        return (pt2_named){.problem = "it is pickled, as tensor subclasses and custom objects are, "
                                      "and tgexport never unpickles"};
    const json_t *meta = pt2_field(in, entry, "tensor_meta");
    tg_dtype dtype;
    const char *problem = pt2_dtype(in, pt2_field(in, meta, "dtype"), &dtype);
    if (problem)
        return (pt2_named){.problem = problem};
    tg_tensor *flat = flat_file(
        in, tg_format(b->arena, "data/%s/%s", folder, pt2_string_field(in, entry, "path_name")),
        dtype, name);
    if (flat->value->dtype != dtype)
        return (pt2_named){.problem = "it shares its memory with a tensor of another dtype"};
    return (pt2_named){tg_tensor_viewing(b, flat, strided(in, flat->value, meta, name))};
}

pt2_named *pt2_stored(pt2_importer *in, const char *name)
{
    pt2_named *named = tg_map_get(&in->stored, name);
    if (named)
        return named;
    named = TG_NEW(in->b->arena, pt2_named, 1);
    *named = load(in, name);
    if (named->problem)
        named->problem = tg_format(in->b->arena, "%s: %s", name, named->problem);
    tg_map_put(&in->stored, name, named);
    return named;
}

/* Building folds nothing, so no node has yet relied on the tensor's being constant. */
void pt2_finish_states(pt2_importer *in)
{
    tg_graph *graph = in->b->graph;
    TG_EACH(file, in->files) {
        const tg_storage *storage = (*file)->flat->storage;
        if (!storage->is_written)
            continue;
        tg_terminal state = {(*file)->name, storage->first, storage->current,
                             .initial = storage->first->as.data};
        state.value->primitive = TG_STATE;
        state.value->as.index = (int64_t)graph->states.count;
        TG_PUSH(graph->arena, graph->states, state);
    }
}

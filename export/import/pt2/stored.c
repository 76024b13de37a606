/* Parameters, buffers and constants. Each file is one weight, and each tensor is that or a view of
 * it, so tied weights stay tied, also when they are written to. */
#include <math.h>

#include "export/import/pt2/importer.h"

static const json_t *config_of(pt2_importer *in, const char *folder)
{
    if (!tg_map_get(&in->configs, folder)) {
        const char *member =
            tg_format(in->b->arena, "data/%s/%s_%s_config.json", folder, in->model_name, folder);
        tg_map_put(&in->configs, folder, pt2_field(in, pt2_read(in, member), "config"));
    }
    return tg_map_get(&in->configs, folder);
}

static int64_t natural(pt2_importer *in, const json_t *size)
{
    int64_t value = pt2_integer(in, pt2_field(in, size, "as_int"));
    if (value < 0)
        pt2_damaged(in, "a stored tensor has a negative size, stride or offset");
    return value;
}

/* A tensor in its file. */
typedef struct {
    tg_array array;
    tg_phrase sizes, strides, offset;
    bool is_whole; /* it is all of the file, in row-major order */
} placement;

static placement place(pt2_importer *in, const char *name, const json_t *meta, const tg_bytes *file)
{
    tg_arena *arena = in->b->arena;
    tg_variable type = pt2_tensor_variable(in, name, meta);
    const json_t *sizes = pt2_array(in, meta, "sizes"), *strides = pt2_array(in, meta, "strides"),
                 *offset = pt2_field(in, meta, "storage_offset");
    int rank = (int)json_array_size(sizes), bytes = tg_dtypes[type.dtype].bytes;
    placement p = {{name, tg_dtypes[type.dtype].dlpack_code, 8 * bytes, rank,
                    TG_NEW(arena, int64_t, rank + 1), (void *)file->data},
                   type.sizes,
                   {TG_LISTED},
                   pt2_size(in, offset),
                   true};
    double last = (double)natural(in, offset), count = 1,
           available = floor((double)file->size / bytes);
    for (int axis = rank; axis--;) {
        double size = (double)(p.array.shape[axis] = natural(in, json_array_get(sizes, axis)));
        double stride = (double)natural(in, json_array_get(strides, axis));
        p.is_whole &= size == 1 || stride == count;
        last += (size - 1) * stride;
        count *= size;
    }
    for (int axis = 0; axis < rank; axis++)
        TG_PUSH(arena, p.strides.items, pt2_size(in, json_array_get(strides, axis)));
    if (count > 0 && available == 0)
        tg_reject(in->b, TG_MALFORMED, "%s has no data for %s: was the model on the meta device?",
                  in->name, name);
    if (count > 0 && last >= available)
        pt2_damaged(in, tg_format(arena, "%s reaches past the end of its file", name));
    if (!(p.is_whole &= count == available)) {
        p.array.rank = 1;
        p.array.shape[0] = (int64_t)available;
    }
    return p;
}

static const char *declare(pt2_importer *in, const char *name)
{
    tg_builder *b = in->b;
    const char *folder = json_object_get(config_of(in, "weights"), name) ? "weights" : "constants";
    const json_t *entry = pt2_field(in, config_of(in, folder), name);
    if (json_is_true(json_object_get(entry, "use_pickle")))
        tg_reject(b, TG_UNSUPPORTED,
                  "%s is pickled, as tensor subclasses and custom objects are, and tgexport never "
                  "unpickles",
                  name);
    const char *member =
        tg_format(b->arena, "data/%s/%s", folder, pt2_string_field(in, entry, "path_name"));
    const tg_bytes *file = tg_map_get(&in->members, member);
    if (!file)
        pt2_damaged(in, tg_format(b->arena, "%s, which holds %s, is missing", member, name));
    placement p = place(in, name, pt2_field(in, entry, "tensor_meta"), file);
    const tg_statement *weight = tg_map_get(&in->files, member);
    if (!weight) {
        pt2_add(in, (tg_statement){TG_DECLARE_WEIGHT, .array = p.array},
                &(tg_variable){pt2_fresh_name(in, name)});
        weight =
            tg_duplicate(b->arena, &in->trace->statements.items[in->trace->statements.count - 1], 1,
                         sizeof *weight);
        tg_map_put(&in->files, member, (void *)weight);
        if (p.is_whole)
            return weight->results.items[0].name;
    }
    if (weight->array.code != p.array.code || weight->array.bits != p.array.bits)
        tg_reject(b, TG_UNSUPPORTED, "%s shares its memory with a tensor of another dtype", name);
    const char *variable = pt2_fresh_name(in, name);
    const tg_phrase whole = {TG_FORMULA, weight->results.items[0].name};
    pt2_add_call(
        in, variable, p.is_whole ? "aten.view" : "aten.as_strided",
        (const tg_phrase *[]){&whole, &p.sizes, p.is_whole ? NULL : &p.strides, &p.offset, NULL});
    return variable;
}

const char *pt2_stored(pt2_importer *in, const char *name)
{
    if (!tg_map_get(&in->stored, name))
        tg_map_put(&in->stored, name, (void *)declare(in, name));
    return tg_map_get(&in->stored, name);
}

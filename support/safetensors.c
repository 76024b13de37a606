/* A file is the length of its header in 8 bytes, the header, and the data. The header is JSON:
 * {"name": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, "__metadata__": {...}} */
#include <string.h>

#include "support/array.h"
#include "support/json.h"
#include "support/temporary.h"
#include "tables/dtypes.h"

#define MARK "written by tgexport"
enum { LENGTH_BYTES = 8, ALIGNMENT = 8, MARK_REACH = 128 };

#define ROW(dtype, torch_name, name, type, code, ...) {name, code, 8 * sizeof(type)},
static const struct {
    const char *name;
    uint8_t code, bits;
} dtypes[] = {TG_DTYPES(ROW)};

static bool read_entry(tg_arena *arena, const json_t *entry, tg_bytes data, tg_array *out)
{
    const char *dtype = json_string_value(json_object_get(entry, "dtype"));
    const json_t *shape = json_object_get(entry, "shape");
    json_int_t begin, end;
    if (!dtype || !json_is_array(shape) ||
        json_unpack(json_object_get(entry, "data_offsets"), "[II]", &begin, &end) || begin < 0 ||
        end < begin || (size_t)end > data.size)
        return false;
    for (size_t i = 0; i < TG_COUNT(dtypes); i++) {
        if (strcmp(dtypes[i].name, dtype) == 0) {
            out->code = dtypes[i].code;
            out->bits = dtypes[i].bits;
        }
    }
    out->shape = TG_NEW(arena, int64_t, json_array_size(shape));
    for (; out->rank < (int)json_array_size(shape); out->rank++) {
        const json_t *size = json_array_get(shape, out->rank);
        if (!json_is_integer(size) || (out->shape[out->rank] = json_integer_value(size)) < 0)
            return false;
    }
    out->data = (char *)data.data + begin;
    if (out->bits && (uintptr_t)out->data % (out->bits / 8))
        out->data = tg_duplicate(arena, out->data, end - begin, 1);
    return !out->bits || tg_array_claimed_bytes(out) == (double)(end - begin);
}

bool tg_safetensors_parse(tg_arena *arena, tg_bytes file, const char *name, tg_arrays *out,
                          tg_error *error)
{
    uint64_t length = 0;
    if (file.size >= LENGTH_BYTES)
        memcpy(&length, file.data, LENGTH_BYTES);
    const char *text = (const char *)file.data + LENGTH_BYTES, *key;
    json_t *header = length && length <= file.size - LENGTH_BYTES
                         ? json_loadb(text, length, 0, NULL)
                         : NULL,
           *entry;
    if (!json_is_object(header))
        tg_error_set(error, TG_MALFORMED, "%s is not a safetensors file, or is truncated", name);
    *out = (tg_arrays){0};
    json_object_foreach(header, key, entry) {
        tg_array array = {tg_format(arena, "%s", key)};
        if (strcmp(key, "__metadata__") == 0)
            continue;
        if (!read_entry(arena, entry, (tg_bytes){text + length, file.size - LENGTH_BYTES - length},
                        &array))
            tg_error_set(error, TG_MALFORMED, "%s is damaged or truncated at the tensor %s", name,
                         key);
        TG_PUSH(arena, *out, array);
    }
    json_decref(header);
    return !error->status;
}

static json_t *describe(const tg_array *array, size_t offset)
{
    size_t dtype = 0;
    while (dtype < TG_COUNT(dtypes) - 1 &&
           (dtypes[dtype].code != array->code || dtypes[dtype].bits != array->bits))
        dtype++;
    json_t *shape = json_array();
    for (int axis = 0; axis < array->rank; axis++)
        json_array_append_new(shape, json_integer(array->shape[axis]));
    return json_pack("{ss so s[II]}", "dtype", dtypes[dtype].name, "shape", shape, "data_offsets",
                     (json_int_t)offset, (json_int_t)offset + (json_int_t)tg_array_bytes(array));
}

static bool may_replace(tg_arena *arena, const char *path, tg_error *error)
{
    tg_bytes old;
    if (!tg_file_exists(path))
        return true;
    if (!tg_file_map(arena, path, &old, error))
        return false;
    bool is_ours =
        memmem(old.data, old.size < MARK_REACH ? old.size : MARK_REACH, MARK, strlen(MARK));
    return is_ours || tg_fail(error, TG_FAILED,
                              "tgexport did not write %s, and will not replace it: move it, or "
                              "name another output",
                              path);
}

/* The format allows no gaps, so the widest elements go first, to keep all aligned. */
bool tg_safetensors_save(tg_arena *arena, const char *path, const tg_arrays *arrays,
                         tg_error *error)
{
    tg_bytes *pieces = TG_NEW(arena, tg_bytes, 2 + arrays->count);
    json_t *header = json_pack("{s{ss}}", "__metadata__", "note", MARK);
    size_t count = 2, offset = 0;
    for (int bits = 128; bits >= 8; bits /= 2) {
        TG_EACH(array, *arrays) {
            if (array->bits != bits)
                continue;
            json_object_set_new(header, array->name, describe(array, offset));
            pieces[count++] = (tg_bytes){array->data, tg_array_bytes(array)};
            offset += tg_array_bytes(array);
        }
    }
    const char *text = tg_json_text(arena, header);
    uint64_t length = (strlen(text) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    pieces[0] = (tg_bytes){&length, LENGTH_BYTES};
    pieces[1] = (tg_bytes){tg_format(arena, "%-*s", (int)length, text), length};
    return may_replace(arena, path, error) && tg_file_replace(arena, path, pieces, count, error);
}

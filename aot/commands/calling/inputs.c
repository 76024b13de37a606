/* From the files that a command names to the inputs of its package. */
#include <string.h>

#include "aot/commands/calling/loaded.h"
#include "runtime/codecs/codecs.h"
#include "support/file.h"
#include "support/zip.h"

/* A member is a file, or an array of a .npz. */
typedef struct {
    tg_loaded *m;
    tg_member *named; /* for each input */
    tg_members unnamed;
    tg_text unused; /* the names of arrays that no input has */
} assignment;

static const char *input_name(const tg_loaded *m, size_t index)
{
    return tg_loaded_field(m, "inputs", index, "name");
}

/* The input with whose name and `suffix` the text begins, or input_count. */
static size_t named_input(const tg_loaded *m, const char *text, const char *suffix)
{
    size_t i = 0;
    while (i < m->input_count &&
           !tg_starts_with(text, tg_format(m->arena, "%s%s", input_name(m, i), suffix)))
        i++;
    return i;
}

static bool assign(assignment *a, size_t input, tg_member file)
{
    const tg_loaded *m = a->m;
    if (input == m->input_count)
        TG_PUSH(m->arena, a->unnamed, file);
    else if (a->named[input].name)
        return tg_wrong_inputs(m, tg_format(m->arena, "%s is given twice", input_name(m, input)));
    else
        a->named[input] = file;
    return true;
}

/* numpy.savez calls the arrays that have no keyword arr_0, arr_1 and so on. */
static bool assign_arrays(assignment *a, size_t only_input, tg_member npz)
{
    const tg_loaded *m = a->m;
    tg_members arrays;
    if (!tg_is_zip(npz.bytes))
        return tg_fail(m->error, TG_MALFORMED, "%s is not a .npz file, which numpy.savez writes",
                       npz.name);
    if (!tg_zip_read(m->arena, npz.bytes, npz.name, NULL, &arrays, m->error))
        return false;
    size_t position = 0;
    TG_EACH(array, arrays) {
        const tg_member file = {tg_format(m->arena, "%s[%s]", npz.name, array->name), array->bytes};
        const bool is_for_one = only_input < m->input_count;
        size_t input =
            is_for_one && arrays.count == 1 ? only_input : named_input(m, array->name, ".npy");
        bool is_positional =
            !is_for_one && strcmp(array->name, tg_format(m->arena, "arr_%zu.npy", position)) == 0;
        position += is_positional;
        if (is_for_one ? input != only_input : input == m->input_count && !is_positional)
            tg_text_printf(&a->unused, "%s%.*s", a->unused.length ? ", " : "",
                           (int)strlen(array->name) - (tg_ends_with(array->name, ".npy") ? 4 : 0),
                           array->name);
        else if (!assign(a, input, file))
            return false;
    }
    return true;
}

static bool assign_operand(assignment *a, const char *operand)
{
    const tg_loaded *m = a->m;
    size_t input = named_input(m, operand, "=");
    tg_member file = {operand + (input < m->input_count ? strlen(input_name(m, input)) + 1 : 0)};
    if (input == m->input_count && strchr(operand, '=') && !tg_file_exists(operand))
        return tg_wrong_inputs(
            m, tg_format(m->arena, "there is no input %.*s", (int)strcspn(operand, "="), operand));
    const char *extension = strrchr(file.name, '.');
    TG_PUSH(m->arena, a->m->input_files, file.name);
    return tg_file_read(m->arena, file.name, &file.bytes, m->error) &&
           (extension && strcasecmp(extension, ".npz") == 0 ? assign_arrays : assign)(a, input,
                                                                                      file);
}

/* Those without a name go to the inputs that are left, in order. */
static bool assign_the_rest(assignment *a)
{
    const tg_loaded *m = a->m;
    size_t taken = 0;
    for (size_t i = 0; i < m->input_count; i++) {
        if (!a->named[i].name && taken == a->unnamed.count)
            return tg_wrong_inputs(m, tg_format(m->arena, "the input %s is missing%s%s",
                                                input_name(m, i),
                                                a->unused.length ? ", and the .npz has " : "",
                                                tg_text_string(&a->unused)));
        if (!a->named[i].name)
            a->named[i] = a->unnamed.items[taken++];
    }
    return taken == a->unnamed.count ||
           tg_wrong_inputs(
               m, tg_format(m->arena, "%s is one input too many", a->unnamed.items[taken].name));
}

/* An image is decoded unless the input is bytes, which any file but a .npy may be. */
static bool read_input(const tg_loaded *m, size_t index, const char *path, tg_bytes file,
                       tg_array *out)
{
    const json_t *input = json_array_get(json_object_get(m->manifest, "inputs"), index);
    bool takes_bytes = strcmp(tg_loaded_field(m, "inputs", index, "dtype"), "uint8") == 0 &&
                       json_array_size(json_object_get(input, "shape")) == 1;
    if (takes_bytes && !tg_starts_with(file.data, "\x93NUMPY") && !tg_ends_with(path, ".npy")) {
        *out =
            (tg_array){NULL,
                       kDLUInt,
                       8,
                       1,
                       tg_duplicate(m->arena, &(int64_t){(int64_t)file.size}, 1, sizeof(int64_t)),
                       (void *)file.data};
        return true;
    }
    if (!takes_bytes && !tg_starts_with(file.data, "\x93NUMPY") &&
        tg_image_format(file.data, file.size))
        return tg_image_as_input(m->command, file, path, input, out);
    if (!tg_npy_parse(m->arena, file, path, out, m->error))
        return false;
    if (out->code == kDLFloat && out->bits == 32 &&
        strcmp(tg_loaded_field(m, "inputs", index, "dtype"), "bfloat16") == 0)
        *out = tg_array_converted(m->arena, *out, TG_BFLOAT16); /* which NumPy lacks */
    return true;
}

bool tg_read_inputs(tg_loaded *m)
{
    assignment a = {m, TG_NEW(m->arena, tg_member, m->input_count), .unused.arena = m->arena};
    for (size_t i = 1; i < m->command->operands.count; i++)
        if (!assign_operand(&a, m->command->operands.items[i]))
            return false;
    bool is_read = assign_the_rest(&a);
    for (size_t i = 0; i < m->input_count && is_read; i++) {
        tg_array array = {0};
        is_read = read_input(m, i, a.named[i].name, a.named[i].bytes, &array);
        m->inputs[i] = tg_as_tensor(array);
    }
    return is_read;
}

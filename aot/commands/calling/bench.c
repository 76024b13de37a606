/* `tgexport bench`: many calls, on given inputs or on some that are made up. */
#include <string.h>

#include "aot/commands/calling/loaded.h"
#include "aot/tuning/measure.h"
#include "support/log.h"
#include "symshape/parse.h"

typedef struct {
    const tg_loaded *m;
    tg_shapes *s;
} traced_sizes;

/* `name` is that of a dimension, or of an input that is one. A declared range may leave out the
 * traced size. */
static tg_expr traced_size(void *context, const char *name)
{
    const traced_sizes *sizes = context;
    const json_t *dims = json_object_get(sizes->m->manifest, "dims");
    for (size_t i = 0; i < json_array_size(dims); i++) {
        const json_t *dim = json_array_get(dims, i), *min = json_object_get(dim, "min"),
                     *max = json_object_get(dim, "max");
        int64_t size = json_integer_value(json_object_get(dim, "traced"));
        size =
            json_is_integer(min) && size < json_integer_value(min) ? json_integer_value(min) : size;
        size =
            json_is_integer(max) && size > json_integer_value(max) ? json_integer_value(max) : size;
        if (strcmp(tg_loaded_field(sizes->m, "dims", i, "name"), name) == 0 ||
            strcmp(tg_loaded_field(sizes->m, "dims", i, "source"), name) == 0)
            return tg_expr_int(sizes->s, size);
    }
    return NULL;
}

/* Reals are spread over -1..1. Integers are 0, which is an index into anything, and masks are true.
 */
static void fill(const tg_array *tensor, tg_dtype dtype)
{
    size_t count = tg_array_bytes(tensor) / tg_dtypes[dtype].bytes;
    for (size_t i = 0; i < count; i++) {
        double real = (double)(i * 7919 % 2001) / 1000 - 1;
        if (dtype == TG_FLOAT32)
            ((float *)tensor->data)[i] = (float)real;
        else if (dtype == TG_FLOAT64)
            ((double *)tensor->data)[i] = real;
        else if (dtype == TG_BOOL)
            ((uint8_t *)tensor->data)[i] = 1;
    }
}

static bool invent_input(const tg_loaded *m, size_t index, traced_sizes *sizes)
{
    const char *name = tg_loaded_field(m, "inputs", index, "name");
    const json_t *shape =
        json_object_get(json_array_get(json_object_get(m->manifest, "inputs"), index), "shape");
    tg_dtype dtype;
    bool is_known = tg_dtype_named(tg_loaded_field(m, "inputs", index, "dtype"), &dtype);
    tg_array array = {.shape = TG_NEW(m->arena, int64_t, json_array_size(shape))};
    while (is_known && array.rank < (int)json_array_size(shape)) {
        const json_t *size = json_array_get(shape, array.rank);
        tg_expr e = json_is_string(size) ? tg_expr_parse(sizes->s, json_string_value(size),
                                                         traced_size, sizes, &(tg_problem){0})
                                         : tg_expr_int(sizes->s, json_integer_value(size));
        is_known = e != NULL;
        array.shape[array.rank++] = e ? e->value : 0;
    }
    if (!is_known)
        return tg_wrong_inputs(
            m, tg_format(m->arena, "cannot make up the input %s, so give each as a file", name));
    const tg_dtype made = tg_dtype_is_half(dtype) ? TG_FLOAT32 : dtype;
    array.code = tg_dtypes[made].dlpack_code;
    array.bits = 8 * tg_dtypes[made].bytes;
    array.data = tg_alloc(m->arena, tg_array_bytes(&array), 1);
    fill(&array, made);
    array = made == dtype ? array : tg_array_converted(m->arena, array, dtype);
    if (dtype == TG_INT64 && array.rank == 0 && traced_size(sizes, name))
        *(int64_t *)array.data = traced_size(sizes, name)->value;
    m->inputs[index] = tg_as_tensor(array);
    return true;
}

bool tg_find_inputs(tg_loaded *m)
{
    if (m->command->operands.count > 1)
        return tg_read_inputs(m);
    traced_sizes sizes = {m, tg_shapes_new(m->arena)};
    for (size_t i = 0; i < m->input_count; i++)
        if (!invent_input(m, i, &sizes))
            return false;
    return true;
}

static bool add_profile(const tg_loaded *m)
{
    json_t *profile = tg_profile(m);
    if (profile && m->command->flags.profiles)
        tg_say(m->command, "%s", tg_profile_text(m->arena, profile));
    tg_add_result(m->command, json_pack("{so*}", "profile", profile));
    return profile != NULL;
}

static bool bench(tg_loaded *m)
{
    enum { FEWEST_CALLS = 5, MOST_CALLS = 100000, SECONDS = 2 };
    const tg_command *command = m->command;
    if (!tg_find_inputs(m))
        return false;
    json_t *inputs = json_array();
    for (size_t i = 0; i < m->input_count; i++) {
        tg_say(command, "input   %s", tg_tensor_text(m, "inputs", i, &m->inputs[i]));
        json_array_append_new(inputs, tg_tensor_json(m, "inputs", i, &m->inputs[i]));
    }
    tg_add_result(command, json_pack("{so}", "inputs", inputs));
    double *times = TG_NEW(m->arena, double, MOST_CALLS), total = 0;
    size_t calls = 0;
    for (; calls <= FEWEST_CALLS || (calls < MOST_CALLS && total < SECONDS); calls++) {
        m->model->instance_reset(m->instance); /* a cache would fill up */
        double start = tg_seconds();
        if (!tg_loaded_call(m))
            return false;
        total += times[calls] = tg_seconds() - start;
    }
    double median = tg_median(times + 1, --calls);
    tg_say(command, "first   %.4f ms\nmedian  %.4f ms of %zu calls\nfastest %.4f ms",
           1e3 * times[0], 1e3 * median, calls, 1e3 * times[1]);
    tg_add_result(command,
                  json_pack("{sI sf sf sf}", "calls", (json_int_t)calls, "first_seconds", times[0],
                            "median_seconds", median, "fastest_seconds", times[1]));
    return (!command->flags.profiles && !command->flags.timeline) || add_profile(m);
}

bool tg_command_bench(const tg_command *command)
{
    return tg_with_package(command, bench, NULL);
}

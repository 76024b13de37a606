/* The commands that call a package, run and bench. They use libtgrt, as any program would. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "aot/command.h"
#include "runtime/codecs/codecs.h"
#include "runtime/tgrt.h"
#include "support/file.h"
#include "support/log.h"
#include "symshape/parse.h"

typedef struct {
    const tg_command *command;
    tg_arena *arena;
    tg_error *error;
    tg_package *package;
    const tg_functions *model;
    tg_instance *instance;
    json_t *manifest;
    size_t input_count, output_count;
    DLTensor *inputs, *outputs;
} loaded;

static const char *field_of(const loaded *m, const char *list, size_t index, const char *key)
{
    const char *text = json_string_value(
        json_object_get(json_array_get(json_object_get(m->manifest, list), index), key));
    return text ? text : "";
}

static bool load(loaded *m)
{
    tg_status status = tg_package_open(m->command->operands.items[0], &m->package);
    if (status)
        return tg_fail(m->error, status, "%s", tg_package_error(m->package));
    m->model = tg_package_functions(m->package);
    m->manifest = json_loads(m->model->manifest(), 0, NULL);
    m->input_count = json_array_size(json_object_get(m->manifest, "inputs"));
    m->output_count = json_array_size(json_object_get(m->manifest, "outputs"));
    m->inputs = TG_NEW(m->arena, DLTensor, m->input_count);
    m->outputs = TG_NEW(m->arena, DLTensor, m->output_count);
    status = m->model->instance_new(&m->command->options, &m->instance);
    return !status || tg_fail(m->error, status, "%s", m->model->instance_error(m->instance));
}

static bool with_package(const tg_command *command, bool (*use)(loaded *))
{
    loaded m = {command, command->arena, command->error};
    bool done = load(&m) && use(&m);
    if (m.instance)
        m.model->instance_free(m.instance);
    json_decref(m.manifest);
    tg_package_close(m.package);
    return done;
}

static bool wrong_inputs(const loaded *m, const char *problem)
{
    tg_text names = {.arena = m->arena};
    for (size_t i = 0; i < m->input_count; i++)
        tg_text_printf(&names, "%s%s", i ? ", " : "", field_of(m, "inputs", i, "name"));
    return tg_fail(m->error, TG_BAD_ARGUMENT, "%s; the model takes %s", problem,
                   m->input_count ? names.data : "none");
}

/* The input that "NAME=path" names, or input_count. */
static size_t named_input(const loaded *m, const char *operand)
{
    size_t i = 0;
    while (i < m->input_count &&
           !tg_starts_with(operand, tg_format(m->arena, "%s=", field_of(m, "inputs", i, "name"))))
        i++;
    return i;
}

/* Files without a name go to the inputs that are left, in order. */
static bool assign_paths(const loaded *m, const char **paths)
{
    const char **unnamed = TG_NEW(m->arena, const char *, m->command->operands.count);
    size_t count = 0, taken = 0;
    for (size_t i = 1; i < m->command->operands.count; i++) {
        const char *operand = m->command->operands.items[i];
        size_t input = named_input(m, operand);
        if (input < m->input_count && paths[input])
            return wrong_inputs(
                m, tg_format(m->arena, "%s is given twice", field_of(m, "inputs", input, "name")));
        if (input < m->input_count)
            paths[input] = operand + strlen(field_of(m, "inputs", input, "name")) + 1;
        else if (strchr(operand, '=') && !tg_file_exists(operand))
            return wrong_inputs(m, tg_format(m->arena, "there is no input %.*s",
                                             (int)strcspn(operand, "="), operand));
        else
            unnamed[count++] = operand;
    }
    for (size_t i = 0; i < m->input_count; i++) {
        if (!paths[i] && taken == count)
            return wrong_inputs(m, tg_format(m->arena, "the input %s is missing",
                                             field_of(m, "inputs", i, "name")));
        paths[i] = paths[i] ? paths[i] : unnamed[taken++];
    }
    return taken == count ||
           wrong_inputs(m, tg_format(m->arena, "%s is one input too many", unnamed[taken]));
}

/* An image is decoded unless the input is bytes, which any file but a .npy may be. */
static bool read_input(const loaded *m, size_t index, const char *path, tg_array *out)
{
    const json_t *input = json_array_get(json_object_get(m->manifest, "inputs"), index);
    bool takes_bytes = strcmp(field_of(m, "inputs", index, "dtype"), "uint8") == 0 &&
                       json_array_size(json_object_get(input, "shape")) == 1;
    tg_bytes file;
    if (!tg_file_read(m->arena, path, &file, m->error))
        return false;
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
    return tg_npy_parse(m->arena, file, path, out, m->error);
}

static bool read_inputs(const loaded *m)
{
    const char **paths = TG_NEW(m->arena, const char *, m->input_count);
    bool is_read = assign_paths(m, paths);
    for (size_t i = 0; i < m->input_count && is_read; i++) {
        tg_array array = {0};
        is_read = read_input(m, i, paths[i], &array);
        m->inputs[i] = tg_as_tensor(array);
    }
    return is_read;
}

static bool call(const loaded *m)
{
    tg_status status =
        m->model->instance_run(m->instance, m->inputs, m->input_count, m->outputs, m->output_count);
    return !status || tg_fail(m->error, status, "%s", m->model->instance_error(m->instance));
}

static const char *describe(const loaded *m, const char *list, size_t index, const DLTensor *tensor)
{
    tg_text text = {.arena = m->arena};
    tg_text_printf(&text, "%s: %s[", field_of(m, list, index, "name"),
                   field_of(m, list, index, "dtype"));
    for (int axis = 0; axis < tensor->ndim; axis++)
        tg_text_printf(&text, "%s%" PRId64, axis ? ", " : "", tensor->shape[axis]);
    tg_text_printf(&text, "]");
    return text.data;
}

static bool make_folder(const loaded *m, const char *path)
{
    for (const char *end = path; *end;) {
        end += 1 + strcspn(end + 1, "/");
        if (mkdir(tg_string(m->arena, path, end - path), 0777) && errno != EEXIST)
            return tg_fail(m->error, TG_FAILED, "cannot make the folder %s: %s", path,
                           strerror(errno));
    }
    return true;
}

/* Bytes that are a PNG or a JPEG are written as that too. */
static bool write_if_image(const loaded *m, const char *folder, size_t index)
{
    const DLTensor *output = &m->outputs[index];
    if (output->ndim != 1 || output->dtype.code != kDLUInt || output->dtype.bits != 8)
        return true;
    tg_bytes bytes = {output->data, output->shape[0]};
    const char *format = tg_image_format(bytes.data, bytes.size);
    if (!format || (strcmp(format, "PNG") != 0 && strcmp(format, "JPEG") != 0))
        return true;
    const char *path =
        tg_format(m->arena, "%s/%zu.%s", folder, index, *format == 'P' ? "png" : "jpg");
    const char *temporary = tg_temporary_beside(m->arena, path, m->error);
    if (!temporary || !tg_file_write(temporary, &bytes, 1, m->error) ||
        !tg_file_publish(temporary, path, 0666, m->error))
        return false;
    tg_print(stdout, tg_format(m->arena, "%s  the same, as a %s", path, format));
    return true;
}

static bool run(loaded *m)
{
    const char *folder = m->command->output && *m->command->output ? m->command->output : ".";
    if (!read_inputs(m) || !call(m) || !make_folder(m, folder))
        return false;
    for (size_t i = 0; i < m->output_count; i++) {
        const char *path = tg_format(m->arena, "%s/%zu.npy", folder, i);
        tg_array array = tg_as_array(&m->outputs[i]);
        if (!tg_npy_write(m->arena, path, &array, m->error))
            return false;
        tg_print(stdout,
                 tg_format(m->arena, "%s  %s", path, describe(m, "outputs", i, &m->outputs[i])));
        if (!write_if_image(m, folder, i))
            return false;
    }
    return true;
}

bool tg_command_run(const tg_command *command)
{
    return with_package(command, run);
}

typedef struct {
    const loaded *m;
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
        if (strcmp(field_of(sizes->m, "dims", i, "name"), name) == 0 ||
            strcmp(field_of(sizes->m, "dims", i, "source"), name) == 0)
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

static bool invent_input(const loaded *m, size_t index, traced_sizes *sizes)
{
    const char *name = field_of(m, "inputs", index, "name");
    const json_t *shape =
        json_object_get(json_array_get(json_object_get(m->manifest, "inputs"), index), "shape");
    tg_dtype dtype;
    bool is_known = tg_dtype_named(field_of(m, "inputs", index, "dtype"), &dtype);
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
        return wrong_inputs(
            m, tg_format(m->arena, "cannot make up the input %s, so give each as a file", name));
    array.code = tg_dtypes[dtype].dlpack_code;
    array.bits = 8 * tg_dtypes[dtype].bytes;
    array.data = tg_alloc(m->arena, tg_array_bytes(&array), 1);
    fill(&array, dtype);
    if (dtype == TG_INT64 && array.rank == 0 && traced_size(sizes, name))
        *(int64_t *)array.data = traced_size(sizes, name)->value;
    m->inputs[index] = tg_as_tensor(array);
    return true;
}

static bool invent_inputs(const loaded *m)
{
    traced_sizes sizes = {m, tg_shapes_new(m->arena)};
    for (size_t i = 0; i < m->input_count; i++)
        if (!invent_input(m, i, &sizes))
            return false;
    return true;
}

static int compare_reals(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool bench(loaded *m)
{
    enum { FEWEST_CALLS = 5, MOST_CALLS = 100000, SECONDS = 2 };
    if (!(m->command->operands.count > 1 ? read_inputs : invent_inputs)(m))
        return false;
    for (size_t i = 0; i < m->input_count; i++)
        tg_print(stdout,
                 tg_format(m->arena, "input   %s", describe(m, "inputs", i, &m->inputs[i])));
    double *times = TG_NEW(m->arena, double, MOST_CALLS), total = 0;
    size_t calls = 0;
    for (; calls <= FEWEST_CALLS || (calls < MOST_CALLS && total < SECONDS); calls++) {
        m->model->instance_reset(m->instance); /* a cache would fill up */
        double start = tg_seconds();
        if (!call(m))
            return false;
        total += times[calls] = tg_seconds() - start;
    }
    qsort(times + 1, --calls, sizeof *times, compare_reals);
    printf("first   %.4f ms\nmedian  %.4f ms of %zu calls\nfastest %.4f ms\n", 1e3 * times[0],
           1e3 * times[1 + calls / 2], calls, 1e3 * times[1]);
    return true;
}

bool tg_command_bench(const tg_command *command)
{
    return with_package(command, bench);
}

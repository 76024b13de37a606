#include "tests/harness/harness.h"

#include <fcntl.h>
#include <ftw.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "aot/commands/command.h"
#include "support/file.h"
#include "support/process.h"
#include "support/zip.h"

tg_arena *arena;
tg_error *error;
static const char *folder;
static uint64_t seed;
static TG_LIST(tg_bytes) mappings;

int set_up(void **state)
{
    static tg_arena own;
    (void)state;
    arena = &own;
    error = TG_NEW(arena, tg_error, 1);
    error->message.arena = arena;
    seed = 1;
    memset(&mappings, 0, sizeof mappings);
    folder = mkdtemp(tg_format(arena, "%s/tgexport test é XXXXXX",
                               getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp"));
    return !folder;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk)
{
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

int tear_down(void **state)
{
    (void)state;
    int failed = nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    TG_EACH(mapping, mappings)
        munmap((void *)mapping->data, mapping->size);
    tg_arena_free(arena);
    return failed;
}

void assert_contains_at(const char *text, const char *part, const char *file, int line)
{
    if (!strstr(text, part)) {
        print_error("expected \"%s\" in:\n%s\n", part, text);
        _fail(file, line);
    }
}

int64_t random_in(int64_t min, int64_t max)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U; /* Knuth's */
    return min + (int64_t)((seed >> 24) % (uint64_t)(max - min + 1));
}

static float *filled(float *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)random_in(-100000, 100000) / 100000;
    return values;
}

float *random_floats(int64_t count)
{
    size_t page = getpagesize(), bytes = (count * sizeof(float) + page - 1) / page * page;
    char *memory =
        mmap(NULL, bytes + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(memory + bytes, page, PROT_NONE), 0);
    TG_PUSH(arena, mappings, {memory, bytes + page});
    return filled((float *)(memory + bytes) - count, count);
}

const char *scratch(const char *name)
{
    return tg_format(arena, "%s/%s", folder, name);
}

const char *fixture(const char *name)
{
    return tg_format(arena, "tests/fixtures/%s", name);
}

tg_bytes read_file(const char *path)
{
    tg_bytes bytes;
    if (!tg_file_read(arena, path, &bytes, error))
        fail_msg("%s", error->message.data);
    return bytes;
}

const char *write_file(const char *name, const void *data, size_t size)
{
    assert_true(tg_file_write(scratch(name), &(tg_bytes){data, size}, 1, error));
    return scratch(name);
}

static int in_this_process(const char **arguments)
{
    int count = 0;
    while (arguments[count])
        count++;
    return tg_main(count, (char **)arguments);
}

static int in_another_process(const char **arguments)
{
    int status;
    return tg_process_run(arguments, NULL, &status, error) ? status : -1;
}

static outcome captured(int (*run)(const char **), const char **arguments)
{
    const char *paths[] = {scratch("stdout"), scratch("stderr")};
    int saved[2];
    fflush(NULL);
    for (int i = 0; i < 2; i++) {
        int file = open(paths[i], O_WRONLY | O_CREAT | O_TRUNC, 0600);
        saved[i] = dup(STDOUT_FILENO + i);
        dup2(file, STDOUT_FILENO + i);
        close(file);
    }
    int status = run(arguments);
    for (int i = 0; i < 2; i++) {
        dup2(saved[i], STDOUT_FILENO + i);
        close(saved[i]);
    }
    return (outcome){status, read_file(paths[0]).data, read_file(paths[1]).data};
}

outcome run_tool(const char **arguments)
{
    return captured(in_this_process, arguments);
}

outcome run_program(const char **arguments)
{
    return captured(in_another_process, arguments);
}

void assert_outcome_at(outcome result, int status, const char *part, const char *file, int line)
{
    if (result.status != status) {
        print_error("status %d, not %d:\n%s%s\n", result.status, status, result.out, result.err);
        _fail(file, line);
    }
    assert_contains_at(status ? result.err : result.out, part, file, line);
}

const char *exported(const char *name, const char *output, const char *backend)
{
    assert_outcome(TOOL(fixture(tg_format(arena, "%s.pt2", name)), "-o", scratch(output),
                        "--backend", backend, "--trust-trace"),
                   0, "wrote");
    return scratch(output);
}

DLTensor parse_npy(tg_bytes file)
{
    tg_array array;
    assert_true(tg_npy_parse(arena, file, "", &array, error));
    return tg_as_tensor(array);
}

const char *write_npy(const char *name, const DLTensor *tensor)
{
    tg_array array = tg_as_array(tensor);
    assert_true(tg_npy_write(arena, scratch(name), &array, error));
    return scratch(name);
}

DLTensor random_tensor(int rank, const int64_t *shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++)
        count *= shape[axis];
    return (DLTensor){filled(TG_NEW(arena, float, count), count),
                      {kDLCPU, 0},
                      rank,
                      {kDLFloat, 32, 1},
                      tg_duplicate(arena, shape, rank, sizeof *shape)};
}

const char *write_text(const char *name, const char *text)
{
    return write_file(name, text, strlen(text));
}

outcome with_variable(const char *name, const char *value, const char **arguments)
{
    const char *old = getenv(name);
    old = old ? tg_format(arena, "%s", old) : NULL;
    setenv(name, value, 1);
    outcome done = run_tool(arguments);
    assert_int_equal(old ? setenv(name, old, 1) : unsetenv(name), 0);
    return done;
}

size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;
    while ((text = strstr(text, part))) {
        text++;
        count++;
    }
    return count;
}

const char *built(const char *name)
{
    const char *build = getenv("TG_BUILD");
    return tg_format(arena, "%s/%s", build ? build : "build", name);
}

tensors recorded(const char *name, int call, const char *role)
{
    const char *path = fixture(tg_format(arena, "%s.npz", name));
    tg_members members;
    assert_true(tg_zip_read(arena, read_file(path), path, NULL, &members, error));
    tensors list = {0};
    for (const tg_bytes *npy;
         (npy = tg_member_named(&members,
                                tg_format(arena, "%d/%s%zu.npy", call, role, list.count)));) {
        TG_PUSH(arena, list, parse_npy(*npy));
    }
    return list;
}

int first_good_call(const char *name)
{
    int call = 0;
    while (!recorded(name, call, "output").count)
        assert_true(recorded(name, call++, "input").count);
    return call;
}

static double real_at(const DLTensor *tensor, size_t i)
{
    return tensor->dtype.bits == 32 ? ((const float *)tensor->data)[i]
                                    : ((const double *)tensor->data)[i];
}

void assert_same_tensor(const DLTensor *got, const DLTensor *want)
{
    const double tolerance = 1e-5;
    tg_array wanted = tg_as_array(want);
    assert_memory_equal(&got->dtype, &want->dtype, sizeof got->dtype);
    assert_int_equal(got->ndim, want->ndim);
    assert_memory_equal(got->shape, want->shape, got->ndim * sizeof *got->shape);
    if (want->dtype.code != kDLFloat || want->dtype.bits == 16) {
        assert_memory_equal(got->data, want->data, tg_array_bytes(&wanted));
        return;
    }
    for (size_t i = 0; i < tg_array_bytes(&wanted) / (want->dtype.bits / 8); i++) {
        double ours = real_at(got, i), theirs = real_at(want, i);
        bool is_close = isfinite(theirs) && fabs(ours - theirs) <= tolerance * (1 + fabs(theirs));
        if (!is_close && ours != theirs && !(isnan(ours) && isnan(theirs)))
            fail_msg("element %zu is %.9g, not %.9g", i, ours, theirs);
    }
}

model start_model(tg_package *package, int threads)
{
    assert_string_equal(tg_package_error(package), "");
    model m = {package, tg_package_functions(package)};
    assert_int_equal(m.f->instance_new(&(tg_options){sizeof(tg_options), threads}, &m.instance),
                     TG_OK);
    return m;
}

model open_model(const char *path, int threads)
{
    tg_package *package;
    tg_package_open(path, &package);
    return start_model(package, threads);
}

void assert_call(const model *m, const char *name, int call)
{
    tensors inputs = recorded(name, call, "input"), expected = recorded(name, call, "output");
    size_t count = recorded(name, first_good_call(name), "output").count;
    DLTensor *outputs = TG_NEW(arena, DLTensor, count);
    tg_status status = m->f->instance_run(m->instance, inputs.items, inputs.count, outputs, count);
    if (status != (expected.count ? TG_OK : TG_GUARD_FAILED))
        fail_msg("%s, call %d: status %d: %s", name, call, status,
                 m->f->instance_error(m->instance));
    for (size_t i = 0; i < expected.count; i++)
        assert_same_tensor(&outputs[i], &expected.items[i]);
    tensors after = recorded(name, call, expected.count ? "after" : "input");
    for (size_t i = 0; i < inputs.count; i++)
        assert_same_tensor(&inputs.items[i], &after.items[i]);
}

void close_model(const model *m)
{
    m->f->instance_free(m->instance);
    tg_package_close(m->package);
}

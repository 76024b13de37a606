/* What the tests share. They run from the project's root. */
#ifndef TG_TESTS_HARNESS_HARNESS_H
#define TG_TESTS_HARNESS_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtime/tgrt.h"
#include "support/error.h"

/* cmocka does not say that a failure ends the test, and the analyser needs to know. */
#ifdef __clang_analyzer__
#undef assert_true
#undef assert_non_null
#define assert_true(condition) ((condition) ? (void)0 : __builtin_trap())
#define assert_non_null(pointer) assert_true(pointer)
#endif

/* Each test gets a fresh arena, error, folder and random sequence. */
extern tg_arena *arena;
extern tg_error *error;
int set_up(void **state);
int tear_down(void **state);

#define TEST(name) static void name(void **state __attribute__((unused)))
#define ENTRY(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

#define assert_contains(text, part) assert_contains_at(text, part, __FILE__, __LINE__)
void assert_contains_at(const char *text, const char *part, const char *file, int line);

int64_t random_in(int64_t min, int64_t max);
#define ONE_OF(...)     \
    ((const int64_t[]){ \
        __VA_ARGS__})[random_in(0, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t) - 1)]
/* In -1..1, and ending at an unmapped page. */
float *random_floats(int64_t count);

DLTensor random_tensor(int rank, const int64_t *shape);
#define RANDOM_TENSOR(...) \
    random_tensor(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), (int64_t[]){__VA_ARGS__})
size_t occurrences(const char *text, const char *part);

/* In the build folder. */
const char *built(const char *name);
const char *scratch(const char *name);
const char *fixture(const char *name);
tg_bytes read_file(const char *path);
/* Writes a scratch file, and gives its path. */
const char *write_file(const char *name, const void *data, size_t size);
const char *write_text(const char *name, const char *text);
const char *write_npy(const char *name, const DLTensor *tensor);
DLTensor parse_npy(tg_bytes file);

typedef struct {
    int status;
    const char *out, *err;
} outcome;

/* tgexport in this process, and any program in another. */
#define TOOL(...) run_tool((const char *[]){"tgexport", __VA_ARGS__, NULL})
#define PROGRAM(...) run_program((const char *[]){__VA_ARGS__, NULL})
outcome run_tool(const char **arguments);
outcome run_program(const char **arguments);
/* The tool, with an environment variable set meanwhile. */
outcome with_variable(const char *name, const char *value, const char **arguments);

#define assert_outcome(result, status, part) \
    assert_outcome_at(result, status, part, __FILE__, __LINE__)
/* `part` is looked for in the output after a success, and in the diagnostics after a failure. */
void assert_outcome_at(outcome result, int status, const char *part, const char *file, int line);

/* The name of TG_QUICK_BACKEND. */
#ifdef __aarch64__
#define QUICK "cc"
#else
#define QUICK "tcc"
#endif

/* Exports a fixture to a scratch file, and gives its path. It takes sizes of 0 and 1 too. */
const char *exported(const char *name, const char *output, const char *backend);

/* Tensors of a call that PyTorch made: `role` is "input", "output", or "after" for the inputs then.
 */
typedef TG_LIST(DLTensor) tensors;
tensors recorded(const char *name, int call, const char *role);
/* The first call that is not to be refused. */
int first_good_call(const char *name);
void assert_same_tensor(const DLTensor *got, const DLTensor *want);

typedef struct {
    tg_package *package;
    const tg_functions *f;
    tg_instance *instance;
} model;

/* Takes over an open package. */
model start_model(tg_package *package, int threads);
model open_model(const char *path, int threads);
/* Makes a recorded call, and expects PyTorch's answer or the refusal. */
void assert_call(const model *m, const char *name, int call);
void close_model(const model *m);

#endif

/* A program of the first release. It is compiled against each kept set of headers, and never
 * changed.
 *
 * usage: client PACKAGE TRACE.tg */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tgexport.h>
#include <tgrt.h>

enum { ROWS = 3, WIDTH = 32 };

#define EXPECT(condition) expect(condition, #condition)

static void expect(bool holds, const char *text)
{
    if (!holds) {
        fprintf(stderr, "not so: %s\n", text);
        exit(1);
    }
}

/* The model adds the number of its calls to a product. */
static void expect_answer(const tg_functions *f, tg_instance *instance, int calls)
{
    float x[ROWS * WIDTH];
    for (int i = 0; i < ROWS * WIDTH; i++)
        x[i] = (float)(i % 7);
    DLTensor input = {x, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, (int64_t[]){ROWS, WIDTH}}, y;
    EXPECT(f->instance_run(instance, &input, 1, &y, 1) == 0);
    EXPECT(y.ndim == 2 && y.shape[0] == ROWS && y.shape[1] == WIDTH && y.dtype.bits == 32);
    for (int i = 0; i < ROWS * WIDTH; i++) {
        float sum = (float)calls;
        for (int j = 0; j < WIDTH; j++)
            sum += x[i - i % WIDTH + j] * (float)((i % WIDTH + 2 * j) % 5);
        EXPECT(((const float *)y.data)[i] == sum);
    }
    EXPECT(f->instance_run(instance, &input, 1, &y, 2) == 2);
    input.shape[0] = 4097;
    EXPECT(f->instance_run(instance, &input, 1, &y, 1) == 3 && *f->instance_error(instance));
}

static void count_step(void *count, const tg_step_report *step)
{
    *(int *)count += step->flops > 0 && *step->kernel;
}

static void use_package(const char *path)
{
    tg_package *package;
    tg_instance *instance;
    EXPECT(tg_package_open_memory("text", 4, &package) == 5 && *tg_package_error(package));
    tg_package_close(package);
    EXPECT(tg_package_open(path, &package) == 0);
    const tg_functions *f = tg_package_functions(package);
    EXPECT(strstr(f->manifest(), "\"inputs\""));
    int products = 0;
    tg_options options = {sizeof options, 2, .profile = count_step, .profile_context = &products,
                          .max_bytes = 1};
    EXPECT(f->instance_new(&options, &instance) == 6);
    f->instance_free(instance);
    options.max_bytes = 0;
    EXPECT(f->instance_new(&options, &instance) == 0);
    expect_answer(f, instance, 1);
    expect_answer(f, instance, 2);
    f->instance_reset(instance);
    expect_answer(f, instance, 1);
    EXPECT(products >= 3);
    f->instance_free(instance);
    tg_package_close(package);
}

static void trace_the_same(const char *path)
{
    static float w[WIDTH * WIDTH];
    for (int i = 0; i < WIDTH * WIDTH; i++)
        w[i] = (float)((i / WIDTH + 2 * (i % WIDTH)) % 5);
    tg_tracer *t = tg_tracer_new();
    tg_tracer_dim(t, "n", 8, 1, 4096);
    const char *x = tg_tracer_input(t, "x", "float32[n, 32]");
    const char *calls = tg_tracer_weight(t, "calls", "float32[]", &(float){0}, sizeof(float));
    EXPECT(tg_tracer_size(t, "%s.shape[1]", x) == WIDTH && tg_tracer_branch(t, "n > 0"));
    tg_tracer_check(t, "too many rows", "n < 5000");
    tg_tracer_ops(t, NULL, 0, "add_(%s, 1)", calls);
    x = tg_tracer_op(t, "linear(%s, %s)", x,
                     tg_tracer_weight(t, "w", "float32[32, 32]", w, sizeof w));
    tg_tracer_output(t, "y", tg_tracer_op(t, "add(%s, %s)", x, calls));
    expect(tg_tracer_save(t, path) == 0, tg_tracer_error(t));
    tg_tracer_free(t);
}

int main(int argc, char **argv)
{
    EXPECT(argc == 3);
    use_package(argv[1]);
    trace_the_same(argv[2]);
    return 0;
}

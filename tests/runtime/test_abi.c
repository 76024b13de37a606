/* The promises of tgabi.h. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "tests/harness/harness.h"

static model open_fixture(const char *name)
{
    return open_model(exported(name, "model.so", QUICK), 1);
}

static void assert_fails(const model *m, tensors inputs, size_t output_count, tg_status status,
                         const char *message)
{
    DLTensor *outputs = TG_NEW(arena, DLTensor, output_count);
    assert_int_equal(
        m->f->instance_run(m->instance, inputs.items, inputs.count, outputs, output_count), status);
    assert_contains(m->f->instance_error(m->instance), message);
}

/* The same matrix of floats, with its rows backwards and gaps between its elements. */
static DLTensor scattered(DLTensor dense)
{
    int64_t rows = dense.shape[0], columns = dense.shape[1], count = 2 * rows * columns - 1;
    DLTensor tensor = dense;
    tensor.data = random_floats(count);
    tensor.strides = tg_duplicate(arena, (int64_t[]){-2, 2 * rows}, 2, sizeof(int64_t));
    tensor.byte_offset = 2 * (rows - 1) * sizeof(float);
    for (int64_t i = 0; i < rows * columns; i++)
        ((float *)tensor.data)[2 * (rows - 1 - i / columns) + 2 * rows * (i % columns)] =
            ((float *)dense.data)[i];
    return tensor;
}

TEST(an_input_is_read_and_changed_through_its_strides)
{
    const char *name = "writes_through_views";
    model m = open_fixture(name);
    tensors inputs = recorded(name, 0, "input");
    inputs.items[0] = scattered(inputs.items[0]);
    DLTensor outputs[4], after = scattered(recorded(name, 0, "after").items[0]);
    assert_int_equal(m.f->instance_run(m.instance, inputs.items, 2, outputs, 4), TG_OK);
    assert_same_tensor(&outputs[0], &recorded(name, 0, "output").items[0]);
    for (int64_t i = 0; i < 2 * after.shape[0] * after.shape[1]; i += 2)
        assert_float_equal(((float *)inputs.items[0].data)[i], ((float *)after.data)[i], 1e-6);
    close_model(&m);
}

TEST(a_changed_input_must_not_overlap)
{
    model m = open_fixture("writes_through_views");
    tensors inputs = recorded("writes_through_views", 0, "input");
    inputs.items[0].strides = (int64_t[]){0, 1};
    assert_fails(&m, inputs, 4, TG_GUARD_FAILED, "must not overlap itself");
    inputs.items[0].strides = NULL;
    inputs.items[1].data = (float *)inputs.items[0].data + 3;
    assert_fails(&m, inputs, 4, TG_GUARD_FAILED, "must not overlap args_1");
    close_model(&m);
}

TEST(an_output_may_be_the_next_input)
{
    const char *name = "special_values";
    model m = open_fixture(name), fresh = open_fixture(name);
    tensors expected = recorded(name, 0, "output");
    DLTensor *outputs = TG_NEW(arena, DLTensor, expected.count),
             *wanted = TG_NEW(arena, DLTensor, expected.count);
    assert_int_equal(
        m.f->instance_run(m.instance, recorded(name, 0, "input").items, 1, outputs, expected.count),
        TG_OK);
    enum { TANH = 7 };
    assert_int_equal(
        fresh.f->instance_run(fresh.instance, &expected.items[TANH], 1, wanted, expected.count),
        TG_OK);
    assert_int_equal(m.f->instance_run(m.instance, &outputs[TANH], 1, outputs, expected.count),
                     TG_OK);
    assert_same_tensor(&outputs[TANH], &wanted[TANH]);
    assert_same_tensor(&outputs[expected.count - 2], &wanted[expected.count - 2]);
    close_model(&m);
    close_model(&fresh);
}

TEST(wrong_calls_are_named)
{
    int call = first_good_call("perceptron");
    model m = open_fixture("perceptron");
    tensors inputs = recorded("perceptron", call, "input");
    DLTensor *x = inputs.items, good = *x;
    assert_fails(&m, inputs, 2, TG_BAD_ARGUMENT, "output_count is 2, but the model has 1");
    assert_fails(&m, (tensors){NULL, 1}, 1, TG_BAD_ARGUMENT, "inputs is NULL");
    x->byte_offset = 1;
    assert_fails(&m, inputs, 1, TG_BAD_ARGUMENT, "not aligned");
    *x = good;
    x->data = NULL;
    assert_fails(&m, inputs, 1, TG_BAD_ARGUMENT, "x.data is NULL");
    *x = good;
    x->shape[0] = -1;
    assert_fails(&m, inputs, 1, TG_GUARD_FAILED, "cannot be negative");
    assert_call(&m, "perceptron", call);
    assert_string_equal(m.f->instance_error(m.instance), "");
    close_model(&m);
}

static void assert_new_fails(const model *m, const tg_options *options, const char *message)
{
    tg_instance *instance;
    assert_int_equal(m->f->instance_new(options, &instance), TG_BAD_ARGUMENT);
    assert_contains(m->f->instance_error(instance), message);
    m->f->instance_free(instance);
}

TEST(options_may_grow)
{
    model m = open_fixture("perceptron");
    struct {
        tg_options known;
        uint64_t later;
    } options = {{sizeof options}};
    tg_instance *instance;
    assert_int_equal(m.f->instance_new(&options.known, &instance), TG_OK);
    m.f->instance_free(instance);
    options.later = 1;
    assert_new_fails(&m, &options.known, "newer than this library");
    assert_new_fails(&m, &(tg_options){0}, "options.size is 0");
    assert_new_fails(&m, &(tg_options){sizeof(tg_options), -1}, "options.threads is -1");
    setenv("TG_ISA", "sse9", 1);
    assert_new_fails(&m, NULL, "TG_ISA is \"sse9\"");
    unsetenv("TG_ISA");
    close_model(&m);
}

static const float *draw(const model *m, tg_instance *instance, tg_status status, int64_t index)
{
    DLTensor input = {&index, {kDLCPU, 0}, 0, {kDLInt, 64, 1}}, output;
    assert_int_equal(m->f->instance_run(instance, &input, 1, &output, 1), status);
    return status ? NULL : tg_duplicate(arena, output.data, 4, sizeof(float));
}

TEST(random_numbers_follow_the_seed)
{
    const char *text = "input i: int64[]\ny = randn([4])\ngood = lt(i, 3)\ncheck good\noutput y";
    assert_outcome(TOOL(write_text("r.tg", text), "-o", scratch("r.so")), 0, "");
    model m = open_model(scratch("r.so"), 1);
    const float *first = draw(&m, m.instance, TG_OK, 0), *second = draw(&m, m.instance, TG_OK, 0);
    assert_memory_not_equal(first, second, 16);
    m.f->instance_reset(m.instance);
    draw(&m, m.instance, TG_GUARD_FAILED, 9);
    assert_memory_equal(draw(&m, m.instance, TG_OK, 0), first, 16);
    const struct {
        tg_options options;
        bool repeats;
    } cases[] = {{{sizeof(tg_options), .seed = 7}, true},
                 {{sizeof(tg_options), .has_seed = true}, true},
                 {{sizeof(tg_options)}, false},
                 {{offsetof(tg_options, max_pixels), .seed = 7}, true},
                 {{offsetof(tg_options, seed), .seed = 7}, false}};
    for (size_t i = 0; i < TG_COUNT(cases); i++) {
        tg_instance *twins[2];
        for (int j = 0; j < 2; j++)
            assert_int_equal(m.f->instance_new(&cases[i].options, &twins[j]), TG_OK);
        assert_int_equal(draw(&m, twins[0], TG_OK, 0)[0] == draw(&m, twins[1], TG_OK, 0)[0],
                         cases[i].repeats);
        for (int j = 0; j < 2; j++)
            m.f->instance_free(twins[j]);
    }
    close_model(&m);
}

static void assert_manifest_has(const char *name, const char *key, const char *expected)
{
    model m = open_fixture(name);
    json_t *manifest = json_loads(m.f->manifest(), 0, NULL);
    char *text = json_dumps(json_object_get(manifest, key), 0);
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    assert_contains(text, expected);
    free(text);
    json_decref(manifest);
    close_model(&m);
}

TEST(the_manifest_describes_the_call)
{
    assert_manifest_has(
        "perceptron", "inputs",
        "[{'name': 'x', 'dtype': 'float32', 'shape': ['dim0', 7], 'mutated': false}]");
    assert_manifest_has("perceptron", "outputs",
                        "[{'name': 'scores', 'dtype': 'float32', 'shape': ['dim0', 3]}]");
    assert_manifest_has("perceptron", "dims",
                        "'source': 'x.shape[0]', 'min': 0, 'max': 64, 'traced': 4");
    assert_manifest_has("branch_on_a_size", "guards",
                        "{'condition': 'dim0 % 3 == 2', 'kind': 'recorded'}");
    assert_manifest_has("writes_through_views", "inputs", "'mutated': true");
    assert_manifest_has("nested_call", "inputs", "{'name': 'count', 'dtype': 'int64', 'shape': []");
    assert_manifest_has("nested_call", "signature",
                        "{'input': 2, 'key': 'count'}, {'constant': null, 'key': 'nothing'}");
    assert_manifest_has("nested_call", "outputs",
                        "{'name': 'rest.1', 'dtype': 'float64', 'shape': []}");
}

TEST(headers_compile_together_as_c_and_cxx)
{
    static const char *const orders[] = {
        "#include \"a.h\"\n#include \"b.h\"\n#include <dlpack/dlpack.h>\n#include \"tgrt.h\"\n",
        "#include <dlpack/dlpack.h>\n#include \"b.h\"\n#include \"a.h\"\n",
        ("#define TG_NO_DLPACK_HEADER\n#include \"a.h\"\n#include <dlpack/dlpack.h>\n"
         "#include \"b.h\"\n"),
    };
    exported("perceptron", "a.so", QUICK);
    exported("awkward_text", "b.so", QUICK);
    for (size_t i = 0; i < 2 * TG_COUNT(orders); i++) {
        const char *text = tg_format(
            arena, "%sDLTensor outputs[B_OUTPUT_COUNT + A_OUTPUT_SCORES + B_OUTPUT_COUNT_1];\n",
            orders[i / 2]);
        const char *source = write_file("client.c", text, strlen(text));
        assert_outcome(PROGRAM("cc", "-x", i % 2 ? "c++" : "c", "-Wall", "-Wpedantic", "-Werror",
                               "-fsyntax-only", "-Iruntime", source),
                       0, "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENTRY(an_input_is_read_and_changed_through_its_strides),
        ENTRY(a_changed_input_must_not_overlap),
        ENTRY(an_output_may_be_the_next_input),
        ENTRY(wrong_calls_are_named),
        ENTRY(options_may_grow),
        ENTRY(random_numbers_follow_the_seed),
        ENTRY(the_manifest_describes_the_call),
        ENTRY(headers_compile_together_as_c_and_cxx),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Exported models against the answers that PyTorch gave, and what they say when they refuse. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "tests/harness/harness.h"

static void assert_all_calls(const char *path, const char *name)
{
    model m = open_model(path, 2);
    for (int round = 0; round < 2; round++) { /* the second finds the state reset */
        for (int call = 0; recorded(name, call, "input").count; call++)
            assert_call(&m, name, call);
        m.f->instance_reset(m.instance);
    }
    close_model(&m);
}

/* Without a back end, each goes by way of its text. */
static void assert_all_fixtures(const char *backend)
{
    static const char *const caps[] = {"generic", "avx2", "avx512"};
    glob_t found;
    assert_int_equal(glob(fixture("*.npz"), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *file = tg_base_name(found.gl_pathv[i]),
                   *name = tg_string(arena, file, strcspn(file, "."));
        const char *path = backend ? exported(name, "model.so", backend) : scratch("model.so");
        if (!backend)
            assert_outcome(TOOL(exported(name, "text.tg", QUICK), "-o", path, "--backend", QUICK),
                           0, "wrote");
        for (size_t cap = 0; cap < TG_COUNT(caps); cap++) {
            setenv("TG_ISA", caps[cap], 1);
            assert_all_calls(path, name);
        }
    }
    unsetenv("TG_ISA");
    globfree(&found);
}

TEST(cc_agrees_with_pytorch)
{
    assert_all_fixtures("cc");
}

TEST(the_quick_backend_agrees_with_pytorch)
{
    assert_all_fixtures(QUICK);
}

TEST(the_text_of_each_agrees_with_pytorch)
{
    assert_all_fixtures(NULL);
}

static const char *refusal_of(const char *name, tensors inputs, tg_status expected)
{
    model m = open_model(exported(name, "model.so", QUICK), 1);
    size_t count = recorded(name, first_good_call(name), "output").count;
    assert_int_equal(m.f->instance_run(m.instance, inputs.items, inputs.count,
                                       TG_NEW(arena, DLTensor, count), count),
                     expected);
    const char *message = tg_format(arena, "%s", m.f->instance_error(m.instance));
    close_model(&m);
    return message;
}

TEST(refusals_name_the_input_the_rule_and_the_line)
{
    static const struct {
        const char *name;
        int call;
        const char *rule, *place;
    } cases[] = {
        {"perceptron", 0, "x.shape[0] is 65 (dim0), but dim0 must be at most 64",
         "(hidden) in forward"},
        {"perceptron", 1, "x.shape[1] is 8, but the model takes 7", "cases.py:"},
        {"perceptron", 2, "x has rank 1, but the model takes rank 2", ""},
        {"perceptron", 3, "x has dtype float64, but the model takes float32", ""},
        {"attention", 0, "but an index into axis 0 must be in 0..10", "(embed) in forward"},
        {"attention", 1, "tokens holds -", "cases.py:"},
        {"attention", 2, "keep.shape[1] is 4, but it must equal dim1, and tokens.shape[1] is 5",
         "cases.py:"},
        {"branch_on_a_size", 0, "is 6 (dim0), but the model was traced for dim0 % 3 == 2",
         "tracer"},
        {"size_frozen_by_the_tracer", 0, "is 1 (dim0)", "harness.py:"},
        {"dtypes", 0, "an integer is divided by zero", "harness.py:"},
        {"item_with_checks", 0,
         "is 0, but the model needs u0 >= 1 to pass a check (Runtime assertion",
         "at cases_with_data.py:"},
        {"item_with_checks", 1,
         "x.shape[0] is 4 (dim0) and u0, the value of aten.item.default at cases_with_data.py:",
         "is 5, but the model needs dim0 >= u0"},
        {"masks_that_must_agree", 0, "u0 >= 1 to pick the largest or smallest element",
         "harness.py:"},
        {"counting", 0, "holds -1, but a value to count must be in 0..", "harness.py:"},
        {"histograms", 0, "aten.histc.default: its range is 0..inf, but must be finite",
         "harness.py:"},
        {"branches", 0, "index holds 3, but an index into axis 0 must be in -3..2",
         "cases_with_data.py:"},
        {"awkward_text", 0, "no \"%n\" \\ */ ?\?/ é\nplease", "cases.py:"},
    };
    for (size_t i = 0; i < TG_COUNT(cases); i++) {
        const char *message = refusal_of(
            cases[i].name, recorded(cases[i].name, cases[i].call, "input"), TG_GUARD_FAILED);
        assert_contains(message, cases[i].rule);
        assert_contains(message, cases[i].place);
        assert_null(strstr(message, "self."));
    }
}

TEST(sizes_that_would_overflow_are_refused)
{
    tensors inputs = recorded("convolutions", first_good_call("convolutions"), "input");
    inputs.items[0].strides = TG_NEW(arena, int64_t, 4);
    inputs.items[0].shape[2] = inputs.items[0].shape[3] = INT64_C(1) << 32;
    assert_contains(refusal_of("convolutions", inputs, TG_OUT_OF_MEMORY), "the limit is 2^55");
}

TEST(constants_norms_and_activations_leave_no_step)
{
    const char *arguments[] = {
        "tgexport", fixture("convolutions.pt2"), "-o", scratch("model.so"), "--backend", QUICK,
        NULL};
    const char *graph =
        strstr(with_variable("TG_LOGS", "graph", arguments).err, "after fold-constants");
    assert_non_null(graph);
    assert_int_equal(occurrences(graph, "= conv("), 5);
    assert_int_equal(occurrences(graph, "= pack("), 0);
    assert_contains(graph, "activation=clamp(0, inf)");
    assert_contains(graph, "activation=hardswish");
    assert_contains(graph, "activation=clamp(0, 6)");
    assert_contains(graph, "activation=sigmoid");
    assert_int_equal(occurrences(graph, "= pointwise("), 2); /* the mean's division, and the gate */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENTRY(cc_agrees_with_pytorch),
        ENTRY(the_quick_backend_agrees_with_pytorch),
        ENTRY(the_text_of_each_agrees_with_pytorch),
        ENTRY(refusals_name_the_input_the_rule_and_the_line),
        ENTRY(sizes_that_would_overflow_are_refused),
        ENTRY(constants_norms_and_activations_leave_no_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Custom ops, from source and from the host; and opcheck. */
#include <string.h>

#include "tests/harness/harness.h"

tg_custom_function mylib_above, mylib_weighted_sum; /* tests/harness/custom_ops.c */

static const char name[] = "custom/model";
static const char *const backends[] = {"cc", QUICK};

static void assert_all_calls(const model *m)
{
    for (int call = 0; recorded(name, call, "input").count; call++)
        assert_call(m, name, call);
}

static tg_status open_with(const char *path, const tg_custom_op *ops, size_t count, model *out)
{
    assert_int_equal(tg_package_open(path, &out->package), TG_OK);
    out->f = tg_package_functions(out->package);
    return out->f->instance_new(&(tg_options){sizeof(tg_options), .ops = ops, .op_count = count},
                                &out->instance);
}

TEST(without_a_flag_the_error_says_what_to_define)
{
    outcome result = TOOL("check", fixture("custom/model.pt2"));
    assert_outcome(result, TG_UNSUPPORTED, "mylib.above.default, 2 times");
    assert_contains(result.err, "define mylib_above in C and pass --op-source");
}

TEST(from_source_it_gives_pytorchs_result)
{
    for (size_t i = 0; i < TG_COUNT(backends); i++) {
        assert_outcome(TOOL(fixture("custom/model.pt2"), "-o", scratch("m.tgx"), "--backend",
                            backends[i], "--op-source", "tests/harness/custom_ops.c"),
                       0, "custom  mylib::above, from the source, at");
        model m = open_model(scratch("m.tgx"), 2);
        assert_all_calls(&m);
        close_model(&m);
    }
}

TEST(from_the_host_it_gives_pytorchs_result)
{
    const tg_custom_op ops[] = {{"other::op", mylib_above},
                                {"mylib::above", mylib_above},
                                {"mylib::weighted_sum", mylib_weighted_sum}};
    assert_outcome(TOOL(fixture("custom/model.pt2"), "-o", scratch("m.tg"), "--allow-fallback"), 0,
                   "wrote");
    for (size_t i = 0; i < TG_COUNT(backends); i++) {
        outcome result = TOOL(i ? scratch("m.tg") : fixture("custom/model.pt2"), "-o",
                              scratch("m.so"), "--backend", backends[i], "--allow-fallback");
        assert_int_equal(occurrences(result.out, ", from the host, at harness.py:"), 4);
        model m;
        assert_int_equal(open_with(scratch("m.so"), ops, 3, &m), TG_OK);
        assert_all_calls(&m);
        close_model(&m);
        assert_int_equal(open_with(scratch("m.so"), ops, 2, &m), TG_UNSUPPORTED);
        assert_contains(m.f->instance_error(m.instance), "options.ops lacks mylib::weighted_sum");
        close_model(&m);
    }
    assert_outcome(TOOL("bench", scratch("m.so")), TG_UNSUPPORTED,
                   "lacks mylib::above, mylib::weighted_sum");
}

typedef struct {
    size_t index;
    uint8_t bits;
    int32_t rank;
    int64_t shape[2];
    tg_status returned, status;
    const char *message;
} misdeed;

static tg_status misbehave(tg_custom_call *call)
{
    const misdeed *m = call->context;
    if (m->bits)
        call->result(call, m->index, (DLDataType){kDLFloat, m->bits, 1}, m->rank, m->shape);
    return m->returned;
}

TEST(results_are_held_against_the_recorded_ones)
{
    static const misdeed misdeeds[] = {
        {0,
         64,
         2,
         {3, 1},
         TG_OK,
         TG_GUARD_FAILED,
         "my::op: result 0 is float64, but the model was traced with float32, at m.tg:3"},
        {0,
         32,
         1,
         {3},
         TG_OK,
         TG_GUARD_FAILED,
         "result 0 has rank 1, but the model was traced with rank 2"},
        {0,
         32,
         2,
         {4, 1},
         TG_OK,
         TG_GUARD_FAILED,
         "result 0 has size 4 on axis 0, but the model needs 3"},
        {0, 32, 2, {3, -1}, TG_OK, TG_GUARD_FAILED, "negative size -1"},
        {0, 32, 2, {3, INT64_C(1) << 60}, TG_OK, TG_OUT_OF_MEMORY, "the limit is 2^55"},
        {1, 32, 2, {3, 1}, TG_OK, TG_FAILED, "it gives result 1, but has only 1"},
        {0, 0, 0, {0}, TG_OK, TG_FAILED, "it did not give result 0"},
        {0, 32, 2, {3, 1}, TG_MALFORMED, TG_MALFORMED, "it failed with status 5"},
        {0, 32, 2, {3, 0}, TG_OK, TG_OK, ""},
    };
    const char *path =
        write_text("m.tg", "dim n\ninput x: float32[n]\ny: float32[n, ?k] = my.op(x)\noutput y");
    assert_outcome(TOOL(path, "-o", scratch("m.so"), "--allow-fallback"), 0, "y: float32[n, k]");
    for (size_t i = 0; i < TG_COUNT(misdeeds); i++) {
        model m;
        DLTensor x = RANDOM_TENSOR(3), y;
        assert_int_equal(open_with(scratch("m.so"),
                                   &(tg_custom_op){"my::op", misbehave, (void *)&misdeeds[i]}, 1,
                                   &m),
                         TG_OK);
        assert_int_equal(m.f->instance_run(m.instance, &x, 1, &y, 1), misdeeds[i].status);
        assert_contains(m.f->instance_error(m.instance), misdeeds[i].message);
        close_model(&m);
    }
}

TEST(a_faulty_source_is_named)
{
    for (size_t i = 0; i < TG_COUNT(backends); i++) {
        const char *const sources[][2] = {
            {scratch("none.c"), "none.c"},
            {write_text("syntax.c", "\nint f( {"), "syntax.c:2"},
            {write_text("needs.c", "int elsewhere(void);\nint f(void) { return elsewhere(); }"),
             "needs.c uses elsewhere"},
        };
        for (size_t j = 0; j < TG_COUNT(sources); j++)
            assert_outcome(TOOL("check", fixture("perceptron.pt2"), "--backend", backends[i],
                                "--op-source", sources[j][0]),
                           TG_FAILED, sources[j][1]);
    }
}

TEST(opcheck_takes_ops_and_models)
{
    outcome result = TOOL("opcheck", "aten::histc", "softmax.int", "nms", "read_image");
    assert_outcome(result, 0, "ok      aten.histc at 9 sizes");
    assert_int_equal(occurrences(result.out, "ok  "), 4);
    assert_outcome(TOOL("opcheck", "mylib::above", fixture("custom/model.pt2"), "--op-source",
                        "tests/harness/custom_ops.c"),
                   0, "model.pt2 at 7 sizes");
    assert_outcome(TOOL("opcheck", "mylib::above"), TG_BAD_ARGUMENT, "name a model that calls it");
}

TEST(opcheck_finds_a_wrong_shape_and_an_unsteady_value)
{
    static const char *const faults[][3] = {
        {"x->shape[0] == 17 ? 16 : x->shape[0]", "0", "at n = 17: my::op: result 0 has size 16"},
        {"x->shape[0]", "(float)(n == 15 && call->options->threads == 1 ? ++calls : 0)",
         "at n = 15: element 0 of output 0 is another in the plain library"},
    };
    const char *path =
        write_text("m.tg", "dim n\ninput x: float32[n]\ny: float32[n] = my.op(x)\noutput y");
    for (size_t i = 0; i < TG_COUNT(faults); i++) {
        const char *source = write_text(
            "op.c", tg_format(arena,
                              "#include <tgabi.h>\ntg_status my_op(tg_custom_call *call) {\n"
                              "    static int calls;\n"
                              "    const DLTensor *x = &call->arguments[0].tensor;\n"
                              "    int64_t n = %s;\n"
                              "    float *y = call->result(call, 0, x->dtype, 1, &n);\n"
                              "    for (int64_t i = 0; y && i < n; i++) y[i] = %s;\n"
                              "    return TG_OK;\n}\n",
                              faults[i][0], faults[i][1]));
        outcome result = TOOL("opcheck", path, "--op-source", source);
        assert_outcome(result, TG_FAILED, "1 of 1 failed");
        assert_contains(result.out, faults[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENTRY(without_a_flag_the_error_says_what_to_define),
        ENTRY(from_source_it_gives_pytorchs_result),
        ENTRY(from_the_host_it_gives_pytorchs_result),
        ENTRY(results_are_held_against_the_recorded_ones),
        ENTRY(a_faulty_source_is_named),
        ENTRY(opcheck_takes_ops_and_models),
        ENTRY(opcheck_finds_a_wrong_shape_and_an_unsteady_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

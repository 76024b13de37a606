/* The .tg format, and the C tracer that writes it. */
#include <stdlib.h>
#include <string.h>

#include "export/import/c/tgexport.h"
#include "support/file.h"
#include "tests/harness/harness.h"

/* Runs a model of one input and one output on `x`, and expects `y`. */
static void assert_computes(const char *library, DLTensor x, const float *y, size_t count)
{
    model m = open_model(library, 1);
    DLTensor output;
    assert_int_equal(m.f->instance_run(m.instance, &x, 1, &output, 1), TG_OK);
    assert_memory_equal(output.data, y, count * sizeof *y);
    close_model(&m);
}

static DLTensor matrix(int64_t rows, int64_t columns, const float *values)
{
    DLTensor x = RANDOM_TENSOR(rows, columns);
    memcpy(x.data, values, rows * columns * sizeof *values);
    return x;
}

static void write_weights(void)
{
    static const char header[] =
        "{\"größe\":{\"dtype\":\"F32\",\"shape\":[2],\"data_offsets\":[0,8]},"
        "\"tiny\":{\"dtype\":\"F8_E5M2\",\"shape\":[],\"data_offsets\":[8,9]}}";
    tg_text file = {.arena = arena};
    tg_text_append(&file, (const char *)&(uint64_t){sizeof header - 1}, 8);
    tg_text_append(&file, header, sizeof header - 1);
    tg_text_append(&file, (const char *)(float[]){10, 20, 0}, 9);
    write_file("b.safetensors", file.data, file.length);
    DLTensor w = matrix(2, 2, (float[]){1, 2, 3, 4});
    write_npy("w.npy", &w);
}

TEST(text_as_people_write_it)
{
    write_weights();
    const char *path = write_text(
        "m.tg", "\xef\xbb\xbf# Größe: 100 % \"quoted\r\n"
                "dim\tn = 3 in 1..8   # rows\r\n\r\n"
                "  input input: float32[n, 2] as 'é x'\r\n"
                "weight weight = \"w.npy\"\r\n"
                "weight größe: float32[2] = \"b.safetensors\"\r\n"
                "output = linear(input,   # a comment\r\n\t weight, bias = größe,\r\n)\r\n"
                "half = max(n, 2) / 4\r\n"
                "check n != 5, \"not # five\"\r\n"
                "output, _ = max(output, 1)\r\n"
                "aten.mul_.Tensor(output, half)\r\n"
                "output output");
    assert_outcome(TOOL(path, "-o", scratch("m.tgx")), 0, "input   é x: float32[n, 2]");
    assert_outcome(TOOL("inspect", scratch("m.tgx"), "--graph"), 0,
                   "output = linear(input, weight, bias=größe)  @ ");
    assert_outcome(TOOL(path, "-o", scratch("again.tg"), "--dynamic=dim0=rows:1..4"), 0, "wrote");
    assert_outcome(TOOL(scratch("again.tg"), "-o", scratch("again.so")), 0,
                   "rows, from é x.shape[0], in 1..4");
    for (int i = 0; i < 2; i++)
        assert_computes(scratch(i ? "again.so" : "m.tgx"), matrix(1, 2, (float[]){1, 1}),
                        (float[]){13.5F}, 1);
    assert_outcome(TOOL(path, "-o", scratch("b.tg")), TG_FAILED, "did not write");
    assert_false(tg_file_exists(scratch("b.tg")));
}

TEST(errors_point_at_their_place)
{
    static const struct {
        const char *line;
        int status;
        const char *said;
    } cases[] = {
        {"y = relu(x", 5, "m.tg:2:11: expected ',' or ')'\n    y = relu(x\n              ^\n"},
        {"é\t= relu(z)", 5, "m.tg:2:10: unknown name \"z\"\n    é = relu(z)\n             ^\n"},
        {"y = x.shape[0] +", 5, "m.tg:2:17: expected a value at the end"},
        {"y = x * 2", 5, "m.tg:2:5: x is a tensor"},
        {"y = 1 // 0", 5, "cannot compute"},
        {"y relu(x)", 5, "m.tg:2:3: expected '='"},
        {"input y: float[2]", 5, "m.tg:2:10: expected bool, uint8"},
        {"input y: float32[k]", 5, "m.tg:2:18: unknown name \"k\""},
        {"input x: float32[2]", 5, "an input called x already"},
        {"None = relu(x)", 5, "m.tg:2:1: None is a reserved word"},
        {"check True, \"open", 5, "does not end"},
        {"dim n in 9..2", 5, "expected a range"},
        {"y = relu(x, 2)", 5,
         "m.tg:2: aten.relu.default on [4]: it has too many arguments; the schema is relu(self)"},
        {"y = view(x, [3])", 5, "do not allow it to reshape a tensor"},
        {"y: float32[5] = relu(x)", 5, "its result is float32[4]"},
        {"y, z = relu(x)", 5, "it has 1 result, not 2"},
        {"y = frobnicate(x)", 4, "frobnicate, 1 time, at m.tg:2"},
        {"tg 2", 4, "use a newer one"},
        {"weight w = \"gone.npy\"", 1, "m.tg:2:12: cannot read"},
        {"weight w = \"b.safetensors\"[\"v\"]", 5, "has no tensor v"},
        {"weight w = \"b.safetensors\"[\"tiny\"]", 4, "the dtype of tiny is not supported"},
        {"weight w = \"w.npy\"[\"v\"]", 5, "not a safetensors file"},
    };
    write_weights();
    for (size_t i = 0; i < TG_COUNT(cases); i++) {
        const char *text = tg_format(arena, "input x: float32[4]\n%s\noutput x\n", cases[i].line);
        assert_outcome(TOOL("check", write_text("m.tg", text)), cases[i].status, cases[i].said);
    }
    assert_outcome(TOOL("check", write_text("m.tg", "")), TG_MALFORMED, "no `output` line");
    assert_outcome(TOOL("check", write_file("m.tg", "\xff\xfe#\0", 4)), TG_MALFORMED, "UTF-16");
}

/* TG_TRIALS asks for more. */
TEST(damaged_text_gives_an_error_or_a_graph)
{
    static const char *const names[] = {"nested_call", "state", "arithmetic_on_sizes",
                                        "weights_that_are_views"};
    const char *wanted = getenv("TG_TRIALS");
    for (size_t i = 0; i < TG_COUNT(names); i++) {
        tg_bytes whole = read_file(exported(names[i], "whole.tg", QUICK));
        size_t start = strstr(whole.data, "\n\n") - (const char *)whole.data;
        for (size_t trials = wanted ? strtoul(wanted, NULL, 10) : 150; trials; trials--) {
            static const char marks[] = "()[],=:@\"'#\\ \n-.019_x";
            char *text = tg_duplicate(arena, whole.data, whole.size, 1);
            text[random_in(trials % 8 ? (int64_t)start : 0, (int64_t)whole.size - 1)] =
                marks[random_in(0, sizeof marks - 2)];
            outcome done =
                TOOL("check", write_file("m.tg", text,
                                         trials % 10 ? whole.size
                                                     : (size_t)random_in(0, (int64_t)whole.size)));
            assert_true(done.status ? tg_starts_with(done.err, "error: ")
                                    : tg_ends_with(done.out, "holds\n"));
        }
    }
}

TEST(the_traced_example_reports_its_c_stack)
{
    setenv("TGEXPORT", built("tgexport"), 1);
    outcome done = PROGRAM(built("examples/tracer"), "--dynamic", "dim0", "-o", scratch("m.so"));
    assert_outcome(done, TG_GUARD_FAILED,
                   "error: x.shape[0] was declared dynamic (dim0), but the model fixes it to 5\n  "
                   "user stack:\n    main.c:");
    assert_contains(done.err, " in add_noise\n      const char *noisy = tg_tracer_op(t, \"mul(%s, "
                              "%s)\", noise, x);\n  framework stack:\n    tracer.c:");
    assert_true(occurrences(done.err, "\n") <= 20);
    assert_outcome(PROGRAM("env", "MENDED=1", built("examples/tracer"), "--dynamic", "dim0", "-o",
                           scratch("m.so")),
                   0, "y: float32[dim0]");
}

TEST(the_tracer_records_branches_and_weights)
{
    tg_tracer *t = tg_tracer_new();
    const char *n = tg_tracer_dim(t, "n", 2, 1, INT64_MAX),
               *x = tg_tracer_input(t, "x", "float32[n, 2]"), *parts[2];
    x = tg_tracer_op(t, "add(%s, %s)", x,
                     tg_tracer_weight(t, "b", "float32[2]", (float[]){1, 2}, 8));
    assert_false(tg_tracer_branch(t, "%s > 4", n));
    assert_int_equal(tg_tracer_size(t, "%s.shape[1]", x), 2);
    tg_tracer_check(t, "not \"3\"", "%s != 3", n);
    tg_tracer_ops(t, parts, 2, "unbind(%s, 1)", x);
    tg_tracer_output(t, "product", tg_tracer_op(t, "mul(%s, %s)", parts[0], parts[1]));
    assert_int_equal(tg_tracer_save(t, scratch("t.tg")), 0);
    tg_tracer_free(t);
    assert_outcome(TOOL(scratch("t.tg"), "-o", scratch("t.so")), 0, "in 1..4");
    assert_computes(scratch("t.so"), matrix(1, 2, (float[]){3, 4}), (float[]){24}, 1);
    assert_outcome(TOOL("check", scratch("t.tg"), "--dynamic=dim0=n:4..8"), TG_GUARD_FAILED,
                   "assert_false(tg_tracer_branch(t, \"%s > 4\", n));");
    assert_outcome(TOOL("check", scratch("t.tg"), "--dynamic=dim1"), TG_GUARD_FAILED,
                   "fixes it to 2");
}

TEST(the_tracer_keeps_its_first_failure)
{
    static const char *const cases[][2] = {{"view(x, [5])", "to reshape"},
                                           {"relu(x", "expected ','"},
                                           {"frobnicate(x)", "not supported"},
                                           {"relu(x)\nrelu(x)", "end of the line"}};
    for (size_t i = 0; i < TG_COUNT(cases); i++) {
        tg_tracer *t = tg_tracer_new();
        tg_tracer_input(t, "x", "float32[4]");
        tg_tracer_output(t, "y", tg_tracer_op(t, "neg(%s)", tg_tracer_op(t, "%s", cases[i][0])));
        assert_contains(tg_tracer_error(t), cases[i][1]);
        assert_true(tg_starts_with(tg_tracer_error(t), "test_text.c:"));
        assert_int_not_equal(tg_tracer_save(t, scratch("t.tg")), 0);
        tg_tracer_free(t);
    }
    assert_false(tg_file_exists(scratch("t.tg")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENTRY(text_as_people_write_it),
        ENTRY(errors_point_at_their_place),
        ENTRY(damaged_text_gives_an_error_or_a_graph),
        ENTRY(the_traced_example_reports_its_c_stack),
        ENTRY(the_tracer_records_branches_and_weights),
        ENTRY(the_tracer_keeps_its_first_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

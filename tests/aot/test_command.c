/* The command line: what it prints, what it writes, and how it ends. */
#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/array.h"
#include "support/file.h"
#include "tests/harness/harness.h"

#define PERCEPTRON "tests/fixtures/perceptron.pt2"

TEST(an_export_says_what_it_made)
{
    outcome done =
        TOOL("--dynamic", "dim0=batch", "tests/fixtures/perceptron", "-o", scratch("p.tgx"));
    assert_outcome(done, 0,
                   "input   x: float32[batch, 7]\n"
                   "output  scores: float32[batch, 3]\n"
                   "dim     batch, from x.shape[0], in 0..64\n"
                   "guard   batch <= 64, as declared\n"
                   "needs   glibc 2.17 or later\n"
                   "wrote   ");
    assert_string_equal(done.err, "");
    assert_outcome(TOOL("inspect", scratch("p.tgx")), 0, "input   x: float32[batch, 7]\n");
    assert_outcome(TOOL("inspect", scratch("p.tgx"), "--json"), 0, "\"format_version\": 1");
    assert_outcome(TOOL("inspect", scratch("p.tgx"), "--source"), 0,
                   "run->kernels->matmul(run, &call);");
    assert_outcome(TOOL(PERCEPTRON, "--strict", "-o", scratch("p.so")), 0, "in 0..64");
    assert_outcome(TOOL(fixture("dtypes.pt2"), "--strict", "-o", scratch("p.so")), 0, "at least 2");
    assert_outcome(TOOL("inspect", scratch("p.so"), "--json"), 0, "\"dtype\": \"uint8\"");
    assert_outcome(TOOL("inspect", scratch("p.so"), "--graph"), TG_BAD_ARGUMENT, "to a .tgx");
}

TEST(the_default_output_is_an_archive_in_the_current_folder)
{
    char *model_path = realpath(PERCEPTRON, NULL), *home = getcwd(NULL, 0);
    assert_int_equal(chdir(scratch("")), 0);
    outcome done = TOOL(model_path);
    assert_int_equal(chdir(home), 0);
    free(model_path);
    free(home);
    assert_outcome(done, 0, "wrote   perceptron.tgx");
    assert_true(tg_file_exists(scratch("perceptron.tgx")));
}

TEST(wrong_usage_is_explained)
{
    const char *out = scratch("out.so");
    assert_outcome(TOOL("--help"), 0, "usage: tgexport MODEL");
    assert_outcome(TOOL("ops"), 0, "aten.conv2d(");
    assert_outcome(TOOL("--strict"), TG_BAD_ARGUMENT, "needs a MODEL");
    assert_outcome(TOOL(PERCEPTRON, "--fast"), TG_BAD_ARGUMENT, "unknown option --fast");
    assert_outcome(TOOL(PERCEPTRON, "-o"), TG_BAD_ARGUMENT, "-o needs a value");
    assert_outcome(TOOL("ops", "--strict"), TG_BAD_ARGUMENT, "takes no --strict");
    assert_outcome(TOOL(PERCEPTRON, PERCEPTRON), TG_BAD_ARGUMENT, "one argument too many");
    assert_outcome(TOOL(PERCEPTRON, "-o", "x.dll"), TG_BAD_ARGUMENT,
                   "must end in .tgx, .so, .a or .tg");
    assert_outcome(TOOL(PERCEPTRON, "--backend", "gcc"), TG_BAD_ARGUMENT, "cc or tcc");
    assert_outcome(TOOL(PERCEPTRON, "--dynamic", "batch"), TG_BAD_ARGUMENT, "such as dim0");
    assert_outcome(TOOL(PERCEPTRON, "-o", out, "--dynamic", "y.dim0"), TG_BAD_ARGUMENT,
                   "The model takes x, of rank 2");
    assert_outcome(TOOL(PERCEPTRON, "-o", out, "--dynamic", "x.dim1"), TG_GUARD_FAILED,
                   "fixes it to 7");
    assert_outcome(
        TOOL(fixture("attention.pt2"), "-o", out, "--dynamic", "dim0=n", "--dynamic", "dim1=n"),
        TG_GUARD_FAILED, "traced at 5, and another axis makes n 2");
    assert_outcome(TOOL("nowhere.pt2"), TG_FAILED, "cannot read nowhere.pt2: No such file");
    assert_outcome(TOOL(PERCEPTRON, "-o", scratch("no/out.so")), TG_FAILED, "cannot write");
}

TEST(libtcc_serves_where_there_is_no_compiler)
{
    const char *arguments[] = {"tgexport", PERCEPTRON, "-o", scratch("p.so"), NULL, NULL};
#ifdef __aarch64__
    arguments[4] = "--backend=tcc";
    assert_outcome(run_tool(arguments), TG_UNSUPPORTED, "libtcc cannot build for aarch64");
#else
    assert_outcome(with_variable("CC", "no-such-compiler", arguments), 0, "with tcc");
#endif
    arguments[4] = "--backend=cc";
    assert_outcome(with_variable("CC", "no-such-compiler", arguments), TG_FAILED,
                   "there is no C compiler");
}

TEST(a_failed_export_leaves_what_was_there)
{
    const char *library = exported("perceptron", "m.so", QUICK);
    tg_bytes before = read_file(library), header = read_file(scratch("m.h"));
    const char *arguments[] = {"tgexport", fixture("dtypes.pt2"), "-o", library, NULL};
    assert_outcome(with_variable("CC", "false", arguments), TG_FAILED, "false failed");
    assert_outcome(TOOL(fixture("unsupported.pt2"), "-o", library), TG_UNSUPPORTED, "");
    assert_string_equal(read_file(scratch("m.h")).data, header.data);
    write_file("m.h", "int mine;", 9);
    assert_outcome(run_tool(arguments), TG_FAILED, "will not replace it");
    assert_string_equal(read_file(scratch("m.h")).data, "int mine;");
    assert_int_equal(read_file(library).size, before.size);
    assert_memory_equal(read_file(library).data, before.data, before.size);
    glob_t found;
    assert_int_equal(glob(scratch(".tgexport*"), 0, NULL, &found), GLOB_NOMATCH);
}

TEST(run_reads_and_writes_npy)
{
    int call = first_good_call("attention");
    tensors inputs = recorded("attention", call, "input");
    const char *package = exported("attention", "a.tgx", QUICK), *out = scratch("new/folder");
    const char *tokens = write_npy("t.npy", &inputs.items[0]),
               *keep = write_npy("k.npy", &inputs.items[1]);
    assert_outcome(TOOL("run", package, tg_format(arena, "keep=%s", keep), tokens, "-o", out), 0,
                   "0.npy  output: float32[2, 5, 11]");
    DLTensor result = parse_npy(read_file(scratch("new/folder/0.npy")));
    assert_same_tensor(&result, &recorded("attention", call, "output").items[0]);

    assert_outcome(TOOL("run", package, tokens, "-o", out), TG_BAD_ARGUMENT,
                   "keep is missing; the model takes tokens, keep");
    assert_outcome(TOOL("run", package, tokens, "mask=k.npy", "-o", out), TG_BAD_ARGUMENT,
                   "no input mask");
    assert_outcome(TOOL("run", package, keep, tokens, "-o", out), TG_GUARD_FAILED,
                   "tokens has dtype bool");
    assert_outcome(TOOL("run", package, tokens, package, "-o", out), TG_MALFORMED,
                   "not a .npy file");
    assert_outcome(TOOL("run", tokens), TG_MALFORMED, "neither a .tgx nor a .so");
}

static bool parse_with_header(const char *header, const char *data, size_t size, tg_array *out)
{
    tg_text file = {.arena = arena};
    tg_text_append(
        &file, (char[]){(char)0x93, 'N', 'U', 'M', 'P', 'Y', 2, 0, (char)strlen(header), 0, 0, 0},
        12);
    tg_text_printf(&file, "%s", header);
    tg_text_append(&file, data, size);
    *error = (tg_error){.message.arena = arena};
    return tg_npy_parse(arena, (tg_bytes){file.data, file.length}, "x.npy", out, error);
}

TEST(npy_comes_in_several_forms)
{
    tg_array x;
    assert_true(parse_with_header("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2), }",
                                  "\0\1\0\2\0\3\1\0", 8, &x));
    assert_memory_equal(x.data, ((int16_t[]){1, 3, 2, 256}), 8);

    assert_false(parse_with_header(
        "{'descr': '<f4', 'fortran_order': False, 'shape': (9999999999, 9999999999), }", "", 0,
        &x));
    assert_contains(error->message.data, "truncated");
    assert_false(
        parse_with_header("{'descr': '|O', 'fortran_order': False, 'shape': (), }", "", 0, &x));
    assert_int_equal(error->status, TG_UNSUPPORTED);
}

TEST(bench_makes_up_inputs_at_the_traced_sizes)
{
    outcome done = TOOL("bench", exported("nested_call", "n.so", QUICK), "--threads", "1");
    assert_outcome(done, 0, "input   parts.pair.1: float32[4]\n");
    assert_contains(done.out, "\nmedian  ");
}

TEST(the_profile_has_a_row_for_each_fused_kernel)
{
    const char *path = exported("heavy_layers", "h.so", QUICK);
    outcome done = TOOL("bench", path, "--threads", "1", "--profile");
    assert_outcome(done, 0, "  GFLOP/s of peak    GB/s  kernel\n");
    assert_contains(done.out, "  conv 3x3 + pool 3x3 -> ");
    assert_contains(done.out, "  conv 1x1 + depthwise 3x3 + conv 1x1 -> ");
    assert_contains(done.out, ", 32], winograd  at ");
    assert_contains(done.out, "cases.py:");
    assert_int_equal(occurrences(done.out, "  matmul -> "), 1); /* for all three projections */
    assert_outcome(TOOL("run", path, "--profile"), TG_BAD_ARGUMENT, "run takes no --profile");
}

/* The largest error in an output of the first call, as a share of its largest element. */
static double error_at(const char *precision)
{
    const char *path = scratch(tg_format(arena, "%s.tgx", precision));
    assert_outcome(
        TOOL(fixture("heavy_layers.pt2"), "-o", path, "--backend", QUICK, "--precision", precision),
        0, "wrote");
    assert_outcome(TOOL("inspect", path, "--json"), 0,
                   tg_format(arena, "\"precision\": \"%s\"", precision));
    assert_outcome(TOOL("run", path, write_npy("x.npy", recorded("heavy_layers", 0, "input").items),
                        "-o", scratch("y")),
                   0, "");
    const DLTensor got = parse_npy(read_file(scratch("y/1.npy"))),
                   want = recorded("heavy_layers", 0, "output").items[1];
    const float *ours = got.data, *theirs = want.data;
    double worst = 0, largest = 0;
    for (int64_t i = 0; i < want.shape[0] * want.shape[1]; i++) {
        assert_true(isfinite(ours[i]));
        worst = fmax(worst, fabsf(ours[i] - theirs[i]));
        largest = fmax(largest, fabsf(theirs[i]));
    }
    return worst / largest;
}

TEST(each_precision_keeps_its_bits)
{
    assert_true(error_at("fp32") < 0x1p-19);
    assert_true(error_at("bf16x3") < 0x1p-15);
    double coarse = error_at("bf16");
    assert_true(coarse < 0x1p-7 && coarse > 0x1p-15);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENTRY(an_export_says_what_it_made),
        ENTRY(the_default_output_is_an_archive_in_the_current_folder),
        ENTRY(wrong_usage_is_explained),
        ENTRY(libtcc_serves_where_there_is_no_compiler),
        ENTRY(a_failed_export_leaves_what_was_there),
        ENTRY(run_reads_and_writes_npy),
        ENTRY(npy_comes_in_several_forms),
        ENTRY(bench_makes_up_inputs_at_the_traced_sizes),
        ENTRY(the_profile_has_a_row_for_each_fused_kernel),
        ENTRY(each_precision_keeps_its_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

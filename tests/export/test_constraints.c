/* --dynamic, the reports, and the fixes that they suggest. */
#include <jansson.h>
#include <pty.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "aot/commands/command.h"
#include "tests/harness/harness.h"

/* `words` is split at spaces. */
static outcome tool_with(const char *command, const char *path, const char *words)
{
    TG_LIST(const char *) arguments = {0};
    TG_PUSH(arena, arguments, "tgexport");
    TG_PUSH(arena, arguments, command);
    TG_PUSH(arena, arguments, path);
    for (; *(words += strspn(words, " ")); words += strcspn(words, " "))
        TG_PUSH(arena, arguments, tg_string(arena, words, strcspn(words, " ")));
    TG_PUSH(arena, arguments, NULL);
    return run_tool(arguments.items);
}

/* The flags of the first fix, or NULL. */
static const char *suggestion(outcome done)
{
    const char *at = strstr(done.err, "or declare ");
    return at ? tg_string(arena, at + strlen("or declare "),
                          strcspn(at + strlen("or declare "), "(\n"))
              : NULL;
}

TEST(each_example_is_refused_and_its_mended_form_passes)
{
    static const struct {
        const char *name, *flags, *kind, *report, *fix;
    } examples[] = {
        {"fixed", "--dynamic dim0", "fixed",
         "fixes it to 5\n  user stack:\n    fixed.tg:4\n      y = mul(noise, x)",
         "--dynamic x.dim0=static "},
        {"range", "--dynamic dim0=length:1..64", "range", "counter-example: x.shape[0] = 33\n",
         "--dynamic dim0=length:1..32"},
        {"related", "--dynamic x.dim0=n:1..64 --dynamic y.dim0=m:1..64", "related",
         "x.shape[0] = 3, y.shape[0] = 2\n", "--dynamic x.dim0=n:1..64 --dynamic y.dim0=n"},
        {"multiple", "--dynamic dim0=n:1..64", "divisibility", "needs n % 8 == 0",
         "--dynamic dim0=8*k:8..64"},
        {"size-branch", "--dynamic dim0=n:1..64", "branch_on_size", "guard x.shape[0] > 4",
         "--dynamic dim0=n:5..64"},
        {"data-branch", "", "branch_on_data", "data-branch.tg:5\n      guard positive", NULL},
    };
    const char *manual = read_file("docs/dynamic-shapes.md").data;
    for (size_t i = 0; i < TG_COUNT(examples); i++) {
        const char *path = tg_format(arena, "examples/shapes/%s", examples[i].name);
        outcome done = tool_with("check", path, examples[i].flags);
        assert_outcome(done, TG_GUARD_FAILED, examples[i].report);
        assert_true(occurrences(done.err, "\n") <= 20);
        assert_contains(manual, tg_string(arena, done.err, strcspn(done.err, "\n")));
        assert_string_equal(suggestion(done) ? suggestion(done) : "",
                            examples[i].fix ? examples[i].fix : "");
        const char *output = tg_format(arena, "-o%s", scratch("model.so"));
        if (examples[i].fix)
            assert_outcome(tool_with(output, path, examples[i].fix), 0, "wrote");
        assert_outcome(tool_with(output, tg_format(arena, "%s-mended", path), examples[i].flags), 0,
                       "wrote");
        assert_contains(
            tool_with("check", path, tg_format(arena, "%s --json", examples[i].flags)).out,
            tg_format(arena, "\"kind\": \"%s\"", examples[i].kind));
    }
}

static outcome check_text(const char *text, const char *flags)
{
    return tool_with("check", write_text("model.tg", text), flags);
}

#define TWO_INPUTS "dim n = 4\ndim m = 9\ninput x: float32[n, 3]\ninput y: float32[m]\noutput x\n"

TEST(specs_mean_what_they_say)
{
    static const struct {
        const char *body, *flags;
        int status;
        const char *said;
    } cases[] = {
        {"", "--dynamic x.dim0=a:1..8 --dynamic y.dim0=2*a+1", 0, "y: float32[2*a + 1]"},
        {"", "--dynamic y.dim0=2*n+1", 0, "y: float32[2*n + 1]"},
        {"", "--dynamic dim0 --dynamic y.dim0=static", 0, "y: float32[9]"},
        {"", "--dynamic y.dim0=static --dynamic dim0", 0, "y: float32[9]"},
        {"", "--dynamic x.dim1=auto", 0, "x: float32[n, dim1]"},
        {"guard x.shape[1] == 3", "--dynamic x.dim1=auto", 0, "x: float32[n, 3]"},
        {"", "--dynamic x.dim0=a:16..32", 0, "in 16..32"},
        {"check n <= 20", "--dynamic x.dim0=a:2..", 0, "in 2..20"},
        {"check n >= 3", "--dynamic x.dim0=a:..64", 0, "in 3..64"},
        {"check n >= 3", "--dynamic x.dim0=a:1..", 3, "declare --dynamic x.dim0=a:3..\n"},
        {"check m == 2*n + 1", "--dynamic x.dim0=a:1..999", 0, "ok"},
        {"check m == 2*n + 1", "--dynamic y.dim0=b:3..99", 3,
         "declare --dynamic y.dim0=2*k+1:3..99\n"},
        {"check m == 2*n + 1", "--dynamic x.dim0=a:1..9 --dynamic y.dim0=b:3..19", 3,
         "--dynamic y.dim0=2*a+1\n"},
        {"check n * m <= 100", "--dynamic x.dim0=a:1..64 --dynamic y.dim0=b:1..10", 3,
         "x.dim0=a:1..10 --dynamic y.dim0=b:1..10\n"},
        {"check m == 2*n + 1\ncheck m <= 21", "--dynamic x.dim0=a:1..64", 3, "x.dim0=a:1..10\n"},
        {"check n != 7", "--dynamic x.dim0=a:1..64", 3, "declare --dynamic x.dim0=a:8..64\n"},
        {"check n % 4 == 0", "--dynamic x.dim0=2*a:2..64", 3,
         "declare --dynamic x.dim0=4*k:4..64\n"},
        {"check n <= 5000000", "--dynamic x.dim0=a:1..1000000000", 3, "x.dim0=a:1..5000000\n"},
        {"check n * n == 16", "--dynamic x.dim0", 3, "fixes it to 4"},
        {"check n * n % 4 != 2", "--dynamic x.dim0=a:1..100000 --strict", 0,
         "guard   a >= 1 and a <= 100000, as declared\nok"},
        {"check n * n % 4 != 2", "--dynamic x.dim0=a:1..100000000", 0, "% 4 != 2"},
        {"check n * n % 4 != 2", "--dynamic x.dim0=a:1..100000000 --strict", 3,
         "could not be proved"},
        {"", "--dynamic y.dim0=8*k", 3, "traced at 9, which is not of that form"},
        {"", "--dynamic x.dim0=4*k:5..7", 2, "no value of k fits"},
        {"", "--dynamic x.dim0=a:9..1", 2, "a range of sizes"},
        {"", "--dynamic x.dim0=a*b", 2, "such as 2*n+1"},
        {"", "--dynamic x.dim0=auto:1..2", 2, "take no range"},
    };
    for (size_t i = 0; i < TG_COUNT(cases); i++)
        assert_outcome(check_text(tg_format(arena, TWO_INPUTS "%s", cases[i].body), cases[i].flags),
                       cases[i].status, cases[i].said);
}

TEST(all_violations_come_at_once_with_one_fix)
{
    outcome done = check_text(TWO_INPUTS "check n % 2 == 0\ncheck n <= 10\ncheck m == 9",
                              "--dynamic x.dim0=a:1..64 --dynamic y.dim0");
    assert_int_equal(occurrences(done.err, "error: "), 3);
    assert_string_equal(suggestion(done), "--dynamic x.dim0=2*k:2..10 --dynamic y.dim0=static");
}

TEST(a_static_archive_is_checked_before_it_is_trusted)
{
    outcome done = TOOL("check", fixture("noisy.pt2"), "--dynamic", "dim0");
    assert_outcome(done, TG_GUARD_FAILED,
                   "error: x.shape[0] was declared dynamic (dim0), but the model fixes it to 5\n  "
                   "user stack:\n    record.py:");
    assert_contains(
        done.err,
        " in forward\n      return torch.randn(5) * x\n  framework stack:\n    aten.mul.Tensor ");
    assert_contains(done.err, "needs dim0 == 5  export/graph/movement.c:");
    assert_contains(TOOL("check", fixture("noisy.pt2"), "--dynamic=dim0", "--stacks=full").err,
                    "tg_call_op");

    done = TOOL("check", fixture("mean.pt2"), "--dynamic", "dim0");
    assert_outcome(done, TG_GUARD_FAILED, "reduces over the slices");
    assert_contains(done.err, "computes with 5");
    assert_contains(done.err, "torch.export.Dim.DYNAMIC");
    done = TOOL("check", fixture("mean.pt2"), "--dynamic=dim0", "--trust-trace");
    assert_outcome(done, 0, "float32[dim0]");
    assert_contains(done.err,
                    "is made dynamic, but it was traced static and the model computes with 5");
    assert_outcome(TOOL("check", fixture("mean.pt2"), "--dynamic=dim0=auto"), 0, "float32[5]");
}

TEST(a_network_traced_at_one_is_right_at_two)
{
    const char *archive = fixture("convolutions_static.pt2");
    outcome done = TOOL(archive, "--dynamic", "dim0", "--trust-trace", "-o", scratch("model.so"));
    assert_int_equal(occurrences(done.err, "warning: "), 1);
    assert_contains(TOOL("inspect", scratch("model.so"), "--json").out,
                    "\"traced_static\": [\n    \"x.shape[0]\"");
    model m = open_model(scratch("model.so"), 1);
    assert_call(&m, "convolutions", first_good_call("convolutions"));
    close_model(&m);
    assert_outcome(TOOL("check", archive, "--dynamic=dim0"), TG_GUARD_FAILED,
                   "holds only at that size");
    assert_outcome(TOOL("check", archive, "--dynamic=dim0=auto"), 0, "x: float32[1, ");
    assert_outcome(TOOL("check", archive, "--dynamic=dim2"), TG_GUARD_FAILED, "slides a window");
}

TEST(slices_are_followed_through_each_kind_of_op)
{
    static const char *const cases[][2] = {
        {"a = reshape(x, [-1, 2])\nb = relu(a)\ny = reshape(b, [-1, 6, 2])", NULL},
        {"a = transpose(x, 0, 1)\nb = flatten(a, 0, 1)\ny = softmax(b, 1)", NULL},
        {"a = mT(x)\ny = matmul(x, a)", NULL},
        {"y = scaled_dot_product_attention(x, x, x)", NULL},
        {"y = pad(x, [3, 3])", NULL},
        {"y = avg_pool1d(x, [1], [3])", NULL},
        {"a = cat([x, x], 1)\ny = sum(a, [1])", NULL},
        {"y = reshape(x, [3, -1])", "reshapes across slices"},
        {"a = flatten(x)\ny = cumsum(a, 0)", "reduces over"},
        {"y = softmax(x, 0)", "reduces over"},
        {"a = ones_like(x)\ny = sum(a)", "reduces over"},
        {"y = select(x, 0, 0)", "selects or reorders"},
        {"y = slice(x, 0, 0, 3)", "selects or reorders"},
        {"y = flip(x, [0])", "selects or reorders"},
        {"y = cat([x, x])", "joins tensors"},
        {"a = flatten(x, 1)\nb = t(a)\ny = mm(a, b)", "combines different slices"},
        {"a = transpose(x, 0, 1)\ny = scaled_dot_product_attention(a, a, a)", "reduces over"},
        {"y = div(x, 3)", "computes with 3"},
        {"y = div(x, 36.0)", "number of elements"},
        {"y = zeros([3, 7])", "computes with 3"},
        {"y = 3", "computes with 3"},
        {"y = view(x, [-1, 3, 4])", NULL},
        {"a = permute(x, [1, 2, 0])\ny = reshape(a, [3, -1])", "a shape with 3"},
        {"a = ones([7])\ny = expand(a, [3, -1])", "a shape with 3"},
    };
    for (size_t i = 0; i < TG_COUNT(cases); i++) {
        const char *text = tg_format(
            arena, "traced_by \"a tracer\"\ninput x: float32[3, 6, 2]\n%s\noutput y", cases[i][0]);
        assert_outcome(check_text(text, "--dynamic dim0"), TG_GUARD_FAILED,
                       cases[i][1] ? cases[i][1] : "holds only at that size");
        outcome trusted = check_text(text, "--dynamic dim0 --trust-trace");
        assert_outcome(trusted, 0, "ok");
        assert_int_equal(strstr(trusted.err, "is made dynamic, but") != NULL, cases[i][1] != NULL);
    }
}

TEST(an_archive_keeps_its_lower_bound)
{
    const char *archive = fixture("dtypes.pt2"), *note = "a size of 1 will be refused for dim0";
    assert_outcome(TOOL("check", archive), 0, note);
    assert_null(strstr(TOOL("check", archive, "--trust-trace").out, note));
    assert_null(strstr(TOOL("check", archive, "--dynamic=dim0:3..").out, note));
}

TEST(specs_are_read_as_people_type_them)
{
    static const char *const pairs[][2] = {
        {"DIM0=Static", "--dynamic dim0=static"},
        {"x.dim1=AUTO", "--dynamic x.dim1=auto"},
        {" x . dim0 = 2 * k + 1 : 1 .. 9 ", "--dynamic x.dim0=2*k+1:1..9"},
        {"dim0=a,dim1=b:2..,", "--dynamic dim0=a --dynamic dim1=b:2.."},
        {"dim0=a:1.. x.dim1", "--dynamic dim0=a:1.. --dynamic x.dim1"},
        {"dim0 = dim1 , dim1 =static", "--dynamic dim0=dim1 --dynamic dim1=static"},
    };
    const char *text = "input x: float32[3, 4]\ny = relu(x)\noutput y";
    for (size_t i = 0; i < TG_COUNT(pairs); i++)
        assert_outcome(TOOL("check", write_text("typed.tg", text), "--dynamic", pairs[i][0]), 0,
                       check_text(text, pairs[i][1]).out);
    assert_outcome(TOOL("check", "typed.tg", "--dynamic", "dim0", "=", "n"), TG_BAD_ARGUMENT,
                   "quote");
}

TEST(a_promise_is_held_against_the_archive)
{
    const char *archive = fixture("perceptron.pt2");
    outcome done = TOOL("check", archive, "--dynamic=dim0=b:1..100");
    assert_outcome(done, TG_GUARD_FAILED, "only for sizes where b is at most 64");
    assert_contains(done.err, "x is first used at\n    cases.py:");
    assert_string_equal(suggestion(done), "--dynamic dim0=b:1..64");
    assert_string_equal(
        suggestion(TOOL("check", fixture("branch_on_a_size.pt2"), "--dynamic=dim0=n:1..64")),
        "--dynamic dim0=3*k+2:5..62");
    assert_outcome(TOOL("check", fixture("dtypes.pt2"), "--dynamic=dim0=n:1..64", "--trust-trace"),
                   0, "ok");
    assert_string_equal(suggestion(TOOL("check", fixture("dtypes.pt2"), "--dynamic=dim0=n:1..64")),
                        "--dynamic dim0=n:2..64");
}

TEST(a_guard_without_a_line_gets_that_of_the_op_that_needs_it)
{
    outcome done = TOOL("check", fixture("attention.pt2"), "--dynamic=tokens.dim1=a:2..9",
                        "--dynamic=keep.dim1=b:2..9");
    assert_outcome(done, TG_GUARD_FAILED, "\n      masked = F.scaled_dot_product_attention(");
    assert_contains(done.err, "needs a == b  export/");
}

TEST(json_is_one_object_whatever_happens)
{
    const char *const paths[] = {"examples/shapes/fixed.tg", "examples/shapes/fixed-mended.tg",
                                 "missing.tg"};
    const int statuses[] = {TG_GUARD_FAILED, TG_OK, TG_FAILED};
    for (size_t i = 0; i < TG_COUNT(paths); i++) {
        outcome done = TOOL("check", paths[i], "--dynamic=dim0", "--json");
        json_t *result = json_loads(done.out, 0, NULL);
        assert_int_equal(done.status, statuses[i]);
        assert_int_equal(json_integer_value(json_object_get(result, "status")), statuses[i]);
        assert_int_equal(json_array_size(json_object_get(result, "violations")), i == 0);
        json_decref(result);
    }
}

TEST(explain_and_the_logs_give_each_origin)
{
    outcome done = TOOL("explain", "examples/shapes/multiple.tg", "--dynamic=dim0");
    assert_outcome(done, 0,
                   "guard dim0 % 8 == 0, to reshape a tensor\n  user stack:\n    multiple.tg:3\n");
    assert_contains(done.out,
                    "  rows: float32[dim0 // 8, 8], by aten.view.default at multiple.tg:3\n");
    const char *arguments[] = {"tgexport", "examples/shapes/range.tg", "-o", scratch("model.so"),
                               NULL};
    static const char *const logs[][2] = {
        {"dynamic",
         "[dynamic] length is made, traced at 8\n[dynamic] length is narrowed to be in 0..32\n"},
        {"guards", "[guards] length <= 32, to stay inside an axis, at range.tg:5\n"},
        {"graph", "[graph] after fold-constants\n"},
        {"code", "static void check(tg_run *run)"},
        {"time,code", "[time] compile"},
        {"nonsense", "the topics are"},
    };
    for (size_t i = 0; i < TG_COUNT(logs); i++)
        assert_contains(with_variable("TG_LOGS", logs[i][0], arguments).err, logs[i][1]);
}

static bool is_coloured_on_a_terminal(void)
{
    char text[4096] = {0};
    int master, terminal;
    if (openpty(&master, &terminal, NULL, NULL, NULL))
        skip(); /* as in a chroot without /dev/pts */
    int saved = dup(STDERR_FILENO);
    dup2(terminal, STDERR_FILENO);
    tg_main(3, (char *[]){"tgexport", "check", "examples/shapes/data-branch.tg", NULL});
    dup2(saved, STDERR_FILENO);
    assert_true(read(master, text, sizeof text - 1) > 0);
    close(master);
    close(terminal);
    close(saved);
    return strchr(text, '\033');
}

TEST(colour_is_for_terminals)
{
    setenv("TERM", "xterm", 1);
    unsetenv("NO_COLOR");
    assert_true(is_coloured_on_a_terminal());
    assert_null(strchr(TOOL("check", "examples/shapes/data-branch.tg").err, '\033'));
    setenv("NO_COLOR", "1", 1);
    assert_false(is_coloured_on_a_terminal());
}

/* Each takes x to x, and may use the input y. */
static const char *const random_steps[] = {
    "x = slice(x, 0, 1)",
    "x = slice(x, 0, -3)",
    "x = slice(x, 0, 0, 5)",
    "x = slice(x, 0, step=2)",
    "x = cat([x, y])",
    "x = add(x, y)",
    "x = flip(x, [0])",
    "x = cumsum(x, 0)",
    "x = roll(x, [3])",
    "x = pad(x, [0, -x.shape[0] % 4])",
    "x = view(x, [-1, 2])\nx = sum(x, [1])",
    "x = view(x, [3, -1])\nx = amax(x, [0])",
    "x = div(x, x.shape[0] + 1)",
    "x = narrow(x, 0, 1, x.shape[0] // 2)",
    "x = repeat(x, [2])",
    "x = view(x, [1, 1, -1])\nx = max_pool1d(x, [3], [2], ceil_mode=True)\nx = flatten(x)",
    "x = view(x, [1, 1, -1])\nx = upsample_linear1d(x, None, False, [1.7])\nx = flatten(x)",
    "x = unsqueeze(x, 0)\nx = squeeze(x)\nx = view(x, [x.shape[0]])",
    "x, _ = chunk(x, 2)",
    "a = arange(x.shape[0])\nx = mul(x, a)",
    "check x.shape[0] % 5 != 3",
    "guard x.shape[0] > 2",
    "guard y.shape[0] <= 14",
};

static const char *random_spec(const char *input, int64_t traced)
{
    int64_t factor = traced % 2 ? 1 : ONE_OF(1, 1, 2);
    const char *name = random_in(0, 3) ? input : "n",
               *forms[] = {"", "=auto", "=static",
                           tg_format(arena, "=%ld*%s+%ld", factor, name, factor * random_in(0, 1))};
    int64_t form = ONE_OF(0, 0, 1, 2, 3, 3, 3, 3);
    const char *ranges[] = {"", tg_format(arena, ":%ld..", random_in(0, 6)),
                            tg_format(arena, ":%ld..%ld", random_in(0, 8), random_in(9, 24))};
    return tg_format(arena, " --dynamic %s.dim0%s%s", input, forms[form],
                     form % 3 ? "" : ranges[ONE_OF(0, 1, 2, 2)]);
}

static outcome export_sized(const char *name, const char *body, int64_t x, int64_t y,
                            const char *flags)
{
    const char *text =
        tg_format(arena, "input x: float32[%ld]\ninput y: float32[%ld]\n%soutput x\n", x, y, body);
    return tool_with(tg_format(arena, "-o%s", scratch(name)), write_text("model.tg", text),
                     tg_format(arena, "--backend " QUICK " %s", flags));
}

/* Whether the package accepts these sizes. If so, it answers as a static export does. */
static bool agrees_with_static(const model *m, const char *body, int64_t x, int64_t y)
{
    DLTensor inputs[] = {RANDOM_TENSOR(x), RANDOM_TENSOR(y)}, got, want;
    tg_status status = m->f->instance_run(m->instance, inputs, 2, &got, 1);
    if (status == TG_GUARD_FAILED)
        return false;
    outcome done = export_sized("static.so", body, x, y, "");
    if (status || done.status)
        fail_msg("at %ld and %ld:\n%s%s", x, y, body, done.err);
    model plain = open_model(scratch("static.so"), 1);
    assert_int_equal(plain.f->instance_run(plain.instance, inputs, 2, &want, 1), TG_OK);
    assert_same_tensor(&got, &want);
    close_model(&plain);
    return true;
}

/* If `flags` promise a whole range for x alone, each size in it works with some size of y. */
static void assert_promise_kept(const model *m, const char *flags)
{
    tg_dynamic spec;
    const char *text = strstr(flags, "x.dim0");
    assert_true(tg_dynamic_parse(arena, tg_string(arena, text, strcspn(text, " ")), &spec, error));
    if (spec.promise.max == TG_UNBOUNDED || spec.promise.min < 0 || occurrences(flags, ":") > 1)
        return;
    DLTensor inputs[] = {RANDOM_TENSOR(400), RANDOM_TENSOR(400)};
    for (int64_t x = spec.promise.min; x <= spec.promise.max; x++) {
        bool works = x < spec.offset || (x - spec.offset) % spec.factor;
        inputs[0].shape[0] = x;
        for (inputs[1].shape[0] = 0; inputs[1].shape[0] < 400 && !works; inputs[1].shape[0]++)
            works = m->f->instance_run(m->instance, inputs, 2, &(DLTensor){0}, 1) == TG_OK;
        if (!works)
            fail_msg("%s does not hold at %ld", flags, x);
    }
}

/* TG_TRIALS asks for more. */
TEST(random_graphs_agree_with_static_exports)
{
    const char *wanted = getenv("TG_TRIALS");
    size_t trials = wanted ? strtoul(wanted, NULL, 10) : 150, compared = 0, suggested = 0;
    for (size_t trial = 0; trial < trials; trial++) {
        tg_text body = {.arena = arena};
        int64_t x = ONE_OF(1, 6, 8, 12), y = ONE_OF(x, x, 6);
        for (int64_t steps = random_in(1, 5); steps; steps--)
            tg_text_printf(&body, "%s\n", random_steps[random_in(0, TG_COUNT(random_steps) - 1)]);
        const char *first = random_spec("x", x),
                   *flags = tg_format(arena, "%s%s", first, random_spec("y", y));
        outcome done = export_sized("dynamic.so", body.data, x, y, flags);
        if (suggestion(done)) {
            assert_outcome(
                done = export_sized("dynamic.so", body.data, x, y, flags = suggestion(done)), 0,
                "wrote");
            suggested++;
        }
        if (done.status)
            continue; /* the steps do not fit together at the traced sizes */
        model m = open_model(scratch("dynamic.so"), 1);
        for (int call = 0; call < 8; call++) {
            int64_t size = call ? random_in(0, 24) : x;
            compared += agrees_with_static(&m, body.data, size, ONE_OF(y, size, random_in(0, 24)));
        }
        assert_promise_kept(&m, flags);
        close_model(&m);
    }
    assert_true(compared > trials && suggested > trials / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENTRY(each_example_is_refused_and_its_mended_form_passes),
        ENTRY(specs_mean_what_they_say),
        ENTRY(all_violations_come_at_once_with_one_fix),
        ENTRY(a_static_archive_is_checked_before_it_is_trusted),
        ENTRY(a_network_traced_at_one_is_right_at_two),
        ENTRY(slices_are_followed_through_each_kind_of_op),
        ENTRY(an_archive_keeps_its_lower_bound),
        ENTRY(specs_are_read_as_people_type_them),
        ENTRY(a_promise_is_held_against_the_archive),
        ENTRY(a_guard_without_a_line_gets_that_of_the_op_that_needs_it),
        ENTRY(json_is_one_object_whatever_happens),
        ENTRY(explain_and_the_logs_give_each_origin),
        ENTRY(colour_is_for_terminals),
        ENTRY(random_graphs_agree_with_static_exports),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

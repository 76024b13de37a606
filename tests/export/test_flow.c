/* Sizes from data, branches and loops, as a .tg file has them. tests/codegen/test_models.c has
 * PyTorch's.
 */
#include <string.h>

#include "tests/harness/harness.h"

static const char head[] = "dim n = 4\ninput x: float32[n]\n";

static outcome export_text(const char *body, const char *flag)
{
    return TOOL(write_text("m.tg", tg_format(arena, "%s%s", head, body)), "-o", scratch("m.so"),
                flag ? flag : "--backend=" QUICK);
}

static model model_of(const char *body)
{
    assert_outcome(export_text(body, NULL), 0, "wrote");
    return open_model(scratch("m.so"), 1);
}

static DLTensor list(size_t count, const float *values)
{
    DLTensor x = RANDOM_TENSOR((int64_t)count);
    memcpy(x.data, values, count * sizeof *values);
    return x;
}
#define LIST(...) list(sizeof((float[]){__VA_ARGS__}) / sizeof(float), (float[]){__VA_ARGS__})

static DLTensor assert_gives(const model *m, DLTensor x, DLTensor want)
{
    DLTensor y;
    assert_int_equal(m->f->instance_run(m->instance, &x, 1, &y, 1), TG_OK);
    assert_same_tensor(&y, &want);
    return y;
}

static void assert_refuses(const model *m, DLTensor x, tg_status status, const char *part)
{
    assert_int_equal(m->f->instance_run(m->instance, &x, 1, &(DLTensor){0}, 1), status);
    assert_contains(m->f->instance_error(m->instance), part);
}

TEST(an_output_sized_by_data_can_be_the_next_input)
{
    model m = model_of("up = gt(x, 0)\nkept = index(x, [up])\nboth = cat([kept, kept])\ny = "
                       "sub(both, 1)\noutput y");
    DLTensor first = assert_gives(&m, LIST(2, -1, 1), LIST(1, 0, 1, 0)), before = LIST(1, 0, 1, 0);
    DLTensor second = assert_gives(&m, first, LIST(0, 0, 0, 0));
    assert_same_tensor(&first, &before);
    assert_gives(&m, second, list(0, before.data));
    close_model(&m);
}

#define COUNT "first = select(x, 0, 0)\nwhole = to(first, int64)\nk = item(whole)\n"

TEST(a_failed_check_gives_its_message_and_line_and_changes_no_state)
{
    DLTensor zero = LIST(0);
    write_npy("zero.npy", &zero);
    model m = model_of("weight calls = 'zero.npy'\nadd_(calls, 1)\n" COUNT
                       "check k <= 3, 'at most 3 copies'\ny = repeat(calls, [k])\noutput y");
    assert_gives(&m, LIST(2), LIST(1, 1));
    assert_refuses(&m, LIST(4), TG_GUARD_FAILED,
                   "k, the value of aten.item.default at m.tg:7, is 4, but the model needs k <= 3 "
                   "to pass a check (at most 3 copies), at m.tg:8");
    assert_refuses(&m, LIST(0x1p62F), TG_GUARD_FAILED, "at most 3 copies");
    assert_refuses(&m, LIST(-1), TG_GUARD_FAILED, "k >= 0 to repeat a tensor, at m.tg:9");
    assert_gives(&m, LIST(1), LIST(2));
    close_model(&m);
}

TEST(each_side_of_a_branch_has_sizes_of_its_own)
{
    model m = model_of("z = ones([3])\nif n == 1\nwide = add(x, z)\nyield wide\nelse\nyield x\n"
                       "y = end if\noutput y");
    assert_gives(&m, LIST(4), LIST(5, 5, 5));
    assert_gives(&m, LIST(4, 5), LIST(4, 5));
    close_model(&m);
}

TEST(a_branch_and_a_loop_write_to_a_tensor_from_outside)
{
    model m = model_of("y = clone(x)\nif n > 2\nneg_(y)\nelse\nend if\n"
                       "i = loop(0) writes y\nwhile i < n\nitem = select(y, 0, i)\nadd_(item, i)\n"
                       "yield i + 1\ni = end loop\noutput y");
    assert_gives(&m, LIST(1, 1), LIST(1, 2));
    assert_gives(&m, LIST(1, 1, 1), LIST(-1, 0, 1));
    close_model(&m);
}

TEST(what_a_loop_carries_may_grow_and_broadcasts_while_it_is_one)
{
    model m = model_of("one = ones([1])\ni, y: float32[?] = loop(0, one)\nwhile i < 2\n"
                       "next = add(y, x)\nyield i + 1, next\ni, y = end loop\noutput y");
    assert_gives(&m, LIST(1, 2, 3), LIST(3, 5, 7));
    close_model(&m);
}

TEST(a_state_may_change_its_size_but_not_in_a_refused_call)
{
    DLTensor first = LIST(9);
    write_npy("first.npy", &first);
    model m = model_of("state seen: float32[?] = 'first.npy'\nall = cat([seen, x])\n"
                       "check all.shape[0] < 6, 'full'\noutput all\nkeep seen = all");
    assert_gives(&m, LIST(1, 2), LIST(9, 1, 2));
    assert_refuses(&m, LIST(3, 3, 3), TG_GUARD_FAILED, "full");
    assert_gives(&m, LIST(4), LIST(9, 1, 2, 4));
    close_model(&m);
}

TEST(the_words_of_newer_statements_are_still_names)
{
    model m = model_of("state = neg(x)\nkeep = neg(state)\nmodel, default = max(keep, 0)\n"
                       "warning = add(x, model)\nverified = neg(warning)\noutput verified");
    assert_gives(&m, LIST(1, 2), LIST(-3, -4));
    close_model(&m);
}

TEST(a_size_from_data_cannot_overflow)
{
    model m = model_of(
        COUNT "y = ones([k, k, k, k])\nz = cumsum(y, 0)\ntotal = sum(z, [1, 2, 3])\noutput total");
    assert_refuses(&m, LIST(0x1p16F), TG_OUT_OF_MEMORY, "the limit is 2^55");
    assert_gives(&m, LIST(2), LIST(8, 16));
    close_model(&m);
}

/* The slice would be k long, and read past x, if it leaned on the check after it. */
TEST(no_step_relies_on_a_later_check)
{
    model m = model_of(COUNT "check k >= 0\npart = slice(x, 0, 0, k)\ntotal = cumsum(part, "
                             "0)\ncheck k <= n, 'too long'\noutput total");
    assert_refuses(&m, LIST(5000), TG_GUARD_FAILED, "too long");
    assert_gives(&m, LIST(2, 3, 4), LIST(2, 5));
    close_model(&m);
}

static const char fifth[] =
    "if n > %d\n  y = narrow(x, 0, 4, 1)\n  yield y\nelse\n  yield x\ny = end if\noutput y";

TEST(a_branch_needs_its_guards_and_its_memory_only_when_taken)
{
    model m = model_of(tg_format(arena, fifth, 4));
    assert_gives(&m, LIST(1, 2), LIST(1, 2));
    assert_gives(&m, LIST(1, 2, 3, 4, 5), LIST(5));
    close_model(&m);
    m = model_of("if n < 3\n  y = expand(x, [n, n, n])\n  z = cumsum(y, 0)\n  t = sum(z)\n  yield "
                 "t\nelse\n  t = sum(x)\n  yield t\nt = end if\noutput t");
    DLTensor large = RANDOM_TENSOR(100000);
    assert_int_equal(m.f->instance_run(m.instance, &large, 1, &(DLTensor){0}, 1), TG_OK);
    close_model(&m);
}

TEST(promises_cover_the_branches_that_they_reach)
{
    assert_outcome(export_text(tg_format(arena, fifth, 4), "--dynamic=dim0=n:1..64"), 0, "wrote");
    outcome broken = export_text("if n > 4\n  y = view(x, [-1, 2])\n  z = sum(y, [1])\n  yield "
                                 "z\nelse\n  yield x\ny = end if\noutput y",
                                 "--dynamic=dim0=n:1..64");
    assert_outcome(broken, TG_GUARD_FAILED, "counter-example: x.shape[0] = 5");
    assert_contains(broken.err, "y = view(x, [-1, 2])");
}

TEST(misplaced_lines_are_pointed_at)
{
    static const struct {
        const char *body;
        int status;
        const char *message;
    } cases[] = {
        {"if n > 1\nyield x\nelse\nyield x\noutput x", 5, "m.tg:7: this line must stand outside"},
        {"output x\nif n > 1\nyield x", 5, "m.tg:4: this has no end"},
        {"else\noutput x", 5, "m.tg:3: this line is out of place: the order is if, else, end if"},
        {"y = loop(x)\nyield y\nz = end loop\noutput z", 5, "the order is loop, while, end loop"},
        {"yield x\noutput x", 5, "expected one `yield`"},
        {"if n > 1\nyield x\nelse\ny = end if\noutput y", 5, "expected `yield` with 1 value"},
        {"if n > 1\nyield x\nelse\nyield n\ny = end if\noutput y", 5,
         "first float32[n] and then int64[]"},
        {"if n > 1\ny = neg(x)\nelse\nend if\noutput y", 5, "unknown name"},
        {"y = loop(x)\nwhile n > 9\nz = cat([y, y])\nyield z\ny = end loop\noutput y", 5,
         "to keep a shape"},
        {COUNT "guard k > 2\noutput x", 3, "the model branches on the data in k > 2"},
        {COUNT "check k > 2\ncheck k < 2\noutput x", 5, "m.tg:7: its other checks do not allow it"},
    };
    for (size_t i = 0; i < TG_COUNT(cases); i++)
        assert_outcome(export_text(cases[i].body, NULL), cases[i].status, cases[i].message);
}

TEST(sizes_from_data_are_explained)
{
    const char *path = write_text(
        "m.tg",
        tg_format(arena, "%swhere: int64[?k, 1] = nonzero(x)\ncheck k > 0\noutput where", head));
    assert_outcome(TOOL("explain", path), 0,
                   "data k, a size of the result of aten.nonzero.default at m.tg:3");
    assert_outcome(TOOL("check", path), 0, "output  where: int64[k, 1]");
    assert_outcome(TOOL("check", path), 0, "guard   k >= 1, to pass a check (k > 0), at m.tg:4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENTRY(an_output_sized_by_data_can_be_the_next_input),
        ENTRY(a_failed_check_gives_its_message_and_line_and_changes_no_state),
        ENTRY(each_side_of_a_branch_has_sizes_of_its_own),
        ENTRY(a_branch_and_a_loop_write_to_a_tensor_from_outside),
        ENTRY(what_a_loop_carries_may_grow_and_broadcasts_while_it_is_one),
        ENTRY(a_state_may_change_its_size_but_not_in_a_refused_call),
        ENTRY(the_words_of_newer_statements_are_still_names),
        ENTRY(a_size_from_data_cannot_overflow),
        ENTRY(no_step_relies_on_a_later_check),
        ENTRY(a_branch_needs_its_guards_and_its_memory_only_when_taken),
        ENTRY(promises_cover_the_branches_that_they_reach),
        ENTRY(misplaced_lines_are_pointed_at),
        ENTRY(sizes_from_data_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Entry points, and states of their own. */
#include <pthread.h>
#include <string.h>

#include "tests/harness/harness.h"

enum { NOTE, TOTAL, CAPACITY = 1 << 20 };

/* `note` adds to a log that grows and to a table that does not. `total` sums each. */
static const char notebook[] = "state log: float32[?] = \"empty.npy\"\n"
                               "state table = \"zeros.npy\"\n"
                               "entry \"note\"\n"
                               "dim n = 1\n"
                               "input x: float32[n]\n"
                               "input at: int64[n]\n"
                               "longer = cat([log, x])\n"
                               "keep log = longer\n"
                               "index_copy_(table, 0, at, x)\n"
                               "up = ge(x, 0)\n"
                               "check up, \"no debts\"\n"
                               "entry \"total\"\n"
                               "logged = sum(log)\n"
                               "tabled = sum(table)\n"
                               "output logged\n"
                               "output tabled\n";

static const char *export_notebook(const char *name, const char *more)
{
    DLTensor zeros = RANDOM_TENSOR(CAPACITY), empty = RANDOM_TENSOR(0);
    memset(zeros.data, 0, CAPACITY * sizeof(float));
    write_npy("zeros.npy", &zeros);
    write_npy("empty.npy", &empty);
    const char *source = write_text("notebook.tg", tg_format(arena, "%s%s", notebook, more));
    assert_outcome(TOOL(source, "--backend", QUICK, "-o", scratch(name)), TG_OK, "entry   total");
    return scratch(name);
}

static tg_status note(const model *m, tg_state *s, float x, int64_t at)
{
    int64_t one = 1;
    const DLTensor inputs[] = {{&x, {kDLCPU}, 1, {kDLFloat, 32, 1}, &one},
                               {&at, {kDLCPU}, 1, {kDLInt, 64, 1}, &one}};
    return m->f->instance_call(m->instance, NOTE, s, inputs, 2, NULL, 0);
}

static bool has_totals(const model *m, tg_state *s, float logged, float tabled)
{
    DLTensor outputs[2];
    return m->f->instance_call(m->instance, TOTAL, s, NULL, 0, outputs, 2) == TG_OK &&
           *(float *)outputs[0].data == logged && *(float *)outputs[1].data == tabled;
}

static tg_state *new_state(const model *m)
{
    tg_state *s;
    assert_int_equal(m->f->state_new(m->instance, &s), TG_OK);
    return s;
}

static tg_bytes saved(const model *m, tg_state *s)
{
    size_t size;
    assert_int_equal(m->f->state_save(m->instance, s, NULL, &size), TG_OK);
    void *data = tg_alloc(arena, size, 1);
    assert_int_equal(m->f->state_save(m->instance, s, data, &(size_t){size - 1}), TG_BAD_ARGUMENT);
    assert_int_equal(m->f->state_save(m->instance, s, data, &size), TG_OK);
    return (tg_bytes){data, size};
}

static void assert_refused(const model *m, tg_status status, tg_status expected,
                           const char *message)
{
    assert_int_equal(status, expected);
    assert_contains(m->f->instance_error(m->instance), message);
}

TEST(states_go_their_own_ways)
{
    model m = open_model(export_notebook("m.so", ""), 1);
    tg_state *copy = new_state(&m), *other = new_state(&m);
    assert_int_equal(note(&m, NULL, 1, 5), TG_OK);
    assert_int_equal(m.f->state_copy(m.instance, copy, NULL), TG_OK);
    assert_int_equal(note(&m, copy, 10, 5), TG_OK);
    for (int i = 0; i < 300; i++)
        assert_int_equal(note(&m, other, 2, CAPACITY - 1 - i * 1000), TG_OK);
    assert_true(has_totals(&m, NULL, 1, 1) && has_totals(&m, copy, 11, 10) &&
                has_totals(&m, other, 600, 600));

    assert_int_equal(m.f->state_copy(m.instance, other, copy), TG_OK);
    assert_int_equal(m.f->state_reset(m.instance, copy), TG_OK);
    m.f->instance_reset(m.instance);
    assert_true(has_totals(&m, NULL, 0, 0) && has_totals(&m, copy, 0, 0) &&
                has_totals(&m, other, 11, 10));
    m.f->state_free(copy);
    m.f->state_free(other);
    close_model(&m);
}

TEST(a_refused_call_changes_nothing)
{
    model m = open_model(export_notebook("m.so", ""), 1);
    assert_int_equal(note(&m, NULL, 3, 7), TG_OK);
    assert_refused(&m, note(&m, NULL, -1, 7), TG_GUARD_FAILED, "no debts");
    assert_refused(&m, note(&m, NULL, 1, CAPACITY), TG_GUARD_FAILED, "the cache is full");
    assert_refused(&m, m.f->instance_call(m.instance, 2, NULL, NULL, 0, NULL, 0), TG_BAD_ARGUMENT,
                   "entry is 2, but must be in 0..1");
    assert_true(has_totals(&m, NULL, 3, 3));
    close_model(&m);
}

TEST(only_what_is_written_takes_room)
{
    const char *path = export_notebook("m.so", "");
    model m = open_model(path, 1);
    assert_true(read_file(path).size < CAPACITY * sizeof(float));
    assert_int_equal(note(&m, NULL, 3, CAPACITY / 2), TG_OK);
    assert_true(saved(&m, NULL).size < 16384);
    close_model(&m);
}

TEST(a_saved_state_comes_back_whole_or_not_at_all)
{
    model m = open_model(export_notebook("m.so", ""), 1),
          again = open_model(export_notebook("again.tgx", ""), 2),
          other = open_model(export_notebook("other.so", "output logged as \"twice\"\n"), 1);
    assert_int_equal(note(&m, NULL, 3, 7), TG_OK);
    assert_int_equal(note(&m, NULL, 4, 7), TG_OK);
    assert_int_equal(note(&again, NULL, 9, 99999), TG_OK);
    const tg_bytes good = saved(&m, NULL);
    assert_refused(&other, other.f->state_restore(other.instance, NULL, good.data, good.size),
                   TG_BAD_ARGUMENT, "another model");
    for (size_t i = 0; i < good.size; i += i < 64 ? 1 : 37) {
        char *bad = tg_duplicate(arena, good.data, good.size, 1);
        assert_int_not_equal(again.f->state_restore(again.instance, NULL, bad, i), TG_OK);
        bad[i] ^= (char)(1 << i % 8);
        assert_refused(&again, again.f->state_restore(again.instance, NULL, bad, good.size),
                       i / 8 == 1 ? TG_UNSUPPORTED : TG_MALFORMED,
                       i < 8    ? "not a saved state"
                       : i < 16 ? "version"
                                : "damaged");
    }
    assert_true(has_totals(&again, NULL, 9, 9));
    assert_int_equal(again.f->state_restore(again.instance, NULL, good.data, good.size), TG_OK);
    assert_int_equal(note(&again, NULL, 1, 8), TG_OK);
    assert_true(has_totals(&again, NULL, 8, 5));

    tg_state *foreign = new_state(&other);
    assert_refused(&m, note(&m, foreign, 1, 1), TG_BAD_ARGUMENT, "another library");
    other.f->state_free(foreign);
    close_model(&m);
    close_model(&again);
    close_model(&other);
}

TEST(the_cap_counts_the_state_in_use)
{
    model m = open_model(export_notebook("m.so", ""), 1), capped = m;
    const tg_options options = {sizeof options, .max_bytes = CAPACITY * sizeof(float) + 8192};
    tg_state *s = new_state(&m);
    assert_int_equal(m.f->instance_new(&options, &capped.instance), TG_OK);
    int count = 0;
    while (count < 10000 && note(&capped, s, 1, 0) == TG_OK)
        count++;
    assert_contains(m.f->instance_error(capped.instance), "max_bytes");
    assert_true(count > 500 && has_totals(&m, s, (float)count, 1));
    m.f->instance_free(capped.instance);
    m.f->state_free(s);
    close_model(&m);
}

typedef struct {
    model m;
    tg_state *prompt;
    bool agrees;
} talker;

static void *talk(void *context)
{
    talker *t = context;
    t->agrees = true;
    for (int i = 0; i < 100; i++)
        t->agrees &= t->m.f->state_copy(t->m.instance, NULL, t->prompt) == TG_OK &&
                     note(&t->m, NULL, 2, i + 1) == TG_OK && has_totals(&t->m, NULL, 7, 7);
    return NULL;
}

TEST(threads_copy_one_state_at_once)
{
    model m = open_model(export_notebook("m.so", ""), 1);
    tg_state *prompt = new_state(&m);
    assert_int_equal(note(&m, prompt, 5, 0), TG_OK);
    talker talkers[3];
    pthread_t threads[TG_COUNT(talkers)];
    for (size_t i = 0; i < TG_COUNT(talkers); i++) {
        talkers[i] = (talker){m, prompt};
        assert_int_equal(m.f->instance_new(NULL, &talkers[i].m.instance), TG_OK);
        assert_int_equal(pthread_create(&threads[i], NULL, talk, &talkers[i]), 0);
    }
    for (size_t i = 0; i < TG_COUNT(talkers); i++) {
        pthread_join(threads[i], NULL);
        assert_true(talkers[i].agrees);
        m.f->instance_free(talkers[i].m.instance);
    }
    m.f->state_free(prompt);
    close_model(&m);
}

TEST(the_command_knows_entry_points)
{
    const char *path = export_notebook("m.so", ""), *source = scratch("notebook.tg");
    assert_contains(read_file(scratch("m.h")).data,
                    "#define M_ENTRY_TOTAL 1\n#define M_TOTAL_INPUT_COUNT 0\n");
    assert_contains(read_file(scratch("m.h")).data, "#define M_NOTE_INPUT_AT 1 ");
    assert_outcome(TOOL("run", path, "--entry", "total", "-o", scratch("out")), TG_OK,
                   "tabled: float32[]");
    assert_outcome(TOOL("run", path, "--entry", "sum"), TG_BAD_ARGUMENT,
                   "the entry points note, total");
    assert_outcome(TOOL("explain", source), TG_OK, "entry point total");
    assert_outcome(TOOL("check", source, "--dynamic", "dim0"), TG_BAD_ARGUMENT,
                   "which entry point");
    assert_outcome(TOOL(source, "-o", scratch("copy.tg")), TG_OK, "entry   note");
    assert_true(read_file(scratch("copy.safetensors")).size < 1.1 * CAPACITY * sizeof(float));
    assert_outcome(TOOL(scratch("copy.tg"), "--tune", "--tune-at", "n=3", "-o", scratch("copy.so")),
                   TG_OK, "entry   total");

    const char *const faults[][2] = {
        {"entry \"note\"\n", "an entry point called note already"},
        {"entry \"\"\n", "needs a name"},
        {"entry \"more\"\nweight w = \"zeros.npy\"\nadd_(w, 1)\n",
         "total and more differ in the state w"},
        {"entry \"more\"\noutput x\n", "in the entry point more"},
    };
    for (size_t i = 0; i < TG_COUNT(faults); i++)
        assert_outcome(
            TOOL("check", write_text("bad.tg", tg_format(arena, "%s%s", notebook, faults[i][0]))),
            TG_MALFORMED, faults[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENTRY(states_go_their_own_ways),        ENTRY(a_refused_call_changes_nothing),
        ENTRY(only_what_is_written_takes_room), ENTRY(a_saved_state_comes_back_whole_or_not_at_all),
        ENTRY(the_cap_counts_the_state_in_use), ENTRY(threads_copy_one_state_at_once),
        ENTRY(the_command_knows_entry_points),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

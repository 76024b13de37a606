/* A library and libtgrt when memory or threads run out. A leak shows under SANITIZE=1. */
#include "tests/harness/failing.h"
#include "tests/harness/harness.h"

/* A dlopen that runs out of memory leaks some. */
__attribute__((visibility("default"))) const char *
known_leaks(void) __asm__("__lsan_default_suppressions");

const char *known_leaks(void)
{
    return "leak:ld-linux";
}

/* Whether the failure came. It no longer will. */
static bool has_failed(void)
{
    bool came = failure_countdown == 0;
    failure_countdown = 0;
    return came;
}

/* After a failure, the same call must give PyTorch's answer, so no state may have changed. */
static bool survives_failure(model m, const char *name, int at)
{
    const int call = first_good_call(name);
    tensors inputs = recorded(name, call, "input"), expected = recorded(name, call, "output");
    DLTensor *outputs = TG_NEW(arena, DLTensor, expected.count);
    failure_countdown = at;
    tg_status made = m.f->instance_new(&(tg_options){sizeof(tg_options), 3}, &m.instance);
    tg_status status =
        made ? made
             : m.f->instance_run(m.instance, inputs.items, inputs.count, outputs, expected.count);
    const bool came = has_failed();
    for (size_t i = 0; !status && i < expected.count; i++)
        assert_same_tensor(&outputs[i], &expected.items[i]);
    if (status) {
        assert_int_equal(status, TG_OUT_OF_MEMORY);
        assert_true(came && *m.f->instance_error(m.instance));
    }
    if (status && !made)
        assert_call(&m, name, call);
    m.f->instance_free(m.instance);
    return came;
}

TEST(each_allocation_and_thread_of_an_instance_may_fail)
{
    static const char *const names[] = {"attention",
                                        "branches",
                                        "cache_written_in_place",
                                        "convolutions",
                                        "counting",
                                        "heavy_layers",
                                        "histograms",
                                        "loops",
                                        "masks",
                                        "overlapping_boxes",
                                        "recurrent_and_halves",
                                        "resizing",
                                        "sorting",
                                        "state",
                                        "writes_through_views"};
    for (size_t i = 0; i < TG_COUNT(names); i++) {
        model m = open_model(exported(names[i], "m.so", QUICK), 1);
        int at = 1;
        while (survives_failure(m, names[i], at))
            at++;
        assert_true(at > 10);
        close_model(&m);
    }
}

TEST(each_allocation_of_opening_may_fail)
{
    const char *path = exported("perceptron", "m.tgx", QUICK);
    const model loaded = open_model(path, 1); /* so that what libc sets up once is there */
    int at = 1;
    for (bool came = true; came; at++) {
        tg_package *package;
        failure_countdown = at;
        tg_status status = tg_package_open(path, &package);
        came = has_failed();
        if (status) {
            assert_true(came && *tg_package_error(package));
            if (status != TG_OUT_OF_MEMORY) /* dlopen does not always say why */
                assert_contains(tg_package_error(package), "cannot be loaded");
            tg_package_close(package);
        } else {
            model m = start_model(package, 1);
            assert_call(&m, "perceptron", first_good_call("perceptron"));
            close_model(&m);
        }
    }
    assert_true(at > 3);
    close_model(&loaded);
}

static tg_status call_at(const model *m, int64_t rows, int64_t columns)
{
    static float one = 1;
    DLTensor x = {&one,
                  {kDLCPU, 0},
                  2,
                  {kDLFloat, 32, 1},
                  (int64_t[]){rows, columns},
                  (int64_t[]){0, 0}},
             y;
    tg_status status = m->f->instance_run(m->instance, &x, 1, &y, 1);
    assert_true(status || !rows || ((const float *)y.data)[rows * rows - 1] == (float)columns);
    return status;
}

static model open_gram_matrix(int64_t max_bytes)
{
    const char *text =
        "dim n\ndim m\ninput x: float32[n, m]\nturned = t(x)\ny = mm(x, turned)\noutput y";
    assert_outcome(TOOL(write_text("m.tg", text), "-o", scratch("m.so")), 0, "");
    model m = open_model(scratch("m.so"), 1);
    m.f->instance_free(m.instance);
    assert_int_equal(m.f->instance_new(&(tg_options){sizeof(tg_options), 1, .max_bytes = max_bytes},
                                       &m.instance),
                     TG_OK);
    return m;
}

TEST(the_cap_refuses_a_call_and_frees_what_it_had)
{
    model m = open_gram_matrix(5 << 20);
    assert_int_equal(call_at(&m, 1000, 2), TG_OK);
    assert_int_equal(call_at(&m, 1200, 2), TG_OUT_OF_MEMORY);
    assert_contains(m.f->instance_error(m.instance), "options.max_bytes is 5242880");
    assert_int_equal(call_at(&m, 1, 1 << 20), TG_OUT_OF_MEMORY); /* after its input was copied */
    assert_int_equal(call_at(&m, 1000, 2), TG_OK);
    close_model(&m);

    tg_instance *instance;
    m = open_model(exported("state", "s.so", QUICK), 1);
    assert_int_equal(
        m.f->instance_new(&(tg_options){sizeof(tg_options), .max_bytes = 1}, &instance),
        TG_OUT_OF_MEMORY);
    m.f->instance_free(instance);
    close_model(&m);
}

TEST(what_earlier_calls_left_does_not_count_against_the_cap)
{
    model m = open_gram_matrix(5 << 20);
    for (int round = 0; round < 2; round++) {
        assert_int_equal(call_at(&m, 1000, 2), TG_OK);   /* most of it for the result */
        assert_int_equal(call_at(&m, 16, 30000), TG_OK); /* and for the operands */
    }
    close_model(&m);
}

TEST(sizes_whose_products_overflow_are_refused)
{
    static const int64_t sizes[][2] = {{1L << 32, 1L << 32},   {1L << 32, 0},  {1L << 62, 4},
                                       {INT64_MAX, INT64_MAX}, {INT64_MAX, 0}, {1L << 31, 0}};
    model m = open_gram_matrix(1 << 30);
    for (size_t i = 0; i < TG_COUNT(sizes); i++) {
        assert_int_equal(call_at(&m, sizes[i][0], sizes[i][1]), TG_OUT_OF_MEMORY);
        assert_contains(m.f->instance_error(m.instance), "2^55");
    }
    assert_int_equal(call_at(&m, 3, 5), TG_OK);
    close_model(&m);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENTRY(each_allocation_and_thread_of_an_instance_may_fail),
        ENTRY(each_allocation_of_opening_may_fail),
        ENTRY(the_cap_refuses_a_call_and_frees_what_it_had),
        ENTRY(what_earlier_calls_left_does_not_count_against_the_cap),
        ENTRY(sizes_whose_products_overflow_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

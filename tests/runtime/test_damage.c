/* Damaged files are refused, or give the right answer. */
#include <glob.h>
#include <string.h>

#include "tests/fuzz/targets.h"
#include "tests/harness/harness.h"

enum { TRIALS = 1000, INDEX_BYTES = 1200 };

/* Cut short, or with a few bytes changed. Half of those are where a zip has the index that no
 * checksum covers. */
static const char *damaged(tg_bytes whole, int trial, const char *name)
{
    tg_arena own = {0};
    unsigned char *bytes = tg_duplicate(&own, whole.data, whole.size, 1);
    const int64_t last = (int64_t)whole.size - 1;
    for (int64_t count = trial % 4 ? random_in(1, 3) : 0; count; count--)
        bytes[random_in(trial % 2 ? last - INDEX_BYTES : 0, last)] ^= random_in(1, 255);
    const char *path = write_file(name, bytes, trial % 4 ? whole.size : (size_t)random_in(0, last));
    tg_arena_free(&own);
    return path;
}

static void assert_answers_and_close(model m)
{
    assert_call(&m, "perceptron", first_good_call("perceptron"));
    close_model(&m);
}

static void assert_is_a_refusal(int status, const char *message)
{
    assert_true(status >= TG_UNSUPPORTED && status <= TG_OUT_OF_MEMORY);
    assert_contains(message, "damaged.");
}

TEST(a_damaged_pt2_never_gives_a_wrong_answer)
{
    const tg_bytes whole = read_file(fixture("perceptron.pt2"));
    int refused = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        outcome done =
            TOOL(damaged(whole, trial, "damaged.pt2"), "-o", scratch("m.so"), "--backend", QUICK);
        refused += done.status != 0;
        if (done.status)
            assert_is_a_refusal(done.status, done.err);
        else
            assert_answers_and_close(open_model(scratch("m.so"), 1));
    }
    assert_true(refused >= TRIALS / 2 && refused < TRIALS);
}

TEST(a_damaged_tgx_never_gives_a_wrong_answer)
{
    const tg_bytes whole = read_file(exported("perceptron", "whole.tgx", QUICK));
    int refused = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        tg_package *package;
        tg_status status = tg_package_open(damaged(whole, trial, "damaged.tgx"), &package);
        refused += status != 0;
        if (status) {
            assert_is_a_refusal(status, tg_package_error(package));
            tg_package_close(package);
        } else {
            assert_answers_and_close(start_model(package, 1));
        }
        status = TOOL("inspect", scratch("damaged.tgx")).status;
        assert_true(status == TG_OK || status == TG_MALFORMED || status == TG_OUT_OF_MEMORY);
    }
    assert_true(refused >= TRIALS / 2 && refused < TRIALS);
}

/* Each is called TARGET-STATUS-WHAT, after the status that it must end with. */
TEST(what_the_fuzzers_found_stays_mended)
{
    glob_t found;
    assert_int_equal(glob("tests/fuzz/findings/*", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = tg_base_name(found.gl_pathv[i]), *dash = name + strcspn(name, "-");
        tg_error own = {.message.arena = arena};
        assert_true(fuzz(tg_string(arena, name, dash - name), read_file(found.gl_pathv[i]), &own));
        if ((int)own.status != dash[1] - '0')
            fail_msg("%s: status %d: %s", name, own.status, tg_text_string(&own.message));
    }
    globfree(&found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENTRY(a_damaged_pt2_never_gives_a_wrong_answer),
        ENTRY(a_damaged_tgx_never_gives_a_wrong_answer),
        ENTRY(what_the_fuzzers_found_stays_mended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

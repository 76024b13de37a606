/* --tune, --tuning and `tgexport cache`. No test depends on which method is the fastest. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "aot/tuning/tuning.h"
#include "tests/harness/harness.h"

#define EXPORT(output, ...)                                                                       \
    TOOL(fixture("heavy_layers.pt2"), "--backend", QUICK, "--trust-trace", "-o", scratch(output), \
         __VA_ARGS__)
#define TUNE(output) EXPORT(output, "--tune", "--tune-seconds=1", "--threads=1")

static int set_up_cache(void **state)
{
    return set_up(state) || setenv("TG_CACHE_DIR", scratch("cache"), 1);
}

static bool are_same(const char *first, const char *second)
{
    tg_bytes a = read_file(scratch(first)), b = read_file(scratch(second));
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static const char *record_file(size_t index)
{
    glob_t found;
    assert_int_equal(glob(scratch("cache/*.record"), 0, NULL, &found), 0);
    const char *name = tg_format(arena, "cache/%s", tg_base_name(found.gl_pathv[index]));
    globfree(&found);
    return name;
}

static void assert_right(const char *name)
{
    model m = open_model(scratch(name), 2);
    assert_call(&m, "heavy_layers", 0);
    assert_call(&m, "heavy_layers", 1);
    close_model(&m);
}

static tg_bundle bundle_in(const char *name)
{
    tg_bundle bundle;
    assert_true(tg_bundle_read(arena, scratch(name), &bundle, error));
    return bundle;
}

TEST(a_second_tuning_times_nothing_and_gives_the_same_bytes)
{
    assert_outcome(TUNE("m.tgx"), 0, "tuned   4 ops: 4 timed, 0 from the cache");
    assert_right("m.tgx");
    assert_int_equal(rename(scratch("m.tgx"), scratch("first.tgx")), 0);
    assert_outcome(TUNE("m.tgx"), 0, "0 timed, 4 from the cache");
    assert_true(are_same("m.tgx", "first.tgx"));
    assert_outcome(EXPORT("m.tgx", "--tune", "--tune-seconds=1", "--threads=2"), 0, "4 timed");
    assert_outcome(EXPORT("m.tgx", "--tune", "--tune-seconds=1", "--threads=1", "--tune-at=dim0=3",
                          "--tune-at=dim0=2"),
                   0, "8 ops: 4 timed, 4 from the cache");
    assert_right("m.tgx");
}

TEST(a_damaged_stale_or_hurried_record_is_a_miss)
{
    assert_outcome(TUNE("m.tgx"), 0, "4 timed");
    write_file(record_file(0), read_file(scratch(record_file(0))).data, 40);
    char *text = (char *)read_file(scratch(record_file(1))).data;
    strstr(text, "\"rows\": ")[8] = '7';
    write_text(record_file(1), text);
    write_text(record_file(2), read_file(scratch(record_file(3))).data);
    assert_contains(TOOL("cache").err, "is damaged");
    assert_outcome(TUNE("m.tgx"), 0, "3 timed, 1 from the cache");

    tg_bundle bundle = bundle_in("m.tgx");
    assert_outcome(TOOL("cache", "clear"), 0, "removed 4 records");
    bundle.records.items[0].kernel_version--;
    bundle.records.items[1].cpu = "another";
    bundle.records.items[2].budget = 1;
    bundle.records.items[3].budget = 2;
    assert_outcome(TOOL("cache", "import", write_text("b.json", tg_bundle_text(arena, &bundle))), 0,
                   "imported 4");
    assert_outcome(TOOL("cache", "list"), 0, "(stale)");
    assert_outcome(EXPORT("m.tgx", "--tune", "--tune-seconds=2", "--threads=1"), 0,
                   "3 timed, 1 from the cache");
}

TEST(a_cache_that_cannot_be_written_only_warns)
{
    setenv("TG_CACHE_DIR", tg_format(arena, "%s/below", write_text("file", "")), 1);
    outcome done = TUNE("m.tgx");
    assert_outcome(done, 0, "4 timed");
    assert_int_equal(occurrences(done.err, "warning: the tuning is not cached"), 1);
}

TEST(exports_share_the_cache)
{
    const char *command =
        "for n in 1 2 3; do \"$0\" \"$1\" --backend=" QUICK " --tune --tune-seconds=1 "
        "--threads=1 -o \"$2$n.so\" & done; wait";
    outcome done = PROGRAM("/bin/sh", "-c", command, built("tgexport"), fixture("heavy_layers.pt2"),
                           scratch("m"));
    assert_int_equal(occurrences(done.out, "wrote"), 3);
    assert_null(strstr(done.err, "not cached"));
    assert_outcome(TUNE("m.tgx"), 0, "0 timed");
}

TEST(a_bundle_gives_the_same_choices_without_the_cache)
{
    assert_outcome(EXPORT("m.tgx", "--tune", "--tune-seconds=1", "--tune-at", "dim0=3,dim2=20"), 0,
                   "4 timed");
    assert_outcome(TOOL("cache", "export", scratch("b.json"), scratch("m.tgx")), 0, "exported 4");
    assert_outcome(TOOL("cache", "export", scratch("all.json")), 0, "exported 4");
    assert_outcome(TOOL("cache", "clear"), 0, "removed 4");
    assert_int_equal(rename(scratch("m.tgx"), scratch("first.tgx")), 0);
    const char *sources[] = {"b.json", "first.tgx"};
    for (size_t i = 0; i < TG_COUNT(sources); i++) {
        assert_outcome(EXPORT("m.tgx", "--tuning", scratch(sources[i])), 0, "4 from the bundle");
        assert_true(are_same("m.tgx", "first.tgx"));
    }
    assert_outcome(TOOL("cache"), 0, "0 records");
    assert_outcome(EXPORT("m.tgx", "--tuning", scratch("all.json"), "--tune-at=dim0=3,dim2=20"), 0,
                   "4 from the bundle");
    assert_contains(EXPORT("m.tgx", "--tuning", scratch("all.json")).err, "no record for 4 of");
}

TEST(the_methods_of_records_reach_the_kernels_only_when_asked_for)
{
    assert_outcome(TUNE("m.tgx"), 0, "4 timed");
    tg_bundle bundle = bundle_in("m.tgx");
    TG_EACH(record, bundle.records)
        record->method = (tg_method){strstr(record->op, "depthwise") ? TG_BANDS : TG_DIRECT, 2};
    const char *path = write_text("b.json", tg_bundle_text(arena, &bundle));
    assert_outcome(EXPORT("m.tgx", "--tuning", path), 0, "4 leave the default");
    assert_right("m.tgx");
    outcome profile = TOOL("bench", scratch("m.tgx"), "--profile");
    assert_contains(profile.out, ", bands");
    assert_null(strstr(profile.out, "winograd"));
    assert_outcome(TOOL("cache", "import", path), 0, "imported 4");
    assert_null(strstr(
        TOOL("inspect", exported("heavy_layers", "plain.tgx", QUICK), "--source").out, ".method"));
}

TEST(wrong_tuning_is_explained)
{
    assert_outcome(EXPORT("m.so", "--tune", "--tuning", "b.json"), TG_BAD_ARGUMENT, "either");
    assert_outcome(EXPORT("m.so", "--tune-at=dim0=1"), TG_BAD_ARGUMENT, "goes with --tune");
    assert_outcome(EXPORT("m.so", "--threads=1"), TG_BAD_ARGUMENT, "go with --tune");
    assert_outcome(EXPORT("m.tg", "--precision=bf16"), TG_BAD_ARGUMENT, "has no precision");
    assert_outcome(EXPORT("m.so", "--tune", "--tune-at=batch=1"), TG_BAD_ARGUMENT,
                   "such as dim0=2,");
    assert_outcome(EXPORT("m.so", "--tune", "--tune-at=dim0=1x"), TG_BAD_ARGUMENT,
                   "such as dim0=2,");
    assert_outcome(EXPORT("m.so", "--tune", "--tune-at=dim2=-4"), TG_BAD_ARGUMENT,
                   "the model needs");
    assert_outcome(EXPORT("m.so", "--tuning", write_text("b.json", "{")), TG_MALFORMED, "damaged");
    const char *odd_sizes = "{\"tuning_format\": 1, \"sizes\": [\"dxm0=1\"], \"records\": []%s}";
    assert_outcome(
        EXPORT("m.so", "--tuning", write_text("b.json", tg_format(arena, odd_sizes, ""))),
        TG_BAD_ARGUMENT, "b.json, which is damaged");
    assert_outcome(
        EXPORT("m.so", "--tuning",
               write_text("b.json", tg_format(arena, odd_sizes, ", \"sizes_check\": \"0\""))),
        TG_MALFORMED, "b.json is damaged");
    assert_outcome(EXPORT("m.so", "--tuning", write_text("b.json", "{\"tuning_format\": 2}")),
                   TG_UNSUPPORTED, "newer");
    assert_outcome(EXPORT("m.so", "--tuning", exported("perceptron", "p.tgx", QUICK)),
                   TG_BAD_ARGUMENT, "no tuning bundle");
    assert_outcome(TOOL("cache", "export", scratch("p.tgx")), TG_BAD_ARGUMENT, "ends in .json");
    assert_outcome(TOOL("cache", "import"), TG_BAD_ARGUMENT, "usage");
}

TEST(clearing_removes_only_records)
{
    setenv("TG_CACHE_DIR", scratch(""), 1);
    assert_outcome(TUNE("m.tgx"), 0, "4 timed");
    assert_outcome(TOOL("cache", "clear"), 0, "removed 4 records");
    assert_right("m.tgx");
}

#define CACHED(name) cmocka_unit_test_setup_teardown(name, set_up_cache, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CACHED(a_second_tuning_times_nothing_and_gives_the_same_bytes),
        CACHED(a_damaged_stale_or_hurried_record_is_a_miss),
        CACHED(a_cache_that_cannot_be_written_only_warns),
        CACHED(exports_share_the_cache),
        CACHED(a_bundle_gives_the_same_choices_without_the_cache),
        CACHED(the_methods_of_records_reach_the_kernels_only_when_asked_for),
        CACHED(wrong_tuning_is_explained),
        CACHED(clearing_removes_only_records),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The exported file as a shared object, and libtgrt. */
#include <dlfcn.h>
#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/loader/format.h"
#include "support/zip.h"
#include "tests/harness/harness.h"

static const char *const backends[] = {"cc", QUICK};
static const char *const two_models[] = {"perceptron", "attention"};

static void assert_works(const model *m, const char *name)
{
    assert_call(m, name, first_good_call(name));
}

static void assert_both_work_and_close(const model pair[2])
{
    for (int i = 0; i < 2; i++)
        assert_works(&pair[i], two_models[i]);
    for (int i = 0; i < 2; i++)
        close_model(&pair[i]);
}

/* The rest of each line of `text` that has `mark`, with a space after each. */
static const char *after_each(const char *text, const char *mark)
{
    tg_text found = {.arena = arena};
    while ((text = strstr(text, mark))) {
        text += strlen(mark);
        tg_text_printf(&found, "%.*s ", (int)strcspn(text, "\n"), text);
    }
    return tg_text_string(&found);
}

TEST(it_needs_only_glibc_and_asks_for_nothing_unsafe)
{
    for (size_t i = 0; i < TG_COUNT(backends); i++) {
        outcome facts = PROGRAM("env", "LC_ALL=C", "readelf", "-dlSW",
                                exported("special_values", "model.so", backends[i]));
        assert_string_equal(facts.err, "");
        assert_int_equal(occurrences(facts.out, "Shared library: "), 3);
        assert_contains(facts.out, "[libc.so.6]");
        assert_contains(facts.out, "[libm.so.6]");
        assert_contains(facts.out, "[libpthread.so.0]");
        assert_null(strstr(facts.out, "TEXTREL"));
        assert_contains(after_each(facts.out, "GNU_STACK"), " RW  ");
        assert_null(strstr(facts.out, " RWE "));
    }
}

TEST(cc_exports_only_the_abi)
{
    outcome symbols =
        PROGRAM("nm", "-D", "--defined-only", "-j", exported("perceptron", "model.so", "cc"));
    assert_string_equal(symbols.out,
                        "tg_abi_version\ntg_instance_call\ntg_instance_cancel\ntg_instance_"
                        "error\ntg_instance_free\n"
                        "tg_instance_new\ntg_instance_reset\ntg_instance_run\ntg_manifest\n"
                        "tg_state_copy\ntg_state_free\ntg_state_new\ntg_state_reset\ntg_state_"
                        "restore\ntg_state_save\n");
}

TEST(it_survives_strip)
{
    for (size_t i = 0; i < TG_COUNT(backends); i++) {
        const char *path = exported("convolutions", "model.so", backends[i]);
        outcome stripped = PROGRAM("strip", path);
        assert_outcome(stripped, 0, "");
        assert_string_equal(stripped.err, "");
        model m = open_model(path, 2);
        assert_works(&m, "convolutions");
        close_model(&m);
    }
}

TEST(models_keep_apart_under_rtld_global)
{
    for (size_t i = 0; i < TG_COUNT(backends); i++) {
        void *handles[2];
        model pair[2];
        for (int j = 0; j < 2; j++) {
            const char *path =
                exported(two_models[j], tg_format(arena, "%zu%d.so", i, j), backends[i]);
            assert_non_null(handles[j] = dlopen(path, RTLD_NOW | RTLD_GLOBAL));
            pair[j] = open_model(path, 2);
        }
        assert_both_work_and_close(pair);
        dlclose(handles[0]);
        dlclose(handles[1]);
    }
}

TEST(models_keep_apart_from_memory_and_from_one_path)
{
    for (size_t i = 0; i < 2 * TG_COUNT(backends); i++) {
        model from_memory[2], from_path[2];
        for (int j = 0; j < 2; j++) {
            const char *path =
                exported(two_models[j], i % 2 ? "model.so" : "model.tgx", backends[i / 2]);
            tg_bytes bytes = read_file(path);
            tg_package *package;
            tg_package_open_memory(bytes.data, bytes.size, &package);
            memset((void *)bytes.data, 0, bytes.size);
            from_memory[j] = start_model(package, 2);
            from_path[j] = open_model(path, 2);
        }
        assert_both_work_and_close(from_memory);
        assert_both_work_and_close(from_path);
    }
}

static void assert_refused(tg_bytes bytes, tg_status status, const char *message)
{
    tg_package *package;
    assert_int_equal(tg_package_open_memory(bytes.data, bytes.size, &package), status);
    assert_contains(tg_package_error(package), message);
    assert_null(tg_package_functions(package));
    tg_package_close(package);
}

TEST(a_truncated_package_is_refused)
{
    for (size_t i = 0; i < 2 * TG_COUNT(backends); i++) {
        tg_bytes whole =
            read_file(exported("perceptron", i % 2 ? "model.so" : "model.tgx", backends[i / 2]));
        for (int trial = 0; trial < 20; trial++)
            assert_refused((tg_bytes){whole.data, random_in(64, (int64_t)whole.size - 30)},
                           TG_MALFORMED, "is truncated");
    }
    assert_refused((tg_bytes){"text", 4}, TG_MALFORMED, "neither a .tgx nor a .so");
    assert_refused(read_file("/proc/self/exe"), TG_MALFORMED, "not made by tgexport");
    assert_refused(read_file(fixture("perceptron.pt2")), TG_MALFORMED, "not a .tgx");
}

static tg_bytes zipped(tg_members members)
{
    assert_true(tg_zip_write(scratch("again.tgx"), members.items, members.count, error));
    return read_file(scratch("again.tgx"));
}

TEST(an_archive_is_checked_before_it_runs)
{
    tg_bytes whole = read_file(exported("perceptron", "model.tgx", QUICK));
    tg_members members;
    assert_true(tg_zip_read(arena, whole, "", NULL, &members, error));
    ((char *)whole.data)[500] ^= 1; /* in the manifest */
    assert_refused(whole, TG_MALFORMED, "does not read back");
    for (size_t i = 1; i < members.count; i++) {
        char *byte = (char *)members.items[i].bytes.data + 20;
        *byte ^= 1;
        assert_refused(zipped(members), TG_MALFORMED,
                       tg_format(arena, "%s does not have the checksum", members.items[i].name));
        *byte ^= 1;
    }
    assert_refused(zipped((tg_members){members.items, members.count - 1}), TG_MALFORMED,
                   tg_format(arena, "without %s", members.items[members.count - 1].name));
    TG_PUSH(arena, members, {"model.so", {"other", 5}});
    assert_refused(zipped(members), TG_MALFORMED, "is damaged");
    *strchr((char *)tg_member_named(&members, "manifest.json")->data, '1') = '2';
    assert_refused(zipped(members), TG_UNSUPPORTED, "has format 2");
}

TEST(a_library_is_checked_before_it_runs)
{
    tg_bytes whole = read_file(exported("perceptron", "model.so", QUICK));
    const char key[] = "\"abi_version\": ";
    ((char *)memmem(whole.data, whole.size, key, strlen(key)))[strlen(key)] = '2';
    assert_refused(whole, TG_UNSUPPORTED, "has ABI version 2");
    ((Elf64_Ehdr *)whole.data)->e_machine ^= EM_AARCH64 ^ EM_X86_64;
    assert_refused(whole, TG_UNSUPPORTED, "64, and this machine is " TG_THIS_MACHINE);
}

TEST(no_member_is_written_under_its_name)
{
    tg_members members;
    assert_true(tg_zip_read(arena, read_file(exported("perceptron", "model.tgx", QUICK)), "", NULL,
                            &members, error));
    const char *outside = scratch("outside");
    TG_PUSH(arena, members, {outside, {"x", 1}});
    TG_PUSH(arena, members, {tg_format(arena, "../../../../../..%s", outside), {"x", 1}});
    zipped(members);
    model m = open_model(scratch("again.tgx"), 1);
    assert_works(&m, "perceptron");
    close_model(&m);
    assert_int_not_equal(access(outside, F_OK), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENTRY(it_needs_only_glibc_and_asks_for_nothing_unsafe),
        ENTRY(cc_exports_only_the_abi),
        ENTRY(it_survives_strip),
        ENTRY(models_keep_apart_under_rtld_global),
        ENTRY(models_keep_apart_from_memory_and_from_one_path),
        ENTRY(a_truncated_package_is_refused),
        ENTRY(an_archive_is_checked_before_it_runs),
        ENTRY(a_library_is_checked_before_it_runs),
        ENTRY(no_member_is_written_under_its_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Archives that are foreign, damaged, or beyond what is supported. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "support/json.h"
#include "support/zip.h"
#include "tests/harness/harness.h"

static outcome export_bytes(const void *data, size_t size)
{
    return TOOL(write_file("model.pt2", data, size), "-o", scratch("model.so"), "--backend", QUICK);
}

static outcome export_members(const tg_member *members, size_t count)
{
    assert_true(tg_zip_write(scratch("model.pt2"), members, count, error));
    return TOOL(scratch("model.pt2"), "-o", scratch("model.so"), "--backend", QUICK);
}

TEST(foreign_files_are_named)
{
    static const char *const zips[][2] = {
        {"m/data.pkl", "a torch.save checkpoint"},
        {"m/constants.pkl", "a TorchScript file"},
        {"m/data/aotinductor/model/x.so", "an AOTInductor package"},
    };
    for (size_t i = 0; i < TG_COUNT(zips); i++) {
        outcome done = export_members(&(tg_member){zips[i][0], {"?", 1}}, 1);
        assert_outcome(done, TG_UNSUPPORTED, zips[i][1]);
        assert_contains(done.err, "\n    torch.export.save(program, \"model.pt2\")\n");
    }
    assert_outcome(export_bytes("\x08\x08\x12\x07pytorch", 11), TG_UNSUPPORTED, "an ONNX file");
    assert_outcome(export_bytes("", 0), TG_MALFORMED, "is empty");
    assert_outcome(export_bytes("hello", 5), TG_MALFORMED, "is not a .pt2 archive");
    assert_outcome(export_members(&(tg_member){"notes.txt", {"?", 1}}, 1), TG_MALFORMED,
                   "not a .pt2");
}

TEST(a_truncated_archive_gets_one_line)
{
    tg_bytes whole = read_file(fixture("perceptron.pt2"));
    for (size_t size = 4; size < whole.size - 22; size += 97) {
        outcome done = export_bytes(whole.data, size);
        assert_outcome(done, TG_MALFORMED, "is truncated");
        assert_string_equal(strchr(done.err, '\n'), "\n");
    }
}

static tg_members members_of(const char *name)
{
    tg_members members;
    assert_true(tg_zip_read(arena, read_file(fixture(tg_format(arena, "%s.pt2", name))), name, NULL,
                            &members, error));
    return members;
}

static tg_bytes *member_ending(const tg_members *members, const char *ending)
{
    size_t i = 0;
    while (!tg_ends_with(members->items[i].name, ending))
        assert_true(++i < members->count);
    return &members->items[i].bytes;
}

TEST(a_changed_weight_is_noticed)
{
    tg_members members = members_of("perceptron");
    assert_outcome(export_members(members.items, members.count), 0, "wrote");
    tg_bytes stored = read_file(scratch("model.pt2"));
    *(char *)memmem(stored.data, stored.size, member_ending(&members, "weight_0")->data, 16) ^= 1;
    assert_outcome(export_bytes(stored.data, stored.size), TG_MALFORMED, "is damaged");
    member_ending(&members, "weight_0")->size -= 4;
    assert_outcome(export_members(members.items, members.count), TG_MALFORMED,
                   "hidden.weight reaches past the end");
    member_ending(&members, "weight_0")->size = 0;
    assert_outcome(export_members(members.items, members.count), TG_MALFORMED,
                   "no data for hidden.weight");
}

TEST(unsupported_ops_are_listed_at_once)
{
    outcome done = TOOL(fixture("unsupported.pt2"), "-o", scratch("model.so"));
    assert_outcome(done, TG_UNSUPPORTED, "uses 2 ops that tgexport does not support");
    assert_contains(done.err, "aten.special_bessel_j0.default, 2 times, first at record.py:");
    assert_contains(done.err, "\n      y = torch.special.bessel_j0(x)\n  "
                              "aten.special_airy_ai.default, 1 time, at record.py:");
}

static outcome export_edited(const char *name, const char *old, const char *new)
{
    tg_members members = members_of(name);
    tg_bytes *json = member_ending(&members, "models/model.json");
    const char *text = json->data, *at = strstr(text, old);
    assert_non_null(at);
    text = tg_format(arena, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
    *json = (tg_bytes){text, strlen(text)};
    return export_members(members.items, members.count);
}

TEST(what_cannot_be_checked_is_not_exported)
{
    assert_outcome(export_edited("branch_on_a_size", ".size()[0] % 3", ".sum() % 3"),
                   TG_UNSUPPORTED, "cannot check the guard");
    assert_outcome(export_edited("branch_on_a_size", "% 3) == 2", "% 3) == 1"), TG_MALFORMED,
                   "false at the traced sizes");
    assert_outcome(export_edited("branch_on_a_size", "guards_code", "other"), TG_UNSUPPORTED,
                   "does not record its guards");
    assert_outcome(export_edited("perceptron", "\"major\": 8", "\"major\": 9"), TG_UNSUPPORTED,
                   "has schema 9");
    assert_outcome(export_edited("perceptron", "aten.gelu", "aten.sum"), TG_MALFORMED,
                   "model.pt2 records float32[dim0, 33]");
}

typedef TG_LIST(json_t *) containers;

static void list_containers(json_t *value, containers *out)
{
    const char *key;
    json_t *item;
    if (json_object_size(value) || json_array_size(value))
        TG_PUSH(arena, *out, value);
    json_object_foreach(value, key, item)
        list_containers(item, out);
    for (size_t i = 0; i < json_array_size(value); i++)
        list_containers(json_array_get(value, i), out);
}

/* Replaces one value with a number, nothing, or a value from elsewhere. */
static void mutate(json_t *document)
{
    containers all = {0};
    list_containers(document, &all);
    assert_non_null(all.items);
    json_t *target = all.items[random_in(0, (int64_t)all.count - 1)],
           *other = all.items[random_in(0, (int64_t)all.count - 1)];
    int64_t kind = random_in(0, 3);
    json_t *value = kind == 0   ? json_deep_copy(other)
                    : kind == 1 ? json_null()
                                : json_integer(ONE_OF(0, 1, 2, 3, -1, 13, INT64_MAX, INT64_MIN));
    if (json_is_array(target)) {
        json_array_set_new(target, random_in(0, (int64_t)json_array_size(target) - 1), value);
        return;
    }
    void *entry = json_object_iter(target);
    for (int64_t skipped = random_in(0, (int64_t)json_object_size(target) - 1); skipped; skipped--)
        entry = json_object_iter_next(target, entry);
    json_object_iter_set_new(target, entry, value);
}

/* TG_TRIALS asks for more. */
TEST(a_damaged_graph_gives_an_error_or_a_library)
{
    static const char *const names[] = {
        "convolutions",        "attention", "arithmetic_on_sizes",
        "nested_call",         "state",     "weights_that_are_views",
        "writes_through_views"};
    const char *wanted = getenv("TG_TRIALS");
    size_t trials = wanted ? strtoul(wanted, NULL, 10) : 350;
    for (size_t trial = 0; trial < trials; trial++) {
        tg_members members = members_of(names[trial % TG_COUNT(names)]);
        tg_bytes *json =
            member_ending(&members, trial % 5 ? "models/model.json" : "weights_config.json");
        json_t *document = json_loads(json->data, 0, NULL);
        mutate(document);
        json->data = tg_json_text(arena, document);
        json->size = strlen(json->data);
        outcome done = export_members(members.items, members.count);
        if (done.status && done.status < TG_UNSUPPORTED)
            fail_msg("trial %zu: status %d: %s", trial, done.status, done.err);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENTRY(foreign_files_are_named),
        ENTRY(a_truncated_archive_gets_one_line),
        ENTRY(a_changed_weight_is_noticed),
        ENTRY(unsupported_ops_are_listed_at_once),
        ENTRY(what_cannot_be_checked_is_not_exported),
        ENTRY(a_damaged_graph_gives_an_error_or_a_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

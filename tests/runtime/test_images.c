/* Image files into and out of exported models. tests/runtime/test_codecs.c has the codecs
 * themselves. */
#include <string.h>

#include "aot/commands/command.h"
#include "support/file.h"
#include "support/zip.h"
#include "tests/harness/harness.h"

static tg_bytes member(const char *name)
{
    tg_members members;
    assert_true(
        tg_zip_read(arena, read_file(fixture("images/pictures.zip")), "", NULL, &members, error));
    const tg_bytes *bytes = tg_member_named(&members, name);
    assert_non_null(bytes);
    return *bytes;
}

static const char *picture(const char *name)
{
    tg_bytes file = member(tg_format(arena, "decode/%s", name));
    return write_file(name, file.data, file.size);
}

static const char *library_of(const char *text, const char *backend)
{
    assert_outcome(TOOL(write_text("m.tg", text), "-o", scratch("m.so"), "--backend", backend), 0,
                   "wrote");
    return scratch("m.so");
}

static void assert_output_is(const char *expected)
{
    DLTensor got = parse_npy(read_file(scratch("out/0.npy"))), want = parse_npy(member(expected));
    assert_same_tensor(&got, &want);
}

static const char *decoder(const char *op, const char *backend)
{
    return library_of(
        tg_format(arena, "dim n\ninput f: uint8[n]\nx = %s(f, 3)\ny = movedim(x, 0, 2)\noutput y",
                  op),
        backend);
}

TEST(only_the_codecs_that_a_graph_uses_are_linked)
{
    static const char *const ops[] = {"decode_png", "decode_jpeg", "decode_image"};
    for (int i = 0; i < 6; i++) {
        const char *library = decoder(ops[i % 3], i < 3 ? "cc" : QUICK);
        outcome facts = PROGRAM("env", "LC_ALL=C", "readelf", "-dW", library);
        assert_int_equal(occurrences(facts.out, "[libpng"), i % 3 != 1);
        assert_int_equal(occurrences(facts.out, "[libjpeg"), i % 3 != 0);
        assert_int_equal(occurrences(facts.out, "(NEEDED)") - occurrences(facts.out, "[libc.") -
                             occurrences(facts.out, "[libm.") -
                             occurrences(facts.out, "[libpthread."),
                         1 + (i % 3 == 2));
        assert_null(strstr(facts.out, "TEXTREL"));
        const char *summary = TOOL("inspect", library).out;
        assert_contains(summary, "needs   glibc 2.17 or later, lib");
        assert_int_equal(occurrences(summary, ", libpng"), i % 3 != 1);
        assert_int_equal(occurrences(summary, ", libjpeg.so."), i % 3 != 0);
        const char *name = i % 3 ? "ycc420.jpg" : "rgba8_adam7.png";
        assert_outcome(TOOL("run", library, picture(name), "-o", scratch("out")), 0, "0.npy");
        assert_output_is(tg_format(arena, "%s/3", name));
    }
}

TEST(the_pixel_limit_is_the_callers)
{
    const char *library = decoder("decode_image", QUICK), *path = picture("rgba8_adam7.png");
    DLTensor image = parse_npy(member("rgba8_adam7.png/3"));
    for (int spare = -1; spare <= 0; spare++)
        assert_outcome(TOOL("run", library, path, "-o", scratch("out"), "--max-pixels",
                            tg_format(arena, "%ld", image.shape[0] * image.shape[1] + spare)),
                       spare ? TG_GUARD_FAILED : 0, spare ? "max_pixels" : "0.npy");
}

TEST(run_decodes_an_image_to_suit_its_input)
{
    static const char *const cases[][3] = {
        {"uint8[3, h, w]\ny = movedim(x, 0, 2)", "ycc420.jpg", "3"},
        {"uint8[h, w, 3]\ny = clone(x)", "rgba8_adam7.png", "3"},
        {"uint8[h, w]\ny = unsqueeze(x, 2)", "ycc420.jpg", "1"},
        {"float32[1, 4, h, w]\ny = mul(x, 255)\ny = round(y)\ny = to(y, uint8)\ny = squeeze(y, "
         "0)\ny = movedim(y, 0, 2)",
         "rgba8_adam7.png", "4"},
    };
    for (size_t i = 0; i < TG_COUNT(cases); i++) {
        const char *library =
            library_of(tg_format(arena, "dim h\ndim w\ninput x: %s\noutput y", cases[i][0]), QUICK);
        assert_outcome(TOOL("run", library, picture(cases[i][1]), "-o", scratch("out")), 0,
                       "0.npy");
        assert_output_is(tg_format(arena, "%s/%s", cases[i][1], cases[i][2]));
    }
    tg_bytes whole = member("decode/rgba8_adam7.png");
    assert_outcome(TOOL("run", scratch("m.so"), write_file("cut.png", whole.data, 60)),
                   TG_GUARD_FAILED, "cut.png: the PNG file is truncated");
    assert_outcome(TOOL("run", scratch("m.so"), write_text("a.gif", "GIF89a..........")),
                   TG_GUARD_FAILED, "is GIF");
}

TEST(run_writes_encoded_outputs_as_images)
{
    const char *library = library_of("dim h\ndim w\ninput x: uint8[3, h, w]\na = encode_png(x)\nb "
                                     "= encode_jpeg(x)\noutput a\noutput b",
                                     "cc");
    assert_outcome(TOOL("run", library, picture("rgba8_adam7.png"), "-o", scratch("files")), 0,
                   "1.jpg");
    assert_true(tg_file_exists(scratch("files/1.npy")));
    assert_outcome(
        TOOL("run", decoder("decode_jpeg", QUICK), scratch("files/1.jpg"), "-o", scratch("out")), 0,
        "0.npy");
    assert_outcome(
        TOOL("run", decoder("decode_png", QUICK), scratch("files/0.png"), "-o", scratch("out")), 0,
        "0.npy");
    assert_output_is("rgba8_adam7.png/3");
}

TEST(files_are_written_in_order_and_listed)
{
    const char *from = picture("ycc420.jpg"), *to = scratch("copy.png");
    const char *library = library_of(
        tg_format(arena,
                  "x = read_image('%s', 3)\nflipped = flip(x, [1])\nwrite_png(flipped, "
                  "'%s')\nwrite_png(x, '%s')\ny = read_image('%s')\ny = movedim(y, 0, 2)\noutput y",
                  from, to, to, to),
        QUICK);
    assert_false(tg_file_exists(to));
    assert_outcome(TOOL("inspect", library), 0,
                   tg_format(arena,
                             "file    %s, to read, at m.tg:1\nfile    %s, to write, at m.tg:3",
                             from, to));
    assert_outcome(TOOL("run", library, "-o", scratch("out")), 0, "0.npy");
    assert_output_is("ycc420.jpg/3");
    remove(from);
    assert_outcome(TOOL("run", library), TG_FAILED, "read_file: cannot read");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENTRY(only_the_codecs_that_a_graph_uses_are_linked),
        ENTRY(the_pixel_limit_is_the_callers),
        ENTRY(run_decodes_an_image_to_suit_its_input),
        ENTRY(run_writes_encoded_outputs_as_images),
        ENTRY(files_are_written_in_order_and_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

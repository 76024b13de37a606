/* The image codecs, against torchvision's results. tests/conformance/pictures.py records those, and
 * says how they are laid out. */
#include "tests/harness/harness.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/codecs/codecs.h"
#include "support/zip.h"
#include "tests/harness/failing.h"

/* ---- The runtime's side of a call ---- */

typedef struct {
    int64_t max_pixels;
    bool denies_result;
    int failing_allocation; /* counted from 1 */
} conditions;

static conditions given;

/* Of the last call. The result has exactly its size, so that ASan sees a write past it. */
static struct {
    DLTensor result;
    int64_t shape[3];
    char message[512];
    bool has_failed, met_failing_allocation;
} last;

static size_t size_of(const DLTensor *tensor)
{
    size_t size = tensor->dtype.bits / 8;
    for (int axis = 0; axis < tensor->ndim; axis++)
        size *= tensor->shape[axis];
    return size;
}

static void *give_result(tg_custom_call *call, size_t index, DLDataType dtype, int32_t ndim,
                         const int64_t *shape)
{
    (void)call;
    assert_true(index == 0 && ndim <= 3 && !last.result.data);
    if (given.denies_result) {
        last.has_failed = true;
        return NULL;
    }
    memcpy(last.shape, shape, ndim * sizeof *shape);
    last.result = (DLTensor){NULL, {kDLCPU, 0}, ndim, dtype, last.shape};
    failure_countdown += failure_countdown > 0; /* this allocation is the test's own */
    assert_int_equal(posix_memalign(&last.result.data, 16, size_of(&last.result)), 0);
    return memset(last.result.data, 0xa5, size_of(&last.result));
}

static tg_status note_failure(tg_custom_call *call, tg_status status, const char *format, ...)
{
    (void)call;
    assert_false(last.has_failed);
    last.has_failed = true;
    va_list values;
    va_start(values, format);
    vsnprintf(last.message, sizeof last.message, format, values);
    va_end(values);
    return status;
}

#define CALL(function, ...)                                        \
    call_with(function, (const tg_custom_argument[]){__VA_ARGS__}, \
              TG_COUNT(((const tg_custom_argument[]){__VA_ARGS__})))
#define INTEGER(value) ((tg_custom_argument){"", TG_IS_INTEGER, .integer = (value)})
#define STRING(value) ((tg_custom_argument){"", TG_IS_STRING, .string = (value)})
#define TENSOR(value) ((tg_custom_argument){"", TG_IS_TENSOR, .tensor = (value)})
#define UINT8(data, ...)                                     \
    TENSOR(((DLTensor){(void *)(data),                       \
                       {kDLCPU, 0},                          \
                       TG_COUNT(((int64_t[]){__VA_ARGS__})), \
                       {kDLUInt, 8, 1},                      \
                       (int64_t[]){__VA_ARGS__}}))

static tg_status call_with(tg_custom_function *function, const tg_custom_argument *arguments,
                           size_t count)
{
    free(last.result.data);
    memset(&last, 0, sizeof last);
    tg_options options = {.max_pixels = given.max_pixels ? given.max_pixels : 1 << 27};
    tg_custom_call call = {.options = &options,
                           .arguments = arguments,
                           .argument_count = count,
                           .result = give_result,
                           .fail = note_failure};
    failure_countdown = given.failing_allocation;
    tg_status status = function(&call);
    last.met_failing_allocation = given.failing_allocation && !failure_countdown;
    failure_countdown = 0;
    assert_int_equal(status != TG_OK, last.has_failed);
    return status;
}

/* From a copy of exactly the file's size, so that ASan sees a read past it. */
static tg_status decode(tg_custom_function *decoder, tg_bytes file, int mode, bool oriented)
{
    void *copy = file.size ? memcpy(malloc(file.size), file.data, file.size) : NULL;
    tg_status status = CALL(decoder, UINT8(copy, file.size), INTEGER(mode), INTEGER(oriented));
    free(copy);
    return status;
}

static tg_bytes result_bytes(void)
{
    size_t size = size_of(&last.result);
    return (tg_bytes){tg_duplicate(arena, last.result.data, size, 1), size};
}

#define assert_fails(got, status, part)      \
    do {                                     \
        assert_int_equal(got, status);       \
        assert_contains(last.message, part); \
    } while (0)
#define assert_refused(got, part) assert_fails(got, TG_GUARD_FAILED, part)

/* ---- Fixtures ---- */

static tg_members members;

static const tg_bytes *member(const char *name)
{
    return tg_member_named(&members, name);
}

static tg_bytes picture(const char *name)
{
    const tg_bytes *file = member(tg_format(arena, "decode/%s", name));
    assert_non_null(file);
    return *file;
}

static tg_members folder(const char *prefix)
{
    tg_members found = {0};
    TG_EACH(item, members)
        if (strncmp(item->name, prefix, strlen(prefix)) == 0)
            TG_PUSH(arena, found, {item->name + strlen(prefix), item->bytes});
    assert_true(found.count);
    return found;
}

static tg_custom_function *decoder_of(const char *name)
{
    return strstr(name, ".png") ? tg_decode_png : tg_decode_jpeg;
}

/* NULL where torchvision raises. */
static const tg_bytes *expected(const char *name, int mode, bool oriented)
{
    const tg_bytes *turned = member(tg_format(arena, "%s/%d/oriented", name, mode));
    return oriented && turned ? turned : member(tg_format(arena, "%s/%d", name, mode));
}

static void assert_result(const char *name, const DLTensor *want)
{
    const DLTensor *got = &last.result;
    if (last.has_failed)
        fail_msg("%s: %s", name, last.message);
    if (got->ndim != 3 || memcmp(&got->dtype, &want->dtype, sizeof got->dtype) != 0 ||
        memcmp(got->shape, want->shape, sizeof last.shape) != 0 ||
        memcmp(got->data, want->data, size_of(want)) != 0)
        fail_msg("%s is not as in torchvision", name);
}

static void assert_recorded_result(const char *name, const tg_bytes *npy)
{
    assert_non_null(npy);
    DLTensor want = parse_npy(*npy);
    assert_result(name, &want);
}

static int set_up_codecs(void **state)
{
    given = (conditions){0};
    const char *path = "tests/fixtures/images/pictures.zip";
    return set_up(state) || !tg_zip_read(arena, read_file(path), path, NULL, &members, error);
}

/* ---- Decoding ---- */

TEST(every_picture_decodes_as_in_torchvision)
{
    tg_members pictures = folder("decode/");
    TG_EACH(p, pictures) {
        assert_non_null(expected(p->name, TG_READ_UNCHANGED, false));
        for (int i = 0; i < 5 * 2 * 2; i++) {
            int mode = i % 5, oriented = i / 5 % 2;
            tg_status status =
                decode(i < 10 ? decoder_of(p->name) : tg_decode_image, p->bytes, mode, oriented);
            const tg_bytes *want = expected(p->name, mode, oriented);
            if (want)
                assert_recorded_result(tg_format(arena, "%s in mode %d", p->name, mode), want);
            else
                assert_refused(status, "the mode is");
        }
    }
}

TEST(a_missing_argument_leaves_the_orientation_alone)
{
    tg_bytes file = picture("exif6_big.jpg");
    CALL(tg_decode_jpeg, UINT8(file.data, file.size), INTEGER(TG_READ_RGB));
    assert_recorded_result("exif6_big.jpg", expected("exif6_big.jpg", TG_READ_RGB, false));
}

TEST(refusals_say_what_is_wrong)
{
    tg_members files = folder("refuse/");
    TG_EACH(file, files)
        assert_refused(decode(tg_decode_image, file->bytes, TG_READ_GRAY, false),
                       member(tg_format(arena, "%s/message", file->name))->data);
    tg_bytes png = picture("rgb8.png"), jpeg = picture("rgb.jpg");
    assert_refused(decode(tg_decode_png, jpeg, 0, false), "is JPEG, but must be PNG");
    assert_refused(decode(tg_decode_jpeg, png, 0, false), "is PNG, but must be JPEG");
    assert_refused(decode(tg_decode_image, (tg_bytes){0}, 0, false), "is empty");
    assert_refused(decode(tg_decode_png, png, 5, false), "the mode is 5");
    assert_refused(decode(tg_decode_png, png, -1, false), "the mode is -1");
    assert_refused(decode(tg_decode_jpeg, jpeg, 5, false), "the mode is 5");
}

TEST(the_pixel_limit_is_exact_and_comes_before_the_result)
{
    const struct {
        const char *name, *message;
        int pixels;
    } cases[] = {
        {"rgb8.png", "11 wide and 9 high, which is 99 pixels, but max_pixels is 98", 99},
        {"progressive.jpg", "21 wide and 19 high, which is 399 pixels, but max_pixels is 398", 399},
    };
    for (size_t i = 0; i < TG_COUNT(cases); i++) {
        given.max_pixels = cases[i].pixels;
        assert_int_equal(decode(tg_decode_image, picture(cases[i].name), 0, false), TG_OK);
        given.max_pixels--;
        assert_refused(decode(tg_decode_image, picture(cases[i].name), 0, false), cases[i].message);
        assert_null(last.result.data);
    }
}

TEST(every_truncation_is_refused)
{
    tg_members pictures = folder("decode/");
    TG_EACH(p, pictures) {
        size_t signature = decoder_of(p->name) == tg_decode_png ? 4 : 2;
        for (size_t size = 0; size < p->bytes.size; size++) {
            tg_status status = decode(decoder_of(p->name), (tg_bytes){p->bytes.data, size},
                                      ONE_OF(TG_READ_UNCHANGED, TG_READ_GRAY, TG_READ_RGB), true);
            assert_refused(status, size < signature ? "but must be" : "truncated");
        }
    }
}

/* PNG has checksums. JPEG has none, so some damage gives another image. */
TEST(damage_is_refused_in_png_and_does_no_harm_in_jpeg)
{
    given.max_pixels = 1 << 16;
    tg_members pictures = folder("decode/");
    TG_EACH(p, pictures) {
        uint8_t *bytes = tg_duplicate(arena, p->bytes.data, p->bytes.size, 1);
        for (int round = 0; round < 300; round++) {
            int64_t at = random_in(0, p->bytes.size - 1), change = random_in(1, 255);
            bytes[at] ^= change;
            tg_status status = decode(tg_decode_image, (tg_bytes){bytes, p->bytes.size},
                                      ONE_OF(TG_READ_UNCHANGED, TG_READ_GRAY, TG_READ_RGB), true);
            bytes[at] ^= change;
            if (status != TG_GUARD_FAILED &&
                (status != TG_OK || decoder_of(p->name) == tg_decode_png))
                fail_msg("%s, damaged at byte %ld: status %d", p->name, at, status);
        }
    }
}

/* Among the files are those of which the libraries would warn. */
TEST(nothing_is_printed)
{
    tg_members lists[] = {folder("decode/"), folder("refuse/")};
    int out = dup(STDOUT_FILENO), err = dup(STDERR_FILENO);
    int log = open(scratch("log"), O_WRONLY | O_CREAT, 0600);
    fflush(NULL);
    assert_true(dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0);
    for (size_t i = 0; i < TG_COUNT(lists); i++) {
        TG_EACH(file, lists[i]) {
            decode(tg_decode_image, file->bytes, TG_READ_GRAY, true);
            decode(tg_decode_image, (tg_bytes){file->bytes.data, file->bytes.size / 2}, 0, true);
        }
    }
    fflush(NULL);
    assert_true(dup2(out, STDOUT_FILENO) >= 0 && dup2(err, STDERR_FILENO) >= 0);
    close(out), close(err), close(log);
    assert_string_equal(read_file(scratch("log")).data, "");
}

/* ---- Encoding ---- */

static DLTensor noise(int64_t height, int64_t width, int64_t channels)
{
    DLTensor image = random_tensor(3, (int64_t[]){height, width, channels});
    image.dtype = (DLDataType){kDLUInt, 8, 1};
    return image;
}

TEST(png_files_keep_every_pixel)
{
    size_t sizes[10];
    for (int level = 0; level <= 9; level++) {
        DLTensor image = noise(ONE_OF(1, 2, 150), ONE_OF(1, 131), level % 2 ? 1 : 3);
        assert_int_equal(CALL(tg_encode_png, TENSOR(image), INTEGER(level)), TG_OK);
        decode(tg_decode_png, result_bytes(), TG_READ_UNCHANGED, false);
        assert_result("noise", &image);
        CALL(tg_encode_png, TENSOR(parse_npy(*member("encode/3"))), INTEGER(level));
        sizes[level] = result_bytes().size;
    }
    assert_true(sizes[9] < sizes[0]);
}

TEST(jpeg_files_have_the_pixels_of_torchvisions)
{
    const int qualities[] = {1, 75, 100};
    for (int channels = 1; channels <= 3; channels += 2) {
        DLTensor image = parse_npy(*member(tg_format(arena, "encode/%d", channels)));
        for (size_t i = 0; i < TG_COUNT(qualities); i++) {
            const char *name = tg_format(arena, "encode/%d/%d", channels, qualities[i]);
            assert_int_equal(CALL(tg_encode_jpeg, TENSOR(image), INTEGER(qualities[i])), TG_OK);
            decode(tg_decode_jpeg, result_bytes(), TG_READ_UNCHANGED, false);
            assert_recorded_result(name, member(name));
        }
    }
}

/* Blocks of one shade are coded exactly, and this many outgrow the encoder's first buffers. */
TEST(a_long_jpeg_file_is_whole)
{
    DLTensor image = noise(8, 65496, 1);
    uint8_t *pixels = image.data;
    for (int64_t i = 0; i < 8 * image.shape[1]; i++)
        pixels[i] = pixels[i % image.shape[1] / 8 * 8];
    assert_int_equal(CALL(tg_encode_jpeg, TENSOR(image), INTEGER(100)), TG_OK);
    assert_true(result_bytes().size > 12288);
    decode(tg_decode_jpeg, result_bytes(), TG_READ_UNCHANGED, false);
    assert_result("blocks", &image);
}

TEST(encoders_refuse_what_torchvision_does)
{
    const struct {
        tg_custom_function *encoder;
        int64_t height, width, channels, setting;
        const char *message;
    } cases[] = {
        {tg_encode_png, 2, 2, 4, 6, "has 4 channels"},
        {tg_encode_png, 2, 2, 0, 6, "has 0 channels"},
        {tg_encode_png, 0, 2, 3, 6, "2 wide and 0 high"},
        {tg_encode_png, 1, 1000001, 1, 6, "must be in 1..1000000"},
        {tg_encode_png, 2, 2, 3, -1, "level is -1"},
        {tg_encode_png, 2, 2, 3, 10, "level is 10"},
        {tg_encode_jpeg, 2, 2, 2, 75, "has 2 channels"},
        {tg_encode_jpeg, 2, 0, 3, 75, "0 wide and 2 high"},
        {tg_encode_jpeg, 65501, 1, 1, 75, "must be in 1..65500"},
        {tg_encode_jpeg, 2, 2, 3, 0, "quality is 0"},
        {tg_encode_jpeg, 2, 2, 3, 101, "quality is 101"},
    };
    for (size_t i = 0; i < TG_COUNT(cases); i++)
        assert_refused(CALL(cases[i].encoder,
                            UINT8(NULL, cases[i].height, cases[i].width, cases[i].channels),
                            INTEGER(cases[i].setting)),
                       cases[i].message);
}

/* ---- Memory ---- */

/* Under ASan, this also shows that no such path leaks. */
static void assert_survives_any_lack(tg_custom_function *function, tg_custom_argument input,
                                     int setting)
{
    given = (conditions){.denies_result = true};
    assert_int_not_equal(CALL(function, input, INTEGER(setting), INTEGER(true)), TG_OK);
    assert_string_equal(last.message, "");

    given = (conditions){0};
    assert_int_equal(CALL(function, input, INTEGER(setting), INTEGER(true)), TG_OK);
    tg_bytes want = result_bytes();
    int failures = 0;
    do {
        given.failing_allocation++;
        tg_status status = CALL(function, input, INTEGER(setting), INTEGER(true));
        if (status == TG_OK) { /* libjpeg may try again for less */
            assert_int_equal(size_of(&last.result), want.size);
            assert_memory_equal(last.result.data, want.data, want.size);
        } else {
            assert_fails(status, TG_OUT_OF_MEMORY, "out of memory");
            failures++;
        }
    } while (last.met_failing_allocation);
    assert_true(failures > 2);
}

TEST(any_allocation_may_fail)
{
    const char *names[] = {"exif6_adam7.png", "palette4_trns.png", "palette4_gamma.png",
                           "rgba16_srgb.png", "progressive.jpg",   "exif6_cmyk.jpg"};
    for (size_t i = 0; i < TG_COUNT(names); i++) {
        tg_bytes file = picture(names[i]);
        assert_survives_any_lack(tg_decode_image, UINT8(file.data, file.size), TG_READ_GRAY);
    }
    assert_survives_any_lack(tg_encode_png, TENSOR(noise(99, 99, 3)), 6);
    assert_survives_any_lack(tg_encode_jpeg, TENSOR(noise(99, 99, 3)), 100);
}

/* ---- Files ---- */

static tg_status put(const char *name, const char *text)
{
    return CALL(tg_write_file, STRING(scratch(name)), UINT8(text, strlen(text)));
}

static tg_status get(const char *name)
{
    return CALL(tg_read_file, STRING(scratch(name)));
}

static mode_t mode_of(const char *name)
{
    struct stat facts;
    assert_int_equal(lstat(scratch(name), &facts), 0);
    return facts.st_mode;
}

/* The count includes "." and "..". */
static int entries_in(const char *path)
{
    DIR *listing = opendir(path);
    assert_non_null(listing);
    int count = 0;
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

TEST(only_a_regular_file_with_content_is_read)
{
    int descriptors = entries_in("/proc/self/fd");
    write_file("a", "x\0y", 3);
    assert_int_equal(get("a"), TG_OK);
    assert_int_equal(result_bytes().size, 3);
    assert_memory_equal(last.result.data, "x\0y", 3);

    write_text("empty", "");
    assert_int_equal(mkfifo(scratch("pipe"), 0600), 0);
    assert_fails(get("missing"), TG_FAILED, "/missing: No such file");
    assert_fails(get("empty"), TG_FAILED, "it is empty");
    assert_fails(get("pipe"), TG_FAILED, "not a regular file");
    assert_fails(get("."), TG_FAILED, "not a regular file");
    given.denies_result = true;
    assert_int_not_equal(get("a"), TG_OK);
    assert_int_equal(entries_in("/proc/self/fd"), descriptors);
}

TEST(writing_respects_the_umask_old_permissions_and_links)
{
    mode_t mask = umask(027);
    assert_int_equal(put("a", "a long text"), TG_OK);
    assert_int_equal(mode_of("a"), S_IFREG | 0640);
    assert_string_equal(read_file(scratch("a")).data, "a long text");

    assert_int_equal(chmod(scratch("a"), 0604), 0);
    assert_int_equal(symlink("a", scratch("link")), 0);
    assert_int_equal(put("link", "short"), TG_OK);
    assert_true(S_ISLNK(mode_of("link")));
    assert_int_equal(mode_of("a"), S_IFREG | 0604);
    assert_string_equal(read_file(scratch("a")).data, "short");

    assert_int_equal(put("a", ""), TG_OK);
    assert_int_equal(read_file(scratch("a")).size, 0);
    assert_int_equal(entries_in(scratch(".")), 2 + 2);
    umask(mask);
}

TEST(a_failed_write_changes_nothing)
{
    int descriptors = entries_in("/proc/self/fd");
    write_text("a", "old");
    assert_int_equal(mkfifo(scratch("pipe"), 0600), 0);
    assert_int_equal(symlink("nothing", scratch("link")), 0);
    assert_fails(put("missing/a", "new"), TG_FAILED, "/missing/a: No such file");
    assert_fails(put("a/a", "new"), TG_FAILED, "Not a directory");
    assert_fails(put("pipe", "new"), TG_FAILED, "not a regular file");
    assert_fails(put(".", "new"), TG_FAILED, "not a regular file");
    assert_fails(put("link", "new"), TG_FAILED, "a link to nothing");

    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, limit.rlim_max}), 0);
    tg_status status = put("a", "more than four bytes");
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
    assert_fails(status, TG_FAILED, "File too large");

    assert_string_equal(read_file(scratch("a")).data, "old");
    assert_int_equal(entries_in(scratch(".")), 2 + 3);
    assert_int_equal(entries_in("/proc/self/fd"), descriptors);
}

#define CODEC_ENTRY(name) cmocka_unit_test_setup_teardown(name, set_up_codecs, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_ENTRY(every_picture_decodes_as_in_torchvision),
        CODEC_ENTRY(a_missing_argument_leaves_the_orientation_alone),
        CODEC_ENTRY(refusals_say_what_is_wrong),
        CODEC_ENTRY(the_pixel_limit_is_exact_and_comes_before_the_result),
        CODEC_ENTRY(every_truncation_is_refused),
        CODEC_ENTRY(damage_is_refused_in_png_and_does_no_harm_in_jpeg),
        CODEC_ENTRY(nothing_is_printed),
        CODEC_ENTRY(png_files_keep_every_pixel),
        CODEC_ENTRY(jpeg_files_have_the_pixels_of_torchvisions),
        CODEC_ENTRY(a_long_jpeg_file_is_whole),
        CODEC_ENTRY(encoders_refuse_what_torchvision_does),
        CODEC_ENTRY(any_allocation_may_fail),
        CODEC_ENTRY(only_a_regular_file_with_content_is_read),
        CODEC_ENTRY(writing_respects_the_umask_old_permissions_and_links),
        CODEC_ENTRY(a_failed_write_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

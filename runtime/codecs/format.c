/* Tells image formats apart, so that a refusal can name the one that it was given. */
#include <string.h>

#include "runtime/codecs/internal.h"

#define SIGNATURE(text) text, sizeof text - 1

/* '?' matches any byte. */
static const struct {
    const char *name, *signature;
    size_t size;
} formats[] = {
    {"PNG", SIGNATURE("\x89PNG")},
    {"JPEG", SIGNATURE("\xff\xd8\xff")},
    {"GIF", SIGNATURE("GIF8?a")},
    {"WebP", SIGNATURE("RIFF????WEBP")},
    {"AVIF", SIGNATURE("????ftypavi")},
    {"HEIC", SIGNATURE("????ftyphei")},
    {"HEIC", SIGNATURE("????ftyphev")},
    {"HEIF", SIGNATURE("????ftypmif1")},
    {"HEIF", SIGNATURE("????ftypmsf1")},
    {"BMP", SIGNATURE("BM????\0\0\0\0")},
    {"TIFF", SIGNATURE("II*\0")},
    {"TIFF", SIGNATURE("MM\0*")},
    {"TIFF", SIGNATURE("II+\0")},
    {"TIFF", SIGNATURE("MM\0+")},
    {"JPEG 2000", SIGNATURE("\0\0\0\x0cjP  ")},
    {"JPEG 2000", SIGNATURE("\xff\x4f\xff\x51")},
    {"JPEG XL", SIGNATURE("\0\0\0\x0cJXL ")},
    {"JPEG XL", SIGNATURE("\xff\x0a")},
    {"ICO", SIGNATURE("\0\0\1\0?\0")},
    {"OpenEXR", SIGNATURE("v/1\1")},
    {"PSD", SIGNATURE("8BPS")},
    {"QOI", SIGNATURE("qoif")},
    {"PBM", SIGNATURE("P4\n")},
    {"PGM", SIGNATURE("P5\n")},
    {"PPM", SIGNATURE("P6\n")},
};

static bool matches(const char *bytes, const char *signature, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (signature[i] != '?' && signature[i] != bytes[i])
            return false;
    return true;
}

const char *tg_image_format(const void *bytes, size_t size)
{
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (size >= formats[i].size && matches(bytes, formats[i].signature, formats[i].size))
            return formats[i].name;
    return NULL;
}

bool tg_image_is(const char *format, tg_octets file)
{
    const char *found = tg_image_format(file.data, file.size);
    return found && strcmp(found, format) == 0;
}

tg_status tg_image_refuse_format(tg_custom_call *call, const char *wanted)
{
    tg_octets file = tg_octets_argument(call, 0);
    const char *format = tg_image_format(file.data, file.size);
    if (!format)
        format = file.size ? "of no known image format" : "empty";
    return call->fail(call, TG_GUARD_FAILED, "the file is %s, but must be %s", format, wanted);
}

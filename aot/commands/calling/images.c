/* An image file as the input of a model that takes pixels. */
#include <string.h>

#include "aot/commands/command.h"
#include "runtime/codecs/codecs.h"
#include "runtime/program.h"

typedef struct {
    tg_custom_call call; /* first, so that it leads here */
    const tg_command *command;
    const char *path;
    tg_array image;
} decoding;

static void *result(tg_custom_call *call, size_t index, DLDataType dtype, int32_t ndim,
                    const int64_t *shape)
{
    (void)index;
    decoding *d = (decoding *)call;
    tg_arena *arena = d->command->arena;
    d->image = (tg_array){NULL, dtype.code, dtype.bits, ndim,
                          tg_duplicate(arena, shape, ndim, sizeof *shape)};
    return d->image.data = tg_alloc(arena, tg_array_bytes(&d->image), 1);
}

static tg_status fail(tg_custom_call *call, tg_status status, const char *format, ...)
{
    const decoding *d = (decoding *)call;
    tg_text problem = {.arena = d->command->arena};
    va_list arguments;
    va_start(arguments, format);
    tg_text_vprintf(&problem, format, arguments);
    va_end(arguments);
    tg_error_set(d->command->error, status, "%s: %s", d->path, problem.data);
    return status;
}

static bool decode(decoding *d, tg_bytes file, int64_t channels)
{
    tg_options options = d->command->options;
    options.max_pixels = options.max_pixels ? options.max_pixels : TG_DEFAULT_MAX_PIXELS;
    int64_t size = (int64_t)file.size;
    const tg_custom_argument arguments[] = {
        {"", TG_IS_TENSOR, .tensor = {(void *)file.data, {kDLCPU}, 1, {kDLUInt, 8, 1}, &size}},
        {"", TG_IS_INTEGER, .integer = channels},
        {"", TG_IS_INTEGER, .integer = true},
    };
    d->call = (tg_custom_call){.options = &options,
                               .arguments = arguments,
                               .argument_count = TG_COUNT(arguments),
                               .result_count = 1,
                               .result = result,
                               .fail = fail};
    return !tg_decode_image(&d->call) && !d->command->error->status;
}

/* With the file's own channels, as levels of grey or of red, green and blue. */
static bool decode_as_it_is(decoding *d, tg_bytes file)
{
    enum { COLOUR_TYPE_AT = 25, PALETTE = 3, CMYK_CHANNELS = 4 };
    if (!decode(d, file, TG_READ_UNCHANGED))
        return false;
    const bool is_png = strcmp(tg_image_format(file.data, file.size), "PNG") == 0;
    const bool has_other_values = is_png ? ((const uint8_t *)file.data)[COLOUR_TYPE_AT] == PALETTE
                                         : d->image.shape[2] == CMYK_CHANNELS;
    return !has_other_values || decode(d, file, TG_READ_RGB);
}

/* The size of a fixed axis that could be the channels, or else 0. */
static int64_t channels_at(const json_t *shape, size_t axis)
{
    int64_t size = json_integer_value(json_array_get(shape, axis));
    return size <= TG_READ_RGB_ALPHA ? size : 0;
}

static bool is_named_channels(const json_t *shape, size_t axis)
{
    const char *name = json_string_value(json_array_get(shape, axis));
    return name && (strcasecmp(name, "c") == 0 || strcasestr(name, "chan"));
}

/* Integers stay as they are. Reals run from 0 to 1, as torchvision's to_dtype scales them. */
static void copy_sample(const tg_array *from, size_t source, const tg_array *to, size_t target)
{
    bool is_deep = from->bits == 16;
    double level =
        is_deep ? ((const uint16_t *)from->data)[source] : ((const uint8_t *)from->data)[source];
    level /= is_deep ? UINT16_MAX : UINT8_MAX;
    if (to->code != kDLFloat)
        memcpy((char *)to->data + (target << is_deep),
               (const char *)from->data + (source << is_deep), 1 << is_deep);
    else if (to->bits == 32)
        ((float *)to->data)[target] = (float)level;
    else
        ((double *)to->data)[target] = level;
}

/* The channels come before the rows, unless only the last axis could be them. */
bool tg_image_as_input(const tg_command *command, tg_bytes file, const char *path,
                       const json_t *input, tg_array *out)
{
    const json_t *shape = json_object_get(input, "shape");
    const char *type = json_string_value(json_object_get(input, "dtype"));
    size_t rank = json_array_size(shape);
    tg_dtype dtype;
    if (rank < 2 || rank > 4 || !type || !tg_dtype_named(type, &dtype))
        return tg_fail(command->error, TG_BAD_ARGUMENT,
                       "%s is an image, but its input takes neither bytes nor pixels", path);
    const int64_t first = rank == 2 ? 1 : channels_at(shape, rank - 3),
                  fixed = first ? first : channels_at(shape, rank - 1);
    const bool last = !first && (fixed || is_named_channels(shape, rank - 1));
    decoding d = {.command = command, .path = path};
    if (!(fixed ? decode(&d, file, fixed) : decode_as_it_is(&d, file)))
        return false;
    int64_t height = d.image.shape[0], width = d.image.shape[1], channels = d.image.shape[2];
    if (rank == 3 && channels > 1 && !fixed && !last && !is_named_channels(shape, 0))
        return tg_fail(
            command->error, TG_BAD_ARGUMENT,
            "%s has colours, and the first axis of its input may be a batch: give a grey "
            "image or a .npy, or export with that axis static or named `channels`",
            path);
    const int64_t sizes[2][4] = {{1, channels, height, width}, {1, height, width, channels}};
    bool is_real = tg_dtype_is_float(dtype);
    *out = (tg_array){NULL, is_real ? kDLFloat : kDLUInt,
                      is_real ? 32 << (dtype == TG_FLOAT64) : d.image.bits, (int)rank,
                      tg_duplicate(command->arena, sizes[last] + 4 - rank, rank, sizeof(int64_t))};
    out->data = tg_alloc(command->arena, tg_array_bytes(out), 1);
    for (int64_t i = 0; i < height * width * channels; i++)
        copy_sample(&d.image, i, out, last ? i : i % channels * height * width + i / channels);
    *out = tg_dtype_is_half(dtype) ? tg_array_converted(command->arena, *out, dtype) : *out;
    return true;
}

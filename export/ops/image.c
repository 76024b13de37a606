/* torchvision's image ops. The codecs have the channels last, and these ops have them first. */
#include "export/ops/op.h"

enum { PNG = TG_USES_PNG, JPEG = TG_USES_JPEG, EITHER = PNG | JPEG };

static tg_arg passed(tg_value value)
{
    return (tg_arg){.kind = TG_ARG_TENSOR, .value = value};
}

static tg_value invoke(tg_builder *b, const char *name, unsigned uses, const tg_arg *args,
                       size_t count)
{
    return tg_invoke(b, (tg_callee){TG_FROM_CODECS, name, tg_format(b->arena, "tg_%s", name), uses},
                     args, count);
}

static tg_value bytes_from(tg_builder *b, tg_value node)
{
    return tg_result_new(b, node, TG_UINT8, *TG_SHAPE(NULL));
}

static tg_value bytes_in(tg_builder *b, const tg_call *call)
{
    tg_value data = tg_arg_tensor(b, call, "data");
    tg_expect(b, data->dtype == TG_UINT8 && tg_rank(data) == 1, "bytes: uint8 along one axis");
    return data;
}

static tg_arg path_in(tg_builder *b, const tg_call *call)
{
    tg_expect(b, tg_arg_named(call, "filename")->kind == TG_ARG_STRING, "the name of a file");
    return *tg_arg_named(call, "filename");
}

static tg_value read_file(tg_builder *b, tg_call *call)
{
    return bytes_from(b, invoke(b, "read_file", TG_READS_FILE, (tg_arg[]){path_in(b, call)}, 1));
}

static tg_value write_bytes(tg_builder *b, const tg_call *call, tg_value bytes)
{
    invoke(b, "write_file", TG_WRITES_FILE, (tg_arg[]){path_in(b, call), passed(bytes)}, 2);
    return NULL;
}

static tg_value write_file(tg_builder *b, tg_call *call)
{
    return write_bytes(b, call, bytes_in(b, call));
}

/* A PNG of 16 bits decodes to uint16. A graph has one dtype there, so the trace says which. */
static tg_value decode(tg_builder *b, tg_call *call)
{
    static const char *const names[] = {
        [PNG] = "decode_png", [JPEG] = "decode_jpeg", [EITHER] = "decode_image"};
    tg_value bytes = tg_arg_is_given(call, "filename") ? read_file(b, call) : bytes_in(b, call);
    int64_t mode = tg_arg_int(b, call, "mode");
    tg_expect(b, mode >= TG_READ_UNCHANGED && mode <= TG_READ_RGB_ALPHA,
              "a mode of ImageReadMode, from 0 to 4");
    tg_arg args[] = {passed(bytes), passed(tg_int(b, mode)),
                     passed(tg_int(b, tg_arg_bool(b, call, "apply_exif_orientation")))};
    bool is_deep =
        call->recorded && call->recorded->is_tensor && call->recorded->dtype == TG_UINT16;
    tg_value image = tg_result_new(
        b, invoke(b, names[call->op->variant], call->op->variant, args, 3),
        is_deep ? TG_UINT16 : TG_UINT8, *TG_SHAPE(NULL, NULL, mode ? tg_fixed(b, mode) : NULL));
    return tg_move_axis(b, image, 2, 0);
}

static tg_value encode(tg_builder *b, tg_call *call)
{
    tg_value image = tg_arg_self(b, call);
    bool is_png = call->op->variant == PNG;
    tg_expect(b, image->dtype == TG_UINT8 && tg_rank(image) == 3,
              "an image: uint8[channels, height, width]");
    tg_expr channels = image->shape.sizes[0];
    tg_require(b,
               tg_expr_or(b->s, tg_expr_eq(b->s, channels, tg_fixed(b, 1)),
                          tg_expr_eq(b->s, channels, tg_fixed(b, 3))),
               "to encode an image, which takes 1 or 3 channels");
    tg_arg args[] = {
        passed(tg_move_axis(b, image, 0, 2)),
        passed(tg_weak(b, tg_arg_size(b, call, is_png ? "compression_level" : "quality")))};
    tg_value bytes =
        bytes_from(b, invoke(b, is_png ? "encode_png" : "encode_jpeg", call->op->variant, args, 2));
    return tg_arg_is_given(call, "filename") ? write_bytes(b, call, bytes) : bytes;
}

const tg_op tg_image_ops[] = {
    {"image::decode_png(data, mode=0, apply_exif_orientation=False)", decode, PNG},
    {"image::decode_jpeg(data, mode=0, apply_exif_orientation=False)", decode, JPEG},
    {"image::decode_image(data, mode=0, apply_exif_orientation=False)", decode, EITHER},
    {"image::read_image(filename, mode=0, apply_exif_orientation=False)", decode, EITHER},
    {"image::encode_png(data, compression_level=6)", encode, PNG},
    {"image::encode_jpeg(data, quality=75)", encode, JPEG},
    {"image::write_png(input, filename, compression_level=6)", encode, PNG},
    {"image::write_jpeg(input, filename, quality=75)", encode, JPEG},
    {"image::read_file(filename)", read_file},
    {"image::write_file(filename, data)", write_file},
    {0},
};

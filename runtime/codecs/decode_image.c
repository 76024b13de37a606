/* Apart from the two decoders, since it alone needs both libraries. */
#include "runtime/codecs/internal.h"

tg_status tg_decode_image(tg_custom_call *call)
{
    tg_octets file = tg_octets_argument(call, 0);
    if (tg_image_is("PNG", file))
        return tg_decode_png(call);
    if (tg_image_is("JPEG", file))
        return tg_decode_jpeg(call);
    return tg_image_refuse_format(call, "PNG or JPEG");
}

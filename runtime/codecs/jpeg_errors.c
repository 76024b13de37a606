#include "runtime/codecs/jpeg_errors.h"

#include <jerror.h>

static void on_error(j_common_ptr jpeg)
{
    tg_escape *escape = &((tg_jpeg_errors *)jpeg->err)->escape;
    int code = jpeg->err->msg_code;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    if (code == JERR_OUT_OF_MEMORY || code == JERR_NO_BACKING_STORE)
        TG_ESCAPE(escape, TG_OUT_OF_MEMORY, "out of memory");
    if (!jpeg->is_decompressor)
        TG_ESCAPE(escape, TG_FAILED, "libjpeg failed: %s", message);
    if (code == JWRN_JPEG_EOF)
        TG_ESCAPE(escape, TG_GUARD_FAILED, "the JPEG file is truncated: it ends after %zu bytes",
                  tg_octets_argument(escape->call, 0).size);
    TG_ESCAPE(escape, TG_GUARD_FAILED, "the JPEG file is corrupt or unsupported: %s", message);
}

/* Cameras and editors make such files. After any other warning, libjpeg would make pixels up. */
static bool is_harmless(int code)
{
    return code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
           code == JWRN_NOT_SEQUENTIAL;
}

static void on_message(j_common_ptr jpeg, int level)
{
    bool is_warning = level < 0;
    if (is_warning && !is_harmless(jpeg->err->msg_code))
        on_error(jpeg);
}

struct jpeg_error_mgr *tg_jpeg_error_manager(tg_jpeg_errors *errors)
{
    jpeg_std_error(&errors->manager);
    errors->manager.error_exit = on_error;
    errors->manager.emit_message = on_message;
    return &errors->manager;
}

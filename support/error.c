#include "support/error.h"

void tg_error_set(tg_error *error, tg_status status, const char *format, ...)
{
    if (error->status)
        return;
    error->status = status;
    va_list arguments;
    va_start(arguments, format);
    tg_text_vprintf(&error->message, format, arguments);
    va_end(arguments);
}

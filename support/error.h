/* A status with a message. The first failure sticks, so a caller may check once, at the end. */
#ifndef TG_SUPPORT_ERROR_H
#define TG_SUPPORT_ERROR_H

#include "support/text.h"

/* The same as in runtime/tgabi.h, which must stand alone. Also the tool's exit statuses. */
#ifndef TG_STATUS_DEFINED
#define TG_STATUS_DEFINED
typedef enum {
    TG_OK,
    TG_FAILED,
    TG_BAD_ARGUMENT,
    TG_GUARD_FAILED,
    TG_UNSUPPORTED,
    TG_MALFORMED,
    TG_OUT_OF_MEMORY,
    TG_CANCELLED,
} tg_status;
#endif

/* Starts as {.message.arena = arena}. */
typedef struct {
    tg_status status;
    tg_text message;
} tg_error;

void tg_error_set(tg_error *error, tg_status status, const char *format, ...) TG_PRINTF(3);

/* Records a failure and is false, for `return tg_fail(...)`. */
#define tg_fail(...) (tg_error_set(__VA_ARGS__), tg_false())

static inline bool tg_false(void)
{
    return false;
}

#endif

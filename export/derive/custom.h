/* The ops that tgexport does not know: who computes them, or the error that lists them. */
#ifndef TG_EXPORT_DERIVE_CUSTOM_H
#define TG_EXPORT_DERIVE_CUSTOM_H

#include "export/derive/registry.h"

/* "mylib.blur.default" is "mylib::blur" to the host, and mylib_blur in C. */
const char *tg_custom_name(tg_arena *arena, const char *op);
const char *tg_custom_function_name(tg_arena *arena, const char *op);

/* Whether `customs` compute `op`. A function from --op-source takes the place of a known op too. */
bool tg_is_custom(tg_arena *arena, const tg_customs *customs, const tg_registry *registry,
                  const char *op);

/* Lists each op with its count and its first line, unless there are none. */
typedef TG_LIST(const tg_origin *) tg_origins;
void tg_reject_unsupported(tg_builder *b, const char *model, tg_origins calls);

#endif

/* Small models that call one op each, for opcheck. */
#ifndef TG_AOT_COMMANDS_SAMPLES_H
#define TG_AOT_COMMANDS_SAMPLES_H

#include "export/trace/trace.h"

/* The name of the first overload of a schema. */
const char *tg_schema_name(tg_arena *arena, const char *schema);
/* A trace with two dimensions, which returns the op's results. NULL if none can be made. Any file
 * that it needs goes in `folder`. */
tg_trace *tg_sample_of(tg_arena *arena, const char *schema, const char *folder, tg_error *error);

#endif

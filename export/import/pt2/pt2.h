/* The front end for the archives of torch.export.save. */
#ifndef TG_EXPORT_IMPORT_PT2_PT2_H
#define TG_EXPORT_IMPORT_PT2_PT2_H

#include "export/trace/trace.h"

/* NULL on failure. `name` is for messages; `model_name` picks one of several, and may be NULL. The
 * weights may point into `file`. Without `needs_weights`, the larger ones are not read, and the
 * trace serves only to be verified. */
tg_trace *tg_pt2_import(tg_arena *arena, tg_bytes file, const char *name, const char *model_name,
                        bool needs_weights, tg_customs customs, tg_error *error);

#endif

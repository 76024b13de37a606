/* The front end for the archives of torch.export.save. */
#ifndef TG_EXPORT_PT2_PT2_H
#define TG_EXPORT_PT2_PT2_H

#include "export/dynamic.h"

typedef struct {
    tg_dynamics dynamics;
    bool is_strict; /* keeps the lower bounds that are usually the tracer's own */
} tg_import_options;

/* NULL on failure. `name` is for messages. The graph does not refer to `file`. */
tg_graph *tg_pt2_import(tg_arena *arena, tg_bytes file, const char *name,
                        const tg_import_options *options, tg_error *error);

#endif

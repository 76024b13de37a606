/* .tg, the text form of a trace. docs/text-format.md describes it. */
#ifndef TG_EXPORT_IMPORT_TEXT_TEXT_H
#define TG_EXPORT_IMPORT_TEXT_TEXT_H

#include "export/trace/trace.h"

enum { TG_TEXT_FORMAT = 1 };

/* NULL on failure. Weights are looked for beside `path`. */
tg_trace *tg_text_read(tg_arena *arena, tg_bytes file, const char *path, tg_error *error);

/* Adds one statement, made at `origin`, to a trace. A weight names no file, and has `data`, or for
 * NULL only its shape. */
bool tg_text_add(tg_arena *arena, tg_trace *trace, const char *line, const tg_origin *origin,
                 const tg_bytes *data, tg_error *error);

/* Without the weights, and without the folders that the model's source files lay in. */
const char *tg_text_to_ship(tg_arena *arena, const tg_trace *trace);
/* Reads that back. Its weights have only their shapes. TG_UNSUPPORTED if they lack those. */
tg_trace *tg_text_read_shipped(tg_arena *arena, tg_bytes file, const char *path, tg_error *error);
/* Writes x.tg and, if there are weights, x.safetensors. */
bool tg_text_save(tg_arena *arena, const tg_trace *trace, const char *path, tg_error *error);

/* `raw` as a string of the format, quotes included. */
const char *tg_text_quote(tg_arena *arena, const char *raw);

#endif

/* The files that travel inside tgexport, so that it works wherever it is copied to. */
#ifndef TG_AOT_EMBEDDED_H
#define TG_AOT_EMBEDDED_H

#include "support/text.h"
#include "support/zip.h"

/* runtime/, compiled into one object whose only global symbols are the ABI's functions. */
tg_bytes tg_embedded_runtime(void);
/* runtime/extras/ and runtime/codecs/, as archives. */
tg_bytes tg_embedded_extras(void);
tg_bytes tg_embedded_codecs(void);
/* The files of share/report/. */
tg_members tg_embedded_report(tg_arena *arena);
/* libtgrt.so, for Python. */
tg_bytes tg_embedded_loader(void);
/* The sources of both, with runtime.mk. */
tg_members tg_embedded_runtime_sources(tg_arena *arena);
/* The sources of python/tgexport. */
tg_members tg_embedded_python(tg_arena *arena);
const char *tg_embedded_abi_header(void);
/* The same, for a compiler that has no header of the system. */
const char *tg_standalone_abi_header(tg_arena *arena);
/* `source` after the headers that it is written against. */
const char *tg_with_prelude(tg_arena *arena, const char *source);

#endif

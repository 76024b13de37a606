/* The folder that holds tuning records, and the runtime as compiled for other machines. */
#ifndef TG_AOT_CACHE_H
#define TG_AOT_CACHE_H

#include "support/error.h"

#define TG_RECORD_EXTENSION ".record"
#define TG_RUNTIME_EXTENSION ".runtime"

/* NULL if there is no place for it. It may not exist yet. */
const char *tg_cache_folder(tg_arena *arena, tg_error *error);
/* 16 hexadecimal digits, to name an entry by its key. */
const char *tg_hash_of(tg_arena *arena, const char *text);

#endif

#include "aot/cache.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/loader/format.h"

/* A relative XDG_CACHE_HOME does not count, as its standard says. */
const char *tg_cache_folder(tg_arena *arena, tg_error *error)
{
    const char *own = getenv("TG_CACHE_DIR"), *xdg = getenv("XDG_CACHE_HOME"),
               *home = getenv("HOME");
    if (own && *own)
        return own;
    if (xdg && *xdg == '/')
        return tg_format(arena, "%s/tgexport", xdg);
    if (home && *home)
        return tg_format(arena, "%s/.cache/tgexport", home);
    tg_error_set(error, TG_FAILED, "there is no folder for the cache: set TG_CACHE_DIR");
    return NULL;
}

const char *tg_hash_of(tg_arena *arena, const char *text)
{
    tg_checksum sum = tg_checksum_of(text, strlen(text));
    return tg_format(arena, "%s", strchr(sum.text, ':') + 1);
}

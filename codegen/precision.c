#include <string.h>

#include "codegen/codegen.h"

const char *tg_precision_name(tg_precision precision)
{
    return TG_ROWS(TG_PRECISIONS)[precision].name;
}

bool tg_precision_named(const char *name, tg_precision *out)
{
    static const tg_kind rows[] = {TG_PRECISIONS(TG_KIND)};
    for (size_t i = 0; name && i < TG_COUNT(rows); i++) {
        if (strcmp(name, rows[i].name) == 0) {
            *out = (tg_precision)i;
            return true;
        }
    }
    return false;
}

/* What the names of a trace stand for. */
#include "export/derive/derive.h"

const tg_named *tg_define(tg_builder *b, tg_derivation *d, const char *name, tg_named named)
{
    tg_named *own = tg_duplicate(b->arena, &named, 1, sizeof named);
    if (!name)
        return own;
    tg_named *before = tg_map_get(&d->names, name);
    if (before)
        d->recorded = (tg_map){.arena = b->arena}; /* the same text may now be another size */
    if (d->blocks.count)
        TG_PUSH(b->arena, d->hidden, {name, before});
    if (named.number)
        tg_name_symbol(b, d, named.number->as.scalar, name);
    tg_map_put(&d->names, name, own);
    return own;
}

tg_tensor *tg_tensor_named(const tg_derivation *d, const tg_phrase *phrase)
{
    const tg_named *named =
        phrase && phrase->kind == TG_FORMULA ? tg_map_get(&d->names, phrase->text) : NULL;
    return named ? named->tensor : NULL;
}

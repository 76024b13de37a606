/* Common subexpressions: a node that repeats an earlier one is replaced by it. */
#include "codegen/passes/passes.h"

typedef struct {
    tg_map seen;
    tg_text key;
} duplicates;

static tg_value earlier_twin(tg_builder *b, tg_value node, void *context)
{
    (void)b;
    duplicates *d = context;
    if (tg_has_effect(node))
        return NULL;
    d->key.length = 0;
    tg_text_append(&d->key, (char[]){(char)node->primitive, (char)node->dtype}, 2);
    /* A twin in a region may not have run, which does not matter if it never takes a step. */
    bool takes_step = !node->is_constant || !(tg_is_view(node) || tg_has_trait(node, TG_IS_LEAF) ||
                                              node->primitive == TG_PACK);
    size_t stretch = takes_step ? node->stretch : 0;
    tg_text_append(&d->key, (const char *)&stretch, sizeof stretch);
    tg_text_append(&d->key, (const char *)&node->shape, sizeof node->shape);
    tg_text_append(&d->key, (const char *)&node->as, sizeof node->as);
    tg_text_append(&d->key, (const char *)node->operands, node->operand_count * sizeof(tg_value));
    void **twin = tg_map_slot(&d->seen, d->key.data, d->key.length);
    if (*twin)
        return *twin;
    *twin = node;
    return NULL;
}

bool tg_merge_duplicates(tg_builder *b)
{
    tg_arena keys = {0};
    bool changed = tg_rewrite(b, earlier_twin, &(duplicates){{.arena = &keys}, {.arena = &keys}});
    tg_arena_free(&keys);
    return changed;
}

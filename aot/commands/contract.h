/* Holds what one entry point takes and gives against its successor's, by their manifests. */
#ifndef TG_AOT_COMMANDS_CONTRACT_H
#define TG_AOT_COMMANDS_CONTRACT_H

#include "aot/commands/command.h"

typedef struct {
    tg_arena *arena;
    json_t *list;
    const char *entry; /* that is being compared, or NULL */
} tg_changes_found;

/* `call` is one that shows it, or NULL. */
void tg_add_change(tg_changes_found *found, bool breaks, const char *call, const char *format, ...)
    TG_PRINTF(4);
/* Whatever is not proved to be harmless breaks. */
void tg_compare_contracts(tg_changes_found *found, const json_t *old, const json_t *new);

#endif

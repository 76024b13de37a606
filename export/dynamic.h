/* --dynamic: which axes the user needs to stay dynamic, and what to call them. */
#ifndef TG_EXPORT_DYNAMIC_H
#define TG_EXPORT_DYNAMIC_H

#include "export/builder.h"

typedef struct {
    const char *text;  /* as given */
    const char *input; /* NULL for every input */
    int axis;
    const char *name; /* may be NULL */
} tg_dynamic;

typedef TG_LIST(tg_dynamic) tg_dynamics;

/* "[INPUT.]dimAXIS[=NAME]" */
bool tg_dynamic_parse(tg_arena *arena, const char *text, tg_dynamic *out, tg_error *error);
/* Names and ties the dimensions, once the graph has its inputs. */
void tg_dynamics_declare(tg_builder *b, const tg_dynamics *dynamics);
/* Rejects a finished graph whose guards leave a declared axis only one size. */
void tg_dynamics_verify(tg_builder *b, const tg_dynamics *dynamics);

#endif

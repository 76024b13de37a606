/* The two stacks of a report. */
#ifndef TG_EXPORT_VERIFY_STACKS_H
#define TG_EXPORT_VERIFY_STACKS_H

#include "export/verify/verify.h"

typedef struct {
    tg_frames user;
    tg_frames library;       /* the framework's stack is these, the op, and tgexport's own steps */
    const tg_origin *origin; /* has the op; may be NULL */
    tg_frames steps;
    const char *need; /* what the last step asked for; may be NULL */
    const char *note; /* about the user's stack; may be NULL */
} tg_stacks;

tg_stacks tg_stacks_of(const tg_graph *graph, const tg_violation *violation,
                       tg_symboliser *symboliser, bool is_full);
void tg_stacks_print(tg_text *out, const tg_stacks *stacks, bool is_full);
/* Sets "user_stack" and "framework_stack" in `object`. */
void tg_stacks_describe(tg_arena *arena, const tg_stacks *stacks, json_t *object);

#endif

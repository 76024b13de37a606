/* This process's own call stack. Capturing one is cheap; libdw names its frames only when asked. */
#ifndef TG_SUPPORT_STACK_H
#define TG_SUPPORT_STACK_H

#include "support/map.h"

typedef struct {
    const char *file;
    int line; /* 0 if it is not known */
    const char *function;
    const char *code; /* may be NULL */
} tg_frame;

#define TG_HERE ((tg_frame){__FILE__, __LINE__, __func__})

typedef TG_LIST(tg_frame) tg_frames;
typedef TG_LIST(void *) tg_stack;

tg_stack tg_stack_capture(tg_arena *arena);

/* Starts as {.known.arena = arena}. */
typedef struct {
    tg_map known; /* tg_frames, by address */
    struct Dwfl *process;
} tg_symboliser;

/* Outermost first, from main on, with inlined calls as frames of their own. Without debug
 * information, a frame's file is that of its library. */
tg_frames tg_stack_frames(tg_symboliser *symboliser, tg_stack stack);
void tg_symboliser_close(tg_symboliser *symboliser);

#endif

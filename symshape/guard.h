/* Guards: the conditions that could not be proved, and so are checked on every call. */
#ifndef TG_SYMSHAPE_GUARD_H
#define TG_SYMSHAPE_GUARD_H

#include "support/stack.h"
#include "symshape/expr.h"

/* A place in the user's model. */
typedef struct {
    const char *op;     /* such as "aten.conv2d.default"; may be NULL */
    const char *module; /* such as "layer1.0.conv1"; may be empty */
    size_t frame_count;
    const tg_frame *frames; /* outermost first */
    const char *operands;   /* their shapes; may be NULL */
} tg_origin;

typedef enum {
    TG_GUARD_RANGE,    /* a range that the model declares */
    TG_GUARD_RECORDED, /* noted by the tracer, which does not say whose it is */
    TG_GUARD_NEEDED,   /* an op or an assertion needs it */
} tg_guard_kind;

typedef struct tg_guard {
    tg_guard_kind kind;
    tg_expr condition;
    const char *reason;      /* may be NULL, but not for TG_GUARD_NEEDED */
    const tg_origin *origin; /* may be NULL */
    tg_expr subject;         /* for TG_GUARD_RANGE: what must lie in `range` */
    tg_range range;
    tg_frame site;    /* where tgexport asked for it */
    tg_stack steps;   /* and how it came there */
    bool is_deferred; /* it is listed only to be held against promises; a branch checks it */
} tg_guard;

/* Makes the guard's condition hold from here on, and keeps the guard unless it is proved already.
 * Fails, changing nothing, if the condition is false at the traced sizes. */
bool tg_assume(tg_shapes *s, tg_guard guard);
bool tg_assume_range(tg_shapes *s, tg_expr subject, tg_range range, const tg_origin *origin);
/* Keeps the guard even if it follows from others, and even if the traced sizes break it. */
void tg_impose_range(tg_shapes *s, tg_expr subject, tg_range range);

/* Makes `condition` hold until it is forgotten. Whoever calls this sees to it that it is checked.
 */
void tg_learn(tg_shapes *s, tg_expr condition);
/* The same for what holds of an integer by the way that it was made. */
void tg_learn_range(tg_shapes *s, tg_expr subject, tg_range range);

typedef struct {
    size_t facts, lessons, guards;
} tg_moment;

tg_moment tg_now(const tg_shapes *s);
/* Forgets what has been learnt since. What has been assumed stays. */
void tg_forget_since(tg_shapes *s, tg_moment moment);

/* Whether the frame is not the user's own, but of an installed library. */
bool tg_is_library_frame(const tg_frame *frame);

/* The innermost frame that is the user's own, else the innermost. NULL if there is none. */
const tg_frame *tg_origin_frame(const tg_origin *origin);
/* Such as "model.py:31 (encoder.layer.0)". Empty if nothing is known. */
const char *tg_origin_text(tg_arena *arena, const tg_origin *origin);

#endif

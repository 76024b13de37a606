/* A SPEC of --dynamic: what the user needs of an axis. */
#ifndef TG_EXPORT_TRACE_DYNAMIC_H
#define TG_EXPORT_TRACE_DYNAMIC_H

#include "support/error.h"
#include "symshape/expr.h"

typedef enum { TG_MUST_VARY, TG_MAY_VARY, TG_STAYS_FIXED } tg_demand;

/* The axis is factor * name + offset. */
typedef struct {
    const char *input; /* NULL for every input */
    int axis;          /* TG_NO_AXIS for an input that is a number */
    tg_demand demand;
    const char *name; /* may be NULL */
    int64_t factor, offset;
    tg_range promise; /* on the axis; a bound that is left out is none */
} tg_dynamic;

typedef TG_LIST(tg_dynamic) tg_dynamics;

bool tg_dynamic_parse(tg_arena *arena, const char *text, tg_dynamic *out, tg_error *error);
/* Appends each of those that commas or spaces separate. */
bool tg_dynamics_parse(tg_arena *arena, const char *text, tg_dynamics *out, tg_error *error);
const char *tg_dynamic_text(tg_arena *arena, const tg_dynamic *dynamic);
/* The SPEC that governs an axis: one that names the input before one that does not, else the last.
 */
const tg_dynamic *tg_dynamic_for(const tg_dynamics *dynamics, const char *input, int axis);

static inline bool tg_is_bounded(tg_range range)
{
    return range.min > -TG_UNBOUNDED || range.max < TG_UNBOUNDED;
}

#define TG_NO_BOUNDS ((tg_range){-TG_UNBOUNDED, TG_UNBOUNDED})

/* Reads "1..64", "1.." or "..64" and moves past it. False if none is next, or it is empty. */
bool tg_range_read(const char **text, tg_range *out);
const char *tg_range_spelled(tg_arena *arena, tg_range range);

#endif

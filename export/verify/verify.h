/* Derives a trace, and holds what the graph needs against what the user declared. */
#ifndef TG_EXPORT_VERIFY_VERIFY_H
#define TG_EXPORT_VERIFY_VERIFY_H

#include <jansson.h>

#include "export/derive/derive.h"

/* What a violation is about. */
typedef enum { TG_ABOUT_MODEL, TG_ABOUT_PROMISE, TG_ABOUT_STATIC_TRACE } tg_concern;

/* With the name that a report in JSON gives. */
// clang-format off
#define TG_VIOLATIONS(X) \
    X(TG_FIXED, "fixed", TG_ABOUT_MODEL) /* it allows an axis only one size */ \
    X(TG_BRANCH_ON_DATA, "branch_on_data", TG_ABOUT_MODEL) \
    X(TG_OUT_OF_RANGE, "range", TG_ABOUT_PROMISE) \
    X(TG_RELATED, "related", TG_ABOUT_PROMISE) \
    X(TG_INDIVISIBLE, "divisibility", TG_ABOUT_PROMISE) \
    X(TG_BRANCH_ON_SIZE, "branch_on_size", TG_ABOUT_PROMISE) \
    X(TG_UNPROVED, "unproved", TG_ABOUT_PROMISE) /* under --strict: not proved, and not refuted */ \
    X(TG_MIXED_SLICES, "mixed_slices", TG_ABOUT_STATIC_TRACE) \
    X(TG_SUSPECT_NUMBER, "suspect_number", TG_ABOUT_STATIC_TRACE) \
    X(TG_STATIC_TRACE, "static_trace", TG_ABOUT_STATIC_TRACE)
// clang-format on

typedef enum { TG_VIOLATIONS(TG_ENUMERATOR) } tg_violation_kind;
TG_PROPERTY(tg_concern_of, tg_violation_kind, TG_VIOLATIONS, 0)

typedef struct {
    tg_violation_kind kind;
    const char *finding;     /* what the model does, to follow "but" */
    const tg_declared *axis; /* may be NULL, as may the next three */
    const tg_origin *origin;
    const tg_guard *guard;
    const int64_t *example; /* a value for each symbol, at which the guard fails */
    tg_frame site;          /* where tgexport found it, if there is no guard */
    const tg_guard *cause;  /* for a guard without a line: one like it that an op needs, if any */
} tg_violation;

typedef struct {
    tg_derivation *derivation;
    TG_LIST(tg_violation) violations;
    bool has_remedy;
    tg_dynamics remedy; /* SPECs to give instead, which have been seen to pass */
} tg_verdict;

/* False only if the trace cannot be derived. Without violations, the derivation's graph has the
 * declared ranges as guards, and is ready for code generation. */
bool tg_verify(tg_arena *arena, const tg_trace *trace, bool is_strict, tg_verdict *out,
               tg_error *error);

typedef struct {
    bool shows_all_frames, has_colour;
} tg_report_style;

/* In lines that are safe to print. */
const char *tg_report_text(const tg_verdict *verdict, tg_report_style style);
json_t *tg_report_json(const tg_verdict *verdict, tg_report_style style);
/* Each dimension, guard and result, with where it comes from. */
const char *tg_explanation_text(const tg_verdict *verdict, tg_report_style style);

/* All that a page needs to show one entry point: its calls, dimensions, violations, guards and
 * branches. `verdict` is that of the trace, even if it could not be derived to its end. */
json_t *tg_outline_json(const tg_verdict *verdict, tg_report_style style);

/* Between the files of this folder. */

/* The symbol that an axis is a form of, or NULL if it is NULL or static, or has several. */
static inline const tg_symbol *tg_symbol_of(const tg_declared *axis)
{
    int64_t factor, offset;
    return axis ? tg_expr_as_linear(axis->size, &factor, &offset) : NULL;
}

/* static_trace.c: what speaks against a thawed axis. False if nothing does. */
bool tg_find_mixing(tg_verdict *verdict, const tg_declared *axis);
bool tg_find_suspects(tg_verdict *verdict, const tg_declared *axis);

/* remedy.c: SPECs that avoid the first violation. Each attempt gives up more. False if there are
 * none. */
bool tg_propose(const tg_verdict *verdict, int attempt, tg_dynamics *out);
/* The SPECs of the derivation, with each axis of `symbol` static. */
tg_dynamics tg_with_static(const tg_derivation *d, const tg_symbol *symbol);

#endif

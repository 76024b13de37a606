/* A trace: a model as a list of statements, as each front end reads it and a .tg file spells it.
 *
 * A trace knows no shapes but those it was told, and its sizes are text. So it can be derived into
 * a graph any number of times, each with other axes dynamic. */
#ifndef TG_EXPORT_TRACE_TRACE_H
#define TG_EXPORT_TRACE_TRACE_H

#include "export/graph/graph.h"
#include "export/trace/dynamic.h"
#include "support/array.h"

/* A place in a text, for a caret to point at. */
typedef struct {
    const char *file;
    int line;
    const char *line_start, *at;
} tg_position;

typedef enum {
    TG_FORMULA, /* a name, None, a dtype, a number, or arithmetic on sizes */
    TG_QUOTED,
    TG_LISTED,
} tg_phrase_kind;

typedef struct tg_phrase {
    tg_phrase_kind kind;
    const char *text;
    const char *keyword; /* of an argument that is not positional */
    TG_LIST(struct tg_phrase) items;
    const tg_position *position; /* may be NULL */
} tg_phrase;

/* What a statement defines. */
typedef struct {
    const char *name; /* NULL for a result that is dropped */
    bool is_tensor;   /* whether the next two are given */
    tg_dtype dtype;
    tg_phrase sizes; /* "?name" takes any size and names it; "?" only takes it */
} tg_variable;

typedef enum {
    TG_DECLARE_DIM,    /* `traced`, `range` */
    TG_DECLARE_INPUT,  /* `label`; for an integer, its dimension in `value` */
    TG_DECLARE_WEIGHT, /* `array` */
    TG_DECLARE_STATE,  /* `array` is its first value; its sizes may change where its type has "?" */
    TG_KEEP,           /* `value` is what that state holds in the next call */
    TG_ASSIGN,         /* `value` */
    TG_CALL,           /* `label` is the op, `value` lists its arguments; `written` */
    TG_ASSUME,   /* `value` held when the model was traced, and its course depended on that; `label`
                    may say why */
    TG_ASSERT,   /* `value` must hold; `label` is the message, if any */
    TG_RETURN,   /* `value` is the output `label` */
    TG_BEGIN_IF, /* `value` */
    TG_BEGIN_ELSE,
    TG_BEGIN_LOOP,  /* `value` lists the first values of its results; `written` */
    TG_GO_ON_WHILE, /* `value` */
    TG_YIELD,       /* `value` lists what a branch gives, or what the next round of a loop gets */
    TG_END_IF,
    TG_END_LOOP,
    TG_STATEMENT_KIND_COUNT,
} tg_statement_kind;

typedef struct {
    tg_statement_kind kind;
    TG_LIST(tg_variable) results;
    const char *label;
    tg_phrase value;
    int64_t traced;
    tg_range range;
    tg_array array;          /* its data is NULL if only shapes were asked for */
    tg_phrase written;       /* lists the tensors that a custom op or a loop changes */
    bool shares;             /* whether an op that may return a view, such as reshape, does */
    const tg_origin *origin; /* may be NULL */
} tg_statement;

/* What may stand in for the ops that tgexport does not know. */
typedef struct {
    tg_map functions; /* the names that --op-source defines */
    bool allows_fallback;
} tg_customs;

/* Of one entry point. */
typedef struct tg_trace {
    const char *name;      /* for messages */
    const char *entry;     /* NULL for a model that has one, without a name */
    struct tg_trace *next; /* entry point; they all declare the same states */
    TG_LIST(tg_statement) statements;
    /* Such as "PyTorch 2.13.0". Such a tracer freezes the static sizes that the model reads, and
     * takes dynamic ones to be at least 2. NULL for a trace that spells out every size it uses. */
    const char *traced_by;
    tg_dtype default_real; /* PyTorch's default dtype, if the tracer has said */
    const char *signature; /* JSON, or NULL */
    tg_dynamics dynamics;  /* for an export that gives none */
    bool is_trusted;       /* as by --trust-trace */
    tg_customs customs;
    TG_LIST(const char *) warnings; /* of the tracer */
    const char *verification;       /* JSON that says how it was compared with its model, or NULL */
} tg_trace;

/* "file:line:column: message", then the line, and a caret. */
const char *tg_position_text(tg_arena *arena, const tg_position *position, const char *message);
/* Whether formulas give `word` a meaning of their own. */
bool tg_is_reserved_word(const char *word);

#endif

/* What the parts of the importer share. Everything in an archive is untrusted: a function that
 * meets what it cannot take rejects the build, and so does not return. */
#ifndef TG_EXPORT_IMPORT_PT2_IMPORTER_H
#define TG_EXPORT_IMPORT_PT2_IMPORTER_H

#include <jansson.h>

#include "export/derive/custom.h"
#include "export/import/pt2/pt2.h"
#include "symshape/parse.h"

/* What a name in the graph stands for: a formula, or a stored tensor that may never be needed. */
typedef struct {
    const char *formula;
    const char *stored;
    bool
        is_about_layout; /* a stride or an offset, or made from one: there is no such number here */
} pt2_named;

/* The names of a graph or a subgraph. */
typedef struct {
    const json_t *graph;
    tg_map names;
} pt2_scope;

/* The nesting of the arguments or of the result. A leaf has no type. */
typedef struct pt2_tree {
    const char *type;
    json_t *key; /* in its parent, if that has keys */
    size_t count;
    struct pt2_tree *children;
} pt2_tree;

typedef struct {
    const char *name;
    const json_t *meta;     /* of an input that is a tensor */
    const json_t *integer;  /* of one that is a symbolic integer: its size */
    const char *formula;    /* of one that tracing made a constant number */
    const char *graph_name; /* of one that is not constant */
    json_t *description;    /* for the signature: its slot, or its constant value */
    const pt2_tree *node;
} pt2_leaf;

typedef TG_LIST(pt2_leaf) pt2_leaves;

typedef struct {
    tg_builder *b; /* for its errors, and its shapes as scratch */
    tg_trace *trace;
    const char *name;
    const char *model_name; /* among those of the archive */
    tg_map members;         /* tg_bytes, by their path below the archive's folder */
    json_t *owned;          /* keeps all JSON alive until the import ends, however it does */
    const json_t *model, *module, *notes; /* the last may be NULL */
    const tg_registry *registry;

    pt2_scope top;
    pt2_tree arguments, result; /* the children of `arguments` are the parameters of forward */
    size_t positional_count;
    pt2_leaves argument_leaves, result_leaves;
    size_t input_count, output_count;

    tg_map configs;                /* of the weights and the constants, by folder */
    tg_map stored;                 /* variables, by the tensor's name in the model */
    tg_map files;                  /* statements that declare weights, by member */
    tg_map symbols, sizes;         /* tg_expr, by PyTorch's name and by SymPy's text */
    TG_LIST(tg_symbol *) named;    /* the symbols from data that have a name in the trace */
    TG_LIST(tg_expr) false_checks; /* that PyTorch is known to record */
    tg_map taken;                  /* the names in the trace */
} pt2_importer;

/* Each file uses only those before it. */

/* archive.c: fills in the members, or says what else the file is. */
void pt2_open(pt2_importer *in, tg_bytes file, bool needs_weights);

/* json.c. An "object" may be NULL or of another type, which is reported as damage. */
_Noreturn void pt2_damaged(pt2_importer *in, const char *what);
json_t *pt2_own(pt2_importer *in, json_t *value);
json_t *pt2_parse(pt2_importer *in, const char *text, size_t length, const char *what);
json_t *pt2_read(pt2_importer *in, const char *member);
json_t *pt2_field(pt2_importer *in, const json_t *object, const char *key);
json_t *pt2_array(pt2_importer *in, const json_t *object, const char *key);
int64_t pt2_integer(pt2_importer *in, const json_t *value);
/* The arena's own copy. */
const char *pt2_string(pt2_importer *in, const json_t *value);
const char *pt2_string_field(pt2_importer *in, const json_t *object, const char *key);
/* A union is an object with one key. Gives the key. */
const char *pt2_variant(pt2_importer *in, const json_t *value, json_t **out_payload);
/* NULL if the type is supported. Otherwise what to tell the user. */
const char *pt2_dtype(pt2_importer *in, const json_t *code, tg_dtype *out);
const json_t *pt2_meta(pt2_importer *in, const pt2_scope *scope, const char *name);
const json_t *pt2_argument_at(pt2_importer *in, const json_t *node, size_t index);
size_t pt2_argument_count(pt2_importer *in, const json_t *node);

/* origin.c */
const tg_origin *pt2_origin(pt2_importer *in, const json_t *node);
tg_origin *pt2_origin_at(pt2_importer *in, const char *traceback);

/* names.c */
/* A name like `wanted` that the trace does not have yet. */
const char *pt2_fresh_name(pt2_importer *in, const char *wanted);
/* Gives a name of the graph a fresh variable. NULL for NULL. */
const char *pt2_define(pt2_importer *in, pt2_scope *scope, const char *name);
void pt2_alias(pt2_importer *in, pt2_scope *scope, const char *name, pt2_named named);
const pt2_named *pt2_look_up(pt2_importer *in, const pt2_scope *scope, const char *name);
/* Adds a statement at the builder's origin. `result` may be NULL. */
void pt2_add(pt2_importer *in, tg_statement statement, const tg_variable *result);
/* result = op(arguments), where the last argument is followed by NULL */
void pt2_add_call(pt2_importer *in, const char *result, const char *op,
                  const tg_phrase *const *arguments);

/* signature.c */
void pt2_read_signature(pt2_importer *in);
/* The argument that a guard's path, such as L['x'][0].size()[1], begins with, or NULL. */
const pt2_leaf *pt2_leaf_at(pt2_importer *in, const char *path, const char **out_rest);
const char *pt2_signature_text(pt2_importer *in);

/* sizes.c */
/* Declares each symbol of the inputs as a dimension. */
void pt2_declare_dims(pt2_importer *in);
tg_phrase pt2_size(pt2_importer *in, const json_t *size);
/* The variable for a number of the graph. One that comes from data is named after its symbol. */
const char *pt2_number_variable(pt2_importer *in, pt2_scope *scope, const char *name);
/* Forgets the names of the symbols from data, all but the first `count`. */
void pt2_forget_symbols(pt2_importer *in, size_t count);
/* A variable of the type in `meta`. */
tg_variable pt2_tensor_variable(pt2_importer *in, const char *name, const json_t *meta);
void pt2_add_guards(pt2_importer *in);
/* `resolver` gets the importer. */
void pt2_add_guard(pt2_importer *in, const char *condition, tg_resolver *resolver);
/* torchvision says that nms keeps at least two boxes. This notes that it need not. */
void pt2_doubt_nms(pt2_importer *in, const json_t *meta);
bool pt2_is_false_check(pt2_importer *in, const pt2_scope *scope, const char *name);
/* Whether two tensors were traced with their elements, in row-major order, at the same offsets. */
bool pt2_lie_alike(pt2_importer *in, const json_t *meta, const json_t *other_meta);
/* Lists the axes from the outermost in memory. False unless the tensor starts its storage and has
 * no gaps. */
bool pt2_memory_order(pt2_importer *in, const json_t *meta, tg_phrase *order, bool *is_row_major);

/* stored.c: the variable that holds a stored tensor, which is declared when first asked for. */
const char *pt2_stored(pt2_importer *in, const char *name);

/* values.c */
const char *pt2_formula_of(pt2_importer *in, const pt2_scope *scope, const char *name);
/* The name in an argument such as {"as_tensor": {"name": "x"}}, or NULL if it is not one name. */
const char *pt2_name_in(pt2_importer *in, const json_t *argument);
/* A device, layout or memory format changes no value, and gives a phrase without text. */
tg_phrase pt2_argument(pt2_importer *in, const pt2_scope *scope, const json_t *argument);
/* With lists of tensors spread out. A result that has no name is NULL. */
typedef TG_LIST(const char *) pt2_names;
pt2_names pt2_result_names(pt2_importer *in, const json_t *node);
/* Gives a result of the graph a fresh variable, with its type if it is a tensor. */
tg_variable pt2_result(pt2_importer *in, pt2_scope *scope, const char *name);

/* notes.c */
void pt2_read_notes(pt2_importer *in);

/* custom.c */
void pt2_add_custom(pt2_importer *in, pt2_scope *scope, const json_t *node);

/* nodes.c, and subgraphs.c for the nodes that run other graphs. Graphs nest, so these two call each
 * other. */
void pt2_reject_unsupported_ops(pt2_importer *in);
void pt2_add_nodes(pt2_importer *in, pt2_scope *scope);
bool pt2_runs_subgraph(pt2_importer *in, const json_t *node, const char *op);
void pt2_add_subgraphs(pt2_importer *in, pt2_scope *scope, const json_t *node);

#endif

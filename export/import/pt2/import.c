/* The course of an import, and the graph's inputs and outputs. */
#include <inttypes.h>
#include <string.h>

#include "export/import/pt2/importer.h"

enum { SCHEMA_MAJOR = 8 };

static void read_model(pt2_importer *in)
{
    tg_builder *b = in->b;
    in->model = pt2_read(in, tg_format(b->arena, "models/%s.json", in->model_name));
    int64_t major =
        pt2_integer(in, pt2_field(in, pt2_field(in, in->model, "schema_version"), "major"));
    const char *version = json_string_value(json_object_get(in->model, "torch_version"));
    in->trace->traced_by =
        tg_format(b->arena, "PyTorch %s", version ? version : "of unknown version");
    if (major != SCHEMA_MAJOR)
        tg_reject(b, TG_UNSUPPORTED,
                  "%s has schema %" PRId64 " (%s), and tgexport reads schema %d: %s", in->name,
                  major, in->trace->traced_by, SCHEMA_MAJOR,
                  major < SCHEMA_MAJOR ? "export it again with a newer PyTorch"
                                       : "use a newer tgexport, or export with PyTorch 2.13");
    in->module = pt2_field(in, in->model, "graph_module");
    in->top.graph = pt2_field(in, in->module, "graph");
}

static pt2_leaf *next_leaf(pt2_importer *in, pt2_leaves *leaves, size_t *taken)
{
    if (*taken == leaves->count)
        pt2_damaged(in, "the signature does not fit the graph");
    return &leaves->items[(*taken)++];
}

static json_t *describe_slot(pt2_importer *in, const char *role, size_t index)
{
    return pt2_own(in, json_pack("{sI}", role, (json_int_t)index));
}

static json_t *describe_constant(pt2_importer *in, const json_t *constant)
{
    json_t *payload;
    bool is_none = strcmp(pt2_variant(in, constant, &payload), "as_none") == 0;
    return pt2_own(in, json_pack("{sO}", "constant", is_none ? json_null() : payload));
}

static void read_argument(pt2_importer *in, pt2_leaf *leaf, const json_t *argument)
{
    if (!(leaf->graph_name = pt2_name_in(in, argument))) {
        tg_phrase constant = pt2_argument(in, &in->top, argument);
        leaf->formula = constant.kind == TG_FORMULA ? constant.text : NULL;
        leaf->description = describe_constant(in, argument);
        return;
    }
    leaf->description = describe_slot(in, "input", in->input_count++);
    if (json_object_get(argument, "as_tensor"))
        leaf->meta = pt2_meta(in, &in->top, leaf->graph_name);
    else if (json_object_get(argument, "as_sym_int"))
        leaf->integer =
            pt2_field(in, pt2_field(in, in->top.graph, "sym_int_values"), leaf->graph_name);
    else
        tg_reject(in->b, TG_UNSUPPORTED,
                  "the input %s is a symbolic float or bool: pass it as a tensor", leaf->name);
}

static const json_t *specs(pt2_importer *in, const char *key)
{
    return pt2_array(in, pt2_field(in, in->module, "signature"), key);
}

static void read_inputs(pt2_importer *in)
{
    const json_t *list = specs(in, "input_specs");
    size_t taken = 0;
    if (in->argument_leaves.count > TG_MAX_INPUTS)
        tg_reject(in->b, TG_OUT_OF_MEMORY, "%s has more than %d inputs, which is the limit",
                  in->name, TG_MAX_INPUTS);
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *spec;
        const char *kind = pt2_variant(in, json_array_get(list, i), &spec);
        if (strcmp(kind, "user_input") == 0 || strcmp(kind, "constant_input") == 0) {
            read_argument(in, next_leaf(in, &in->argument_leaves, &taken),
                          pt2_field(in, spec, *kind == 'u' ? "arg" : "value"));
        } else if (strcmp(kind, "parameter") == 0 || strcmp(kind, "buffer") == 0 ||
                   strcmp(kind, "tensor_constant") == 0) {
            const char *stored =
                pt2_string_field(in, spec, tg_format(in->b->arena, "%s_name", kind));
            pt2_alias(in, &in->top, pt2_string_field(in, pt2_field(in, spec, "arg"), "name"),
                      (pt2_named){.stored = stored});
        } else {
            tg_reject(in->b, TG_UNSUPPORTED, "inputs of the kind %s are not supported", kind);
        }
    }
    if (taken != in->argument_leaves.count)
        pt2_damaged(in, "the signature does not fit the graph");
}

static void add_inputs(pt2_importer *in)
{
    TG_EACH(leaf, in->argument_leaves) {
        const char *name = pt2_define(in, &in->top, leaf->graph_name);
        tg_statement input = {TG_DECLARE_INPUT, .label = leaf->name};
        if (leaf->integer)
            input.value = pt2_size(in, leaf->integer);
        tg_variable variable =
            leaf->meta ? pt2_tensor_variable(in, name, leaf->meta) : (tg_variable){name};
        if (name)
            pt2_add(in, input, &variable);
    }
}

static void add_output(pt2_importer *in, pt2_leaf *leaf, const json_t *argument)
{
    tg_phrase value = pt2_argument(in, &in->top, argument);
    bool has_slot = value.kind == TG_FORMULA && value.text && !json_object_get(argument, "as_none");
    leaf->description = has_slot ? describe_slot(in, "output", in->output_count++)
                                 : describe_constant(in, argument);
    if (has_slot && !json_object_get(argument, "as_tensor"))
        json_object_set_new(leaf->description, "is_number", json_true());
    if (has_slot)
        pt2_add(in, (tg_statement){TG_RETURN, .label = leaf->name, .value = value}, NULL);
}

typedef struct {
    tg_phrase target, value;
} mutation;

/* After run_decompositions() the graph is functional, and its writes are outputs. Each value is
 * copied first, since it may be a view of what another write changes. */
static mutation read_mutation(pt2_importer *in, const char *kind, const json_t *spec)
{
    tg_builder *b = in->b;
    if (!tg_ends_with(kind, "_mutation"))
        tg_reject(b, TG_UNSUPPORTED,
                  "outputs of the kind %s are not supported: export the model for inference", kind);
    int role_length = (int)(strlen(kind) - strlen("_mutation"));
    const char *name =
        pt2_string_field(in, spec, tg_format(b->arena, "%.*s_name", role_length, kind));
    const char *target = tg_starts_with(kind, "user_input") ? pt2_formula_of(in, &in->top, name)
                                                            : pt2_stored(in, name);
    tg_phrase source = {
        TG_FORMULA,
        pt2_formula_of(in, &in->top, pt2_string_field(in, pt2_field(in, spec, "arg"), "name"))};
    const char *copy = pt2_fresh_name(in, tg_format(b->arena, "new_%s", target));
    pt2_add_call(in, copy, "aten.clone", (const tg_phrase *[]){&source, NULL});
    return (mutation){{TG_FORMULA, target}, {TG_FORMULA, copy}};
}

static void add_outputs(pt2_importer *in)
{
    const json_t *list = specs(in, "output_specs");
    TG_LIST(mutation) mutations = {0};
    size_t taken = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *spec;
        const char *kind = pt2_variant(in, json_array_get(list, i), &spec);
        if (strcmp(kind, "user_output") == 0)
            add_output(in, next_leaf(in, &in->result_leaves, &taken), pt2_field(in, spec, "arg"));
        else
            TG_PUSH(in->b->arena, mutations, read_mutation(in, kind, spec));
    }
    if (taken != in->result_leaves.count)
        pt2_damaged(in, "the signature does not fit the graph");
    TG_EACH(write, mutations)
        pt2_add_call(in, NULL, "aten.copy_",
                     (const tg_phrase *[]){&write->target, &write->value, NULL});
}

typedef struct {
    pt2_importer in;
    tg_bytes file;
    bool needs_weights;
} job;

static void import(tg_builder *b, void *context)
{
    job *work = context;
    pt2_importer *in = &work->in;
    in->b = b;
    pt2_open(in, work->file, work->needs_weights);
    pt2_read_notes(in);
    read_model(in);
    pt2_reject_unsupported_ops(in);
    pt2_read_signature(in);
    read_inputs(in);
    pt2_declare_dims(in);
    add_inputs(in);
    pt2_add_guards(in);
    pt2_add_nodes(in, &in->top);
    add_outputs(in);
    in->trace->signature = pt2_signature_text(in);
}

tg_trace *tg_pt2_import(tg_arena *arena, tg_bytes file, const char *name, const char *model_name,
                        bool needs_weights, tg_customs customs, tg_error *error)
{
    job work = {{.trace = TG_NEW(arena, tg_trace, 1),
                 .name = name,
                 .model_name = model_name,
                 .owned = json_array(),
                 .registry = tg_registry_new(arena)},
                file,
                needs_weights};
    pt2_importer *in = &work.in;
    in->trace->name = name;
    in->trace->customs = customs;
    in->members = in->top.names = in->configs = in->stored = in->files = in->symbols = in->sizes =
        in->taken = (tg_map){.arena = arena};
    bool imported = tg_build(tg_graph_new(arena, tg_shapes_new(arena)), import, &work, error);
    json_decref(in->owned);
    return imported ? in->trace : NULL;
}

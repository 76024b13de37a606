/* The course of an import, and the graph's inputs and outputs. */
#include <inttypes.h>
#include <string.h>

#include "export/pt2/importer.h"

enum { SCHEMA_MAJOR = 8 };

static void read_model(pt2_importer *in)
{
    tg_builder *b = in->b;
    in->model = pt2_read(in, "models/model.json");
    int64_t major =
        pt2_integer(in, pt2_field(in, pt2_field(in, in->model, "schema_version"), "major"));
    const char *version = json_string_value(json_object_get(in->model, "torch_version"));
    b->graph->producer =
        tg_format(b->arena, "PyTorch %s", version ? version : "of unknown version");
    if (major != SCHEMA_MAJOR)
        tg_reject(b, TG_UNSUPPORTED,
                  "%s has schema %" PRId64 " (%s), and tgexport reads schema %d: %s", in->name,
                  major, b->graph->producer, SCHEMA_MAJOR,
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

static void add_constant_input(pt2_importer *in, pt2_leaf *leaf, const json_t *constant)
{
    tg_value number = pt2_argument(in, &in->top, constant).value;
    leaf->number = number && number->is_weak ? number->as.scalar : NULL;
    leaf->description = describe_constant(in, constant);
}

static void add_input(pt2_importer *in, pt2_leaf *leaf, const json_t *argument)
{
    tg_builder *b = in->b;
    const char *name = pt2_name_in(in, argument);
    if (!name) {
        add_constant_input(in, leaf, argument);
        return;
    }
    size_t index = b->graph->inputs.count;
    TG_PUSH(b->arena, b->graph->inputs, {leaf->name});
    leaf->description = describe_slot(in, "input", index);
    tg_dtype dtype = TG_INT64;
    tg_shape shape = {0};
    if (json_object_get(argument, "as_tensor")) {
        leaf->meta = pt2_meta(in, &in->top, name);
        const char *problem = pt2_dtype(in, pt2_field(in, leaf->meta, "dtype"), &dtype);
        if (problem)
            tg_reject(b, TG_UNSUPPORTED, "the input %s: %s", leaf->name, problem);
        const json_t *sizes = pt2_array(in, leaf->meta, "sizes");
        for (size_t axis = 0; axis < json_array_size(sizes); axis++)
            tg_shape_push(b, &shape, pt2_bind(in, json_array_get(sizes, axis), (int)axis));
    } else if (json_object_get(argument, "as_sym_int")) {
        leaf->number = pt2_bind(
            in, pt2_field(in, pt2_field(in, in->top.graph, "sym_int_values"), name), TG_NO_AXIS);
    } else {
        tg_reject(b, TG_UNSUPPORTED,
                  "the input %s is a symbolic float or bool: pass it as a tensor", leaf->name);
    }
    tg_value value = b->graph->inputs.items[index].value =
        tg_node_new(b, TG_INPUT, dtype, &shape, NULL, 0);
    value->as.index = (int64_t)index;
    tg_tensor *tensor = tg_tensor_new(b, value);
    TG_PUSH(b->arena, in->inputs, tensor);
    pt2_define(in, &in->top, name,
               leaf->number ? (pt2_named){.number = tg_weak(b, leaf->number)}
                            : (pt2_named){tensor});
}

static const json_t *specs(pt2_importer *in, const char *key)
{
    return pt2_array(in, pt2_field(in, in->module, "signature"), key);
}

static void add_inputs(pt2_importer *in)
{
    const json_t *list = specs(in, "input_specs");
    size_t taken = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *spec;
        const char *kind = pt2_variant(in, json_array_get(list, i), &spec);
        if (strcmp(kind, "user_input") == 0) {
            add_input(in, next_leaf(in, &in->argument_leaves, &taken), pt2_field(in, spec, "arg"));
        } else if (strcmp(kind, "constant_input") == 0) {
            add_constant_input(in, next_leaf(in, &in->argument_leaves, &taken),
                               pt2_field(in, spec, "value"));
        } else if (strcmp(kind, "parameter") == 0 || strcmp(kind, "buffer") == 0 ||
                   strcmp(kind, "tensor_constant") == 0) {
            const char *stored =
                pt2_string_field(in, spec, tg_format(in->b->arena, "%s_name", kind));
            pt2_define(in, &in->top, pt2_string_field(in, pt2_field(in, spec, "arg"), "name"),
                       *pt2_stored(in, stored));
        } else {
            tg_reject(in->b, TG_UNSUPPORTED, "inputs of the kind %s are not supported", kind);
        }
    }
    if (taken != in->argument_leaves.count)
        pt2_damaged(in, "the signature does not fit the graph");
}

static void add_output(pt2_importer *in, pt2_leaf *leaf, const json_t *argument)
{
    tg_graph *graph = in->b->graph;
    tg_value value = pt2_argument(in, &in->top, argument).value;
    leaf->description =
        value ? describe_slot(in, "output", graph->outputs.count) : describe_constant(in, argument);
    if (value)
        TG_PUSH(graph->arena, graph->outputs, {leaf->name, tg_cast(in->b, value, value->dtype)});
}

typedef struct {
    tg_tensor *target;
    tg_value value;
} mutation;

/* After run_decompositions() the graph is functional, and its writes are outputs. */
static mutation read_mutation(pt2_importer *in, const char *kind, const json_t *spec)
{
    tg_builder *b = in->b;
    if (!tg_ends_with(kind, "_mutation"))
        tg_reject(b, TG_UNSUPPORTED,
                  "outputs of the kind %s are not supported: export the model for inference", kind);
    int role_length = (int)(strlen(kind) - strlen("_mutation"));
    const char *name =
        pt2_string_field(in, spec, tg_format(b->arena, "%.*s_name", role_length, kind));
    const pt2_named *target =
        tg_starts_with(kind, "user_input") ? pt2_look_up(in, &in->top, name) : pt2_stored(in, name);
    const pt2_named *source =
        pt2_look_up(in, &in->top, pt2_string_field(in, pt2_field(in, spec, "arg"), "name"));
    if (!target->tensor || !source->tensor)
        tg_reject(b, TG_UNSUPPORTED, "the write to %s is not supported", name);
    return (mutation){target->tensor, tg_tensor_read(b, source->tensor)};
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
        tg_tensor_write(in->b, write->target, write->value);
    for (size_t i = 0; i < in->inputs.count; i++)
        if (in->inputs.items[i]->storage->is_written)
            in->b->graph->inputs.items[i].update = in->inputs.items[i]->storage->current;
}

typedef struct {
    pt2_importer in;
    tg_bytes file;
} job;

static void import(tg_builder *b, void *context)
{
    pt2_importer *in = &((job *)context)->in;
    in->b = b;
    pt2_open(in, ((job *)context)->file);
    read_model(in);
    pt2_reject_unsupported_ops(in);
    pt2_read_signature(in);
    add_inputs(in);
    pt2_define_symbols(in);
    pt2_assume_recorded(in);
    tg_dynamics_declare(b, &in->options->dynamics);
    pt2_run_nodes(in, &in->top);
    add_outputs(in);
    pt2_finish_states(in);
    tg_dynamics_verify(b, &in->options->dynamics);
    b->graph->signature = pt2_signature_text(in);
    tg_graph_prune(b->graph);
}

tg_graph *tg_pt2_import(tg_arena *arena, tg_bytes file, const char *name,
                        const tg_import_options *options, tg_error *error)
{
    const tg_map empty = {.arena = arena};
    job work = {{.name = name,
                 .options = options,
                 .owned = json_array(),
                 .registry = tg_registry_new(arena)},
                file};
    pt2_importer *in = &work.in;
    in->members = in->top.names = in->configs = in->stored = in->files_by_name = in->symbols =
        in->sizes = empty;
    tg_graph *graph = tg_graph_new(arena, tg_shapes_new(arena));
    bool imported = tg_build(graph, import, &work, error);
    json_decref(in->owned);
    return imported ? graph : NULL;
}

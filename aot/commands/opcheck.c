/* Checks an op, or a model, against itself. At each of some boundary sizes, the library that has
 * its dimensions dynamic must agree with one that has them fixed, whose shapes are derived as
 * numbers, and with one that is not optimised and runs the portable kernels on one thread. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "aot/commands/command.h"
#include "aot/commands/samples.h"
#include "export/derive/custom.h"
#include "runtime/instance/instance.h"
#include "runtime/tgrt.h"
#include "support/log.h"
#include "support/temporary.h"
#include "symshape/evaluate.h"

/* For the dimensions in turn. 16 is the widest vector, and 64 the widest tile. */
static const int64_t boundaries[][2] = {{0, 3},   {3, 0},  {1, 1},   {2, 17},
                                        {15, 16}, {16, 7}, {17, 33}, {67, 65}};

typedef struct {
    tg_graph *graph;
    tg_package *package;
    const tg_functions *functions;
    tg_instance *instance;
    DLTensor *outputs;
} library;

typedef struct {
    tg_arena *arena;
    tg_error *error;
    const tg_toolchain *toolchain;
    const char *folder;
    const tg_trace *trace;
    library *dynamic, *plain;
    int64_t *sizes; /* by symbol */
} trial;

static bool start(const trial *t, library *l, const char *path, bool is_plain)
{
    tg_status status = tg_package_open(path, &l->package);
    remove(path);
    if (status)
        return tg_fail(t->error, status, "%s", tg_package_error(l->package));
    const char *cap = getenv("TG_ISA");
    cap = tg_format(t->arena, "%s", cap ? cap : "");
    setenv("TG_ISA", is_plain ? "generic" : cap, true);
    l->functions = tg_package_functions(l->package);
    status = l->functions->instance_new(
        &(tg_options){sizeof(tg_options), .threads = is_plain, .seed = 1}, &l->instance);
    setenv("TG_ISA", cap, true);
    l->outputs = TG_NEW(t->arena, DLTensor, l->graph->outputs.count);
    return !status || tg_fail(t->error, status, "%s", l->functions->instance_error(l->instance));
}

static bool write_library(const trial *t, const tg_graph *graph, const tg_code *code,
                          const char *path)
{
    json_t *manifest = tg_manifest_new(graph, "", NULL, TG_AT_FP32, 0);
    tg_pieces file;
    const bool is_built = tg_build_library(t->arena, t->toolchain, code, manifest, &file, t->error);
    json_decref(manifest);
    return is_built && tg_file_replace(t->arena, path, file.items, file.count, t->error);
}

static bool build(const trial *t, const tg_trace *trace, bool is_plain, library *out)
{
    tg_derivation *d = tg_derivation_new(t->arena, trace, TG_NEW(t->arena, tg_dynamics, 1));
    tg_evaluator evaluator = tg_tcc_evaluator(t->arena);
    const char *path = tg_format(t->arena, "%s/model.so", t->folder);
    tg_code code;
    out->graph = d->graph;
    return tg_derive(d, t->error) &&
           (is_plain ? tg_prepare_plainly(d->graph, t->error)
                     : tg_optimise(d->graph, TG_AT_FP32, &evaluator, t->error)) &&
           tg_emit(d->graph, (tg_choices){0}, &code, t->error) &&
           write_library(t, d->graph, &code, path) && start(t, out, path, is_plain);
}

static void stop(const library *l)
{
    if (l->instance)
        l->functions->instance_free(l->instance);
    tg_package_close(l->package);
}

static int64_t size_at(const trial *t, tg_expr size)
{
    tg_number number;
    return tg_evaluate(size, t->sizes, &number) ? number.integer : -1;
}

/* The trace with a number in the place of each dimension. */
static tg_trace *fixed_trace(const trial *t)
{
    tg_trace *trace = tg_duplicate(t->arena, t->trace, 1, sizeof *trace);
    trace->statements.items = tg_duplicate(t->arena, trace->statements.items,
                                           trace->statements.count, sizeof(tg_statement));
    const int64_t *size = t->sizes;
    TG_EACH(statement, trace->statements)
        if (statement->kind == TG_DECLARE_DIM)
            *statement =
                (tg_statement){TG_ASSIGN, .results = statement->results,
                               .value = {TG_FORMULA, tg_format(t->arena, "%" PRId64, *size++)}};
    return trace;
}

static DLTensor input_for(const trial *t, size_t index)
{
    const tg_graph *graph = t->dynamic->graph;
    tg_value x = graph->inputs.items[index].value;
    const tg_dtype made = tg_dtype_is_half(x->dtype) ? TG_FLOAT32 : x->dtype;
    tg_array array = {NULL, tg_dtypes[made].dlpack_code, 8 * tg_dtypes[made].bytes, tg_rank(x),
                      TG_NEW(t->arena, int64_t, tg_rank(x))};
    for (int axis = 0; axis < array.rank; axis++)
        array.shape[axis] =
            size_at(t, x->shape.sizes[axis]) > 0 ? size_at(t, x->shape.sizes[axis]) : 0;
    array.data = tg_alloc(t->arena, tg_array_bytes(&array), 1);
    for (size_t i = 0; i < tg_array_bytes(&array) * 8 / array.bits; i++) {
        uint32_t noise = (uint32_t)((i + 1 + 1000 * index) * (i + 77) * 2654435761U) >> 16;
        if (made == TG_FLOAT32)
            ((float *)array.data)[i] = (float)noise / 32768 - 1;
        else if (x->dtype == TG_FLOAT64)
            ((double *)array.data)[i] = (double)noise / 32768 - 1;
        else /* 0 or 1, which is an index into most axes; or a pixel */
            ((uint8_t *)array.data)[i * array.bits / 8] =
                x->dtype == TG_UINT8 ? noise : noise >> 15;
    }
    TG_EACH(binding, graph->bindings)
        if (binding->input == index && binding->axis == TG_NO_AXIS)
            *(int64_t *)array.data = size_at(t, binding->expr);
    if (graph->inputs.items[index].is_pairs)
        array =
            (tg_array){NULL, kDLComplex, 2 * array.bits, array.rank - 1, array.shape, array.data};
    return tg_as_tensor(made == x->dtype ? array : tg_array_converted(t->arena, array, x->dtype));
}

/* Each call gets inputs of its own, since it may write to them. */
static tg_status call(const trial *t, const library *l)
{
    size_t count = l->graph->inputs.count;
    DLTensor *inputs = TG_NEW(t->arena, DLTensor, count);
    for (size_t i = 0; i < count; i++)
        inputs[i] = input_for(t, i);
    l->functions->instance_reset(l->instance);
    return l->functions->instance_run(l->instance, inputs, count, l->outputs,
                                      l->graph->outputs.count);
}

static double real_at(const DLTensor *tensor, size_t i)
{
    return tensor->dtype.bits == 32 ? ((const float *)tensor->data)[i]
                                    : ((const double *)tensor->data)[i];
}

/* The first element that differs, or `count`. Reals may, by `share` of the largest. */
static size_t first_difference(tg_arena *arena, const DLTensor *a, const DLTensor *b, size_t count,
                               double share)
{
    if (a->dtype.code == kDLBfloat || (a->dtype.code == kDLFloat && a->dtype.bits == 16)) {
        const DLTensor wide[] = {
            tg_as_tensor(tg_array_converted(arena, tg_as_array(a), TG_FLOAT32)),
            tg_as_tensor(tg_array_converted(arena, tg_as_array(b), TG_FLOAT32))};
        return first_difference(arena, &wide[0], &wide[1], count,
                                a->dtype.code == kDLBfloat ? 0x1p-5 : 0x1p-8);
    }
    if (a->dtype.code == kDLComplex) {
        const DLTensor parts[] = {tg_as_tensor(tg_array_of_parts(arena, tg_as_array(a))),
                                  tg_as_tensor(tg_array_of_parts(arena, tg_as_array(b)))};
        return first_difference(arena, &parts[0], &parts[1], 2 * count, share) / 2;
    }
    size_t bytes = a->dtype.bits / 8, i = 0;
    bool is_real = a->dtype.code == kDLFloat;
    double scale = 0.1;
    for (size_t j = 0; is_real && j < count; j++)
        scale = isfinite(real_at(a, j)) ? fmax(scale, fabs(real_at(a, j))) : scale;
    while (i < count &&
           (memcmp((char *)a->data + i * bytes, (char *)b->data + i * bytes, bytes) == 0 ||
            (is_real && ((isnan(real_at(a, i)) && isnan(real_at(b, i))) ||
                         fabs(real_at(a, i) - real_at(b, i)) <= share * scale))))
        i++;
    return i;
}

static bool agrees(const trial *t, const library *other, const char *what)
{
    if (call(t, other))
        return tg_fail(t->error, TG_FAILED, "the %s library fails: %s", what,
                       other->functions->instance_error(other->instance));
    for (size_t i = 0; i < other->graph->outputs.count; i++) {
        const DLTensor *own = &t->dynamic->outputs[i], *theirs = &other->outputs[i];
        size_t count = 1, at;
        for (int axis = 0; axis < own->ndim; count *= own->shape[axis++])
            if (own->ndim != theirs->ndim || own->shape[axis] != theirs->shape[axis])
                return tg_fail(t->error, TG_FAILED,
                               "output %zu has size %" PRId64
                               " on axis %d, and another in the %s library",
                               i, own->shape[axis], axis, what);
        if ((at = first_difference(t->arena, own, theirs, count, 1e-4)) < count)
            return tg_fail(t->error, TG_FAILED,
                           "element %zu of output %zu is another in the %s library", at, i, what);
    }
    return true;
}

/* Sizes may be refused, but not because a result is other than was derived. */
static bool check_sizes(const trial *t, size_t *compared)
{
    tg_status status = call(t, t->dynamic);
    const char *refusal = t->dynamic->functions->instance_error(t->dynamic->instance);
    if (status)
        return (status == TG_GUARD_FAILED && !t->dynamic->instance->has_met_wrong_result) ||
               tg_fail(t->error, TG_FAILED, "%s", refusal);
    library fixed = {0};
    bool is_right = agrees(t, t->plain, "plain") && build(t, fixed_trace(t), false, &fixed) &&
                    agrees(t, &fixed, "static");
    stop(&fixed);
    ++*compared;
    return is_right;
}

/* The traced sizes come first. Gives a line for the report. */
static const char *check_trace(trial *t)
{
    size_t compared = 0, dims = 0;
    if (!t->trace || !build(t, t->trace, false, t->dynamic) || !build(t, t->trace, true, t->plain))
        return t->error->message.data;
    const tg_shapes *s = t->dynamic->graph->shapes;
    t->sizes = TG_NEW(t->arena, int64_t, s->symbols.count);
    TG_EACH(statement, t->trace->statements)
        dims += statement->kind == TG_DECLARE_DIM;
    for (size_t point = 0; point <= (dims ? TG_COUNT(boundaries) : 0); point++) {
        tg_text sizes = {.arena = t->arena};
        for (size_t i = 0; i < dims; i++) {
            t->sizes[i] = point ? boundaries[point - 1][i % 2] : s->symbols.items[i]->hint;
            tg_text_printf(&sizes, "%s %s = %" PRId64, i ? "," : "at", s->symbols.items[i]->name,
                           t->sizes[i]);
        }
        if (!check_sizes(t, &compared))
            return tg_format(t->arena, "%s%s%s", tg_text_string(&sizes), dims ? ": " : "",
                             t->error->message.data);
    }
    if (!compared)
        tg_error_set(t->error, TG_FAILED, "it refused every call, the last because %s",
                     t->dynamic->functions->instance_error(t->dynamic->instance));
    return compared ? tg_format(t->arena, "at %zu size%s", compared, compared > 1 ? "s" : "")
                    : t->error->message.data;
}

typedef struct {
    const tg_command *command;
    tg_toolchain toolchain;
    const char *folder;
    size_t count, failures;
} tally;

/* `trace` is NULL for the sample of the schema `name`. */
static void check(tally *all, const char *name, const tg_trace *trace)
{
    tg_arena arena = {0};
    tg_error error = {.message.arena = &arena};
    library dynamic = {0}, plain = {0};
    trial t = {&arena,
               &error,
               &all->toolchain,
               all->folder,
               trace ? trace : tg_sample_of(&arena, name, all->folder, &error),
               &dynamic,
               &plain};
    const char *outcome = check_trace(&t);
    tg_print(stdout, tg_format(&arena, "%-8s%s %s", error.status ? "FAILED" : "ok",
                               trace ? name : tg_schema_name(&arena, name), outcome));
    all->count++;
    all->failures += error.status != TG_OK;
    stop(&dynamic);
    stop(&plain);
    tg_arena_free(&arena);
}

/* "aten.add.Tensor|Scalar(...)" answers to add, aten.add, aten::add and add.Tensor. */
static bool answers_to(tg_arena *arena, const char *schema, const char *op)
{
    size_t prefix = strcspn(schema, ".");
    if (strncmp(op, schema, prefix) == 0 && strspn(op + prefix, ".:"))
        op += prefix + strspn(op + prefix, ".:");
    const char *own = tg_string(arena, schema + prefix + 1, strcspn(schema, "(") - prefix - 1);
    size_t length = strcspn(op, ".");
    return length == strcspn(own, ".") && strncmp(own, op, length) == 0 &&
           (!op[length] || strstr(own[length] ? own + length : ".default", op + length + 1));
}

/* Of all ops for NULL. False if there is no such op. */
static bool check_built_in(tally *all, const char *op)
{
    tg_schemas schemas = tg_registry_schemas(all->command->arena);
    size_t before = all->count;
    TG_EACH(schema, schemas)
        if (!op || answers_to(all->command->arena, *schema, op))
            check(all, *schema, NULL);
    return all->count > before;
}

static void note_calls(tg_arena *arena, const tg_trace *trace, tg_map *called)
{
    TG_EACH(statement, trace->statements)
        if (statement->kind == TG_CALL)
            tg_map_put(called, tg_custom_name(arena, statement->label), called);
}

/* An op of the user's has its shapes from a model, and is checked as a part of that. */
static bool check_operands(tally *all)
{
    const tg_command *command = all->command;
    TG_LIST(const char *) others = {0};
    tg_map called = {.arena = command->arena};
    TG_EACH(operand, command->operands) {
        if (check_built_in(all, *operand))
            continue;
        const tg_trace *trace =
            tg_file_exists(*operand) ? tg_read_model(command, *operand, true) : NULL;
        if (command->error->status)
            return false;
        if (!trace) {
            TG_PUSH(command->arena, others, *operand);
            continue;
        }
        TG_EACH_ENTRY(each, trace) {
            note_calls(command->arena, each, &called);
            check(all,
                  each->entry ? tg_format(command->arena, "%s, %s", *operand, each->entry)
                              : *operand,
                  each);
        }
    }
    TG_EACH(op, others)
        if (!tg_map_get(&called, *op) && !tg_map_get(&called, tg_custom_name(command->arena, *op)))
            return tg_fail(command->error, TG_BAD_ARGUMENT,
                           "%s is neither an op of `tgexport ops` nor a file. To check an op of "
                           "your own, also name a model that calls it, and give its --op-source",
                           *op);
    return true;
}

bool tg_command_opcheck(const tg_command *command)
{
    tally all = {command, command->toolchain,
                 tg_temporary_folder(command->arena, NULL, command->error)};
    all.toolchain.backend = all.toolchain.backend ? all.toolchain.backend : TG_QUICK_BACKEND;
    if (!tg_choose_backend(command->arena, &all.toolchain, command->error))
        return false;
    if (!all.folder ||
        !(command->operands.count ? check_operands(&all) : check_built_in(&all, NULL)))
        return false;
    return !all.failures ||
           tg_fail(command->error, TG_FAILED, "%zu of %zu failed", all.failures, all.count);
}

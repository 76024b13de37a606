#include "export/derive/registry.h"

#include <stdlib.h>
#include <string.h>

/* An op that `computes` gets float32 in the place of 16 bits, and its results are rounded, which is
 * what PyTorch's CPU kernels do. The others only move elements, or compare them. */
static const struct {
    const tg_op *ops;
    bool computes;
} families[] = {
    {tg_activation_ops, true},
    {tg_arithmetic_ops, true},
    {tg_assertion_ops},
    {tg_attention_ops, true},
    {tg_conv_ops, true},
    {tg_create_ops},
    {tg_diagonal_ops},
    {tg_distance_ops, true},
    {tg_einsum_ops, true},
    {tg_function_ops, true},
    {tg_image_ops},
    {tg_index_ops},
    {tg_join_ops},
    {tg_logic_ops},
    {tg_loss_ops, true},
    {tg_matmul_ops, true},
    {tg_norm_ops, true},
    {tg_patch_ops, true},
    {tg_pool_ops, true},
    {tg_quantised_ops},
    {tg_random_ops},
    {tg_rank_ops, true},
    {tg_recurrent_ops, true},
    {tg_reduce_ops, true},
    {tg_resize_ops, true},
    {tg_sample_ops, true},
    {tg_scatter_ops, true},
    {tg_series_ops, true},
    {tg_shape_ops},
    {tg_sort_ops, true},
    {tg_split_ops},
    {tg_complex_ops},
    {tg_factor_ops},
    {tg_fourier_ops},
    {tg_solve_ops},
    {tg_special_ops, true},
    {tg_spectral_ops},
    {tg_spectrogram_ops},
    {tg_text_ops},
    {tg_view_ops},
    /* Last, for repeat_interleave(x, 2) is not its overload of one tensor. */
    {tg_count_ops, true},
};

struct tg_registry {
    tg_map entries;   /* by full name */
    tg_map overloads; /* names, by "aten.add" */
};

typedef TG_LIST(const char *) names;

typedef struct {
    const tg_op *op;
    tg_aliasing aliasing;
    bool computes;
} entry;

/* "add" as "aten.add", and "image::read_file" as "image.read_file". */
static const char *qualified(tg_arena *arena, const char *schema)
{
    int length = (int)strcspn(schema, ":(");
    if (schema[length] != ':')
        return tg_format(arena, "aten.%s", schema);
    return tg_format(arena, "%.*s.%s", length, schema, schema + length + 2);
}

/* A row of the tables takes precedence over a form that follows from another. */
static void enter(tg_registry *registry, const char *name, const char *overload, entry found,
                  bool is_row)
{
    tg_arena *arena = registry->entries.arena;
    const char *family = qualified(arena, name), *key = tg_format(arena, "%s.%s", family, overload);
    if (!tg_map_get(&registry->overloads, family))
        tg_map_put(&registry->overloads, family, TG_NEW(arena, names, 1));
    names *overloads = tg_map_get(&registry->overloads, family);
    TG_PUSH(arena, *overloads, key);
    if (is_row || !tg_map_get(&registry->entries, key))
        tg_map_put(&registry->entries, key, tg_duplicate(arena, &found, 1, sizeof found));
}

static void enter_forms(tg_registry *registry, entry row, const char *name, const char *overload)
{
    tg_arena *arena = registry->entries.arena;
    const tg_op *op = row.op;
    enter(registry, name, overload, row, true);
    /* The in-place form of a view changes only the tensor's shape, and the trace follows that. */
    entry in_place = {op, op->aliasing == TG_COPIES ? TG_WRITES : op->aliasing, row.computes};
    bool is_operator = tg_starts_with(name, "__");
    enter(registry,
          is_operator ? tg_format(arena, "__i%s", name + 2) : tg_format(arena, "%s_", name),
          overload, in_place, false);
    if (op->aliasing == TG_ALIASES)
        enter(registry, tg_format(arena, "%s_copy", name), overload, (entry){op, TG_COPIES}, false);
}

tg_registry *tg_registry_new(tg_arena *arena)
{
    tg_registry *registry = TG_NEW(arena, tg_registry, 1);
    registry->entries.arena = registry->overloads.arena = arena;
    for (size_t i = 0; i < TG_COUNT(families); i++) {
        for (const tg_op *op = families[i].ops; op->schema; op++) {
            const char *at = op->schema + strcspn(op->schema, ".(");
            const char *name = tg_string(arena, op->schema, at - op->schema);
            entry row = {op, op->aliasing,
                         families[i].computes &&
                             (op->aliasing == TG_COPIES || op->aliasing == TG_WRITES)};
            if (*at == '(')
                enter_forms(registry, row, name, "default");
            for (size_t length; *at++ != '('; at += length) {
                length = strcspn(at, "|(");
                enter_forms(registry, row, name, tg_string(arena, at, length));
            }
        }
    }
    return registry;
}

/* The key of an op, or of all its overloads. NULL if there is none. The overloads that write to
 * `out` are no ops of their own, and the image ops are traced under tgexport's name. */
static const char *key_of(const tg_registry *registry, const char *name)
{
    static const char *const prefixes[] = {"", "aten.", "image.", "torchvision."};
    tg_arena *arena = registry->entries.arena;
    const char *overload = strrchr(name, '.');
    if (tg_ends_with(name, ".out") || (overload != strchr(name, '.') && tg_ends_with(name, "_out")))
        name = tg_string(arena, name, overload - name);
    if (tg_starts_with(name, "tgexport.") || tg_starts_with(name, "tgexport_codecs."))
        name = tg_format(arena, "image%s", strchr(name, '.'));
    for (size_t i = 0; i < TG_COUNT(prefixes); i++) {
        const char *key = i ? tg_format(arena, "%s%s", prefixes[i], name) : name;
        if (tg_map_get(&registry->entries, key) || tg_map_get(&registry->overloads, key))
            return key;
    }
    return NULL;
}

bool tg_registry_knows(const tg_registry *registry, const char *name)
{
    return key_of(registry, name) != NULL;
}

tg_aliasing tg_registry_aliasing(const tg_registry *registry, const char *full_name)
{
    const entry *found = tg_map_get(&registry->entries, full_name);
    return found ? found->aliasing : TG_COPIES;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

tg_schemas tg_registry_schemas(tg_arena *arena)
{
    tg_schemas schemas = {0};
    for (size_t i = 0; i < TG_COUNT(families); i++)
        for (const tg_op *op = families[i].ops; op->schema; op++)
            TG_PUSH(arena, schemas, qualified(arena, op->schema));
    if (schemas.items)
        qsort(schemas.items, schemas.count, sizeof *schemas.items, compare_strings);
    return schemas;
}

static tg_arg default_value(tg_builder *b, const char *text)
{
    if (strcmp(text, "None") == 0 || strcmp(text, "[]") == 0)
        return (tg_arg){.kind = TG_ARG_NONE};
    if (*text == '[') {
        tg_arg list = {.kind = TG_ARG_LIST, .items = TG_NEW(b->arena, tg_arg, strlen(text))};
        for (char *at = (char *)text; *at != ']';)
            list.items[list.count++] =
                (tg_arg){.kind = TG_ARG_TENSOR, .value = tg_int(b, strtoll(at + 1, &at, 10))};
        return list;
    }
    if (*text == '\'')
        return (tg_arg){.kind = TG_ARG_STRING,
                        .string = tg_string(b->arena, text + 1, strlen(text) - 2)};
    tg_dtype dtype;
    if (tg_dtype_named(text, &dtype))
        return (tg_arg){.kind = TG_ARG_DTYPE, .dtype = dtype};
    tg_value value;
    if (*text == 'T' || *text == 'F')
        value = tg_int(b, *text == 'T');
    else
        value = strpbrk(text, ".e") ? tg_real(b, strtod(text, NULL))
                                    : tg_int(b, strtoll(text, NULL, 10));
    return (tg_arg){.kind = TG_ARG_TENSOR, .value = value};
}

/* Of a parameter with its default, or of the default alone. A list there has no space in it. */
static size_t length_of(const char *parameter)
{
    size_t length = strcspn(parameter, " )");
    return length - (parameter[length] == ' ');
}

/* NULL, or what is wrong with the arguments. */
static const char *bind(tg_builder *b, const tg_arg *args, size_t count, tg_call *call)
{
    size_t taken = 0;
    for (const char *at = strchr(call->op->schema, '('); *at != ')'; at += length_of(at)) {
        at += strspn(at, "(, ");
        size_t length = strcspn(at, "=,)"), position = call->args.count;
        const char *name = tg_string(b->arena, at, length);
        const tg_arg *given = position < count && !args[position].name ? &args[position] : NULL;
        for (size_t i = 0; i < count && !given; i++)
            given = args[i].name && strcmp(args[i].name, name) == 0 ? &args[i] : NULL;
        if (!given && at[length] != '=')
            return tg_format(b->arena, "the argument %s is missing", name);
        tg_arg arg = given ? *given
                           : default_value(b, tg_string(b->arena, at + length + 1,
                                                        length_of(at + length + 1)));
        arg.name = name;
        arg.is_given = given != NULL;
        taken += arg.is_given;
        TG_PUSH(b->arena, call->args, arg);
    }
    for (size_t i = 0; i < count && taken < count; i++)
        if (args[i].name && !tg_arg_named(call, args[i].name)->name)
            return tg_format(b->arena, "it has no argument %s", args[i].name);
    return taken < count ? "it has too many arguments" : NULL;
}

/* Schemas have no types, but these few rules tell their overloads apart. */
static bool has_fitting_kinds(const char *full_name, const tg_call *call)
{
    TG_EACH(arg, call->args) {
        bool is_tensor = arg->value && !arg->value->is_weak;
        if (!arg->is_given || arg->kind == TG_ARG_NONE)
            continue;
        if ((strcmp(arg->name, "dtype") == 0) != (arg->kind == TG_ARG_DTYPE) ||
            (strcmp(arg->name, "unbiased") == 0 && (!arg->value || arg->value->dtype != TG_BOOL)) ||
            (strcmp(arg->name, "repeats") == 0 && tg_ends_with(full_name, "Tensor") != is_tensor) ||
            (strcmp(arg->name, "scale_factors") == 0 && arg->kind != TG_ARG_LIST) ||
            (strcmp(arg->name, "sections") == 0 && arg->kind == TG_ARG_LIST) ||
            (strcmp(arg->name, "self") == 0 && arg->kind == TG_ARG_LIST) ||
            (strcmp(arg->name, "x") == 0 && !is_tensor) ||
            (strcmp(arg->name, "other") == 0 && tg_ends_with(full_name, ".other") && !is_tensor))
            return false;
    }
    return true;
}

const char *tg_registry_choose(tg_builder *b, const tg_registry *registry, const char *name,
                               const tg_arg *args, size_t count)
{
    const char *key = key_of(registry, name);
    if (!key)
        tg_reject(b, TG_UNSUPPORTED, "this op is not supported");
    const names *overloads = tg_map_get(&registry->overloads, key);
    for (size_t i = 0; overloads && i < overloads->count; i++) {
        const entry *found = tg_map_get(&registry->entries, overloads->items[i]);
        tg_call call = {found->op};
        if (!bind(b, args, count, &call) && has_fitting_kinds(overloads->items[i], &call))
            return overloads->items[i];
    }
    return overloads ? overloads->items[0] : key;
}

/* Widens what `arg` holds, and notes the tensors as they were. */
static void widen(tg_builder *b, tg_arg *arg, tg_values *tensors)
{
    if (arg->kind == TG_ARG_DTYPE && tg_dtype_is_half(arg->dtype))
        arg->dtype = TG_FLOAT32;
    if (arg->value) {
        TG_PUSH(b->arena, *tensors, arg->value);
        arg->value = tg_widened(b, arg->value);
    }
    arg->items = tg_duplicate(b->arena, arg->items, arg->count, sizeof *arg);
    for (size_t i = 0; i < arg->count; i++)
        widen(b, &arg->items[i], tensors);
}

/* Gives the type for the results that come out as float32. It is the one that is asked for, else
 * that of the arguments, of which an `input` outweighs its parameters. */
static tg_dtype widen_arguments(tg_builder *b, tg_call *call)
{
    const tg_arg asked = *tg_arg_named(call, "dtype"), input = *tg_arg_named(call, "input");
    tg_values tensors = {0};
    TG_EACH(arg, call->args)
        widen(b, arg, &tensors);
    tg_dtype dtype = asked.kind == TG_ARG_DTYPE ? asked.dtype
                     : input.value && tg_dtype_is_half(input.value->dtype)
                         ? input.value->dtype
                         : tg_result_type(b, tensors.items, tensors.count);
    return tg_dtype_is_half(dtype) ? dtype : TG_FLOAT32;
}

tg_call tg_call_op(tg_builder *b, const tg_registry *registry, const char *name, const tg_arg *args,
                   size_t count, const tg_variable *recorded, size_t recorded_count)
{
    const entry *found = tg_map_get(&registry->entries, name);
    tg_call call = {.op = found->op, .aliasing = found->aliasing, .recorded = recorded};
    const char *problem = bind(b, args, count, &call);
    if (problem)
        tg_reject(b, TG_MALFORMED, "%s; the schema is %s", problem, call.op->schema);
    const tg_dtype default_real = b->default_real;
    if (found->computes && tg_dtype_is_half(default_real))
        b->default_real = TG_FLOAT32;
    call.rounded = found->computes ? widen_arguments(b, &call) : TG_FLOAT32;
    if (b->default_real != default_real &&
        (!recorded || !recorded->is_tensor || recorded->dtype == default_real))
        call.rounded = default_real;
    tg_value last = call.op->build(b, &call);
    if (last)
        tg_return(b, &call, last);
    for (size_t i = 0; i < call.results.count; i++) {
        tg_value *result = &call.results.items[i];
        /* On CUDA, the statistics of a norm stay in float32. */
        const bool stays_wide =
            i && i < recorded_count && recorded[i].is_tensor && recorded[i].dtype == TG_FLOAT32;
        if ((*result)->dtype == TG_FLOAT32 && (*result)->primitive != TG_MISSING && !stays_wide)
            *result = tg_cast(b, *result, call.rounded);
    }
    return call;
}

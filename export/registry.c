/* Finds an op by name, and matches a call's arguments to its schema. */
#include <stdlib.h>
#include <string.h>

#include "export/op.h"

static const tg_op *const families[] = {
    tg_activation_ops, tg_arithmetic_ops, tg_assertion_ops, tg_attention_ops, tg_conv_ops,
    tg_create_ops,     tg_index_ops,      tg_join_ops,      tg_logic_ops,     tg_matmul_ops,
    tg_norm_ops,       tg_pool_ops,       tg_reduce_ops,    tg_view_ops,
};

struct tg_registry {
    tg_map entries;
};

typedef struct {
    const tg_op *op;
    tg_aliasing aliasing;
} entry;

/* A row of the tables takes precedence over a form that follows from another. */
static void enter(tg_registry *registry, const char *name, const char *overload, entry found,
                  bool is_row)
{
    tg_arena *arena = registry->entries.arena;
    const char *key = tg_format(arena, "aten.%s.%s", name, overload);
    if (is_row || !tg_map_get(&registry->entries, key))
        tg_map_put(&registry->entries, key, tg_duplicate(arena, &found, 1, sizeof found));
}

static void enter_forms(tg_registry *registry, const tg_op *op, const char *name,
                        const char *overload)
{
    tg_arena *arena = registry->entries.arena;
    enter(registry, name, overload, (entry){op, op->aliasing}, true);
    /* The in-place form of a view changes only the tensor's shape, and the trace follows that. */
    entry in_place = {op, op->aliasing == TG_COPIES ? TG_WRITES : op->aliasing};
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
    registry->entries.arena = arena;
    for (size_t i = 0; i < TG_COUNT(families); i++) {
        for (const tg_op *op = families[i]; op->schema; op++) {
            const char *at = op->schema + strcspn(op->schema, ".(");
            const char *name = tg_string(arena, op->schema, at - op->schema);
            if (*at == '(')
                enter_forms(registry, op, name, "default");
            for (size_t length; *at++ != '('; at += length) {
                length = strcspn(at, "|(");
                enter_forms(registry, op, name, tg_string(arena, at, length));
            }
        }
    }
    return registry;
}

bool tg_registry_has(const tg_registry *registry, const char *name)
{
    return tg_map_get(&registry->entries, name) != NULL;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char *tg_registry_text(tg_arena *arena)
{
    TG_LIST(const char *) schemas = {0};
    for (size_t i = 0; i < TG_COUNT(families); i++)
        for (const tg_op *op = families[i]; op->schema; op++)
            TG_PUSH(arena, schemas, op->schema);
    if (schemas.items)
        qsort(schemas.items, schemas.count, sizeof *schemas.items, compare_strings);
    tg_text text = {.arena = arena};
    TG_EACH(schema, schemas)
        tg_text_printf(&text, "aten.%s\n", *schema);
    return tg_text_string(&text);
}

static tg_arg default_value(tg_builder *b, const char *text)
{
    if (strcmp(text, "None") == 0 || strcmp(text, "[]") == 0)
        return (tg_arg){.kind = TG_ARG_NONE};
    if (*text == '\'')
        return (tg_arg){.kind = TG_ARG_STRING,
                        .string = tg_string(b->arena, text + 1, strlen(text) - 2)};
    tg_value value;
    if (*text == 'T' || *text == 'F')
        value = tg_int(b, *text == 'T');
    else
        value = strpbrk(text, ".e") ? tg_real(b, strtod(text, NULL))
                                    : tg_int(b, strtoll(text, NULL, 10));
    return (tg_arg){.kind = TG_ARG_TENSOR, .value = value};
}

/* `parameter` is "name" or "name=default". */
static tg_arg match(tg_builder *b, char *parameter, const tg_arg *args, size_t count)
{
    char *equals = strchr(parameter, '=');
    if (equals)
        *equals = 0;
    for (size_t i = 0; i < count; i++)
        if (strcmp(args[i].name, parameter) == 0)
            return args[i];
    if (!equals)
        tg_reject(b, TG_MALFORMED, "the argument %s is missing", parameter);
    tg_arg arg = default_value(b, equals + 1);
    arg.name = parameter;
    return arg;
}

/* Ends the schema of each op that makes a tensor. None of them changes its value. */
static bool is_tensor_option(const char *name)
{
    static const char *const options[] = {"layout", "device", "pin_memory", "memory_format",
                                          "non_blocking"};
    for (size_t i = 0; i < TG_COUNT(options); i++)
        if (strcmp(name, options[i]) == 0)
            return true;
    return false;
}

tg_call tg_call_op(tg_builder *b, const tg_registry *registry, const char *name, const tg_arg *args,
                   size_t count)
{
    const entry *found = tg_map_get(&registry->entries, name);
    tg_call call = {.op = found->op, .aliasing = found->aliasing};
    for (const char *at = strchr(call.op->schema, '('); *at != ')';) {
        at += strspn(at, "(, ");
        size_t length = strcspn(at, ",)");
        TG_PUSH(b->arena, call.args, match(b, tg_string(b->arena, at, length), args, count));
        at += length;
    }
    for (size_t i = 0; i < count; i++)
        if (!tg_arg_named(&call, args[i].name)->name && !is_tensor_option(args[i].name))
            tg_reject(b, TG_UNSUPPORTED, "the argument %s is not supported", args[i].name);
    tg_value result = call.op->build(b, &call);
    if (result)
        tg_return(b, &call, result);
    return call;
}

void tg_return(tg_builder *b, tg_call *call, tg_value result)
{
    TG_PUSH(b->arena, call->results, result);
}

/* How the flat inputs and outputs nest in the Python call, and what the user calls them. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "export/import/pt2/importer.h"
#include "support/json.h"

/* A container's keys are in its context, which each type lays out in its own way. */
static json_t *keys_of(pt2_importer *in, const json_t *spec)
{
    json_t *context = json_object_get(spec, "context");
    const char *text = json_string_value(context);
    const json_t *tuples = json_object_get(in->module, "treespec_namedtuple_fields");
    if (text && json_object_get(tuples, text))
        return json_object_get(json_object_get(tuples, text), "field_names");
    if (text && (context = json_loads(text, 0, NULL)))
        pt2_own(in, context);
    if (json_is_object(context))
        return json_object_get(context, "dict_context");
    return json_is_array(json_array_get(context, 0)) ? json_array_get(context, 0) : context;
}

static pt2_tree read_tree(pt2_importer *in, const json_t *spec)
{
    const json_t *type = pt2_field(in, spec, "type"),
                 *children = pt2_array(in, spec, "children_spec");
    if (json_is_null(type))
        return (pt2_tree){0};
    pt2_tree tree = {pt2_string(in, type), .count = json_array_size(children)};
    tree.children = TG_NEW(in->b->arena, pt2_tree, tree.count);
    const json_t *keys = keys_of(in, spec);
    for (size_t i = 0; i < tree.count; i++) {
        tree.children[i] = read_tree(in, json_array_get(children, i));
        tree.children[i].key = json_array_size(keys) == tree.count ? json_array_get(keys, i) : NULL;
    }
    return tree;
}

static pt2_tree read_spec(pt2_importer *in, const json_t *signature, const char *key)
{
    const char *text = pt2_string_field(in, signature, key);
    return read_tree(in, json_array_get(pt2_parse(in, text, strlen(text), key), 1));
}

static const char *key_text(tg_arena *arena, const pt2_tree *parent, size_t index)
{
    const json_t *key = parent->children[index].key;
    if (json_is_string(key))
        return tg_format(arena, "%s", json_string_value(key));
    return tg_format(arena, "%lld",
                     json_is_integer(key) ? json_integer_value(key) : (long long)index);
}

/* A leaf's name is its path, as in "past.0.key". `fallback` begins a path that has no word. */
static void list_leaves(tg_arena *arena, const pt2_tree *tree, const char *path,
                        const char *fallback, pt2_leaves *leaves)
{
    if (!tree->type)
        TG_PUSH(arena, *leaves, {*path ? path : fallback, .node = tree});
    for (size_t i = 0; i < tree->count; i++) {
        const char *key = key_text(arena, tree, i);
        const char *before = *path || json_is_string(tree->children[i].key) ? path : fallback;
        list_leaves(arena, &tree->children[i],
                    *before ? tg_format(arena, "%s.%s", before, key) : key, fallback, leaves);
    }
}

void pt2_read_signature(pt2_importer *in)
{
    tg_arena *arena = in->b->arena;
    const json_t *signature = pt2_field(
        in, json_array_get(pt2_array(in, in->module, "module_call_graph"), 0), "signature");
    const json_t *names = json_object_get(signature, "forward_arg_names");
    pt2_tree call = read_spec(in, signature, "in_spec");
    if (call.count != 2)
        pt2_damaged(in, "in_spec is not a pair of arguments and keywords");
    const pt2_tree *positional = &call.children[0], *keywords = &call.children[1];
    in->positional_count = positional->count;
    in->arguments = (pt2_tree){"arguments", .count = positional->count + keywords->count};
    in->arguments.children = TG_NEW(arena, pt2_tree, in->arguments.count);
    for (size_t i = 0; i < positional->count; i++) {
        in->arguments.children[i] = positional->children[i];
        in->arguments.children[i].key = json_array_get(names, i);
    }
    for (size_t i = 0; i < keywords->count; i++)
        in->arguments.children[positional->count + i] = keywords->children[i];
    in->result = read_spec(in, signature, "out_spec");
    list_leaves(arena, &in->arguments, "", "input", &in->argument_leaves);
    list_leaves(arena, &in->result, "", "output", &in->result_leaves);
}

/* Reads one of ['key'], [0] and .field. NULL if none is next. */
static const char *next_step(tg_arena *arena, const char **path)
{
    const char *at = *path;
    if (*at != '.' && *at != '[')
        return NULL;
    bool is_quoted = *at == '[' && (at[1] == '\'' || at[1] == '"');
    const char *start = at + 1 + is_quoted;
    size_t length = strcspn(start, *at == '.' ? ".[" : is_quoted ? (char[]){at[1], 0} : "]");
    *path = start + length + (*at == '[' ? strnlen(start + length, 1 + is_quoted) : 0);
    return tg_string(arena, start, length);
}

static const pt2_tree *child_at(tg_arena *arena, const pt2_tree *tree, const char *step)
{
    for (size_t i = 0; step && i < tree->count; i++)
        if (strcmp(key_text(arena, tree, i), step) == 0)
            return &tree->children[i];
    bool is_position = step && isdigit((unsigned char)*step) && strstr(tree->type, "namedtuple");
    size_t position = is_position ? strtoul(step, NULL, 10) : tree->count;
    return position < tree->count ? &tree->children[position] : NULL;
}

const pt2_leaf *pt2_leaf_at(pt2_importer *in, const char *path, const char **out_rest)
{
    tg_arena *arena = in->b->arena;
    *out_rest = path + 1;
    const char *root = *path == 'L' ? next_step(arena, out_rest) : NULL;
    const pt2_tree *tree = child_at(arena, &in->arguments, root);
    const char *step = root && !tree ? next_step(arena, out_rest) : NULL;
    if (step && strcmp(root, "flat_args") == 0) {
        size_t position = strtoul(step, NULL, 10);
        return position < in->argument_leaves.count ? &in->argument_leaves.items[position] : NULL;
    }
    if (step) /* an item of *args is listed as args_0, and one of **kwargs under its own name */
        tree =
            child_at(arena, &in->arguments,
                     isdigit((unsigned char)*step) ? tg_format(arena, "%s_%s", root, step) : step);
    while (tree && tree->type)
        tree = child_at(arena, tree, next_step(arena, out_rest));
    TG_EACH(leaf, in->argument_leaves)
        if (leaf->node == tree)
            return leaf;
    return NULL;
}

static json_t *describe(const pt2_tree *tree, const pt2_leaf **next_leaf)
{
    if (!tree->type)
        return json_copy((*next_leaf)++->description);
    json_t *items = json_array();
    for (size_t i = 0; i < tree->count; i++) {
        json_t *item = describe(&tree->children[i], next_leaf);
        if (tree->children[i].key)
            json_object_set(item, "key", tree->children[i].key);
        json_array_append_new(items, item);
    }
    return json_pack("{ss so}", "type", tree->type, "items", items);
}

const char *pt2_signature_text(pt2_importer *in)
{
    const pt2_leaf *argument = in->argument_leaves.items, *result = in->result_leaves.items;
    const json_t *arguments = pt2_own(in, describe(&in->arguments, &argument));
    return tg_json_text(in->b->arena,
                        json_pack("{sO sI so}", "arguments", json_object_get(arguments, "items"),
                                  "positional", (json_int_t)in->positional_count, "result",
                                  describe(&in->result, &result)));
}

/* What the archive says about sizes: its symbols, their ranges, and its guards. SymPy's and
 * Python's text is parsed, and printed again in terms of the trace's dimensions. */
#include <stdlib.h>
#include <string.h>

#include "export/import/pt2/importer.h"
#include "symshape/evaluate.h"
#include "symshape/parse.h"
#include "symshape/print.h"

static tg_expr known_symbol(void *importer, const char *name)
{
    return tg_map_get(&((pt2_importer *)importer)->symbols, name);
}

/* A size is {"as_int": 3}, or {"as_expr": {"expr_str": ..., "hint": {"as_int": 3}}}. */
static int64_t traced_value(pt2_importer *in, const json_t *size)
{
    const json_t *expression = json_object_get(size, "as_expr");
    return pt2_integer(
        in, pt2_field(in, expression ? pt2_field(in, expression, "hint") : size, "as_int"));
}

static tg_expr parse_size(pt2_importer *in, const json_t *size, tg_resolver *resolver,
                          void *context)
{
    const json_t *expression = json_object_get(size, "as_expr");
    if (!expression)
        return tg_fixed(in->b, traced_value(in, size));
    const char *text = pt2_string_field(in, expression, "expr_str");
    tg_problem problem;
    tg_expr e = tg_map_get(&in->sizes, text);
    e = e ? e : tg_expr_parse(in->b->s, text, resolver, context, &problem);
    if (!e || tg_expr_is_real(e))
        tg_reject(in->b, TG_UNSUPPORTED, "cannot use the size %s: %s", text,
                  e ? "it is not an integer" : problem.message);
    tg_map_put(&in->sizes, text, (void *)e);
    return e;
}

typedef struct {
    pt2_importer *in;
    tg_range range;
} symbol_maker;

/* Until it is named, a symbol has PyTorch's name, which is also kept as its source. */
static tg_expr any_symbol(void *context, const char *name)
{
    enum { LIKELY_SIZE = 64 };
    const symbol_maker *maker = context;
    if (!known_symbol(maker->in, name))
        tg_map_put(&maker->in->symbols, name,
                   (void *)tg_expr_symbol(maker->in->b->s, name, name, LIKELY_SIZE, maker->range));
    return known_symbol(maker->in, name);
}

static tg_expr read_size(pt2_importer *in, const json_t *size)
{
    return parse_size(in, size, any_symbol, &(symbol_maker){in, TG_NO_BOUNDS});
}

static bool is_nameless_symbol(tg_expr e, void *context)
{
    (void)context;
    return e->symbol && e->symbol->name == e->symbol->source;
}

static bool is_nameless(tg_expr e)
{
    return tg_expr_any(e, is_nameless_symbol, NULL);
}

static const char *name_from_data(pt2_importer *in, tg_symbol *symbol)
{
    TG_PUSH(in->b->arena, in->named, symbol);
    return symbol->name = pt2_fresh_name(in, symbol->source);
}

void pt2_forget_symbols(pt2_importer *in, size_t count)
{
    while (in->named.count > count) {
        tg_symbol *symbol = in->named.items[--in->named.count];
        symbol->name = symbol->source;
    }
}

const char *pt2_number_variable(pt2_importer *in, pt2_scope *scope, const char *name)
{
    const json_t *size =
        name ? json_object_get(json_object_get(scope->graph, "sym_int_values"), name) : NULL;
    const char *text =
        json_string_value(json_object_get(json_object_get(size, "as_expr"), "expr_str"));
    tg_expr e = text && tg_starts_with(text, "Symbol(") ? read_size(in, size) : NULL;
    if (!e || !e->symbol || !is_nameless(e))
        return pt2_define(in, scope, name);
    pt2_alias(in, scope, name, (pt2_named){name_from_data(in, e->symbol)});
    return e->symbol->name;
}

static tg_phrase formula(pt2_importer *in, tg_expr e)
{
    enum { MOST_NODES = 1 << 20 };
    if (e->written_size > MOST_NODES)
        tg_reject(in->b, TG_OUT_OF_MEMORY,
                  "a size has a formula of over %d terms, which is the limit", MOST_NODES);
    return (tg_phrase){TG_FORMULA, tg_expr_written_out(in->b->arena, e)};
}

tg_phrase pt2_size(pt2_importer *in, const json_t *size)
{
    tg_expr e = read_size(in, size);
    if (!is_nameless(e))
        return formula(in, e);
    return (tg_phrase){
        TG_FORMULA, tg_format(in->b->arena, "?%s", e->symbol ? name_from_data(in, e->symbol) : "")};
}

tg_variable pt2_tensor_variable(pt2_importer *in, const char *name, const json_t *meta)
{
    tg_variable variable = {name, true, .sizes.kind = TG_LISTED};
    const char *problem = pt2_dtype(in, pt2_field(in, meta, "dtype"), &variable.dtype);
    if (problem)
        tg_reject(in->b, TG_UNSUPPORTED, "%s: %s", name, problem);
    const json_t *sizes = pt2_array(in, meta, "sizes");
    for (size_t axis = 0; axis < json_array_size(sizes); axis++)
        TG_PUSH(in->b->arena, variable.sizes.items, pt2_size(in, json_array_get(sizes, axis)));
    return variable;
}

/* A dimension is "dim0", or "y_dim0" if that is taken, or has the name of an integer input. */
static void meet_size(pt2_importer *in, const pt2_leaf *input, const json_t *size, int axis,
                      bool may_be_derived)
{
    tg_arena *arena = in->b->arena;
    symbol_maker maker = {in, {axis == TG_NO_AXIS ? -TG_UNBOUNDED : 0, TG_UNBOUNDED}};
    int64_t factor, offset, scaled;
    tg_expr e = parse_size(in, size, any_symbol, &maker);
    tg_symbol *symbol = tg_expr_as_linear(e, &factor, &offset);
    if (!symbol || symbol->name != symbol->source || factor <= 0 ||
        (symbol->expr != e && !may_be_derived) ||
        __builtin_sub_overflow(traced_value(in, size), offset, &scaled))
        return;
    symbol->hint = scaled / factor;
    const char *name = axis == TG_NO_AXIS ? input->name : tg_format(arena, "dim%d", axis);
    symbol->name = pt2_fresh_name(
        in, tg_map_get(&in->taken, name) ? tg_format(arena, "%s_%s", input->name, name) : name);
}

static tg_range read_range(pt2_importer *in, const json_t *limits)
{
    const json_t *min = json_object_get(limits, "min_val"),
                 *max = json_object_get(limits, "max_val");
    return (tg_range){!min || json_is_null(min) ? -TG_UNBOUNDED : pt2_integer(in, min),
                      !max || json_is_null(max) || json_is_string(max) ? TG_UNBOUNDED
                                                                       : pt2_integer(in, max)};
}

void pt2_declare_dims(pt2_importer *in)
{
    for (int may_be_derived = 0; may_be_derived < 2; may_be_derived++) {
        TG_EACH(input, in->argument_leaves) {
            const json_t *sizes = input->meta ? pt2_array(in, input->meta, "sizes") : NULL;
            for (size_t axis = 0; axis < json_array_size(sizes); axis++)
                meet_size(in, input, json_array_get(sizes, axis), (int)axis, may_be_derived);
            if (input->integer)
                meet_size(in, input, input->integer, TG_NO_AXIS, may_be_derived);
        }
    }
    const json_t *ranges = pt2_field(in, in->model, "range_constraints");
    TG_EACH(at, in->b->s->symbols) {
        const tg_symbol *symbol = *at;
        if (symbol->name == symbol->source)
            tg_reject(in->b, TG_UNSUPPORTED,
                      "the size %s cannot be worked out from any one axis of an input",
                      symbol->name);
        pt2_add(in,
                (tg_statement){TG_DECLARE_DIM, .traced = symbol->hint,
                               .range = read_range(in, json_object_get(ranges, symbol->source))},
                &(tg_variable){symbol->name});
    }
}

/* The library makes every input dense, so a guard on a layout is taken at the traced layout. What
 * the example was a slice of is a symbol that has no name. */
static tg_expr part_of_call(void *importer, const char *path)
{
    pt2_importer *in = importer;
    const char *rest;
    const pt2_leaf *leaf = pt2_leaf_at(in, path, &rest);
    if (!leaf || (!leaf->meta && *rest))
        return NULL;
    if (!leaf->meta) {
        tg_problem problem;
        return leaf->integer   ? read_size(in, leaf->integer)
               : leaf->formula ? tg_expr_parse(in->b->s, leaf->formula, known_symbol, in, &problem)
                               : NULL;
    }
    if (tg_starts_with(rest, "._base."))
        return any_symbol(&(symbol_maker){in, TG_NO_BOUNDS}, path);
    if (strcmp(rest, ".storage_offset()") == 0)
        return read_size(in, pt2_field(in, leaf->meta, "storage_offset"));
    const char *list = tg_starts_with(rest, ".size()[") || tg_starts_with(rest, ".shape[") ? "sizes"
                       : tg_starts_with(rest, ".stride()[") ? "strides"
                                                            : NULL;
    char *end = NULL;
    const json_t *size = list ? json_array_get(pt2_array(in, leaf->meta, list),
                                               strtoul(strchr(rest, '[') + 1, &end, 10))
                              : NULL;
    return size && strcmp(end, "]") == 0 ? read_size(in, size) : NULL;
}

/* A symbol that no size has is one of the gaps in the example's memory, and changes no value. */
static void add_guard(pt2_importer *in, tg_expr condition)
{
    if (!tg_expr_is(condition, 1) && !is_nameless(condition))
        pt2_add(in, (tg_statement){TG_ASSUME, .value = formula(in, condition)}, NULL);
    else if (condition->kind == TG_EXPR_AND)
        for (size_t i = 0; i < condition->count; i++)
            add_guard(in, condition->args[i]);
}

void pt2_add_guard(pt2_importer *in, const char *condition, tg_resolver *resolver)
{
    tg_problem problem;
    tg_expr e = tg_expr_parse(in->b->s, condition, resolver, in, &problem);
    if (!e)
        tg_reject(in->b, TG_UNSUPPORTED, "cannot check the guard `%s`: %s", condition,
                  problem.message);
    add_guard(in, e);
}

/* Of a size such as 2*s0 + 1. PyTorch does not check a lower bound of 2 or less. */
static void add_derived_range(pt2_importer *in, const char *text, tg_range range)
{
    tg_shapes *s = in->b->s;
    tg_problem problem;
    tg_expr subject = tg_expr_parse(s, text, known_symbol, in, &problem);
    if (subject ? subject->symbol != NULL : tg_starts_with(problem.message, "unknown name"))
        return; /* a dimension, or a symbol that no input has */
    if (!subject || tg_expr_is_real(subject))
        tg_reject(in->b, TG_UNSUPPORTED, "cannot check the range of %s", text);
    if (range.min > 2)
        add_guard(in, tg_expr_ge(s, subject, tg_expr_int(s, range.min)));
    if (range.max < TG_UNBOUNDED)
        add_guard(in, tg_expr_le(s, subject, tg_expr_int(s, range.max)));
}

void pt2_add_guards(pt2_importer *in)
{
    json_t *ranges = pt2_field(in, in->model, "range_constraints"), *limits;
    const char *text;
    json_object_foreach(ranges, text, limits)
        add_derived_range(in, text, read_range(in, limits));
    /* Without this list, a branch that the model took on a size would go unseen. */
    const json_t *guards = json_object_get(in->model, "guards_code");
    if (!json_is_array(guards) && in->b->s->symbols.count)
        tg_reject(in->b, TG_UNSUPPORTED,
                  "%s does not record its guards: export it again with a newer PyTorch", in->name);
    for (size_t i = 0; i < json_array_size(guards); i++)
        pt2_add_guard(in, pt2_string(in, json_array_get(guards, i)), part_of_call);
}

void pt2_doubt_nms(pt2_importer *in, const json_t *meta)
{
    tg_expr kept = read_size(in, json_array_get(pt2_array(in, meta, "sizes"), 0));
    TG_PUSH(in->b->arena, in->false_checks, tg_expr_ge(in->b->s, kept, tg_fixed(in->b, 2)));
}

bool pt2_is_false_check(pt2_importer *in, const pt2_scope *scope, const char *name)
{
    const json_t *truth =
        name ? json_object_get(json_object_get(scope->graph, "sym_bool_values"), name) : NULL;
    const char *text =
        json_string_value(json_object_get(json_object_get(truth, "as_expr"), "expr_str"));
    TG_EACH(check, in->false_checks)
        if (text && tg_expr_parse(in->b->s, text, known_symbol, in, &(tg_problem){0}) == *check)
            return true;
    return false;
}

/* What depends on data has no traced value, and is taken at a likely one. */
static uint64_t likely_value(pt2_importer *in, const json_t *size)
{
    bool is_from_data = json_is_null(json_object_get(json_object_get(size, "as_expr"), "hint"));
    return is_from_data ? tg_hint(read_size(in, size)) : traced_value(in, size);
}

/* Traced sizes and strides, from the innermost, with axes of size 1 dropped and runs merged. */
typedef struct {
    int64_t count;
    uint64_t sizes[TG_MAX_RANK], strides[TG_MAX_RANK];
} runs;

static runs runs_of(pt2_importer *in, const json_t *meta)
{
    const json_t *sizes = pt2_array(in, meta, "sizes"), *strides = pt2_array(in, meta, "strides");
    runs r = {0};
    for (size_t axis = json_array_size(sizes); axis-- && r.count < TG_MAX_RANK;) {
        uint64_t size = tg_hint(read_size(in, json_array_get(sizes, axis)));
        uint64_t stride = likely_value(in, json_array_get(strides, axis));
        if (size != 1 && r.count && stride == r.strides[r.count - 1] * r.sizes[r.count - 1]) {
            r.sizes[r.count - 1] *= size;
        } else if (size != 1) {
            r.sizes[r.count] = size;
            r.strides[r.count++] = stride;
        }
    }
    return r;
}

bool pt2_lie_alike(pt2_importer *in, const json_t *meta, const json_t *other_meta)
{
    runs own = runs_of(in, meta), other = runs_of(in, other_meta);
    return memcmp(&own, &other, sizeof own) == 0;
}

bool pt2_memory_order(pt2_importer *in, const json_t *meta, tg_phrase *order, bool *is_row_major)
{
    const json_t *sizes = pt2_array(in, meta, "sizes"), *strides = pt2_array(in, meta, "strides");
    const size_t rank = json_array_size(sizes);
    tg_expect(in->b, rank <= TG_MAX_RANK, "at most 12 axes");
    size_t axes[TG_MAX_RANK], placed = rank;
    tg_expr step = tg_fixed(in->b, 1);
    *is_row_major = true;
    for (unsigned taken = 0; placed; taken |= 1U << axes[placed]) {
        size_t axis = rank;
        while (axis-- &&
               (taken >> axis & 1 || !(tg_expr_is(read_size(in, json_array_get(sizes, axis)), 1) ||
                                       read_size(in, json_array_get(strides, axis)) == step)))
            continue;
        if (axis >= rank)
            return false;
        axes[--placed] = axis;
        *is_row_major &= axis == placed;
        step = tg_expr_mul(in->b->s, step, read_size(in, json_array_get(sizes, axis)));
    }
    for (size_t i = 0; i < rank; i++)
        TG_PUSH(in->b->arena, order->items, {TG_FORMULA, tg_format(in->b->arena, "%zu", axes[i])});
    return tg_expr_is(read_size(in, pt2_field(in, meta, "storage_offset")), 0);
}

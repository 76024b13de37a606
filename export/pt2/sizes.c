/* What the archive says about sizes: its symbols, their ranges, its guards, and each shape. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "export/pt2/importer.h"
#include "symshape/evaluate.h"
#include "symshape/parse.h"
#include "symshape/print.h"
#include "symshape/prover.h"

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

static tg_expr read_size(pt2_importer *in, const json_t *size, tg_resolver *resolver, void *context)
{
    const json_t *expression = json_object_get(size, "as_expr");
    if (!expression)
        return tg_fixed(in->b, traced_value(in, size));
    const char *text = pt2_string_field(in, expression, "expr_str"),
               *problem = "it is not an integer";
    tg_expr e = tg_map_get(&in->sizes, text);
    e = e ? e : tg_expr_parse(in->b->s, text, resolver, context, &problem);
    if (!e || tg_expr_is_real(e))
        tg_reject(in->b, TG_UNSUPPORTED, "cannot use the size %s: %s", text,
                  e ? "it is not an integer" : problem);
    tg_map_put(&in->sizes, text, (void *)e);
    return e;
}

typedef struct {
    pt2_importer *in;
    tg_range range;
} symbol_maker;

/* Its name, source and traced value come from the binding that defines it. */
static tg_expr any_symbol(void *context, const char *name)
{
    const symbol_maker *maker = context;
    if (!known_symbol(maker->in, name))
        tg_map_put(&maker->in->symbols, name,
                   (void *)tg_expr_symbol(maker->in->b->s, name, NULL, 0, maker->range));
    return known_symbol(maker->in, name);
}

tg_expr pt2_bind(pt2_importer *in, const json_t *size, int axis)
{
    tg_graph *graph = in->b->graph;
    symbol_maker maker = {in, {axis == TG_NO_AXIS ? -TG_UNBOUNDED : 0, TG_UNBOUNDED}};
    tg_expr e = read_size(in, size, any_symbol, &maker);
    int64_t factor, offset, scaled, traced = traced_value(in, size);
    if (traced < maker.range.min)
        pt2_damaged(in, "an input has a negative size");
    tg_symbol *symbol = tg_expr_as_linear(e, &factor, &offset);
    if (symbol && factor > 0 && !__builtin_sub_overflow(traced, offset, &scaled))
        symbol->hint = scaled / factor;
    TG_PUSH(graph->arena, graph->bindings, {graph->inputs.count - 1, axis, e});
    return e;
}

/* "dim0", or "y_dim0" if that is taken, or the name of an input that is a number */
static const char *default_name(tg_graph *graph, const tg_binding *binding, tg_map *taken)
{
    const char *input = tg_identifier(graph->arena, graph->inputs.items[binding->input].name);
    const char *name =
        binding->axis == TG_NO_AXIS ? input : tg_format(graph->arena, "dim%d", binding->axis);
    while (tg_map_get(taken, name))
        name = tg_format(graph->arena, "%s_%s", input, name);
    tg_map_put(taken, name, graph);
    return name;
}

void pt2_define_symbols(pt2_importer *in)
{
    tg_graph *graph = in->b->graph;
    tg_map taken = {.arena = graph->arena};
    for (int may_be_derived = 0; may_be_derived < 2; may_be_derived++) {
        TG_EACH(binding, graph->bindings) {
            int64_t factor, offset;
            tg_symbol *symbol = tg_expr_as_linear(binding->expr, &factor, &offset);
            if (!symbol || symbol->source || factor <= 0 ||
                (symbol->expr != binding->expr && !may_be_derived))
                continue;
            binding->defines = symbol;
            symbol->source = tg_binding_text(graph, binding);
            symbol->name = default_name(graph, binding, &taken);
        }
    }
    TG_EACH(symbol, in->b->s->symbols)
        if (!(*symbol)->source)
            tg_reject(in->b, TG_UNSUPPORTED,
                      "the size %s cannot be worked out from any one axis of an input",
                      (*symbol)->name);
}

/* The library makes every input dense, so a guard on a layout is taken at the traced layout. */
static tg_expr part_of_call(void *importer, const char *path)
{
    pt2_importer *in = importer;
    const char *rest;
    const pt2_leaf *leaf = pt2_leaf_at(in, path, &rest);
    if (!leaf || !leaf->meta)
        return leaf && !*rest ? leaf->number : NULL;
    if (strcmp(rest, ".storage_offset()") == 0)
        return read_size(in, pt2_field(in, leaf->meta, "storage_offset"), known_symbol, in);
    const char *list = tg_starts_with(rest, ".size()[") || tg_starts_with(rest, ".shape[") ? "sizes"
                       : tg_starts_with(rest, ".stride()[") ? "strides"
                                                            : NULL;
    char *end = NULL;
    const json_t *size = list ? json_array_get(pt2_array(in, leaf->meta, list),
                                               strtoul(strchr(rest, '[') + 1, &end, 10))
                              : NULL;
    return size && strcmp(end, "]") == 0 ? read_size(in, size, known_symbol, in) : NULL;
}

static void assume_range(pt2_importer *in, const char *text, const json_t *limits)
{
    const char *problem;
    tg_expr subject = tg_expr_parse(in->b->s, text, known_symbol, in, &problem);
    if (!subject && tg_starts_with(problem, "unknown name"))
        return; /* of a symbol that no input has */
    if (!subject || tg_expr_is_real(subject))
        tg_reject(in->b, TG_UNSUPPORTED, "cannot check the range of %s", text);
    const json_t *min = pt2_field(in, limits, "min_val"), *max = pt2_field(in, limits, "max_val");
    tg_range range = {json_is_null(min) ? -TG_UNBOUNDED : pt2_integer(in, min),
                      json_is_null(max) ? TG_UNBOUNDED : pt2_integer(in, max)};
    /* The tracer takes sizes to be at least 2, yet PyTorch runs the program at 0 and 1. So do we,
     * as far as the graph allows: pt2_cross_check guards whatever leaned on the assumption. */
    if (!in->options->is_strict && range.min <= 2 && tg_bounds(in->b->s, subject).min >= 0)
        range.min = -TG_UNBOUNDED;
    if (!tg_assume_range(in->b->s, subject, range))
        pt2_damaged(in, tg_format(in->b->arena, "%s was traced outside its range", text));
}

static void assume_guard(pt2_importer *in, const char *text)
{
    const char *problem;
    tg_expr condition = tg_expr_parse(in->b->s, text, part_of_call, in, &problem);
    if (!condition)
        tg_reject(in->b, TG_UNSUPPORTED, "cannot check the guard `%s`: %s", text, problem);
    if (!tg_assume(in->b->s, (tg_guard){TG_GUARD_RECORDED, condition}))
        pt2_damaged(in,
                    tg_format(in->b->arena, "its guard `%s` is false at the traced sizes", text));
}

void pt2_assume_recorded(pt2_importer *in)
{
    json_t *ranges = pt2_field(in, in->model, "range_constraints"), *item;
    const char *text;
    json_object_foreach(ranges, text, item)
        assume_range(in, text, item);
    /* Without this list, a branch that the model took on a size would go unseen. */
    if (!json_object_get(in->model, "guards_code") && in->b->s->symbols.count)
        tg_reject(in->b, TG_UNSUPPORTED,
                  "%s does not record its guards: export it again with a newer PyTorch", in->name);
    const json_t *guards = json_object_get(in->model, "guards_code");
    for (size_t i = 0; i < json_array_size(guards); i++)
        assume_guard(in, pt2_string(in, json_array_get(guards, i)));
}

/* The trace froze the recorded sizes into later nodes, so it is only good where they are right. */
tg_value pt2_cross_check(pt2_importer *in, tg_value x, const json_t *meta)
{
    tg_builder *b = in->b;
    tg_dtype dtype;
    const char *problem = pt2_dtype(in, pt2_field(in, meta, "dtype"), &dtype);
    if (problem)
        tg_reject(b, TG_UNSUPPORTED, "%s", problem);
    const json_t *sizes = pt2_array(in, meta, "sizes");
    tg_shape recorded = {0};
    for (size_t i = 0; i < json_array_size(sizes); i++)
        tg_shape_push(b, &recorded, read_size(in, json_array_get(sizes, i), known_symbol, in));
    bool agrees = dtype == x->dtype && recorded.rank == x->shape.rank;
    tg_view view = tg_view_whole(b, x);
    for (int axis = 0; axis < recorded.rank && agrees; axis++) {
        if (tg_proves_equal(b->s, recorded.sizes[axis], x->shape.sizes[axis]))
            continue;
        tg_expr same = tg_expr_eq(b->s, recorded.sizes[axis], x->shape.sizes[axis]);
        agrees =
            tg_assume(b->s, (tg_guard){TG_GUARD_NEEDED, same,
                                       "to give the shape that it was traced with", b->origin});
        view.shape.sizes[axis] = recorded.sizes[axis]; /* which is the simpler of the two */
    }
    if (!agrees)
        tg_reject(b, TG_MALFORMED, "its result is %s, but the archive records %s%s",
                  tg_type_text(b->arena, x), tg_dtypes[dtype].name,
                  tg_shape_text(b->arena, &recorded));
    return tg_view_of(b, x, &view);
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
        uint64_t size = tg_hint(read_size(in, json_array_get(sizes, axis), known_symbol, in));
        uint64_t stride = traced_value(in, json_array_get(strides, axis));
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

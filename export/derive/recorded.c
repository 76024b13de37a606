/* Takes the results of a statement, and holds their shapes against the ones that it records. */
#include "export/derive/derive.h"
#include "symshape/evaluate.h"
#include "symshape/prover.h"

/* `size` with the thawed dimensions at their traced values, which is all that the trace knows. */
static tg_expr as_traced(tg_builder *b, const tg_derivation *d, tg_expr size)
{
    tg_expr *values = NULL;
    TG_EACH(axis, d->declared) {
        int64_t factor, offset;
        const tg_symbol *symbol =
            axis->is_thawed ? tg_expr_as_linear(axis->size, &factor, &offset) : NULL;
        if (symbol) {
            values = values ? values : TG_NEW(b->arena, tg_expr, b->s->symbols.count);
            values[symbol->index] = tg_fixed(b, symbol->hint);
        }
    }
    return values ? tg_expr_substitute(b->s, size, values) : size;
}

bool tg_is_left_open(const tg_variable *variable, int axis)
{
    return (size_t)axis < variable->sizes.items.count &&
           *variable->sizes.items.items[axis].text == '?';
}

/* The sizes that are left open take those of `x`. */
static void name_open_sizes(tg_builder *b, tg_derivation *d, tg_value x, const tg_phrase *sizes)
{
    for (size_t axis = 0; axis < sizes->items.count; axis++) {
        const char *text = sizes->items.items[axis].text;
        if (*text == '?' && text[1] && axis < (size_t)tg_rank(x))
            tg_define(b, d, text + 1, (tg_named){.number = tg_weak(b, x->shape.sizes[axis])});
    }
}

static tg_shape recorded_shape(tg_builder *b, tg_derivation *d, tg_value x, const tg_phrase *sizes)
{
    tg_shape shape = {0};
    TG_EACH(size, sizes->items) {
        if (*size->text == '?') {
            tg_shape_push(b, &shape,
                          shape.rank < x->shape.rank ? x->shape.sizes[shape.rank] : tg_fixed(b, 1));
            continue;
        }
        if (size->kind != TG_FORMULA || !tg_map_get(&d->recorded, size->text))
            tg_map_put(&d->recorded, size->text, (void *)tg_formula_integer(b, d, size));
        tg_shape_push(b, &shape, tg_map_get(&d->recorded, size->text));
    }
    return shape;
}

/* Whether a guard could make them equal. */
static bool may_agree(const tg_builder *b, tg_expr own, tg_expr other)
{
    if (own->is_from_data || other->is_from_data || b->graph->regions.count)
        return tg_decide(b->s, tg_expr_eq(b->s, own, other)) != TG_REFUTED;
    return tg_hint(own) == tg_hint(other);
}

/* A tracer froze the recorded sizes into later statements, which are only good where those are
 * right. */
tg_value tg_cross_check(tg_builder *b, tg_derivation *d, tg_value x, const tg_variable *variable)
{
    name_open_sizes(b, d, x, &variable->sizes);
    if (!variable->is_tensor || x->primitive == TG_MISSING || d->doubts_tracer)
        return x;
    tg_shape recorded = recorded_shape(b, d, x, &variable->sizes);
    bool agrees = variable->dtype == x->dtype && recorded.rank == x->shape.rank;
    tg_view view = tg_view_whole(b, x);
    for (int axis = 0; axis < recorded.rank && agrees; axis++) {
        tg_expr own = x->shape.sizes[axis], other = recorded.sizes[axis];
        if (tg_proves_equal(b->s, own, other) || !(agrees = may_agree(b, own, other)))
            continue;
        tg_expr known = d->trace->traced_by ? as_traced(b, d, own) : own;
        tg_require_equal(b, known, known == own ? other : as_traced(b, d, other),
                         "to give the shape that it was traced with");
        view.shape.sizes[axis] = known == own ? other : own; /* the recorded form is the simpler */
    }
    if (!agrees)
        tg_reject(b, TG_MALFORMED, "its result is %s, but %s records %s%s",
                  tg_type_text(b->arena, x), d->trace->name, tg_dtypes[variable->dtype].name,
                  tg_shape_text(b->arena, &recorded));
    return tg_view_of(b, x, &view);
}

const tg_named *tg_define_result(tg_builder *b, tg_derivation *d, const tg_variable *variable,
                                 tg_value result, const tg_tensor *base)
{
    if (result->is_weak && !variable->is_tensor)
        return tg_define(b, d, variable->name, (tg_named){.number = result});
    result = tg_cross_check(b, d, tg_cast(b, result, result->dtype), variable);
    if (variable->name)
        TG_PUSH(b->arena, d->results, {variable->name, result, b->origin});
    return tg_define(
        b, d, variable->name,
        (tg_named){base ? tg_tensor_viewing(b, base, result) : tg_tensor_new(b, result)});
}

void tg_expect_results(tg_builder *b, const tg_statement *statement, size_t count)
{
    if (statement->results.count && statement->results.count != count)
        tg_reject(b, TG_MALFORMED, "it has %zu result%s, not %zu", count, count == 1 ? "" : "s",
                  statement->results.count);
}

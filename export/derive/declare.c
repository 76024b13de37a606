/* Gives the axes that SPECs govern their sizes, before any statement runs. The trace's own
 * dimensions then become expressions in the user's, and all that the trace says of them a guard on
 * those. */
#include <inttypes.h>
#include <string.h>

#include "export/derive/derive.h"
#include "support/log.h"
#include "symshape/evaluate.h"
#include "symshape/parse.h"
#include "symshape/polynomial.h"

typedef struct {
    tg_builder *b;
    tg_derivation *d;
    tg_shapes *own;         /* has the trace's dimensions, as they were traced */
    tg_map own_dims;        /* tg_expr, by name */
    tg_map spec_names;      /* likewise, for the graph's symbols that SPECs name */
    TG_LIST(tg_expr) forms; /* of each declared axis, in `own` */
} declaring;

static const char *take_name(tg_builder *b, tg_derivation *d, const char *name)
{
    while (tg_map_get(&d->symbol_names, name))
        name = tg_format(b->arena, "%s_", name);
    tg_map_put(&d->symbol_names, name, d);
    return name;
}

void tg_name_symbol(tg_builder *b, tg_derivation *d, tg_expr e, const char *name)
{
    e = e->kind == TG_EXPR_NONZERO ? e->args[0] : e; /* a truth value */
    if (e->symbol && *e->symbol->name == '?')
        e->symbol->name = take_name(b, d, name);
}

tg_expr tg_new_dim(tg_builder *b, tg_derivation *d, const char *name, int64_t traced,
                   bool may_be_negative)
{
    name = take_name(b, d, name);
    if (b->s->is_logged)
        tg_log("dynamic", "%s is made, traced at %" PRId64, name, traced);
    return tg_expr_symbol(b->s, name, NULL, traced,
                          (tg_range){may_be_negative ? -TG_UNBOUNDED : 0, TG_UNBOUNDED});
}

static tg_expr own_dim(void *dims, const char *name)
{
    return tg_map_get(dims, name);
}

static void list_axis(declaring *c, const tg_statement *input, int axis, const tg_phrase *size)
{
    const tg_dynamic *spec = tg_dynamic_for(c->d->dynamics, input->label, axis);
    if (!spec)
        return;
    tg_problem problem;
    tg_expr form = size->kind == TG_FORMULA
                       ? tg_expr_parse(c->own, size->text, own_dim, &c->own_dims, &problem)
                       : NULL;
    c->b->origin = input->origin;
    tg_expect(c->b, form && !tg_expr_is_real(form),
              "a size in terms of dimensions that are declared");
    c->b->origin = NULL;
    TG_PUSH(c->b->arena, c->forms, form);
    TG_PUSH(c->b->arena, c->d->declared,
            {input->label, axis, spec, tg_hint(form),
             .is_thawed = tg_expr_is_int(form) && spec->demand != TG_STAYS_FIXED});
}

static void list_axes(declaring *c, const tg_statement *input)
{
    const tg_phrase *sizes = &input->results.items[0].sizes;
    if (!input->results.items[0].is_tensor)
        list_axis(c, input, TG_NO_AXIS, &input->value);
    for (size_t axis = 0; axis < sizes->items.count; axis++)
        list_axis(c, input, (int)axis, &sizes->items.items[axis]);
}

/* A real is an input without axes, which has no range to promise. */
static bool is_matched(const tg_dynamic *spec, const tg_statement *input)
{
    const tg_variable *variable = input->results.items;
    if (spec->input && strcmp(spec->input, input->label) != 0)
        return false;
    if (spec->axis != TG_NO_AXIS)
        return (size_t)spec->axis < variable->sizes.items.count;
    return !variable->is_tensor || (!variable->sizes.items.count && spec->demand == TG_MAY_VARY);
}

static void read_declarations(declaring *c)
{
    TG_EACH(statement, c->d->trace->statements) {
        if (statement->kind == TG_DECLARE_DIM) {
            const char *name = statement->results.items[0].name;
            tg_map_put(&c->own_dims, name,
                       (void *)tg_expr_symbol(c->own, name, name, statement->traced,
                                              (tg_range){0, TG_UNBOUNDED}));
        } else if (statement->kind == TG_DECLARE_INPUT) {
            list_axes(c, statement);
        }
    }
}

static void reject_if_unmatched(declaring *c, const tg_dynamic *spec)
{
    tg_text inputs = {.arena = c->b->arena};
    TG_EACH(statement, c->d->trace->statements) {
        if (statement->kind != TG_DECLARE_INPUT)
            continue;
        size_t rank = statement->results.items[0].sizes.items.count;
        if (is_matched(spec, statement))
            return;
        tg_text_printf(&inputs, "%s%s, of rank %zu", inputs.length ? "; " : "", statement->label,
                       rank);
    }
    tg_reject(c->b, TG_BAD_ARGUMENT, "--dynamic %s: %s. The model takes %s",
              tg_dynamic_text(c->b->arena, spec),
              spec->axis == TG_NO_AXIS
                  ? "it must begin with an axis, such as dim0 or x.dim1, or with an argument that "
                    "is an int, or be NAME=auto for a float"
                  : "no input has that axis",
              inputs.length ? inputs.data : "none");
}

static tg_expr named_size(declaring *c, const tg_declared *axis)
{
    tg_builder *b = c->b;
    const tg_dynamic *spec = axis->spec;
    int64_t scaled = axis->traced - spec->offset;
    const char *subject =
        tg_format(b->arena, "%s was declared as %s, but it was traced at %" PRId64,
                  tg_axis_text(b->arena, axis->input, axis->axis), tg_dynamic_text(b->arena, spec),
                  axis->traced);
    const bool is_number = axis->axis == TG_NO_AXIS;
    if ((scaled < 0 && !is_number) || scaled % spec->factor)
        tg_reject(b, TG_GUARD_FAILED, "%s, which is not of that form", subject);
    if (!tg_map_get(&c->spec_names, spec->name))
        tg_map_put(&c->spec_names, spec->name,
                   (void *)tg_new_dim(b, c->d, spec->name, scaled / spec->factor, is_number));
    tg_expr symbol = tg_map_get(&c->spec_names, spec->name);
    if (tg_hint(symbol) != scaled / spec->factor)
        tg_reject(b, TG_GUARD_FAILED,
                  "%s, and another axis makes %s %" PRId64 ": give them different names", subject,
                  spec->name, tg_hint(symbol));
    return tg_expr_linear(b->s, spec->factor, symbol, spec->offset);
}

/* NULL keeps the form that the trace has, such as 8*k. */
static tg_expr unnamed_size(declaring *c, const tg_declared *axis, tg_expr form)
{
    tg_expr settled = form->symbol ? tg_map_get(&c->d->dims, form->symbol->name) : NULL;
    if (settled || (form->count && !tg_is_bounded(axis->spec->promise)))
        return settled;
    TG_EACH(other, c->d->declared)
        if (other->spec == axis->spec && other->size && other->traced == axis->traced)
            return other->size;
    const char *name =
        form->symbol ? form->symbol->name : tg_format(c->b->arena, "dim%d", axis->axis);
    if (!form->symbol && (tg_map_get(&c->own_dims, name) || tg_map_get(&c->d->symbol_names, name)))
        name = tg_format(c->b->arena, "%s_%s", tg_identifier(c->b->arena, axis->input), name);
    return tg_new_dim(c->b, c->d, name, axis->traced, axis->axis == TG_NO_AXIS);
}

/* Solves the dimension in `form` from the size of its axis, unless that has been done. */
static void settle(declaring *c, tg_expr form, tg_expr size)
{
    int64_t factor, offset;
    const tg_symbol *dim = tg_expr_as_linear(form, &factor, &offset);
    if (size && dim && factor > 0 && !tg_map_get(&c->d->dims, dim->name))
        tg_map_put(&c->d->dims, dim->name,
                   (void *)tg_expr_floordiv(c->b->s,
                                            tg_expr_sub(c->b->s, size, tg_fixed(c->b, offset)),
                                            tg_fixed(c->b, factor)));
}

/* Named axes have the first say over a dimension that they share with others, and static ones the
 * last. */
static int turn_of(const tg_dynamic *spec)
{
    return spec->name                       ? 0
           : spec->demand == TG_MUST_VARY   ? 1
           : spec->demand == TG_STAYS_FIXED ? 2
                                            : 3;
}

/* The values of the axis's symbol that keep it in its promised range. */
static tg_range promised_values(const tg_declared *axis)
{
    int64_t factor = 1, offset = 0;
    tg_expr_as_linear(axis->size, &factor, &offset);
    tg_range sizes = axis->spec->promise, values = TG_NO_BOUNDS;
    if (sizes.min > -TG_UNBOUNDED)
        values.min = sizes.min < offset && axis->axis != TG_NO_AXIS
                         ? 0
                         : -tg_floor_divide(offset - sizes.min, factor);
    if (sizes.max < TG_UNBOUNDED)
        values.max = tg_floor_divide(sizes.max - offset, factor);
    return values;
}

static void note_promise(const tg_declared *axis)
{
    int64_t factor, offset;
    tg_symbol *symbol = axis->size ? tg_expr_as_linear(axis->size, &factor, &offset) : NULL;
    if (!symbol)
        return;
    const tg_range own = promised_values(axis), before = symbol->promised;
    symbol->promised = (tg_range){own.min > before.min ? own.min : before.min,
                                  own.max < before.max ? own.max : before.max};
}

void tg_declare_axes(tg_builder *b, tg_derivation *d)
{
    declaring c = {b, d, tg_shapes_new(b->arena), {.arena = b->arena}, {.arena = b->arena}};
    TG_EACH(spec, *d->dynamics)
        reject_if_unmatched(&c, spec);
    read_declarations(&c);
    for (int turn = 0; turn < 4; turn++) {
        for (size_t i = 0; i < c.forms.count; i++) {
            tg_declared *axis = &d->declared.items[i];
            if (turn_of(axis->spec) != turn)
                continue;
            axis->size = turn == 0   ? named_size(&c, axis)
                         : turn == 2 ? tg_fixed(b, axis->traced)
                                     : unnamed_size(&c, axis, c.forms.items[i]);
            if (c.forms.items[i]->symbol)
                settle(&c, c.forms.items[i], axis->size);
        }
    }
    TG_EACH(dim, c.own->symbols) { /* the same name means the same size */
        tg_expr namesake = tg_map_get(&c.spec_names, (*dim)->name);
        settle(&c, (*dim)->expr, namesake && tg_hint(namesake) == (*dim)->hint ? namesake : NULL);
    }
    for (size_t i = 0; i < c.forms.count; i++) {
        settle(&c, c.forms.items[i], d->declared.items[i].size);
        note_promise(&d->declared.items[i]);
    }
}

void tg_define_symbols(tg_builder *b)
{
    for (int may_be_derived = 0; may_be_derived < 2; may_be_derived++) {
        TG_EACH(binding, b->graph->bindings) {
            int64_t factor, offset;
            tg_symbol *symbol = tg_expr_as_linear(binding->expr, &factor, &offset);
            if (symbol && !symbol->source && factor > 0 &&
                (symbol->expr == binding->expr || may_be_derived)) {
                binding->defines = symbol;
                symbol->source = tg_binding_text(b->graph, binding);
            }
        }
    }
    TG_EACH(symbol, b->s->symbols)
        if (!(*symbol)->source)
            tg_reject(b, TG_UNSUPPORTED,
                      "the dimension %s cannot be worked out from any one axis of an input",
                      (*symbol)->name);
}

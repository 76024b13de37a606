/* Writes sizes, numbers and addresses as C, and notes what each function must declare for them. */
#include <inttypes.h>
#include <math.h>

#include "codegen/lower/lowering.h"
#include "symshape/print.h"
#include "symshape/prover.h"

/* The prefix keeps a user's name apart from C's keywords and from our own names. */
void tg_name_dims(tg_lowering *l)
{
    tg_map taken = {.arena = l->arena};
    l->dim_names = TG_NEW(l->arena, const char *, l->s->symbols.count);
    TG_EACH(symbol, l->s->symbols) {
        const char *name = tg_identifier(l->arena, (*symbol)->name);
        while (!tg_starts_with(name, "dim") || tg_map_get(&taken, name))
            name = tg_format(l->arena, "dim_%s", name);
        tg_map_put(&taken, name, *symbol);
        l->dim_names[(*symbol)->index] = name;
    }
}

tg_function_body *tg_begin_function(tg_lowering *l)
{
    l->current = TG_NEW(l->arena, tg_function_body, 1);
    l->current->checks.arena = l->current->code.arena = l->arena;
    l->current->uses_dim = TG_NEW(l->arena, bool, l->s->symbols.count);
    return l->current;
}

void tg_begin_step(tg_lowering *l, const char *what)
{
    TG_PUSH(l->arena, l->steps, tg_begin_function(l));
    l->current->what = what;
    l->current->origin = tg_origin_text(l->arena, l->b->origin);
}

void tg_line(tg_lowering *l, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tg_text_printf(&l->current->code, "    ");
    tg_text_vprintf(&l->current->code, format, arguments);
    tg_text_printf(&l->current->code, "\n");
    va_end(arguments);
}

static const char *type_of(tg_expr e)
{
    return tg_expr_is_real(e) ? "double" : "int64_t";
}

static const char *name_in_part(void *lowering, tg_expr e)
{
    tg_lowering *l = lowering;
    if (!e->symbol)
        return tg_format(l->arena, "part_%zu", e->id);
    return tg_format(l->arena, "run->%s[%zu]", tg_expr_is_real(e) ? "real" : "dim",
                     e->symbol->index);
}

/* A long expression gets a function, in which each of its own long parts is a variable. */
static const char *call_of_part(tg_lowering *l, tg_expr e)
{
    void **call = tg_map_slot(&l->part_functions, &e->id, sizeof e->id);
    if (*call)
        return *call;
    const size_t number = l->part_functions.count;
    tg_text_printf(&l->sizes, "static %s size_%zu(const tg_run *run)\n{\n", type_of(e), number);
    for (size_t i = 0; i < e->part_count; i++)
        tg_text_printf(&l->sizes, "    const %s %s = %s;\n", type_of(e->parts[i]),
                       name_in_part(l, e->parts[i]),
                       tg_expr_c(l->arena, e->parts[i], name_in_part, l));
    tg_text_printf(&l->sizes, "    return %s;\n}\n\n", tg_expr_c(l->arena, e, name_in_part, l));
    return *call = tg_format(l->arena, "size_%zu(run)", number);
}

static const char *name_in_step(void *lowering, tg_expr e)
{
    tg_lowering *l = lowering;
    if (!e->symbol)
        return call_of_part(l, e);
    l->current->uses_dim[e->symbol->index] = true;
    return l->dim_names[e->symbol->index];
}

static const char *unchecked_c(tg_lowering *l, tg_expr e)
{
    return e->is_long ? call_of_part(l, e) : tg_expr_c(l->arena, e, name_in_step, l);
}

static double magnitude(tg_lowering *l, tg_expr e);

static double magnitude_by_operands(tg_lowering *l, tg_expr e)
{
    if (e->kind == TG_EXPR_POWER)
        return pow(fmax(magnitude(l, e->args[0]), 1), magnitude(l, e->args[1]));
    double result = e->kind == TG_EXPR_PRODUCT ? 1 : fabs((double)e->value);
    for (size_t i = 0; i < e->count; i++) {
        double part = magnitude(l, e->args[i]);
        if (e->kind == TG_EXPR_SUM || e->kind == TG_EXPR_BIT_AND)
            result += (e->coefficients ? fabs((double)e->coefficients[i]) : 1) * part;
        else
            result = e->kind == TG_EXPR_PRODUCT ? result * fmax(part, 1) : fmax(result, part);
    }
    return result;
}

/* At least |e|. Only the ranges of symbols count: a guard on a product may itself have wrapped. */
static double magnitude(tg_lowering *l, tg_expr e)
{
    if (tg_expr_is_condition(e))
        return 1;
    if (e->symbol) {
        tg_range range = tg_bounds(l->s, e);
        return fmax(fabs((double)range.min), fabs((double)range.max));
    }
    if (tg_expr_is_real(e))
        return INFINITY;
    if (!e->is_long)
        return magnitude_by_operands(l, e);
    const size_t key[] = {e->id, l->s->age};
    const double *known = *tg_map_slot(&l->magnitudes, key, sizeof key);
    const double result = known ? *known : magnitude_by_operands(l, e);
    if (!known)
        *tg_map_slot(&l->magnitudes, key, sizeof key) =
            tg_duplicate(l->arena, &result, 1, sizeof result);
    return result;
}

/* Inner terms were noted first, so each atom here is computed from terms that are known to fit. */
const char *tg_fits_c(tg_lowering *l, const tg_risky_term *term)
{
    tg_expr e = term->monomial;
    tg_text product = {.arena = l->arena};
    for (size_t i = 0; i < (e->kind == TG_EXPR_PRODUCT ? e->count : 1); i++) {
        tg_expr atom = e->kind == TG_EXPR_PRODUCT ? e->args[i] : e;
        if (atom->kind == TG_EXPR_POWER)
            tg_text_printf(&product, " * pow(%s, %s)", unchecked_c(l, atom->args[0]),
                           unchecked_c(l, atom->args[1]));
        else
            tg_text_printf(&product, tg_expr_is_condition(atom) ? " * (%s)" : " * %s",
                           unchecked_c(l, atom));
    }
    return tg_format(l->arena, "run->fits(run, %s%s)",
                     tg_format_real(l->arena, term->coefficient, false), product.data);
}

static tg_map *noted_terms(tg_lowering *l, tg_expr e)
{
    return e->is_from_data ? &l->checked_terms : &l->risky_terms_by_monomial;
}

/* A term from data is checked by the first step that needs it, and any other before all steps. */
static void note_risk(tg_lowering *l, tg_expr e, double coefficient)
{
    tg_risky_term **term = (tg_risky_term **)tg_map_slot(noted_terms(l, e), &e->id, sizeof e->id);
    if (!*term) {
        *term = tg_duplicate(l->arena, &(tg_risky_term){e}, 1, sizeof **term);
        if (!e->is_from_data)
            TG_PUSH(l->arena, l->risky_terms, *term);
    }
    if (coefficient <= (*term)->coefficient)
        return;
    (*term)->coefficient = coefficient;
    if (e->is_from_data)
        tg_text_printf(&l->current->checks, "    if (!%s)\n        return;\n", tg_fits_c(l, *term));
}

/* Such as k >= 1, which takes no arithmetic. */
static bool compares_a_symbol(tg_expr e)
{
    int64_t factor, offset;
    return e->kind >= TG_EXPR_NONNEGATIVE && e->kind <= TG_EXPR_NONZERO &&
           tg_expr_as_linear(e->args[0], &factor, &offset) && (factor == 1 || factor == -1);
}

/* Once is enough for a long expression, while the same is known of its symbols. */
static bool has_operands_to_note(tg_lowering *l, tg_expr e)
{
    if (!e->is_long)
        return !compares_a_symbol(e);
    const size_t key[] = {e->id, l->s->age};
    void **is_noted = tg_map_slot(noted_terms(l, e), key, sizeof key);
    const bool is_new = !*is_noted;
    *is_noted = l;
    return is_new;
}

/* Sums are short, so if each term is within TG_SIZE_LIMIT, no arithmetic on sizes overflows. */
static void note_terms(tg_lowering *l, tg_expr e, double coefficient)
{
    const size_t count = has_operands_to_note(l, e) ? e->count : 0;
    for (size_t i = 0; i < count; i++)
        note_terms(l, e->args[i], e->kind == TG_EXPR_SUM ? fabs((double)e->coefficients[i]) : 1);
    bool may_grow = e->symbol || e->kind == TG_EXPR_PRODUCT || e->kind == TG_EXPR_POWER ||
                    e->kind == TG_EXPR_GROUP || coefficient > 1 ||
                    (e->count && tg_expr_is_real(e->args[0]));
    if (may_grow && !tg_expr_is_real(e) && coefficient * magnitude(l, e) > TG_SIZE_LIMIT)
        note_risk(l, e, coefficient);
}

const char *tg_size_c(tg_lowering *l, tg_expr e)
{
    if (!e->symbol || !e->is_from_data) /* item() may give any integer */
        note_terms(l, e, 1);
    return unchecked_c(l, e);
}

const char *tg_sizes_c(tg_lowering *l, const tg_expr *sizes, int64_t count)
{
    tg_text text = {.arena = l->arena};
    for (int64_t i = 0; i < count; i++)
        tg_text_printf(&text, "%s%s", i ? ", " : "", tg_size_c(l, sizes[i]));
    return tg_format(l->arena, "{%s}", count ? text.data : "0");
}

const char *tg_float_c(tg_lowering *l, double value)
{
    float rounded = (float)value;
    if (!isfinite(rounded))
        return tg_format(l->arena, "(float)%s", tg_size_c(l, tg_expr_real(l->s, rounded)));
    return tg_format(l->arena, signbit(rounded) ? "(%sf)" : "%sf",
                     tg_format_real(l->arena, rounded, true));
}

const char *tg_scalar_c(tg_lowering *l, tg_dtype dtype, tg_expr value)
{
    if (dtype == TG_FLOAT32 && tg_expr_is_number(value))
        return tg_float_c(l, tg_expr_number(value));
    bool is_plain = tg_expr_is_int(value) && value->value >= 0 && value->value <= INT8_MAX;
    if (is_plain)
        return tg_size_c(l, value);
    return tg_format(l->arena, "(%s)(%s)", tg_dtypes[dtype].c_type, tg_size_c(l, value));
}

void tg_use_buffer(tg_lowering *l, tg_use use)
{
    tg_buffer *buffer = use.buffer;
    if (buffer->last_step != l->steps.count)
        TG_PUSH(l->arena, l->current->uses, use);
    buffer->first_step = buffer->first_step ? buffer->first_step : l->steps.count;
    buffer->last_step = l->steps.count;
    buffer->needs_room = false;
}

const char *tg_home_c(tg_lowering *l, tg_buffer *buffer)
{
    buffer->grows = true;
    tg_use_buffer(l, (tg_use){buffer, .is_by_home = true});
    return buffer->name;
}

const char *tg_address_c(tg_lowering *l, const tg_place *place)
{
    if (!place)
        return "0";
    tg_buffer *buffer = place->buffer;
    tg_use_buffer(
        l, (tg_use){buffer, buffer->needs_room ? tg_size_c(l, tg_buffer_bytes(l, buffer)) : NULL});
    tg_expr offset = place->layout.offset;
    if (tg_expr_is(offset, 0))
        return buffer->name;
    return tg_format(l->arena, offset->count ? "%s + (%s)" : "%s + %s", buffer->name,
                     tg_size_c(l, offset));
}

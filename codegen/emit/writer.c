/* Writes sizes, numbers and addresses as C, and notes what each function must declare for them. */
#include <inttypes.h>
#include <math.h>

#include "codegen/emit/writer.h"
#include "symshape/print.h"
#include "symshape/prover.h"

/* The prefix keeps a user's name apart from C's keywords and from our own names. */
static void name_dims(tg_writer *w)
{
    tg_map taken = {.arena = w->arena};
    w->dim_names = TG_NEW(w->arena, const char *, w->s->symbols.count);
    TG_EACH(symbol, w->s->symbols) {
        const char *name = tg_identifier(w->arena, (*symbol)->name);
        while (!tg_starts_with(name, "dim") || tg_map_get(&taken, name))
            name = tg_format(w->arena, "dim_%s", name);
        tg_map_put(&taken, name, *symbol);
        w->dim_names[(*symbol)->index] = name;
    }
}

tg_writer tg_writer_new(const tg_graph *graph, tg_helpers *helpers)
{
    tg_writer w = {graph, graph->shapes, graph->arena, helpers};
    w.risky_terms_by_monomial = w.checked_terms = w.magnitudes = w.part_functions =
        w.filled_states = (tg_map){.arena = w.arena};
    name_dims(&w);
    return w;
}

tg_function_body *tg_begin_function(tg_writer *w)
{
    w->current = TG_NEW(w->arena, tg_function_body, 1);
    w->current->checks.arena = w->current->code.arena = w->arena;
    w->current->uses_dim = TG_NEW(w->arena, bool, w->s->symbols.count);
    return w->current;
}

void tg_line(tg_writer *w, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tg_text_printf(&w->current->code, "    ");
    tg_text_vprintf(&w->current->code, format, arguments);
    tg_text_printf(&w->current->code, "\n");
    va_end(arguments);
}

static const char *type_of(tg_expr e)
{
    return tg_expr_is_real(e) ? "double" : "int64_t";
}

static const char *name_in_part(void *writer, tg_expr e)
{
    tg_writer *w = writer;
    if (!e->symbol)
        return tg_format(w->arena, "part_%zu", e->id);
    return tg_format(w->arena, "run->%s[%zu]", tg_expr_is_real(e) ? "real" : "dim",
                     e->symbol->index);
}

/* A long expression gets a function, in which each of its own long parts is a variable. */
static const char *call_of_part(tg_writer *w, tg_expr e)
{
    void **call = tg_map_slot(&w->part_functions, &e->id, sizeof e->id);
    if (*call)
        return *call;
    const size_t number = ++w->helpers->size_count;
    tg_text_printf(&w->helpers->sizes, "static %s size_%zu(const tg_run *run)\n{\n", type_of(e),
                   number);
    for (size_t i = 0; i < e->part_count; i++)
        tg_text_printf(&w->helpers->sizes, "    const %s %s = %s;\n", type_of(e->parts[i]),
                       name_in_part(w, e->parts[i]),
                       tg_expr_c(w->arena, e->parts[i], name_in_part, w));
    tg_text_printf(&w->helpers->sizes, "    return %s;\n}\n\n",
                   tg_expr_c(w->arena, e, name_in_part, w));
    return *call = tg_format(w->arena, "size_%zu(run)", number);
}

static const char *name_in_step(void *writer, tg_expr e)
{
    tg_writer *w = writer;
    if (!e->symbol)
        return call_of_part(w, e);
    w->current->uses_dim[e->symbol->index] = true;
    return w->dim_names[e->symbol->index];
}

static const char *unchecked_c(tg_writer *w, tg_expr e)
{
    return e->is_long ? call_of_part(w, e) : tg_expr_c(w->arena, e, name_in_step, w);
}

static double magnitude(tg_writer *w, tg_expr e);

static double magnitude_by_operands(tg_writer *w, tg_expr e)
{
    if (e->kind == TG_EXPR_POWER)
        return pow(fmax(magnitude(w, e->args[0]), 1), magnitude(w, e->args[1]));
    double result = e->kind == TG_EXPR_PRODUCT ? 1 : fabs((double)e->value);
    for (size_t i = 0; i < e->count; i++) {
        double part = magnitude(w, e->args[i]);
        if (e->kind == TG_EXPR_SUM || e->kind == TG_EXPR_BIT_AND)
            result += (e->coefficients ? fabs((double)e->coefficients[i]) : 1) * part;
        else
            result = e->kind == TG_EXPR_PRODUCT ? result * fmax(part, 1) : fmax(result, part);
    }
    return result;
}

/* At least |e|. Only the ranges of symbols count: a guard on a product may itself have wrapped. */
static double magnitude(tg_writer *w, tg_expr e)
{
    if (tg_expr_is_condition(e))
        return 1;
    if (e->symbol) {
        tg_range range = tg_bounds(w->s, e);
        return fmax(fabs((double)range.min), fabs((double)range.max));
    }
    if (tg_expr_is_real(e))
        return INFINITY;
    if (!e->is_long)
        return magnitude_by_operands(w, e);
    const size_t key[] = {e->id, w->s->age};
    const double *known = *tg_map_slot(&w->magnitudes, key, sizeof key);
    const double result = known ? *known : magnitude_by_operands(w, e);
    if (!known)
        *tg_map_slot(&w->magnitudes, key, sizeof key) =
            tg_duplicate(w->arena, &result, 1, sizeof result);
    return result;
}

/* Inner terms were noted first, so each atom here is computed from terms that are known to fit. */
const char *tg_fits_c(tg_writer *w, const tg_risky_term *term)
{
    tg_expr e = term->monomial;
    tg_text product = {.arena = w->arena};
    for (size_t i = 0; i < (e->kind == TG_EXPR_PRODUCT ? e->count : 1); i++) {
        tg_expr atom = e->kind == TG_EXPR_PRODUCT ? e->args[i] : e;
        if (atom->kind == TG_EXPR_POWER)
            tg_text_printf(&product, " * pow(%s, %s)", unchecked_c(w, atom->args[0]),
                           unchecked_c(w, atom->args[1]));
        else
            tg_text_printf(&product, tg_expr_is_condition(atom) ? " * (%s)" : " * %s",
                           unchecked_c(w, atom));
    }
    return tg_format(w->arena, "run->fits(run, %s%s)",
                     tg_format_real(w->arena, term->coefficient, false), product.data);
}

/* A term from data or in a region is checked by the first step that needs it, and any other before
 * all steps. */
static bool is_checked_late(const tg_writer *w, tg_expr e)
{
    return e->is_from_data || w->region_depth;
}

static tg_map *noted_terms(tg_writer *w, tg_expr e)
{
    return is_checked_late(w, e) ? &w->checked_terms : &w->risky_terms_by_monomial;
}

static void note_risk(tg_writer *w, tg_expr e, double coefficient)
{
    tg_risky_term **term = (tg_risky_term **)tg_map_slot(noted_terms(w, e), &e->id, sizeof e->id);
    if (!*term) {
        *term = tg_duplicate(w->arena, &(tg_risky_term){e}, 1, sizeof **term);
        if (!is_checked_late(w, e))
            TG_PUSH(w->arena, w->risky_terms, *term);
    }
    if (coefficient <= (*term)->coefficient)
        return;
    (*term)->coefficient = coefficient;
    if (is_checked_late(w, e))
        tg_text_printf(&w->current->checks, "    if (!%s)\n        return;\n", tg_fits_c(w, *term));
}

/* Such as k >= 1, which takes no arithmetic. */
static bool compares_a_symbol(tg_expr e)
{
    int64_t factor, offset;
    return tg_sort_of(e->kind) == TG_COMPARISON_SORT &&
           tg_expr_as_linear(e->args[0], &factor, &offset) && (factor == 1 || factor == -1);
}

/* Once is enough for a long expression, while the same is known of its symbols. */
static bool has_operands_to_note(tg_writer *w, tg_expr e)
{
    if (!e->is_long)
        return !compares_a_symbol(e);
    const size_t key[] = {e->id, w->s->age};
    void **is_noted = tg_map_slot(noted_terms(w, e), key, sizeof key);
    const bool is_new = !*is_noted;
    *is_noted = w;
    return is_new;
}

/* Sums are short, so if each term is within TG_SIZE_LIMIT, no arithmetic on sizes overflows. */
static void note_terms(tg_writer *w, tg_expr e, double coefficient)
{
    const size_t count = has_operands_to_note(w, e) ? e->count : 0;
    for (size_t i = 0; i < count; i++)
        note_terms(w, e->args[i], e->kind == TG_EXPR_SUM ? fabs((double)e->coefficients[i]) : 1);
    bool may_grow = e->symbol || e->kind == TG_EXPR_PRODUCT || e->kind == TG_EXPR_POWER ||
                    e->kind == TG_EXPR_GROUP || coefficient > 1 ||
                    (e->count && tg_expr_is_real(e->args[0]));
    if (may_grow && !tg_expr_is_real(e) && coefficient * magnitude(w, e) > TG_SIZE_LIMIT)
        note_risk(w, e, coefficient);
}

const char *tg_size_c(tg_writer *w, tg_expr e)
{
    if (!e->symbol || !e->is_from_data) /* item() may give any integer */
        note_terms(w, e, 1);
    return unchecked_c(w, e);
}

const char *tg_sizes_c(tg_writer *w, const tg_expr *sizes, int64_t count)
{
    tg_text text = {.arena = w->arena};
    for (int64_t i = 0; i < count; i++)
        tg_text_printf(&text, "%s%s", i ? ", " : "", tg_size_c(w, sizes[i]));
    return tg_format(w->arena, "{%s}", count ? text.data : "0");
}

const char *tg_float_c(tg_writer *w, double value)
{
    float rounded = (float)value;
    if (!isfinite(rounded))
        return tg_format(w->arena, "(float)%s", tg_size_c(w, tg_expr_real(w->s, rounded)));
    return tg_format(w->arena, signbit(rounded) ? "(%sf)" : "%sf",
                     tg_format_real(w->arena, rounded, true));
}

const char *tg_scalar_c(tg_writer *w, tg_dtype dtype, tg_expr value)
{
    if (dtype == TG_FLOAT32 && tg_expr_is_number(value))
        return tg_float_c(w, tg_expr_number(value));
    bool is_plain = tg_expr_is_int(value) && value->value >= 0 && value->value <= INT8_MAX;
    if (is_plain)
        return tg_size_c(w, value);
    return tg_format(w->arena, "(%s)(%s)", tg_dtypes[dtype].c_type, tg_size_c(w, value));
}

const char *tg_address_c(tg_writer *w, const tg_place *place)
{
    const tg_buffer *buffer = place->buffer;
    tg_expr offset = place->layout.offset;
    if (tg_expr_is(offset, 0))
        return buffer->name;
    return tg_format(w->arena, offset->count ? "%s + (%s)" : "%s + %s", buffer->name,
                     tg_size_c(w, offset));
}

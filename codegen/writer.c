/* Writes sizes, numbers and addresses as C, and notes what each function must declare for them. */
#include <inttypes.h>
#include <math.h>

#include "codegen/lowering.h"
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
    l->current->code.arena = l->arena;
    l->current->uses_dim = TG_NEW(l->arena, bool, l->s->symbols.count);
    return l->current;
}

void tg_begin_step(tg_lowering *l, const char *what)
{
    const char *place = tg_origin_text(l->arena, l->b->origin);
    TG_PUSH(l->arena, l->steps, tg_begin_function(l));
    l->current->comment =
        tg_quote_comment(l->arena, tg_format(l->arena, "%s%s%s", place, *place ? ": " : "", what));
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

/* At least |e|. Only the ranges of symbols count: a guard on a product may itself have wrapped. */
static double magnitude(tg_shapes *s, tg_expr e)
{
    if (tg_expr_is_condition(e))
        return 1;
    if (e->symbol) {
        tg_range range = tg_bounds(s, e);
        return fmax(fabs((double)range.min), fabs((double)range.max));
    }
    if (tg_expr_is_real(e))
        return INFINITY;
    double result = e->kind == TG_EXPR_PRODUCT ? 1 : fabs((double)e->value);
    for (size_t i = 0; i < e->count; i++) {
        double part = magnitude(s, e->args[i]);
        if (e->kind == TG_EXPR_SUM)
            result += fabs((double)e->coefficients[i]) * part;
        else
            result = e->kind == TG_EXPR_PRODUCT ? result * fmax(part, 1) : fmax(result, part);
    }
    return result;
}

/* Sums are short, so if each term is within TG_SIZE_LIMIT, no arithmetic on sizes overflows. */
static void note_terms(tg_lowering *l, tg_expr e, double coefficient)
{
    for (size_t i = 0; i < e->count; i++)
        note_terms(l, e->args[i], e->kind == TG_EXPR_SUM ? fabs((double)e->coefficients[i]) : 1);
    bool may_grow = e->symbol || e->kind == TG_EXPR_PRODUCT || coefficient > 1 ||
                    (e->count && tg_expr_is_real(e->args[0]));
    if (!may_grow || tg_expr_is_real(e) || coefficient * magnitude(l->s, e) <= TG_SIZE_LIMIT)
        return;
    tg_risky_term **term =
        (tg_risky_term **)tg_map_slot(&l->risky_terms_by_monomial, &e->id, sizeof e->id);
    if (!*term) {
        *term = tg_duplicate(l->arena, &(tg_risky_term){e}, 1, sizeof **term);
        TG_PUSH(l->arena, l->risky_terms, *term);
    }
    (*term)->coefficient = fmax((*term)->coefficient, coefficient);
}

const char *tg_size_c(tg_lowering *l, tg_expr e)
{
    tg_expr_mark_symbols(e, l->current->uses_dim);
    note_terms(l, e, 1);
    return tg_expr_c(l->arena, e, l->dim_names);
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

const char *tg_address_c(tg_lowering *l, const tg_place *place)
{
    if (!place)
        return "0";
    tg_buffer *buffer = place->buffer;
    if (buffer->last_step != l->steps.count)
        TG_PUSH(l->arena, l->current->buffers, buffer);
    buffer->first_step = buffer->first_step ? buffer->first_step : l->steps.count;
    buffer->last_step = l->steps.count;
    tg_expr offset = place->layout.offset;
    if (tg_expr_is(offset, 0))
        return buffer->name;
    return tg_format(l->arena, offset->count ? "%s + (%s)" : "%s + %s", buffer->name,
                     tg_size_c(l, offset));
}

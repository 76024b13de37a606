#include "export/trace/dynamic.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "export/trace/trace.h"
#include "symshape/parse.h"

/* Larger than any size, and small enough to compute with. */
#define LARGEST (INT64_C(1) << 60)

static void read_bound(const char **text, int64_t *bound)
{
    if (isdigit((unsigned char)(*text)[**text == '-'])) {
        int64_t value = strtoll(*text, (char **)text, 10);
        *bound = value > LARGEST ? LARGEST : value < -LARGEST ? -LARGEST : value;
    }
}

bool tg_range_read(const char **text, tg_range *out)
{
    *out = TG_NO_BOUNDS;
    read_bound(text, &out->min);
    if (!tg_starts_with(*text, ".."))
        return false;
    *text += 2;
    read_bound(text, &out->max);
    return out->min <= out->max;
}

const char *tg_range_spelled(tg_arena *arena, tg_range range)
{
    return tg_format(arena, "%s..%s",
                     range.min == -TG_UNBOUNDED ? "" : tg_format(arena, "%" PRId64, range.min),
                     range.max == TG_UNBOUNDED ? "" : tg_format(arena, "%" PRId64, range.max));
}

static tg_expr any_name(void *shapes, const char *name)
{
    tg_shapes *s = shapes;
    TG_EACH(symbol, s->symbols)
        if (strcmp((*symbol)->name, name) == 0)
            return (*symbol)->expr;
    return strpbrk(name, ".[(") || tg_is_reserved_word(name)
               ? NULL
               : tg_expr_symbol(s, name, name, 1, (tg_range){0, TG_UNBOUNDED});
}

static bool read_form(tg_arena *arena, const char *form, tg_dynamic *out)
{
    if (strcasecmp(form, "auto") == 0 || strcasecmp(form, "static") == 0) {
        out->demand = strcasecmp(form, "auto") == 0 ? TG_MAY_VARY : TG_STAYS_FIXED;
        return true;
    }
    tg_shapes *s = tg_shapes_new(arena);
    tg_problem problem;
    tg_expr e = tg_expr_parse(s, form, any_name, s, &problem);
    const tg_symbol *symbol =
        e && !tg_expr_is_real(e) ? tg_expr_as_linear(e, &out->factor, &out->offset) : NULL;
    out->name = symbol ? symbol->name : NULL;
    return symbol && out->factor > 0 && out->factor <= INT32_MAX && llabs(out->offset) <= INT32_MAX;
}

#define SPACES " \t\r\n"

static bool is_axis(const char *text)
{
    return strncasecmp(text, "dim", 3) == 0 && isdigit((unsigned char)text[3]);
}

/* Spaces between two words stay, since an input's name may have them. */
static const char *without_spaces(tg_arena *arena, const char *text)
{
    tg_text out = {.arena = arena};
    for (size_t length; *text; text += length) {
        const size_t spaces = strspn(text, SPACES);
        length = spaces ? spaces : 1;
        if (!spaces || (out.length && tg_is_name_character(out.data[out.length - 1]) &&
                        tg_is_name_character(text[spaces])))
            tg_text_append(&out, text, length);
    }
    return tg_text_string(&out);
}

/* NULL, or what is wrong. */
static const char *read_spec(tg_arena *arena, const char *text, tg_dynamic *out)
{
    char *target = tg_string(arena, text, strcspn(text, "=:")), *dot = strrchr(target, '.'),
         *end = NULL;
    const char *rest = text + strlen(target), *axis = dot ? dot + 1 : target;
    long number = is_axis(axis) ? strtol(axis + 3, &end, 10) : -1;
    const bool is_number = !end && *target && *rest == '=' && strncasecmp(axis, "dim", 3) != 0;
    if (!is_number && (!end || *end || number >= TG_MAX_RANK || dot == target))
        return "it must begin with an axis, such as dim0 or x.dim1";
    if (dot && !is_number)
        *dot = 0;
    *out = (tg_dynamic){dot || is_number ? target : NULL, is_number ? TG_NO_AXIS : (int)number,
                        .factor = 1, .promise = TG_NO_BOUNDS};
    if (*rest == '=' && !read_form(arena, tg_string(arena, rest + 1, strcspn(rest + 1, ":")), out))
        return "after '=' comes auto, static, a name, or a form of one such as 2*n+1";
    rest += strcspn(rest, ":");
    if (!*rest++)
        return NULL;
    if (!tg_range_read(&rest, &out->promise) || *rest ||
        (!is_number &&
         (out->promise.max < 0 || (out->promise.min < 0 && out->promise.min > -TG_UNBOUNDED))))
        return "after ':' comes a range of sizes, such as 1..64, 1.. or ..64";
    return out->demand == TG_MUST_VARY ? NULL : "auto and static take no range";
}

bool tg_dynamic_parse(tg_arena *arena, const char *text, tg_dynamic *out, tg_error *error)
{
    const char *problem = read_spec(arena, without_spaces(arena, text), out);
    return !problem || tg_fail(error, TG_BAD_ARGUMENT, "--dynamic %s: %s", text, problem);
}

/* Or an argument that is a number. */
static bool has_axis(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (((!i || strchr(". ", text[i - 1])) && is_axis(text + i)) ||
            (i && text[i] == '=' && tg_is_name_character(text[i - 1])))
            return true;
    return false;
}

/* Up to the comma or the space at which the next SPEC begins. */
static size_t length_of_first(const char *text)
{
    size_t length = strcspn(text, "," SPACES);
    while (text[length]) {
        const size_t gap = strspn(text + length, "," SPACES);
        const char *next = text + length + gap;
        const size_t word = strcspn(next, "," SPACES);
        const bool begins_spec = !strchr("=*+-(", text[length - 1]) &&
                                 tg_is_name_character(*next) && has_axis(next, word);
        if (has_axis(text, length) && (memchr(text + length, ',', gap) || begins_spec))
            break;
        length += gap + word;
    }
    return length;
}

bool tg_dynamics_parse(tg_arena *arena, const char *text, tg_dynamics *out, tg_error *error)
{
    text += strspn(text, "," SPACES);
    do {
        const size_t length = length_of_first(text);
        TG_PUSH(arena, *out, {0});
        if (!tg_dynamic_parse(arena, tg_string(arena, text, length), &out->items[out->count - 1],
                              error))
            return false;
        text += length + strspn(text + length, "," SPACES);
    } while (*text);
    return true;
}

const char *tg_dynamic_text(tg_arena *arena, const tg_dynamic *dynamic)
{
    tg_text text = {.arena = arena};
    tg_text_printf(&text, "%s", dynamic->input ? dynamic->input : "");
    if (dynamic->axis != TG_NO_AXIS)
        tg_text_printf(&text, "%sdim%d", dynamic->input ? "." : "", dynamic->axis);
    if (dynamic->demand != TG_MUST_VARY)
        return tg_format(arena, "%s=%s", text.data,
                         dynamic->demand == TG_MAY_VARY ? "auto" : "static");
    if (dynamic->name)
        tg_text_printf(&text, "=%s%s",
                       dynamic->factor > 1 ? tg_format(arena, "%" PRId64 "*", dynamic->factor) : "",
                       dynamic->name);
    if (dynamic->offset)
        tg_text_printf(&text, "%+" PRId64, dynamic->offset);
    if (tg_is_bounded(dynamic->promise))
        tg_text_printf(&text, ":%s", tg_range_spelled(arena, dynamic->promise));
    return text.data;
}

const tg_dynamic *tg_dynamic_for(const tg_dynamics *dynamics, const char *input, int axis)
{
    const tg_dynamic *found = NULL;
    TG_EACH(dynamic, *dynamics)
        if (dynamic->axis == axis &&
            (dynamic->input ? strcmp(dynamic->input, input) == 0 : !found || !found->input))
            found = dynamic;
    return found;
}

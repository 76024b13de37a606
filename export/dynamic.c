#include "export/dynamic.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "symshape/evaluate.h"
#include "symshape/print.h"
#include "symshape/prover.h"

static bool is_plain_name(tg_arena *arena, const char *name)
{
    return *name && !isdigit((unsigned char)*name) &&
           strcmp(tg_identifier(arena, name), name) == 0 && strcmp(name, "auto") != 0 &&
           strcmp(name, "static") != 0;
}

bool tg_dynamic_parse(tg_arena *arena, const char *text, tg_dynamic *out, tg_error *error)
{
    char *target = tg_string(arena, text, strcspn(text, "=")), *dot = strrchr(target, '.'),
         *end = NULL;
    const char *rest = text + strlen(target), *axis = dot ? dot + 1 : target;
    long number = tg_starts_with(axis, "dim") && isdigit((unsigned char)axis[3])
                      ? strtol(axis + 3, &end, 10)
                      : -1;
    if (!end || *end || number >= TG_MAX_RANK || dot == target || strcmp(rest, "=") == 0)
        return tg_fail(
            error, TG_BAD_ARGUMENT,
            "--dynamic %s: expected [INPUT.]dimAXIS[=NAME], such as dim0 or x.dim1=length", text);
    if (*rest && !is_plain_name(arena, rest + 1))
        return tg_fail(error, TG_UNSUPPORTED,
                       "--dynamic %s: only a name may follow '='; give ranges and relations to "
                       "torch.export.Dim when you trace",
                       text);
    if (dot)
        *dot = 0;
    *out = (tg_dynamic){text, dot ? target : NULL, (int)number, *rest ? rest + 1 : NULL};
    return true;
}

static bool covers(const tg_graph *graph, const tg_dynamic *dynamic, const tg_binding *binding)
{
    return binding->axis == dynamic->axis &&
           (!dynamic->input ||
            strcmp(dynamic->input, graph->inputs.items[binding->input].name) == 0);
}

static _Noreturn void reject_unmatched(tg_builder *b, const tg_dynamic *dynamic)
{
    tg_text inputs = {.arena = b->arena};
    TG_EACH(input, b->graph->inputs)
        tg_text_printf(&inputs, "\n    %s: %s", input->name, tg_type_text(b->arena, input->value));
    tg_reject(b, TG_BAD_ARGUMENT, "--dynamic %s: no input has that axis. The inputs are:%s",
              dynamic->text, tg_text_string(&inputs));
}

static _Noreturn void reject_static(tg_builder *b, const tg_dynamic *dynamic,
                                    const tg_binding *binding)
{
    tg_reject(b, TG_UNSUPPORTED,
              "--dynamic %s: %s was fixed to %" PRId64
              " when the model was traced. Trace it again with that axis dynamic:\n"
              "    torch.export.export(model, inputs, dynamic_shapes={\"%s\": {%d: "
              "torch.export.Dim.DYNAMIC}, ...})",
              dynamic->text, tg_binding_text(b->graph, binding), binding->expr->value,
              b->graph->inputs.items[binding->input].name, binding->axis);
}

static void tie(tg_builder *b, const tg_dynamic *dynamic, tg_expr x, tg_expr y)
{
    const char *reason = tg_format(b->arena, "to honour --dynamic %s", dynamic->text);
    if (tg_hint(x) != tg_hint(y))
        tg_reject(b, TG_GUARD_FAILED,
                  "--dynamic %s gives one name to axes that were traced with sizes %" PRId64
                  " and %" PRId64,
                  dynamic->text, tg_hint(x), tg_hint(y));
    tg_require_equal(b, x, y, reason);
}

/* The same name means the same size. A default name that is in the way makes room. */
static void give_name(tg_builder *b, const tg_dynamic *dynamic, tg_expr size, tg_map *named)
{
    tg_expr holder = tg_map_get(named, dynamic->name);
    if (holder) {
        tie(b, dynamic, holder, size);
        return;
    }
    tg_map_put(named, dynamic->name, (void *)size);
    TG_EACH(symbol, b->s->symbols)
        if (strcmp((*symbol)->name, dynamic->name) == 0)
            (*symbol)->name = tg_format(b->arena, "%s_%zu", dynamic->name, (*symbol)->index);
    if (size->symbol)
        size->symbol->name = dynamic->name;
}

void tg_dynamics_declare(tg_builder *b, const tg_dynamics *dynamics)
{
    tg_map named = {.arena = b->arena};
    TG_EACH(dynamic, *dynamics) {
        TG_LIST(tg_expr) met = {0};
        TG_EACH(binding, b->graph->bindings) {
            if (!covers(b->graph, dynamic, binding))
                continue;
            if (tg_expr_is_int(binding->expr))
                reject_static(b, dynamic, binding);
            TG_EACH(other, met)
                if (tg_hint(*other) == tg_hint(binding->expr))
                    tie(b, dynamic, *other, binding->expr);
            if (dynamic->name)
                give_name(b, dynamic, binding->expr, &named);
            TG_PUSH(b->arena, met, binding->expr);
        }
        if (!met.count)
            reject_unmatched(b, dynamic);
    }
}

/* The last guard on any symbol of `size`. */
static const tg_guard *last_guard_on(tg_builder *b, tg_expr size)
{
    size_t count = b->s->symbols.count;
    bool *own = TG_NEW(b->arena, bool, count);
    tg_expr_mark_symbols(size, own);
    const tg_guard *last = NULL;
    TG_EACH(guard, b->s->guards) {
        bool *used = TG_NEW(b->arena, bool, count);
        tg_expr_mark_symbols((*guard)->condition, used);
        for (size_t i = 0; i < count; i++)
            last = own[i] && used[i] ? *guard : last;
    }
    return last;
}

void tg_dynamics_verify(tg_builder *b, const tg_dynamics *dynamics)
{
    TG_EACH(dynamic, *dynamics) {
        TG_EACH(binding, b->graph->bindings) {
            tg_range range = tg_bounds(b->s, binding->expr);
            if (!covers(b->graph, dynamic, binding) || range.min != range.max)
                continue;
            const tg_guard *guard = last_guard_on(b, binding->expr);
            b->origin = guard ? guard->origin : NULL;
            tg_reject(b, TG_GUARD_FAILED,
                      "%s was declared dynamic (%s), but the model fixes it to %" PRId64,
                      tg_binding_text(b->graph, binding), dynamic->text, range.min);
        }
    }
}

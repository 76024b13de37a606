#include "symshape/guard.h"

#include <string.h>

#include "support/log.h"
#include "symshape/evaluate.h"
#include "symshape/polynomial.h"
#include "symshape/print.h"
#include "symshape/prover.h"

static void before_change(tg_shapes *s, tg_expr e)
{
    TG_PUSH(s->arena, s->lessons,
            {e, e->knowledge->assumed, e->symbol ? e->symbol->equal_to : NULL});
}

static void narrow(tg_shapes *s, tg_expr e, int64_t min, int64_t max)
{
    before_change(s, e);
    tg_range *assumed = &e->knowledge->assumed;
    assumed->min = min > assumed->min ? min : assumed->min;
    assumed->max = max < assumed->max ? max : assumed->max;
    if (e->symbol && e->is_from_data)
        e->symbol->hint = tg_clamped(e->symbol->hint, *assumed);
}

/* From e == 0, notes what the newest symbol of `e` equals, if it stands alone in it. */
static void solve(tg_shapes *s, tg_expr e)
{
    bool *used = TG_NEW(s->arena, bool, s->symbols.count);
    tg_expr_mark_symbols(e, used);
    size_t newest = s->symbols.count - 1;
    while (newest && !used[newest])
        newest--;
    tg_symbol *symbol = s->symbols.items[newest];
    before_change(s, symbol->expr);
    for (int64_t sign = -1; sign <= 1 && !symbol->equal_to; sign += 2) {
        tg_expr solution = tg_expr_add(s, symbol->expr, tg_expr_linear(s, sign, e, 0));
        used[newest] = false;
        tg_expr_mark_symbols(solution, used);
        if (!used[newest])
            symbol->equal_to = solution;
    }
}

/* Comparisons are normalised so that their operand is its core, or minus its core, plus a number.
 */
static void learn_comparison(tg_shapes *s, tg_expr comparison)
{
    int64_t sign, offset;
    tg_expr core = tg_expr_core(s, comparison->args[0], &sign, &offset);
    int64_t root = -sign * offset;
    if (comparison->kind == TG_EXPR_NONNEGATIVE) {
        narrow(s, core, sign > 0 ? root : -TG_UNBOUNDED, sign > 0 ? TG_UNBOUNDED : root);
    } else if (comparison->kind == TG_EXPR_ZERO) {
        narrow(s, core, root, root);
        solve(s, comparison->args[0]);
    } else if (root > -TG_UNBOUNDED && root < TG_UNBOUNDED) {
        tg_range bounds = tg_bounds(s, core);
        narrow(s, core, bounds.min + (bounds.min == root), bounds.max - (bounds.max == root));
    }
}

void tg_learn(tg_shapes *s, tg_expr condition)
{
    if (condition->kind == TG_EXPR_AND) {
        tg_learn(s, condition->args[0]);
        tg_learn(s, condition->args[1]);
        return;
    }
    if (tg_sort_of(condition->kind) == TG_COMPARISON_SORT)
        learn_comparison(s, condition);
    narrow(s, condition, 1, 1);
    TG_PUSH(s->arena, s->facts, condition);
    s->age++;
}

tg_moment tg_now(const tg_shapes *s)
{
    return (tg_moment){s->facts.count, s->lessons.count, s->guards.count};
}

void tg_forget_since(tg_shapes *s, tg_moment moment)
{
    if (s->facts.count == moment.facts)
        return;
    while (s->lessons.count > moment.lessons) {
        const struct tg_lesson *lesson = &s->lessons.items[--s->lessons.count];
        lesson->subject->knowledge->assumed = lesson->assumed;
        if (lesson->subject->symbol)
            lesson->subject->symbol->equal_to = lesson->equal_to;
    }
    s->facts.count = moment.facts;
    s->age++;
    for (size_t i = moment.guards; i < s->guards.count; i++)
        if (!s->guards.items[i]->is_deferred)
            tg_learn(s, s->guards.items[i]->condition);
}

static void log_guard(tg_shapes *s, const tg_guard *guard, const tg_range *before)
{
    const char *place = tg_origin_text(s->arena, guard->origin);
    tg_log("guards", "%s, %s%s%s", tg_expr_text(s->arena, guard->condition),
           guard->reason ? guard->reason : "as traced or declared", *place ? ", at " : "", place);
    TG_EACH(symbol, s->symbols) {
        tg_range now = tg_bounds(s, (*symbol)->expr);
        if (memcmp(&now, &before[(*symbol)->index], sizeof now) != 0)
            tg_log("dynamic", "%s is narrowed to be %s", (*symbol)->name,
                   tg_range_text(s->arena, now));
    }
}

static void keep(tg_shapes *s, tg_guard guard)
{
    tg_range *before = s->is_logged ? TG_NEW(s->arena, tg_range, s->symbols.count) : NULL;
    for (size_t i = 0; before && i < s->symbols.count; i++)
        before[i] = tg_bounds(s, s->symbols.items[i]->expr);
    guard.steps = tg_stack_capture(s->arena);
    TG_PUSH(s->arena, s->guards, tg_duplicate(s->arena, &guard, 1, sizeof guard));
    tg_learn(s, guard.condition);
    if (before)
        log_guard(s, &guard, before);
}

bool tg_assume(tg_shapes *s, tg_guard guard)
{
    guard.condition = tg_expr_and(s, guard.condition, tg_expr_int(s, 1));
    if (tg_hint(guard.condition) != 1)
        return false;
    if (!tg_proves(s, guard.condition))
        keep(s, guard);
    return true;
}

static tg_expr within(tg_shapes *s, tg_expr subject, tg_range range)
{
    tg_expr yes = tg_expr_int(s, 1);
    tg_expr above =
        range.min == -TG_UNBOUNDED ? yes : tg_expr_ge(s, subject, tg_expr_int(s, range.min));
    return tg_expr_and(
        s, above,
        range.max == TG_UNBOUNDED ? yes : tg_expr_le(s, subject, tg_expr_int(s, range.max)));
}

void tg_learn_range(tg_shapes *s, tg_expr subject, tg_range range)
{
    tg_expr condition = within(s, subject, range);
    if (!tg_expr_is_int(condition))
        tg_learn(s, condition);
}

bool tg_assume_range(tg_shapes *s, tg_expr subject, tg_range range, const tg_origin *origin)
{
    return tg_assume(s, (tg_guard){TG_GUARD_RANGE, within(s, subject, range), NULL, origin, subject,
                                   range, TG_HERE});
}

void tg_impose_range(tg_shapes *s, tg_expr subject, tg_range range)
{
    tg_guard guard = {TG_GUARD_RANGE, within(s, subject, range), NULL, NULL, subject, range,
                      TG_HERE};
    TG_EACH(other, s->guards)
        if ((*other)->condition == guard.condition)
            return;
    if (!tg_expr_is(guard.condition, 1))
        keep(s, guard);
}

bool tg_is_library_frame(const tg_frame *frame)
{
    return strstr(frame->file, "-packages/") || tg_starts_with(frame->file, "torch/") ||
           *frame->file == '<' || frame->line == 0 || tg_starts_with(frame->file, "/usr/lib/") ||
           tg_starts_with(frame->file, "/usr/include/") ||
           tg_starts_with(frame->function, "tg_tracer_");
}

const tg_frame *tg_origin_frame(const tg_origin *origin)
{
    if (!origin || !origin->frame_count)
        return NULL;
    /* First the user's files; then any package's but PyTorch's, or a program without debug
     * information; then whatever there is. */
    for (int leniency = 0; leniency < 2; leniency++) {
        for (size_t i = origin->frame_count; i--;) {
            const tg_frame *frame = &origin->frames[i];
            bool is_package =
                strstr(frame->file, "-packages/") && !strstr(frame->file, "-packages/torch/");
            if (leniency ? is_package || frame->line == 0 : !tg_is_library_frame(frame))
                return &origin->frames[i];
        }
    }
    return &origin->frames[origin->frame_count - 1];
}

const char *tg_origin_text(tg_arena *arena, const tg_origin *origin)
{
    const tg_frame *frame = tg_origin_frame(origin);
    const char *module = origin ? origin->module : "";
    if (!frame)
        return module;
    return tg_format(arena, *module ? "%s:%d (%s)" : "%s:%d%s", tg_base_name(frame->file),
                     frame->line, module);
}

#include "export/verify/stacks.h"

#include <string.h>

#include "support/json.h"
#include "symshape/print.h"

/* The innermost are the ones that matter. */
enum { SHOWN_USER_FRAMES = 3, SHOWN_LIBRARY_FRAMES = 2 };

static tg_frames last(tg_frames frames, size_t count)
{
    return frames.count <= count ? frames
                                 : (tg_frames){frames.items + frames.count - count, count, count};
}

/* A model that lies wholly in an installed package has that package's frames for the user's. */
static void split(tg_arena *arena, const tg_origin *origin, tg_stacks *out)
{
    const tg_frame *own = tg_origin_frame(origin);
    for (size_t i = 0; own && i < origin->frame_count; i++) {
        const tg_frame *frame = &origin->frames[i];
        tg_frames *list = !tg_is_library_frame(frame) || strcmp(frame->file, own->file) == 0
                              ? &out->user
                              : &out->library;
        TG_PUSH(arena, *list, *frame);
    }
}

static bool is_bookkeeping(const tg_frame *frame, const tg_frame *site)
{
    return strcmp(frame->function, site->function) == 0 || tg_ends_with(frame->function, "_at") ||
           tg_starts_with(frame->function, "tg_assume");
}

/* From the statement to the place that asked for the guard; in short, only the op's own function.
 */
static tg_frames steps_to(tg_arena *arena, const tg_guard *guard, tg_symboliser *symboliser,
                          bool is_full)
{
    tg_frames all = tg_stack_frames(symboliser, guard->steps), steps = {0};
    bool is_inside = false;
    TG_EACH(frame, all) {
        if (is_inside && is_bookkeeping(frame, &guard->site))
            break;
        is_inside |= strcmp(frame->function, "tg_derive_statement") == 0;
        if (is_inside && (is_full || (!steps.count && strstr(frame->file, "export/ops/"))))
            TG_PUSH(arena, steps, *frame);
    }
    return steps;
}

/* PyTorch keeps no line for a range or a guard of its own. */
static const tg_origin *first_use(const tg_graph *graph, const tg_violation *violation,
                                  tg_stacks *out)
{
    TG_EACH(input, graph->inputs) {
        if (violation->axis && input->name == violation->axis->input && input->first_use) {
            out->note = tg_format(
                graph->arena, "the trace has no line for this; %s is first used at", input->name);
            return input->first_use;
        }
    }
    return NULL;
}

tg_stacks tg_stacks_of(const tg_graph *graph, const tg_violation *violation,
                       tg_symboliser *symboliser, bool is_full)
{
    tg_arena *arena = graph->arena;
    const tg_guard *guard = violation->cause ? violation->cause : violation->guard;
    tg_stacks stacks = {.origin = violation->origin};
    split(arena, stacks.origin ? stacks.origin : first_use(graph, violation, &stacks), &stacks);
    stacks.user = last(stacks.user, is_full ? SIZE_MAX : SHOWN_USER_FRAMES);
    stacks.library = last(stacks.library, is_full       ? SIZE_MAX
                                          : stacks.note ? 0
                                                        : SHOWN_LIBRARY_FRAMES);
    if (guard) {
        stacks.steps = steps_to(arena, guard, symboliser, is_full);
        stacks.need = tg_format(arena, "needs %s", tg_expr_text(arena, guard->condition));
    }
    if (guard || violation->site.file)
        TG_PUSH(arena, stacks.steps, guard ? guard->site : violation->site);
    return stacks;
}

static void print_frame(tg_text *out, const tg_frame *frame, bool is_full, bool shows_code)
{
    const char *package = strstr(frame->file, "-packages/");
    const char *file = is_full   ? frame->file
                       : package ? package + strlen("-packages/")
                                 : tg_base_name(frame->file);
    tg_text_printf(out, frame->line ? "    %s:%d" : "    %s", file, frame->line);
    tg_text_printf(out, "%s%s\n", *frame->function ? " in " : "", frame->function);
    if (frame->code && shows_code)
        tg_text_printf(out, "      %s\n", frame->code);
}

void tg_stacks_print(tg_text *out, const tg_stacks *stacks, bool is_full)
{
    const char *op = stacks->origin ? stacks->origin->op : NULL;
    if (stacks->user.count)
        tg_text_printf(out, stacks->note ? "  user stack: %s\n" : "  user stack:\n", stacks->note);
    TG_EACH(frame, stacks->user)
        print_frame(out, frame, is_full, true);
    if (op || stacks->library.count || stacks->steps.count)
        tg_text_printf(out, "  framework stack:\n");
    TG_EACH(frame, stacks->library)
        print_frame(out, frame, is_full, is_full);
    int width = op ? (int)strlen(op) : 0;
    TG_EACH(step, stacks->steps)
        width = (int)strlen(step->function) > width ? (int)strlen(step->function) : width;
    if (op)
        tg_text_printf(out, "    %-*s  %s%s%s\n", width, op,
                       stacks->origin->operands ? stacks->origin->operands : "",
                       *stacks->origin->module ? "  in " : "", stacks->origin->module);
    TG_EACH(step, stacks->steps) {
        bool has_need = stacks->need && step == &stacks->steps.items[stacks->steps.count - 1];
        tg_text_printf(out, "    %-*s  %s%s%s:%d\n", width, step->function,
                       has_need ? stacks->need : "", has_need ? "  " : "", step->file, step->line);
    }
}

static void add_frames(tg_arena *arena, json_t *list, tg_frames frames)
{
    TG_EACH(frame, frames)
        json_array_append_new(
            list, json_pack("{so si so so}", "file", tg_json_string(arena, frame->file), "line",
                            frame->line, "function", tg_json_string(arena, frame->function), "code",
                            tg_json_string(arena, frame->code)));
}

void tg_stacks_describe(tg_arena *arena, const tg_stacks *stacks, json_t *object)
{
    json_t *user = json_array(), *framework = json_array();
    const tg_origin *origin = stacks->origin;
    add_frames(arena, user, stacks->user);
    add_frames(arena, framework, stacks->library);
    if (origin && origin->op)
        json_array_append_new(framework,
                              json_pack("{so so so}", "op", tg_json_string(arena, origin->op),
                                        "operands", tg_json_string(arena, origin->operands),
                                        "module", tg_json_string(arena, origin->module)));
    add_frames(arena, framework, stacks->steps);
    json_object_set_new(object, "user_stack", user);
    json_object_set_new(object, "framework_stack", framework);
    json_object_set_new(object, "user_stack_is_exact", json_boolean(origin != NULL));
}

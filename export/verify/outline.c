/* A model as its author knows it: the calls of its trace, with what was found out about each. */
#include <string.h>

#include "export/verify/stacks.h"
#include "support/json.h"
#include "symshape/print.h"
#include "symshape/prover.h"

typedef struct {
    tg_arena *arena;
    const tg_derivation *d;
    tg_report_style style;
    json_t *nodes, *frames;
    tg_map makers;        /* the json_t of a node, by the name of a result */
    tg_map by_origin;     /* the json_t of a node */
    tg_map frame_numbers; /* the json_t of a position in `frames` */
    size_t next_result, next_input;
    tg_symboliser symboliser;
} outline;

static json_t *string(const outline *o, const char *text)
{
    return tg_json_string(o->arena, text);
}

static json_t **node_at(outline *o, const tg_origin *origin)
{
    return (json_t **)tg_map_slot(&o->by_origin,
                                  tg_duplicate(o->arena, &origin, 1, sizeof(const tg_origin *)),
                                  sizeof(const tg_origin *));
}

static void add_once(json_t *list, json_t *item)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (json_equal(json_array_get(list, i), item)) {
            json_decref(item);
            return;
        }
    }
    json_array_append_new(list, item);
}

typedef struct {
    const outline *o;
    json_t *names;
} naming;

static bool add_name(tg_expr e, void *context)
{
    const naming *n = context;
    if (e->symbol)
        add_once(n->names, string(n->o, e->symbol->name));
    return false;
}

static void add_dims(const outline *o, json_t *object, tg_expr e)
{
    if (!json_object_get(object, "dims"))
        json_object_set_new(object, "dims", json_array());
    if (e)
        tg_expr_any(e, add_name, &(naming){o, json_object_get(object, "dims")});
}

/* The frames are many and alike, so a node has only their numbers. */
static json_t *stack_of(outline *o, const tg_origin *origin)
{
    json_t *numbers = json_array();
    for (size_t i = 0; origin && i < origin->frame_count; i++) {
        const tg_frame *f = &origin->frames[i];
        const char *key = tg_format(o->arena, "%s:%d", f->file, f->line);
        json_t *number = tg_map_get(&o->frame_numbers, key);
        if (number) {
            json_array_append(numbers, number);
            continue;
        }
        tg_map_put(&o->frame_numbers, key,
                   number = json_integer((json_int_t)json_array_size(o->frames)));
        json_array_append_new(numbers, number);
        json_array_append_new(o->frames,
                              json_pack("{so si so so sb}", "file", string(o, f->file), "line",
                                        f->line, "function", string(o, f->function), "code",
                                        string(o, f->code), "is_library", tg_is_library_frame(f)));
    }
    return numbers;
}

static void add_operands(outline *o, json_t *node, const tg_phrase *phrase)
{
    const json_t *maker =
        phrase->kind == TG_FORMULA && phrase->text ? tg_map_get(&o->makers, phrase->text) : NULL;
    if (maker)
        add_once(json_object_get(node, "from"), json_incref(json_object_get(maker, "id")));
    TG_EACH(item, phrase->items)
        add_operands(o, node, item);
}

static const char *arguments_of(tg_arena *arena, const tg_phrase *phrase)
{
    tg_text text = {.arena = arena};
    TG_EACH(item, phrase->items)
        tg_text_printf(&text, item->kind == TG_LISTED ? "%s%s%s[%s]" : "%s%s%s%s",
                       text.length ? ", " : "", item->keyword ? item->keyword : "",
                       item->keyword ? "=" : "", arguments_of(arena, item));
    return phrase->kind == TG_LISTED ? tg_text_string(&text) : phrase->text;
}

static void add_type(const outline *o, json_t *node, tg_value x)
{
    json_array_append_new(json_object_get(node, "types"), string(o, tg_type_text(o->arena, x)));
    for (int axis = 0; axis < tg_rank(x); axis++)
        add_dims(o, node, x->shape.sizes[axis]);
}

/* The derivation has a note of each tensor that it came to, in the same order. */
static void add_results(outline *o, json_t *node, const tg_statement *statement)
{
    TG_EACH(result, statement->results) {
        if (!result->name)
            continue;
        tg_map_put(&o->makers, result->name, node);
        const tg_note *note =
            o->next_result < o->d->results.count ? &o->d->results.items[o->next_result] : NULL;
        if (note && note->name == result->name) {
            add_type(o, node, note->value);
            *node_at(o, note->origin) = node;
            o->next_result++;
        }
    }
}

static void add_statement(outline *o, const tg_statement *statement)
{
    static const char *const words[TG_STATEMENT_KIND_COUNT] = {
        [TG_DECLARE_INPUT] = "input", [TG_DECLARE_STATE] = "state", [TG_KEEP] = "keep",
        [TG_ASSERT] = "check",        [TG_RETURN] = "output",       [TG_BEGIN_IF] = "if",
        [TG_BEGIN_ELSE] = "else",     [TG_BEGIN_LOOP] = "loop",     [TG_GO_ON_WHILE] = "while",
        [TG_YIELD] = "yield",         [TG_END_IF] = "end if",       [TG_END_LOOP] = "end loop"};
    const tg_statement_kind kind = statement->kind;
    const tg_origin *origin = statement->origin;
    const tg_frame *frame = tg_origin_frame(origin);
    if (kind == TG_ASSIGN && statement->value.kind == TG_FORMULA)
        tg_map_put(&o->makers, statement->results.items[0].name,
                   tg_map_get(&o->makers, statement->value.text));
    if (kind != TG_CALL && !words[kind])
        return;
    json_t *node = json_pack(
        "{sI so so so so so s[] s[]}", "id", (json_int_t)json_array_size(o->nodes), "op",
        string(o, kind == TG_CALL ? statement->label : words[kind]), "text",
        string(o, kind == TG_DECLARE_INPUT || kind == TG_RETURN ? statement->label
                  : kind == TG_DECLARE_STATE                    ? statement->array.name
                                             : arguments_of(o->arena, &statement->value)),
        "module", string(o, origin ? origin->module : ""), "line",
        string(o,
               frame ? tg_format(o->arena, "%s:%d", tg_base_name(frame->file), frame->line) : ""),
        "stack", stack_of(o, origin), "from", "types");
    json_array_append_new(o->nodes, node);
    add_dims(o, node, NULL);
    add_operands(o, node, &statement->value);
    if (origin && !*node_at(o, origin))
        *node_at(o, origin) = node;
    if (kind == TG_DECLARE_INPUT && o->next_input < o->d->graph->inputs.count)
        add_type(o, node, o->d->graph->inputs.items[o->next_input++].value);
    if (kind != TG_KEEP)
        add_results(o, node, statement);
}

static void locate(outline *o, json_t *finding, const tg_origin *origin, tg_expr condition)
{
    const json_t *node = origin ? *node_at(o, origin) : NULL;
    json_object_update_new(finding,
                           json_pack("{sO? so}", "node", json_object_get(node, "id"), "origin",
                                     string(o, tg_origin_text(o->arena, origin))));
    add_dims(o, finding, condition);
}

static json_t *violations_of(outline *o, const tg_verdict *verdict)
{
    json_t *list = tg_report_json(verdict, o->style);
    for (size_t i = 0; i < verdict->violations.count; i++) {
        const tg_violation *v = &verdict->violations.items[i];
        locate(o, json_array_get(list, i),
               v->origin  ? v->origin
               : v->cause ? v->cause->origin
                          : NULL,
               v->guard ? v->guard->condition : NULL);
        add_dims(o, json_array_get(list, i), v->axis ? v->axis->size : NULL);
    }
    return list;
}

static json_t *finding_at(outline *o, tg_expr condition, const tg_origin *origin,
                          const tg_guard *guard)
{
    json_t *finding =
        json_pack("{so so}", "condition", string(o, tg_expr_text(o->arena, condition)), "reason",
                  string(o, guard ? guard->reason : NULL));
    const tg_stacks stacks =
        tg_stacks_of(o->d->graph, &(tg_violation){.origin = origin, .guard = guard}, &o->symboliser,
                     o->style.shows_all_frames);
    if (origin)
        tg_stacks_describe(o->arena, &stacks, finding);
    locate(o, finding, origin, condition);
    return finding;
}

json_t *tg_outline_json(const tg_verdict *verdict, tg_report_style style)
{
    const tg_graph *graph = verdict->derivation->graph;
    tg_arena *arena = graph->arena;
    outline o = {arena,
                 verdict->derivation,
                 style,
                 json_array(),
                 json_array(),
                 {arena},
                 {arena},
                 {arena},
                 .symboliser.known.arena = arena};
    TG_EACH(statement, o.d->trace->statements)
        add_statement(&o, statement);
    json_t *dims = json_array(), *guards = json_array(), *branches = json_array();
    TG_EACH(at, graph->shapes->symbols)
        json_array_append_new(
            dims, json_pack("{so so so}", "name", string(&o, (*at)->name), "source",
                            string(&o, (*at)->source), "range",
                            string(&o, tg_expr_is_real((*at)->expr)
                                           ? "a real"
                                           : tg_range_text(
                                                 arena, tg_bounds(graph->shapes, (*at)->expr)))));
    const tg_guards all = tg_graph_guards(graph);
    TG_EACH(guard, all)
        json_array_append_new(guards,
                              finding_at(&o, (*guard)->condition, (*guard)->origin, *guard));
    TG_EACH(branch, graph->branches)
        json_array_append_new(branches, finding_at(&o, branch->condition, branch->origin, NULL));
    tg_symboliser_close(&o.symboliser);
    return json_pack("{so so so so so so so}", "name", string(&o, o.d->trace->entry), "violations",
                     violations_of(&o, verdict), "nodes", o.nodes, "frames", o.frames, "dims", dims,
                     "guards", guards, "branches", branches);
}

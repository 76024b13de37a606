/* Puts the generated file together. */
#include <inttypes.h>
#include <xxhash.h>

#include "codegen/emit/writer.h"

static void write_function(const tg_writer *w, tg_text *out, const char *signature,
                           const tg_function_body *body)
{
    tg_text_printf(out, "static void %s\n{\n", signature);
    for (size_t i = 0; i < w->s->symbols.count; i++)
        if (body->uses_dim[i])
            tg_text_printf(out,
                           tg_expr_is_real(w->s->symbols.items[i]->expr)
                               ? "    const double %s = run->real[%zu];\n"
                               : "    const int64_t %s = run->dim[%zu];\n",
                           w->dim_names[i], i);
    tg_text_printf(out, "%s%s}\n\n", tg_text_string(&body->checks), tg_text_string(&body->code));
}

static const char *origin_of(const tg_writer *w, const tg_step *step)
{
    return tg_origin_text(w->arena, step->node ? step->node->origin : NULL);
}

/* Whether a size can overflow depends on the guards that have held so far, so the nodes are passed
 * again. A check within a region may not have run after it. */
static void write_steps(tg_writer *w, tg_text *out, tg_graph *graph, const tg_schedule *schedule,
                        const char *prefix)
{
    const tg_moment start = tg_now(w->s);
    size_t passed = 0;
    TG_EACH(at, schedule->steps) {
        const tg_step *step = *at;
        while (passed < (step->node ? step->node->id : graph->nodes.count)) {
            tg_value node = graph->nodes.items[passed++];
            if (node->primitive == TG_ELSE || node->primitive == TG_END)
                w->checked_terms = (tg_map){.arena = w->arena};
            w->region_depth += (node->primitive == TG_IF || node->primitive == TG_LOOP) -
                               (node->primitive == TG_END);
            tg_graph_pass(graph, node);
        }
        const char *origin = tg_quote_comment(w->arena, origin_of(w, step));
        tg_text_printf(out, "/* %s%s%s */\n", origin, *origin ? ": " : "",
                       tg_quote_comment(w->arena, step->title));
        write_function(w, out, tg_format(w->arena, "%sstep_%zu(tg_run *run)", prefix, step->number),
                       tg_write_step(w, step));
    }
    while (passed < graph->nodes.count)
        tg_graph_pass(graph, graph->nodes.items[passed++]);
    w->region_depth = 0;
    tg_forget_since(w->s, start);
}

static tg_function_body *write_plan(tg_writer *w, const tg_schedule *schedule)
{
    tg_function_body *plan = tg_begin_function(w);
    TG_EACH(output, schedule->outputs)
        if (!(*output)->grows)
            tg_line(w, "output_bytes[%" PRId64 "] = %s;", (*output)->index,
                    tg_size_c(w, tg_buffer_bytes(w->s, *output)));
    for (size_t i = 0; i < schedule->slots.count; i++) {
        const char *largest = NULL;
        TG_EACH(bytes, schedule->slots.items[i].bytes)
            largest = largest ? tg_format(w->arena, "tg_max(%s, %s)", largest, tg_size_c(w, *bytes))
                              : tg_size_c(w, *bytes);
        if (largest)
            tg_line(w, "slot_bytes[%zu] = %s;", i, largest);
    }
    return plan;
}

/* Sizes from data need no check by now: they are those of a buffer that has been filled. */
static tg_function_body *write_output_shapes(tg_writer *w)
{
    tg_function_body *describe = tg_begin_function(w);
    size_t next = 0;
    TG_EACH(output, w->graph->outputs)
        for (int axis = 0; axis < tg_terminal_rank(output); axis++)
            tg_line(w, "sizes[%zu] = %s;", next++, tg_size_c(w, output->value->shape.sizes[axis]));
    describe->checks = (tg_text){.arena = w->arena};
    return describe;
}

/* Each table ends with a row of zeros, since C has no empty ones. */
static void write_ports(tg_text *out, const char *prefix, const char *name,
                        const tg_terminals *terminals)
{
    tg_text_printf(out, "static const tg_port %s%s[] = {\n", prefix, name);
    TG_EACH(terminal, *terminals) {
        const tg_dtype_info *dtype = &tg_dtypes[tg_terminal_dtype(terminal)];
        tg_text_printf(out,
                       "    {.name = %s, .code = %d, .bits = %d, .rank = %d, .mutated = %d},\n",
                       tg_quote_c(out->arena, terminal->name), dtype->dlpack_code, 8 * dtype->bytes,
                       tg_terminal_rank(terminal), terminal->update != NULL);
    }
    tg_text_printf(out, "    {0},\n};\n\n");
}

static void write_tables(const tg_writer *w, tg_text *out, const tg_schedule *schedule,
                         const char *prefix)
{
    const tg_graph *graph = w->graph;
    write_ports(out, prefix, "inputs", &graph->inputs);
    write_ports(out, prefix, "outputs", &graph->outputs);
    tg_text_printf(out, "static const tg_compiled_step %ssteps[] = {\n", prefix);
    TG_EACH(step, schedule->steps)
        tg_text_printf(out, "    {%sstep_%zu, %s, %s},\n", prefix, (*step)->number,
                       tg_quote_c(w->arena, (*step)->title),
                       tg_quote_c(w->arena, origin_of(w, *step)));
    tg_text_printf(
        out,
        "    {0},\n};\n\n"
        "static const tg_program %sprogram = {\n"
        "    .input_count = %zu, .output_count = %zu, .dim_count = %zu, .slot_count = %zu,\n"
        "    .step_count = %zu, .undo_count = %zu, .first_final_step = %zu,\n",
        prefix, graph->inputs.count, graph->outputs.count, w->s->symbols.count,
        schedule->slots.count, schedule->steps.count - schedule->undo_count, schedule->undo_count,
        schedule->first_final_step);
    static const char *const members[] = {"inputs", "outputs", "check",
                                          "plan",   "steps",   "describe"};
    for (size_t i = 0; i < TG_COUNT(members); i++)
        tg_text_printf(out, "    .%s = %s%s,\n", members[i], prefix, members[i]);
    tg_text_printf(out, "};\n\n");
}

/* The parts of the file, which each entry point adds to. */
typedef struct {
    tg_choices choices;
    const void *weights_base;
    tg_code *code;
    tg_helpers helpers;
    tg_text checks, steps, entries;
    size_t entry_count;
} source_file;

static void add_entry(tg_builder *b, void *context)
{
    source_file *f = context;
    const char *prefix = b->graph->entry ? tg_format(b->arena, "entry%zu_", f->entry_count) : "";
    tg_schedule *schedule = TG_NEW(b->arena, tg_schedule, 1);
    TG_PUSH(b->arena, f->code->schedules, schedule);
    *schedule = tg_lower(b, f->choices, f->weights_base, f->code);
    tg_plan_memory(b, schedule);

    tg_writer writer = tg_writer_new(b->graph, &f->helpers), *w = &writer;
    tg_find_filled_states(w);
    write_steps(w, &f->steps, b->graph, schedule, prefix);
    const tg_function_body *plan = write_plan(w, schedule), *describe = write_output_shapes(w);
    const tg_function_body *check = f->weights_base ? tg_begin_function(w) : tg_write_guards(w);
    write_function(w, &f->checks, tg_format(b->arena, "%scheck(tg_run *run)", prefix), check);
    write_function(w, &f->checks,
                   tg_format(b->arena,
                             "%splan(const tg_run *run, double *output_bytes, double *slot_bytes)",
                             prefix),
                   plan);
    write_function(w, &f->steps,
                   tg_format(b->arena, "%sdescribe(const tg_run *run, int64_t *sizes)", prefix),
                   describe);
    write_tables(w, &f->steps, schedule, prefix);
    tg_text_printf(&f->entries, "%s&%sprogram", f->entry_count++ ? ", " : "", prefix);
}

static void write_states(tg_text *out, const tg_graph *graph, const tg_schedule *schedule)
{
    tg_text_printf(out, "static const tg_state_tensor states[] = {\n");
    for (size_t i = 0; i < schedule->states.count; i++) {
        const tg_state_tensor *row = &schedule->states.items[i];
        tg_text_printf(out, "    {.offset = %s, .bytes = %" PRId64,
                       row->offset == TG_ZEROS ? "TG_ZEROS"
                                               : tg_format(out->arena, "%" PRId64, row->offset),
                       row->bytes);
        if (row->size_count)
            tg_text_printf(out, ", .size_count = %" PRId64 ", .unit_bytes = %" PRId64,
                           row->size_count, row->unit_bytes);
        tg_text_printf(out, "}, /* %s */\n",
                       tg_quote_comment(out->arena, graph->states.items[i].name));
    }
    tg_text_printf(out, "    {0},\n};\n\n");
}

/* Of the source so far and, if they can have led to a state, the weights. */
static XXH128_hash_t identity_of(const tg_text *source, const tg_graph *graph, const tg_code *code)
{
    XXH128_hash_t hash = XXH3_128bits(source->data, source->length);
    for (size_t i = 0; graph->states.count && i < code->weights.count; i++) {
        const tg_bytes piece = code->weights.items[i];
        const XXH128_hash_t both[] = {hash, XXH3_128bits(piece.data, piece.size)};
        hash = XXH3_128bits(both, sizeof both);
    }
    return hash;
}

static const char *whole_text(const source_file *f, const tg_graph *graph)
{
    tg_text out = {.arena = graph->arena};
    tg_text_printf(
        &out,
        "/* Generated by tgexport. It follows program.h, scalar.h and special.h of runtime/. "
        "*/\n\n%s%s%s"
        "/* A step only fills in a call, and optimising it would take most of an export. */\n"
        "#pragma GCC optimize(\"O0\")\n\n%s",
        tg_text_string(&f->helpers.sizes), f->checks.data, tg_text_string(&f->helpers.bodies),
        f->steps.data);
    write_states(&out, graph, f->code->schedules.items[f->entry_count - 1]);
    tg_text_printf(&out,
                   "static const tg_program *const entries[] = {%s};\n"
                   "static const char *const host_ops[] = {",
                   f->entries.data);
    TG_EACH(name, f->helpers.host_ops)
        tg_text_printf(&out, "%s, ", tg_quote_c(out.arena, *name));
    const XXH128_hash_t identity = identity_of(&out, graph, f->code);
    tg_text_printf(&out,
                   "0};\n\n"
                   "const tg_module tg_model = {\n"
                   "    .entry_count = %zu, .state_count = %zu,\n"
                   "    .entries = entries, .states = states, .host_ops = host_ops,\n"
                   "    .identity = {0x%016" PRIx64 "u, 0x%016" PRIx64 "u},\n"
                   "};\n",
                   f->entry_count, graph->states.count, identity.low64, identity.high64);
    return out.data;
}

static bool emit(tg_graph *graph, source_file f, tg_error *error)
{
    tg_arena *arena = graph->arena;
    /* Entry points, and the sides of a branch, fold their constants apart. */
    *f.code = (tg_code){.weight_offsets.arena = arena,
                        .compares_weights = graph->next || graph->branches.count};
    f.helpers.body_names = f.helpers.declared = (tg_map){.arena = arena};
    f.helpers.sizes = f.helpers.bodies = f.checks = f.steps = f.entries = (tg_text){.arena = arena};
    TG_EACH_ENTRY(each, graph)
        if (!tg_build(each, add_entry, &f, error))
            return false;
    f.code->source = whole_text(&f, graph);
    return true;
}

bool tg_emit_in_place(tg_graph *graph, const void *weights_base, tg_code *out, tg_error *error)
{
    return emit(graph, (source_file){.weights_base = weights_base, .code = out}, error);
}

bool tg_emit(tg_graph *graph, tg_choices choices, tg_code *out, tg_error *error)
{
    return emit(graph, (source_file){.choices = choices, .code = out}, error);
}

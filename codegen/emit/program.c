/* Puts the generated file together. */
#include <inttypes.h>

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
static void write_steps(tg_writer *w, tg_text *out, tg_graph *graph, const tg_schedule *schedule)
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
        write_function(w, out, tg_format(w->arena, "step_%zu(tg_run *run)", step->number),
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
        for (int axis = 0; axis < tg_rank(output->value); axis++)
            tg_line(w, "sizes[%zu] = %s;", next++, tg_size_c(w, output->value->shape.sizes[axis]));
    describe->checks = (tg_text){.arena = w->arena};
    return describe;
}

/* Each table ends with a row of zeros, since C has no empty ones. */
static void write_ports(tg_text *out, const char *name, const tg_terminals *terminals)
{
    tg_text_printf(out, "static const tg_port %s[] = {\n", name);
    TG_EACH(terminal, *terminals) {
        const tg_dtype_info *dtype = &tg_dtypes[terminal->value->dtype];
        tg_text_printf(out,
                       "    {.name = %s, .code = %d, .bits = %d, .rank = %d, .mutated = %d},\n",
                       tg_quote_c(out->arena, terminal->name), dtype->dlpack_code, 8 * dtype->bytes,
                       tg_rank(terminal->value), terminal->update != NULL);
    }
    tg_text_printf(out, "    {0},\n};\n\n");
}

static void write_states(const tg_writer *w, tg_text *out, const tg_schedule *schedule)
{
    tg_text_printf(out, "static const tg_state states[] = {\n");
    for (size_t i = 0; i < schedule->states.count; i++)
        tg_text_printf(out, "    {.offset = %" PRId64 ", .bytes = %" PRId64 "}, /* %s */\n",
                       schedule->states.items[i].offset, schedule->states.items[i].bytes,
                       tg_quote_comment(w->arena, w->graph->states.items[i].name));
    tg_text_printf(out, "    {0},\n};\n\n");
}

static void write_tables(const tg_writer *w, tg_text *out, const tg_schedule *schedule)
{
    const tg_graph *graph = w->graph;
    write_ports(out, "inputs", &graph->inputs);
    write_ports(out, "outputs", &graph->outputs);
    write_states(w, out, schedule);
    tg_text_printf(out, "static const tg_compiled_step steps[] = {\n");
    TG_EACH(step, schedule->steps)
        tg_text_printf(out, "    {step_%zu, %s, %s},\n", (*step)->number,
                       tg_quote_c(w->arena, (*step)->title),
                       tg_quote_c(w->arena, origin_of(w, *step)));
    tg_text_printf(out, "    {0},\n};\n\n");
    tg_text_printf(out, "static const char *const host_ops[] = {");
    TG_EACH(name, w->host_ops)
        tg_text_printf(out, "%s, ", tg_quote_c(w->arena, *name));
    tg_text_printf(
        out,
        "0};\n\n"
        "const tg_program tg_model_program = {\n"
        "    .input_count = %zu, .output_count = %zu, .state_count = %zu,\n"
        "    .dim_count = %zu, .slot_count = %zu, .step_count = %zu, .undo_count = %zu,\n"
        "    .first_final_step = %zu,\n"
        "    .inputs = inputs, .outputs = outputs, .states = states, .host_ops = host_ops,\n"
        "    .check = check, .plan = plan, .steps = steps, .describe = describe,\n"
        "};\n",
        graph->inputs.count, graph->outputs.count, graph->states.count, w->s->symbols.count,
        schedule->slots.count, schedule->steps.count - schedule->undo_count, schedule->undo_count,
        schedule->first_final_step);
}

typedef struct {
    tg_choices choices;
    const void *weights_base;
    tg_code *code;
} request;

static void emit(tg_builder *b, void *context)
{
    const request *given = context;
    *given->code = (tg_code){0};
    tg_schedule schedule = tg_lower(b, given->choices, given->weights_base, given->code);
    tg_plan_memory(b, &schedule);

    tg_writer writer = tg_writer_new(b->graph), *w = &writer;
    tg_text steps = {.arena = b->arena}, out = {.arena = b->arena};
    write_steps(w, &steps, b->graph, &schedule);
    const tg_function_body *plan = write_plan(w, &schedule), *describe = write_output_shapes(w);
    const tg_function_body *check = given->weights_base ? tg_begin_function(w) : tg_write_guards(w);

    tg_text_printf(
        &out,
        "/* Generated by tgexport. It follows runtime/program.h and runtime/scalar.h. */\n\n%s",
        tg_text_string(&w->sizes));
    write_function(w, &out, "check(tg_run *run)", check);
    write_function(w, &out, "plan(const tg_run *run, double *output_bytes, double *slot_bytes)",
                   plan);
    tg_text_printf(
        &out,
        "%s/* A step only fills in a call, and optimising it would take most of an export. */\n"
        "#pragma GCC optimize(\"O0\")\n\n%s",
        tg_text_string(&w->bodies), tg_text_string(&steps));
    write_function(w, &out, "describe(const tg_run *run, int64_t *sizes)", describe);
    write_tables(w, &out, &schedule);
    given->code->source = out.data;
}

bool tg_emit_in_place(tg_graph *graph, const void *weights_base, tg_code *out, tg_error *error)
{
    return tg_build(graph, emit, &(request){.weights_base = weights_base, .code = out}, error);
}

bool tg_emit(tg_graph *graph, tg_choices choices, tg_code *out, tg_error *error)
{
    return tg_build(graph, emit, &(request){.choices = choices, .code = out}, error);
}

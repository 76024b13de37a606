/* Puts the generated file together. */
#include <inttypes.h>

#include "codegen/lower/lowering.h"

static void declare_buffer(tg_text *out, const tg_use *use)
{
    static const char *const homes[] = {"slot", "input", "state", "output"};
    const tg_buffer *buffer = use->buffer;
    const char *type = tg_dtypes[buffer->dtype].c_type, *name = buffer->name;
    if (buffer->home == TG_IN_WEIGHTS) {
        tg_text_printf(out, "    const %s *%s = (const %s *)(run->weights + %" PRId64 ");\n", type,
                       name, type, buffer->index);
        return;
    }
    const char *home =
        tg_format(out->arena, "run->%s[%" PRId64 "]", homes[buffer->home], buffer->index);
    if (use->is_by_home)
        tg_text_printf(out, "    void **%s = &%s;\n", name, home);
    else if (use->bytes)
        tg_text_printf(out,
                       "    %s *%s = run->reserve(run, &%s, %s);\n    if (!%s)\n        return;\n",
                       type, name, home, use->bytes, name);
    else
        tg_text_printf(out, "    %s *%s = %s;\n", type, name, home);
}

static void write_function(const tg_lowering *l, tg_text *out, const char *signature,
                           const tg_function_body *body)
{
    if (body->what)
        tg_text_printf(out, "/* %s%s%s */\n", tg_quote_comment(l->arena, body->origin),
                       *body->origin ? ": " : "", tg_quote_comment(l->arena, body->what));
    tg_text_printf(out, "static void %s\n{\n", signature);
    for (size_t i = 0; i < l->s->symbols.count; i++)
        if (body->uses_dim[i])
            tg_text_printf(out,
                           tg_expr_is_real(l->s->symbols.items[i]->expr)
                               ? "    const double %s = run->real[%zu];\n"
                               : "    const int64_t %s = run->dim[%zu];\n",
                           l->dim_names[i], i);
    tg_text_printf(out, "%s", tg_text_string(&body->checks));
    TG_EACH(use, body->uses)
        declare_buffer(out, use);
    tg_text_printf(out, "%s}\n\n", tg_text_string(&body->code));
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

static void write_states(tg_lowering *l, tg_text *out)
{
    tg_text_printf(out, "static const tg_state states[] = {\n");
    TG_EACH(state, l->graph->states) {
        size_t bytes = tg_shape_count(l->s, &state->value->shape)->value *
                       tg_dtypes[state->value->dtype].bytes;
        tg_text_printf(out, "    {.offset = %" PRId64 ", .bytes = %zu}, /* %s */\n",
                       tg_weight_offset(l, state->initial, bytes), bytes,
                       tg_quote_comment(l->arena, state->name));
    }
    tg_text_printf(out, "    {0},\n};\n\n");
}

static void write_steps(const tg_lowering *l, tg_text *out)
{
    tg_text_printf(out, "static const tg_step steps[] = {\n");
    for (size_t i = 0; i < l->steps.count; i++)
        tg_text_printf(out, "    {step_%zu, %s, %s},\n", i,
                       tg_quote_c(l->arena, l->steps.items[i]->what),
                       tg_quote_c(l->arena, l->steps.items[i]->origin));
    tg_text_printf(out, "    {0},\n};\n\n");
}

static void write_program(tg_lowering *l, tg_text *out)
{
    const tg_graph *graph = l->graph;
    write_ports(out, "inputs", &graph->inputs);
    write_ports(out, "outputs", &graph->outputs);
    write_states(l, out);
    write_steps(l, out);
    tg_text_printf(out, "static const char *const host_ops[] = {");
    TG_EACH(name, l->host_ops)
        tg_text_printf(out, "%s, ", tg_quote_c(l->arena, *name));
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
        graph->inputs.count, graph->outputs.count, graph->states.count, l->s->symbols.count,
        l->slots.count, l->steps.count - l->undos.count, l->undos.count, l->first_final_step);
}

static void emit(tg_builder *b, void *lowering)
{
    tg_lowering *l = lowering;
    l->b = b;
    tg_name_dims(l);
    tg_lower(l);
    const tg_function_body *plan = tg_plan_memory(l), *describe = tg_write_output_shapes(l);
    const tg_function_body *check = l->weights_base ? tg_begin_function(l) : tg_write_guards(l);

    tg_text out = {.arena = l->arena};
    tg_text_printf(
        &out,
        "/* Generated by tgexport. It follows runtime/program.h and runtime/scalar.h. */\n\n");
    tg_text_printf(&out, "%s", tg_text_string(&l->sizes));
    write_function(l, &out, "check(tg_run *run)", check);
    write_function(l, &out, "plan(const tg_run *run, double *output_bytes, double *slot_bytes)",
                   plan);
    tg_text_printf(&out, "%s", tg_text_string(&l->bodies));
    tg_text_printf(
        &out, "/* A step only fills in a call, and optimising it would take most of an export. */\n"
              "#pragma GCC optimize(\"O0\")\n\n");
    for (size_t i = 0; i < l->steps.count; i++)
        write_function(l, &out, tg_format(l->arena, "step_%zu(tg_run *run)", i), l->steps.items[i]);
    write_function(l, &out, "describe(const tg_run *run, int64_t *sizes)", describe);
    write_program(l, &out);
    l->code->source = out.data;
}

static bool emit_with(tg_lowering l, tg_error *error)
{
    l.s = l.graph->shapes;
    l.arena = l.checked_terms.arena = l.declared.arena = l.weight_offsets.arena =
        l.body_names.arena = l.risky_terms_by_monomial.arena = l.bodies.arena = l.sizes.arena =
            l.magnitudes.arena = l.part_functions.arena = l.graph->arena;
    *l.code = (tg_code){0};
    return tg_build(l.graph, emit, &l, error);
}

bool tg_emit_in_place(tg_graph *graph, const void *weights_base, tg_code *out, tg_error *error)
{
    return emit_with((tg_lowering){.graph = graph, .code = out, .weights_base = weights_base},
                     error);
}

bool tg_emit(tg_graph *graph, tg_choices choices, tg_code *out, tg_error *error)
{
    return emit_with((tg_lowering){.graph = graph, .code = out, .choices = choices}, error);
}
